/*
 * A fast path for the usual case of cpu/risc/ieee.h: rounding to nearest, among normal numbers and
 * zeros. The host computes the result, which IEEE 754 fixes to the bit. Which way it rounded comes
 * from the remainder, which is small enough to be worked out modulo a word or two.
 */
#ifndef CPU_RISC_QUICK_H
#define CPU_RISC_QUICK_H

#include <math.h>
#include <string.h>

#include "cpu/risc/ieee.h"

/* `value` is a NaN if this was not the usual case. */
struct pmu_quick {
    double value;
    bool inexact, increased;
};

enum { PMU_QUICK_FRACTION = 52, PMU_QUICK_BIAS = 1023 };

PMU_INLINE uint64_t pmu_double_bits(double x)
{
    uint64_t bits;

    memcpy(&bits, &x, sizeof bits);
    return bits;
}

PMU_INLINE double pmu_double_of(uint64_t bits)
{
    double x;

    memcpy(&x, &bits, sizeof x);
    return x;
}

PMU_INLINE int pmu_quick_exponent(double x)
{
    return (int)pmu_bits(pmu_double_bits(x), PMU_QUICK_FRACTION, 11) - PMU_QUICK_BIAS;
}

PMU_INLINE uint64_t pmu_quick_digits(double x)
{
    return pmu_bits(pmu_double_bits(x), 0, PMU_QUICK_FRACTION) | PMU_BIT(PMU_QUICK_FRACTION);
}

/* Whether x is normal, with a margin that keeps its rounding and a sum's remainder so too. */
PMU_INLINE bool pmu_quick_fits(double x, struct pmu_format format)
{
    int bound = pmu_format_bias(format) - 2;

    return (unsigned)(pmu_quick_exponent(x) + bound) <= 2U * bound;
}

/* `rest` has the sign of the exact magnitude minus that of `value`. */
PMU_INLINE struct pmu_quick pmu_quick_of(double value, int64_t rest, bool holds)
{
    return (struct pmu_quick){holds && value != 0 ? value : NAN, rest != 0, rest < 0};
}

PMU_INLINE struct pmu_quick pmu_quick_add(double a, double b)
{
    double sum = a + b, from_b = sum - a, rest = (a - (sum - from_b)) + (b - from_b);

    return (struct pmu_quick){isfinite(rest) ? sum : NAN, rest != 0,
                              (rest != 0) & ((pmu_double_bits(rest) ^ pmu_double_bits(sum)) >> 63)};
}

/* The left shift that puts x's digits in the units of the product of a's digits and b's. */
PMU_INLINE int pmu_quick_shift(double x, double a, double b)
{
    return pmu_quick_exponent(x) - pmu_quick_exponent(a) - pmu_quick_exponent(b) +
           PMU_QUICK_FRACTION;
}

/* a * b - x, where x is within a few units in the last place of the product. */
PMU_INLINE int64_t pmu_quick_rest(double a, double b, double x)
{
    return (int64_t)(pmu_quick_digits(a) * pmu_quick_digits(b) -
                     (pmu_quick_digits(x) << (pmu_quick_shift(x, a, b) & 63)));
}

PMU_INLINE bool pmu_quick_both_fit(double a, double b)
{
    return pmu_quick_fits(a, PMU_DOUBLE) && pmu_quick_fits(b, PMU_DOUBLE);
}

PMU_INLINE struct pmu_quick pmu_quick_multiply(double a, double b)
{
    if (a == 0 || b == 0)
        return (struct pmu_quick){.value = a * b};
    return pmu_quick_of(a * b, pmu_quick_rest(a, b, a * b), pmu_quick_both_fit(a, b));
}

PMU_INLINE struct pmu_quick pmu_quick_divide(double a, double b)
{
    if (a == 0)
        return (struct pmu_quick){.value = a / b};
    return pmu_quick_of(a / b, ~pmu_quick_rest(a / b, b, a) + UINT64_C(1),
                        pmu_quick_both_fit(a, b));
}

PMU_INLINE pmu_wide pmu_quick_signed(pmu_wide magnitude, bool negative)
{
    return (magnitude ^ -(pmu_wide)negative) + negative;
}

/* a * b + c. */
PMU_INLINE struct pmu_quick pmu_quick_multiply_add(double a, double b, double c)
{
    double sum = fma(a, b, c);
    unsigned of_c = pmu_quick_shift(c, a, b), of_sum = pmu_quick_shift(sum, a, b);

    if (a == 0 || b == 0)
        return (struct pmu_quick){.value = sum};
    if (c == 0)
        return pmu_quick_multiply(a, b);
    if (!pmu_quick_both_fit(a, b) || !pmu_quick_fits(c, PMU_DOUBLE) || of_c > PMU_REAL_POINT ||
        of_sum > PMU_REAL_POINT || sum == 0)
        return (struct pmu_quick){.value = NAN};

    pmu_wide product = (pmu_wide)pmu_quick_digits(a) * pmu_quick_digits(b);
    pmu_wide rest = pmu_quick_signed(product, ((a < 0) != (b < 0)) != (sum < 0)) +
                    pmu_quick_signed((pmu_wide)pmu_quick_digits(c) << of_c, (c < 0) != (sum < 0)) -
                    ((pmu_wide)pmu_quick_digits(sum) << of_sum);

    return (struct pmu_quick){sum, rest != 0, rest >> 127};
}

/* Rounds toward zero. False if the result is no 32-bit integer. */
PMU_INLINE bool pmu_quick_truncate(double x, int64_t *integer, unsigned *done)
{
    if (!(fabs(x) < INT32_MAX))
        return false;
    *integer = (int64_t)x;
    *done = ((double)*integer != x) * PMU_WAS_INEXACT;
    return true;
}

/* Rounds to a single or a double. False outside the usual case, or if rounding twice could err. */
PMU_INLINE bool pmu_quick_round(struct pmu_quick *x, struct pmu_format format)
{
    uint64_t step = PMU_BIT(PMU_QUICK_FRACTION - format.fraction_bits);
    uint64_t cut = pmu_double_bits(x->value) % step;

    if (!pmu_quick_fits(x->value, format))
        return x->value == 0;
    if (step == 1)
        return true;
    if (cut == step / 2 && x->inexact)
        return false;

    double single = (float)x->value;

    x->increased = (fabs(single) > fabs(x->value)) | (!cut & x->increased);
    x->inexact |= cut != 0;
    x->value = single;
    return true;
}

#endif
