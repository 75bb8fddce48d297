#include "model/pipeline/jit/following.h"

enum { BYTES_PER_LINE = 192, BYTES_PER_TERM = 12, BYTES_PER_LOCATION = 20 };

/* Compiled code counts fetches and splits in ways that it corrects later. */
bool pmu_pipeline_can_charge(const struct pmu_pipeline *pipeline, enum pmu_signal signal)
{
    if (signal == PMU_SIG_CYCLES)
        return pipeline->costs.cycle <= PMU_EXACT_WIDTH;
    return pmu_pipeline_total_at(pipeline, signal, true) &&
           (signal < PMU_SIG_LOAD_SPLITS_LINE || signal > PMU_SIG_STORE_SPLITS_LINE) &&
           (signal < PMU_SIG_FETCHES || signal >= PMU_SIG_WALK_CYCLES);
}

bool pmu_can_follow(const struct pmu_block *block)
{
    if (!block->locations)
        return false;

    const struct pmu_location_head *first = block->locations[0];

    for (unsigned n = 1; n < block->count; n++) {
        const struct pmu_location_head *location = block->locations[n];

        if (location != first &&
            (!first->costs || !location->costs || location->function != first->function))
            return false;
    }
    return true;
}

void pmu_follow_chain(struct pmu_pipeline *pipeline, const struct pmu_block *first)
{
    struct pmu_chain *chain = &pipeline->chain;
    struct pmu_location_head *location = first->locations[0];

    if (!location->costs) {
        pmu_follow_to(pipeline, location, first->pc);
        chain->location = location;
        return;
    }
    pipeline->location = NULL;
    pmu_follow_to(pipeline, location, first->pc);
    chain->function = location->function;
    chain->cost_terms = pipeline->follower->terms;
    chain->cost_offset = pipeline->follower->cost_offset;
    chain->charged_recovery = pipeline->totals[PMU_SIG_RECOVERY_SLOTS];
    chain->charged_cycle = (int32_t)pmu_cycles_in(&pipeline->costs, pipeline->now.flow.retire);
}

void pmu_end_followed_chain(struct pmu_pipeline *pipeline, uint64_t next_pc)
{
    const struct pmu_chain *chain = &pipeline->chain;

    if (chain->cost_terms) {
        pipeline->follower->resume(pipeline->follower->context, pipeline->location,
                                   !chain->unfinished);
        pipeline->location = NULL;
    }
    if (chain->transfer)
        pmu_follow_transfer(pipeline, chain->transfer->branch, pmu_block_after(chain->transfer),
                            next_pc);
}

static uint64_t *running_costs(const struct pmu_pipeline *pipeline)
{
    return pipeline->location->costs + pipeline->chain.cost_offset / sizeof(uint64_t);
}

static void charge(const struct pmu_pipeline *pipeline, unsigned signal, uint64_t amount)
{
    const struct pmu_cost_terms *all = pipeline->chain.cost_terms;
    uint64_t *costs = running_costs(pipeline);

    for (uint32_t i = all->first[signal]; i < all->first[signal + 1]; i++)
        costs[all->terms[i].place] += all->terms[i].weight * amount;
}

void pmu_charge_branch(struct pmu_pipeline *pipeline, unsigned signal)
{
    struct pmu_chain *chain = &pipeline->chain;
    uint64_t recovery = pipeline->totals[PMU_SIG_RECOVERY_SLOTS];

    charge(pipeline, signal, 1);
    if (recovery == chain->charged_recovery)
        return;

    int32_t cycle = (int32_t)pmu_cycles_in(&pipeline->costs, pipeline->now.flow.retire);
    charge(pipeline, PMU_SIG_RECOVERY_SLOTS, recovery - chain->charged_recovery);
    charge(pipeline, PMU_SIG_CYCLES, cycle - chain->charged_cycle);
    chain->charged_recovery = recovery;
    chain->charged_cycle = cycle;
}

/* Adds the totals that an access can change, times `sign`. */
static void charge_totals(const struct pmu_pipeline *pipeline, uint64_t sign)
{
    const struct pmu_cost_terms *all = pipeline->chain.cost_terms;
    uint64_t *costs = running_costs(pipeline);

    for (uint32_t i = all->first[PMU_SIG_UOPS + 1]; i < all->first[PMU_SIG_BRANCHES]; i++) {
        struct pmu_cost_term term = all->terms[i];

        costs[term.place] += sign * term.weight * pipeline->totals[term.signal];
    }
}

int32_t pmu_jit_charged_access(struct pmu_pipeline *pipeline, const uint64_t *cursor, int32_t start,
                               int32_t retire, struct pmu_site site, int32_t dispatch)
{
    if (!pipeline->chain.cost_terms)
        return pmu_jit_access(pipeline, cursor, start, retire, site, dispatch);
    charge_totals(pipeline, -1);

    int32_t delay = pmu_jit_access(pipeline, cursor, start, retire, site, dispatch);
    charge_totals(pipeline, 1);
    return delay;
}

size_t pmu_following_bytes(const struct pmu_pipeline *pipeline, const struct pmu_block *block)
{
    const struct pmu_cost_terms *all = pipeline->follower ? pipeline->follower->terms : NULL;

    /* Two more lines' worth is for the two outcomes of its branch. */
    return all ? (block->count + 2) *
                         (BYTES_PER_LINE + all->first[PMU_SIG_COUNT] * BYTES_PER_TERM) +
                     block->words * BYTES_PER_LOCATION
               : 0;
}

