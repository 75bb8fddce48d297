#include "cli/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

/* Global because a signal handler needs it. */
static struct termios original;

static void give_back(void)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &original);
}

static void on_signal(int number)
{
    give_back();
    raise(number);
}

bool terminal_take(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT, SIGABRT};
    const struct sigaction once = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};

    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &original))
        return false;
    atexit(give_back);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        sigaction(fatal[i], &once, NULL);

    struct termios raw = original;

    raw.c_iflag &= ~(ICRNL | IXON);
    raw.c_lflag &= ~(ECHO | ICANON | IEXTEN);
    raw.c_cc[VINTR] = ']' - '@';
    raw.c_cc[VQUIT] = raw.c_cc[VSUSP] = _POSIX_VDISABLE;
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    return !tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}
