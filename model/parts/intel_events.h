/* What the event tables of Intel's cores share. Where a code differs, a macro takes it. */
#ifndef MODEL_PARTS_INTEL_EVENTS_H
#define MODEL_PARTS_INTEL_EVENTS_H

#include "model/parts/parts.h"
#include "model/x86/intel/intel.h"

/* Names. A variant's bits start at the unit mask. */

#define CMASK(threshold) ((threshold) << 16)

enum { EDGE = PMU_SELECT_EDGE >> 8, ANY = 1 << 13, INV = PMU_SELECT_INV >> 8 };

/* Linux's codes for the generic events that the architecture defines. */
#define ARCHITECTURAL_GENERICS(reference)                                                 \
    [PERF_COUNT_HW_CPU_CYCLES] = PMU_INTEL_CYCLES,                                        \
    [PERF_COUNT_HW_INSTRUCTIONS] = PMU_INTEL_INSTRUCTIONS,                                \
    [PERF_COUNT_HW_CACHE_REFERENCES] = 0x4f2e, [PERF_COUNT_HW_CACHE_MISSES] = 0x412e,     \
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 0x00c4, [PERF_COUNT_HW_BRANCH_MISSES] = 0x00c5, \
    [PERF_COUNT_HW_BUS_CYCLES] = 0x013c, [PERF_COUNT_HW_REF_CPU_CYCLES] = (reference)

/* The codes that Alder Lake's cores have for offcore responses, and for the latency of loads. */
enum { GOLDEN_COVE_OFFCORE0 = 0x012a, GOLDEN_COVE_OFFCORE1 = 0x012b };
enum { GRACEMONT_OFFCORE1 = 0x02b7, GRACEMONT_LOAD_LATENCY = 0x05d0 };

extern const struct pmu_event_family pmu_alderlake_cbox_events[], pmu_alderlake_arb_events[];

/* Rules. */

enum {
    /* Intel counts L1D's prefetches, and the reads of a page walk, as demand reads. */
    DEMAND_READS = PMU_FOR_LOADS | PMU_FOR_L1_PREFETCHES | PMU_FOR_WALKS,
    READS = DEMAND_READS | PMU_FOR_SOFTWARE_PREFETCHES,
    CORE_REQUESTS = PMU_FOR_L1D | PMU_FOR_FETCHES,
    FROM_L3_OR_PEER = PMU_FROM_L3 | PMU_FROM_PEER,
};

/* Why an event that the real part would count is 0. */
#define NO_ASSISTS PMU_LEFT_OUT("no operation ever needs help from microcode")
#define NO_BLOCKED_LOADS PMU_LEFT_OUT("a load waits only for its address and its data")
#define NO_CLEAN_SNOOPS PMU_LEFT_OUT("a load snoops another core only for a modified line")
#define NO_DECODER_STALLS PMU_LEFT_OUT("decoding costs nothing more than the op cache does")
#define NO_FULL_QUEUES PMU_LEFT_OUT("only L1D's miss buffers limit the misses in flight")
#define NO_LATE_BRANCHES PMU_LEFT_OUT("the predictor knows of every branch")
#define NO_LOOP_BUFFER PMU_LEFT_OUT("there is no loop buffer")
#define NO_MACHINE_CLEARS PMU_LEFT_OUT("only a mispredicted branch restarts the pipeline")
#define NO_SHARED_FILLS PMU_LEFT_OUT("a load of a line that is on its way counts as a hit in L1D")

#define FLOAT_DIVISIONS PMU_FLOATS(PMU_DIVIDES_AND_ROOTS, (1 << PMU_FLOAT_SHAPES) - 1, 1)
#define LOAD_INSTRUCTIONS PMU_SIGNAL(PMU_SIG_LOADS), PMU_MINUS(PMU_SIG_EXTRA_LOADS)
#define STORE_INSTRUCTIONS PMU_SIGNAL(PMU_SIG_STORES), PMU_MINUS(PMU_SIG_EXTRA_STORES)

#define FULL_CYCLES .assumes = "a cycle executes as many micro-ops as the core is wide, or none"
#define ONE_UOP_EACH .assumes = "each instruction is one such micro-op"
#define OP_CACHE_MIRRORS_L1I .assumes = "the op cache holds what L1I does"
#define MISSES_STALL_FETCH .assumes = "misses cause all of the front end's stalls"

