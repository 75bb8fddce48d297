/*
 * Encodes a guest's instruction anew for the host. It keeps its vector and x87 registers. Its
 * memory operand becomes [RDI], and its general registers become ones that a stub may overwrite.
 */
#include "cpu/x86/encode.h"

enum { MAP_0F = 1, MAP_0F38, MAP_0F3A, REGISTER_MODE = 3 };

enum host_reg pmu_x86_host_register(const ZydisDecodedOperand *operand)
{
    switch (operand->encoding) {
    case ZYDIS_OPERAND_ENCODING_MODRM_REG:
        return RAX;
    case ZYDIS_OPERAND_ENCODING_MODRM_RM:
        return RCX;
    case ZYDIS_OPERAND_ENCODING_NDSNDD:
        return RSI;
    default: /* implied, and so RAX, RCX or RDX */
        return pmu_x86_general_number(operand->reg.value);
    }
}

struct fields {
    unsigned mode, reg, rm, vvvv, is4;
    uint8_t prefix; /* 0, 0x66, 0xf2 or 0xf3, as a part of the opcode */
    bool wide, is_256, is_16;
};

static void place_operand(struct fields *fields, const ZydisDecodedOperand *operand)
{
    bool in_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;

    fields->is_256 |= in_memory ? operand->size == 256 : pmu_x86_is_a(operand, ZYDIS_REGCLASS_YMM);
    if (in_memory) {
        fields->mode = 0;
        fields->rm = RDI;
    }
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return;

    bool general = pmu_x86_general_number(operand->reg.value) >= 0;
    unsigned number =
        general ? pmu_x86_host_register(operand) : (unsigned)ZydisRegisterGetId(operand->reg.value);
    if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG)
        fields->reg = number;
    else if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM)
        fields->rm = number;
    else if (operand->encoding == ZYDIS_OPERAND_ENCODING_NDSNDD)
        fields->vvvv = number;
    else if (operand->encoding == ZYDIS_OPERAND_ENCODING_IS4)
        fields->is4 = number << 4;
}

/* Outside 64-bit mode, VEX.W is ignored where it would give the size of a general register. */
static bool is_wide(const ZydisDecodedInstruction *insn)
{
    if (insn->encoding != ZYDIS_INSTRUCTION_ENCODING_VEX)
        return insn->attributes & ZYDIS_ATTRIB_HAS_REX && insn->raw.rex.W;
    return insn->raw.vex.W && (insn->machine_mode == ZYDIS_MACHINE_MODE_LONG_64 ||
                               (insn->opcode_map == ZYDIS_OPCODE_MAP_0F38 && insn->opcode < 0xf0) ||
                               (insn->opcode_map == ZYDIS_OPCODE_MAP_0F3A && insn->opcode < 2));
}

static struct fields fields_of(const struct x86_insn *x86)
{
    const ZydisDecodedInstruction *insn = &x86->insn;
    struct fields fields = {
        .mode = REGISTER_MODE,
        .reg = insn->raw.modrm.reg,
        .rm = insn->raw.modrm.rm,
        .wide = is_wide(insn),
        .is_16 = insn->operand_count > 1 && x86->operands[1].size == 16 &&
                 insn->mnemonic == ZYDIS_MNEMONIC_CRC32,
    };

    for (unsigned i = 0; i < insn->raw.prefix_count; i++)
        if (insn->raw.prefixes[i].type == ZYDIS_PREFIX_TYPE_MANDATORY)
            fields.prefix = insn->raw.prefixes[i].value;
    for (unsigned i = 0; i < insn->operand_count; i++)
        place_operand(&fields, &x86->operands[i]);
    return fields;
}

static void emit_vex(struct host_code *code, const struct fields *fields, unsigned map, unsigned pp)
{
    emit_bytes(code, 0xc4, 1);
    emit_bytes(code, (~fields->reg & 8) << 4 | 0x40 | (~fields->rm & 8) << 2 | map, 1);
    emit_bytes(code, fields->wide << 7 | (~fields->vvvv & 15) << 3 | fields->is_256 << 2 | pp, 1);
}

static void emit_legacy(struct host_code *code, const struct fields *fields, unsigned map)
{
    unsigned rex = fields->wide << 3 | fields->reg / 8 << 2 | fields->rm / 8;

    if (fields->is_16)
        emit_bytes(code, 0x66, 1);
    if (fields->prefix)
        emit_bytes(code, fields->prefix, 1);
    if (rex)
        emit_bytes(code, 0x40 | rex, 1);
    if (map)
        emit_bytes(code, 0x0f, 1);
    if (map > MAP_0F)
        emit_bytes(code, map == MAP_0F38 ? 0x38 : 0x3a, 1);
}

