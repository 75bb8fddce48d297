/*
 * The vector instructions that the host cannot simply run: those that touch only some of their
 * memory, those whose results differ between vendors, and those that only one vendor has.
 */
#include <math.h>

#include "cpu/x86/internal.h"

static union x86_vector_register *vector(struct pmu_cpu *cpu, unsigned number)
{
    return &x86_fpu(cpu)->ymm[number];
}

/* The elements of a mask whose sign bits are set. */
static uint32_t selected_by(const uint8_t *mask, unsigned count, unsigned element)
{
    uint32_t selected = 0;

    for (unsigned i = 0; i < count; i++)
        selected |= (uint32_t)(mask[(i + 1) * element - 1] >> 7) << i;
    return selected;
}

static struct pmu_memory_op part_op(const struct x86_call *call, unsigned size)
{
    return (struct pmu_memory_op){
        .size = size, .mmu_index = call->op.mmu_index, .host_pc = call->op.host_pc};
}

/* A masked-off element is logged at a neighbour's address, so that the model sees a plain hit. */
void pmu_x86_gather(struct pmu_cpu *cpu, const struct x86_call *call)
{
    union x86_vector_register *result = vector(cpu, call->operands[0]);
    union x86_vector_register *mask = vector(cpu, call->operands[2]);
    const uint8_t *indices = vector(cpu, call->operands[1])->bytes;
    size_t size = call->op.size, count = call->size / pmu_max(size, call->element);
    uint32_t selected = selected_by(mask->bytes, count, size);
    struct pmu_memory_op op = part_op(call, size);
    uint64_t *log = (uint64_t *)call->va, va = call->pc;

    for (size_t i = 0; i < count; i++) {
        if (selected >> i & 1) {
            struct pmu_address address = call->address;
            uint64_t index = 0;

            memcpy(&index, indices + i * call->element, call->element);
            address.displacement =
                (int64_t)((pmu_sign_extend(index, 8 * call->element) << address.shift) +
                          address.displacement);
            va = pmu_cpu_address(cpu, &address);
            pmu_memory_read(cpu, va, result->bytes + i * size, &op);
        }
        /* A fault leaves the elements before it done. */
        memset(mask->bytes + i * size, 0, size);
        log[i] = va;
    }
    for (size_t i = 0; selected && !(selected >> i & 1); i++)
        log[i] = log[__builtin_ctz(selected)];
    memset(result->bytes + count * size, 0, sizeof *result - count * size);
    *mask = (union x86_vector_register){0};
}

/* The access from the first selected element to the last. No other bytes can fault. */
static struct pmu_memory_op span_op(const struct x86_call *call, uint32_t selected, size_t element,
                                    size_t *start)
{
    *start = __builtin_ctz(selected) * element;
    return part_op(call, (32 - __builtin_clz(selected)) * element - *start);
}

static void store_selected(struct pmu_cpu *cpu, const struct x86_call *call, const uint8_t *bytes,
                           uint32_t selected, size_t element)
{
    union x86_vector_register ignored;
    size_t start;

    if (!selected)
        return;

    struct pmu_memory_op op = span_op(call, selected, element, &start);
    pmu_memory_prepare(cpu, call->va + start, &ignored, &op);
    while (selected) {
        uint32_t later = selected & (selected + (selected & -selected));

        op = span_op(call, selected ^ later, element, &start);
        op.host_pc = 0;
        pmu_memory_write(cpu, call->va + start, bytes + start, &op);
        selected = later;
    }
}

/* VMASKMOVPS, VMASKMOVPD, VPMASKMOVD and VPMASKMOVQ. */
void pmu_x86_masked_move(struct pmu_cpu *cpu, const struct x86_call *call)
{
    size_t element = call->element, count = call->size / element, start;
    uint32_t selected = selected_by(vector(cpu, call->operands[1])->bytes, count, element);
    union x86_vector_register result = {0};

    if (call->operands[0] == X86_IN_MEMORY) {
        store_selected(cpu, call, vector(cpu, call->operands[2])->bytes, selected, element);
        return;
    }
    if (selected) {
        struct pmu_memory_op op = span_op(call, selected, element, &start);

        pmu_memory_read(cpu, call->va + start, result.bytes + start, &op);
    }
    for (size_t i = 0; i < count; i++)
        if (!(selected >> i & 1))
            memset(result.bytes + i * element, 0, element);
    *vector(cpu, call->operands[0]) = result;
}

/* MASKMOVDQU and MASKMOVQ. */
void pmu_x86_masked_bytes(struct pmu_cpu *cpu, const struct x86_call *call)
{
    struct x86_fpu *fpu = x86_fpu(cpu);
    bool mmx = call->op.size == sizeof(uint64_t);
    const uint8_t *sources[2];

    pmu_x86_save_x87(fpu);
    for (size_t i = 0; i < 2; i++) {
        unsigned below_top = call->operands[i] - pmu_bits(fpu->x87.status, X87_TOP_SHIFT, 3);

        sources[i] = mmx ? fpu->x87.stack[below_top % 8] : fpu->ymm[call->operands[i]].bytes;
    }
    store_selected(cpu, call, sources[0], selected_by(sources[1], call->op.size, 1), 1);
    if (mmx) {
        /* Any MMX instruction resets the top of the stack and the tags. */
        pmu_x86_load_x87(fpu);
        __asm__ volatile("movd %%mm0, %%eax" : : : "eax");
    }
}

