/* Iterates over the events that a profile has names for, to list them or to find a code's name. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "model/profile.h"

enum { HZ_STEP = 1000 };

static bool next_in_unit(const struct pmu_event_unit *unit, struct pmu_event_cursor *cursor)
{
    while (!pmu_unit_is_of(unit, unit->families[cursor->family].generations))
        cursor->family++;

    const struct pmu_event_family *family = &unit->families[cursor->family];
    const struct pmu_event_word *word =
        family->variants ? &family->variants[cursor->variant] : NULL;
    struct pmu_named_event *event = &cursor->event;

    if (!family->name)
        return false;
    if (!cursor->variant) {
        cursor->umask =
            event->unit == unit && cursor->umask ? cursor->umask : pmu_event_umask(unit);
        *event = (struct pmu_named_event){.doc = family->doc, .unit = unit, .has_code = true};
        for (const struct pmu_event_family *row = family; !event->doc && row > unit->families;)
            event->doc = (--row)->doc;
        event->type = cursor->unit ? PMU_EVENT_UNCORE : PMU_EVENT_RAW;
        event->filter = family->filter;
        cursor->suffix = stpcpy(event->name, family->name);
    }
    event->code = family->code | (word ? word->bits << cursor->umask->lsb : 0);
    if (word)
        stpcpy(stpcpy(cursor->suffix, "."), word->name);
    cursor->variant = word && word[1].name ? cursor->variant + 1 : 0;
    cursor->family += !cursor->variant;
    return true;
}

bool pmu_event_next(const struct pmu_profile *profile, struct pmu_event_cursor *cursor)
{
    if (pmu_generic_event_get(profile, cursor->generic++, &cursor->event))
        return true;
    for (; profile->units[cursor->unit]; cursor->unit++, cursor->family = 0)
        if (next_in_unit(profile->units[cursor->unit], cursor))
            return true;
    return false;
}

void pmu_events_visit(const struct pmu_profile *profile,
                      bool (*visit)(void *context, const struct pmu_named_event *event),
                      void *context)
{
    for (struct pmu_event_cursor at = {0}; pmu_event_next(profile, &at);)
        if (visit(context, &at.event))
            return;
}

struct pmu_event_label pmu_event_label(const struct pmu_event_unit *unit, uint64_t code,
                                       uint64_t filter)
{
    struct pmu_event_label label = {0};

    code = pmu_event_code(unit, code);
    for (struct pmu_event_cursor at = {0}; next_in_unit(unit, &at);) {
        if (at.event.code == code && at.event.filter == filter) {
            stpcpy(label.text, at.event.name);
            label.doc = at.event.doc;
            return label;
        }
    }
    if (filter)
        snprintf(label.text, sizeof label.text, "%s/config=%#" PRIx64 ",config1=%#" PRIx64 "/",
                 unit->name, code, filter);
    else
        snprintf(label.text, sizeof label.text, "r%" PRIx64, code);
    return label;
}

static void complete_software(const struct pmu_profile *profile, unsigned signal,
                              struct pmu_event *event)
{
    struct pmu_formula *formula = &event->formula;

    event->pmu = "software";
    if (signal)
        formula->terms[formula->term_count++] = (struct pmu_term){signal, 1};
    if (signal == PMU_SIG_REFERENCE_CYCLES || signal == PMU_SIG_TIME) {
        formula->multiplier = PMU_NS_PER_SECOND / HZ_STEP;
        formula->divisor = profile->base_hz / HZ_STEP;
        event->unit = signal == PMU_SIG_TIME ? "ns" : "msec";
        event->scale = signal == PMU_SIG_TIME ? 1 : 1e-6;
    }
    event->fidelity = pmu_formula_fidelity(formula);
}

void pmu_event_complete(const struct pmu_profile *profile, const struct pmu_named_event *named,
                        struct pmu_event *event)
{
    const struct pmu_event_unit *unit = named->unit;
    bool raw = named->type >= PMU_EVENT_RAW;

    event->doc = named->doc ? named->doc : "";
    event->type = named->type;
    event->config = raw ? named->code : named->config;
    event->config1 = named->filter;
    event->code = named->code;
    event->has_code = named->has_code;
    event->unit = unit && unit->scale_unit ? unit->scale_unit : "";
    event->scale = unit && unit->scale_unit ? unit->scale : 1;
    event->formula = (struct pmu_formula){.user = event->user, .kernel = event->kernel};
    if (!unit) {
        complete_software(profile, named->signal, event);
        return;
    }
    event->pmu = unit->name;

    bool modelled = named->has_code
                        ? pmu_event_compile(unit, named->code, named->filter, &event->formula)
                        : profile->models_unmapped_generics &&
                              pmu_unmapped_event_compile(named, &event->formula);

    event->fidelity = modelled ? pmu_formula_fidelity(&event->formula) : PMU_UNMODELLED;
    if (event->formula.estimated)
        event->assumes = pmu_event_assumes(unit, named->code, named->filter);
}

bool pmu_event_get(const struct pmu_profile *profile, size_t index, struct pmu_event *event)
{
    struct pmu_event_cursor at = {0};
    const struct pmu_named_event *named = &at.event;

    do {
        if (!pmu_event_next(profile, &at))
            return false;
    } while (index--);
    *event = (struct pmu_event){.user = true, .kernel = true};
    if (named->unit && named->unit->qualified)
        snprintf(event->name, sizeof event->name, "%s/%s/", named->unit->name, named->name);
    else
        stpcpy(event->name, named->name);
    pmu_event_complete(profile, named, event);
    return true;
}
