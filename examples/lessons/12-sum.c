/* Adds up an array that fits in L1D, many times over. */
#include <stdio.h>

enum { N = 2000, ROUNDS = 2000 };

double values[N];

static double add_up(void)
{
    double sum = 0;

    for (int i = 0; i < N; i++)
        sum += values[i];
    return sum;
}

int main(void)
{
    double total = 0;

    for (int round = 0; round < ROUNDS; round++) {
        values[round] = 1;
        total += add_up();
    }
    printf("total %.0f\n", total);
    return 0;
}
