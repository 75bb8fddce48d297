#include "model/pipeline/block.h"

#include <stdlib.h>
#include <string.h>

static void no_code(void)
{
}

struct pmu_block *pmu_block_new(uint64_t pc, bool user, const struct pmu_insn *insns,
                                unsigned count)
{
    /* With room for the last instruction in full, so that each can be read as a pmu_insn. */
    size_t size = sizeof(struct pmu_block) + sizeof *insns;

    for (unsigned i = 0; i + 1 < count; i++)
        size += pmu_insn_packed_size(&insns[i]);
    struct pmu_block *block = malloc(size);
    if (!block)
        return NULL;

    const struct pmu_insn *last = &insns[count - 1];
    *block = (struct pmu_block){
        .entry = no_code,
        .pc = pc,
        .words = 1,
        .count = count,
        .branch = last->branch,
        .branch_length = last->length,
        .user = user,
        .conditional = pmu_insn_conditional(last),
    };
    const struct pmu_insn *branch = last - (count > 1 && !last->branch);
    if (branch->flags & PMU_INSN_DELAYED) {
        bool resolves = branch != last && !(branch->flags & PMU_INSN_ANNULS);

        block->branch = resolves ? branch->branch : PMU_BRANCH_NONE;
        block->branch_length = block->delayed_bytes = (last - branch + 1) * PMU_DELAY_BYTES;
        block->delayed_kind = branch->branch;
        block->conditional = pmu_insn_conditional(branch);
        block->annuls = branch->flags & PMU_INSN_ANNULS;
    }
    block->is_straight = count > 1 && !block->branch && !block->delayed_bytes;

    uint8_t *next = block->insns;
    for (unsigned i = 0; i < count; i++) {
        memcpy(next, &insns[i], pmu_insn_packed_size(&insns[i]));
        next += pmu_insn_packed_size(&insns[i]);
        block->words += insns[i].access_count;
        block->bytes += insns[i].length;
    }
    return block;
}

void pmu_block_locate(struct pmu_block *block, const struct pmu_follower *follower)
{
    const struct pmu_insn *insn = pmu_block_first(block);
    uint64_t pc = block->pc;

    block->locations = (struct pmu_location_head **)calloc(block->count, sizeof(void *));
    for (unsigned n = 0; block->locations && n < block->count; n++, insn = pmu_insn_next(insn)) {
        block->locations[n] = follower->locate(follower->context, pc);
        pc += insn->length;
    }
}

void pmu_block_drop_code(struct pmu_block *block)
{
    pmu_arena_release(block->arena);
    block->arena = NULL;
    block->entry = no_code;
    block->runs = block->stray_runs = 0;
    block->delay_weight = 0;
    block->outdated = false;
}

void pmu_block_free(struct pmu_block *block)
{
    if (!block)
        return;
    pmu_arena_release(block->arena);
    free((void *)block->locations);
    free(block);
}
