/* Making processes, their memory, exec, waiting, and job control. See tasks.h. */
#include "tasks.h"

#include <dirent.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>

static char stack[1 << 16] __attribute__((aligned(16)));
static volatile int global;
static pid_t parent_tid, child_tid;

static int change_things(void *unused)
{
    global = 1;
    umask(077);
    dup2(1, 50);
    signal(SIGUSR1, SIG_IGN);
    return 3;
}

static int check_tid(void *unused)
{
    return child_tid == syscall(SYS_gettid);
}

static int exec_self(void *unused)
{
    return execl(program, program, "--exit", NULL);
}

static pid_t clone_with(int (*run)(void *), int flags)
{
    return clone(run, stack + sizeof stack, flags, NULL, &parent_tid, NULL, &child_tid);
}

static void clone_flags(void)
{
    static const int flags[] = {0, CLONE_VM, CLONE_FS, CLONE_FILES, CLONE_VM | CLONE_SIGHAND};

    for (size_t i = 0; i < COUNT(flags); i++) {
        global = 0;
        umask(022);
        reap(clone_with(change_things, flags[i] | SIGCHLD));
        printf("memory %d, umask %o, ", global, umask(0));
        printf("file %d, handler %d\n", !close(50), signal(SIGUSR1, SIG_DFL) == SIG_IGN);
    }
    SHOW(clone_with(check_tid, CLONE_SIGHAND));
    SHOW(clone_with(check_tid, CLONE_THREAD | CLONE_VM));

    pid_t pid = clone_with(check_tid, CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | SIGCHLD);
    reap(pid);
    SHOW(parent_tid == pid && !child_tid);
    child_tid = 1;
    reap(clone_with(check_tid, CLONE_VM | CLONE_CHILD_CLEARTID | SIGCHLD));
    SHOW(child_tid);

    handle(SIGUSR2, SA_RESTART);
    pid = clone_with(check_tid, SIGUSR2);
    reap(pid);
    await(pid, __WCLONE);
    SHOW(caught[SIGUSR2]);
    await(clone_with(check_tid, 0), __WALL);
    pid = clone_with(exec_self, SIGUSR2);
    await_state(pid, 'Z');
    reap(pid);
    reap(CHILD(clone_with(check_tid, CLONE_PARENT | SIGCHLD); reap(-1)));
    reap(-1);
}

static void forks(void)
{
    pid_t parent = getpid(), pid;

    block(SIGUSR1);
    raise(SIGUSR1);
    alarm(1000);
    reap(CHILD(sigset_t set; sigpending(&set); SHOW(sigismember(&set, SIGUSR1));
               sigprocmask(0, NULL, &set); SHOW(sigismember(&set, SIGUSR1)); SHOW(alarm(0));
               SHOW(getppid() == parent); SHOW(getpid() == gettid())));
    if (!(pid = vfork())) {
        usleep(1000);
        global = 7;
        _exit(4);
    }
    SHOW(global);
    reap(pid);
    start_asleep(sleep_forever, 0);
    reap(CHILD(SHOW(!!strstr(read_proc(getpid(), "status"), "Threads:\t1\n"))));
}

static void spawning(void)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    char *arguments[] = {program, "--describe", NULL};
    pid_t pid;

    ERROR(posix_spawn(&pid, "missing", NULL, NULL, arguments, environ));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, 1, 50);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    handle(SIGUSR1, 0);
    signal(SIGUSR2, SIG_IGN);
    dup3(1, 51, O_CLOEXEC);
    posix_spawn(&pid, program, &actions, &attributes, arguments, environ);
    reap(pid);
    reap(-1);
}

