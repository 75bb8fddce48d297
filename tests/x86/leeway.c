/*
 * The ways in which the guest's result may differ from the host's, for exclusions.c. Each function
 * hides one such difference, by copying that part of the host's result over the guest's.
 */
#include <math.h>
#include <string.h>

#include "tests/x86/exclusions.h"

#define TAKE(outcome, field) \
    memcpy(&(outcome)->guest->field, &(outcome)->host->field, sizeof(outcome)->host->field)
#define TAKE_BITS(outcome, field, mask) \
    ((outcome)->guest->field ^= ((outcome)->guest->field ^ (outcome)->host->field) & (mask))

bool faulted(const struct outcome *outcome)
{
    return outcome->host->rip == outcome->trial->address;
}

void expect_undefined(const struct outcome *outcome)
{
    *outcome->host = outcome->trial->start;
    outcome->host->vector = UNDEFINED;
    outcome->host->address = 0;
}

unsigned shift_count(const struct trial *trial)
{
    const struct instruction *insn = &trial->insn;
    const ZydisDecodedOperand *count = &insn->operands[insn->info.operand_count - 2];
    uint64_t value = count->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? count->imm.value.u
                                                                 : trial->start.regs[PMU_X86_RCX];

    return value % (insn->operands[0].size == 64 ? 64 : 32);
}

static unsigned undefined_by_shift(const struct trial *trial)
{
    unsigned count = shift_count(trial), width = trial->insn.operands[0].size;
    unsigned overflow = count > 1 ? OF : 0;

    if (!count)
        return trial->lead_undefined;
    switch (trial->insn.info.mnemonic) {
    case M(SHL):
    case M(SHR):
        return overflow | AF | (count >= width ? CF : 0);
    case M(SAR):
        return overflow | AF;
    case M(SHLD):
    case M(SHRD):
        return count > width ? ARITHMETIC : overflow | AF;
    default:
        return overflow | (trial->lead_undefined & ~(CF | OF));
    }
}

static unsigned undefined_by_manuals(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    /* Intel keeps ZF, and AMD does not say. */
    case M(BT):
    case M(BTS):
    case M(BTR):
    case M(BTC):
        return ARITHMETIC & ~CF;
    /* The decoder's tables leave more open than the manuals do. */
    case M(SBB):
        return 0;
    case M(BEXTR):
        return AF | SF | PF;
    default:
        return info->cpu_flags->undefined;
    }
}

unsigned undefined_flags(const struct trial *trial)
{
    const ZydisDecodedInstruction *info = &trial->insn.info;
    const ZydisAccessedFlags *flags = info->cpu_flags;

    /* These may write no flag after all. */
    if (!flags || instruction_repeats(&trial->insn) || info->meta.isa_ext == ZYDIS_ISA_EXT_X87)
        return trial->lead_undefined;

    unsigned written = flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
        return undefined_by_shift(trial);
    case ZYDIS_CATEGORY_RDRAND:
    case ZYDIS_CATEGORY_RDSEED:
        return CF; /* the host may run dry */
    default:
        return ARITHMETIC & (undefined_by_manuals(info) | (trial->lead_undefined & ~written));
    }
}

void any_undefined_flags(const struct outcome *outcome)
{
    const struct trial *trial = outcome->trial;

    if (faulted(outcome))
        TAKE_BITS(outcome, flags, trial->lead_undefined);
    else if (!trial->flags_overwritten || trial->insn.info.meta.branch_type ||
             outcome->host->rip != trial->code.address + trial->code.size + 1)
        TAKE_BITS(outcome, flags, undefined_flags(trial));
}

void any_flags(const struct outcome *outcome)
{
    TAKE_BITS(outcome, flags, ARITHMETIC);
}

static void take_bytes(const struct outcome *outcome, size_t offset, size_t size)
{
    uint64_t at = data_offset(outcome->trial->accesses[0].address) + offset;

    for (; size--; at++)
        if (at < DATA_SIZE)
            outcome->guest->memory[at] = outcome->host->memory[at];
}

