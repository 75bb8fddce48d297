/* The options and the output of the commands that print counts. */
#ifndef CLI_COUNTS_H
#define CLI_COUNTS_H

#include <pmuemu/counts.h>
#include <pmuemu/output.h>
#include <pmuemu/process.h>

#include "cli/baseline.h"
#include "cli/metrics.h"
#include "cli/profile.h"
#include "cli/repeat.h"

struct count_options {
    struct option_list events;
    const char *separator, *output;
    bool json, per_thread, no_inherit, all_user, toggled_off;
    struct metric_options metrics;
    uint64_t interval_ms;
    struct baseline_options baseline;
    struct profile_options profile;
};

/* clang-format off */
/* Rows for a command whose `type` of settings has these options as its member `counts`. */
#define COUNT_OPTION_ROWS(type)                                                                    \
    {"event", 'e', "EVENT,...", "what to count, from 'pmuemu list'; may be repeated",              \
     option_append, offsetof(type, counts.events)},                                                \
    {"detailed", 'd', NULL, "add cache events; -dd adds L1I and the TLBs, and -ddd prefetches",    \
     option_detail, offsetof(type, counts.metrics.detail)},                                        \
    {"metrics", 'M', "METRIC,...", "metrics or groups of them, from 'pmuemu list metrics'",        \
     option_append, offsetof(type, counts.metrics.names)},                                         \
    {"topdown", 0, NULL, "sort the core's issue slots into retiring and the causes of loss",       \
     option_flag, offsetof(type, counts.metrics.topdown)},                                         \
    {"td-level", 0, "N", "the same down to level N, which is 1 or 2",                              \
     option_topdown_level, offsetof(type, counts.metrics.topdown_level)},                          \
    {"all-user", 0, NULL, "accepted as in perf; only user mode runs here", option_flag,            \
     offsetof(type, counts.all_user)},                                                             \
    {"field-separator", 'x', "SEP", "print value, unit, event and more with SEP between them",     \
     option_text, offsetof(type, counts.separator)},                                               \
    {"json", 'j', NULL, "print a JSON object for each event", option_flag,                         \
     offsetof(type, counts.json)},                                                                 \
    {"interval-print", 'I', "MS", "print the counts of every MS milliseconds of the model's time", \
     option_positive, offsetof(type, counts.interval_ms)},                                         \
    {"per-thread", 0, NULL, "print a row for each thread of the program and its children",         \
     option_flag, offsetof(type, counts.per_thread)},                                              \
    {"no-inherit", 'i', NULL, "count only the first thread, and none that it starts", option_flag, \
     offsetof(type, counts.no_inherit)},                                                           \
    {"output", 'o', "FILE", "write the counts to FILE instead of stderr", option_text,             \
     offsetof(type, counts.output)},                                                               \
    {"top", 0, NULL, "also print the functions that cost most", option_flag,                       \
     offsetof(type, counts.profile.top)},                                                          \
    {"profile", 0, "FILE", "write the counts of each function, line and call, as Callgrind does",  \
     option_text, offsetof(type, counts.profile.path)},                                            \
    {"function", 0, "NAME", "count only inside NAME and what it calls; may be repeated",           \
     option_append, offsetof(type, counts.profile.functions)},                                     \
    {"no-collect-atstart", 0, NULL, "count no thread before its first CALLGRIND_TOGGLE_COLLECT",   \
     option_flag, offsetof(type, counts.toggled_off)},                                             \
    {"baseline", 0, "FILE", "exit 1 if the counts have moved from those in FILE", option_text,     \
     offsetof(type, counts.baseline.path)},                                                        \
    {"tolerance", 0, "[EVENT=]N%", "how far a count may move (default: 0); +N% lets it fall any "  \
     "amount; may be repeated", option_append, offsetof(type, counts.baseline.tolerances)},        \
    {"verdict-markdown", 0, "FILE", "write the comparison with the baseline, for a pull request",  \
     option_text, offsetof(type, counts.baseline.verdicts[0])},                                    \
    {"verdict-json", 0, "FILE", "the same as JSON", option_text,                                   \
     offsetof(type, counts.baseline.verdicts[1])},                                                 \
    {"update", 0, NULL, "make or rewrite the baseline", option_flag,                               \
     offsetof(type, counts.baseline.update)}
/* clang-format on */

/* Start from all zeros. */
struct count_report {
    const struct count_options *options;
    struct pmu_counts counts;
    struct pmu_count_format format;
    struct pmu_output *output;
    uint64_t written_ns;
    bool stopped;
    struct baseline_check baseline;
    struct metric_choice metrics;
    struct repeat *repeat; /* optional: only the last of its runs writes anything */
    struct profile_run profile;
};

/*
 * It counts the events of -e; failing that, those of the baseline; failing that, `events`, which
 * may be null. `title` must outlive the report. It counts `process`, or `core` if that is null.
 */
enum pmu_status count_report_open(struct count_report *report, const struct count_options *options,
                                  struct pmu_process *process, struct pmu_core *core,
                                  const char *const *events, const char *title,
                                  struct pmu_error *error);

/* Writes the interval that has just ended. The pipeline must be up to date. */
void count_report_interval(struct count_report *report);
/* Takes the final counts. What runs afterwards is left out. */
void count_report_stop(struct count_report *report);

/*
 * Writes the counts and checks them against the baseline. Those of an `interrupted` run go to
 * stderr, and replace no file.
 */
enum pmu_status count_report_finish(struct count_report *report, bool interrupted,
                                    struct pmu_error *error);

/* Call it after every count_report_open(), and before the core is freed. */
void count_report_close(struct count_report *report);

#endif
