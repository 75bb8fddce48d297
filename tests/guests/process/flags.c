/*
 * Prints a line for each use of a system call: what it gave, or its errno. Run it in an empty
 * folder, with the name of a family. The lines are the same on each architecture.
 *
 * Left out, since kernels from 5.15 on, users or file systems differ there: O_DIRECT, O_TMPFILE and
 * RWF_NOWAIT on files; RWF_NOWAIT on pipes; RWF_NOAPPEND; RENAME_EXCHANGE; fallocate's modes;
 * MAP_HUGETLB; MADV_HUGEPAGE and MADV_MERGEABLE; mlockall with MCL_CURRENT; RLIMIT_MEMLOCK; raising
 * a hard limit or a priority; real-time policies; PR_SET_VMA; the overruns of timers; fchmodat2.
 */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#undef _TIME_BITS /* Debian 13 sets it on PowerPC, but SYS_ppoll and SYS_futex take 32-bit times \
                   */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { ODD = 1 << 29, CLOSED = 900, NO_PROCESS = 0x7ffffff0, RW = PROT_READ | PROT_WRITE };
enum { OWN = MAP_PRIVATE | MAP_ANONYMOUS };

static long page;
static char text[64];
static volatile int caught[NSIG];

static void show(const char *what, long result)
{
    if (result == -1)
        printf("%s: %s\n", what, strerrorname_np(errno));
    else
        printf("%s: %ld\n", what, result);
}

#define SHOW(call) show(#call, (long)(call))
/* For a result that is an address or a descriptor. */
#define TRY(call) show(#call, (long)(call) == -1 ? -1 : 0)
#define TEXT(call) (memset(text, 0, sizeof text), SHOW(call), printf("  \"%s\"\n", text))
#define VECTOR(string) (&(struct iovec){string, sizeof string - 1})
#define INTO (&(struct iovec){text, sizeof text - 1})

static void count_signal(int signal)
{
    caught[signal]++;
}

static int file_of(const char *name, const char *contents)
{
    int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);

    if (pwrite(file, contents, strlen(contents), 0) < 0)
        exit(1);
    return file;
}

static char *map(long pages, int rights, int flags, int file)
{
    return mmap(NULL, pages * page, rights, flags, file, 0);
}

/* A digit for each page, after a 9: 1 if it is in memory. */
static long resident(char *start, int pages)
{
    unsigned char bytes[8];
    long digits = 9;

    if (mincore(start, pages * page, bytes))
        return -1;
    for (int i = 0; i < pages; i++)
        digits = digits * 10 + (bytes[i] & 1);
    return digits;
}

static int set_limit(int resource, rlim_t soft)
{
    struct rlimit limit;

    getrlimit(resource, &limit);
    limit.rlim_cur = soft < limit.rlim_max ? soft : limit.rlim_max;
    return setrlimit(resource, &limit);
}

