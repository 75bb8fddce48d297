/*
 * What a board needs in order to give handlers to a RISC CPU. sparc64 and the 8xx refill their
 * TLBs in software, so such a CPU holds *guest TLBs*, which its code sees and fills. It starts with
 * them idle: it then walks the page tables, and the model's TLBs count the misses.
 */
#ifndef CPU_TRAPS_H
#define CPU_TRAPS_H

#include "cpu/cpu.h"

/* An exception, system call or interrupt that is about to be taken, for pmu_board.route. */
struct pmu_trap {
    unsigned vector;
    bool is_interrupt;
    uint64_t entry;   /* where the architecture has its handler */
    uint64_t address; /* that could not be translated, or 0 */
    unsigned repeats; /* how often in a row a handler has returned straight into this trap */
};

/* An entry of a guest TLB. */
struct pmu_guest_entry {
    uint64_t va, pa;
    uint64_t tag, data; /* as they were loaded: TWC and RPN, or the tag access register and TTE */
    uint16_t context;
    uint8_t shift; /* log2 of its size; 0 if no address can match it */
    bool global, locked;
    bool absent; /* 8xx: it matches, but only to raise a TLB error */
};

/* For pmu_board.tlb_loaded: the first entry that a handler has loaded after a miss. */
struct pmu_tlb_load {
    bool for_fetches;
    uint64_t missed; /* the address */
    struct pmu_guest_entry entry;
};

/*
 * Puts the guest TLBs to use, for good. The CPU does so by itself once its code needs them. If the
 * board has no handler for a miss, the CPU loads the entry from the page tables.
 */
void pmu_cpu_use_guest_tlbs(struct pmu_cpu *cpu);
bool pmu_cpu_has_guest_tlbs(struct pmu_cpu *cpu);
/*
 * sparc64: lets handlers use these addresses, and the TSBs, as physical ones where the TLBs have no
 * entry. That stands for the entries that a kernel would lock.
 */
void pmu_cpu_pin(struct pmu_cpu *cpu, uint64_t start, uint64_t end);

/* These three serve any CPU. The first drops every entry that is not locked, in the model too. */
void pmu_cpu_empty_guest_tlbs(struct pmu_cpu *cpu);
/* After the page at `va` has changed. Without guest TLBs it drops everything. */
void pmu_cpu_drop_guest_page(struct pmu_cpu *cpu, uint64_t va);
/* Reads as pmu_cpu_copy() does, within one page, but through the instruction TLB if it is in use.
 */
size_t pmu_cpu_copy_code(struct pmu_cpu *cpu, uint64_t va, void *bytes, size_t size);

/* Null past the last one. */
const struct pmu_guest_entry *pmu_cpu_guest_entry(struct pmu_cpu *cpu, bool for_fetches,
                                                  unsigned index);

#endif
