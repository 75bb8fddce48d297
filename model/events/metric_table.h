#ifndef MODEL_EVENTS_METRIC_TABLE_H
#define MODEL_EVENTS_METRIC_TABLE_H

#include <pmuemu/metrics.h>

/* Of the rows with one name in a part's tables, it has the first whose events it has. */
struct pmu_metric_table {
    const struct pmu_metric *rows;
    const char *with,
        *without[2]; /* optional: it is for the parts with, or without, these events */
};

/* Each of these ends with an empty row. */
extern const struct pmu_metric_table pmu_metric_tables[];
extern const struct pmu_metric pmu_from_zen4_metrics[], pmu_zen3_and_4_metrics[],
    pmu_zen3_metrics[], pmu_zen4_metrics[], pmu_zen5_metrics[];
extern const struct pmu_metric pmu_intel_core_metrics[], pmu_intel_atom_metrics[],
    pmu_arm_metrics[];

#endif
