/*
 * Uses one family of system calls and prints what it finds. Nothing printed depends on the
 * machine, so a run on real Linux gives the expected output.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define SHOW(expression) (errno = 0, show(#expression, (long)(expression)))
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static long page;
static sigjmp_buf escape;
static volatile int caught, caught_code, caught_value;
static char *volatile caught_address;

static void show(const char *text, long value)
{
    printf("%s = %ld %s\n", text, value, value == -1 ? strerror(errno) : "");
}

static void note(int number, siginfo_t *info, void *context)
{
    (void)context;
    caught = number;
    caught_code = info->si_code;
    caught_value = info->si_value.sival_int;
    caught_address = info->si_addr;
}

static void note_and_escape(int number, siginfo_t *info, void *context)
{
    note(number, info, context);
    siglongjmp(escape, 1);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

/* 0, or the signal and its code. */
static int try_write(volatile char *address)
{
    handle(SIGSEGV, note_and_escape, 0);
    handle(SIGBUS, note_and_escape, 0);
    if (sigsetjmp(escape, 1))
        return caught_address == address ? caught * 100 + caught_code : -2;
    *address = 1;
    return 0;
}

static void files(void)
{
    char text[64] = "";
    struct stat status, other;
    int file = open("a", O_RDWR | O_CREAT | O_EXCL, 0666);

    SHOW(file);
    SHOW(open("a", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(writev(file, (struct iovec[]){{"hello ", 6}, {"", 0}, {"world", 5}}, 3));
    SHOW(pread(file, text, 5, 6));
    SHOW(strcmp(text, "world"));
    SHOW(read(file, text, 5));
    SHOW(pread(file, (void *)page, 5, 0));
    SHOW(dup2(file, 9));
    SHOW(fcntl(9, F_DUPFD_CLOEXEC, 20));
    SHOW(fcntl(20, F_GETFD));
    SHOW(lseek(9, 2, SEEK_SET));
    SHOW(lseek(file, 0, SEEK_CUR));
    SHOW(close(20));
    SHOW(close(20));
    umask(027);
    SHOW(mkdir("d", 0777));
    SHOW(stat("d", &status));
    SHOW(status.st_mode & 0777);
    umask(0);
    SHOW(mkdir("e", 0777));
    SHOW(stat("e", &status));
    SHOW(status.st_mode & 0777);
    SHOW(link("a", "d/b"));
    SHOW(symlink("b", "d/c"));
    SHOW(rename("d/c", "d/link"));
    SHOW(chdir("d"));
    SHOW(stat("link", &status));
    SHOW(fstat(file, &other));
    SHOW(status.st_ino == other.st_ino && status.st_dev == other.st_dev);
    SHOW(status.st_nlink);
    SHOW(status.st_size);
    SHOW(lstat("link", &other));
    SHOW(S_ISLNK(other.st_mode));
    SHOW(other.st_ino != status.st_ino);
    SHOW(readlink("link", text, sizeof text));
    SHOW(futimens(file, (struct timespec[]){{5, 6}, {7, 8}}));
    SHOW(fchmod(file, 0604));
    SHOW(stat("b", &status));
    SHOW(status.st_mtim.tv_sec);
    SHOW(status.st_mtim.tv_nsec);
    SHOW(status.st_mode & 0777);
    SHOW(sendfile(creat("copy", 0600), file, &(off_t){6}, 100));
    SHOW(truncate("copy", 2));
    SHOW(stat("copy", &status));
    SHOW(status.st_size);
    SHOW(fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}));

    struct dirent **names;
    for (int i = 0, count = scandir(".", &names, NULL, alphasort); i < count; i++)
        puts(names[i]->d_name);
    SHOW(stat("/dev/null", &other) == 0 && other.st_dev != status.st_dev);
    SHOW(rmdir("../d"));
    SHOW(access("missing", F_OK));
    SHOW(read(open("/dev/zero", O_RDONLY), text, 9));
    SHOW(text[0]);
    SHOW(read(open("/dev/fd/9", O_RDONLY), text, 5));
    SHOW(text[4]);
    SHOW(read(open("/proc/self/comm", O_RDONLY), text, sizeof text));
    SHOW(strcmp(realpath("/proc/self/exe", NULL), realpath((char *)getauxval(AT_EXECFN), NULL)));
}

