/*
 * PowerPC's floating point, as the Programming Environments Manual has it. The engine rounds
 * singles twice, and gets much of FPSCR wrong. Like the emulation that Linux runs on an 8xx, this
 * ignores reserved fields, which the C library counts on, and traps whenever FEX is set.
 */
#include "cpu/ppc/float.h"

#include "cpu/risc/quick.h"

/* Extended opcodes: of five bits from FDIV on, and of ten below it. */
enum { FDIV = 18, FSUB = 20, FADD, FSQRT, FSEL, FRES, FMUL, FRSQRTE };
enum { FMSUB = 28, FMADD, FNMSUB, FNMADD };
enum { FCMPU = 0, FRSP = 12, FCTIW = 14, FCTIWZ, FCMPO = 32 };

PMU_INLINE struct pmu_real operand(struct pmu_ppc_env *env, uint32_t word, unsigned field)
{
    return pmu_real_unpack(*fpr(env, word, field), PMU_DOUBLE);
}

PMU_INLINE uint32_t class_of(struct pmu_real x, bool subnormal)
{
    uint32_t side = x.negative ? LESS : GREATER;

    if (PMU_LIKELY(x.kind == PMU_REAL_FINITE))
        return side | (subnormal ? CLASS : 0);
    if (x.kind == PMU_REAL_ZERO)
        return EQUAL | (x.negative ? CLASS : 0);
    return UNORDERED | (x.kind == PMU_REAL_INFINITE ? side : CLASS);
}

PMU_INLINE void record_rounding(struct pmu_ppc_env *env, unsigned done)
{
    env->fpscr = (env->fpscr & ~(FR | FI)) | (done & PMU_WAS_INCREASED ? FR : 0) |
                 (done & PMU_WAS_INEXACT ? FI : 0);
    raise_exceptions(env, done & PMU_WAS_INEXACT ? XX : 0);
}

/* Delivers a result that needs no rounding. An enabled exception keeps it from being written. */
static void deliver_special(struct pmu_ppc_env *env, uint32_t word, struct pmu_real x, bool single,
                            uint32_t exceptions)
{
    record_rounding(env, 0);
    raise_exceptions(env, exceptions);
    if (enabled(env, exceptions & INVALIDS ? VX : exceptions))
        return;
    if (x.kind == PMU_REAL_INVALID)
        x = (struct pmu_real){.kind = PMU_REAL_QUIET};
    if (single)
        x = pmu_real_unpack(pmu_real_pack(x, PMU_SINGLE), PMU_SINGLE);
    *fpr(env, word, FRT) = pmu_real_pack(x, PMU_DOUBLE);
    env->fpscr = (env->fpscr & ~FPRF) | class_of(x, false);
}

/* With its trap enabled, a result out of range is scaled back by three quarters of the range. */
static unsigned round_for_handler(struct pmu_real *x, struct pmu_format format,
                                  enum pmu_rounding mode, bool overflowed)
{
    int scale = 3 << (format.exponent_bits - 2);
    unsigned done = pmu_real_round_digits(x, format, mode);

    x->exponent += overflowed ? -scale : scale;
    /* Operands that were no singles can leave even a double's range. The result is undefined. */
    return done | pmu_real_round(x, PMU_DOUBLE, mode);
}

PMU_INLINE void deliver(struct pmu_ppc_env *env, uint32_t word, struct pmu_real exact,
                        struct pmu_format format, bool negated)
{
    struct pmu_real x = exact;
    unsigned done = pmu_real_round(&x, format, env->fpscr & ROUNDING);
    bool subnormal = false;

