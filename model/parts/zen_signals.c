/*
 * Which of the pipeline's signals each event code of Zen 3, 4 and 5 counts. This is our reading of
 * the events; their names are in zen_names.c. Each bit of a unit mask adds its own events.
 */
#include "model/parts/zen.h"

#define ON(which) .generations = (which)
#define FROM_ZEN4 ON(ZEN4 | ZEN5)

/* Fills of L1D by where they came from. There is one core complex and one node. */
#define FILLS(event, requests)                                                   \
    PMU_RULE(event, 0x01, PMU_LINES(requests, PMU_FROM_L2)),                     \
        PMU_RULE(event, 0x02, PMU_LINES(requests, PMU_FROM_L3 | PMU_FROM_PEER)), \
        PMU_RULE(event, 0x08, PMU_LINES(requests, PMU_FROM_MEMORY)),             \
        PMU_ENTRY(event, PMU_ANY_UMASK, PMU_NOTHING)

/* The L2 has one prefetcher, and so has L1D: both follow streams. */
#define PREFETCHES(event, sources)                                    \
    PMU_RULE(event, 0x01, PMU_LINES(PMU_FOR_L2_PREFETCHES, sources)), \
        PMU_RULE(event, 0x20, PMU_LINES(PMU_FOR_L1_PREFETCHES, sources))

#define SCALARS(ops) PMU_FLOATS(ops, PMU_ONE_ELEMENT, 1)
#define PACKED(ops) PMU_FLOATS(ops, ALL_WIDTHS & ~PMU_ONE_ELEMENT, 1)
#define ONE_OP_EACH .assumes = "an instruction is one op, and a move is of no type"

/* In event 0x00a the low half of the unit mask is a type of scalar op, and the high of packed. */
#define OPS_OF_TYPE(type, ops, scalar_other, packed_other)                                      \
    PMU_ENTRY(0x00a, 0x0f, type, SCALARS(ops), PMU_PLUS(scalar_other), FROM_ZEN4, ONE_OP_EACH), \
        PMU_ENTRY(0x00a, 0xf0, (type) << 4, PACKED(ops), PMU_PLUS(packed_other), FROM_ZEN4,     \
                  ONE_OP_EACH)
#define ARITHMETIC(type, op) OPS_OF_TYPE(type, 1 << PMU_FLOAT_##op, 0, 0)

/* SSE and AVX instructions, and then all that go to the floating-point unit. */
#define SSE_AND_AVX(event, bit, times, ...)                                                     \
    PMU_RULE(event, bit, PMU_FLOATS(ALL_OPS, ALL_WIDTHS, times), __VA_ARGS__),                  \
        PMU_RULE(event, bit, PMU_GRID(PMU_SIG_SCALAR_FLOAT_OTHER, 0, 1, VECTOR_CLASSES, times), \
                 __VA_ARGS__)
#define FLOAT_UNIT_OPS(bit, times)                                                        \
    SSE_AND_AVX(0x0ab, bit, times,                                                        \
                .assumes = "an x87, MMX, SSE or AVX instruction is one op of that unit"), \
        PMU_RULE(0x0ab, bit, PMU_GRID(PMU_SIG_X87_ADD, 0, 1, X87_CLASSES, times)),        \
        PMU_RULE(0x0ab, bit, PMU_TIMES(times, PMU_SIG_MMX))

#define NO_RESTARTS PMU_LEFT_OUT("nothing but a misprediction restarts the pipeline")
#define STARVED_CYCLES PMU_SIGNAL(PMU_SIG_FETCH_STALL_CYCLES), PMU_PLUS(PMU_SIG_RECOVERY_CYCLES)
#define BLOCKED_CYCLES PMU_SIGNAL(PMU_SIG_INCOMPLETE_CYCLES)
#define DISPATCHED_OPS PMU_SIGNAL(PMU_SIG_UOPS), PMU_PLUS(PMU_SIG_RECOVERY_SLOTS)

enum {
    FOR_INSTRUCTIONS = PMU_FOR_DEMAND | PMU_FOR_SOFTWARE_PREFETCHES,
    ALL_OPS = (1 << PMU_FLOAT_OPS) - 1,
    ALL_WIDTHS = (1 << PMU_FLOAT_SHAPES) - 1,
    X87_CLASSES = (2 << (PMU_SIG_X87_OTHER - PMU_SIG_X87_ADD)) - 1,
    VECTOR_CLASSES = (2 << (PMU_SIG_VECTOR_MULTIPLY_256 - PMU_SIG_SCALAR_FLOAT_OTHER)) - 1,
};

