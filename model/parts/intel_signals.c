/* What all of Intel's parts count alike: offcore responses, slow loads, and the uncore's boxes. */
#include "model/parts/intel_events.h"

#define SNOOP_NOT_NEEDED PMU_OFFCORE_SNOOP(1)
#define SNOOP_CLEAN (PMU_OFFCORE_SNOOP(2) | PMU_OFFCORE_SNOOP(3) | PMU_OFFCORE_SNOOP(4))
#define SNOOP_MODIFIED PMU_OFFCORE_SNOOP(5)

/* Types of request that the model makes, but cannot tell from others. */
enum { STREAMING_STORES = 1 << 11, OTHER_REQUESTS = 1 << 15 };

/* `filter` is the value of OFFCORE_RSP: the types of request, who answers, and the snoop. */
static bool count_offcore(const struct pmu_intel_filters *filters, uint64_t filter, int *weights)
{
    struct pmu_rule rule = {PMU_LINES(0, filter & PMU_OFFCORE_ANY_RESPONSE ? PMU_PAST_L2 : 0)};
    bool writebacks = filter & filters->writebacks;

    for (size_t i = 0; i < PMU_COUNT(filters->requests); i++)
        rule.rows |= filter >> i & 1 ? filters->requests[i] : 0;
    if (filter & PMU_OFFCORE_L3_HIT)
        rule.columns |= (filter & SNOOP_NOT_NEEDED ? PMU_FROM_L3 : 0) |
                        (filter & SNOOP_MODIFIED ? PMU_FROM_PEER : 0);
    if (filter & PMU_OFFCORE_LOCAL_DRAM && filter & SNOOP_NOT_NEEDED)
        rule.columns |= PMU_FROM_MEMORY;
    pmu_rule_apply(&rule, weights);
    weights[PMU_SIG_L2_WRITEBACKS] = writebacks && rule.columns & PMU_FROM_L3;
    /* Hits after a snoop that missed or found a clean line are taken to have needed no snoop. */
    if (!rule.columns && filter & PMU_OFFCORE_L3_HIT && filter & SNOOP_CLEAN)
        return false;
    return rule.rows || writebacks || !(filter & (STREAMING_STORES | OTHER_REQUESTS));
}

bool pmu_intel_apply_filter(const struct pmu_intel_filters *filters, uint64_t code, uint64_t filter,
                            bool modelled, int *weights, struct pmu_formula *formula)
{
    unsigned event = code & UINT16_MAX, latency = filter & UINT16_MAX;

    if (event == filters->offcore_events[0] || event == filters->offcore_events[1]) {
        /* Even a 0 is an estimate, as the model lacks some requests and some kinds of snoop. */
        formula->estimated = true;
        return count_offcore(filters, filter, weights);
    }
    if (event == filters->latency_event)
        formula->min_latency = latency > 1 ? latency - filters->counts_equal_latency : 1;
    return modelled;
}

/*
 * The unit mask of an L3 lookup has a type (0x80 is any type) and states. The model's L3 keeps no
 * states, so hits count only if all of M, E and S are asked for.
 */
#define LOOKUPS(type, states, signal)                                                \
    PMU_RULE(0x34, 0x80 | (states), PMU_SIGNAL(signal)),                             \
        PMU_ENTRY(0x34, .care = 0x80 | (type) | (states), .want = (type) | (states), \
                  PMU_SIGNAL(signal))

const struct pmu_rule pmu_intel_cbox_rules[] = {
    {PMU_INTEL_UNCORE_CLOCK, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_TIME)},
    LOOKUPS(0x10, 0x07, PMU_SIG_L3_READ_HITS),
    LOOKUPS(0x10, 0x08, PMU_SIG_L3_READ_MISSES),
    LOOKUPS(0x20, 0x07, PMU_SIG_L3_WRITE_HITS),
    LOOKUPS(0x20, 0x08, PMU_SIG_L3_WRITE_MISSES),
    {0x22, PMU_UMASK_HAS(0x41), PMU_SIGNAL(PMU_SIG_SNOOP_MISSES)},
    {0x22, PMU_UMASK_HAS(0x44), PMU_SIGNAL(PMU_SIG_SNOOP_CLEAN_HITS)},
    {0x22, PMU_UMASK_HAS(0x48), PMU_SIGNAL(PMU_SIG_SNOOP_DIRTY_HITS)},
};

#define MEMORY_OCCUPANCY                \
    PMU_SIGNAL(PMU_SIG_MEMORY_LATENCY), \
        .assumes = "only reads take time, and none waits for another"

const struct pmu_rule pmu_intel_arb_rules[] = {
    {0x81, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_MEMORY_READS), PMU_PLUS(PMU_SIG_MEMORY_WRITES)},
    {0x81, .care = 0x03, .want = 0x02, PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {0x81, .care = 0x21, .want = 0x20, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
    {0x80, PMU_ANY_UMASK, MEMORY_OCCUPANCY},
    {0x85, PMU_ANY_UMASK, MEMORY_OCCUPANCY},
    {0x84, PMU_ANY_UMASK, PMU_NOTHING}, /* only graphics and devices make coherency requests */
};
