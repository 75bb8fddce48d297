/* The registers of an x86 CPU, the mode that follows from them, and its pmu_arch_ops. */
#include "cpu/x86/internal.h"

enum {
    SEGMENT_DATA = 0x009300, /* present, writable, accessed */
    SEGMENT_CODE = 0x009b00,
    SEGMENT_LDT = 0x008200,
    SEGMENT_BUSY_TSS = 0x008b00,
    SEGMENT_DPL_SHIFT = 13,
    SEGMENT_LONG = 1 << 21,
    SEGMENT_PAGES = 1 << 23,
    CR0_NO_CACHE = 1 << 30,
    CR4_KNOWN =
        0x7ff | X86_CR4_LA57 | X86_CR4_FSGSBASE | X86_CR4_OSXSAVE | X86_CR4_SMEP | X86_CR4_SMAP,
    CR4_PAGING =
        X86_CR4_PSE | X86_CR4_PAE | X86_CR4_PGE | X86_CR4_LA57 | X86_CR4_SMEP | X86_CR4_SMAP,
    XCR0_SSE = PMU_X86_STATE_X87 | PMU_X86_STATE_SSE,
    XCR0_AVX = XCR0_SSE | PMU_X86_STATE_AVX,
};

uint64_t pmu_x86_rflags(struct x86_env *env)
{
    return env->rflags | pmu_seam_x86_flags(env) | (env->direction < 0 ? X86_DF : 0);
}

void pmu_x86_set_rflags(struct x86_env *env, uint64_t rflags)
{
    pmu_seam_x86_set_flags(env, rflags & X86_ARITHMETIC);
    env->direction = rflags & X86_DF ? -1 : 1;
    env->rflags = (rflags & X86_ALL_FLAGS & ~(X86_ARITHMETIC | X86_DF)) | X86_ALWAYS;
}

void pmu_x86_set_register(struct x86_env *env, unsigned reg, unsigned size, uint64_t value)
{
    uint64_t mask = PMU_MASK(8 * size);

    env->regs[reg] = (size < 4 ? env->regs[reg] & ~mask : 0) | (value & mask);
}

bool pmu_x86_is_canonical(struct x86_env *env, uint64_t va)
{
    return va == pmu_sign_extend(va, env->cr[4] & X86_CR4_LA57 ? 57 : 48);
}

/* Derives all of the mode but the privilege level and the interrupt shadow. */
static void update_mode(struct x86_env *env)
{
    bool is_long = env->efer & X86_EFER_LMA;
    uint32_t mode = env->mode & (X86_MODE_CPL | X86_MODE_SHADOW);

    mode |= (env->cr[0] & X86_CR0_FPU) << X86_MODE_FPU_SHIFT;
    mode |= env->cr[0] & X86_CR0_PE ? X86_MODE_PROTECTED : 0;
    mode |= env->cr[4] & X86_CR4_OSFXSR ? X86_MODE_OSFXSR : 0;
    mode |= env->cr[4] & X86_CR4_SMAP ? X86_MODE_SMAP : 0;
    mode |= env->cr[4] & X86_CR4_OSXSAVE ? X86_MODE_OSXSAVE : 0;
    mode |= env->cr[4] & X86_CR4_OSXSAVE && env->xcr0 == XCR0_AVX ? X86_MODE_AVX : 0;
    mode |= env->cr[0] & X86_CR0_AM ? X86_MODE_ALIGNMENT : 0;
    mode |= is_long ? X86_MODE_LONG : 0;
    mode |= env->ss.flags & X86_SEGMENT_BIG ? X86_MODE_STACK32 : 0;
    if (is_long && env->cs.flags & SEGMENT_LONG) {
        env->mode = mode | X86_MODE_CODE64 | X86_MODE_CODE32;
        return;
    }
    mode |= env->cs.flags & X86_SEGMENT_BIG ? X86_MODE_CODE32 : 0;

    bool flat = mode & X86_MODE_PROTECTED && mode & X86_MODE_CODE32 && !(env->rflags & X86_VM) &&
                !(env->ds.base | env->es.base | env->ss.base);
    env->mode = mode | (flat ? 0 : X86_MODE_ADD_SEGMENTS);
}

