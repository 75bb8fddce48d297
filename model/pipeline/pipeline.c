/* Creates pipelines and the L3 that they share, and saves and restores them. */
#include "model/pipeline/pipeline.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/pipeline/contention.h"
#include "model/pipeline/feed.h"
#include "model/pipeline/hierarchy.h"
#include "model/pipeline/translate.h"

struct pmu_shared *pmu_shared_new(const struct pmu_geometry *geometry,
                                  const struct pmu_config *config)
{
    struct pmu_shared *shared = calloc(1, sizeof *shared);

    if (!shared)
        return NULL;
    /* Compiled code gets a shortcut's offset by shifting an address to the right. */
    shared->jit = !config->no_jit && geometry->line_bytes >= sizeof(struct pmu_shortcut);
    shared->features = config->exact_only ? PMU_JIT_EXACT_ONLY : 0;
    shared->geometry = *geometry;
    shared->geometry.l2_inclusive &= geometry->l2.bytes != 0;
    shared->geometry.l3_inclusive &= geometry->l3.bytes != 0;
    if (!pmu_cache_init(&shared->l3, &geometry->l3, geometry->line_bytes)) {
        free(shared);
        return NULL;
    }
    return shared;
}

void pmu_shared_free(struct pmu_shared *shared)
{
    if (!shared)
        return;
    pmu_cache_release(&shared->l3);
    free(shared->sharers);
    free(shared->contended);
    free(shared);
}

uint64_t pmu_shared_total(const struct pmu_shared *shared, enum pmu_package_signal signal)
{
    if (shared->holding)
        pmu_catch_up(shared->holding);
    return signal >= PMU_SIG_L3_READ_HITS && signal < PMU_SIG_TIME ? PMU_TRAFFIC(shared, signal)
                                                                   : 0;
}

void pmu_shared_state(struct pmu_shared *shared, struct pmu_state *state)
{
    if (shared->holding)
        pmu_catch_up(shared->holding);
    pmu_cache_state(&shared->l3, state);
    PMU_STATE(state, shared->traffic);
    if (!shared->sharers)
        return;
    pmu_state_bytes(state, shared->sharers, PMU_SHARER_LINES);
    pmu_state_bytes(state, shared->contended, PMU_CONTENDED_LINES * sizeof *shared->contended);
}

/* In half cycles. The harder a target is to predict, the longer the front end waits for it. */
static int32_t bubble_of(enum pmu_branch_kind kind)
{
    switch (kind) {
    case PMU_BRANCH_NONE:
        return 0;
    case PMU_BRANCH_CONDITIONAL:
    case PMU_BRANCH_JUMP:
        return 1;
    case PMU_BRANCH_CALL:
    case PMU_BRANCH_RETURN:
        return 2;
    default:
        return 3;
    }
}

static struct pmu_costs costs_of(const struct pmu_geometry *geometry)
{
    int32_t cycle = geometry->width, slowest = UINT8_MAX; /* the most micro-ops of an instruction */
    int32_t memory = geometry->memory_latency * cycle;
    int32_t l3 = geometry->l3.bytes ? geometry->l3.latency * cycle : memory;
    int32_t l2 = geometry->l2.bytes ? geometry->l2.latency * cycle : l3;
    struct pmu_costs costs = {
        .cycle = cycle,
        .per_cycle = UINT32_MAX / cycle + UINT64_C(1),
        .sources = {geometry->l1d.latency * cycle, l2, l3, pmu_earlier(l3 * 5 / 2, memory), memory},
        .mispredict = geometry->mispredict_penalty * cycle,
        .l2_tlb = geometry->l2_tlb_latency * cycle,
        .walk = geometry->walk_latency * cycle,
        .memory_line = geometry->memory_line_cycles * cycle,
        .l3_line = geometry->l3_line_cycles * cycle,
        .set_load = geometry->set_load_cycles * cycle,
        .set_store = geometry->set_store_cycles * cycle,
        .forward = geometry->forward_latency * cycle,
        .renamed = geometry->renames_memory ? 0 : geometry->forward_latency * cycle,
    };

