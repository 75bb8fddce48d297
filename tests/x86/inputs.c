/* Chooses the state that a trial starts from. */
#include <string.h>

#include "tests/x86/trial.h"

enum { ALL_STATE = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE | PMU_X86_STATE_AVX };

static const uint8_t *background(void)
{
    static uint8_t bytes[DATA_SIZE];
    static uint64_t seed;

    if (!seed)
        random_bytes(&seed, bytes, sizeof bytes);
    return bytes;
}

/* Whatever a host makes of an encoding that the decoder rejects, these point at nothing. */
static void make_harmless(struct state *start)
{
    for (size_t i = 0; i < PMU_COUNT(start->regs); i++)
        start->regs[i] %= PAGE;
    start->gs_base = 0;
}

static void fill_background(struct trial *trial, uint64_t *seed)
{
    enum { ALWAYS_SET = 2 };
    struct state *start = &trial->start;
    uint64_t fixed = trial->neighbours_seed;

    random_bytes(seed, start->regs, sizeof start->regs);
    random_fpu(seed, trial->insn.kind == OFFERED, &start->fpu);
    memcpy(start->memory, background(), DATA_SIZE);
    start->flags = ALWAYS_SET | IF | (pmu_random(seed) & (ARITHMETIC | DF | ID));
    start->gs_base = (one_in(&fixed, 2) ? HIGH_DATA : LOW_DATA) - PAGE - below(&fixed, MARGIN / 2);
    trial->placement = one_in(seed, 2) ? ALIGNED : below(seed, PLACEMENTS);
    if (trial->placement == ALIGNMENT_CHECKED)
        start->flags |= AC;
}

/* Equal or opposite operands, or nearly so, are rare by chance. */
static void echo(uint64_t *seed, const uint8_t *from, uint8_t *bytes, size_t size)
{
    memcpy(bytes, from, size);
    if (one_in(seed, 4))
        bytes[size - 1] ^= 0x80;
    if (one_in(seed, 3))
        bytes[one_in(seed, 2) ? 0 : below(seed, size)] ^= 1 << below(seed, 8);
}

static void choose_value(uint64_t *seed, const ZydisDecodedOperand *operand, uint8_t *last,
                         uint8_t *bytes, size_t size)
{
    if (one_in(seed, 6))
        echo(seed, last, bytes, size);
    else
        random_operand(seed, operand, bytes, size);
    memcpy(last, bytes, size);
}

static void fill_registers(struct trial *trial, uint64_t *seed, uint8_t *last)
{
    for (unsigned i = 0; i < trial->insn.info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &trial->insn.operands[i];
        uint8_t bytes[LARGEST_REGISTER];
        size_t size = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                          ? register_read(&trial->start, operand->reg.value, bytes)
                          : 0;

        if (size) {
            choose_value(seed, operand, last, bytes, size);
            register_write(&trial->start, operand->reg.value, bytes);
        }
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && general_number(operand->mem.index) >= 0)
            trial->start.regs[general_number(operand->mem.index)] = random_integer(seed, 64);
    }
}

static void fill_memory(struct trial *trial, uint64_t *seed, uint8_t *last)
{
    for (unsigned i = 0; i < trial->access_count; i++) {
        const struct access *access = &trial->accesses[i];
        uint8_t bytes[LARGEST_REGISTER];

        if (access->size <= sizeof bytes) {
            choose_value(seed, access->operand, last, bytes, access->size);
            memory_write(&trial->start, access->address, bytes, access->size);
        }
    }
}

static void set_low_half(uint64_t *reg, uint32_t value)
{
    *reg = (*reg & ~(uint64_t)UINT32_MAX) | value;
}

/* The one quotient that overflows the host's own wider division too: the least number over -1. */
static void overflow_division(struct trial *trial)
{
    const ZydisDecodedOperand *divisor = &trial->insn.operands[0];
    uint64_t *regs = trial->start.regs;

    regs[PMU_X86_RDX] = PMU_BIT(divisor->size - 1);
    regs[PMU_X86_RAX] = divisor->size == 8 ? PMU_BIT(15) : 0;
    if (divisor->type == ZYDIS_OPERAND_TYPE_REGISTER)
        register_write(&trial->start, divisor->reg.value, (const uint8_t *)&(int64_t){-1});
}

/* Some instructions need particular values in their registers, which chance would rarely give. */
static void constrain_registers(struct trial *trial, uint64_t *seed)
{
    const ZydisDecodedInstruction *info = &trial->insn.info;
    uint64_t *regs = trial->start.regs;

    if (instruction_repeats(&trial->insn) && !one_in(seed, 16)) {
        regs[PMU_X86_RCX] = info->address_width == 32 ? pmu_random(seed) : 0;
        set_low_half(&regs[PMU_X86_RCX], below(seed, one_in(seed, 8) ? 600 : 12));
    } else if (info->meta.category == ZYDIS_CATEGORY_XSAVE ||
               info->meta.category == ZYDIS_CATEGORY_XSAVEOPT) {
        /* The host has more components than the guest. */
        set_low_half(&regs[PMU_X86_RAX], one_in(seed, 2) ? ALL_STATE : below(seed, ALL_STATE));
        set_low_half(&regs[PMU_X86_RDX], 0);
    } else if (info->mnemonic == M(IDIV) && one_in(seed, 16)) {
        overflow_division(trial);
    } else if (info->mnemonic == M(BEXTR) && one_in(seed, 2)) {
        set_low_half(&regs[general_number(trial->insn.operands[2].reg.value)],
                     below(seed, 70) << 8 | below(seed, 70));
    }
}

