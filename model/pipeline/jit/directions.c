/*
 * Emits the shared code for a conditional branch that is not biased. It covers the usual case of
 * pmu_predict_unbiased(): every counter that is looked at is saturated and right.
 */
#include "model/pipeline/jit.h"

#define HASH RSI
#define SITE R8
#define HISTORY R9
#define TABLE R10

#define IN_SITE(member) at(SITE, offsetof(struct pmu_branch_site, member))

/* Loads the entry whose index is in RAX, with the tag of `hash` taken away. */
static void load_entry(struct host_code *code, const struct pmu_predictor *predictor,
                       enum host_reg hash)
{
    emit_n(code, AND_N, in(RAX), (int32_t)predictor->direction_mask);
    emit(code, LOAD_WORD, RAX, indexed(at(TABLE, 0), RAX, sizeof *predictor->directions));
    emit(code, LOAD, RCX, in(hash));
    emit_shift_right(code, RCX, 16);
    emit_n(code, AND_N, in(RCX), PMU_TAG);
    emit(code, XOR, RAX, in(RCX));
}

static void load_long_entry(struct host_code *code, const struct pmu_predictor *predictor)
{
    emit(code, LOAD | WIDE, RAX, IN_PIPELINE(predictor.history_masks[1]));
    emit(code, AND | WIDE, RAX, in(HISTORY));
    emit(code, ADD | WIDE, HASH, in(RAX));
    emit_constant(code, RAX, PMU_GOLDEN);
    emit(code, MULTIPLY | WIDE, HASH, in(RAX));
    emit(code, LOAD | WIDE, RAX, in(HASH));
    emit_high_half(code, RAX);
    emit_shift_right(code, RAX, 32 - predictor->direction_bits);
    load_entry(code, predictor, HASH);
}

const uint8_t *pmu_write_direction(struct host_code *code, const struct pmu_predictor *predictor,
                                   const uint8_t *leave, bool taken)
{
    const uint8_t *start = code->next;

    emit(code, LOAD, RAX, in(HASH));
    emit_n(code, AND_N, in(RAX), PMU_PREDICTOR_SITES - 1);
    emit(code, LEA | WIDE, SITE,
         indexed(IN_PIPELINE(predictor.learnt.sites), RAX, sizeof(struct pmu_branch_site)));
    emit_n(code, CMP_N | BYTE, IN_SITE(bias), PMU_UNBIASED);
    emit_branch(code, JUMP_IF + NOT_EQUAL, leave);
    emit_n(code, CMP_N | BYTE, plus(IN_SITE(runs), taken), (int8_t)(PMU_BIASED_RUN - 1));
    emit_branch(code, JUMP_IF + ABOVE, leave);

    emit(code, LOAD | WIDE, HISTORY, IN_PIPELINE(predictor.learnt.history));
    emit(code, LOAD | WIDE, TABLE, IN_PIPELINE(predictor.directions));
    emit(code, LOAD, RAX, in(HISTORY));
    emit_n(code, AND_N, in(RAX), (int32_t)predictor->history_masks[0]);
    emit(code, XOR, RAX, in(HASH));
    load_entry(code, predictor, HASH);
    emit_n(code, CMP_N, in(RAX), pmu_saturated(taken));

    uint8_t *if_alone = emit_branch(code, JUMP_IF + EQUAL, code->next);
    emit_n(code, CMP_N, in(RAX), pmu_saturated(taken) | PMU_HAS_LONGER);
    emit_branch(code, JUMP_IF + NOT_EQUAL, leave);
    load_long_entry(code, predictor);
    /* One test for both: the tag differs, or the counter agrees. */
    emit_n(code, XOR_N, in(RAX), pmu_saturated(taken));
    emit_n(code, SUB_N, in(RAX), 1);
    emit_n(code, CMP_N, in(RAX), PMU_COUNTER | PMU_HAS_LONGER);
    emit_branch(code, JUMP_IF + BELOW, leave);

    aim(if_alone, code->next);
    emit(code, LEA | WIDE, HISTORY, indexed(at(HISTORY, taken), HISTORY, 1));
    emit(code, STORE | WIDE, HISTORY, IN_PIPELINE(predictor.learnt.history));
    emit_n(code, ADD_N | BYTE, plus(IN_SITE(runs), taken), 1);
    emit_store_byte(code, plus(IN_SITE(runs), !taken), 0);
    emit(code, XOR, RAX, in(RAX));
    emit_bytes(code, RETURN, 1);
    return start;
}
