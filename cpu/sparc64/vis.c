/*
 * Our own versions of those instructions of VIS, SPARC's SIMD extension, that the engine lacks, or
 * whose lanes, signs or registers it gets wrong.
 */
#include "cpu/sparc64/internal.h"

/* By `opf`. */
enum { EDGE8, EDGE32LN = 0x0b, EDGE_KEEPS_FLAGS = 1, EDGE_LITTLE = 2 };
enum { ARRAY8 = 0x10, ARRAY16 = 0x12, ARRAY32 = 0x14, ALIGNADDRL = 0x1a };
enum { FCMPLE16 = 0x20, FCMPEQ32 = 0x2e, FCMP_EQUALITY = 2, FCMP_32 = 4, FCMP_GT_OR_EQ = 8 };
enum { FMUL8X16 = 0x31, FMUL8X16AU = 0x33, FMUL8X16AL = 0x35, FMUL8SUX16, FMUL8ULX16 };
enum { FMULD8SUX16 = 0x38, FMULD8ULX16, FPMERGE = 0x4b, FEXPAND = 0x4d, SIAM = 0x81 };
enum { FPSUB16 = 0x54, FPSUB32S = 0x57, FPSUB_SINGLE = 1, FPSUB_32 = 2 };

enum { GSR_ALIGN = 7 };

static uint64_t integer(struct pmu_cpu *cpu, uint32_t word, unsigned field)
{
    return pmu_cpu_get(cpu, pmu_bits(word, field, 5));
}

static void set_integer(struct pmu_cpu *cpu, uint32_t word, uint64_t value)
{
    pmu_cpu_set(cpu, pmu_bits(word, RD, 5), value);
}

static int32_t signed_lane(uint64_t value, unsigned lsb, unsigned width)
{
    return (int32_t)pmu_sign_extend(value >> lsb, width);
}

/* N, Z, V and C of a subtraction in the top bits. */
static unsigned flags_of_difference(uint64_t a, uint64_t b)
{
    return (a - b) >> 63 << 3 | (a == b) << 2 | ((a ^ b) & (a ^ (a - b))) >> 63 << 1 | (a < b);
}

/* The mask for a partial store of the lanes from one address to another, or to the word's end. */
static void edge(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    uint64_t from = integer(cpu, word, RS1), to = integer(cpu, word, RS2), mask = 0;
    unsigned shift = opf_of(word) / 4, top = 7 >> shift;
    unsigned last = from / 8 == to / 8 ? to % 8 >> shift : top;

    (void)host_pc;
    for (unsigned lane = from % 8 >> shift; lane <= last; lane++)
        mask |= PMU_BIT(opf_of(word) & EDGE_LITTLE ? lane : top - lane);
    if (pmu_sparc64_vis_sets_flags(word))
        pmu_cpu_set(cpu, PMU_REG_FLAGS,
                    flags_of_difference(from, to) << 4 | flags_of_difference(from << 32, to << 32));
    set_integer(cpu, word, mask);
}

/* From fixed-point coordinates to an offset in a volume that is kept in blocks. */
static void array(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    uint64_t point = integer(cpu, word, RS1);
    uint64_t x = pmu_bits(point, 11, 11), y = pmu_bits(point, 33, 11), z = point >> 55;
    unsigned n = pmu_min(integer(cpu, word, RS2) % 8, 5);
    uint64_t lower = x % 4 | y % 4 << 2 | z % 2 << 4;
    uint64_t middle = x / 4 % 16 | y / 4 % 16 << 4 | z / 2 % 16 << 8;
    uint64_t upper = x / 64 % PMU_BIT(n) | y / 64 % PMU_BIT(n) << n | z / 32 << 2 * n;

    (void)host_pc;
    set_integer(cpu, word, (lower | middle << 5 | upper << 17) << (opf_of(word) - ARRAY8) / 2);
}

static void align_little(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    struct pmu_sparc64_env *env = cpu->env;
    uint64_t sum = integer(cpu, word, RS1) + integer(cpu, word, RS2);

    (void)host_pc;
    env->gsr = (env->gsr & ~(uint64_t)GSR_ALIGN) | (-sum & GSR_ALIGN);
    set_integer(cpu, word, sum & ~(uint64_t)GSR_ALIGN);
}

static void compare(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    unsigned opf = opf_of(word), width = opf & FCMP_32 ? 32 : 16;
    uint64_t mask = 0;

    (void)host_pc;
    for (unsigned lane = 0; lane < 64 / width; lane++) {
        int32_t a = signed_lane(*pmu_sparc64_double(cpu->env, word, RS1), lane * width, width);
        int32_t b = signed_lane(*pmu_sparc64_double(cpu->env, word, RS2), lane * width, width);
        bool holds = opf & FCMP_EQUALITY ? a == b : a > b;

        mask |= (uint64_t)(holds == (bool)(opf & FCMP_GT_OR_EQ)) << lane;
    }
    set_integer(cpu, word, mask);
}

