/*
 * Which of the pipeline's signals each of Broadwell's event codes counts. This is our reading of
 * the events; their names are in broadwell_names.c.
 */
#include "model/parts/parts.h"
#include "model/x86/intel/intel.h"

/* Intel counts L1D's prefetches, and the reads of a page walk, as demand reads. */
enum {
    READS = PMU_FOR_L1D_READS | PMU_FOR_WALKS,
    CORE_REQUESTS = PMU_FOR_L1D | PMU_FOR_FETCHES,
};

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

#define L2_REQUESTS(bit, requests)                                  \
    PMU_RULE(0x24, 0x20 | (bit), PMU_LINES(requests, PMU_PAST_L2)), \
        PMU_RULE(0x24, 0x40 | (bit), PMU_LINES(requests, PMU_FROM_L2))

#define TLB_MISSES(event, side, reloads, walks)                          \
    PMU_RULE(event, 0x01, PMU_TLB_MISSES(walks, PMU_ANY_PAGES)),         \
        PMU_RULE(event, 0x02, PMU_TLB_MISSES(walks, PMU_SMALL_PAGES)),   \
        PMU_RULE(event, 0x04, PMU_TLB_MISSES(walks, PMU_LARGE_PAGES)),   \
        PMU_RULE(event, 0x08, PMU_TLB_MISSES(walks, PMU_GIANT_PAGES)),   \
        PMU_RULE(event, 0x10, PMU_SIGNAL(PMU_SIG_WALK_CYCLES + (side))), \
        PMU_RULE(event, 0x20, PMU_TLB_MISSES(reloads, PMU_SMALL_PAGES)), \
        PMU_RULE(event, 0x40, PMU_TLB_MISSES(reloads, PMU_LARGE_PAGES))

#define WALKER_LOADS(bit, requests)                                                     \
    PMU_RULE(0xbc, (bit) | 0x02, PMU_LINES(requests, PMU_FROM_L2)),                     \
        PMU_RULE(0xbc, (bit) | 0x04, PMU_LINES(requests, PMU_FROM_L3 | PMU_FROM_PEER)), \
        PMU_RULE(0xbc, (bit) | 0x08, PMU_LINES(requests, PMU_FROM_MEMORY))

#define ARITHMETIC(width)                                                           \
    PMU_RULE(0xc7, 1 << (width), PMU_FLOATS(PMU_PLAIN_FLOAT_OPS, 1 << (width), 1)), \
        PMU_RULE(0xc7, 1 << (width), PMU_FLOATS(PMU_MULTIPLY_ADDS, 1 << (width), 2))

