/*
 * The rules of timing.h, worked out for one block while it is compiled. A time is a host register
 * plus a constant, so sums cost nothing; a maximum costs code only if either side could win.
 */
#ifndef MODEL_PIPELINE_JIT_DATAFLOW_H
#define MODEL_PIPELINE_JIT_DATAFLOW_H

#include "model/pipeline/jit.h"

enum { PMU_MOST_UNSTORED = 12 };
/* Each end of an access keeps its register, and one more is needed for the latest of them. */
enum { PMU_MOST_ENDS = PMU_COUNT(time_regs) - 1 };

struct pmu_time {
    uint8_t reg;
    int32_t offset;
};

struct pmu_dataflow {
    struct host_code *code;
    const struct pmu_costs *costs;
    int32_t slots, uops; /* not yet added to DISPATCH and RETIRE */
    unsigned regs_taken;

    /* Times of the guest's registers that have yet to be stored. */
    struct pmu_unstored {
        uint8_t guest;
        struct pmu_time time;
    } unstored[PMU_MOST_UNSTORED];
    unsigned unstored_count;

    /* By host register, with PMU_LONG_AGO for none. Register a is at least b plus lead[a][b]. */
    int32_t lead[HOST_REGS][HOST_REGS];
    /* Retirement is the latest, over the registers, of that plus this plus `uops`. */
    int32_t owed[HOST_REGS];
};

void pmu_dataflow_begin(struct pmu_dataflow *flow, struct host_code *code,
                        const struct pmu_costs *costs);

/* Puts the access's start in a register of its own, which a miss may move later. */
enum host_reg pmu_dataflow_address(struct pmu_dataflow *flow, const struct pmu_access *access);

/* Puts the latest of an instruction's `ends` in one register, which frees theirs. */
struct pmu_time pmu_dataflow_join(struct pmu_dataflow *flow, const struct pmu_time *ends,
                                  size_t count);

/* Says that from here on DISPATCH may have moved up to `done`. */
void pmu_dataflow_hold_dispatch(struct pmu_dataflow *flow, struct pmu_time done);

/* Passes an instruction whose accesses end at `ends`. Returns when its result is ready. */
struct pmu_time pmu_dataflow_execute(struct pmu_dataflow *flow, const struct pmu_insn *insn,
                                     const struct pmu_time *ends, size_t end_count);

/* Writes code that puts the time of retirement so far in `reg`. */
void pmu_dataflow_retirement(struct pmu_dataflow *flow, struct host_code *code, enum host_reg reg);

/* Writes code that brings the times of the guest's registers up to date. */
void pmu_dataflow_store(struct pmu_dataflow *flow, struct host_code *code);

/* Brings those, DISPATCH and RETIRE up to date. The last result stays where it is. */
void pmu_dataflow_end(struct pmu_dataflow *flow);

#endif
