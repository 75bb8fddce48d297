/* The options and the output of the commands that print counts. */
#ifndef CLI_COUNTS_H
#define CLI_COUNTS_H

#include <pmuemu/counts.h>
#include <pmuemu/output.h>
#include <pmuemu/process.h>

#include "cli/options.h"

struct count_options {
    struct option_list events;
    const char *separator, *output;
    bool json;
    uint64_t interval_ms;
};

/* clang-format off */
/* Rows for a command whose `type` of settings has these options as its member `counts`. */
#define COUNT_OPTION_ROWS(type)                                                                    \
    {"event", 'e', "EVENT,...", "what to count, from 'pmuemu list'; may be repeated",              \
     option_append, offsetof(type, counts.events)},                                                \
    {"field-separator", 'x', "SEP", "print value, unit, event and more with SEP between them",     \
     option_text, offsetof(type, counts.separator)},                                               \
    {"json", 'j', NULL, "print a JSON object for each event", option_flag,                         \
     offsetof(type, counts.json)},                                                                 \
    {"interval-print", 'I', "MS", "print the counts of every MS milliseconds of the model's time", \
     option_positive, offsetof(type, counts.interval_ms)},                                         \
    {"output", 'o', "FILE", "write the counts to FILE instead of stderr", option_text,             \
     offsetof(type, counts.output)}
/* clang-format on */

/* Start from all zeros. */
struct count_report {
    const struct count_options *options;
    struct pmu_counts counts;
    struct pmu_count_format format;
    struct pmu_output *output;
    uint64_t written_ns;
};

/* `events` stands in where no -e was given, and may be null. `title` must outlive the report. */
enum pmu_status count_report_open(struct count_report *report, const struct count_options *options,
                                  struct pmu_core *core, const char *const *events,
                                  const char *title, struct pmu_error *error);

/* Writes the interval that has just ended. The pipeline must be up to date. */
void count_report_interval(struct count_report *report);
/* Has a process do that as -I asks. */
enum pmu_status count_report_follow(struct count_report *report, struct pmu_process *process,
                                    struct pmu_error *error);

/* Writes the counts. Those of an `interrupted` run go to stderr, and replace no file. */
enum pmu_status count_report_finish(struct count_report *report, bool interrupted,
                                    struct pmu_error *error);

/* Follows every open, before the core is freed. */
void count_report_close(struct count_report *report);

#endif
