/*
 * AMD's instruction-based sampling (IBS). A hidden counter wraps when the period has passed; the
 * instruction that is retiring then is described in the IBS registers, and an interrupt follows.
 * Only ops are sampled: the registers for sampling fetches exist, but give no samples.
 */
#include "model/x86/amd/amd.h"

#define FETCH_CTL UINT32_C(0xc0011030)
#define OP_CTL UINT32_C(0xc0011033)

enum {
    CONTROL = PMU_AMD_STORED_IBS,
    RIP,
    DATA,
    DATA2,
    DATA3,
    LINEAR,
    PHYSICAL,
    TARGET,
    FETCH_CONTROL,
};

enum { PERIOD_SHIFT = 4, RANDOM_BITS = 7, HIDDEN_BITS = 32, FETCH_ENABLE_BIT = 48 };
enum { SOURCE_L3_OR_NEIGHBOUR = 1, SOURCE_DRAM = 3, SOURCE_IO = 7 };

enum { MAX_CNT, L3_MISS_ONLY, ENABLE, VALID, COUNT_OPS, CUR_CNT };
static const struct pmu_field control_fields[] = {
    [MAX_CNT] = PMU_SPLIT("max_cnt", 0, 16, 20, 7, "the period, divided by 16"),
    [L3_MISS_ONLY] = PMU_FLAG("l3_miss_only", 16, "discard samples that did not miss L3"),
    [ENABLE] = PMU_FLAG("en", 17, "enable sampling"),
    [VALID] = PMU_FLAG("val", 18, "a sample is ready; there is no other until this is cleared"),
    [COUNT_OPS] = PMU_FLAG("cnt_ctl", 19, "the period counts ops, not cycles"),
    [CUR_CNT] = PMU_FIELD("cur_cnt", 32, 27, "how much of the period has passed"),
};

enum { COMPLETE_TO_RETIRE, TAG_TO_RETIRE, RETURN, TAKEN, MISPREDICTED, BRANCH };
static const struct pmu_field data_fields[] = {
    [COMPLETE_TO_RETIRE] = PMU_FIELD("comp_to_ret", 0, 16, "cycles from completion to retirement"),
    [TAG_TO_RETIRE] = PMU_FIELD("tag_to_ret", 16, 16, "cycles from tagging to retirement"),
    [RETURN] = PMU_FLAG("return", 34, "it was a return"),
    [TAKEN] = PMU_FLAG("taken", 35, "the branch was taken"),
    [MISPREDICTED] = PMU_FLAG("mispredict", 36, "the branch was mispredicted"),
    [BRANCH] = PMU_FLAG("branch", 37, "it was a branch"),
    PMU_FLAG("rip_invalid", 38, "IBS_OP_RIP is not to be trusted; never set by the model"),
};

static const struct pmu_field data2_fields[] = {
    PMU_SPLIT("data_src", 0, 3, 6, 2,
              "for a load that missed L2: 1 L3 or a neighbour, 3 DRAM, 7 I/O"),
};

enum {
    LOAD,
    STORE,
    L1_TLB_MISS,
    L2_TLB_MISS,
    HIT_2M,
    HIT_1G,
    L1_MISS,
    MISALIGNED,
    UNCACHED,
    LOCKED,
    LINEAR_VALID,
    PHYSICAL_VALID,
    L2_MISS,
    PREFETCH,
    WIDTH,
    LATENCY,
    DATA3_FIELDS,
};

static const struct pmu_field data3_fields[DATA3_FIELDS] = {
    [LOAD] = PMU_FLAG("load", 0, "it loaded"),
    [STORE] = PMU_FLAG("store", 1, "it stored"),
    [L1_TLB_MISS] = PMU_FLAG("l1_tlb_miss", 2, "it missed the L1 DTLB"),
    [L2_TLB_MISS] = PMU_FLAG("l2_tlb_miss", 3, "it missed the L2 DTLB"),
    [HIT_2M] = PMU_FLAG("page_2m", 4, "the page has 2M"),
    [HIT_1G] = PMU_FLAG("page_1g", 5, "the page has 1G"),
    [L1_MISS] = PMU_FLAG("dc_miss", 7, "it missed L1D"),
    [MISALIGNED] = PMU_FLAG("misaligned", 8, "it crossed a line"),
    [UNCACHED] = PMU_FLAG("uncached", 14, "it passed the caches by"),
    [LOCKED] = PMU_FLAG("locked", 15, "it was locked"),
    [LINEAR_VALID] = PMU_FLAG("lin_valid", 17, "IBS_DC_LINADDR is valid"),
    [PHYSICAL_VALID] = PMU_FLAG("phys_valid", 18, "IBS_DC_PHYSADDR is valid"),
    [L2_MISS] = PMU_FLAG("l2_miss", 20, "it missed L2"),
    [PREFETCH] = PMU_FLAG("sw_pf", 21, "it was a software prefetch"),
    [WIDTH] = PMU_FIELD("width", 22, 4, "1 + log2 of the bytes accessed"),
    [LATENCY] = PMU_FIELD("miss_lat", 32, 16, "the cycles that a load's L1D miss took"),
};

