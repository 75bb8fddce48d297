/* Uses the C library widely, and prints only what is the same on every run. */
#define _LARGEFILE64_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static jmp_buf unwind;
static sigjmp_buf recovery;
static volatile sig_atomic_t ticks, last_signal;
static _Thread_local int local = 42;

static int compare(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

__attribute__((noinline)) static unsigned descend(unsigned depth, int jumps)
{
    volatile unsigned kept = depth * 2654435761U;

    if (!depth && jumps)
        longjmp(unwind, 7);
    return depth ? descend(depth - 1, jumps) * 31 + kept : 1;
}

static void compute(void)
{
    static int numbers[3000];
    static char from[5000], to[5000];
    static atomic_int counter;
    volatile double x = 2.5;
    unsigned sum = 0;

    for (unsigned i = 0, seed = 1; i < 3000; i++)
        numbers[i] = (int)((seed = seed * 1103515245 + 12345) >> 8);
    qsort(numbers, 3000, sizeof *numbers, compare);
    printf("sorted %d %d %d\n", numbers[0], numbers[1500], numbers[2999]);
    printf("depth %u\n", descend(5000, 0));
    if (!setjmp(unwind))
        descend(100, 1);
    printf("float %.12f %.12g %.6Lf %f\n", x * x - 1 / x, sqrt(x), (long double)x / 3,
           strtod("1e-3", NULL));
    for (unsigned size = 1; size < 4900; size += size / 3 + 1) {
        memset(from, 'a' + (int)(size % 26), size);
        memcpy(to + size % 7, from, size);
        memset(from, 0, sizeof from);
        sum = sum * 33 + strlen(to + size % 7) + (unsigned char)to[size];
    }
    atomic_fetch_add(&counter, 5);
    atomic_compare_exchange_strong(&counter, &(int){5}, 9);
    printf("strings %u, atomic %d, local %d\n", sum, counter, local);
}

static void use_files(void)
{
    int file = open("scratch", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    struct flock lock = {.l_type = F_WRLCK, .l_len = 4};
    struct statvfs disk;
    struct stat status;
    char text[8] = "";

    printf("wrote %zd\n", pwrite(file, "abcdef", 6, 70000));
    printf("at %ld\n", (long)lseek(file, -4, SEEK_END));
    printf("read %zd\n", read(file, text, 7));
    fstat(file, &status);
    printf("%s %ld %o\n", text, (long)status.st_size, status.st_mode);
    printf("mapped %.6s\n", (char *)mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, file, 65536) + 4464);
    printf("lock %d\n", fcntl(file, F_GETLK, &lock) || lock.l_type != F_UNLCK);
    printf("disk %d\n", statvfs(".", &disk) || disk.f_namemax != 255);
    printf("directory %d\n", !opendir("scratch") && errno == ENOTDIR && readdir64(opendir(".")));
    unlink("scratch");
    symlink("scratch", "scratch");
    printf("loop %d\n", open("scratch", O_RDONLY) < 0 && errno == ELOOP);
    unlink("scratch");
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    last_signal = info->si_signo == signal ? signal : 0;
    ticks += signal == SIGALRM && descend(20, 0) && sqrt(ticks) < 100;
    if (signal == SIGSEGV)
        siglongjmp(recovery, info->si_addr == (void *)24 ? 1 : 2);
}

static void take_signals(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    int *volatile nowhere = (int *)24;
    unsigned expected = descend(30, 0), wrong = 0;
    double sum = 0, rounds = 0;

    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    raise(SIGUSR1);
    printf("raised %d\n", last_signal == SIGUSR1);
    switch (sigsetjmp(recovery, 1)) {
    case 0:
        *nowhere = 1;
        break;
    case 1:
        puts("recovered");
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (; ticks < 5; rounds++, sum += 0.5)
        wrong += descend(30, 0) != expected;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("interrupted, %u wrong, %d\n", wrong, sum * 2 == rounds);
}

static ucontext_t caller, coroutine;

static void take_turns(int turns)
{
    while (turns--) {
        printf("turn %d\n", turns);
        swapcontext(&coroutine, &caller);
    }
}

static void switch_stacks(void)
{
    static char stack[1 << 16];

    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, (void (*)(void))take_turns, 1, 2);
    for (int i = 0; i < 3; i++)
        swapcontext(&caller, &coroutine);
}

static void load_without_faults(void)
{
#ifdef __sparc__
    static const long untouched[4096] = {[4000] = 7};
    long present, absent = 1;

    __asm__ volatile("ldxa [%1] 0x82, %0" : "=r"(present) : "r"(&untouched[4000]));
    __asm__ volatile("ldxa [%1] 0x82, %0" : "+r"(absent) : "r"(8L));
    printf("no-fault %ld %ld\n", present, absent);
#endif
}

static void wait_a_while(void)
{
    struct timespec before, after;

    clock_gettime(CLOCK_MONOTONIC, &before);
    usleep(2000);
    clock_gettime(CLOCK_MONOTONIC, &after);
    printf("slept %d\n",
           (after.tv_sec - before.tv_sec) * 1e9 + after.tv_nsec - before.tv_nsec >= 2e6);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        switch_stacks();
        return 4;
    }
    printf("%d %s\n", argc, argv[argc - 1]);
    compute();
    use_files();
    take_signals();
    load_without_faults();
    wait_a_while();
    return 3;
}