void pmu_compile_location_check(struct pmu_compiler *compiler)
{
    if (!compiler->pipeline->follower)
        return;

    const struct pmu_location_head *location = compiler->block->locations[0];

    emit_constant(compiler->hot, RAX,
                  (uintptr_t)(compiler->charges ? location->function : location));
    emit(compiler->hot, CMP | WIDE, RAX,
         compiler->charges ? IN_PIPELINE(chain.function) : IN_PIPELINE(chain.location));
    emit_branch(compiler->hot, JUMP_IF + NOT_EQUAL, compiler->arena->leave);
}

void pmu_compile_location(struct pmu_compiler *compiler, struct host_code *code, unsigned n)
{
    if (!compiler->charges)
        return;
    emit_constant(code, RAX, (uintptr_t)compiler->block->locations[n]);
    emit(code, STORE | WIDE, RAX, IN_PIPELINE(location));
}

/* Returns the costs of the location of instruction `n`, by way of RAX. */
static struct host_operand compile_costs(struct pmu_compiler *compiler, unsigned n, bool is_last)
{
    const struct pmu_location_head *location = compiler->block->locations[n];

    if (is_last)
        pmu_compile_location(compiler, compiler->hot, n);
    else
        emit_constant(compiler->hot, RAX, (uintptr_t)location);
    emit(compiler->hot, ADD | WIDE, RAX, IN_PIPELINE(chain.cost_offset));
    return at(RAX, (int32_t)((const char *)location->costs - (const char *)location));
}

static void compile_count(struct pmu_compiler *compiler, struct host_operand costs, unsigned signal,
                          uint64_t amount)
{
    const struct pmu_cost_terms *all = compiler->pipeline->follower->terms;

    for (uint32_t i = all->first[signal]; amount && i < all->first[signal + 1]; i++)
        emit_n(compiler->hot, ADD_N | WIDE, plus(costs, all->terms[i].place * sizeof(uint64_t)),
               (int32_t)(all->terms[i].weight * amount));
}

/* Puts in RCX the cycles that have yet to be charged, as pmu_charge_branch() finds them. */
static void compile_cycles(struct pmu_compiler *compiler)
{
    struct host_code *hot = compiler->hot;

    pmu_dataflow_retirement(&compiler->flow, hot, RCX);
    emit_constant(hot, RAX, compiler->pipeline->costs.per_cycle);
    emit(hot, MULTIPLY | WIDE, RCX, in(RAX));
    emit_high_half(hot, RCX);
    emit(hot, LOAD, RAX, IN_PIPELINE(chain.charged_cycle));
    emit(hot, STORE, RCX, IN_PIPELINE(chain.charged_cycle));
    emit(hot, SUB, RCX, in(RAX));
}

void pmu_compile_charge(struct pmu_compiler *compiler, const struct pmu_insn *insn, unsigned n)
{
    const struct pmu_block *block = compiler->block;
    bool is_last = n + 1 == block->count;

    if (!compiler->charges)
        return;
    /* The block may bail out at any access, and all before that must have been charged by then. */
    if (!is_last && block->locations[n + 1] == block->locations[n] &&
        !(block->features & PMU_JIT_BAILS_OUT && pmu_insn_next(insn)->access_count))
        return;

    const struct pmu_cost_terms *all = compiler->pipeline->follower->terms;
    uint32_t first_clock = all->first[PMU_SIG_CYCLES], clocks_end = all->first[PMU_SIG_CYCLES + 1];
    uint64_t totals[PMU_SIG_UOPS + 1] = {0};

    for (; compiler->line_start <= insn; compiler->line_start = pmu_insn_next(compiler->line_start))
        pmu_count_insn(totals, compiler->flow.costs, compiler->line_start, 1);
    if (first_clock < clocks_end)
        compile_cycles(compiler);

    struct host_operand costs = compile_costs(compiler, n, is_last);
    for (uint32_t i = first_clock; i < clocks_end; i++)
        emit(compiler->hot, ADD_TO | WIDE, RCX,
             plus(costs, all->terms[i].place * sizeof(uint64_t)));
    for (unsigned signal = PMU_SIG_INSTRUCTIONS; signal < PMU_COUNT(totals); signal++)
        compile_count(compiler, costs, signal, totals[signal]);
}

void pmu_compile_branch_charge(struct pmu_compiler *compiler, unsigned signal)
{
    const struct pmu_cost_terms *all =
        compiler->charges ? compiler->pipeline->follower->terms : NULL;

    if (all && all->first[signal] < all->first[signal + 1])
        compile_count(compiler, compile_costs(compiler, compiler->block->count - 1, false), signal,
                      1);
}

void pmu_compile_transfer(struct pmu_compiler *compiler)
{
    if (!compiler->pipeline->follower || !pmu_is_call_or_return(compiler->block->branch))
        return;
    /* No block has this as its location or function, so the next one will not start. */
    emit_constant(compiler->hot, RAX, (uintptr_t)compiler->block);
    emit(compiler->hot, STORE | WIDE, RAX, IN_PIPELINE(chain.transfer));
    emit(compiler->hot, STORE | WIDE, RAX,
         compiler->charges ? IN_PIPELINE(chain.function) : IN_PIPELINE(chain.location));
}
