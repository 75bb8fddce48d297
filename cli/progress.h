/* One line on stderr that shows how slow work is going. It appears only on a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>

struct progress {
    bool enabled, shown;
    double start, next; /* in seconds */
};

struct progress progress_start(void);

/* Cheap enough to call often: it draws ten times a second, and not for the first half second. */
__attribute__((format(printf, 2, 3))) void progress_show(struct progress *progress,
                                                         const char *format, ...);

/* Call it before any other output, and at the end. */
void progress_clear(struct progress *progress);

#endif