/* The rule for one unit mask with one threshold. */
#define CYCLES_WITH(event, umask, threshold, ...) \
    PMU_ENTRY(event, PMU_UMASK_IS(umask), __VA_ARGS__, .cmask = (threshold))
#define RUNS_WITH(event, umask, threshold, ...) \
    CYCLES_WITH(event, umask, threshold, __VA_ARGS__, .edge = true)

/* `reference` is the signal of event 0x3c with unit mask 1, and `requests` those that L3 counts. */
#define ARCHITECTURAL_RULES(reference, requests)                                            \
    {0x3c, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_CYCLES)},                                 \
        {0x3c, PMU_UMASK_IS(0x01), PMU_SIGNAL(reference)},                                  \
        {0x00, PMU_UMASK_IS(0x03), PMU_SIGNAL(PMU_SIG_REFERENCE_CYCLES)},                   \
        {0xc0, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_INSTRUCTIONS)},                       \
        {0xc4, PMU_UMASK_IS(0x00), PMU_BRANCHES(PMU_BRANCH_INSTRUCTIONS, PMU_ANY_OUTCOME)}, \
        {0xc5, PMU_UMASK_IS(0x00), PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)},      \
        {0x2e, PMU_UMASK_IS(0x4f), PMU_LINES(requests, PMU_PAST_L2)},                       \
        PMU_ENTRY(0x2e, PMU_UMASK_IS(0x41), PMU_LINES(requests, PMU_FROM_MEMORY))

/* rr counts this, though perf does not list it for these cores. */
#define INTERRUPT_RULES PMU_RULE(0xcb, 0x01, PMU_BRANCHES(PMU_INTERRUPTS_TAKEN, PMU_TAKEN))

/* A prefetch instruction counts as a load that hits L1D. */
#define MEMORY_RULES                                                                        \
    PMU_RULE(0xd0, 0x81, PMU_SIGNAL(PMU_SIG_LOADS)),                                        \
        PMU_RULE(0xd0, 0x81, PMU_PREFETCH_INSTRUCTIONS),                                    \
        PMU_RULE(0xd0, 0x82, PMU_SIGNAL(PMU_SIG_STORES)),                                   \
        {0xd0, .care = 0x91, .want = 0x11, PMU_TLB_MISSES(PMU_LOAD_WALKS, PMU_ANY_PAGES)},  \
        {0xd0, .care = 0x92, .want = 0x12, PMU_TLB_MISSES(PMU_STORE_WALKS, PMU_ANY_PAGES)}, \
        {0xd0, .care = 0xa1, .want = 0x21, PMU_SIGNAL(PMU_SIG_LOCKED)},                     \
        {0xd0, .care = 0xc1, .want = 0x41, PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_LINE)},           \
        {0xd0, .care = 0xc2, .want = 0x42, PMU_SIGNAL(PMU_SIG_STORE_SPLITS_LINE)},          \
        PMU_RULE(0xd1, 0x01, PMU_SIGNAL(PMU_SIG_LOADS)),                                    \
        PMU_RULE(0xd1, 0x01, PMU_PREFETCH_INSTRUCTIONS),                                    \
        PMU_RULE(0xd1, 0x01, PMU_MINUS_LINES(PMU_FOR_LOADS, PMU_PAST_L1)),                  \
        PMU_RULE(0xd1, 0x02, PMU_LINES(PMU_FOR_LOADS, PMU_FROM_L2)),                        \
        PMU_RULE(0xd1, 0x04, PMU_LINES(PMU_FOR_LOADS, FROM_L3_OR_PEER)),                    \
        PMU_RULE(0xd1, 0x08, PMU_LINES(PMU_FOR_LOADS, PMU_PAST_L1)),                        \
        PMU_RULE(0xd1, 0x10, PMU_LINES(PMU_FOR_LOADS, PMU_PAST_L2)),                        \
        PMU_ENTRY(0xd1, PMU_UMASK_IS(0x40), NO_SHARED_FILLS)

#define L1I_RULES                                                            \
    PMU_RULE(0x80, 0x01, PMU_FETCHES(PMU_ANY_PAGES)),                        \
        PMU_RULE(0x80, 0x01, PMU_MINUS_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)), \
        PMU_RULE(0x80, 0x02, PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1))