#define CODE_LOOKUPS(event, hit, miss)                                       \
    PMU_RULE(event, hit, PMU_FETCHES(PMU_ANY_PAGES)),                        \
        PMU_RULE(event, hit, PMU_MINUS_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)), \
        PMU_RULE(event, miss, PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1))

#define ITLB_HITS(bit, pages)                                                                 \
    PMU_RULE(0x094, bit, PMU_FETCHES(pages)),                                                 \
        PMU_RULE(0x094, bit,                                                                  \
                 PMU_GRID(PMU_SIG_TLB, PMU_PAGE_CLASSES, PMU_FETCH_RELOADS | PMU_FETCH_WALKS, \
                          pages, -1))

static const struct pmu_rule core_rules[] = {
    {PMU_AMD_CYCLES, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CYCLES)},
    {0x120, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_REFERENCE_CYCLES), FROM_ZEN4},
    {PMU_AMD_INSTRUCTIONS, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_INSTRUCTIONS)},
    {PMU_AMD_OPS, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_UOPS)},
    {0x1c1, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MICROCODED), FROM_ZEN4},
    {0x1c2, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_MICROCODE_UOPS), FROM_ZEN4},
    {0x1d0, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_FUSED)},
    {PMU_AMD_MERGE, PMU_ANY_UMASK, PMU_NOTHING},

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
    {PMU_AMD_CONDITIONALS, PMU_ANY_UMASK, PMU_BRANCHES(PMU_CONDITIONALS, PMU_ANY_OUTCOME)},
    {0x1c7, PMU_ANY_UMASK, PMU_BRANCHES(PMU_CONDITIONALS, PMU_MISPREDICTED)},
    {0x1c8, PMU_ANY_UMASK, PMU_BRANCHES(PMU_INDIRECTS, PMU_MISPREDICTED), FROM_ZEN4},
    {0x1c9, PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES & ~PMU_CONDITIONALS, PMU_ANY_OUTCOME),
     FROM_ZEN4},
    {0x02c, PMU_ANY_UMASK, PMU_BRANCHES(PMU_INTERRUPTS_TAKEN, PMU_TAKEN)},
    {0x02b, PMU_ANY_UMASK, PMU_NOTHING},

    /* Restarts of the front end. On Zen 5 no bit of the unit mask means every cause. */
    {0x0c7, PMU_ANY_UMASK, NO_RESTARTS, ON(ZEN3)},
    {0x096, PMU_ANY_UMASK, NO_RESTARTS, ON(ZEN4)},
    {0x09f, PMU_UMASK_HAS(0x01), NO_RESTARTS, ON(ZEN5)},
    {0x09f, PMU_UMASK_HAS(0x02), PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED), ON(ZEN5)},
    {0x09f, PMU_UMASK_IS(0x00), PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED), ON(ZEN5)},

    /* Floating point and vectors. add_flops() has event 0x003. */
    {0x002, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_X87_ADD), FROM_ZEN4},
    {0x002, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_X87_MULTIPLY), FROM_ZEN4},
    {0x002, PMU_UMASK_HAS(0x04), PMU_SIGNAL(PMU_SIG_X87_DIVIDE), FROM_ZEN4},
    ARITHMETIC(0x1, ADD),
    ARITHMETIC(0x2, SUBTRACT),
    ARITHMETIC(0x3, MULTIPLY),
    ARITHMETIC(0x4, MULTIPLY_ADD),
    ARITHMETIC(0x5, DIVIDE),
    ARITHMETIC(0x6, ROOT),
    OPS_OF_TYPE(0xf, ALL_OPS, PMU_SIG_SCALAR_FLOAT_OTHER, PMU_SIG_PACKED_FLOAT_OTHER),
    {0x00e, PMU_ANY_UMASK, PMU_LEFT_OUT("mixing SSE and AVX code spills no register")},
    {0x0cb, PMU_UMASK_HAS(0x01), PMU_X87_INSTRUCTIONS},
    {0x0cb, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_MMX)},
    SSE_AND_AVX(0x0cb, 0x04, 1, .assumes = NULL),

    /* Other classes of instruction. No lock is speculative, but see overcounts() in counters.c. */
    {PMU_AMD_LOCKS, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_LOCKED)},
    {PMU_AMD_LOCKS, PMU_UMASK_HAS(0x04), PMU_NOTHING},
    {PMU_AMD_LOCKS, PMU_UMASK_HAS(PMU_AMD_SPECULATED_LOCKS), PMU_NOTHING},
    {0x02d, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_RDTSC)},
    {0x0d3, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_DIVIDER_CYCLES)},
    {0x026, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CLFLUSH)},
    {0x027, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_CPUID)},
    {0x0d4, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_DIVIDES)},
    {0x04b, PMU_UMASK_HAS(0x01), PMU_SIGNALS(PMU_SIG_PREFETCH_TEMPORAL, PMU_SIG_PREFETCH_OUTER)},
    {0x04b, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_PREFETCH_WRITE)},
    {0x04b, PMU_UMASK_HAS(0x04), PMU_SIGNAL(PMU_SIG_PREFETCH_NONTEMPORAL)},

    /* Loads and stores. A read-modify-write is one access, of a third kind. */
    {0x029, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOADS), PMU_MINUS(PMU_SIG_MODIFIES)},
    {0x029, PMU_UMASK_HAS(0x02), PMU_SIGNAL(PMU_SIG_STORES), PMU_MINUS(PMU_SIG_MODIFIES)},
    {0x029, PMU_UMASK_HAS(0x04), PMU_SIGNAL(PMU_SIG_MODIFIES)},
    {0x040, PMU_ANY_UMASK, PMU_DATA_ACCESSES},
    {0x047, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_LINE)},
    {0x047, .care = 0x03, .want = 0x02, PMU_SIGNAL(PMU_SIG_LOAD_SPLITS_PAGE)},

    /* L1D and L2. */
    {0x041, PMU_UMASK_HAS(0x3f), PMU_LINES(FOR_INSTRUCTIONS, PMU_PAST_L1), ON(ZEN3 | ZEN4)},
    {0x041, PMU_UMASK_HAS(0x40), PMU_LINES(PMU_FOR_L1_PREFETCHES, PMU_PAST_L1), ON(ZEN3 | ZEN4)},
    {0x041, 0x31, 0x01, PMU_LINES(FOR_INSTRUCTIONS & ~PMU_FOR_STORES, PMU_PAST_L1), ON(ZEN3)},
    {0x041, 0x32, 0x02, PMU_LINES(PMU_FOR_STORES, PMU_PAST_L1), ON(ZEN3)},
    {0x041, 0x38, 0x08, PMU_LINES(PMU_FOR_L1_PREFETCHES, PMU_PAST_L1), ON(ZEN3 | ZEN5)},
    {0x041, PMU_UMASK_HAS(0x07), PMU_LINES(FOR_INSTRUCTIONS, PMU_PAST_L1), ON(ZEN5)},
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
    {0x062, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_L2_MISS_LATENCY), PMU_DIVIDED_BY(4), ON(ZEN3)},
    {0x06d, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_L2_MISS_CYCLES), ON(ZEN3)},
    {0x165, PMU_UMASK_HAS(0x02), PMU_LINES(PMU_FOR_ANYONE, PMU_FROM_L3 | PMU_FROM_PEER), ON(ZEN5)},
    {0x165, PMU_UMASK_HAS(0x08), PMU_LINES(PMU_FOR_ANYONE, PMU_FROM_MEMORY), ON(ZEN5)},
    {0x165, PMU_ANY_UMASK, PMU_NOTHING, ON(ZEN5)},
    PREFETCHES(0x070, PMU_FROM_L2),
    PREFETCHES(0x071, PMU_FROM_L3 | PMU_FROM_PEER),
    PREFETCHES(0x072, PMU_FROM_MEMORY),

    /* L1I, and the cache of decoded ops, which holds what L1I holds. */
    {PMU_AMD_FETCHES, PMU_ANY_UMASK, PMU_FETCHES(PMU_ANY_PAGES)},
    {0x081, PMU_ANY_UMASK, PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {0x082, PMU_ANY_UMASK, PMU_LINES(PMU_FOR_FETCHES, PMU_FROM_L2)},
    {0x083, PMU_ANY_UMASK, PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L2)},
    CODE_LOOKUPS(0x18e, 0x07, 0x18),
    CODE_LOOKUPS(0x28f, 0x03, 0x04),

    /* TLBs. Pages are never coalesced. */
    {0x045, PMU_UMASK_HAS(0x01), PMU_TLB_MISSES(PMU_DATA_RELOADS, PMU_SMALL_PAGES)},
    {0x045, PMU_UMASK_HAS(0x04), PMU_TLB_MISSES(PMU_DATA_RELOADS, PMU_LARGE_PAGES)},
    {0x045, PMU_UMASK_HAS(0x08), PMU_TLB_MISSES(PMU_DATA_RELOADS, PMU_GIANT_PAGES)},
    {0x045, PMU_UMASK_HAS(0x10), PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_SMALL_PAGES)},
    {0x045, PMU_UMASK_HAS(0x40), PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_LARGE_PAGES)},
    {0x045, PMU_UMASK_HAS(0x80), PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_GIANT_PAGES)},
    {0x046, PMU_UMASK_HAS(0x03), PMU_TLB_MISSES(PMU_DATA_WALKS, PMU_ANY_PAGES), ON(ZEN3)},
    {0x046, PMU_UMASK_HAS(0x0c), PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_ANY_PAGES), ON(ZEN3)},
    {0x078, PMU_UMASK_IS(0xff), PMU_SIGNAL(PMU_SIG_TLB_FLUSHES)},
    {0x084, PMU_ANY_UMASK, PMU_TLB_MISSES(PMU_FETCH_RELOADS, PMU_ANY_PAGES)},
    {0x085, PMU_UMASK_HAS(0x01), PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_SMALL_PAGES)},
    {0x085, PMU_UMASK_HAS(0x02), PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_LARGE_PAGES)},
    {0x085, PMU_UMASK_HAS(0x04), PMU_TLB_MISSES(PMU_FETCH_WALKS, PMU_GIANT_PAGES)},
    ITLB_HITS(0x01, PMU_SMALL_PAGES),
    ITLB_HITS(0x02, PMU_LARGE_PAGES),
    ITLB_HITS(0x04, PMU_GIANT_PAGES),

    /* Dispatch. Events 0x0aa and 0x1a0 add up to the width in each cycle. There is one thread. */
    {0x0aa, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_DECODED_UOPS), FROM_ZEN4},
    {0x0aa, PMU_UMASK_HAS(0x02), DISPATCHED_OPS, PMU_MINUS(PMU_SIG_DECODED_UOPS), FROM_ZEN4},
    {0x0aa, PMU_UMASK_IS(0x04), PMU_LEFT_OUT("the loop buffer is off"), ON(ZEN4)},
    FLOAT_UNIT_OPS(0x04, 1),
    FLOAT_UNIT_OPS(0x08, -1),
    {0x0ab, PMU_UMASK_HAS(0x08), DISPATCHED_OPS},
    {0x1a0, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_FETCH_SLOTS), FROM_ZEN4},
    {0x1a0, PMU_UMASK_HAS(0x1e), PMU_SIGNAL(PMU_SIG_BACKEND_SLOTS), FROM_ZEN4},
    {0x1a0, PMU_UMASK_HAS(0x60), PMU_NOTHING, FROM_ZEN4},
    {0x0ae, PMU_UMASK_IS(0x04), PMU_SIGNAL(PMU_SIG_STORE_STALL_CYCLES)},
    {0x0a9, PMU_ANY_UMASK, STARVED_CYCLES},
    {0x087, 0x06, 0x02, STARVED_CYCLES},
    {0x087, 0x05, 0x01, BLOCKED_CYCLES},
    {0x087, PMU_UMASK_HAS(0x04), STARVED_CYCLES},
    {0x087, PMU_UMASK_HAS(0x04), BLOCKED_CYCLES},

    /* Cycles with no retirement. Stores that fill their queue stop dispatch, which empties it. */
    {0x0d6, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_EMPTY_CYCLES),
     PMU_PLUS(PMU_SIG_STORE_STALL_CYCLES), FROM_ZEN4},
    {0x0d6, 0xe2, 0x02, PMU_SIGNAL(PMU_SIG_INCOMPLETE_CYCLES),
     PMU_MINUS(PMU_SIG_STORE_STALL_CYCLES), FROM_ZEN4},
    {0x0d6, 0xe2, 0xa2, PMU_SIGNAL(PMU_SIG_LOAD_STALL_CYCLES), FROM_ZEN4},
    {0x0d6, PMU_UMASK_IS(0x08), PMU_LEFT_OUT("nothing else holds up retirement"), FROM_ZEN4},
    {0x0d6, PMU_UMASK_HAS(0x10), PMU_NOTHING, FROM_ZEN4},
};