static uint64_t control(const struct pmu_core *core, unsigned field)
{
    return pmu_field_get(&control_fields[field], core->registers[CONTROL]);
}

static uint64_t period(const struct pmu_core *core)
{
    return control(core, MAX_CNT) << PERIOD_SHIFT;
}

/* Makes the hidden counter wrap when the rest of the period has passed. */
static void restart(struct pmu_core *core, uint64_t passed)
{
    pmu_field_set(&control_fields[CUR_CNT], passed, &core->registers[CONTROL], NULL);
    pmu_counter_write(core, PMU_AMD_IBS_COUNTER(core->profile),
                      passed < period(core) ? passed - period(core) : UINT64_MAX);
}

void pmu_amd_describe_ibs(const struct pmu_core *core, struct pmu_setup *setup)
{
    setup->code = control(core, COUNT_OPS) ? PMU_AMD_OPS : PMU_AMD_CYCLES;
    setup->address = setup->select_address = OP_CTL;
    setup->width = HIDDEN_BITS;
    setup->enabled = control(core, ENABLE) && period(core);
    setup->frozen = control(core, VALID);
    setup->allowed = setup->user = setup->kernel = setup->interrupts = true;
}

static uint64_t read_control(const struct pmu_core *core, unsigned index)
{
    uint64_t value = core->registers[CONTROL];
    uint64_t left =
        PMU_BIT(HIDDEN_BITS) - pmu_counter_read(core, PMU_AMD_IBS_COUNTER(core->profile));

    (void)index;
    if (core->counters[PMU_AMD_IBS_COUNTER(core->profile)].running && left <= period(core))
        pmu_field_set(&control_fields[CUR_CNT], period(core) - left, &value, NULL);
    return value;
}

static void write_control(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    core->registers[CONTROL] = value;
    restart(core, control(core, CUR_CNT));
}

static void describe_access(struct pmu_core *core, const struct pmu_retired *step,
                            const struct pmu_retired_access *access)
{
    bool loads = access->kind != PMU_ACCESS_STORE, missed = access->source != PMU_SOURCE_L1;
    unsigned line = core->geometry->line_bytes;
    const uint64_t values[DATA3_FIELDS] = {
        [LOAD] = loads,
        [STORE] = access->kind == PMU_ACCESS_STORE || access->kind == PMU_ACCESS_MODIFY,
        [L1_TLB_MISS] = access->tlb_miss,
        [L2_TLB_MISS] = access->walked,
        [HIT_2M] = access->page_shift == 21,
        [HIT_1G] = access->page_shift == 30,
        [L1_MISS] = missed,
        [MISALIGNED] = access->va % line + access->size > line,
        [UNCACHED] = access->uncached,
        [LOCKED] = step->locked,
        [LINEAR_VALID] = true,
        [PHYSICAL_VALID] = true,
        [L2_MISS] = access->source > PMU_SOURCE_L2,
        [PREFETCH] = access->kind == PMU_ACCESS_PREFETCH,
        [WIDTH] = access->size ? 32 - (unsigned)__builtin_clz(access->size) : 0,
        [LATENCY] = loads && missed ? access->latency : 0,
    };

    for (unsigned i = 0; i < DATA3_FIELDS; i++)
        core->registers[DATA3] |= pmu_field_put(&data3_fields[i], values[i]);
    if (loads && values[L2_MISS])
        core->registers[DATA2] = access->uncached                      ? SOURCE_IO
                                 : access->source == PMU_SOURCE_MEMORY ? SOURCE_DRAM
                                                                       : SOURCE_L3_OR_NEIGHBOUR;
    core->registers[DATA] += pmu_field_put(&data_fields[TAG_TO_RETIRE],
                                           loads ? pmu_min(access->latency, UINT16_MAX - 2) : 0);
    core->registers[LINEAR] = access->va;
    core->registers[PHYSICAL] = access->pa;
}

static void describe_op(struct pmu_core *core, const struct pmu_retired *step)
{
    core->registers[RIP] = step->pc;
    core->registers[DATA] = pmu_field_put(&data_fields[COMPLETE_TO_RETIRE], 1) |
                            pmu_field_put(&data_fields[TAG_TO_RETIRE], 2) |
                            pmu_field_put(&data_fields[RETURN], step->branch == PMU_BRANCH_RETURN) |
                            pmu_field_put(&data_fields[TAKEN], step->taken) |
                            pmu_field_put(&data_fields[MISPREDICTED], step->mispredicted) |
                            pmu_field_put(&data_fields[BRANCH], step->branch != PMU_BRANCH_NONE);
    core->registers[TARGET] = step->taken ? step->target : 0;
    core->registers[DATA2] = core->registers[DATA3] = 0;
    if (step->access_count)
        describe_access(core, step, step->accesses);
}

