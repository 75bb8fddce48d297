/*
 * The bare board, on which scenarios run: one core with memory, page tables and a stack, and no
 * software. If the guest has no handler for an interrupt, the board records where it landed and
 * lets the code go on. An exception with no handler ends the run.
 */
#ifndef MACHINE_BARE_BARE_H
#define MACHINE_BARE_BARE_H

#include <signal.h>

#include "cpu/traps.h"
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

/*
 * On arm64 a handler is for an exception class, for an offset from VBAR_EL1, or for one of these:
 * any synchronous exception, and any IRQ. It gets a page of PMU_BARE_ARM64_PAGE to itself.
 */
enum { PMU_BARE_ARM64_CLASSES = 0x40, PMU_BARE_ANY_SYNC = 0x800, PMU_BARE_ANY_IRQ = 0x880 };
enum { PMU_BARE_ARM64_PAGE = 2 << 20 };
enum { PMU_BARE_VECTORS = 0x2000, PMU_BARE_MODE_REGISTERS = 3 };

/* For the architectures other than x86. */
struct pmu_bare_traps {
    uint32_t handlers[PMU_BARE_VECTORS]; /* or 0 */
    bool has_handlers;
    uint64_t first_tables_end; /* of the page tables that map memory to itself */

    /* The rest is of the last run. */
    const struct pmu_bare_run *run;
    uint64_t modes[PMU_BARE_MODE_REGISTERS]; /* at its start */
    bool entered;                            /* a handler */
    bool has_loaded;                         /* since the last trap: `loaded` */
    struct pmu_tlb_load loaded;
    bool is_stuck; /* for PMU_BARE_RETRAPS */
    struct pmu_trap stuck;
    uint64_t stuck_pc;
    /* The TLB entries that handlers loaded with another size than their pages have, and the first.
     */
    uint64_t wrong_sizes;
    struct pmu_tlb_load wrong_load;
    uint64_t wrong_pc, right_size;
};

struct pmu_bare {
    struct pmu_machine machine; /* it has a chipset only on x86 */
    enum pmu_arch arch;
    struct pmu_cpu *cpu;
    struct pmu_phys phys; /* its context is the machine, as a builder needs */
    uint64_t free_table;
    uint64_t interrupts;
    struct pmu_landing landings[PMU_BARE_LANDINGS]; /* interrupt n, from 0, is at n modulo these */
    struct pmu_bare_traps traps;
};

/* Maps memory to itself in tables of the format of `paging`, and enters privileged mode. */
enum pmu_status pmu_bare_new(const struct pmu_config *model, const struct pmu_paging *paging,
                             struct pmu_bare **bare, struct pmu_error *error);
void pmu_bare_free(struct pmu_bare *bare);

uint64_t pmu_bare_instructions(struct pmu_bare *bare);
void pmu_bare_record_landing(struct pmu_bare *bare, unsigned vector);

struct pmu_bare_run {
    uint64_t start, end;
    bool user;
    uint64_t steps;                      /* the most that it may take */
    const volatile sig_atomic_t *cancel; /* optional */
    uint64_t blocks_end;                 /* of all the code and data from PMU_BARE_BLOCKS on */
};

enum pmu_bare_ending {
    PMU_BARE_FINISHED,
    PMU_BARE_FAULTED, /* an exception or system call that has no handler */
    PMU_BARE_SHUT_DOWN,
    PMU_BARE_HALTED,  /* with nothing to wake it */
    PMU_BARE_LOST,    /* it is running through memory that holds only zeros */
    PMU_BARE_RETRAPS, /* a handler keeps returning into its own trap */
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
/* What the CPU's tables say to a fetch. */
enum pmu_walk_stop pmu_bare_try_fetch(struct pmu_bare *bare, uint64_t va, bool user);

/* traps.c */

/* An architecture's vectors are the multiples of 1 << `shift`, up to `last`. */
struct pmu_bare_vectors {
    unsigned shift, last;
    unsigned overflow, illegal, fetch_miss, data_miss;
};

const struct pmu_bare_vectors *pmu_bare_vectors(enum pmu_arch arch);
/* The handler's code runs from `start` to the guard at `end`. */
enum pmu_status pmu_bare_set_handler(struct pmu_bare *bare, unsigned vector, uint64_t start,
                                     uint64_t end, struct pmu_error *error);
/* Sends the PMU's interrupt to the CPU if that has a handler for it, and else records it. */
void pmu_bare_wire_pmu(struct pmu_bare *bare);
/* For pmu_board. */
bool pmu_bare_route(void *context, struct pmu_trap *trap);
enum pmu_msr_result pmu_bare_acknowledge(void *context, unsigned core, uint32_t address,
                                         uint64_t *value, bool write);
void pmu_bare_check_load(void *context, const struct pmu_tlb_load *load);
/* Whether only the mode forbids a fetch from a block at `va`. The board then changes the page. */
bool pmu_bare_fetch_follows_mode(struct pmu_bare *bare, uint64_t va);
void pmu_bare_begin_traps(struct pmu_bare *bare, const struct pmu_bare_run *run);
/* After a run that failed, perhaps inside a handler: goes back to the mode in which it began. */
void pmu_bare_abandon_handler(struct pmu_bare *bare);

/* x86.c */

void pmu_bare_x86_start(struct pmu_bare *bare);
/* Points a vector, or PMU_BARE_SYSCALL, at a handler. False if the IDT has no room for it. */
bool pmu_bare_x86_set_handler(struct pmu_bare *bare, unsigned vector, uint64_t address);
bool pmu_bare_x86_has_handler(struct pmu_bare *bare, unsigned vector);
/* By the offset in its page, in either of its modes. False means that the access faults. */
bool pmu_bare_x86_apic(struct pmu_bare *bare, unsigned offset, uint64_t *value, bool write);
void pmu_bare_x86_end_interrupt(struct pmu_bare *bare);

#endif
