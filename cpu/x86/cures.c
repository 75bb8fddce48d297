/* What must be done about an integer instruction for the engine to get it right. */
#include "cpu/x86/classify.h"

/* Plain arithmetic stores first and then sets the flags. The rest may do it the other way. */
static bool is_fragile(const struct x86_insn *x86, const struct pmu_insn *insn)
{
    const ZydisAccessedFlags *flags = x86->insn.cpu_flags;
    ZydisInstructionCategory category = x86->insn.meta.category;

    if (!insn->access_count || !flags || !((flags->tested | flags->modified) & X86_ARITHMETIC))
        return false;
    return flags->tested & X86_ARITHMETIC ||
           (category != ZYDIS_CATEGORY_BINARY && category != ZYDIS_CATEGORY_LOGICAL);
}

static uint16_t register_set(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER
               ? 1 << pmu_x86_general_number(operand->reg.value)
               : 0;
}

static void find_kept_registers(const struct x86_insn *x86, struct pmu_decoded *decoded)
{
    ZydisMnemonic mnemonic = x86->insn.mnemonic;
    uint16_t accumulator = 1 << PMU_X86_RAX;

    if (x86->insn.operand_width != 32)
        return;
    if (mnemonic == ZYDIS_MNEMONIC_BSF || mnemonic == ZYDIS_MNEMONIC_BSR)
        decoded->kept_if[true] = register_set(&x86->operands[0]);
    if (mnemonic == ZYDIS_MNEMONIC_CMPXCHG && register_set(&x86->operands[0]) != accumulator) {
        decoded->kept_if[true] = accumulator;
        decoded->kept_if[false] = register_set(&x86->operands[0]);
    }
}

/* The engine heeds prefixes that the processor ignores, and lacks the second encoding of TEST. */
static void respell(const struct x86_insn *x86, const uint8_t *bytes, struct pmu_decoded *decoded)
{
    enum { DS_PREFIX = 0x3e, REX = 0x40, MODRM_REG = 7 << 3 };
    const ZydisDecodedInstruction *insn = &x86->insn;
    bool names_ah = insn->mnemonic == ZYDIS_MNEMONIC_LAHF || insn->mnemonic == ZYDIS_MNEMONIC_SAHF;
    bool code64 = insn->machine_mode == ZYDIS_MACHINE_MODE_LONG_64;
    uint8_t respelt[sizeof decoded->respelt];
    unsigned spare = insn->raw.prefix_count;

    memcpy(respelt, bytes, insn->length);
    if (insn->mnemonic == ZYDIS_MNEMONIC_TEST && insn->opcode >> 1 == 0xf6 >> 1)
        respelt[insn->raw.modrm.offset] &= ~MODRM_REG;
    /* Those that count move up to the opcode. In 64-bit mode a DS prefix before them is harmless.
     */
    for (unsigned i = spare; code64 && i--;)
        if (insn->raw.prefixes[i].type != ZYDIS_PREFIX_TYPE_IGNORED &&
            !(names_ah && bytes[i] >> 4 == REX >> 4))
            respelt[--spare] = bytes[i];
    if (code64)
        memset(respelt, DS_PREFIX, spare);
    if (memcmp(respelt, bytes, insn->length) != 0)
        memcpy(decoded->respelt, respelt, insn->length);
}

void pmu_x86_cure(const struct x86_insn *x86, const struct pmu_key *key, const uint8_t *bytes,
                  struct pmu_decoded *decoded)
{
    decoded->fragile = is_fragile(x86, &decoded->insn);
    if (!(key->extensions & PMU_X86_AS_RECORDING_1))
        find_kept_registers(x86, decoded);
    respell(x86, bytes, decoded);
}
