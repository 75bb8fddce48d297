/* -d, -M and --topdown, which add events to those that are counted. */
#ifndef CLI_METRICS_H
#define CLI_METRICS_H

#include <pmuemu/metrics.h>

#include "cli/options.h"

struct metric_options {
    struct option_list names;
    unsigned detail;
    bool topdown;
    unsigned topdown_level; /* 0 if it was not given */
};

option_setter option_detail, option_topdown_level; /* unsigned */

/* Start from all zeros. */
struct metric_choice {
    struct pmu_metric_list list;
    struct pmu_event_list events; /* of `lists`, parsed */
    struct option_list lists;     /* each is its own copy */
};

static inline bool metrics_wanted(const struct metric_options *options)
{
    return options->names.count || options->topdown || options->topdown_level;
}

/*
 * Replaces `*events`, the arguments of -e or null, with those and the events that the options need.
 * They last until metrics_release().
 */
enum pmu_status metrics_choose(struct metric_choice *choice, const struct metric_options *options,
                               struct pmu_package *package, const char *const **events,
                               struct pmu_error *error);
void metrics_release(struct metric_choice *choice);

#endif
