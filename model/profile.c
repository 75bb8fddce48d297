#include "model/profile.h"

#include <strings.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/arm64/cortex_a76.h"
#include "model/ppc/mpc885.h"
#include "model/sparc64/ultrasparc.h"
#include "model/x86/broadwell.h"
#include "model/x86/zen4.h"

/* The first of each architecture is its default. */
static const struct pmu_profile *const profiles[] = {
    &pmu_zen4, &pmu_broadwell, &pmu_cortex_a76, &pmu_ultrasparc, &pmu_mpc885,
};

const struct pmu_profile *pmu_profile_get(size_t index)
{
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

    for (size_t i = 0; i < PMU_COUNT(profiles); i++) {
        if (is_called(profiles[i], name)) {
            *profile = profiles[i];
            return PMU_OK;
        }
        pmu_suggestion_offer(&near, profiles[i]->name);
    }
    return pmu_fail(error, PMU_ERR_INPUT, "no CPU named \"%s\"%s", name,
                    near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list cpus'");
}

const struct pmu_profile *pmu_profile_default(enum pmu_arch arch)
{
    for (size_t i = 0; i < PMU_COUNT(profiles); i++)
        if (profiles[i]->arch == arch)
            return profiles[i];
    return NULL;
}

const char *pmu_profile_name(const struct pmu_profile *profile)
{
    return profile->name;
}

const char *pmu_profile_title(const struct pmu_profile *profile)
{
    return profile->title;
}

enum pmu_arch pmu_profile_arch(const struct pmu_profile *profile)
{
    return profile->arch;
}

const struct pmu_geometry *pmu_profile_geometry(const struct pmu_profile *profile)
{
    return &profile->geometry;
}

uint64_t pmu_profile_base_hz(const struct pmu_profile *profile)
{
    return profile->base_hz;
}

unsigned pmu_profile_bus_ratio(const struct pmu_profile *profile)
{
    return (profile->base_hz + profile->bus_hz / 2) / profile->bus_hz;
}

unsigned pmu_profile_pa_bits(const struct pmu_profile *profile)
{
    return profile->pa_bits;
}

bool pmu_profile_has(const struct pmu_profile *profile, enum pmu_trait trait)
{
    return profile->traits & trait;
}
