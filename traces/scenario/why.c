/* Keeps track of the counters that an expectation reads, to print their `why` if it fails. */
#include <stdlib.h>
#include <string.h>

#include <pmuemu/explain.h>

#include "base/bits.h"
#include "traces/scenario/scenario.h"

void pmu_why_note(struct pmu_scenario *scenario, uint32_t address)
{
    struct pmu_counters_read *read = &scenario->counters_read;

    for (unsigned i = 0; i < read->count; i++)
        if (read->addresses[i] == address)
            return;
    if (read->count < PMU_COUNT(read->addresses))
        read->addresses[read->count++] = address;
}

void pmu_why_note_active(struct pmu_scenario *scenario)
{
    struct pmu_core *core = pmu_scenario_core(scenario);
    struct pmu_counter_view view;

    for (unsigned i = 0; pmu_core_counter(core, i, &view); i++)
        if (view.running || view.interrupts)
            pmu_why_note(scenario, view.address);
}

/* Writes nothing for a register that is no counter. An event select has fields; a count has one. */
static void put_why(FILE *out, struct pmu_scenario *scenario, uint32_t address)
{
    struct pmu_register reg;
    char *text = NULL, *rest;
    size_t size;

    if (!pmu_register_at(scenario->profile, address, &reg) || reg.field_count > 1)
        return;

    FILE *plain = open_memstream(&text, &size);

    if (!plain)
        return;
    pmu_explain_why(plain, pmu_scenario_core(scenario), reg.name, NULL);
    if (!fclose(plain))
        for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            fprintf(out, "\n    %s", line);
    free(text);
}

char *pmu_why_text(struct pmu_scenario *scenario)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    for (unsigned i = 0; i < scenario->counters_read.count; i++)
        put_why(out, scenario, scenario->counters_read.addresses[i]);
    fclose(out);
    return text;
}
