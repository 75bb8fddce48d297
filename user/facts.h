/*
 * A fact is one thing that reaches a program from outside, or marks the moment at which it does.
 * Nothing else changes a process, so its facts repeat its run with no kernel and no files.
 *
 * The numbers, and the order of the fields, are those of recordings (docs/recordings.md): add to
 * them, and change none.
 */
#ifndef USER_FACTS_H
#define USER_FACTS_H

#include <stddef.h>
#include <stdint.h>

enum pmu_fact_kind {
    /* Moments. The program runs up to each, and the changes that follow it apply there. */
    PMU_FACT_SYSCALL = 1,
    PMU_FACT_EXCEPTION = 2,
    PMU_FACT_INTERRUPT = 3, /* a signal arrives between two steps */
    PMU_FACT_READING = 4,   /* an instruction reads a clock, a counter or the CPU's identity */
    /* The next step finds new bytes in a shared mapping: moment.value is their address. */
    PMU_FACT_SHARED_BYTES = 7,

    /* A page of a mapped file, which the program is about to touch: `range.start`, bytes. */
    PMU_FACT_PAGE = 8,

    /* Changes. */
    PMU_FACT_EXEC = 16,        /* empties memory and registers; the bytes are the new name */
    PMU_FACT_NAME = 17,        /* bytes */
    PMU_FACT_REGISTER = 18,    /* reg */
    PMU_FACT_VECTOR = 19,      /* bytes: the floating-point registers, in the ABI's layout */
    PMU_FACT_WRITE = 20,       /* range.start, bytes */
    PMU_FACT_MAP = 21,         /* all of range */
    PMU_FACT_UNMAP = 22,       /* range.start and .size */
    PMU_FACT_PROTECT = 23,     /* range.start, .size and .rights */
    PMU_FACT_DISCARD = 24,     /* range.start and .size */
    PMU_FACT_MOVE = 25,        /* move */
    PMU_FACT_SHARED_PAGE = 26, /* only in recordings of version 1: shared_page, bytes */
    PMU_FACT_LABEL = 27,       /* tells listeners of a range; the bytes are its name */
    PMU_FACT_SLEEP = 28,       /* nanoseconds */
    PMU_FACT_EXIT = 29,        /* code */
    PMU_FACT_KILL = 30,        /* code; the bytes are the cause */
    PMU_FACT_POPULATE = 31,    /* brings pages in, with no faults: range.start and .size */
};

enum { PMU_FACT_FIELDS = 7, PMU_FACT_MAX_BYTES = 1 << 20 };

struct pmu_fact {
    enum pmu_fact_kind kind;
    union {
        uint64_t fields[PMU_FACT_FIELDS];
        struct {
            uint64_t steps;
            uint64_t value; /* what was read; for other moments, pmu_process_digest() */
        } moment;
        struct {
            uint64_t start, size, rights, offset, shared, file, page_size;
        } range;
        struct {
            uint64_t start, size, to;
        } move;
        struct {
            uint64_t file, offset;
        } shared_page;
        struct {
            uint64_t index; /* in pmu_abi.registers */
            uint64_t value;
        } reg;
        uint64_t nanoseconds;
        uint64_t code;
    };
    const void *bytes;
    size_t size;
};

/* Zeroes every field that is not given, which an initializer of the union need not do. */
#define PMU_FACT(kind_, bytes_, size_, ...) \
    (&(struct pmu_fact){                    \
        .kind = (kind_), .fields = {__VA_ARGS__}, .bytes = (bytes_), .size = (size_)})

#endif
