/*
 * IBS's sampler of instruction fetches. A fetch is a lookup in L1I: one for each line that the code
 * enters, and one after each branch. The model fetches no wrong path, so every fetch completes.
 */
#include <string.h>

#include "model/x86/amd/ibs.h"

#define FETCH_CTL UINT32_C(0xc0011030)

enum { CONTROL = PMU_AMD_STORED_IBS_FETCH, LINEAR, PHYSICAL, EXTENDED };

enum {
    MAX_CNT,
    CUR_CNT,
    LATENCY,
    ENABLE,
    VALID,
    COMPLETE,
    L1_MISS,
    PHYSICAL_VALID,
    PAGE_SIZE,
    L1_TLB_MISS,
    L2_TLB_MISS,
    RANDOMISE,
    L2_MISS,
    L3_MISS_ONLY,
    OP_CACHE_MISS,
    L3_MISS,
    CONTROL_FIELDS,
};

static const struct pmu_field control_fields[CONTROL_FIELDS] = {
    [MAX_CNT] = PMU_FIELD("max_cnt", 0, 16, "the period in fetches, divided by 16"),
    [CUR_CNT] = PMU_FIELD("cur_cnt", 16, 16, "how much of the period has passed, divided by 16"),
    [LATENCY] = PMU_FIELD("latency", 32, 16, "the cycles that the sampled fetch took"),
    [ENABLE] = PMU_FLAG("en", 48, "enable sampling"),
    [VALID] = PMU_FLAG("val", 49, "a sample is ready; there is no other until this is cleared"),
    [COMPLETE] = PMU_FLAG("complete", 50, "the fetch was not abandoned"),
    [L1_MISS] = PMU_FLAG("ic_miss", 51, "it missed L1I"),
    [PHYSICAL_VALID] = PMU_FLAG("phys_valid", 52, "IBS_FETCH_PHYSADDR and page_size are valid"),
    [PAGE_SIZE] = PMU_FIELD("page_size", 53, 2, "0 4K, 1 2M, 2 1G"),
    [L1_TLB_MISS] = PMU_FLAG("l1_tlb_miss", 55, "it missed the L1 ITLB"),
    [L2_TLB_MISS] = PMU_FLAG("l2_tlb_miss", 56, "it missed the L2 ITLB"),
    [RANDOMISE] = PMU_FLAG("rand_en", 57, "start each period 0 to 15 fetches in, at random"),
    [L2_MISS] = PMU_FLAG("l2_miss", 58, "it missed L2"),
    [L3_MISS_ONLY] = PMU_FLAG("l3_miss_only", 59, "discard samples that did not miss L3"),
    [OP_CACHE_MISS] = PMU_FLAG("oc_miss", 60, "it missed the cache of decoded ops"),
    [L3_MISS] = PMU_FLAG("l3_miss", 61, "it missed L3"),
};

static uint64_t control(const struct pmu_core *core, unsigned field)
{
    return pmu_field_get(&control_fields[field], core->registers[CONTROL]);
}

static uint64_t period(const struct pmu_core *core)
{
    return control(core, MAX_CNT) << PMU_IBS_PERIOD_SHIFT;
}

static void restart(struct pmu_core *core, uint64_t passed)
{
    if (control(core, RANDOMISE))
        passed |= pmu_random(&core->random) & PMU_MASK(PMU_IBS_PERIOD_SHIFT);
    pmu_ibs_restart(core, PMU_AMD_IBS_FETCH_COUNTER(core->profile), period(core), passed);
}

void pmu_amd_describe_ibs_fetch(const struct pmu_core *core, struct pmu_setup *setup)
{
    pmu_ibs_describe(setup, FETCH_CTL);
    setup->code = PMU_AMD_FETCHES;
    setup->enabled = control(core, ENABLE) && period(core);
    setup->frozen = control(core, VALID);
}

static uint64_t read_control(const struct pmu_core *core, unsigned index)
{
    uint64_t value = core->registers[CONTROL];
    uint64_t passed = pmu_ibs_passed(core, PMU_AMD_IBS_FETCH_COUNTER(core->profile), period(core),
                                     control(core, CUR_CNT) << PMU_IBS_PERIOD_SHIFT);

    (void)index;
    pmu_field_set(&control_fields[CUR_CNT], passed >> PMU_IBS_PERIOD_SHIFT, &value, NULL);
    return value;
}

static void write_control(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    core->registers[CONTROL] = value;
    restart(core, control(core, CUR_CNT) << PMU_IBS_PERIOD_SHIFT);
}

