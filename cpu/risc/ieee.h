/*
 * IEEE 754 arithmetic in integers, for SPARC and PowerPC, whose floating point the engine gets
 * wrong. The host's FPU will not do: it cannot say whether it rounded up, and it detects tininess
 * after rounding, where they do before. Each operation is exact but for a sticky bit. Rounding is a
 * separate call, since each architecture has its own rules for NaNs and enabled traps.
 */
#ifndef CPU_RISC_IEEE_H
#define CPU_RISC_IEEE_H

#include <stdbool.h>

#include "base/bits.h"

typedef unsigned __int128 pmu_wide;

struct pmu_format {
    int exponent_bits, fraction_bits;
};

#define PMU_SINGLE ((struct pmu_format){8, 23})
#define PMU_DOUBLE ((struct pmu_format){11, 52})
#define PMU_QUAD ((struct pmu_format){15, 112})

/* SPARC and PowerPC both number the modes in this order. */
enum pmu_rounding { PMU_TO_NEAREST, PMU_TO_ZERO, PMU_TO_ABOVE, PMU_TO_BELOW };

/* No operation takes a NaN. One with no answer, such as 0 / 0, gives PMU_REAL_INVALID. */
enum pmu_real_kind {
    PMU_REAL_ZERO,
    PMU_REAL_FINITE,
    PMU_REAL_INFINITE,
    PMU_REAL_INVALID,
    PMU_REAL_QUIET,
    PMU_REAL_SIGNALING,
};

enum { PMU_REAL_POINT = 126 };

/* digits * 2^(exponent - PMU_REAL_POINT), normalised to that bit. A NaN has its fraction below. */
struct pmu_real {
    pmu_wide digits;
    int exponent;
    uint8_t kind;
    bool negative;
};

/* What rounding did. PMU_WAS_TINY: the number was below the normal range, whether or not exact. */
enum { PMU_WAS_INEXACT = 1, PMU_WAS_INCREASED = 2, PMU_WAS_TINY = 4, PMU_WAS_HUGE = 8 };

enum pmu_order { PMU_EQUAL, PMU_LESS, PMU_GREATER, PMU_UNORDERED };

PMU_INLINE bool pmu_real_is_nan(struct pmu_real x)
{
    return x.kind >= PMU_REAL_QUIET;
}

PMU_INLINE int pmu_format_bias(struct pmu_format format)
{
    return (1 << (format.exponent_bits - 1)) - 1;
}

PMU_INLINE pmu_wide pmu_wide_mask(int bits)
{
    return ((pmu_wide)1 << bits) - 1;
}

/* digits * 2^scale. */
PMU_INLINE struct pmu_real pmu_real_scaled(bool negative, pmu_wide digits, int scale)
{
    if (!digits)
        return (struct pmu_real){.negative = negative};

    int top = digits >> 64 ? 127 - __builtin_clzll(digits >> 64) : 63 - __builtin_clzll(digits);

    digits = top > PMU_REAL_POINT ? digits >> 1 | (digits & 1) : digits << (PMU_REAL_POINT - top);
    return (struct pmu_real){digits, scale + top, PMU_REAL_FINITE, negative};
}

PMU_INLINE struct pmu_real pmu_real_unpack(pmu_wide bits, struct pmu_format format)
{
    int top = (1 << format.exponent_bits) - 1, bias = pmu_format_bias(format);
    int exponent = (int)(bits >> format.fraction_bits) & top;
    bool negative = bits >> (format.exponent_bits + format.fraction_bits) & 1;
    pmu_wide fraction = bits & pmu_wide_mask(format.fraction_bits);
    pmu_wide digits = fraction << (PMU_REAL_POINT - format.fraction_bits);

    if (PMU_UNLIKELY(!exponent))
        return pmu_real_scaled(negative, fraction, 1 - bias - format.fraction_bits);
    if (PMU_LIKELY(exponent != top))
        return (struct pmu_real){digits | (pmu_wide)1 << PMU_REAL_POINT, exponent - bias,
                                 PMU_REAL_FINITE, negative};
    return (struct pmu_real){digits, 0,
                             !digits                          ? PMU_REAL_INFINITE
                             : digits >> (PMU_REAL_POINT - 1) ? PMU_REAL_QUIET
                                                              : PMU_REAL_SIGNALING,
                             negative};
}

/* The number must have been rounded to fit. A NaN becomes quiet, and may lose its low bits. */
PMU_INLINE pmu_wide pmu_real_pack(struct pmu_real x, struct pmu_format format)
{
    int exponent = x.exponent + pmu_format_bias(format);
    pmu_wide fraction = x.digits >> (PMU_REAL_POINT - format.fraction_bits);

    if (PMU_UNLIKELY(x.kind != PMU_REAL_FINITE)) {
        exponent = x.kind == PMU_REAL_ZERO ? 0 : (1 << format.exponent_bits) - 1;
        fraction = pmu_real_is_nan(x) ? fraction | (pmu_wide)1 << (format.fraction_bits - 1) : 0;
    } else if (PMU_UNLIKELY(exponent < 1)) {
        fraction >>= 1 - exponent;
        exponent = 0;
    }
    return (pmu_wide)(x.negative * PMU_BIT(format.exponent_bits) | exponent)
               << format.fraction_bits |
           (fraction & pmu_wide_mask(format.fraction_bits));
}

/* Whether a magnitude rounds up, given the `rest` that is cut off and `half` of its last place. */
PMU_INLINE bool pmu_rounds_up(enum pmu_rounding mode, bool negative, bool odd, pmu_wide rest,
                              pmu_wide half)
{
    if (PMU_LIKELY(mode == PMU_TO_NEAREST))
        return rest + odd > half;
    return rest && mode == (negative ? PMU_TO_BELOW : PMU_TO_ABOVE);
}

