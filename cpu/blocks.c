/* The cache of translated blocks: finds them, chains them, and drops those whose code changes. */
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "cpu/engine.h"

enum { FIRST_BUCKETS = 1 << 10, MOST_BLOCKS = 1 << 19, SMALLEST_FRAME_SHIFT = 12, PART_BITS = 6 };

static size_t frames_size(const struct pmu_engine *engine)
{
    return ((engine->ram->layout.end >> engine->frame_shift) + 1) * sizeof *engine->frames;
}

bool pmu_blocks_init(struct pmu_engine *engine)
{
    engine->frame_shift = pmu_max(engine->ops->seam->page_shift, SMALLEST_FRAME_SHIFT);
    engine->frames = pmu_map_zeros(frames_size(engine));
    if (!engine->frames)
        return false;
    engine->bucket_mask = FIRST_BUCKETS - 1;
    engine->buckets = calloc(FIRST_BUCKETS, sizeof(struct pmu_code *));
    engine->ram->engine = engine;
    return engine->buckets;
}

static void free_blocks(struct pmu_engine *engine)
{
    while (engine->newest) {
        struct pmu_code *code = engine->newest;

        for (unsigned i = 0; i <= code->straddles; i++) {
            pmu_frame_of(engine, code->pas[i])->blocks = NULL;
            pmu_frame_of(engine, code->pas[i])->occupied = 0;
        }
        engine->newest = code->older;
        pmu_code_free(code);
    }
    engine->block_count = 0;
}

void pmu_blocks_release(struct pmu_engine *engine)
{
    free_blocks(engine);
    pmu_unmap(engine->frames, frames_size(engine));
    free(engine->buckets);
    engine->frames = NULL;
    engine->buckets = NULL;
    engine->ram->engine = NULL;
}

void pmu_blocks_reset(struct pmu_engine *engine)
{
    for (struct pmu_cpu *cpu = engine->cpus; cpu; cpu = cpu->next) {
        pmu_log_drain(&cpu->log);
        pmu_soft_tlb_forget_jumps(cpu);
        cpu->pending_link = NULL;
    }
    free_blocks(engine);
    memset(engine->buckets, 0, (engine->bucket_mask + 1) * sizeof(struct pmu_code *));
    pmu_seam_drop_code(&engine->seam);
}

/* Neighbouring blocks get neighbouring buckets, for the sake of the host's cache. */
static struct pmu_code **bucket_of(const struct pmu_engine *engine, uint64_t pc, uint64_t pa)
{
    enum { RUN_BITS = 8, BUCKET_BITS = 2 };
    uint64_t run = pmu_hash(pc >> RUN_BITS ^ pa >> RUN_BITS << 20);

    return &engine->buckets[(run + (pc >> BUCKET_BITS)) & engine->bucket_mask];
}

static void add_to_bucket(struct pmu_engine *engine, struct pmu_code *code)
{
    struct pmu_code **bucket = bucket_of(engine, code->key.pc, code->pas[0]);

    code->next_in_bucket = *bucket;
    *bucket = code;
}

static void grow_buckets(struct pmu_engine *engine)
{
    size_t count = (engine->bucket_mask + 1) * 4;
    struct pmu_code **buckets = calloc(count, sizeof(struct pmu_code *));

    if (!buckets)
        return;
    free(engine->buckets);
    engine->buckets = buckets;
    engine->bucket_mask = count - 1;
    for (struct pmu_code *code = engine->newest; code; code = code->older)
        if (!code->dead)
            add_to_bucket(engine, code);
}

/* How many of the block's bytes lie in its first page, or in its second. */
static uint64_t piece_size(const struct pmu_engine *engine, const struct pmu_code *code, unsigned i)
{
    uint64_t page = PMU_BIT(engine->ops->seam->page_shift);
    uint64_t first = pmu_min(code->bytes, page - code->pas[0] % page);

    return i ? code->bytes - first : first;
}

/* The bits of pmu_frame.occupied that a range within one frame covers. */
static uint64_t parts_of(const struct pmu_engine *engine, uint64_t pa, uint64_t size)
{
    unsigned shift = engine->frame_shift - PART_BITS;

    return PMU_MASK(pmu_bits(pa + size - 1, shift, PART_BITS) + 1) &
           UINT64_MAX << pmu_bits(pa, shift, PART_BITS);
}

/* A block is listed once in each frame that it touches. */
static unsigned frame_count(const struct pmu_engine *engine, const struct pmu_code *code)
{
    return 1 + (code->straddles &&
                pmu_frame_of(engine, code->pas[0]) != pmu_frame_of(engine, code->pas[1]));
}

static struct pmu_code **next_in(const struct pmu_engine *engine, struct pmu_code *code,
                                 const struct pmu_frame *frame)
{
    return &code->next_in_frame[frame != pmu_frame_of(engine, code->pas[0])];
}

static void add(struct pmu_engine *engine, struct pmu_code *code)
{
    if (++engine->block_count > engine->bucket_mask / 2)
        grow_buckets(engine);
    add_to_bucket(engine, code);
    code->older = engine->newest;
    engine->newest = code;

    for (unsigned i = 0; i <= code->straddles; i++) {
        struct pmu_frame *frame = pmu_frame_of(engine, code->pas[i]);

        for (struct pmu_cpu *cpu = engine->cpus; cpu && frame->fast_writable; cpu = cpu->next)
            pmu_soft_tlb_protect(cpu, code->pas[i]);
        frame->fast_writable = false;
        frame->occupied |= parts_of(engine, code->pas[i], piece_size(engine, code, i));
        if (i < frame_count(engine, code)) {
            code->next_in_frame[i] = frame->blocks;
            frame->blocks = code;
        }
    }
}

