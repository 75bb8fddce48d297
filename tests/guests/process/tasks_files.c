/* Pipes, sockets, event files and locks between tasks. See tasks.h. */
#include "tasks.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>

static char large[1 << 20];

static long write_large(long file)
{
    return write(file, large, sizeof large);
}

static long drain(long file)
{
    char piece[5000];
    long total = 0;

    for (long size; (size = read(file, piece, sizeof piece)) > 0;)
        total += size;
    return total;
}

static void pipes(void)
{
    struct thread *readers[5];
    long total = 0;
    int ends[2];

    pipe(ends);
    for (size_t i = 0; i < COUNT(readers); i++)
        readers[i] = start(drain, ends[0]);
    SHOW(write_large(ends[1]));
    close(ends[1]);
    for (size_t i = 0; i < COUNT(readers); i++)
        total += finish(readers[i]);
    SHOW(total);

    pipe(ends);
    for (size_t i = 0; i < COUNT(readers); i++)
        readers[i] = start_asleep(read_byte, ends[0]);
    write(ends[1], "12345", COUNT(readers));
    for (size_t i = 0; i < COUNT(readers); i++)
        SHOW(finish(readers[i]));

    handle(SIGUSR1, SA_RESTART);

    struct thread *writer = start_asleep(write_large, ends[1]);
    pthread_kill(writer->handle, SIGUSR1);
    SHOW(finish(writer) == fcntl(ends[0], F_GETPIPE_SZ));
    handle(SIGPIPE, 0);
    writer = start_asleep(write_large, ends[1]);
    close(ends[0]);
    SHOW(finish(writer));
    SHOW(catcher == writer->tid);

    pipe(ends);
    writer = start_asleep(write_large, ends[1]);
    SHOW(fcntl(ends[0], F_SETPIPE_SZ, sizeof large));
    SHOW(finish(writer));
}

static long open_fifo(long flags)
{
    return open("fifo", flags);
}

static void fifos(void)
{
    SHOW(mkfifo("fifo", 0600));
    SHOW(open_fifo(O_WRONLY | O_NONBLOCK));
    for (int reader_is_first = 0; reader_is_first < 2; reader_is_first++) {
        pid_t pid = CHILD(reader_is_first ? _exit(drain(open_fifo(O_RDONLY)) == sizeof large)
                                          : _exit(write_large(open_fifo(O_WRONLY)) > 0));
        await_state(pid, 'S');

        int file = open_fifo(reader_is_first ? O_WRONLY : O_RDONLY);
        long moved = reader_is_first ? write_large(file) : drain(file);
        close(file);
        reap(pid);
        SHOW(moved);
    }

    /* An open that waits already counts as an end, and the briefest partner lets it go on. */
    struct thread *opener = start_asleep(open_fifo, O_WRONLY);
    int file = open_fifo(O_RDONLY | O_NONBLOCK);
    SHOW(read_byte(file));
    close(file);
    SHOW(close(finish(opener)));
    opener = start_asleep(open_fifo, O_RDONLY);
    close(open_fifo(O_WRONLY | O_NONBLOCK));
    SHOW(read_byte(finish(opener)));
}

static long pass_file(int socket, int file, int sends)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof file)];
    } control = {{CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    memcpy(CMSG_DATA(&control.header), &file, sizeof file);
    if (sends)
        return sendmsg(socket, &message, 0);
    recvmsg(socket, &message, 0);
    memcpy(&file, CMSG_DATA(&control.header), sizeof file);
    return file;
}

static void socket_pairs(void)
{
    static const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET};
    int pair[2], ends[2];

    for (size_t i = 0; i < COUNT(types); i++) {
        socketpair(AF_UNIX, types[i], 0, pair);
        reap(CHILD(write(pair[1], "abc", 3); write(pair[1], "de", 2)));
        SHOW(read(pair[0], large, 9));
        recv(pair[0], large, 9, MSG_DONTWAIT);

        pid_t pid = CHILD(write(pass_file(pair[1], -1, 0), "hello", 5));
        pipe(ends);
        SHOW(pass_file(pair[0], ends[1], 1));
        close(ends[1]);
        SHOW(drain(ends[0]));
        reap(pid);
        /* A file that is never received closes with the socket. */
        pipe(ends);
        pass_file(pair[0], ends[1], 1);
        close(ends[1]);
        close(pair[1]);
        SHOW(drain(ends[0]));
        SHOW(send(pair[0], "x", 1, MSG_NOSIGNAL));
    }
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);

    pid_t pid = CHILD(write_large(pair[1]));
    SHOW(recv(pair[0], large, sizeof large, MSG_WAITALL));
    reap(pid);

    struct thread *reader = start_asleep(read_byte, pair[0]);
    shutdown(pair[1], SHUT_WR);
    SHOW(finish(reader));
}

