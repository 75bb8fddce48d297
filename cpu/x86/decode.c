/* Turns an x86 instruction into what the model and the seam need to know of it. */
#include <stdio.h>

#include "cpu/x86/classify.h"

/* Registers as the model numbers them. RSP is left out: real parts track it apart from the rest. */
enum {
    DEP_GENERAL = 1,
    DEP_FLAGS = DEP_GENERAL + 16,
    DEP_XMM,
    DEP_X87 = DEP_XMM + 16,
    DEP_MMX,
};

/* With 32-bit addresses and REX.B, Zydis 4.0 takes a SIB that has no base for one with R13D. */
static void correct_address(struct x86_insn *x86)
{
    const ZydisDecodedInstruction *insn = &x86->insn;

    if (!(insn->attributes & ZYDIS_ATTRIB_HAS_SIB) || insn->raw.modrm.mod)
        return;
    for (unsigned i = 0; i < insn->operand_count_visible; i++) {
        ZydisDecodedOperand *operand = &x86->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.base == ZYDIS_REGISTER_R13D) {
            operand->mem.base = ZYDIS_REGISTER_NONE;
            operand->mem.disp.value = insn->raw.disp.value;
        }
    }
}

ZyanStatus pmu_x86_parse(uint32_t mode, const uint8_t *bytes, size_t size, struct x86_insn *x86)
{
    bool code64 = mode & X86_MODE_CODE64;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder,
                     code64                   ? ZYDIS_MACHINE_MODE_LONG_64
                     : mode & X86_MODE_CODE32 ? ZYDIS_MACHINE_MODE_LEGACY_32
                                              : ZYDIS_MACHINE_MODE_LEGACY_16,
                     code64                    ? ZYDIS_STACK_WIDTH_64
                     : mode & X86_MODE_STACK32 ? ZYDIS_STACK_WIDTH_32
                                               : ZYDIS_STACK_WIDTH_16);
    /* On parts without these features their encodings are NOPs. */
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_CET, ZYAN_FALSE);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_CLDEMOTE, ZYAN_FALSE);
    /* The engine honours a size prefix on a near branch, as AMD does. */
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_AMD_BRANCHES, ZYAN_TRUE);

    ZyanStatus status = ZydisDecoderDecodeFull(&decoder, bytes, size, &x86->insn, x86->operands);
    if (ZYAN_SUCCESS(status))
        correct_address(x86);
    return status;
}

int pmu_x86_general_number(ZydisRegister reg)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(reg);

    if (class < ZYDIS_REGCLASS_GPR8 || class > ZYDIS_REGCLASS_GPR64)
        return -1;
    return ZydisRegisterGetId(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg));
}

static uint8_t dependency(ZydisRegister reg)
{
    int general = pmu_x86_general_number(reg);

    if (general >= 0)
        return general == PMU_X86_RSP ? 0 : DEP_GENERAL + general;
    switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
        return DEP_XMM + ZydisRegisterGetId(reg);
    case ZYDIS_REGCLASS_MMX:
        return DEP_MMX + ZydisRegisterGetId(reg);
    case ZYDIS_REGCLASS_X87:
        return DEP_X87;
    default:
        return 0;
    }
}

/* A register that does not fit in the list is left out. */
static void add_dependency(uint8_t *list, size_t size, uint8_t reg)
{
    for (size_t i = 0; i < size && list[i] != reg; i++) {
        if (!list[i]) {
            list[i] = reg;
            return;
        }
    }
}

static void find_dependencies(const struct x86_insn *x86, struct pmu_insn *insn)
{
    const ZydisAccessedFlags *flags = x86->insn.cpu_flags;
    bool independent = pmu_x86_is_zeroing(x86);

    for (unsigned i = 0; i < x86->insn.operand_count; i++) {
        const ZydisDecodedOperand *operand = &x86->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
            add_dependency(insn->reads, sizeof insn->reads, dependency(operand->mem.base));
            add_dependency(insn->reads, sizeof insn->reads, dependency(operand->mem.index));
        }
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;

        /* A write to part of a register, or one that may not happen, merges with the old value. */
        uint8_t reg = dependency(operand->reg.value);
        if (!independent && (operand->actions != ZYDIS_OPERAND_ACTION_WRITE || operand->size < 32))
            add_dependency(insn->reads, sizeof insn->reads, reg);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            add_dependency(insn->writes, sizeof insn->writes, reg);
    }
    if (flags && flags->tested & X86_ARITHMETIC)
        add_dependency(insn->reads, sizeof insn->reads, DEP_FLAGS);
    if (flags && (flags->modified | flags->set_0 | flags->set_1) & X86_ARITHMETIC)
        add_dependency(insn->writes, sizeof insn->writes, DEP_FLAGS);
}