static void transfers(void)
{
    int file = file_of("a", "AAAA"), other = file_of("b", ""), ends[2], pair[2];
    int appending = open("b", O_WRONLY | O_APPEND), folder = open(".", O_RDONLY);
    struct iovec two[] = {*VECTOR("ab"), *VECTOR("cd")}, huge[] = {*VECTOR("a"), {text, -1}};
    off_t from = 0, to = 2, negative = -5;

    SHOW(pwritev2(file, VECTOR("B"), 1, 0, RWF_APPEND));
    SHOW(pwritev2(file, VECTOR("C"), 1, -1, RWF_APPEND | RWF_DSYNC));
    SHOW(lseek(file, 0, SEEK_CUR));
    SHOW(pwritev2(file, VECTOR("D"), 1, 1, RWF_SYNC));
    SHOW(pwritev2(file, VECTOR("E"), 1, 0, ODD));
    SHOW(pwritev2(file, VECTOR("E"), 1, -2, 0));
    SHOW(pwritev(file, VECTOR("E"), 1, -1));
    TEXT(preadv2(file, INTO, 1, 0, RWF_HIPRI));
    SHOW(preadv2(file, INTO, 1, 0, ODD));
    SHOW(preadv(file, INTO, 1, -1));
    SHOW(writev(other, huge, 2));
    SHOW(lseek(other, 0, SEEK_END));
    SHOW(lseek(other, 0, 77));
    SHOW(read(folder, text, 1));

    SHOW(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    SHOW(writev(pair[0], two, 2));
    TEXT(recv(pair[1], text, 2, MSG_PEEK));
    TEXT(recv(pair[1], text, 3, MSG_TRUNC));
    SHOW(recv(pair[1], text, 3, MSG_DONTWAIT));
    SHOW(preadv2(pair[1], INTO, 1, -1, RWF_NOWAIT));
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    SHOW(shutdown(pair[0], 7));
    SHOW(shutdown(pair[0], SHUT_WR));
    SHOW(recv(pair[1], text, 1, MSG_WAITALL));
    signal(SIGPIPE, count_signal);
    SHOW(send(pair[0], "x", 1, MSG_NOSIGNAL));
    SHOW(caught[SIGPIPE]);
    SHOW(send(pair[0], "x", 1, 0));
    SHOW(caught[SIGPIPE]);
    SHOW(send(file, "x", 1, 0));
    SHOW(socketpair(AF_UNIX, SOCK_STREAM | ODD, 0, pair));
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 6, pair));

    SHOW(pipe(ends));
    SHOW(pwrite(ends[1], "x", 1, 0));
    SHOW(copy_file_range(file, &from, other, NULL, 3, 1));
    SHOW(copy_file_range(file, &from, ends[1], NULL, 3, 0));
    SHOW(copy_file_range(file, &from, appending, NULL, 3, 0));
    SHOW(copy_file_range(folder, NULL, other, NULL, 3, 0));
    SHOW(copy_file_range(file, &from, file, &to, 3, 0));
    SHOW(copy_file_range(file, &from, other, &to, 3, 0));
    SHOW(from * 10 + to);
    SHOW(sendfile(appending, file, &from, 1));
    SHOW(sendfile(ends[1], file, &negative, 1));
    SHOW(sendfile(ends[1], file, &from, 2));

    SHOW(posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM));
    SHOW(posix_fadvise(file, 0, 0, 77) == EINVAL);
    SHOW(posix_fadvise(ends[0], 0, 0, POSIX_FADV_RANDOM) == ESPIPE);
    SHOW(posix_fadvise(CLOSED, 0, 0, POSIX_FADV_RANDOM) == EBADF);
    SHOW(sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE));
    SHOW(sync_file_range(file, 0, 0, ODD));
    SHOW(sync_file_range(ends[0], 0, 0, 0));
    SHOW(readahead(file, 0, 1));
    SHOW(readahead(ends[0], 0, 1));
    SHOW(readahead(appending, 0, 1));
    SHOW(fsync(ends[0]));
    SHOW(syncfs(ends[0]));
    SHOW(ftruncate(file, -1));
    SHOW(ftruncate(ends[1], 0));
    SHOW(truncate("missing", -1));
    SHOW(fallocate(ends[1], 0, 0, 1));
    SHOW(fallocate(file, 0, 0, 0));
    SHOW(getrandom(text, 3, GRND_NONBLOCK | GRND_RANDOM));
    /* The vDSO, which glibc 2.41 would use, lets this pair through. */
    SHOW(syscall(SYS_getrandom, text, 3, GRND_INSECURE | GRND_RANDOM));
    SHOW(getrandom(text, 3, ODD));
}