static void socket_timeouts(void)
{
    struct timeval time = {0, 20000};
    int pair[2];

    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time));
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time));
    SHOW(read_byte(pair[0]));
    SHOW(write_large(pair[0]) > 0);
    SHOW(write_large(pair[0]));
    time.tv_usec = 1000000;
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time));
    SHOW(getsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &time, &(socklen_t){sizeof time}));
    SHOW(time.tv_usec);

    int64_t wide[2] = {3, 500000};
    SHOW(setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO_NEW, wide, sizeof wide));
    wide[0] = wide[1] = -1;
    SHOW(getsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO_NEW, wide, &(socklen_t){sizeof wide}));
    SHOW(wide[0] * 1000000 + wide[1]);
}

static void named_sockets(void)
{
    struct sockaddr_un address = {AF_UNIX, "socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    struct ucred peer;

    SHOW(connect(client, (void *)&address, sizeof address));
    SHOW(bind(listener, (void *)&address, sizeof address));
    SHOW(bind(client, (void *)&address, sizeof address));
    SHOW(connect(client, (void *)&address, sizeof address));
    SHOW(listen(listener, 4));

    pid_t pid = CHILD(connect(client, (void *)&address, sizeof address); write_large(client));
    close(client);

    int server = accept(listener, NULL, NULL);
    getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    SHOW(peer.pid == pid);
    SHOW(drain(server));
    reap(pid);
    client = socket(AF_UNIX, SOCK_STREAM, 0);
    SHOW(connect(client, (void *)&address, sizeof address));
    close(listener);
    SHOW(read_byte(client));
    SHOW(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof address));
}

static int watching(int file, unsigned events)
{
    int epoll = epoll_create1(0);

    epoll_ctl(epoll, EPOLL_CTL_ADD, file, &(struct epoll_event){events});
    return epoll;
}

static long events(int epoll, int timeout)
{
    struct epoll_event event = {0};

    return epoll_wait(epoll, &event, 1, timeout) < 0 ? -1 : (long)event.events;
}

static long await_events(long epoll)
{
    return events(epoll, -1);
}

static long select_file(long file)
{
    fd_set set;

    FD_ZERO(&set);
    FD_SET(file, &set);
    return select(file + 1, &set, NULL, NULL, NULL);
}

static void epolls(void)
{
    int ends[2];

    pipe(ends);

    int edge = watching(ends[0], EPOLLIN | EPOLLET), level = watching(ends[0], EPOLLIN);
    int outer = watching(level, EPOLLIN), outer_edge = watching(level, EPOLLIN | EPOLLET);
    int once = watching(ends[0], EPOLLIN | EPOLLONESHOT);
    struct thread *threads[] = {start_asleep(await_events, edge), start_asleep(await_events, outer),
                                start_asleep(await_events, once), start_asleep(select_file, outer),
                                start_asleep(await_events, outer_edge)};

    reap(CHILD(write(ends[1], "x", 1)));
    for (size_t i = 0; i < COUNT(threads); i++)
        SHOW(finish(threads[i]));
    SHOW(events(edge, 1));
    SHOW(events(once, 0));
    SHOW(events(outer, 0));
    SHOW(events(outer_edge, 0));
    write(ends[1], "x", 1);
    SHOW(events(edge, 0));
    SHOW(events(outer_edge, 0));

    struct thread *thread = start_asleep(await_events, once);
    epoll_ctl(once, EPOLL_CTL_MOD, ends[0], &(struct epoll_event){EPOLLIN});
    SHOW(finish(thread));
    /* A wait outlasts the descriptor. */
    thread = start_asleep(await_events, edge);
    close(edge);
    close(ends[1]);
    SHOW(finish(thread));
}

static long read_count(long file)
{
    uint64_t count;

    return read(file, &count, sizeof count) < 0 ? -1 : (long)count;
}

