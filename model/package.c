/* Builds a package of cores from a pmu_config, and saves and restores it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/config.h"
#include "base/error.h"
#include "model/core.h"

enum { MHZ = 1000000 };

static enum pmu_status check_config(const struct pmu_config *config,
                                    const struct pmu_profile *profile, struct pmu_error *error)
{
    for (unsigned bit = 1; bit; bit <<= 1)
        if (config->inject & bit && !pmu_profile_can_inject(profile, bit))
            return pmu_fail(error, PMU_ERR_INPUT, "%s cannot have the fault %s", profile->name,
                            pmu_injection_name(bit) ? pmu_injection_name(bit)
                                                    : "of an unknown bit");
    if (config->cores < 1 || config->cores > PMU_MAX_CORES)
        return pmu_fail(error, PMU_ERR_LIMIT, "a package has 1 to %d cores, not %u", PMU_MAX_CORES,
                        config->cores);
    if (config->skid > PMU_MAX_SKID)
        return pmu_fail(error, PMU_ERR_LIMIT, "a skid of %d is too long; the most is %d",
                        config->skid, PMU_MAX_SKID);
    if (config->mhz && profile->arch != PMU_ARCH_X86_64 && profile->arch != PMU_ARCH_ARM64)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED, "%s has only one base frequency",
                        profile->name);
    if (config->mhz && (config->mhz < PMU_MIN_MHZ || config->mhz > profile->base_hz / MHZ))
        return pmu_fail(error, PMU_ERR_LIMIT, "%s runs at %d to %" PRIu64 " MHz, not %u",
                        profile->name, PMU_MIN_MHZ, profile->base_hz / MHZ, config->mhz);
    return pmu_cpu_id_check(config->cpu_id, profile, error);
}

/* The base frequency stays a whole multiple of the bus's, which moves as little as that allows. */
static struct pmu_profile slow_down(struct pmu_profile profile, unsigned mhz)
{
    profile.base_hz = (uint64_t)mhz * MHZ;
    profile.bus_hz = profile.base_hz / pmu_max(pmu_profile_bus_ratio(&profile), 1);
    return profile;
}

static void set_profile(struct pmu_kind *kind, const struct pmu_profile *profile, unsigned mhz)
{
    if (mhz)
        kind->slowed = slow_down(*profile, mhz);
    kind->profile = mhz ? &kind->slowed : profile;
}

/* E-cores take from the P-cores what a package has only one of, and any cache that was resized. */
static enum pmu_status fit_e_core(struct pmu_geometry *own, const struct pmu_geometry *first,
                                  const struct pmu_config *config, struct pmu_error *error)
{
    struct pmu_resize resizes[PMU_PARTS];

    memcpy(resizes, config->resizes, sizeof resizes);
    resizes[PMU_PART_L1I].ways = first->l1i.ways;
    resizes[PMU_PART_L1D].ways = first->l1d.ways;
    resizes[PMU_PART_L2].ways = first->l2.ways;
    resizes[PMU_PART_L3] = (struct pmu_resize){true, first->l3.bytes, first->l3.ways};
    resizes[PMU_PART_LINE] = (struct pmu_resize){true, first->line_bytes, 0};
    own->l3_inclusive = first->l3_inclusive && first->l3.bytes;
    own->page_shift = first->page_shift;
    own->prefetch = first->prefetch;
    return pmu_geometry_resize(own, resizes, error);
}

static enum pmu_status make_kinds(struct pmu_kind kinds[2], const struct pmu_config *config,
                                  const struct pmu_profile *profile, struct pmu_error *error)
{
    set_profile(&kinds[0], profile, config->mhz);
    kinds[0].geometry = config->geometry ? *config->geometry : profile->geometry;
    kinds[0].geometry.prefetch &= !config->no_prefetch;

    enum pmu_status status = pmu_geometry_resize(&kinds[0].geometry, config->resizes, error);

    if (status || !profile->e_core || config->cores == 1)
        return status;
    set_profile(&kinds[1], profile->e_core, config->mhz);
    kinds[1].geometry = profile->e_core->geometry;
    return fit_e_core(&kinds[1].geometry, &kinds[0].geometry, config, error);
}

enum pmu_status pmu_package_new(const struct pmu_config *config, struct pmu_package **package,
                                struct pmu_error *error)
{
    struct pmu_config own = PMU_CONFIG_INIT;
    enum pmu_status status = pmu_config_adopt(&own, config, false, "PMU_CONFIG_INIT", error);

