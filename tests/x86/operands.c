/* Reads and writes, in a struct state, the registers and memory that an operand names. */
#include <string.h>

#include "tests/x86/trial.h"

/* The offset of a register in struct state. For YMM, that of its lower half. */
struct place {
    size_t offset, size;
};

int general_number(ZydisRegister reg)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(reg);

    if (class < ZYDIS_REGCLASS_GPR8 || class > ZYDIS_REGCLASS_GPR64)
        return -1;
    return ZydisRegisterGetId(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg));
}

static struct place place_of(const struct state *state, ZydisRegister reg)
{
    size_t id = (uint8_t)ZydisRegisterGetId(reg), top = state->fpu.status >> TOP_SHIFT;
    bool high_byte = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
    int general = general_number(reg);

    if (general >= 0)
        return (struct place){offsetof(struct state, regs) + 8 * (size_t)general + high_byte,
                              ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8};
    switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_X87:
        return (struct place){offsetof(struct state, fpu.stack) + 16 * id, X87_BYTES};
    case ZYDIS_REGCLASS_MMX:
        return (struct place){offsetof(struct state, fpu.stack) + 16 * ((id - top) % 8), 8};
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
        return (struct place){offsetof(struct state, fpu.xmm) + 16 * id, 16};
    default:
        return (struct place){0};
    }
}

size_t register_read(const struct state *state, ZydisRegister reg, uint8_t *bytes)
{
    struct place place = place_of(state, reg);

    memcpy(bytes, (const uint8_t *)state + place.offset, place.size);
    if (ZydisRegisterGetClass(reg) != ZYDIS_REGCLASS_YMM)
        return place.size;
    memcpy(bytes + place.size, state->fpu.ymm_high[reg - ZYDIS_REGISTER_YMM0], place.size);
    return LARGEST_REGISTER;
}

size_t register_write(struct state *state, ZydisRegister reg, const uint8_t *bytes)
{
    struct place place = place_of(state, reg);

    memcpy((uint8_t *)state + place.offset, bytes, place.size);
    if (ZydisRegisterGetClass(reg) != ZYDIS_REGCLASS_YMM)
        return place.size;
    memcpy(state->fpu.ymm_high[reg - ZYDIS_REGISTER_YMM0], bytes + place.size, place.size);
    return LARGEST_REGISTER;
}

uint64_t register_value(const struct state *state, ZydisRegister reg)
{
    uint64_t words[LARGEST_REGISTER / sizeof(uint64_t)] = {0};

    register_read(state, reg, (uint8_t *)words);
    return words[0];
}

void memory_read(const struct state *state, uint64_t address, void *bytes, size_t size)
{
    for (uint64_t i = 0, at = data_offset(address); i < size; i++, at++)
        ((uint8_t *)bytes)[i] = at < DATA_SIZE ? state->memory[at] : 0;
}

void memory_write(struct state *state, uint64_t address, const void *bytes, size_t size)
{
    for (uint64_t i = 0, at = data_offset(address); i < size; i++, at++)
        if (at < DATA_SIZE)
            state->memory[at] = ((const uint8_t *)bytes)[i];
}

void instruction_patch(struct instruction *insn, unsigned offset, unsigned width, uint64_t value)
{
    memcpy(insn->bytes + offset, &value, width / 8);
    instruction_decode(insn);
}

bool instruction_repeats(const struct instruction *insn)
{
    const ZydisDecodedInstruction *info = &insn->info;

    return info->meta.category == ZYDIS_CATEGORY_STRINGOP &&
           (memchr(insn->bytes, 0xf2, info->raw.prefix_count) ||
            memchr(insn->bytes, 0xf3, info->raw.prefix_count));
}

bool instruction_uses(const struct instruction *insn, ZydisRegisterClass class)
{
    for (unsigned i = 0; i < insn->info.operand_count; i++)
        if (insn->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            ZydisRegisterGetClass(insn->operands[i].reg.value) == class)
            return true;
    return false;
}

bool instruction_moves_image(const struct instruction *insn)
{
    return insn->info.operand_count && insn->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           insn->operands[0].size / 8 >= offsetof(struct pmu_x86_xsave, present);
}
