/*
 * Calls libm's functions on edge and random values in each rounding mode, and writes a record of
 * each call. The argument is the number of random values.
 */
#define _GNU_SOURCE
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A number in x87's format, which holds all three types exactly. */
struct number {
    uint64_t significand;
    uint16_t exponent;
} __attribute__((packed));

struct record {
    char name[20];
    uint8_t mode, flags;
    struct number result, x, y;
} __attribute__((packed));

/* clang-format off */
#define OF_X(F) \
    F(acos) F(acosh) F(asin) F(asinh) F(atan) F(atanh) F(cbrt) F(ceil) F(cos) F(cosh) F(erf) \
    F(erfc) F(exp) F(exp10) F(exp2) F(expm1) F(floor) F(ilogb) F(j0) F(j1) F(lgamma) F(llrint) \
    F(llround) F(log) F(log10) F(log1p) F(log2) F(logb) F(nearbyint) F(rint) F(round) \
    F(roundeven) F(significand) F(sin) F(sinh) F(sqrt) F(tan) F(tanh) F(tgamma) F(trunc) F(y0) F(y1)
#define OF_X_AND_Y(F) \
    F(atan2) F(fdim) F(fmax) F(fmin) F(fmod) F(hypot) F(nextafter) F(pow) F(remainder) F(scalb)
/* clang-format on */

#define WRAP(name, type, ...)                                    \
    static long double call_##name(long double a, long double b) \
    {                                                            \
        volatile type x = a, y = b;                              \
                                                                 \
        feclearexcept(FE_ALL_EXCEPT);                            \
        return name(__VA_ARGS__);                                \
    }
#define WRAP_ALL(name, ...)           \
    WRAP(name##f, float, __VA_ARGS__) \
    WRAP(name, double, __VA_ARGS__) WRAP(name##l, long double, __VA_ARGS__)
#define WRAP_X(name) WRAP_ALL(name, x)
#define WRAP_X_AND_Y(name) WRAP_ALL(name, x, y)
#define ROWS(name)                                                                              \
    {#name " float", call_##name##f, FLT_MAX_EXP}, {#name " double", call_##name, DBL_MAX_EXP}, \
        {#name " long", call_##name##l, LDBL_MAX_EXP},

OF_X(WRAP_X)
OF_X_AND_Y(WRAP_X_AND_Y)
WRAP_ALL(fma, x, y, x)

static const struct function {
    const char *name;
    long double (*call)(long double, long double);
    int most_exponent;
} functions[] = {OF_X(ROWS) OF_X_AND_Y(ROWS) ROWS(fma)};

/* clang-format off */
static const long double edges[] = {
    0, 0.5, 1, 2, 2.5, 10, M_PI_2l, 0x1p63, INFINITY, NAN,
    FLT_TRUE_MIN, FLT_MIN, FLT_MAX, DBL_TRUE_MIN, DBL_MIN, DBL_MAX, LDBL_TRUE_MIN, LDBL_MIN, LDBL_MAX,
};
/* clang-format on */

enum { SIGNED_EDGES = 2 * sizeof edges / sizeof *edges };

static uint64_t next(void)
{
    static uint64_t state = 1;

    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static long double edge(unsigned index)
{
    return index % 2 ? -edges[index / 2] : edges[index / 2];
}

/* Most are near 1, where most functions have a result. */
static long double any(const struct function *function)
{
    int range = next() % 4 ? 5 : function->most_exponent - 1;
    struct number number = {next() | 1UL << 63, LDBL_MAX_EXP - 1 - range + next() % (2 * range)};
    long double value = 0;

    memcpy(&value, &number, sizeof number);
    return next() % 4 ? value : -value;
}

static void try(const struct function *function, long double x, long double y)
{
    static const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
    struct record record = {0};

    strncpy(record.name, function->name, sizeof record.name);
    memcpy(&record.x, &x, sizeof record.x);
    memcpy(&record.y, &y, sizeof record.y);
    for (; record.mode < sizeof modes / sizeof *modes; record.mode++) {
        fesetround(modes[record.mode]);

        long double result = function->call(x, y);
        record.flags = fetestexcept(FE_ALL_EXCEPT);
        memcpy(&record.result, &result, sizeof record.result);
        fwrite(&record, sizeof record, 1, stdout);
    }
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        for (unsigned n = 0; n < SIGNED_EDGES; n++)
            try(&functions[i], edge(n), edge(next() % SIGNED_EDGES));
        for (int n = atoi(argv[1]); n; n--) {
            long double x = any(&functions[i]);

            try(&functions[i], x, n % 8 ? any(&functions[i]) : edge(next() % SIGNED_EDGES));
        }
    }
}
