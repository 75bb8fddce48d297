/* FXSAVE, XSAVE and their kin, which save and restore registers. Intel SDM 1, 10.5 and 13. */
#include "cpu/x86/internal.h"

enum {
    X87 = PMU_X86_STATE_X87,
    SSE = PMU_X86_STATE_SSE,
    AVX = PMU_X86_STATE_AVX,
    LBR = PMU_X86_STATE_LBR,
    ALL = X87 | SSE | AVX,
    MXCSR = ALL + 1, /* which of the three it goes with depends on the instruction */
    HALF = 16,
    EMPTY = 3, /* a tag */
};
#define COMPACTED PMU_BIT(63)
#define OFFSET(field) offsetof(struct pmu_x86_xsave, field)

/* What an instruction moves. */
struct selection {
    unsigned parts, vectors;
    bool wide; /* pointers have 64 bits, and not 32 and a selector */
};

static struct selection select_for(const struct x86_call *call, unsigned parts)
{
    return (struct selection){parts, call->code64 ? 16 : 8, call->wide};
}

static void save_x87(const struct x86_fpu *fpu, struct pmu_x86_xsave *image, bool wide)
{
    image->control = fpu->x87.control;
    image->status = fpu->x87.status;
    image->in_use = image->reserved = 0;
    image->opcode = fpu->opcode;
    image->instruction = fpu->instruction & PMU_MASK(wide ? 64 : 32);
    image->operand = fpu->operand & PMU_MASK(wide ? 64 : 32);
    memset(image->stack, 0, sizeof image->stack);
    for (unsigned i = 0; i < 8; i++) {
        image->in_use |= (pmu_bits(fpu->x87.tags, 2 * i, 2) != EMPTY) << i;
        memcpy(image->stack[i], fpu->x87.stack[i], X87_REGISTER_BYTES);
    }
}

static void restore_x87(struct x86_fpu *fpu, const struct pmu_x86_xsave *image, bool wide)
{
    enum { OPCODE_BITS = 0x7ff };

    pmu_x86_set_x87_words(fpu, image->control, image->status);
    fpu->opcode = image->opcode & OPCODE_BITS;
    fpu->instruction = image->instruction & PMU_MASK(wide ? 64 : 32);
    fpu->operand = image->operand & PMU_MASK(wide ? 64 : 32);
    fpu->x87.tags = 0;
    for (unsigned i = 0; i < 8; i++) {
        fpu->x87.tags |= (image->in_use >> i & 1 ? 0 : EMPTY) << 2 * i;
        memcpy(fpu->x87.stack[i], image->stack[i], X87_REGISTER_BYTES);
    }
}

static void save(const struct x86_fpu *fpu, struct pmu_x86_xsave *image, struct selection selected)
{
    if (selected.parts & X87)
        save_x87(fpu, image, selected.wide);
    if (selected.parts & MXCSR) {
        image->mxcsr = fpu->mxcsr;
        image->mxcsr_mask = X86_MXCSR_BITS;
    }
    for (unsigned i = 0; i < selected.vectors; i++) {
        if (selected.parts & SSE)
            memcpy(image->xmm[i], fpu->ymm[i].bytes, HALF);
        if (selected.parts & AVX)
            memcpy(image->ymm_high[i], fpu->ymm[i].bytes + HALF, HALF);
    }
}

/* Selected parts that are not `present` get their initial values. */
static void restore(struct x86_fpu *fpu, const struct pmu_x86_xsave *image,
                    struct selection selected, unsigned present)
{
    static const struct pmu_x86_xsave initial = {.control = X87_CONTROL_AT_INIT,
                                                 .mxcsr = X86_MXCSR_MASKS};

    if (selected.parts & X87)
        restore_x87(fpu, present & X87 ? image : &initial, selected.wide);
    if (selected.parts & MXCSR)
        fpu->mxcsr = (present & MXCSR ? image : &initial)->mxcsr & X86_MXCSR_BITS;
    for (unsigned i = 0; i < selected.vectors; i++) {
        if (selected.parts & SSE)
            memcpy(fpu->ymm[i].bytes, (present & SSE ? image : &initial)->xmm[i], HALF);
        if (selected.parts & AVX)
            memcpy(fpu->ymm[i].bytes + HALF, (present & AVX ? image : &initial)->ymm_high[i], HALF);
    }
}

void pmu_x86_get_xsave(struct pmu_cpu *cpu, struct pmu_x86_xsave *image)
{
    *image = (struct pmu_x86_xsave){.present = ALL};
    save(x86_fpu(cpu), image, (struct selection){ALL | MXCSR, 16, true});
}

