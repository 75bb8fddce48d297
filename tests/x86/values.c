#include "tests/x86/values.h"

#include <string.h>

struct format {
    unsigned exponent_bits, fraction_bits;
};

static const struct format formats[] = {{5, 10}, {8, 23}, {11, 52}, {15, 63}};
static const struct format *const extended = &formats[3];

void random_bytes(uint64_t *seed, void *bytes, size_t size)
{
    uint8_t *next = bytes;

    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t), next += sizeof(uint64_t))
        memcpy(next, &(uint64_t){pmu_random(seed)}, sizeof(uint64_t));
    while (size--)
        *next++ = pmu_random(seed);
}

uint64_t random_integer(uint64_t *seed, unsigned width)
{
    uint64_t bits = pmu_random(seed), near = below(seed, 3) - 1;

    switch (below(seed, 10)) {
    case 0:
        return 0;
    case 1:
        return near;
    case 2:
        return PMU_BIT(width - 1) + near;
    case 3:
        return bits % (width + 3);
    case 4:
        return -(bits % (width + 3));
    case 5:
        return PMU_BIT(bits % width) + near;
    case 6:
        return (bits & 4 ? 1 : -1) * PMU_BIT((8 << bits % 3) - (bits >> 8 & 1)) + near;
    case 7:
        return bits >> (63 - below(seed, width));
    default:
        return bits;
    }
}

/* Runs of equal bits at either end make exact results, ties and carries. */
static uint64_t random_fraction(uint64_t *seed, unsigned width)
{
    uint64_t bits = pmu_random(seed), tail = PMU_MASK(1 + below(seed, width));
    uint64_t choices[] = {0,           0,    UINT64_MAX,          bits & ~tail, bits & ~tail,
                          bits | tail, bits, bits << (width - 3), bits & tail,  tail + 1,
                          ~tail,       bits};

    return choices[below(seed, PMU_COUNT(choices))] & PMU_MASK(width);
}

static uint64_t edge_exponent(uint64_t *seed, const struct format *format)
{
    const struct format *narrower = &formats[below(seed, format - formats + 1)];
    int64_t most = PMU_MASK(format->exponent_bits), bias = most / 2;
    int64_t limit = PMU_MASK(narrower->exponent_bits - 1), near = (int64_t)below(seed, 5) - 2;
    int64_t choices[] = {
        0,
        0,
        most,
        most,
        bias + limit + near, /* where it or a narrower format overflows, or turns denormal */
        bias - limit + near,
        bias - limit - (int64_t)below(seed, narrower->fraction_bits + 3),
        bias + bias / 2 + near, /* where a product does */
        bias / 2 + near,
        bias + (16 << below(seed, 3)) - 1 + near, /* where an integer does */
        bias + (int64_t)below(seed, 140) - 70,
        (int64_t)below(seed, most),
    };

    return choices[below(seed, PMU_COUNT(choices))] & most;
}

static void random_float(uint64_t *seed, const struct format *format, bool edge, uint8_t *bytes)
{
    uint64_t bias = PMU_MASK(format->exponent_bits - 1);
    uint64_t exponent = edge ? edge_exponent(seed, format) : bias + below(seed, 12) - 6;
    uint64_t fraction = random_fraction(seed, format->fraction_bits);
    uint64_t high = below(seed, 2) << format->exponent_bits | exponent;

    if (edge && one_in(seed, 4))
        fraction = 0;
    if (format != extended) {
        memcpy(bytes, &(uint64_t){high << format->fraction_bits | fraction},
               (1 + format->exponent_bits + format->fraction_bits) / 8);
        return;
    }
    /* The wrong integer bit makes an unnormal, or a pseudo-denormal, -infinity or -NaN. */
    if ((exponent != 0) != (edge && one_in(seed, 10)))
        fraction |= PMU_BIT(63);
    memcpy(bytes, &fraction, sizeof fraction);
    memcpy(bytes + sizeof fraction, &high, sizeof(uint16_t));
}

/* One special element raises the flags for all, so many vectors have none, or few. */
static void random_floats(uint64_t *seed, const struct format *format, uint8_t *bytes, size_t size)
{
    static const uint8_t edges_in_8[] = {0, 1, 4, 8};
    size_t step = format == extended ? X87_BYTES : 2U << (format - formats);
    unsigned edges = edges_in_8[below(seed, sizeof edges_in_8)];

    for (size_t at = 0; at + step <= size; at += step)
        random_float(seed, format, below(seed, 8) < edges, bytes + at);
}

