/* Works out a block's summary by trying the timing rules on it, one input at a time. */
#include <stdlib.h>
#include <string.h>

#include "model/pipeline/block.h"

/* Adds `reg` to a list that is padded with zeros. False if the list is full. */
static bool add_register(uint8_t *list, size_t size, uint8_t reg)
{
    if (!reg || memchr(list, reg, size))
        return true;
    uint8_t *free_place = memchr(list, 0, size);
    if (free_place)
        *free_place = reg;
    return free_place;
}

static bool add_input(struct pmu_tile *tile, uint8_t reg)
{
    return memchr(tile->outputs, reg, sizeof tile->outputs) ||
           add_register(tile->inputs, sizeof tile->inputs, reg);
}

static bool add_insn(struct pmu_tile *tile, const struct pmu_insn *insn,
                     const struct pmu_costs *costs)
{
    struct pmu_tile grown = *tile;
    bool fits = true;

    for (size_t i = 0; i < sizeof insn->reads; i++)
        fits &= add_input(&grown, insn->reads[i]);
    for (unsigned i = 0; i < insn->access_count; i++) {
        fits &= add_input(&grown, insn->accesses[i].base);
        fits &= add_input(&grown, insn->accesses[i].index);
    }
    for (size_t i = 0; i < sizeof insn->writes; i++)
        fits &= add_register(grown.outputs, sizeof grown.outputs, insn->writes[i]);
    grown.uops += pmu_insn_uops(insn);
    grown.slots += pmu_insn_slots(insn, costs);
    if (fits)
        *tile = grown;
    return fits;
}

/* Fills in one row: the times that come out when only that input, at time 0, holds anything up. */
static void probe(struct pmu_tile *tile, unsigned row, const struct pmu_costs *costs,
                  const struct pmu_insn *insn, unsigned count)
{
    struct pmu_flow flow = {.dispatch = row ? PMU_LONG_AGO : 0, .retire = PMU_LONG_AGO};
    int32_t *delays = tile->delays[row];

    flow.ready[0] = PMU_LONG_AGO;
    for (unsigned i = 0; i < PMU_TILE_INPUTS; i++)
        if (tile->inputs[i])
            flow.ready[tile->inputs[i]] = i + 1 == row ? 0 : PMU_LONG_AGO;
    for (; count--; insn = pmu_insn_next(insn)) {
        int32_t start = flow.dispatch;

        for (unsigned i = 0; i < insn->access_count; i++)
            start = pmu_later(start, pmu_flow_hit(&flow, costs, &insn->accesses[i]));
        delays[PMU_LANE_DONE] = pmu_flow_execute(&flow, costs, insn, start);
    }
    for (unsigned lane = 0; lane < PMU_TILE_OUTPUTS; lane++)
        delays[lane] = flow.ready[tile->outputs[lane]];
    delays[PMU_LANE_RETIRE] = flow.retire;
}

/* Cuts the block into tiles. Returns how many, or 0 if an instruction fits in none. */
static unsigned make_tiles(const struct pmu_block *block, const struct pmu_costs *costs,
                           struct pmu_tile *tiles)
{
    const struct pmu_insn *insn = pmu_block_first(block);
    unsigned tile_count = 0;

    for (unsigned left = block->count; left;) {
        struct pmu_tile *tile = &tiles[tile_count++];
        const struct pmu_insn *first = insn;
        unsigned count = 0;

        *tile = (struct pmu_tile){0};
        for (; count < left && add_insn(tile, insn, costs); count++)
            insn = pmu_insn_next(insn);
        if (!count)
            return 0;
        tile->is_narrow = !tile->inputs[PMU_TILE_NARROW] && !tile->outputs[PMU_TILE_NARROW];
        for (unsigned row = 0; row <= PMU_TILE_INPUTS; row++)
            probe(tile, row, costs, first, count);
        for (unsigned lane = 0; lane < PMU_TILE_OUTPUTS; lane++)
            if (!tile->outputs[lane])
                tile->outputs[lane] = PMU_REGISTERS;
        left -= count;
    }
    return tile_count;
}

