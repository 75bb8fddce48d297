/* Replacements for the engine's x87 and SSE helpers that compute wrong results. */
#include <math.h>

#include "cpu/seam/overrides.h"
#include "cpu/seam/x86.h"

/* x87. The engine works these out in double precision. The host's long double is the guest's. */

enum { FP_OUT_OF_RANGE = 1 << 10, FP_CONDITION = 0x4700 };

static long double *st(struct x86_env *env, unsigned i)
{
    return &env->fp_regs[(env->fp_top + i) % 8].value;
}

static void pop_into(struct x86_env *env, long double value)
{
    env->fp_empty[env->fp_top] = true;
    env->fp_top = (env->fp_top + 1) % 8;
    *st(env, 0) = value;
}

static void push(struct x86_env *env, long double value)
{
    env->fp_top = (env->fp_top + 7) % 8;
    env->fp_empty[env->fp_top] = false;
    *st(env, 0) = value;
}

/* Always finishes, since how much one instruction does of it varies between hosts. */
static void partial_remainder(struct x86_env *env, bool nearest)
{
    long double value = *st(env, 0), divisor = *st(env, 1);
    uint16_t status;

    do {
        if (nearest)
            __asm__("fprem1; fnstsw %1" : "+t"(value), "=a"(status) : "u"(divisor));
        else
            __asm__("fprem; fnstsw %1" : "+t"(value), "=a"(status) : "u"(divisor));
    } while (status & FP_OUT_OF_RANGE && !isnan(value));
    *st(env, 0) = value;
    env->fp_status = (env->fp_status & ~FP_CONDITION) | (isnan(value) ? 0 : status & FP_CONDITION);
}

/* Replaces ST0 and may push a second result, unless the angle is too large to reduce. */
static void trigonometric(struct x86_env *env, long double (*first)(long double),
                          long double (*second)(long double))
{
    long double angle = *st(env, 0);

    env->fp_status &= ~FP_OUT_OF_RANGE;
    if (isfinite(angle) && fabsl(angle) >= 0x1p63L) {
        env->fp_status |= FP_OUT_OF_RANGE;
        return;
    }
    *st(env, 0) = first(angle);
    if (second)
        push(env, second(angle));
}

static long double one(long double ignored)
{
    (void)ignored;
    return 1;
}

