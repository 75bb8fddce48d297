/* --check and the options that go with it, and the warnings that every run gets. */
#ifndef CLI_CHECK_H
#define CLI_CHECK_H

#include <pmuemu/check.h>
#include <pmuemu/output.h>
#include <pmuemu/report.h>

#include "cli/options.h"

struct check_options {
    bool on;
    uint64_t ignored;
    struct option_list suppression_paths;
    struct pmu_suppressions *suppressions; /* null if there are none */
    const char *json_path;
    struct pmu_output *json; /* open while the command runs, and shared by its machines */
};

option_setter check_set_ignored;   /* uint64_t, from names between commas */
option_setter check_set_injection; /* unsigned, the same */

/* Call these before and after the whole command. */
enum pmu_status check_open(struct check_options *options, struct pmu_error *error);
enum pmu_status check_close(struct check_options *options, struct pmu_error *error);

/* Around one machine's run. Start from all zeros. */
struct check_run {
    const struct check_options *options;
    struct pmu_package *package;
    struct pmu_checker *checker;
    FILE *messages;
    size_t printed;
};

enum pmu_status check_attach(struct check_run *run, const struct check_options *options,
                             struct pmu_package *package, FILE *messages, struct pmu_error *error);
/* Prints the findings that are new since the last call. */
void check_print(struct check_run *run);
/* Prints the rest, adds all to `report` if there is one, and detaches. True if any was an error. */
bool check_finish(struct check_run *run, struct pmu_report *report);

#endif
