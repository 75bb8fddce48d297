/*
 * Work whose precise samples are known. It runs on each CPU that its arguments name, and sleeps
 * often, so that the kernel must save and restore the LBR. Each function can be told by name.
 */
#define _GNU_SOURCE
#include <sched.h>

#include "tests/guests/linux/guest.h"

_Alignas(64) long loaded[8], stored[8];

/* Three taken branches in a round, of which the conditional one waits for 20 multiplies. */
static __attribute__((noinline)) void leaf(void)
{
    __asm__ volatile("mov $0x1122334455667788, %%rbx; movq %%rbx, %%xmm7; mov $100, %%ecx\n"
                     "1: jmp 2f\n"
                     "2: lea 3f(%%rip), %%rax; jmp *%%rax\n"
                     "3: .rept 20; imul %%edx, %%edx; .endr\n"
                     "dec %%ecx; jnz 1b"
                     :
                     :
                     : "rax", "rbx", "rcx", "rdx", "xmm7", "cc");
}

static __attribute__((noinline)) void misses(void)
{
    for (int i = 0; i < 20; i++)
        __asm__ volatile("clflush %0; clflush %1; mfence; mov %0, %%rax; movq $0, %1"
                         : "+m"(*loaded), "+m"(*stored)
                         :
                         : "rax");
}

static __attribute__((noinline)) void middle(int round)
{
    if (round % 20 == 0)
        usleep(1);
    leaf();
    misses();
    __asm__ volatile("");
}

static __attribute__((noinline)) void outer(void)
{
    for (int round = 0; round < 200; round++)
        middle(round);
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        cpu_set_t set;

        CPU_ZERO(&set);
        CPU_SET(atoi(arguments[i]), &set);
        checked(sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
        outer();
    }
    return 0;
}
