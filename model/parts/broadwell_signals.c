/*
 * Which of the pipeline's signals each of Broadwell's event codes counts. This is our reading of
 * the events; their names are in broadwell_names.c.
 */
#include "model/parts/intel_events.h"

/* The unit mask is a kind of branch and an outcome. The model executes only what retires. */
#define EXECUTED_AS(event, outcome_bit, outcomes)                                          \
    PMU_RULE(event, (outcome_bit) | 0x01, PMU_BRANCHES(PMU_CONDITIONALS, outcomes)),       \
        PMU_RULE(event, (outcome_bit) | 0x02, PMU_BRANCHES(PMU_JUMPS, outcomes)),          \
        PMU_RULE(event, (outcome_bit) | 0x04, PMU_BRANCHES(PMU_INDIRECT_JUMPS, outcomes)), \
        PMU_RULE(event, (outcome_bit) | 0x08, PMU_BRANCHES(PMU_RETURNS, outcomes)),        \
        PMU_RULE(event, (outcome_bit) | 0x10, PMU_BRANCHES(PMU_CALLS, outcomes)),          \
        PMU_RULE(event, (outcome_bit) | 0x20, PMU_BRANCHES(PMU_INDIRECT_CALLS, outcomes))
#define EXECUTED(event, outcomes)                        \
    EXECUTED_AS(event, 0x40, PMU_NOT_TAKEN &(outcomes)), \
        EXECUTED_AS(event, 0x80, PMU_TAKEN &(outcomes))

#define TLB_MISSES(event, side, reloads, walks)                                                  \
    PMU_RULE(event, 0x01, PMU_TLB_MISSES(walks, PMU_ANY_PAGES)), WALK_RULES(event, side, walks), \
        PMU_RULE(event, 0x20, PMU_TLB_MISSES(reloads, PMU_SMALL_PAGES)),                         \
        PMU_RULE(event, 0x40, PMU_TLB_MISSES(reloads, PMU_LARGE_PAGES | PMU_GIANT_PAGES))

#define WALKER_LOADS(bit, requests)                                             \
    {0xbc, PMU_UMASK_IS((bit) | 0x01), PMU_LEFT_OUT("page walks start at L2")}, \
        PMU_RULE(0xbc, (bit) | 0x02, PMU_LINES(requests, PMU_FROM_L2)),         \
        PMU_RULE(0xbc, (bit) | 0x04, PMU_LINES(requests, FROM_L3_OR_PEER)),     \
        PMU_RULE(0xbc, (bit) | 0x08, PMU_LINES(requests, PMU_FROM_MEMORY))

enum { WIDTH = 4 };

