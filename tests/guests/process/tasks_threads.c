/* The thread library, futexes, and what each thread has of signals and clocks. See tasks.h. */
#include "tasks.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/time.h>

enum { THREADS = 4, ROUNDS = 3000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static __thread long own = 5;
static long total, turn;

static long in_all_threads(long (*run)(long))
{
    struct thread *threads[THREADS];
    long sum = 0;

    for (int i = 0; i < THREADS; i++)
        threads[i] = start(run, i);
    for (int i = 0; i < THREADS; i++)
        sum += finish(threads[i]);
    return sum;
}

static _Atomic unsigned char byte;
static _Atomic unsigned short half;
static _Atomic long word, swapped;
static atomic_flag flag;

static long contend(long index)
{
    volatile double step = index + 1;
    double sum = 0;

    pthread_barrier_wait(&barrier);
    for (int i = 0; i < ROUNDS; i++) {
        byte++;
        half += 3;
        word += index;
        for (long old = swapped; !atomic_compare_exchange_weak(&swapped, &old, old + 1);)
            continue;
        while (atomic_flag_test_and_set(&flag))
            sched_yield();
        total++;
        atomic_flag_clear(&flag);
        own++;
        sum += step;
    }
    return own + (long)sum;
}

static void atomics(void)
{
    pthread_barrier_init(&barrier, NULL, THREADS);
    SHOW(in_all_threads(contend));
    printf("%d %d %ld %ld %ld %ld\n", byte, half, word, swapped, total, own);
}

static long take_turns(long index)
{
    long serial = 0;

    for (int i = 0; i < 30; i++) {
        pthread_mutex_lock(&mutex);
        while (turn % THREADS != index)
            pthread_cond_wait(&changed, &mutex);
        total = (total * 7 + index) % 1000003;
        turn++;
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&mutex);
        serial += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
    }
    return serial;
}

static long lock_briefly(long address)
{
    struct timespec deadline = soon(CLOCK_REALTIME);

    return pthread_mutex_timedlock((void *)address, &deadline) == ETIMEDOUT;
}

static void conditions(void)
{
    struct timespec deadline = soon(CLOCK_MONOTONIC);

    pthread_barrier_init(&barrier, NULL, THREADS);
    SHOW(in_all_threads(take_turns));
    SHOW(total);
    pthread_mutex_lock(&mutex);
    ERROR(pthread_cond_clockwait(&changed, &mutex, CLOCK_MONOTONIC, &deadline));
    SHOW(finish(start(lock_briefly, (long)&mutex)));
}

static void clean_up(void *text)
{
    puts(text);
}

static long be_cancelled(long spins)
{
    pthread_key_t key;

    pthread_key_create(&key, clean_up);
    pthread_setspecific(key, "destructor");
    pthread_cleanup_push(clean_up, "handler");
    if (spins)
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (word = 1; spins;)
        half++;
    pause();
    pthread_cleanup_pop(0);
    return 0;
}

static void cancellation(void)
{
    for (int spins = 0; spins < 2; spins++) {
        struct thread *thread = start(be_cancelled, spins);
        void *result;

        while (!atomic_exchange(&word, 0))
            usleep(100);
        pthread_cancel(thread->handle);
        pthread_join(thread->handle, &result);
        SHOW(result == PTHREAD_CANCELED);
    }
}

static long lock(long address)
{
    return pthread_mutex_lock((void *)address);
}

static pthread_mutex_t *special;

static long add_under_lock(long unused)
{
    for (int i = 0; i < 50; i++) {
        pthread_mutex_lock(special);

        long old = total;
        sched_yield();
        total = old + 1;
        pthread_mutex_unlock(special);
    }
    return 0;
}

