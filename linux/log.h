/* Reads the kernel's log as it leaves the serial port, and detects warnings, oopses and panics. */
#ifndef LINUX_LOG_H
#define LINUX_LOG_H

#include <pmuemu/linux.h>

enum { PMU_LOG_LINE_BYTES = 1024, PMU_LOG_KEPT_BYTES = 1 << 20 };

enum pmu_kernel_log_trouble { PMU_LOG_QUIET, PMU_LOG_WARNED, PMU_LOG_OOPSED, PMU_LOG_PANICKED };

/* Start from zero, and set `listener`. */
struct pmu_kernel_log {
    const struct pmu_linux_listener *listener;
    enum pmu_kernel_log_trouble trouble; /* the worst so far */
    bool out_of_memory;
    /* The last programs to be killed for lack of memory and by an illegal instruction, or "". */
    char oom_victim[16], illegal[16];
    bool ended; /* a panic has printed its last line */
    char line[PMU_LOG_LINE_BYTES];
    size_t length;
    char last[PMU_LOG_LINE_BYTES]; /* the latest message, without its prefixes */
    char kept[PMU_LOG_KEPT_BYTES]; /* the first bytes, which go with a snapshot */
    size_t kept_size;
};

void pmu_kernel_log_put(struct pmu_kernel_log *log, char byte);

#endif
