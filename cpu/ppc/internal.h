/* What the files of the 8xx CPU share: its privileged state, exceptions and MMU. */
#ifndef CPU_PPC_INTERNAL_H
#define CPU_PPC_INTERNAL_H

#include "cpu/ppc.h"
#include "cpu/risc/traps.h"
#include "cpu/seam/ppc.h"

enum { TWI = 3, SC = 17, EXTENDED = 31, LMW = 46, STMW = 47 }; /* primary opcodes */

enum { MSR_DR = 0x10, MSR_IR = 0x20, MSR_ME = 0x1000, MSR_ILE = 0x10000 };
/* In SRR1, the cause of a program exception. */
enum { CAUSE_TRAP = 1 << 17, CAUSE_PRIVILEGED = 1 << 18, CAUSE_FLOAT = 1 << 20 };
/* In DSISR, or SRR1 for a fetch: the cause of a TLB error. */
enum {
    FAULT_INVALID = 1 << 30,
    FAULT_GUARDED = 1 << 28,
    FAULT_PROTECTED = 1 << 27,
    FAULT_STORE = 1 << 25
};

struct ppc_extra {
    struct pmu_risc risc;
    uint32_t msr; /* but for PR */
    uint32_t srr[2], sprg[4], dar, dsisr;

    /* The decrementer is `zero_tick` less the ticks of the time base since reset. */
    struct ppc_decrementer {
        uint64_t zero_tick;
        uint64_t check_step; /* it cannot pass zero before this step */
        bool runs, pending;
    } decrementer;

    struct ppc_mmu {
        uint32_t ctr, ap, epn, twc, rpn;
    } mmus[2]; /* for data, and for fetches */
    uint32_t casid, scratch;
    bool data_ap_written;
};

static inline struct ppc_extra *ppc_extra(struct pmu_cpu *cpu)
{
    return cpu->extra;
}

static inline struct pmu_ppc_env *env_of(struct pmu_cpu *cpu)
{
    return cpu->env;
}

/* traps.c */

uint32_t pmu_ppc_msr(struct pmu_cpu *cpu);
void pmu_ppc_set_msr(struct pmu_cpu *cpu, uint32_t msr);
/* For pmu_arch_ops: every SPR that the CPU holds, and not the engine or the model. */
bool pmu_ppc_system_register(void *context, uint32_t spr, uint64_t *value, bool write);
/* Acts on pmu_risc.raised: enters a handler, refills a TLB, or ends the run. */
void pmu_ppc_take_exception(struct pmu_cpu *cpu);
/* These two set the PC. */
void pmu_ppc_system_call(struct pmu_cpu *cpu);
void pmu_ppc_return(struct pmu_cpu *cpu);
bool pmu_ppc_before_resume(struct pmu_cpu *cpu);

/* mmu.c */

void pmu_ppc_mmu_reset(struct pmu_cpu *cpu);
/* False if this value for this SPR asks for protection by subpages, which pmuemu lacks. */
bool pmu_ppc_mmu_has_mode(unsigned spr, uint32_t value);
bool pmu_ppc_mmu_register(struct pmu_cpu *cpu, unsigned spr, uint32_t *value, bool write);
bool pmu_ppc_look_up(struct pmu_cpu *cpu, uint64_t va, unsigned access, struct pmu_walk *walk);
/* Sets the registers that a miss handler starts from. */
void pmu_ppc_note_miss(struct pmu_cpu *cpu, bool for_fetches, uint32_t va);
/* Loads what Linux's miss handler would. */
void pmu_ppc_refill(struct pmu_cpu *cpu, bool for_fetches, uint32_t va);
/* TLBIE, or with `all` TLBIA. */
void pmu_ppc_invalidate(struct pmu_cpu *cpu, bool all, uint32_t va);

#endif