static void event_files(void)
{
    int counter = eventfd(0, EFD_SEMAPHORE), epoll = watching(counter, EPOLLIN | EPOLLET);
    struct thread *threads[] = {start_asleep(read_count, counter),
                                start_asleep(read_count, counter)};

    reap(CHILD(eventfd_write(counter, 3)));
    SHOW(finish(threads[0]) + finish(threads[1]));
    SHOW(events(epoll, 0));
    SHOW(events(epoll, 0));
    eventfd_write(counter, 1);
    SHOW(events(epoll, 0));

    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct thread *thread = start_asleep(read_count, timer);
    reap(CHILD(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, MS}}, NULL)));
    SHOW(finish(thread));
    epoll = watching(timer, EPOLLIN | EPOLLET);
    timerfd_settime(timer, 0, &(struct itimerspec){{0, MS}, {0, MS}}, NULL);
    for (int i = 0; i < 2; i++)
        SHOW(events(epoll, -1) && read_count(timer) > 0);
    close(timer);

    sigset_t set = block(SIGCHLD);
    pid_t pid = CHILD(sleep_forever(0));
    int pidfd = syscall(SYS_pidfd_open, pid, 0);
    epoll = watching(signalfd(-1, &set, 0), EPOLLIN | EPOLLET);
    SHOW(events(epoll, 0));
    SHOW(poll(&(struct pollfd){pidfd, POLLIN}, 1, 1));
    thread = start_asleep(await_events, watching(pidfd, EPOLLIN | EPOLLET));
    SHOW(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0));
    SHOW(finish(thread));
    SHOW(events(epoll, -1));
    reap(pid);
    SHOW(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0));
}

static int lock(int file, int command, int type, int start)
{
    return fcntl(file, command, &(struct flock){.l_type = type, .l_start = start, .l_len = 10});
}

static void show_holder(int file, int start)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = 1};

    fcntl(file, F_GETLK, &range);
    printf("held %d, by the parent %d, from %d\n", range.l_type != F_UNLCK,
           range.l_pid == getppid(), (int)range.l_start);
}

static long lock_start(long file)
{
    return lock(file, F_SETLK, F_WRLCK, 0);
}

static void record_locks(void)
{
    int file = open("records", O_RDWR | O_CREAT, 0600);

    SHOW(lock(file, F_SETLK, F_WRLCK, 0));
    SHOW(lock(file, F_SETLK, F_RDLCK, 20));
    SHOW(finish(start(lock_start, file)));
    reap(CHILD(SHOW(lock(file, F_SETLK, F_RDLCK, 5)); SHOW(lock(file, F_SETLK, F_RDLCK, 20));
               show_holder(file, 5); show_holder(file, 15); show_holder(file, 25)));

    pid_t pid = CHILD(lock(file, F_SETLK, F_WRLCK, 40); _exit(lock(file, F_SETLKW, F_WRLCK, 0)));
    await_state(pid, 'S');
    SHOW(lock(file, F_SETLKW, F_WRLCK, 40));
    close(open("records", O_RDONLY));
    reap(pid);
    SHOW(lock(file, F_OFD_SETLK, F_WRLCK, 40));
    pid = CHILD(close(file); _exit(lock(open("records", O_RDWR), F_OFD_SETLKW, F_WRLCK, 40)));
    await_state(pid, 'S');
    close(file);
    reap(pid);
}

static void whole_locks(void)
{
    int file = open("whole", O_RDWR | O_CREAT, 0600);

    SHOW(flock(file, LOCK_EX));
    reap(CHILD(SHOW(flock(file, LOCK_EX)); SHOW(flock(open("whole", 0), LOCK_SH | LOCK_NB))));

    pid_t pid = CHILD(_exit(flock(open("whole", 0), LOCK_SH)));
    await_state(pid, 'S');
    SHOW(flock(file, LOCK_SH));
    reap(pid);
    pid = CHILD(close(file); _exit(flock(open("whole", 0), LOCK_EX)));
    await_state(pid, 'S');
    close(file);
    reap(pid);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(pipes),           CASE(fifos),         CASE(socket_pairs),
        CASE(socket_timeouts), CASE(named_sockets), CASE(epolls),
        CASE(event_files),     CASE(record_locks),  CASE(whole_locks),
    };

    return run_cases(cases, COUNT(cases), argv);
}
