/*
 * Imports ChampSim's traces, which have one record for each instruction. Records come far faster
 * than the pipeline takes single instructions, so each *run* of them (straight-line code, up to a
 * branch) is decoded once, into a block. When a run comes again it is recognized: quickly by a
 * template (template.h), or else by a hash. The pipeline takes the log of blocks on a second
 * thread.
 */
#include <inttypes.h>

#include "base/error.h"
#include "base/memory.h"
#include "traces/import/champsim/template.h"
#include "traces/input/worker.h"

enum {
    MAX_LENGTH = 15,
    RUN_AND_NEXT = PMU_MAX_BLOCK + 1, /* a run needs the address of the record after it */
    LENGTH_BITS = 16,
    CALL_DEPTH = 256,
    USES_PER_TEMPLATE = 4, /* one use in so many makes a template, as some never match again */
    /* A small table stays in the host's cache. Even the least, half full, has room for a chunk. */
    LEAST_TABLE = 1 << 15,
    MOST_TABLE = 1 << 18,
    MOST_DECODED = 1 << 20,
    BATCHES = 32,
    BATCH_WORDS = 1 << 14,
    BATCH_GAPS = 1 << 10,
    BLOCK_WORDS = 2 + PMU_MAX_BLOCK * (INPUTS + MAX_OUTPUTS),
};

struct entry {
    uint64_t hash;
    struct pmu_block *block;
    uint16_t
        words; /* in its log record. It is compared too, so a collision cannot corrupt the log */
    uint8_t branch; /* the kind of its last instruction */
    uint8_t uses;
};

struct batch {
    size_t words, gap_count;
    /* Where a branch is not taken and the trace jumps, which addresses alone would misread. */
    struct gap {
        size_t word;
        uint64_t next;
    } gaps[BATCH_GAPS];
    uint64_t log[BATCH_WORDS + BLOCK_WORDS];
};

struct champsim {
    uint64_t records; /* that have been fed */
    /* The end of a chunk waits here for the start of the next, so that no run is cut short. */
    uint8_t held[(2 * RUN_AND_NEXT + 1) * MAX_RECORD];
    size_t held_bytes;

    size_t blocks, decoded, table_size;
    struct entry table[MOST_TABLE];
    struct pmu_templates templates;

    /* A taken branch does not show its length. That of a call is learnt when it returns. */
    uint8_t lengths[1 << LENGTH_BITS];
    uint64_t calls[CALL_DEPTH];
    unsigned depth;

    struct pmu_worker worker;
    struct batch batches[BATCHES];
};

/* A straight run of records. */
struct run {
    const uint8_t *first, *last;
    unsigned count;
    uint16_t words;
    uint8_t last_length;
    bool ends_in_branch, ends_in_store;
    uint8_t branch; /* the kind of its last instruction */
    uint64_t hash;
};

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * PMU_GOLDEN;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static enum pmu_status add_block(struct champsim *champsim, struct entry *entry, struct run run,
                                 const struct layout *layout, struct pmu_error *error)
{
    struct pmu_insn insns[PMU_MAX_BLOCK];
    const uint8_t *record = run.first;

    memset(insns, 0, run.count * sizeof *insns);
    for (unsigned i = 0; i < run.count; i++, record += layout->size) {
        enum pmu_status status = pmu_champsim_decode(record, layout, &insns[i], error);

        if (status) {
            pmu_error_prefix(error, "record %" PRIu64, champsim->records + i + 1);
            return status;
        }
        insns[i].length = record == run.last
                              ? run.last_length
                              : (uint8_t)(word_at(record + layout->size) - word_at(record));
    }
    entry->block = pmu_block_new(word_at(run.first), true, insns, run.count);
    if (!entry->block)
        return pmu_fail_memory(error);
    entry->hash = run.hash;
    entry->words = run.words;
    entry->branch = insns[run.count - 1].branch;
    champsim->blocks++;
    champsim->decoded += run.count;
    return PMU_OK;
}

