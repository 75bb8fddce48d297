/*
 * SPARC V9's floating point. The engine picks the wrong one of two NaNs, finds tininess after
 * rounding, misses an exact underflow whose trap is enabled, and writes a result before it traps.
 */
#include "cpu/risc/exceptions.h"
#include "cpu/risc/quick.h"
#include "cpu/sparc64/internal.h"

/* The type of the operands is in bits 1:0 of `opf`, and that of a conversion's result in 3:2. */
enum type { INTEGER, SINGLE, DOUBLE, QUAD };
enum { SQRT = 0x28, ADD = 0x40, SUB = 0x44, MUL = 0x48, DIV = 0x4c, SMULD = 0x69, DMULQ = 0x6e };
enum { CMP = 0x50, CMPE = 0x54, CONVERT_64 = 0x80, CONVERT = 0xc0, TO_32 = 0xd0 };

/* FSR has three sets of the five exceptions: current, accrued and enabled. */
enum { ACCRUED_LSB = 5, FCC0_LSB = 10, TYPE_LSB = 14, ENABLED_LSB = 23, ROUNDING_LSB = 30 };
enum { CURRENT = 0x1f, TYPE_IEEE = 1 << TYPE_LSB };

static enum pmu_rounding mode_of(const struct pmu_sparc64_env *env)
{
    return pmu_bits(env->gsr, PMU_SPARC_INTERVAL_LSB + 2, 1)
               ? pmu_bits(env->gsr, PMU_SPARC_INTERVAL_LSB, 2)
               : pmu_bits(env->fsr, ROUNDING_LSB, 2);
}

PMU_INLINE struct pmu_format format_of(enum type type)
{
    return type == SINGLE ? PMU_SINGLE : type == DOUBLE ? PMU_DOUBLE : PMU_QUAD;
}

PMU_INLINE struct pmu_real operand(struct pmu_sparc64_env *env, uint32_t word, unsigned field,
                                   enum type type)
{
    const uint64_t *halves = pmu_sparc64_double(env, word, field);

    if (type == SINGLE)
        return pmu_real_unpack(pmu_sparc64_single(env, word, field), PMU_SINGLE);
    if (type == DOUBLE)
        return pmu_real_unpack(halves[0], PMU_DOUBLE);
    return pmu_real_unpack((pmu_wide)halves[0] << 64 | halves[1], PMU_QUAD);
}

PMU_INLINE void set_result(struct pmu_sparc64_env *env, uint32_t word, enum type type,
                           pmu_wide bits)
{
    if (type == SINGLE)
        pmu_sparc64_set_single(env, word, bits);
    else
        pmu_sparc64_result(env, word)[type == QUAD] = bits;
    if (type == QUAD)
        pmu_sparc64_result(env, word)[0] = bits >> 64;
}

/* FSR shows only the exception that trapped, and nothing else changes. */
static _Noreturn void trap(struct pmu_cpu *cpu, unsigned causes, uintptr_t host_pc)
{
    struct pmu_sparc64_env *env = cpu->env;
    unsigned cause = causes == PMU_IEEE_INEXACT ? PMU_IEEE_INEXACT : causes & ~PMU_IEEE_INEXACT;

    env->fsr |= TYPE_IEEE | cause;
    pmu_risc_raise_float(cpu, PMU_SPARC_FLOAT_TRAP, cause, host_pc);
}

/* Updates FSR or traps, before the result is written. An exact tiny result can only trap. */
PMU_INLINE void report(struct pmu_cpu *cpu, unsigned exceptions, bool tiny, uintptr_t host_pc)
{
    struct pmu_sparc64_env *env = cpu->env;
    unsigned causes = (exceptions | (tiny ? PMU_IEEE_UNDERFLOW : 0)) & env->fsr >> ENABLED_LSB;

    env->fsr &= ~(uint64_t)(PMU_SPARC_FSR_TRAP_TYPE | CURRENT);
    if (PMU_UNLIKELY(causes))
        trap(cpu, causes, host_pc);
    env->fsr |= exceptions | exceptions << ACCRUED_LSB;
}

