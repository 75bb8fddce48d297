/*
 * The timing rules. An instruction starts once it is dispatched and its registers are ready, and
 * instructions retire in order. jit/dataflow.c has the same rules for compiled blocks, so a change
 * here needs one there too: docs/timing.md shows how.
 *
 * Times are in issue slots, `width` to a cycle. They count from an epoch, which is moved forward
 * now and then to keep them within 32 bits.
 */
#ifndef MODEL_PIPELINE_TIMING_H
#define MODEL_PIPELINE_TIMING_H

#include "base/bits.h"
#include "model/observer.h"

#define PMU_LONG_AGO (-(1 << 30))
#define PMU_EPOCH_LENGTH (1 << 29)

/* The geometry's latencies, in issue slots. */
struct pmu_costs {
    int32_t cycle;
    uint64_t per_cycle; /* 2^32 / cycle, rounded up */
    int32_t units[PMU_UNIT_COUNT], ports[PMU_UNIT_COUNT];
    int32_t sources[PMU_SOURCE_KINDS];
    int32_t bubbles[PMU_BRANCH_KINDS]; /* that a taken branch leaves in the front end */
    int32_t mispredict, l2_tlb, walk, memory_line, l3_line, set_load, set_store;
    int32_t forward, renamed;          /* from a store to a load: see pmu_forward_latency() */
    int32_t strided[PMU_SOURCE_KINDS]; /* what is left of a latency with the stride prefetcher */
    int32_t longest_wait;              /* the most that memory may hold up one step */
    int32_t longest_step;              /* the most that one step can add to the time */
};

struct pmu_flow {
    int32_t dispatch, retire;     /* of the next instruction, and of the last one */
    int32_t ready[UINT8_MAX + 1]; /* when each register and port is; register 0 stands for none */
};

static inline int32_t pmu_later(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

static inline int32_t pmu_earlier(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

/* The whole cycles in a span of time, found without a division. */
static inline uint32_t pmu_cycles_in(const struct pmu_costs *costs, int32_t time)
{
    return pmu_later(time, 0) * costs->per_cycle >> 32;
}

/* How far dispatch is ahead of retirement. */
static inline int32_t pmu_lead(const struct pmu_flow *flow)
{
    return pmu_later(flow->retire - flow->dispatch, 0);
}

static inline int32_t pmu_insn_uops(const struct pmu_insn *insn)
{
    return insn->uops ? insn->uops : !(insn->flags & PMU_INSN_FUSES);
}

static inline bool pmu_unit_divides(enum pmu_unit unit)
{
    return unit == PMU_UNIT_DIVIDE || unit == PMU_UNIT_FLOAT_DIVIDE || unit == PMU_UNIT_FLOAT_ROOT;
}

/* A unit's ports are numbered like registers, after those. */
static inline uint8_t pmu_port_of(enum pmu_unit unit)
{
    return PMU_REGISTERS + (pmu_unit_divides(unit)                ? PMU_UNIT_DIVIDE
                            : unit == PMU_UNIT_FLOAT_MULTIPLY_ADD ? PMU_UNIT_FLOAT_MULTIPLY
                                                                  : unit);
}

/* Locked instructions run one at a time, as if each used and set one more register. */
enum { PMU_LOCK = PMU_REGISTERS + PMU_UNIT_COUNT, PMU_RESOURCES };

static inline uint8_t pmu_lock_of(const struct pmu_insn *insn)
{
    return insn->flags & PMU_INSN_LOCKED ? PMU_LOCK : 0;
}

static inline int32_t pmu_bubble(const struct pmu_costs *costs, enum pmu_branch_kind kind,
                                 bool taken)
{
    return taken || kind != PMU_BRANCH_CONDITIONAL ? costs->bubbles[kind] : 0;
}

static inline bool pmu_insn_conditional(const struct pmu_insn *insn)
{
    return insn->branch == PMU_BRANCH_CONDITIONAL || insn->flags & PMU_INSN_CONDITIONAL;
}

/* When an access can start. */
static inline int32_t pmu_flow_address(const struct pmu_flow *flow, const struct pmu_access *access,
                                       uint8_t lock)
{
    return pmu_later(pmu_later(flow->dispatch, flow->ready[lock]),
                     pmu_later(flow->ready[access->base], flow->ready[access->index]));
}

/* How long an access that hits in L1 holds up its instruction. */
static inline int32_t pmu_hit_latency(const struct pmu_costs *costs, enum pmu_access_kind kind)
{
    return pmu_access_reads(kind) ? costs->sources[PMU_SOURCE_L1] : 0;
}

/* Stores are remembered by these bits of their address. Distant ones may alias, as on real parts.
 */
enum { PMU_WORD = 4, PMU_STORED_WORDS = (UINT16_MAX + 1) / PMU_WORD };

/* Whether an instruction takes part in store forwarding. Smaller accesses would seem to overlap. */
static inline bool pmu_insn_forwards(const struct pmu_insn *insn)
{
    return insn->access_count == 1 && insn->accesses[0].size >= PMU_WORD && !insn->branch;
}

/* Some parts rename memory, but only for general registers, and at addresses with no index. */
static inline int32_t pmu_forward_latency(const struct pmu_costs *costs,
                                          const struct pmu_insn *insn)
{
    return insn->accesses[0].index || insn->unit >= PMU_UNIT_VECTOR ? costs->forward
                                                                    : costs->renamed;
}

/* Times an instruction whose accesses end at `start`. Returns when its result is ready. */
PMU_INLINE int32_t pmu_flow_execute(struct pmu_flow *flow, const struct pmu_costs *costs,
                                    const struct pmu_insn *insn, int32_t start)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < sizeof insn->reads; i++)
        start = pmu_later(start, flow->ready[insn->reads[i]]);

    int32_t done = start + costs->units[insn->unit];
#pragma GCC unroll 4
    for (size_t i = 0; i < sizeof insn->writes; i++)
        flow->ready[insn->writes[i]] = done;
    flow->ready[pmu_lock_of(insn)] = done;
    flow->ready[0] = PMU_LONG_AGO;
    flow->retire = pmu_later(flow->retire + pmu_insn_uops(insn), done);
    /* Busy ports delay only retirement, as an instruction that is ready overtakes older ones. */
    if (costs->ports[insn->unit]) {
        int32_t *port = &flow->ready[pmu_port_of(insn->unit)];

        *port = pmu_later(*port, flow->dispatch) + costs->ports[insn->unit];
        flow->retire = pmu_later(flow->retire, *port);
    }
    flow->dispatch += pmu_insn_uops(insn);
    flow->retire = pmu_later(flow->retire, flow->dispatch);
    return done;
}

#endif