/* A first-level TLB miss: the walks that finish, by page size, and the cycles that they take. */
#define WALK_RULES(event, side, walks)                                 \
    PMU_RULE(event, 0x02, PMU_TLB_MISSES(walks, PMU_SMALL_PAGES)),     \
        PMU_RULE(event, 0x04, PMU_TLB_MISSES(walks, PMU_LARGE_PAGES)), \
        PMU_RULE(event, 0x08, PMU_TLB_MISSES(walks, PMU_GIANT_PAGES)), \
        PMU_RULE(event, 0x10, PMU_SIGNAL(PMU_SIG_WALK_CYCLES + (side)))

/* The rest are for the big cores: Broadwell and Golden Cove. */

#define ARITHMETIC(width)                                                           \
    PMU_RULE(0xc7, 1 << (width), PMU_FLOATS(PMU_PLAIN_FLOAT_OPS, 1 << (width), 1)), \
        PMU_RULE(0xc7, 1 << (width), PMU_FLOATS(PMU_MULTIPLY_ADDS, 1 << (width), 2))
#define ARITHMETIC_RULES                                                                  \
    ARITHMETIC(PMU_FLOAT_SCALAR_DOUBLE), ARITHMETIC(PMU_FLOAT_SCALAR_SINGLE),             \
        ARITHMETIC(PMU_FLOAT_PACKED_DOUBLE), ARITHMETIC(PMU_FLOAT_PACKED_SINGLE),         \
        ARITHMETIC(PMU_FLOAT_PACKED_DOUBLE_256), ARITHMETIC(PMU_FLOAT_PACKED_SINGLE_256), \
        PMU_ENTRY(0xc7, PMU_ANY_UMASK, PMU_NOTHING)

/* Interrupts and exceptions count only as far branches. */
#define BRANCH_RULES                                                                        \
    PMU_RULE(0xc4, 0x02, PMU_BRANCHES(PMU_CALLS | PMU_INDIRECT_CALLS, PMU_ANY_OUTCOME)),    \
        PMU_RULE(0xc4, 0x04, PMU_BRANCHES(PMU_BRANCH_INSTRUCTIONS, PMU_ANY_OUTCOME)),       \
        PMU_RULE(0xc4, 0x08, PMU_BRANCHES(PMU_RETURNS, PMU_ANY_OUTCOME)),                   \
        PMU_RULE(0xc4, 0x10, PMU_BRANCHES(PMU_CONDITIONALS, PMU_NOT_TAKEN)),                \
        PMU_RULE(0xc4, 0x20, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_TAKEN)),                   \
        PMU_RULE(0xc4, 0x40, PMU_BRANCHES(PMU_FAR_TRANSFERS, PMU_TAKEN)),                   \
        PMU_RULE(0xc5, 0x02, PMU_BRANCHES(PMU_INDIRECT_CALLS, PMU_MISPREDICTED)),           \
        PMU_RULE(0xc5, 0x04, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)),            \
        PMU_RULE(0xc5, 0x08, PMU_BRANCHES(PMU_RETURNS, PMU_MISPREDICTED)),                  \
        PMU_RULE(0xc5, 0x20, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_TAKEN &PMU_MISPREDICTED)), \
        PMU_RULE(0xcc, 0x20, PMU_SIGNAL(PMU_SIG_LBR_INSERTS))

#define L2_REQUESTS(bit, requests)                                  \
    PMU_RULE(0x24, 0x20 | (bit), PMU_LINES(requests, PMU_PAST_L2)), \
        PMU_RULE(0x24, 0x40 | (bit), PMU_LINES(requests, PMU_FROM_L2))
