/* MRS and MSR. The CPU holds the registers that instructions use; the board or model, the rest. */
#include <pmuemu/registers.h>

#include "cpu/arm64/internal.h"

#define EL1(crn, crm, op2) PMU_ARM64_SYSTEM(3, 0, crn, crm, op2)
#define EL0(crn, crm, op2) PMU_ARM64_SYSTEM(3, 3, crn, crm, op2)
#define DEBUG(crn, crm, op2) PMU_ARM64_SYSTEM(2, 0, crn, crm, op2)
#define CHANNEL(crm) PMU_ARM64_SYSTEM(2, 3, 0, crm, 0)

enum {
    SP_EL0 = EL1(4, 1, 0),
    SPSEL = EL1(4, 2, 0),
    CURRENT_EL = EL1(4, 2, 2),
    ISR_EL1 = EL1(12, 1, 0),
    OSLSR_EL1 = DEBUG(1, 1, 4),
    DBGCLAIMSET_EL1 = DEBUG(7, 8, 6),
    DBGCLAIMCLR_EL1 = DEBUG(7, 9, 6),
    CTR_EL0 = EL0(0, 0, 1),
    DCZID_EL0 = EL0(0, 0, 7),
    DAIF = EL0(4, 2, 1),
    TPIDR_EL0 = EL0(13, 0, 2),
    TPIDRRO_EL0 = EL0(13, 0, 3),
    CNTFRQ_EL0 = EL0(14, 0, 0),
    CNTPCT_EL0,
    CNTVCT_EL0,
    CNTP_TVAL_EL0 = EL0(14, 2, 0),
    CNTV_TVAL_EL0 = EL0(14, 3, 0),
    CRM_STRIDE = 8,
};

enum {
    PLAIN = 1 << 0, /* a write has no effect that must be put into force */
    READ_ONLY = 1 << 1,
    WRITE_ONLY = 1 << 2,
    COMPUTED = 1 << 3, /* a read is not simply of what is held */
};

/* The bits for big-endian data and for AArch32 are fixed, as pmuemu has neither. */
#define SCTLR_BITS UINT64_C(0x100004add21f)
#define TCR_BITS UINT64_C(0x7fff7ffffffbf)