static void describe_fetch(struct pmu_core *core, const struct pmu_retired *step)
{
    const struct pmu_retired_fetch *fetch = &step->fetch;
    bool extended = pmu_ibs_has(core, CPUID_IBS_ZEN4_EXTENSIONS);
    uint64_t into_line = step->pc > fetch->va ? step->pc - fetch->va : 0;
    const uint64_t values[CONTROL_FIELDS] = {
        [MAX_CNT] = control(core, MAX_CNT),
        [CUR_CNT] = control(core, MAX_CNT),
        [LATENCY] = core->geometry->l1i.latency + fetch->delay,
        [ENABLE] = true,
        [VALID] = true,
        [COMPLETE] = true,
        [L1_MISS] = fetch->source != PMU_SOURCE_L1,
        [PHYSICAL_VALID] = true,
        [PAGE_SIZE] = fetch->page_class + (fetch->page_class && pmu_amd(core)->ibs_has_16k_pages),
        [L1_TLB_MISS] = fetch->tlb_miss,
        [L2_TLB_MISS] = fetch->walked,
        [RANDOMISE] = control(core, RANDOMISE),
        [L2_MISS] = fetch->source > PMU_SOURCE_L2,
        [L3_MISS_ONLY] = control(core, L3_MISS_ONLY),
        [OP_CACHE_MISS] = extended && fetch->source != PMU_SOURCE_L1,
        [L3_MISS] = extended && fetch->source == PMU_SOURCE_MEMORY,
    };

    core->registers[CONTROL] = pmu_ibs_pack(control_fields, values, CONTROL_FIELDS);
    core->registers[LINEAR] = fetch->va + into_line;
    core->registers[PHYSICAL] = fetch->pa + into_line;
    core->registers[EXTENDED] =
        fetch->tlb_miss ? core->geometry->l2_tlb_latency + fetch->walk_latency : 0;
}

void pmu_amd_sample_fetch(struct pmu_core *core, const struct pmu_retired *step)
{
    if (!step) {
        restart(core, period(core));
    } else if (control(core, L3_MISS_ONLY) && step->fetch.source != PMU_SOURCE_MEMORY) {
        restart(core, 0);
    } else {
        describe_fetch(core, step);
        pmu_ibs_announce(core, step, FETCH_CTL);
    }
}

static const struct pmu_field extended_fields[] = {
    PMU_FIELD("itlb_refill_lat", 0, 16, "the cycles that a miss in the L1 ITLB took"),
};

void pmu_ibs_add_fetches(struct pmu_x86_builder *builder, uint32_t features)
{
    struct pmu_field fields[CONTROL_FIELDS];
    uint64_t settings = 0;

    memcpy(fields, control_fields, sizeof fields);
    if (!(features & CPUID_IBS_ZEN4_EXTENSIONS))
        fields[L3_MISS_ONLY].width = fields[OP_CACHE_MISS].width = fields[L3_MISS].width = 0;
    if (((const struct pmu_amd_part *)builder->profile.data)->ibs_has_16k_pages)
        fields[PAGE_SIZE].doc = "0 4K, 2 2M, 3 1G; 1 would be four pages joined into 16K";
    for (unsigned i = 0; i < CONTROL_FIELDS; i++)
        if (i == MAX_CNT || i == ENABLE || i == RANDOMISE || i == L3_MISS_ONLY)
            settings |= pmu_field_mask(&control_fields[i]);

    const struct pmu_row rows[] = {
        {"IBS_FETCH_CTL", NULL, FETCH_CTL, .storage = CONTROL, PMU_FIELDS(fields),
         .read = read_control, .write = write_control, .live = ~settings,
         .doc = "Controls fetch sampling, and describes the sampled fetch"},
        {"IBS_FETCH_LINADDR", "IBSFETCHLINAD", 0xc0011031, PMU_IBS_SAMPLED(LINEAR),
         .doc = "The first byte that it fetched"},
        {"IBS_FETCH_PHYSADDR", "IBSFETCHPHYSAD", 0xc0011032, PMU_IBS_SAMPLED(PHYSICAL),
         .doc = "That byte's physical address"},
        {"IC_IBS_EXTD_CTL", NULL, 0xc001103c, PMU_IBS_SAMPLED(EXTENDED),
         PMU_FIELDS(extended_fields), .doc = "More about the sampled fetch"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_PRECISE, PMU_IBS_SOURCE);
}