static int describe(void)
{
    SHOW(getpid() == gettid());
    SHOW(getsid(0) == getpid());
    SHOW(fcntl(50, F_GETFD));
    SHOW(fcntl(51, F_GETFD));
    SHOW(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
    SHOW(signal(SIGUSR2, SIG_DFL) == SIG_IGN);
    SHOW(!!strstr(read_proc(getpid(), "status"), "Threads:\t1\n"));
    printf("%s", read_proc(getpid(), "comm"));
    return 6;
}

static void copy_on_write(void)
{
    enum { HUGE = 2 << 20, SIZE = 3 * HUGE };
    long page = getpagesize();
    char *own = mmap(NULL, SIZE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *both = shared(4 * page);
    int go[2], file = open("mapped", O_RDWR | O_CREAT, 0600);

    madvise(own, SIZE, MADV_HUGEPAGE);
    for (long at = 0; at < SIZE; at += page)
        own[at] = 1;
    write(file, "ab", 2);

    char *private = mmap(NULL, page, RW, MAP_PRIVATE, file, 0);
    private[0] = both[0] = 1;
    pipe(go);

    pid_t pid = CHILD(read(go[0], own + HUGE + 1, 1); SHOW(own[HUGE]); SHOW(private[0]);
                      SHOW(both[page]); own[HUGE + page] = both[0] = both[2 * page] = 3;
                      reap(CHILD(own[HUGE + page]++; both[3 * page] = 4; munmap(own, SIZE)));
                      mprotect(own, SIZE, PROT_READ); mprotect(own, SIZE, RW); own[0] = 5;
                      madvise(own + 2 * HUGE, page, MADV_DONTNEED); SHOW(own[HUGE + page]));
    own[HUGE] = private[0] = both[page] = 2;
    write(go[1], "x", 1);
    reap(pid);
    printf("%d %d %d %d %d\n", own[0], own[HUGE], own[HUGE + 1], own[HUGE + page], own[2 * HUGE]);
    printf("%d %d %d\n", both[0], both[2 * page], both[3 * page]);

    SHOW(madvise(own, page, MADV_DONTFORK));
    SHOW(madvise(own + page, page, MADV_WIPEONFORK));
    SHOW(madvise(both, page, MADV_WIPEONFORK));
    reap(CHILD(SHOW(msync(own, page, MS_ASYNC)); SHOW(own[page]); SHOW(own[2 * page]);
               own[page] = 9; reap(CHILD(SHOW(own[page])))));
    SHOW(madvise(own, page, MADV_DOFORK));
    SHOW(madvise(own + page, page, MADV_KEEPONFORK));
    reap(CHILD(SHOW(own[0] + own[page])));
}

static int one(void)
{
    return 1;
}

static int two(void)
{
    return 2;
}

static long call(long code)
{
    return ((int (*)(void))code)();
}

static long load_and_call(char *code, int (*function)(void))
{
    memcpy(code, function, 32);
    __builtin___clear_cache(code, code + 32);
    return call((long)code);
}

/* Processes have different code at one address, unless they share the page. */
static void changing_code(void)
{
    for (int shares = 0; shares < 2; shares++) {
        int flags = MAP_ANONYMOUS | (shares ? MAP_SHARED : MAP_PRIVATE);
        char *code = mmap(NULL, 1, RW | PROT_EXEC, flags, -1, 0);

        SHOW(load_and_call(code, one));
        reap(CHILD(SHOW(call((long)code)); SHOW(load_and_call(code, two))));
        SHOW(call((long)code));
        SHOW(finish(start(call, (long)code)));
        SHOW(load_and_call(code, shares ? one : two));
        SHOW(finish(start(call, (long)code)));
    }
}

static void shared_memory(void)
{
    long page = getpagesize();
    char *both = shared(2 * page), *elsewhere = shared(2 * page);
    int file = memfd_create("memory", 0);

    reap(CHILD(mremap(both, 2 * page, 2 * page, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere);
               elsewhere[0] = elsewhere[page] = 1));
    printf("%d %d %d\n", both[0], both[page], elsewhere[0]);
    reap(CHILD(madvise(both, page, MADV_DONTNEED); madvise(both + page, page, MADV_REMOVE)));
    printf("%d %d\n", both[0], both[page]);
    ftruncate(file, page);
    both = mmap(NULL, page, RW, MAP_SHARED, file, 0);
    SHOW(*both);
    reap(CHILD(*(char *)mmap(NULL, page, RW, MAP_SHARED, file, 0) = 3));
    SHOW(*both);
    reap(CHILD(pwrite(file, "\4", 1, 0)));
    SHOW(*both);

    char *heap = sbrk(page);
    *heap = 5;
    reap(CHILD(sbrk(-page); sbrk(4 * page); heap[0] = heap[3 * page] = 6));
    SHOW(*heap + ((char *)sbrk(0) == heap + page));
}

static long exec_in_thread(long after_leader)
{
    if (after_leader)
        await_state(getpid(), 'Z');
    return execl(program, program, "--describe", NULL);
}

static long outlive_leader(long unused)
{
    await_state(getpid(), 'Z');
    SHOW(kill(getpid(), 0));
    SHOW(!!strstr(read_proc(getpid(), "status"), "Threads:\t2\n"));
    reap(CHILD(_exit(2)));
    handle(SIGUSR1, 0);
    kill(getpid(), SIGUSR1);
    SHOW(catcher == gettid());
    return 0;
}

static long exit_with(long status)
{
    _exit(status);
}

static long kill_own_process(long signal)
{
    kill(getpid(), signal);
    _exit(1);
}

static void endings(void)
{
    reap(CHILD(start(sleep_forever, 0); finish(start(exec_in_thread, 0))));
    reap(CHILD(start(exec_in_thread, 1); syscall(SYS_exit, 0)));
    reap(CHILD(start(outlive_leader, 0); syscall(SYS_exit, 0)));
    reap(CHILD(start(exit_with, 9); sleep_forever(0)));
    reap(CHILD(finish(start(kill_own_process, SIGTERM))));
    reap(CHILD(finish(start(kill_own_process, SIGKILL))));

    pid_t pid = CHILD(sleep_forever(0));
    await_state(pid, 'S'); /* glibc 2.41's fork() blocks signals for a moment */
    kill(pid, SIGTERM);
    kill(pid, SIGHUP);
    kill(pid, SIGKILL);
    reap(pid);
    /* A fatal signal ends even the wait of a vfork. */
    reap(CHILD(int ends[2]; pipe(ends); if (!vfork()) {
        close(ends[1]);
        kill(getppid(), SIGTERM);
        _exit(read_byte(ends[0]));
    }));
}

static void show_info(const siginfo_t *info, pid_t pid)
{
    printf("%s, code %d, pid %d, uid %d, ", sigabbrev_np(info->si_signo), info->si_code,
           info->si_pid == pid, info->si_uid == getuid());
    if (info->si_code == CLD_EXITED)
        printf("%d\n", info->si_status);
    else
        puts(sigabbrev_np(info->si_status));
}

static void burn(void)
{
    for (struct timespec used = {0}; used.tv_nsec < MS / 4;)
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
}

static long reap_in_thread(long pid)
{
    SHOW(waitpid(pid, NULL, __WNOTHREAD));
    return waitpid(pid, NULL, 0) == pid;
}

static void waiting(void)
{
    static const int signals[] = {SIGSTOP, SIGCONT, SIGUSR1};
    sigset_t set = block(SIGCHLD);
    struct rusage usage;
    siginfo_t info;
    pid_t pid = CHILD(sleep_forever(0));

    SHOW(waitpid(pid, NULL, WNOHANG));
    SHOW(waitid(P_ALL, 0, &info, WEXITED | WNOHANG) + info.si_pid);
    SHOW(waitid(P_ALL, 0, &info, WNOHANG));
    SHOW(waitpid(getpid(), NULL, 0));
    for (size_t i = 0; i < COUNT(signals); i++) {
        kill(pid, signals[i]);
        sigwaitinfo(&set, &info);
        show_info(&info, pid);
        SHOW(waitid(P_PID, pid, &info, WEXITED | WSTOPPED | WCONTINUED | WNOWAIT));
        show_info(&info, pid);
        await(0, WUNTRACED | WCONTINUED);
        SHOW(waitpid(-1, NULL, WUNTRACED | WCONTINUED | WNOHANG));
    }
    pid = CHILD(reap(CHILD(burn())); _exit(300));
    SHOW(waitid(P_PGID, getpgrp(), &info, WEXITED | WNOWAIT));
    show_info(&info, pid);
    SHOW(kill(pid, SIGKILL));
    SHOW(wait4(pid, NULL, 0, &usage) == pid);
    SHOW(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec >= 240 && usage.ru_maxrss > 0);
    getrusage(RUSAGE_CHILDREN, &usage);
    SHOW(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec >= 240 && usage.ru_minflt > 0);
    SHOW(kill(pid, 0));
    SHOW(finish(start(reap_in_thread, CHILD(usleep(1000)))));
    signal(SIGCHLD, SIG_IGN);
    reap(CHILD(usleep(1000)));
    handle(SIGCHLD, SA_NOCLDWAIT);
    reap(CHILD(usleep(1000)));
    SHOW(sigwaitinfo(&set, NULL) == SIGCHLD);
    handle(SIGCHLD, SA_NOCLDSTOP);
    await(pid = CHILD(raise(SIGSTOP)), WUNTRACED);
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0}));
    kill(pid, SIGKILL);
    reap(pid);
}

