/* A freestanding program with each kind of call. Its functions' names say which. */
#include "start.h"

static volatile unsigned sink;
static char source[4096], target[4096];

static inline void inlined(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        sink += i;
}

APART void leaf(unsigned rounds)
{
    inlined(rounds);
}

APART void tail_caller(unsigned rounds)
{
    sink++;
    leaf(rounds);
}

APART unsigned recursive(unsigned n) // NOLINT(misc-no-recursion)
{
    if (n < 2) {
        leaf(3);
        return n;
    }

    unsigned sum = recursive(n - 1);
    sink = sum;
    sum += recursive(n - 2);
    sink = sum;
    return sum;
}

APART void by_pointer(unsigned rounds)
{
    leaf(rounds);
    sink++;
}

APART void copier(void)
{
    for (unsigned i = 0; i < sizeof source; i++)
        ((volatile char *)target)[i] = source[i];
}

APART void work(void)
{
    void (*volatile pointer)(unsigned) = by_pointer;

    for (unsigned i = 0; i < 300; i++) {
        tail_caller(i % 7);
        pointer(i % 5);
        inlined(i % 3);
    }
    recursive(12);
    copier();
    sink++;
}
