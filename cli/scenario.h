/* What `run` and `shell` share: a scenario with the model's options attached. */
#ifndef CLI_SCENARIO_H
#define CLI_SCENARIO_H

#include <pmuemu/scenario.h>

#include "cli/command.h"

#define SCENARIO_LIMIT_HELP \
    "the most instructions that one block may run, whatever `limit` says (default: 1000000000)"

/* Set `model`, and zero the rest. */
struct scenario_session {
    const struct model_options *model;
    struct pmu_scenario *scenario;
    FILE *messages;
    struct model_options chosen; /* `model`, with the CPU that the scenario chose */
    struct model_run run;
    bool attached;
};

enum pmu_status scenario_open(struct scenario_session *session, struct pmu_scenario_options options,
                              struct pmu_error *error);
/* Runs what has been read, on a machine that the first call builds. */
enum pmu_status scenario_run(struct scenario_session *session, struct pmu_error *error);
/* Writes the model's reports and frees the scenario. `run.failed` is then set. */
enum pmu_status scenario_close(struct scenario_session *session, struct pmu_error *error);

#endif
