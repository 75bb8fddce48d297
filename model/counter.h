/* Hardware counters, apart from the registers through which each part shows them. */
#ifndef MODEL_COUNTER_H
#define MODEL_COUNTER_H

#include "model/accumulator.h"

struct pmu_event_unit;

enum { PMU_MAX_COUNTERS = 10, PMU_MAX_UNCORE_COUNTERS = 32 };

/* What the registers ask of one counter. */
struct pmu_setup {
    uint64_t code, filter; /* the event, as pmu_event.code and config1 give it */
    uint32_t address, select_address;
    uint8_t unit; /* an index into pmu_profile.units */
    uint8_t width;
    uint8_t status_bit;
    uint8_t box, boxes; /* if `boxes` is not 0, it sees only this share of the events */
    uint8_t overcount;  /* a signal that it counts by mistake, or 0 */

    /* It runs if the first two hold, and none of the next three. */
    bool enabled;    /* in its own select */
    bool allowed;    /* by a global control, if there is one */
    bool frozen;     /* by an earlier overflow */
    bool guest_only; /* and there is never a guest */
    bool misplaced;  /* this counter cannot count that event */
    bool user, kernel;

    bool interrupts;
    bool precise; /* the event after an overflow goes to pmu_profile.record */
};

struct pmu_counter {
    struct pmu_setup setup;
    struct pmu_formula formula; /* of the setup's event, once it has been enabled */
    bool compiled, modelled, running;
    bool has_run; /* since its event was chosen */
    struct pmu_accumulator accumulator;
    uint64_t value; /* when the accumulator was last advanced; an uncore counter's does not wrap */
    uint64_t floor; /* an unfenced read cannot go back before this value */
    bool armed;     /* precise, and past its wrap */
    struct pmu_due due;
};

/* Takes up a new setup, after counting what happened under the old one. */
void pmu_counter_configure(struct pmu_core *core, struct pmu_counter *counter,
                           const struct pmu_setup *setup);

uint64_t pmu_counter_read(const struct pmu_core *core, unsigned index);
void pmu_counter_write(struct pmu_core *core, unsigned index, uint64_t value);
/* How much less than pmu_counter_read() an unfenced read gives now. Later ones give no less. */
uint64_t pmu_counter_read_early(struct pmu_core *core, unsigned index);

/* Brings its value up to date, and leaves a wrap in pmu_core.wrapped. */
void pmu_counter_settle(struct pmu_core *core, unsigned index, const struct pmu_retired *step);
/* Works out when it next needs a look. */
void pmu_counter_schedule(struct pmu_core *core, unsigned index);
/* The fewest steps after which it may need pmu_core_service(). */
uint64_t pmu_counter_horizon(const struct pmu_core *core, unsigned index);

/* What a wrap usually means: sets the status bit, and requests the interrupt if it is enabled. */
void pmu_counter_overflow(struct pmu_core *core, unsigned index, const struct pmu_retired *step);

/* Uncore counters never interrupt, so they are only looked at when read. This one never wraps. */
uint64_t pmu_uncore_read(const struct pmu_core *core, unsigned index);
void pmu_uncore_write(struct pmu_core *core, unsigned index, uint64_t value);

#endif
