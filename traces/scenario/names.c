/* The table of the names that a scenario defines: labels, constants and variables. */
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "traces/scenario/scenario.h"

struct pmu_name {
    uint64_t constant, variable; /* apart, since earlier statements still point to `variable` */
    enum pmu_name_kind kind;
    UT_hash_handle hh;
    char text[];
};

static struct pmu_name *find(struct pmu_scenario *scenario, const char *text)
{
    struct pmu_name *name;

    HASH_FIND_STR(scenario->names, text, name);
    return name;
}

static struct pmu_name *find_or_add(struct pmu_scenario *scenario, const char *text)
{
    struct pmu_name *name = find(scenario, text);
    size_t length = strlen(text);

    if (name || !(name = pmu_scenario_allocate(scenario, sizeof *name + length + 1)))
        return name;
    memcpy(name->text, text, length + 1);
    HASH_ADD_KEYPTR(hh, scenario->names, name->text, length, name);
    return name->hh.tbl ? name : NULL;
}

uint64_t *pmu_names_declare(struct pmu_scenario *scenario, const char *name,
                            enum pmu_name_kind kind)
{
    struct pmu_name *found = find_or_add(scenario, name);

    if (!found)
        return NULL;
    found->kind = kind;
    return kind == PMU_NAME_VARIABLE ? &found->variable : &found->constant;
}

const uint64_t *pmu_names_find(struct pmu_scenario *scenario, const char *name,
                               enum pmu_name_kind *kind)
{
    const struct pmu_name *found = find(scenario, name);

    if (!found)
        return NULL;
    *kind = found->kind;
    return *kind == PMU_NAME_VARIABLE ? &found->variable : &found->constant;
}

void pmu_names_offer(const struct pmu_scenario *scenario, const struct pmu_completer *completer)
{
    for (const struct pmu_name *name = scenario->names; name; name = name->hh.next)
        completer->offer(completer->context, name->text);
}

void pmu_names_free(struct pmu_scenario *scenario)
{
    HASH_CLEAR(hh, scenario->names);
}
