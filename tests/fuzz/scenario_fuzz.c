/* Reads a scenario and does not run it. */
#include <pmuemu/scenario.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct pmu_scenario_options options = PMU_SCENARIO_OPTIONS_INIT;
    FILE *file = fopen(fuzz_file(bytes, size), "r");
    struct pmu_scenario *scenario;
    struct pmu_error error;

    /* The assembler is not ours to fuzz, and starting it would take all the time. */
    setenv("PATH", "/nonexistent", true);
    options.out = options.failures = fuzz_sink();
    fuzz_require(!pmu_scenario_new(&options, &scenario, &error));
    pmu_scenario_read(scenario, file, &error);
    pmu_scenario_free(scenario);
    fclose(file);
    return 0;
}