    for (int kind = 0; kind < PMU_BRANCH_KINDS; kind++)
        costs.bubbles[kind] = bubble_of(kind) * cycle / 2;
    for (int source = 0; geometry->strides_ahead && source < PMU_SOURCE_KINDS; source++)
        costs.strided[source] =
            (costs.sources[source] - costs.sources[PMU_SOURCE_L1]) / geometry->strides_ahead;

    for (int unit = 0; unit < PMU_UNIT_COUNT; unit++) {
        costs.units[unit] = geometry->latency[unit] * cycle;
        costs.ports[unit] = geometry->port_slots[unit];
        slowest = pmu_later(slowest, costs.units[unit]);
    }
    /* Enough for a walk and a load that both go to memory. */
    costs.longest_wait = 2 * memory + costs.walk + costs.sources[PMU_SOURCE_L1];
    costs.longest_step = costs.longest_wait + costs.sources[PMU_SOURCE_L1] + slowest + UINT8_MAX +
                         costs.forward + costs.mispredict + 3 * cycle;
    return costs;
}

static bool tables_init(struct pmu_pipeline *pipeline, const struct pmu_geometry *geometry)
{
    unsigned pa_bits = pmu_min(pmu_cache_pa_bits(&geometry->l2), pmu_cache_pa_bits(&geometry->l3));

    pipeline->data.l2_tlb = &pipeline->l2_dtlb;
    pipeline->code.l2_tlb = geometry->l2_tlb_shared ? &pipeline->l2_dtlb : &pipeline->l2_itlb;
    pmu_l1_init(&pipeline->code.l1, &geometry->l1i, geometry->line_bytes);
    pmu_l1_init(&pipeline->data.l1, &geometry->l1d, geometry->line_bytes);
    return pmu_tlb_init(&pipeline->code.tlb, geometry->itlb, geometry->tlb_round_robin) &&
           pmu_tlb_init(&pipeline->data.tlb, geometry->dtlb, geometry->tlb_round_robin) &&
           pmu_tlb_init(&pipeline->l2_itlb, geometry->l2_itlb, geometry->tlb_round_robin) &&
           pmu_tlb_init(&pipeline->l2_dtlb, geometry->l2_dtlb, geometry->tlb_round_robin) &&
           pmu_cache_init(&pipeline->l2, &geometry->l2, geometry->line_bytes) &&
           pmu_predictor_init(&pipeline->predictor, geometry) &&
           pmu_pages_init(&pipeline->pages, geometry->page_shift, pa_bits) &&
           pmu_pages_init(&pipeline->code_pages, geometry->page_shift, pa_bits);
}

