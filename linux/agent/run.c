/* Runs the command. While it has nothing to relay, the agent sleeps with no timer set. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bits.h"
#include "linux/agent/agent.h"

enum { CHUNK_BYTES = 1 << 16, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* The streams come first, by their numbers. */
enum { WATCH_INPUT = PMU_STREAMS, WATCH_SERIAL_PORT, WATCH_SIGNALS, WATCHES };

struct run {
    struct pollfd watches[WATCHES];
    int stdio[3]; /* the command's ends */
    int input;    /* our end of its stdin, or -1 after the last byte */
    bool terminal;
    bool feeding; /* the command has asked for input, and the host may have some */
    size_t input_start, input_end;
    char input_bytes[CHUNK_BYTES], output_bytes[CHUNK_BYTES];
    pid_t command;
    const char *program;
    char **arguments;
};

static int serial_port;

static void watch(struct run *run, int index, int fd)
{
    run->watches[index] = (struct pollfd){fd, index == WATCH_INPUT ? POLLOUT : POLLIN, 0};
}

static void resize(const struct run *run)
{
    struct winsize window = {0};

    agent_call(PMU_CALL_WINDOW, &window, sizeof window, 0);
    ioctl(run->input, TIOCSWINSZ, &window);
}

static void open_terminal(struct run *run)
{
    agent_check(openpty(&run->input, &run->stdio[0], NULL, NULL, NULL), "openpty");
    fcntl(run->input, F_SETFL, O_NONBLOCK);
    run->stdio[1] = run->stdio[0];
    watch(run, PMU_STREAM_TERMINAL, run->input);
    resize(run);
}

/* The first end is for reading. */
static void open_channel(int ends[2], bool as_pipe)
{
    agent_check(as_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "pipe");
}

/* A pipe sends its writer SIGIO whenever it is read, even while empty: so we learn of a reader. */
static void open_input(struct run *run, unsigned flags)
{
    int ends[2] = {-1, -1};

    if (flags & PMU_RUN_NO_INPUT) {
        ends[0] = agent_check(open("/dev/null", O_RDONLY), "/dev/null");
    } else {
        open_channel(ends, flags & PMU_RUN_INPUT_PIPE);
        fcntl(ends[1], F_SETOWN, getpid());
        fcntl(ends[1], F_SETFL, O_NONBLOCK | O_ASYNC);
    }
    run->stdio[0] = ends[0];
    run->input = ends[1];
}

static void open_output(struct run *run, int stream, bool as_pipe)
{
    int ends[2];

    open_channel(ends, as_pipe);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    watch(run, stream, ends[0]);
    run->stdio[stream] = ends[1];
}

static void open_streams(struct run *run, unsigned flags)
{
    run->terminal = flags & PMU_RUN_TERMINAL;
    if (run->terminal) {
        open_terminal(run);
    } else {
        open_input(run, flags);
        if (flags & PMU_RUN_OUTPUT_FILE)
            run->stdio[1] = agent_check(open(PMU_AGENT_OUTPUT, O_WRONLY), PMU_AGENT_OUTPUT);
        else
            open_output(run, STDOUT_FILENO, flags & PMU_RUN_OUTPUT_PIPE);
    }
    if (flags & PMU_RUN_TERMINAL_ERRORS)
        run->stdio[2] = run->stdio[1];
    else
        open_output(run, STDERR_FILENO, true);
}

void agent_open_port(void)
{
    const char *port = access("/dev/ttyAMA0", F_OK) ? "/dev/ttyS0" : "/dev/ttyAMA0";
    struct termios modes;

    serial_port = agent_check(open(port, O_RDWR | O_NOCTTY | O_NONBLOCK), port);
    tcgetattr(serial_port, &modes);
    cfmakeraw(&modes);
    tcsetattr(serial_port, TCSANOW, &modes);
}

static void open_signals(struct run *run)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGIO);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    watch(run, WATCH_SIGNALS, agent_check(signalfd(-1, &signals, 0), "signalfd"));
}

/* The arguments, a null pointer, the environment and another. */
static char **split(const struct pmu_agent_action *action, char *strings)
{
    char **words = calloc(action->size + 2, sizeof *words);
    size_t count = 0;

    if (!words)
        agent_fail("malloc");
    for (char *word = strings; word < strings + action->size; word += strlen(word) + 1) {
        count += count == action->argument_count;
        words[count++] = word;
    }
    return words;
}

