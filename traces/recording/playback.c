/* The backend of a replay: applies the entries, and checks that each moment comes as recorded. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "traces/recording/replay.h"

static const char *const moment_names[] = {
    [PMU_JOURNAL_SYSCALL] = "a system call",
    [PMU_JOURNAL_EXCEPTION] = "an exception",
    [PMU_JOURNAL_INTERRUPT] = "a signal or a switch of tasks",
    [PMU_JOURNAL_READING] = "a read of a counter",
    [PMU_RECORDING_CHECKPOINT] = "a checkpoint",
    [PMU_RECORDING_END] = "its end",
    [PMU_JOURNAL_SHARED_BYTES] = "a change to a shared mapping",
};

static void malformed(struct pmu_replay *replay, const char *what)
{
    pmu_process_fail(replay->process, PMU_ERR_INPUT, "the recording is malformed: %s", what);
}

static void diverge(struct pmu_replay *replay, const char *found)
{
    struct pmu_process *process = replay->process;

    if (process->failure)
        return;
    replay->verdict = PMU_REPLAY_CHANGED_EXECUTION;
    pmu_error_set(&replay->first,
                  "changed execution before checkpoint %" PRIu64 ": the recording has %s at step "
                  "%" PRIu64 ", but the replay has %s at step %" PRIu64 ", address %s",
                  replay->checkpoints.passed + 1, moment_names[replay->next.kind],
                  replay->next.moment.steps, found, pmu_process_steps(process),
                  pmu_process_place(process).text);
    pmu_process_fail(process, PMU_ERR_INPUT, "%s", replay->first.message);
}

/* In pmu_replay.pages, for a page that is as in the page cache. No allocation has this address. */
enum { AS_CACHED = 1 };

static void *page_copy(uint64_t word)
{
    return word == AS_CACHED ? NULL : (void *)(uintptr_t)word;
}

/* Keeps a page until it is touched. So the order in which an engine touches pages cannot matter. */
static void keep_page(struct pmu_replay *replay)
{
    const struct pmu_process *process = replay->process;
    uint64_t va = replay->next.range.start, size = process->parameters.base_page;

    if ((replay->next.size && replay->next.size != size) || va & (size - 1) || !process->task ||
        !pmu_space_find(pmu_process_space(process), va) || pmu_index_get(&replay->pages, va) ||
        ++replay->page_count > process->parameters.memory_limit / size) {
        malformed(replay, "a page of a file has no place");
        return;
    }

    uint64_t word = replay->next.size ? (uintptr_t)malloc(size) : AS_CACHED;
    if (!word || !pmu_index_set(&replay->pages, va, word)) {
        free(page_copy(word));
        pmu_process_fail(replay->process, PMU_ERR_MEMORY, "out of memory");
    } else if (replay->next.size) {
        memcpy(page_copy(word), replay->next.bytes, size);
    }
}

static bool read_page(void *context, const struct pmu_region *region, uint64_t va, void *page,
                      const void *cached, bool peek)
{
    struct pmu_replay *replay = context;
    uint64_t word = pmu_index_get(&replay->pages, va);
    const void *bytes = word == AS_CACHED ? cached : page_copy(word);

    (void)region;
    if (!bytes)
        return false;
    memcpy(page, bytes, replay->process->parameters.base_page);
    if (!peek) {
        pmu_index_set(&replay->pages, va, 0);
        replay->page_count--;
        free(page_copy(word));
    }
    return true;
}

static void drop_pages(void *context)
{
    struct pmu_replay *replay = context;

    for (uint64_t va = 0, word; (word = pmu_index_next(&replay->pages, &va, UINT64_MAX));) {
        free(page_copy(word));
        pmu_index_set(&replay->pages, va, 0);
    }
    pmu_index_clear(&replay->pages);
}

static void compare_counts(struct pmu_replay *replay)
{
    struct pmu_checkpoints *checkpoints = &replay->checkpoints;
    struct pmu_error difference;

    if (replay->next.size != checkpoints->event_count * sizeof(uint64_t)) {
        malformed(replay, "a checkpoint has the wrong number of counts");
        return;
    }
    pmu_process_core(replay->process);
    checkpoints->passed++;

    enum pmu_verdict verdict =
        pmu_checkpoints_compare(checkpoints, replay->next.bytes, replay->same_model, &difference);
    if (verdict <= replay->verdict)
        return;
    replay->verdict = verdict;
    pmu_error_set(&replay->first, "changed %s at checkpoint %" PRIu64 " (step %" PRIu64 "): %s",
                  verdict == PMU_REPLAY_CHANGED_COUNT ? "count" : "estimate", checkpoints->passed,
                  replay->next.moment.steps, difference.message);
}

static void read_next(struct pmu_replay *replay)
{
    struct pmu_error error;
    enum pmu_status status = pmu_recording_read(&replay->reader, &replay->next, &error);

    if (status)
        pmu_process_fail(replay->process, status, "%s", error.message);
}

