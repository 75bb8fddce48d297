/*
 * perf's generic events, which have the same names on every CPU: hardware, cache and software
 * events. Each table is in the order of the numbers in perf_event_attr.config.
 */
#include <string.h>

#include "model/profile.h"

struct common_event {
    const char *name, *alias, *doc;
    uint8_t signal;
};

static const struct common_event hardware_events[] = {
    {"cycles", "cpu-cycles", "core cycles, which follow the clock and stop in a halt", 0},
    {"instructions", NULL, "retired instructions", 0},
    {"cache-references", NULL, "requests to the last cache that the core's events see", 0},
    {"cache-misses", NULL, "those of the cache references that miss", 0},
    {"branches", "branch-instructions", "retired branches, taken or not", 0},
    {"branch-misses", NULL, "retired branches that were mispredicted", 0},
    {"bus-cycles", NULL, "cycles of the bus clock while the core is not halted", 0},
    {"stalled-cycles-frontend", "idle-cycles-frontend", "cycles spent waiting for instructions", 0},
    {"stalled-cycles-backend", "idle-cycles-backend", "cycles spent waiting for results", 0},
    {"ref-cycles", NULL, "cycles at the base frequency while the core is not halted", 0},
};

static const struct common_event software_events[] = {
    {"cpu-clock", NULL, "the model's time while the core is not halted", PMU_SIG_REFERENCE_CYCLES},
    {"task-clock", NULL, "the same, since only the program's tasks run", PMU_SIG_REFERENCE_CYCLES},
    {"page-faults", "faults", "page faults", PMU_SIG_PAGE_FAULTS},
    {"context-switches", "cs", "times that a task left its core", PMU_SIG_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", "moves of a task to another core", PMU_SIG_MIGRATIONS},
    {"minor-faults", NULL, "page faults, since none waits for a disk", PMU_SIG_PAGE_FAULTS},
    {"major-faults", NULL, "always 0: no page fault waits for a disk", 0},
    {"alignment-faults", NULL, "always 0: no kernel repairs an access", 0},
    {"emulation-faults", NULL, "always 0: no kernel emulates an instruction", 0},
    {"duration_time", NULL, "the model's time, halted or not", PMU_SIG_TIME},
    /* pmuemu's own, for top-down analysis on any part. */
    {"model.retiring_slots", NULL, "issue slots whose micro-ops retired", PMU_SIG_UOPS},
    {"model.microcode_slots", NULL, "those that microcode filled", PMU_SIG_MICROCODE_UOPS},
    {"model.recovery_slots", NULL, "issue slots lost to mispredictions", PMU_SIG_RECOVERY_SLOTS},
    {"model.fetch_slots", NULL, "issue slots that the front end left empty", PMU_SIG_FETCH_SLOTS},
    {"model.fetch_stall_cycles", NULL, "whole cycles of those", PMU_SIG_FETCH_STALL_CYCLES},
    {"model.backend_slots", NULL, "issue slots that the back end refused", PMU_SIG_BACKEND_SLOTS},
    {"model.memory_slots", NULL, "those in which it waited for memory", PMU_SIG_MEMORY_SLOTS},
};

/* Here an alias is a list, with spaces between its words. */
static const struct common_event caches[] = {
    {"L1-dcache", "L1-dcache l1-d l1d L1-data", "the L1 data cache", 0},
    {"L1-icache", "L1-icache l1-i l1i L1-instruction", "the L1 instruction cache", 0},
    {"LLC", "LLC L2", "the last-level cache", 0},
    {"dTLB", "dTLB d-tlb Data-TLB", "the data TLB", 0},
    {"iTLB", "iTLB i-tlb Instruction-TLB", "the instruction TLB", 0},
    {"branch", "branch branches bpu btb bpc", "the branch predictor", 0},
    {"node", "node", "the memory of this node", 0},
};

static const char *const cache_operations[] = {"-loads",        "-load-misses", "-stores",
                                               "-store-misses", "-prefetches",  "-prefetch-misses"};

enum { FIRST_CACHE = PMU_COUNT(hardware_events), OPERATIONS = PMU_COUNT(cache_operations) };
enum { FIRST_SOFTWARE = FIRST_CACHE + PMU_COUNT(caches) * OPERATIONS };

bool pmu_generic_event_get(const struct pmu_profile *profile, size_t index,
                           struct pmu_named_event *event)
{
    size_t cache = (index - FIRST_CACHE) / OPERATIONS, kind = (index - FIRST_CACHE) % OPERATIONS;
    const struct common_event *row;

    if (index >= FIRST_SOFTWARE + PMU_COUNT(software_events))
        return false;
    *event = (struct pmu_named_event){.unit = index < FIRST_SOFTWARE ? profile->units[0] : NULL};
    if (index < FIRST_CACHE) {
        row = &hardware_events[index];
        event->type = PMU_EVENT_HARDWARE;
        event->config = index;
        event->code = profile->generics->hardware[index];
    } else if (index < FIRST_SOFTWARE) {
        row = &caches[cache];
        event->type = PMU_EVENT_CACHE;
        event->config = cache | kind / 2 << 8 | kind % 2 << 16;
        event->code = profile->generics->caches[cache][kind];
        event->filter = profile->generics->cache_filters[cache][kind];
    } else {
        row = &software_events[index - FIRST_SOFTWARE];
        event->type = PMU_EVENT_SOFTWARE;
        event->config = pmu_min(index - FIRST_SOFTWARE, PERF_COUNT_SW_DUMMY);
    }
    stpcpy(stpcpy(event->name, row->name),
           event->type == PMU_EVENT_CACHE ? cache_operations[kind] : "");
    event->alias = event->type != PMU_EVENT_CACHE ? row->alias : NULL;
    event->doc = row->doc;
    event->signal = row->signal;
    event->has_code = event->code;
    return true;
}

/* If `text` starts with one of the words, moves it past that and the dash after it. */
static bool skip_word(const char **text, const char *words)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + !!words[length]) {
        if (strncasecmp(*text, words, length) != 0)
            continue;

        const char *end = *text + length;
        if (!*end || (*end == '-' && end[1])) {
            *text = end + !!*end;
            return true;
        }
    }
    return false;
}

