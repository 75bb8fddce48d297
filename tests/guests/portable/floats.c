/* What a C program sees of floating point. It prints each claim that fails. */
#define _GNU_SOURCE
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#define CHECK(claim) ((claim) ? 0 : printf("line %d: %s\n", __LINE__, #claim))

static volatile double zero = 0, one = 1, three = 3, huge = DBL_MAX, tiny = DBL_MIN, result;

enum { ORDER = 6 };

/* By elimination, with so many values live at once that the compiler needs every register. */
static __attribute__((noinline)) double determinant(const volatile double from[ORDER][ORDER])
{
    double m[ORDER][ORDER], product = 1;

#pragma GCC unroll 36
    for (int n = 0; n < ORDER * ORDER; n++)
        m[n / ORDER][n % ORDER] = from[n / ORDER][n % ORDER];
#pragma GCC unroll 6
    for (int k = 0; k < ORDER; k++) {
#pragma GCC unroll 36
        for (int n = ORDER * ORDER - 1; n >= 0; n--)
            if (n / ORDER > k && n % ORDER > k)
                m[n / ORDER][n % ORDER] -= m[n / ORDER][k] * m[k][n % ORDER] / m[k][k];
        product *= m[k][k];
    }
    return product;
}

/* Vandermonde's matrix of 0 to 5, whose determinant is a product of factorials. */
static void check_registers(void)
{
    static volatile double matrix[ORDER][ORDER];

    for (int i = 0; i < ORDER; i++)
        for (int j = 0; j < ORDER; j++)
            matrix[i][j] = j ? matrix[i][j - 1] * i : 1;
    CHECK(determinant(matrix) == 1 * 2 * 6 * 24 * 120);
}

/* libm saves and restores the mode around its own work. */
static void check_rounding(void)
{
    static const struct {
        int mode;
        long of_high, of_low, of_negative;
        double third;
    } modes[] = {
        {FE_UPWARD, 3, 3, -2, 0x1.5555555555556p-2},
        {FE_DOWNWARD, 2, 2, -3, 0x1.5555555555555p-2},
        {FE_TOWARDZERO, 2, 2, -2, 0x1.5555555555555p-2},
        {FE_TONEAREST, 3, 2, -3, 0x1.5555555555555p-2},
    };
    static volatile double high = 2.7, low = 2.2, negative = -2.7;

    for (unsigned i = 0; i < sizeof modes / sizeof *modes; i++) {
        fesetround(modes[i].mode);
        result = sin(high) + exp(low);
        CHECK(fegetround() == modes[i].mode);
        CHECK(lrint(high) == modes[i].of_high);
        CHECK(lrint(low) == modes[i].of_low);
        CHECK(lrint(negative) == modes[i].of_negative);
        CHECK(one / three == modes[i].third);
    }
}

static const struct {
    volatile double *dividend, *divisor;
    int exception, others, code;
} divisions[] = {
    {&one, &zero, FE_DIVBYZERO, 0, FPE_FLTDIV},
    {&zero, &zero, FE_INVALID, 0, FPE_FLTINV},
    {&huge, &tiny, FE_OVERFLOW, FE_INEXACT, FPE_FLTOVF},
    {&tiny, &huge, FE_UNDERFLOW, FE_INEXACT, FPE_FLTUND},
    {&one, &three, FE_INEXACT, 0, FPE_FLTRES},
};

static void check_flags(unsigned i)
{
    feclearexcept(FE_ALL_EXCEPT);
    result = one / one;
    CHECK(!fetestexcept(FE_ALL_EXCEPT));
    result = *divisions[i].dividend / *divisions[i].divisor;
    CHECK(fetestexcept(FE_ALL_EXCEPT) == (divisions[i].exception | divisions[i].others));
    feclearexcept(FE_ALL_EXCEPT);
    feraiseexcept(divisions[i].exception);
    CHECK(fetestexcept(divisions[i].exception));
}

static sigjmp_buf back;

static void caught(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    result = one + one;
    siglongjmp(back, info->si_code);
}

static void check_trap(unsigned i)
{
    fesetenv(FE_DFL_ENV);
#ifdef __aarch64__
    CHECK(feenableexcept(divisions[i].exception) == -1); /* the part has no traps */
#else
    int code = sigsetjmp(back, 1);

    if (!code) {
        CHECK(feenableexcept(divisions[i].exception) == 0);
        result = *divisions[i].dividend / *divisions[i].divisor;
    }
    fesetenv(FE_DFL_ENV);
    CHECK(code == divisions[i].code);
#endif
}

int main(void)
{
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = caught, .sa_flags = SA_SIGINFO}, NULL);
    check_registers();
    check_rounding();
    for (unsigned i = 0; i < sizeof divisions / sizeof *divisions; i++) {
        check_flags(i);
        check_trap(i);
    }
    return puts("done") < 0;
}
