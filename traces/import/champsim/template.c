#include "traces/import/champsim/template.h"

enum { FIRST_START = sizeof(struct pmu_template) / sizeof(uint64_t) };

void pmu_templates_clear(struct pmu_templates *templates)
{
    if (templates->used)
        memset(templates->starts, 0, sizeof templates->starts);
    templates->used = 0;
}

static struct pmu_template *make_room(struct pmu_templates *templates, const uint8_t *first,
                                      size_t bytes)
{
    size_t words = pmu_align_up(bytes, sizeof(uint64_t)) / sizeof(uint64_t);

    if (FIRST_START + templates->used + words > PMU_COUNT(templates->words))
        pmu_templates_clear(templates);
    *pmu_template_start(templates, first) = FIRST_START + templates->used;
    templates->used += words;
    return pmu_template_at(templates, first);
}

static struct pmu_template *add_template(struct pmu_templates *templates, const uint8_t *first,
                                         unsigned count)
{
    uint16_t offsets[PMU_MAX_BLOCK * PMU_MAX_ACCESSES];
    unsigned access_count = 0;

    for (unsigned at = 0; at < count * standard.size; at += standard.size) {
        uint64_t addresses[INPUTS + MAX_OUTPUTS], *end = addresses;
        unsigned in_use = log_accesses(&end, first + at, &standard);

        for (unsigned i = 0; i < INPUTS + standard.outputs; i++)
            if (in_use & 1U << i)
                offsets[access_count++] = at +
                                          (i < INPUTS ? standard.at_loads + 8 * i
                                                      : standard.at_stores + 8 * (i - INPUTS)) +
                                          (in_use & MODIFIES ? PMU_TEMPLATE_MODIFIES : 0);
    }

    struct pmu_template *template = make_room(templates, first,
                                              sizeof *template + count * sizeof *template->heads +
                                                  access_count * sizeof *offsets);
    *template = (struct pmu_template){.count = count, .access_count = access_count};
    for (size_t word = 0; word < count * standard.size / sizeof(uint64_t); word++)
        template->zero_words[word % 2] += !word_at(first + word * sizeof(uint64_t));
    for (unsigned i = 0; i < count; i++)
        template->heads[i] = pmu_template_head(first + i * standard.size);
    memcpy(&template->heads[count], offsets, access_count * sizeof *offsets);
    return template;
}

struct pmu_template *pmu_template_learn(struct pmu_templates *templates, const uint8_t *first,
                                        unsigned count)
{
    struct pmu_template *template = pmu_template_at(templates, first);
    uint64_t unused[PMU_MAX_BLOCK * PMU_MAX_ACCESSES];

    return template->count == count && pmu_template_matches(template, first, unused)
               ? template
               : add_template(templates, first, count);
}