static bool can_summarize(const struct pmu_insn *insn, const struct pmu_pipeline *pipeline)
{
    for (unsigned i = 0; i < insn->access_count; i++)
        if (!pmu_access_is_plain(pipeline, &insn->accesses[i]))
            return false;
    return !(insn->flags & PMU_INSN_FENCE) && insn->branch != PMU_BRANCH_FAR;
}

static void add_counts(struct pmu_summary *summary, const struct pmu_block *block)
{
    uint64_t totals[PMU_SIG_UOPS + 1] = {[PMU_SIG_INSTRUCTIONS] = block->count};
    struct pmu_summary_access *next = summary->accesses;
    const struct pmu_insn *insn = pmu_block_first(block);

    for (unsigned n = 0; n < block->count; n++, insn = pmu_insn_next(insn)) {
        for (unsigned i = 0; i < insn->access_count; i++) {
            const struct pmu_access *access = &insn->accesses[i];

            pmu_count_accesses(totals, access->kind, 1);
            *next++ =
                (struct pmu_summary_access){pmu_access_extent(access), pmu_access_slack(access)};
        }
        totals[insn->signal]++;
        totals[PMU_SIG_LOCKED] += (insn->flags & PMU_INSN_LOCKED) != 0;
        totals[PMU_SIG_UOPS] += pmu_insn_uops(insn);
    }
    for (int lane = 0; lane < PMU_SUMMED_FETCHES; lane++) {
        summary->counts[lane] = totals[pmu_summed_signals[lane]];
        totals[pmu_summed_signals[lane]] = 0;
    }
    for (unsigned signal = PMU_SIG_NONE + 1; signal < PMU_COUNT(totals); signal++)
        if (totals[signal])
            summary->signals[summary->signal_count++] =
                (struct pmu_summary_signal){signal, totals[signal]};
}

void pmu_block_summarize(struct pmu_block *block, const struct pmu_pipeline *pipeline)
{
    const struct pmu_costs *costs = &pipeline->costs;
    const struct pmu_insn *insn = pmu_block_first(block);
    uint64_t last = block->pc + block->bytes - 1;
    int32_t span = costs->mispredict;
    unsigned signals = 0;

    if ((block->pc ^ last) >> PMU_FRONT_SHIFT)
        return;
    for (unsigned n = 0; n < block->count; n++, insn = pmu_insn_next(insn)) {
        if (!can_summarize(insn, pipeline))
            return;
        span +=
            pmu_insn_slots(insn, costs) + costs->units[insn->unit] + costs->sources[PMU_SOURCE_L1];
        signals += (insn->signal != 0) + ((insn->flags & PMU_INSN_LOCKED) != 0);
    }

    struct pmu_tile tiles[PMU_MAX_BLOCK];
    unsigned tile_count = make_tiles(block, costs, tiles), access_count = block->words - 1;
    if (!tile_count)
        return;
    struct pmu_summary *summary = calloc(1, sizeof *summary + tile_count * sizeof *tiles +
                                                access_count * sizeof *summary->accesses +
                                                signals * sizeof *summary->signals);
    if (!summary)
        return;
    memcpy(summary->tiles, tiles, tile_count * sizeof *tiles);
    summary->tile_count = tile_count;
    summary->accesses = (struct pmu_summary_access *)&summary->tiles[tile_count];
    summary->signals = (struct pmu_summary_signal *)&summary->accesses[access_count];
    add_counts(summary, block);
    summary->span = span;
    summary->site = pmu_predictor_mix(last + 1 - block->branch_length);
    summary->line_count = (last >> pipeline->line_shift) - (block->pc >> pipeline->line_shift) + 1;
    summary->counts[PMU_SUMMED_FETCHES] = summary->line_count;
    summary->after = last + 1;
    block->summary = summary;
}