enum { FRACTION_BITS = 23, BIAS = 127, ESTIMATE_BITS = 12 };
#define SIGN UINT32_C(0x80000000)
#define INFINITE UINT32_C(0x7f800000)
#define QUIET UINT32_C(0x00400000)

/*
 * The manuals only bound the error of RCPPS and RSQRTPS. These are Intel's values: the function at
 * the middle of the interval that the operand's leading bits select, rounded to 12 bits.
 */
static uint32_t estimate(uint32_t value, bool root)
{
    uint32_t sign = value & SIGN, magnitude = value & ~SIGN;
    int exponent = (int)(magnitude >> FRACTION_BITS) - BIAS;

    if (magnitude > INFINITE)
        return value | QUIET;
    if (exponent == -BIAS)
        return sign | INFINITE;
    if (root && sign)
        return SIGN | INFINITE | QUIET;
    if (magnitude == INFINITE)
        return sign;

    int leading = root ? 10 : 11;
    double middle = 1 + (pmu_bits(value, FRACTION_BITS - leading, leading) + 0.5) / (1 << leading);
    double inverse = 1 / (root ? sqrt(middle * (1 + (exponent & 1))) : middle);
    uint32_t fraction = (uint32_t)((2 * inverse - 1) * (1 << ESTIMATE_BITS) + 0.5);
    int biased = BIAS - 1 - (root ? exponent >> 1 : exponent);

    if (biased <= 0)
        return sign;
    return sign | (uint32_t)biased << FRACTION_BITS | fraction << (FRACTION_BITS - ESTIMATE_BITS);
}

/* The exact quotients that the engine gives, for pmu_cpu_run_as_recording_1(). */
static uint32_t quotient(uint32_t value, bool root)
{
    float x;

    memcpy(&x, &value, sizeof x);
    x = 1 / (root ? sqrtf(x) : x);
    memcpy(&value, &x, sizeof x);
    return value;
}

void pmu_x86_estimate(struct pmu_cpu *cpu, const struct x86_call *call)
{
    enum { RSQRT = 0x52, HALF = 16 };
    bool scalar = call->element, merges = scalar && call->vex;
    unsigned from = call->operands[1 + merges];
    union x86_vector_register source, result = *vector(cpu, call->operands[merges]);

    if (from == X86_IN_MEMORY)
        pmu_memory_read(cpu, call->va, &source, &call->op);
    else
        source = *vector(cpu, from);
    if (call->vex)
        memset(result.bytes + HALF, 0, HALF);
    pmu_x86_return_fpu(cpu);
    for (unsigned i = 0; i < (scalar ? 1 : call->size / sizeof(float)); i++)
        result.singles[i] =
            (cpu->as_recording_1 ? quotient : estimate)(source.singles[i], call->opcode == RSQRT);
    *vector(cpu, call->operands[0]) = result;
}

/* SSE4A, from AMD APM 4. That leaves a result's upper half undefined, and here it is 0. */

/* Returns the field's mask. Its length and index are the immediates, or the bytes at `given`. */
static uint64_t field_of(const struct x86_call *call, const uint8_t *given, unsigned *index)
{
    const uint8_t *field = call->has_immediates ? call->immediates : given;

    *index = field[1] % 64;
    return field[0] % 64 ? PMU_MASK(field[0] % 64) : UINT64_MAX;
}

void pmu_x86_extract_field(struct pmu_cpu *cpu, const struct x86_call *call)
{
    uint64_t *result = vector(cpu, call->operands[0])->quads;
    unsigned index;
    uint64_t mask =
        field_of(call, vector(cpu, call->operands[!call->has_immediates])->bytes, &index);

    result[0] = result[0] >> index & mask;
    result[1] = 0;
}

void pmu_x86_insert_field(struct pmu_cpu *cpu, const struct x86_call *call)
{
    uint64_t *result = vector(cpu, call->operands[0])->quads;
    const union x86_vector_register *source = vector(cpu, call->operands[1]);
    unsigned index;
    uint64_t mask = field_of(call, source->bytes + sizeof(uint64_t), &index);

    result[0] = (result[0] & ~(mask << index)) | (source->quads[0] & mask) << index;
    result[1] = 0;
}

/* MOVNTSS and MOVNTSD. */
void pmu_x86_store_scalar(struct pmu_cpu *cpu, const struct x86_call *call)
{
    pmu_memory_write(cpu, call->va, vector(cpu, call->operands[1]), &call->op);
}

/* CLFLUSH and its kin change nothing, but fault as a load does. */
void pmu_x86_touch(struct pmu_cpu *cpu, const struct x86_call *call)
{
    pmu_memory_translate(cpu, call->va, PMU_PAGE_READ, &call->op);
}