void pmu_amd_sample(struct pmu_core *core, const struct pmu_retired *step)
{
    if (!step) {
        restart(core, period(core));
        return;
    }

    /* The next period starts at a random count, so that it does not lock on to a loop. */
    restart(core, pmu_random(&core->random) & PMU_MASK(RANDOM_BITS));
    if (control(core, L3_MISS_ONLY) &&
        !(step->access_count && step->accesses[0].source == PMU_SOURCE_MEMORY))
        return;
    describe_op(core, step);
    core->registers[CONTROL] |= pmu_field_mask(&control_fields[VALID]);
    pmu_core_notify(core, step, &(struct pmu_notice){.kind = PMU_NOTICE_RECORD, .address = OP_CTL});
    pmu_core_request(core, PMU_INTERRUPT_IBS, 0);
}

static const struct pmu_field fetch_fields[] = {
    PMU_FIELD("max_cnt", 0, 16, "the period, divided by 16"),
    PMU_FIELD("cur_cnt", 16, 16, "how much of the period has passed, divided by 16"),
    PMU_FLAG("en", FETCH_ENABLE_BIT, "enable sampling"),
    PMU_FLAG("val", 49, "a sample is ready"),
    PMU_FLAG("rand_en", 57, "vary the period"),
    PMU_FLAG("l3_miss_only", 59, "discard samples that did not miss L3"),
};

static void write_fetch_control(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    core->registers[FETCH_CONTROL] = value;
    if (value >> FETCH_ENABLE_BIT & 1)
        pmu_core_unmodelled(core, FETCH_CTL, value,
                            "IBS fetch sampling is not modelled, so it gives no samples");
}

static const struct pmu_field ibs_control_fields[] = {
    PMU_FIXED("lvt_offset", 0, 4, "the extended LVT entry that IBS interrupts through"),
    PMU_FIXED("lvt_valid", 8, 1, "firmware has chosen that entry"),
};

#define SAMPLED(where) .storage = (where), .live = PMU_ALL_BITS

static const struct pmu_row rows[] = {
    {"IBS_FETCH_CTL", NULL, FETCH_CTL, .storage = FETCH_CONTROL, PMU_FIELDS(fetch_fields),
     .write = write_fetch_control, .doc = "Controls fetch sampling (not modelled)"},
    {"IBS_FETCH_LINADDR", NULL, 0xc0011031, .doc = "A sampled fetch's address (not modelled)"},
    {"IBS_FETCH_PHYSADDR", NULL, 0xc0011032, .doc = "Its physical address (not modelled)"},
    {"IBS_OP_CTL", NULL, OP_CTL, .storage = CONTROL, PMU_FIELDS(control_fields),
     .read = read_control, .write = write_control, .live = PMU_MASK(27) << 32 | 1 << 18,
     .doc = "Controls op sampling"},
    {"IBS_OP_RIP", NULL, 0xc0011034, SAMPLED(RIP), .doc = "The sampled instruction's address"},
    {"IBS_OP_DATA", NULL, 0xc0011035, SAMPLED(DATA), PMU_FIELDS(data_fields),
     .doc = "Its timing, and its outcome if it was a branch"},
    {"IBS_OP_DATA2", NULL, 0xc0011036, SAMPLED(DATA2), PMU_FIELDS(data2_fields),
     .doc = "Where its data came from"},
    {"IBS_OP_DATA3", NULL, 0xc0011037, SAMPLED(DATA3), PMU_FIELDS(data3_fields),
     .doc = "What happened to its first access"},
    {"IBS_DC_LINADDR", "IBSDCLINAD", 0xc0011038, SAMPLED(LINEAR), .doc = "That access's address"},
    {"IBS_DC_PHYSADDR", "IBSDCPHYSAD", 0xc0011039, SAMPLED(PHYSICAL),
     .doc = "Its physical address"},
    {"IBS_CTL", NULL, 0xc001103a, PMU_FIELDS(ibs_control_fields), .reset = 0x100,
     .doc = "How IBS interrupts"},
    {"IBS_BR_TARGET", NULL, 0xc001103b, SAMPLED(TARGET), .doc = "The sampled branch's target"},
    {"IC_IBS_EXTD_CTL", NULL, 0xc001103c, .doc = "A sampled fetch's ITLB latency (not modelled)"},
};

void pmu_amd_add_ibs(struct pmu_x86_builder *builder)
{
    PMU_ADD_TABLE(builder, rows, PMU_GROUP_PRECISE, "events/amd/ibs.c, include/asm/amd-ibs.h");
}
