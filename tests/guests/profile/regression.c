/* About ten million instructions. -DEXTRA adds twice that many, and -DSTRIDE spreads some loads. */
#include <stdio.h>

#ifndef EXTRA
#define EXTRA 0
#endif
#ifndef STRIDE
#define STRIDE 0
#endif

#define SPIN(rounds) \
    __asm__ volatile("mov %0, %%ecx; 1: dec %%ecx; jnz 1b" : : "i"(rounds) : "rcx", "cc")

enum { LOADS = 2000 };

static volatile unsigned stride = STRIDE;
static volatile char table[LOADS * 4096];

__attribute__((noinline)) void parse(void)
{
    SPIN(4000000);
}

__attribute__((noinline)) void check(void)
{
    SPIN(1000000 + EXTRA);
}

__attribute__((noinline)) void look_up(void)
{
    for (unsigned long i = 0; i < LOADS; i++)
        (void)table[i * stride];
}

int main(void)
{
    parse();
    check();
    look_up();
    puts("done");
    return 0;
}
