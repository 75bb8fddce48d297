/*
 * Samples all the tasks of a process into a perf.data file. The samples come from the model, not
 * from the part's counters, so they have no skid, and every part gives addresses, page sizes and
 * branch stacks.
 */
#ifndef PMUEMU_SAMPLER_H
#define PMUEMU_SAMPLER_H

#include <stdio.h>

#include <pmuemu/process.h>

struct pmu_sampler;

/* A prime, so that samples seldom fall in step with a loop. */
enum { PMU_DEFAULT_PERIOD = 10007 };
/* Linux's default for kernel.perf_event_max_stack. */
enum { PMU_MAX_CHAIN = 127 };

/* Start from PMU_SAMPLER_CONFIG_INIT. */
struct pmu_sampler_config {
    size_t size;
    const char *const *events; /* each is the argument of one -e; null-terminated. Null: cycles */
    uint64_t period;           /* for events with no period= term; 0 for the default */
    uint64_t frequency;        /* or else samples per second, for events that count time */
    const char *branches;      /* a filter as perf record -j spells it; null for no branch stack */
    unsigned branch_depth;     /* 0: that of the part's LBR, or 16 if it has none */
    bool data, physical, weight, data_page_size, code_page_size;
    const char *const *command; /* for the file's header; null-terminated; may be null */
    uint64_t chain_depth;       /* addresses in a call chain, with the sample's own; 0 for none */
};

#define PMU_SAMPLER_CONFIG_INIT \
    ((struct pmu_sampler_config){.size = sizeof(struct pmu_sampler_config)})

/*
 * Takes a process that has not yet been started, and an empty stream that can seek. The caller
 * checks the stream for errors. `config->command` must outlive the sampler.
 */
enum pmu_status pmu_sampler_new(struct pmu_process *process,
                                const struct pmu_sampler_config *config, FILE *out,
                                struct pmu_sampler **sampler, struct pmu_error *error);

/* Completes the file, and gives the number of samples in it. */
enum pmu_status pmu_sampler_finish(struct pmu_sampler *sampler, uint64_t *samples,
                                   struct pmu_error *error);

/* Copies the programs and libraries that ran into `folder`, a build-id cache of perf's. */
enum pmu_status pmu_sampler_cache(const struct pmu_sampler *sampler, const char *folder,
                                  struct pmu_error *error);

/* Before the process is freed. The process must not run again. */
void pmu_sampler_free(struct pmu_sampler *sampler);

#endif
