/*
 * A CPU model: tables, and a few operations that read its registers. Shared code asks a profile
 * about a behaviour, never about a vendor. To add a part, define one and list it in profile.c.
 */
#ifndef MODEL_PROFILE_H
#define MODEL_PROFILE_H

#include "model/branch_stack.h"
#include "model/counter.h"
#include "model/event_table.h"
#include "model/register_table.h"

struct pmu_case;

/* How a branch looks in an LBR's pair of registers. Bit 63 of FROM says it was mispredicted. */
struct pmu_lbr_format {
    unsigned depth;              /* 0: the part has no LBR */
    uint64_t from_mask, to_mask; /* the bits of each address that are kept */
    uint64_t to_flags;
    bool shifts; /* entry 0 is always the newest; otherwise the entries are a ring */
};

/* What the registers ask of the branch recorders. */
struct pmu_lbr_setup {
    bool enabled, frozen;
    bool freezes;    /* at a PMI */
    bool keeps_last; /* the last branch, and the last one before an interrupt */
    bool traces;     /* every branch goes to pmu_profile.trace */
    struct pmu_branch_filter filter;
};

struct pmu_profile {
    const char *name, *title;
    const char *aliases[2]; /* optional */
    enum pmu_arch arch;
    unsigned traits; /* enum pmu_trait */
    uint64_t base_hz, bus_hz;
    unsigned pa_bits;
    struct pmu_geometry geometry;

    const struct pmu_table *const *tables;     /* ends with null */
    const struct pmu_event_unit *const *units; /* the core's first; ends with null */
    const struct pmu_generic_event *generics;  /* ends with an empty row */
    bool models_unmapped_generics; /* meters count them, though no counter of the part can */

    unsigned counters;        /* those that software programs with events */
    unsigned hidden_counters; /* after them: what else counts, such as IBS's period */
    unsigned uncore_counters;
    struct pmu_lbr_format lbr;
    bool holds_masked_interrupt; /* until the unmask, if its status bit is still set */
    unsigned injections;         /* beyond those that any part with counters can have */
    uint64_t firmware_select;    /* what PMU_INJECT_FIRMWARE_COUNTER leaves in select 0 */

    /* These only read registers. They run after every write, on a setup that is all zeros. */
    void (*describe)(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
    void (*describe_uncore)(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
    void (*describe_lbr)(const struct pmu_core *core, struct pmu_lbr_setup *setup);

    /* All optional. `step` is null where the counter wrapped between instructions. */
    /* Replaces pmu_counter_overflow(), which it may call. */
    void (*wrapped)(struct pmu_core *core, unsigned counter, const struct pmu_retired *step);
    /* Sets the registers whose values at reset are not fixed. */
    void (*reset)(struct pmu_core *core);
    /* An overflow interrupt has been requested: the moment to freeze. */
    void (*requested)(struct pmu_core *core);
    /* The bits of a control register that such a freeze would clear, as things stand. */
    uint64_t (*frozen_bits)(const struct pmu_core *core, uint32_t address);
    /* The core is about to enter the handler of a debug exception. */
    void (*debug_exception)(struct pmu_core *core);
    /* Right after the step that gave a precise counter its first event past the wrap. */
    void (*record)(struct pmu_core *core, unsigned counter, const struct pmu_retired *step);
    /* Right after a step that took a branch. */
    void (*trace)(struct pmu_core *core, const struct pmu_branch *branch);
    /* The register that RDPMC reads for an index. False if there is none. */
    bool (*rdpmc_address)(uint32_t index, uint32_t *address);
    /* Whether user mode may make an access. */
    bool (*user_may)(const struct pmu_core *core, const struct pmu_location *location, bool write);
    void (*cpuid)(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4]);
    /* The checker's rules for this part alone. */
    void (*check)(const struct pmu_case *found);
};

#endif