static void descriptors(void)
{
    int file = file_of("a", "AAAA"), ends[2], made;
    uint64_t number = 0;

    SHOW(pipe2(ends, ODD));
    SHOW(pipe2(ends, O_APPEND));
    SHOW(pipe2(ends, O_DIRECT | O_CLOEXEC | O_NONBLOCK));
    SHOW(fcntl(ends[0], F_GETFD));
    SHOW(write(ends[1], "ab", 2) + write(ends[1], "cd", 2));
    TEXT(read(ends[0], text, 9));
    SHOW(fcntl(ends[1], F_SETFL, O_NONBLOCK));
    SHOW(fcntl(ends[1], F_GETFL) == (O_WRONLY | O_NONBLOCK));
    SHOW(dup3(file, 50, O_NONBLOCK));
    SHOW(dup3(file, file, 0));
    SHOW(dup3(file, 50, O_CLOEXEC));
    SHOW(fcntl(50, F_GETFD));
    SHOW(fcntl(file, F_DUPFD, 50));
    SHOW(fcntl(file, F_DUPFD, -1));
    SHOW(close_range(51, 50, 0));
    SHOW(close_range(50, 51, ODD));
    SHOW(close_range(51, 51, CLOSE_RANGE_CLOEXEC));
    SHOW(fcntl(51, F_GETFD));
    SHOW(close_range(50, ~0U, CLOSE_RANGE_UNSHARE));
    SHOW(fcntl(51, F_GETFD));
    TRY(eventfd(0, ODD));
    TRY(made = eventfd(2, EFD_SEMAPHORE | EFD_NONBLOCK));
    SHOW(read(made, &number, 4));
    SHOW(read(made, &number, 8));
    SHOW(number);
    SHOW(write(made, &(uint64_t){5}, 8));
    SHOW(read(made, &number, 8) + read(made, &number, 8));
    SHOW(write(made, &(uint64_t){UINT64_MAX}, 8));
    TRY(memfd_create("m", 1 << 10));
    TRY(memfd_create(memset(calloc(400, 1), 'm', 399), 0));
    SHOW(fcntl(memfd_create("m", 0), F_ADD_SEALS, F_SEAL_WRITE));
    TRY(made = memfd_create("m", MFD_ALLOW_SEALING | MFD_CLOEXEC));
    SHOW(ftruncate(made, page));
    SHOW(fcntl(made, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW));
    SHOW(ftruncate(made, 2 * page));
    TRY(map(1, RW, MAP_SHARED, made));
    TRY(map(1, RW, MAP_PRIVATE, made));

    TRY(made = open("a", O_PATH | O_RDWR | O_APPEND));
    SHOW(fcntl(made, F_GETFL) == O_PATH);
    SHOW(read(made, text, 1));
    SHOW(fcntl(made, F_SETFL, O_APPEND));
    SHOW(ioctl(made, FIOCLEX));
    SHOW(fsync(made));
    SHOW(poll(&(struct pollfd){made, POLLIN}, 1, 0));
    SHOW(!!(fcntl(open("a", O_RDONLY | O_NOATIME), F_GETFL) & O_NOATIME));
    SHOW(!!(fcntl(open(".", O_RDONLY | O_DIRECTORY), F_GETFL) & O_DIRECTORY));
    SHOW(flock(file, LOCK_SH | LOCK_EX));
    SHOW(flock(file, LOCK_EX));
    SHOW(flock(open("a", O_RDONLY), LOCK_EX | LOCK_NB));
    SHOW(fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_pid = 1}));
    SHOW(fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = -1}));
}

static void paths(void)
{
    char *nothing[] = {"x", NULL};
    struct statx extended;
    struct stat status;

    file_of("a", "AAAA");
    SHOW(symlink("a", "link"));
    TRY(open("link", O_RDONLY | O_NOFOLLOW));
    TRY(open("/proc/self/exe", O_RDONLY | O_NOFOLLOW));
    TRY(open("a", O_RDONLY | O_DIRECTORY));
    TRY(open("a", O_RDWR | O_CREAT | O_EXCL, 0600));
    TRY(open(".", O_WRONLY));
    TRY(open("a", O_RDONLY | ODD));
    SHOW(fstatat(AT_FDCWD, "a", &status, ODD));
    SHOW(fstatat(AT_FDCWD, "", &status, 0));
    SHOW(fstatat(AT_FDCWD, "", &status, AT_EMPTY_PATH));
    SHOW(statx(AT_FDCWD, "a", ODD, STATX_SIZE, &extended));
    SHOW(statx(AT_FDCWD, "a", AT_STATX_FORCE_SYNC | AT_STATX_DONT_SYNC, STATX_SIZE, &extended));
    SHOW(statx(AT_FDCWD, "a", 0, STATX__RESERVED, &extended));
    SHOW(statx(AT_FDCWD, "link", AT_SYMLINK_NOFOLLOW, STATX_SIZE, &extended));
    SHOW(extended.stx_size);
    SHOW(access("a", 8));
    SHOW(syscall(SYS_faccessat2, AT_FDCWD, "a", R_OK, ODD));
    SHOW(linkat(AT_FDCWD, "a", AT_FDCWD, "b", ODD));
    SHOW(linkat(AT_FDCWD, "link", AT_FDCWD, "b", AT_SYMLINK_FOLLOW));
    SHOW(lstat("b", &status) + S_ISREG(status.st_mode));
    SHOW(renameat2(AT_FDCWD, "a", AT_FDCWD, "c", ODD));
    SHOW(renameat2(AT_FDCWD, "a", AT_FDCWD, "link", RENAME_NOREPLACE));
    SHOW(renameat2(AT_FDCWD, "a", AT_FDCWD, "link", RENAME_NOREPLACE | RENAME_EXCHANGE));
    SHOW(unlinkat(AT_FDCWD, "b", ODD));
    SHOW(unlinkat(AT_FDCWD, "b", AT_REMOVEDIR));
    SHOW(fchownat(AT_FDCWD, "a", -1, -1, ODD));
    SHOW(utimensat(AT_FDCWD, "a", NULL, ODD));
    SHOW(utimensat(AT_FDCWD, "a", (struct timespec[]){{0, 0}, {0, 1000000000}}, 0));
    SHOW(readlink("link", text, 0));
    SHOW(execveat(AT_FDCWD, "a", nothing, nothing, ODD));
    SHOW(execveat(AT_FDCWD, "link", nothing, nothing, AT_SYMLINK_NOFOLLOW));
}

