/* One direction of traffic with an open file. */
#ifndef USER_OS_CHANNEL_H
#define USER_OS_CHANNEL_H

#include "user/os/os.h"

enum { PMU_OS_AT_POSITION = -1 };

struct pmu_os_channel {
    struct pmu_os_file *file;
    bool writing;
    bool nonblocking;
    int64_t offset;    /* or PMU_OS_AT_POSITION */
    int flags;         /* of preadv2() and pwritev2() */
    int message_flags; /* of recv() and send() */
};

int pmu_os_open_channel(struct pmu_os *os, uint64_t descriptor, bool writing, int64_t offset,
                        struct pmu_os_channel *channel);
/* Between the file and os->buffer. */
int64_t pmu_os_transfer(struct pmu_os *os, struct pmu_os_channel *channel, size_t size);
/* Sends SIGXFSZ, and returns -EFBIG. */
int pmu_os_too_large(struct pmu_os *os);

#endif