PMU_INLINE void deliver(struct pmu_cpu *cpu, uint32_t word, struct pmu_real x, enum type type,
                        unsigned exceptions, uintptr_t host_pc)
{
    unsigned done = pmu_real_round(&x, format_of(type), mode_of(cpu->env));

    if (done & PMU_WAS_INEXACT)
        exceptions |= PMU_IEEE_INEXACT | (done & PMU_WAS_TINY ? PMU_IEEE_UNDERFLOW : 0) |
                      (done & PMU_WAS_HUGE ? PMU_IEEE_OVERFLOW : 0);
    if (PMU_UNLIKELY(x.kind == PMU_REAL_INVALID || x.kind == PMU_REAL_SIGNALING))
        exceptions = PMU_IEEE_INVALID;
    if (PMU_UNLIKELY(x.kind == PMU_REAL_INVALID))
        x = (struct pmu_real){.digits = pmu_wide_mask(PMU_REAL_POINT), .kind = PMU_REAL_QUIET};
    report(cpu, exceptions, done & PMU_WAS_TINY, host_pc);
    set_result(cpu->env, word, type, pmu_real_pack(x, format_of(type)));
}

PMU_INLINE void arithmetic(struct pmu_cpu *cpu, uint32_t word, unsigned operation, enum type from,
                           enum type to, uintptr_t host_pc)
{
    struct pmu_real b = operand(cpu->env, word, RS2, from);
    struct pmu_real a = operation == SQRT ? b : operand(cpu->env, word, RS1, from), x;
    bool by_zero = operation == DIV && a.kind == PMU_REAL_FINITE && b.kind == PMU_REAL_ZERO;

    /* A signaling NaN goes before a quiet one, and the second operand before the first. */
    if (PMU_UNLIKELY(pmu_real_is_nan(a) || pmu_real_is_nan(b))) {
        x = a.kind > b.kind ? a : b;
    } else if (operation == SQRT) {
        x = pmu_real_root(b, format_of(to));
    } else if (operation == DIV) {
        x = pmu_real_divide(a, b, format_of(to));
    } else if (operation == MUL) {
        x = pmu_real_multiply(a, b);
    } else {
        b.negative ^= operation == SUB;
        x = pmu_real_add(a, b, mode_of(cpu->env));
    }
    deliver(cpu, word, x, to, by_zero ? PMU_IEEE_DIVISION : 0, host_pc);
}

/* Routines for each type, so that the compiler leaves out what each does not need. */
#define ARITHMETIC(name, operation, from, to)                                      \
    static __attribute__((noinline)) void name(struct pmu_cpu *cpu, uint32_t word, \
                                               uintptr_t host_pc)                  \
    {                                                                              \
        arithmetic(cpu, word, operation, from, to, host_pc);                       \
    }

ARITHMETIC(on_any_singles, opf_of(word) & ~3, SINGLE, SINGLE)
ARITHMETIC(on_any_doubles, opf_of(word) & ~3, DOUBLE, DOUBLE)
ARITHMETIC(on_quads, opf_of(word) & ~3, QUAD, QUAD)
ARITHMETIC(widen_singles, MUL, SINGLE, DOUBLE)
ARITHMETIC(widen_doubles, MUL, DOUBLE, QUAD)

PMU_INLINE double host_operand(struct pmu_sparc64_env *env, uint32_t word, unsigned field,
                               enum type type)
{
    uint32_t bits = pmu_sparc64_single(env, word, field);
    float single;

    memcpy(&single, &bits, sizeof single);
    return type == SINGLE ? single : pmu_double_of(*pmu_sparc64_double(env, word, field));
}

