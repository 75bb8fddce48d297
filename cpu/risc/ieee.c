#include "cpu/risc/ieee.h"

#include <math.h>

/* A quad's digits and two more, for rounding. Narrower formats have theirs in the upper half. */
enum { QUAD_DIGITS = 116, HALF = 64 };

static bool is_narrow(struct pmu_format format)
{
    return format.fraction_bits < HALF;
}

unsigned pmu_real_round_at(struct pmu_real *x, int scale, enum pmu_rounding mode)
{
    int cut = scale - (x->exponent - PMU_REAL_POINT);
    pmu_wide digits = x->digits;

    if (cut <= 0)
        return 0;
    if (cut > PMU_REAL_POINT + 1) {
        cut = PMU_REAL_POINT + 1;
        digits = 1;
    }

    pmu_wide kept = digits >> cut, rest = digits & pmu_wide_mask(cut);
    bool up = pmu_rounds_up(mode, x->negative, kept & 1, rest, (pmu_wide)1 << (cut - 1));

    *x = pmu_real_scaled(x->negative, kept + up, scale);
    return (rest != 0) * PMU_WAS_INEXACT | up * PMU_WAS_INCREASED;
}

pmu_wide pmu_wide_multiply(pmu_wide a, pmu_wide b)
{
    pmu_wide a_low = (uint64_t)a, b_low = (uint64_t)b, low = a_low * b_low;
    /* It does not overflow, since neither has its top bit set. */
    pmu_wide middle = (a >> HALF) * b_low + a_low * (b >> HALF) + (low >> HALF);

    return ((a >> HALF) * (b >> HALF) + (middle >> HALF)) | ((uint64_t)(middle | low) != 0);
}

static struct pmu_real divide_specials(struct pmu_real a, struct pmu_real b)
{
    return (struct pmu_real){.kind = a.kind == b.kind  ? PMU_REAL_INVALID
                                     : a.kind > b.kind ? PMU_REAL_INFINITE
                                                       : PMU_REAL_ZERO,
                             .negative = a.negative != b.negative};
}

struct pmu_real pmu_real_divide(struct pmu_real a, struct pmu_real b, struct pmu_format format)
{
    pmu_wide quotient = 0, rest = a.digits;
    int places = QUAD_DIGITS;

    if (a.kind != PMU_REAL_FINITE || b.kind != PMU_REAL_FINITE)
        return divide_specials(a, b);
    if (is_narrow(format)) {
        pmu_wide divisor = b.digits >> (HALF - 1);

        quotient = rest / divisor;
        rest -= quotient * divisor;
        places = HALF - 1;
    } else {
        for (int i = 0; i <= places; i++, rest <<= 1) {
            bool fits = rest >= b.digits;

            quotient = quotient << 1 | fits;
            rest -= fits ? b.digits : 0;
        }
    }
    return pmu_real_scaled(a.negative != b.negative, quotient | (rest != 0),
                           a.exponent - b.exponent - places);
}

/* A 64-bit square root with a sticky bit. The host's sqrtl() is only a first guess. */
static uint64_t short_root(pmu_wide square)
{
    uint64_t root = (uint64_t)sqrtl((long double)(uint64_t)(square >> HALF) * 0x1p64L);

    while ((pmu_wide)root * root > square)
        root--;
    while (square - (pmu_wide)root * root > 2 * (pmu_wide)root)
        root++;
    return root | ((pmu_wide)root * root != square);
}

/* The same with QUAD_DIGITS digits, from two of the square's digits at a time. */
static pmu_wide long_root(pmu_wide square)
{
    pmu_wide root = 0, rest = 0;

    for (int i = 0; i < QUAD_DIGITS; i++, square <<= 2) {
        pmu_wide trial = root << 2 | 1;

        rest = rest << 2 | square >> PMU_REAL_POINT;
        root = root << 1 | (rest >= trial);
        rest -= root & 1 ? trial : 0;
    }
    return root | (rest != 0);
}

struct pmu_real pmu_real_root(struct pmu_real a, struct pmu_format format)
{
    if (a.negative && a.kind != PMU_REAL_ZERO)
        return (struct pmu_real){.kind = PMU_REAL_INVALID};
    if (a.kind != PMU_REAL_FINITE)
        return a;

    int odd = a.exponent & 1, exponent = (a.exponent - odd) / 2;
    pmu_wide square = a.digits << odd;

    return is_narrow(format)
               ? pmu_real_scaled(false, short_root(square), exponent - (HALF - 1))
               : pmu_real_scaled(false, long_root(square), exponent - (QUAD_DIGITS - 1));
}

enum pmu_order pmu_real_compare(struct pmu_real a, struct pmu_real b)
{
    bool smaller = a.kind < b.kind;

    if (pmu_real_is_nan(a) || pmu_real_is_nan(b))
        return PMU_UNORDERED;
    if (a.kind == PMU_REAL_ZERO && b.kind == PMU_REAL_ZERO)
        return PMU_EQUAL;
    if (a.negative != b.negative)
        return a.negative ? PMU_LESS : PMU_GREATER;
    if (a.kind == b.kind) {
        if (a.exponent == b.exponent && a.digits == b.digits)
            return PMU_EQUAL;
        smaller = a.exponent == b.exponent ? a.digits < b.digits : a.exponent < b.exponent;
    }
    return smaller != a.negative ? PMU_LESS : PMU_GREATER;
}

unsigned pmu_real_to_integer(struct pmu_real x, int bits, enum pmu_rounding mode, int64_t *integer)
{
    uint64_t bound = PMU_BIT(bits - 1) - !x.negative;
    unsigned done = x.kind == PMU_REAL_FINITE ? pmu_real_round_at(&x, 0, mode) : 0;
    bool fits = x.kind <= PMU_REAL_FINITE && x.exponent < bits;
    uint64_t magnitude = fits ? x.digits >> (PMU_REAL_POINT - x.exponent) : 0;

    if (!fits || magnitude > bound) {
        magnitude = bound;
        done = PMU_WAS_HUGE;
    }
    *integer = (int64_t)(x.negative ? -magnitude : magnitude);
    return done;
}
