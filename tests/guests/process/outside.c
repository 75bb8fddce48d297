/* Prints what differs from run to run on real Linux, and does work that depends on all of it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

static void use(const char *name, unsigned long value)
{
    for (volatile unsigned long i = 0; i < value % 251; i++)
        continue;
    printf("%s %lu\n", name, value);
}

static void use_file(const char *name, int descriptor)
{
    struct stat status;

    fstat(descriptor, &status);
    use(name, status.st_ino + status.st_dev + status.st_mode + status.st_blksize +
                  status.st_mtim.tv_nsec + status.st_atim.tv_nsec + status.st_ctim.tv_nsec);
}

static void use_text(const char *path)
{
    unsigned char text[4096];
    unsigned long sum = 0;

    for (long i = read(open(path, O_RDONLY), text, sizeof text); i > 0; i--)
        sum = sum * 31 + text[i - 1];
    use(path, sum);
}

int main(void)
{
    struct timespec now;
    struct sysinfo machine;
    struct statfs disk;
    unsigned long random;
    char name[] = "tempXXXXXX", input[64];
    int ends[2];

    clock_gettime(CLOCK_REALTIME, &now);
    use("time", now.tv_sec + now.tv_nsec);
    use("tsc", __rdtsc());
    use("pid", getpid() + getppid());
    use("addresses", (unsigned long)&now + (unsigned long)malloc(1) + (unsigned long)use);
    use("getrandom", getrandom(&random, sizeof random, 0) + random);
    use("auxv", *(unsigned long *)getauxval(AT_RANDOM));
    use("sysinfo", sysinfo(&machine) + machine.freeram + machine.uptime + get_nprocs());
    use("statfs", statfs(".", &disk) + disk.f_bfree);
    use("input", read(0, input, sizeof input));
    use_file("stdin", 0);
    use_file("stdout", 1);
    use_file("pipe", pipe(ends) + ends[0]);
    for (int i = 0; i < 2; i++) {
        int file = creat(name, 0600);

        use_file("new file", file);
        close(file);
        unlink(name);
    }
    use_text("/dev/urandom");
    use_text("/proc/self/maps");
    use_text("/proc/self/stat");
    use_text("/proc/meminfo");
    return 0;
}
