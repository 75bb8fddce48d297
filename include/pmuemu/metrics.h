/* Metrics: figures that are worked out from counts, with perf's names and groups. */
#ifndef PMUEMU_METRICS_H
#define PMUEMU_METRICS_H

#include <pmuemu/events.h>

struct pmu_metric {
    const char *name;
    const char *groups; /* with spaces between them */
    /*
     * Numbers, events, other metrics and #slots, the core's width. Operators stand between spaces.
     * A choice is written (A if B > C else D).
     */
    const char *formula;
    bool percent; /* the formula gives a fraction, which is shown times 100 */
};

/* Every metric whose events the part has in turn, then null. */
const struct pmu_metric *pmu_metric_get(const struct pmu_profile *profile, size_t index);

enum { PMU_MAX_METRICS = 128 };

/* Start from all zeros. */
struct pmu_metric_list {
    const struct pmu_metric *items[PMU_MAX_METRICS];
    size_t count;
    /* Of each, if it is for one kind of core in a hybrid package: that kind's profile. */
    const struct pmu_profile *kinds[PMU_MAX_METRICS];
};

/* Appends the argument of one -M: metrics and groups between commas. No metric is added twice. */
enum pmu_status pmu_metric_list_parse(const struct pmu_profile *profile, const char *text,
                                      struct pmu_metric_list *list, struct pmu_error *error);
/* Appends the first level of top-down analysis, under the names that the part's vendor gives it. */
enum pmu_status pmu_metric_list_add_topdown(const struct pmu_profile *profile,
                                            struct pmu_metric_list *list, struct pmu_error *error);
/* The same, down to level 1 or 2. */
enum pmu_status pmu_metric_list_add_topdown_level(const struct pmu_profile *profile, unsigned level,
                                                  struct pmu_metric_list *list,
                                                  struct pmu_error *error);

/* Returns the count of the event of this name. */
typedef double pmu_metric_source(void *context, const char *event);

/* Asks `source` for every event in the formula. Division by 0 gives NaN. */
double pmu_metric_evaluate(const struct pmu_profile *profile, const struct pmu_metric *metric,
                           pmu_metric_source *source, void *context);
/* The same for one kind of core in a hybrid package: it asks for cpu_atom/NAME/, say. */
double pmu_metric_evaluate_kind(const struct pmu_profile *kind, const struct pmu_metric *metric,
                                pmu_metric_source *source, void *context);

#endif
