/* The agent is a static program that runs in the guest. It is no part of the library's code. */
#ifndef MACHINE_LINUX_AGENT_AGENT_H
#define MACHINE_LINUX_AGENT_AGENT_H

#include <stdbool.h>
#include <stddef.h>

#include "machine/linux/agent/protocol.h"

int64_t agent_call(enum pmu_agent_call call, const void *buffer, size_t size, uint64_t argument);

/* Reports errno, which ends the run. */
_Noreturn void agent_fail(const char *what);
/* Passes on a result that is not negative. */
int agent_check(int result, const char *what);

/* Runs the command to its end, relaying its streams, and returns its wait status. */
int agent_run(const struct pmu_agent_order *order, char *strings);

/* True if a task of process `first` or a later one is asleep until this file has input. */
bool agent_has_waiter(int fd, int first);

/* Sends back what the start folder holds. */
void agent_send_results(void);

#endif
