/*
 * The rules of timing.h, applied to one block while it is compiled. A time is held as a host
 * register plus a constant, so adding a latency emits no code. A maximum emits code only if the
 * compiler cannot prove which side is later. Stores and retirement are deferred for the same
 * reason.
 */
#ifndef MODEL_PIPELINE_JIT_DATAFLOW_H
#define MODEL_PIPELINE_JIT_DATAFLOW_H

#include "model/pipeline/jit.h"

enum { PMU_MOST_UNSTORED = 12 };
/* The accesses whose ends can be held at once. One more register is needed for their maximum. */
enum { PMU_MOST_ENDS = PMU_COUNT(time_regs) - 1 };

struct pmu_time {
    uint8_t reg;
    int32_t offset;
};

struct pmu_dataflow {
    struct host_code *code;
    const struct pmu_costs *costs;
    int32_t dispatched, uops; /* not yet added to DISPATCH and RETIRE */
    unsigned regs_taken;

    /* Times of the guest's registers that have yet to be stored. */
    struct pmu_unstored {
        uint8_t guest;
        struct pmu_time time;
    } unstored[PMU_MOST_UNSTORED];
    unsigned unstored_count;

    /* Register a is known to be at least b + lead[a][b]. PMU_LONG_AGO if nothing is known. */
    int32_t lead[HOST_REGS][HOST_REGS];
    /* Retirement is `uops` plus the latest of RETIRE and each register r + deferred[r]. */
    int32_t deferred[HOST_REGS];
};

static inline void pmu_emit_max(struct host_code *code, enum host_reg reg, struct host_operand time)
{
    emit(code, CMP, reg, time);
    emit(code, LOAD_IF + LESS, reg, time);
}

void pmu_dataflow_begin(struct pmu_dataflow *flow, struct host_code *code,
                        const struct pmu_costs *costs);

/* As pmu_flow_address(), into a register of its own, to which a miss adds its delay. */
enum host_reg pmu_dataflow_address(struct pmu_dataflow *flow, const struct pmu_access *access,
                                   uint8_t lock);

/* Puts in a new register the latest of dispatch, the guest's registers `reads`, and `ends`. */
struct pmu_time pmu_dataflow_latest(struct pmu_dataflow *flow, const uint8_t *reads,
                                    size_t read_count, const struct pmu_time *ends,
                                    size_t end_count);

/* For an in-order core, where a miss stalls dispatch: DISPATCH may now be as late as `done`. */
void pmu_dataflow_hold_dispatch(struct pmu_dataflow *flow, struct pmu_time done);

/* As pmu_flow_execute(), for an instruction whose accesses end at `ends`. */
struct pmu_time pmu_dataflow_execute(struct pmu_dataflow *flow, const struct pmu_insn *insn,
                                     const struct pmu_time *ends, size_t end_count);

/* Emits code that puts the time of retirement so far in `reg`. */
void pmu_dataflow_retirement(struct pmu_dataflow *flow, struct host_code *code, enum host_reg reg);

/* Brings RETIRE up to date. */
void pmu_dataflow_retire(struct pmu_dataflow *flow);

/* Emits code that stores the times in `unstored`. */
void pmu_dataflow_store(struct pmu_dataflow *flow, struct host_code *code);

/* Stores them and updates DISPATCH and RETIRE. The last result stays in its register. */
void pmu_dataflow_end(struct pmu_dataflow *flow);

#endif
