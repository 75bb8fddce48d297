/* Parses the lines of an MSR log: a trace of the registers that a real kernel read and wrote. */
#ifndef TRACES_MSR_LOG_H
#define TRACES_MSR_LOG_H

#include <pmuemu/msrlog.h>

enum pmu_msr_line {
    PMU_MSR_LINE_OTHER, /* a comment, another event, a call chain */
    PMU_MSR_LINE_ACCESS,
    PMU_MSR_LINE_LOSS, /* the tracer dropped events */
};

enum pmu_status pmu_msr_log_parse(const char *line, enum pmu_msr_line *kind,
                                  struct pmu_msr_access *access, struct pmu_error *error);

bool pmu_msr_log_is_access(const char *line);
/* Whether the line has a tracer's column for the CPU. */
bool pmu_msr_log_names_cpu(const char *line);
bool pmu_msr_log_matches(const char *line);

#endif