static void random_integers(uint64_t *seed, size_t step, uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + step <= size; at += step)
        memcpy(bytes + at, &(uint64_t){random_integer(seed, 8 * step)}, step);
}

/* Few letters, so that strings match in part. */
static void random_text(uint64_t *seed, uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++)
        bytes[at] = one_in(seed, 8) ? 0xe1 : 'a' + below(seed, 2);
    if (one_in(seed, 2))
        memset(bytes + (below(seed, size) & ~UINT64_C(1)), 0, 2);
}

static void random_decimal(uint64_t *seed, uint8_t *bytes)
{
    memset(bytes, 0, X87_BYTES);
    for (size_t at = below(seed, X87_BYTES); at--;)
        bytes[at] = below(seed, 10) << 4 | below(seed, 10);
    bytes[X87_BYTES - 1] = below(seed, 2) << 7;
}

void random_operand(uint64_t *seed, const ZydisDecodedOperand *operand, uint8_t *bytes, size_t size)
{
    ZydisElementType type = operand->element_type;
    size_t step = operand->element_size / 8;

    random_bytes(seed, bytes, size);
    if (type == ZYDIS_ELEMENT_TYPE_LONGBCD)
        random_decimal(seed, bytes);
    else if (type >= ZYDIS_ELEMENT_TYPE_FLOAT16 && type <= ZYDIS_ELEMENT_TYPE_FLOAT80)
        random_floats(seed, &formats[type - ZYDIS_ELEMENT_TYPE_FLOAT16], bytes, size);
    else if (size >= 16 && one_in(seed, 6))
        random_text(seed, bytes, size);
    /* The decoder's element types are rough, and counts and masks have sizes of their own. */
    else if (size >= 16 && one_in(seed, 8))
        random_floats(seed, &formats[1 + below(seed, 2)], bytes, size);
    else if (!step || step > sizeof(uint64_t) || one_in(seed, 4))
        random_integers(seed, 1 << below(seed, 4), bytes, size);
    else
        random_integers(seed, step, bytes, size);
}

static unsigned random_masks(uint64_t *seed)
{
    if (!one_in(seed, 4))
        return X87_EXCEPTIONS;
    return one_in(seed, 2) ? X87_EXCEPTIONS ^ 1U << below(seed, 6) : below(seed, 64);
}

static uint32_t random_mxcsr(uint64_t *seed)
{
    enum { MODES = 0xe040, MASKS_SHIFT = 7 };
    uint32_t modes = one_in(seed, 3) ? 0 : pmu_random(seed) & MODES;

    return modes | random_masks(seed) << MASKS_SHIFT | (one_in(seed, 4) ? below(seed, 64) : 0);
}

static void random_x87(uint64_t *seed, bool may_pend, struct pmu_x86_xsave *fpu)
{
    enum { ALWAYS_SET = 0x40, STACK_FAULTED = 0x40 };
    static const uint16_t precisions[] = {0, 0x200, 0x300, 0x300};
    unsigned top = below(seed, 8), depth = one_in(seed, 2) ? 7 : below(seed, 9);
    unsigned masks = random_masks(seed), in_use = ((1U << depth) - 1) << top;
    unsigned flags = one_in(seed, 3) ? pmu_random(seed) & (X87_EXCEPTIONS | STACK_FAULTED) : 0;

    if (!may_pend)
        flags &= masks;
    fpu->control = ALWAYS_SET | masks | precisions[below(seed, 4)] | below(seed, 4) << 10;
    fpu->status = top << TOP_SHIFT | flags | (pmu_random(seed) & (C0 | C1 | C2 | C3)) |
                  (flags & ~masks & X87_EXCEPTIONS ? X87_PENDING : 0);
    fpu->in_use = one_in(seed, 8) ? pmu_random(seed) : in_use | in_use >> 8;
    for (unsigned i = 0; i < 8; i++)
        random_float(seed, extended, one_in(seed, 2), fpu->stack[i]);
}

void random_fpu(uint64_t *seed, bool may_pend, struct pmu_x86_xsave *fpu)
{
    *fpu = (struct pmu_x86_xsave){
        .mxcsr = random_mxcsr(seed),
        .present = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE | PMU_X86_STATE_AVX,
    };
    random_x87(seed, may_pend, fpu);
    random_bytes(seed, fpu->xmm, sizeof fpu->xmm);
    if (!one_in(seed, 8))
        random_bytes(seed, fpu->ymm_high, sizeof fpu->ymm_high);
}
