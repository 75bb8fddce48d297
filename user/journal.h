/*
 * The journal lists all that reaches a program from outside. Each entry is either a change, such
 * as the result of a system call, or the *moment* in the run at which changes arrive. Nothing else
 * alters a process, so its journal is enough to repeat its run with no kernel and no files.
 *
 * The numbers, and the order of the fields, are those of recordings (docs/recordings.md): add to
 * them, and change none.
 */
#ifndef USER_JOURNAL_H
#define USER_JOURNAL_H

#include <stddef.h>
#include <stdint.h>

enum pmu_journal_kind {
    /* Moments. The program runs up to each, and the changes that follow it are applied there. */
    PMU_JOURNAL_SYSCALL = 1,
    PMU_JOURNAL_EXCEPTION = 2,
    PMU_JOURNAL_INTERRUPT = 3, /* a signal arrives, or a turn ends, between two steps */
    PMU_JOURNAL_READING = 4,   /* an instruction reads a clock, a counter or the CPU's identity */
    /* The next step finds new bytes in a shared mapping: moment.value is their address. */
    PMU_JOURNAL_SHARED_BYTES = 7,

    /*
     * A page of a mapped file, which the program is about to touch: `range.start`, bytes. There
     * are no bytes if it is as in the page cache.
     */
    PMU_JOURNAL_PAGE = 8,

    /* Changes. Unless they name another, they are to the running task. */
    PMU_JOURNAL_EXEC = 16,        /* empties memory and registers; the bytes are the new name */
    PMU_JOURNAL_NAME = 17,        /* task.tid, or 0 for the running one; bytes */
    PMU_JOURNAL_REGISTER = 18,    /* reg */
    PMU_JOURNAL_VECTOR = 19,      /* bytes: the floating-point registers, in the ABI's layout */
    PMU_JOURNAL_WRITE = 20,       /* range.start, bytes */
    PMU_JOURNAL_MAP = 21,         /* all of range */
    PMU_JOURNAL_UNMAP = 22,       /* range.start and .size */
    PMU_JOURNAL_PROTECT = 23,     /* range.start, .size and .rights */
    PMU_JOURNAL_DISCARD = 24,     /* range.start and .size */
    PMU_JOURNAL_MOVE = 25,        /* move */
    PMU_JOURNAL_SHARED_PAGE = 26, /* only in recordings of version 1: shared_page, bytes */
    PMU_JOURNAL_LABEL = 27,       /* announces a mapping to listeners: label; bytes: its name */
    PMU_JOURNAL_SLEEP = 28,       /* nanoseconds, for which its core stands idle */
    PMU_JOURNAL_EXIT = 29,        /* ends the run: code */
    PMU_JOURNAL_KILL = 30,        /* ends the run: code; the bytes are the cause */
    PMU_JOURNAL_POPULATE = 31,    /* brings pages in, with no faults: range.start and .size */
    PMU_JOURNAL_CLONE = 32,       /* makes a task with a copy of the registers: clone */
    PMU_JOURNAL_END_TASK = 33,    /* task.tid */
    PMU_JOURNAL_LEAVE = 34,       /* the task leaves its core, and none runs: `how` */
    PMU_JOURNAL_SWITCH = 35,      /* this task runs next, on a core that has no other: task */
    PMU_JOURNAL_COUNTING = 36,    /* prctl() stops the counts, or with a `code` starts them */
};

/* How a task leaves its core. */
enum pmu_leaving {
    PMU_LEAVES_UNCOUNTED, /* it has run nothing since it came */
    PMU_LEAVES_TO_WAIT,
    PMU_LEAVES_PREEMPTED,
};

enum { PMU_JOURNAL_FIELDS = 7, PMU_JOURNAL_MAX_BYTES = 1 << 20 };

struct pmu_journal_entry {
    enum pmu_journal_kind kind;
    union {
        uint64_t fields[PMU_JOURNAL_FIELDS];
        struct {
            uint64_t steps;
            uint64_t value; /* what was read; for other moments, pmu_process_digest() */
        } moment;
        struct {
            uint64_t start, size, rights, offset, shared, file, page_size;
        } range;
        struct {
            uint64_t start, size, rights, offset, shared, fingerprint;
        } label;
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
        struct {
            uint64_t tid, core;
        } task;
        struct {
            uint64_t tid, is_thread, shares_memory;
        } clone;
        uint64_t how; /* enum pmu_leaving */
        uint64_t nanoseconds;
        uint64_t code;
    };
    const void *bytes;
    size_t size;
};

/* Points to an entry. It zeroes the fields not given, which an initializer of a union need not. */
#define PMU_ENTRY(kind_, bytes_, size_, ...) \
    (&(struct pmu_journal_entry){            \
        .kind = (kind_), .fields = {__VA_ARGS__}, .bytes = (bytes_), .size = (size_)})

#endif