/*
 * Event 0x003 counts an operation for each element. Bits 3:0 of its unit mask choose the
 * operations. On Zen 5 bits 7:5 may choose a format too, and perf then gives no operation and means
 * all.
 */
static bool add_flops(uint64_t code, uint64_t filter, bool modelled, int *weights,
                      struct pmu_formula *formula)
{
    /* Bit 4 and format 1 are for bfloats, which need AVX-512. */
    static const uint8_t bit_of[PMU_FLOAT_OPS] = {
        [PMU_FLOAT_ADD] = 0x01,    [PMU_FLOAT_SUBTRACT] = 0x01, [PMU_FLOAT_MULTIPLY] = 0x02,
        [PMU_FLOAT_DIVIDE] = 0x04, [PMU_FLOAT_ROOT] = 0x04,     [PMU_FLOAT_MULTIPLY_ADD] = 0x08};
    static const struct {
        uint8_t elements, format;
    } widths[PMU_FLOAT_SHAPES] = {
        [PMU_FLOAT_SCALAR_SINGLE] = {1, 2},     [PMU_FLOAT_PACKED_SINGLE] = {4, 3},
        [PMU_FLOAT_PACKED_SINGLE_256] = {8, 3}, [PMU_FLOAT_SCALAR_DOUBLE] = {1, 4},
        [PMU_FLOAT_PACKED_DOUBLE] = {2, 5},     [PMU_FLOAT_PACKED_DOUBLE_256] = {4, 5}};
    unsigned umask = code >> 8 & UINT8_MAX, format = umask >> 5;
    bool any_format = format == 0 || format == 7;
    unsigned ops = any_format || umask & 0x0f ? umask : 0x0f;

