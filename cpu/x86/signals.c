/* Sorts x86 instructions into the classes that exact events count. */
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

    X87(ADD, ADD), X87(SUB, ADD), X87(SUBR, ADD), X87(MUL, MULTIPLY),
    X87(DIV, DIVIDE), X87(DIVR, DIVIDE), M(FSQRT) = PMU_SIG_X87_DIVIDE,

    ADDS_AND_SUBTRACTS(P, B), ADDS_AND_SUBTRACTS(P, W), ADDS_AND_SUBTRACTS(P, D),
    ADDS_AND_SUBTRACTS(P, Q), ADDS_AND_SUBTRACTS(P, SB), ADDS_AND_SUBTRACTS(P, SW),
    ADDS_AND_SUBTRACTS(P, USB), ADDS_AND_SUBTRACTS(P, USW), ADDS_AND_SUBTRACTS(PH, W),
    ADDS_AND_SUBTRACTS(PH, D), ADDS_AND_SUBTRACTS(PH, SW), ADDS(PSADBW), ADDS(MPSADBW),
    MULTIPLIES(PMULLW), MULTIPLIES(PMULLD), MULTIPLIES(PMULHW), MULTIPLIES(PMULHUW),
    MULTIPLIES(PMULHRSW), MULTIPLIES(PMULDQ), MULTIPLIES(PMULUDQ), MULTIPLIES(PMADDWD),
    MULTIPLIES(PMADDUBSW),

    FLOATS(ADD, ADD), FLOATS(SUB, ADD), FLOATS(MIN, ADD), FLOATS(MAX, ADD),
    PACKED(HADD, ADD), PACKED(HSUB, ADD), PACKED(ADDSUB, ADD),
    FLOATS(MUL, MULTIPLY), FLOATS(DIV, DIVIDE), FLOATS(SQRT, DIVIDE),
    FUSED_FLOATS(VFMADD), FUSED_FLOATS(VFMSUB), FUSED_FLOATS(VFNMADD), FUSED_FLOATS(VFNMSUB),
    FUSED_PACKED(VFMADDSUB), FUSED_PACKED(VFMSUBADD), PACKED(DP, MULTIPLY_ADD),
    AND_VEX(RCPPS, FLOAT(PACKED_SINGLE, DIVIDE)), AND_VEX(RCPSS, FLOAT(SCALAR_SINGLE, DIVIDE)),
    AND_VEX(RSQRTPS, FLOAT(PACKED_SINGLE, DIVIDE)), AND_VEX(RSQRTSS, FLOAT(SCALAR_SINGLE, DIVIDE)),
};
/* clang-format on */

uint8_t pmu_x86_signal(const struct x86_insn *x86)
{
    enum { WIDER = PMU_FLOAT_PACKED_DOUBLE_256 - PMU_FLOAT_PACKED_DOUBLE };
    unsigned signal = signals[x86->insn.mnemonic], bits = x86->operands[0].size;

    switch (signal) {
    case PMU_SIG_NONE:
        return pmu_x86_is_x87(x86) ? PMU_SIG_X87_OTHER : PMU_SIG_NONE;
    case PMU_SIG_VECTOR_ADD_128:
        return bits == 256 ? PMU_SIG_VECTOR_ADD_256 : bits == 128 ? signal : PMU_SIG_NONE;
    case PMU_SIG_VECTOR_MULTIPLY_256:
        return bits == 256 ? signal : PMU_SIG_NONE;
    default:
        return signal >= PMU_SIG_FLOAT && bits == 256 ? signal + WIDER : signal;
    }
}
