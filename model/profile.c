/* The public accessors of a profile. The list of all profiles is in model/parts/. */
#include "model/profile.h"

const char *pmu_profile_name(const struct pmu_profile *profile)
{
    return profile->name;
}

const char *pmu_profile_title(const struct pmu_profile *profile)
{
    return profile->title;
}

const char *pmu_profile_pmu(const struct pmu_profile *profile)
{
    return profile->units[0]->name;
}

enum pmu_arch pmu_profile_arch(const struct pmu_profile *profile)
{
    return profile->arch;
}

const struct pmu_geometry *pmu_profile_geometry(const struct pmu_profile *profile)
{
    return &profile->geometry;
}

const struct pmu_profile *pmu_profile_of_core(const struct pmu_profile *profile, unsigned index,
                                              unsigned cores)
{
    return profile->e_core && index >= (cores + 1) / 2 ? profile->e_core : profile;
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
