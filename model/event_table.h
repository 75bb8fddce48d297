/*
 * The tables in which a part describes its events. An event's code is the value that selects it in
 * a counter. One table gives codes the names that perf knows; another, of rules, says which of the
 * pipeline's signals each code adds up. An event's fidelity follows from its signals.
 */
#ifndef MODEL_EVENT_TABLE_H
#define MODEL_EVENT_TABLE_H

#include <linux/perf_event.h>

#include <pmuemu/events.h>

#include "model/register_table.h"

/*
 * Every rule that matches a code adds its signals, though a branch, a line or a TLB miss that two
 * of them claim counts once. A code that no rule matches is unmodelled.
 */
struct pmu_rule {
    uint16_t event;
    uint16_t care, want; /* it matches if (umask & care) == want */
    /* A grid of signals: base + row * stride + column, for each row and column bit set. */
    uint8_t base, stride;
    uint16_t rows, columns;
    int8_t weight;
    uint8_t addend, divisor; /* optional: as in a pmu_formula */
    uint8_t plus, minus;     /* optional: one more signal to add, and one to subtract */
    bool kernel_only, user_only;
    /*
     * If not 0, the rule is only for codes with this threshold, and its signals are already the
     * cycles that reach it or, with `edge`, the runs of them. Such rules come before all others,
     * as a threshold that has to be applied cycle by cycle is slow.
     */
    uint8_t cmask;
    bool edge;
    uint8_t filter;      /* if not 0, it is only for events with this filter */
    uint8_t generations; /* if not 0, it is only for a unit whose generation is one of these */
    const char *assumes; /* optional: what the count rests on, which makes it at best modelled */
};

#define PMU_ANY_UMASK .care = 0
#define PMU_UMASK_HAS(bits) .care = (bits), .want = (bits)
#define PMU_UMASK_IS(value) .care = UINT16_MAX, .want = (value)

/* For macros: the rule for an event whose unit mask has these bits. */
#define PMU_RULE(event, bits, ...) PMU_ENTRY(event, PMU_UMASK_HAS(bits), __VA_ARGS__)

#define PMU_GRID(first, step, row_bits, column_bits, times)                          \
    .base = (first), .stride = (step), .rows = (row_bits), .columns = (column_bits), \
    .weight = (times)
#define PMU_TIMES(times, signal) PMU_GRID(signal, 0, 1, 1, times)
#define PMU_SIGNAL(signal) PMU_TIMES(1, signal)
/* The signals from `first` to `last`. */
#define PMU_SIGNALS(first, last) PMU_GRID(first, 0, 1, (2 << ((last) - (first))) - 1, 1)
#define PMU_PLUS(signal) .plus = (signal)
#define PMU_MINUS(signal) .minus = (signal)
/* Loads and stores, where a read-modify-write counts once. */
#define PMU_DATA_ACCESSES \
    PMU_SIGNAL(PMU_SIG_LOADS), PMU_PLUS(PMU_SIG_STORES), PMU_MINUS(PMU_SIG_MODIFIES)
/* For what cannot happen on the machines that we model, such as a fill from another socket. */
#define PMU_NOTHING .weight = 0
/* For what can happen on the real part, but never does in the model. */
#define PMU_LEFT_OUT(reason) .assumes = (reason)
#define PMU_DIVIDED_BY(number) .divisor = (number)
#define PMU_X87_INSTRUCTIONS PMU_SIGNALS(PMU_SIG_X87_ADD, PMU_SIG_X87_OTHER)
#define PMU_PREFETCH_INSTRUCTIONS \
    PMU_SIGNALS(PMU_SIG_PREFETCH_TEMPORAL, PMU_SIG_PREFETCH_NONTEMPORAL)
/* The cycles in which nothing retires, whatever the cause. */
#define PMU_STALL_CYCLES(times) PMU_GRID(PMU_SIG_EMPTY_CYCLES, 0, 1, 0x3, times)
#define PMU_BRANCHES(kinds, outcomes) PMU_GRID(PMU_SIG_BRANCHES, 4, kinds, outcomes, 1)
#define PMU_LINES(requests, sources) PMU_GRID(PMU_SIG_LINES, PMU_SOURCE_KINDS, requests, sources, 1)
#define PMU_MINUS_LINES(requests, sources) \
    PMU_GRID(PMU_SIG_LINES, PMU_SOURCE_KINDS, requests, sources, -1)
