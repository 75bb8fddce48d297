/*
 * Sets registers and displacements so that an instruction reaches the addresses that a trial wants.
 * One register may be used twice, so the resulting addresses are computed afresh and checked.
 */
#include <string.h>

#include "tests/x86/trial.h"

#define TOP_BIT PMU_BIT(63)

/* Not canonical with 48 bits of address, nor with 57. */
static bool is_far_from_canonical(uint64_t address)
{
    return address >> 62 == 2;
}

static bool is_safe(uint64_t address)
{
    return data_offset(address) + MARGIN < 2 * MARGIN || is_far_from_canonical(address);
}

static bool is_access(const struct instruction *insn, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && insn->info.mnemonic != M(NOP) &&
           operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN;
}

static bool is_stack(const ZydisDecodedOperand *operand)
{
    int base = general_number(operand->mem.base);

    return operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
           (base == PMU_X86_RSP || base == PMU_X86_RBP);
}

static uint64_t size_of(const struct instruction *insn, const ZydisDecodedOperand *operand)
{
    /* The decoder counts an XSAVE image only up to its header. */
    if (instruction_moves_image(insn) &&
        operand->size / 8 > offsetof(struct pmu_x86_xsave, present))
        return sizeof(struct pmu_x86_xsave);
    return pmu_max(operand->size / 8, 1);
}

/* A bit's number in a register reaches beyond the operand. */
static uint64_t bit_string_offset(const struct trial *trial)
{
    const ZydisDecodedOperand *number = &trial->insn.operands[1];
    ZydisMnemonic mnemonic = trial->insn.info.mnemonic;

    if ((mnemonic != M(BT) && mnemonic != M(BTS) && mnemonic != M(BTR) && mnemonic != M(BTC)) ||
        number->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return 0;

    int64_t bit = pmu_sign_extend(register_value(&trial->start, number->reg.value), number->size);
    return (bit >> 3) & -(number->size / 8);
}

static uint64_t address_with(const struct trial *trial, const ZydisDecodedOperand *operand,
                             uint64_t index)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    const struct state *start = &trial->start;
    int base = general_number(memory->base);
    uint64_t sum = memory->disp.value + index * memory->scale + bit_string_offset(trial);

    if (is_stack(operand))
        return start->regs[base] -
               (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? operand->size / 8 : 0);
    if (memory->base)
        sum += base < 0 ? trial->address + trial->insn.length : start->regs[base];
    if (trial->insn.info.mnemonic == M(XLAT) && !memory->index)
        sum += start->regs[PMU_X86_RAX] & UINT8_MAX;
    return (sum & PMU_MASK(trial->insn.info.address_width)) +
           (memory->segment == ZYDIS_REGISTER_GS ? start->gs_base : 0);
}

/* For a gather, that of an element whose index is 0. */
static uint64_t address_of(const struct trial *trial, const ZydisDecodedOperand *operand)
{
    bool indexed = general_number(operand->mem.index) >= 0;

    return address_with(trial, operand,
                        indexed ? register_value(&trial->start, operand->mem.index) : 0);
}

/* The x for which x * factor is `product` modulo 2^64, or else falls just short of it. */
static uint64_t divide(uint64_t product, uint64_t factor)
{
    uint64_t inverse = factor;

    if (factor % 2 == 0)
        return (uint64_t)((int64_t)product >> __builtin_ctzll(factor));
    for (int i = 0; i < 5; i++)
        inverse *= 2 - factor * inverse;
    return product * inverse;
}

static void aim(struct trial *trial, const ZydisDecodedOperand *operand, uint64_t target)
{
    struct instruction *insn = &trial->insn;
    int base = general_number(operand->mem.base), index = general_number(operand->mem.index);
    uint64_t factor = (base >= 0) + (base < 0 || index == base ? operand->mem.scale : 0);
    uint64_t gap = target - address_of(trial, operand);

    if (base >= 0 || index >= 0)
        trial->start.regs[base < 0 ? index : base] += divide(gap, factor);
    gap = target - address_of(trial, operand);
    if (gap && operand->mem.disp.has_displacement)
        instruction_patch(insn, insn->info.raw.disp.offset, insn->info.raw.disp.size,
                          operand->mem.disp.value + gap);
}

