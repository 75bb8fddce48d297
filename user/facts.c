/* Applies facts. They may come from a file, so each is checked first. */
#include <limits.h>
#include <string.h>

#include "base/bits.h"
#include "user/process.h"

enum { ALL_RIGHTS = PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE };

static bool valid_range(const struct pmu_process *process, uint64_t start, uint64_t size)
{
    uint64_t end = process->shape.abi->user_end;

    return size && !((start | size) & (process->space.page_size - 1)) && start < end &&
           size <= end - start && process->space.region_count <= 2 * (size_t)PMU_SPACE_MAX_REGIONS;
}

static bool valid_move(const struct pmu_process *process, const struct pmu_fact *fact)
{
    uint64_t start = fact->move.start, size = fact->move.size, to = fact->move.to;
    const struct pmu_region *region = pmu_space_find(&process->space, start);

    return valid_range(process, start, size) && valid_range(process, to, size) && region &&
           size <= region->end - start && (to >= start + size || start >= to + size);
}

static bool valid(const struct pmu_process *process, const struct pmu_fact *fact)
{
    const struct pmu_abi *abi = process->shape.abi;
    uint64_t page_size = process->space.page_size;

    switch (fact->kind) {
    case PMU_FACT_EXEC:
    case PMU_FACT_NAME:
    case PMU_FACT_LABEL:
    case PMU_FACT_EXIT:
    case PMU_FACT_KILL:
        return true;
    case PMU_FACT_REGISTER:
        return fact->reg.index < abi->register_count;
    case PMU_FACT_VECTOR:
        return abi->set_vector && fact->size == abi->vector_size;
    case PMU_FACT_WRITE:
        return pmu_space_span(&process->space, fact->range.start, fact->size, 0) == fact->size;
    case PMU_FACT_MAP:
        return valid_range(process, fact->range.start, fact->range.size) &&
               __builtin_popcountll(fact->range.page_size) == 1 &&
               !(fact->range.offset & (page_size - 1)) && fact->range.offset <= INT64_MAX;
    case PMU_FACT_UNMAP:
    case PMU_FACT_PROTECT:
    case PMU_FACT_DISCARD:
    case PMU_FACT_POPULATE:
        return valid_range(process, fact->range.start, fact->range.size);
    case PMU_FACT_MOVE:
        return valid_move(process, fact);
    case PMU_FACT_SHARED_PAGE:
        return fact->size == page_size;
    case PMU_FACT_SLEEP:
        return fact->nanoseconds <= PMU_PROCESS_END_OF_TIME;
    default:
        return false;
    }
}

static const char *text_of(const struct pmu_fact *fact, char *text, size_t size)
{
    snprintf(text, size, "%.*s", (int)fact->size, fact->size ? (const char *)fact->bytes : "");
    return text;
}

static bool rename_process(struct pmu_process *process, const struct pmu_fact *fact)
{
    bool exec = fact->kind == PMU_FACT_EXEC;
    char name[NAME_MAX];

    if (exec) {
        if (!pmu_space_reset(&process->space))
            return false;
        pmu_symbols_clear(process->machine.symbols);
        pmu_cpu_enter(process->cpu, true);
        process->shape.abi->reset(process->cpu);
    }
    PMU_PROCESS_TELL(process, named, text_of(fact, name, sizeof name), exec);
    return true;
}

static bool label(struct pmu_process *process, const struct pmu_fact *fact)
{
    char name[PATH_MAX];
    struct pmu_mapping mapping = {.start = fact->range.start,
                                  .size = fact->range.size,
                                  .offset = fact->range.offset,
                                  .name = text_of(fact, name, sizeof name),
                                  .rights = fact->range.rights & ALL_RIGHTS,
                                  .shared = fact->range.shared};

    /* A replay leaves the host's files alone: they need not be the ones that were recorded. */
    if (process->program && *name == '/' && mapping.rights & PMU_PAGE_EXECUTE &&
        pmu_symbols_add_mapping(process->machine.symbols, name, mapping.start, mapping.size,
                                mapping.offset, NULL))
        return false;
    PMU_PROCESS_TELL(process, mapped, &mapping);
    return true;
}

static void replace_shared_page(struct pmu_space *space, const struct pmu_fact *fact)
{
    void *page = pmu_space_shared_page(space, fact->shared_page.file, fact->shared_page.offset);

    if (page)
        memcpy(page, fact->bytes, fact->size);
}