static int watch(int epoll, int operation, int file, uint32_t events)
{
    return epoll_ctl(epoll, operation, file, &(struct epoll_event){events, {.fd = file}});
}

static int events_now(int epoll)
{
    return epoll_wait(epoll, (struct epoll_event[4]){0}, 4, 0);
}

static int next_ready(int epoll)
{
    struct epoll_event event;

    return epoll_wait(epoll, &event, 1, 0) == 1 ? event.data.fd : 0;
}

static void waiting(void)
{
    int epoll = epoll_create1(0), outer = epoll_create(1), ends[2], copy, first;
    struct timespec brief = {0, 1000000};
    struct epoll_event event;
    sigset_t none, blocked;
    uint32_t word = 1;

    TRY(epoll_create(0));
    TRY(epoll_create1(ODD));
    SHOW(pipe2(ends, O_NONBLOCK));
    SHOW(watch(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN | EPOLLET));
    SHOW(watch(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_MOD, ends[1], EPOLLIN));
    SHOW(watch(epoll, 9, ends[0], EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN));
    SHOW(watch(ends[1], EPOLL_CTL_ADD, ends[0], EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, file_of("a", ""), EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLEXCLUSIVE));
    SHOW(watch(epoll, EPOLL_CTL_ADD, ends[1], EPOLLOUT | EPOLLEXCLUSIVE | EPOLLONESHOT));
    SHOW(events_now(ends[0]));
    SHOW(epoll_wait(epoll, &event, 0, 0));
    SHOW(read(epoll, text, 8));
    SHOW(events_now(epoll));
    SHOW(write(ends[1], "ab", 2));
    SHOW(poll(&(struct pollfd){epoll, POLLIN}, 1, 0));
    SHOW(events_now(epoll));
    SHOW(events_now(epoll));
    SHOW(poll(&(struct pollfd){epoll, POLLIN}, 1, 0));
    SHOW(read(ends[0], text, 1));
    SHOW(events_now(epoll));
    SHOW(write(ends[1], "c", 1));
    SHOW(events_now(epoll));
    SHOW(watch(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLONESHOT));
    SHOW(events_now(epoll));
    SHOW(events_now(epoll));
    SHOW(watch(epoll, EPOLL_CTL_MOD, ends[0], EPOLLIN));
    SHOW(watch(outer, EPOLL_CTL_ADD, epoll, EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, outer, EPOLLIN));
    SHOW(events_now(outer));
    SHOW(watch(epoll, EPOLL_CTL_ADD, copy = dup(ends[0]), EPOLLIN));
    SHOW((first = next_ready(epoll), first + next_ready(epoll) == copy + ends[0]));
    SHOW(close(ends[0]));
    SHOW(events_now(epoll));
    SHOW(close(copy));
    SHOW(events_now(epoll));
    SHOW(events_now(outer));
    SHOW(watch(epoll, EPOLL_CTL_ADD, ends[1], 0));
    SHOW(epoll_pwait2(epoll, &event, 1, &brief, NULL));
    SHOW(event.events == EPOLLERR);

    sigemptyset(&none);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    signal(SIGUSR1, count_signal);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    raise(SIGUSR1);
    SHOW(ppoll(&(struct pollfd){ends[1], POLLOUT}, 1, &brief, &none));
    SHOW(caught[SIGUSR1]);
    SHOW(ppoll(NULL, 0, &brief, &none));
    SHOW(caught[SIGUSR1]);
    SHOW(syscall(SYS_ppoll, NULL, 0, &brief, &none, 4));
    SHOW(syscall(SYS_ppoll, NULL, 0, &brief, NULL, 0));
    SHOW(brief.tv_nsec);
    SHOW(select(-1, NULL, NULL, NULL, &(struct timeval){0}));
    SHOW(syscall(SYS_futex, (char *)&word + 1, FUTEX_WAKE, 1));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE_BITSET, 1, NULL, NULL, 0));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE | FUTEX_CLOCK_REALTIME, 1));
    SHOW(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE, 1, 1, &first, 2));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT, 1, &brief));
}