    (void)filter;
    (void)formula;
    if ((code & PMU_AMD_CODE(0xfff)) != PMU_AMD_FLOPS)
        return modelled;
    for (unsigned op = 0; op < PMU_FLOAT_OPS; op++)
        for (unsigned width = 0; width < PMU_FLOAT_SHAPES; width++)
            if (ops & bit_of[op] && (any_format || format == widths[width].format))
                weights[PMU_SIG_FLOAT_OF(op, width)] =
                    widths[width].elements * (op == PMU_FLOAT_MULTIPLY_ADD ? 2 : 1);
    return true;
}

#define L3_MISSES PMU_SIGNAL(PMU_SIG_L3_READ_MISSES), PMU_PLUS(PMU_SIG_L3_WRITE_MISSES)
#define L3_HITS PMU_SIGNAL(PMU_SIG_L3_READ_HITS), PMU_PLUS(PMU_SIG_L3_WRITE_HITS)
#define MISS_TIME(cycles)                                       \
    PMU_SIGNAL(PMU_SIG_MEMORY_LATENCY), PMU_DIVIDED_BY(cycles), \
        .assumes = "every miss is timed, and none waits in a queue"

/* Every miss goes to this node's DRAM. 10 ns are 38 cycles of zen4, and 26 of zen5. */
static const struct pmu_rule l3_rules[] = {
    {0x04, PMU_UMASK_HAS(0x01), L3_MISSES},
    {0x04, PMU_UMASK_HAS(0xfe), L3_HITS},
    {0x01, PMU_UMASK_HAS(0x80), L3_MISSES, ON(ZEN3)},
    {0x01, PMU_UMASK_HAS(0x80), L3_HITS, ON(ZEN3)},
    {0x06, PMU_UMASK_HAS(0x01), L3_MISSES, ON(ZEN3)},
    {0x90, PMU_ANY_UMASK, MISS_TIME(16), ON(ZEN3)},
    {0x9a, PMU_UMASK_IS(0xff), PMU_SIGNAL(PMU_SIG_MEMORY_READS), ON(ZEN3)},
    {0xac, PMU_UMASK_HAS(0x01), MISS_TIME(38), ON(ZEN4)},
    {0xac, PMU_UMASK_HAS(0x01), MISS_TIME(26), ON(ZEN5)},
    {0xac, PMU_ANY_UMASK, PMU_NOTHING, FROM_ZEN4},
    {0xad, PMU_UMASK_HAS(0x01), PMU_SIGNAL(PMU_SIG_MEMORY_READS), FROM_ZEN4},
    {0xad, PMU_ANY_UMASK, PMU_NOTHING, FROM_ZEN4},
};

