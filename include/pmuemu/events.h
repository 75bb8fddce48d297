/* Events, spelt as perf spells them. */
#ifndef PMUEMU_EVENTS_H
#define PMUEMU_EVENTS_H

#include <pmuemu/core.h>

enum pmu_fidelity {
    PMU_UNMODELLED, /* pmuemu cannot count it, or the part has no such event */
    PMU_MODELLED,   /* a repeatable estimate */
    PMU_EXACT,      /* what an ideal part would count */
};

const char *pmu_fidelity_name(enum pmu_fidelity fidelity);

enum { PMU_MAX_TERMS = 64, PMU_EVENT_NAME_SIZE = 160 };

/* What an event counts: a weighted sum of signals, which a threshold may turn into cycles. */
struct pmu_formula {
    struct pmu_term {
        uint8_t signal; /* enum pmu_signal or enum pmu_package_signal */
        int8_t weight;
    } terms[PMU_MAX_TERMS];
    uint8_t term_count;
    uint8_t threshold; /* if not 0, counts the cycles in which the sum reaches it */
    bool invert;       /* or those in which it does not */
    bool edge;         /* only the first of each run of such cycles */
    bool user, kernel;
    uint16_t min_latency; /* if not 0, counts only the loads that take longer */
    /* If there is a divisor, the sum becomes (sum * multiplier + addend) / divisor. */
    uint32_t multiplier, addend, divisor;
    bool estimated; /* it rests on an assumption, so it is not exact even if its signals are */
};

/* The values of perf_event_attr.type. A unit's own type is chosen by the kernel at boot. */
enum pmu_event_type {
    PMU_EVENT_HARDWARE = 0,
    PMU_EVENT_SOFTWARE = 1,
    PMU_EVENT_CACHE = 3,
    PMU_EVENT_RAW = 4,
    PMU_EVENT_UNCORE,
};

/* The cores of a hybrid package on which an event counts. */
enum pmu_event_kinds { PMU_ON_ANY_CORE, PMU_ON_P_CORES, PMU_ON_E_CORES, PMU_ON_BOTH_KINDS };

/* A plain value: copy it freely. */
struct pmu_event {
    char name[PMU_EVENT_NAME_SIZE]; /* as it was typed, or as its name= term says */
    const char *doc;                /* may be empty */
    const char *pmu;                /* "cpu", "uncore_imc", "software" */
    enum pmu_fidelity fidelity;
    enum pmu_event_type type;
    uint64_t config, config1; /* as in perf_event_attr */
    uint64_t code;            /* what goes in an event select; `config` for a raw event */
    bool has_code;            /* false if Linux maps this generic event to nothing on the part */
    bool user, kernel;        /* both, unless :u or :k says otherwise */
    unsigned precise;         /* how many times :p was given */
    uint64_t period;          /* from a period= term, or 0 */
    enum pmu_event_kinds kinds;
    struct pmu_formula e_formula; /* with PMU_ON_BOTH_KINDS, what E-cores count */
    const char *unit; /* "", "MiB", "msec" or "ns": perf shows the count times `scale` */
    double scale;
    struct pmu_formula formula;
    const char *assumes; /* if not null, what a modelled count rests on, or why it is 0 */
};

/*
 * One event: "cycles:u", "ex_ret_brn", "r1c7", "cpu/event=0xc0,cmask=2/k",
 * "uncore_imc/data_reads/". A name that pmuemu knows but cannot count is no error: its fidelity
 * says so.
 */
enum pmu_status pmu_event_parse(const struct pmu_profile *profile, const char *text,
                                struct pmu_event *event, struct pmu_error *error);

enum { PMU_MAX_EVENTS = 4096 };

/* Start from all zeros. */
struct pmu_event_list {
    struct pmu_event *events;
    size_t count;
};

/* Appends the argument of one -e: events between commas, which may be in {groups}. */
enum pmu_status pmu_event_list_parse(const struct pmu_profile *profile, const char *text,
                                     struct pmu_event_list *list, struct pmu_error *error);
/*
 * The same for events to count on all the cores of a package. On a hybrid one, each kind of core
 * counts an event by its own tables. One that only one kind counts is named as cpu_core/NAME/ or
 * cpu_atom/NAME/, and that spelling also asks for one kind.
 */
enum pmu_status pmu_package_parse_events(struct pmu_package *package, const char *text,
                                         struct pmu_event_list *list, struct pmu_error *error);
/* What the event counts on that core, which may be nothing. */
const struct pmu_formula *pmu_event_formula(const struct pmu_event *event,
                                            const struct pmu_core *core);
void pmu_event_list_free(struct pmu_event_list *list);

/* Every named event in turn, then false: generic ones, the vendor's, then the uncore's. */
bool pmu_event_get(const struct pmu_profile *profile, size_t index, struct pmu_event *event);

/* What an imported trace, or another source, must supply for an event's count to mean something. */
enum pmu_need {
    PMU_NEEDS_INSTRUCTIONS = 1 << 0, /* each instruction, with its address */
    PMU_NEEDS_ACCESSES = 1 << 1,     /* loads and stores, with their addresses */
    PMU_NEEDS_SIZES = 1 << 2,        /* the sizes of those */
    PMU_NEEDS_BRANCHES = 1 << 3,     /* the kind and outcome of each branch */
    PMU_NEEDS_CLASSES = 1 << 4,      /* what instructions do: divides, locks, prefetches */
    PMU_NEEDS_TIMING = 1 << 5,       /* the registers that instructions read and write */
    PMU_NEEDS_SYSTEM = 1 << 6,       /* page faults, TLB flushes, entries to the kernel */
};

/* The enum pmu_need bits of its signals. */
unsigned pmu_event_needs(const struct pmu_event *event);

#endif
