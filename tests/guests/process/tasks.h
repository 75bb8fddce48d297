/*
 * What the tasks_*.c programs share. Each has a list of cases, which print what calls gave. The
 * lines depend on neither the architecture nor the interleaving. Run one in an empty folder, with
 * the names of cases or with none for all.
 */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SHOW(call) show(#call, (long)(call))
/* For a call that returns its error. */
#define ERROR(call) show_error(#call, call)
/* Runs the statements in a new process, and gives its id. */
#define CHILD(...)             \
    ({                         \
        pid_t forked = fork(); \
        if (!forked) {         \
            __VA_ARGS__;       \
            _exit(0);          \
        }                      \
        forked;                \
    })
#define CASE(name)  \
    {               \
#name, name \
    }

enum { RW = PROT_READ | PROT_WRITE, MS = 1000000 };

struct test_case {
    const char *name;
    void (*run)(void);
};

static char *program;
static _Atomic int caught[NSIG], catcher;

static void show(const char *what, long result)
{
    if (result == -1)
        printf("%s: %s\n", what, strerrorname_np(errno));
    else
        printf("%s: %ld\n", what, result);
}

static void show_error(const char *what, int error)
{
    printf("%s: %s\n", what, error ? strerrorname_np(error) : "0");
}

static void show_status(int status)
{
    if (WIFEXITED(status))
        printf("exited with %d\n", WEXITSTATUS(status));
    else if (WIFSIGNALED(status))
        printf("killed by %s\n", sigabbrev_np(WTERMSIG(status)));
    else
        printf("%s\n", WIFSTOPPED(status) ? sigabbrev_np(WSTOPSIG(status)) : "continued");
}

static void await(pid_t pid, int options)
{
    int status;

    if (waitpid(pid, &status, options) > 0)
        show_status(status);
    else
        show("waitpid", -1);
}

static void reap(pid_t pid)
{
    await(pid, 0);
}

static void note_signal(int signal)
{
    catcher = gettid();
    caught[signal]++;
}

static void handle(int signal, int flags)
{
    sigaction(signal, &(struct sigaction){.sa_handler = note_signal, .sa_flags = flags}, NULL);
}

static sigset_t block(int signal)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void *shared(size_t size)
{
    return mmap(NULL, size, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static char *read_proc(int id, const char *name)
{
    static __thread char text[4096];

    snprintf(text, sizeof text, "/proc/%d/%s", id, name);

    int file = open(text, O_RDONLY);
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size < 0 ? 0 : size] = 0;
    return text;
}

static void await_state(int id, char state)
{
    for (char *end; !(end = strrchr(read_proc(id, "stat"), ')')) || end[2] != state;)
        usleep(200);
}

struct thread {
    pthread_t handle;
    _Atomic int tid;
    long (*run)(long);
    long argument, result;
    int error;
};

static void *run_thread(void *argument)
{
    struct thread *thread = argument;

    thread->tid = gettid();
    thread->result = thread->run(thread->argument);
    thread->error = errno;
    return NULL;
}

static struct thread *start(long (*run)(long), long argument)
{
    struct thread *thread = calloc(1, sizeof *thread);

    thread->run = run;
    thread->argument = argument;
    pthread_create(&thread->handle, NULL, run_thread, thread);
    return thread;
}

/* Returns once the new thread waits in a call. */
static struct thread *start_asleep(long (*run)(long), long argument)
{
    struct thread *thread = start(run, argument);

    while (!thread->tid)
        usleep(200);
    await_state(thread->tid, 'S');
    return thread;
}

/* Gives the thread's result and errno. */
static long finish(struct thread *thread)
{
    pthread_join(thread->handle, NULL);
    errno = thread->error;
    return thread->result;
}

static long sleep_forever(long unused)
{
    for (;;)
        pause();
}

static long read_byte(long file)
{
    return read(file, &(char){0}, 1);
}

static struct timespec soon(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    time.tv_sec += (time.tv_nsec + 2 * MS) / (1000 * MS);
    time.tv_nsec = (time.tv_nsec + 2 * MS) % (1000 * MS);
    return time;
}

/* Each case has a process of its own. */
static int run_cases(const struct test_case *cases, size_t count, char **argv)
{
    program = argv[0];
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < count; i++) {
        int wanted = !argv[1];

        for (char **name = argv + 1; *name; name++)
            wanted |= !strcmp(*name, cases[i].name);
        if (wanted) {
            printf("== %s\n", cases[i].name);
            reap(CHILD(cases[i].run()));
        }
    }
    return 0;
}