    if (status)
        return status;
    config = &own;

    const struct pmu_profile *profile = config->profile ? config->profile : pmu_profile_get(0);

    status = check_config(config, profile, error);
    if (status)
        return status;

    struct pmu_package *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    status = make_kinds(made->kinds, config, profile, error);
    if (status) {
        free(made);
        return status;
    }
    made->cpu_id = config->cpu_id;
    made->inject = config->inject;
    made->exact_only = config->exact_only;
    made->shared = pmu_shared_new(&made->kinds[0].geometry, config);
    while (made->shared && made->core_count < config->cores) {
        bool e_core = pmu_profile_of_core(profile, made->core_count, config->cores) != profile;

        made->cores[made->core_count] = pmu_core_new(made, &made->kinds[e_core], config);
        if (!made->cores[made->core_count])
            break;
        made->core_count++;
    }
    if (made->core_count < config->cores) {
        pmu_package_free(made);
        return pmu_fail_memory(error);
    }
    *package = made;
    return PMU_OK;
}

void pmu_package_free(struct pmu_package *package)
{
    if (!package)
        return;
    for (unsigned i = 0; i < package->core_count; i++)
        pmu_core_free(package->cores[i]);
    pmu_shared_free(package->shared);
    free(package);
}

struct pmu_core *pmu_package_core(struct pmu_package *package, unsigned index)
{
    return index < package->core_count ? package->cores[index] : NULL;
}

unsigned pmu_package_cores(const struct pmu_package *package)
{
    return package->core_count;
}

struct pmu_machine *pmu_package_machine(const struct pmu_package *package)
{
    return package->machine;
}

void pmu_package_set_machine(struct pmu_package *package, struct pmu_machine *machine)
{
    package->machine = machine;
}

bool pmu_package_injects(const struct pmu_package *package, enum pmu_injection injection)
{
    return package->inject & injection;
}

uint64_t pmu_package_total(const struct pmu_package *package, enum pmu_package_signal signal)
{
    const struct pmu_geometry *geometry = &package->kinds[0].geometry;
    uint64_t latest = 0;

    if (signal >= PMU_SIG_PAGE_FAULTS)
        return package->kernel_totals[signal - PMU_SIG_PAGE_FAULTS];
    if (signal == PMU_SIG_MEMORY_LATENCY)
        return pmu_shared_total(package->shared, PMU_SIG_MEMORY_READS) *
               (geometry->memory_latency - pmu_min(geometry->l3.latency, geometry->memory_latency));
    if (signal != PMU_SIG_TIME)
        return pmu_shared_total(package->shared, signal);
    for (unsigned i = 0; i < package->core_count; i++)
        latest = pmu_max(latest, pmu_core_time(package->cores[i]));
    return latest;
}

uint32_t pmu_package_read_imc(const struct pmu_package *package, uint32_t offset)
{
    const struct pmu_core *core = package->cores[package->running];

    return core->profile->read_imc(core, offset);
}

void pmu_package_write_imc(struct pmu_package *package, uint32_t offset, uint32_t value)
{
    struct pmu_core *core = package->cores[package->running];

    core->profile->write_imc(core, offset, value);
}

void pmu_package_count(struct pmu_package *package, enum pmu_package_signal signal)
{
    package->kernel_totals[signal - PMU_SIG_PAGE_FAULTS]++;
}

void pmu_package_count_page_fault(struct pmu_package *package)
{
    pmu_package_count(package, PMU_SIG_PAGE_FAULTS);
}

/* The part of an object that starts at its member `registers`. */
#define STATE_FROM_REGISTERS(state, type, object)                        \
    pmu_state_bytes(state, (char *)(object) + offsetof(type, registers), \
                    sizeof(type) - offsetof(type, registers))

void pmu_package_state(struct pmu_package *package, struct pmu_state *state)
{
    for (unsigned i = 0; state->restoring && i < package->core_count; i++)
        pmu_meters_pause(package->cores[i]);
    pmu_shared_state(package->shared, state);
    STATE_FROM_REGISTERS(state, struct pmu_package, package);
    for (unsigned i = 0; i < package->core_count; i++) {
        pmu_pipeline_state(package->cores[i]->pipeline, state);
        STATE_FROM_REGISTERS(state, struct pmu_core, package->cores[i]);
    }
    for (unsigned i = 0; state->restoring && !state->failed && i < package->core_count; i++)
        pmu_meters_resume(package->cores[i]);
}
