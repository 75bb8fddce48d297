/*
 * Events are two tables. Rules say which signals a code adds up; names give codes the spellings
 * that perf knows. How faithful an event is follows from its signals.
 */
#ifndef MODEL_EVENT_TABLE_H
#define MODEL_EVENT_TABLE_H

#include <pmuemu/events.h>
#include <pmuemu/registers.h>

#include "base/bits.h"

/*
 * Every rule that matches a code adds its signals, though a branch, a line or a TLB miss that two
 * of them claim counts once. A code that no rule matches is unmodelled.
 */
struct pmu_rule {
    uint16_t event;
    uint16_t care, want; /* it matches if (umask & care) == want */
    /* The signals base + row * stride + column, for each row and column whose bit is set. */
    uint8_t base, stride;
    uint16_t rows, columns;
    int8_t weight;
    uint8_t addend, divisor; /* optional: as in a pmu_formula */
    bool kernel_only, user_only;
};

#define PMU_ANY_UMASK .care = 0
#define PMU_UMASK_HAS(bits) .care = (bits), .want = (bits)
#define PMU_UMASK_IS(value) .care = UINT16_MAX, .want = (value)

#define PMU_GRID(first, step, row_bits, column_bits, times)                          \
    .base = (first), .stride = (step), .rows = (row_bits), .columns = (column_bits), \
    .weight = (times)
#define PMU_TIMES(times, signal) PMU_GRID(signal, 0, 1, 1, times)
#define PMU_SIGNAL(signal) PMU_TIMES(1, signal)
#define PMU_LESS(signal) PMU_TIMES(-1, signal)
/* For what cannot happen on the machines that we model, such as a fill from another socket. */
#define PMU_NOTHING .weight = 0
#define PMU_BRANCHES(kinds, outcomes) PMU_GRID(PMU_SIG_BRANCHES, 4, kinds, outcomes, 1)
#define PMU_LINES(requests, sources) PMU_GRID(PMU_SIG_LINES, PMU_SOURCE_KINDS, requests, sources, 1)
#define PMU_LESS_LINES(requests, sources) \
    PMU_GRID(PMU_SIG_LINES, PMU_SOURCE_KINDS, requests, sources, -1)
#define PMU_TLB_MISSES(misses, pages) PMU_GRID(PMU_SIG_TLB, PMU_PAGE_CLASSES, misses, pages, 1)
#define PMU_FETCHES(pages) PMU_GRID(PMU_SIG_FETCHES, 0, 1, pages, 1)
#define PMU_FLOATS(ops, shapes, times) PMU_GRID(PMU_SIG_FLOAT, PMU_FLOAT_SHAPES, ops, shapes, times)

/* Sets of rows and of columns. */
enum {
    PMU_CONDITIONALS = 1 << PMU_BRANCH_CONDITIONAL,
    PMU_JUMPS = 1 << PMU_BRANCH_JUMP,
    PMU_INDIRECT_JUMPS = 1 << PMU_BRANCH_INDIRECT_JUMP,
    PMU_CALLS = 1 << PMU_BRANCH_CALL,
    PMU_INDIRECT_CALLS = 1 << PMU_BRANCH_INDIRECT_CALL,
    PMU_RETURNS = 1 << PMU_BRANCH_RETURN,
    PMU_FAR_BRANCHES = 1 << PMU_BRANCH_FAR,
    PMU_INTERRUPTS_TAKEN = 1 << PMU_BRANCH_INTERRUPT,
    PMU_EXCEPTIONS_TAKEN = 1 << PMU_BRANCH_EXCEPTION,
    PMU_INDIRECTS = PMU_INDIRECT_JUMPS | PMU_INDIRECT_CALLS,
    PMU_NEAR_BRANCHES = PMU_CONDITIONALS | PMU_JUMPS | PMU_CALLS | PMU_INDIRECTS | PMU_RETURNS,
    PMU_BRANCH_INSTRUCTIONS = PMU_NEAR_BRANCHES | PMU_FAR_BRANCHES,
    PMU_FAR_TRANSFERS = PMU_FAR_BRANCHES | PMU_INTERRUPTS_TAKEN | PMU_EXCEPTIONS_TAKEN,
    PMU_TRANSFERS = PMU_NEAR_BRANCHES | PMU_FAR_TRANSFERS,

