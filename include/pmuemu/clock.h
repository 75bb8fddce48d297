/* The host's monotonic clock, for timeouts and progress. No count may depend on it. */
#ifndef PMUEMU_CLOCK_H
#define PMUEMU_CLOCK_H

double pmu_host_seconds(void);

#endif