void pmu_x86_set_xsave(struct pmu_cpu *cpu, const struct pmu_x86_xsave *image)
{
    restore(x86_fpu(cpu), image, (struct selection){ALL | MXCSR, 16, true}, image->present | MXCSR);
}

unsigned pmu_x86_state_in_use(struct pmu_cpu *cpu)
{
    static const uint8_t zeros[sizeof(struct x87_image)];
    const struct x86_fpu *fpu = x86_fpu(cpu);
    const struct x87_image *x87 = &fpu->x87;
    uint64_t low = 0, high = 0;
    bool x87_used = x87->control != X87_CONTROL_AT_INIT || x87->status || x87->tags != UINT16_MAX ||
                    fpu->instruction || fpu->operand || fpu->opcode ||
                    memcmp(x87->stack, zeros, sizeof x87->stack) != 0;

    for (unsigned i = 0; i < PMU_COUNT(fpu->ymm); i++) {
        low |= fpu->ymm[i].quads[0] | fpu->ymm[i].quads[1];
        high |= fpu->ymm[i].quads[2] | fpu->ymm[i].quads[3];
    }
    return (x87_used ? X87 : 0) | (low ? SSE : 0) | (high ? AVX : 0);
}

static void require(struct pmu_cpu *cpu, const struct x86_call *call, bool allowed)
{
    if (!allowed)
        pmu_x86_fault(cpu, X86_PROTECTION, call->op.host_pc);
}

/* The access to an image's first `size` bytes. */
static struct pmu_memory_op image_op(struct pmu_cpu *cpu, const struct x86_call *call, size_t size)
{
    require(cpu, call, call->va % (size > OFFSET(present) ? 64 : 16) == 0);
    return (struct pmu_memory_op){
        .size = size, .mmu_index = call->op.mmu_index, .host_pc = call->op.host_pc};
}

void pmu_x86_fxsave(struct pmu_cpu *cpu, const struct x86_call *call)
{
    struct pmu_memory_op op = image_op(cpu, call, OFFSET(present));
    struct pmu_x86_xsave image;

    pmu_memory_prepare(cpu, call->va, &image, &op);
    pmu_x86_return_fpu(cpu);
    save(x86_fpu(cpu), &image, select_for(call, X87 | SSE | MXCSR));
    pmu_memory_write(cpu, call->va, &image, &op);
}

void pmu_x86_fxrstor(struct pmu_cpu *cpu, const struct x86_call *call)
{
    struct pmu_memory_op op = image_op(cpu, call, OFFSET(present));
    struct pmu_x86_xsave image;

    pmu_memory_read(cpu, call->va, &image, &op);
    require(cpu, call, image.mxcsr <= X86_MXCSR_BITS);
    pmu_x86_return_fpu(cpu);
    restore(x86_fpu(cpu), &image, select_for(call, X87 | SSE | MXCSR), ALL | MXCSR);
}

void pmu_x86_ldmxcsr(struct pmu_cpu *cpu, const struct x86_call *call)
{
    uint32_t value = pmu_memory_load(cpu, call->va, &call->op);

    require(cpu, call, value <= X86_MXCSR_BITS);
    x86_fpu(cpu)->mxcsr = value;
    x86_fpu(cpu)->has_mxcsr = false;
}

static unsigned requested(struct pmu_cpu *cpu)
{
    return x86_env(cpu)->rax & x86_env(cpu)->xcr0;
}

/* With one part after the header, the compacted layout is the standard one. */
static size_t size_with(unsigned parts)
{
    return parts & AVX ? sizeof(struct pmu_x86_xsave) : OFFSET(ymm_high);
}

/* XSAVE, and XSAVEOPT, which may skip unchanged state but need not. */
void pmu_x86_xsave(struct pmu_cpu *cpu, const struct x86_call *call)
{
    unsigned parts = requested(cpu);
    struct pmu_memory_op op = image_op(cpu, call, size_with(parts));
    struct pmu_x86_xsave image;

    pmu_memory_prepare(cpu, call->va, &image, &op);
    pmu_x86_return_fpu(cpu);
    save(x86_fpu(cpu), &image, select_for(call, parts | (parts & (SSE | AVX) ? MXCSR : 0)));
    image.present = (image.present & ~(uint64_t)parts) | (pmu_x86_state_in_use(cpu) & parts);
    pmu_memory_write(cpu, call->va, &image, &op);
}