static void drop_blocks(struct champsim *champsim)
{
    for (struct entry *entry = champsim->table; champsim->blocks; entry++)
        if (entry->block) {
            pmu_block_free(entry->block);
            entry->block = NULL;
            champsim->blocks--;
        }
    pmu_templates_clear(&champsim->templates);
    champsim->decoded = 0;
}

static inline struct entry *find_entry(struct champsim *champsim, const struct run *run)
{
    for (uint64_t i = run->hash;; i++) {
        struct entry *entry = &champsim->table[i & (champsim->table_size - 1)];

        if ((entry->hash == run->hash && entry->words == run->words) || !entry->block)
            return entry;
    }
}

static inline bool is_length(uint64_t distance)
{
    return distance - 1 < MAX_LENGTH;
}

static inline uint8_t *learnt_length(struct champsim *champsim, uint64_t ip)
{
    return &champsim->lengths[mix(0, ip) >> (64 - LENGTH_BITS)];
}

/* A length for a run's last instruction, such that it seems to fall through only if it did. */
static inline uint8_t last_length(struct champsim *champsim, const struct run *run,
                                  uint64_t distance)
{
    enum { USUAL_JUMP = 2, USUAL_CALL = 5 };

    if (!run->ends_in_branch || (!run->last[AT_TAKEN] && is_length(distance)))
        return is_length(distance) ? (uint8_t)distance : 1;

    uint8_t learnt = *learnt_length(champsim, word_at(run->last));
    uint8_t length = learnt ? learnt : run->ends_in_store ? USUAL_CALL : USUAL_JUMP;
    return length == distance ? length + 1 : length;
}

/* Finds the run that starts at `first` and ends before `end`, and logs its addresses. */
PMU_INLINE struct run scan_run(struct champsim *champsim, uint64_t *words, const uint8_t *first,
                               const uint8_t *end, const struct layout *layout)
{
    struct run run = {.first = first, .last = first, .hash = mix(0, word_at(first))};
    uint64_t *log = words + 1, distance;
    unsigned in_use;

    for (;; run.last += layout->size) {
        const uint8_t *record = run.last;

        distance = word_at(record + layout->size) - word_at(record);
        in_use = log_accesses(&log, record, layout);
        run.hash = mix(run.hash, word_at(record + AT_BRANCH) | TAKEN_BIT) + (in_use << 8);
        if (layout->outputs > standard.outputs) /* its registers reach into another word */
            run.hash = mix(run.hash, word_at(record + AT_BRANCH + 2));
        for (unsigned i = 0; i < layout->outputs; i++)
            run.ends_in_branch |= record[AT_WRITES + i] == REGISTER_IP;
        if (++run.count == PMU_MAX_BLOCK || run.ends_in_branch || !is_length(distance) ||
            record + layout->size == end)
            break;
        run.hash += distance;
    }
    run.ends_in_store = in_use >> INPUTS & 1;
    run.last_length = last_length(champsim, &run, distance);
    run.hash = mix(run.hash, run.last_length);
    run.words = log - words;
    return run;
}

static void run_batch(void *context, uint64_t job)
{
    const struct pmu_import *import = context;
    const struct champsim *champsim = import->state;
    const struct batch *batch = &champsim->batches[job % BATCHES];
    size_t start = 0;

    for (const struct gap *gap = batch->gaps; gap < batch->gaps + batch->gap_count; gap++) {
        pmu_pipeline_run(import->pipeline, batch->log + start, gap->word - start);
        pmu_pipeline_resolve(import->pipeline, gap->next, true, false);
        start = gap->word;
    }
    pmu_pipeline_run(import->pipeline, batch->log + start, batch->words - start);
}

static struct batch *open_batch(struct champsim *champsim)
{
    return &champsim->batches[champsim->worker.submitted % BATCHES];
}

/* Hands the open batch over, and waits until the pipeline has at most `backlog` left to do. */
static void submit(struct champsim *champsim, unsigned backlog)
{
    struct pmu_worker *worker = &champsim->worker;

    pmu_worker_submit(worker);
    while (worker->submitted - worker->awaited > backlog)
        pmu_worker_await(worker);
    open_batch(champsim)->words = open_batch(champsim)->gap_count = 0;
    memset(open_batch(champsim)->log, 0, BATCH_WORDS * sizeof(uint64_t)); /* as in cpu/log.c */
}