    if (PMU_UNLIKELY(done & (PMU_WAS_TINY | PMU_WAS_HUGE))) {
        uint32_t exception = done & PMU_WAS_TINY ? UX : OX;

        if (enabled(env, exception) || done & PMU_WAS_INEXACT)
            raise_exceptions(env, exception);
        subnormal = !enabled(env, exception) && x.exponent < 1 - pmu_format_bias(format);
        if (enabled(env, exception)) {
            struct pmu_real scaled = exact;

            done = round_for_handler(&scaled, format, env->fpscr & ROUNDING, exception == OX);
            x = scaled;
        }
    }
    x.negative ^= negated;
    *fpr(env, word, FRT) = pmu_real_pack(x, PMU_DOUBLE);
    env->fpscr = (env->fpscr & ~FPRF) | class_of(x, subnormal);
    record_rounding(env, done);
}

static bool is_infinity_times_zero(struct pmu_real a, struct pmu_real c)
{
    return !pmu_real_is_nan(a) && !pmu_real_is_nan(c) &&
           pmu_real_multiply(a, c).kind == PMU_REAL_INVALID;
}

PMU_INLINE bool uses_a(unsigned opcode)
{
    return opcode != FSQRT && opcode != FRES && opcode != FRSQRTE && opcode != FRSP;
}

PMU_INLINE bool uses_c(unsigned opcode)
{
    return opcode == FMUL || opcode >= FMSUB;
}

PMU_INLINE bool subtracts(unsigned opcode)
{
    return opcode == FSUB || opcode == FMSUB || opcode == FNMSUB;
}

PMU_INLINE bool is_single(uint32_t word, unsigned opcode)
{
    return word >> 26 == SINGLES || opcode == FRSP;
}

/* The result is the first NaN among the operands. */
static void deliver_nan(struct pmu_ppc_env *env, uint32_t word, unsigned opcode, bool single)
{
    const struct pmu_real none = {0};
    struct pmu_real a = uses_a(opcode) ? operand(env, word, FRA) : none;
    struct pmu_real b = opcode != FMUL ? operand(env, word, FRB) : none;
    struct pmu_real c = uses_c(opcode) ? operand(env, word, FRC) : none;
    bool signals = pmu_max(a.kind, pmu_max(b.kind, c.kind)) == PMU_REAL_SIGNALING;

    deliver_special(env, word,
                    pmu_real_is_nan(a)   ? a
                    : pmu_real_is_nan(b) ? b
                                         : c,
                    single,
                    (signals ? VXSNAN : 0) |
                        (uses_c(opcode) && is_infinity_times_zero(a, c) ? VXIMZ : 0));
}

static void deliver_invalid(struct pmu_ppc_env *env, uint32_t word, unsigned opcode)
{
    struct pmu_real a = operand(env, word, FRA);
    uint32_t reason = VXISI;

    if (opcode == FDIV)
        reason = a.kind == PMU_REAL_ZERO ? VXZDZ : VXIDI;
    else if (!uses_a(opcode))
        reason = VXSQRT;
    else if (uses_c(opcode) && is_infinity_times_zero(a, operand(env, word, FRC)))
        reason = VXIMZ;
    deliver_special(env, word, (struct pmu_real){.kind = PMU_REAL_INVALID}, false, reason);
}

/* For FRES and FRSQRTE, whose estimates are as exact as a division here. */
static struct pmu_real reciprocal(struct pmu_real x, bool of_root, enum pmu_rounding mode)
{
    if (of_root) {
        x = pmu_real_root(x, PMU_DOUBLE);
        pmu_real_round(&x, PMU_DOUBLE, mode);
    }
    return x.kind == PMU_REAL_INVALID
               ? x
               : pmu_real_divide(pmu_real_scaled(false, 1, 0), x, PMU_DOUBLE);
}

PMU_INLINE struct pmu_real compute(unsigned opcode, struct pmu_real a, struct pmu_real b,
                                   struct pmu_real c, enum pmu_rounding mode)
{
    b.negative ^= subtracts(opcode);
    switch (opcode) {
    case FRSP:
        return b;
    case FDIV:
        return pmu_real_divide(a, b, PMU_DOUBLE);
    case FSQRT:
        return pmu_real_root(b, PMU_DOUBLE);
    case FRES:
    case FRSQRTE:
        return reciprocal(b, opcode == FRSQRTE, mode);
    case FMUL:
        return pmu_real_multiply(a, c);
    default:
        return pmu_real_add(uses_c(opcode) ? pmu_real_multiply(a, c) : a, b, mode);
    }
}