/* It runs in our memory, as after vfork(). */
static int become_command(void *context)
{
    const struct run *run = context;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(022);
    setsid();
    if (run->terminal)
        ioctl(run->stdio[0], TIOCSCTTY, 0);
    for (int fd = 0; fd < 3; fd++)
        dup2(run->stdio[fd], fd);
    closefrom(3);
    execvp(run->program, run->arguments);

    int cause = errno;

    fprintf(stderr, "pmuemu: cannot run %.1024s: %s\n", run->arguments[0], strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static void feed(struct run *run)
{
    if (run->input_start == run->input_end) {
        int64_t size = agent_call(PMU_CALL_INPUT, run->input_bytes, CHUNK_BYTES, 0);

        run->feeding = size > 0;
        if (!size && !run->terminal) {
            close(run->input);
            run->input = -1;
        }
        if (size <= 0)
            return;
        run->input_start = 0;
        run->input_end = size;
    }

    ssize_t sent =
        write(run->input, run->input_bytes + run->input_start, run->input_end - run->input_start);

    if (sent > 0)
        run->input_start += sent;
}

static void want_input(struct run *run)
{
    if (run->input >= 0) {
        fcntl(run->input, F_SETFL, O_NONBLOCK);
        run->feeding = true;
    }
}

/* False once the stream has nothing more for now. */
static bool relay(struct run *run, int stream)
{
    struct pollfd *source = &run->watches[stream];
    ssize_t size = read(source->fd, run->output_bytes, CHUNK_BYTES);

    if (size < 0)
        return false;
    if (size && !agent_call(PMU_CALL_OUTPUT, run->output_bytes, size, stream))
        return true;
    /* Closing a socket that holds data would give the writer an error instead of SIGPIPE. */
    if (shutdown(source->fd, SHUT_RD))
        close(source->fd);
    else
        while (read(source->fd, run->output_bytes, CHUNK_BYTES) > 0)
            continue;
    source->fd = -1;
    return false;
}

static void take_notification(struct run *run)
{
    char notification;

    if (read(run->watches[WATCH_SERIAL_PORT].fd, &notification, 1) != 1)
        return;
    if (notification == PMU_NOTIFY_WINDOW)
        resize(run);
    else if (notification < NSIG && kill(-run->command, notification))
        kill(run->command, notification);
    else if (notification == PMU_NOTIFY_INPUT ||
             (notification == PMU_NOTIFY_PROBE && agent_has_waiter(run->stdio[0], run->command)))
        want_input(run);
}

/* True if the command has ended. Orphans come to us too. */
static bool take_signal(struct run *run, int *status)
{
    struct signalfd_siginfo info;
    pid_t child;

    if (read(run->watches[WATCH_SIGNALS].fd, &info, sizeof info) > 0 && info.ssi_signo == SIGIO)
        want_input(run);
    while ((child = waitpid(-1, status, WNOHANG)) > 0) {
        if (child == run->command)
            return true;
    }
    return false;
}

static int serve(struct run *run)
{
    const struct pollfd *watches = run->watches;
    int status;

    for (;;) {
        watch(run, WATCH_INPUT, run->feeding ? run->input : -1);
        if (poll(run->watches, WATCHES, -1) < 0)
            continue;
        for (int stream = 0; stream < PMU_STREAMS; stream++) {
            if (watches[stream].revents)
                relay(run, stream);
        }
        if (watches[WATCH_SERIAL_PORT].revents)
            take_notification(run);
        if (watches[WATCH_SIGNALS].revents && take_signal(run, &status))
            return status;
        if (watches[WATCH_INPUT].revents)
            feed(run);
    }
}

int agent_run(const struct pmu_agent_action *action, char *strings)
{
    static struct run run;
    /* To start a script with no #! line, execvp() copies the arguments onto it. */
    size_t stack_bytes = pmu_align_up(CHUNK_BYTES + action->size * sizeof(char *), PMU_AGENT_PAGE);
    char *stack = malloc(stack_bytes);

    if (!stack)
        agent_fail("malloc");
    run.program = action->path;
    run.arguments = split(action, strings);
    environ = run.arguments + action->argument_count + 1;
    for (int i = 0; i < WATCHES; i++)
        watch(&run, i, -1);
    watch(&run, WATCH_SERIAL_PORT, serial_port);
    open_signals(&run);
    open_streams(&run, action->mode);
    /* Output then leaves at once, and is not lost if the command goes on to crash the kernel. */
    agent_raise_priority();
    run.command = agent_check(
        clone(become_command, stack + stack_bytes, CLONE_VM | CLONE_VFORK | SIGCHLD, &run),
        "clone");
    free(stack);

    int status = serve(&run);

    kill(-1, SIGKILL);
    for (int stream = 0; stream < PMU_STREAMS; stream++) {
        while (relay(&run, stream))
            continue;
    }
    return status;
}
