/* Checks and applies journal entries, which may come from a file, and passes them to a recorder. */
#include <limits.h>
#include <string.h>

#include "base/bits.h"
#include "user/process.h"

static bool valid_range(const struct pmu_process *process, uint64_t start, uint64_t size)
{
    uint64_t end = process->parameters.abi->user_end;

    return size && !((start | size) & (pmu_process_space(process)->page_size - 1)) && start < end &&
           size <= end - start &&
           pmu_process_space(process)->region_count <= 2 * (size_t)PMU_SPACE_MAX_REGIONS;
}

static bool valid_move(const struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    uint64_t start = entry->move.start, size = entry->move.size, to = entry->move.to;
    const struct pmu_region *region = pmu_space_find(pmu_process_space(process), start);

    return valid_range(process, start, size) && valid_range(process, to, size) && region &&
           size <= region->end - start && (to >= start + size || start >= to + size);
}

static bool valid_switch(const struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    const struct pmu_task *task = pmu_process_find_task(process, entry->task.tid);

    if (!task || entry->task.core >= process->machine.cores)
        return false;
    return process->cores[task->core].task == task ? task->core == entry->task.core
                                                   : !process->cores[entry->task.core].task;
}

static bool valid(const struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    const struct pmu_abi *abi = process->parameters.abi;
    const struct pmu_task *task = process->task;
    uint64_t page_size = process->parameters.base_page;

    if (entry->kind == PMU_JOURNAL_SWITCH)
        return valid_switch(process, entry);
    if (entry->kind == PMU_JOURNAL_EXIT || entry->kind == PMU_JOURNAL_KILL)
        return true;
    if (!task)
        return false;
    switch (entry->kind) {
    case PMU_JOURNAL_EXEC: /* the thread takes its process's id */
        return task->info.tid == task->info.pid || !pmu_process_find_task(process, task->info.pid);
    case PMU_JOURNAL_NAME:
        return !entry->task.tid || pmu_process_find_task(process, entry->task.tid);
    case PMU_JOURNAL_CLONE:
        return entry->clone.tid && entry->clone.tid <= INT32_MAX &&
               !pmu_process_find_task(process, entry->clone.tid) &&
               HASH_COUNT(process->tasks) < PMU_PROCESS_MAX_TASKS;
    case PMU_JOURNAL_END_TASK:
        return pmu_process_find_task(process, entry->task.tid);
    case PMU_JOURNAL_LEAVE:
        return entry->how <= PMU_LEAVES_PREEMPTED;
    case PMU_JOURNAL_LABEL:
    case PMU_JOURNAL_COUNTING:
        return true;
    case PMU_JOURNAL_REGISTER:
        return entry->reg.index < abi->register_count;
    case PMU_JOURNAL_VECTOR:
        return abi->set_vector && entry->size == abi->vector_size;
    case PMU_JOURNAL_WRITE:
        return pmu_space_span(pmu_process_space(process), entry->range.start, entry->size, 0) ==
               entry->size;
    case PMU_JOURNAL_MAP:
        return valid_range(process, entry->range.start, entry->range.size) &&
               __builtin_popcountll(entry->range.page_size) == 1 &&
               !(entry->range.offset & (page_size - 1)) && entry->range.offset <= INT64_MAX;
    case PMU_JOURNAL_UNMAP:
    case PMU_JOURNAL_PROTECT:
    case PMU_JOURNAL_DISCARD:
    case PMU_JOURNAL_POPULATE:
        return valid_range(process, entry->range.start, entry->range.size);
    case PMU_JOURNAL_MOVE:
        return valid_move(process, entry);
    case PMU_JOURNAL_SHARED_PAGE:
        return entry->size == page_size;
    case PMU_JOURNAL_SLEEP:
        return entry->nanoseconds <= PMU_PROCESS_END_OF_TIME;
    default:
        return false;
    }
}

static const char *text_of(const struct pmu_journal_entry *entry, char *text, size_t size)
{
    snprintf(text, size, "%.*s", (int)entry->size, entry->size ? (const char *)entry->bytes : "");
    return text;
}

static bool rename_task(struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    bool exec = entry->kind == PMU_JOURNAL_EXEC;
    struct pmu_task *task =
        exec || !entry->task.tid ? process->task : pmu_process_find_task(process, entry->task.tid);

    if (exec && !pmu_process_exec(process))
        return false;
    text_of(entry, task->info.name, sizeof task->info.name);
    PMU_PROCESS_NOTIFY(process, renamed, &task->info, exec);
    if (task == process->task)
        PMU_PROCESS_NOTIFY(process, named, task->info.name, exec);
    return true;
}

static bool announce(struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    char name[PATH_MAX];
    struct pmu_mapping mapping = {.start = entry->range.start,
                                  .size = entry->range.size,
                                  .offset = entry->range.offset,
                                  .name = text_of(entry, name, sizeof name),
                                  .rights = entry->range.rights & PMU_ALL_RIGHTS,
                                  .shared = entry->range.shared,
                                  .descriptor = process->live ? process->labelled_file : -1,
                                  .fingerprint = entry->label.fingerprint};

    /* A replay leaves the host's files alone: they need not be the ones that were recorded. */
    if (process->live && *name == '/' && mapping.rights & PMU_PAGE_EXECUTE &&
        pmu_symbols_add_mapping(process->task->mm->symbols, name, mapping.start, mapping.size,
                                mapping.offset, NULL))
        return false;
    PMU_PROCESS_NOTIFY(process, mapped, &mapping);
    return true;
}

static void replace_shared_page(struct pmu_space *space, const struct pmu_journal_entry *entry)
{
    void *page = pmu_space_shared_page(space, entry->shared_page.file, entry->shared_page.offset);

    if (page)
        memcpy(page, entry->bytes, entry->size);
}

