/* Prints the core's clock in Hz, from the fastest of several chains of dependent multiplications.
 */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { CHAINS = 10, MULTIPLICATIONS = 1000000, CYCLES_EACH = 3 };

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(void)
{
    double least = 1;

    for (int chain = 0; chain < CHAINS; chain++) {
        double start = seconds();
        uint64_t value = 3;

        for (int i = 0; i < MULTIPLICATIONS; i++)
            __asm__ volatile("imul %0, %0" : "+r"(value));

        double took = seconds() - start;
        least = took < least ? took : least;
    }
    printf("%.0f\n", MULTIPLICATIONS * CYCLES_EACH / least);
    return 0;
}