static const struct pmu_rule core_rules[] = {
    ARCHITECTURAL_RULES(PMU_SIG_BUS_CYCLES, CORE_REQUESTS),
    INTERRUPT_RULES,
    {0x3c, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_BUS_CYCLES)},
    {0x5c, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_CYCLES), .kernel_only = true},
    {0x5c, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_CYCLES), .user_only = true},
    RUNS_WITH(0x5c, 0x01, 1, PMU_SIGNAL(PMU_SIG_KERNEL_ENTRIES), .kernel_only = true),
    {0xc0, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_INSTRUCTIONS)},
    {0xc0, PMU_UMASK_IS(0x02), PMU_X87_INSTRUCTIONS,
     .assumes = "every x87 instruction is one operation"},
    ARITHMETIC_RULES,

    BRANCH_RULES,
    {0xc4, PMU_UMASK_HAS(0x01), PMU_BRANCHES(PMU_CONDITIONALS, PMU_ANY_OUTCOME)},
    {0xc5, PMU_UMASK_HAS(0x01), PMU_BRANCHES(PMU_CONDITIONALS, PMU_MISPREDICTED)},
    EXECUTED(0x88, PMU_ANY_OUTCOME),
    EXECUTED(0x89, PMU_MISPREDICTED),

    MEMORY_RULES,
    {0x05, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_LINE)},
    {0x05, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_STORE_SPLITS_LINE)},
    {0xcd, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_LOADS)},
    {0x07, PMU_ANY_UMASK, NO_BLOCKED_LOADS},

    CACHE_RULES,
    OFFCORE_RULES(0xb0, 0x60),
    {0xb2, PMU_UMASK_IS(0x01), NO_FULL_QUEUES},
    L1I_RULES,
    {0x27, PMU_UMASK_IS(0x50), PMU_SIGNAL(PMU_SIG_L1D_WRITEBACKS)},
    {0xf0, PMU_UMASK_HAS(0x01), PMU_LINES(READS, PMU_PAST_L1)},
    {0xf0, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_STORES, PMU_PAST_L1)},
    {0xf0, PMU_UMASK_HAS(0x04), PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0xf0, PMU_UMASK_HAS(0x08), PMU_LINES(PMU_FOR_L2_PREFETCHES, PMU_PAST_L1)},
    {0xf0, PMU_UMASK_HAS(0x10), PMU_SIGNAL(PMU_SIG_L1D_WRITEBACKS)},
    {0xf0, PMU_UMASK_HAS(0x20), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2)},
    {0xf0, PMU_UMASK_HAS(0x40), PMU_SIGNAL(PMU_SIG_L2_WRITEBACKS)},
    {0xf0, PMU_UMASK_HAS(0x80), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L1)},
    {0xf1, PMU_UMASK_HAS(0x07), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2)},
    {0xf2, PMU_UMASK_HAS(0x05), PMU_SIGNAL(PMU_SIG_L2_CLEAN_EVICTIONS)},
    {0xf2, PMU_UMASK_HAS(0x06), PMU_SIGNAL(PMU_SIG_L2_WRITEBACKS)},

    /* TLBs. No virtual machine ever runs. */
    TLB_MISSES(0x08, PMU_TLB_LOAD, PMU_LOAD_RELOADS, PMU_LOAD_WALKS),
    TLB_MISSES(0x49, PMU_TLB_STORE, PMU_STORE_RELOADS, PMU_STORE_WALKS),
    TLB_MISSES(0x85, PMU_TLB_FETCH, PMU_FETCH_RELOADS, PMU_FETCH_WALKS),
    WALKER_LOADS(0x10, PMU_FOR_DATA_WALKS),
    WALKER_LOADS(0x20, PMU_FOR_FETCH_WALKS),
    {0xae, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_TLB_FLUSHES)},
    {0xbd, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_TLB_FLUSHES)},
    {0xbd, PMU_UMASK_HAS(0x20), PMU_SIGNAL(PMU_SIG_TLB_FLUSHES)},
    {0x4f, PMU_ANY_UMASK, PMU_NOTHING},

    PIPELINE_RULES(WIDTH),
    MICROCODE_RULES(0x30),
    {0x0e, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0xc2, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0x0d, PMU_UMASK_IS(0x03), PMU_SIGNAL(PMU_SIG_RECOVERY_CYCLES)},
    RUNS_WITH(0x0d, 0x03, 1, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)),
    {0x79, PMU_UMASK_IS(0x02), PMU_SIGNALS(PMU_SIG_FETCH_STALL_CYCLES, PMU_SIG_RECOVERY_CYCLES)},
    {0x5e, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_EMPTY_CYCLES)},
    {0xa2, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_BACKEND_SLOTS), PMU_DIVIDED_BY(WIDTH)},
    CYCLES_WITH_LOADS(0x02),
    /* Top-down's formulas add the stalls on stores to these, and would otherwise have them twice.
     */
    ACTIVITY(0x04, PMU_STALL_CYCLES(1), PMU_MINUS(PMU_SIG_STORE_STALL_CYCLES),
             .assumes = "stalls on stores count in resource_stalls.sb alone"),
    ACTIVITY(0x06, PMU_SIGNAL(PMU_SIG_LOAD_STALL_CYCLES)),
    {0x14, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_DIVIDER_CYCLES)},
    RUNS_WITH(0x14, 0x01, 1, FLOAT_DIVISIONS, PMU_PLUS(PMU_SIG_DIVIDES)),
    RUNS_WITH(0x14, 0x01, 1, PMU_SIGNAL(PMU_SIG_X87_DIVIDE), .assumes = "divisions do not overlap"),
    {0xa1, PMU_UMASK_IS(0x10), STORE_INSTRUCTIONS, ONE_UOP_EACH},
    {0xab, PMU_UMASK_IS(0x02), NO_DECODER_STALLS},
    {0xca, PMU_ANY_UMASK, NO_ASSISTS},
    {0xe6, PMU_ANY_UMASK, NO_LATE_BRANCHES},

    /* This part has no transactions. */
    {0x54, PMU_ANY_UMASK, PMU_NOTHING},
    {0x5d, PMU_ANY_UMASK, PMU_NOTHING},
    {0xc8, PMU_ANY_UMASK, PMU_NOTHING},
    {0xc9, PMU_ANY_UMASK, PMU_NOTHING},
};

static const struct pmu_intel_filters filters = {
    .offcore_events = {PMU_INTEL_OFFCORE0, PMU_INTEL_OFFCORE1},
    .latency_event = PMU_INTEL_LOAD_LATENCY,
    .requests = {READS, PMU_FOR_STORES, PMU_FOR_FETCHES, [4] = PMU_FOR_L2_LOAD_PREFETCHES,
                 PMU_FOR_L2_STORE_PREFETCHES},
    .writebacks = 1 << 3,
};

static bool adjust(uint64_t code, uint64_t filter, bool modelled, int *weights,
                   struct pmu_formula *formula)
{
    return pmu_intel_apply_filter(&filters, code, filter, modelled, weights, formula);
}

const struct pmu_x86_signals pmu_broadwell_signals[PMU_MAX_UNITS] = {
    [PMU_INTEL_CORE_UNIT] = {PMU_RULES(core_rules), adjust},
    UNCORE_SIGNALS,
};
