/*
 * Meters count and sample from outside the guest, which cannot see them. A core takes any number.
 * They run the same counting code as its registers, on whichever thread feeds the pipeline, and
 * never shorten what pmu_core_service() returns. Snapshots leave them out.
 */
#ifndef PMUEMU_METER_H
#define PMUEMU_METER_H

#include <pmuemu/events.h>
#include <pmuemu/registers.h>

struct pmu_meter;

/* Counts from now on; an unmodelled event stays at 0. The core owns the meter. */
enum pmu_status pmu_meter_new(struct pmu_core *core, const struct pmu_event *event,
                              struct pmu_meter **meter, struct pmu_error *error);
/* Frees a meter early; otherwise its core does. Do not call it from a sample's callback. */
void pmu_meter_free(struct pmu_meter *meter);
/* Counts only what the pipeline has been fed so far. */
uint64_t pmu_meter_read(struct pmu_meter *meter);

/* The step in which a period ran out: there is no skid. */
struct pmu_sample {
    uint64_t pc;
    bool user;
    uint64_t time; /* pmu_core_time() */
    uint64_t code_page_size;
    /* The access that caused the event, or else the instruction's first. */
    bool has_data;
    struct pmu_sample_data {
        uint64_t va, pa, page_size;
        unsigned latency;
        enum pmu_access_kind kind;
        enum pmu_source source;
        bool tlb_miss, walked, locked;
    } data;
    unsigned branch_count;
    struct pmu_branch_entry branches[PMU_MAX_BRANCHES]; /* newest first, up to this step's own */
};

/* Which taken branches a stack keeps. */
struct pmu_branch_filter {
    unsigned kinds;        /* bit n: enum pmu_branch_kind n */
    bool user, kernel;     /* where the branch ends */
    bool call_stack;       /* a return removes the newest entry and adds none */
    bool no_calls_to_next; /* leave out a call to the next instruction, as a call stack does */
};

struct pmu_sampling {
    uint64_t period;
    unsigned branch_depth; /* up to PMU_MAX_BRANCHES; 0 for no stack */
    struct pmu_branch_filter branch_filter;
    void *context;
    /* Once for each period, so several times for a step that spans several. */
    void (*sample)(void *context, const struct pmu_sample *sample);
};

/* Fails for a period of 0, and for an event that is unmodelled or belongs to no instruction. */
enum pmu_status pmu_meter_sample(struct pmu_meter *meter, const struct pmu_sampling *sampling,
                                 struct pmu_error *error);
/*
 * For a switch of tasks: pmu_meter_save_branches() copies out the stack, newest first, and returns
 * its length, and pmu_meter_load_branches() replaces the stack with such a copy.
 */
unsigned pmu_meter_save_branches(const struct pmu_meter *meter,
                                 struct pmu_branch_entry branches[PMU_MAX_BRANCHES]);
void pmu_meter_load_branches(struct pmu_meter *meter, const struct pmu_branch_entry *branches,
                             unsigned count);
/* From its own callback: changes the distance to the next sample, and to those after it. */
void pmu_meter_set_period(struct pmu_meter *meter, uint64_t period);

#endif
