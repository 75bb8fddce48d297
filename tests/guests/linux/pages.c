/*
 * For each page size among its arguments (12, 21 or 30 bits), maps one such page at 1 << (bits +
 * 16), copies a loop into it and runs that. The loop loads from offset 0x800 of the same page.
 */
#include <sys/mman.h>

#include "tests/guests/linux/guest.h"

__asm__(".pushsection .rodata\n"
        "loop_start: mov $1000000, %ecx\n"
        "1: mov 0x800(%rdi), %rdi\n"
        "   dec %ecx\n"
        "   jnz 1b\n"
        "   ret\n"
        "loop_end: .popsection");
extern const char loop_start[], loop_end[];

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int bits = strtol(argv[i], NULL, 10);
        int huge = bits > 12 ? MAP_HUGETLB | bits << MAP_HUGE_SHIFT : 0;
        char *page =
            mmap((void *)(1L << (bits + 16)), 1L << bits, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | huge, -1, 0);

        checked((long)page, "mmap");
        memcpy(page, loop_start, (uintptr_t)loop_end - (uintptr_t)loop_start);
        *(char **)(page + 0x800) = page;
        ((void (*)(char *))page)(page);
    }
    return 0;
}
