#include "cli/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <pmuemu/clock.h>

enum { USUAL_COLUMNS = 80, LINE_BYTES = 256 };

static const double quiet_seconds = 0.5, redraw_seconds = 0.1;

struct progress progress_start(void)
{
    double now = pmu_host_seconds();

    return (struct progress){isatty(STDERR_FILENO), false, now, now + quiet_seconds};
}

void progress_show(struct progress *progress, const char *format, ...)
{
    double now = progress->enabled ? pmu_host_seconds() : 0;
    char line[LINE_BYTES];
    struct winsize window = {0};
    va_list arguments;

    if (now < progress->next)
        return;

    int length = snprintf(line, sizeof line, "pmuemu: [%.1f s] ", now - progress->start);

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K", (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1, line);
    progress->shown = true;
    progress->next = now + redraw_seconds;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