static void await_parents_death(_Atomic int *ready)
{
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    *ready = 1;
    sleep_forever(0);
}

static long fork_and_end(long unused)
{
    _Atomic int *ready = shared(sizeof *ready);
    pid_t pid = CHILD(await_parents_death(ready));

    while (!*ready)
        usleep(200);
    return pid;
}

static void orphans(void)
{
    pid_t self = getpid();

    SHOW(prctl(PR_SET_CHILD_SUBREAPER, 1));
    reap(CHILD(CHILD(while (getppid() != self) usleep(200); _exit(5))));
    reap(-1);
    reap(CHILD(await_state(CHILD(_exit(6)), 'Z')));
    reap(-1);
    reap(CHILD(fork_and_end(0)));
    reap(-1);
    /* The parent whose death counts is the thread. */
    reap(finish(start(fork_and_end, 0)));
    /* A process group that is orphaned with a stopped member is hung up on. */
    reap(CHILD(setsid(); await(CHILD(setpgid(0, 0); raise(SIGSTOP)), WUNTRACED)));
    reap(-1);
    /* No shell could continue this one, so the terminal's signals do not stop it. */
    await(CHILD(setsid(); raise(SIGTSTP)), WUNTRACED);
}

static void groups(void)
{
    SHOW(setsid() == getpid());
    SHOW(setsid());
    SHOW(setpgid(0, 0));

    pid_t first = CHILD(sleep_forever(0)), second = CHILD(sleep_forever(0));
    SHOW(setpgid(second, first));
    SHOW(setpgid(first, 0));
    SHOW(setpgid(second, first));
    SHOW(getpgid(second) == first && getsid(second) == getpid());
    SHOW(kill(-first, SIGTSTP));
    await(-first, WUNTRACED);
    await(-first, WUNTRACED);
    SHOW(waitpid(0, NULL, WNOHANG));
    SHOW(kill(-first, SIGTERM));
    usleep(1000);
    SHOW(waitpid(-first, NULL, WNOHANG));
    SHOW(kill(-first, SIGCONT));
    reap(-first);
    reap(-first);
    SHOW(kill(-first, 0));
}

