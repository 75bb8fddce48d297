/* Registers, events and the state of a PMU in words. Text goes to the stream that is passed in. */
#ifndef PMUEMU_EXPLAIN_H
#define PMUEMU_EXPLAIN_H

#include <stdio.h>

#include <pmuemu/events.h>
#include <pmuemu/registers.h>

/*
 * Explains `words`, which end with a null pointer. They are one of: a register, with any value; an
 * event; a page-table format or "pte", with a level and an entry; a check; a term of the glossary.
 * With a null profile, the first profile that knows the name is used.
 */
enum pmu_status pmu_explain(FILE *out, const struct pmu_profile *profile, const char *const *words,
                            struct pmu_error *error);

/* The fields of a register and, unless `value` is null, what that value does and what is amiss. */
void pmu_explain_register(FILE *out, const struct pmu_profile *profile,
                          const struct pmu_register *reg, const uint64_t *value);

/* Only what the register is for, how it resets and what faults: sentences, with no line break. */
void pmu_explain_access(FILE *out, const struct pmu_register *reg);

/* Only what the value does: one sentence, with no line break. */
void pmu_explain_value(FILE *out, const struct pmu_profile *profile, const struct pmu_register *reg,
                       uint64_t value);

/* What an event counts, how faithfully, and how to program it. */
void pmu_explain_event(FILE *out, const struct pmu_profile *profile, const struct pmu_event *event);

/* Only what it counts: a phrase, with no line break. */
void pmu_explain_counts(FILE *out, const struct pmu_event *event);

/* The counters, and the control and status registers that have changed since reset. */
void pmu_explain_core(FILE *out, struct pmu_core *core);

/* The LBR, newest entry first, with the names that the package's symbolizer gives. */
void pmu_explain_lbr(FILE *out, struct pmu_core *core);

/*
 * Lists the conditions for a counter to count and interrupt, and names the first that fails. Give
 * the counter's number in pmu_core_counter(), or the name of its register or its select, which may
 * be the uncore's.
 */
enum pmu_status pmu_explain_why(FILE *out, struct pmu_core *core, const char *counter,
                                struct pmu_error *error);

#endif