static int16_t register_field(ZydisRegister reg)
{
    int number = pmu_x86_general_number(reg);

    return (int16_t)(number < 0 ? PMU_NO_FIELD : number * (int)sizeof(uint64_t));
}

struct pmu_address pmu_x86_address_of(const struct x86_insn *x86,
                                      const ZydisDecodedOperand *operand, uint64_t next_rip)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    unsigned segment = memory->segment - ZYDIS_REGISTER_ES;
    bool flat = x86->insn.machine_mode == ZYDIS_MACHINE_MODE_LONG_64 && segment < PMU_X86_FS;
    bool relative = memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP;

    return (struct pmu_address){
        .base = register_field(memory->base),
        .index = register_field(memory->index),
        .segment = (int16_t)(flat ? PMU_NO_FIELD
                                  : (int)(offsetof(struct x86_env, segments[0].base) +
                                          segment * sizeof(struct x86_segment))),
        .shift = memory->scale ? __builtin_ctz(memory->scale) : 0,
        .bits = pmu_x86_is_on_stack(operand) ? x86->insn.stack_width : x86->insn.address_width,
        .displacement = (int64_t)(memory->disp.value + (relative ? next_rip : 0)),
    };
}

static bool is_access(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB);
}

static void find_accesses(const struct x86_insn *x86, uint64_t next_rip,
                          struct pmu_decoded *decoded)
{
    struct pmu_insn *insn = &decoded->insn;

    for (unsigned i = 0; i < x86->insn.operand_count && insn->access_count < PMU_MAX_ACCESSES;
         i++) {
        const ZydisDecodedOperand *operand = &x86->operands[i];
        bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
        bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

        if (!is_access(operand))
            continue;
        /* Of a string instruction's two addresses, keep the one whose segment can be overridden. */
        if (!insn->access_count || operand->mem.segment != ZYDIS_REGISTER_ES)
            decoded->address = pmu_x86_address_of(x86, operand, next_rip);
        insn->accesses[insn->access_count++] = (struct pmu_access){
            .kind = !writes ? PMU_ACCESS_LOAD
                    : reads ? PMU_ACCESS_MODIFY
                            : PMU_ACCESS_STORE,
            .base = dependency(operand->mem.base),
            .index = dependency(operand->mem.index),
            .size = pmu_max(operand->size / 8, 1),
        };
    }
    /* The real parts make a load for each element, whatever the mask. */
    if (x86->insn.meta.isa_ext == ZYDIS_ISA_EXT_AVX2GATHER)
        while (insn->access_count < pmu_x86_gathered(x86))
            insn->accesses[insn->access_count++] = insn->accesses[0];
}

uint8_t pmu_x86_operand_number(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
        return ZydisRegisterGetId(operand->mem.index);
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? ZydisRegisterGetId(operand->reg.value)
                                                        : X86_IN_MEMORY;
}