static void memory(void)
{
    char *area = mmap(NULL, 4 * page, READ_WRITE, ANONYMOUS, -1, 0);

    memset(area, 7, 4 * page);
    SHOW(mprotect(area + page, page, PROT_NONE));
    SHOW(try_write(area + page));
    SHOW(mprotect(area + page, page, READ_WRITE));
    SHOW(area[page]);
    SHOW(munmap(area + 3 * page, page));
    SHOW(try_write(area + 3 * page));
    SHOW(mprotect(area, 4 * page, READ_WRITE));
    SHOW(madvise(area, page, MADV_DONTNEED));
    SHOW(area[0]);
    SHOW(area[page]);
    SHOW(mmap(area + 3 * page, page, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0) == area);
    SHOW(3 * page);
    SHOW(mmap(area, page, PROT_READ, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
    SHOW(mremap(area, 3 * page, 9 * page, 0));

    char *moved = mremap(area, 3 * page, 900 * page, MREMAP_MAYMOVE);
    SHOW(moved[2 * page]);
    SHOW(moved[899 * page]);
    SHOW(try_write(area));
    SHOW(munmap(moved + 1, page));

    size_t vast = (size_t)1 << (sizeof(long) == 8 ? 38 : 28);
    area = mmap(NULL, vast, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    SHOW(mprotect(area + vast / 2, page, READ_WRITE));
    SHOW(try_write(area + vast / 2));
    SHOW(munmap(area, vast));

    char *end = sbrk(0);
    SHOW(brk(end + 9 * page));
    SHOW(try_write(end + 8 * page));
    SHOW(brk(end));
    SHOW(try_write(end + 8 * page));
}

static void mappings(void)
{
    int file = open("m", O_RDWR | O_CREAT, 0600);
    char text[8] = "";

    SHOW(ftruncate(file, page + 8));
    SHOW(pwrite(file, "abc", 3, 0));

    char *one = mmap(NULL, 3 * page, READ_WRITE, MAP_SHARED, file, 0);
    char *two = mmap(NULL, page, PROT_READ, MAP_SHARED, file, page);
    char *own = mmap(NULL, page, READ_WRITE, MAP_PRIVATE, file, 0);
    own[0] = 'P';
    one[1] = 'S';
    one[page] = 'T';
    SHOW(printf("%s %s %s\n", one, two, own));
    SHOW(pread(file, text, 3, 0));
    SHOW(puts(text));
    SHOW(pwrite(file, "W", 1, page + 1));
    SHOW(puts(two));
    SHOW(try_write(one + 2 * page));
    SHOW(mmap(NULL, page, READ_WRITE, MAP_SHARED, open("m", O_RDONLY), 0));
    one[2] = 'U';
    SHOW(munmap(one, 3 * page));
    SHOW(munmap(two, page));
    SHOW(pread(file, text, 3, 0));
    SHOW(puts(text));

    /* The test reads this from the file, after the exit. */
    one = mmap(NULL, page, READ_WRITE, MAP_SHARED, open("m", O_RDWR | O_APPEND), 0);
    munmap(own, page);
    one[0] = 'X';
}

static int recurse(int depth)
{
    volatile char frame[1000] = {1};

    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void signals(void)
{
    static char alternate[1 << 16];
    sigset_t set, pending;

    handle(SIGUSR1, note, 0);
    SHOW(raise(SIGUSR1));
    SHOW(caught == SIGUSR1);
    SHOW(caught_code);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGRTMIN);
    caught = 0;
    SHOW(sigprocmask(SIG_BLOCK, &set, NULL));
    SHOW(kill(getpid(), SIGUSR1));
    SHOW(caught);
    SHOW(sigpending(&pending));
    SHOW(sigismember(&pending, SIGUSR1));
    sigemptyset(&pending);
    SHOW(sigsuspend(&pending));
    SHOW(sigprocmask(SIG_BLOCK, NULL, &pending));
    SHOW(sigismember(&pending, SIGUSR1));
    for (int i = 1; i <= 2; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i});
    for (int i = 0; i < 3; i++) {
        siginfo_t info = {0};

        SHOW(sigtimedwait(&set, &info, &(struct timespec){0, 1000}));
        SHOW(info.si_value.sival_int);
    }

    int ends[2];
    handle(SIGPIPE, note, SA_RESETHAND);
    SHOW(pipe(ends));
    SHOW(close(ends[0]));
    SHOW(write(ends[1], "x", 1));
    SHOW(caught);
    SHOW(signal(SIGPIPE, SIG_IGN) == SIG_DFL);

    handle(SIGSEGV, note_and_escape, SA_ONSTACK);
    SHOW(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL));
    SHOW(setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20}));
    if (!sigsetjmp(escape, 1))
        recurse(0);
    SHOW(caught);
}

