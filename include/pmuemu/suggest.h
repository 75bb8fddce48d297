/* Finds the names nearest to a misspelt one, for the end of a message. */
#ifndef PMUEMU_SUGGEST_H
#define PMUEMU_SUGGEST_H

enum { PMU_SUGGESTIONS = 3, PMU_SUGGESTION_SIZE = 96 };

/* Start from {.word = the misspelt name}. */
struct pmu_suggester {
    const char *word;
    unsigned count, distance;
    char names[PMU_SUGGESTIONS][PMU_SUGGESTION_SIZE];
    char text[(PMU_SUGGESTIONS + 1) * PMU_SUGGESTION_SIZE];
};

/* Considers one right name, and copies it if it is among the nearest so far. */
void pmu_suggester_offer(struct pmu_suggester *suggester, const char *name);

/* "; did you mean A or B?", or "" if nothing came near. */
const char *pmu_suggester_text(struct pmu_suggester *suggester);

#endif
