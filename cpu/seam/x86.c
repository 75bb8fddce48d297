#include "cpu/seam/x86.h"

#include <unicorn/unicorn.h>

#include "cpu/seam/overrides.h"

PMU_SEAM_OVERRIDES(x86_64)

uint32_t cpu_cc_compute_all_x86_64(struct x86_env *env, int op);
void x86_cpu_do_interrupt_x86_64(void *cpu);
void do_interrupt_x86_hardirq_x86_64(struct x86_env *env, int vector, int is_hardware);

uint32_t pmu_seam_x86_flags(struct x86_env *env)
{
    return cpu_cc_compute_all_x86_64(env, (int)env->cc_op);
}

void pmu_seam_x86_set_flags(struct x86_env *env, uint32_t flags)
{
    env->cc_op = X86_CC_FLAGS;
    env->cc_src = flags;
}

void pmu_seam_x86_compare(struct x86_env *env, uint64_t a, uint64_t b, unsigned size)
{
    env->cc_op = X86_CC_SUBTRACT + __builtin_ctz(size);
    env->cc_dst = a - b;
    env->cc_src = b;
}

void pmu_seam_x86_deliver(struct pmu_seam *seam, unsigned vector, uint32_t error_code,
                          unsigned length)
{
    struct x86_env *env = (struct x86_env *)seam->env;

    *(int *)(seam->cpu + UC_CPU_EXCEPTION) = (int)vector;
    env->error_code = (int32_t)error_code;
    env->exception_is_int = length != 0;
    env->exception_next_rip = env->rip + length;
    x86_cpu_do_interrupt_x86_64(seam->cpu);
}

void pmu_seam_x86_interrupt(struct pmu_seam *seam, unsigned vector)
{
    do_interrupt_x86_hardirq_x86_64((struct x86_env *)seam->env, (int)vector, true);
}

uint32_t pmu_seam_x86_take_exception(struct x86_env *env)
{
    /* Double faults are ours to find, as the engine sees only the exceptions that it raises. */
    env->old_exception = -1;
    return (uint32_t)env->error_code;
}

/* The engine's own IDIV would divide the most negative number by -1, and so trap on the host. */
static void divide_signed(struct x86_env *env, uint64_t operand, unsigned bits, void *host_pc)
{
    enum { DIVIDE_ERROR = 0 };
    uint64_t *rax = &env->rax, *rdx = &env->rdx, mask = PMU_MASK(bits);
    int64_t dividend = (int64_t)pmu_sign_extend(*rdx << bits | (*rax & mask), 2 * bits);
    int64_t divisor = (int64_t)pmu_sign_extend(operand, bits);
    uint64_t quotient = divisor && dividend != INT64_MIN ? dividend / divisor : INT64_MIN;
    uint64_t kept = bits < 32 ? ~mask : 0;

    if (quotient != pmu_sign_extend(quotient, bits)) {
        env->error_code = 0;
        pmu_cpu_raise(SEAM->active, DIVIDE_ERROR, (uintptr_t)host_pc);
    }
    *rax = (*rax & kept) | (quotient & mask);
    *rdx = (*rdx & kept) | ((dividend - quotient * divisor) & mask);
}

#define DIVIDES(symbol, bits)                                                        \
    SEAM_VOID(symbol, (struct x86_env * env, uint64_t operand), (env, operand), env, \
              divide_signed(env, operand, bits, __builtin_return_address(0)))

DIVIDES(helper_idivw_AX_x86_64, 16)
DIVIDES(helper_idivl_EAX_x86_64, 32)

/*
 * In a far call, a far return or IRET, the engine uses a program's stack with the kernel's rights,
 * as it does the descriptor tables. That would fault under SMAP, and could read the kernel's data.
 */
static int helper_index(const struct pmu_seam *seam, uint64_t va, int mmu_index)
{
    enum { LARGEST_FRAME = 5 * 8 };
    const struct x86_env *env = (const struct x86_env *)seam->env;
    uint64_t top = env->rsp;

    if ((env->mode & X86_MODE_CPL) != 3)
        return mmu_index;
    if (!(env->mode & X86_MODE_CODE64))
        top = (top & PMU_MASK(env->mode & X86_MODE_STACK32 ? 32 : 16)) + env->ss.base;
    bool on_stack = va - top + LARGEST_FRAME < 2 * LARGEST_FRAME;
    return on_stack && pmu_cpu_running_tb(seam->active) ? X86_MMU_USER : mmu_index;
}

static const char *check_mirror(struct uc_struct *uc, void *state)
{
    static const struct {
        const char *name;
        int reg;
        uint32_t msr;
        size_t offset;
    } rows[] = {
        {"CPUX86State.regs", UC_X86_REG_R15, 0, offsetof(struct x86_env, regs[15])},
        {"CPUX86State.segs", UC_X86_REG_GS_BASE, 0, offsetof(struct x86_env, gs.base)},
        {"CPUX86State.cr", UC_X86_REG_CR2, 0, offsetof(struct x86_env, cr[2])},
        {"CPUX86State.lstar", UC_X86_REG_MSR, 0xc0000082, offsetof(struct x86_env, lstar)},
        {"CPUX86State.tsc_aux", UC_X86_REG_MSR, 0xc0000103, offsetof(struct x86_env, tsc_aux)},
    };

    for (size_t i = 0; i < PMU_COUNT(rows); i++) {
        uint64_t mark[2] = {0x5eab0000 + i};
        uc_x86_msr msr = {rows[i].msr, mark[0]};
        uint64_t *field = (uint64_t *)((uint8_t *)state + rows[i].offset);

        if (uc_reg_write(uc, rows[i].reg, rows[i].msr ? (void *)&msr : mark) || *field != mark[0])
            return rows[i].name;
        *field = 0;
    }
    return NULL;
}

const struct pmu_seam_arch pmu_seam_x86 = {
    .suffix = "x86_64",
    .uc_arch = UC_ARCH_X86,
    .uc_mode = UC_MODE_64,
    .uc_model = UC_CPU_X86_BROADWELL,
    .address_bytes = 8,
    .page_shift = 12,
    .mmu_modes = X86_MMU_MODES,
    .state_size = sizeof(struct x86_env),
    .pc_offset = offsetof(struct x86_env, rip),
    .pc_is_relative = true,
    .flag_offsets = {offsetof(struct x86_env, cc_dst), offsetof(struct x86_env, cc_src),
                     offsetof(struct x86_env, cc_src2), offsetof(struct x86_env, cc_op)},
    .flag_count = 4,
    .translate = pmu_seam_x86_translate,
    .helper_index = helper_index,
    .check_mirror = check_mirror,
};
