/*
 * Makes argv[2] mappings that cannot merge, and reads each: plain ones for "touch", populated ones
 * for "ready", and for "code" those of its own file. "shuffle" frees and makes them at random, and
 * checks that each new one takes the highest gap that it fits.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, OWN = MAP_PRIVATE | MAP_ANONYMOUS, SLOTS = 4096 };

static int shuffle(int rounds)
{
    static char used[SLOTS];
    char *base;

    /* Fills any gaps above the place that it works in. */
    for (int i = 0; i < SLOTS; i++)
        mmap(NULL, PAGE, PROT_NONE, OWN, -1, 0);
    base = mmap(NULL, SLOTS * PAGE, PROT_NONE, OWN, -1, 0);
    munmap(base, SLOTS * PAGE);
    while (rounds--) {
        int pages = 1 + random() % 7, first = random() % (SLOTS - pages), run = 0;

        if (random() % 3) {
            munmap(base + first * PAGE, pages * PAGE);
            memset(used + first, 0, pages);
            continue;
        }
        for (first = SLOTS; first && run < pages;)
            run = used[--first] ? 0 : run + 1;
        if (run < pages)
            continue;
        if (mmap(NULL, pages * PAGE, random() % 4, OWN, -1, 0) != base + first * PAGE)
            return 1;
        memset(used + first, 1, pages);
    }
    return 0;
}

int main(int argc, char **argv)
{
    int count = atoi(argv[2]), file = *argv[1] == 'c' ? open(argv[0], O_RDONLY) : -1;
    int flags = file >= 0 ? MAP_PRIVATE : *argv[1] == 'r' ? OWN | MAP_POPULATE : OWN;

    if (*argv[1] == 's')
        return shuffle(count);
    for (int i = 0; i < count; i++) {
        int rights = PROT_READ | (i % 2 ? PROT_WRITE : 0) | (file >= 0 ? PROT_EXEC : 0);

        (void)*(volatile char *)mmap(NULL, PAGE, rights, flags, file, 0);
    }
    return 0;
}
