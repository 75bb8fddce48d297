#ifndef MODEL_EVENTS_METRIC_TABLE_H
#define MODEL_EVENTS_METRIC_TABLE_H

#include <pmuemu/metrics.h>

/* The metrics of all parts. It ends with an empty row. */
extern const struct pmu_metric pmu_metric_table[];

#endif
