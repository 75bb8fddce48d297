/*
 * Scenarios: instruction traces with register accesses and expectations, as docs/scenarios.md
 * describes them. Read statements, start the machine, and run them; then read more, if you like.
 */
#ifndef PMUEMU_SCENARIO_H
#define PMUEMU_SCENARIO_H

#include <signal.h>
#include <stdio.h>

#include <pmuemu/core.h>

struct pmu_scenario;

#define PMU_SCENARIO_STEP_LIMIT UINT64_C(1000000000)

/* Start from PMU_SCENARIO_OPTIONS_INIT. What they point to must outlive the scenario. */
struct pmu_scenario_options {
    size_t size;
    const char *name; /* its path: for messages, and the place of the files that it names */
    const struct pmu_profile *profile;   /* optional: overrides its `cpu` statement */
    uint64_t step_limit;                 /* optional: overrides its `limit` statements */
    FILE *out;                           /* gets what it prints */
    FILE *failures;                      /* gets each failure, and the assembler's warnings */
    bool echo;                           /* print each statement before it runs */
    bool narrate;                        /* print what each statement changed */
    bool single_step;                    /* take the slow path, which must give the same results */
    const volatile sig_atomic_t *cancel; /* optional: while it is set, a run fails at once */
};

#define PMU_SCENARIO_OPTIONS_INIT                                               \
    ((struct pmu_scenario_options){.size = sizeof(struct pmu_scenario_options), \
                                   .name = "scenario",                          \
                                   .out = stdout,                               \
                                   .failures = stderr})

enum pmu_status pmu_scenario_new(const struct pmu_scenario_options *options,
                                 struct pmu_scenario **scenario, struct pmu_error *error);
void pmu_scenario_free(struct pmu_scenario *scenario);

/* Reads and assembles every statement, and runs none. A mistake fails with its file and line. */
enum pmu_status pmu_scenario_read(struct pmu_scenario *scenario, FILE *file,
                                  struct pmu_error *error);

struct pmu_scenario_input {
    void *context;
    /* Gives the next line, or null at the end. `continued` says that it is for an open block. */
    enum pmu_status (*line)(void *context, bool continued, const char **text,
                            struct pmu_error *error);
};

/* Reads one line, and the block that it opens. After a mistake, the scenario can still be used. */
enum pmu_status pmu_scenario_read_one(struct pmu_scenario *scenario,
                                      const struct pmu_scenario_input *input, bool *ended,
                                      struct pmu_error *error);

/* The part that it runs on, as far as it has been read. */
const struct pmu_profile *pmu_scenario_profile(const struct pmu_scenario *scenario);

/* True if a statement has been read and has yet to run. */
bool pmu_scenario_pending(const struct pmu_scenario *scenario);

/*
 * Builds the machine, once, with the scenario's profile in place of that in `config`. A skid in
 * `config` overrides `skid` statements. The package belongs to the scenario.
 */
enum pmu_status pmu_scenario_start(struct pmu_scenario *scenario, const struct pmu_config *config,
                                   struct pmu_package **package, struct pmu_error *error);

/*
 * Runs the next statement, or all that are pending. A failed expectation is not an error: it is
 * written out and counted as a failure. So is an unexpected fault, or code that never ends, and
 * then the pending statements are dropped. An error is a statement that cannot be carried out.
 */
enum pmu_status pmu_scenario_step(struct pmu_scenario *scenario, struct pmu_error *error);
enum pmu_status pmu_scenario_run(struct pmu_scenario *scenario, struct pmu_error *error);

struct pmu_scenario_tally {
    uint64_t expectations, failures;
};

struct pmu_scenario_tally pmu_scenario_tally(const struct pmu_scenario *scenario);

struct pmu_completer {
    void *context;
    void (*offer)(void *context, const char *word);
};

/* Offers each word that may follow `text`, the words of a line before the one being typed. */
void pmu_scenario_complete(struct pmu_scenario *scenario, const char *text,
                           const struct pmu_completer *completer);

/* Lists the statements and places. */
void pmu_scenario_help(FILE *out);

#endif