/* Where something of that size starts, if it is to lie across the offset `boundary`. */
static uint64_t across(const struct trial *trial, uint64_t boundary, uint64_t size, uint64_t *seed)
{
    if (instruction_repeats(&trial->insn)) {
        uint64_t distance = below(seed, 8) * size + (one_in(seed, 2) ? 0 : below(seed, size));

        return trial->start.flags & DF ? boundary + distance : boundary - size - distance;
    }
    if (instruction_moves_image(&trial->insn))
        return boundary - 64 * (1 + below(seed, size / 64 - 1));
    return boundary - 1 - below(seed, pmu_max(size - 1, 1));
}

static uint64_t choose_offset(const struct trial *trial, enum placement placement, uint64_t size,
                              uint64_t *seed)
{
    uint64_t aligned = PAGE / 4 + 64 * below(seed, PAGE / 2 / 64);

    switch (placement) {
    case MISALIGNED:
    case ALIGNMENT_CHECKED:
        return aligned + (one_in(seed, 2) ? PMU_BIT(below(seed, 6)) : below(seed, 64));
    case ACROSS_PAGES:
        return across(trial, PAGE, size, seed);
    case ON_ABSENT:
        return DATA_SIZE + aligned;
    case ON_READ_ONLY:
        return READ_ONLY_AT + aligned;
    case INTO_ABSENT:
        /* What ends at the last good byte must not fault. */
        return one_in(seed, 3) ? DATA_SIZE - size : across(trial, DATA_SIZE, size, seed);
    case INTO_READ_ONLY:
        return one_in(seed, 3) ? READ_ONLY_AT - size : across(trial, READ_ONLY_AT, size, seed);
    case OUT_OF_ABSENT:
        return across(trial, 0, size, seed);
    case OUT_OF_READ_ONLY:
        return across(trial, READ_ONLY_AT + PAGE, size, seed);
    case NOT_CANONICAL:
        return TOP_BIT + aligned;
    default:
        return below(seed, 2) * PAGE + aligned;
    }
}

struct gather {
    const ZydisDecodedOperand *memory;
    size_t index_size, element_size, count;
    uint8_t indices[LARGEST_REGISTER], mask[LARGEST_REGISTER];
};

static struct gather gather_of(const struct trial *trial)
{
    const struct form *form = trial->form;
    struct gather gather = {.memory = &trial->insn.operands[1],
                            .index_size = form->opcode & 1 ? 8 : 4,
                            .element_size = form->wide ? 8 : 4};

    gather.count = (16 << form->long_vector) / pmu_max(gather.index_size, gather.element_size);
    register_read(&trial->start, gather.memory->mem.index, gather.indices);
    register_read(&trial->start, trial->insn.operands[2].reg.value, gather.mask);
    return gather;
}

static bool is_selected(const struct gather *gather, size_t element)
{
    return gather->mask[(element + 1) * gather->element_size - 1] >> 7;
}

/* One element has the trial's placement. Those that the mask leaves out may point anywhere. */
static void spread_gather(struct trial *trial, uint64_t data, uint64_t *seed)
{
    struct gather gather = gather_of(trial);
    uint64_t origin = address_of(trial, gather.memory);
    size_t placed = below(seed, gather.count);

    for (size_t i = 0; i < gather.count; i++) {
        uint64_t target = data + choose_offset(trial, ALIGNED, gather.element_size, seed);
        int64_t index = i == placed ? 0 : (int64_t)(target - origin) / gather.memory->mem.scale;

        if (i == placed || is_selected(&gather, i))
            memcpy(gather.indices + i * gather.index_size, &index, gather.index_size);
    }
    register_write(&trial->start, gather.memory->mem.index, gather.indices);
}

static void add_access(struct trial *trial, const ZydisDecodedOperand *operand, uint64_t address,
                       uint64_t size)
{
    trial->accesses[trial->access_count++] = (struct access){operand, address, size};
}

static void add_gathered(struct trial *trial)
{
    struct gather gather = gather_of(trial);

    for (size_t i = 0; i < gather.count; i++) {
        uint64_t index = 0;

        memcpy(&index, gather.indices + i * gather.index_size, gather.index_size);
        index = pmu_sign_extend(index, 8 * gather.index_size);
        if (is_selected(&gather, i))
            add_access(trial, gather.memory, address_with(trial, gather.memory, index),
                       gather.element_size);
    }
}

