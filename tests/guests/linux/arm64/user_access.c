/*
 * Reads its instructions through perf's mapped page, while a rival that counts its own takes turns
 * on the CPU. Each line gives read() before, the counter before and after 100000 instructions and
 * a context switch, and read() after. The last has the number of switches. Then it takes user
 * access away, and tries a counter again.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/guests/linux/guest.h"

enum { ROUNDS = 10, PAGE_BYTES = 4096 };

static uint64_t read_counter(unsigned number)
{
    uint64_t value = 0;

#define COUNTER(n)     \
    if (number == (n)) \
    __asm__ volatile("mrs %0, pmevcntr" #n "_el0" : "=r"(value))
    COUNTER(0);
    COUNTER(1);
    COUNTER(2);
    COUNTER(3);
    COUNTER(4);
    COUNTER(5);
    return value;
}

static uint64_t read_mapped(const volatile struct perf_event_mmap_page *page)
{
    uint32_t sequence;
    int64_t count;

    do {
        sequence = page->lock;
        if (!page->cap_user_rdpmc || !page->index)
            errx(EXIT_FAILURE, "the event is not on a counter that a program may read");

        int unused = 64 - page->pmc_width;

        count = page->offset + ((int64_t)(read_counter(page->index - 1) << unused) >> unused);
    } while (page->lock != sequence);
    return count;
}

static void run(long instructions)
{
    __asm__ volatile("1: subs %0, %0, #2; b.ne 1b" : "+r"(instructions) : : "cc");
}

int main(void)
{
    enum { USER_ACCESS = 2 };
    pid_t rival = checked(fork(), "fork");
    int event = open_event((struct perf_event_attr){
        .config = PERF_COUNT_HW_INSTRUCTIONS, .config1 = USER_ACCESS, .pinned = 1});

    while (!rival) {
        run(300000);
        sched_yield();
    }

    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, event, 0);

    checked((long)page, "mmap");
    /* Its first call runs the dynamic linker. */
    usleep(1);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t first = read_event(event), before = read_mapped(page);

        run(100000);
        usleep(200);

        uint64_t after = read_mapped(page), last = read_event(event);

        printf("%lu %lu %lu %lu\n", first, before, after, last);
    }

    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_nvcsw);
    fflush(stdout);
    kill(rival, SIGKILL);
    checked(write(open("/proc/sys/kernel/perf_user_access", O_WRONLY), "0", 1), "write");
    return read_counter(0) != 0;
}