/* The fast path. False if it does not apply. */
PMU_INLINE bool deliver_quickly(struct pmu_cpu *cpu, uint32_t word, struct pmu_quick x,
                                enum type type, uintptr_t host_pc)
{
    uint32_t single;

    if (mode_of(cpu->env) != PMU_TO_NEAREST || !pmu_quick_round(&x, format_of(type)))
        return false;
    memcpy(&single, &(float){(float)x.value}, sizeof single);
    report(cpu, x.inexact * PMU_IEEE_INEXACT, false, host_pc);
    set_result(cpu->env, word, type, type == SINGLE ? single : pmu_double_bits(x.value));
    return true;
}

PMU_INLINE bool quickly(struct pmu_cpu *cpu, uint32_t word, enum type type, uintptr_t host_pc)
{
    double a = host_operand(cpu->env, word, RS1, type), b = host_operand(cpu->env, word, RS2, type);
    unsigned operation = opf_of(word) & ~3;
    struct pmu_quick x = operation == MUL   ? pmu_quick_multiply(a, b)
                         : operation == DIV ? pmu_quick_divide(a, b)
                                            : pmu_quick_add(a, operation == SUB ? -b : b);

    return operation != SQRT && deliver_quickly(cpu, word, x, type, host_pc);
}

static void on_singles(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    if (!quickly(cpu, word, SINGLE, host_pc))
        on_any_singles(cpu, word, host_pc);
}

static void on_doubles(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    if (!quickly(cpu, word, DOUBLE, host_pc))
        on_any_doubles(cpu, word, host_pc);
}

static void to_integer(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    enum type from = opf_of(word) % 4;
    bool narrow = opf_of(word) > TO_32;
    int64_t integer;
    unsigned done;

    if (from == QUAD ||
        !pmu_quick_truncate(host_operand(cpu->env, word, RS2, from), &integer, &done))
        done = pmu_real_to_integer(operand(cpu->env, word, RS2, from), narrow ? 32 : 64,
                                   PMU_TO_ZERO, &integer);
    report(cpu,
           done & PMU_WAS_HUGE      ? PMU_IEEE_INVALID
           : done & PMU_WAS_INEXACT ? PMU_IEEE_INEXACT
                                    : 0,
           false, host_pc);
    set_result(cpu->env, word, narrow ? SINGLE : DOUBLE, integer);
}

PMU_INLINE uint64_t integer_operand(struct pmu_sparc64_env *env, uint32_t word)
{
    return opf_of(word) > CONVERT ? pmu_sign_extend(pmu_sparc64_single(env, word, RS2), 32)
                                  : *pmu_sparc64_double(env, word, RS2);
}

static __attribute__((noinline)) void to_any_float(struct pmu_cpu *cpu, uint32_t word,
                                                   uintptr_t host_pc)
{
    enum type from = opf_of(word) % 4;
    uint64_t bits = integer_operand(cpu->env, word);
    struct pmu_real x = from == INTEGER ? pmu_real_scaled(bits >> 63, bits >> 63 ? -bits : bits, 0)
                                        : operand(cpu->env, word, RS2, from);

    deliver(cpu, word, x, opf_of(word) / 4 % 4, 0, host_pc);
}

static void to_float(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    enum type from = opf_of(word) % 4, to = opf_of(word) / 4 % 4;
    struct pmu_quick x = {.value = from == INTEGER
                                       ? (double)(int64_t)integer_operand(cpu->env, word)
                                       : host_operand(cpu->env, word, RS2, from)};
    bool exact = from == INTEGER ? fabs(x.value) < 0x1p53 : from != QUAD;

    if (!exact || to == QUAD ||
        !(to == SINGLE ? deliver_quickly(cpu, word, x, SINGLE, host_pc)
                       : deliver_quickly(cpu, word, x, DOUBLE, host_pc)))
        to_any_float(cpu, word, host_pc);
}