#define PMU_TLB_MISSES(misses, pages) PMU_GRID(PMU_SIG_TLB, PMU_PAGE_CLASSES, misses, pages, 1)
#define PMU_FETCHES(pages) PMU_GRID(PMU_SIG_FETCHES, 0, 1, pages, 1)
#define PMU_FLOATS(ops, widths, times) PMU_GRID(PMU_SIG_FLOAT, PMU_FLOAT_SHAPES, ops, widths, times)

/* The sets of rows and of columns that the macros above take. */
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
    PMU_FOR_L2_LOAD_PREFETCHES = 1 << PMU_REQUEST_L2_PREFETCH,
    PMU_FOR_L2_STORE_PREFETCHES = 1 << PMU_REQUEST_L2_STORE_PREFETCH,
    PMU_FOR_L2_PREFETCHES = PMU_FOR_L2_LOAD_PREFETCHES | PMU_FOR_L2_STORE_PREFETCHES,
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
    PMU_DIVIDES_AND_ROOTS = 1 << PMU_FLOAT_DIVIDE | 1 << PMU_FLOAT_ROOT,
    PMU_PLAIN_FLOAT_OPS = (1 << PMU_FLOAT_OPS) - 1 - PMU_MULTIPLY_ADDS,

    PMU_ONE_ELEMENT = 1 << PMU_FLOAT_SCALAR_DOUBLE | 1 << PMU_FLOAT_SCALAR_SINGLE,
    PMU_TWO_ELEMENTS = 1 << PMU_FLOAT_PACKED_DOUBLE,
    PMU_FOUR_ELEMENTS = 1 << PMU_FLOAT_PACKED_SINGLE | 1 << PMU_FLOAT_PACKED_DOUBLE_256,
    PMU_EIGHT_ELEMENTS = 1 << PMU_FLOAT_PACKED_SINGLE_256,
};

/* A word of an event's name, and the bits that it stands for. */
struct pmu_event_word {
    const char *name;
    uint64_t bits;
};

/* Events that perf calls FAMILY.VARIANT. A variant's bits start at the code's unit mask. */
struct pmu_event_family {
    const char *name;
    uint64_t code;
    const char *doc;                       /* null if it is that of the row before */
    const struct pmu_event_word *variants; /* null if the family is one event */
    uint64_t filter;                       /* perf's config1: the value for a second register */
    uint8_t generations;                   /* as in a pmu_rule */
};

#define PMU_EVENT(name, code, doc) PMU_ENTRY(name, code, doc, NULL, 0, 0)
#define PMU_FILTERED(name, code, filter, doc) PMU_ENTRY(name, code, doc, NULL, filter, 0)
#define PMU_WORDS(...) ((const struct pmu_event_word[]){__VA_ARGS__, {NULL, 0}})
#define PMU_FAMILY(name, code, doc, ...) PMU_ENTRY(name, code, doc, PMU_WORDS(__VA_ARGS__), 0, 0)

/*
 * Events too many to list. The prefix is followed by a word from each list, up to one that does not
 * end in a dot, and their bits make up the filter. With no lists, the filter follows as a number.
 */
struct pmu_event_pattern {
    const char *prefix;
    uint64_t code;
    const struct pmu_event_word *lists[3];
};

/* Runs after the rules, for what they cannot express. Returns whether the event is modelled. */
typedef bool pmu_event_adjuster(uint64_t code, uint64_t filter, bool modelled, int *weights,
                                struct pmu_formula *formula);

/* A set of counters with events of its own, which perf calls a PMU: "cpu", "amd_l3". */
struct pmu_event_unit {
    const char *name;
    const char *alias;      /* optional */
    bool qualified;         /* perf lists its events as NAME/EVENT/ */
    const char *scale_unit; /* optional: a count times `scale` is in this unit */
    double scale;
    /* The layout of a code. "event" must exist; "umask", "edge", "inv" and "cmask" may. */
    const struct pmu_field *fields;
    size_t field_count;
    const char *umask_name; /* if it is not "umask" */
    const struct pmu_rule *rules;
    size_t rule_count;
    const struct pmu_event_family *families; /* ends with an empty row */