static __attribute__((noinline)) void arithmetic(struct pmu_ppc_env *env, uint32_t word,
                                                 unsigned opcode)
{
    const struct pmu_real one = pmu_real_scaled(false, 1, 0);
    struct pmu_real a = uses_a(opcode) ? operand(env, word, FRA) : one;
    struct pmu_real b = opcode != FMUL ? operand(env, word, FRB) : one;
    struct pmu_real c = uses_c(opcode) ? operand(env, word, FRC) : one;
    bool single = is_single(word, opcode);
    bool estimates = opcode == FRES || opcode == FRSQRTE;

    if (PMU_UNLIKELY(pmu_real_is_nan(a) || pmu_real_is_nan(b) || pmu_real_is_nan(c))) {
        deliver_nan(env, word, opcode, single);
        return;
    }

    struct pmu_real x = compute(opcode, a, b, c, env->fpscr & ROUNDING);

    if (PMU_UNLIKELY(x.kind == PMU_REAL_INVALID))
        deliver_invalid(env, word, opcode);
    else if ((opcode == FDIV || estimates) && a.kind == PMU_REAL_FINITE && b.kind == PMU_REAL_ZERO)
        deliver_special(env, word, x, single, ZX);
    else if (single)
        deliver(env, word, x, PMU_SINGLE, opcode >= FNMSUB);
    else
        deliver(env, word, x, PMU_DOUBLE, opcode >= FNMSUB);
}

/* The fast path. False if it does not apply. */
PMU_INLINE bool quickly(struct pmu_ppc_env *env, uint32_t word, unsigned opcode)
{
    double a = pmu_double_of(*fpr(env, word, FRA)), c = pmu_double_of(*fpr(env, word, FRC));
    double b = pmu_double_of(*fpr(env, word, FRB) ^ (uint64_t)subtracts(opcode) << 63);
    struct pmu_quick x = opcode >= FMSUB  ? pmu_quick_multiply_add(a, c, b)
                         : opcode == FMUL ? pmu_quick_multiply(a, c)
                         : opcode == FDIV ? pmu_quick_divide(a, b)
                         : opcode == FRSP ? (struct pmu_quick){.value = b}
                                          : pmu_quick_add(a, b);

    if (opcode == FSQRT || (env->fpscr & ROUNDING) != PMU_TO_NEAREST ||
        !(is_single(word, opcode) ? pmu_quick_round(&x, PMU_SINGLE)
                                  : pmu_quick_round(&x, PMU_DOUBLE)))
        return false;

    uint64_t result = pmu_double_bits(x.value) ^ (uint64_t)(opcode >= FNMSUB) << 63;

    *fpr(env, word, FRT) = result;
    env->fpscr = (env->fpscr & ~FPRF) | (x.value == 0 ? EQUAL | (result >> 63) * CLASS
                                                      : (uint64_t)GREATER << (result >> 63));
    record_rounding(env, x.inexact * PMU_WAS_INEXACT | x.increased * PMU_WAS_INCREASED);
    return true;
}

/* One routine for each opcode, so that the compiler leaves out what it does not need. */
#define ARITHMETIC(name, opcode)                                            \
    static void name(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc) \
    {                                                                       \
        if (!quickly(cpu->env, word, opcode))                               \
            arithmetic(cpu->env, word, opcode);                             \
        finish(cpu, word, host_pc);                                         \
    }

