/* The agent is a static program that runs in the guest as its first process: see protocol.h. */
#ifndef LINUX_AGENT_AGENT_H
#define LINUX_AGENT_AGENT_H

#include <stdbool.h>
#include <stddef.h>

#include "linux/agent/protocol.h"

int64_t agent_call(enum pmu_agent_call call, const void *buffer, size_t size, uint64_t argument);
/* For another thread, with a request of its own. That must lie in the lowest 4 GiB. */
int64_t agent_call_with(volatile struct pmu_agent_request *request, enum pmu_agent_call call,
                        const void *buffer, size_t size, uint64_t argument);

/* Reports errno, which ends the run. */
_Noreturn void agent_fail(const char *what);
/* Passes on a result that is not negative. */
int agent_check(int result, const char *what);

/* Makes the calling thread real-time, so that it runs as soon as it has work. */
void agent_raise_priority(void);

/* These carry out PMU_ACTION_MOUNT, PMU_ACTION_CACHE and PMU_ACTION_ROOT. */
void agent_mount_host(void);
void agent_cache(const char *path, size_t pages);
void agent_enter_host(unsigned flags);
bool agent_is_in_host(void);
/* Waits until the host has all that was written. */
void agent_flush_host(void);

/* Opens the serial port, on which the host notifies us while the command runs. */
void agent_open_port(void);
/* Runs the command to its end, relaying its streams, and returns its wait status. */
int agent_run(const struct pmu_agent_action *action, char *strings);

/* True if a task of process `first` or a later one is asleep until this file has input. */
bool agent_has_waiter(int fd, int first);

/* Carries out PMU_ACTION_START. What changes from then on is a result. */
void agent_start(const struct pmu_agent_action *action, const char *home);
/* Sends back the results that the host does not have yet. */
void agent_send_results(void);

#endif
