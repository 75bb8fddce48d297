/* Finds the names nearest to a misspelt word, for "did you mean" messages. */
#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/bits.h"

enum { LONGEST_NAME = 90, MOST_NAMES = 3, SHORTEST_PART = 3 };

/* Letter case, and the choice of - or _, are not spelling. */
static bool same(char a, char b)
{
    return (a == '-' ? '_' : tolower((unsigned char)a)) ==
           (b == '-' ? '_' : tolower((unsigned char)b));
}

/* Insertions, deletions, changes and swaps of neighbours. */
static unsigned edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];

    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            uint64_t best = i + j;

            if (i && j)
                best = pmu_min(pmu_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                best = pmu_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[a_length][b_length];
}

/* A name that contains the word ranks after every misspelling. UINT_MAX: it is not near. */
static unsigned distance(const char *word, const char *name)
{
    size_t word_length = strlen(word), name_length = strlen(name);

    if (word_length > LONGEST_NAME || name_length > LONGEST_NAME)
        return UINT_MAX;

    unsigned count = edits(word, word_length, name, name_length);

    if (count <= (word_length + 1) / 3)
        return count;
    if (word_length >= SHORTEST_PART && strcasestr(name, word))
        return LONGEST_NAME + count;
    return UINT_MAX;
}

void pmu_suggestion_offer(struct pmu_suggestion *suggestion, const char *name)
{
    unsigned far = distance(suggestion->word, name);

    if (far == UINT_MAX || (suggestion->count && far > suggestion->distance))
        return;
    if (far < suggestion->distance)
        suggestion->count = 0;
    if (suggestion->count == MOST_NAMES)
        return;

    size_t used = suggestion->count ? strlen(suggestion->text) - strlen("?") : 0;

    snprintf(suggestion->text + used, sizeof suggestion->text - used, "%s %s?",
             used ? " or" : "; did you mean", name);
    suggestion->distance = far;
    suggestion->count++;
}

const char *pmu_suggestion_text(const struct pmu_suggestion *suggestion)
{
    return suggestion->text;
}
