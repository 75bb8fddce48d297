#include "tests/model/invented.h"

#include <string.h>

#include "model/x86/x86.h"

const struct pmu_profile *invented_build(const struct pmu_profile *part, const char **refusal)
{
    static struct pmu_x86_builder builder;

    memset(&builder, 0, sizeof builder);

    const struct pmu_profile *profile = pmu_x86_build(part, &builder);

    if (refusal)
        *refusal = builder.refusal;
    else
        ck_assert_msg(profile, "%s", builder.refusal);
    return profile;
}

static bool count_interrupt(void *context, enum pmu_interrupt interrupt)
{
    (void)interrupt;
    ((struct part *)context)->interrupts++;
    return true;
}

void invented_open(struct part *part, const struct pmu_profile *profile, int skid)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_error error;

    *part = (struct part){.pc = PART_CODE, .horizon = 1};
    config.profile = profile;
    config.skid = skid;
    ck_assert_msg(!pmu_package_new(&config, &part->package, &error), "%s", error.message);
    part->core = pmu_package_core(part->package, 0);
    part->pipeline = pmu_core_pipeline(part->core);
    pmu_core_set_wire(part->core, &(struct pmu_wire){.context = part, .raise = count_interrupt});
}
