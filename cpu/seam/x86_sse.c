/*
 * SSE instructions that the host carries out for the guest. The engine's helpers work a lane at a
 * time in software, pick the wrong one of two NaNs, and ignore flush-to-zero.
 */
#include <immintrin.h>

#include "cpu/seam/overrides.h"
#include "cpu/seam/x86.h"

/* Generated code moves registers in pieces. An access that spans two of them would stall. */

PMU_INLINE __m128i load_4(const void *from)
{
    return _mm_loadu_si32(from);
}

PMU_INLINE __m128i load_8(const void *from)
{
    return _mm_loadl_epi64(from);
}

PMU_INLINE __m128i load_16(const void *from)
{
    __m128i value = load_8(from);

    __asm__("movhps %1, %0" : "+x"(value) : "m"(((const uint64_t *)from)[1]));
    return value;
}

PMU_INLINE __m128i load_count(const void *from)
{
    __m128i low = load_4(from);

    __asm__("" : "+x"(low));
    return _mm_unpacklo_epi32(low, load_4((const uint32_t *)from + 1));
}

PMU_INLINE void store(void *to, __m128i value, size_t size)
{
    memcpy(to, &value, pmu_min(size, 8));
    if (size > 8)
        __asm__("movhps %1, %0" : "=m"(((uint64_t *)to)[1]) : "x"(value));
}

/* Runs a statement in the guest's modes. pmu_cpu_run() has put the host in the usual ones. */
#define IN_GUEST_MODES(env, ...)                         \
    do {                                                 \
        uint32_t modes = (env)->mxcsr & X86_MXCSR_MODES; \
                                                         \
        if (PMU_UNLIKELY(modes))                         \
            _mm_setcsr(_MM_MASK_MASK | modes);           \
        __VA_ARGS__;                                     \
        if (PMU_UNLIKELY(modes))                         \
            _mm_setcsr(_MM_MASK_MASK);                   \
    } while (0)

#define IN_ANY_MODES(env, ...) __VA_ARGS__

/* Apart, so that the helpers need no stack frame. */
static __attribute__((noinline)) void pass_on(void *env, void *result, void *source,
                                              void *_Atomic *cached, const char *symbol)
{
    ((void (*)(void *, void *, void *))pmu_seam_original(cached, symbol))(env, result, source);
}

