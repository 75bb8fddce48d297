/* How calls fail. The library never prints and never exits. */
#ifndef PMUEMU_STATUS_H
#define PMUEMU_STATUS_H

enum pmu_status {
    PMU_OK,
    PMU_ERR_INPUT,       /* a bad argument, name or file */
    PMU_ERR_UNSUPPORTED, /* valid, but beyond what pmuemu models */
    PMU_ERR_LIMIT,       /* past a stated limit */
    PMU_ERR_MEMORY,      /* the host has no more */
    PMU_ERR_SYSTEM,      /* the host refused something */
    PMU_ERR_ENGINE,      /* the Unicorn in use is not one that pmuemu can drive */
};

/* Filled in by a call that fails: the thing, the value and the way out. May be passed as NULL. */
struct pmu_error {
    char message[1024];
};

#endif
