/* What the files of the arm64 CPU share. Names are those of the Arm Architecture Reference Manual.
 */
#ifndef CPU_ARM64_INTERNAL_H
#define CPU_ARM64_INTERNAL_H

#include "cpu/arm64.h"
#include "cpu/risc/risc.h"
#include "cpu/seam/arm64.h"

enum { ARM64_SP = 31, ARM64_ZERO = 31, ARM64_BREAKPOINTS = 6, ARM64_WATCHPOINTS = 4 };

/* The system registers that the CPU holds. The first are in the order of cpu/arm64.h. */
enum arm64_held {
    ARM64_MODE,   /* PSTATE, but for NZCV and DAIF */
    ARM64_SP_EL0, /* of these two, the one in use is out of date */
    ARM64_SP_EL1,
    ARM64_ELR,
    ARM64_SPSR,
    ARM64_ESR,
    ARM64_FAR,
    ARM64_VBAR,
    ARM64_TPIDR_EL1,
    ARM64_CONTEXTIDR,
    ARM64_CPACR,
    ARM64_SCTLR,
    ARM64_TCR,
    ARM64_TTBR0,
    ARM64_TTBR1,
    ARM64_MAIR,

    ARM64_DAIF,
    ARM64_TPIDR_EL0,
    ARM64_TPIDRRO,
    ARM64_PAR,
    ARM64_CSSELR,
    ARM64_CNTKCTL,
    ARM64_DISR,
    ARM64_MDSCR,
    ARM64_MDCCINT,
    ARM64_OS_LOCK,
    ARM64_OSDLR,
    ARM64_DBGPRCR,
    ARM64_CLAIMS,
    ARM64_BVR,
    ARM64_BCR = ARM64_BVR + ARM64_BREAKPOINTS,
    ARM64_WVR = ARM64_BCR + ARM64_BREAKPOINTS,
    ARM64_WCR = ARM64_WVR + ARM64_WATCHPOINTS,
    ARM64_NOTHING = ARM64_WCR + ARM64_WATCHPOINTS, /* always 0 */
    ARM64_HELD,
};

enum {
    PSTATE_SP = 1 << 0,
    PSTATE_EL1 = 1 << 2,
    PSTATE_M = 0x1f,
    PSTATE_DAIF = PMU_ARM64_D | PMU_ARM64_A | PMU_ARM64_I | PMU_ARM64_F,
    PSTATE_SSBS = 1 << 12,
    PSTATE_IL = 1 << 20,
    PSTATE_SS = 1 << 21,
    PSTATE_PAN = 1 << 22,
    PSTATE_UAO = 1 << 23,
};

enum {
    SCTLR_M = 1 << 0,
    SCTLR_A = 1 << 1,
    SCTLR_SA = 1 << 3,
    SCTLR_SA0 = 1 << 4,
    SCTLR_UMA = 1 << 9,
    SCTLR_DZE = 1 << 14,
    SCTLR_UCT = 1 << 15,
    SCTLR_NTWI = 1 << 16,
    SCTLR_NTWE = 1 << 18,
    SCTLR_WXN = 1 << 19,
    SCTLR_SPAN = 1 << 23,
    SCTLR_UCI = 1 << 26,
    SCTLR_RES1 = 0x30500980, /* with two that would control AArch32 */
    SCTLR_DSSBS_BIT = 44,
};

enum { MDSCR_SS = 1 << 0, MDSCR_TDCC = 1 << 12, MDSCR_KDE = 1 << 13, MDSCR_MDE = 1 << 15 };
enum { CPACR_FPEN_EL1 = 1 << 20, CPACR_FPEN = 3 << 20 };
enum { CNTKCTL_PCT = 1 << 0, CNTKCTL_VCT = 1 << 1, CNTKCTL_EVENTS = 1 << 2 };

/* Our own bits of pmu_key.flags. */
enum {
    KEY_ON_SP_EL0 = PMU_ARM64_SPARE_FLAG,
    KEY_STRICT = KEY_ON_SP_EL0 << 1, /* every access must be aligned */
    KEY_CHECKS_SP = KEY_ON_SP_EL0 << 2,
    KEY_MISALIGNED_SP = KEY_ON_SP_EL0 << 3,
    KEY_TRAPS_ZVA = KEY_ON_SP_EL0 << 4,
};

