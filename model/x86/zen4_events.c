/* What Zen 4's event codes count. The bits of a unit mask are ORed. */
#include "model/x86/zen4.h"

/* Fills of L1D by where they came from. There is one core complex and one node. */
#define FILLS(event, requests)                                                          \
    {event, PMU_UMASK_HAS(0x01), PMU_LINES(requests, PMU_FROM_L2)},                     \
        {event, PMU_UMASK_HAS(0x02), PMU_LINES(requests, PMU_FROM_L3 | PMU_FROM_PEER)}, \
        {event, PMU_UMASK_HAS(0x08), PMU_LINES(requests, PMU_FROM_MEMORY)},             \
    {                                                                                   \
        event, PMU_ANY_UMASK, PMU_NOTHING                                               \
    }

/* The L2 has one prefetcher, and so has L1D: both follow streams. */
#define PREFETCHES(event, sources)                                            \
    {event, PMU_UMASK_HAS(0x01), PMU_LINES(PMU_FOR_L2_PREFETCHES, sources)},  \
    {                                                                         \
        event, PMU_UMASK_HAS(0x20), PMU_LINES(PMU_FOR_L1_PREFETCHES, sources) \
    }

#define FLOPS_OF(bit, op, shapes, times)                                         \
    {                                                                            \
        PMU_ZEN4_FLOPS, PMU_UMASK_HAS(bit), PMU_FLOATS(1 << (op), shapes, times) \
    }
#define FLOPS(bit, op, per_element)                              \
    FLOPS_OF(bit, op, PMU_ONE_ELEMENT, per_element),             \
        FLOPS_OF(bit, op, PMU_TWO_ELEMENTS, 2 * (per_element)),  \
        FLOPS_OF(bit, op, PMU_FOUR_ELEMENTS, 4 * (per_element)), \
        FLOPS_OF(bit, op, PMU_EIGHT_ELEMENTS, 8 * (per_element))

#define ITLB_HITS(bit, pages)                                                                   \
    {0x094, PMU_UMASK_HAS(bit), PMU_FETCHES(pages)},                                            \
    {                                                                                           \
        0x094, PMU_UMASK_HAS(bit),                                                              \
            PMU_GRID(PMU_SIG_TLB, PMU_PAGE_CLASSES, PMU_FETCH_RELOADS | PMU_FETCH_WALKS, pages, \
                     -1)                                                                        \
    }

