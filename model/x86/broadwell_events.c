/* What Broadwell's event codes count. */
#include <string.h>

#include <pmuemu/text.h>

#include "model/x86/broadwell.h"

/* Intel counts L1D's prefetches, and the reads of a page walk, as demand reads. */
enum {
    READS = PMU_FOR_L1D_READS | PMU_FOR_WALKS,
    CORE_REQUESTS = PMU_FOR_L1D | PMU_FOR_FETCHES,
};

/* A unit mask that is a kind of branch and an outcome. No wrong path is ever executed. */
#define EXECUTED_AS(event, outcome_bit, outcomes)                                                 \
    {event, PMU_UMASK_HAS((outcome_bit) | 0x01), PMU_BRANCHES(PMU_CONDITIONALS, outcomes)},       \
        {event, PMU_UMASK_HAS((outcome_bit) | 0x02), PMU_BRANCHES(PMU_JUMPS, outcomes)},          \
        {event, PMU_UMASK_HAS((outcome_bit) | 0x04), PMU_BRANCHES(PMU_INDIRECT_JUMPS, outcomes)}, \
        {event, PMU_UMASK_HAS((outcome_bit) | 0x08), PMU_BRANCHES(PMU_RETURNS, outcomes)},        \
        {event, PMU_UMASK_HAS((outcome_bit) | 0x10), PMU_BRANCHES(PMU_CALLS, outcomes)},          \
    {                                                                                             \
        event, PMU_UMASK_HAS((outcome_bit) | 0x20), PMU_BRANCHES(PMU_INDIRECT_CALLS, outcomes)    \
    }
#define EXECUTED(event, outcomes)                        \
    EXECUTED_AS(event, 0x40, PMU_NOT_TAKEN &(outcomes)), \
        EXECUTED_AS(event, 0x80, PMU_TAKEN &(outcomes))

#define L2_REQUESTS(bit, requests)                                          \
    {0x24, PMU_UMASK_HAS(0x20 | (bit)), PMU_LINES(requests, PMU_PAST_L2)},  \
    {                                                                       \
        0x24, PMU_UMASK_HAS(0x40 | (bit)), PMU_LINES(requests, PMU_FROM_L2) \
    }

#define TLB_MISSES(event, side, reloads, walks)                                 \
    {event, PMU_UMASK_HAS(0x01), PMU_TLB_MISSES(walks, PMU_ANY_PAGES)},         \
        {event, PMU_UMASK_HAS(0x02), PMU_TLB_MISSES(walks, PMU_SMALL_PAGES)},   \
        {event, PMU_UMASK_HAS(0x04), PMU_TLB_MISSES(walks, PMU_LARGE_PAGES)},   \
        {event, PMU_UMASK_HAS(0x08), PMU_TLB_MISSES(walks, PMU_GIANT_PAGES)},   \
        {event, PMU_UMASK_HAS(0x10), PMU_SIGNAL(PMU_SIG_WALK_CYCLES + (side))}, \
        {event, PMU_UMASK_HAS(0x20), PMU_TLB_MISSES(reloads, PMU_SMALL_PAGES)}, \
    {                                                                           \
        event, PMU_UMASK_HAS(0x40), PMU_TLB_MISSES(reloads, PMU_LARGE_PAGES)    \
    }

#define WALKER_LOADS(bit, requests)                                                            \
    {0xbc, PMU_UMASK_HAS((bit) | 0x02), PMU_LINES(requests, PMU_FROM_L2)},                     \
        {0xbc, PMU_UMASK_HAS((bit) | 0x04), PMU_LINES(requests, PMU_FROM_L3 | PMU_FROM_PEER)}, \
    {                                                                                          \
        0xbc, PMU_UMASK_HAS((bit) | 0x08), PMU_LINES(requests, PMU_FROM_MEMORY)                \
    }

#define ARITHMETIC(shape)                                                                  \
    {0xc7, PMU_UMASK_HAS(1 << (shape)), PMU_FLOATS(PMU_PLAIN_FLOAT_OPS, 1 << (shape), 1)}, \
    {                                                                                      \
        0xc7, PMU_UMASK_HAS(1 << (shape)), PMU_FLOATS(PMU_MULTIPLY_ADDS, 1 << (shape), 2)  \
    }

