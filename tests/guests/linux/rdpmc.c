/*
 * Reads a pinned cycles event through its mapped page while a rival, which counts its own cycles,
 * takes turns on the CPU. Each line gives read() before, RDPMC before and after a chain of 100000
 * one-cycle additions and a context switch, and read() after. Then it tries RDPMC with no mapping.
 */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <x86intrin.h>

#include "tests/guests/linux/guest.h"

enum { ROUNDS = 10, PAGE_BYTES = 4096 };

static const struct perf_event_attr cycles = {.config = PERF_COUNT_HW_CPU_CYCLES, .pinned = 1};

static uint64_t read_mapped(const volatile struct perf_event_mmap_page *page)
{
    uint32_t sequence;
    int64_t count;

    do {
        sequence = page->lock;
        if (!page->cap_user_rdpmc || !page->index)
            errx(EXIT_FAILURE, "the event is not on a counter that RDPMC may read");
        _mm_lfence();

        int unused = 64 - page->pmc_width;

        count = page->offset + ((int64_t)(__rdpmc(page->index - 1) << unused) >> unused);
    } while (page->lock != sequence);
    return count;
}

static void add_chain(long thousands)
{
    long sum = 0;

    while (thousands--)
        __asm__ volatile(".rept 1000; adc %0, %0; .endr" : "+r"(sum));
}

int main(void)
{
    pid_t rival = checked(fork(), "fork");
    int event = open_event(cycles);

    while (!rival) {
        add_chain(300);
        sched_yield();
    }

    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, event, 0);

    checked((long)page, "mmap");
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t first = read_event(event), before = read_mapped(page);

        add_chain(100);
        usleep(200);

        uint64_t after = read_mapped(page), last = read_event(event);

        printf("%lu %lu %lu %lu\n", first, before, after, last);
    }
    fflush(stdout);
    kill(rival, SIGKILL);
    munmap(page, PAGE_BYTES);
    __asm__ volatile("rdpmc" : : "c"(0) : "rax", "rdx");
    return 0;
}
