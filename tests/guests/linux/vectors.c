/*
 * More threads than cores each keep values of their own in all YMM registers, while they take PMIs
 * and signals, and move from core to core. Each prints what it went through, and what it lost.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "tests/guests/linux/guest.h"

enum { THREADS = 3, CORES = 2, ROUNDS = 20, SPINS = 50000, PERIOD = 30011, LANES = 16 * 4 };

#define EACH(text) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15;" text "; .endr;"
#define ALL_VECTORS                                                                          \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
        "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

static _Thread_local volatile int signals;

static void spoil(int number)
{
    __asm__ volatile(EACH("vpcmpeqd %%ymm\\n, %%ymm\\n, %%ymm\\n") : : : ALL_VECTORS);
    signals++;
}

/* Each overflow is a PMI, and then a signal to this thread. */
static void start_sampling(void)
{
    int event = open_event((struct perf_event_attr){
        .config = PERF_COUNT_HW_INSTRUCTIONS, .sample_period = PERIOD, .wakeup_events = 1});

    checked(fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}), "fcntl");
    checked(fcntl(event, F_SETFL, O_ASYNC), "fcntl");
}

/* Doubles the lanes' values, with a move to `core` and a long wait between the load and the sum. */
static void double_on(int core, uint64_t lanes[LANES])
{
    uint64_t mask = 1UL << core, call = SYS_sched_setaffinity;

    __asm__ volatile(
        EACH("vmovdqu 32*\\n(%[lanes]), %%ymm\\n") "syscall; mov %[spins], %%ecx; 1: dec %%ecx; "
                                                   "jnz 1b;" EACH(
                                                       "vpaddq %%ymm\\n, %%ymm\\n, %%ymm\\n; "
                                                       "vmovdqu %%ymm\\n, 32*\\n(%[lanes])")
        : "+a"(call)
        : "D"(0), "S"(sizeof mask), "d"(&mask), [lanes] "r"(lanes), [spins] "i"(SPINS)
        : "rcx", "r11", "memory", ALL_VECTORS);
}

static void *work(void *argument)
{
    uint64_t number = (uintptr_t)argument, lanes[LANES];
    int moves = 0, wrong = 0;

    for (int i = 0; i < LANES; i++)
        lanes[i] = number * LANES + i + 1;
    start_sampling();
    for (int round = 0; round < ROUNDS; round++) {
        double_on((number + round) % CORES, lanes);
        moves += sched_getcpu() == (number + round) % CORES;
    }
    for (int i = 0; i < LANES; i++)
        wrong += lanes[i] != (number * LANES + i + 1) << ROUNDS;
    printf("%d %d %d\n", moves, signals, wrong);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];

    signal(SIGIO, spoil);
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
