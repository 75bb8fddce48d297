/* Threads and child processes for the tools to look at. The first argument picks what they do. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 2000, STATUS = 5 };

static long number; /* the second argument */
static char **words;
static pthread_barrier_t barrier;

static void run_threads(int count, void *(*body)(void *))
{
    pthread_t threads[count];

    pthread_barrier_init(&barrier, NULL, count);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, body, (void *)i);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

#define WORKER(name)                              \
    __attribute__((noipa)) void name##_leaf(void) \
    {                                             \
        for (volatile int i = 0; i < 10; i++)     \
            continue;                             \
    }                                             \
    __attribute__((noipa)) void name##_work(void) \
    {                                             \
        prctl(PR_SET_NAME, #name);                \
        for (int i = 0; i < ROUNDS; i++)          \
            name##_leaf();                        \
    }
WORKER(red)
WORKER(green)
WORKER(blue)

static void *paint(void *index)
{
    (index ? green_work : red_work)();
    return NULL;
}

/* Two threads and a child, each with a name and functions of its own. */
static int colours(void)
{
    if (!fork()) {
        blue_work();
        _exit(0);
    }
    run_threads(2, paint);
    wait(NULL);
    return 0;
}

static long met;

__attribute__((noipa)) void meet(long index)
{
    __atomic_fetch_add(&met, index + 1, __ATOMIC_SEQ_CST);
}

static void *attend(void *index)
{
    pthread_setname_np(pthread_self(), "guest");
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < number; i++)
        meet((long)index);
    pthread_barrier_wait(&barrier);
    return NULL;
}

/* A child calls meet() once, and then each thread does so `number` times. */
static int meeting(void)
{
    int status;

    if (!fork()) {
        meet(STATUS - 1);
        _exit((int)met);
    }
    wait(&status);
    run_threads(THREADS, attend);
    return WEXITSTATUS(status);
}

static void *take_name(void *index)
{
    prctl(PR_SET_NAME, words[(long)index]);
    return NULL;
}

static int names(void)
{
    int count = 0;

    while (words[count])
        count++;
    run_threads(count, take_name);
    return 0;
}

static int ping_pong(void)
{
    int there[2], back[2];
    char ball = 0;

    if (pipe(there) || pipe(back))
        return 1;
    if (!fork()) {
        close(there[1]);
        while (read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1)
            continue;
        _exit(1);
    }
    for (int i = 0; i < number; i++)
        if (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1)
            return 1;
    return 0;
}

static int hop(void)
{
    for (int i = 1; i <= number; i++)
        if (sched_setaffinity(0, sizeof(long), (cpu_set_t *)&(long){1 << i % 2}) ||
            sched_getcpu() != i % 2)
            return 1;
    return 0;
}

#ifdef __x86_64__
/* From one RDPMC to the next there are two instructions, and two for each round. */
static void *count_self(void *index)
{
    unsigned rounds = number * ((long)index + 1), left = rounds, before, after;

    __asm__ volatile("rdpmc; mov %%eax, %0; 1: dec %2; jnz 1b; rdpmc"
                     : "=&r"(before), "=&a"(after), "+r"(left)
                     : "c"(0)
                     : "rdx");
    printf("%u %u\n", rounds, after - before);
    return NULL;
}

static int rdpmc(void)
{
    run_threads(THREADS, count_self);
    return 0;
}
#endif

static volatile long counter, owner, owners;

static void *add_unlocked(void *unused)
{
    for (int i = 0; i < 100; i++)
        counter = counter + 1;
    return unused;
}

static int lost_update(void)
{
    run_threads(2, add_unlocked);
    return counter != 200;
}

static void *claim(void *index)
{
    pthread_barrier_wait(&barrier);
    if (!owner) {
        owner = (long)index + 1;
        __atomic_fetch_add(&owners, 1, __ATOMIC_SEQ_CST);
    }
    return NULL;
}

/* The window is two instructions wide, and opens once. */
static int check_then_act(void)
{
    run_threads(2, claim);
    return owners != 1;
}

static void *take_turns(void *index)
{
    for (long turn = (long)index; turn < 2L * THREADS; turn += THREADS) {
        while (counter != turn)
            continue;
        counter = turn + 1;
    }
    return NULL;
}

static int spin(void)
{
    run_threads(THREADS, take_turns);
    return 0;
}

static void *lock_both(void *index)
{
    static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

    prctl(PR_SET_NAME, index ? "right" : "left");
    pthread_mutex_lock(&locks[!!index]);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&locks[!index]);
    return NULL;
}

static int deadlock(void)
{
    if (!fork())
        pause();
    run_threads(2, lock_both);
    return 0;
}

static int fork_loop(void)
{
    for (;;)
        fork();
}

static int stand_by(void *unused)
{
    (void)unused;
    return pause();
}

static int thread_loop(void)
{
    enum { STACK = 256, FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD };

    for (;;)
        clone(stand_by, (char *)malloc(STACK) + STACK, FLAGS, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } modes[] = {
        {"colours", colours},
        {"meeting", meeting},
        {"names", names},
        {"ping-pong", ping_pong},
        {"hop", hop},
#ifdef __x86_64__
        {"rdpmc", rdpmc},
#endif
        {"lost-update", lost_update},
        {"check-then-act", check_then_act},
        {"spin", spin},
        {"deadlock", deadlock},
        {"fork-loop", fork_loop},
        {"thread-loop", thread_loop},
    };

    words = argv + 2;
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name))
            return modes[i].run();
    return 2;
}
