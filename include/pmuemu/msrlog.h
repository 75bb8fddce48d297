/* Logs of Linux's tracepoints msr:read_msr, msr:write_msr and msr:rdpmc: writing and replaying. */
#ifndef PMUEMU_MSRLOG_H
#define PMUEMU_MSRLOG_H

#include <stdio.h>

#include <pmuemu/listener.h>
#include <pmuemu/trace.h>

/* Writes each access to the package's registers as ftrace would. Fails as pmu_package_listen(). */
enum pmu_status pmu_msr_log_start(struct pmu_package *package, FILE *out, struct pmu_error *error);
void pmu_msr_log_stop(struct pmu_package *package, FILE *out);

enum { PMU_MSR_LOG_CPUS = 8192 }; /* the most that Linux can be built for */

struct pmu_msr_access {
    enum pmu_notice_kind kind; /* READ, WRITE or RDPMC */
    unsigned cpu;
    uint32_t address;
    uint64_t value;
    bool faulted;
    bool unchecked; /* from the kernel's log: a fault that the kernel did not expect */
};

enum pmu_msr_verdict {
    PMU_MSR_END,       /* there are no more accesses */
    PMU_MSR_UNRELATED, /* not a register of any PMU */
    PMU_MSR_LEARNT,    /* a count, or a first read, which only the log can know */
    PMU_MSR_AGREES,
    PMU_MSR_DISAGREES, /* the model goes on from what the log says */
    PMU_MSR_VERDICTS,
};

struct pmu_msr_step {
    enum pmu_msr_verdict verdict;
    uint64_t line;
    struct pmu_msr_access access;
    struct pmu_error disagreement; /* both sides, decoded */
};

struct pmu_msr_replay;

/*
 * Gives each CPU in the log a core of its own. With no profile in `config`, the first register
 * that only one part has chooses it. The trace must outlive the replay.
 */
enum pmu_status pmu_msr_replay_new(struct pmu_trace *trace, const struct pmu_config *config,
                                   struct pmu_msr_replay **replay, struct pmu_error *error);
void pmu_msr_replay_free(struct pmu_msr_replay *replay);

/* Applies the next access. Fails for a malformed line, and at the end of a log with no access. */
enum pmu_status pmu_msr_replay_next(struct pmu_msr_replay *replay, struct pmu_msr_step *step,
                                    struct pmu_error *error);

const struct pmu_profile *pmu_msr_replay_profile(const struct pmu_msr_replay *replay);

/* "write PERF_CTL0 = 0x5300c0 (event=0xc0 usr os int en)", with no line break. */
void pmu_msr_access_print(FILE *out, const struct pmu_profile *profile,
                          const struct pmu_msr_access *access);

#endif
