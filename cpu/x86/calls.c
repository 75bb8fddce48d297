/*
 * Decides which x86 instructions become stubs, and describes each to its routine, if it has one. A
 * stub is host code for one instruction (stub.c); a routine is a C function that does its work.
 */
#include "cpu/x86/classify.h"

struct routine {
    x86_routine *routine;
    uint8_t element;
};

/* clang-format off */
#define M(name, ...) [ZYDIS_MNEMONIC_##name] = {.routine = __VA_ARGS__}
#define AND_64(name, ...) M(name, __VA_ARGS__), M(name##64, __VA_ARGS__)
#define AND_VEX(name, ...) M(name, __VA_ARGS__), M(V##name, __VA_ARGS__)
#define GATHERS(name, single, twice) \
    M(name##D##single, pmu_x86_gather, 4), M(name##D##twice, pmu_x86_gather, 4), \
    M(name##Q##single, pmu_x86_gather, 8), M(name##Q##twice, pmu_x86_gather, 8)
static const struct routine routines[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    AND_64(FXSAVE, pmu_x86_fxsave), AND_64(FXRSTOR, pmu_x86_fxrstor),
    AND_64(XSAVE, pmu_x86_xsave), AND_64(XSAVEOPT, pmu_x86_xsave), AND_64(XSAVEC, pmu_x86_xsavec),
    AND_64(XSAVES, pmu_x86_xsaves), AND_64(XRSTOR, pmu_x86_xrstor), AND_64(XRSTORS, pmu_x86_xrstors),
    AND_VEX(LDMXCSR, pmu_x86_ldmxcsr),

    M(FNINIT, pmu_x86_fninit), M(FNSTENV, pmu_x86_fnsave), M(FNSAVE, pmu_x86_fnsave),
    M(FLDENV, pmu_x86_frstor), M(FRSTOR, pmu_x86_frstor),
    M(F2XM1, pmu_x86_transcendental), M(FYL2X, pmu_x86_transcendental),
    M(FYL2XP1, pmu_x86_transcendental), M(FPATAN, pmu_x86_transcendental),
    M(FSIN, pmu_x86_transcendental), M(FCOS, pmu_x86_transcendental),
    M(FSINCOS, pmu_x86_transcendental), M(FPTAN, pmu_x86_transcendental),

    GATHERS(VGATHER, PS, PD), GATHERS(VPGATHER, D, Q),
    M(VMASKMOVPS, pmu_x86_masked_move, 4), M(VMASKMOVPD, pmu_x86_masked_move, 8),
    M(VPMASKMOVD, pmu_x86_masked_move, 4), M(VPMASKMOVQ, pmu_x86_masked_move, 8),
    M(MASKMOVQ, pmu_x86_masked_bytes), AND_VEX(MASKMOVDQU, pmu_x86_masked_bytes),
    AND_VEX(RCPPS, pmu_x86_estimate), AND_VEX(RCPSS, pmu_x86_estimate, 4),
    AND_VEX(RSQRTPS, pmu_x86_estimate), AND_VEX(RSQRTSS, pmu_x86_estimate, 4),
    M(EXTRQ, pmu_x86_extract_field), M(INSERTQ, pmu_x86_insert_field),
    M(MOVNTSS, pmu_x86_store_scalar), M(MOVNTSD, pmu_x86_store_scalar),
    M(CLFLUSH, pmu_x86_touch), M(CLFLUSHOPT, pmu_x86_touch), M(CLWB, pmu_x86_touch),
};
/* clang-format on */

static bool uses_mmx(const struct x86_insn *x86)
{
    for (unsigned i = 0; i < x86->insn.operand_count; i++)
        if (pmu_x86_is_a(&x86->operands[i], ZYDIS_REGCLASS_MMX))
            return true;
    return false;
}

bool pmu_x86_is_simd(const struct x86_insn *x86)
{
    for (unsigned i = 0; i < x86->insn.operand_count; i++)
        if (pmu_x86_is_vector(&x86->operands[i]))
            return true;
    /* Some name no vector register: LDMXCSR, VZEROUPPER, a conversion from memory. */
    return x86->insn.meta.exception_class != ZYDIS_EXCEPTION_CLASS_NONE ||
           (x86->insn.meta.category == ZYDIS_CATEGORY_CONVERT && uses_mmx(x86));
}

unsigned pmu_x86_x87_use(const struct x86_insn *x86)
{
    switch (x86->insn.mnemonic) {
    case ZYDIS_MNEMONIC_FNINIT:
    case ZYDIS_MNEMONIC_FNCLEX:
    case ZYDIS_MNEMONIC_FNSTCW:
    case ZYDIS_MNEMONIC_FNSTSW:
    case ZYDIS_MNEMONIC_FNSTENV:
    case ZYDIS_MNEMONIC_FNSAVE:
    case ZYDIS_MNEMONIC_FENI8087_NOP:
    case ZYDIS_MNEMONIC_FDISI8087_NOP:
    case ZYDIS_MNEMONIC_FSETPM287_NOP:
        return X86_X87_USED;
    case ZYDIS_MNEMONIC_FWAIT:
    case ZYDIS_MNEMONIC_FLDCW:
    case ZYDIS_MNEMONIC_FLDENV:
    case ZYDIS_MNEMONIC_FRSTOR:
    case ZYDIS_MNEMONIC_EMMS:
        return X86_X87_USED | X86_X87_WAITS;
    default:
        if (pmu_x86_is_x87(x86))
            return X86_X87_USED | X86_X87_WAITS | X86_X87_RECORDED;
        return uses_mmx(x86) ? X86_X87_USED | X86_X87_WAITS : 0;
    }
}

bool pmu_x86_needs_stub(const struct x86_insn *x86)
{
    switch (x86->insn.mnemonic) {
    /* The engine miscomputes these, or loops slowly over their bits. */
    case ZYDIS_MNEMONIC_BEXTR:
    case ZYDIS_MNEMONIC_BLSI:
    case ZYDIS_MNEMONIC_BZHI:
    case ZYDIS_MNEMONIC_CRC32:
    case ZYDIS_MNEMONIC_PDEP:
    case ZYDIS_MNEMONIC_PEXT:
        return true;
    default:
        return x86->insn.meta.isa_ext != ZYDIS_ISA_EXT_BASE &&
               (routines[x86->insn.mnemonic].routine || pmu_x86_x87_use(x86) ||
                pmu_x86_is_simd(x86));
    }
}

static unsigned vector_bytes(const struct x86_insn *x86)
{
    return pmu_x86_is_vex(x86) && x86->insn.raw.vex.L ? 32 : 16;
}

unsigned pmu_x86_gathered(const struct x86_insn *x86)
{
    return vector_bytes(x86) /
           pmu_max(x86->operands[1].size / 8, routines[x86->insn.mnemonic].element);
}

void pmu_x86_describe_call(const struct x86_insn *x86, const struct pmu_key *key, uint64_t pc,
                           const struct pmu_decoded *decoded, struct x86_call *call)
{
    const ZydisDecodedInstruction *insn = &x86->insn;
    bool vex = pmu_x86_is_vex(x86);

    *call = (struct x86_call){
        .op = {.size = decoded->insn.accesses[0].size,
               .mmu_index = key->mmu_index,
               .alignment_bits = decoded->alignment_bits},
        .pc = pc,
        .address = decoded->address,
        .routine = routines[insn->mnemonic].routine,
        .immediates = {insn->raw.imm[0].value.u, insn->raw.imm[1].value.u},
        .has_immediates = insn->raw.imm[0].size,
        .size = vector_bytes(x86),
        .element = routines[insn->mnemonic].element,
        .opcode = insn->opcode,
        .modrm = insn->raw.modrm.mod << 6 | insn->raw.modrm.reg << 3 | insn->raw.modrm.rm,
        .vex = vex,
        .wide = !vex && insn->raw.rex.W,
        .code64 = key->flags & X86_MODE_CODE64,
    };
    for (unsigned i = 0; i < insn->operand_count_visible && i < sizeof call->operands; i++)
        call->operands[i] = pmu_x86_operand_number(&x86->operands[i]);
    if (key->extensions & PMU_AS_RECORDING_1)
        pmu_x86_call_as_recording_1(x86, call);
}
