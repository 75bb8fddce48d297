/*
 * The bare board, on which scenarios run: one core with memory, page tables and a stack, and no
 * software. If the guest has no handler for an interrupt, the board records where it landed and
 * lets the code go on. An exception with no handler ends the run.
 */
#ifndef MACHINE_BARE_BARE_H
#define MACHINE_BARE_BARE_H

#include <signal.h>

#include "machine/x86/chipset.h"

/*
 * The machine's own memory keeps clear of the round addresses that people pick, and lies low
 * enough for 32-bit relocations and for a guest's tables that map only the first gigabyte.
 */
enum {
    PMU_BARE_TABLES = 0x38000000,
    PMU_BARE_DESCRIPTORS = 0x3a000000,
    PMU_BARE_INTERRUPT_STACK = 0x3a100000,
    PMU_BARE_STACK = 0x3bfff000,
    PMU_BARE_BLOCKS = 0x3c000000,
    PMU_BARE_BLOCKS_END = 0x7fff0000,
};

enum { PMU_BARE_LANDINGS = 1024, PMU_BARE_NMI = 2, PMU_BARE_SYSCALL = 256 };

/* Where an interrupt was taken. */
struct pmu_landing {
    uint64_t pc;           /* of the instruction that would have run next */
    uint64_t instructions; /* retired since reset */
    unsigned vector;
};

struct pmu_bare {
    struct pmu_machine machine; /* it has a chipset only on x86 */
    enum pmu_arch arch;
    struct pmu_cpu *cpu;
    struct pmu_phys phys; /* its context is the machine, as a builder needs */
    uint64_t free_table;
    uint64_t interrupts;
    struct pmu_landing landings[PMU_BARE_LANDINGS]; /* interrupt n, from 0, is at n modulo these */
};

/* Maps memory to itself in tables of the format of `paging`, and enters privileged mode. */
enum pmu_status pmu_bare_new(const struct pmu_config *model, const struct pmu_paging *paging,
                             struct pmu_bare **bare, struct pmu_error *error);
void pmu_bare_free(struct pmu_bare *bare);

uint64_t pmu_bare_instructions(struct pmu_bare *bare);

struct pmu_bare_run {
    uint64_t start, end;
    bool user;
    uint64_t steps;                      /* the most that it may take */
    const volatile sig_atomic_t *cancel; /* optional */
};

enum pmu_bare_ending {
    PMU_BARE_FINISHED,
    PMU_BARE_FAULTED, /* an exception or system call that has no handler */
    PMU_BARE_SHUT_DOWN,
    PMU_BARE_HALTED, /* with nothing to wake it */
    PMU_BARE_LOST,   /* it is running through memory that holds only zeros */
    PMU_BARE_OUT_OF_STEPS,
    PMU_BARE_CANCELLED,
};

struct pmu_bare_result {
    enum pmu_bare_ending ending;
    uint64_t pc;
    struct pmu_exit exception; /* the last one, if it faulted or shut down */
};

/*
 * Code must be followed by a guard: bytes that are no instruction. Their fault ends the run, and
 * the model never sees it. A breakpoint would do the same, but would force a new translation each
 * time that it moved, and would miss a jump that overshoots.
 */
enum { PMU_BARE_GUARD = 16 };

void pmu_bare_write_guard(const struct pmu_bare *bare, uint8_t bytes[PMU_BARE_GUARD]);

/* Runs from `start` to the guard at `end`, and then lets what is in flight finish. */
enum pmu_status pmu_bare_run(struct pmu_bare *bare, const struct pmu_bare_run *run,
                             struct pmu_bare_result *result, struct pmu_error *error);

/* Lets time pass with the core halted. */
void pmu_bare_idle(struct pmu_bare *bare, uint64_t ticks);

/* As privileged code would, with no instruction retiring. False means that the access faults. */
bool pmu_bare_read_msr(struct pmu_bare *bare, uint32_t address, uint64_t *value);
bool pmu_bare_write_msr(struct pmu_bare *bare, uint32_t address, uint64_t value);

/* tables.c. These may change `paging`, and flush no TLB. */

struct pmu_bare_mapping {
    uint64_t va, pa, length, page_size;
    unsigned rights;
};

enum pmu_status pmu_bare_new_tables(struct pmu_bare *bare, struct pmu_paging *paging,
                                    struct pmu_error *error);
/* Both split any larger page that the range covers in part. */
enum pmu_status pmu_bare_map(struct pmu_bare *bare, struct pmu_paging *paging,
                             const struct pmu_bare_mapping *mapping, struct pmu_error *error);
enum pmu_status pmu_bare_unmap(struct pmu_bare *bare, struct pmu_paging *paging, uint64_t va,
                               uint64_t length, struct pmu_error *error);

/* x86.c */

void pmu_bare_x86_start(struct pmu_bare *bare);
/* Points a vector, or PMU_BARE_SYSCALL, at a handler. False if the IDT has no room for it. */
bool pmu_bare_x86_set_handler(struct pmu_bare *bare, unsigned vector, uint64_t address);
bool pmu_bare_x86_has_handler(struct pmu_bare *bare, unsigned vector);
/* By the offset in its page, in either of its modes. False means that the access faults. */
bool pmu_bare_x86_apic(struct pmu_bare *bare, unsigned offset, uint64_t *value, bool write);
void pmu_bare_x86_end_interrupt(struct pmu_bare *bare);

#endif
