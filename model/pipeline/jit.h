/*
 * A block that has run a few times is compiled: the model's work for it, with all that is known
 * beforehand built in, becomes host code. That code deals with hits and right predictions, calls
 * the helpers in C for the rest, and jumps straight to the block in the next record.
 */
#ifndef MODEL_PIPELINE_JIT_H
#define MODEL_PIPELINE_JIT_H

#include "base/assembler.h"
#include "model/pipeline/block.h"

/* What compiled code keeps in host registers. RAX and RCX are scratch; the rest hold times. */
#define NOW RBX    /* &pipeline->now */
#define CURSOR RBP /* the block's record on its way in, and the next one from then on */
#define DISPATCH R12
#define RETIRE R13
#define WINDOW R14 /* the address of its start */
#define STAMP R15
#define BLOCK RDI /* on the way in and out */

#define IN_PIPELINE(member) \
    at(NOW, (int32_t)(offsetof(struct pmu_pipeline, member) - offsetof(struct pmu_pipeline, now)))
#define IN_BLOCK(member) at(BLOCK, offsetof(struct pmu_block, member))

static const uint8_t time_regs[] = {RSI, RDI, R8, R9, R10, R11, RDX};

/* An access within its block. It fits in a register. */
struct pmu_site {
    uint16_t size;
    uint8_t kind;
    uint8_t steps_left;  /* of the block, from its instruction on */
    uint16_t words_left; /* of the record, from its address on */
    uint16_t slots;      /* that dispatch has moved since the block began */
};

/* helpers.c */

/* Whether the ITLB and L1I have all of the block. If so, marks that as used. */
bool pmu_jit_fetch(struct pmu_pipeline *pipeline, struct pmu_block *block);

/* Makes an access that has no shortcut. Returns how much later than a hit it ends. */
int32_t pmu_jit_access(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t start,
                       int32_t retire, struct pmu_site site, int32_t dispatch);

/* Predicts, counts and traces the branch of `block`, which has taken its turn in the window. */
typedef void pmu_judge(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t done,
                       const struct pmu_block *block);

/* A taken branch has the judge of its kind, unless it is a call, say, that may fall through. */
enum { PMU_JUDGE_NOT_TAKEN = PMU_BRANCH_NONE, PMU_JUDGE_ANY = PMU_BRANCH_FAR, PMU_JUDGES };

extern pmu_judge *const pmu_jit_judges[PMU_JUDGES];

/* arena.c */

/* Executable memory for many blocks. It goes when they all have, and no pipeline is filling it. */
struct pmu_arena {
    _Atomic unsigned users;
    /* What seldom runs lies apart, so that the rest is dense in the host's caches. */
    struct host_code usual, seldom;

    /* Runs blocks for as long as they can. Returns the first record that has not run. */
    const uint64_t *(*enter)(struct pmu_pipeline *pipeline, const uint64_t *record);
    /* The ways out of a block, and to the helpers. */
    const uint8_t *leave;
    const uint8_t *fetch;  /* takes BLOCK and keeps it; sets the zero flag on a miss */
    const uint8_t *access; /* takes the start in lap.start, retirement in ECX, the site in RAX */
    const uint8_t *judges[PMU_JUDGES]; /* take the time in EDX and the block in RCX; keep BLOCK */
};

/* Adds a user to an arena with `bytes` left in each part. Null if the host will not give one. */
struct pmu_arena *pmu_jit_reserve(struct pmu_pipeline *pipeline, size_t bytes);

/* lap.c */

/* Runs from a compiled block on, short of any look. Returns the first record that has not run. */
const uint64_t *pmu_jit_run(struct pmu_pipeline *pipeline, const uint64_t *record,
                            const uint64_t *end);

/* compile.c */

/* Compiles the block that has just run, unless it has an instruction that needs retire.c. */
void pmu_jit_compile(struct pmu_pipeline *pipeline, const uint64_t *record);

#endif
