/* The results of `pmuemu run`, as people and CI systems read them. */
#ifndef CLI_RESULTS_H
#define CLI_RESULTS_H

#include <pmuemu/scenario.h>

struct result {
    char *path;
    int status; /* as the command would exit with this file alone */
    struct pmu_scenario_tally totals;
    double seconds;
    char *output, *messages; /* null if they went straight out */
    bool done;
};

void results_print_plain(const struct result *result);
void results_print_summary(const struct result *results, size_t count);

void results_print_tap_plan(size_t count);
/* `number` counts from 1. */
void results_print_tap(const struct result *result, size_t number);

void results_write_junit(FILE *out, const struct result *results, size_t count);

#endif