    PMU_NOT_TAKEN = 0x3,
    PMU_TAKEN = 0xc,
    PMU_MISPREDICTED = 0xa,
    PMU_ANY_OUTCOME = PMU_NOT_TAKEN | PMU_TAKEN,

    PMU_FOR_LOADS = 1 << PMU_REQUEST_LOAD,
    PMU_FOR_STORES = 1 << PMU_REQUEST_STORE,
    PMU_FOR_FETCHES = 1 << PMU_REQUEST_FETCH,
    PMU_FOR_SOFTWARE_PREFETCHES = 1 << PMU_REQUEST_SOFTWARE_PREFETCH,
    PMU_FOR_L1_PREFETCHES = 1 << PMU_REQUEST_L1_PREFETCH,
    PMU_FOR_L2_PREFETCHES = 1 << PMU_REQUEST_L2_PREFETCH,
    PMU_FOR_DATA_WALKS = 1 << PMU_REQUEST_DATA_WALK,
    PMU_FOR_FETCH_WALKS = 1 << PMU_REQUEST_FETCH_WALK,
    PMU_FOR_WALKS = PMU_FOR_DATA_WALKS | PMU_FOR_FETCH_WALKS,
    PMU_FOR_DEMAND = PMU_FOR_LOADS | PMU_FOR_STORES,
    PMU_FOR_L1D_READS = PMU_FOR_LOADS | PMU_FOR_SOFTWARE_PREFETCHES | PMU_FOR_L1_PREFETCHES,
    PMU_FOR_L1D = PMU_FOR_L1D_READS | PMU_FOR_STORES,
    PMU_FOR_ANYONE = (1 << PMU_REQUEST_KINDS) - 1,

    PMU_FROM_L2 = 1 << PMU_SOURCE_L2,
    PMU_FROM_L3 = 1 << PMU_SOURCE_L3,
    PMU_FROM_PEER = 1 << PMU_SOURCE_PEER,
    PMU_FROM_MEMORY = 1 << PMU_SOURCE_MEMORY,
    PMU_PAST_L2 = PMU_FROM_L3 | PMU_FROM_PEER | PMU_FROM_MEMORY,
    PMU_PAST_L1 = PMU_FROM_L2 | PMU_PAST_L2,

    PMU_LOAD_RELOADS = 1 << PMU_TLB_LOAD * 2, /* from the second-level TLB */
    PMU_LOAD_WALKS = PMU_LOAD_RELOADS << 1,
    PMU_STORE_RELOADS = 1 << PMU_TLB_STORE * 2,
    PMU_STORE_WALKS = PMU_STORE_RELOADS << 1,
    PMU_FETCH_RELOADS = 1 << PMU_TLB_FETCH * 2,
    PMU_FETCH_WALKS = PMU_FETCH_RELOADS << 1,
    PMU_DATA_RELOADS = PMU_LOAD_RELOADS | PMU_STORE_RELOADS,
    PMU_DATA_WALKS = PMU_LOAD_WALKS | PMU_STORE_WALKS,

    PMU_SMALL_PAGES = 1 << PMU_PAGE_SMALL,
    PMU_LARGE_PAGES = 1 << PMU_PAGE_LARGE,
    PMU_GIANT_PAGES = 1 << PMU_PAGE_GIANT,
    PMU_ANY_PAGES = PMU_SMALL_PAGES | PMU_LARGE_PAGES | PMU_GIANT_PAGES,

    PMU_MULTIPLY_ADDS = 1 << PMU_FLOAT_MULTIPLY_ADD,
    PMU_PLAIN_FLOAT_OPS = 1 << PMU_FLOAT_ADD | 1 << PMU_FLOAT_MULTIPLY | 1 << PMU_FLOAT_DIVIDE,

    PMU_ONE_ELEMENT = 1 << PMU_FLOAT_SCALAR_DOUBLE | 1 << PMU_FLOAT_SCALAR_SINGLE,
    PMU_TWO_ELEMENTS = 1 << PMU_FLOAT_PACKED_DOUBLE,
    PMU_FOUR_ELEMENTS = 1 << PMU_FLOAT_PACKED_SINGLE | 1 << PMU_FLOAT_PACKED_DOUBLE_256,
    PMU_EIGHT_ELEMENTS = 1 << PMU_FLOAT_PACKED_SINGLE_256,
};

