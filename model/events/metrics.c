/* Finds metrics by name or group, and works out their formulas. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/events/metric_table.h"
#include "model/profile.h"

struct evaluation {
    const struct pmu_profile *profile;
    const char *next;
    pmu_metric_source *source;
    void *context;
};

static double read_sum(struct evaluation *at);

static double read_operand(struct evaluation *at)
{
    if (*at->next == '(') {
        at->next++;

        double sum = read_sum(at);
        at->next++;
        return sum;
    }

    char word[PMU_EVENT_NAME_SIZE], *end;
    at->next += snprintf(word, sizeof word, "%.*s", (int)strcspn(at->next, " )"), at->next);

    double number = strtod(word, &end);
    if (!*end)
        return number;
    if (!strcmp(word, "#slots"))
        return pmu_profile_geometry(at->profile)->width;
    for (const struct pmu_metric *metric = pmu_metric_table; metric->name; metric++)
        if (!strcmp(word, metric->name))
            return pmu_metric_evaluate(at->profile, metric, at->source, at->context);
    return at->source(at->context, word);
}

/* Moves past the next operator and returns it, if it is one of these. Otherwise returns 0. */
static char read_operator(struct evaluation *at, const char *operators)
{
    if (*at->next != ' ' || !strchr(operators, at->next[1]))
        return 0;
    at->next += strlen(" + ");
    return at->next[-2];
}

static double read_product(struct evaluation *at)
{
    double product = read_operand(at);

    for (char sign; (sign = read_operator(at, "*/"));) {
        double operand = read_operand(at);

        product = sign == '*' ? product * operand : operand != 0 ? product / operand : NAN;
    }
    return product;
}

static double read_sum(struct evaluation *at)
{
    double sum = read_product(at);

    for (char sign; (sign = read_operator(at, "+-"));)
        sum += (sign == '+' ? 1 : -1) * read_product(at);
    return sum;
}

double pmu_metric_evaluate(const struct pmu_profile *profile, const struct pmu_metric *metric,
                           pmu_metric_source *source, void *context)
{
    return read_sum(&(struct evaluation){profile, metric->formula, source, context});
}

struct search {
    const struct pmu_profile *profile;
    bool missing;
};

static double look_for_event(void *context, const char *name)
{
    struct search *search = context;
    struct pmu_event event;

    search->missing = search->missing || pmu_event_parse(search->profile, name, &event, NULL);
    return 1;
}

static bool part_has(const struct pmu_profile *profile, const struct pmu_metric *metric)
{
    struct search search = {.profile = profile};

    pmu_metric_evaluate(profile, metric, look_for_event, &search);
    return !search.missing;
}

const struct pmu_metric *pmu_metric_get(const struct pmu_profile *profile, size_t index)
{
    for (const struct pmu_metric *metric = pmu_metric_table; metric->name; metric++)
        if (part_has(profile, metric) && !index--)
            return metric;
    return NULL;
}

/* Whether `near->word` is the metric's name or one of its groups. Offers each of those to `near`.
 */
static bool answers_to(const struct pmu_metric *metric, struct pmu_suggestion *near)
{
    char names[2 * PMU_EVENT_NAME_SIZE], *rest;

    snprintf(names, sizeof names, "%s %s", metric->name, metric->groups);
    for (const char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        if (!strcasecmp(name, near->word))
            return true;
        if (!strstr(near->text, name))
            pmu_suggestion_offer(near, name);
    }
    return false;
}

/* Returns whether the part has a metric or group of this name. */
static bool add_named(const struct pmu_profile *profile, const char *name,
                      struct pmu_metric_list *list)
{
    struct pmu_suggestion near = {.word = name};
    bool found = false;

    for (const struct pmu_metric *metric = pmu_metric_table; metric->name; metric++) {
        size_t place = 0;

        if (!answers_to(metric, &near) || !part_has(profile, metric))
            continue;
        while (place < list->count && list->items[place] != metric)
            place++;
        list->items[place] = metric;
        list->count += place == list->count;
        found = true;
    }
    return found;
}

static enum pmu_status refuse_name(const struct pmu_profile *profile, const char *name,
                                   struct pmu_error *error)
{
    struct pmu_suggestion near = {.word = name};
    const struct pmu_profile *other;

    for (size_t i = 0; (other = pmu_profile_get(i)); i++)
        if (add_named(other, name, &(struct pmu_metric_list){0}))
            return pmu_fail(error, PMU_ERR_INPUT, "%s has no metric or group \"%s\"; %s has",
                            profile->name, name, other->name);
    for (const struct pmu_metric *metric = pmu_metric_table; metric->name; metric++)
        if (part_has(profile, metric))
            answers_to(metric, &near);
    return pmu_fail(error, PMU_ERR_INPUT, "%s has no metric or group \"%s\"%s", profile->name, name,
                    near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list metrics'");
}

enum pmu_status pmu_metric_list_parse(const struct pmu_profile *profile, const char *text,
                                      struct pmu_metric_list *list, struct pmu_error *error)
{
    do {
        char name[PMU_EVENT_NAME_SIZE];
        size_t length = strcspn(text += strspn(text, " "), ",");

        snprintf(name, sizeof name, "%.*s", (int)length, text);
        if (!add_named(profile, name, list))
            return refuse_name(profile, name, error);
        text += length;
    } while (*text++);
    return PMU_OK;
}

enum pmu_status pmu_metric_list_add_topdown(const struct pmu_profile *profile,
                                            struct pmu_metric_list *list, struct pmu_error *error)
{
    if (add_named(profile, "TopdownL1", list) || add_named(profile, "PipelineL1", list))
        return PMU_OK;
    return pmu_fail(error, PMU_ERR_INPUT,
                    "top-down analysis needs events that count issue slots, and %s has none; the "
                    "x86 parts have them",
                    profile->name);
}
