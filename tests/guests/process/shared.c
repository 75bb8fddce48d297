/* Shares the file named by argv[2] with other processes. argv[1] says what to do with it. */
#define _GNU_SOURCE
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 1 << 17, ROUNDS = 3000 };

static int file;
static char *area;

/* Neither side makes a system call between seeing the other's store and making its own. */
static void converse(void)
{
    volatile char *bytes = area;

    memcpy(area, "AAAA", 4);
    for (char turn = 1; turn < 10; turn += 2) {
        while (bytes[8] != turn)
            continue;
        bytes[8] = turn + 1;
    }
    while (bytes[8] != 11)
        continue;
}

/* Numbers are little-endian, whatever the architecture. */
struct counters {
    uint32_t started, done, swapped, added, guarded;
    char lock;
    _Alignas(16) uint64_t pair[2];
};

static void count_once(struct counters *counters)
{
    uint32_t old = __atomic_load_n(&counters->swapped, __ATOMIC_RELAXED);

    while (!__atomic_compare_exchange_n(&counters->swapped, &old, htole32(le32toh(old) + 1), 0,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        continue;
    while (__atomic_test_and_set(&counters->lock, __ATOMIC_ACQUIRE))
        continue;
    counters->guarded = htole32(le32toh(counters->guarded) + 1);
    __atomic_clear(&counters->lock, __ATOMIC_RELEASE);
#if __BYTE_ORDER == __LITTLE_ENDIAN
    __atomic_fetch_add(&counters->added, 1, __ATOMIC_SEQ_CST);
    for (__int128 *pair = (__int128 *)counters->pair, seen = 0, found;
         (found = __sync_val_compare_and_swap(pair, seen, seen + 1 + ((__int128)1 << 64))) != seen;)
        seen = found;
#endif
}

static void count(void)
{
    volatile struct counters *counters = (struct counters *)area;

    while (!counters->started)
        continue;
    for (int i = 0; i < ROUNDS; i++)
        count_once((struct counters *)area);
    counters->done = 1;
}

/* Counts for as long as the other side does, and prints how often. */
static void compete(void)
{
    volatile struct counters *counters = (struct counters *)area;
    long rounds = 0;

    for (counters->started = 1; !counters->done; rounds++) {
        count_once((struct counters *)area);
        for (volatile int pause = 0; pause < 200; pause++)
            continue;
    }
    printf("%ld\n", rounds);
}

static sigjmp_buf escape;
static char *volatile fault_address;

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    fault_address = info->si_code == BUS_ADRERR ? info->si_addr : NULL;
    siglongjmp(escape, 1);
}

#define TRY(what)                                                                             \
    if (sigsetjmp(escape, 1)) {                                                               \
        printf("%s: SIGBUS in half %ld\n", #what, (long)(fault_address - area) / (SIZE / 2)); \
    } else {                                                                                  \
        what;                                                                                 \
        __asm__ volatile("" ::: "memory");                                                    \
        printf("%s: done\n", #what);                                                          \
    }

static void shrink(void)
{
    static char copy[SIZE / 4];
    char *gone = area + SIZE / 2;
    int ends[2];

    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, 0);
    memset(area, 'x', SIZE);
    if (pipe(ends) || write(ends[1], "abc", 3) != 3 || ftruncate(file, 10))
        exit(1);
    TRY(printf("%d %d\n", area[9], area[10]));
    TRY(printf("%d\n", area[getpagesize() - 1]));
    TRY(printf("%d\n", *gone));
    TRY(*gone = 1);
    TRY(*(volatile double *)gone = 1.5);
    TRY(__atomic_fetch_add((int *)gone, 1, __ATOMIC_SEQ_CST));
    TRY(memcpy(copy, gone, sizeof copy); __asm__("" ::"r"(copy)));
    TRY(memset(gone, 0, sizeof copy));
    printf("write: %d\n", write(ends[1], gone, 1) < 0 && errno == EFAULT);
    printf("read: %d\n", read(ends[0], gone, 1) < 0 && errno == EFAULT);
    if (pwrite(file, "y", 1, SIZE / 2) != 1)
        exit(1);
    TRY(printf("%d %d\n", gone[0], gone[1]));
}

/* A mapping that is only read loses its pages while they are in use. `how` says which load meets
 * that. */
static void shrink_under_reader(const char *how)
{
    static char copy[SIZE / 4];
    static volatile int rounds;

    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, 0);
    memset(area, 'x', SIZE);
    area = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, file, 0);
    for (int i = 0; i < 2; i++) {
        char *gone = area + SIZE / 2;

        if (!strcmp(how, "byte")) {
            TRY(rounds++; printf("%d\n", *(volatile char *)gone); rounds++);
        } else if (!strcmp(how, "double")) {
            TRY(rounds++; printf("%d\n", *(volatile double *)gone * rounds > 0); rounds++);
        } else {
            TRY(rounds++; memcpy(copy, gone, sizeof copy); __asm__("" ::"r"(copy)); rounds++);
        }
        printf("%d %d %d\n", rounds, area[9], area[getpagesize() - 1]);
        if (ftruncate(file, 10))
            exit(1);
    }
}

