/* Other tools' traces and MSR logs, with the telling of one from another. */
#include <pmuemu/msrlog.h>

#include "tests/fuzz/fuzz.h"

static void replay_log(struct pmu_trace *trace)
{
    struct pmu_msr_replay *replay;
    struct pmu_msr_step step;

    fuzz_require(!pmu_msr_replay_new(trace, &PMU_CONFIG_INIT, &replay, NULL));
    while (!pmu_msr_replay_next(replay, &step, NULL) && step.verdict != PMU_MSR_END)
        pmu_msr_access_print(fuzz_sink(), pmu_msr_replay_profile(replay), &step.access);
    pmu_msr_replay_free(replay);
}

static void import(struct pmu_trace *trace)
{
    struct pmu_config config = fuzz_config();
    struct pmu_package *package;
    struct pmu_import *import = NULL;
    bool done = false;

    fuzz_require(!pmu_package_new(&config, &package, NULL));
    if (!pmu_import_new(trace, pmu_core_pipeline(pmu_package_core(package, 0)), &import, NULL))
        while (!done && !pmu_import_run(import, &done, NULL))
            continue;
    pmu_import_free(import);
    pmu_package_free(package);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct pmu_trace *trace;

    if (pmu_trace_open(fuzz_file(bytes, size), PMU_TRACE_UNKNOWN, &trace, NULL))
        return 0;
    (pmu_trace_format(trace) == PMU_TRACE_MSR ? replay_log : import)(trace);
    pmu_trace_close(trace);
    return 0;
}