static inline void follow_branch(struct champsim *champsim, const struct run *run, uint64_t next)
{
    uint64_t ip = word_at(run->last);
    uint8_t kind = run->branch;

    if (kind == PMU_BRANCH_CALL || kind == PMU_BRANCH_INDIRECT_CALL) {
        champsim->calls[champsim->depth++ % CALL_DEPTH] = ip;
    } else if (kind == PMU_BRANCH_RETURN) {
        uint64_t call = champsim->calls[--champsim->depth % CALL_DEPTH];

        if (is_length(next - call))
            *learnt_length(champsim, call) = (uint8_t)(next - call);
    } else if (!run->last[AT_TAKEN] & !is_length(next - ip) & (kind == PMU_BRANCH_CONDITIONAL)) {
        struct batch *batch = open_batch(champsim);

        batch->gaps[batch->gap_count++] = (struct gap){batch->words, next};
    }
}

/* Logs the run at `first` if it is the one last seen at that address. */
PMU_INLINE bool recognize_run(struct champsim *champsim, uint64_t *words, const uint8_t *first,
                              const uint8_t *end, struct run *run)
{
    const struct pmu_template *template = pmu_template_at(&champsim->templates, first);

    /* Reading the trace empties the host's caches. The templates that follow are likely next. */
    for (size_t line = 3; line < 6; line++)
        __builtin_prefetch((const char *)template + 64 * line);
    if (!template->count || template->count * standard.size > end - first ||
        !pmu_template_matches(template, first, words + 1))
        return false;
    *run = (struct run){
        .last = first + (template->count - 1) * standard.size,
        .count = template->count,
        .words = 1 + template->access_count,
        .ends_in_branch = template->branch,
        .ends_in_store = template->ends_in_store,
        .branch = template->branch,
    };

    const struct pmu_ending *ending = &template->endings[run->last[AT_TAKEN]];
    words[0] = (uintptr_t)ending->block;
    return ending->length ==
           last_length(champsim, run, word_at(run->last + standard.size) - word_at(run->last));
}

/* Logs any run, and decodes it if it is new. */
PMU_INLINE enum pmu_status look_up_run(struct champsim *champsim, uint64_t *words,
                                       const uint8_t *first, const uint8_t *end,
                                       const struct layout *layout, struct run *run,
                                       struct pmu_error *error)
{
    *run = scan_run(champsim, words, first, end, layout);

    struct entry *entry = find_entry(champsim, run);
    if (PMU_UNLIKELY(!entry->block)) {
        enum pmu_status status = add_block(champsim, entry, *run, layout, error);

        if (status)
            return status;
    }
    words[0] = (uintptr_t)entry->block;
    run->branch = entry->branch;
    if (layout == &standard && entry->uses++ % USES_PER_TEMPLATE == 1) {
        struct pmu_template *template = pmu_template_learn(&champsim->templates, first, run->count);

        template->branch = run->branch;
        template->ends_in_store = run->ends_in_store;
        template->endings[run->last[AT_TAKEN]] =
            (struct pmu_ending){entry->block, run->last_length};
    }
    return PMU_OK;
}

/* The runs from `next` on that start before `stop`. The record at `end` is only for its address. */
struct stretch {
    const uint8_t *next, *stop, *end;
};

PMU_INLINE enum pmu_status feed(struct champsim *champsim, struct stretch *stretch,
                                const struct layout *layout, struct pmu_error *error)
{
    const uint8_t *record = stretch->next, *stop = stretch->stop, *end = stretch->end;

    for (struct batch *batch = open_batch(champsim); record < stop;) {
        uint64_t *words = batch->log + batch->words;
        struct run run;

        if (layout != &standard || !recognize_run(champsim, words, record, end, &run)) {
            enum pmu_status status = look_up_run(champsim, words, record, end, layout, &run, error);

            if (status)
                return status;
        }
        batch->words += run.words;
        champsim->records += run.count;
        record = run.last + layout->size;
        follow_branch(champsim, &run, word_at(record));
        if (batch->words >= BATCH_WORDS || batch->gap_count == BATCH_GAPS) {
            submit(champsim, BATCHES - 1);
            batch = open_batch(champsim);
        }
    }
    stretch->next = record;
    /* Starting afresh keeps memory flat, however much code there is. */
    if (champsim->blocks >= champsim->table_size / 2 || champsim->decoded >= MOST_DECODED) {
        submit(champsim, 0);
        drop_blocks(champsim);
        champsim->table_size = pmu_min(4 * champsim->table_size, MOST_TABLE);
    }
    return PMU_OK;
}

