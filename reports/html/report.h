/*
 * The inside of a report. Its parts gather what they need during the run, and at the finish add it
 * to one JSON document, from which both outputs are written. Text in the document is a number: its
 * index in the list "strings". A profile and its source files are the exceptions.
 */
#ifndef REPORTS_HTML_REPORT_H
#define REPORTS_HTML_REPORT_H

#include <jansson.h>

#include <pmuemu/listener.h>
#include <pmuemu/meter.h>
#include <pmuemu/report.h>

#include "machine/machine.h"

struct pmu_report {
    struct pmu_target target;
    const struct pmu_profile *profile;
    struct pmu_machine *machine; /* null for an imported trace */
    uint64_t start_ticks;
    json_t *document;
    json_t *strings, *string_indexes;
    bool out_of_memory;

    struct pmu_rates *rates;
    struct pmu_marks *marks;
    struct pmu_steps *steps; /* may be null */
};

/* report.c. Any JSON value here may be null for want of memory, which the report remembers. */

/* A core, with the model up to date. */
struct pmu_core *pmu_report_core(const struct pmu_report *report, unsigned index);
/* Both take ownership of the value. */
void pmu_report_append(struct pmu_report *report, json_t *array, json_t *value);
void pmu_report_set(struct pmu_report *report, json_t *object, const char *key, json_t *value);
/* JSON holds only UTF-8. In any other text, this overwrites what is not ASCII. */
json_t *pmu_report_string(char *text);
json_t *pmu_report_text(struct pmu_report *report, const char *text);
json_t *pmu_report_hex(struct pmu_report *report, uint64_t value);
/* The symbol of a code address, or else the number. */
json_t *pmu_report_place(struct pmu_report *report, uint64_t va);
/* A register's value by fields, or "" where that would only repeat the number. */
void pmu_report_fields(const struct pmu_register *reg, uint64_t value, char text[PMU_DECODED_SIZE]);
/* From pmu_core_time() to ticks since the report began. */
json_int_t pmu_report_time(const struct pmu_report *report, uint64_t ticks);

/* An event that needs no name, for a meter: the sum of `count` signals from `first` on. */
struct pmu_event pmu_report_event(enum pmu_signal first, unsigned count);

/* rates.c: the totals of some events, at a bounded number of moments. */

enum pmu_status pmu_rates_start(struct pmu_report *report, const char *const *events,
                                struct pmu_error *error);
void pmu_rates_finish(struct pmu_report *report);
void pmu_rates_free(struct pmu_rates *rates);

/* marks.c: what the PMU did and what was done to it. */

enum pmu_status pmu_marks_start(struct pmu_report *report, struct pmu_error *error);
/* False if it is of no interest. */
bool pmu_marks_add(struct pmu_report *report, const struct pmu_notice *notice);
/* [kind, sentence], for a notice that is of interest. */
json_t *pmu_marks_describe(struct pmu_report *report, const struct pmu_notice *notice);
void pmu_marks_finish(struct pmu_report *report);

/* steps.c: the state of the PMU before each of a bounded number of instructions. */

enum pmu_status pmu_steps_start(struct pmu_report *report, struct pmu_error *error);
void pmu_steps_hear(struct pmu_steps *steps, const struct pmu_notice *notice);
void pmu_steps_finish(struct pmu_steps *steps);
void pmu_steps_free(struct pmu_steps *steps);

#endif