/* False if memory ran out. */
static bool change(struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    const struct pmu_abi *abi = process->parameters.abi;
    struct pmu_space *space = process->task ? pmu_process_space(process) : NULL;
    uint64_t start = entry->range.start, end = start + entry->range.size;
    unsigned rights = entry->range.rights & PMU_ALL_RIGHTS;

    switch (entry->kind) {
    case PMU_JOURNAL_EXEC:
    case PMU_JOURNAL_NAME:
        return rename_task(process, entry);
    case PMU_JOURNAL_CLONE:
        return pmu_process_clone(process, entry);
    case PMU_JOURNAL_END_TASK:
        pmu_process_end_task(process, pmu_process_find_task(process, entry->task.tid));
        return true;
    case PMU_JOURNAL_LEAVE:
        pmu_process_leave(process, entry->how);
        return true;
    case PMU_JOURNAL_SWITCH:
        pmu_process_switch(process, pmu_process_find_task(process, entry->task.tid),
                           entry->task.core);
        return true;
    case PMU_JOURNAL_LABEL:
        return announce(process, entry);
    case PMU_JOURNAL_COUNTING:
        PMU_PROCESS_NOTIFY(process, marked, entry->code ? PMU_MARK_START : PMU_MARK_STOP, "");
        return true;
    case PMU_JOURNAL_MAP:
        return pmu_space_map(space, &(struct pmu_region){start, end, entry->range.page_size,
                                                         entry->range.file, entry->range.offset,
                                                         rights, entry->range.shared});
    case PMU_JOURNAL_UNMAP:
        return pmu_space_unmap(space, start, end);
    case PMU_JOURNAL_PROTECT:
        return pmu_space_protect(space, start, end, rights);
    case PMU_JOURNAL_DISCARD:
        return pmu_space_discard(space, start, end);
    case PMU_JOURNAL_MOVE:
        return pmu_space_move(space, start, end, entry->move.to);
    case PMU_JOURNAL_SHARED_PAGE:
        replace_shared_page(space, entry);
        return true;
    case PMU_JOURNAL_REGISTER:
        pmu_cpu_set(process->cpu, abi->registers[entry->reg.index], entry->reg.value);
        return true;
    case PMU_JOURNAL_VECTOR:
        abi->set_vector(process->cpu, entry->bytes);
        return true;
    case PMU_JOURNAL_SLEEP:
        pmu_process_sleep(process, entry->nanoseconds);
        return true;
    default:
        process->stop.state =
            entry->kind == PMU_JOURNAL_EXIT ? PMU_PROCESS_EXITED : PMU_PROCESS_KILLED;
        process->stop.code = (uint8_t)entry->code;
        text_of(entry, process->stop.cause.message, sizeof process->stop.cause.message);
        return true;
    }
}

bool pmu_process_apply(struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    enum pmu_touch touch = PMU_TOUCH_DONE;

    if (pmu_process_ended(process))
        return false;
    if (!valid(process, entry)) {
        pmu_process_fail(process, PMU_ERR_INPUT, "an entry of kind %u does not fit the process",
                         entry->kind);
        return false;
    }
    if (entry->kind == PMU_JOURNAL_WRITE)
        touch = pmu_space_write(pmu_process_space(process), entry->range.start, entry->bytes,
                                entry->size);
    else if (entry->kind == PMU_JOURNAL_POPULATE)
        touch = pmu_space_populate(pmu_process_space(process), entry->range.start,
                                   entry->range.start + entry->range.size);
    else if (!change(process, entry))
        touch = PMU_TOUCH_NO_MEMORY;
    if (touch == PMU_TOUCH_NO_MEMORY)
        pmu_process_fail_memory(process);
    /* Afterwards, so that the pages which a write brought in come before it. */
    if (touch != PMU_TOUCH_DENIED)
        pmu_process_journal(process, entry);
    return !touch;
}

void pmu_process_journal(struct pmu_process *process, const struct pmu_journal_entry *entry)
{
    if (process->journal.write)
        process->journal.write(process->journal.context, entry);
}

void pmu_process_journal_moment(struct pmu_process *process, enum pmu_journal_kind kind)
{
    if (process->journal.write)
        pmu_process_journal(process, PMU_ENTRY(kind, NULL, 0, pmu_process_steps(process),
                                               pmu_process_digest(process)));
}

void pmu_process_journal_fault(struct pmu_process *process, const struct pmu_exit *exit,
                               enum pmu_touch touch)
{
    uint8_t byte;

    /* A replay has no file that could shrink, so it gets a lost page as a write and a signal. */
    pmu_process_journal_moment(process, touch == PMU_TOUCH_LOST ? PMU_JOURNAL_INTERRUPT
                                                                : PMU_JOURNAL_EXCEPTION);
    if (touch == PMU_TOUCH_LOST && pmu_cpu_copy(process->cpu, exit->address, &byte, 1, false))
        pmu_process_journal(process, PMU_ENTRY(PMU_JOURNAL_WRITE, &byte, 1, exit->address));
}

/* FNV-1a over little-endian words, folded to 32 bits. Recordings hold it, so it cannot change. */
uint64_t pmu_process_digest(struct pmu_process *process)
{
    const struct pmu_abi *abi = process->parameters.abi;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (unsigned i = 0; i < abi->digest_count; i++) {
        uint64_t value = pmu_cpu_get(process->cpu, abi->registers[i]);

        for (unsigned bit = 0; bit < 64; bit += 8)
            hash = (hash ^ pmu_bits(value, bit, 8)) * UINT64_C(0x100000001b3);
    }
    return (uint32_t)(hash ^ hash >> 32);
}