static void mappings(void)
{
    int file = file_of("a", "AAAA"), reading = open("a", O_RDONLY);
    char *area, *other;

    SHOW(ftruncate(file, 4 * page));
    TRY(map(1, RW, MAP_ANONYMOUS, -1));
    TRY(map(1, RW, MAP_ANONYMOUS | MAP_SHARED_VALIDATE, -1));
    TRY(map(1, RW, MAP_SHARED_VALIDATE, file));
    TRY(map(1, RW, MAP_SHARED_VALIDATE | 0x200000, file));
    TRY(map(1, RW, MAP_SHARED | 0x200000, file));
    TRY(map(1, RW, MAP_PRIVATE | MAP_GROWSDOWN, file));
    TRY(map(0, RW, MAP_PRIVATE, CLOSED));
    TRY(map(1, RW, MAP_SHARED, reading));
    SHOW(resident(map(3, RW, OWN, -1), 3));
    SHOW(resident(map(3, RW, OWN | MAP_POPULATE, -1), 3));
    SHOW(resident(map(3, PROT_READ, OWN | MAP_POPULATE, -1), 3));
    SHOW(resident(map(3, RW, OWN | MAP_POPULATE | MAP_NONBLOCK, -1), 3));
    SHOW(resident(map(3, RW, OWN | MAP_LOCKED, -1), 3));
    SHOW(resident(map(3, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file), 3));

    area = map(1024, PROT_NONE, OWN, -1);
    SHOW(munmap(area, 1024 * page));
    TRY(area = mmap(area + 1000 * page, page, RW, OWN | MAP_FIXED | MAP_GROWSDOWN, -1, 0));
    SHOW(((volatile char *)area)[-page] = 1);
    TRY(mmap(area - page, page, RW, OWN | MAP_FIXED_NOREPLACE, -1, 0));

    area = map(4, RW, OWN, -1);
    SHOW(mprotect(area, page, PROT_READ | 0x1000));
    SHOW(mprotect(area, page, PROT_READ | PROT_GROWSDOWN));
    SHOW(mprotect(area, page, PROT_READ | PROT_GROWSUP));
    SHOW(mprotect(map(1, PROT_READ, MAP_SHARED, reading), page, RW));
    SHOW(mprotect(map(1, PROT_READ, MAP_SHARED, file), page, RW));
    SHOW(msync(area, page, MS_SYNC | MS_ASYNC));
    SHOW(msync(area, page, ODD));
    SHOW(msync(area + 1, page, MS_SYNC));
    SHOW(msync(map(1, RW, MAP_SHARED, file), page, MS_SYNC | MS_INVALIDATE));
    SHOW(madvise(area, page, 77));
    SHOW(madvise(area, page, MADV_REMOVE));
    SHOW(madvise(area + page, page, MADV_POPULATE_WRITE));
    SHOW(resident(area, 4));
    SHOW(munmap(area + 2 * page, page));
    SHOW(madvise(area, 4 * page, MADV_DONTNEED));
    SHOW(resident(area, 2));
    SHOW(msync(area, 4 * page, MS_ASYNC));
    SHOW(madvise(map(1, PROT_READ, OWN, -1), page, MADV_POPULATE_WRITE));
    SHOW(madvise(map(6, RW, MAP_SHARED, file), 6 * page, MADV_POPULATE_READ));
    SHOW(madvise(map(1, RW, MAP_PRIVATE, file), page, MADV_FREE));
    SHOW(madvise(map(1, RW, MAP_PRIVATE, file), page, MADV_WIPEONFORK));
    SHOW(madvise(map(1, RW, MAP_PRIVATE, file), page, MADV_REMOVE));
    other = strcpy(map(1, RW, MAP_SHARED | MAP_ANONYMOUS, -1), "x");
    SHOW(madvise(other, page, MADV_DONTNEED) + *other);
    SHOW(madvise(other, page, MADV_REMOVE) + *other);

    SHOW(mlock(area, 4 * page));
    SHOW(munlock(area, 2 * page));
    area = map(4, RW, OWN, -1);
    SHOW(mlock(area + page + 1, page));
    SHOW(resident(area, 4));
    SHOW(madvise(area + page, page, MADV_DONTNEED));
    SHOW(msync(area + page, page, MS_INVALIDATE));
    SHOW(munlock(area + page, page));
    SHOW(madvise(area + page, page, MADV_DONTNEED));
    SHOW(mlock2(area, page, ODD));
    SHOW(mlock2(area, page, MLOCK_ONFAULT));
    SHOW(resident(area, 4));
    SHOW(munmap(area, page));
    TRY(mmap(area, page, RW, OWN | MAP_FIXED, -1, 0));
    SHOW(madvise(area, page, MADV_DONTNEED));
    SHOW(mlockall(0));
    SHOW(mlockall(MCL_ONFAULT));
    SHOW(mlockall(MCL_FUTURE | ODD));
    SHOW(mlockall(MCL_FUTURE));
    SHOW(resident(area = map(2, RW, OWN, -1), 2));
    SHOW(resident(area = mremap(area, 2 * page, 3 * page, MREMAP_MAYMOVE), 3));
    SHOW(munlockall());
    SHOW(madvise(area, page, MADV_DONTNEED));
    SHOW(resident(map(2, RW, OWN, -1), 2));

    *area = 7;
    TRY(syscall(SYS_mremap, area, page, page, ODD));
    TRY(mremap(area, page, page, MREMAP_DONTUNMAP, NULL));
    TRY(mremap(area, page, 2 * page, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL));
    TRY(other = mremap(area, page, page, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL));
    SHOW(*other * 10 + *area);
    TRY(mremap(area, 0, page, MREMAP_MAYMOVE));
    TRY(other = mremap(area = map(1, RW, MAP_SHARED, file), 0, page, MREMAP_MAYMOVE));
    SHOW((other[1] = 5, other != area && ((volatile char *)area)[1] == 5));
    SHOW(syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 1, 0));
    SHOW(syscall(SYS_membarrier, ODD, 0, 0));
    SHOW(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
    SHOW(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
    SHOW(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
}

static void limits(void)
{
    enum { MIB = 1 << 20 };
    int file = file_of("a", "");
    struct rlimit limit;

    SHOW(getrlimit(77, &limit));
    SHOW(setrlimit(RLIMIT_CORE, &(struct rlimit){2, 1}));
    SHOW(prlimit(NO_PROCESS, RLIMIT_CORE, NULL, &limit));
    signal(SIGXFSZ, count_signal);
    SHOW(set_limit(RLIMIT_FSIZE, 3));
    SHOW(write(file, "abcde", 5));
    SHOW(caught[SIGXFSZ]);
    SHOW(write(file, "f", 1));
    SHOW(pwrite(file, "f", 1, 1));
    SHOW(ftruncate(file, 4));
    SHOW(truncate("a", 4));
    SHOW(caught[SIGXFSZ]);
    SHOW(set_limit(RLIMIT_FSIZE, RLIM_INFINITY));
    SHOW(set_limit(RLIMIT_AS, 64 * MIB));
    TRY(map(100 * MIB / page, PROT_NONE, OWN, -1));
    TRY(mremap(map(1, RW, OWN, -1), page, 100 * MIB, MREMAP_MAYMOVE));
    SHOW(set_limit(RLIMIT_AS, RLIM_INFINITY));
    SHOW(set_limit(RLIMIT_DATA, 8 * MIB));
    TRY(map(4 * MIB / page, RW, OWN, -1));
    TRY(map(5 * MIB / page, RW, OWN, -1));
    TRY(map(5 * MIB / page, RW, MAP_SHARED | MAP_ANONYMOUS, -1));
    SHOW(mprotect(map(5 * MIB / page, PROT_READ, OWN, -1), 5 * MIB, RW));
    TRY(sbrk(5 * MIB));
    SHOW(set_limit(RLIMIT_NOFILE, 2));
    SHOW(dup(file));
    SHOW(poll((struct pollfd[3]){0}, 3, 0));
    signal(SIGRTMIN, count_signal);
    SHOW(set_limit(RLIMIT_SIGPENDING, 0));
    SHOW(sigqueue(getpid(), SIGRTMIN, (union sigval){0}));
    SHOW(kill(getpid(), SIGRTMIN) + caught[SIGRTMIN]);
    signal(SIGXCPU, count_signal);
    set_limit(RLIMIT_CPU, 0);
    while (!caught[SIGXCPU])
        continue;
    SHOW(getrlimit(RLIMIT_CPU, &limit) + limit.rlim_cur);
}

static int flags_in_handler;

static void look_at_stack(int signal)
{
    stack_t now;

    sigaltstack(NULL, &now);
    flags_in_handler = now.ss_flags;
}

static void signals(void)
{
    enum { AUTODISARM = 1U << 31, UNSUPPORTED = 0x400 };
    static char stack[1 << 16];
    struct sigaction action = {.sa_handler = look_at_stack, .sa_flags = SA_ONSTACK | UNSUPPORTED};
    siginfo_t info = {.si_code = SI_MESGQ};
    stack_t now;
    sigset_t set;

    sigfillset(&action.sa_mask);
    SHOW(sigaction(SIGKILL, &action, NULL));
    SHOW(sigaction(SIGUSR1, &action, NULL) + sigaction(SIGUSR1, NULL, &action));
    SHOW(action.sa_flags & UNSUPPORTED);
    SHOW(sigismember(&action.sa_mask, SIGKILL));
    SHOW(syscall(SYS_rt_sigaction, SIGUSR1, NULL, NULL, 4, 4));
    SHOW(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &set, 4));
    SHOW(syscall(SYS_rt_sigpending, &set, 16));
    SHOW(syscall(SYS_rt_sigsuspend, &set, 4));
    SHOW(syscall(SYS_rt_sigtimedwait, &set, NULL, NULL, 4));
    SHOW(sigprocmask(77, &set, NULL));
    SHOW(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack, .ss_flags = 4}, NULL));
    SHOW(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = 100}, NULL));
    SHOW(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    SHOW(raise(SIGUSR1) + flags_in_handler);
    now = (stack_t){.ss_sp = stack, .ss_size = sizeof stack, .ss_flags = AUTODISARM};
    SHOW(sigaltstack(&now, NULL));
    SHOW(raise(SIGUSR1) + flags_in_handler);
    SHOW(sigaltstack(NULL, &now) + (now.ss_flags == AUTODISARM && now.ss_sp == stack));
    SHOW(kill(getpid(), 77));
    SHOW(tgkill(0, gettid(), 0));
    SHOW(tgkill(NO_PROCESS, gettid(), 0));
    SHOW(syscall(SYS_tkill, -1, 0));

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    SHOW(syscall(SYS_rt_sigqueueinfo, getpid(), SIGCHLD, &info));
    SHOW(sigwaitinfo(&set, &info) == SIGCHLD && info.si_code == SI_MESGQ);
    raise(SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0}));
}

