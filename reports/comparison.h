/* How a run differs from its baseline. comparison.c finds that out, and verdict.c writes it. */
#ifndef REPORTS_COMPARISON_H
#define REPORTS_COMPARISON_H

#include "reports/baseline.h"

enum { PMU_MOST_MOVERS = 5 };

struct pmu_comparison {
    const struct pmu_baseline *before, *now;
    const struct pmu_tolerance *tolerances;
    size_t tolerance_count;
};

/* One event. */
struct pmu_difference {
    const char *event;
    const struct pmu_baseline_count *before, *now; /* one may be null */
    struct pmu_tolerance tolerance;
    bool is_comparable; /* both have it, and both or neither support it */
    bool differs, fails;
    /* If it fails: the functions whose own counts moved most, those that moved its way first. */
    struct pmu_mover {
        const char *function;
        uint64_t before, now;
    } movers[PMU_MOST_MOVERS + 1];
    size_t mover_count;
};

/* Each event of either side in turn, and then false. Start with `*index` at 0. */
bool pmu_comparison_next(const struct pmu_comparison *comparison, size_t *index,
                         struct pmu_difference *difference);

/* Each setting that `one` has and `other` lacks, and then null. Start with null. */
const struct pmu_baseline_entry *
pmu_comparison_next_setting(const struct pmu_baseline *one, const struct pmu_baseline *other,
                            const struct pmu_baseline_entry *after);

#endif