static const struct row {
    uint16_t code;
    uint8_t held, flags;
    uint8_t more;  /* registers, at the next values of CRm */
    uint64_t bits; /* that can be written */
} rows[] = {
    {SP_EL0, ARM64_SP_EL0, PLAIN, 0, UINT64_MAX},
    {EL1(13, 0, 4), ARM64_TPIDR_EL1, PLAIN, 0, UINT64_MAX},
    {TPIDR_EL0, ARM64_TPIDR_EL0, PLAIN, 0, UINT64_MAX},
    {TPIDRRO_EL0, ARM64_TPIDRRO, PLAIN, 0, UINT64_MAX},
    {DAIF, ARM64_DAIF, 0, 0, PSTATE_DAIF},
    {EL1(4, 0, 0), ARM64_SPSR, PLAIN, 0, UINT64_MAX},
    {EL1(4, 0, 1), ARM64_ELR, PLAIN, 0, UINT64_MAX},
    {EL1(5, 2, 0), ARM64_ESR, PLAIN, 0, UINT64_MAX},
    {EL1(6, 0, 0), ARM64_FAR, PLAIN, 0, UINT64_MAX},
    {EL1(7, 4, 0), ARM64_PAR, PLAIN, 0, UINT64_MAX},
    {EL1(12, 0, 0), ARM64_VBAR, PLAIN, 0, UINT64_MAX},
    {EL1(13, 0, 1), ARM64_CONTEXTIDR, 0, 0, UINT32_MAX},
    {EL1(1, 0, 0), ARM64_SCTLR, 0, 0, SCTLR_BITS},
    {EL1(1, 0, 2), ARM64_CPACR, 0, 0, CPACR_FPEN},
    {EL1(2, 0, 0), ARM64_TTBR0, 0, 0, UINT64_MAX},
    {EL1(2, 0, 1), ARM64_TTBR1, 0, 0, UINT64_MAX},
    {EL1(2, 0, 2), ARM64_TCR, 0, 0, TCR_BITS},
    {EL1(10, 2, 0), ARM64_MAIR, 0, 0, UINT64_MAX},
    {EL1(14, 1, 0), ARM64_CNTKCTL, 0, 0, 0x3ff},
    {PMU_ARM64_SYSTEM(3, 2, 0, 0, 0), ARM64_CSSELR, 0, 0, 0xf},
    {EL1(12, 1, 1), ARM64_DISR, 0, 0, 0x81ffffff},

    {SPSEL, ARM64_MODE, COMPUTED, 0, PSTATE_SP},
    {CURRENT_EL, ARM64_MODE, COMPUTED | READ_ONLY, 0, PSTATE_EL1},
    {EL1(4, 2, 3), ARM64_MODE, COMPUTED, 0, PSTATE_PAN},
    {EL1(4, 2, 4), ARM64_MODE, COMPUTED, 0, PSTATE_UAO},
    {ISR_EL1, ARM64_NOTHING, COMPUTED | READ_ONLY, 0, 0},
    {DCZID_EL0, ARM64_NOTHING, COMPUTED | READ_ONLY, 0, 0},

    {DEBUG(0, 2, 2), ARM64_MDSCR, 0, 0, MDSCR_SS | MDSCR_TDCC | MDSCR_KDE | MDSCR_MDE},
    {DEBUG(0, 0, 4), ARM64_BVR, 0, ARM64_BREAKPOINTS - 1, UINT64_MAX},
    {DEBUG(0, 0, 5), ARM64_BCR, 0, ARM64_BREAKPOINTS - 1, 0xffe1e7},
    {DEBUG(0, 0, 6), ARM64_WVR, 0, ARM64_WATCHPOINTS - 1, ~UINT64_C(3)},
    {DEBUG(0, 0, 7), ARM64_WCR, 0, ARM64_WATCHPOINTS - 1, 0x1f1fffff},
    {DEBUG(0, 2, 0), ARM64_MDCCINT, 0, 0, 3 << 29},
    {DEBUG(1, 0, 4), ARM64_OS_LOCK, WRITE_ONLY, 0, 1},
    {OSLSR_EL1, ARM64_OS_LOCK, COMPUTED | READ_ONLY, 0, 1},
    {DEBUG(1, 3, 4), ARM64_OSDLR, 0, 0, 1},
    {DEBUG(1, 4, 4), ARM64_DBGPRCR, 0, 0, 1},
    {DBGCLAIMSET_EL1, ARM64_CLAIMS, COMPUTED, 0, UINT8_MAX},
    {DBGCLAIMCLR_EL1, ARM64_CLAIMS, 0, 0, UINT8_MAX},

    /* These read as 0. The part has no use for the first four, and there are no error records. */
    {EL1(1, 0, 1), ARM64_NOTHING, 0, 0, 0},          /* ACTLR_EL1 */
    {EL1(5, 1, 0), ARM64_NOTHING, 0, 0, 0},          /* AFSR0_EL1 */
    {EL1(5, 1, 1), ARM64_NOTHING, 0, 0, 0},          /* AFSR1_EL1 */
    {EL1(10, 3, 0), ARM64_NOTHING, 0, 0, 0},         /* AMAIR_EL1 */
    {EL1(5, 3, 0), ARM64_NOTHING, READ_ONLY, 0, 0},  /* ERRIDR_EL1 */
    {EL1(10, 4, 7), ARM64_NOTHING, READ_ONLY, 0, 0}, /* LORID_EL1: no limited ordering regions */
    {EL1(10, 4, 0), ARM64_NOTHING, 0, 0, 0},
    {EL1(10, 4, 1), ARM64_NOTHING, 0, 0, 0},
    {EL1(10, 4, 2), ARM64_NOTHING, 0, 0, 0},
    {EL1(10, 4, 3), ARM64_NOTHING, 0, 0, 0},
    /* Nor is there an external debugger, or a channel to one. */
    {DEBUG(1, 0, 0), ARM64_NOTHING, READ_ONLY, 0, 0},  /* MDRAR_EL1 */
    {DEBUG(7, 14, 6), ARM64_NOTHING, READ_ONLY, 0, 0}, /* DBGAUTHSTATUS_EL1 */
    {DEBUG(0, 0, 2), ARM64_NOTHING, 0, 0, 0},          /* OSDTRRX_EL1 */
    {DEBUG(0, 3, 2), ARM64_NOTHING, 0, 0, 0},          /* OSDTRTX_EL1 */
    {DEBUG(0, 6, 2), ARM64_NOTHING, 0, 0, 0},          /* OSECCR_EL1 */
    {CHANNEL(1), ARM64_NOTHING, READ_ONLY, 0, 0},      /* MDCCSR_EL0 */
    {CHANNEL(4), ARM64_NOTHING, 0, 0, 0},              /* DBGDTR_EL0 */
    {CHANNEL(5), ARM64_NOTHING, 0, 0, 0},              /* DBGDTRRX_EL0 and DBGDTRTX_EL0 */
};

