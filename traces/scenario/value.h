/*
 * Expressions, and *places*: the things in the machine that a scenario can name to read or write,
 * such as `msr PERF_CTL0` or `mem32 0x1000`. A place is its kind's name, then any arguments, and
 * then perhaps a *selector*: a word that picks one of its values, as in `lbr 0 from`.
 */
#ifndef TRACES_SCENARIO_VALUE_H
#define TRACES_SCENARIO_VALUE_H

#include "traces/scenario/parser.h"

struct pmu_expression;

struct pmu_place {
    const struct pmu_place_kind *kind;
    struct pmu_expression *address, *second; /* its arguments, if it has them */
    unsigned size;                           /* in bytes */
    int selector;                            /* which of the kind's selectors; -1 for none */
    unsigned detail;                         /* the kind's own */
    const void *object;                      /* the kind's own */
    const struct pmu_register *reg;          /* of an MSR that the part describes */
};

/* Tables of them end with an empty row. */
struct pmu_place_kind {
    const char *name;
    const char *arguments, *doc;
    bool (*parse)(struct pmu_parser *parser, struct pmu_place *place); /* optional */
    /* Each is optional, and false after trouble. `address` is the first argument's value. */
    bool (*read)(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address,
                 uint64_t *value);
    bool (*write)(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address,
                  uint64_t value);
    /* Prints all of it, for `print` with no selector. */
    bool (*show)(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address);
    const char *const *selectors; /* optional: one of these words ends the place */
    unsigned size;                /* if not 0, the default; the name may end in 8, 16, 32 or 64 */
    bool x86_only;
};

extern const struct pmu_place_kind pmu_register_places[], pmu_memory_places[], pmu_event_places[],
    pmu_paging_places[];

/* Null, with no mistake, if no place comes next. */
struct pmu_place *pmu_parse_place(struct pmu_parser *parser);
bool pmu_is_place(const char *name);
/* What follows the name of a place. */
struct pmu_place *pmu_parse_place_of(struct pmu_parser *parser, const char *name);
/* The `parse` of a kind that takes one argument. */
bool pmu_parse_place_address(struct pmu_parser *parser, struct pmu_place *place);
/* A value; for a register, also its fields. `place` may be null. */
struct pmu_expression *pmu_parse_value_for(struct pmu_parser *parser,
                                           const struct pmu_place *place);
bool pmu_place_address(struct pmu_scenario *scenario, const struct pmu_place *place,
                       uint64_t *address);
bool pmu_place_read(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t *value);
/* Cuts a negative value to the width of the place, which may be null. */
uint64_t pmu_place_narrow(const struct pmu_place *place, uint64_t value);
/* A value as it reads best for the place, which may be null. */
struct pmu_phrase pmu_place_phrase(struct pmu_scenario *scenario, const struct pmu_place *place,
                                   uint64_t value);
void pmu_places_help(FILE *out);

struct pmu_expression *pmu_parse_expression(struct pmu_parser *parser);
/* An expression with no blank outside parentheses, so that several can follow one another. */
struct pmu_expression *pmu_parse_argument(struct pmu_parser *parser);
/* An argument that does not depend on the machine. */
bool pmu_parse_constant(struct pmu_parser *parser, uint64_t most, uint64_t *value);
/* A number and nothing more. */
bool pmu_parse_literal(struct pmu_parser *parser, uint64_t *value);

struct pmu_expression *pmu_expression_number(struct pmu_parser *parser, uint64_t value);
/* `left | right`. Either may be null, for a mistake. */
struct pmu_expression *pmu_expression_or(struct pmu_parser *parser, struct pmu_expression *left,
                                         struct pmu_expression *right);
/* Null unless the expression is one place. */
const struct pmu_place *pmu_expression_place(const struct pmu_expression *expression);
bool pmu_evaluate(struct pmu_scenario *scenario, const struct pmu_expression *expression,
                  uint64_t *value);

/* These do nothing unless the parser is completing. */
void pmu_offer_registers(struct pmu_parser *parser);
void pmu_offer_events(struct pmu_parser *parser);

/* Makes the fault just recorded a #GP, or its like, and returns false. */
bool pmu_scenario_protection_fault(struct pmu_scenario *scenario);
/* The host address of physical memory, or null after trouble. */
void *pmu_scenario_ram(struct pmu_scenario *scenario, uint64_t pa, uint64_t size, bool write);

/* handlers.c: what follows `handler`, and `print tlb`. */
bool pmu_parse_vector(struct pmu_parser *parser, unsigned *vector);
bool pmu_scenario_show_tlbs(struct pmu_scenario *scenario, const struct pmu_place *place,
                            uint64_t address);

/* events.c: the statement `count`. */
void *pmu_parse_count(struct pmu_parser *parser);
bool pmu_run_count(struct pmu_scenario *scenario, void *data);

#endif
