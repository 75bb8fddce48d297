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
    int32_t units[PMU_UNIT_COUNT];
    int32_t sources[PMU_SOURCE_KINDS];
    int32_t mispredict, l2_tlb, walk, memory_line;
    int32_t longest_wait; /* the most that memory may hold up one step */
    int32_t longest_step; /* the most that one step can add to the time */
};

struct pmu_flow {
    int32_t dispatch, retire;     /* of the next instruction, and of the last one */
    int32_t ready[UINT8_MAX + 1]; /* when each register is; register 0 stands for none */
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

static inline int32_t pmu_insn_uops(const struct pmu_insn *insn)
{
    return insn->uops ? insn->uops : 1;
}

/* How far an instruction moves dispatch. The front end follows at most two branches a cycle. */
static inline int32_t pmu_insn_issue_slots(const struct pmu_insn *insn,
                                           const struct pmu_costs *costs)
{
    return pmu_later(pmu_insn_uops(insn), insn->branch ? costs->cycle >> 1 : 0);
}

static inline bool pmu_insn_conditional(const struct pmu_insn *insn)
{
    return insn->branch == PMU_BRANCH_CONDITIONAL || insn->flags & PMU_INSN_CONDITIONAL;
}

/* When an access can start. */
static inline int32_t pmu_flow_address(const struct pmu_flow *flow, const struct pmu_access *access)
{
    return pmu_later(flow->dispatch,
                     pmu_later(flow->ready[access->base], flow->ready[access->index]));
}

/* How long an access that hits in L1 holds up its instruction. */
static inline int32_t pmu_hit_latency(const struct pmu_costs *costs, enum pmu_access_kind kind)
{
    return pmu_access_reads(kind) ? costs->sources[PMU_SOURCE_L1] : 0;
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
    flow->ready[0] = PMU_LONG_AGO;
    flow->dispatch += pmu_insn_issue_slots(insn, costs);
    flow->retire = pmu_later(pmu_later(flow->retire + pmu_insn_uops(insn), flow->dispatch), done);
    return done;
}

#endif