void any_outputs(const struct outcome *outcome)
{
    const struct instruction *insn = &outcome->trial->insn;

    for (unsigned i = 0; i < insn->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        ZydisRegister reg = operand->reg.value;
        uint8_t bytes[LARGEST_REGISTER];

        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            take_bytes(outcome, 0, operand->size / 8);
            continue;
        }
        if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_XMM)
            reg += ZYDIS_REGISTER_YMM0 - ZYDIS_REGISTER_XMM0;
        register_read(outcome->host, reg, bytes);
        register_write(outcome->guest, reg, bytes);
    }
}

void any_upper_halves(const struct outcome *outcome)
{
    static const uint8_t regs[] = {PMU_X86_RCX, PMU_X86_RSI, PMU_X86_RDI};

    for (size_t i = 0; i < PMU_COUNT(regs); i++)
        TAKE_BITS(outcome, regs[regs[i]], ~(uint64_t)UINT32_MAX);
}

static unsigned destination(const struct outcome *outcome)
{
    return (uint8_t)ZydisRegisterGetId(outcome->trial->insn.operands[0].reg.value);
}

void any_upper_quadword(const struct outcome *outcome)
{
    unsigned reg = destination(outcome);

    memcpy(outcome->guest->fpu.xmm[reg] + 8, outcome->host->fpu.xmm[reg] + 8, 8);
}

void any_memory(const struct outcome *outcome)
{
    TAKE(outcome, memory);
}

void any_selector_padding(const struct outcome *outcome)
{
    take_bytes(outcome, 2, outcome->trial->accesses[0].size - 2);
}

void any_address_in_page(const struct outcome *outcome)
{
    TAKE_BITS(outcome, address, PAGE - 1);
}

void any_address(const struct outcome *outcome)
{
    TAKE(outcome, address);
}

void any_vector(const struct outcome *outcome)
{
    TAKE(outcome, vector);
}

void any_segment_fault(const struct outcome *outcome)
{
    uint64_t ours = outcome->guest->vector, theirs = outcome->host->vector;

    if (pmu_min(ours, theirs) == STACK_FAULT && pmu_max(ours, theirs) == PROTECTION)
        any_vector(outcome);
}

void any_fpu(const struct outcome *outcome)
{
    TAKE(outcome, fpu);
}

void any_x87(const struct outcome *outcome)
{
    TAKE(outcome, fpu.status);
    TAKE(outcome, fpu.in_use);
    TAKE(outcome, fpu.stack);
}

void any_unused_x87(const struct outcome *outcome)
{
    enum { RESERVED_CONTROLS = 0xf0c0 };

    TAKE_BITS(outcome, fpu.control, RESERVED_CONTROLS);
    for (unsigned i = 0; i < 8; i++)
        if (x87_is_empty(&outcome->host->fpu, i))
            TAKE(outcome, fpu.stack[i]);
}

void any_undefined_codes(const struct outcome *outcome)
{
    static const uint16_t codes[] = {C0, C1, C2, C3};
    const ZydisAccessedFlags *flags = outcome->trial->insn.info.fpu_flags;

    for (size_t i = 0; flags && i < PMU_COUNT(codes); i++)
        if (pmu_bits(flags->undefined, i, 1))
            TAKE_BITS(outcome, fpu.status, codes[i]);
}

void any_c1(const struct outcome *outcome)
{
    TAKE_BITS(outcome, fpu.status, C1);
}

void any_quotient(const struct outcome *outcome)
{
    TAKE_BITS(outcome, fpu.status, C0 | C1 | C3);
}

void any_partial_remainder(const struct outcome *outcome)
{
    any_quotient(outcome);
    TAKE(outcome, fpu.stack[0]);
}

static long double extended(const uint8_t *bytes)
{
    long double value = 0;

    memcpy(&value, bytes, X87_BYTES);
    return value;
}

