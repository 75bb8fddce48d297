/*
 * Signals are the primitive things that a core does. The pipeline keeps a free-running total of
 * each, per privilege level; every event of every CPU is a weighted sum of them.
 */
#ifndef PMUEMU_SIGNALS_H
#define PMUEMU_SIGNALS_H

enum pmu_branch_kind {
    PMU_BRANCH_NONE,
    PMU_BRANCH_CONDITIONAL,
    PMU_BRANCH_JUMP,
    PMU_BRANCH_INDIRECT_JUMP,
    PMU_BRANCH_CALL,
    PMU_BRANCH_INDIRECT_CALL,
    PMU_BRANCH_RETURN,
    PMU_BRANCH_FAR,       /* far jumps, calls and returns, INT, SYSCALL, SYSRET, IRET */
    PMU_BRANCH_INTERRUPT, /* no instruction: an interrupt or NMI was taken */
    PMU_BRANCH_EXCEPTION, /* no instruction: a fault or trap was taken */
    PMU_BRANCH_KINDS,
};

/* Who asked for a cache line. */
enum pmu_request {
    PMU_REQUEST_LOAD, /* also a read-modify-write */
    PMU_REQUEST_STORE,
    PMU_REQUEST_FETCH,
    PMU_REQUEST_SOFTWARE_PREFETCH,
    PMU_REQUEST_L1_PREFETCH,
    PMU_REQUEST_L2_PREFETCH,
    PMU_REQUEST_L2_STORE_PREFETCH, /* for a stream of stores */
    PMU_REQUEST_DATA_WALK,         /* walks start at L2 */
    PMU_REQUEST_FETCH_WALK,
    PMU_REQUEST_KINDS,
};

/* Where the line was found. */
enum pmu_source {
    PMU_SOURCE_L1, /* has no signal: L1 hits are the accesses less the misses */
    PMU_SOURCE_L2,
    PMU_SOURCE_L3,
    PMU_SOURCE_PEER, /* modified in another core's cache */
    PMU_SOURCE_MEMORY,
    PMU_SOURCE_KINDS,
};

enum pmu_tlb_side { PMU_TLB_LOAD, PMU_TLB_STORE, PMU_TLB_FETCH, PMU_TLB_SIDES };

/* The base page; anything larger, below 1G; 1G and more. */
enum pmu_page_class { PMU_PAGE_SMALL, PMU_PAGE_LARGE, PMU_PAGE_GIANT, PMU_PAGE_CLASSES };

enum pmu_float_op {
    PMU_FLOAT_ADD,
    PMU_FLOAT_MULTIPLY,
    PMU_FLOAT_DIVIDE,
    PMU_FLOAT_MULTIPLY_ADD, /* two operations on each element */
    /* Only x86 tells these apart. Elsewhere they are additions, and the last a division. */
    PMU_FLOAT_SUBTRACT,
    PMU_FLOAT_MIN_MAX,
    PMU_FLOAT_ROOT,
    PMU_FLOAT_OPS,
};

enum pmu_float_shape {
    PMU_FLOAT_SCALAR_DOUBLE,
    PMU_FLOAT_SCALAR_SINGLE,
    PMU_FLOAT_PACKED_DOUBLE, /* 128 bits */
    PMU_FLOAT_PACKED_SINGLE,
    PMU_FLOAT_PACKED_DOUBLE_256,
    PMU_FLOAT_PACKED_SINGLE_256,
    PMU_FLOAT_SHAPES,
};

enum pmu_signal {
    PMU_SIG_NONE,