size_t pmu_x86_xsave_size(unsigned parts)
{
    return size_with(parts) + (parts & LBR ? sizeof(struct x86_lbr_state) : 0);
}

/* Where the LBR's state lies in a compacted image that has room for `parts`. */
static uint64_t lbr_address(const struct x86_call *call, unsigned parts)
{
    return call->va + size_with(parts);
}

static void save_compacted(struct pmu_cpu *cpu, const struct x86_call *call, unsigned wanted)
{
    struct pmu_memory_op op = image_op(cpu, call, size_with(wanted));
    struct pmu_x86_xsave image;

    pmu_memory_prepare(cpu, call->va, &image, &op);

    bool saved_lbr = wanted & LBR && pmu_x86_save_lbr(cpu, lbr_address(call, wanted), op);

    pmu_x86_return_fpu(cpu);

    unsigned parts =
        wanted & (pmu_x86_state_in_use(cpu) | (x86_fpu(cpu)->mxcsr != X86_MXCSR_MASKS ? SSE : 0));
    save(x86_fpu(cpu), &image, select_for(call, parts | (parts & SSE ? MXCSR : 0)));
    image.present = parts | (saved_lbr ? LBR : 0);
    image.compacted = COMPACTED | wanted;
    pmu_memory_write(cpu, call->va, &image, &op);
}

void pmu_x86_xsavec(struct pmu_cpu *cpu, const struct x86_call *call)
{
    save_compacted(cpu, call, requested(cpu));
}

/* XSAVES and XRSTORS also move what IA32_XSS enables. For that the model must be up to date. */
static unsigned requested_by_kernel(struct pmu_cpu *cpu, const struct x86_call *call)
{
    unsigned supervisor = x86_env(cpu)->rax & x86_extra(cpu)->xss;

    require(cpu, call, !x86_cpl(cpu));
    if (supervisor)
        pmu_cpu_isolate(cpu, call->op.host_pc);
    return requested(cpu) | supervisor;
}

/* It may skip state that is unchanged since XRSTORS, but need not. */
void pmu_x86_xsaves(struct pmu_cpu *cpu, const struct x86_call *call)
{
    save_compacted(cpu, call, requested_by_kernel(cpu, call));
}

static bool header_is_valid(struct pmu_cpu *cpu, const struct pmu_x86_xsave *image, bool supervisor)
{
    uint64_t enabled = x86_env(cpu)->xcr0 | (supervisor ? x86_extra(cpu)->xss : 0), reserved = 0;

    if (!(image->compacted & COMPACTED))
        return !supervisor && !(image->present & ~enabled) && !image->compacted &&
               !image->reserved_header[0];
    for (size_t i = 0; i < PMU_COUNT(image->reserved_header); i++)
        reserved |= image->reserved_header[i];
    return x86_extra(cpu)->extensions & PMU_X86_XSAVEC && !reserved &&
           !(image->compacted & ~COMPACTED & ~enabled) &&
           !(image->present & ~(image->compacted & ~COMPACTED));
}

static void restore_image(struct pmu_cpu *cpu, const struct x86_call *call, bool supervisor)
{
    unsigned parts = supervisor ? requested_by_kernel(cpu, call) : requested(cpu);
    struct pmu_memory_op op = image_op(cpu, call, size_with(0));
    struct pmu_x86_xsave image;

    pmu_memory_read(cpu, call->va, &image, &op);
    require(cpu, call, header_is_valid(cpu, &image, supervisor));

    unsigned present = image.present;
    if (parts & present & AVX) {
        op.size = sizeof image.ymm_high;
        pmu_memory_read(cpu, call->va + OFFSET(ymm_high), image.ymm_high, &op);
    }
    if (parts & (image.compacted ? SSE : SSE | AVX))
        parts |= MXCSR;
    if (!image.compacted || present & SSE)
        present |= MXCSR;
    require(cpu, call, !(parts & present & MXCSR) || image.mxcsr <= X86_MXCSR_BITS);
    if (parts & LBR)
        pmu_x86_restore_lbr(cpu, lbr_address(call, image.compacted), op, present & LBR);
    pmu_x86_return_fpu(cpu);
    restore(x86_fpu(cpu), &image, select_for(call, parts), present);
}

void pmu_x86_xrstor(struct pmu_cpu *cpu, const struct x86_call *call)
{
    restore_image(cpu, call, false);
}

void pmu_x86_xrstors(struct pmu_cpu *cpu, const struct x86_call *call)
{
    restore_image(cpu, call, true);
}
