/* Prints what x86 gives in the corner that the argument names. */
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

uint32_t word = 0x11223344;

/* The immediate follows the displacement, and counts towards the address of the next instruction.
 */
static void rotate(void)
{
    uint32_t result;

    __asm__("rorx $8, word(%%rip), %0" : "=r"(result));
    printf("%#x\n", result);
}

static void show_flags(void)
{
    printf("%s%s%s%s%s.\n", fetestexcept(FE_INVALID) ? "invalid " : "",
           fetestexcept(FE_DIVBYZERO) ? "zero " : "", fetestexcept(FE_OVERFLOW) ? "overflow " : "",
           fetestexcept(FE_UNDERFLOW) ? "underflow " : "",
           fetestexcept(FE_INEXACT) ? "inexact " : "");
    feclearexcept(FE_ALL_EXCEPT);
}

#define DIVIDE(type, a, b)                              \
    do {                                                \
        volatile type x = (a), y = (b), result = x / y; \
                                                        \
        show_flags();                                   \
    } while (0)

static void flags(void)
{
    DIVIDE(double, 1, 0);
    DIVIDE(double, 1e300, 1e-300);
    DIVIDE(double, 0, 0);
    DIVIDE(double, 1, 4);
    DIVIDE(long double, 1, 0);
    DIVIDE(long double, 1e4000L, 1e-4000L);
    DIVIDE(long double, 0, 0);
    DIVIDE(long double, 1, 4);
    feraiseexcept(FE_ALL_EXCEPT);
    show_flags();
}

/* The first succeeds, and leaves RAX alone. The second fails, and loads EAX. */
static void exchange(void)
{
    for (int i = 0; i < 2; i++) {
        uint64_t rax = 0xaaaaaaaa11223344;

        __asm__("lock cmpxchg %2, %1" : "+a"(rax), "+m"(word) : "r"(5));
        printf("%#lx %u\n", rax, word);
    }
}

static void scan(void)
{
    uint64_t forward = -1, reverse = -1;

    __asm__("bsf %2, %k0; bsr %2, %k1" : "+&r"(forward), "+&r"(reverse) : "r"(0));
    printf("%#lx %#lx\n", forward, reverse);
}

static void extended(void)
{
    volatile long double zero = 0, one = 1, two = 2, infinity = INFINITY;

    printf("%La %La %La\n", logl(two), expl(one), powl(two, one / two));
    printf("%Lg %Lg %Lg %Lg\n", logl(zero), logl(infinity), expl(-infinity), powl(-zero, -one));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*show)(void);
    } corners[] = {{"rotate", rotate},
                   {"flags", flags},
                   {"exchange", exchange},
                   {"scan", scan},
                   {"extended", extended}};

    for (size_t i = 0; i < sizeof corners / sizeof *corners; i++)
        if (!strcmp(argv[1], corners[i].name))
            corners[i].show();
}
