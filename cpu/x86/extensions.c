/* Decides whether the part, the guest's control registers and the host let an instruction run. */
#include <sys/platform/x86.h>

#include "cpu/x86/classify.h"

enum { EAX, EBX, ECX, EDX };

static const struct {
    enum pmu_x86_extension extension;
    uint32_t leaf;
    uint8_t subleaf, reg, bit;
} offers[] = {
    {PMU_X86_AVX, 7, 0, EBX, 5},         {PMU_X86_SSE4A, 0x80000001, 0, ECX, 6},
    {PMU_X86_SHA, 7, 0, EBX, 29},        {PMU_X86_VAES, 7, 0, ECX, 9},
    {PMU_X86_VPCLMULQDQ, 7, 0, ECX, 10}, {PMU_X86_CLFLUSHOPT, 7, 0, EBX, 23},
    {PMU_X86_CLWB, 7, 0, EBX, 24},       {PMU_X86_RDPID, 7, 0, ECX, 22},
    {PMU_X86_XSAVEC, 0xd, 1, EAX, 1},    {PMU_X86_XSAVES, 0xd, 1, EAX, 3},
};

unsigned pmu_x86_extensions_of(const struct pmu_core *core)
{
    unsigned extensions = 0;

    for (size_t i = 0; i < PMU_COUNT(offers); i++) {
        uint32_t values[4];

        pmu_core_cpuid(core, offers[i].leaf, offers[i].subleaf, values);
        if (values[offers[i].reg] >> offers[i].bit & 1)
            extensions |= offers[i].extension;
    }
    return extensions;
}

/* A set of instructions that pmuemu runs. `host` is the feature that its stubs need of the host. */
struct set {
    bool known;
    uint16_t extension, host;
};

/* clang-format off */
#define SET(name, optional, feature) [ZYDIS_ISA_EXT_##name] = {true, optional, x86_cpu_##feature}
#define ALWAYS(name) SET(name, 0, SSE2)
#define WITH_AVX(name, feature) SET(name, PMU_X86_AVX, feature)
#define OPTIONAL(name, feature) SET(name, PMU_X86_##name, feature)
static const struct set sets[ZYDIS_ISA_EXT_MAX_VALUE + 1] = {
    ALWAYS(BASE), ALWAYS(LONGMODE), ALWAYS(X87), ALWAYS(MMX), ALWAYS(SSE), ALWAYS(SSE2),
    ALWAYS(MOVBE), ALWAYS(LZCNT), ALWAYS(ADOX_ADCX), ALWAYS(XSAVE), ALWAYS(XSAVEOPT),
    ALWAYS(RDWRFSGS), ALWAYS(SMAP), ALWAYS(RDRAND), ALWAYS(RDSEED), ALWAYS(RDTSCP), ALWAYS(CLFSH),
    ALWAYS(PAUSE), ALWAYS(AMD3DNOW_PREFETCH), ALWAYS(PREFETCHWT1),
    SET(SSE3, 0, SSE3), SET(SSSE3, 0, SSSE3), SET(SSE4, 0, SSE4_2), SET(AES, 0, AES),
    SET(PCLMULQDQ, 0, PCLMULQDQ), SET(BMI1, 0, BMI1), SET(BMI2, 0, BMI2),
    WITH_AVX(AVX, AVX2), WITH_AVX(AVX2, AVX2), WITH_AVX(AVX2GATHER, AVX2), WITH_AVX(AVXAES, AES),
    WITH_AVX(FMA, FMA), WITH_AVX(F16C, F16C),
    OPTIONAL(SHA, SHA), OPTIONAL(VAES, VAES), OPTIONAL(VPCLMULQDQ, VPCLMULQDQ),
    OPTIONAL(SSE4A, SSE2), OPTIONAL(CLFLUSHOPT, SSE2), OPTIONAL(CLWB, SSE2), OPTIONAL(RDPID, SSE2),
    OPTIONAL(XSAVEC, SSE2), OPTIONAL(XSAVES, SSE2),
};
/* clang-format on */

/* Intel SDM 3A, tables 2-2 and 13-1. */
static enum x86_operation refusal_by_mode(const struct x86_insn *x86, uint32_t mode)
{
    const ZydisDecodedInstruction *insn = &x86->insn;
    unsigned cr0 = mode >> X86_MODE_FPU_SHIFT;
    enum x86_operation if_switched = cr0 & X86_CR0_TS ? X86_OP_NO_FPU : X86_OP_NONE;
    bool emulated = cr0 & X86_CR0_EM;

    if (pmu_x86_is_vex(x86) && (!(mode & X86_MODE_PROTECTED) || mode & X86_VM))
        return X86_OP_INVALID;
    if (pmu_x86_is_vex(x86) && pmu_x86_is_simd(x86))
        return mode & X86_MODE_AVX ? if_switched : X86_OP_INVALID;
    if (insn->meta.category == ZYDIS_CATEGORY_XSAVE ||
        insn->meta.category == ZYDIS_CATEGORY_XSAVEOPT)
        return !(mode & X86_MODE_OSXSAVE)                           ? X86_OP_INVALID
               : x86->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY ? if_switched
                                                                    : X86_OP_NONE;
    if (insn->mnemonic == ZYDIS_MNEMONIC_FWAIT)
        return cr0 & X86_CR0_MP ? if_switched : X86_OP_NONE;
    if (pmu_x86_is_x87(x86) || insn->meta.isa_set == ZYDIS_ISA_SET_FXSAVE ||
        insn->meta.isa_set == ZYDIS_ISA_SET_FXSAVE64)
        return emulated ? X86_OP_NO_FPU : if_switched;
    if (pmu_x86_is_simd(x86))
        return emulated || !(mode & X86_MODE_OSFXSR) ? X86_OP_INVALID : if_switched;
    if (pmu_x86_x87_use(x86))
        return emulated ? X86_OP_INVALID : if_switched;
    return X86_OP_NONE;
}

enum x86_operation pmu_x86_refusal(const struct x86_insn *x86, const struct pmu_key *key,
                                   bool stubbed)
{
    const struct set *set = &sets[x86->insn.meta.isa_ext];

    if (!set->known)
        return X86_OP_UNSUPPORTED;
    if (set->extension & ~key->extensions)
        return X86_OP_INVALID;
    /* Most instructions need no further test. */
    if (x86->insn.meta.isa_ext == ZYDIS_ISA_EXT_BASE)
        return X86_OP_NONE;

    enum x86_operation refusal = refusal_by_mode(x86, key->flags);
    if (refusal)
        return refusal;
    if (stubbed)
        return x86_cpu_active(set->host) ? X86_OP_NONE : X86_OP_OLD_HOST;
    /* In 16-bit code the engine would take VEX for LES or LDS. */
    return pmu_x86_is_vex(x86) && !(key->flags & X86_MODE_CODE32) ? X86_OP_UNSUPPORTED
                                                                  : X86_OP_NONE;
}