struct pmu_pipeline *pmu_pipeline_new(struct pmu_shared *shared,
                                      const struct pmu_geometry *geometry,
                                      const struct pmu_observer *observer)
{
    geometry = geometry ? geometry : &shared->geometry;
    if (shared->core_count == PMU_MAX_CORES)
        return NULL;
    if (shared->core_count && !shared->contended)
        shared->contended = calloc(PMU_CONTENDED_LINES, sizeof *shared->contended);
    if (shared->contended && !shared->sharers)
        shared->sharers = calloc(PMU_SHARER_LINES, 1);
    if (shared->core_count && !shared->sharers)
        return NULL;

    struct pmu_pipeline *pipeline = pmu_map_zeros(sizeof *pipeline);
    if (!pipeline)
        return NULL;
    pipeline->shared = shared;
    pipeline->index = shared->core_count;
    if (!tables_init(pipeline, geometry)) {
        pmu_pipeline_free(pipeline);
        return NULL;
    }
    shared->cores[shared->core_count++] = pipeline;
    pipeline->geometry = geometry;
    while (!shared->cores[pipeline->kind] || shared->cores[pipeline->kind]->geometry != geometry)
        pipeline->kind++;
    pipeline->variant = pmu_variant_of(pipeline->kind, 0);
    pipeline->code.tlb.unmark = pipeline->data.tlb.unmark = pmu_shortcuts_close;
    pipeline->code.tlb.context = &pipeline->code.l1;
    pipeline->data.tlb.context = &pipeline->data.l1;
    pipeline->observer = *observer;
    pipeline->costs = costs_of(geometry);
    pipeline->exact_only = shared->features & PMU_JIT_EXACT_ONLY;
    if (pipeline->exact_only)
        pipeline->costs = (struct pmu_costs){.cycle = geometry->width,
                                             .per_cycle = pipeline->costs.per_cycle,
                                             .longest_step = geometry->width};
    pipeline->line_shift = __builtin_ctz(geometry->line_bytes);
    pipeline->page_shift = geometry->page_shift;
    pipeline->window_branches =
        pmu_min(geometry->window / PMU_INSNS_PER_BRANCH, PMU_MOST_WINDOW - 1);

    struct pmu_progress *now = &pipeline->now;
    now->flow.ready[0] = PMU_LONG_AGO;
    now->code_stamp = 1;
    pipeline->next_branch = pipeline->branch_buffer;
    pipeline->totals = now->totals[now->user];
    now->fetch_line = now->string_lines[0] = now->string_lines[1] = PMU_NO_LINE;
    pmu_pipeline_set_deadline(pipeline, &PMU_NO_DEADLINE);
    return pipeline;
}

void pmu_pipeline_free(struct pmu_pipeline *pipeline)
{
    if (!pipeline)
        return;
    pmu_catch_up(pipeline);
    pmu_feed_free(pipeline->feed);
    pipeline->shared->cores[pipeline->index] = NULL;
    pmu_tlb_release(&pipeline->code.tlb);
    pmu_tlb_release(&pipeline->data.tlb);
    pmu_tlb_release(&pipeline->l2_itlb);
    pmu_tlb_release(&pipeline->l2_dtlb);
    pmu_cache_release(&pipeline->l2);
    pmu_predictor_release(&pipeline->predictor);
    pmu_pages_release(&pipeline->pages);
    pmu_pages_release(&pipeline->code_pages);
    pmu_arena_release(pipeline->arena);
    pmu_unmap(pipeline, sizeof *pipeline);
}

/* `pages` is not saved: after a restore, the source describes each page again before use. */
void pmu_pipeline_state(struct pmu_pipeline *pipeline, struct pmu_state *state)
{
    pmu_catch_up(pipeline);
    PMU_STATE(state, pipeline->now);
    pipeline->quiet_until = 0;
    pipeline->totals = pipeline->now.totals[pipeline->now.user];
    pmu_tlb_state(&pipeline->code.tlb, state);
    pmu_l1_state(&pipeline->code.l1, state);
    pmu_tlb_state(&pipeline->data.tlb, state);
    pmu_l1_state(&pipeline->data.l1, state);
    pmu_tlb_state(&pipeline->l2_itlb, state);
    pmu_tlb_state(&pipeline->l2_dtlb, state);
    pmu_cache_state(&pipeline->l2, state);
    pmu_predictor_state(&pipeline->predictor, state);
}

void pmu_pipeline_map(struct pmu_pipeline *pipeline, const struct pmu_translation *translation)
{
    pmu_catch_up(pipeline);
    pmu_pages_put(&pipeline->pages, translation);
}

void pmu_pipeline_flush(struct pmu_pipeline *pipeline, enum pmu_flush what, uint64_t va)
{
    pmu_catch_up(pipeline);
    if (what == PMU_FLUSH_CACHES)
        pmu_hierarchy_flush(pipeline);
    else if (what == PMU_FLUSH_PREDICTOR)
        pmu_predictor_forget(&pipeline->predictor);
    else
        pmu_pipeline_flush_asid(pipeline, (struct pmu_tagged_flush){va, what, PMU_EVERY_ASID});
    pipeline->now.fetch_line = PMU_NO_LINE;
}

