/* Counts kept in a file, against which a later run is checked. */
#ifndef PMUEMU_BASELINE_H
#define PMUEMU_BASELINE_H

#include <stdio.h>

#include <pmuemu/events.h>

/* Start from all zeros. */
struct pmu_baseline {
    struct pmu_baseline_count {
        char event[PMU_EVENT_NAME_SIZE];
        uint64_t value;
        bool supported;
    } * counts;
    size_t count;
};

/* An event that is there already keeps its count. Fails past PMU_MAX_EVENTS. */
enum pmu_status pmu_baseline_add(struct pmu_baseline *baseline, const char *event, bool supported,
                                 uint64_t value, struct pmu_error *error);
void pmu_baseline_free(struct pmu_baseline *baseline);

/* Adds the counts of a file, which `name` stands for in messages. */
enum pmu_status pmu_baseline_read(struct pmu_baseline *baseline, FILE *file, const char *name,
                                  struct pmu_error *error);
void pmu_baseline_write(const struct pmu_baseline *baseline, FILE *out);

/* How far a count may move either way, as a percentage of the baseline's. */
struct pmu_tolerance {
    char event[PMU_EVENT_NAME_SIZE]; /* empty for any event that has none of its own */
    double percent;
};

/* "2%", "0.5" or "cycles=5%". */
enum pmu_status pmu_tolerance_parse(const char *text, struct pmu_tolerance *tolerance,
                                    struct pmu_error *error);

/*
 * Returns how many events moved too far or are on one side only. If anything differs at all, it
 * writes a table of that to `out`. Of two tolerances for an event the later holds; with none, it is
 * 0.
 */
size_t pmu_baseline_compare(const struct pmu_baseline *before, const struct pmu_baseline *now,
                            const struct pmu_tolerance *tolerances, size_t tolerance_count,
                            FILE *out);

/* Null if the baseline does not have the event. */
const struct pmu_baseline_count *pmu_baseline_find(const struct pmu_baseline *baseline,
                                                   const char *event);

#endif
