/* Going through a profile's named events. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "model/profile.h"

enum { NANOSECONDS = 1000000000, HZ_STEP = 1000 };

static bool visit_unit(const struct pmu_event_unit *unit, enum pmu_event_type type,
                       pmu_event_visitor *visit, void *context)
{
    const struct pmu_field *umask = pmu_event_umask(unit);

    for (const struct pmu_event_family *family = unit->families; family->name; family++) {
        struct pmu_named_event event = {.doc = family->doc,
                                        .unit = unit,
                                        .type = type,
                                        .code = family->code,
                                        .filter = family->filter,
                                        .has_code = true};
        char *end = stpcpy(event.name, family->name);

        if (!family->variants && visit(context, &event))
            return true;
        for (const struct pmu_event_variant *variant = family->variants; variant && variant->name;
             variant++) {
            stpcpy(stpcpy(end, "."), variant->name);
            event.code = family->code | (uint64_t)variant->bits << umask->lsb;
            if (visit(context, &event))
                return true;
        }
    }
    return false;
}

bool pmu_events_visit(const struct pmu_profile *profile, pmu_event_visitor *visit, void *context)
{
    if (pmu_generic_events_visit(profile, visit, context))
        return true;
    for (size_t i = 0; profile->units[i]; i++)
        if (visit_unit(profile->units[i], i ? PMU_EVENT_UNCORE : PMU_EVENT_RAW, visit, context))
            return true;
    return false;
}

struct label_search {
    uint64_t code, filter;
    struct pmu_event_label label;
};

static bool has_code(void *context, const struct pmu_named_event *event)
{
    struct label_search *search = context;

    if (event->code != search->code || event->filter != search->filter)
        return false;
    stpcpy(search->label.text, event->name);
    search->label.doc = event->doc;
    return true;
}

struct pmu_event_label pmu_event_label(const struct pmu_event_unit *unit, uint64_t code,
                                       uint64_t filter)
{
    struct label_search search = {.code = pmu_event_code(unit, code), .filter = filter};

    if (visit_unit(unit, PMU_EVENT_RAW, has_code, &search))
        return search.label;
    if (filter)
        snprintf(search.label.text, sizeof search.label.text,
                 "%s/config=%#" PRIx64 ",config1=%#" PRIx64 "/", unit->name, search.code, filter);
    else
        snprintf(search.label.text, sizeof search.label.text, "r%" PRIx64, search.code);
    return search.label;
}

static void complete_software(const struct pmu_profile *profile, unsigned signal,
                              struct pmu_event *event)
{
    struct pmu_formula *formula = &event->formula;

    event->pmu = "software";
    if (signal)
        formula->terms[formula->term_count++] = (struct pmu_term){signal, 1};
    if (signal == PMU_SIG_REFERENCE_CYCLES || signal == PMU_SIG_TIME) {
        formula->multiplier = NANOSECONDS / HZ_STEP;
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
}

struct index_search {
    size_t left;
    struct pmu_named_event found;
};

static bool has_index(void *context, const struct pmu_named_event *event)
{
    struct index_search *search = context;

    if (search->left--)
        return false;
    search->found = *event;
    return true;
}

bool pmu_event_get(const struct pmu_profile *profile, size_t index, struct pmu_event *event)
{
    struct index_search search = {.left = index};
    const struct pmu_named_event *named = &search.found;

    if (!pmu_events_visit(profile, has_index, &search))
        return false;
    *event = (struct pmu_event){.user = true, .kernel = true};
    if (named->unit && named->unit->qualified)
        snprintf(event->name, sizeof event->name, "%s/%s/", named->unit->name, named->name);
    else
        stpcpy(event->name, named->name);
    pmu_event_complete(profile, named, event);
    return true;
}
