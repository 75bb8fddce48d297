/* Finds the profiles of the parts. Those of x86 parts are built, once, at the first lookup. */
#include "model/parts/parts.h"

#include <pthread.h>
#include <strings.h>

#include <pmuemu/text.h>

#include "base/error.h"

#define ADDRESS(name) &(name),
static const struct pmu_profile *const parts[] = {PMU_PARTS_LIST(ADDRESS)};

/* Only build_all() writes these. A part whose data is refused is not among the profiles. */
static struct pmu_x86_builder builders[PMU_COUNT(parts)];
static const struct pmu_profile *profiles[PMU_COUNT(parts)];

static void build_all(void)
{
    for (size_t i = 0, count = 0; i < PMU_COUNT(parts); i++) {
        profiles[count] = parts[i]->build ? pmu_x86_build(parts[i], &builders[i]) : parts[i];
        count += profiles[count] != NULL;
    }
    /* A part's data names the data of its E-cores, and its profile must name their profile. */
    for (size_t i = 0; i < PMU_COUNT(parts); i++)
        for (size_t k = 0; k < PMU_COUNT(parts); k++)
            if (parts[i]->e_core == parts[k])
                builders[i].profile.e_core = builders[k].refusal ? NULL : &builders[k].profile;
}

const struct pmu_profile *pmu_profile_get(size_t index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, build_all);
    return index < PMU_COUNT(profiles) ? profiles[index] : NULL;
}

static bool is_called(const struct pmu_profile *profile, const char *name)
{
    for (size_t i = 0; i < PMU_COUNT(profile->aliases) && profile->aliases[i]; i++)
        if (!strcasecmp(name, profile->aliases[i]))
            return true;
    return !strcasecmp(name, profile->name);
}

enum pmu_status pmu_profile_find(const char *name, const struct pmu_profile **profile,
                                 struct pmu_error *error)
{
    struct pmu_suggestion near = {.word = name};

    for (size_t i = 0; pmu_profile_get(i); i++) {
        if (is_called(profiles[i], name)) {
            *profile = profiles[i];
            return PMU_OK;
        }
        pmu_suggestion_offer(&near, profiles[i]->name);
    }
    for (size_t i = 0; i < PMU_COUNT(parts); i++)
        if (is_called(parts[i], name))
            return pmu_fail(error, PMU_ERR_UNSUPPORTED, "%s asks for what is not implemented: %s",
                            name, builders[i].refusal);
    return pmu_fail(error, PMU_ERR_INPUT, "no CPU named \"%s\"%s", name,
                    near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list cpus'");
}

const struct pmu_profile *pmu_profile_default(enum pmu_arch arch)
{
    for (size_t i = 0; pmu_profile_get(i); i++)
        if (profiles[i]->arch == arch)
            return profiles[i];
    return NULL;
}