static const struct pmu_rule rules[] = {
    {0x3c, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_CYCLES)},
    {0x3c, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_BUS_CYCLES)},
    {0x3c, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_BUS_CYCLES)},
    {0x00, PMU_UMASK_IS(0x03), PMU_SIGNAL(PMU_SIG_REFERENCE_CYCLES)},
    {0x5c, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_CYCLES), .kernel_only = true},
    {0x5c, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_CYCLES), .user_only = true},
    {0xc0, .care = 0xfe, PMU_SIGNAL(PMU_SIG_INSTRUCTIONS)},
    {0xc0, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_X87)},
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
    {0xd1, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOADS)},
    {0xd1, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_LINE)},
    {0xd1, PMU_UMASK_HAS(0x01), PMU_LESS_LINES(PMU_FOR_LOADS, PMU_PAST_L1)},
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
    {0x80, PMU_UMASK_HAS(0x01), PMU_LESS_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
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
    {0xb0, PMU_UMASK_HAS(0x80), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2)},
    {0xb0, PMU_UMASK_HAS(0x80), PMU_SIGNAL(PMU_SIG_L2_WRITEBACKS)},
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

    /* Where the slots go. A micro-op is issued, executed and retired in the same cycle. */
    {0x0e, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0xb1, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0xb1, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0x9c, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_FETCH_SLOTS)},
    {0x0d, PMU_UMASK_IS(0x03), PMU_SIGNAL(PMU_SIG_RECOVERY_CYCLES)},
    /* These give their unit mask in a cycle that qualifies, and are used with it as threshold. */
    {0xa3, PMU_UMASK_IS(0x05), PMU_TIMES(0x05, PMU_SIG_L2_MISS_STALL_CYCLES)},
    {0xa3, PMU_UMASK_IS(0x06), PMU_TIMES(0x06, PMU_SIG_L1D_MISS_STALL_CYCLES)},
    {0xa3, PMU_UMASK_IS(0x08), PMU_TIMES(0x08, PMU_SIG_L1D_MISS_LATENCY)},
    {0xa3, PMU_UMASK_IS(0x0c), PMU_TIMES(0x0c, PMU_SIG_L1D_MISS_STALL_CYCLES)},
};

#define ANY_RESPONSE PMU_BIT(16)
#define NO_SUPPLIER PMU_BIT(17)
#define L3_HIT (PMU_MASK(4) << 18)
#define LOCAL_DRAM PMU_BIT(26)
#define L3_MISS (PMU_MASK(4) << 26)
#define SNOOP(n) PMU_BIT(31 + (n))
#define SNOOP_NOT_NEEDED SNOOP(1)
#define SNOOP_MODIFIED SNOOP(5)

enum { WRITEBACK_REQUESTS = 1 << 3, STALLS_TOTAL = 0x040004a3, KERNEL_ENTRIES = 0x0104015c };

static void count_offcore(uint64_t filter, int *weights)
{
    static const uint16_t types[] = {READS, PMU_FOR_STORES, PMU_FOR_FETCHES, 0,
                                     PMU_FOR_L2_PREFETCHES};
    struct pmu_rule rule = {PMU_LINES(0, filter & ANY_RESPONSE ? PMU_PAST_L2 : 0)};

    for (size_t i = 0; i < PMU_COUNT(types); i++)
        rule.rows |= filter >> i & 1 ? types[i] : 0;
    if (filter & L3_HIT)
        rule.columns |= (filter & SNOOP_NOT_NEEDED ? PMU_FROM_L3 : 0) |
                        (filter & SNOOP_MODIFIED ? PMU_FROM_PEER : 0);
    if (filter & LOCAL_DRAM && filter & SNOOP_NOT_NEEDED)
        rule.columns |= PMU_FROM_MEMORY;
    pmu_rule_apply(&rule, weights);
    weights[PMU_SIG_L2_WRITEBACKS] = filter & WRITEBACK_REQUESTS && rule.columns & PMU_FROM_L3;
}

static bool adjust(uint64_t code, uint64_t filter, bool modelled, int *weights,
                   struct pmu_formula *formula)
{
    unsigned event = code & UINT16_MAX;

