/* Finds which workarounds an integer instruction needs for the engine to get it right. */
#include "cpu/x86/classify.h"

/* The engine's plain arithmetic stores before it sets flags. The rest may set them, then fault. */
static bool must_save_flags(const struct x86_insn *x86, const struct pmu_insn *insn)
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
        decoded->kept_if_zf[true] = register_set(&x86->operands[0]);
    if (mnemonic == ZYDIS_MNEMONIC_CMPXCHG && register_set(&x86->operands[0]) != accumulator) {
        decoded->kept_if_zf[true] = accumulator;
        decoded->kept_if_zf[false] = register_set(&x86->operands[0]);
    }
}

enum { REX = 0x40, REX_R = 4, SIZE_PREFIX = 0x66, LOCK_PREFIX = 0xf0 };

static const uint8_t segment_prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65};

/* Whether a prefix changes nothing here, though the engine may think that it does. */
static bool is_redundant(const ZydisDecodedInstruction *insn, unsigned i)
{
    uint8_t prefix = insn->raw.prefixes[i].value;
    ZydisPrefixType type = insn->raw.prefixes[i].type;

    /* One thread runs all CPUs, and the engine's locked NEG sets the wrong flags. */
    if (prefix == LOCK_PREFIX)
        return insn->mnemonic == ZYDIS_MNEMONIC_NEG;
    if (insn->machine_mode != ZYDIS_MACHINE_MODE_LONG_64 || type == ZYDIS_PREFIX_TYPE_MANDATORY)
        return false;
    /* In 64-bit mode the engine would add the base of ES, SS or DS. That of CS is 0. */
    if (memchr(segment_prefixes, prefix, PMU_X86_FS))
        return true;
    if (prefix == SIZE_PREFIX &&
        (insn->operand_width > 16 || insn->meta.isa_ext == ZYDIS_ISA_EXT_RDWRFSGS))
        return true;
    return type == ZYDIS_PREFIX_TYPE_IGNORED ||
           (prefix >> 4 == REX >> 4 &&
            (insn->mnemonic == ZYDIS_MNEMONIC_LAHF || insn->mnemonic == ZYDIS_MNEMONIC_SAHF));
}

/* Moves the prefixes that matter up to the opcode, and pads with a harmless segment prefix. */
static void rewrite_prefixes(const struct x86_insn *x86, uint8_t *bytes)
{
    const ZydisDecodedInstruction *insn = &x86->insn;
    unsigned spare = insn->raw.prefix_count;

    for (unsigned i = spare; i--;)
        if (!is_redundant(insn, i))
            bytes[--spare] = bytes[i];
    if (spare)
        memset(bytes,
               segment_prefixes[insn->machine_mode == ZYDIS_MACHINE_MODE_LONG_64
                                    ? PMU_X86_CS
                                    : x86->operands[0].mem.segment - ZYDIS_REGISTER_ES],
               spare);
}

static bool is_relative_to_rip(const ZydisDecodedInstruction *insn)
{
    return insn->machine_mode == ZYDIS_MACHINE_MODE_LONG_64 && !insn->raw.modrm.mod &&
           insn->raw.modrm.rm == 5;
}

static void rewrite(const struct x86_insn *x86, uint8_t *bytes)
{
    enum { MODRM_REG = 7 << 3 };
    const ZydisDecodedInstruction *insn = &x86->insn;

    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_TEST: /* the engine lacks F6 /1 and F7 /1 */
        if (insn->opcode >> 1 == 0xf6 >> 1)
            bytes[insn->raw.modrm.offset] &= ~MODRM_REG;
        break;
    case ZYDIS_MNEMONIC_MOV: /* it refuses REX.R on C6 and C7 */
        if (insn->opcode >> 1 == 0xc6 >> 1 && insn->attributes & ZYDIS_ATTRIB_HAS_REX)
            bytes[insn->raw.rex.offset] &= ~REX_R;
        break;
    case ZYDIS_MNEMONIC_RORX: /* it forgets that RIP-relative counts from past the immediate */
    case ZYDIS_MNEMONIC_SHLD:
    case ZYDIS_MNEMONIC_SHRD:
        if (is_relative_to_rip(insn) && insn->raw.imm[0].size)
            memcpy(bytes + insn->raw.disp.offset, &(uint32_t){insn->raw.disp.value + 1},
                   sizeof(uint32_t));
        break;
    default:
        break;
    }
    rewrite_prefixes(x86, bytes);
}

void pmu_x86_add_workarounds(const struct x86_insn *x86, const struct pmu_key *key,
                             const uint8_t *bytes, struct pmu_decoded *decoded)
{
    ZydisMnemonic mnemonic = x86->insn.mnemonic;

    decoded->saves_flags = must_save_flags(x86, &decoded->insn);
    if (!(key->extensions & PMU_AS_RECORDING_1))
        find_kept_registers(x86, decoded);
    decoded->is_enter16 = mnemonic == ZYDIS_MNEMONIC_ENTER && x86->insn.operand_width == 16;
    decoded->stores_cc_op = mnemonic == ZYDIS_MNEMONIC_LOOPE || mnemonic == ZYDIS_MNEMONIC_LOOPNE ||
                            mnemonic == ZYDIS_MNEMONIC_CMPXCHG8B ||
                            mnemonic == ZYDIS_MNEMONIC_CMPXCHG16B;
    rewrite(x86, memcpy(decoded->rewritten, bytes, x86->insn.length));
    if (!memcmp(decoded->rewritten, bytes, x86->insn.length))
        decoded->rewritten[0] = 0;
}