static long count_up(long address)
{
    for (;; usleep(100))
        ++*(_Atomic int *)address;
}

static void stopping(void)
{
    _Atomic int *counter = shared(sizeof *counter);
    int ends[2];

    pipe(ends);

    pid_t pid = CHILD(start_asleep(read_byte, ends[0]); count_up((long)counter));
    while (!*counter)
        usleep(200);

    pid_t other = CHILD(_exit(read_byte(ends[0])));
    await_state(other, 'S');
    kill(pid, SIGSTOP);
    await(pid, WUNTRACED);
    await_state(pid, 'T');

    int before = *counter;
    /* The reader that is stopped was first in line. */
    write(ends[1], "x", 1);
    reap(other);
    SHOW(*counter - before);
    kill(pid, SIGCONT);
    while (*counter == before)
        usleep(200);
    kill(pid, SIGKILL);
    reap(pid);
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;

    for (struct dirent *entry; folder && (entry = readdir(folder));)
        count += *entry->d_name != '.';
    return count;
}

static void proc(void)
{
    struct thread *thread = start_asleep(sleep_forever, 0);
    char name[64], link[64] = "";

    SHOW(count_entries("/proc/self/task"));
    ERROR(pthread_setname_np(thread->handle, "worker"));
    ERROR(pthread_getname_np(thread->handle, name, sizeof name));
    printf("%s %s", name, read_proc(getpid(), "comm"));
    snprintf(name, sizeof name, "task/%d/stat", thread->tid);
    SHOW(!!strstr(read_proc(getpid(), name), "(worker) S"));
    snprintf(name, sizeof name, "%d/task/%d", getpid(), gettid());
    readlink("/proc/thread-self", link, sizeof link);
    SHOW(strcmp(name, link));
    SHOW(readlink("/proc/self", link, sizeof link) > 0 && atoi(link) == getpid());

    pid_t pid = CHILD(dup2(1, 50); raise(SIGSTOP));
    await(pid, WUNTRACED);
    SHOW(strcmp(read_proc(pid, "cmdline"), program));
    snprintf(name, sizeof name, "PPid:\t%d\n", getpid());
    SHOW(!!strstr(read_proc(pid, "status"), name));
    snprintf(name, sizeof name, "/proc/%d/fd/50", pid);
    SHOW(readlink(name, link, sizeof link) > 0);
    kill(pid, SIGKILL);
    await_state(pid, 'Z');
    SHOW(strlen(read_proc(pid, "cmdline")));
    reap(pid);
    snprintf(name, sizeof name, "/proc/%d", pid);
    SHOW(access(name, F_OK));
}