struct pmu_x86_segment pmu_x86_get_segment(struct pmu_cpu *cpu, enum pmu_x86_segment_register reg)
{
    const struct x86_segment *held = &x86_env(cpu)->segments[reg];

    return (struct pmu_x86_segment){held->selector, held->base, held->limit, held->flags};
}

void pmu_x86_set_segment(struct pmu_cpu *cpu, enum pmu_x86_segment_register reg,
                         const struct pmu_x86_segment *segment)
{
    struct x86_env *env = x86_env(cpu);

    env->segments[reg] =
        (struct x86_segment){segment->selector, segment->base, segment->limit, segment->flags};
    if (reg == PMU_X86_SS)
        env->mode = (env->mode & ~X86_MODE_CPL) | pmu_bits(segment->flags, SEGMENT_DPL_SHIFT, 2);
    update_mode(env);
}

void pmu_x86_set_flat(struct pmu_cpu *cpu, unsigned code, unsigned stack, unsigned cpl, bool code64)
{
    uint32_t flags = SEGMENT_PAGES | cpl << SEGMENT_DPL_SHIFT;

    x86_env(cpu)->cs =
        (struct x86_segment){(code & 0xfffc) | cpl, 0, UINT32_MAX,
                             flags | SEGMENT_CODE | (code64 ? SEGMENT_LONG : X86_SEGMENT_BIG)};
    pmu_x86_set_segment(cpu, PMU_X86_SS,
                        &(struct pmu_x86_segment){(stack & 0xfffc) | cpl, 0, UINT32_MAX,
                                                  flags | SEGMENT_DATA | X86_SEGMENT_BIG});
}

static bool write_cr0(struct pmu_cpu *cpu, uint64_t value)
{
    struct x86_env *env = x86_env(cpu);
    bool is_long = value & X86_CR0_PG && env->efer & X86_EFER_LME;

    if (value >> 32 || (value & X86_CR0_PG && !(value & X86_CR0_PE)) ||
        (is_long && !(env->cr[4] & X86_CR4_PAE)))
        return false;
    if ((value ^ env->cr[0]) & (X86_CR0_PG | X86_CR0_WP | CR0_NO_CACHE))
        pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
    env->cr[0] = value | X86_CR0_ET;
    env->efer = (env->efer & ~X86_EFER_LMA) | (is_long ? X86_EFER_LMA : 0);
    return true;
}

static bool write_cr4(struct pmu_cpu *cpu, uint64_t value)
{
    struct x86_env *env = x86_env(cpu);
    uint64_t changed = value ^ env->cr[4];

    if (value & ~(uint64_t)CR4_KNOWN ||
        (env->efer & X86_EFER_LMA && changed & (X86_CR4_PAE | X86_CR4_LA57)))
        return false;
    if (changed & CR4_PAGING)
        pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
    env->cr[4] = value;
    return true;
}

bool pmu_x86_write_cr(struct pmu_cpu *cpu, unsigned number, uint64_t value)
{
    struct x86_env *env = x86_env(cpu);

    if ((number == 0 && !write_cr0(cpu, value)) || (number == 4 && !write_cr4(cpu, value)) ||
        (number == 3 && value >> pmu_profile_pa_bits(pmu_core_profile(cpu->core))))
        return false;
    if (number == 2 || number == 3)
        env->cr[number] = value;
    if (number == 3)
        pmu_cpu_flush(cpu, env->cr[4] & X86_CR4_PGE ? PMU_FLUSH_LOCAL : PMU_FLUSH_ALL, 0);
    update_mode(env);
    return true;
}

bool pmu_x86_write_xcr0(struct pmu_cpu *cpu, uint64_t value)
{
    if (value != PMU_X86_STATE_X87 && value != XCR0_SSE &&
        (value != XCR0_AVX || !(x86_extra(cpu)->extensions & PMU_X86_AVX)))
        return false;
    x86_env(cpu)->xcr0 = value;
    update_mode(cpu->env);
    return true;
}

