#include "cli/metrics.h"

#include <stdlib.h>
#include <string.h>

#include <pmuemu/counts.h>

/* What each -d adds. */
static const struct {
    unsigned level;
    const char *events[2];
} details[] = {
    {1, {"L1-dcache-loads", "L1-dcache-load-misses"}},
    {1, {"LLC-loads", "LLC-load-misses"}},
    {2, {"L1-icache-loads", "L1-icache-load-misses"}},
    {2, {"dTLB-loads", "dTLB-load-misses"}},
    {2, {"iTLB-loads", "iTLB-load-misses"}},
    {3, {"L1-dcache-prefetches", "L1-dcache-prefetch-misses"}},
};

enum pmu_status option_detail(void *field, const char *text, struct pmu_error *error)
{
    (void)text, (void)error;
    ++*(unsigned *)field;
    return PMU_OK;
}

struct chooser {
    struct metric_choice *choice;
    const struct pmu_profile *profile;
    enum pmu_status status; /* after a failure, nothing more is added */
    struct pmu_error *error;
};

static void add_list(struct chooser *chooser, const char *text)
{
    struct metric_choice *choice = chooser->choice;

    if (!chooser->status)
        chooser->status =
            pmu_event_list_parse(chooser->profile, text, &choice->events, chooser->error);
    if (chooser->status)
        return;

    char *copy = strdup(text);
    if (!copy || option_append(&choice->lists, copy, chooser->error)) {
        free(copy);
        chooser->status = option_refuse(chooser->error, "out of memory");
    }
}

/* A source for pmu_metric_evaluate(), which thus names each event that a metric needs. */
static double add_event(void *context, const char *name)
{
    struct chooser *chooser = context;
    const struct pmu_event_list *events = &chooser->choice->events;

    for (size_t i = 0; i < events->count; i++)
        if (!strcasecmp(events->events[i].name, name))
            return 1;
    add_list(chooser, name);
    return 1;
}

enum pmu_status metrics_choose(struct metric_choice *choice, const struct metric_options *options,
                               const struct pmu_profile *profile, const char *const **events,
                               struct pmu_error *error)
{
    struct chooser chooser = {choice, profile, PMU_OK, error};

    if (!options->detail && !metrics_wanted(options))
        return PMU_OK;
    if (options->topdown)
        chooser.status = pmu_metric_list_add_topdown(profile, &choice->list, error);
    for (size_t i = 0; !chooser.status && i < options->names.count; i++)
        chooser.status =
            pmu_metric_list_parse(profile, options->names.items[i], &choice->list, error);
    for (const char *const *list = *events; list && *list; list++)
        add_list(&chooser, *list);
    if (!choice->lists.count && !choice->list.count)
        add_list(&chooser, PMU_DEFAULT_EVENTS);
    for (size_t i = 0; i < sizeof details / sizeof *details; i++)
        for (size_t j = 0; j < 2 && details[i].level <= options->detail; j++)
            add_event(&chooser, details[i].events[j]);
    for (size_t i = 0; i < choice->list.count; i++)
        pmu_metric_evaluate(profile, choice->list.items[i], add_event, &chooser);
    *events = choice->lists.items;
    return chooser.status;
}

void metrics_release(struct metric_choice *choice)
{
    for (size_t i = 0; i < choice->lists.count; i++)
        free((void *)choice->lists.items[i]);
    free((void *)choice->lists.items);
    pmu_event_list_free(&choice->events);
}