/* One lane of the result: 16 bits, or 32 for FMULD. Products are rounded, with ties upward. */
static uint32_t lane_of(struct pmu_sparc64_env *env, uint32_t word, unsigned lane)
{
    uint64_t a = *pmu_sparc64_double(env, word, RS1), b = *pmu_sparc64_double(env, word, RS2);
    uint32_t short_a = pmu_sparc64_single(env, word, RS1);
    uint32_t short_b = pmu_sparc64_single(env, word, RS2);
    int32_t pixel = (uint8_t)(short_a >> 8 * lane), other = (uint8_t)(short_b >> 8 * lane);
    unsigned lsb = 16 * lane;

    switch (opf_of(word)) {
    case FMUL8X16:
        return (pixel * signed_lane(b, lsb, 16) + 0x80) >> 8;
    case FMUL8X16AU:
        return (pixel * signed_lane(short_b, 16, 16) + 0x80) >> 8;
    case FMUL8X16AL:
        return (pixel * signed_lane(short_b, 0, 16) + 0x80) >> 8;
    case FMUL8SUX16:
        return (signed_lane(a, lsb + 8, 8) * signed_lane(b, lsb, 16) + 0x80) >> 8;
    case FMUL8ULX16:
        return ((uint8_t)(a >> lsb) * signed_lane(b, lsb, 16) + 0x8000) >> 16;
    case FMULD8SUX16:
        return signed_lane(short_a, lsb + 8, 8) * signed_lane(short_b, lsb, 16) * 0x100;
    case FMULD8ULX16:
        return (uint8_t)(short_a >> lsb) * signed_lane(short_b, lsb, 16);
    case FPMERGE:
        return pixel << 8 | other;
    default:
        return other << 4;
    }
}

static void by_lanes(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    unsigned width = opf_of(word) == FMULD8SUX16 || opf_of(word) == FMULD8ULX16 ? 32 : 16;
    uint64_t result = 0;

    (void)host_pc;
    for (unsigned lane = 0; lane < 64 / width; lane++)
        result |= (lane_of(cpu->env, word, lane) & PMU_MASK(width)) << lane * width;
    *pmu_sparc64_result(cpu->env, word) = result;
}

static void subtract(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    struct pmu_sparc64_env *env = cpu->env;
    bool single = opf_of(word) & FPSUB_SINGLE;
    uint64_t a = single ? pmu_sparc64_single(env, word, RS1) : *pmu_sparc64_double(env, word, RS1);
    uint64_t b = single ? pmu_sparc64_single(env, word, RS2) : *pmu_sparc64_double(env, word, RS2);
    unsigned width = opf_of(word) & FPSUB_32 ? 32 : 16;
    uint64_t result = 0;

    (void)host_pc;
    for (unsigned lsb = 0; lsb < 64; lsb += width)
        result |= pmu_bits((a >> lsb) - (b >> lsb), 0, width) << lsb;
    if (single)
        pmu_sparc64_set_single(env, word, result);
    else
        *pmu_sparc64_result(env, word) = result;
}

static void set_interval_mode(struct pmu_cpu *cpu, uint32_t word, uintptr_t host_pc)
{
    struct pmu_sparc64_env *env = cpu->env;

    (void)host_pc;
    env->gsr = (env->gsr & ~(PMU_MASK(3) << PMU_SPARC_INTERVAL_LSB)) |
               pmu_bits(word, 0, 3) << PMU_SPARC_INTERVAL_LSB;
}

static bool is_vis(uint32_t word)
{
    return pmu_matches(word, 0xc1f80000, 0x81b00000);
}

bool pmu_sparc64_vis_sets_flags(uint32_t word)
{
    return is_vis(word) && opf_of(word) <= EDGE32LN && !(opf_of(word) & EDGE_KEEPS_FLAGS);
}

pmu_risc_routine *pmu_sparc64_vis_routine(uint32_t word)
{
    unsigned opf = opf_of(word);

    if (!is_vis(word))
        return NULL;
    if (opf <= EDGE32LN)
        return edge;
    if (opf >= FCMPLE16 && opf <= FCMPEQ32 && opf % 2 == 0)
        return compare;
    if (opf >= FPSUB16 && opf <= FPSUB32S)
        return subtract;
    if (opf == ARRAY8 || opf == ARRAY16 || opf == ARRAY32)
        return array;
    if (opf == FMUL8X16 || opf == FMUL8X16AU || (opf >= FMUL8X16AL && opf <= FMULD8ULX16) ||
        opf == FPMERGE || opf == FEXPAND)
        return by_lanes;
    return opf == ALIGNADDRL ? align_little : opf == SIAM ? set_interval_mode : NULL;
}
