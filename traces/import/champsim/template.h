/*
 * A *template* is what a run of records has in common each time that it is executed: everything but
 * its data addresses. Matching one is much quicker than hashing. Only 64-byte records have them.
 */
#ifndef TRACES_IMPORT_CHAMPSIM_TEMPLATE_H
#define TRACES_IMPORT_CHAMPSIM_TEMPLATE_H

#include "traces/import/champsim/record.h"

typedef uint64_t pmu_two_words __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t pmu_four_words __attribute__((vector_size(32), aligned(1), may_alias));

enum { PMU_TEMPLATE_MODIFIES = 1 };

struct pmu_template {
    uint8_t count;
    uint16_t access_count;
    uint16_t zero_words[2]; /* among the even words of the run, and the odd ones */

    /* These are the importer's to fill in. */
    uint8_t branch;
    bool ends_in_store;
    struct pmu_ending {
        struct pmu_block *block;
        uint8_t length; /* of the last instruction; 0 if there is no block */
    } endings[2];       /* by the last record's taken flag */

    /*
     * Each record's address, flags and registers. After them, where each logged address lies in the
     * run, in 16 bits, plus PMU_TEMPLATE_MODIFIES if its record's first load and store are one.
     */
    pmu_two_words heads[];
};

/* The template last seen at each address. Zeroed, it is empty. */
struct pmu_templates {
    uint32_t used;
    uint32_t starts[1 << 16]; /* in `words`, by address; 0 leads to an empty template */
    /* Templates lie in the order of their first runs, which is kind to the host's caches. */
    uint64_t words[1 << 19];
};

PMU_INLINE uint32_t *pmu_template_start(struct pmu_templates *templates, const uint8_t *first)
{
    uint64_t ip = word_at(first + AT_IP);

    return &templates->starts[(ip >> 1 ^ ip >> 17) % PMU_COUNT(templates->starts)];
}

PMU_INLINE struct pmu_template *pmu_template_at(struct pmu_templates *templates,
                                                const uint8_t *first)
{
    return (struct pmu_template *)&templates->words[*pmu_template_start(templates, first)];
}

void pmu_templates_clear(struct pmu_templates *templates);

/* Makes the template for these valid records, unless the one at their address matches them. */
struct pmu_template *pmu_template_learn(struct pmu_templates *templates, const uint8_t *first,
                                        unsigned count);

/* A record's first two words, with its taken flag set. */
PMU_INLINE pmu_two_words pmu_template_head(const uint8_t *record)
{
    return *(const pmu_two_words *)record | (pmu_two_words){0, TAKEN_BIT};
}

/* Whether the records from `first` on match. If so, `log` has their addresses. */
PMU_INLINE bool pmu_template_matches(const struct pmu_template *template, const uint8_t *first,
                                     uint64_t *log)
{
    const uint16_t *offsets = (const uint16_t *)&template->heads[template->count];
    pmu_two_words differences = {0};
    pmu_four_words zeros = {0};

    for (size_t i = 0, count = template->count; i < count; i++) {
        const uint8_t *record = first + i * standard.size;
        const pmu_four_words *halves = (const pmu_four_words *)record;

        differences |= pmu_template_head(record) ^ template->heads[i];
        zeros -= (pmu_four_words)((halves[0] == 0) + (halves[1] == 0));
    }

    /* With the expected fields in use, the count of zeros shows that no others are. */
    differences |= (__builtin_shufflevector(zeros, zeros, 0, 1) +
                    __builtin_shufflevector(zeros, zeros, 2, 3)) ^
                   (pmu_two_words) { template->zero_words[0], template->zero_words[1] };
    size_t wrong = differences[0] | differences[1];
    for (size_t i = 0, count = template->access_count; i < count; i++) {
        size_t offset = offsets[i];
        const uint8_t *record = first + (offset & -(size_t)standard.size);
        bool same = word_at(record + standard.at_loads) == word_at(record + standard.at_stores);

        log[i] = word_at(first + (offset & ~(size_t)PMU_TEMPLATE_MODIFIES));
        wrong |= (log[i] == 0) | (same ^ (offset & PMU_TEMPLATE_MODIFIES));
    }
    return !wrong;
}

#endif