bool trial_find_accesses(struct trial *trial)
{
    const struct instruction *insn = &trial->insn;

    trial->access_count = 0;
    for (unsigned i = 0; i < insn->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];

        if (is_access(insn, operand) && trial->form->gathers)
            add_gathered(trial);
        else if (is_access(insn, operand))
            add_access(trial, operand, address_of(trial, operand), size_of(insn, operand));
    }
    for (unsigned i = 0; i < trial->access_count; i++)
        if (!is_safe(trial->accesses[i].address))
            return false;
    return true;
}

static bool reaches_high(const struct instruction *insn, const ZydisDecodedOperand *operand)
{
    return is_stack(operand) ||
           (insn->info.address_width == 64 &&
            (general_number(operand->mem.base) >= 0 || general_number(operand->mem.index) >= 0 ||
             insn->info.raw.disp.size == 64));
}

static void place_operand(struct trial *trial, const ZydisDecodedOperand *operand,
                          enum placement placement, uint64_t *seed)
{
    bool high = reaches_high(&trial->insn, operand)         ? one_in(seed, 2)
                : operand->mem.segment == ZYDIS_REGISTER_GS ? trial->start.gs_base >> 32
                                                            : false;
    uint64_t data = high ? HIGH_DATA : LOW_DATA;

    aim(trial, operand,
        data + choose_offset(trial, placement, size_of(&trial->insn, operand), seed));
    if (trial->form->gathers)
        spread_gather(trial, data, seed);
}

bool trial_place(struct trial *trial, uint64_t *seed)
{
    const struct instruction *insn = &trial->insn;
    const ZydisDecodedOperand *operands[ZYDIS_MAX_OPERAND_COUNT];
    size_t count = 0;

    for (unsigned i = 0; i < insn->info.operand_count; i++)
        if (is_access(insn, &insn->operands[i]))
            operands[count++] = &insn->operands[i];
    /* The decoder does not list ENTER's reads of the outer frames. */
    if (insn->info.mnemonic == M(ENTER))
        trial->start.regs[PMU_X86_RBP] = HIGH_DATA + choose_offset(trial, ALIGNED, 8, seed);
    if (!count && trial->placement != ALIGNMENT_CHECKED)
        trial->placement = ALIGNED;

    /* Hidden operands are last in the list, and have less freedom. */
    for (size_t placed = count ? below(seed, count) : 0; count--;)
        place_operand(trial, operands[count], count == placed ? trial->placement : ALIGNED, seed);
    return trial_find_accesses(trial);
}

static uint64_t choose_target(uint64_t *seed)
{
    static const uint64_t faulting[] = {CODE + CODE_SIZE, LOW_DATA, HIGH_DATA, TOP_BIT + CODE};

    return (one_in(seed, 4) ? faulting[below(seed, PMU_COUNT(faulting))] : CODE) +
           below(seed, CODE_SIZE - 1);
}

static uint64_t aim_relative(struct trial *trial, uint64_t target, uint64_t *seed)
{
    struct instruction *insn = &trial->insn;
    uint64_t next = trial->address + insn->length;

    instruction_patch(insn, insn->info.raw.imm[0].offset, insn->info.raw.imm[0].size,
                      one_in(seed, 8) ? 0 : target - next);
    return next + insn->info.raw.imm[0].value.s;
}

bool trial_aim_branch(struct trial *trial, uint64_t *seed)
{
    const struct instruction *insn = &trial->insn;
    const ZydisDecodedOperand *source = &insn->operands[0];
    uint64_t target = choose_target(seed), reach = sizeof trial->code.bytes;

    if (insn->info.raw.imm[0].is_relative)
        target = aim_relative(trial, target, seed);
    else if (insn->info.mnemonic != M(RET) && source->type == ZYDIS_OPERAND_TYPE_REGISTER)
        register_write(&trial->start, source->reg.value, (const uint8_t *)&target);
    else
        memory_write(&trial->start, trial->accesses[0].address, &target, sizeof target);

    /* A target read from outside the data is not the one just written. */
    for (unsigned i = 0; i < trial->access_count; i++)
        if (trial->accesses[i].address - (CODE - sizeof target) < CODE_SIZE + sizeof target)
            return false;
    return trial_find_accesses(trial) && is_safe(target) &&
           (target == trial->address + insn->length || target - trial->address + reach > 2 * reach);
}