    /* Exact. Each element of a REP string instruction is an access. */
    PMU_SIG_INSTRUCTIONS,
    PMU_SIG_LOADS,    /* read-modify-writes included */
    PMU_SIG_STORES,   /* read-modify-writes included */
    PMU_SIG_MODIFIES, /* read-modify-writes */
    /* Less these, the loads, the stores and all accesses become counts of instructions. */
    PMU_SIG_EXTRA_LOADS, /* all loads of an instruction but one */
    PMU_SIG_EXTRA_STORES,
    PMU_SIG_EXTRA_ACCESSES,
    PMU_SIG_LOCKED,
    PMU_SIG_LOAD_SPLITS_LINE,
    PMU_SIG_LOAD_SPLITS_PAGE,
    PMU_SIG_STORE_SPLITS_LINE,
    PMU_SIG_TLB_FLUSHES,
    PMU_SIG_KERNEL_ENTRIES,
    PMU_SIG_STRING_ELEMENTS,
    /* Kinds of exception and interrupt that arm64 tells apart; see pmu_pipeline_count(). */
    PMU_SIG_FETCH_ABORTS,
    PMU_SIG_DATA_ABORTS,
    PMU_SIG_FIQS,

    /* Exact: classes of instruction, named by pmu_insn.signal. */
    PMU_SIG_DIVIDES,
    PMU_SIG_X87_ADD, /* and subtract */
    PMU_SIG_X87_MULTIPLY,
    PMU_SIG_X87_DIVIDE, /* and square root */
    PMU_SIG_X87_OTHER,
    PMU_SIG_CPUID,
    PMU_SIG_CLFLUSH,
    PMU_SIG_NOPS,
    PMU_SIG_LFENCE,
    PMU_SIG_PAUSE,
    PMU_SIG_RDTSC,
    PMU_SIG_MMX,
    PMU_SIG_SCALAR_FLOAT_OTHER, /* comparisons, conversions, blends, shuffles and logic */
    PMU_SIG_PACKED_FLOAT_OTHER,
    PMU_SIG_VECTOR_OTHER,   /* SSE and AVX instructions in no other class, such as moves */
    PMU_SIG_VECTOR_ADD_128, /* of integers; also subtractions and sums of differences */
    PMU_SIG_VECTOR_ADD_256,
    PMU_SIG_VECTOR_MULTIPLY_256, /* of integers */
    PMU_SIG_PREFETCH_TEMPORAL,
    PMU_SIG_PREFETCH_OUTER, /* for reading, but not into L1D */
    PMU_SIG_PREFETCH_WRITE,
    PMU_SIG_PREFETCH_NONTEMPORAL,
    /* Only arm64 has instructions in the classes from here to PMU_SIG_CRYPTO. */
    PMU_SIG_EXCEPTION_RETURNS,
    PMU_SIG_HVC,
    PMU_SIG_SMC,
    PMU_SIG_ISB,
    PMU_SIG_DSB,
    PMU_SIG_DMB,
    PMU_SIG_EXCLUSIVE_LOADS,
    PMU_SIG_EXCLUSIVE_ACQUIRES, /* both exclusive and with acquire, and in neither other class */
    PMU_SIG_ACQUIRES,
    PMU_SIG_RELEASES,
    PMU_SIG_CONTEXT_ID_WRITES,
    PMU_SIG_TABLE_BASE_WRITES,
    PMU_SIG_CRYPTO,
    PMU_SIG_FLOAT, /* see PMU_SIG_FLOAT_OF */

    /* Modelled. A SLOT is an issue slot: room for one micro-op, `width` of them in each cycle. */
    PMU_SIG_CYCLES = PMU_SIG_FLOAT + PMU_FLOAT_OPS * PMU_FLOAT_SHAPES,
    PMU_SIG_MICROCODED,     /* instructions that come from microcode */
    PMU_SIG_MICROCODE_UOPS, /* their micro-ops */
    PMU_SIG_FUSED,          /* pairs of a comparison and a branch that share one micro-op */
    PMU_SIG_DIVIDER_CYCLES, /* a divider was at work */
    PMU_SIG_UOPS,

    /* Every slot is filled by a micro-op that retires, or is lost to one of the next three. */
    PMU_SIG_FETCH_SLOTS,    /* the front end had nothing to deliver */
    PMU_SIG_RECOVERY_SLOTS, /* the wrong path of a mispredicted branch, and the restart */
    PMU_SIG_BACKEND_SLOTS,  /* the back end could take no more */
    PMU_SIG_MEMORY_SLOTS,   /* those of the last in which it was waiting for a load or a store */

