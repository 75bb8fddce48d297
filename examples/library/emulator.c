/* Runs a scenario from standard input on the whole emulator. */
#include <pmuemu/scenario.h>

int main(void)
{
    struct pmu_scenario *scenario = NULL;
    struct pmu_package *package;
    struct pmu_error error = {"an expectation failed"};
    bool failed = pmu_scenario_new(&PMU_SCENARIO_OPTIONS_INIT, &scenario, &error) ||
                  pmu_scenario_read(scenario, stdin, &error) ||
                  pmu_scenario_start(scenario, &PMU_CONFIG_INIT, &package, &error) ||
                  pmu_scenario_run(scenario, &error) || pmu_scenario_tally(scenario).failures;

    puts(failed ? error.message : "passed");
    pmu_scenario_free(scenario);
    return failed;
}