/* Applies the entries up to the next moment. Nothing may change in the middle of an instruction. */
static void apply_changes(struct pmu_replay *replay, bool between_steps)
{
    struct pmu_process *process = replay->process;

    for (; !process->failure && !pmu_recording_is_moment(replay->next.kind); read_next(replay)) {
        if (replay->next.kind == PMU_JOURNAL_PAGE)
            keep_page(replay);
        else if (!between_steps)
            malformed(replay, "a change follows a reading");
        else if (replay->reader.version == 1)
            pmu_replay_apply_version_1(process, &replay->next);
        else
            pmu_process_apply(process, &replay->next);
    }
    if (process->failure)
        return;
    if (((unsigned)replay->next.kind == PMU_RECORDING_END) != pmu_process_ended(process))
        malformed(replay, "it does not end where its program does");
    else if (pmu_process_ended(process))
        compare_counts(replay);
    else if (!process->task)
        malformed(replay, "no task is left running");
}

static void start(void *context)
{
    struct pmu_replay *replay = context;

    if (replay->next.kind == PMU_JOURNAL_EXEC)
        apply_changes(replay, true);
    else
        malformed(replay, "it starts no program");
}

/* An exception or a reading happens in the step after its moment, so that step must run. */
static uint64_t deadline(void *context)
{
    const struct pmu_journal_entry *next = &((struct pmu_replay *)context)->next;

    return next->moment.steps +
           (next->kind == PMU_JOURNAL_EXCEPTION || next->kind == PMU_JOURNAL_READING);
}

static bool arrives(struct pmu_replay *replay, unsigned kind)
{
    bool expected = replay->next.kind == kind &&
                    replay->next.moment.steps == pmu_process_steps(replay->process);

    if (!expected)
        diverge(replay, moment_names[kind]);
    return expected;
}

static void reading(void *context, uint64_t *value)
{
    struct pmu_replay *replay = context;

    if (!replay->process->failure && arrives(replay, PMU_JOURNAL_READING)) {
        *value = replay->next.moment.value;
        read_next(replay);
        apply_changes(replay, false);
    }
    if (replay->process->failure)
        pmu_cpu_stop(replay->process->cpu);
}

static void pass_moment(struct pmu_replay *replay, unsigned kind)
{
    if (!arrives(replay, kind))
        return;
    if (replay->next.moment.value != pmu_process_digest(replay->process)) {
        diverge(replay, "other values in its registers");
        return;
    }
    if (kind == PMU_RECORDING_CHECKPOINT)
        compare_counts(replay);
    else
        pmu_process_journal_moment(replay->process, kind);
    read_next(replay);
    apply_changes(replay, true);
}

/* The page may be one that the next step will bring in. */
static void change_shared_bytes(struct pmu_replay *replay)
{
    struct pmu_space *space = pmu_process_space(replay->process);
    uint64_t va = replay->next.moment.value, within = va & (space->page_size - 1);
    const struct pmu_region *region = pmu_space_find(space, va);
    uint8_t *page = NULL;

    if (region && region->shared) {
        page = pmu_space_shared_page(space, region->file,
                                     region->offset + (va - within - region->start));
        page = page ? page : page_copy(pmu_index_get(&replay->pages, va - within));
    }
    if (!page || replay->next.size > space->page_size - within) {
        malformed(replay, "a change to a shared mapping has no place");
        return;
    }
    memcpy(page + within, replay->next.bytes, replay->next.size);
    pmu_process_journal(replay->process, &replay->next);
    read_next(replay);
    apply_changes(replay, false);
}

static void handle_exit(void *context, const struct pmu_exit *exit, enum pmu_touch touch)
{
    struct pmu_replay *replay = context;
    unsigned kind = replay->next.kind;

    (void)touch;
    if (exit->reason == PMU_EXIT_SYSCALL)
        pass_moment(replay, PMU_JOURNAL_SYSCALL);
    else if (exit->reason == PMU_EXIT_EXCEPTION)
        pass_moment(replay, PMU_JOURNAL_EXCEPTION);
    else if (pmu_process_steps(replay->process) < deadline(replay))
        return;
    else if (kind == PMU_JOURNAL_INTERRUPT || kind == PMU_RECORDING_CHECKPOINT)
        pass_moment(replay, kind);
    else if (kind == PMU_JOURNAL_SHARED_BYTES)
        change_shared_bytes(replay);
    else
        diverge(replay, "none");
}

void pmu_replay_attach(struct pmu_replay *replay)
{
    replay->process->backend = (struct pmu_process_backend){.context = replay,
                                                            .start = start,
                                                            .deadline = deadline,
                                                            .handle_exit = handle_exit,
                                                            .reading = reading,
                                                            .read_page = read_page,
                                                            .free = drop_pages};
}