enum { FSC_EXTERNAL = 0x10, FSC_ALIGNMENT = 0x21, FSC_DEBUG = 0x22 };
enum { ISS_WRITE = 1 << 6, ISS_ALWAYS = 0x1e << 20 }; /* the second is a trap's condition code */

/* pmu_cpu.extra. Of `risc`, `paging` is that of the lower half, and `privileged` follows PSTATE. */
struct arm64_extra {
    struct pmu_risc risc;
    uint64_t held[ARM64_HELD];
    struct pmu_paging high_paging;
    uint32_t key_flags; /* pmu_arm64_update_key() derives them */
    bool fiq;
    bool event, awaits_event; /* the event register, and whether a WFE is waiting for it */
    uint64_t waited;          /* ticks, by that WFE */
    uint64_t stream_count;    /* the generic timer when the event stream was last looked at */
    uint64_t others_steps;    /* of all other CPUs, when this one last ran */
    bool stepping;            /* the instruction that is running is a software step */
    uint32_t step_syndrome;
};

static inline struct pmu_arm64_env *arm64_env(struct pmu_cpu *cpu)
{
    return cpu->env;
}

static inline struct arm64_extra *arm64_extra(struct pmu_cpu *cpu)
{
    return cpu->extra;
}

static inline uint64_t *arm64_held(struct pmu_cpu *cpu)
{
    return arm64_extra(cpu)->held;
}

static inline bool arm64_at_el1(struct pmu_cpu *cpu)
{
    return pmu_risc(cpu)->privileged;
}

/*
 * EL1 has an MMU index for each value of PAN. The first is for the value that a kernel with this
 * SCTLR_EL1.SPAN mostly has, so that its code is not translated again when it starts to use PAN.
 */
static inline uint8_t arm64_el1_index(struct pmu_cpu *cpu, bool pan)
{
    bool usual = !(arm64_held(cpu)[ARM64_SCTLR] & SCTLR_SPAN);

    return pan == usual ? PMU_ARM64_INDEX_EL1 : PMU_ARM64_OTHER_INDEX_EL1;
}

static inline uint8_t arm64_mmu_index(struct pmu_cpu *cpu)
{
    return pmu_bits(arm64_extra(cpu)->key_flags, PMU_ARM64_INDEX_SHIFT, 4);
}

/* The register in five bits of an instruction, where 31 reads as zero. */
static inline uint64_t arm64_operand(struct pmu_cpu *cpu, uint32_t word, unsigned lsb)
{
    unsigned reg = pmu_bits(word, lsb, 5);

    return reg == ARM64_ZERO ? 0 : arm64_env(cpu)->x[reg];
}

static inline void arm64_set_result(struct pmu_cpu *cpu, uint32_t word, uint64_t value)
{
    if (word % 32 != ARM64_ZERO)
        arm64_env(cpu)->x[word % 32] = value;
}

/* The PMU_ARM64_SYSTEM() of an MRS, MSR or SYS. */
static inline unsigned arm64_system_code(uint32_t word)
{
    return pmu_bits(word, 5, 16);
}

/* SYS: DC, IC, AT and TLBI. */
static inline bool arm64_is_sys(uint32_t word)
{
    return pmu_matches(word, 0xfff80000, 0xd5080000);
}

static inline bool arm64_is_ivac(uint32_t word)
{
    return pmu_matches(word, 0xffffffe0, 0xd5087620);
}

static inline bool arm64_is_zva(uint32_t word)
{
    return pmu_matches(word, 0xffffffe0, 0xd50b7420);
}

/* arm64.c */

/* After a change of PSTATE, or of a register that translations depend on. */
void pmu_arm64_update_key(struct pmu_cpu *cpu);
uint64_t pmu_arm64_pstate(struct pmu_cpu *cpu);
/* Changes the stack pointer too. The mode must be one that exists. */
void pmu_arm64_set_pstate(struct pmu_cpu *cpu, uint64_t pstate);

/* instructions.c: for pmu_arch_ops. */

bool pmu_arm64_prepare(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                       struct pmu_decoded *decoded);
void pmu_arm64_emulate(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps);

/* exceptions.c */

/* For pmu_arch_ops. */
void pmu_arm64_exception(struct pmu_cpu *cpu, int index);
_Noreturn void pmu_arm64_page_fault(struct pmu_cpu *cpu, unsigned access,
                                    const struct pmu_walk *walk, uintptr_t host_pc);
bool pmu_arm64_before_resume(struct pmu_cpu *cpu);
bool pmu_arm64_idle(struct pmu_cpu *cpu);

