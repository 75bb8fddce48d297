/*
 * PERF_METRICS: the top-down shares of the slots that fixed counter 3 has counted, in 255ths.
 * Behind each of its eight bytes is a hidden counter of slots, which runs when fixed counter 3
 * does.
 */
#include "model/x86/intel/intel.h"

enum { LEVEL_1 = 4, METRICS = 2 * LEVEL_1, WHOLE = UINT8_MAX };

/* The model has no machine clears, so every slot of bad speculation is a mispredict's. */
static const uint8_t signals[METRICS] = {
    PMU_SIG_UOPS,
    PMU_SIG_RECOVERY_SLOTS,
    PMU_SIG_FETCH_SLOTS,
    PMU_SIG_BACKEND_SLOTS,
    PMU_SIG_MICROCODE_UOPS,
    PMU_SIG_RECOVERY_SLOTS,
    PMU_SIG_FETCH_STALL_CYCLES,
    PMU_SIG_MEMORY_SLOTS,
};

static const struct pmu_field fields[METRICS] = {
    PMU_FIELD("retiring", 0, 8, "slots whose micro-ops retired"),
    PMU_FIELD("bad_speculation", 8, 8, "slots lost to a wrong path"),
    PMU_FIELD("frontend_bound", 16, 8, "slots for which the front end had nothing"),
    PMU_FIELD("backend_bound", 24, 8, "slots that the back end could not take; the four make 255"),
    PMU_FIELD("heavy_operations", 32, 8, "of the retiring ones, those from microcode"),
    PMU_FIELD("branch_mispredicts", 40, 8, "of bad speculation, what mispredicts caused"),
    PMU_FIELD("fetch_latency", 48, 8, "of the front end's, those of wholly empty cycles"),
    PMU_FIELD("memory_bound", 56, 8, "of the back end's, those spent waiting for memory"),
};

void pmu_intel_describe_metric(const struct pmu_core *core, unsigned metric,
                               struct pmu_setup *setup)
{
    bool in_cycles = signals[metric] == PMU_SIG_FETCH_STALL_CYCLES;

    setup->wired = (struct pmu_term){signals[metric], in_cycles ? core->geometry->width : 1};
    setup->address = PMU_MSR_PERF_METRICS;
    setup->status_bit = PMU_INTEL_METRICS_BIT;
    setup->allowed &= core->registers[PMU_STORED_ENABLE] >> PMU_INTEL_METRICS_BIT & 1;
    setup->precise = false;
}

static uint64_t share(uint64_t slots, uint64_t total)
{
    return ((unsigned __int128)slots * WHOLE + total / 2) / total;
}

/* Rounding the running sum makes level 1 add up to 255, with each share less than 1 off. */
static uint64_t read_metrics(const struct pmu_core *core, unsigned index)
{
    uint64_t slots[METRICS], total = 0, sum = 0, value = 0;

    (void)index;
    for (unsigned i = 0; i < METRICS; i++) {
        slots[i] = pmu_counter_read(core, core->profile->counters + i);
        total += i < LEVEL_1 ? slots[i] : 0;
    }
    for (unsigned i = 0; total && i < LEVEL_1; sum += slots[i++]) {
        uint64_t parent = share(sum + slots[i], total) - share(sum, total);
        uint64_t child = slots[LEVEL_1 + i] >= slots[i]
                             ? parent
                             : pmu_min(share(slots[LEVEL_1 + i], total), parent);

        value |= pmu_field_put(&fields[i], parent) | pmu_field_put(&fields[LEVEL_1 + i], child);
    }
    return value;
}

/* The shares are taken to be of the slots in fixed counter 3, so software restores that first. */
static void write_metrics(struct pmu_core *core, unsigned index, uint64_t value)
{
    uint64_t total = pmu_counter_read(core, pmu_intel(core)->general_counters + PMU_INTEL_SLOTS);

    (void)index;
    for (unsigned i = 0; i < METRICS; i++)
        pmu_counter_write(core, core->profile->counters + i,
                          ((unsigned __int128)total * pmu_bits(value, 8 * i, 8) + WHOLE / 2) /
                              WHOLE);
}

static const struct pmu_row rows[] = {
    {"PERF_METRICS", NULL, PMU_MSR_PERF_METRICS, PMU_FIELDS(fields), .live = PMU_ALL_BITS,
     .read = read_metrics, .write = write_metrics,
     .doc = "Top-down shares of the slots in fixed counter 3, in 255ths; write that one first"},
};

void pmu_intel_add_metrics(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    if (!part->perf_metrics)
        return;
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_COUNTERS, "events/intel/core.c; Intel SDM 3B");
    builder->profile.hidden_counters = METRICS;
}
