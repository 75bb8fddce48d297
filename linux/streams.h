/*
 * The host's side of the command's streams. Stdin is not touched until the guest waits for it,
 * and then comes in whole chunks, so the guest sees nothing of the writer's timing. Only a
 * terminal is read as its keys arrive.
 */
#ifndef LINUX_STREAMS_H
#define LINUX_STREAMS_H

#include <stdatomic.h>
#include <sys/ioctl.h>

#include <pmuemu/linux.h>

struct pmu_streams {
    const struct pmu_linux_config *config;
    const double *deadline;   /* no wait goes past it */
    const atomic_int *signal; /* not 0 while one waits to be passed on */
    unsigned flags;           /* PMU_RUN_ */
    bool live;                /* stdin is a terminal */
    bool wanted;              /* the guest has asked for input */
    bool waiting;             /* it found none, and is to be told when there is more */
    /* A *probe* has the agent check whether the command waits for input. */
    uint64_t idle_ns, probe_after_ns, probed_at_ns;
    struct winsize window;
};

void pmu_streams_init(struct pmu_streams *streams, const struct pmu_linux_config *config,
                      const double *deadline, const atomic_int *signal);

/* These answer the agent's calls of the same names. */
int64_t pmu_streams_input(struct pmu_streams *streams, char *bytes, size_t size);
/* False, with errno set, if the bytes could not all be written. */
bool pmu_streams_output(const struct pmu_streams *streams, unsigned stream, char *bytes,
                        size_t size);

/*
 * For the PC's poll while the command runs. Returns the notification that the agent is due, or 0. A
 * guest that waits for keys spends its idle time here, in real time.
 */
char pmu_streams_poll(struct pmu_streams *streams, uint64_t now_ns, uint64_t idle_ns);

#endif
