#include "model/early.h"

#include "model/pipeline/block.h"

struct pmu_predictor *pmu_pipeline_lend_predictor(struct pmu_pipeline *pipeline)
{
    if (pipeline->exact_only)
        return NULL;
    pipeline->shared->features |= PMU_JIT_IS_TOLD;
    pipeline->is_told = true;
    return &pipeline->predictor;
}

bool pmu_early_matters(const struct pmu_block *block)
{
    return block->branch && (block->conditional ||
                             (block->branch != PMU_BRANCH_JUMP && block->branch < PMU_BRANCH_FAR));
}

void pmu_early_predict(uint64_t to, const struct pmu_block *block, struct pmu_predictor *predictor,
                       uint64_t *cursor)
{
    struct pmu_outcome outcome = {
        .from = pmu_block_branch_pc(block),
        .to = to,
        .kind = block->branch,
        .length = block->branch_length,
        .conditional = block->conditional,
        .taken = !block->conditional || to != pmu_block_after(block),
    };

    cursor[-block->words] |= pmu_predict(predictor, outcome, true);
}

void pmu_early_predict_taken(const struct pmu_block *block, struct pmu_predictor *predictor,
                             uint64_t *cursor)
{
    cursor[-block->words] |= pmu_predict_direction(predictor, pmu_block_branch_pc(block), true);
}

static void emit_call(struct host_code *code, uintptr_t function)
{
    emit_constant(code, RAX, function);
    emit_indirect(code, CALL_AT, in(RAX));
}

void pmu_early_emit(struct host_code *code, uint64_t to, const struct pmu_block *block,
                    struct pmu_predictor *predictor, struct host_operand cursor,
                    const uint8_t *next)
{
    if (block->branch == PMU_BRANCH_CONDITIONAL) {
        uint32_t hash = pmu_branch_hash(pmu_block_branch_pc(block));
        size_t site = hash % PMU_PREDICTOR_SITES * sizeof(struct pmu_branch_site);
        bool taken = to != pmu_block_after(block);

        emit_constant(code, RDI, (uintptr_t)predictor);
        emit_n(code, CMP_N | BYTE,
               plus(at(RDI, offsetof(struct pmu_predictor, learnt.sites[0].bias)), site),
               pmu_bias_of(taken));
        emit_branch(code, JUMP_IF + EQUAL, next);
        emit_constant(code, RSI, hash);
        emit_call(code, (uintptr_t)(taken ? pmu_predict_taken : pmu_predict_not_taken));
        emit(code, LOAD | WIDE, RCX, cursor);
        emit(code, OR_BYTE_TO, RAX, at(RCX, -block->words * (int32_t)sizeof(uint64_t)));
    } else {
        emit_constant(code, RDI, to);
        emit_constant(code, RSI, (uintptr_t)block);
        emit_constant(code, RDX, (uintptr_t)predictor);
        emit(code, LOAD | WIDE, RCX, cursor);
        emit_call(code, (uintptr_t)pmu_early_predict);
    }
    emit_branch(code, JUMP, next);
}
