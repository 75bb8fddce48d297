/* usage: markers KIND SET-UP WORK, where the last two are rounds of two instructions each. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include <pmuemu/region.h>

/* The numbers in Valgrind's callgrind.h and cachegrind.h. */
enum { DUMP = 0x43540000, ZERO, TOGGLE, DUMP_AT, START, STOP };
enum { CACHEGRIND_START = 0x43470000, CACHEGRIND_STOP };

static long set_up, work;

__attribute__((noinline)) static void spin(long rounds)
{
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#endif
}

static void between(unsigned long on, unsigned long off)
{
    spin(set_up);
    pmuemu_request(on, NULL);
    spin(work);
    pmuemu_request(off, NULL);
    spin(set_up);
}

static void *regions(void *unused)
{
    spin(set_up);
    pmuemu_region_begin("outer");
    for (int i = 0; i < 3; i++) {
        pmuemu_region_begin("inner, \"quoted\"");
        spin(work);
        pmuemu_region_end();
    }
    spin(work);
    pmuemu_region_end();
    spin(set_up);
    return unused;
}

int main(int argc, char **argv)
{
    const char *kind = argv[1];
    pthread_t other;

    (void)argc;
    set_up = strtol(argv[2], NULL, 10);
    work = strtol(argv[3], NULL, 10);
    if (!strcmp(kind, "callgrind")) {
        between(START, STOP);
    } else if (!strcmp(kind, "cachegrind")) {
        between(CACHEGRIND_START, CACHEGRIND_STOP);
    } else if (!strcmp(kind, "stop first")) {
        pmuemu_request(STOP, NULL);
        between(START, STOP);
    } else if (!strcmp(kind, "toggle")) {
        between(TOGGLE, TOGGLE);
    } else if (!strcmp(kind, "zero")) {
        between(ZERO, STOP);
    } else if (!strcmp(kind, "prctl")) {
        spin(set_up);
        prctl(PR_TASK_PERF_EVENTS_ENABLE);
        spin(work);
        prctl(PR_TASK_PERF_EVENTS_DISABLE);
        spin(set_up);
    } else if (!strcmp(kind, "dumps")) {
        for (int i = 1; i <= 2; i++) {
            spin(set_up);
            pmuemu_request(ZERO, NULL);
            spin(i * work);
            pmuemu_request(DUMP_AT, i == 1 ? "once" : "twice");
        }
    } else if (!strcmp(kind, "endless")) {
        for (;;)
            pmuemu_region_begin("again");
    } else {
        pthread_create(&other, NULL, regions, NULL);
        regions(NULL);
        pthread_join(other, NULL);
    }
    return 0;
}