/* From Zen 4 on, bit 10 of the unit mask is for this socket's traffic, and bit 0 for writes. */
#define LOCAL_READS .care = 0x401, .want = 0x400, FROM_ZEN4
#define LOCAL_WRITES PMU_UMASK_HAS(0x401), FROM_ZEN4

/* Each of two memory channels gets half of the traffic. */
#define CHANNEL(n)                                                                         \
    PMU_RULE(ZEN_PORT(0x07, n), 0x38, PMU_SIGNAL(PMU_SIG_MEMORY_READS), n, 2,              \
             PMU_PLUS(PMU_SIG_MEMORY_WRITES), ON(ZEN3)),                                   \
        PMU_ENTRY(ZEN_PORT(0x1f, n), LOCAL_READS, PMU_SIGNAL(PMU_SIG_MEMORY_READS), n, 2), \
        PMU_ENTRY(ZEN_PORT(0x1f, n), LOCAL_WRITES, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES), n, 2)
#define DEVICES(n)                                                                          \
    PMU_RULE(ZEN_PORT(0x81f, n), 0x400, PMU_LEFT_OUT("no device's data passes the fabric"), \
             FROM_ZEN4)

static const struct pmu_rule df_rules[] = {
    CHANNEL(0),
    CHANNEL(1),
    {0x41e, LOCAL_READS, PMU_TIMES(2, PMU_SIG_MEMORY_READS)},
    {0x41e, LOCAL_WRITES, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
    DEVICES(0),
    DEVICES(1),
    DEVICES(2),
    DEVICES(3),
};

/* No data passes any other port: there is one socket, one core complex and two channels. */
static bool add_idle_ports(uint64_t code, uint64_t filter, bool modelled, int *weights,
                           struct pmu_formula *formula)
{
    unsigned kind = code % ZEN_PORT(0, 1), umask = code >> 8 & UINT8_MAX;

    (void)filter;
    (void)weights;
    (void)formula;
    return modelled || kind == 0x1e || kind == 0x1f ||
           (kind == 0x07 && (umask == 0x38 || umask == 0x02));
}

/* DDR5 moves a line in 8 clocks. They run at 2.6 GHz beside zen4's 3.8, and at 3 beside zen5's 2.6.
 */
static const struct pmu_rule umc_rules[] = {
    {PMU_AMD_UMC_CLOCKS, PMU_ANY_UMASK, PMU_TIMES(13, PMU_SIG_TIME), 0, 19, ON(ZEN4)},
    {PMU_AMD_UMC_CLOCKS, PMU_ANY_UMASK, PMU_TIMES(15, PMU_SIG_TIME), 0, 13, ON(ZEN5)},
    {0x0a, .care = 2, PMU_SIGNAL(PMU_SIG_MEMORY_READS)},
    {0x0a, .care = 1, PMU_SIGNAL(PMU_SIG_MEMORY_WRITES)},
    {0x14, .care = 2, PMU_TIMES(8, PMU_SIG_MEMORY_READS)},
    {0x14, .care = 1, PMU_TIMES(8, PMU_SIG_MEMORY_WRITES)},
};

const struct pmu_x86_signals pmu_zen_signals[PMU_MAX_UNITS] = {
    [PMU_AMD_CORE_UNIT] = {PMU_RULES(core_rules), add_flops},
    [PMU_AMD_L3_UNIT] = {PMU_RULES(l3_rules)},
    [PMU_AMD_DF_UNIT] = {PMU_RULES(df_rules), add_idle_ports},
    [PMU_AMD_UMC_UNIT] = {PMU_RULES(umc_rules)},
};
