#include "cli/model.h"

#include <pmuemu/text.h>

enum { MAX_SKID = 1000000 };

static enum pmu_status set_skid(void *field, const char *text, struct pmu_error *error)
{
    uint64_t skid;
    enum pmu_status status = pmu_parse_number(text, &skid, error);

    if (status)
        return status;
    if (skid > MAX_SKID)
        return option_refuse(error, "the most is %d", MAX_SKID);
    *(int *)field = (int)skid;
    return PMU_OK;
}

#define FIELD(name) offsetof(struct model_options, name)

const struct option_row model_option_rows[] = {
    {"cpu", 0, "NAME", "the part to model, from 'pmuemu list cpus' (default for x86: zen4)",
     option_text, FIELD(cpu)},
    {"skid", 0, "N",
     "instructions between an overflow and its interrupt; 0 is exact (default: the part's)",
     set_skid, FIELD(skid)},
    {"no-prefetch", 0, NULL, "turn the hardware prefetchers off", option_flag, FIELD(no_prefetch)},
    {0},
};

enum pmu_status model_configure(struct model_run *run, const struct model_options *options,
                                struct pmu_error *error)
{
    *run = (struct model_run){.options = options, .config = PMU_CONFIG_INIT};
    run->config.skid = options->skid;
    run->config.no_prefetch = options->no_prefetch;
    return options->cpu ? pmu_profile_find(options->cpu, &run->config.profile, error) : PMU_OK;
}

enum pmu_status model_attach(struct model_run *run, const struct model_target *target,
                             struct pmu_error *error)
{
    (void)error;
    run->target = *target;
    return PMU_OK;
}

enum pmu_status model_finish(struct model_run *run, struct pmu_error *error)
{
    (void)error;
    run->target = (struct model_target){0};
    return PMU_OK;
}