static const struct pmu_rule core_rules[] = {
    {0x3c, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_CYCLES)},
    {0x3c, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_BUS_CYCLES)},
    {0x3c, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_BUS_CYCLES)},
    {0x00, PMU_UMASK_IS(0x03), PMU_SIGNAL(PMU_SIG_REFERENCE_CYCLES)},
    {0x5c, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_CYCLES), .kernel_only = true},
    {0x5c, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_CYCLES), .user_only = true},
    {0xc0, .care = 0xfe, PMU_SIGNAL(PMU_SIG_INSTRUCTIONS)},
    {0xc0, PMU_UMASK_IS(0x02), PMU_X87_INSTRUCTIONS},
    {0xc2, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0xc2, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_UOPS)},
    ARITHMETIC(PMU_FLOAT_SCALAR_DOUBLE),
    ARITHMETIC(PMU_FLOAT_SCALAR_SINGLE),
    ARITHMETIC(PMU_FLOAT_PACKED_DOUBLE),
    ARITHMETIC(PMU_FLOAT_PACKED_SINGLE),
    ARITHMETIC(PMU_FLOAT_PACKED_DOUBLE_256),
    ARITHMETIC(PMU_FLOAT_PACKED_SINGLE_256),
    {0xc7, PMU_ANY_UMASK, PMU_NOTHING},

    /* Branches. Interrupts and exceptions count only as far ones. */
    {0xc4, PMU_UMASK_IS(0x00), PMU_BRANCHES(PMU_BRANCH_INSTRUCTIONS, PMU_ANY_OUTCOME)},
    {0xc4, PMU_UMASK_HAS(0x01), PMU_BRANCHES(PMU_CONDITIONALS, PMU_ANY_OUTCOME)},
    {0xc4, PMU_UMASK_HAS(0x02), PMU_BRANCHES(PMU_CALLS | PMU_INDIRECT_CALLS, PMU_ANY_OUTCOME)},
    {0xc4, PMU_UMASK_HAS(0x04), PMU_BRANCHES(PMU_BRANCH_INSTRUCTIONS, PMU_ANY_OUTCOME)},
    {0xc4, PMU_UMASK_HAS(0x08), PMU_BRANCHES(PMU_RETURNS, PMU_ANY_OUTCOME)},
    {0xc4, PMU_UMASK_HAS(0x10), PMU_BRANCHES(PMU_CONDITIONALS, PMU_NOT_TAKEN)},
    {0xc4, PMU_UMASK_HAS(0x20), PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_TAKEN)},
    {0xc4, PMU_UMASK_HAS(0x40), PMU_BRANCHES(PMU_FAR_TRANSFERS, PMU_TAKEN)},
    {0xc5, PMU_UMASK_IS(0x00), PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)},
    {0xc5, PMU_UMASK_HAS(0x01), PMU_BRANCHES(PMU_CONDITIONALS, PMU_MISPREDICTED)},
    {0xc5, PMU_UMASK_HAS(0x04), PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)},
    {0xc5, PMU_UMASK_HAS(0x08), PMU_BRANCHES(PMU_RETURNS, PMU_MISPREDICTED)},
    {0xc5, PMU_UMASK_HAS(0x20), PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_TAKEN &PMU_MISPREDICTED)},
    EXECUTED(0x88, PMU_ANY_OUTCOME),
    EXECUTED(0x89, PMU_MISPREDICTED),
    {0xcc, PMU_UMASK_HAS(0x20), PMU_SIGNAL(PMU_SIG_LBR_INSERTS)},

    /* Loads and stores. One that crosses a line looks in L1D twice. */
    {0xd0, PMU_UMASK_HAS(0x81), PMU_SIGNAL(PMU_SIG_LOADS)},
    {0xd0, PMU_UMASK_HAS(0x82), PMU_SIGNAL(PMU_SIG_STORES)},
    {0xd0, .care = 0x91, .want = 0x11, PMU_TLB_MISSES(PMU_LOAD_WALKS, PMU_ANY_PAGES)},
    {0xd0, .care = 0x92, .want = 0x12, PMU_TLB_MISSES(PMU_STORE_WALKS, PMU_ANY_PAGES)},
    {0xd0, .care = 0xa1, .want = 0x21, PMU_SIGNAL(PMU_SIG_LOCKED)},
    {0xd0, .care = 0xc1, .want = 0x41, PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_LINE)},
    {0xd0, .care = 0xc2, .want = 0x42, PMU_SIGNAL(PMU_SIG_STORE_SPLITS_LINE)},
    {0x05, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_LINE)},
    {0x05, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_STORE_SPLITS_LINE)},
    {0xcd, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_LOADS)},
    {0xd1, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOADS), PMU_PLUS(PMU_SIG_LOAD_SPLITS_LINE)},
    {0xd1, PMU_UMASK_HAS(0x01), PMU_MINUS_LINES(PMU_FOR_LOADS, PMU_PAST_L1)},
    {0xd1, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_L2)},
    {0xd1, PMU_UMASK_HAS(0x04), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_L3 | PMU_FROM_PEER)},
    {0xd1, PMU_UMASK_HAS(0x08), PMU_LINES(PMU_FOR_LOADS, PMU_PAST_L1)},
    {0xd1, PMU_UMASK_HAS(0x10), PMU_LINES(PMU_FOR_LOADS, PMU_PAST_L2)},
    {0xd1, PMU_UMASK_HAS(0x20), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_MEMORY)},
    {0xd2, PMU_UMASK_HAS(0x04), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_PEER)},
    {0xd2, PMU_UMASK_HAS(0x08), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_L3)},
    {0xd3, PMU_UMASK_HAS(0x01), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_MEMORY)},

    /* Caches. */
    {0x51, PMU_UMASK_HAS(0x01), PMU_LINES(PMU_FOR_L1D, PMU_PAST_L1)},
    {0x48, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_L1D_MISS_LATENCY)},
    {0x80, PMU_UMASK_HAS(0x01), PMU_FETCHES(PMU_ANY_PAGES)},
    {0x80, PMU_UMASK_HAS(0x01), PMU_MINUS_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0x80, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0x80, PMU_UMASK_IS(0x04), PMU_SIGNAL(PMU_SIG_FETCH_STALL_CYCLES)},
    L2_REQUESTS(0x01, PMU_FOR_LOADS | PMU_FOR_WALKS),
    L2_REQUESTS(0x02, PMU_FOR_STORES),
    L2_REQUESTS(0x04, PMU_FOR_FETCHES),
    L2_REQUESTS(0x08, PMU_FOR_L1_PREFETCHES | PMU_FOR_SOFTWARE_PREFETCHES),
    L2_REQUESTS(0x10, PMU_FOR_L2_PREFETCHES),
    {0x27, PMU_UMASK_IS(0x50), PMU_SIGNAL(PMU_SIG_L1D_WRITEBACKS)},
    {0xf0, PMU_UMASK_HAS(0x01), PMU_LINES(PMU_FOR_LOADS | PMU_FOR_WALKS, PMU_PAST_L1)},
    {0xf0, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_STORES, PMU_PAST_L1)},
    {0xf0, PMU_UMASK_HAS(0x04), PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0xf0, PMU_UMASK_HAS(0x08),
     PMU_LINES(PMU_FOR_L1_PREFETCHES | PMU_FOR_L2_PREFETCHES, PMU_PAST_L1)},
    {0xf0, PMU_UMASK_HAS(0x10), PMU_SIGNAL(PMU_SIG_L1D_WRITEBACKS)},
    {0xf0, PMU_UMASK_HAS(0x20), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2)},
    {0xf0, PMU_UMASK_HAS(0x40), PMU_SIGNAL(PMU_SIG_L2_WRITEBACKS)},
    {0xf0, PMU_UMASK_HAS(0x80), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L1)},
    {0xf1, PMU_UMASK_HAS(0x07), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2)},
    {0xf2, PMU_UMASK_HAS(0x05), PMU_SIGNAL(PMU_SIG_L2_CLEAN_EVICTIONS)},
    {0xb0, PMU_UMASK_HAS(0x01), PMU_LINES(READS, PMU_PAST_L2)},
    {0xb0, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L2)},
    {0xb0, PMU_UMASK_HAS(0x04), PMU_LINES(PMU_FOR_STORES, PMU_PAST_L2)},
    {0xb0, PMU_UMASK_HAS(0x08), PMU_LINES(READS | PMU_FOR_L2_PREFETCHES, PMU_PAST_L2)},
    {0xb0, PMU_UMASK_HAS(0x80), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2),
     PMU_PLUS(PMU_SIG_L2_WRITEBACKS)},
    {0x2e, PMU_UMASK_IS(0x4f), PMU_LINES(CORE_REQUESTS, PMU_PAST_L2)},
    {0x2e, PMU_UMASK_IS(0x41), PMU_LINES(CORE_REQUESTS, PMU_FROM_MEMORY)},

    /* TLBs. */
    TLB_MISSES(0x08, PMU_TLB_LOAD, PMU_LOAD_RELOADS, PMU_LOAD_WALKS),
    TLB_MISSES(0x49, PMU_TLB_STORE, PMU_STORE_RELOADS, PMU_STORE_WALKS),
    TLB_MISSES(0x85, PMU_TLB_FETCH, PMU_FETCH_RELOADS, PMU_FETCH_WALKS),
    WALKER_LOADS(0x10, PMU_FOR_DATA_WALKS),
    WALKER_LOADS(0x20, PMU_FOR_FETCH_WALKS),
    {0xae, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_TLB_FLUSHES)},
    {0xbd, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_TLB_FLUSHES)},
    {0xbd, PMU_UMASK_HAS(0x20), PMU_SIGNAL(PMU_SIG_TLB_FLUSHES)},

    /* Issue slots, for top-down. A micro-op is issued, executed and retired in the same cycle. */
    {0x0e, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0xb1, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0xb1, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0x9c, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_FETCH_SLOTS)},
    {0x0d, PMU_UMASK_IS(0x03), PMU_SIGNAL(PMU_SIG_RECOVERY_CYCLES)},
    /* In a stalled cycle these count as much as their unit mask, which is also their threshold. */
    {0xa3, PMU_UMASK_IS(0x05), PMU_TIMES(0x05, PMU_SIG_L2_MISS_STALL_CYCLES)},
    {0xa3, PMU_UMASK_IS(0x06), PMU_TIMES(0x06, PMU_SIG_L1D_MISS_STALL_CYCLES)},
    {0xa3, PMU_UMASK_IS(0x08), PMU_TIMES(0x08, PMU_SIG_L1D_MISS_LATENCY)},
    {0xa3, PMU_UMASK_IS(0x0c), PMU_TIMES(0x0c, PMU_SIG_L1D_MISS_STALL_CYCLES)},
};

