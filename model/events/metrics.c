/* Finds metrics by name or group, and works out their formulas. */
#include <assert.h>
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

static double read_choice(struct evaluation *at);
static const struct pmu_metric *find_metric(const struct pmu_profile *profile, const char *name);

static double read_operand(struct evaluation *at)
{
    if (*at->next == '(') {
        at->next++;

        double value = read_choice(at);
        at->next++;
        return value;
    }

    char word[PMU_EVENT_NAME_SIZE], *end;
    at->next += snprintf(word, sizeof word, "%.*s", (int)strcspn(at->next, " )"), at->next);

    double number = strtod(word, &end);
    if (!*end)
        return number;
    if (!strcmp(word, "#slots"))
        return pmu_profile_geometry(at->profile)->width;

    const struct pmu_metric *metric = find_metric(at->profile, word);

    return metric ? pmu_metric_evaluate(at->profile, metric, at->source, at->context)
                  : at->source(at->context, word);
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

/* A sum, or "A if B > C else D". */
static double read_choice(struct evaluation *at)
{
    double chosen = read_sum(at);

    if (strncmp(at->next, " if ", strlen(" if ")) != 0)
        return chosen;
    at->next += strlen(" if ");

    double left = read_sum(at);
    read_operator(at, ">");

    double right = read_sum(at);
    at->next += strlen(" else ");

    double otherwise = read_sum(at);
    return left > right ? chosen : otherwise;
}

double pmu_metric_evaluate(const struct pmu_profile *profile, const struct pmu_metric *metric,
                           pmu_metric_source *source, void *context)
{
    return read_choice(&(struct evaluation){profile, metric->formula, source, context});
}

static bool has_event(const struct pmu_profile *profile, const char *name)
{
    struct pmu_event event;

    return name && !pmu_event_parse(profile, name, &event, NULL);
}

struct search {
    const struct pmu_profile *profile;
    bool missing;
};

static double look_for_event(void *context, const char *name)
{
    struct search *search = context;

    search->missing = search->missing || !has_event(search->profile, name);
    return 1;
}

/* A place in the tables. Start from all zeros. */
struct cursor {
    const struct pmu_metric_table *table;
    const struct pmu_metric *metric;
};

/* Moves to the next row, whichever parts it is for. */
static bool next_row(struct cursor *at)
{
    if (at->table && (++at->metric)->name)
        return true;
    at->table = at->table ? at->table + 1 : pmu_metric_tables;
    at->metric = at->table->rows;
    return at->metric;
}

static const struct pmu_metric *find_metric(const struct pmu_profile *profile, const char *name)
{
    for (struct cursor at = {0}; next_row(&at);) {
        struct search search = {.profile = profile};

        if (strcmp(at.metric->name, name) != 0 ||
            (at.table->with && !has_event(profile, at.table->with)) ||
            has_event(profile, at.table->without[0]) || has_event(profile, at.table->without[1]))
            continue;
        pmu_metric_evaluate(profile, at.metric, look_for_event, &search);
        if (!search.missing)
            return at.metric;
    }
    return NULL;
}

static bool part_has(const struct pmu_profile *profile, const struct pmu_metric *metric)
{
    return find_metric(profile, metric->name) == metric;
}

const struct pmu_metric *pmu_metric_get(const struct pmu_profile *profile, size_t index)
{
    for (struct cursor at = {0}; next_row(&at);)
        if (part_has(profile, at.metric) && !index--)
            return at.metric;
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

    for (struct cursor at = {0}; next_row(&at);) {
        const struct pmu_metric *metric = at.metric;
        size_t place = 0;

        if (!answers_to(metric, &near) || !part_has(profile, metric))
            continue;
        while (place < list->count && list->items[place] != metric)
            place++;
        assert(place < PMU_MAX_METRICS); /* no part has so many */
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
    for (struct cursor at = {0}; next_row(&at);)
        if (part_has(profile, at.metric))
            answers_to(at.metric, &near);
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
    return pmu_metric_list_add_topdown_level(profile, 1, list, error);
}

enum pmu_status pmu_metric_list_add_topdown_level(const struct pmu_profile *profile, unsigned level,
                                                  struct pmu_metric_list *list,
                                                  struct pmu_error *error)
{
    static const char *const groups[][2] = {{"TopdownL1", "PipelineL1"},
                                            {"TopdownL2", "PipelineL2"}};

    if (level < 1 || level > PMU_COUNT(groups))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "top-down analysis has levels 1 and 2, but no level %u", level);
    for (unsigned i = 0; i < level; i++)
        if (!add_named(profile, groups[i][1], list))
            add_named(profile, groups[i][0], list);
    return PMU_OK;
}