static int make_timer(clockid_t clock, int notify, int signal)
{
    struct sigevent event = {.sigev_notify = notify, .sigev_signo = signal};

    return syscall(SYS_timer_create, clock, &event, &(int){0});
}

static void timers(void)
{
    struct timespec now = {0, 1};
    struct itimerval left;
    struct rusage usage;
    int timer;

    SHOW(clock_gettime(10, &now));
    SHOW(clock_gettime(77, &now));
    SHOW(clock_getres(-1, &now));
    SHOW(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &now, NULL) == EOPNOTSUPP);
    SHOW(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &now, NULL));
    SHOW(nanosleep(&(struct timespec){0, 1000000000}, NULL));
    SHOW(getrusage(7, &usage));
    SHOW(make_timer(CLOCK_MONOTONIC_COARSE, SIGEV_NONE, 0));
    SHOW(make_timer(CLOCK_MONOTONIC, 77, SIGALRM));
    SHOW(make_timer(CLOCK_MONOTONIC, SIGEV_SIGNAL, 0));
    SHOW(make_timer(CLOCK_MONOTONIC, SIGEV_THREAD_ID, SIGALRM));
    SHOW(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, &timer));
    SHOW(syscall(SYS_timer_settime, timer, 0, NULL, NULL));
    SHOW(syscall(SYS_timer_gettime, timer, NULL));
    SHOW(syscall(SYS_timer_getoverrun, timer));
    SHOW(syscall(SYS_timer_getoverrun, timer + 1));
    SHOW(setitimer(7, &(struct itimerval){0}, NULL));
    SHOW(setitimer(ITIMER_REAL, &(struct itimerval){{5, 0}, {0, 0}}, NULL));
    SHOW(getitimer(ITIMER_REAL, &left) + left.it_interval.tv_sec);
}