static bool second_page_is_same(struct pmu_cpu *cpu, const struct pmu_code *code,
                                const struct pmu_memory_op *op)
{
    uint64_t va = code->key.pc + piece_size(cpu->engine, code, 0);

    return pmu_memory_translate(cpu, va, PMU_PAGE_EXECUTE, op) == code->pas[1] && !code->dead;
}

struct pmu_code *pmu_blocks_find(struct pmu_cpu *cpu, const struct pmu_key *key, bool single)
{
    struct pmu_engine *engine = cpu->engine;
    struct pmu_memory_op op = {.mmu_index = key->mmu_index};
    uint64_t pa = pmu_memory_translate(cpu, key->pc, PMU_PAGE_EXECUTE, &op);
    struct pmu_code *code = *bucket_of(engine, key->pc, pa);

    for (; code; code = code->next_in_bucket)
        if (code->key.pc == key->pc && code->pas[0] == pa && code->key.flags == key->flags &&
            code->key.base == key->base && (code->single == single || !code->entry) &&
            (!code->straddles || second_page_is_same(cpu, code, &op)))
            return code;

    if (engine->block_count >= MOST_BLOCKS)
        pmu_blocks_reset(engine);
    code = pmu_code_new(cpu, key, pa, single);
    if (code)
        add(engine, code);
    return code;
}

void pmu_blocks_link(struct pmu_engine *engine, struct pmu_link *link, struct pmu_code *to)
{
    if (link->to || link->from->dead)
        return;

    void *entry = pmu_seam_lead_to(&engine->seam, link->from->block, to->key.pc, to->entry);
    if (!entry)
        return;
    link->to = to;
    link->next = to->incoming;
    to->incoming = link;
    pmu_seam_link(&engine->seam, link->from->tb, link - link->from->links, entry);
}

/* The log may still point to the block, so it stays in memory until all blocks are dropped. */
static void drop(struct pmu_engine *engine, struct pmu_code *code)
{
    struct pmu_code **place = bucket_of(engine, code->key.pc, code->pas[0]);

    while (*place != code)
        place = &(*place)->next_in_bucket;
    *place = code->next_in_bucket;

    for (unsigned i = 0; i < frame_count(engine, code); i++) {
        struct pmu_frame *frame = pmu_frame_of(engine, code->pas[i]);

        for (place = &frame->blocks; *place != code;)
            place = next_in(engine, *place, frame);
        *place = code->next_in_frame[i];
        if (!frame->blocks)
            frame->occupied = 0;
    }
    for (struct pmu_link *link = code->incoming; link; link = link->next) {
        link->to = NULL;
        pmu_seam_link(&engine->seam, link->from->tb, link - link->from->links, NULL);
    }
    pmu_seam_jump(&engine->seam, code->key.pc)->stamp = 0;
    code->incoming = NULL;
    code->dead = true;
}

bool pmu_code_overlaps(const struct pmu_engine *engine, const struct pmu_code *code, uint64_t pa,
                       uint64_t size)
{
    for (unsigned i = 0; i <= code->straddles; i++)
        if (pa < code->pas[i] + piece_size(engine, code, i) && code->pas[i] < pa + size)
            return true;
    return false;
}

void pmu_blocks_overwrite(struct pmu_engine *engine, uint64_t pa, uint64_t size)
{
    uint64_t frame_size = PMU_BIT(engine->frame_shift);

    for (uint64_t part; size; pa += part, size -= part) {
        struct pmu_frame *frame = pmu_frame_of(engine, pa);

        part = pmu_min(size, frame_size - pa % frame_size);
        if (!frame->occupied || !(frame->occupied & parts_of(engine, pa, part)))
            continue;
        for (struct pmu_code *code = frame->blocks, *next; code; code = next) {
            next = *next_in(engine, code, frame);
            if (pmu_code_overlaps(engine, code, pa, part))
                drop(engine, code);
        }
    }
}

uint64_t *pmu_engine_find_waypoint(const struct pmu_engine *engine, uint64_t va)
{
    for (size_t i = 0; i < engine->waypoint_count; i++)
        if (engine->waypoints[i] == va)
            return &engine->waypoints[i];
    return NULL;
}

static void drop_around(struct pmu_engine *engine, uint64_t va)
{
    for (struct pmu_code *code = engine->newest; code; code = code->older)
        if (!code->dead && va - code->key.pc < code->bytes)
            drop(engine, code);
}

enum pmu_status pmu_engine_add_waypoint(struct pmu_engine *engine, uint64_t va,
                                        struct pmu_error *error)
{
    uint64_t *grown = reallocarray(engine->waypoints, engine->waypoint_count + 1, sizeof va);

    if (!grown)
        return pmu_fail_memory(error);
    engine->waypoints = grown;
    grown[engine->waypoint_count++] = va;
    drop_around(engine, va);
    return PMU_OK;
}

void pmu_engine_remove_waypoint(struct pmu_engine *engine, uint64_t va)
{
    uint64_t *found = pmu_engine_find_waypoint(engine, va);

    if (!found)
        return;
    *found = engine->waypoints[--engine->waypoint_count];
    drop_around(engine, va);
}
