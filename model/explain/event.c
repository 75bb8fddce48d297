/* Explains an event: what it counts, how faithfully, and how to program it. */
#include <inttypes.h>
#include <string.h>

#include "model/core.h"
#include "model/explain/words.h"

void pmu_explain_counts(FILE *out, const struct pmu_event *event)
{
    if (event->fidelity == PMU_UNMODELLED)
        fputs(event->doc, out);
    else if (event->assumes && !event->formula.term_count)
        fprintf(out, "nothing: %s", event->assumes);
    else
        pmu_words_formula(out, &event->formula);
}

static const char *explain_fidelity(const struct pmu_event *event)
{
    if (event->fidelity == PMU_EXACT)
        return "what an ideal part would count";
    if (event->fidelity == PMU_MODELLED)
        return "an estimate from the part's geometry, the same on every run";
    return event->has_code ? "stat shows <not supported>, and a guest's counter stays as it is"
                           : "Linux maps it to no event of this part";
}

static void say_code(FILE *out, const struct pmu_event_unit *unit, const struct pmu_event *event)
{
    struct pmu_event_label label = pmu_event_label(unit, event->code, event->config1);
    struct pmu_register format = {.fields = unit->fields, .field_count = unit->field_count};
    char fields[PMU_DECODED_SIZE];

    pmu_register_decode(&format, event->code, fields, sizeof fields);
    fprintf(out, "  code      %#" PRIx64 " in the PMU %s: %s\n", event->code, unit->name, fields);
    if (event->config1)
        fprintf(out, "  config1   %#" PRIx64 "\n", event->config1);
    if (label.doc && !strcasestr(event->name, label.text))
        fprintf(out, "  also      %s: %s\n", label.text, label.doc);
}

/* Shows the write that makes the first counter count it, where a select is all it takes. */
static void say_program(FILE *out, const struct pmu_profile *profile, const struct pmu_event *event)
{
    const char *const flags[] = {event->user ? "usr" : "", event->kernel ? "os" : "", "en"};
    struct pmu_register reg;
    uint64_t value = event->code;

    if (event->type == PMU_EVENT_UNCORE || event->config1 ||
        pmu_register_find(profile, pmu_words_role(profile, PMU_ROLE_SELECT).text, &reg, NULL))
        return;
    for (size_t i = 0; i < PMU_COUNT(flags); i++)
        pmu_register_apply(profile, &reg, flags[i], &value, NULL);
    fprintf(out, "  select    %#" PRIx64 "; see 'pmuemu explain --cpu %s %s %#" PRIx64 "'\n", value,
            profile->name, reg.name, value);
}

void pmu_explain_event(FILE *out, const struct pmu_profile *profile, const struct pmu_event *event)
{
    fprintf(out, "%s on %s%s%s\n", event->name, profile->name, *event->doc ? ": " : "", event->doc);
    if (event->fidelity != PMU_UNMODELLED) {
        fputs("  counts    ", out);
        pmu_words_formula(out, &event->formula);
        if (!event->formula.user || !event->formula.kernel)
            fprintf(out, ", %s", pmu_words_levels(event->formula.user, event->formula.kernel));
        fputc('\n', out);
    }
    fprintf(out, "  fidelity  %s: %s\n", pmu_fidelity_name(event->fidelity),
            explain_fidelity(event));
    if (event->assumes)
        fprintf(out, "  assumes   %s\n", event->assumes);
    if (*event->unit)
        fprintf(out, "  shown in  %s, %.10g for each\n", event->unit, event->scale);
    for (unsigned i = 0; event->has_code && profile->units[i]; i++) {
        if (!strcmp(profile->units[i]->name, event->pmu)) {
            say_code(out, profile->units[i], event);
            say_program(out, profile, event);
        }
    }
}
