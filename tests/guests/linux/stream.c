/* Given a number of passes, changes one byte in each line of 256 MiB that many times. */
#include <sys/mman.h>

#include "tests/guests/linux/guest.h"

enum { BYTES = 256 << 20, LINE = 64 };

int main(int argc, char **argv)
{
    volatile char *bytes = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    checked((long)bytes, "mmap");
    for (long pass = argc > 1 ? strtol(argv[1], NULL, 10) : 0; pass; pass--) {
        for (long at = 0; at < BYTES; at += LINE)
            bytes[at]++;
    }
    return 0;
}