#define SNOOP_NOT_NEEDED PMU_OFFCORE_SNOOP(1)
#define SNOOP_MODIFIED PMU_OFFCORE_SNOOP(5)

/* The last two are the codes of cycle_activity.stalls_total and cpl_cycles.ring0_trans. */
enum { WRITEBACK_REQUESTS = 1 << 3, STALLS_TOTAL = 0x040004a3, KERNEL_ENTRIES = 0x0104015c };

/* `filter` is the value of OFFCORE_RSP: the types of request, who answers, and the snoop. */
static void count_offcore(uint64_t filter, int *weights)
{
    static const uint16_t types[] = {READS, PMU_FOR_STORES, PMU_FOR_FETCHES, 0,
                                     PMU_FOR_L2_PREFETCHES};
    struct pmu_rule rule = {PMU_LINES(0, filter & PMU_OFFCORE_ANY_RESPONSE ? PMU_PAST_L2 : 0)};

    for (size_t i = 0; i < PMU_COUNT(types); i++)
        rule.rows |= filter >> i & 1 ? types[i] : 0;
    if (filter & PMU_OFFCORE_L3_HIT)
        rule.columns |= (filter & SNOOP_NOT_NEEDED ? PMU_FROM_L3 : 0) |
                        (filter & SNOOP_MODIFIED ? PMU_FROM_PEER : 0);
    if (filter & PMU_OFFCORE_LOCAL_DRAM && filter & SNOOP_NOT_NEEDED)
        rule.columns |= PMU_FROM_MEMORY;
    pmu_rule_apply(&rule, weights);
    weights[PMU_SIG_L2_WRITEBACKS] = filter & WRITEBACK_REQUESTS && rule.columns & PMU_FROM_L3;
}

