/* Sorts x86 instructions into the classes that exact events count. */
#include <string.h>

#include "cpu/x86/classify.h"

#define M(name) [ZYDIS_MNEMONIC_##name]
#define AND_VEX(name, signal) M(name) = (signal), M(V##name) = (signal)
/* For a packed instruction this is the 128-bit signal, which pmu_x86_signal() may widen. */
#define FLOAT(format, op) PMU_SIG_FLOAT_OF(PMU_FLOAT_##op, PMU_FLOAT_##format)
#define PACKED(name, op) \
    AND_VEX(name##PD, FLOAT(PACKED_DOUBLE, op)), AND_VEX(name##PS, FLOAT(PACKED_SINGLE, op))
#define FLOATS(name, op)                                                                      \
    AND_VEX(name##SD, FLOAT(SCALAR_DOUBLE, op)), AND_VEX(name##SS, FLOAT(SCALAR_SINGLE, op)), \
        PACKED(name, op)
#define FUSED(name, suffix, format)                     \
    M(name##132##suffix) = FLOAT(format, MULTIPLY_ADD), \
    M(name##213##suffix) = FLOAT(format, MULTIPLY_ADD), \
    M(name##231##suffix) = FLOAT(format, MULTIPLY_ADD)
#define FUSED_PACKED(name) FUSED(name, PD, PACKED_DOUBLE), FUSED(name, PS, PACKED_SINGLE)
#define FUSED_FLOATS(name) \
    FUSED(name, SD, SCALAR_DOUBLE), FUSED(name, SS, SCALAR_SINGLE), FUSED_PACKED(name)
#define X87(name, op) \
    M(F##name) = PMU_SIG_X87_##op, M(F##name##P) = PMU_SIG_X87_##op, M(FI##name) = PMU_SIG_X87_##op
/* For these too pmu_x86_signal() looks at the width. */
#define ADDS(name) AND_VEX(name, PMU_SIG_VECTOR_ADD_128)
#define ADDS_AND_SUBTRACTS(prefix, suffix) ADDS(prefix##ADD##suffix), ADDS(prefix##SUB##suffix)
#define MULTIPLIES(name) M(V##name) = PMU_SIG_VECTOR_MULTIPLY_256

/* clang-format off */
static const uint8_t signals[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    M(DIV) = PMU_SIG_DIVIDES, M(IDIV) = PMU_SIG_DIVIDES, M(CPUID) = PMU_SIG_CPUID,
    M(CLFLUSH) = PMU_SIG_CLFLUSH, M(CLFLUSHOPT) = PMU_SIG_CLFLUSH,
    M(PREFETCHT0) = PMU_SIG_PREFETCH_TEMPORAL, M(PREFETCH) = PMU_SIG_PREFETCH_TEMPORAL,
    M(PREFETCHT1) = PMU_SIG_PREFETCH_OUTER, M(PREFETCHT2) = PMU_SIG_PREFETCH_OUTER,
    M(PREFETCHW) = PMU_SIG_PREFETCH_WRITE, M(PREFETCHWT1) = PMU_SIG_PREFETCH_WRITE,
    M(PREFETCHNTA) = PMU_SIG_PREFETCH_NONTEMPORAL,
    M(NOP) = PMU_SIG_NOPS, M(ENDBR32) = PMU_SIG_NOPS, M(ENDBR64) = PMU_SIG_NOPS,
    M(LFENCE) = PMU_SIG_LFENCE, M(PAUSE) = PMU_SIG_PAUSE,
    M(RDTSC) = PMU_SIG_RDTSC, M(RDTSCP) = PMU_SIG_RDTSC, M(EMMS) = PMU_SIG_MMX,
    M(VZEROUPPER) = PMU_SIG_VECTOR_OTHER, M(VZEROALL) = PMU_SIG_VECTOR_OTHER,
    AND_VEX(LDMXCSR, PMU_SIG_VECTOR_OTHER), AND_VEX(STMXCSR, PMU_SIG_VECTOR_OTHER),

    X87(ADD, ADD), X87(SUB, ADD), X87(SUBR, ADD), X87(MUL, MULTIPLY),
    X87(DIV, DIVIDE), X87(DIVR, DIVIDE), M(FSQRT) = PMU_SIG_X87_DIVIDE,

    ADDS_AND_SUBTRACTS(P, B), ADDS_AND_SUBTRACTS(P, W), ADDS_AND_SUBTRACTS(P, D),
    ADDS_AND_SUBTRACTS(P, Q), ADDS_AND_SUBTRACTS(P, SB), ADDS_AND_SUBTRACTS(P, SW),
    ADDS_AND_SUBTRACTS(P, USB), ADDS_AND_SUBTRACTS(P, USW), ADDS_AND_SUBTRACTS(PH, W),
    ADDS_AND_SUBTRACTS(PH, D), ADDS_AND_SUBTRACTS(PH, SW), ADDS(PSADBW), ADDS(MPSADBW),
    MULTIPLIES(PMULLW), MULTIPLIES(PMULLD), MULTIPLIES(PMULHW), MULTIPLIES(PMULHUW),
    MULTIPLIES(PMULHRSW), MULTIPLIES(PMULDQ), MULTIPLIES(PMULUDQ), MULTIPLIES(PMADDWD),
    MULTIPLIES(PMADDUBSW),

    FLOATS(ADD, ADD), FLOATS(SUB, SUBTRACT), FLOATS(MIN, MIN_MAX), FLOATS(MAX, MIN_MAX),
    PACKED(HADD, ADD), PACKED(HSUB, SUBTRACT), PACKED(ADDSUB, ADD),
    FLOATS(MUL, MULTIPLY), FLOATS(DIV, DIVIDE), FLOATS(SQRT, ROOT),
    FUSED_FLOATS(VFMADD), FUSED_FLOATS(VFMSUB), FUSED_FLOATS(VFNMADD), FUSED_FLOATS(VFNMSUB),
    FUSED_PACKED(VFMADDSUB), FUSED_PACKED(VFMSUBADD), PACKED(DP, MULTIPLY_ADD),
    AND_VEX(RCPPS, FLOAT(PACKED_SINGLE, DIVIDE)), AND_VEX(RCPSS, FLOAT(SCALAR_SINGLE, DIVIDE)),
    AND_VEX(RSQRTPS, FLOAT(PACKED_SINGLE, ROOT)), AND_VEX(RSQRTSS, FLOAT(SCALAR_SINGLE, ROOT)),
};
/* clang-format on */

/* The name of an instruction that works on floats holds their format: SS, SD, PS or PD. */
static enum pmu_signal other_vector_signal(const char *name)
{
    name += *name == 'v';

    size_t length = strlen(name);
    const char *format = strncmp(name, "cvt", 3) ? name + length - 2 : name;
    bool of_integers = *name == 'p' && strncmp(name, "perm", 4) != 0;

    if (of_integers || strstr(name, "mov") || strstr(name, "broadcast") || strstr(name, "gather"))
        return PMU_SIG_VECTOR_OTHER;
    if (strstr(format, "ss") || strstr(format, "sd"))
        return PMU_SIG_SCALAR_FLOAT_OTHER;
    return strstr(format, "ps") || strstr(format, "pd") ? PMU_SIG_PACKED_FLOAT_OTHER
                                                        : PMU_SIG_VECTOR_OTHER;
}

/* For an instruction that the table does not place, by the registers that it names. */
static enum pmu_signal other_signal(const struct x86_insn *x86)
{
    enum pmu_signal signal = pmu_x86_is_x87(x86) ? PMU_SIG_X87_OTHER : PMU_SIG_NONE;

    for (unsigned i = 0; i < x86->insn.operand_count_visible; i++) {
        if (x86->operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;

        ZydisRegisterClass kind = ZydisRegisterGetClass(x86->operands[i].reg.value);

        if (kind == ZYDIS_REGCLASS_XMM || kind == ZYDIS_REGCLASS_YMM)
            return other_vector_signal(ZydisMnemonicGetString(x86->insn.mnemonic));
        if (kind == ZYDIS_REGCLASS_MMX)
            signal = PMU_SIG_MMX;
    }
    return signal;
}

uint8_t pmu_x86_signal(const struct x86_insn *x86)
{
    enum { WIDER = PMU_FLOAT_PACKED_DOUBLE_256 - PMU_FLOAT_PACKED_DOUBLE };
    unsigned signal = signals[x86->insn.mnemonic], bits = x86->operands[0].size;

    switch (signal) {
    case PMU_SIG_NONE:
        return other_signal(x86);
    case PMU_SIG_VECTOR_ADD_128:
        return bits == 256 ? PMU_SIG_VECTOR_ADD_256 : bits == 128 ? signal : PMU_SIG_MMX;
    case PMU_SIG_VECTOR_MULTIPLY_256:
        return bits == 256 ? signal : PMU_SIG_VECTOR_OTHER;
    default:
        return signal >= PMU_SIG_FLOAT && bits == 256 ? signal + WIDER : signal;
    }
}
