/* The state of a package and of its cores' PMUs, private to model/ and its subfolders. */
#ifndef MODEL_CORE_H
#define MODEL_CORE_H

#include <pmuemu/listener.h>

#include "model/package.h"
#include "model/power.h"
#include "model/profile.h"

/* Time is counted in stretches, over each of which the frequency is constant. */
struct pmu_clock {
    uint64_t hz;
    uint64_t start_cycles[2], start_ticks[2]; /* of this stretch, by privilege level */
    uint64_t idle_ticks;
    uint64_t tsc_offset;
    uint64_t last_read;   /* the latest time that RDTSC has seen */
    uint64_t next_change; /* the step at which PMU_INJECT_CLOCK acts again */
};

/* An interrupt between its cause and its delivery. */
struct pmu_flight {
    uint64_t step;   /* when it is raised, or PMU_NEVER */
    uint64_t causes; /* status bits */
    bool waits;      /* PMU_INJECT_LATE_NMI: for its counters to be disabled */
};

/* Of pmu_lbr.last: the last branch before an interrupt or exception. */
enum { PMU_LAST_EVENT_FROM = 2, PMU_LAST_EVENT_TO, PMU_LAST_EVENT_INFO };

struct pmu_lbr {
    struct pmu_lbr_setup setup;
    struct pmu_branch_stack stack;   /* addresses as the registers show them */
    uint64_t inserts[2];             /* by privilege level */
    uint64_t last[5];                /* the last branch's from and to, then the last event's */
    uint64_t info[PMU_MAX_BRANCHES]; /* the INFO registers, beside the stack's entries */
    uint64_t inserted_cycle;         /* of the newest entry, if `timing` */
    bool timing;                     /* it has been recording ever since that entry */
    struct pmu_branch traced;        /* the branch for pmu_profile.trace, unless its kind is none */
};

static inline bool pmu_lbr_records(const struct pmu_lbr_setup *setup)
{
    return setup->enabled && !setup->frozen;
}

enum { PMU_INTERRUPTS = PMU_INTERRUPT_IBS + 1 };

struct pmu_core {
    const struct pmu_profile *profile; /* that of its kind, as is the geometry */
    const struct pmu_geometry *geometry;
    struct pmu_package *package;
    struct pmu_pipeline *pipeline;
    struct pmu_wire wire;
    const struct pmu_level *level; /* null unless the wire is one */
    struct pmu_host host;
    struct pmu_meter *meters; /* those with deadlines come first */
    struct pmu_deadline meters_due;
    bool meters_want_branches;
    unsigned index;

    /* From here on there are no pointers, and a snapshot takes it all. */
    uint64_t registers[PMU_STORED_COUNT];
    struct pmu_counter counters[PMU_MAX_COUNTERS];
    struct pmu_clock clock;
    struct pmu_halt halt;
    struct pmu_sleep sleep;
    struct pmu_lbr lbr;
    struct pmu_flight flights[PMU_INTERRUPTS];
    uint64_t held;         /* the causes of a PMI that waits for the unmask */
    uint64_t service_step; /* pmu_core_service() has nothing to do before it */
    uint64_t skid, random;
    unsigned wrapped, records;   /* bits of counters with a wrap, or a record, to be handled */
    struct pmu_retired recorded; /* the step that those records describe */
};

enum { PMU_MAX_UNMODELLED = 256 };

/* What the cores of one kind have in common, once the configuration has been applied. */
struct pmu_kind {
    const struct pmu_profile *profile;
    struct pmu_profile slowed; /* what `profile` points to, if pmu_config.mhz was set */
    struct pmu_geometry geometry;
};

struct pmu_package {
    struct pmu_kind kinds[2]; /* the second is that of a hybrid part's E-cores */
    struct pmu_cpu_id cpu_id; /* all zeros, unless it replaces the part's */
    unsigned inject;
    bool exact_only;
    struct pmu_shared *shared;
    unsigned core_count;
    struct pmu_core *cores[PMU_MAX_CORES];
    unsigned running; /* the core that was last serviced */
    uint64_t line;
    unsigned listener_count;
    struct pmu_listener listeners[PMU_MAX_LISTENERS];
    struct pmu_symbolizer symbolizer;
    struct pmu_machine *machine;
    unsigned unmodelled_count;
    uint64_t unmodelled[PMU_MAX_UNMODELLED]; /* hashes of the latest things reported */