/* False if memory ran out. */
static bool change(struct pmu_process *process, const struct pmu_fact *fact)
{
    const struct pmu_abi *abi = process->shape.abi;
    struct pmu_space *space = &process->space;
    uint64_t start = fact->range.start, end = start + fact->range.size;
    unsigned rights = fact->range.rights & ALL_RIGHTS;

    switch (fact->kind) {
    case PMU_FACT_EXEC:
    case PMU_FACT_NAME:
        return rename_process(process, fact);
    case PMU_FACT_LABEL:
        return label(process, fact);
    case PMU_FACT_MAP:
        return pmu_space_map(space, &(struct pmu_region){start, end, fact->range.page_size,
                                                         fact->range.file, fact->range.offset,
                                                         rights, fact->range.shared});
    case PMU_FACT_UNMAP:
        return pmu_space_unmap(space, start, end);
    case PMU_FACT_PROTECT:
        return pmu_space_protect(space, start, end, rights);
    case PMU_FACT_DISCARD:
        return pmu_space_discard(space, start, end);
    case PMU_FACT_MOVE:
        return pmu_space_move(space, start, end, fact->move.to);
    case PMU_FACT_SHARED_PAGE:
        replace_shared_page(space, fact);
        return true;
    case PMU_FACT_REGISTER:
        pmu_cpu_set(process->cpu, abi->registers[fact->reg.index], fact->reg.value);
        return true;
    case PMU_FACT_VECTOR:
        abi->set_vector(process->cpu, fact->bytes);
        return true;
    case PMU_FACT_SLEEP:
        pmu_process_sleep(process, fact->nanoseconds);
        return true;
    default:
        process->stop.state = fact->kind == PMU_FACT_EXIT ? PMU_PROCESS_EXITED : PMU_PROCESS_KILLED;
        process->stop.code = (uint8_t)fact->code;
        text_of(fact, process->stop.cause.message, sizeof process->stop.cause.message);
        return true;
    }
}

bool pmu_process_apply(struct pmu_process *process, const struct pmu_fact *fact)
{
    enum pmu_touch touch = PMU_TOUCH_DONE;

    if (pmu_process_ended(process))
        return false;
    if (!valid(process, fact)) {
        pmu_process_fail(process, PMU_ERR_INPUT, "an entry of kind %u does not fit the process",
                         fact->kind);
        return false;
    }
    if (fact->kind == PMU_FACT_WRITE)
        touch = pmu_space_write(&process->space, fact->range.start, fact->bytes, fact->size);
    else if (fact->kind == PMU_FACT_POPULATE)
        touch = pmu_space_populate(&process->space, fact->range.start,
                                   fact->range.start + fact->range.size);
    else if (!change(process, fact))
        touch = PMU_TOUCH_NO_MEMORY;
    if (touch == PMU_TOUCH_NO_MEMORY)
        pmu_process_fail_memory(process);
    /* Afterwards, so that the pages which a write brought in come before it. */
    if (touch != PMU_TOUCH_DENIED)
        pmu_process_journal(process, fact);
    return !touch;
}

void pmu_process_journal(struct pmu_process *process, const struct pmu_fact *fact)
{
    if (process->journal.write)
        process->journal.write(process->journal.context, fact);
}

void pmu_process_mark(struct pmu_process *process, enum pmu_fact_kind kind)
{
    if (process->journal.write)
        pmu_process_journal(process, PMU_FACT(kind, NULL, 0, pmu_cpu_steps(process->cpu),
                                              pmu_process_digest(process)));
}

void pmu_process_mark_fault(struct pmu_process *process, const struct pmu_exit *exit,
                            enum pmu_touch touch)
{
    uint8_t byte;

    /* A replay loses no page, so to it this is a signal, with the page brought in by a write. */
    pmu_process_mark(process, touch == PMU_TOUCH_LOST ? PMU_FACT_INTERRUPT : PMU_FACT_EXCEPTION);
    if (touch == PMU_TOUCH_LOST && pmu_cpu_copy(process->cpu, exit->address, &byte, 1, false))
        pmu_process_journal(process, PMU_FACT(PMU_FACT_WRITE, &byte, 1, exit->address));
}

/* FNV-1a over little-endian words, folded to 32 bits. Recordings hold it, so it cannot change. */
uint64_t pmu_process_digest(struct pmu_process *process)
{
    const struct pmu_abi *abi = process->shape.abi;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (unsigned i = 0; i < abi->digest_count; i++) {
        uint64_t value = pmu_cpu_get(process->cpu, abi->registers[i]);

        for (unsigned bit = 0; bit < 64; bit += 8)
            hash = (hash ^ pmu_bits(value, bit, 8)) * UINT64_C(0x100000001b3);
    }
    return (uint32_t)(hash ^ hash >> 32);
}
