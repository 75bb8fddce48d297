/* The sizes and latencies from which modelled events follow. Latencies are in core cycles. */
#ifndef PMUEMU_GEOMETRY_H
#define PMUEMU_GEOMETRY_H

#include <stdbool.h>
#include <stdint.h>

#include <pmuemu/status.h>

struct pmu_cache_geometry {
    uint32_t bytes; /* 0: L2 or L3 is absent */
    uint16_t ways;
    uint16_t latency; /* load to use */
};

/* One array of a TLB. A page goes to the array with the largest size that fits in it, in pieces. */
struct pmu_tlb_geometry {
    uint16_t entries; /* 0: absent */
    uint16_t ways;
    uint64_t page_sizes; /* bit n: holds pages of 2^n bytes */
};

enum { PMU_TLB_ARRAYS = 3 };

/* The class of an instruction, which gives its latency apart from that of its memory accesses. */
enum pmu_unit {
    PMU_UNIT_MOVE, /* takes no time of its own: plain loads, stores and register copies */
    PMU_UNIT_ALU,
    PMU_UNIT_MULTIPLY,
    PMU_UNIT_DIVIDE,
    PMU_UNIT_VECTOR,
    PMU_UNIT_FLOAT_ADD, /* these four are in the order of enum pmu_float_op */
    PMU_UNIT_FLOAT_MULTIPLY,
    PMU_UNIT_FLOAT_DIVIDE,
    PMU_UNIT_FLOAT_MULTIPLY_ADD,
    PMU_UNIT_FLOAT_ROOT,
    PMU_UNIT_TRANSFER, /* from vector registers to general ones or the flags, or back */
    PMU_UNIT_LOCKED,
    PMU_UNIT_MICROCODE, /* RDTSC, RDPMC, far transfers, saving state */
    PMU_UNIT_SYSTEM,    /* CPUID, WRMSR, control registers, ports; taking an interrupt */
    PMU_UNIT_COUNT,
};

struct pmu_geometry {
    uint16_t line_bytes;
    struct pmu_cache_geometry l1i, l1d, l2, l3;
    bool l2_inclusive; /* evicting from L2 evicts from L1 */
    bool l3_inclusive; /* otherwise L3 holds only what L2 evicts */
    bool prefetch;
    uint8_t strides_ahead; /* how far the stride prefetcher runs ahead; 0 if there is none */
    uint16_t memory_latency;
    uint16_t memory_line_cycles; /* one core gets a line from memory at most this often */
    uint8_t l3_line_cycles;      /* and from L3 */
    uint8_t miss_buffers;        /* L1D misses in flight */
    /* One set of L1D takes a line for a load, or one for a store, at most this often. */
    uint8_t set_load_cycles, set_store_cycles;

    uint8_t page_shift; /* of the base page */
    struct pmu_tlb_geometry itlb[PMU_TLB_ARRAYS], dtlb[PMU_TLB_ARRAYS];
    struct pmu_tlb_geometry l2_itlb[PMU_TLB_ARRAYS], l2_dtlb[PMU_TLB_ARRAYS];
    bool l2_tlb_shared;   /* l2_dtlb serves instructions too */
    bool tlb_round_robin; /* otherwise second chance */
    bool ignores_tags;    /* the top byte of an address is no part of it, as on arm64 */
    uint16_t l2_tlb_latency;
    uint16_t walk_latency; /* beyond that of reading the entries: a trap handler's, say */

    uint8_t width;   /* micro-ops per cycle */
    uint16_t window; /* instructions in flight; 0 for a core that runs them in order */
    uint8_t mispredict_penalty;
    uint8_t direction_bits; /* log2 of the counters for conditional branches */
    uint8_t target_bits;    /* log2 of the entries for indirect targets */
    uint8_t history_bits;   /* the longest history that either is predicted by */
    uint8_t return_stack;
    bool fetches_ahead;      /* the predictor steers a prefetcher for code, ahead of an op cache */
    uint8_t forward_latency; /* from a store to a load of the same address */
    bool renames_memory;     /* that takes no time for simple integer loads */
    uint8_t latency[PMU_UNIT_COUNT];
    /*
     * The issue slots (`width` to a cycle) from one instruction of a unit to the next, if its ports
     * limit that. Multiply-adds share the ports of multiplications, and square roots and all
     * divisions one divider.
     */
    uint8_t port_slots[PMU_UNIT_COUNT];
};

/* Says what is wrong with a geometry that no pipeline can be built from. */
enum pmu_status pmu_geometry_check(const struct pmu_geometry *geometry, struct pmu_error *error);

/* The parts whose size can be changed without writing out a whole geometry. */
enum pmu_part {
    PMU_PART_LINE, /* in bytes, as are the caches */
    PMU_PART_L1I,
    PMU_PART_L1D,
    PMU_PART_L2,
    PMU_PART_L3,
    PMU_PART_ITLB, /* in entries; of a TLB, the array that holds base pages */
    PMU_PART_DTLB,
    PMU_PART_L2_ITLB,
    PMU_PART_L2_DTLB,
    PMU_PART_DIRECTIONS, /* in entries, a power of two */
    PMU_PART_TARGETS,    /* the same */
    PMU_PART_RETURN_STACK,
    PMU_PARTS,
};

struct pmu_resize {
    uint32_t wanted; /* 0 leaves the part as it is */
    uint32_t size;
    uint32_t ways; /* of a cache or TLB; 0 keeps them */
};

/* Changes the parts, and checks the result. */
enum pmu_status pmu_geometry_resize(struct pmu_geometry *geometry,
                                    const struct pmu_resize resizes[PMU_PARTS],
                                    struct pmu_error *error);

#endif
