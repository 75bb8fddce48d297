/*
 * A profile is all that the model knows of one part (one model of CPU): its sizes, its register and
 * event tables, and the operations through which its registers control the counters. Shared code
 * asks a profile about a behaviour, never about a vendor. docs/parts.md says how to add one.
 */
#ifndef MODEL_PROFILE_H
#define MODEL_PROFILE_H

#include "model/branch_stack.h"
#include "model/counter.h"
#include "model/event_table.h"
#include "model/register_table.h"

struct pmu_case;
struct pmu_x86_builder;

enum { PMU_MAX_TABLES = 16, PMU_MAX_UNITS = 16 };

/* How the LBR keeps a branch in its FROM and TO registers. */
struct pmu_lbr_format {
    unsigned depth;              /* 0: the part has no LBR */
    uint64_t from_mask, to_mask; /* the bits of each address that are kept */
    uint64_t to_flags;           /* set in every TO that is recorded */
    bool shifts; /* entry 0 is always the newest; otherwise the entries are a ring */
    /* As Intel's: entries have INFO registers. Otherwise bit 63 of FROM means mispredicted. */
    bool architectural;
};

/* How software has programmed the LBR and the other features that record branches. */
struct pmu_lbr_setup {
    bool enabled, frozen;
    bool freezes;    /* a PMI will freeze the LBR */
    bool keeps_last; /* keep the last branch, and the last one before an interrupt */
    bool traces;     /* every branch goes to pmu_profile.trace */
    struct pmu_branch_filter filter;
};

struct pmu_profile {
    const char *name, *title;
    const char *aliases[2]; /* optional */
    const char *source;     /* where the facts about this part came from */
    enum pmu_arch arch;
    unsigned traits; /* enum pmu_trait */
    uint64_t base_hz, bus_hz;
    unsigned pa_bits;
    struct pmu_geometry geometry;
    /* Of a hybrid part: the profile of its E-cores. This one is then that of its P-cores. */
    const struct pmu_profile *e_core;

    /* An x86 part sets these two, and the function works out all that follows from the data. */
    void (*build)(struct pmu_x86_builder *builder);
    const void *data; /* a pmu_intel_part or a pmu_amd_part */

    struct pmu_table tables[PMU_MAX_TABLES + 1];           /* ends with one that has no rows */
    const struct pmu_event_unit *units[PMU_MAX_UNITS + 1]; /* the core's first; ends with null */
    const struct pmu_generic_codes *generics;
    bool models_unmapped_generics; /* meters also count the generic events that have no code */

    unsigned counters;        /* those that software programs with events */
    unsigned hidden_counters; /* numbered after those: other counts, such as IBS's period */
    unsigned uncore_counters;
    struct pmu_lbr_format lbr;
    bool holds_masked_interrupt; /* a masked PMI comes at the unmask, if not yet acknowledged */
    unsigned injections;         /* the faults to inject that are particular to this part */
    uint64_t firmware_select;    /* what PMU_INJECT_FIRMWARE_COUNTER leaves in select 0 */

    /* After every write, these decode the registers into a setup that starts as all zeros. */
    void (*describe)(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
    void (*describe_uncore)(const struct pmu_core *core, unsigned counter, struct pmu_setup *setup);
    void (*describe_lbr)(const struct pmu_core *core, struct pmu_lbr_setup *setup);

    /* The rest are optional. */
    /* Replaces pmu_counter_overflow(). `step` is null for a wrap between two instructions. */
    void (*wrapped)(struct pmu_core *core, unsigned counter, const struct pmu_retired *step);
    /* Sets the registers whose values at reset depend on the configuration. */
    void (*reset)(struct pmu_core *core);
    /* A PMI has been requested, so this freezes the counters or the LBR if they are set to. */
    void (*requested)(struct pmu_core *core);
    /* The bits of a control register that `requested` would clear if it ran now. */
    uint64_t (*frozen_bits)(const struct pmu_core *core, uint32_t address);
    /* The core is about to enter the handler of a debug exception. */
    void (*debug_exception)(struct pmu_core *core);
    /* Writes PEBS records, right after the step, for the counters whose bits are set. */
    void (*record)(struct pmu_core *core, unsigned counters, const struct pmu_retired *step);
    /* For `why`, on a part with `record`: what would keep this counter's record out, or null. */
    const char *(*record_obstacle)(const struct pmu_core *core, unsigned counter);
    /* Writes a branch trace record, right after the step that took the branch. */
    void (*trace)(struct pmu_core *core, const struct pmu_branch *branch);
    /* The address of the counter with this RDPMC index, if any. The part may have nothing there. */
    bool (*rdpmc_address)(uint32_t index, uint32_t *address);
    /* Whether user mode may make an access. */
    bool (*user_may)(const struct pmu_core *core, const struct pmu_location *location, bool write);
    void (*cpuid)(const struct pmu_core *core, uint32_t leaf, uint32_t subleaf, uint32_t out[4]);
    bool (*cpuid_faults)(const struct pmu_core *core);
    bool (*is_uncached)(const struct pmu_core *core, uint64_t pa, unsigned attribute);
    /* With PMU_TRAIT_TWO_IMCS: see pmu_package_read_imc(). */
    uint32_t (*read_imc)(const struct pmu_core *core, uint32_t offset);
    void (*write_imc)(struct pmu_core *core, uint32_t offset, uint32_t value);
    /* The register that this one stands for at present, or else the same address. */
    uint32_t (*selected)(const struct pmu_core *core, uint32_t address);
    /* For messages, where a counter's select does not enable it and its interrupt. */
    struct {
        const char *enables, *global, *interrupts;
    } switches;
    /* The checker's rules for mistakes that are possible only with this kind of PMU. */
    void (*check)(const struct pmu_case *found);
};

#endif