static const struct pmu_rule rules[] = {
    {PMU_ZEN4_CYCLES, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CYCLES)},
    {0x120, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_REFERENCE_CYCLES)},
    {PMU_ZEN4_INSTRUCTIONS, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_INSTRUCTIONS)},
    {PMU_ZEN4_OPS, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_UOPS)},
    {PMU_ZEN4_MERGE, PMU_ANY_UMASK, PMU_NOTHING},

    /* Interrupts and exceptions count as branches. */
    {0x0c2, PMU_ANY_UMASK, PMU_BRANCHES(PMU_TRANSFERS, PMU_ANY_OUTCOME)},
    {0x0c3, PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)},
    {0x0c4, PMU_ANY_UMASK, PMU_BRANCHES(PMU_TRANSFERS, PMU_TAKEN)},
    {0x0c5, PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_TAKEN &PMU_MISPREDICTED)},
    {0x0c6, PMU_ANY_UMASK, PMU_BRANCHES(PMU_FAR_TRANSFERS, PMU_TAKEN)},
    {0x0c8, PMU_ANY_UMASK, PMU_BRANCHES(PMU_RETURNS, PMU_ANY_OUTCOME)},
    {0x0c9, PMU_ANY_UMASK, PMU_BRANCHES(PMU_RETURNS, PMU_MISPREDICTED)},
    {0x0ca, PMU_ANY_UMASK, PMU_BRANCHES(PMU_INDIRECTS, PMU_MISPREDICTED)},
    {0x0cc, PMU_ANY_UMASK, PMU_BRANCHES(PMU_INDIRECTS, PMU_ANY_OUTCOME)},
    {PMU_ZEN4_CONDITIONALS, PMU_ANY_UMASK, PMU_BRANCHES(PMU_CONDITIONALS, PMU_ANY_OUTCOME)},
    {0x1c7, PMU_ANY_UMASK, PMU_BRANCHES(PMU_CONDITIONALS, PMU_MISPREDICTED)},
    {0x1c8, PMU_ANY_UMASK, PMU_BRANCHES(PMU_INDIRECTS, PMU_MISPREDICTED)},
    {0x1c9, PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES & ~PMU_CONDITIONALS, PMU_ANY_OUTCOME)},
    {0x02c, PMU_ANY_UMASK, PMU_BRANCHES(PMU_INTERRUPTS_TAKEN, PMU_TAKEN)},
    {0x02b, PMU_ANY_UMASK, PMU_NOTHING},

    /* Classes of instruction. Arithmetic on bfloats needs AVX-512. */
    {0x002, PMU_UMASK_HAS(0x07), PMU_SIGNAL(PMU_SIG_X87)},
    FLOPS(0x01, PMU_FLOAT_ADD, 1),
    FLOPS(0x02, PMU_FLOAT_MULTIPLY, 1),
    FLOPS(0x04, PMU_FLOAT_DIVIDE, 1),
    FLOPS(0x08, PMU_FLOAT_MULTIPLY_ADD, 2),
    {PMU_ZEN4_FLOPS, PMU_ANY_UMASK, PMU_NOTHING},
    {0x026, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CLFLUSH)},
    {0x027, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CPUID)},
    {0x0d4, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_DIVIDES)},
    {0x04b, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_PREFETCH_TEMPORAL)},
    {0x04b, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_PREFETCH_WRITE)},
    {0x04b, PMU_UMASK_HAS(0x04), PMU_SIGNAL(PMU_SIG_PREFETCH_NONTEMPORAL)},

    /* Loads and stores. A read-modify-write is one access, of a third kind. */
    {0x029, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOADS)},
    {0x029, PMU_UMASK_HAS(0x01), PMU_LESS(PMU_SIG_MODIFIES)},
    {0x029, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_STORES)},
    {0x029, PMU_UMASK_HAS(0x02), PMU_LESS(PMU_SIG_MODIFIES)},
    {0x029, PMU_UMASK_HAS(0x04), PMU_SIGNAL(PMU_SIG_MODIFIES)},
    {0x040, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_LOADS)},
    {0x040, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_STORES)},
    {0x040, PMU_ANY_UMASK, PMU_LESS(PMU_SIG_MODIFIES)},
    {0x047, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_LINE)},
    {0x047, .care = 0x03, .want = 0x02, PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_PAGE)},

    /* L1D and L2. */
    {0x041, PMU_UMASK_HAS(0x3f),
     PMU_LINES(PMU_FOR_DEMAND | PMU_FOR_SOFTWARE_PREFETCHES, PMU_PAST_L1)},
    {0x041, PMU_UMASK_HAS(0x40), PMU_LINES(PMU_FOR_L1_PREFETCHES, PMU_PAST_L1)},
    FILLS(0x043, PMU_FOR_DEMAND),
    FILLS(0x044, PMU_FOR_L1D),
    FILLS(0x059, PMU_FOR_SOFTWARE_PREFETCHES),
    FILLS(0x05a, PMU_FOR_L1_PREFETCHES),
    {0x05f, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_L1D_MISS_LATENCY)},
    {0x060, PMU_UMASK_HAS(0x01), PMU_LINES(PMU_FOR_WALKS, PMU_PAST_L1)},
    {0x060, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_L2_PREFETCHES, PMU_PAST_L1)},
    {0x060, PMU_UMASK_HAS(0x10), PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0x060, PMU_UMASK_HAS(0x40), PMU_LINES(PMU_FOR_STORES, PMU_PAST_L1)},
    {0x060, PMU_UMASK_HAS(0x80), PMU_LINES(PMU_FOR_L1D_READS, PMU_PAST_L1)},
    {0x064, PMU_UMASK_HAS(0x01), PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L2)},
    {0x064, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_FETCHES, PMU_FROM_L2)},
    {0x064, PMU_UMASK_HAS(0x08), PMU_LINES(PMU_FOR_L1D, PMU_PAST_L2)},
    {0x064, PMU_UMASK_HAS(0x10), PMU_LINES(PMU_FOR_STORES, PMU_FROM_L2)},
    {0x064, PMU_UMASK_HAS(0x40), PMU_LINES(PMU_FOR_L1D_READS, PMU_FROM_L2)},
    PREFETCHES(0x070, PMU_FROM_L2),
    PREFETCHES(0x071, PMU_FROM_L3 | PMU_FROM_PEER),
    PREFETCHES(0x072, PMU_FROM_MEMORY),

    /* L1I. */
    {0x080, PMU_ANY_UMASK, PMU_FETCHES(PMU_ANY_PAGES)},
    {0x081, PMU_ANY_UMASK, PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0x082, PMU_ANY_UMASK, PMU_LINES(PMU_FOR_FETCHES, PMU_FROM_L2)},
    {0x083, PMU_ANY_UMASK, PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L2)},
    {0x18e, PMU_UMASK_HAS(0x07), PMU_FETCHES(PMU_ANY_PAGES)},
    {0x18e, PMU_UMASK_HAS(0x07), PMU_LESS_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0x18e, PMU_UMASK_HAS(0x18), PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},

    /* TLBs. Pages are never coalesced. */
    {0x045, PMU_UMASK_HAS(0x01), PMU_TLB_MISSES(PMU_DATA_RELOADS, PMU_SMALL_PAGES)},
    {0x045, PMU_UMASK_HAS(0x04), PMU_TLB_MISSES(PMU_DATA_RELOADS, PMU_LARGE_PAGES)},
    {0x045, PMU_UMASK_HAS(0x08), PMU_TLB_MISSES(PMU_DATA_RELOADS, PMU_GIANT_PAGES)},
    {0x045, PMU_UMASK_HAS(0x10), PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_SMALL_PAGES)},
    {0x045, PMU_UMASK_HAS(0x40), PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_LARGE_PAGES)},
    {0x045, PMU_UMASK_HAS(0x80), PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_GIANT_PAGES)},
    {0x078, PMU_UMASK_IS(0xff), PMU_SIGNAL(PMU_SIG_TLB_FLUSHES)},
    {0x084, PMU_ANY_UMASK, PMU_TLB_MISSES(PMU_FETCH_RELOADS, PMU_ANY_PAGES)},
    {0x085, PMU_UMASK_HAS(0x01), PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_SMALL_PAGES)},
    {0x085, PMU_UMASK_HAS(0x02), PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_LARGE_PAGES)},
    {0x085, PMU_UMASK_HAS(0x04), PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_GIANT_PAGES)},
    ITLB_HITS(0x01, PMU_SMALL_PAGES),
    ITLB_HITS(0x02, PMU_LARGE_PAGES),
    ITLB_HITS(0x04, PMU_GIANT_PAGES),

    /* Where the slots go: these of 0x0aa and 0x1a0 add up to six a cycle. */
    {0x0aa, PMU_UMASK_HAS(0x07), PMU_SIGNAL(PMU_SIG_UOPS)},
    {0x0aa, PMU_UMASK_HAS(0x07), PMU_SIGNAL(PMU_SIG_RECOVERY_SLOTS)},
    {0x1a0, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_FETCH_SLOTS)},
    {0x1a0, PMU_UMASK_HAS(0x1e), PMU_SIGNAL(PMU_SIG_BACKEND_SLOTS)},
    {0x1a0, PMU_UMASK_HAS(0x60), PMU_NOTHING},
    {0x0a9, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_FETCH_STALL_CYCLES)},
    {0x0a9, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_RECOVERY_CYCLES)},
    {0x087, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_FETCH_STALL_CYCLES)},
    {0x087, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_RECOVERY_CYCLES)},
    {0x087, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_L1D_MISS_STALL_CYCLES)},
    {0x0d6, PMU_UMASK_IS(0xa2), PMU_SIGNAL(PMU_SIG_L1D_MISS_STALL_CYCLES)},
};

