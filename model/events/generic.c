/* The events that perf names alike on every CPU. Their numbers are those of perf_event_attr. */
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
    {"task-clock", NULL, "the same, since one task runs", PMU_SIG_REFERENCE_CYCLES},
    {"page-faults", "faults", "page faults", PMU_SIG_PAGE_FAULTS},
    {"context-switches", "cs", "always 0: one task runs", 0},
    {"cpu-migrations", "migrations", "always 0: a task stays on its core", 0},
    {"minor-faults", NULL, "page faults, since none waits for a disk", PMU_SIG_PAGE_FAULTS},
    {"major-faults", NULL, "always 0: no page fault waits for a disk", 0},
    {"alignment-faults", NULL, "always 0: no kernel repairs an access", 0},
    {"emulation-faults", NULL, "always 0: no kernel emulates an instruction", 0},
    {"duration_time", NULL, "the model's time, halted or not", PMU_SIG_TIME},
};

/* The alias is that of the cache's load misses. */
static const struct common_event caches[] = {
    {"L1-dcache", "L1-dcache-misses", "the L1 data cache", 0},
    {"L1-icache", "L1-icache-misses", "the L1 instruction cache", 0},
    {"LLC", "LLC-misses", "the last-level cache", 0},
    {"dTLB", "dTLB-misses", "the data TLB", 0},
    {"iTLB", "iTLB-misses", "the instruction TLB", 0},
    {"branch", NULL, "the branch predictor", 0},
    {"node", "node-misses", "the memory of this node", 0},
};

static const char *const cache_operations[][2] = {
    {"loads", "load-misses"},
    {"stores", "store-misses"},
    {"prefetches", "prefetch-misses"},
};

static void map_to_code(const struct pmu_profile *profile, struct pmu_named_event *event)
{
    event->unit = profile->units[0];
    for (const struct pmu_generic_event *generic = profile->generics; generic->name; generic++) {
        if (!strcmp(generic->name, event->name)) {
            event->code = generic->code;
            event->filter = generic->filter;
            event->has_code = true;
        }
    }
}

static bool visit_common(const struct pmu_profile *profile, enum pmu_event_type type,
                         pmu_event_visitor *visit, void *context)
{
    bool software = type == PMU_EVENT_SOFTWARE;
    const struct common_event *rows = software ? software_events : hardware_events;

    for (size_t i = 0; i < (software ? PMU_COUNT(software_events) : PMU_COUNT(hardware_events));
         i++) {
        struct pmu_named_event event = {.alias = rows[i].alias,
                                        .doc = rows[i].doc,
                                        .type = type,
                                        .config = i,
                                        .signal = rows[i].signal};

        stpcpy(event.name, rows[i].name);
        if (!software)
            map_to_code(profile, &event);
        if (visit(context, &event))
            return true;
    }
    return false;
}

static bool visit_caches(const struct pmu_profile *profile, pmu_event_visitor *visit, void *context)
{
    for (size_t cache = 0; cache < PMU_COUNT(caches); cache++) {
        for (size_t kind = 0; kind < PMU_COUNT(cache_operations) * 2; kind++) {
            size_t operation = kind / 2, misses = kind % 2;
            struct pmu_named_event event = {.alias = kind == 1 ? caches[cache].alias : NULL,
                                            .doc = caches[cache].doc,
                                            .type = PMU_EVENT_CACHE,
                                            .config = cache | operation << 8 | misses << 16};

            stpcpy(stpcpy(stpcpy(event.name, caches[cache].name), "-"),
                   cache_operations[operation][misses]);
            map_to_code(profile, &event);
            if (visit(context, &event))
                return true;
        }
    }
    return false;
}

bool pmu_generic_events_visit(const struct pmu_profile *profile, pmu_event_visitor *visit,
                              void *context)
{
    return visit_common(profile, PMU_EVENT_HARDWARE, visit, context) ||
           visit_caches(profile, visit, context) ||
           visit_common(profile, PMU_EVENT_SOFTWARE, visit, context);
}
