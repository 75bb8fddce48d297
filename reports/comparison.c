#include "reports/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"

enum pmu_status pmu_tolerance_parse(const char *text, struct pmu_tolerance *tolerance,
                                    struct pmu_error *error)
{
    const char *equals = strrchr(text, '='), *number = equals ? equals + 1 : text;
    char *end;

    tolerance->side = (*number == '+') - (*number == '-');
    tolerance->percent = fabs(strtod(number, &end));
    if (end == number || end[*end == '%'] || !isfinite(tolerance->percent))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.200s\" is not a tolerance; write one as 2%%, +2%% or cycles=0.5%%",
                        text);
    snprintf(tolerance->event, sizeof tolerance->event, "%.*s", equals ? (int)(equals - text) : 0,
             text);
    return PMU_OK;
}

/* The one with the longest name that fits: an event's own also holds for "EVENT@REGION". */
static struct pmu_tolerance tolerance_of(const struct pmu_comparison *comparison, const char *event)
{
    struct pmu_tolerance found = {0};

    for (size_t i = 0; i < comparison->tolerance_count; i++) {
        const struct pmu_tolerance *tolerance = &comparison->tolerances[i];
        size_t length = strlen(tolerance->event);
        bool fits = !length || (!strncasecmp(tolerance->event, event, length) &&
                                (!event[length] || event[length] == '@'));

        if (fits && length >= strlen(found.event))
            found = *tolerance;
    }
    return found;
}

static double change_of(uint64_t before, uint64_t now)
{
    return now >= before ? (double)(now - before) : -(double)(before - now);
}

/* Those that moved with the total come first, and of each kind the larger. */
static bool comes_before(const struct pmu_difference *difference, const struct pmu_mover *a,
                         const struct pmu_mover *b)
{
    double way = difference->now->value > difference->before->value ? 1 : -1;
    double first = way * change_of(a->before, a->now), second = way * change_of(b->before, b->now);

    return (first > 0) != (second > 0) ? first > 0 : fabs(first) > fabs(second);
}

static void offer(struct pmu_difference *difference, struct pmu_mover mover)
{
    size_t place = difference->mover_count;

    if (mover.before == mover.now)
        return;
    for (; place && comes_before(difference, &mover, &difference->movers[place - 1]); place--)
        difference->movers[place] = difference->movers[place - 1];
    difference->movers[place] = mover;
    difference->mover_count += difference->mover_count < PMU_MOST_MOVERS;
}

static void find_movers(const struct pmu_comparison *comparison, struct pmu_difference *difference)
{
    struct pmu_baseline_entry *old = comparison->before->functions,
                              *new = comparison->now->functions;
    size_t old_column = difference->before - comparison->before->counts;
    size_t new_column = difference->now - comparison->now->counts;

    if (!old || !new)
        return;
    for (const struct pmu_baseline_entry *now = new; now; now = now->hh.next) {
        const struct pmu_baseline_entry *before = pmu_baseline_entry(old, now->name);

        offer(difference, (struct pmu_mover){now->name, before ? before->values[old_column] : 0,
                                             now->values[new_column]});
    }
    for (const struct pmu_baseline_entry *before = old; before; before = before->hh.next)
        if (!pmu_baseline_entry(new, before->name))
            offer(difference, (struct pmu_mover){before->name, before->values[old_column], 0});
}

static void compare_event(const struct pmu_comparison *comparison, const char *event,
                          struct pmu_difference *difference)
{
    const struct pmu_baseline_count *before = pmu_baseline_find(comparison->before, event);
    const struct pmu_baseline_count *now = pmu_baseline_find(comparison->now, event);

    *difference = (struct pmu_difference){
        event, before, now, tolerance_of(comparison, event), .differs = true, .fails = true};
    if (!before || !now || before->supported != now->supported)
        return;

    double change = change_of(before->value, now->value);

    difference->is_comparable = true;
    difference->differs = before->value != now->value;
    difference->fails = change * difference->tolerance.side >= 0 &&
                        100 * fabs(change) > difference->tolerance.percent * (double)before->value;
    if (difference->fails)
        find_movers(comparison, difference);
}

bool pmu_comparison_next(const struct pmu_comparison *comparison, size_t *index,
                         struct pmu_difference *difference)
{
    const struct pmu_baseline *before = comparison->before, *now = comparison->now;

    while (*index < now->count + before->count) {
        size_t i = (*index)++;
        const char *event =
            (i < now->count ? &now->counts[i] : &before->counts[i - now->count])->event;

        if (i < now->count || !pmu_baseline_find(now, event)) {
            compare_event(comparison, event, difference);
            return true;
        }
    }
    return false;
}

const struct pmu_baseline_entry *pmu_comparison_next_setting(const struct pmu_baseline *one,
                                                             const struct pmu_baseline *other,
                                                             const struct pmu_baseline_entry *after)
{
    const struct pmu_baseline_entry *setting = after ? after->hh.next : one->settings;

    /* A baseline of version 1 has none, which tells nothing. */
    if (!other->settings)
        return NULL;
    while (setting && pmu_baseline_entry(other->settings, setting->name))
        setting = setting->hh.next;
    return setting;
}
