/*
 * The options that every command that runs code shares. Such a command makes three calls for each
 * machine, so an option is added here alone: a field, a row, and its part in those calls.
 *
 *     struct model_run run;
 *     model_configure(&run, &call->model, &error);    then build the machine from run.config
 *     model_attach(&run, &target, &error);            then run it
 *     model_finish(&run, &error);                     then free it
 */
#ifndef CLI_MODEL_H
#define CLI_MODEL_H

#include <pmuemu/core.h>
#include <pmuemu/output.h>

#include "cli/check.h"
#include "cli/gdb.h"
#include "cli/options.h"
#include "cli/report.h"

struct model_options {
    const char *cpu; /* null if not given */
    int skid;        /* negative if not given */
    unsigned mhz;    /* 0 if not given */
    struct pmu_cpu_id cpu_id;
    bool exact_only, no_prefetch, no_jit;
    unsigned inject;
    uint64_t seed;
    struct check_options check;
    const char *msr_log;
    struct gdb_options gdb;
    struct report_options report;
    struct pmu_resize resizes[PMU_PARTS];
};

#define MODEL_OPTIONS_INIT ((struct model_options){.skid = -1})

extern const struct option_row model_option_rows[];

/* An option that was given and that can serve only one machine, such as "--msr-log"; or null. */
const char *model_exclusive_option(const struct model_options *options);

/* What the options can be attached to. */
struct model_target {
    struct pmu_package *package;
    struct pmu_target machine; /* its package may be left out */
    FILE *messages;            /* for warnings and findings; null for stderr */
};

/* The options at work on one machine. */
struct model_run {
    const struct model_options *options;
    struct pmu_config config; /* its profile is null unless --cpu was given */
    struct model_target target;
    struct check_run check;
    struct pmu_output *msr_log;
    struct report_run report;
    struct pmu_debugger *debugger;
    bool abandoned;  /* before model_finish(): the run failed, and no report is to replace a file */
    int wait_status; /* before a stop or finish, for gdb: how the guest ended, if not 0 */
    bool failed;     /* after model_finish(): a check failed, so success becomes EXIT_MISMATCH */
};

/* Acquires nothing, so a command may give up after it. */
enum pmu_status model_configure(struct model_run *run, const struct model_options *options,
                                struct pmu_error *error);

/* Once the machine exists, and before it runs. */
enum pmu_status model_attach(struct model_run *run, const struct model_target *target,
                             struct pmu_error *error);

/* Optional: ends the plots and the session with gdb, though the machine may run on. */
void model_stop(struct model_run *run);

/* Writes the reports and lets go. It follows every model_attach(), before the machine is freed. */
enum pmu_status model_finish(struct model_run *run, struct pmu_error *error);

#endif