#define CACHE_RULES                                                                         \
    L2_REQUESTS(0x01, DEMAND_READS), L2_REQUESTS(0x02, PMU_FOR_STORES),                     \
        L2_REQUESTS(0x04, PMU_FOR_FETCHES), L2_REQUESTS(0x08, PMU_FOR_SOFTWARE_PREFETCHES), \
        L2_REQUESTS(0x10, PMU_FOR_L2_PREFETCHES),                                           \
        PMU_RULE(0x51, 0x01, PMU_LINES(PMU_FOR_L1D, PMU_PAST_L1)),                          \
        PMU_RULE(0xd1, 0x20, PMU_LINES(PMU_FOR_LOADS, PMU_FROM_MEMORY)),                    \
        {0xd2, .care = 0x0c, NO_CLEAN_SNOOPS},                                              \
        PMU_RULE(0xd2, 0x04, PMU_LINES(PMU_FOR_LOADS, PMU_FROM_PEER)),                      \
        PMU_RULE(0xd2, 0x08, PMU_LINES(PMU_FOR_LOADS, PMU_FROM_L3)),                        \
        PMU_RULE(0xd3, 0x01, PMU_LINES(PMU_FOR_LOADS, PMU_FROM_MEMORY)),                    \
        PMU_RULE(0x48, 0x01, PMU_SIGNAL(PMU_SIG_L1D_MISS_LATENCY)),                         \
        CYCLES_WITH(0x48, 0x01, 1, PMU_SIGNAL(PMU_SIG_L1D_MISS_CYCLES)),                    \
        {0x48, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_BUFFERS_FULL_CYCLES)},                \
        PMU_ENTRY(0x4c, PMU_ANY_UMASK, NO_SHARED_FILLS)

#define ONLY_LOADS_TIMED .assumes = "only the reads of loads take time, not those of prefetchers"
/* Requests that leave L2: how many, and how many are in flight. */
#define OFFCORE_RULES(requests, outstanding)                                                      \
    PMU_RULE(requests, 0x01, PMU_LINES(READS, PMU_PAST_L2)),                                      \
        PMU_RULE(requests, 0x02, PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L2)),                        \
        PMU_RULE(requests, 0x04, PMU_LINES(PMU_FOR_STORES, PMU_PAST_L2)),                         \
        PMU_RULE(requests, 0x08, PMU_LINES(READS | PMU_FOR_L2_LOAD_PREFETCHES, PMU_PAST_L2)),     \
        PMU_RULE(requests, 0x80, PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2),                          \
                 PMU_PLUS(PMU_SIG_L2_WRITEBACKS)),                                                \
        {outstanding, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_L2_MISS_LATENCY)},                   \
        {outstanding, PMU_UMASK_IS(0x08), PMU_SIGNAL(PMU_SIG_L2_MISS_LATENCY), ONLY_LOADS_TIMED}, \
        CYCLES_WITH(outstanding, 0x01, 1, PMU_SIGNAL(PMU_SIG_L2_MISS_CYCLES)),                    \
        CYCLES_WITH(outstanding, 0x08, 1, PMU_SIGNAL(PMU_SIG_L2_MISS_CYCLES), ONLY_LOADS_TIMED)

/*
 * The pipeline's stall cycles are empty slots, added up. So that the other cycles complete them,
 * those are taken to be full, whatever the threshold.
 */
#define BUSY_CYCLES(umask, threshold) \
    CYCLES_WITH(0xb1, umask, threshold, PMU_STALL_CYCLES(-1), PMU_PLUS(PMU_SIG_CYCLES), FULL_CYCLES)
#define EXECUTED_UOPS(umask)                                                      \
    {0xb1, PMU_UMASK_IS(umask), PMU_SIGNAL(PMU_SIG_UOPS)}, BUSY_CYCLES(umask, 1), \
        BUSY_CYCLES(umask, 2), BUSY_CYCLES(umask, 3), BUSY_CYCLES(umask, 4)

/* Microcode delivers four micro-ops in a cycle. */
#define MICROCODE_RULES(umask)                                                              \
    PMU_RULE(0x79, umask, PMU_SIGNAL(PMU_SIG_MICROCODE_UOPS)),                              \
        CYCLES_WITH(0x79, umask, 1, PMU_SIGNAL(PMU_SIG_MICROCODE_UOPS), PMU_DIVIDED_BY(4)), \
        RUNS_WITH(0x79, umask, 1, PMU_SIGNAL(PMU_SIG_MICROCODED))

/* In event 0xa3, cycle_activity, each unit mask is meant for a threshold of the same value. */
#define ACTIVITY(umask, ...) CYCLES_WITH(0xa3, umask, umask, __VA_ARGS__)
#define CYCLES_WITH_LOADS(umask)                                                              \
    ACTIVITY(umask, PMU_SIGNAL(PMU_SIG_L1D_MISS_CYCLES), PMU_PLUS(PMU_SIG_LOAD_STALL_CYCLES), \
             PMU_MINUS(PMU_SIG_L1D_MISS_STALL_CYCLES),                                        \
             .assumes = "a load that hits L1D is in flight only while it stalls retirement")