    /* Each of these is 0 or 1 in a cycle. */
    PMU_SIG_FETCH_STALL_CYCLES,    /* whole cycles of PMU_SIG_FETCH_SLOTS: misses and resteers */
    PMU_SIG_RECOVERY_CYCLES,       /* PMU_SIG_RECOVERY_SLOTS, in cycles */
    PMU_SIG_EMPTY_CYCLES,          /* nothing retired, as nothing had been dispatched */
    PMU_SIG_INCOMPLETE_CYCLES,     /* nothing retired, as the oldest instruction was not done */
    PMU_SIG_LOAD_STALL_CYCLES,     /* those of them in which it was waiting for a load */
    PMU_SIG_L1D_MISS_STALL_CYCLES, /* those of them in which that had missed L1D */
    PMU_SIG_L2_MISS_STALL_CYCLES,  /* and L2 */
    PMU_SIG_L3_MISS_STALL_CYCLES,  /* and L3 */
    PMU_SIG_STORE_STALL_CYCLES,    /* nothing retired, as stores were waiting for their lines */
    PMU_SIG_BUFFERS_FULL_CYCLES,   /* a load waited for a free miss buffer */
    PMU_SIG_L1D_MISS_CYCLES,       /* at least one load that missed L1D was in flight */
    PMU_SIG_L2_MISS_CYCLES,        /* at least one that missed L2 */
    PMU_SIG_L3_MISS_CYCLES,        /* at least one that missed L3 */

    /* The latencies of those three kinds of load, summed. */
    PMU_SIG_L1D_MISS_LATENCY,
    PMU_SIG_L2_MISS_LATENCY,
    PMU_SIG_L3_MISS_LATENCY,

    PMU_SIG_DECODED_UOPS, /* of lines that had just missed L1I, but not from microcode */
    PMU_SIG_L1D_WRITEBACKS,
    PMU_SIG_L2_WRITEBACKS,
    PMU_SIG_L2_CLEAN_EVICTIONS,
    PMU_SIG_FETCHES, /* + pmu_page_class: L1I lookups, one per line entered or branch */
    PMU_SIG_WALK_CYCLES = PMU_SIG_FETCHES + PMU_PAGE_CLASSES,           /* + pmu_tlb_side */
    PMU_SIG_TLB = PMU_SIG_WALK_CYCLES + PMU_TLB_SIDES,                  /* see PMU_SIG_TLB_MISS */
    PMU_SIG_LINES = PMU_SIG_TLB + PMU_TLB_SIDES * 2 * PMU_PAGE_CLASSES, /* see PMU_SIG_SERVED */

    /* Exact, apart from the split by prediction. */
    PMU_SIG_BRANCHES = PMU_SIG_LINES + PMU_REQUEST_KINDS * PMU_SOURCE_KINDS, /* PMU_SIG_BRANCH */

    /* Kept by the PMU, which knows the clocks and the LBR. */
    PMU_SIG_REFERENCE_CYCLES = PMU_SIG_BRANCHES + PMU_BRANCH_KINDS * 4,
    PMU_SIG_BUS_CYCLES,
    PMU_SIG_LBR_INSERTS,

    PMU_SIG_COUNT,
};

#define PMU_SIG_FLOAT_OF(op, format) (PMU_SIG_FLOAT + (op)*PMU_FLOAT_SHAPES + (format))
/* A first-level TLB miss, which the second level answered or which `walked`. */
#define PMU_SIG_TLB_MISS(side, walked, page_class) \
    (PMU_SIG_TLB + ((side)*2 + (walked)) * PMU_PAGE_CLASSES + (page_class))
/* A request that went past L1, by where it ended. */
#define PMU_SIG_SERVED(request, source) (PMU_SIG_LINES + (request)*PMU_SOURCE_KINDS + (source))
#define PMU_SIG_BRANCH(kind, taken, mispredicted) \
    (PMU_SIG_BRANCHES + (kind)*4 + (taken)*2 + (mispredicted))

#endif