static const struct row *find(unsigned code)
{
    for (const struct row *row = rows; row < rows + PMU_COUNT(rows); row++)
        if ((code - row->code) % CRM_STRIDE == 0 && (code - row->code) / CRM_STRIDE <= row->more)
            return row;
    return NULL;
}

static enum arm64_held held_at(const struct row *row, unsigned code)
{
    return row->held + (code - row->code) / CRM_STRIDE;
}

static bool is_write(uint32_t word)
{
    return !(word & 1 << 21);
}

static bool exists(const struct row *row, bool write, uint32_t key_flags)
{
    return !(row->flags & (write ? READ_ONLY : WRITE_ONLY)) &&
           !(row->code == SP_EL0 && key_flags & KEY_ON_SP_EL0);
}

bool pmu_arm64_is_plain(const struct pmu_key *key, uint32_t word, enum arm64_held *held)
{
    unsigned code = arm64_system_code(word);
    const struct row *row = find(code);
    bool write = is_write(word);

    if (!row || !exists(row, write, key->flags) ||
        (key->user && code != TPIDR_EL0 && (code != TPIDRRO_EL0 || write)))
        return false;
    *held = held_at(row, code);
    return write ? row->flags & PLAIN : !(row->flags & COMPUTED);
}

static uint64_t read_row(struct pmu_cpu *cpu, const struct row *row, unsigned code)
{
    enum { OSLM = 1 << 3, DZP = 1 << 4 };
    const struct arm64_extra *extra = arm64_extra(cpu);
    uint64_t value = extra->held[held_at(row, code)];

    switch (code) {
    case ISR_EL1:
        return (cpu->state.interrupt ? PMU_ARM64_I : 0) | (extra->fiq ? PMU_ARM64_F : 0);
    case DCZID_EL0:
        return __builtin_ctz(PMU_ARM64_ZEROED_BYTES / PMU_WORD_BYTES) |
               (extra->key_flags & KEY_TRAPS_ZVA ? DZP : 0);
    case OSLSR_EL1:
        return OSLM | value << 1;
    case DBGCLAIMSET_EL1:
        return row->bits;
    default:
        return row->held == ARM64_MODE ? value & row->bits : value;
    }
}

static void write_row(struct pmu_cpu *cpu, const struct row *row, unsigned code, uint64_t value)
{
    uint64_t *held = &arm64_held(cpu)[held_at(row, code)];

    value &= row->bits;
    if (row->held == ARM64_MODE)
        pmu_arm64_set_pstate(cpu, (pmu_arm64_pstate(cpu) & ~row->bits) | value);
    else if (row->held == ARM64_CLAIMS)
        *held = code == DBGCLAIMSET_EL1 ? *held | value : *held & ~value;
    else
        *held = (*held & ~row->bits) | value;
}

void pmu_arm64_written(struct pmu_cpu *cpu, enum arm64_held held)
{
    if (held == ARM64_SCTLR || held == ARM64_TCR || held == ARM64_MAIR)
        pmu_arm64_update_paging(cpu);
    else if (held == ARM64_TTBR0 || held == ARM64_TTBR1)
        pmu_arm64_update_roots(cpu);
    else if (held == ARM64_CPACR)
        pmu_arm64_update_key(cpu);
    else if (held >= ARM64_MDSCR && held < ARM64_NOTHING)
        pmu_arm64_place_guards(cpu);
}

bool pmu_arm64_system_register(void *cpu, uint32_t address, uint64_t *value, bool write)
{
    const struct row *row = find(address);

    if (!row || !(row->flags & PLAIN))
        return false;
    if (write)
        write_row(cpu, row, address, *value);
    else
        *value = read_row(cpu, row, address);
    return true;
}

enum verdict { ALLOWED, TRAPPED, UNDEFINED };

static enum verdict allowed_if(bool enabled)
{
    return enabled ? ALLOWED : TRAPPED;
}