static void reset_core(struct pmu_cpu *cpu)
{
    struct x86_env *env = x86_env(cpu);
    struct x86_extra *extra = x86_extra(cpu);

    memset(env->regs, 0, sizeof env->regs);
    memset(env->cr, 0, sizeof env->cr);
    env->cr[0] = X86_CR0_ET; /* firmware has turned the caches on, and INIT leaves them so */
    env->rip = env->efer = env->mode = 0;
    env->mode2 &= ~X86_MODE2_NMI_BLOCKED;
    pmu_x86_set_rflags(env, 0);
    for (int reg = 0; reg <= PMU_X86_IDTR; reg++)
        env->segments[reg] = (struct x86_segment){.limit = UINT16_MAX, .flags = SEGMENT_DATA};
    env->cs.flags = SEGMENT_CODE;
    env->ldtr.flags = SEGMENT_LDT;
    env->tr.flags = SEGMENT_BUSY_TSS;
    update_mode(env);
    pmu_seam_x86_take_exception(env);
    *extra = (struct x86_extra){
        .fpu = extra->fpu,
        .extensions = extra->extensions,
        .xss = extra->xss,
        .pending.vector = X86_NO_VECTOR,
        .delivering = X86_NO_VECTOR,
    };
}

static void reset(struct pmu_cpu *cpu)
{
    x86_env(cpu)->xcr0 = PMU_X86_STATE_X87;
    reset_core(cpu);
    *x86_fpu(cpu) = (struct x86_fpu){.mxcsr = X86_MXCSR_MASKS};
    pmu_x86_reset_x87(x86_fpu(cpu));
    if (cpu->core) {
        cpu->state.random = (uint64_t)pmu_core_index(cpu->core) << 56;
        x86_extra(cpu)->extensions = pmu_x86_extensions_of(cpu->core);
    }
}

void pmu_x86_start(struct pmu_cpu *cpu, uint8_t vector)
{
    struct x86_segment *code = &x86_env(cpu)->cs;

    reset_core(cpu);
    code->selector = vector << 8;
    code->base = (uint64_t)vector << 12;
    cpu->state.halted = cpu->state.nmi = false;
    pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
}

static uint32_t null_segments(const struct x86_env *env)
{
    uint32_t nulls = 0;

    for (int reg = PMU_X86_FS; x86_has_segments(env) && reg <= PMU_X86_GS; reg++)
        nulls |= !(env->segments[reg].flags & X86_SEGMENT_PRESENT) << (reg - PMU_X86_FS);
    return nulls << X86_KEY_NULL_FS_SHIFT;
}

static struct pmu_key key_of(struct pmu_cpu *cpu)
{
    const struct x86_env *env = x86_env(cpu);
    uint64_t base = env->cs.base;
    bool smap = env->mode & X86_MODE_SMAP && !(env->rflags & X86_AC);
    /* SS has no size in 64-bit code. An interrupt clears the bit, and must find the same blocks. */
    uint32_t mode = env->mode | (env->mode & X86_MODE_CODE64 ? X86_MODE_STACK32 : 0);

    /* The run loop handles TF, RF and the interrupt shadow, so the engine never sees them. */
    return (struct pmu_key){
        .pc = base + env->rip,
        .base = base,
        .flags = (mode & ~X86_MODE_SHADOW) | (env->rflags & (X86_IOPL | X86_VM | X86_AC)) |
                 null_segments(env),
        .mmu_index = x86_cpl(cpu) == 3 ? X86_MMU_USER
                     : smap            ? X86_MMU_KERNEL_SMAP
                                       : X86_MMU_KERNEL,
        .user = x86_cpl(cpu) != 0,
        .extensions = x86_extra(cpu)->extensions | cpu->as_recording_1,
    };
}