/* perf calls it FAMILY.VARIANT. */
struct pmu_event_variant {
    const char *name;
    uint32_t bits; /* of the code, counted from the lowest of the unit mask */
};

struct pmu_event_family {
    const char *name;
    uint64_t code;
    const char *doc;
    const struct pmu_event_variant *variants; /* null if the family is one event */
    uint64_t filter;
};

#define PMU_EVENT(name, code, doc) \
    {                              \
        name, code, doc, NULL, 0   \
    }
#define PMU_FAMILY(name, code, doc, ...)                                               \
    {                                                                                  \
        name, code, doc, (const struct pmu_event_variant[]){__VA_ARGS__, {NULL, 0}}, 0 \
    }

/* One of perf's PMUs. */
struct pmu_event_unit {
    const char *name;
    const char *alias; /* optional */
    bool qualified;    /* perf lists its events as NAME/EVENT/ */
    const char *scale_unit;
    double scale;
    /* Those that matter are called event, umask, edge, inv and cmask. Only the first must exist. */
    const struct pmu_field *fields;
    size_t field_count;
    const char *umask_name; /* if it is not "umask" */
    const struct pmu_rule *rules;
    size_t rule_count;
    const struct pmu_event_family *families; /* ends with an empty row */

    /* All optional. */
    const char *filter_names[2]; /* terms that set config1 */
    /* What rules cannot say, after them. Returns whether the event is modelled. */
    bool (*adjust)(uint64_t code, uint64_t filter, bool modelled, int *weights,
                   struct pmu_formula *formula);
    /* Knows the names that are too many to list. */
    bool (*parse_name)(const char *name, uint64_t *code, uint64_t *filter);
};

#define PMU_RULES(array) .rules = (array), .rule_count = PMU_COUNT(array)

/* What Linux programs for one of perf's generic or cache events. */
struct pmu_generic_event {
    const char *name;
    uint64_t code, filter;
};

/* formula.c */

void pmu_rule_apply(const struct pmu_rule *rule, int weights[PMU_SIG_END]);
/* Completes a formula in which only the privilege levels are set. False if it is unmodelled. */
bool pmu_event_compile(const struct pmu_event_unit *unit, uint64_t code, uint64_t filter,
                       struct pmu_formula *formula);
/* Keeps one of several even shares, which add up to the whole. */
void pmu_formula_share(struct pmu_formula *formula, unsigned box, unsigned boxes);
enum pmu_fidelity pmu_formula_fidelity(const struct pmu_formula *formula);
/* The bits of a select that choose the event. */
uint64_t pmu_event_code(const struct pmu_event_unit *unit, uint64_t select);
const struct pmu_field *pmu_event_umask(const struct pmu_event_unit *unit);

/* names.c */

struct pmu_event_label {
    char text[2 * PMU_NAME_SIZE];
    const char *doc; /* null if the code has no name */
};

/* The vendor's name for a code, or else the code as perf takes it. */
struct pmu_event_label pmu_event_label(const struct pmu_event_unit *unit, uint64_t code,
                                       uint64_t filter);

/* An event as a name defines it, before terms and modifiers. */
struct pmu_named_event {
    char name[2 * PMU_NAME_SIZE];
    const char *alias, *doc;
    const struct pmu_event_unit *unit; /* null for a software event */
    enum pmu_event_type type;
    uint64_t config; /* of a generic or software event */
    uint64_t code, filter;
    bool has_code;
    uint8_t signal; /* of a software event */
};

/* Stops at the first event for which `visit` returns true, and then returns true itself. */
typedef bool pmu_event_visitor(void *context, const struct pmu_named_event *event);
bool pmu_events_visit(const struct pmu_profile *profile, pmu_event_visitor *visit, void *context);

/* Works out the rest of an event whose name and modifiers are set. */
void pmu_event_complete(const struct pmu_profile *profile, const struct pmu_named_event *named,
                        struct pmu_event *event);

/* unmapped.c */

/* As pmu_event_compile(), for a generic event that has no code. */
bool pmu_unmapped_event_compile(const struct pmu_named_event *event, struct pmu_formula *formula);

/* generic.c */

bool pmu_generic_events_visit(const struct pmu_profile *profile, pmu_event_visitor *visit,
                              void *context);

#endif