static void check_robust(int protocol)
{
    pthread_mutexattr_t attributes;
    sem_t *locked = shared(sizeof *locked);

    special = shared(sizeof *special);
    sem_init(locked, 1, 0);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    ERROR(pthread_mutex_init(special, &attributes));
    in_all_threads(add_under_lock);
    SHOW(total);
    finish(start(lock, (long)special));
    ERROR(pthread_mutex_lock(special));
    pthread_mutex_consistent(special);
    SHOW(finish(start(lock_briefly, (long)special)));
    pthread_mutex_unlock(special);

    pid_t pid = CHILD(pthread_mutex_lock(special); sem_post(locked); sleep_forever(0));
    sem_wait(locked);
    ERROR(pthread_mutex_trylock(special));

    struct thread *waiter = start_asleep(lock, (long)special);
    kill(pid, SIGKILL);
    ERROR(finish(waiter));
    reap(pid);
    ERROR(pthread_mutex_lock(special));
    pthread_mutex_unlock(special);
    ERROR(pthread_mutex_lock(special));
}

static void robust(void)
{
    check_robust(PTHREAD_PRIO_NONE);
    check_robust(PTHREAD_PRIO_INHERIT);
}

static int first, second;

static long futex(int *address, int operation, int value, long limit, int *other, int last)
{
    return syscall(SYS_futex, address, operation, value, limit, other, last);
}

static long wait_for_bits(long bits)
{
    return futex(&first, FUTEX_WAIT_BITSET, 0, 0, NULL, bits);
}

static long wait_for_lock(long unused)
{
    long result = futex(&first, FUTEX_WAIT_REQUEUE_PI, 0, 0, &second, 0);

    if (result || (second & FUTEX_TID_MASK) != gettid())
        return -1;
    return futex(&second, FUTEX_UNLOCK_PI, 0, 0, NULL, 0);
}

static void futexes(void)
{
    struct thread *threads[5];

    for (int i = 0; i < 5; i++)
        threads[i] = start_asleep(wait_for_bits, 1 << i);
    SHOW(futex(&first, FUTEX_WAKE_BITSET, 9, 0, NULL, 4));
    SHOW(finish(threads[2]));
    SHOW(futex(&first, FUTEX_CMP_REQUEUE, 1, 2, &second, 1));
    SHOW(futex(&first, FUTEX_CMP_REQUEUE, 1, 2, &second, 0));
    SHOW(finish(threads[0]));
    SHOW(
        futex(&first, FUTEX_WAKE_OP, 1, 1, &second, FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 0)));
    SHOW(second);
    SHOW(futex(&second, FUTEX_WAKE, 9, 0, NULL, 0));
    SHOW(finish(threads[1]) + finish(threads[3]) + finish(threads[4]));
    SHOW(futex(&first, FUTEX_WAIT, 0, (long)&(struct timespec){0, MS}, NULL, 0));

    second = 0;
    SHOW(futex(&second, FUTEX_LOCK_PI, 0, 0, NULL, 0));
    SHOW(futex(&second, FUTEX_TRYLOCK_PI, 0, 0, NULL, 0));
    for (int i = 0; i < 2; i++)
        threads[i] = start_asleep(wait_for_lock, 0);
    SHOW(futex(&first, FUTEX_CMP_REQUEUE_PI, 1, 9, &second, 0));
    SHOW(futex(&second, FUTEX_UNLOCK_PI, 0, 0, NULL, 0));
    SHOW(finish(threads[0]) + finish(threads[1]) + second);
    SHOW(futex(&second, FUTEX_UNLOCK_PI, 0, 0, NULL, 0));

    /* A waiter that is stopped takes no wake-up from one that is not. */
    int *both = shared(sizeof *both);
    pid_t pids[2];
    for (int i = 0; i < 2; i++)
        await_state(pids[i] = CHILD(_exit(futex(both, FUTEX_WAIT, 0, 0, NULL, 0))), 'S');
    SHOW(futex(both, FUTEX_WAKE_PRIVATE, 1, 0, NULL, 0));
    kill(pids[0], SIGSTOP);
    await(pids[0], WUNTRACED);
    SHOW(futex(both, FUTEX_WAKE, 1, 0, NULL, 0));
    reap(pids[1]);
    kill(pids[0], SIGKILL);
    reap(pids[0]);
}

static long take_signal(long signal)
{
    sigset_t set = block(signal);
    siginfo_t info;

    /* Linux gives EINTR to a thread that was woken for a signal which another then took. */
    while (sigwaitinfo(&set, &info) < 0)
        continue;
    return info.si_value.sival_int;
}