static const struct layout *layout_of(const struct pmu_import *import)
{
    return import->importer == &pmu_champsim_importer ? &standard : &cloudsuite;
}

PMU_VECTOR_CLONES static enum pmu_status
feed_records(struct pmu_import *import, struct stretch *stretch, struct pmu_error *error)
{
    return layout_of(import) == &standard ? feed(import->state, stretch, &standard, error)
                                          : feed(import->state, stretch, &cloudsuite, error);
}

static void begin(struct pmu_import *import, bool worth_a_thread)
{
    struct champsim *champsim = import->state;

    import->provides =
        PMU_NEEDS_INSTRUCTIONS | PMU_NEEDS_ACCESSES | PMU_NEEDS_BRANCHES | PMU_NEEDS_TIMING;
    champsim->table_size = LEAST_TABLE;
    champsim->worker.work = run_batch;
    champsim->worker.context = import;
    if (worth_a_thread) {
        pmu_prefer_huge_pages(champsim->batches, sizeof champsim->batches);
        pmu_worker_start(&champsim->worker);
    }
}

static enum pmu_status take_chunk(struct pmu_import *import, const struct pmu_chunk *chunk,
                                  struct pmu_error *error)
{
    struct champsim *champsim = import->state;
    unsigned size = layout_of(import)->size;

    if (chunk->size % size)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the file is truncated: its last record has %zu of its %u bytes",
                        chunk->size % size, size);

    if (!import->provides)
        begin(import, chunk->size == PMU_INPUT_CHUNK);

    size_t margin = pmu_min(RUN_AND_NEXT * size, chunk->size);
    uint8_t *boundary = champsim->held + champsim->held_bytes;
    memcpy(boundary, chunk->bytes, margin);
    champsim->held_bytes += margin;
    if (margin == chunk->size) /* only the last chunk is short */
        return PMU_OK;

    struct stretch stretch = {champsim->held, boundary, boundary + margin - size};
    enum pmu_status status = feed_records(import, &stretch, error);
    if (status)
        return status;

    const uint8_t *end = chunk->bytes + chunk->size;
    stretch = (struct stretch){chunk->bytes + (stretch.next - boundary), end - margin, end - size};
    status = feed_records(import, &stretch, error);
    if (status)
        return status;
    champsim->held_bytes = end - stretch.next;
    memcpy(champsim->held, stretch.next, champsim->held_bytes);
    return PMU_OK;
}

static enum pmu_status finish(struct pmu_import *import, struct pmu_error *error)
{
    struct champsim *champsim = import->state;
    uint8_t *end = champsim->held + champsim->held_bytes;
    uint64_t next = word_at(end - layout_of(import)->size) + 1; /* the trace does not say */

    memcpy(end + AT_IP, &(uint64_t){htole64(next)}, sizeof next);

    enum pmu_status status =
        feed_records(import, &(struct stretch){champsim->held, end, end}, error);
    submit(champsim, 0);
    pmu_pipeline_arrive(import->pipeline, next, true);
    return status;
}

static void release(void *state)
{
    struct champsim *champsim = state;

    pmu_worker_stop(&champsim->worker);
    drop_blocks(champsim);
}

#define IMPORTER                                                                               \
    {                                                                                          \
        .state_size = sizeof(struct champsim), .if_empty = "it is empty", .chunk = take_chunk, \
        .finish = finish, .release = release                                                   \
    }

const struct pmu_importer pmu_champsim_importer = IMPORTER, pmu_cloudsuite_importer = IMPORTER;
