/* Pieces of sentences that the explanations share. */
#ifndef MODEL_EXPLAIN_WORDS_H
#define MODEL_EXPLAIN_WORDS_H

#include <pmuemu/explain.h>

#include "model/register_table.h"

/* Writes the names whose bits are set, as "a, b and c". A null name is left out. */
void pmu_words_list(FILE *out, const char *const *names, size_t count, uint64_t chosen);
/* The same for the kinds of branch: "conditional branches and returns". */
void pmu_words_branches(FILE *out, unsigned kinds);
/* "in user mode", "in the kernel", both, or "at no privilege level". */
const char *pmu_words_levels(bool user, bool kernel);
/* What a formula counts: "loads, less read-modify-writes". */
void pmu_words_formula(FILE *out, const struct pmu_formula *formula);

struct pmu_register_name {
    char text[PMU_NAME_SIZE];
};

/* Of the register at that address, or of the first of a core with that role. Empty if none. */
struct pmu_register_name pmu_words_register(const struct pmu_profile *profile, uint32_t address);
struct pmu_register_name pmu_words_role(const struct pmu_profile *profile, enum pmu_role role);

/* An iterator over the PMU's control and status registers, without aliases. Start it zeroed. */
struct pmu_controls {
    struct pmu_location at;
    bool seen[2][PMU_STORED_COUNT];
};

bool pmu_controls_next(const struct pmu_profile *profile, struct pmu_controls *each);

#endif
