/* What baseline.c shares with comparison.c. */
#ifndef REPORTS_BASELINE_H
#define REPORTS_BASELINE_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include <pmuemu/baseline.h>

/* A setting, or a function with its own count of each of the baseline's events. */
struct pmu_baseline_entry {
    UT_hash_handle hh;
    const char *name;
    uint64_t values[];
};

/* Null if there is none. */
struct pmu_baseline_entry *pmu_baseline_entry(struct pmu_baseline_entry *entries, const char *name);

struct pmu_number_text {
    char text[24];
};

/* The count, "unsupported", or for null "absent". */
struct pmu_number_text pmu_baseline_value(const struct pmu_baseline_count *count);

#endif
