/* What perf's generic events mean in the model, for a part on which Linux maps few of them. */
#include "model/event_table.h"

enum { BRANCHES = 4, BRANCH_MISSES, REFERENCE_CYCLES = 9, CACHE_REFERENCES = 2, CACHE_MISSES };
enum { L1D, L1I, DTLB = 3, ITLB, PREDICTOR };
enum { READ, WRITE };

/* perf_event_attr.config of a cache event, folded into a rule's 16 bits. */
#define CACHE(cache, operation, misses) (0x1000 | (cache) << 8 | (operation) << 4 | (misses))

static const struct pmu_rule rules[] = {
    {CACHE_REFERENCES, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_LOADS)},
    {CACHE_MISSES, PMU_ANY_UMASK, PMU_LINES(PMU_FOR_LOADS, PMU_PAST_L1)},
    {BRANCHES, PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_ANY_OUTCOME)},
    {BRANCH_MISSES, PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)},
    {REFERENCE_CYCLES, PMU_ANY_UMASK, PMU_SIGNAL(PMU_SIG_REFERENCE_CYCLES)},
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
    {CACHE(PREDICTOR, READ, 0), PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_ANY_OUTCOME)},
    {CACHE(PREDICTOR, READ, 1), PMU_ANY_UMASK, PMU_BRANCHES(PMU_NEAR_BRANCHES, PMU_MISPREDICTED)},
};

bool pmu_unmapped_event_compile(const struct pmu_named_event *event, struct pmu_formula *formula)
{
    static const struct pmu_field fields[] = {{.name = "event", .width = 16}};
    static const struct pmu_event_unit unit = {
        .fields = fields, .field_count = 1, PMU_RULES(rules)};
    uint64_t config = event->config;

    if (event->type == PMU_EVENT_CACHE)
        config = CACHE(pmu_bits(config, 0, 8), pmu_bits(config, 8, 8), config >> 16);
    return pmu_event_compile(&unit, config, 0, formula);
}
