/*
 * Reads slots and PERF_METRICS with RDPMC, through perf's mapped pages, after a chain of multiplies
 * that a rival interrupts. The rival's own shares are very different. It prints what RDPMC gave
 * (slots, then the eight bytes), and then what read() gives for slots and for level 1.
 */
#include <signal.h>
#include <sys/mman.h>
#include <x86intrin.h>

#include "tests/guests/linux/guest.h"

enum { SLOTS = 0x400, RETIRING = 0x8000, LEVEL_1 = 4, ROUNDS = 10, PAGE_BYTES = 4096 };

static int open_member(uint64_t config, int leader)
{
    struct perf_event_attr event = {.type = PERF_TYPE_RAW,
                                    .size = sizeof event,
                                    .config = config,
                                    .read_format = PERF_FORMAT_GROUP,
                                    .exclude_kernel = 1};

    return checked(syscall(SYS_perf_event_open, &event, 0, -1, leader, 0), "perf_event_open");
}

static const volatile struct perf_event_mmap_page *map(int event)
{
    return (void *)checked((long)mmap(NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, event, 0), "mmap");
}

int main(void)
{
    pid_t rival = checked(fork(), "fork");
    int leader = open_member(SLOTS, -1), member = -1;
    uint64_t product = 1, group[2 + LEVEL_1];

    for (int i = 0; i < LEVEL_1; i++)
        member = open_member(RETIRING + (i << 8), leader);
    while (!rival)
        __asm__ volatile(".rept 1000; nop; .endr");

    const volatile struct perf_event_mmap_page *slots = map(leader), *metrics = map(member);

    /* Reading the group makes Linux zero both registers. */
    checked(read(leader, group, sizeof group), "read");

    uint64_t before[2 + LEVEL_1];

    memcpy(before, group, sizeof group);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 1000; i++)
            __asm__ volatile(".rept 100; imul %0, %0; .endr" : "+r"(product));
        usleep(100);
    }
    _mm_lfence();

    uint64_t total = __rdpmc(slots->index - 1), shares = __rdpmc(metrics->index - 1);

    checked(read(leader, group, sizeof group), "read");
    kill(rival, SIGKILL);
    printf("%lu", total);
    for (int shift = 0; shift < 64; shift += 8)
        printf(" %lu", shares >> shift & 255);
    for (int i = 1; i < 2 + LEVEL_1; i++)
        printf("%c%lu", i == 1 ? '\n' : ' ', group[i] - before[i]);
    putchar('\n');
    return 0;
}
