/* RDMSR and WRMSR. The CPU holds the MSRs that instructions use; the board or model, the rest. */
#include "cpu/x86/internal.h"

enum { CANONICAL = 0, XSS = 0xda0 };
/* The MTRRs and the PAT. A write to one empties the TLBs, which hold the memory types. */
enum { FIRST_MEMORY_TYPE = 0x200, LAST_MEMORY_TYPE = 0x2ff };

static const struct cpu_msr {
    uint32_t address;
    uint16_t offset;
    uint8_t bits; /* how many it keeps, or CANONICAL for an address */
} cpu_msrs[] = {
    {0x174, offsetof(struct x86_env, sysenter_cs), 32},
    {0x175, offsetof(struct x86_env, sysenter_esp), CANONICAL},
    {0x176, offsetof(struct x86_env, sysenter_eip), CANONICAL},
    {0xc0000080, offsetof(struct x86_env, efer), 64},
    {0xc0000081, offsetof(struct x86_env, star), 64},
    {0xc0000082, offsetof(struct x86_env, lstar), CANONICAL},
    {0xc0000083, offsetof(struct x86_env, cstar), CANONICAL},
    {0xc0000084, offsetof(struct x86_env, fmask), 32},
    {0xc0000100, offsetof(struct x86_env, fs.base), CANONICAL},
    {0xc0000101, offsetof(struct x86_env, gs.base), CANONICAL},
    {0xc0000102, offsetof(struct x86_env, kernel_gs_base), CANONICAL},
    {0xc0000103, offsetof(struct x86_env, tsc_aux), 32},
};

static bool write_efer(struct pmu_cpu *cpu, uint64_t value)
{
    /* AMD's FFXSR, TCE and AutoIBRS bits change nothing that is modelled. */
    enum { KNOWN = X86_EFER_SCE | X86_EFER_LME | X86_EFER_LMA | X86_EFER_NXE | 0x20c000 };
    struct x86_env *env = x86_env(cpu);
    uint64_t changed = value ^ env->efer;

    if (value & ~(uint64_t)KNOWN || (changed & X86_EFER_LME && env->cr[0] & X86_CR0_PG))
        return false;
    if (changed & X86_EFER_NXE)
        pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
    env->efer ^= changed & ~X86_EFER_LMA;
    return true;
}

static bool access_cpu_msr(struct pmu_cpu *cpu, const struct cpu_msr *msr, uint64_t *value,
                           bool write)
{
    uint64_t *field = (uint64_t *)((uint8_t *)cpu->env + msr->offset);

    if (!write)
        *value = *field;
    else if (field == &x86_env(cpu)->efer)
        return write_efer(cpu, *value);
    else if (msr->bits != CANONICAL)
        *field = *value & PMU_MASK(msr->bits);
    else if (pmu_x86_is_canonical(cpu->env, *value))
        *field = *value;
    else
        return false;
    return true;
}

static bool access_xss(struct pmu_cpu *cpu, uint64_t *value, bool write)
{
    enum { ECX = 2 };
    uint32_t offered[4];

    pmu_core_cpuid(cpu->core, 0xd, 1, offered);
    if (!write)
        *value = x86_extra(cpu)->xss;
    else if (*value & ~(uint64_t)offered[ECX])
        return false;
    else
        x86_extra(cpu)->xss = *value;
    return true;
}

static bool access_msr(struct pmu_cpu *cpu, uint32_t address, uint64_t *value, bool write)
{
    for (size_t i = 0; i < PMU_COUNT(cpu_msrs); i++)
        if (cpu_msrs[i].address == address)
            return access_cpu_msr(cpu, &cpu_msrs[i], value, write);
    if (address == XSS && x86_extra(cpu)->extensions & PMU_X86_XSAVES)
        return access_xss(cpu, value, write);
    if (address == PMU_MSR_CR8)
        return false;

    struct pmu_core *core = pmu_cpu_core(cpu);
    /* RDMSR and WRMSR wait for all earlier instructions to finish. */
    pmu_pipeline_drain(cpu->log.pipeline);
    enum pmu_msr_result result =
        cpu->board.msr
            ? cpu->board.msr(cpu->board.context, pmu_core_index(cpu->core), address, value, write)
            : PMU_MSR_ABSENT;
    if (result != PMU_MSR_ABSENT)
        return result == PMU_MSR_DONE;
    if (write && address >= FIRST_MEMORY_TYPE && address <= LAST_MEMORY_TYPE)
        pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
    return write ? pmu_core_wrmsr(core, address, *value) : pmu_core_rdmsr(core, address, value);
}

bool pmu_x86_read_msr(struct pmu_cpu *cpu, uint32_t address, uint64_t *value)
{
    return access_msr(cpu, address, value, false);
}

bool pmu_x86_write_msr(struct pmu_cpu *cpu, uint32_t address, uint64_t value)
{
    return access_msr(cpu, address, &value, true);
}
