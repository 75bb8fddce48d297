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
    /* These never fail a comparison, but explain one that has failed. */
    struct pmu_baseline_entry *settings, *functions;
};

/* An event that is there already keeps its count. Fails past PMU_MAX_EVENTS. */
enum pmu_status pmu_baseline_add(struct pmu_baseline *baseline, const char *event, bool supported,
                                 uint64_t value, struct pmu_error *error);
/* Adds something that the counts depend on, such as "cpu zen4" or "--smp 2". */
enum pmu_status pmu_baseline_add_setting(struct pmu_baseline *baseline, const char *setting,
                                         struct pmu_error *error);
/* After all the events: adds to a function's own count of one of them. */
enum pmu_status pmu_baseline_add_to_function(struct pmu_baseline *baseline, const char *function,
                                             const char *event, uint64_t value,
                                             struct pmu_error *error);
void pmu_baseline_free(struct pmu_baseline *baseline);

/* Adds the counts of a file, which `name` stands for in messages. */
enum pmu_status pmu_baseline_read(struct pmu_baseline *baseline, FILE *file, const char *name,
                                  struct pmu_error *error);
void pmu_baseline_write(const struct pmu_baseline *baseline, FILE *out);

/* How far a count may move, as a percentage of the baseline's. */
struct pmu_tolerance {
    char event[PMU_EVENT_NAME_SIZE]; /* empty for any event that has none of its own */
    double percent;
    int side; /* 1: it limits only a rise; -1: only a fall; 0: both */
};

/* "2%", "0.5", "+1%" or "cycles=5%". */
enum pmu_status pmu_tolerance_parse(const char *text, struct pmu_tolerance *tolerance,
                                    struct pmu_error *error);

/*
 * Returns how many events moved too far or are on one side only. If anything differs at all, it
 * writes a table of that to `out`, and after a failure the functions and settings that differ. Of
 * two tolerances for an event the later holds; with none, it is 0.
 */
size_t pmu_baseline_compare(const struct pmu_baseline *before, const struct pmu_baseline *now,
                            const struct pmu_tolerance *tolerances, size_t tolerance_count,
                            FILE *out);

enum pmu_comparison_format { PMU_COMPARISON_TEXT, PMU_COMPARISON_MARKDOWN, PMU_COMPARISON_JSON };

/* The same in any format. The other two also say so if nothing differs. */
size_t pmu_baseline_compare_as(enum pmu_comparison_format format, const struct pmu_baseline *before,
                               const struct pmu_baseline *now,
                               const struct pmu_tolerance *tolerances, size_t tolerance_count,
                               FILE *out);

/* Null if the baseline does not have the event. */
const struct pmu_baseline_count *pmu_baseline_find(const struct pmu_baseline *baseline,
                                                   const char *event);

#endif