static long suspend(long unused)
{
    sigset_t none;

    sigemptyset(&none);
    return sigsuspend(&none);
}

static long is_pending(long signal)
{
    sigset_t set;

    sigpending(&set);
    return sigismember(&set, signal);
}

static long read_signal(long file)
{
    struct signalfd_siginfo info;

    return read(file, &info, sizeof info) < 0 ? -1 : info.ssi_pid == getpid();
}

static void signals(void)
{
    sigset_t set = block(SIGUSR1);
    struct thread *thread = start_asleep(suspend, 0);

    handle(SIGUSR1, 0);
    kill(getpid(), SIGUSR1);
    SHOW(finish(thread));
    SHOW(catcher == thread->tid);
    SHOW(tgkill(getppid(), gettid(), 0));
    raise(SIGUSR1);
    SHOW(is_pending(SIGUSR1));
    SHOW(finish(start(is_pending, SIGUSR1)));

    int file = signalfd(-1, &set, 0);
    thread = start_asleep(read_signal, file);
    kill(getpid(), SIGUSR1);
    SHOW(finish(thread));
    SHOW(read_signal(file));
    thread = start_asleep(read_signal, file);
    pthread_kill(thread->handle, SIGUSR1);
    SHOW(finish(thread));

    block(SIGRTMIN);
    thread = start_asleep(take_signal, SIGRTMIN);

    struct thread *other = start_asleep(take_signal, SIGRTMIN);
    sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = 10});
    sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = 20});
    SHOW(finish(thread) + finish(other));
}

static long take_and_stay(long signal)
{
    word += take_signal(signal);
    return sleep_forever(0);
}

static void two_signal_waiters(void)
{
    block(SIGRTMIN);
    for (int i = 0; i < 2; i++)
        start_asleep(take_and_stay, SIGRTMIN);
    for (int i = 0; i < 2; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = 1});
    while (word < 2)
        usleep(200);
}

static long sleep_long(long unused)
{
    struct timespec left;
    long result = nanosleep(&(struct timespec){100}, &left);

    return left.tv_sec > 50 && left.tv_sec <= 100 ? result : 0;
}

static long poll_file(long file)
{
    return poll(&(struct pollfd){file, POLLIN}, 1, -1);
}

static void interruptions(void)
{
    static long (*const calls[])(long) = {read_byte, poll_file, sleep_long, wait_for_bits};

    for (int restarts = 0; restarts < 2; restarts++)
        for (size_t i = 0; i < COUNT(calls); i++) {
            int ends[2];

            pipe(ends);
            handle(SIGUSR1, restarts ? SA_RESTART : 0);
            first = caught[SIGUSR1] = 0;

            struct thread *thread = start_asleep(calls[i], ends[0]);
            pthread_kill(thread->handle, SIGUSR1);
            while (!caught[SIGUSR1])
                usleep(200);
            write(ends[1], "x", 1);
            first = 1;
            futex(&first, FUTEX_WAKE, 1, 0, NULL, 0);

            long result = finish(thread);
            printf("call %zu, restarts %d: %d\n", i, restarts, result < 0 && errno == EINTR);
        }
}

/* Keeps integers and floats live across calls that are deeper than any set of register windows. */
__attribute__((noinline)) static double descend(int depth, double value)
{
    if (!depth)
        return value;

    double below = descend(depth - 1, value + depth);
    return below + value * depth;
}

static void descend_in_handler(int signal)
{
    caught[signal] += descend(12, signal) > 0;
}

static long descend_until_told(long index)
{
    double expected = descend(20, index);
    long wrong = 0;

    for (volatile double value = index; !word;)
        wrong += descend(20, value) != expected;
    return wrong;
}

static void signal_storm(void)
{
    signal(SIGUSR1, descend_in_handler);

    struct thread *threads[] = {start(descend_until_told, 1), start(descend_until_told, 2)};
    for (int i = 0; i < 10; i++) {
        pthread_kill(threads[i % 2]->handle, SIGUSR1);
        while (caught[SIGUSR1] == i)
            usleep(10);
    }
    word = 1;
    SHOW(finish(threads[0]) + finish(threads[1]));
}

