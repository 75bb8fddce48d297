/* Prints a sum. With "crash" it then faults, and with "spin" it waits for `released`. */
#include <stdio.h>
#include <string.h>

volatile long total, released;

__attribute__((noinline)) double add(int term, double weight)
{
    total += term;
    return term * weight;
}

int main(int argc, char **argv)
{
    for (int term = 1; term <= 1000; term++)
        add(term, 0.5);
    printf("%ld\n", total);
    fflush(stdout);
    if (argc > 1 && !strcmp(argv[1], "crash"))
        *(volatile int *)(long)argc = 0;
    while (argc > 1 && !released)
        continue;
    return 7;
}
