/*
 * How the RISC CPUs enter the guest's handlers, and how sparc64 and the 8xx use its TLBs.
 *
 * The model lags, so it cannot say when an access misses. Once the guest TLBs are in use they alone
 * decide that, and the model is told of each miss. The software TLB then holds only what the
 * present mode can see, and is flushed whenever that may change.
 */
#ifndef CPU_RISC_TRAPS_H
#define CPU_RISC_TRAPS_H

#include "cpu/risc/risc.h"
#include "cpu/risc/tlb.h"

/* It follows pmu_cpu.extra, as pmu_arch_ops.core_size says. */
struct pmu_traps {
    bool uses_tlbs;
    struct pmu_guest_tlb tlbs[2];      /* for data, and for fetches */
    uint64_t pinned_start, pinned_end; /* see pmu_cpu_pin() */
};

static inline struct pmu_traps *pmu_traps(struct pmu_cpu *cpu)
{
    return (struct pmu_traps *)((uint8_t *)cpu->extra + cpu->ops->extra_size);
}

/* As pmu_walk.fault_code: no entry of the guest TLB matches. */
#define PMU_TLB_MISSED UINT32_MAX

/* For pmu_arch_ops.look_up: the ends of a look-up, with the rights that the access's mode has. */
void pmu_look_up_missed(struct pmu_walk *walk, uint64_t va);
void pmu_look_up_found(struct pmu_walk *walk, uint64_t va, unsigned access,
                       const struct pmu_guest_entry *entry, unsigned rights);
void pmu_look_up_untranslated(struct pmu_walk *walk, uint64_t va, unsigned access,
                              unsigned pa_bits);

/* After any change to what an address translates to, or to who may use it. */
void pmu_traps_remap(struct pmu_cpu *cpu);

/* The guest loads an entry. */
void pmu_traps_load(struct pmu_cpu *cpu, bool for_fetches, unsigned index,
                    struct pmu_guest_entry entry);
/* Walks the CPU's page tables, as a miss handler would. */
void pmu_traps_walk(struct pmu_cpu *cpu, uint64_t va, unsigned access, struct pmu_walk *walk);
/* Counts the miss in pmu_risc.raised. With no handler to enter, it is a step by itself. */
void pmu_traps_count_miss(struct pmu_cpu *cpu, bool handled);

/* Whether the guest takes this trap, and not the board. It may change the entry. */
bool pmu_traps_route(struct pmu_cpu *cpu, struct pmu_trap *trap);
/* These two go around the change of registers that enters a handler, unless an instruction does. */
void pmu_traps_leave_code(struct pmu_cpu *cpu);
void pmu_traps_reach_handler(struct pmu_cpu *cpu, const struct pmu_trap *trap);
/* An instruction that returns from a handler is about to retire. */
void pmu_traps_return(struct pmu_cpu *cpu);

#endif
