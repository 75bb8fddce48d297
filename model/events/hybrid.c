/* Events and metrics on a hybrid part, each of whose kinds of core has events of its own. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include <pmuemu/metrics.h>

#include "model/core.h"

/* "cycles:u" becomes "cpu_atom/cycles/u". An event of another unit stays as it is. */
static void qualify(const struct pmu_profile *kind, const char *text,
                    char qualified[PMU_EVENT_NAME_SIZE])
{
    const struct pmu_event_unit *unit = kind->units[0];
    char head[PMU_EVENT_NAME_SIZE];
    const char *rest = text + strcspn(text, "/:");
    struct pmu_event event;
    int length = 0;

    snprintf(head, sizeof head, "%.*s", (int)(rest - text), text);

    bool names_unit = !strcasecmp(head, unit->name) || !strcasecmp(head, unit->alias);

    if (!pmu_event_parse(kind, text, &event, NULL) && event.pmu == unit->name)
        length = snprintf(qualified, PMU_EVENT_NAME_SIZE, "%s/%s%s%s", unit->name,
                          names_unit ? "" : head,
                          names_unit     ? ""
                          : *rest == '/' ? ","
                                         : "/",
                          rest + (*rest != '\0'));
    if (length <= 0 || length >= PMU_EVENT_NAME_SIZE)
        snprintf(qualified, PMU_EVENT_NAME_SIZE, "%s", text);
}

void pmu_event_join(const struct pmu_profile *profile, unsigned cores, const struct pmu_event *on_p,
                    const struct pmu_event *on_e, struct pmu_event *event)
{
    assert(on_p || on_e);

    bool p_counts = on_p && on_p->fidelity, e_counts = on_e && on_e->fidelity && cores > 1;

    *event = on_e && (!on_p || (e_counts && !p_counts)) ? *on_e : *on_p;
    if (!p_counts && !e_counts) {
        event->fidelity = PMU_UNMODELLED;
        event->formula = (struct pmu_formula){0};
    } else if (p_counts && e_counts) {
        event->kinds = PMU_ON_BOTH_KINDS;
        event->e_formula = on_e->formula;
        event->fidelity = pmu_min(event->fidelity, on_e->fidelity);
    } else if (cores > 1) {
        event->kinds = p_counts ? PMU_ON_P_CORES : PMU_ON_E_CORES;
        qualify(p_counts ? profile : profile->e_core, (p_counts ? on_p : on_e)->name, event->name);
    }
}

const struct pmu_formula *pmu_event_formula(const struct pmu_event *event,
                                            const struct pmu_core *core)
{
    static const struct pmu_formula nothing;
    bool e_core = core->profile != core->package->kinds[0].profile;

    if (event->kinds == (e_core ? PMU_ON_P_CORES : PMU_ON_E_CORES))
        return &nothing;
    return e_core && event->kinds == PMU_ON_BOTH_KINDS ? &event->e_formula : &event->formula;
}

struct kind_source {
    const struct pmu_profile *kind;
    pmu_metric_source *source;
    void *context;
};

static double count_on_kind(void *context, const char *event)
{
    const struct kind_source *outer = context;
    char name[PMU_EVENT_NAME_SIZE];

    qualify(outer->kind, event, name);
    return outer->source(outer->context, name);
}

double pmu_metric_evaluate_kind(const struct pmu_profile *kind, const struct pmu_metric *metric,
                                pmu_metric_source *source, void *context)
{
    return pmu_metric_evaluate(kind, metric, count_on_kind,
                               &(struct kind_source){kind, source, context});
}