/* The PMU's registers. An access traps only if EL1 could allow it. */
static enum verdict check_counters(struct pmu_cpu *cpu, unsigned code, bool write)
{
    enum { PMSWINC = EL0(9, 12, 4), PMCEID0 = EL0(9, 12, 6), PMUSERENR = EL0(9, 14, 0) };
    struct pmu_register found;

    if (pmu_core_user_may(pmu_cpu_core(cpu), code, write))
        return ALLOWED;
    if (write ? code == PMUSERENR || (code & ~1) == PMCEID0 : code == PMSWINC)
        return UNDEFINED;
    return pmu_register_at(pmu_core_profile(cpu->core), code, &found) ? TRAPPED : UNDEFINED;
}

static enum verdict check_el0(struct pmu_cpu *cpu, unsigned code, bool write)
{
    enum { OP1_EL0 = 3 }; /* no register with another is for EL0 */
    enum { VIRTUAL_TIMER = 1 << 8, PHYSICAL_TIMER = 1 << 9 };
    const uint64_t *held = arm64_held(cpu);

    switch (code) {
    case DCZID_EL0:
    case TPIDRRO_EL0:
        return write ? UNDEFINED : ALLOWED;
    case CTR_EL0:
        return write ? UNDEFINED : allowed_if(held[ARM64_SCTLR] & SCTLR_UCT);
    case DAIF:
        return allowed_if(held[ARM64_SCTLR] & SCTLR_UMA);
    case CNTFRQ_EL0:
        return write ? UNDEFINED : allowed_if(held[ARM64_CNTKCTL] & (CNTKCTL_PCT | CNTKCTL_VCT));
    case CNTPCT_EL0:
        return write ? UNDEFINED : allowed_if(held[ARM64_CNTKCTL] & CNTKCTL_PCT);
    case CNTVCT_EL0:
        return write ? UNDEFINED : allowed_if(held[ARM64_CNTKCTL] & CNTKCTL_VCT);
    case CNTP_TVAL_EL0 ... CNTP_TVAL_EL0 + 2:
        return allowed_if(held[ARM64_CNTKCTL] & PHYSICAL_TIMER);
    case CNTV_TVAL_EL0 ... CNTV_TVAL_EL0 + 2:
        return allowed_if(held[ARM64_CNTKCTL] & VIRTUAL_TIMER);
    case CHANNEL(1):
    case CHANNEL(4):
    case CHANNEL(5):
        return allowed_if(!(held[ARM64_MDSCR] & MDSCR_TDCC));
    default:
        return pmu_bits(code, 11, 3) == OP1_EL0 ? check_counters(cpu, code, write) : UNDEFINED;
    }
}

static bool move_elsewhere(struct pmu_cpu *cpu, unsigned code, uint64_t *value, bool write)
{
    const struct pmu_board *board = &cpu->board;
    enum pmu_msr_result result =
        board->msr
            ? board->msr(board->context, pmu_core_index(pmu_cpu_core(cpu)), code, value, write)
            : PMU_MSR_ABSENT;

    return result == PMU_MSR_ABSENT ? pmu_risc_move_register(cpu, code, value, write)
                                    : result == PMU_MSR_DONE;
}

enum arm64_held pmu_arm64_move(struct pmu_cpu *cpu, uint32_t word)
{
    unsigned code = arm64_system_code(word);
    const struct row *row = find(code);
    bool write = is_write(word);
    uint64_t value = arm64_operand(cpu, word, 0);
    enum verdict verdict = row && !exists(row, write, arm64_extra(cpu)->key_flags) ? UNDEFINED
                           : arm64_at_el1(cpu)                                     ? ALLOWED
                                               : check_el0(cpu, code, write);

    if (verdict == TRAPPED)
        pmu_arm64_trap(cpu, word);
    if (verdict == UNDEFINED)
        pmu_arm64_undefined(cpu);
    if (row && write) {
        write_row(cpu, row, code, value);
        return held_at(row, code);
    }
    if (row)
        value = read_row(cpu, row, code);
    else if ((write || !pmu_arm64_identify(cpu, code, &value)) &&
             !move_elsewhere(cpu, code, &value, write))
        pmu_arm64_undefined(cpu);
    if (!write)
        arm64_set_result(cpu, word, value);
    return ARM64_NOTHING;
}
