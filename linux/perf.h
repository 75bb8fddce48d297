/* Finds the host's perf. */
#ifndef LINUX_PERF_H
#define LINUX_PERF_H

#include "base/path.h"

/*
 * Some distributions' `perf` is a script that runs the build for the running kernel, and has none
 * for the guest's. If `perf` is such a script, this finds a real one.
 */
bool pmu_perf_unwrap(const char *perf, struct pmu_path *real);

#endif