static void fill_image(struct trial *trial, uint64_t *seed)
{
    const struct access *access = &trial->accesses[0];
    struct pmu_x86_xsave image;

    random_fpu(seed, true, &image);
    image.present = one_in(seed, 2) ? ALL_STATE : below(seed, ALL_STATE);
    if (extension_kind(ZYDIS_ISA_EXT_XSAVEC) == OFFERED && one_in(seed, 3))
        image.compacted = PMU_BIT(63) | below(seed, 8) | (one_in(seed, 8) ? 0 : image.present);
    if (one_in(seed, 8))
        image.status ^= X87_PENDING;

    uint64_t *checked[] = {&image.present, &image.compacted, &image.reserved_header[0]};
    if (one_in(seed, 12))
        *checked[below(seed, PMU_COUNT(checked))] |= PMU_BIT(48);
    else if (one_in(seed, 12))
        image.mxcsr |= 1U << (18 + below(seed, 14));
    memory_write(&trial->start, access->address, &image, access->size);
}

/* Makes a run of elements equal to the other string's, or to the accumulator. */
static void match_strings(struct trial *trial, uint64_t *seed)
{
    const struct access *first = &trial->accesses[0], *last = first + trial->access_count - 1;
    uint64_t step = trial->start.flags & DF ? -first->size : first->size;

    for (uint64_t i = below(seed, 10), end = i + below(seed, 12); i < end; i++) {
        uint64_t at = (one_in(seed, 16) ? i : end - 1 - i) * step;
        uint64_t element = trial->start.regs[PMU_X86_RAX];

        if (last != first)
            memory_read(&trial->start, last->address + at, &element, first->size);
        memory_write(&trial->start, first->address + at, &element, first->size);
    }
}

static void constrain_memory(struct trial *trial, uint64_t *seed)
{
    struct state *start = &trial->start;
    uint64_t address = trial->accesses[0].address, size = trial->accesses[0].size, value = 0;

    switch (trial->insn.info.mnemonic) {
    case M(LDMXCSR):
    case M(VLDMXCSR):
        value = below(seed, 1 << 16) | (one_in(seed, 8) ? PMU_BIT(16 + below(seed, 16)) : 0);
        memory_write(start, address, &value, size);
        break;
    case M(POPF):
    case M(POPFQ):
        /* A single step would end in the INT3 that follows. */
        value = pmu_random(seed) & ~(uint64_t)TF;
        memory_write(start, address, &value, size);
        break;
    case M(CMPXCHG):
        if (one_in(seed, 2))
            memory_write(start, address, &start->regs[PMU_X86_RAX], size);
        break;
    case M(CMPXCHG8B):
    case M(CMPXCHG16B):
        if (!one_in(seed, 3))
            memory_write(start, address, &start->regs[PMU_X86_RAX], size / 2);
        if (!one_in(seed, 3))
            memory_write(start, address + size / 2, &start->regs[PMU_X86_RDX], size / 2);
        break;
    default:
        if (instruction_moves_image(&trial->insn))
            fill_image(trial, seed);
        else if (instruction_repeats(&trial->insn))
            match_strings(trial, seed);
    }
}

/* Aiming an access may have changed the registers that choose the components. */
static bool names_other_components(const struct trial *trial)
{
    const uint64_t *regs = trial->start.regs;

    return trial->access_count && trial->accesses[0].size == sizeof(struct pmu_x86_xsave) &&
           ((uint32_t)regs[PMU_X86_RAX] > ALL_STATE || (uint32_t)regs[PMU_X86_RDX]);
}

static unsigned choose_withheld(const struct trial *trial, uint64_t *seed)
{
    if (!trial->access_count || !one_in(seed, trial->placement == ACROSS_PAGES ? 2 : 4))
        return 0;
    return one_in(seed, 2) ? PMU_MASK(DATA_SIZE / PAGE) : below(seed, PMU_BIT(DATA_SIZE / PAGE));
}

bool trial_fill(struct trial *trial, uint64_t *seed)
{
    ZydisBranchType branch = trial->insn.info.meta.branch_type;
    uint8_t last[LARGEST_REGISTER] = {0};

    fill_background(trial, seed);
    trial->access_count = trial->withheld = 0;
    if (trial->insn.kind != OFFERED) {
        make_harmless(&trial->start);
        return true;
    }
    fill_registers(trial, seed, last);
    constrain_registers(trial, seed);
    if (!trial_place(trial, seed) || names_other_components(trial))
        return false;
    fill_memory(trial, seed, last);
    if (trial->access_count)
        constrain_memory(trial, seed);
    trial->withheld = choose_withheld(trial, seed);
    return (branch != ZYDIS_BRANCH_TYPE_SHORT && branch != ZYDIS_BRANCH_TYPE_NEAR) ||
           trial_aim_branch(trial, seed);
}