const struct pmu_event_unit pmu_zen4_core_unit = {.name = "cpu",
                                                  PMU_FIELDS(pmu_zen4_select_fields),
                                                  PMU_RULES(rules),
                                                  .families = pmu_zen4_names};

/* As in Linux 6.12's arch/x86/events/amd/core.c; stalled-cycles-backend is from 6.1. */
const struct pmu_generic_event pmu_zen4_generics[] = {
    {"cycles", 0x0076, 0},
    {"instructions", 0x00c0, 0},
    {"cache-references", 0xff60, 0},
    {"cache-misses", 0x0964, 0},
    {"branches", 0x00c2, 0},
    {"branch-misses", 0x00c3, 0},
    {"stalled-cycles-frontend", 0x00a9, 0},
    {"stalled-cycles-backend", 0x0187, 0},
    {"ref-cycles", 0x100000120, 0},
    {"L1-dcache-loads", 0x0040, 0},
    {"L1-dcache-load-misses", 0xc860, 0},
    {"L1-dcache-prefetches", 0xff5a, 0},
    {"L1-icache-loads", 0x0080, 0},
    {"L1-icache-load-misses", 0x0081, 0},
    {"dTLB-loads", 0xff45, 0},
    {"dTLB-load-misses", 0xf045, 0},
    {"iTLB-loads", 0x0084, 0},
    {"iTLB-load-misses", 0xff85, 0},
    {"branch-loads", 0x00c2, 0},
    {"branch-load-misses", 0x00c3, 0},
    {0},
};
