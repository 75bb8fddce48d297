/* Reads every 4K of 64M, from malloc or from a mapping with pages of 2^N bytes. */
#include <stdlib.h>
#include <sys/mman.h>

enum { SIZE = 64 << 20 };

int main(int argc, char **argv)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB;
    volatile char *area =
        argc > 1 ? mmap(NULL, SIZE, PROT_READ, flags | atoi(argv[1]) << MAP_HUGE_SHIFT, -1, 0)
                 : malloc(SIZE);

    if (area == MAP_FAILED)
        return 1;
    for (long i = 0; i < SIZE; i += 4096)
        (void)area[i];
    return 0;
}