/* Linux for SPARC has long had no clone3. */
static void clone3_calls(void)
{
    enum { CLONE3 = 435, FLAGS = 0, PIDFD, EXIT_SIGNAL = 4, STACK };
    uint64_t words[12] = {[FLAGS] = CLONE_PIDFD | UINT64_C(1) << 32, [EXIT_SIGNAL] = SIGCHLD};
    siginfo_t info;
    int pidfd;

    words[PIDFD] = (uintptr_t)&pidfd;
    handle(SIGUSR1, 0);

    pid_t pid = syscall(CLONE3, words, sizeof words);
    if (!pid)
        _exit(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
    SHOW(fcntl(pidfd, F_GETFD));
    SHOW(waitid(P_PIDFD, pidfd, &info, WEXITED));
    show_info(&info, pid);
    SHOW(syscall(CLONE3, words, 8));
    SHOW(syscall(CLONE3, NULL, 64));
    words[STACK] = 4096;
    SHOW(syscall(CLONE3, words, 64));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(clone_flags),   CASE(forks),         CASE(spawning), CASE(copy_on_write),
        CASE(changing_code), CASE(shared_memory), CASE(endings),  CASE(waiting),
        CASE(orphans),       CASE(groups),        CASE(stopping), CASE(proc),
        CASE(clone3_calls),
    };

    if (argc > 1 && *argv[1] == '-')
        return strcmp(argv[1], "--exit") ? describe() : 8;
    return run_cases(cases, COUNT(cases), argv);
}