#define PIPELINE_RULES(width)                                                                   \
    {0xc2, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_UOPS)}, EXECUTED_UOPS(0x01),                  \
        EXECUTED_UOPS(0x02), {0x9c, PMU_UMASK_IS(0x01), PMU_SIGNAL(PMU_SIG_FETCH_SLOTS)},       \
        CYCLES_WITH(0x9c, 0x01, width, PMU_SIGNAL(PMU_SIG_FETCH_STALL_CYCLES)),                 \
        PMU_RULE(0x79, 0x04, PMU_SIGNAL(PMU_SIG_DECODED_UOPS)),                                 \
        PMU_RULE(0x79, 0x08, PMU_SIGNAL(PMU_SIG_UOPS), PMU_MINUS(PMU_SIG_DECODED_UOPS)),        \
        PMU_RULE(0x79, 0x08, PMU_MINUS(PMU_SIG_MICROCODE_UOPS)),                                \
        {0x80, PMU_UMASK_IS(0x04), PMU_SIGNAL(PMU_SIG_FETCH_STALL_CYCLES), MISSES_STALL_FETCH}, \
        {0x87, PMU_UMASK_IS(0x01), NO_DECODER_STALLS}, {0xa8, PMU_ANY_UMASK, NO_LOOP_BUFFER},   \
        {0xa2, PMU_UMASK_IS(0x08), PMU_SIGNAL(PMU_SIG_STORE_STALL_CYCLES)},                     \
        ACTIVITY(0x01, PMU_SIGNAL(PMU_SIG_L2_MISS_CYCLES)),                                     \
                                                                                                \
        ACTIVITY(0x05, PMU_SIGNAL(PMU_SIG_L2_MISS_STALL_CYCLES)),                               \
        ACTIVITY(0x08, PMU_SIGNAL(PMU_SIG_L1D_MISS_CYCLES)),                                    \
        ACTIVITY(0x0c, PMU_SIGNAL(PMU_SIG_L1D_MISS_STALL_CYCLES)),                              \
        {0xc1, PMU_ANY_UMASK, NO_ASSISTS}, {0xc3, PMU_ANY_UMASK, NO_MACHINE_CLEARS},            \
        PMU_ENTRY(0x03, PMU_ANY_UMASK, NO_BLOCKED_LOADS)

/* intel_signals.c */

/* The events of a core that take a second register, and what the bits of OFFCORE_RSP mean there. */
struct pmu_intel_filters {
    uint16_t offcore_events[2], latency_event;
    bool counts_equal_latency; /* a load counts if it takes as long as the threshold */
    uint16_t requests[16];     /* the PMU_FOR_ set of each type of request */
    uint16_t writebacks;       /* the type, as a bit, that stands for those */
};

#define ALDERLAKE_REQUESTS                         \
    PMU_FOR_LOADS | PMU_FOR_WALKS, PMU_FOR_STORES, \
        PMU_FOR_FETCHES, [4] = PMU_FOR_L2_LOAD_PREFETCHES, PMU_FOR_L2_STORE_PREFETCHES

/* The part of a pmu_event_adjuster that deals with those events. */
bool pmu_intel_apply_filter(const struct pmu_intel_filters *filters, uint64_t code, uint64_t filter,
                            bool modelled, int *weights, struct pmu_formula *formula);

/* All client parts have these boxes in their uncore. */
enum { PMU_INTEL_CBOX_RULES = 12, PMU_INTEL_ARB_RULES = 6 };
extern const struct pmu_rule pmu_intel_cbox_rules[PMU_INTEL_CBOX_RULES],
    pmu_intel_arb_rules[PMU_INTEL_ARB_RULES];

#define UNCORE_SIGNALS                                                                  \
    [PMU_INTEL_CBOX_UNIT] = {PMU_RULES(pmu_intel_cbox_rules)}, [PMU_INTEL_ARB_UNIT] = { \
                                                                   PMU_RULES(pmu_intel_arb_rules)}

#endif