static unsigned get_paging(struct pmu_cpu *cpu, unsigned mmu_index, struct pmu_paging *paging)
{
    const struct x86_env *env = x86_env(cpu);
    uint64_t cr4 = env->cr[4];

    *paging = (struct pmu_paging){
        .format = !(env->cr[0] & X86_CR0_PG)    ? PMU_PAGING_NONE
                  : !(cr4 & X86_CR4_PAE)        ? PMU_PAGING_X86_32
                  : !(env->efer & X86_EFER_LMA) ? PMU_PAGING_X86_PAE
                  : cr4 & X86_CR4_LA57          ? PMU_PAGING_X86_5LEVEL
                                                : PMU_PAGING_X86_4LEVEL,
        .root = env->cr[3],
        .controls = (env->cr[0] & X86_CR0_WP ? PMU_PAGING_WP : 0) |
                    (env->efer & X86_EFER_NXE ? PMU_PAGING_NXE : 0) |
                    (cr4 & X86_CR4_SMEP ? PMU_PAGING_SMEP : 0) |
                    (cr4 & X86_CR4_PSE ? PMU_PAGING_PSE : 0) |
                    (mmu_index == X86_MMU_KERNEL_SMAP ? PMU_PAGING_SMAP : 0),
        .pa_bits = cpu->core ? pmu_profile_pa_bits(pmu_core_profile(cpu->core)) : 0,
    };
    return mmu_index == X86_MMU_USER ? PMU_PAGE_USER : 0;
}

/* Three bits of a page's entry choose its type in the PAT. The third is higher in a large page. */
static bool is_uncached(struct pmu_cpu *cpu, const struct pmu_walk *walk)
{
    uint64_t entry = walk->step_count ? walk->steps[walk->step_count - 1].entry : 0;
    unsigned attribute = pmu_bits(entry, 3, 2) | pmu_bits(entry, walk->leaf_size > 4096 ? 12 : 7, 1)
                                                     << 2;

    return x86_env(cpu)->cr[0] & CR0_NO_CACHE ||
           (cpu->core && pmu_core_is_uncached(cpu->core, walk->pa, attribute));
}

static void set_paging(struct pmu_cpu *cpu, const struct pmu_paging *paging)
{
    struct x86_env *env = x86_env(cpu);
    unsigned controls = paging->controls;
    enum pmu_paging_format format = paging->format;

    env->cr[0] = (env->cr[0] & (X86_CR0_FPU | X86_CR0_AM)) | X86_CR0_PE | X86_CR0_ET | X86_CR0_NE |
                 (format ? X86_CR0_PG : 0) | (controls & PMU_PAGING_WP ? X86_CR0_WP : 0);
    env->cr[3] = paging->root;
    env->cr[4] = (env->cr[4] & ~CR4_PAGING) | X86_CR4_PGE |
                 (format >= PMU_PAGING_X86_PAE ? X86_CR4_PAE : 0) |
                 (format == PMU_PAGING_X86_5LEVEL ? X86_CR4_LA57 : 0) |
                 (controls & PMU_PAGING_SMEP ? X86_CR4_SMEP : 0) |
                 (controls & PMU_PAGING_SMAP ? X86_CR4_SMAP : 0) |
                 (controls & PMU_PAGING_PSE ? X86_CR4_PSE : 0);
    env->efer = (env->efer & X86_EFER_SCE) | (controls & PMU_PAGING_NXE ? X86_EFER_NXE : 0) |
                (format >= PMU_PAGING_X86_4LEVEL ? X86_EFER_LME | X86_EFER_LMA : 0);
    update_mode(env);
}

static void enter(struct pmu_cpu *cpu, bool user)
{
    struct x86_env *env = x86_env(cpu);

    env->cr[0] = (env->cr[0] & ~X86_CR0_FPU) | X86_CR0_MP | X86_CR0_AM;
    env->cr[4] |= X86_CR4_OSFXSR | X86_CR4_OSXMMEXCPT | X86_CR4_OSXSAVE | X86_CR4_FSGSBASE;
    env->efer |= X86_EFER_SCE;
    env->xcr0 = x86_extra(cpu)->extensions & PMU_X86_AVX ? XCR0_AVX : XCR0_SSE;
    pmu_x86_set_flat(cpu, user ? 0x30 : 0x10, user ? 0x28 : 0x18, user ? 3 : 0, true);
}

/* clang-format off */
static const char *const register_names[PMU_REG_LIMIT] = {
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    [PMU_REG_PC] = "rip", [PMU_REG_FLAGS] = "rflags",
    [PMU_X86_CR0] = "cr0", "cr2", "cr3", "cr4", "efer", "fs_base", "gs_base",
};

