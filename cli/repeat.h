/* stat -r: the mean of each count over several runs, and how far that mean can be trusted. */
#ifndef CLI_REPEAT_H
#define CLI_REPEAT_H

#include <pmuemu/counts.h>

/* Set `wanted`, and zero the rest. */
struct repeat {
    uint64_t wanted, done;
    struct repeat_mean *means; /* of the elapsed time, the clock, then each count */
};

/* Takes in one run's counts. After the last run that is wanted, replaces them with the means. */
enum pmu_status repeat_add(struct repeat *repeat, struct pmu_counts *counts,
                           struct pmu_error *error);
void repeat_release(struct repeat *repeat);

#endif
