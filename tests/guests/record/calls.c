/* Calls heavy() and light() CALLS times each, the second through a pointer. */
#include <stdio.h>

#ifndef LIGHT_TURNS
#define LIGHT_TURNS 10
#endif

enum { CALLS = 2000 };

volatile long sum;

__attribute__((noinline)) void heavy(void)
{
    for (volatile int i = 0; i < 90; i++)
        sum += i;
}

__attribute__((noinline)) void light(void)
{
    for (volatile int i = 0; i < LIGHT_TURNS; i++)
        sum -= i;
}

int main(void)
{
    void (*volatile pointer)(void) = light;

    for (int i = 0; i < CALLS; i++) {
        heavy();
        pointer();
    }
    printf("%ld\n", sum);
    return 3;
}