/* `feature` is what the host needs, and `size` that of the result, which is the first operand. */
#define BINARY(name, mnemonic, feature, in_modes, size, load_first, load_source)             \
    SEAM_EXPORT void helper_##name##_x86_64(struct x86_env *env, void *result, void *source) \
    {                                                                                        \
        static void *_Atomic original;                                                       \
                                                                                             \
        if (PMU_UNLIKELY(!SEAM_OWNS(env) || !__builtin_cpu_supports(feature))) {             \
            pass_on(env, result, source, &original, __func__);                               \
            return;                                                                          \
        }                                                                                    \
                                                                                             \
        __m128i value = load_first(result), other = load_source(source);                     \
        in_modes(env, __asm__ volatile(#mnemonic " %1, %0" : "+x"(value) : "x"(other)));     \
        store(result, value, size);                                                          \
    }

#define FLOAT(name, size, source_size) \
    BINARY(name, name, "sse2", IN_GUEST_MODES, size, load_##size, load_##source_size)
#define FLOATS(name) \
    FLOAT(name##ss, 4, 4) FLOAT(name##sd, 8, 8) FLOAT(name##ps, 16, 16) FLOAT(name##pd, 16, 16)
#define FLOATS_ACROSS(name)                                                  \
    BINARY(name##ps, name##ps, "sse3", IN_GUEST_MODES, 16, load_16, load_16) \
    BINARY(name##pd, name##pd, "sse3", IN_GUEST_MODES, 16, load_16, load_16)
#define SHIFT(name) BINARY(name##_xmm, name, "sse2", IN_ANY_MODES, 16, load_16, load_count)
#define SPELT(name, mnemonic, feature) \
    BINARY(name##_xmm, mnemonic, feature, IN_ANY_MODES, 16, load_16, load_16)
#define LOW_HALVES(name) BINARY(name##_xmm, name, "sse2", IN_ANY_MODES, 16, load_8, load_8)
#define SSE2(name) SPELT(name, name, "sse2")
#define SSSE3(name) SPELT(name, name, "ssse3")
#define SSE4(name) SPELT(name, name, "sse4.1")
#define AES(name) SPELT(name, name, "aes")

#define TO_INTEGER(name, mnemonic, type, size)                                                    \
    SEAM_VALUE(type, helper_##name##_x86_64, (struct x86_env * env, void *source), (env, source), \
               env, ({                                                                            \
                   type value;                                                                    \
                   IN_GUEST_MODES(env, __asm__ volatile(#mnemonic " %1, %0"                       \
                                                        : "=r"(value)                             \
                                                        : "x"(load_##size(source))));             \
                   value;                                                                         \
               }))

#define FROM_INTEGER(name, mnemonic, type, size)                                          \
    SEAM_VOID(helper_##name##_x86_64, (struct x86_env * env, void *result, type integer), \
              (env, result, integer), env, ({                                             \
                  __m128i value = _mm_setzero_si128();                                    \
                  IN_GUEST_MODES(env, __asm__ volatile(#mnemonic " %1, %0"                \
                                                       : "+x"(value)                      \
                                                       : "r"(integer)));                  \
                  store(result, value, size);                                             \
              }))

#define CONVERSIONS(shape, size)                                   \
    TO_INTEGER(cvt##shape##2si, cvt##shape##2si, uint32_t, size)   \
    TO_INTEGER(cvt##shape##2sq, cvt##shape##2si, uint64_t, size)   \
    TO_INTEGER(cvtt##shape##2si, cvtt##shape##2si, uint32_t, size) \
    TO_INTEGER(cvtt##shape##2sq, cvtt##shape##2si, uint64_t, size) \
    FROM_INTEGER(cvtsi2##shape, cvtsi2##shape, uint32_t, size)     \
    FROM_INTEGER(cvtsq2##shape, cvtsi2##shape, uint64_t, size)

#define ORDER(name, size)                                                                          \
    SEAM_VOID(helper_##name##_x86_64, (struct x86_env * env, void *first, void *second),           \
              (env, first, second), env, ({                                                        \
                  bool below, unordered, equal;                                                    \
                  IN_GUEST_MODES(                                                                  \
                      env, __asm__ volatile(#name " %4, %3"                                        \
                                            : "=@ccc"(below), "=@ccp"(unordered), "=@ccz"(equal)   \
                                            : "x"(load_##size(first)), "x"(load_##size(second)))); \
                  env->cc_src = below * X86_CF | unordered * X86_PF | equal * X86_ZF;              \
              }))

const char *pmu_seam_x86_check_sse(void)
{
    return pmu_seam_reaches_ours("helper_addsd_x86_64") ? NULL : "helper_addsd";
}

SEAM_VALUE(uint32_t, helper_pmovmskb_xmm_x86_64, (struct x86_env * env, void *source),
           (env, source), env, _mm_movemask_epi8(load_16(source)))

/* clang-format off */
FLOATS(add) FLOATS(sub) FLOATS(mul) FLOATS(div) FLOATS(sqrt) FLOATS(min) FLOATS(max)
FLOATS(cmpeq) FLOATS(cmplt) FLOATS(cmple) FLOATS(cmpunord)
FLOATS(cmpneq) FLOATS(cmpnlt) FLOATS(cmpnle) FLOATS(cmpord)
FLOATS_ACROSS(hadd) FLOATS_ACROSS(hsub) FLOATS_ACROSS(addsub)
ORDER(comiss, 4) ORDER(ucomiss, 4) ORDER(comisd, 8) ORDER(ucomisd, 8)

CONVERSIONS(ss, 4) CONVERSIONS(sd, 8)
FLOAT(cvtss2sd, 8, 4) FLOAT(cvtsd2ss, 4, 8) FLOAT(cvtps2pd, 16, 8) FLOAT(cvtpd2ps, 16, 16)
FLOAT(cvtdq2ps, 16, 16) FLOAT(cvtps2dq, 16, 16) FLOAT(cvttps2dq, 16, 16)
FLOAT(cvtdq2pd, 16, 8) FLOAT(cvtpd2dq, 16, 16) FLOAT(cvttpd2dq, 16, 16)

SHIFT(psllw) SHIFT(pslld) SHIFT(psllq) SHIFT(psrlw) SHIFT(psrld) SHIFT(psrlq)
SHIFT(psraw) SHIFT(psrad)

SSE2(pand) SSE2(pandn) SSE2(por) SSE2(pxor)
SSE2(paddb) SSE2(paddw) SPELT(paddl, paddd, "sse2") SSE2(paddq)
SSE2(psubb) SSE2(psubw) SPELT(psubl, psubd, "sse2") SSE2(psubq)
SSE2(paddsb) SSE2(paddsw) SSE2(paddusb) SSE2(paddusw)
SSE2(psubsb) SSE2(psubsw) SSE2(psubusb) SSE2(psubusw)
SSE2(pcmpeqb) SSE2(pcmpeqw) SPELT(pcmpeql, pcmpeqd, "sse2") SSE4(pcmpeqq)
SSE2(pcmpgtb) SSE2(pcmpgtw) SPELT(pcmpgtl, pcmpgtd, "sse2")
SSE2(pminub) SSE4(pminuw) SSE4(pminud) SSE4(pminsb) SSE2(pminsw) SSE4(pminsd)
SSE2(pmaxub) SSE4(pmaxuw) SSE4(pmaxud) SSE4(pmaxsb) SSE2(pmaxsw) SSE4(pmaxsd)
SSE2(pmullw) SSE2(pmulhw) SSE2(pmulhuw) SSE2(pmuludq) SSE4(pmulld) SSE4(pmuldq) SSSE3(pmulhrsw)
SSE2(pmaddwd) SSSE3(pmaddubsw) SSE2(pavgb) SSE2(pavgw) SSE2(psadbw)
SSE2(packsswb) SSE2(packssdw) SSE2(packuswb) SSE4(packusdw) SSSE3(pshufb)
LOW_HALVES(punpcklbw) LOW_HALVES(punpcklwd) LOW_HALVES(punpckldq) LOW_HALVES(punpcklqdq)
SSE2(punpckhbw) SSE2(punpckhwd) SSE2(punpckhdq) SSE2(punpckhqdq)
AES(aesenc) AES(aesenclast) AES(aesdec) AES(aesdeclast)
    /* clang-format on */
