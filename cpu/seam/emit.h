/* Helpers for emitting TCG operations, the intermediate code that the engine compiles. */
#ifndef CPU_SEAM_EMIT_H
#define CPU_SEAM_EMIT_H

#include "cpu/seam/overrides.h"

static inline void op1(struct pmu_seam *seam, int op, uintptr_t a)
{
    seam->calls.tcg_gen_op1(seam->tcg, op, a);
}

static inline void op2(struct pmu_seam *seam, int op, uintptr_t a, uintptr_t b)
{
    seam->calls.tcg_gen_op2(seam->tcg, op, a, b);
}

static inline void op3(struct pmu_seam *seam, int op, uintptr_t a, uintptr_t b, uintptr_t c)
{
    seam->calls.tcg_gen_op3(seam->tcg, op, a, b, c);
}

static inline pmu_temp new_temp(struct pmu_seam *seam, int type)
{
    return seam->calls.tcg_temp_new_internal(seam->tcg, type, false);
}

static inline void free_temp(struct pmu_seam *seam, pmu_temp temp)
{
    seam->calls.tcg_temp_free_internal(seam->tcg, temp);
}

static inline pmu_temp constant(struct pmu_seam *seam, uint64_t value)
{
    pmu_temp temp = new_temp(seam, UC_TYPE_I64);

    op2(seam, UC_OP_MOVI, temp, value);
    return temp;
}

/* temp = temp OP operand, which is then freed. */
static inline void combine(struct pmu_seam *seam, int op, pmu_temp temp, pmu_temp operand)
{
    op3(seam, op, temp, temp, operand);
    free_temp(seam, operand);
}

static inline pmu_temp load(struct pmu_seam *seam, pmu_temp base, intptr_t offset)
{
    pmu_temp temp = new_temp(seam, UC_TYPE_I64);

    op3(seam, UC_OP_LD, temp, base, offset);
    return temp;
}

/* Frees `value`. */
static inline void store(struct pmu_seam *seam, pmu_temp value, pmu_temp base, intptr_t offset)
{
    op3(seam, UC_OP_ST, value, base, offset);
    free_temp(seam, value);
}

static inline intptr_t from_env(const struct pmu_seam *seam, const void *place)
{
    return (const uint8_t *)place - seam->env;
}

/* Copies a guest register, from `env` or from a host register, into a new temporary. */
static inline pmu_temp read_field(struct pmu_seam *seam, int offset)
{
    const struct pmu_global *global = pmu_seam_global(seam, offset);
    pmu_temp temp = new_temp(seam, UC_TYPE_I64);

    if (global)
        op2(seam, global->wide ? UC_OP_MOV : UC_OP_WIDEN, temp, global->temp);
    else
        op3(seam, seam->arch->address_bytes == 8 ? UC_OP_LD : UC_OP_LD32U, temp, seam->env_temp,
            offset);
    return temp;
}

/* `result` may be 0. With no flags, the function may read and write any guest register. */
static inline void call_with_flags(struct pmu_seam *seam, uintptr_t function, pmu_temp result,
                                   const pmu_temp *arguments, unsigned count, unsigned flags)
{
    struct uc_op *op = seam->calls.tcg_emit_op(seam->tcg, UC_OP_CALL);
    uintptr_t *word = op->words;

    op->argument_count = count;
    op->result_count = result != 0;
    if (result)
        *word++ = result;
    for (unsigned i = 0; i < count; i++)
        *word++ = arguments[i];
    word[0] = function;
    word[1] = flags;
}

/* Calls a function that may fault, but that writes no guest register. */
static inline void call(struct pmu_seam *seam, uintptr_t function, pmu_temp result,
                        const pmu_temp *arguments, unsigned count)
{
    call_with_flags(seam, function, result, arguments, count, UC_CALL_ONLY_READS);
}

/* Logs the accesses of the instruction being translated, and calls its stub. */
void pmu_seam_emit_stub(struct pmu_seam *seam);

#endif
