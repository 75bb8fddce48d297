/* The arm64 CPU, at EL0 and EL1: its state, how that starts, and what machines see of it. */
#include "cpu/arm64/internal.h"

void pmu_arm64_update_key(struct pmu_cpu *cpu)
{
    struct arm64_extra *extra = arm64_extra(cpu);
    uint64_t mode = extra->held[ARM64_MODE], sctlr = extra->held[ARM64_SCTLR];
    bool el1 = extra->risc.privileged = mode & PSTATE_EL1;
    unsigned index = el1 ? arm64_el1_index(cpu, mode & PSTATE_PAN) : PMU_ARM64_INDEX_EL0;

    extra->key_flags =
        PMU_ARM64_PLAIN_FLAGS | index << PMU_ARM64_INDEX_SHIFT |
        (extra->risc.paging.controls & PMU_PAGING_TBI ? PMU_ARM64_LOW_TAGS : 0) |
        (extra->high_paging.controls & PMU_PAGING_TBI ? PMU_ARM64_HIGH_TAGS : 0) |
        (el1 && !(mode & PSTATE_UAO) ? PMU_ARM64_UNPRIVILEGED : 0) |
        (~extra->held[ARM64_CPACR] & (el1 ? CPACR_FPEN_EL1 : CPACR_FPEN) ? PMU_ARM64_TRAPS_FLOAT
                                                                         : 0) |
        (mode & PSTATE_SP ? 0 : KEY_ON_SP_EL0) |
        (sctlr & SCTLR_A || !(sctlr & SCTLR_M) ? KEY_STRICT : 0) |
        (sctlr & (el1 ? SCTLR_SA : SCTLR_SA0) ? KEY_CHECKS_SP : 0) |
        (el1 || sctlr & SCTLR_DZE ? 0 : KEY_TRAPS_ZVA);
    arm64_env(cpu)->key_flags = extra->key_flags;
}

static struct pmu_key key_of(struct pmu_cpu *cpu)
{
    const struct pmu_arm64_env *env = arm64_env(cpu);
    uint32_t flags = arm64_extra(cpu)->key_flags;

    return (struct pmu_key){
        .pc = env->pc,
        .flags = flags | (flags & KEY_CHECKS_SP && env->x[ARM64_SP] % 16 ? KEY_MISALIGNED_SP : 0),
        .mmu_index = arm64_mmu_index(cpu),
        .user = !arm64_at_el1(cpu),
    };
}

static uint32_t nzcv_of(const struct pmu_arm64_env *env)
{
    return (env->negative >> 31 << 3 | !env->not_zero << 2 | env->carry << 1 | env->overflow >> 31)
           << 28;
}

static void set_nzcv(struct pmu_arm64_env *env, uint32_t nzcv)
{
    env->negative = nzcv;
    env->not_zero = !pmu_bits(nzcv, 30, 1);
    env->carry = pmu_bits(nzcv, 29, 1);
    env->overflow = nzcv << 3;
}

uint64_t pmu_arm64_pstate(struct pmu_cpu *cpu)
{
    return nzcv_of(arm64_env(cpu)) | arm64_held(cpu)[ARM64_MODE] | arm64_held(cpu)[ARM64_DAIF];
}

static enum arm64_held stack_in_use(struct pmu_cpu *cpu)
{
    return arm64_held(cpu)[ARM64_MODE] & PSTATE_SP ? ARM64_SP_EL1 : ARM64_SP_EL0;
}

void pmu_arm64_set_pstate(struct pmu_cpu *cpu, uint64_t pstate)
{
    enum { MODE = PSTATE_M | PSTATE_SSBS | PSTATE_IL | PSTATE_SS | PSTATE_PAN | PSTATE_UAO };
    uint64_t *held = arm64_held(cpu), *sp = &arm64_env(cpu)->x[ARM64_SP];

    held[stack_in_use(cpu)] = *sp;
    held[ARM64_MODE] = pstate & MODE;
    held[ARM64_DAIF] = pstate & PSTATE_DAIF;
    *sp = held[stack_in_use(cpu)];
    set_nzcv(arm64_env(cpu), pstate);
    pmu_arm64_update_key(cpu);
}

