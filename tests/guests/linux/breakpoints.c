/* Counts the hits of hardware breakpoints that are set on code and data that are already hot. */
#include <linux/hw_breakpoint.h>

#include "tests/guests/linux/guest.h"

enum { ROUNDS = 10, PAGE = 4096 };

static _Alignas(PAGE) char pages[2 * PAGE];
static char *const watched = pages + PAGE;
extern const char inside_a_block[];

/* Each round has 5 instructions that write the watched word, and 3 more that only read it. */
static __attribute__((noinline, noclone)) void work(void)
{
    for (volatile int i = 0; i < ROUNDS; i++) {
        __asm__ volatile("mov 64(%0), %%rax; mov %%rax, 128(%0)\n" /* its page, but not it */
                         "inside_a_block: nop\n"
                         "mov %%rax, (%0)\n"
                         "lock incl 4(%0)\n"
                         "mov %%rax, -4(%0)\n" /* from the page before */
                         "vmovdqu %%ymm0, (%0)\n"
                         "lea -3(%0), %%rdi; mov $4, %%ecx; rep stosb\n"
                         "add (%0), %%rax\n"
                         "vpaddd -16(%0), %%ymm0, %%ymm1\n"
                         "fildll (%0); fstp %%st(0)\n"
                         "prefetcht0 (%0); vzeroupper"
                         :
                         : "r"(watched)
                         : "rax", "rcx", "rdi", "xmm1", "memory", "cc");
    }
}

static long hits(unsigned kind, const void *address)
{
    work();

    int event = open_event((struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                                    .bp_type = kind,
                                                    .bp_addr = (uintptr_t)address,
                                                    .bp_len = sizeof(long)});

    work();

    long count = read_event(event);

    close(event);
    return count;
}

int main(void)
{
    long writes = hits(HW_BREAKPOINT_W, watched), accesses = hits(HW_BREAKPOINT_RW, watched);

    printf("%ld %ld %ld\n", writes, accesses, hits(HW_BREAKPOINT_X, inside_a_block));
    return 0;
}