/* Fills in what an operation needs, as enum x86_operation lists it. */
static void find_operands(const struct x86_insn *x86, struct pmu_decoded *decoded)
{
    const ZydisDecodedInstruction *insn = &x86->insn;
    enum x86_operation operation = decoded->operation;
    bool swapped = operation == X86_OP_WRITE_CR || operation == X86_OP_WRITE_DR;

    decoded->size = insn->operand_width / 8;
    decoded->immediate =
        insn->raw.imm[0].value.u & (operation == X86_OP_RETURN ? UINT16_MAX : UINT8_MAX);
    for (unsigned i = 0; i < insn->operand_count_visible && i < sizeof decoded->operands; i++)
        decoded->operands[i ^ swapped] = pmu_x86_operand_number(&x86->operands[i]);

    if (operation == X86_OP_IN || operation == X86_OP_OUT) {
        decoded->size = x86->operands[operation == X86_OP_OUT].size / 8;
        decoded->immediate |= insn->raw.imm[0].size ? 0 : X86_PORT_IN_DX;
    } else if (operation == X86_OP_WRITE_BASE) {
        decoded->immediate = insn->mnemonic == ZYDIS_MNEMONIC_WRFSBASE ? PMU_X86_FS : PMU_X86_GS;
    } else if (operation == X86_OP_BRANCH_TO_NEXT) {
        decoded->immediate = insn->opcode & 0xf;
    } else if (operation == X86_OP_INT && insn->mnemonic == ZYDIS_MNEMONIC_INT3) {
        decoded->immediate = X86_BREAKPOINT;
    } else if (operation >= X86_OP_MOVS && operation <= X86_OP_OUTS) {
        decoded->size = decoded->insn.accesses[0].size;
        decoded->immediate = insn->attributes & ZYDIS_ATTRIB_HAS_REPNE ? X86_WHILE_UNEQUAL
                             : pmu_x86_is_repeated(x86)                ? X86_WHILE_EQUAL
                                                                       : X86_ONCE;
    }
    if (operation != X86_OP_RETURN)
        decoded->insn.access_count = 0;
}

/* Whether a conditional jump starts at `next`, which has `size` bytes left in its cache line. */
static bool is_jcc(const uint8_t *next, size_t size)
{
    return (size > 0 && next[0] >> 4 == 0x7) ||
           (size > 1 && next[0] == 0x0f && next[1] >> 4 == 0x8);
}

bool pmu_x86_decode(const struct pmu_key *key, uint64_t pc, const uint8_t *bytes, size_t size,
                    struct pmu_decoded *decoded)
{
    enum { LINE = 64 };
    struct x86_insn x86;
    ZyanStatus status = pmu_x86_parse(key->flags, bytes, size, &x86);

    if (status == ZYDIS_STATUS_NO_MORE_DATA)
        return false;
    *decoded = (struct pmu_decoded){0};
    if (!ZYAN_SUCCESS(status)) {
        /* Any of these bytes may be the invalid one, so a write to any must drop the block. */
        decoded->insn.length = pmu_min(size, ZYDIS_MAX_INSTRUCTION_LENGTH);
        decoded->operation =
            status == ZYDIS_STATUS_INSTRUCTION_TOO_LONG ? X86_OP_FORBIDDEN : X86_OP_INVALID;
        return true;
    }
    decoded->insn.length = x86.insn.length;
    if (x86.insn.mnemonic != ZYDIS_MNEMONIC_NOP) {
        find_dependencies(&x86, &decoded->insn);
        find_accesses(&x86, pc - key->base + x86.insn.length, decoded);
    }
    pmu_x86_classify(&x86, key, decoded);
    if (pmu_x86_can_fuse(&x86) && pc % LINE + x86.insn.length < LINE &&
        is_jcc(bytes + x86.insn.length, pmu_min(size, LINE - pc % LINE) - x86.insn.length))
        decoded->insn.flags |= PMU_INSN_FUSES;
    if (decoded->operation)
        find_operands(&x86, decoded);
    else if (!decoded->stubbed && !decoded->skipped)
        pmu_x86_add_workarounds(&x86, key, bytes, decoded);
    return true;
}

void pmu_x86_disassemble(struct pmu_cpu *cpu, uint64_t va, const uint8_t *bytes, size_t count,
                         char *text, size_t size)
{
    ZydisFormatter formatter;
    struct x86_insn x86;

    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS,
                              ZYDIS_SIGNEDNESS_UNSIGNED);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    if (!ZYAN_SUCCESS(pmu_x86_parse(x86_env(cpu)->mode, bytes, count, &x86)) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &x86.insn, x86.operands,
                                                      x86.insn.operand_count_visible, text, size,
                                                      va, NULL)))
        snprintf(text, size, count ? "(invalid)" : "(not mapped)");
}