static bool adjust(uint64_t code, uint64_t filter, bool modelled, int *weights,
                   struct pmu_formula *formula)
{
    unsigned event = code & UINT16_MAX;

    if (event == PMU_INTEL_OFFCORE0 || event == PMU_INTEL_OFFCORE1) {
        count_offcore(filter, weights);
        return true;
    }
    if (event == PMU_INTEL_LOAD_LATENCY)
        formula->min_latency = pmu_max(filter & UINT16_MAX, 1);
    if ((code & PMU_SELECT_CODE) == STALLS_TOTAL) {
        weights[PMU_SIG_UOPS] = formula->threshold = 1;
        formula->invert = true;
        return true;
    }
    if ((code & PMU_SELECT_CODE) == KERNEL_ENTRIES) {
        weights[PMU_SIG_CYCLES] = formula->threshold = 0;
        weights[PMU_SIG_KERNEL_ENTRIES] = 1;
        formula->edge = false;
        formula->user = formula->kernel;
    }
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

static const struct pmu_rule cbox_rules[] = {
    {PMU_INTEL_UNCORE_CLOCK, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_TIME)},
    LOOKUPS(0x10, 0x07, PMU_SIG_L3_READ_HITS),
    LOOKUPS(0x10, 0x08, PMU_SIG_L3_READ_MISSES),
    LOOKUPS(0x20, 0x07, PMU_SIG_L3_WRITE_HITS),
    LOOKUPS(0x20, 0x08, PMU_SIG_L3_WRITE_MISSES),
    {0x22, PMU_UMASK_HAS(0x41), PMU_SIGNAL(PMU_SIG_SNOOP_MISSES)},
    {0x22, PMU_UMASK_HAS(0x44), PMU_SIGNAL(PMU_SIG_SNOOP_CLEAN_HITS)},
    {0x22, PMU_UMASK_HAS(0x48), PMU_SIGNAL(PMU_SIG_SNOOP_DIRTY_HITS)},
};

static const struct pmu_rule arb_rules[] = {
    {0x81, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_MEMORY_READS), PMU_PLUS(PMU_SIG_MEMORY_WRITES)},
    {0x81, .care = 0x03, .want = 0x02, PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {0x81, .care = 0x21, .want = 0x20, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
};

const struct pmu_x86_signals pmu_broadwell_signals[PMU_MAX_UNITS] = {
    [PMU_INTEL_CORE_UNIT] = {PMU_RULES(core_rules), adjust},
    [PMU_INTEL_CBOX_UNIT] = {PMU_RULES(cbox_rules)},
    [PMU_INTEL_ARB_UNIT] = {PMU_RULES(arb_rules)},
};
