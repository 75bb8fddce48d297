/*
 * The x87's logarithms, powers and trigonometry, whose last bit differs between vendors. The host
 * runs the instruction for what all agree on: the stack, bad operands, zeros and infinities. Any
 * other result is then replaced by one that was worked out in 113 bits.
 */
#include <math.h>

#include "cpu/x86/internal.h"

typedef __float128 quad;

/* The C library has these whichever compiler is used, but declares them only for GCC. */
#define LIBM(name, ...) quad quad_##name(__VA_ARGS__) __asm__(#name "f128")
LIBM(expm1, quad);
LIBM(log2, quad);
LIBM(log1p, quad);
LIBM(atan2, quad, quad);
LIBM(sin, quad);
LIBM(cos, quad);
LIBM(remquo, quad, quad, int *);

enum { UNDERFLOW = 1 << 4, INEXACT = 1 << 5, FULL_PRECISION = 3 << 8 };

#define LN_2 ((quad)0xb17217f7d1cf79abp-64L + (quad)0xc9e3b39803f2f6afp-128L)
/* Half of the 66-bit pi by which the x87 reduces angles. Intel SDM 1, 8.3.8. */
#define RIGHT_ANGLE ((quad)0xc90fdaa22168c234p-63L + (quad)0x3p-65L)

/* A value times a power of two, as a result may lie far outside the range of any type. */
struct scaled {
    quad value;
    int exponent;
};

/* Near 0 each function is linear, so a tiny operand can be scaled up, and its result down. */
static struct scaled enlarged(long double x, int unit_exponent)
{
    enum { TINY = -200 };
    int exponent = ilogbl(x) - unit_exponent - TINY;

    return exponent < 0 ? (struct scaled){scalbnl(x, -exponent), exponent} : (struct scaled){x, 0};
}

static struct scaled times(long double factor, quad value, int exponent)
{
    int more;
    long double fraction = frexpl(factor, &more);

    return (struct scaled){fraction * value, exponent + more};
}

static quad sine(quad angle, int right_angles)
{
    int turns;
    quad rest = quad_remquo(angle, RIGHT_ANGLE, &turns);

    turns += right_angles;
    return (turns & 1 ? quad_cos(rest) : quad_sin(rest)) * (turns & 2 ? -1 : 1);
}

/* Outside their domains, F2XM1 and FYL2XP1 give back the operand, as on Intel's parts. */
static struct scaled evaluate(enum x87_function function, long double x, long double y)
{
    struct scaled operand = function == FPATAN ? enlarged(y, ilogbl(x)) : enlarged(x, 0);

    switch (function) {
    case F2XM1:
        operand.value = fabsl(x) > 1 ? x : quad_expm1(operand.value * LN_2);
        return operand;
    case FYL2X:
        return times(y, quad_log2(x), 0);
    case FYL2XP1:
        return x <= -1 ? (struct scaled){x, 0}
                       : times(y, quad_log1p(operand.value) / LN_2, operand.exponent);
    case FPATAN:
        return (struct scaled){quad_atan2(operand.value, x), x > 0 ? operand.exponent : 0};
    case FCOS:
        return (struct scaled){sine(x, 1), 0};
    default:
        operand.value = sine(operand.value, 0) / (function == FPTAN ? sine(x, 1) : 1);
        return operand;
    }
}

static long double register_value(const struct x87_image *x87, unsigned i)
{
    long double value = 0;

    memcpy(&value, x87->stack[i], X87_REGISTER_BYTES);
    /* The C library misreads a pseudo-denormal, which any arithmetic turns into a normal number. */
    return value + 0;
}

/* Lets the x87 round a result as the guest wants. Returns the flags that this raises. */
static uint16_t round_into(uint8_t *reg, struct scaled result, uint16_t control)
{
    long double high = result.value, low = result.value - high, scale = result.exponent;
    uint16_t masked = control | FULL_PRECISION | X87_EXCEPTIONS, summed, status;

    /* A remainder this small is our own rounding error in a result that is exact. */
    if (fabsl(low) < fabsl(high) * 0x1p-105L)
        low = 0;
    control |= INEXACT | X87_DENORMAL;
    __asm__ volatile(
        "fnclex; fldcw %[masked]; fldt %[scale]; fldt %[high]; fldt %[low]; faddp;"
        "fnstsw %[summed]; fnclex; fldcw %[control]; fscale; fnstsw %[status]; fnclex;"
        "fstpt %[high]; fninit"
        : [high] "+m"(high), [summed] "=m"(summed), [status] "=m"(status)
        : [low] "m"(low), [scale] "m"(scale), [masked] "m"(masked), [control] "m"(control));
    memcpy(reg, &high, X87_REGISTER_BYTES);
    return (status & X87_EXCEPTIONS & ~X87_DENORMAL) | INEXACT |
           (isnormal(high) || isinf(high) ? 0 : UNDERFLOW) |
           ((status & INEXACT ? status : summed) & X87_ROUNDED_UP);
}

static void run_on_host(enum x87_function function)
{
#define RUN(name)                \
    case name:                   \
        __asm__ volatile(#name); \
        break
    switch (function) {
        RUN(F2XM1);
        RUN(FYL2X);
        RUN(FPTAN);
        RUN(FPATAN);
        RUN(FYL2XP1);
        RUN(FSINCOS);
        RUN(FSIN);
        RUN(FCOS);
    default:
        break;
    }
#undef RUN
}

static bool is_ordinary(long double value)
{
    return isfinite(value) && value != 0;
}

/* Whether the host went on to compute something that depends on its vendor. */
static bool has_computed(enum x87_function function, const struct x87_image *after, long double x,
                         long double y)
{
    bool binary = function == FYL2X || function == FYL2XP1 || function == FPATAN;

    if (after->status & (X87_INVALID | X87_ZERO_DIVIDE | (X87_DENORMAL & ~after->control)) ||
        !is_ordinary(x))
        return false;
    if (binary)
        return is_ordinary(y) && !(function == FYL2X && x == 1);
    return function == F2XM1 || !(after->status & X87_OUT_OF_RANGE);
}

void pmu_x86_transcendental(struct pmu_cpu *cpu, const struct x86_call *call)
{
    struct x86_fpu *fpu = x86_fpu(cpu);
    struct x87_image *x87 = &fpu->x87;
    enum x87_function function = call->modrm;

    pmu_x86_return_fpu(cpu);

    struct x87_image before = *x87;
    x87->status &= ~X87_EXCEPTIONS;
    pmu_x86_load_x87(fpu);
    run_on_host(function);
    pmu_x86_save_x87(fpu);

    uint16_t status = x87->status;
    long double x = register_value(&before, 0), y = register_value(&before, 1);
    if (has_computed(function, x87, x, y)) {
        bool pushed = function == FPTAN || function == FSINCOS;

        status &= ~(X87_ROUNDED_UP | (X87_EXCEPTIONS & ~X87_DENORMAL));
        status |= round_into(x87->stack[pushed], evaluate(function, x, y), x87->control);
        if (function == FSINCOS)
            status = (status & ~X87_ROUNDED_UP) |
                     round_into(x87->stack[0], evaluate(FCOS, x, y), x87->control);
    }
    pmu_x86_set_x87_words(fpu, x87->control, status | (before.status & X87_EXCEPTIONS));
}