#define AT(field) offsetof(struct x86_env, field)
static const uint16_t register_offsets[PMU_REG_LIMIT] = {
    [PMU_REG_PC] = AT(rip), [PMU_REG_SP] = AT(rsp), [PMU_REG_THREAD_POINTER] = AT(fs.base),
    [PMU_X86_CR0] = AT(cr[0]), AT(cr[2]), AT(cr[3]), AT(cr[4]), AT(efer), AT(fs.base), AT(gs.base),
    [PMU_X86_XCR0] = AT(xcr0),
};
/* clang-format on */

static uint64_t *register_place(struct pmu_cpu *cpu, unsigned reg)
{
    return reg <= PMU_X86_R15 ? &x86_env(cpu)->regs[reg]
                              : (uint64_t *)((uint8_t *)cpu->env + register_offsets[reg]);
}

static uint64_t get(struct pmu_cpu *cpu, unsigned reg)
{
    if (reg == PMU_X86_EXTENSIONS)
        return x86_extra(cpu)->extensions;
    return reg == PMU_REG_FLAGS ? pmu_x86_rflags(cpu->env) : *register_place(cpu, reg);
}

static void set(struct pmu_cpu *cpu, unsigned reg, uint64_t value)
{
    if (reg == PMU_REG_FLAGS) {
        pmu_x86_set_rflags(cpu->env, value);
        return;
    }
    if (reg == PMU_X86_EXTENSIONS) {
        /* Blocks depend on the extensions. Every exec sets them, nearly always to what they were.
         */
        if (x86_extra(cpu)->extensions != value)
            pmu_blocks_reset(cpu->engine);
        x86_extra(cpu)->extensions = value;
        return;
    }
    *register_place(cpu, reg) = reg == PMU_X86_XCR0 ? value & XCR0_AVX : value;
    if (reg == PMU_X86_XCR0)
        update_mode(cpu->env);
    if (reg >= PMU_X86_CR0 && reg <= PMU_X86_EFER && reg != PMU_X86_CR2) {
        update_mode(cpu->env);
        pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
    }
}

/* Real-mode code. It divides by 0 only if the flags that a stub sets reach the engine's code. */
static const uint8_t check_code[] = {
    0x40,                   /* inc %ax */
    0xa3, 0x00, 0x01,       /* mov %ax, 0x100 */
    0x8b, 0x1e, 0x00, 0x01, /* mov 0x100, %bx */
    0xd9, 0xe8, 0xdb, 0xe8, /* fld1; fucomi %st(0) */
    0x0f, 0x95, 0xc1,       /* setne %cl */
    0xf6, 0xf1,             /* div %cl */
};

static void get_vectors(void *cpu, uint8_t bytes[256])
{
    struct pmu_x86_xsave image;

    pmu_x86_get_xsave(cpu, &image);
    memcpy(bytes, image.xmm, sizeof image.xmm);
}

static void resume_thread(struct pmu_cpu *cpu)
{
    x86_env(cpu)->tsc_aux = pmu_core_index(cpu->core);
}

const struct pmu_arch_ops pmu_x86_ops = {
    .seam = &pmu_seam_x86,
    .extra_size = sizeof(struct x86_extra),
    .reset = reset,
    .key = key_of,
    .decode = pmu_x86_decode,
    .make_stub = pmu_x86_make_stub,
    .check_target = pmu_x86_check_target,
    .borrow_fpu = pmu_x86_borrow_fpu,
    .return_fpu = pmu_x86_return_fpu,
    .emulate = pmu_x86_emulate,
    .before_resume = pmu_x86_before_resume,
    .after_step = pmu_x86_after_step,
    .exception = pmu_x86_exception,
    .idle = pmu_x86_idle,
    .paging = get_paging,
    .is_uncached = is_uncached,
    .page_fault = pmu_x86_page_fault,
    .misaligned = pmu_x86_misaligned,
    .get = get,
    .set = set,
    .vectors = get_vectors,
    .register_names = register_names,
    .set_paging = set_paging,
    .enter = enter,
    .resume_thread = resume_thread,
    .disassemble = pmu_x86_disassemble,
    .check_code = check_code,
    .check_size = sizeof check_code,
    .check_end = sizeof check_code - 2,
};
