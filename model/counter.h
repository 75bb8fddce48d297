/* Hardware counters, for any part. A profile decodes its registers into a pmu_setup for each. */
#ifndef MODEL_COUNTER_H
#define MODEL_COUNTER_H

#include "model/accumulator.h"

struct pmu_event_unit;

enum { PMU_MAX_UNCORE_COUNTERS = 32 };

/* What the registers ask of one counter. */
struct pmu_setup {
    uint64_t code, filter; /* the event, as pmu_event.code and config1 give it */
    uint32_t address, select_address;
    uint8_t unit; /* an index into pmu_profile.units */
    uint8_t width;
    uint8_t status_bit;
    uint8_t box, boxes;    /* if `boxes` is not 0, it counts share `box` of that many */
    uint8_t overcount;     /* a signal that it counts by mistake, or 0 */
    struct pmu_term wired; /* if it has a weight, what the counter counts in place of an event */

    /* It runs if the first two hold, and none of the next three. */
    bool enabled;    /* in its own select */
    bool allowed;    /* by a global control, if there is one */
    bool frozen;     /* by an earlier overflow */
    bool guest_only; /* it counts only in a virtual machine, and none ever runs */
    bool misplaced;  /* this counter cannot count that event */
    bool user, kernel;

    bool interrupts;
    bool carries, chained; /* the next counter counts its overflows; it counts the last one's */
    bool triggers; /* an overflow starts a trace of branches, so it must be noticed at once */
    bool precise;  /* the event after an overflow goes to pmu_profile.record */
    bool records_at_wrap; /* or rather the event that overflows it */
};

struct pmu_counter {
    struct pmu_setup setup;
    struct pmu_formula formula; /* of the setup's event, once it has been enabled */
    bool compiled, modelled, running;
    bool has_run; /* since its event was chosen */
    struct pmu_accumulator accumulator;
    uint64_t value; /* when the accumulator was last advanced; an uncore counter's does not wrap */
    uint64_t floor; /* an unfenced read cannot go back before this value */
    bool armed;     /* it is precise and has wrapped, so its next event makes a record */
    struct pmu_deadline due;

    /* For `why`, about the time since it last started to run: */
    uint64_t start_instructions[2]; /* the core's totals then, by privilege level */
    uint64_t counted;               /* until the accumulator was last advanced */
};

/* Switches to a new setup, after counting what happened under the old one. */
void pmu_counter_configure(struct pmu_core *core, struct pmu_counter *counter,
                           const struct pmu_setup *setup);

uint64_t pmu_counter_read(const struct pmu_core *core, unsigned index);
void pmu_counter_write(struct pmu_core *core, unsigned index, uint64_t value);
/* The events since it last started to run, whatever was written to it. */
uint64_t pmu_counter_counted(const struct pmu_core *core, unsigned index);
/* How much less than pmu_counter_read() an unfenced read gives now. Later ones give no less. */
uint64_t pmu_counter_read_early(struct pmu_core *core, unsigned index);

/* Brings its value up to date. A wrap sets its bit in pmu_core.wrapped. */
void pmu_counter_update(struct pmu_core *core, unsigned index, const struct pmu_retired *step);
/* Sets its deadline: the earliest that it can wrap or make a record. */
void pmu_counter_schedule(struct pmu_core *core, unsigned index);
/* The fewest steps after which it may need pmu_core_service(). */
uint64_t pmu_counter_budget(const struct pmu_core *core, unsigned index);

/* What a wrap usually means: sets the status bit, and requests the interrupt if it is enabled. */
void pmu_counter_overflow(struct pmu_core *core, unsigned index, const struct pmu_retired *step);

/* Uncore counters never interrupt, so they have no deadlines. The value read here does not wrap. */
uint64_t pmu_uncore_read(const struct pmu_core *core, unsigned index);
void pmu_uncore_write(struct pmu_core *core, unsigned index, uint64_t value);
/* Reconfigures them from the registers, after a change to any of those. */
void pmu_uncore_refresh(struct pmu_core *core);

#endif