/* The place of the list whose word `text` starts with, or -1. */
static int skip_any(const char **text, const char *const *lists)
{
    for (int i = 0; lists[i]; i++)
        if (skip_word(text, lists[i]))
            return i;
    return -1;
}

bool pmu_cache_event_parse(const struct pmu_profile *profile, const char *name,
                           struct pmu_named_event *event)
{
    static const char *const operations[] = {
        "load loads read", "store stores write",
        "prefetch prefetches speculative-read speculative-load", NULL};
    static const char *const results[] = {"refs reference ops access", "misses miss", NULL};
    size_t cache = 0;

    while (cache < PMU_COUNT(caches) && !skip_word(&name, caches[cache].alias))
        cache++;

    /* These come in either order. Left out, they mean loads, whether they hit or miss. */
    int operation = skip_any(&name, operations), result = skip_any(&name, results);
    if (operation < 0)
        operation = skip_any(&name, operations);

    size_t kind = (operation > 0 ? 2 * operation : 0) + (result > 0);
    return cache < PMU_COUNT(caches) && !*name &&
           pmu_generic_event_get(profile, FIRST_CACHE + cache * OPERATIONS + kind, event);
}

/* A cache event's config, folded into the 16 bits of a rule's event. */
#define FOLD(cache, operation, misses) (0x1000 | (cache) << 8 | (operation) << 4 | (misses))
#define CACHE(cache, operation, misses) \
    FOLD(PERF_COUNT_HW_CACHE_##cache, PERF_COUNT_HW_CACHE_OP_##operation, misses)

/* What generic events count in the model, on a part where Linux gives few of them a code. */
static const struct pmu_rule rules[] = {
    {PERF_COUNT_HW_CACHE_REFERENCES, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_LOADS)},
    {PERF_COUNT_HW_CACHE_MISSES, PMU_ANY_UMASK, PMU_LINES(PMU_FOR_LOADS, PMU_PAST_L1)},
    {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PMU_ANY_UMASK,
     PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_ANY_OUTCOME)},
    {PERF_COUNT_HW_BRANCH_MISSES, PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)},
    {PERF_COUNT_HW_REF_CPU_CYCLES, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_REFERENCE_CYCLES)},
    {CACHE(L1D, READ, 0), PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_LOADS)},
    {CACHE(L1D, READ, 1), PMU_ANY_UMASK, PMU_LINES(PMU_FOR_LOADS, PMU_PAST_L1)},
    {CACHE(L1D, WRITE, 0), PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_STORES)},
    {CACHE(L1D, WRITE, 1), PMU_ANY_UMASK, PMU_LINES(PMU_FOR_STORES, PMU_PAST_L1)},
    {CACHE(L1I, READ, 0), PMU_ANY_UMASK, PMU_FETCHES(PMU_ANY_PAGES)},
    {CACHE(L1I, READ, 1), PMU_ANY_UMASK, PMU_LINES(PMU_FOR_FETCHES, PMU_PAST_L1)},
    {CACHE(DTLB, READ, 0), PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_LOADS)},
    {CACHE(DTLB, WRITE, 0), PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_STORES)},
    {CACHE(DTLB, WRITE, 1), PMU_ANY_UMASK, PMU_TLB_MISSES(PMU_STORE_WALKS, PMU_ANY_PAGES)},
    {CACHE(ITLB, READ, 0), PMU_ANY_UMASK, PMU_FETCHES(PMU_ANY_PAGES)},
    {CACHE(BPU, READ, 0), PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_ANY_OUTCOME)},
    {CACHE(BPU, READ, 1), PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)},
};

bool pmu_unmapped_event_compile(const struct pmu_named_event *event, struct pmu_formula *formula)
{
    static const struct pmu_field fields[] = {{.name = "event", .width = 16}};
    static const struct pmu_event_unit unit = {PMU_FIELDS(fields), PMU_RULES(rules)};
    uint64_t config = event->config;

    if (event->type == PMU_EVENT_CACHE)
        config = FOLD(pmu_bits(config, 0, 8), pmu_bits(config, 8, 8), config >> 16);
    return pmu_event_compile(&unit, config, 0, formula);
}