/* Rounds to the format's precision, with no bounds on the exponent. Returns PMU_WAS_ bits. */
PMU_INLINE unsigned pmu_real_round_digits(struct pmu_real *x, struct pmu_format format,
                                          enum pmu_rounding mode)
{
    int cut = PMU_REAL_POINT - format.fraction_bits;
    pmu_wide rest = x->digits & pmu_wide_mask(cut);
    bool up =
        pmu_rounds_up(mode, x->negative, x->digits >> cut & 1, rest, (pmu_wide)1 << (cut - 1));

    x->digits += ((pmu_wide)up << cut) - rest;
    if (PMU_UNLIKELY(x->digits >> (PMU_REAL_POINT + 1))) {
        x->digits >>= 1;
        x->exponent++;
    }
    return (rest != 0) * PMU_WAS_INEXACT | up * PMU_WAS_INCREASED;
}

/* Rounds to a multiple of 2^scale. */
unsigned pmu_real_round_at(struct pmu_real *x, int scale, enum pmu_rounding mode);

/* Rounds to what the format holds, as with all traps off. Only finite numbers change. */
PMU_INLINE unsigned pmu_real_round(struct pmu_real *x, struct pmu_format format,
                                   enum pmu_rounding mode)
{
    int bias = pmu_format_bias(format);

    if (PMU_UNLIKELY(x->kind != PMU_REAL_FINITE))
        return 0;
    if (PMU_UNLIKELY(x->exponent < 1 - bias)) {
        struct pmu_real copy = *x; /* so that the usual case can stay in registers */
        unsigned done = pmu_real_round_at(&copy, 1 - bias - format.fraction_bits, mode);

        *x = copy;
        return done | PMU_WAS_TINY;
    }

    unsigned done = pmu_real_round_digits(x, format, mode);

    if (PMU_LIKELY(x->exponent <= bias))
        return done;
    if (pmu_rounds_up(mode, x->negative, false, 1, 0)) {
        x->kind = PMU_REAL_INFINITE;
        return PMU_WAS_HUGE | PMU_WAS_INEXACT | PMU_WAS_INCREASED;
    }
    x->digits = pmu_wide_mask(format.fraction_bits + 1) << (PMU_REAL_POINT - format.fraction_bits);
    x->exponent = bias;
    return PMU_WAS_HUGE | PMU_WAS_INEXACT;
}

/* Either operand may be an exact product of two doubles. `mode` gives the sign of a zero sum. */
PMU_INLINE struct pmu_real pmu_real_add(struct pmu_real a, struct pmu_real b,
                                        enum pmu_rounding mode)
{
    bool opposed = a.negative != b.negative;

    if (PMU_UNLIKELY(a.kind != PMU_REAL_FINITE || b.kind != PMU_REAL_FINITE)) {
        if (a.kind != b.kind || !opposed)
            return a.kind > b.kind ? a : b;
        return (struct pmu_real){.kind = a.kind == PMU_REAL_ZERO ? PMU_REAL_ZERO : PMU_REAL_INVALID,
                                 .negative = mode == PMU_TO_BELOW};
    }
    if (a.exponent < b.exponent || (a.exponent == b.exponent && a.digits < b.digits)) {
        struct pmu_real larger = b;

        b = a;
        a = larger;
    }

    int gap = (int)pmu_min(a.exponent - b.exponent, PMU_REAL_POINT + 1);
    pmu_wide part = b.digits >> gap;

    part |= part << gap != b.digits;

    pmu_wide sum = opposed ? a.digits - part : a.digits + part;

    return pmu_real_scaled(sum ? a.negative : mode == PMU_TO_BELOW, sum,
                           a.exponent - PMU_REAL_POINT);
}

/* The upper half of the product, with a sticky bit. */
pmu_wide pmu_wide_multiply(pmu_wide a, pmu_wide b);

PMU_INLINE struct pmu_real pmu_real_multiply(struct pmu_real a, struct pmu_real b)
{
    bool negative = a.negative != b.negative;

    if (PMU_UNLIKELY(a.kind != PMU_REAL_FINITE || b.kind != PMU_REAL_FINITE)) {
        bool zero = a.kind == PMU_REAL_ZERO || b.kind == PMU_REAL_ZERO;
        bool infinite = a.kind == PMU_REAL_INFINITE || b.kind == PMU_REAL_INFINITE;

        return (struct pmu_real){.kind = !infinite ? PMU_REAL_ZERO
                                         : zero    ? PMU_REAL_INVALID
                                                   : PMU_REAL_INFINITE,
                                 .negative = negative};
    }

    pmu_wide product = (uint64_t)(a.digits | b.digits) ? pmu_wide_multiply(a.digits, b.digits)
                                                       : (a.digits >> 64) * (b.digits >> 64);

    return pmu_real_scaled(negative, product, a.exponent + b.exponent - 2 * PMU_REAL_POINT + 128);
}

/* These two work out enough digits for `format`. */
struct pmu_real pmu_real_divide(struct pmu_real a, struct pmu_real b, struct pmu_format format);
struct pmu_real pmu_real_root(struct pmu_real a, struct pmu_format format);

/* These two do take NaNs. */
enum pmu_order pmu_real_compare(struct pmu_real a, struct pmu_real b);
/* Out of range it returns PMU_WAS_HUGE alone, and gives the bound with the number's sign. */
unsigned pmu_real_to_integer(struct pmu_real x, int bits, enum pmu_rounding mode, int64_t *integer);

#endif