static void end_on_fault(int signal)
{
    word = 1;
    syscall(SYS_exit, 0);
}

static long write_forever(long address)
{
    for (;;)
        *(volatile char *)address = 1;
}

/* No core may go on using a mapping that another has changed. */
static void shootdowns(void)
{
    signal(SIGSEGV, end_on_fault);
    for (int unmaps = 0; unmaps < 2; unmaps++) {
        volatile char *page = mmap(NULL, 1, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        word = 0;

        struct thread *writer = start(write_forever, (long)page);
        while (!*page)
            usleep(10);
        reap(CHILD(*page = 2; usleep(100); _exit(*page)));
        *page = 0;
        while (!*page)
            usleep(10);
        SHOW(unmaps ? munmap((void *)page, 1) : mprotect((void *)page, 1, PROT_READ));
        finish(writer);
        SHOW(word);
    }
}

static long cpu_count(long tid)
{
    cpu_set_t set;

    return sched_getaffinity(tid, sizeof set, &set) ? -1 : CPU_COUNT(&set);
}

static void affinity(void)
{
    struct thread *thread = start_asleep(sleep_forever, 0);
    cpu_set_t all, one;
    int misplaced = 0;

    sched_getaffinity(0, sizeof all, &all);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &all)) {
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            misplaced += sched_setaffinity(0, sizeof one, &one) || sched_getcpu() != cpu;
        }
    SHOW(misplaced);
    SHOW(cpu_count(thread->tid) == CPU_COUNT(&all));
    SHOW(finish(start(cpu_count, 0)));
    reap(CHILD(SHOW(cpu_count(0))));
    ERROR(pthread_setaffinity_np(thread->handle, sizeof one, &one));
    SHOW(cpu_count(thread->tid));
    CPU_ZERO(&one);
    SHOW(sched_setaffinity(0, sizeof one, &one));
}

static int64_t read_ns(clockid_t clock)
{
    struct timespec time;

    return clock_gettime(clock, &time) ? -1 : time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static long spin_until_timer(long unused)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    timer_t timer;

    event._sigev_un._tid = gettid();
    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, MS / 2}}, NULL);
    while (!caught[SIGUSR1])
        continue;
    return catcher == gettid() && read_ns(CLOCK_THREAD_CPUTIME_ID) >= MS / 2;
}

static void post(union sigval value)
{
    sem_post(value.sival_ptr);
}

static void clocks(void)
{
    struct thread *sleeper = start_asleep(sleep_forever, 0);
    clockid_t clock;
    timer_t timer;
    sem_t fired;

    pthread_getcpuclockid(sleeper->handle, &clock);
    handle(SIGUSR1, 0);
    SHOW(finish(start(spin_until_timer, 0)));

    int64_t parts = read_ns(clock) + read_ns(CLOCK_THREAD_CPUTIME_ID);
    SHOW(read_ns(clock) > 0 && read_ns(CLOCK_PROCESS_CPUTIME_ID) - parts >= MS / 2);
    reap(CHILD(SHOW(read_ns(clock))));

    pid_t pid = CHILD(raise(SIGSTOP));
    await(pid, WUNTRACED);
    ERROR(clock_getcpuclockid(pid, &clock));
    SHOW(read_ns(clock) > 0);
    kill(pid, SIGKILL);
    reap(pid);
    SHOW(read_ns(clock));

    sem_init(&fired, 0, 0);
    SHOW(timer_create(CLOCK_MONOTONIC,
                      &(struct sigevent){.sigev_notify = SIGEV_THREAD,
                                         .sigev_notify_function = post,
                                         .sigev_value.sival_ptr = &fired},
                      &timer));
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, MS}}, NULL);
    SHOW(sem_wait(&fired));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(atomics),      CASE(conditions), CASE(cancellation),       CASE(robust),
        CASE(futexes),      CASE(signals),    CASE(two_signal_waiters), CASE(interruptions),
        CASE(signal_storm), CASE(shootdowns), CASE(affinity),           CASE(clocks),
    };

    return run_cases(cases, COUNT(cases), argv);
}
