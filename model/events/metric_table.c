/* Which parts have which metrics, and top-down analysis for those whose vendor offers none. */
#include "model/events/metric_table.h"

#include <stddef.h>

#define LEVEL_1 "TopdownL1 PipelineL1"
#define LEVEL_2 "TopdownL2 PipelineL2"

/* These have AMD's names, which Arm's follow. */
static const struct pmu_metric model_metrics[] = {
    {"frontend_bound", LEVEL_1, "model.fetch_slots / (#slots * cycles)", true},
    {"bad_speculation", LEVEL_1, "model.recovery_slots / (#slots * cycles)", true},
    {"backend_bound", LEVEL_1, "model.backend_slots / (#slots * cycles)", true},
    {"retiring", LEVEL_1, "model.retiring_slots / (#slots * cycles)", true},
    {"frontend_bound_latency", LEVEL_2 " frontend_bound_group",
     "#slots * model.fetch_stall_cycles / (#slots * cycles)", true},
    {"frontend_bound_bandwidth", LEVEL_2 " frontend_bound_group",
     "frontend_bound - frontend_bound_latency", true},
    {"bad_speculation_mispredicts", LEVEL_2 " bad_speculation_group", "bad_speculation", true},
    {"backend_bound_memory", LEVEL_2 " backend_bound_group",
     "model.memory_slots / (#slots * cycles)", true},
    {"backend_bound_cpu", LEVEL_2 " backend_bound_group", "backend_bound - backend_bound_memory",
     true},
    {"retiring_fastpath", LEVEL_2 " retiring_group", "retiring - retiring_microcode", true},
    {"retiring_microcode", LEVEL_2 " retiring_group", "model.microcode_slots / (#slots * cycles)",
     true},
    {0},
};

const struct pmu_metric_table pmu_metric_tables[] = {
    {pmu_from_zen4_metrics, .with = "de_op_queue_empty"},
    {pmu_zen3_and_4_metrics, .with = "all_data_cache_accesses"},
    {pmu_zen3_metrics, .with = "ls_dc_accesses"},
    {pmu_zen4_metrics, .with = "resyncs_or_nc_redirects"},
    {pmu_zen5_metrics, .with = "bp_redirects.all"},
    {pmu_intel_core_metrics, .with = "idq_uops_not_delivered.core"},
    {pmu_intel_atom_metrics, .with = "topdown_be_bound.all"},
    {pmu_arm_metrics, .with = "inst_spec"},
    {model_metrics, .without = {"inst_retired.any", "de_op_queue_empty"}},
    {NULL},
};