/* The file's frames are used again, for memory that must stay the program's own. */
static void reuse(void)
{
    memset(area, 'x', SIZE);
    munmap(area, SIZE);
    area = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2 * SIZE; i++)
        if (area[i]++)
            exit(1);
}

/* Runs the function at the file's start until it gives 2, and then one that it writes itself. */
static void run_code(void)
{
    int (*function)(void) = mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);

    for (int i = 0; i < 100; i++)
        area[100] += function();
    area[101] = 1;
    while (function() != 2)
        continue;
    area[1] = 3;
    printf("%d", function());
    if (pwrite(file, "\4", 1, 1) == 1)
        printf(" %d\n", function());
}

static void fill(void)
{
    for (int i = 0; i < SIZE; i += 4096)
        area[i] = 1;
}

/* More separate pages than the host allows mappings. */
static void scatter(void)
{
    enum { PAGES = 70000, STRIDE = 8192 };
    char *wide = mmap(NULL, (size_t)PAGES * STRIDE, PROT_READ, MAP_SHARED, file, 0);
    long sum = 0;

    for (size_t i = 0; i < PAGES; i++)
        sum += wide[i * STRIDE];
    printf("%ld\n", sum);
}

/* Maps the file before anything has opened it for writing. */
static int read_first(const char *name)
{
    int reading = open(name, O_RDONLY);
    volatile char *seen = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, reading, 0);

    close(reading);
    printf("%d", seen[0]);
    if (pwrite(open(name, O_WRONLY), "\1", 1, 0) != 1)
        return 1;
    printf(" %d", seen[0]);
    *(volatile char *)mmap(NULL, SIZE, PROT_WRITE, MAP_SHARED, open(name, O_RDWR), 0) = 2;
    printf(" %d\n", seen[0]);
    return 0;
}

static void play(sem_t *mine, sem_t *theirs)
{
    for (int i = 0; i < 20; i++) {
        sem_post(theirs);
        sem_wait(mine);
    }
}

int main(int argc, char **argv)
{
    const char *what = argv[1];

    if (!strcmp(what, "read-first"))
        return read_first(argv[2]);
    file = open(argv[2], O_RDWR);
    area = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (area == MAP_FAILED)
        return 1;

    sem_t *semaphores = (sem_t *)area;
    if (!strcmp(what, "converse"))
        converse();
    if (!strcmp(what, "count"))
        count();
    if (!strcmp(what, "compete"))
        compete();
    if (!strcmp(what, "shrink"))
        shrink();
    if (!strcmp(what, "reader"))
        shrink_under_reader(argv[3]);
    if (!strcmp(what, "reuse"))
        reuse();
    if (!strcmp(what, "code"))
        run_code();
    if (!strcmp(what, "fill"))
        fill();
    if (!strcmp(what, "scatter"))
        scatter();
    if (!strcmp(what, "semaphores"))
        return sem_init(&semaphores[0], 1, 0) || sem_init(&semaphores[1], 1, 0);
    if (!strcmp(what, "ping") || !strcmp(what, "pong"))
        play(&semaphores[what[1] == 'i'], &semaphores[what[1] != 'i']);
    puts("end");
    return 0;
}
