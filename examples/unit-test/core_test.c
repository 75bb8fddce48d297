/* Tests core_driver.c on the model alone, at many skids and under the checker. */
#include <stdio.h>
#include <stdlib.h>

#include <pmuemu/check.h>

#include "core_driver.h"
#include "kernel.h"

enum { INSTRUCTIONS = 10500, PERIOD = 1000 };

static struct pmu_core *core;
static bool nmi_pending;

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

uint64_t rdmsr(uint32_t address)
{
    uint64_t value = 0;

    require(pmu_core_rdmsr(core, address, &value), "RDMSR does not fault");
    return value;
}

void wrmsr(uint32_t address, uint64_t value)
{
    require(pmu_core_wrmsr(core, address, value), "WRMSR does not fault");
}

static bool raise_nmi(void *context, enum pmu_interrupt interrupt)
{
    (void)context, (void)interrupt;
    return nmi_pending = true;
}

static void run_instructions(struct sampler *sampler, unsigned count)
{
    for (uint64_t pc = 0x1000; count--; pc++) {
        pmu_pipeline_retire(pmu_core_pipeline(core), pc, true, &(struct pmu_insn){.length = 1},
                            NULL);
        pmu_core_service(core);
        if (nmi_pending)
            require(sampler_handle_nmi(sampler), "the driver owns its NMI");
        nmi_pending = false;
    }
}

static void test_with_skid(int skid)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_package *package;
    struct pmu_checker *checker;
    struct pmu_finding finding;
    struct sampler sampler;
    struct pmu_error error;

    config.skid = skid;
    config.inject = PMU_INJECT_FIRMWARE_COUNTER | PMU_INJECT_NEAR_WRAP;
    require(!pmu_package_new(&config, &package, &error), error.message);
    require(!pmu_checker_new(package, 0, &checker, &error), error.message);
    core = pmu_package_core(package, 0);
    pmu_core_set_wire(core, &(struct pmu_wire){.raise = raise_nmi});

    sampler_start(&sampler, PERIOD);
    run_instructions(&sampler, INSTRUCTIONS);
    sampler_stop(&sampler);

    require(sampler.samples == INSTRUCTIONS / (PERIOD + (unsigned)skid), "each period is sampled");
    require(sampler.total == INSTRUCTIONS, "no instruction is lost in the skid");
    pmu_checker_finish(checker);
    require(!pmu_checker_get(checker, 0, &finding), finding.message);
    pmu_checker_free(checker);
    pmu_package_free(package);
}

int main(void)
{
    for (int skid = 0; skid <= 32; skid++)
        test_with_skid(skid);
    puts("passed");
}
