/*
 * Its path depends on results that were wrong in the release that wrote recordings of version 1.
 * Build it with -O1 -nostdlib -static.
 */
static volatile unsigned long sink;

static void depend_on(const volatile void *result, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        for (unsigned n = ((const volatile unsigned char *)result)[i]; n; n--)
            sink += n;
}

#if defined __x86_64__
/* That release's last bits were its host's, so they are left out. */
#define X87(text, x, y)                                                \
    do {                                                               \
        long double first = x, second = y, result;                     \
        __asm__ volatile("fldt %2; fldt %1;" text "; fstpt %0; fninit" \
                         : "=m"(result)                                \
                         : "m"(first), "m"(second));                   \
        depend_on((char *)&result + 2, 8);                             \
    } while (0)

void _start(void)
{
    float single = 3;

    X87("f2xm1", 5.3L, 0);
    X87("fyl2x", 0.3L, 1.7L);
    X87("fptan; fxch", 1e18L, 0);
    X87("fpatan", 0.3L, 1.7L);
    X87("fprem1", 1e30L, 0.3L);
    X87("fprem", 1e30L, 0.3L);
    X87("fyl2xp1", 0.1L, 1.7L);
    X87("fsincos", 1e18L, 0);
    X87("fsin", 1e18L, 0);
    X87("fcos", 1e18L, 0);
    __asm__("rcpss %0, %0; rsqrtss %0, %0" : "+x"(single));
    depend_on(&single, sizeof single);
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
#elif defined __powerpc__
void _start(void)
{
    double status = 1;

    __asm__ volatile(".long 0xfc17048e | %0 << 21" : "+f"(status)); /* MFFSCRNI */
    depend_on(&status, sizeof status);
    __asm__ volatile("li 0, 1; li 3, 0; sc");
}
#else
void _start(void)
{
    double difference = 3, other = 0.3;

    __asm__("fpsub16 %0, %1, %0" : "+e"(difference) : "e"(other));
    depend_on(&difference, sizeof difference);
    __asm__ volatile("mov 1, %g1; clr %o0; ta 0x6d");
}
#endif