static int wake_ends[2];

static void wake(int number, siginfo_t *info, void *context)
{
    note(number, info, context);
    caught_value = (int)write(wake_ends[1], "w", 1);
}

static long milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void timers(void)
{
    struct itimerval soon = {.it_value = {0, 2000}};
    struct timespec left;
    long start = milliseconds();
    char byte;

    SHOW(usleep(20000));
    SHOW(milliseconds() - start >= 20);
    handle(SIGALRM, note, 0);
    SHOW(alarm(100));
    SHOW(alarm(0));
    soon.it_value.tv_usec = 100000;
    SHOW(setitimer(ITIMER_REAL, &soon, NULL));
    SHOW(nanosleep(&(struct timespec){50, 0}, &left));
    SHOW(left.tv_sec > 40 && left.tv_sec < 50);
    handle(SIGALRM, wake, SA_RESTART);
    SHOW(pipe(wake_ends));
    SHOW(setitimer(ITIMER_REAL, &soon, NULL));
    SHOW(read(wake_ends[0], &byte, 1));

    /* The handler interrupts arithmetic, which must not notice. */
    double half = 0;
    long rounds = 0;
    soon.it_value.tv_usec = 500;
    handle(SIGPROF, note, 0);
    setitimer(ITIMER_PROF, &soon, NULL);
    for (; caught != SIGPROF; rounds++)
        half += 0.5;
    SHOW(half * 2 == rounds);

    timer_t timer;
    struct sigevent event = {.sigev_signo = SIGUSR2, .sigev_value.sival_int = 42};
    handle(SIGUSR2, note, 0);
    SHOW(timer_create(CLOCK_MONOTONIC, &event, &timer));
    SHOW(timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, 100000000}}, NULL));
    SHOW(pause());
    SHOW(caught_value);
    SHOW(timer_delete(timer));
}

static void waiting(void)
{
    int ends[2], pair[2], epoll = epoll_create1(0), counter = eventfd(3, 0);
    struct epoll_event event = {EPOLLIN, {.u64 = 77}};
    unsigned long long value;
    fd_set set;

    SHOW(pipe2(ends, O_NONBLOCK));
    SHOW(read(ends[0], &value, 1));

    struct pollfd list[] = {{ends[0], POLLIN, 0}, {ends[1], POLLOUT, 0}, {99, POLLIN, 0}};
    SHOW(poll(list, 1, 1));
    SHOW(poll(list, 3, -1));
    SHOW(list[0].revents);
    SHOW(list[1].revents);
    SHOW(list[2].revents);
    SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event));
    SHOW(epoll_wait(epoll, &event, 1, 1));
    SHOW(write(ends[1], "ab", 2));
    SHOW(epoll_wait(epoll, &event, 1, -1));
    SHOW((long)event.data.u64);
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    FD_SET(counter, &set);
    SHOW(read(counter, &value, 8));
    SHOW((long)value);
    SHOW(select(20, &set, NULL, NULL, NULL));
    SHOW(FD_ISSET(counter, &set));
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    SHOW(send(pair[0], "abc", 3, 0));
    SHOW(recv(pair[1], &value, 8, 0));
    SHOW(recv(pair[1], &value, 8, MSG_DONTWAIT));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } families[] = {{"files", files},     {"memory", memory}, {"mappings", mappings},
                    {"signals", signals}, {"timers", timers}, {"waiting", waiting}};

    page = sysconf(_SC_PAGESIZE);
    puts(argv[argc - 1]);
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (!strcmp(argv[argc - 1], families[i].name)) {
            families[i].run();
            return 0;
        }
    return 2;
}
