/*
 * Loads LOADS times from a page of each size that is given, as log2, and prints where each lies.
 * 0 stands for the base page.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { LOADS = 10000, SIZE_SHIFT = 26 };

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int shift = atoi(argv[i]), huge = shift ? MAP_HUGETLB | shift << SIZE_SHIFT : 0;
        volatile char *page = mmap(NULL, (size_t)1 << shift, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | huge, -1, 0);

        if (page == MAP_FAILED)
            return 1;
        page[64] = 1;
        for (int load = 0; load < LOADS; load++)
            (void)page[64];
        printf("%lx\n", (unsigned long)&page[64]);
    }
    return 0;
}