    if (event == PMU_BROADWELL_OFFCORE0 || event == PMU_BROADWELL_OFFCORE1) {
        count_offcore(filter, weights);
        return true;
    }
    if (event == PMU_BROADWELL_LOAD_LATENCY)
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

struct name_part {
    const char *name;
    uint64_t bits;
};

static const struct name_part offcore_requests[] = {
    {"demand_data_rd.", 0x1},
    {"demand_rfo.", 0x2},
    {"demand_code_rd.", 0x4},
    {"corewb.", 0x8},
    {"pf_l2_data_rd.", 0x10},
    {"pf_l2_rfo.", 0x20},
    {"pf_l2_code_rd.", 0x40},
    {"pf_l3_data_rd.", 0x80},
    {"pf_l3_rfo.", 0x100},
    {"pf_l3_code_rd.", 0x200},
    {"other.", 0x8000},
    {"all_data_rd.", 0x91},
    {"all_rfo.", 0x122},
    {"all_pf_data_rd.", 0x90},
    {"all_pf_rfo.", 0x120},
    {"all_pf_code_rd.", 0x240},
    {0},
};

static const struct name_part offcore_suppliers[] = {
    {"any_response", ANY_RESPONSE}, {"supplier_none.", NO_SUPPLIER},     {"l3_hit.", L3_HIT},
    {"l3_miss.", L3_MISS},          {"l3_miss_local_dram.", LOCAL_DRAM}, {0},
};

static const struct name_part offcore_snoops[] = {
    {"snoop_none", SNOOP(0)},         {"snoop_not_needed", SNOOP_NOT_NEEDED},
    {"snoop_miss", SNOOP(2)},         {"snoop_hit_no_fwd", SNOOP(3)},
    {"snoop_hitm", SNOOP_MODIFIED},   {"snoop_non_dram", SNOOP(6)},
    {"any_snoop", PMU_MASK(7) << 31}, {0},
};

static bool skip(const char **text, const char *prefix)
{
    bool found = !strncasecmp(*text, prefix, strlen(prefix));

    *text += found ? strlen(prefix) : 0;
    return found;
}

static bool take_part(const char **text, const struct name_part *part, uint64_t *filter)
{
    while (part->name && !skip(text, part->name))
        part++;
    *filter |= part->bits;
    return part->name;
}

static bool parse_name(const char *name, uint64_t *code, uint64_t *filter)
{
    if (skip(&name, "mem_trans_retired.load_latency_gt_")) {
        *code = PMU_BROADWELL_LOAD_LATENCY;
        return pmu_parse_number(name, filter, NULL) == PMU_OK && *filter <= UINT16_MAX;
    }
    *code = PMU_BROADWELL_OFFCORE0;
    return skip(&name, "offcore_response.") && take_part(&name, offcore_requests, filter) &&
           take_part(&name, offcore_suppliers, filter) &&
           (*filter & ANY_RESPONSE || take_part(&name, offcore_snoops, filter)) && !*name;
}

const struct pmu_event_unit pmu_broadwell_core_unit = {
    .name = "cpu",
    PMU_FIELDS(pmu_broadwell_select_fields),
    PMU_RULES(rules),
    .families = pmu_broadwell_names,
    .filter_names = {"offcore_rsp", "ldlat"},
    .adjust = adjust,
    .parse_name = parse_name,
};

/* As in Linux 6.12's arch/x86/events/intel/core.c. */
const struct pmu_generic_event pmu_broadwell_generics[] = {
    {"cycles", PMU_BROADWELL_CYCLES, 0},
    {"instructions", PMU_BROADWELL_INSTRUCTIONS, 0},
    {"cache-references", 0x4f2e, 0},
    {"cache-misses", 0x412e, 0},
    {"branches", 0x00c4, 0},
    {"branch-misses", 0x00c5, 0},
    {"bus-cycles", 0x013c, 0},
    {"ref-cycles", PMU_BROADWELL_REFERENCE, 0},
    {"L1-dcache-loads", 0x81d0, 0},
    {"L1-dcache-load-misses", 0x0151, 0},
    {"L1-dcache-stores", 0x82d0, 0},
    {"L1-icache-load-misses", 0x0280, 0},
    {"LLC-loads", PMU_BROADWELL_OFFCORE0, 0x10001},
    {"LLC-load-misses", PMU_BROADWELL_OFFCORE0, 0x1fbc000001},
    {"LLC-stores", PMU_BROADWELL_OFFCORE0, 0x10002},
    {"LLC-store-misses", PMU_BROADWELL_OFFCORE0, 0x1fbc000002},
    {"dTLB-loads", 0x81d0, 0},
    {"dTLB-load-misses", 0x0108, 0},
    {"dTLB-stores", 0x82d0, 0},
    {"dTLB-store-misses", 0x0149, 0},
    {"iTLB-loads", 0x6085, 0},
    {"iTLB-load-misses", 0x0185, 0},
    {"branch-loads", 0x00c4, 0},
    {"branch-load-misses", 0x00c5, 0},
    {"node-loads", PMU_BROADWELL_OFFCORE0, 0x1f84000001},
    {"node-load-misses", PMU_BROADWELL_OFFCORE0, 0x1fb8000001},
    {"node-stores", PMU_BROADWELL_OFFCORE0, 0x1f84000002},
    {"node-store-misses", PMU_BROADWELL_OFFCORE0, 0x1fb8000002},
    {0},
};