/* Unwinds to the run loop, which takes the exception. Its `error_code` is the ISS of ESR_EL1. */
_Noreturn void pmu_arm64_raise(struct pmu_cpu *cpu, struct pmu_exit exception);
_Noreturn void pmu_arm64_undefined(struct pmu_cpu *cpu);
/* For an MRS, MSR or SYS that EL1 has not allowed to EL0. */
_Noreturn void pmu_arm64_trap(struct pmu_cpu *cpu, uint32_t word);
/* Carry out SVC, with the PC past it, and ERET. */
void pmu_arm64_call(struct pmu_cpu *cpu, uint16_t number);
void pmu_arm64_return(struct pmu_cpu *cpu);
/* The access that an instruction makes, or else PMU_ACCESS_LOAD. */
enum pmu_access_kind pmu_arm64_access_of(uint32_t word);

/* registers.c */

/* Whether generated code can carry out this MRS or MSR as a plain copy, and if so of what. */
bool pmu_arm64_is_plain(const struct pmu_key *key, uint32_t word, enum arm64_held *held);
/* Carries out an MRS or MSR. Returns what was written, for pmu_arm64_written(). */
enum arm64_held pmu_arm64_move(struct pmu_cpu *cpu, uint32_t word);
/* Puts a register's new value into effect. Call it between instructions. */
void pmu_arm64_written(struct pmu_cpu *cpu, enum arm64_held held);
bool pmu_arm64_system_register(void *cpu, uint32_t address, uint64_t *value, bool write);

/* identity.c */

/* False if that is not an ID register of the CPU's own. */
bool pmu_arm64_identify(struct pmu_cpu *cpu, unsigned code, uint64_t *value);

/* paging.c */

/* For pmu_arch_ops. */
unsigned pmu_arm64_paging(struct pmu_cpu *cpu, unsigned mmu_index, struct pmu_paging *paging);
void pmu_arm64_set_paging(struct pmu_cpu *cpu, const struct pmu_paging *paging);
void pmu_arm64_walk(struct pmu_cpu *cpu, const struct pmu_paging *paging, uint64_t va,
                    unsigned access, struct pmu_walk *walk);
bool pmu_arm64_is_uncached(struct pmu_cpu *cpu, const struct pmu_walk *walk);
bool pmu_arm64_check_device(struct pmu_cpu *cpu, const struct pmu_walk *walk,
                            const struct pmu_memory_op *op);

/* After a write to SCTLR_EL1 or TCR_EL1, and to a TTBR. */
void pmu_arm64_update_paging(struct pmu_cpu *cpu);
void pmu_arm64_update_roots(struct pmu_cpu *cpu);
uint64_t pmu_arm64_untagged(struct pmu_cpu *cpu, uint64_t pointer);
/* Carry out AT, and TLBI after it has retired. */
void pmu_arm64_translate_address(struct pmu_cpu *cpu, uint32_t word);
void pmu_arm64_invalidate(struct pmu_cpu *cpu, uint32_t word);

/* waits.c */

/* Carry out WFI or WFE, and SEV or SEVL. */
void pmu_arm64_wait(struct pmu_cpu *cpu, bool for_event);
void pmu_arm64_send_event(struct pmu_cpu *cpu, bool to_all);
/* While a WFE waits: ends the wait, or else lets some time pass and ends the run. */
void pmu_arm64_poll_event(struct pmu_cpu *cpu);
void pmu_arm64_clear_monitor(struct pmu_cpu *cpu);
/* At the start of a run. */
void pmu_arm64_notice_others(struct pmu_cpu *cpu);

/* debug.c */

static inline bool arm64_may_debug(struct pmu_cpu *cpu)
{
    return arm64_held(cpu)[ARM64_MDSCR] & (MDSCR_SS | MDSCR_MDE);
}

/* Whether software step is active in that state. */
bool pmu_arm64_steps(struct pmu_cpu *cpu, uint64_t pstate);
void pmu_arm64_place_guards(struct pmu_cpu *cpu);
/* Raises the exception that is due before the next instruction, if one is. */
void pmu_arm64_debug_before(struct pmu_cpu *cpu);
/* For pmu_arch_ops. */
void pmu_arm64_after_step(struct pmu_cpu *cpu, const struct pmu_code *code,
                          const uint64_t *addresses);
void pmu_arm64_watch(struct pmu_cpu *cpu, uint64_t va, unsigned kind,
                     const struct pmu_memory_op *op);

#endif