void any_last_bit(const struct outcome *outcome)
{
    ZydisMnemonic mnemonic = outcome->trial->insn.info.mnemonic;

    any_c1(outcome);
    for (unsigned i = 0; i < (mnemonic == M(FSINCOS) || mnemonic == M(FPTAN) ? 2U : 1U); i++) {
        long double ours = extended(outcome->guest->fpu.stack[i]);
        long double theirs = extended(outcome->host->fpu.stack[i]);

        if (ours != theirs && nextafterl(ours, theirs) == theirs)
            TAKE(outcome, fpu.stack[i]);
    }
}

/* Takes those elements of the destination that are `alike`. */
static void take_elements(const struct outcome *outcome, size_t size,
                          bool (*alike)(const void *ours, const void *theirs))
{
    ZydisRegister reg = outcome->trial->insn.operands[0].reg.value;
    uint8_t ours[LARGEST_REGISTER], theirs[LARGEST_REGISTER];
    size_t end = register_read(outcome->guest, reg, ours);

    register_read(outcome->host, reg, theirs);
    for (size_t at = 0; at < end; at += size)
        if (alike(ours + at, theirs + at))
            memcpy(ours + at, theirs + at, size);
    register_write(outcome->guest, reg, ours);
}

static double single(const void *bytes)
{
    float value;

    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Each may be 1.5 * 2^-12 from the truth, and flushed to zero at the edge of the normal numbers. */
static bool are_close(const void *ours, const void *theirs)
{
    double a = single(ours), b = single(theirs);

    if (!signbit(a) != !signbit(b) || !isfinite(a) || !isfinite(b))
        return false;
    return fabs(a - b) <= (a != 0 && b != 0 ? 0x3.01p-12 * fabs(b) : 0x1.01p-126);
}

void any_close_estimate(const struct outcome *outcome)
{
    take_elements(outcome, sizeof(float), are_close);
}

static bool are_single_nans(const void *ours, const void *theirs)
{
    return isnan(single(ours)) && isnan(single(theirs));
}

static bool are_double_nans(const void *ours, const void *theirs)
{
    double a, b;

    memcpy(&a, ours, sizeof a);
    memcpy(&b, theirs, sizeof b);
    return isnan(a) && isnan(b);
}

void any_nan(const struct outcome *outcome)
{
    if (outcome->trial->insn.operands[0].element_size == 64)
        take_elements(outcome, sizeof(double), are_double_nans);
    else
        take_elements(outcome, sizeof(float), are_single_nans);
}

/* Seven fields of two or four bytes: control, status, tags, and four for the pointers. */
void any_environment_pointers(const struct outcome *outcome)
{
    size_t field = outcome->trial->accesses[0].size % 80 / 7;

    for (size_t i = 0; i < 3; i++)
        take_bytes(outcome, i * field + 2, field - 2);
    take_bytes(outcome, 3 * field, 4 * field);
}

#define AT(field) offsetof(struct pmu_x86_xsave, field)

void any_image_pointers(const struct outcome *outcome)
{
    take_bytes(outcome, AT(opcode), AT(mxcsr) - AT(opcode));
    take_bytes(outcome, AT(mxcsr_mask), sizeof(uint32_t));
}

/* No trial starts with the initial x87 or SSE state. */
void any_initial_components(const struct outcome *outcome)
{
    static const uint8_t zeros[sizeof outcome->host->fpu.ymm_high];
    const struct trial *trial = outcome->trial;
    uint64_t header = data_offset(trial->accesses[0].address) + AT(present);
    ZydisMnemonic mnemonic = trial->insn.info.mnemonic;

    if (header >= DATA_SIZE || memcmp(trial->start.fpu.ymm_high, zeros, sizeof zeros) != 0)
        return;
    TAKE_BITS(outcome, memory[header], PMU_X86_STATE_AVX);
    if (mnemonic != M(XSAVE) && mnemonic != M(XSAVE64))
        take_bytes(outcome, AT(ymm_high), sizeof zeros);
}
