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

enum pmu_status option_topdown_level(void *field, const char *text, struct pmu_error *error)
{
    if (strcmp(text, "1") != 0 && strcmp(text, "2") != 0)
        return option_refuse(error, "top-down analysis has levels 1 and 2, not \"%s\"", text);
    *(unsigned *)field = *text - '0';
    return PMU_OK;
}

struct chooser {
    struct metric_choice *choice;
    struct pmu_package *package;
    enum pmu_status status; /* after a failure, nothing more is added */
    struct pmu_error *error;
};

static void add_list(struct chooser *chooser, const char *text)
{
    struct metric_choice *choice = chooser->choice;

    if (!chooser->status)
        chooser->status =
            pmu_package_parse_events(chooser->package, text, &choice->events, chooser->error);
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
    struct pmu_event_list wanted = {0};
    bool is_there = false;

    /* On a hybrid package, an event may not keep the name that it was asked for by. */
    pmu_package_parse_events(chooser->package, name, &wanted, NULL);
    for (size_t i = 0; wanted.count && i < events->count; i++)
        is_there |= !strcasecmp(events->events[i].name, wanted.events->name);
    pmu_event_list_free(&wanted);
    if (!is_there)
        add_list(chooser, name);
    return 1;
}

/* Adds the metrics of one -M or, if `names` is null, those of --topdown down to `level`. */
static enum pmu_status add_metrics(const struct pmu_profile *profile, const char *names,
                                   unsigned level, struct pmu_metric_list *list,
                                   struct pmu_error *error)
{
    return names ? pmu_metric_list_parse(profile, names, list, error)
                 : pmu_metric_list_add_topdown_level(profile, level, list, error);
}

/* As in perf, each kind of core in a hybrid package has its own row for each metric that it has. */
static enum pmu_status choose_metrics(struct pmu_metric_list *list,
                                      const struct metric_options *options,
                                      const struct pmu_profile *const kinds[2],
                                      struct pmu_error *error)
{
    struct pmu_metric_list lists[2] = {0};
    bool hybrid = kinds[0] != kinds[1];
    unsigned level = options->topdown_level ? options->topdown_level : options->topdown;

    for (size_t i = !level; i <= options->names.count; i++) {
        const char *names = i ? options->names.items[i - 1] : NULL;
        enum pmu_status status = add_metrics(kinds[0], names, level, &lists[0], error);

        if ((!hybrid || add_metrics(kinds[1], names, level, &lists[1], NULL)) && status)
            return status;
    }
    if (lists[0].count + lists[1].count > PMU_MAX_METRICS)
        return option_refuse(error, "there are more than %d metrics", PMU_MAX_METRICS);
    for (size_t kind = 0; kind < 2; kind++)
        for (size_t i = 0; i < lists[kind].count; i++) {
            list->kinds[list->count] = hybrid ? kinds[kind] : NULL;
            list->items[list->count++] = lists[kind].items[i];
        }
    return PMU_OK;
}

enum pmu_status metrics_choose(struct metric_choice *choice, const struct metric_options *options,
                               struct pmu_package *package, const char *const **events,
                               struct pmu_error *error)
{
    struct chooser chooser = {choice, package, PMU_OK, error};
    const struct pmu_profile *kinds[] = {
        pmu_core_profile(pmu_package_core(package, 0)),
        pmu_core_profile(pmu_package_core(package, pmu_package_cores(package) - 1))};

    if (!options->detail && !metrics_wanted(options))
        return PMU_OK;
    chooser.status = choose_metrics(&choice->list, options, kinds, error);
    for (const char *const *list = *events; list && *list; list++)
        add_list(&chooser, *list);
    if (!choice->lists.count && !choice->list.count)
        add_list(&chooser, PMU_DEFAULT_EVENTS);
    for (size_t i = 0; i < sizeof details / sizeof *details; i++)
        for (size_t j = 0; j < 2 && details[i].level <= options->detail; j++)
            add_event(&chooser, details[i].events[j]);
    for (size_t i = 0; i < choice->list.count; i++)
        if (choice->list.kinds[i])
            pmu_metric_evaluate_kind(choice->list.kinds[i], choice->list.items[i], add_event,
                                     &chooser);
        else
            pmu_metric_evaluate(kinds[0], choice->list.items[i], add_event, &chooser);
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
