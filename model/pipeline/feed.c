#include "model/pipeline/feed.h"

#include "base/memory.h"
#include "model/pipeline/block.h"

enum {
    BLOCKS = 1 << 16,
    LOG_WORDS = 1 << 11,
    LONGEST_RECORD = 1 + PMU_MAX_BLOCK * PMU_MAX_ACCESSES,
    /* A source that has just read something, or has strayed from a block, will soon do so again. */
    PAUSE_STEPS = 256,
};

struct pmu_feed {
    /* The block that is coming in: its next instruction, and how many are left. */
    const struct pmu_insn *next;
    uint64_t pc;
    unsigned left;
    bool user;
    uint64_t *cursor, *record;
    uint64_t quiet_steps; /* that are left for later blocks */

    uint64_t paused_until; /* a step */
    /* A new block, whose instructions are being interpreted. It ends at `pc`. */
    uint64_t new_pc;
    unsigned new_count;
    struct pmu_insn new_insns[PMU_MAX_BLOCK];

    uint64_t log[LOG_WORDS + LONGEST_RECORD];
    struct pmu_block *blocks[BLOCKS]; /* by address */
};

static struct pmu_block **place_of(struct pmu_feed *feed, uint64_t pc)
{
    return &feed->blocks[pmu_hash(pc) % BLOCKS];
}

void pmu_feed_free(struct pmu_feed *feed)
{
    for (size_t i = 0; feed && i < BLOCKS; i++)
        pmu_block_free(feed->blocks[i]);
    pmu_unmap(feed, sizeof *feed);
}

static void run_log(struct pmu_shared *shared)
{
    struct pmu_pipeline *pipeline = shared->holding;
    struct pmu_feed *feed = pipeline->feed;

    shared->holding = NULL;
    pmu_pipeline_run(pipeline, feed->log, (feed->left ? feed->record : feed->cursor) - feed->log);
    if (feed->left)
        pmu_pipeline_run_part(pipeline, feed->record,
                              pmu_block_of(feed->record)->count - feed->left);
    feed->cursor = feed->log;
    feed->left = feed->quiet_steps = 0;
}

void pmu_feed_flush(struct pmu_shared *shared)
{
    struct pmu_pipeline *pipeline = shared->holding;

    run_log(shared);
    pipeline->feed->paused_until = pipeline->now.steps + PAUSE_STEPS;
}

/* Logs an instruction if it is the one that the block has next. Padding is not compared. */
PMU_INLINE bool take(struct pmu_feed *feed, const struct pmu_insn *insn, const uint64_t *addresses)
{
    const struct pmu_insn *next = feed->next;
    uint64_t *cursor = feed->cursor;

    if (memcmp(insn, next, offsetof(struct pmu_insn, access_count) + 1) != 0)
        return false;

    size_t count = next->access_count;
    for (size_t i = 0; i < count; i++) {
        if (memcmp(&insn->accesses[i], &next->accesses[i],
                   offsetof(struct pmu_access, index) + 1) != 0 ||
            insn->accesses[i].size != next->accesses[i].size)
            return false;
        cursor[i] = addresses[i];
    }
    feed->cursor = cursor + count;
    feed->next = pmu_insn_next(next);
    feed->pc += next->length;
    feed->left--;
    return true;
}

PMU_INLINE bool start_block(struct pmu_feed *feed, uint64_t pc)
{
    const struct pmu_block *block = *place_of(feed, pc);

    if (!block || block->pc != pc || block->user != feed->user ||
        block->count >= feed->quiet_steps || feed->cursor >= feed->log + LOG_WORDS)
        return false;
    feed->record = feed->cursor++;
    *feed->record = (uintptr_t)block;
    feed->next = pmu_block_first(block);
    feed->pc = pc;
    feed->left = block->count;
    feed->quiet_steps -= block->count;
    return true;
}

static void end_new_block(struct pmu_feed *feed)
{
    struct pmu_block **place = place_of(feed, feed->new_pc);

    pmu_block_free(*place);
    *place = pmu_block_new(feed->new_pc, feed->user, feed->new_insns, feed->new_count);
    feed->new_count = 0;
}

/* A block ends at a branch or with its page. The source may leave it sooner, and then it is lost.
 */
static void learn(struct pmu_feed *feed, uint64_t pc, bool user, const struct pmu_insn *insn)
{
    if (!feed->new_count || pc != feed->pc || user != feed->user) {
        feed->new_pc = pc;
        feed->new_count = 0;
    }
    feed->user = user;
    feed->pc = pc + insn->length;
    memcpy(&feed->new_insns[feed->new_count++], insn, pmu_insn_packed_size(insn));
    if (insn->flags & PMU_INSN_DELAYED)
        feed->new_count = 0;
    else if (insn->branch || feed->new_count == PMU_MAX_BLOCK ||
             (feed->pc ^ feed->new_pc) >> PMU_FRONT_SHIFT)
        end_new_block(feed);
}

/* Only a source that retires many instructions gets a feed. */
static struct pmu_feed *feed_of(struct pmu_pipeline *pipeline)
{
    if (!pipeline->feed && pipeline->shared->jit && pipeline->now.steps > BLOCKS &&
        (pipeline->feed = pmu_map_zeros(sizeof *pipeline->feed)))
        pipeline->feed->cursor = pipeline->feed->log;
    return pipeline->feed;
}

static __attribute__((noinline)) void retire_slowly(struct pmu_pipeline *pipeline, uint64_t pc,
                                                    bool user, const struct pmu_insn *insn,
                                                    const uint64_t *addresses)
{
    struct pmu_shared *shared = pipeline->shared;
    struct pmu_feed *feed = feed_of(pipeline);
    struct pmu_block **strayed =
        feed && feed->left ? place_of(feed, pmu_block_of(feed->record)->pc) : NULL;

    if (shared->holding)
        (shared->holding == pipeline && !strayed ? run_log : pmu_feed_flush)(shared);
    if (strayed) {
        pmu_block_free(*strayed);
        *strayed = NULL;
    }
    if (feed && pipeline->now.steps >= feed->paused_until) {
        const struct pmu_block *known = *place_of(feed, pc);

        if (feed->new_count || !known || known->pc != pc || known->user != user) {
            learn(feed, pc, user, insn);
        } else {
            feed->user = user;
            /* The LBR can be read with no call to the pipeline. */
            feed->quiet_steps = pipeline->now.trace_branches ? 0 : pmu_quiet_steps(pipeline);
            if (start_block(feed, pc)) {
                shared->holding = pipeline;
                pmu_pipeline_retire(pipeline, pc, user, insn, addresses);
                return;
            }
            feed->quiet_steps = 0;
            feed->paused_until = pipeline->now.steps + PAUSE_STEPS;
        }
    }
    pmu_interpret(pipeline, pc, user, insn, addresses);
}

void pmu_pipeline_retire(struct pmu_pipeline *pipeline, uint64_t pc, bool user,
                         const struct pmu_insn *insn, const uint64_t *addresses)
{
    struct pmu_feed *feed = pipeline->feed;

    if (!feed || user != feed->user || !(feed->left ? pc == feed->pc : start_block(feed, pc)) ||
        !take(feed, insn, addresses))
        retire_slowly(pipeline, pc, user, insn, addresses);
}
