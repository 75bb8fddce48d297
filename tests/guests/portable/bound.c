/* Loops that are each held back by one part of a core. The argument names the one to run. */
#include <stdlib.h>
#include <string.h>

#define KEEP(value) __asm__ volatile("" : "+r"(value))

/* Each load gives the address of the next, in an order that no prefetcher follows. */
static int memory(void)
{
    enum { LINES = 1 << 16, STRIDE = 1024 / sizeof(void *) };
    void **lines = malloc(sizeof(void *) * LINES * STRIDE), **next = lines;

    for (unsigned i = 0; i < LINES; i++)
        lines[i * STRIDE] = &lines[(i * 40501 + 12345) % LINES * STRIDE];
    for (unsigned i = 0; i < 8 * LINES; i++)
        next = *next;
    return !next;
}

/* Each store needs a new line. */
static int stores(void)
{
    enum { BYTES = 32 << 20 };
    volatile char *bytes = malloc(BYTES);

    for (unsigned i = 0; i < BYTES; i += 64)
        bytes[i] = 1;
    return 0;
}

/* Each branch follows one bit of a random number, which is ready well before it. */
static int mispredicts(void)
{
    unsigned random = 1, taken = 0;

    for (unsigned i = 0; i < 100000; i++) {
        random ^= random << 13;
        random ^= random >> 17;
        random ^= random << 5;
#pragma GCC unroll 16
        for (unsigned bit = 0; bit < 16; bit++)
            if (random >> bit & 1) {
                taken++;
                KEEP(taken);
            }
    }
    return !taken;
}

/* Far more code than L1I holds, in pieces that no prefetcher would take for a stream. */
__attribute__((noinline)) static void jump_about(void)
{
    __asm__ volatile(".rept 4096\n"
#if defined __x86_64__
                     "jmp 1f\n"
#else
                     "b 1f; nop\n"
#endif
                     ".skip 184\n1: nop; nop\n.endr");
}

static int fetch(void)
{
    for (unsigned i = 0; i < 300; i++)
        jump_about();
    return 0;
}

/* Each multiplication or division needs the one before. */
static int arithmetic(void)
{
    unsigned product = 3;

    for (unsigned i = 0; i < 300000; i++) {
#pragma GCC unroll 8
        for (unsigned k = 0; k < 8; k++) {
            product *= product;
            KEEP(product);
        }
        product = ~0U / (product | 1) | 1;
    }
    return !product;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } loops[] = {{"memory", memory},
                 {"stores", stores},
                 {"mispredicts", mispredicts},
                 {"fetch", fetch},
                 {"arithmetic", arithmetic}};

    for (size_t i = 0; argc == 2 && i < sizeof loops / sizeof *loops; i++)
        if (!strcmp(argv[1], loops[i].name))
            return loops[i].run();
    return 2;
}
