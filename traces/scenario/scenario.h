/*
 * The inside of a scenario (docs/scenarios.md). Reading one parses each statement into data for its
 * *verb*, and queues it. Running one passes that data to the verb, which acts on a bare machine.
 */
#ifndef TRACES_SCENARIO_SCENARIO_H
#define TRACES_SCENARIO_SCENARIO_H

#include <pmuemu/registers.h>
#include <pmuemu/scenario.h>

#include "machine/bare/bare.h"

struct pmu_parser;
struct pmu_narrator;

/* The CPU's registers have numbers below this. */
enum { PMU_SCENARIO_REGISTERS = 128 };

/* A kind of statement. Tables of them end with an empty row. */
struct pmu_verb {
    const char *name;
    const char *arguments, *doc;
    /* Returns what `run` needs, or null after a mistake. */
    void *(*parse)(struct pmu_parser *parser);
    /* False after trouble. Null if parsing does all that there is to do. */
    bool (*run)(struct pmu_scenario *scenario, void *data);
    bool can_fault;
};

extern const struct pmu_verb pmu_control_verbs[], pmu_access_verbs[], pmu_code_verbs[],
    pmu_machine_verbs[], pmu_paging_verbs[];

struct pmu_statement {
    const struct pmu_verb *verb;
    void *data;
    uint64_t line;
    const char *source; /* its lines, if they are to be echoed */
    struct pmu_statement *next;
};

/* *Trouble* is whatever keeps a running statement from completing. Calls then return false. */
struct pmu_trouble {
    enum pmu_trouble_kind {
        PMU_TROUBLE_FAULT, /* what `expect fault` catches */
        PMU_TROUBLE_STUCK, /* code that does not reach its end */
        PMU_TROUBLE_ERROR,
    } kind;
    enum pmu_status status; /* of an error */
    struct pmu_error error;
    uint64_t line;
    struct pmu_exit exception; /* of a fault */
    uint64_t pc;               /* of a fault; 0 if no instruction caused it */
};

/* The counters that an expectation has read, by address. Any further ones are left out. */
struct pmu_counters_read {
    uint32_t addresses[8];
    unsigned count;
};

struct pmu_scenario {
    struct pmu_scenario_options options;
    char *folder;
    struct pmu_allocation *allocations;

    /* What the statements read so far have decided. */
    uint64_t lines_read, statements_read;
    const struct pmu_profile *profile;
    struct pmu_paging paging;
    struct pmu_cpu_id cpu_id;
    bool no_prefetch;
    bool settled; /* a statement uses the machine, so it can no longer be chosen */
    struct pmu_name *names;
    struct pmu_tracked_event *events;
    struct pmu_code_block *blocks; /* newest first */
    uint64_t free_address;
    struct pmu_statement *pending, *last_pending;

    /* What running has changed. */
    struct pmu_bare *bare;
    struct pmu_narrator *narrator;
    uint64_t line, warned_line;
    bool user, skid_is_fixed;
    uint64_t step_limit;
    struct pmu_paging tables; /* what walks and mappings use, if `has_tables`; else the CPU's */
    bool has_tables;
    struct pmu_trouble trouble, caught; /* `caught` is for `expect fault`; its line is 0 at first */
    struct pmu_scenario_tally totals;
    struct pmu_counters_read counters_read;
};

/* scenario.c */

/* Zeroed, and freed with the scenario. */
void *pmu_scenario_allocate(struct pmu_scenario *scenario, size_t size);
bool pmu_scenario_is_x86(const struct pmu_scenario *scenario);
struct pmu_core *pmu_scenario_core(struct pmu_scenario *scenario);
bool pmu_scenario_execute(struct pmu_scenario *scenario, const struct pmu_statement *statement);

/* Counts a failure of the statement that is running, and writes it out. */
__attribute__((format(printf, 2, 3))) void pmu_scenario_fail(struct pmu_scenario *scenario,
                                                             const char *format, ...);

/* Records trouble, and returns false. */
__attribute__((format(printf, 3, 4))) bool pmu_scenario_trouble(struct pmu_scenario *scenario,
                                                                enum pmu_trouble_kind kind,
                                                                const char *format, ...);
/* For a call that was given `&scenario->trouble.error`. True if it succeeded. */
bool pmu_scenario_check(struct pmu_scenario *scenario, enum pmu_status status);

/* names.c: labels, the assembler's constants, and variables. */

enum pmu_name_kind { PMU_NAME_LABEL, PMU_NAME_CONSTANT, PMU_NAME_VARIABLE };

/* Gives a name a meaning, over any earlier one. Returns its value's cell; null if out of memory. */
uint64_t *pmu_names_declare(struct pmu_scenario *scenario, const char *name,
                            enum pmu_name_kind kind);
/* Null if there is none. */
const uint64_t *pmu_names_find(struct pmu_scenario *scenario, const char *name,
                               enum pmu_name_kind *kind);
void pmu_names_offer(const struct pmu_scenario *scenario, const struct pmu_completer *completer);
void pmu_names_free(struct pmu_scenario *scenario);

/* code.c */

/* Writes "loop+0x2" or "line 12". False if the address is in no block. */
bool pmu_scenario_symbolize(void *scenario, uint64_t address, char *text, size_t size);

struct pmu_phrase {
    char text[PMU_DECODED_SIZE + 64];
};

/* "0x3c000005 (loop+0x2)", or the number alone. */
struct pmu_phrase pmu_scenario_address(struct pmu_scenario *scenario, uint64_t address);

/* handlers.c. The two reports record trouble, and return false. */

bool pmu_scenario_report_retrap(struct pmu_scenario *scenario);
bool pmu_scenario_report_shutdown(struct pmu_scenario *scenario,
                                  const struct pmu_bare_result *result);
/* After a run: warns if a handler loaded a TLB entry of another size than its page has. */
void pmu_scenario_warn_of_sizes(struct pmu_scenario *scenario);

/* paging.c */

/* A format with its usual controls. */
struct pmu_paging pmu_scenario_paging(const struct pmu_profile *profile,
                                      enum pmu_paging_format format);

/* why.c: what a failed expectation says about the counters that it read. */

/* The register may turn out to be no counter. */
void pmu_why_note(struct pmu_scenario *scenario, uint32_t address);
/* Notes each counter that could have interrupted. */
void pmu_why_note_active(struct pmu_scenario *scenario);
/* The `why` of each, with a line break and an indent before every line. Free it; it may be null. */
char *pmu_why_text(struct pmu_scenario *scenario);

/* narrator.c */

enum pmu_status pmu_narrator_new(struct pmu_scenario *scenario, struct pmu_error *error);
/* For a narrated run: prints what has changed since the last report. */
void pmu_narrator_report(struct pmu_narrator *narrator);
/* "0x4300c0 (event=0xc0 usr os en)", or a count as pmu_phrase_number() gives it. */
struct pmu_phrase pmu_phrase_register(const struct pmu_register *reg, uint64_t value);
/* "2003 (0x7d3)" */
struct pmu_phrase pmu_phrase_number(uint64_t value);

#endif
