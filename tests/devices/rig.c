#include "tests/devices/rig.h"

static void record(void *context, unsigned core, enum pmu_cpu_line line, unsigned value)
{
    struct rig *rig = context;

    if (line == PMU_LINE_INTERRUPT)
        rig->cores[core].interrupt = value;
    if (line == PMU_LINE_STARTUP)
        rig->cores[core].start_vector = value;
    rig->cores[core].nmis += line == PMU_LINE_NMI;
    rig->cores[core].inits += line == PMU_LINE_INIT;
}

void rig_open(struct rig *rig, const char *cpu)
{
    rig_open_with(rig, cpu, PMU_CONFIG_INIT);
}

void rig_open_with(struct rig *rig, const char *cpu, struct pmu_config config)
{
    *rig = (struct rig){0};
    config.cores = RIG_CORES;
    config.skid = 0;
    config.no_prefetch = true;
    ck_assert(!pmu_profile_find(cpu, &config.profile, NULL));
    ck_assert(!pmu_package_new(&config, &rig->package, NULL));
    ck_assert(
        !pmu_chipset_new(rig->package, &(struct pmu_cpu_lines){rig, record}, &rig->chipset, NULL));
    for (unsigned core = 0; core < RIG_CORES; core++)
        rig_write_apic(rig, core, APIC_SVR, 0x1ff);
}

void rig_close(struct rig *rig)
{
    pmu_chipset_free(rig->chipset);
    pmu_package_free(rig->package);
}

uint32_t rig_read_apic(struct rig *rig, unsigned core, unsigned offset)
{
    return pmu_chipset_read(rig->chipset, core, PMU_SPACE_MEMORY, PMU_APIC_BASE + offset, 4);
}

void rig_write_apic(struct rig *rig, unsigned core, unsigned offset, uint32_t value)
{
    pmu_chipset_write(rig->chipset, core, PMU_SPACE_MEMORY, PMU_APIC_BASE + offset, 4, value);
}

void rig_retire(struct rig *rig, uint64_t address)
{
    enum { PC = 0x1000 };
    const struct pmu_insn insn = {
        .length = 1,
        .access_count = address != 0,
        .accesses = {{.kind = PMU_ACCESS_LOAD, .size = 1}},
    };
    struct pmu_core *core = pmu_package_core(rig->package, 0);

    pmu_pipeline_retire(pmu_core_pipeline(core), PC, false, &insn, &address);
    pmu_pipeline_arrive(pmu_core_pipeline(core), PC, false);
    pmu_core_service(core);
}
