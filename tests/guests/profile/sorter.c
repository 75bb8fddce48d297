/* Branches and loads that are hard to predict, for any architecture. */
#include <stdlib.h>

enum { COUNT = 2000, SPREAD = 64 };

static unsigned numbers[COUNT], tally[COUNT * SPREAD], state = 1;

__attribute__((noinline)) unsigned next(void)
{
    state = state * 1664525 + 1013904223;
    return state >> 8;
}

__attribute__((noinline)) void shuffle(void)
{
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = next() % (COUNT * SPREAD);
        if (numbers[i] % 3)
            tally[numbers[i]]++;
    }
}

static int compare(const void *left, const void *right)
{
    unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;

    if (tally[a] != tally[b])
        return tally[a] < tally[b] ? -1 : 1;
    return (a > b) - (a < b);
}

int main(void)
{
    for (int round = 0; round < 3; round++) {
        shuffle();
        qsort(numbers, COUNT, sizeof *numbers, compare);
    }
    return 0;
}
