/* An OpenMP loop on four threads, however many cores there are. */
#include <stdio.h>

int main(void)
{
    long sum = 0;

    for (int round = 0; round < 20; round++) {
#pragma omp parallel for reduction(+ : sum) num_threads(4)
        for (long i = 0; i < 1000000; i++)
            sum += i * i % (7 + round);
    }
    printf("%ld\n", sum);
    return 0;
}