void pmu_pipeline_count(struct pmu_pipeline *pipeline, enum pmu_signal signal)
{
    pmu_catch_up(pipeline);
    pipeline->totals[signal]++;
}

void pmu_pipeline_set_deadline(struct pmu_pipeline *pipeline, const struct pmu_deadline *due)
{
    pmu_catch_up(pipeline);

    struct pmu_progress *now = &pipeline->now;

    pipeline->quiet_until = 0;
    now->deadline = *due;
    now->looks_closely = due->shows_steps || (due->loads & due->stores & due->misses) != PMU_NEVER;
    if (__builtin_mul_overflow(due->cycle, (uint64_t)pipeline->costs.cycle, &now->deadline_time))
        now->deadline_time = PMU_NEVER;
    if (pipeline->exact_only && now->deadline_time != PMU_NEVER) {
        uint64_t ahead = due->cycle - pmu_min(due->cycle, pmu_pipeline_cycles(pipeline));

        now->deadline.step = pmu_min(due->step, now->steps + ahead);
        now->deadline_time = PMU_NEVER;
    }
}

struct pmu_deadline pmu_pipeline_now(const struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);

    const struct pmu_progress *now = &pipeline->now;

    return (struct pmu_deadline){
        .step = now->steps,
        .cycle = pmu_pipeline_cycles(pipeline),
        .loads = pmu_both_totals(now, PMU_SIG_LOADS),
        .stores = pmu_both_totals(now, PMU_SIG_STORES),
        .misses = now->miss_count,
    };
}

void pmu_pipeline_trace_branches(struct pmu_pipeline *pipeline, bool on)
{
    pmu_catch_up(pipeline);
    pipeline->now.trace_branches = on;
}

void pmu_pipeline_disable_prefetchers(struct pmu_pipeline *pipeline, unsigned prefetchers)
{
    pmu_catch_up(pipeline);
    pipeline->now.prefetchers_off = prefetchers;
}

void pmu_pipeline_leave(struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);
    pipeline->now.stint++;
}

void pmu_pipeline_follow(struct pmu_pipeline *pipeline, const struct pmu_follower *follower)
{
    pmu_catch_up(pipeline);
    pipeline->follower = follower;
    pipeline->quiet_until = 0;
    pipeline->location = NULL;
}

uint64_t pmu_pipeline_steps(const struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);
    return pipeline->now.steps;
}

uint64_t pmu_pipeline_cycles(const struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);
    return pmu_time_now(pipeline) / pipeline->costs.cycle;
}

uint64_t pmu_pipeline_cycle_of(const struct pmu_pipeline *pipeline, uint64_t time)
{
    return time / pipeline->costs.cycle;
}

uint64_t pmu_pipeline_lead(const struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);

    const struct pmu_flow *flow = &pipeline->now.flow;

    return flow->retire / pipeline->costs.cycle -
           (flow->retire - pmu_lead(flow)) / pipeline->costs.cycle;
}

unsigned pmu_pipeline_open_misses(const struct pmu_pipeline *pipeline, unsigned cycles)
{
    pmu_catch_up(pipeline);

    const struct pmu_progress *now = &pipeline->now;
    int32_t start = now->misses[(now->miss_head - 1) % PMU_MISS_RING].done -
                    (int32_t)cycles * pipeline->costs.cycle;
    unsigned count = 0;

    for (uint32_t i = now->miss_tail; i != now->miss_head; i++)
        count += now->misses[i % PMU_MISS_RING].done > start;
    return count;
}

uint64_t pmu_pipeline_pc(const struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);
    return pipeline->now.pc;
}

bool pmu_pipeline_user(const struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);
    return pipeline->now.user;
}

uint64_t pmu_pipeline_expected_return(const struct pmu_pipeline *pipeline)
{
    pmu_catch_up(pipeline);
    return pipeline->predictor.learnt.returns[pipeline->predictor.learnt.top];
}
