/* As broadwell_signals.c, for Gracemont. */
#include "model/parts/intel_events.h"

enum { WIDTH = 5 };

/* In the unit mask of a branch event, a bit that is clear asks for its kind of branch. */
#define UNLESS(bit, event, ...) PMU_ENTRY(event, .care = (bit), PMU_BRANCHES(__VA_ARGS__))
#define BRANCHES(event, outcomes)                                 \
    UNLESS(0x01, event, PMU_CONDITIONALS, PMU_TAKEN &(outcomes)), \
        UNLESS(0x02, event, PMU_CALLS, outcomes),                 \
        UNLESS(0x04, event, PMU_INDIRECT_CALLS, outcomes),        \
        UNLESS(0x08, event, PMU_RETURNS, outcomes),               \
        UNLESS(0x10, event, PMU_INDIRECT_JUMPS, outcomes),        \
        UNLESS(0x20, event, PMU_JUMPS, outcomes),                 \
        UNLESS(0x80, event, PMU_CONDITIONALS, PMU_NOT_TAKEN &(outcomes))

#define TLB_MISSES(event, side, reloads, walks)                                                  \
    PMU_RULE(event, 0x01, PMU_TLB_MISSES(walks, PMU_ANY_PAGES)), WALK_RULES(event, side, walks), \
        PMU_RULE(event, 0x20, PMU_TLB_MISSES(reloads, PMU_ANY_PAGES))

#define MEMORY_OR_CORE \
    .assumes = "a slot that the back end refuses is down to memory, or else to allocation"
#define STALLS_FILL_QUEUES .assumes = "a queue is full while its oldest entry stalls retirement"

