/* Asks the kernel for one kind of work, N times: kernel_work KIND N. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void ignore(int number)
{
    (void)number;
}

static void small_writes(long count)
{
    for (int file = open("/dev/null", O_WRONLY); count--;)
        if (write(file, "x", 1) != 1)
            abort();
}

static void file_status(long count)
{
    for (struct stat status; count--;)
        stat("/", &status);
}

static void clock_reads(long count)
{
    for (struct timespec now; count--;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void signals(long count)
{
    for (signal(SIGUSR1, ignore); count--;)
        raise(SIGUSR1);
}

static char *touched(long pages)
{
    char *area = mmap(NULL, pages << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (long page = 0; page < pages; page++)
        area[page << 12] = 1;
    return area;
}

static void page_faults(long count)
{
    touched(count);
}

static void mappings(long count)
{
    while (count--)
        munmap(touched(2), 2 << 12);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } kinds[] = {{"writes", small_writes}, {"stats", file_status},  {"clocks", clock_reads},
                 {"signals", signals},     {"faults", page_faults}, {"mappings", mappings}};

    for (size_t i = 0; argc == 3 && i < sizeof kinds / sizeof *kinds; i++)
        if (!strcmp(argv[1], kinds[i].name)) {
            kinds[i].run(strtol(argv[2], NULL, 0));
            return 0;
        }
    return 2;
}