void pmu_x86_encode(struct host_code *code, const struct x86_insn *x86)
{
    const ZydisDecodedInstruction *insn = &x86->insn;
    struct fields fields = fields_of(x86);

    _Static_assert((int)ZYDIS_OPCODE_MAP_0F3A == MAP_0F3A, "Zydis numbers the maps as VEX does");
    if (insn->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX)
        emit_vex(code, &fields, insn->opcode_map, insn->raw.vex.pp);
    else
        emit_legacy(code, &fields, insn->opcode_map);
    emit_bytes(code, insn->opcode, 1);
    if (insn->attributes & ZYDIS_ATTRIB_HAS_MODRM)
        emit_bytes(code, fields.mode << 6 | fields.reg % 8 << 3 | fields.rm % 8, 1);
    if (insn->raw.imm[0].size) {
        bool names_register =
            x86->operands[insn->operand_count_visible - 1].encoding == ZYDIS_OPERAND_ENCODING_IS4;

        emit_bytes(code, names_register ? fields.is4 : insn->raw.imm[0].value.u, 1);
    }
}

void pmu_x86_encode_vector(struct host_code *code, unsigned op, unsigned reg,
                           struct host_operand operand)
{
    bool has_66 = op & X86_VECTOR_66, blends = op & X86_VECTOR_0F3A;
    struct fields fields = {
        .reg = reg,
        .rm = operand.base,
        .vvvv = op & X86_VECTOR_COMBINES ? reg : 0,
        .prefix = has_66 ? 0x66 : 0,
        .is_256 = op & X86_VECTOR_256,
    };

    if (op & X86_VECTOR_VEX)
        emit_vex(code, &fields, blends ? MAP_0F3A : MAP_0F, has_66);
    else
        emit_legacy(code, &fields, blends ? MAP_0F3A : MAP_0F);
    operand.base %= 8;
    emit(code, op & UINT8_MAX, reg % 8, operand);
}

/* Keeps the elements of `source` that a mask of four bits selects, in each half. */
static void emit_select(struct host_code *code, unsigned form, unsigned reg,
                        struct host_operand source, unsigned mask)
{
    enum { BLENDPS = 0x0c | X86_VECTOR_66 | X86_VECTOR_0F3A | X86_VECTOR_COMBINES };

    pmu_x86_encode_vector(code, X86_XORPS | form, reg, in(reg));
    pmu_x86_encode_vector(code, BLENDPS | form, reg, source);
    emit_bytes(code, mask << 4 | mask, 1);
}

static void emit_shuffle(struct host_code *code, unsigned form, unsigned reg, unsigned order)
{
    enum { PSHUFD = 0x70 | X86_VECTOR_66 };

    pmu_x86_encode_vector(code, PSHUFD | form, reg, in(!reg));
    emit_bytes(code, order, 1);
}

/* A mask of two doubles, as one of four singles. */
static unsigned widened(unsigned mask)
{
    return (mask & 1) * 3 + (mask & 2) * 6;
}

void pmu_x86_encode_dot_product(struct host_code *code, const struct x86_insn *x86, unsigned form,
                                const struct host_operand sources[2])
{
    enum { ADDPS = 0x58, MULPS = 0x59, DPPD = 0x41, NEIGHBOURS = 0xb1, PAIRS = 0x4e };
    bool doubles = x86->insn.opcode == DPPD;
    unsigned arithmetic = form | X86_VECTOR_COMBINES | (doubles ? X86_VECTOR_66 : 0);
    unsigned masks = x86->insn.raw.imm[0].value.u & UINT8_MAX, sum = !doubles;

    for (unsigned reg = 0; reg < 2; reg++)
        emit_select(code, form, reg, sources[reg], doubles ? widened(masks >> 4) : masks >> 4);
    pmu_x86_encode_vector(code, MULPS | arithmetic, 0, in(1));
    if (!doubles) {
        emit_shuffle(code, form, 1, NEIGHBOURS);
        pmu_x86_encode_vector(code, ADDPS | arithmetic, 1, in(0));
    }
    emit_shuffle(code, form, !sum, PAIRS);
    pmu_x86_encode_vector(code, ADDPS | arithmetic, sum, in(!sum));
    emit_select(code, form, X86_DOT_PRODUCT_REGISTER, in(sum),
                doubles ? widened(masks) : masks % 16);
}
