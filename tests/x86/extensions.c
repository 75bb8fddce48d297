/* The extensions that the guest offers, and whether the host has them. */
#include <asm/hwcap2.h>
#include <cpuid.h>
#include <sys/auxv.h>

#include "base/bits.h"
#include "tests/x86/forms.h"

enum { EAX, EBX, ECX, EDX };

struct feature {
    bool offered;
    uint32_t leaf, subleaf, reg, mask; /* where CPUID reports it; no leaf if every host has it */
};

#define ALWAYS(name) [ZYDIS_ISA_EXT_##name] = {.offered = true}
#define IF(name, ...) [ZYDIS_ISA_EXT_##name] = {true, __VA_ARGS__}
#define EXTENDED 0x80000001

/* clang-format off */
static const struct feature features[ZYDIS_ISA_EXT_MAX_VALUE + 1] = {
    ALWAYS(BASE), ALWAYS(LONGMODE), ALWAYS(X87), ALWAYS(MMX), ALWAYS(SSE), ALWAYS(SSE2),
    ALWAYS(PAUSE), ALWAYS(CLFSH), ALWAYS(AMD3DNOW_PREFETCH), ALWAYS(PREFETCHWT1),
    IF(SSE3, 1, 0, ECX, bit_SSE3),             IF(SSSE3, 1, 0, ECX, bit_SSSE3),
    IF(SSE4, 1, 0, ECX, bit_SSE4_2),           IF(AES, 1, 0, ECX, bit_AES),
    IF(PCLMULQDQ, 1, 0, ECX, bit_PCLMUL),      IF(MOVBE, 1, 0, ECX, bit_MOVBE),
    IF(XSAVE, 1, 0, ECX, bit_OSXSAVE),         IF(RDRAND, 1, 0, ECX, bit_RDRND),
    IF(AVX, 1, 0, ECX, bit_AVX),               IF(AVXAES, 1, 0, ECX, bit_AES),
    IF(FMA, 1, 0, ECX, bit_FMA),               IF(F16C, 1, 0, ECX, bit_F16C),
    IF(AVX2, 7, 0, EBX, bit_AVX2),             IF(AVX2GATHER, 7, 0, EBX, bit_AVX2),
    IF(BMI1, 7, 0, EBX, bit_BMI),              IF(BMI2, 7, 0, EBX, bit_BMI2),
    IF(ADOX_ADCX, 7, 0, EBX, bit_ADX),         IF(RDSEED, 7, 0, EBX, bit_RDSEED),
    IF(RDWRFSGS, 7, 0, EBX, bit_FSGSBASE),     IF(SHA, 7, 0, EBX, bit_SHA),
    IF(CLFLUSHOPT, 7, 0, EBX, bit_CLFLUSHOPT), IF(CLWB, 7, 0, EBX, bit_CLWB),
    IF(VAES, 7, 0, ECX, bit_VAES),             IF(VPCLMULQDQ, 7, 0, ECX, bit_VPCLMULQDQ),
    IF(RDPID, 7, 0, ECX, bit_RDPID),           IF(SMAP, 7, 0, EBX, 1 << 20),
    IF(XSAVEOPT, 13, 1, EAX, bit_XSAVEOPT),    IF(XSAVEC, 13, 1, EAX, bit_XSAVEC),
    IF(LZCNT, EXTENDED, 0, ECX, bit_LZCNT),    IF(SSE4A, EXTENDED, 0, ECX, bit_SSE4a),
    IF(RDTSCP, EXTENDED, 0, EDX, 1 << 27),     IF(XSAVES, 13, 1, EAX, bit_XSAVES),
};
/* clang-format on */

static bool host_has(ZydisISAExt extension)
{
    const struct feature *feature = &features[extension];
    unsigned regs[4];

    if (extension == ZYDIS_ISA_EXT_RDWRFSGS && !(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE))
        return false;
    return !feature->leaf || (__get_cpuid_count(feature->leaf, feature->subleaf, &regs[EAX],
                                                &regs[EBX], &regs[ECX], &regs[EDX]) &&
                              regs[feature->reg] & feature->mask);
}

/* CPUID is slow under a hypervisor, so the answers are kept. */
enum kind extension_kind(ZydisISAExt extension)
{
    static bool asked[PMU_COUNT(features)], present[PMU_COUNT(features)];

    if (!features[extension].offered)
        return NOT_OFFERED;
    if (!asked[extension])
        present[extension] = host_has(extension);
    asked[extension] = true;
    return present[extension] ? OFFERED : HOST_LACKS;
}

bool host_is_intel(void)
{
    return __builtin_cpu_is("intel");
}