    /* All optional. */
    const char *filter_names[3];              /* perf's terms that set the filter */
    const struct pmu_event_pattern *patterns; /* ends with an empty row */
    pmu_event_adjuster *adjust;
    uint8_t generation; /* one bit, where the parts of several generations share their tables */
};

static inline bool pmu_unit_is_of(const struct pmu_event_unit *unit, unsigned generations)
{
    return !generations || generations & unit->generation;
}

#define PMU_RULES(array) .rules = (array), .rule_count = PMU_COUNT(array)

/* The codes that Linux programs for perf's generic events, or 0 where it has none. */
struct pmu_generic_codes {
    uint64_t hardware[PERF_COUNT_HW_MAX];
    /* For each cache: loads, load misses, stores, store misses, prefetches, prefetch misses. */
    uint64_t caches[PERF_COUNT_HW_CACHE_MAX][6], cache_filters[PERF_COUNT_HW_CACHE_MAX][6];
};

/* formula.c */

void pmu_rule_apply(const struct pmu_rule *rule, int weights[PMU_SIG_END]);
/* Completes a formula in which only the privilege levels are set. False if it is unmodelled. */
bool pmu_event_compile(const struct pmu_event_unit *unit, uint64_t code, uint64_t filter,
                       struct pmu_formula *formula);
/* The `assumes` of the first rule for this code that has one, or null. */
const char *pmu_event_assumes(const struct pmu_event_unit *unit, uint64_t code, uint64_t filter);
/* Makes a formula count only the share of one of `boxes` boxes that split the events evenly. */
void pmu_formula_share(struct pmu_formula *formula, unsigned box, unsigned boxes);
enum pmu_fidelity pmu_formula_fidelity(const struct pmu_formula *formula);
/* Whether it counts anything but exact signals and time, which is all that `exact_only` leaves. */
bool pmu_formula_needs_pipeline(const struct pmu_formula *formula);

static inline bool pmu_signal_is_time(unsigned signal)
{
    return signal == PMU_SIG_CYCLES || signal == PMU_SIG_REFERENCE_CYCLES ||
           signal == PMU_SIG_BUS_CYCLES;
}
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

/* What an event's name alone says, before terms (cmask=2) and modifiers (:u) are applied. */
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

struct pmu_event_cursor {
    size_t generic, unit, family, variant; /* where the next event is */
    const struct pmu_field *umask;         /* of that unit */
    char *suffix;                          /* where the family's name ends in event.name */
    struct pmu_named_event event;
};

/* Steps through every named event of a profile, from a cursor that is all zeros. */
bool pmu_event_next(const struct pmu_profile *profile, struct pmu_event_cursor *cursor);
/* The same with a callback, until that returns true. */
void pmu_events_visit(const struct pmu_profile *profile,
                      bool (*visit)(void *context, const struct pmu_named_event *event),
                      void *context);

/* Fills in the rest of `event`, whose name and modifiers are already set. */
void pmu_event_complete(const struct pmu_profile *profile, const struct pmu_named_event *named,
                        struct pmu_event *event);

/* hybrid.c */

/* Makes one event of what its name means on P-cores and on E-cores. One of those may be null. */
void pmu_event_join(const struct pmu_profile *profile, unsigned cores, const struct pmu_event *on_p,
                    const struct pmu_event *on_e, struct pmu_event *event);

/* generic.c */

/* Every generic event in turn, then false. */
bool pmu_generic_event_get(const struct pmu_profile *profile, size_t index,
                           struct pmu_named_event *event);
/* Reads any of perf's spellings of a cache event, such as l1d-read-miss. */
bool pmu_cache_event_parse(const struct pmu_profile *profile, const char *name,
                           struct pmu_named_event *event);
/* As pmu_event_compile(), for a generic event to which Linux gives no code. */
bool pmu_unmapped_event_compile(const struct pmu_named_event *event, struct pmu_formula *formula);

#endif