/* The value of SP stays as it is. */
static void enter(struct pmu_cpu *cpu, bool user)
{
    uint64_t *mode = &arm64_held(cpu)[ARM64_MODE];

    *mode = (*mode & ~(PSTATE_M | PSTATE_IL)) | (user ? 0 : PSTATE_EL1 | PSTATE_SP);
    pmu_arm64_update_key(cpu);
}

static uint64_t *plain_register(struct pmu_cpu *cpu, unsigned reg)
{
    struct pmu_arm64_env *env = arm64_env(cpu);

    if (reg == PMU_REG_SP || reg == PMU_REG_ARCH + stack_in_use(cpu))
        return &env->x[ARM64_SP];
    if (reg > PMU_ARM64_PSTATE && reg <= PMU_ARM64_MAIR)
        return &arm64_held(cpu)[reg - PMU_REG_ARCH];
    return reg <= PMU_ARM64_LR             ? &env->x[reg]
           : reg == PMU_REG_PC             ? &env->pc
           : reg == PMU_REG_THREAD_POINTER ? &arm64_held(cpu)[ARM64_TPIDR_EL0]
                                           : NULL;
}

static uint64_t get(struct pmu_cpu *cpu, unsigned reg)
{
    const uint64_t *plain = plain_register(cpu, reg);

    return plain                     ? *plain
           : reg == PMU_REG_FLAGS    ? nzcv_of(arm64_env(cpu))
           : reg == PMU_ARM64_PSTATE ? pmu_arm64_pstate(cpu)
                                     : 0;
}

static void set(struct pmu_cpu *cpu, unsigned reg, uint64_t value)
{
    uint64_t *plain = plain_register(cpu, reg);

    if (plain) {
        *plain = value;
        if (reg > PMU_REG_ARCH)
            pmu_arm64_written(cpu, reg - PMU_REG_ARCH);
    } else if (reg == PMU_REG_FLAGS) {
        set_nzcv(arm64_env(cpu), value);
        pmu_arm64_clear_monitor(cpu); /* as by the ERET that would have set them */
    } else if (reg == PMU_ARM64_PSTATE) {
        uint64_t mode = value & PSTATE_EL1 ? value & (PSTATE_EL1 | PSTATE_SP) : 0;

        pmu_arm64_set_pstate(cpu, (value & ~PSTATE_M) | mode);
    }
}

/* Only the engine can reach these. A debugger may ask for them in the middle of another's run. */
static void copy_fpu(struct pmu_cpu *cpu, struct pmu_arm64_fpu *fpu, bool write)
{
    struct pmu_cpu *active = cpu->engine->seam.active;

    pmu_seam_arm64_copy_fpu(pmu_cpu_activate(cpu), &fpu->fpcr, &fpu->fpsr, fpu->v, write);
    if (active)
        pmu_cpu_activate(active);
}

void pmu_arm64_get_fpu(struct pmu_cpu *cpu, struct pmu_arm64_fpu *fpu)
{
    copy_fpu(cpu, fpu, false);
}

void pmu_arm64_set_fpu(struct pmu_cpu *cpu, const struct pmu_arm64_fpu *fpu)
{
    struct pmu_arm64_fpu copy = *fpu;

    copy_fpu(cpu, &copy, true);
}

void pmu_arm64_set_fiq(struct pmu_cpu *cpu, bool pending)
{
    arm64_extra(cpu)->fiq = pending;
}

static void clear(struct pmu_cpu *cpu, uint64_t sctlr)
{
    *arm64_extra(cpu) = (struct arm64_extra){
        .held[ARM64_SCTLR] = SCTLR_RES1 | SCTLR_SPAN | SCTLR_NTWI | SCTLR_NTWE | sctlr,
        .fiq = arm64_extra(cpu)->fiq,
    };
    memset(arm64_env(cpu)->x, 0, sizeof arm64_env(cpu)->x);
    arm64_env(cpu)->pc = 0;
    arm64_env(cpu)->monitored = UINT64_MAX;
}

