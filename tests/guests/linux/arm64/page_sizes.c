/*
 * For each page size among its arguments, in bits, maps such pages at 1 << 40. It stores to the
 * first byte once. Then, starting with empty TLBs, it loads a byte from each 4K of the first 64M,
 * and prints the walks of the page tables that this took.
 */
#include <sys/mman.h>

#include "tests/guests/linux/guest.h"

enum { DTLB_WALK = 0x34, STRIDE = 4096, SPAN = 64 << 20 };

static void measure(int event, int bits)
{
    int huge = bits > 12 ? MAP_HUGETLB | bits << MAP_HUGE_SHIFT : 0;
    size_t size = 1L << bits > SPAN ? 1L << bits : SPAN;
    char *start = mmap((void *)(1L << 40), size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | huge, -1, 0);
    volatile char *bytes = start;

    checked((long)start, "mmap");
    if (!huge)
        checked(madvise(start, size, MADV_NOHUGEPAGE), "madvise");
    checked(madvise(start, size, MADV_POPULATE_WRITE), "madvise");
    bytes[0] = 1;
    /* This takes the pages out of the TLBs. */
    checked(mprotect(start, size, PROT_READ), "mprotect");

    uint64_t before = read_event(event);

    for (size_t at = 0; at < SPAN; at += STRIDE)
        (void)bytes[at + STRIDE / 2];
    printf("%lu\n", read_event(event) - before);
    munmap(start, size);
}

int main(int argc, char **argv)
{
    int event = open_event((struct perf_event_attr){.type = PERF_TYPE_RAW, .config = DTLB_WALK});

    for (int i = 1; i < argc; i++)
        measure(event, strtol(argv[i], NULL, 10));
    return 0;
}
