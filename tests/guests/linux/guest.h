/* What the programs that run inside a Linux guest share. */
#ifndef TESTS_GUESTS_LINUX_GUEST_H
#define TESTS_GUESTS_LINUX_GUEST_H

#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline long checked(long result, const char *what)
{
    if (result == -1)
        err(EXIT_FAILURE, "%s", what);
    return result;
}

/* Counts this task in user mode. */
static inline int open_event(struct perf_event_attr event)
{
    event.size = sizeof event;
    event.exclude_kernel = event.exclude_hv = 1;
    return checked(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0), "perf_event_open");
}

static inline uint64_t read_event(int fd)
{
    uint64_t count;

    checked(read(fd, &count, sizeof count), "read");
    return count;
}

#endif