/* At EL0, with what Linux allows a program. */
static void reset(struct pmu_cpu *cpu)
{
    uint64_t *held = arm64_held(cpu);

    clear(cpu, SCTLR_DZE | SCTLR_UCT | SCTLR_UCI);
    held[ARM64_CPACR] = CPACR_FPEN;
    held[ARM64_CNTKCTL] = CNTKCTL_PCT | CNTKCTL_VCT;
    held[ARM64_MDSCR] = MDSCR_TDCC;
    held[ARM64_MAIR] = UINT64_MAX; /* all memory is normal and cached */
    pmu_arm64_set_pstate(cpu, 0);
}

void pmu_arm64_start(struct pmu_cpu *cpu, uint64_t entry, uint64_t x0)
{
    clear(cpu, SCTLR_SA | SCTLR_SA0);
    arm64_held(cpu)[ARM64_OS_LOCK] = true;
    pmu_arm64_set_pstate(cpu, PSTATE_EL1 | PSTATE_SP | PSTATE_DAIF);
    pmu_cpu_use_asid(cpu, 0);
    pmu_cpu_shoot_down(cpu, PMU_FLUSH_ALL, 0);
    pmu_cpu_wake(cpu);
    arm64_env(cpu)->pc = entry;
    arm64_env(cpu)->x[0] = x0;
}

static void begin_run(struct pmu_cpu *cpu)
{
    pmu_arm64_notice_others(cpu);
    /* A snapshot does not hold the guards. */
    if (cpu->guarding || arm64_may_debug(cpu))
        pmu_arm64_place_guards(cpu);
}

static const char *const register_names[PMU_REG_LIMIT] = {
    PMU_TEN_NAMES("x"),
    PMU_TEN_NAMES("x1"),
    PMU_TEN_NAMES("x2"),
    "x30",
    [PMU_REG_PC] = "pc",
    [PMU_REG_SP] = "sp",
    [PMU_REG_FLAGS] = "nzcv",
    [PMU_REG_THREAD_POINTER] = "tpidr_el0",
    [PMU_ARM64_PSTATE] = "pstate",
    "sp_el0",
    "sp_el1",
    "elr_el1",
    "spsr_el1",
    "esr_el1",
    "far_el1",
    "vbar_el1",
    "tpidr_el1",
    "contextidr_el1",
    "cpacr_el1",
    "sctlr_el1",
    "tcr_el1",
    "ttbr0_el1",
    "ttbr1_el1",
    "mair_el1",
};

static const uint8_t check_code[] = {
    0x1f, 0x80, 0x00, 0xf9, /* str xzr, [x0, 0x100] */
    0x01, 0x80, 0x40, 0xf9, /* ldr x1, [x0, 0x100] */
    0x00, 0x00, 0x00, 0x00, /* udf 0 */
};

const struct pmu_arch_ops pmu_arm64_ops = {
    .seam = &pmu_arm64_seam,
    .extra_size = sizeof(struct arm64_extra),
    .reset = reset,
    .key = key_of,
    .decode = pmu_arm64_prepare,
    .emulate = pmu_arm64_emulate,
    .begin_run = begin_run,
    .before_resume = pmu_arm64_before_resume,
    .after_step = pmu_arm64_after_step,
    .exception = pmu_arm64_exception,
    .idle = pmu_arm64_idle,
    .paging = pmu_arm64_paging,
    .walk = pmu_arm64_walk,
    .watch = pmu_arm64_watch,
    .is_uncached = pmu_arm64_is_uncached,
    .check_device = pmu_arm64_check_device,
    .page_fault = pmu_arm64_page_fault,
    .misaligned = pmu_risc_misaligned,
    .get = get,
    .set = set,
    .system_register = pmu_arm64_system_register,
    .register_names = register_names,
    .set_paging = pmu_arm64_set_paging,
    .enter = enter,
    .resume_thread = pmu_arm64_clear_monitor,
    .disassemble = pmu_risc_disassemble,
    .check_code = check_code,
    .check_size = sizeof check_code,
    .check_end = sizeof check_code - PMU_WORD_BYTES,
};