#define X87_CURE(name, ours) \
    SEAM_VOID(helper_##name##_x86_64, (struct x86_env * env), (env), env, ours)

X87_CURE(fprem, partial_remainder(env, false))
X87_CURE(fprem1, partial_remainder(env, true))
X87_CURE(fyl2x, pop_into(env, *st(env, 1) * log2l(*st(env, 0))))
X87_CURE(fyl2xp1, pop_into(env, *st(env, 1) * (log1pl(*st(env, 0)) * M_LOG2El)))
X87_CURE(f2xm1, (*st(env, 0) = expm1l(*st(env, 0) * M_LN2l)))
X87_CURE(fpatan, pop_into(env, atan2l(*st(env, 1), *st(env, 0))))
X87_CURE(fsin, trigonometric(env, sinl, NULL))
X87_CURE(fcos, trigonometric(env, cosl, NULL))
X87_CURE(fsincos, trigonometric(env, sinl, cosl))
X87_CURE(fptan, trigonometric(env, tanl, one))

/* Horizontal sums write their result while still reading a source that may be the same register. */

#define HORIZONTAL_CURE(symbol, size)                                    \
    SEAM_EXPORT void symbol(void *env, void *result, const void *source) \
    {                                                                    \
        uint64_t copy[2];                                                \
                                                                         \
        if (SEAM_OWNS(env))                                              \
            source = memcpy(copy, source, size);                         \
        SEAM_ORIGINAL(symbol)(env, result, source);                      \
    }
#define HORIZONTAL_CURES(name) \
    HORIZONTAL_CURE(helper_##name##_mmx_x86_64, 8) HORIZONTAL_CURE(helper_##name##_xmm_x86_64, 16)

HORIZONTAL_CURES(phaddw)
HORIZONTAL_CURES(phaddd)
HORIZONTAL_CURES(phaddsw)
HORIZONTAL_CURES(phsubw)
HORIZONTAL_CURES(phsubd)
HORIZONTAL_CURES(phsubsw)

/* String comparisons: the engine misses a substring that runs off the end. Intel SDM 2, 4.1. */

enum {
    STRING_WORDS = 1 << 0,
    STRING_SIGNED = 1 << 1,
    STRING_NEGATE = 1 << 4,
    STRING_ONLY_VALID = 1 << 5,
    STRING_ALTERNATIVE = 1 << 6, /* the highest index, or a mask of whole elements */
    STRING_WIDE_LENGTHS = 1 << 8,
};
enum { EQUAL_ANY, RANGES, EQUAL_EACH, EQUAL_ORDERED };

struct string {
    int elements[16];
    int length;
};

static int element_count(uint32_t control)
{
    return control & STRING_WORDS ? 8 : 16;
}

/* `length` is null if a zero ends the string. */
static struct string unpack(const union x86_xmm *reg, uint32_t control, const uint64_t *length)
{
    struct string string = {0};
    int count = element_count(control);

    for (int i = 0; i < count; i++) {
        unsigned value = control & STRING_WORDS ? reg->words[i] : reg->bytes[i];

        string.elements[i] =
            (int)(control & STRING_SIGNED ? pmu_sign_extend(value, 128 / count) : value);
    }
    if (length) {
        uint64_t given = pmu_sign_extend(*length, control & STRING_WIDE_LENGTHS ? 64 : 32);

        string.length = (int)pmu_min(pmu_min(given, -given), count);
    }
    while (!length && string.length < count && string.elements[string.length])
        string.length++;
    return string;
}

static bool matches_at(const struct string *set, const struct string *text, int j, uint32_t control)
{
    int aggregation = (int)pmu_bits(control, 2, 2), c = text->elements[j];

    if (aggregation == EQUAL_EACH)
        return j < set->length && j < text->length ? set->elements[j] == c
                                                   : j >= set->length && j >= text->length;
    if (aggregation == EQUAL_ORDERED) {
        for (int i = 0; i < set->length && i + j < element_count(control); i++)
            if (i + j >= text->length || set->elements[i] != text->elements[i + j])
                return false;
        return true;
    }
    int stride = aggregation == RANGES ? 2 : 1;
    for (int i = 0; j < text->length && i + stride <= set->length; i += stride)
        if (c >= set->elements[i] && c <= set->elements[i + stride - 1])
            return true;
    return false;
}

static void compare_strings(struct x86_env *env, const union x86_xmm *first,
                            const union x86_xmm *second, uint32_t control, bool has_lengths,
                            bool wants_mask)
{
    struct string set = unpack(first, control, has_lengths ? &env->regs[PMU_X86_RAX] : NULL);
    struct string text = unpack(second, control, has_lengths ? &env->regs[PMU_X86_RDX] : NULL);
    int count = element_count(control);
    unsigned result = 0;

    for (int j = 0; j < count; j++)
        result |= (unsigned)matches_at(&set, &text, j, control) << j;
    if (control & STRING_NEGATE)
        result ^= (1U << (control & STRING_ONLY_VALID ? text.length : count)) - 1;
    env->cc_src = (result ? X86_CF : 0) | (text.length < count ? X86_ZF : 0) |
                  (set.length < count ? X86_SF : 0) | (result & 1 ? X86_OF : 0);

    if (!wants_mask) {
        env->regs[PMU_X86_RCX] = !result                        ? count
                                 : control & STRING_ALTERNATIVE ? 31 - __builtin_clz(result)
                                                                : __builtin_ctz(result);
    } else if (control & STRING_ALTERNATIVE) {
        for (int byte = 0; byte < 16; byte++)
            env->xmm[0].bytes[byte] = result >> (byte * count / 16) & 1 ? 0xff : 0;
    } else {
        env->xmm[0].halves[0] = result;
        env->xmm[0].halves[1] = 0;
    }
}

#define STRING_CURE(name, has_lengths, wants_mask)                                 \
    SEAM_VOID(helper_##name##_xmm_x86_64,                                          \
              (struct x86_env * env, void *first, void *second, uint32_t control), \
              (env, first, second, control), env,                                  \
              compare_strings(env, first, second, control, has_lengths, wants_mask))

STRING_CURE(pcmpestri, true, false)
STRING_CURE(pcmpestrm, true, true)
STRING_CURE(pcmpistri, false, false)
STRING_CURE(pcmpistrm, false, true)

const char *pmu_seam_x86_check_cures(void)
{
    return pmu_seam_reaches_ours("helper_fprem_x86_64") ? pmu_seam_x86_check_sse() : "helper_fprem";
}