static const struct pmu_rule core_rules[] = {
    ARCHITECTURAL_RULES(PMU_SIG_REFERENCE_CYCLES, CORE_REQUESTS),
    INTERRUPT_RULES,
    {0xe0, PMU_UMASK_IS(0x02), PMU_SIGNAL(PMU_SIG_LFENCE)},

    /* Interrupts and exceptions count only where far branches are asked for by name. */
    BRANCHES(0xc4, PMU_ANY_OUTCOME),
    BRANCHES(0xc5, PMU_MISPREDICTED),
    UNLESS(0x40, 0xc4, PMU_FAR_BRANCHES, PMU_TAKEN),
    {0xc4, PMU_UMASK_IS(0xbf), PMU_BRANCHES(PMU_FAR_TRANSFERS, PMU_TAKEN)},
    {0xe4, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LBR_INSERTS)},

    MEMORY_RULES,
    {0xd0, PMU_UMASK_HAS(0x83), PMU_MINUS(PMU_SIG_MODIFIES)},
    {0xd0, PMU_UMASK_IS(0x05), PMU_SIGNAL(PMU_SIG_LOADS)},
    {0xd0, PMU_UMASK_IS(0x06), PMU_SIGNAL(PMU_SIG_STORES)},
    {0xd1, PMU_UMASK_HAS(0x20), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_PEER)},
    {0xd1, PMU_UMASK_HAS(0x80), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_MEMORY)},
    {0xd2, PMU_UMASK_HAS(0x20), PMU_LINES(PMU_FOR_LOADS, PMU_FROM_MEMORY)},
    {0xd2, PMU_UMASK_IS(0x40), NO_CLEAN_SNOOPS},
    {0x03, PMU_UMASK_IS(0x04), NO_BLOCKED_LOADS},

    /* Caches and TLBs. */
    {0x24, PMU_UMASK_IS(0x00), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L1)},
    {0x24, PMU_UMASK_HAS(0x01), PMU_LINES(PMU_FOR_ANYONE, PMU_PAST_L2)},
    {0x24, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_ANYONE, PMU_FROM_L2)},
    {0x51, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_L1D_WRITEBACKS)},
    L1I_RULES,
    TLB_MISSES(0x08, PMU_TLB_LOAD, PMU_LOAD_RELOADS, PMU_LOAD_WALKS),
    TLB_MISSES(0x49, PMU_TLB_STORE, PMU_STORE_RELOADS, PMU_STORE_WALKS),
    TLB_MISSES(0x85, PMU_TLB_FETCH, PMU_FETCH_RELOADS, PMU_FETCH_WALKS),
    {0x81, PMU_UMASK_HAS(0x04), PMU_TLB_MISSES(PMU_FETCH_RELOADS | PMU_FETCH_WALKS, PMU_ANY_PAGES)},

    /* Micro-ops. */
    {0x0e, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0xc2, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0xc2, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_MICROCODE_UOPS)},
    {0xc2, PMU_UMASK_HAS(0x02), PMU_X87_INSTRUCTIONS, ONE_UOP_EACH},
    {0xc2, PMU_UMASK_HAS(0x08), FLOAT_DIVISIONS, PMU_PLUS(PMU_SIG_X87_DIVIDE), ONE_UOP_EACH},
    {0xc2, PMU_UMASK_HAS(0x10), PMU_SIGNAL(PMU_SIG_DIVIDES), ONE_UOP_EACH},
    {0xcd, PMU_UMASK_HAS(0x04), PMU_SIGNAL(PMU_SIG_DIVIDES), ONE_UOP_EACH},
    {0xcd, PMU_UMASK_HAS(0x08), FLOAT_DIVISIONS, PMU_PLUS(PMU_SIG_X87_DIVIDE), ONE_UOP_EACH},
    CYCLES_WITH(0xcd, 0x03, 1, PMU_SIGNAL(PMU_SIG_DIVIDER_CYCLES)),
    {0xc3, PMU_ANY_UMASK, NO_MACHINE_CLEARS},
    {0xe6, PMU_ANY_UMASK, NO_LATE_BRANCHES},
    {0x75, PMU_UMASK_IS(0x04), PMU_NOTHING}, /* CPUID offers neither TPAUSE nor UMWAIT */

    /* Issue slots. Of the front end's, bits 0x72 are for its latency and 0x8d for its bandwidth. */
    {0x71, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_FETCH_SLOTS)},
    {0x71, PMU_UMASK_HAS(0x10), PMU_TIMES(WIDTH, PMU_SIG_WALK_CYCLES + PMU_TLB_FETCH)},
    {0x71, PMU_UMASK_HAS(0x20), PMU_TIMES(WIDTH, PMU_SIG_FETCH_STALL_CYCLES)},
    {0x71, PMU_UMASK_HAS(0x20), PMU_TIMES(-WIDTH, PMU_SIG_WALK_CYCLES + PMU_TLB_FETCH)},
    {0x71, PMU_UMASK_HAS(0x80), PMU_TIMES(-WIDTH, PMU_SIG_FETCH_STALL_CYCLES),
     PMU_PLUS(PMU_SIG_FETCH_SLOTS)},
    {0x71, PMU_UMASK_IS(0x01), NO_DECODER_STALLS},
    {0x71, PMU_UMASK_IS(0x02), NO_LATE_BRANCHES},
    {0x71, PMU_UMASK_IS(0x04), NO_DECODER_STALLS},
    {0x71, PMU_UMASK_IS(0x08), NO_DECODER_STALLS},
    {0x71, PMU_UMASK_IS(0x40),
     PMU_LEFT_OUT("what taken branches cost counts among the other causes")},
    {0x73, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_RECOVERY_SLOTS)},
    {0x73, PMU_UMASK_HAS(0x04), PMU_SIGNAL(PMU_SIG_RECOVERY_SLOTS)},
    {0x73, .care = 0x05, .want = 0x01, NO_MACHINE_CLEARS},
    {0x73, PMU_UMASK_IS(0x02), NO_MACHINE_CLEARS},
    {0x74, PMU_UMASK_IS(0x00), PMU_SIGNAL(PMU_SIG_BACKEND_SLOTS)},
    {0x74, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_BACKEND_SLOTS), PMU_MINUS(PMU_SIG_MEMORY_SLOTS),
     MEMORY_OR_CORE},
    {0x74, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_MEMORY_SLOTS), MEMORY_OR_CORE},
    {0x74, PMU_UMASK_HAS(0x08), MEMORY_OR_CORE},
    {0x74, PMU_UMASK_HAS(0x10), MEMORY_OR_CORE},
    {0x74, PMU_UMASK_HAS(0x20), MEMORY_OR_CORE},
    {0x74, PMU_UMASK_HAS(0x40), MEMORY_OR_CORE},

    /* Stalls. */
    {0x05, PMU_UMASK_HAS(0x81), PMU_SIGNAL(PMU_SIG_L1D_MISS_STALL_CYCLES)},
    {0x05, PMU_UMASK_HAS(0xf4), PMU_SIGNAL(PMU_SIG_LOAD_STALL_CYCLES),
     PMU_MINUS(PMU_SIG_L1D_MISS_STALL_CYCLES)},
    {0x34, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_L1D_MISS_STALL_CYCLES),
     PMU_MINUS(PMU_SIG_L2_MISS_STALL_CYCLES)},
    {0x34, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_L2_MISS_STALL_CYCLES),
     PMU_MINUS(PMU_SIG_L3_MISS_STALL_CYCLES)},
    {0x34, PMU_UMASK_HAS(0x04), PMU_SIGNAL(PMU_SIG_L3_MISS_STALL_CYCLES)},
    {0x34, PMU_UMASK_HAS(0x38), PMU_SIGNAL(PMU_SIG_FETCH_STALL_CYCLES), MISSES_STALL_FETCH},
    {0x04, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_STORE_STALL_CYCLES), STALLS_FILL_QUEUES},
    {0x04, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_LOAD_STALL_CYCLES), STALLS_FILL_QUEUES},
    {0x04, PMU_UMASK_IS(0x04),
     PMU_LEFT_OUT("accesses wait only in the queues for loads and stores")},
};

static const struct pmu_intel_filters filters = {
    .offcore_events = {PMU_INTEL_OFFCORE0, GRACEMONT_OFFCORE1},
    .latency_event = GRACEMONT_LOAD_LATENCY,
    .counts_equal_latency = true,
    .requests =
        {ALDERLAKE_REQUESTS, [10] = PMU_FOR_L1_PREFETCHES, [14] = PMU_FOR_SOFTWARE_PREFETCHES},
    .writebacks = 1 << 3,
};

static bool adjust(uint64_t code, uint64_t filter, bool modelled, int *weights,
                   struct pmu_formula *formula)
{
    return pmu_intel_apply_filter(&filters, code, filter, modelled, weights, formula);
}

const struct pmu_x86_signals pmu_gracemont_signals[PMU_MAX_UNITS] = {
    [PMU_INTEL_CORE_UNIT] = {PMU_RULES(core_rules), adjust},
    UNCORE_SIGNALS,
};