static void settings(void)
{
    struct sched_param parameters = {0};
    cpu_set_t cpus;
    int value;

    SHOW(prctl(PR_SET_DUMPABLE, 7L));
    SHOW(prctl(PR_SET_DUMPABLE, 0L) + prctl(PR_GET_DUMPABLE));
    SHOW(prctl(PR_SET_PDEATHSIG, 77L));
    SHOW(prctl(PR_SET_PDEATHSIG, (long)SIGTERM) + prctl(PR_GET_PDEATHSIG, &value));
    SHOW(value);
    SHOW(prctl(PR_SET_TIMERSLACK, 1234L) + prctl(PR_GET_TIMERSLACK));
    SHOW(prctl(PR_SET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L));
    SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    SHOW(prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L));
    SHOW(prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L));
    SHOW(prctl(PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L));
    SHOW(prctl(PR_SET_KEEPCAPS, 1L) + prctl(PR_GET_KEEPCAPS));
    SHOW(prctl(PR_SET_CHILD_SUBREAPER, 1L) + prctl(PR_GET_CHILD_SUBREAPER, &value));
    SHOW(value);
    SHOW(setpriority(7, 0, 0));
    SHOW(setpriority(PRIO_PROCESS, NO_PROCESS, 19));
    SHOW(setpriority(PRIO_PROCESS, 0, 77) + getpriority(PRIO_PROCESS, 0));
    SHOW(sched_get_priority_min(SCHED_FIFO));
    SHOW(sched_get_priority_max(SCHED_RR));
    SHOW(sched_get_priority_max(77));
    SHOW(sched_setscheduler(0, 77, &parameters));
    SHOW(sched_setscheduler(0, SCHED_FIFO, &parameters));
    SHOW(sched_setscheduler(0, SCHED_BATCH, &parameters) + sched_getscheduler(0));
    SHOW(sched_setparam(0, &(struct sched_param){5}));
    SHOW(sched_getscheduler(NO_PROCESS));
    SHOW(sched_getparam(-1, &parameters));
    SHOW(sched_getaffinity(NO_PROCESS, sizeof cpus, &cpus));
    SHOW(sched_getaffinity(0, sizeof cpus - 1, &cpus));
    SHOW(getpgid(NO_PROCESS));
    SHOW(setpgid(0, -1));
    SHOW(syscall(SYS_getgroups, -1, NULL));
    SHOW(syscall(SYS_set_robust_list, NULL, 1));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } families[] = {{"transfers", transfers}, {"descriptors", descriptors}, {"paths", paths},
                    {"waiting", waiting},     {"mappings", mappings},       {"limits", limits},
                    {"signals", signals},     {"timers", timers},           {"settings", settings}};

    page = sysconf(_SC_PAGESIZE);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (!strcmp(argv[1], families[i].name))
            return families[i].run(), 0;
    return 2;
}