ARITHMETIC(add, FADD)
ARITHMETIC(subtract, FSUB)
ARITHMETIC(multiply, FMUL)
ARITHMETIC(divide, FDIV)
ARITHMETIC(multiply_add, FMSUB | pmu_bits(word, 1, 2))
ARITHMETIC(round_to_single, FRSP)
ARITHMETIC(root, FSQRT)

/* An estimate does not count as inexact. */
static void estimate(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    struct pmu_ppc_env *env = cpu->env;
    uint32_t before = env->fpscr;

    arithmetic(env, word, pmu_bits(word, 1, 5) == FRES ? FRES : FRSQRTE);

    uint32_t raised = env->fpscr & STICKY & ~XX;

    env->fpscr = (env->fpscr & ~(FX | STICKY)) | (before & (FX | STICKY));
    raise_exceptions(env, raised);
    finish(cpu, word, host_pc);
}

/* The upper half of the result and FPRF are undefined. */
static void convert(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    struct pmu_ppc_env *env = cpu->env;
    struct pmu_real b = operand(env, word, FRB);
    enum pmu_rounding mode = pmu_bits(word, 1, 10) == FCTIWZ ? PMU_TO_ZERO : env->fpscr & ROUNDING;
    int64_t integer;
    unsigned done;

    b.negative |= pmu_real_is_nan(b);
    if (mode != PMU_TO_ZERO ||
        !pmu_quick_truncate(pmu_double_of(*fpr(env, word, FRB)), &integer, &done))
        done = pmu_real_to_integer(b, 32, mode, &integer);
    record_rounding(env, done);
    if (done & PMU_WAS_HUGE)
        raise_exceptions(env, VXCVI | (b.kind == PMU_REAL_SIGNALING ? VXSNAN : 0));
    if (!(done & PMU_WAS_HUGE) || !enabled(env, VX))
        *fpr(env, word, FRT) = integer;
    finish(cpu, word, host_pc);
}

static void compare(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    static const uint32_t codes[] = {EQUAL, LESS, GREATER, UNORDERED};
    struct pmu_ppc_env *env = cpu->env;
    struct pmu_real a = operand(env, word, FRA), b = operand(env, word, FRB);
    uint32_t code = codes[pmu_real_compare(a, b)];
    bool signals = a.kind == PMU_REAL_SIGNALING || b.kind == PMU_REAL_SIGNALING;

    env->cr[pmu_bits(word, FRT + 2, 3)] = code / UNORDERED;
    env->fpscr = (env->fpscr & ~FPCC) | code;
    if (signals)
        raise_exceptions(env, VXSNAN);
    if (code == UNORDERED && pmu_bits(word, 1, 10) == FCMPO && !(signals && enabled(env, VX)))
        raise_exceptions(env, VXVC);
    finish(cpu, word & ~RECORDS, host_pc);
}

static pmu_risc_routine *routine_by_ten_bits(uint32_t word)
{
    switch (pmu_bits(word, 1, 10)) {
    case FCMPU:
    case FCMPO:
        return compare;
    case FRSP:
        return round_to_single;
    case FCTIW:
    case FCTIWZ:
        return convert;
    default:
        return pmu_ppc_fpscr_routine(word);
    }
}

pmu_risc_routine *pmu_ppc_float_routine(uint32_t word)
{
    static pmu_risc_routine *const by_five_bits[32] = {
        [FDIV] = divide,        [FSUB] = subtract,       [FADD] = add,
        [FSQRT] = root,         [FMUL] = multiply,       [FMSUB] = multiply_add,
        [FMADD] = multiply_add, [FNMSUB] = multiply_add, [FNMADD] = multiply_add,
    };
    unsigned primary = word >> 26, opcode = pmu_bits(word, 1, 5);

    if (primary != SINGLES && primary != DOUBLES)
        return NULL;
    if (opcode == (primary == SINGLES ? FRES : FRSQRTE))
        return estimate;
    if (opcode >= FDIV)
        return by_five_bits[opcode];
    return primary == DOUBLES ? routine_by_ten_bits(word) : NULL;
}
