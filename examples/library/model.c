/* Drives the model alone, as a driver's unit test or another emulator would. */
#include <inttypes.h>
#include <pmuemu/core.h>
#include <stdio.h>

int main(void)
{
    struct pmu_package *package;
    uint64_t count = 0;

    if (pmu_package_new(&PMU_CONFIG_INIT, &package, NULL))
        return 1;
    struct pmu_core *core = pmu_package_core(package, 0);
    pmu_core_wrmsr(core, 0xc0010200, 0x4300c0); /* PERF_CTL0 counts instructions */
    pmu_core_wrmsr(core, 0xc0000301, 1);        /* PerfCntrGlobalCtl lets it run */
    for (uint64_t pc = 0x1000; pc < 0x1000 + 100; pc++)
        pmu_pipeline_retire(pmu_core_pipeline(core), pc, true, &(struct pmu_insn){.length = 1},
                            NULL);
    pmu_core_rdmsr(core, 0xc0010201, &count);
    printf("%" PRIu64 " instructions\n", count);
    pmu_package_free(package);
}