static __attribute__((noinline)) enum pmu_order order_of_any(struct pmu_cpu *cpu, uint32_t word,
                                                             unsigned *exceptions)
{
    struct pmu_real a = operand(cpu->env, word, RS1, opf_of(word) % 4);
    struct pmu_real b = operand(cpu->env, word, RS2, opf_of(word) % 4);
    unsigned offends = opf_of(word) > CMPE ? PMU_REAL_QUIET : PMU_REAL_SIGNALING;

    *exceptions = a.kind >= offends || b.kind >= offends ? PMU_IEEE_INVALID : 0;
    return pmu_real_compare(a, b);
}

static void compare(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    struct pmu_sparc64_env *env = cpu->env;
    enum type type = opf_of(word) % 4;
    double a = host_operand(env, word, RS1, type), b = host_operand(env, word, RS2, type);
    unsigned fcc = pmu_bits(word, RD, 2), lsb = fcc ? 30 + 2 * fcc : FCC0_LSB, exceptions = 0;
    uint64_t order = type == QUAD || isunordered(a, b)
                         ? order_of_any(cpu, word, &exceptions)
                         : (unsigned)((a < b) * PMU_LESS | (a > b) * PMU_GREATER);

    report(cpu, exceptions, false, host_pc);
    env->fsr = (env->fsr & ~(UINT64_C(3) << lsb)) | order << lsb;
}

static bool is_fpop(uint32_t word, unsigned number)
{
    return pmu_matches(word, 0xc1f80000, number == 1 ? 0x81a00000 : 0x81a80000);
}

static bool is_comparison(uint32_t word)
{
    unsigned operation = opf_of(word) & ~3;

    return is_fpop(word, 2) && (operation == CMP || operation == CMPE);
}

static pmu_risc_routine *conversion(unsigned opf)
{
    unsigned group = opf & ~0xf;
    enum type from = opf % 4, to = opf / 4 % 4;

    if (from == to)
        return NULL;
    if (to == INTEGER)
        return group == CONVERT_64 || group == TO_32 ? to_integer : NULL;
    return group == CONVERT || (group == CONVERT_64 && from == INTEGER) ? to_float : NULL;
}

pmu_risc_routine *pmu_sparc64_float_routine(uint32_t word)
{
    static pmu_risc_routine *const by_type[] = {NULL, on_singles, on_doubles, on_quads};
    unsigned opf = opf_of(word), operation = opf & ~3;

    if (is_comparison(word))
        return opf % 4 == INTEGER ? NULL : compare;
    if (!is_fpop(word, 1))
        return NULL;
    if (opf >= CONVERT_64)
        return conversion(opf);
    if (opf == SMULD || opf == DMULQ)
        return opf == SMULD ? widen_singles : widen_doubles;
    return operation == SQRT || (operation >= ADD && operation <= DIV) ? by_type[opf % 4] : NULL;
}

/* FMOVq, FNEGq, FABSq, FMOVqcc and FMOVqr. */
static bool moves_quad(uint32_t word)
{
    unsigned opf = opf_of(word);

    if (is_fpop(word, 1))
        return opf == 0x03 || opf == 0x07 || opf == 0x0b;
    return is_fpop(word, 2) && ((opf & 0x3f) == 0x03 || (opf & 0x11f) == 0x07);
}

bool pmu_sparc64_float_splits_quad(uint32_t word)
{
    unsigned opf = opf_of(word);
    bool from_quad = opf % 4 == QUAD, converts = opf >= CONVERT_64;
    bool to_quad = converts ? opf / 4 % 4 == QUAD : from_quad || opf == DMULQ;

    if (moves_quad(word))
        return (word >> RS2 | word >> RD) & 2;
    return pmu_sparc64_float_routine(word) &&
           ((from_quad && word >> RS2 & 2) ||
            (from_quad && opf >= ADD && !converts && word >> RS1 & 2) ||
            (to_quad && !is_comparison(word) && word >> RD & 2));
}