    /* A snapshot takes the rest. */
    uint64_t registers[PMU_STORED_COUNT];
    struct pmu_counter uncore[PMU_MAX_UNCORE_COUNTERS];
    struct pmu_sleep sleep;
    uint64_t kernel_totals[PMU_SIG_END - PMU_SIG_PAGE_FAULTS];
};

/* core.c */

/* Returns null if out of memory. */
struct pmu_core *pmu_core_new(struct pmu_package *package, const struct pmu_kind *kind,
                              const struct pmu_config *config);
void pmu_core_free(struct pmu_core *core);

static inline bool pmu_core_injects(const struct pmu_core *core, enum pmu_injection injection)
{
    return pmu_package_injects(core->package, injection);
}

static inline unsigned pmu_core_all_counters(const struct pmu_core *core)
{
    return core->profile->counters + core->profile->hidden_counters;
}

/* Reconfigures the counters and the LBR from the registers, after a change to any of those. */
void pmu_core_refresh(struct pmu_core *core, const struct pmu_retired *step);
/* Gives the pipeline the earliest deadline of the counters, the meters and the clock. */
void pmu_core_set_deadline(struct pmu_core *core);
/* Requests an interrupt, which is raised after the skid. `causes` are its status bits. */
void pmu_core_request(struct pmu_core *core, enum pmu_interrupt interrupt, uint64_t causes);
/* For a part whose overflow interrupt is a level: that has fallen. */
void pmu_core_withdraw(struct pmu_core *core);

/* clock.c */

/* The total of a signal, whether the pipeline or the PMU keeps it. */
uint64_t pmu_core_total(const struct pmu_core *core, enum pmu_signal signal, bool user);
/* Converts core cycles to the unit of `signal` (core, reference or bus cycles) at this clock. */
uint64_t pmu_clock_convert(const struct pmu_core *core, enum pmu_signal signal, uint64_t cycles);
/* Makes the next random change of PMU_INJECT_CLOCK. */
void pmu_clock_wander(struct pmu_core *core);

/* cpu_id.c */

enum pmu_status pmu_cpu_id_check(struct pmu_cpu_id id, const struct pmu_profile *profile,
                                 struct pmu_error *error);

/* lbr.c */

void pmu_lbr_refresh(struct pmu_core *core);
/* Empties it, and sets its depth. */
void pmu_lbr_clear(struct pmu_core *core, unsigned depth);
/* The place in the stack of the entry whose registers have that index. */
unsigned pmu_lbr_slot(const struct pmu_core *core, unsigned index);
void pmu_lbr_branches(struct pmu_core *core, const struct pmu_branch *branches, size_t count);

/* meter.c: these keep `meters_due` right. */

void pmu_meters_on_deadline(struct pmu_core *core, const struct pmu_retired *step,
                            const struct pmu_deadline *now);
void pmu_meters_steps(struct pmu_core *core, const struct pmu_steps *steps);
void pmu_meters_branches(struct pmu_core *core, const struct pmu_branch *branches, size_t count);
void pmu_meters_clock_changed(struct pmu_core *core);
/* Called before and after a restore, whose jump in the totals the meters must not count. */
void pmu_meters_pause(struct pmu_core *core);
void pmu_meters_resume(struct pmu_core *core);

/* listeners.c */

/* Sends a notice, with the core, time and address filled in: that of `step`, or else the next. */
void pmu_core_notify(struct pmu_core *core, const struct pmu_retired *step,
                     struct pmu_notice *notice);
/* Tells listeners of a gap in the model, unless the same text was reported before. */
__attribute__((format(printf, 4, 5))) void pmu_core_unmodelled(struct pmu_core *core,
                                                               uint32_t address, uint64_t value,
                                                               const char *format, ...);

struct pmu_branch_text {
    char text[3 * sizeof(struct pmu_place_name)];
};

/* "0x1010 f+0x10 -> 0x2000 g, mispredicted" */
struct pmu_branch_text pmu_package_branch_text(const struct pmu_package *package,
                                               const struct pmu_branch_entry *entry);

#endif
