#include <pmuemu/suggest.h>

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/bits.h"

/* People mix up case and the separators, so those cost nothing. */
static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) ||
           (strchr("-_.", a) && strchr("-_.", b));
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[PMU_SUGGESTION_SIZE][PMU_SUGGESTION_SIZE];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            uint64_t best = i + j;

            if (i && j) {
                best = pmu_min(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = pmu_min(best, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = pmu_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void pmu_suggester_offer(struct pmu_suggester *suggester, const char *name)
{
    size_t word_length = strlen(suggester->word), length = strlen(name);

    if (!word_length || word_length >= PMU_SUGGESTION_SIZE || length >= PMU_SUGGESTION_SIZE)
        return;

    unsigned allowed = pmu_min(1 + word_length / 4, 4);
    unsigned distance = edit_distance(suggester->word, word_length, name, length);

    /* A part of a longer name is as good as the worst misspelling. */
    if (distance > allowed && word_length >= 3 && strcasestr(name, suggester->word))
        distance = allowed;
    if (distance > allowed || distance >= word_length)
        return;
    if (!suggester->count || distance < suggester->distance) {
        suggester->count = 0;
        suggester->distance = distance;
    }
    if (distance > suggester->distance || suggester->count == PMU_SUGGESTIONS)
        return;
    for (unsigned i = 0; i < suggester->count; i++)
        if (!strcmp(suggester->names[i], name))
            return;
    memcpy(suggester->names[suggester->count++], name, length + 1);
}

const char *pmu_suggester_text(struct pmu_suggester *suggester)
{
    char *end = suggester->text;

    *end = '\0';
    for (unsigned i = 0; i < suggester->count; i++) {
        bool last = i + 1 == suggester->count;

        end = stpcpy(end, !i ? "; did you mean " : last ? " or " : ", ");
        end = stpcpy(end, suggester->names[i]);
        end = stpcpy(end, last ? "?" : "");
    }
    return suggester->text;
}
