/* IBS's sampler of ops. It describes the instruction that retires as the period runs out. */
#include <string.h>

#include "model/x86/amd/ibs.h"

#define OP_CTL UINT32_C(0xc0011033)

enum { CONTROL = PMU_AMD_STORED_IBS_OP, RIP, DATA, DATA2, DATA3, LINEAR, PHYSICAL, TARGET };

enum { RANDOM_BITS = 7, LATENCY_STEP = 128 };
enum { SOURCE_OWN_COMPLEX = 1, SOURCE_OWN_NODE = 2, SOURCE_DRAM = 3, SOURCE_IO = 7 };

enum { MAX_CNT, L3_MISS_ONLY, ENABLE, VALID, COUNT_OPS, CUR_CNT, THRESHOLD, SLOW_LOADS_ONLY };
static const struct pmu_field control_fields[] = {
    [MAX_CNT] = PMU_SPLIT("max_cnt", 0, 16, 20, 7, "the period, divided by 16"),
    [L3_MISS_ONLY] = PMU_FLAG("l3_miss_only", 16, "discard samples that did not miss L3"),
    [ENABLE] = PMU_FLAG("en", 17, "enable sampling"),
    [VALID] = PMU_FLAG("val", 18, "a sample is ready; there is no other until this is cleared"),
    [COUNT_OPS] = PMU_FLAG("cnt_ctl", 19, "the period counts ops, not cycles"),
    [CUR_CNT] = PMU_FIELD("cur_cnt", 32, 27, "how much of the period has passed"),
    [THRESHOLD] = PMU_FIELD("ldlat_thrsh", 59, 4, "n stands for (n + 1) * 128 cycles"),
    [SLOW_LOADS_ONLY] = PMU_FLAG("ldlat_en", 63, "keep only loads whose miss_lat exceeds that"),
};

enum {
    COMPLETE_TO_RETIRE,
    TAG_TO_RETIRE,
    RETURN,
    TAKEN,
    MISPREDICTED,
    BRANCH,
    RIP_INVALID,
    FUSED,
    MICROCODE,
    DATA_FIELDS,
};

static const struct pmu_field data_fields[DATA_FIELDS] = {
    [COMPLETE_TO_RETIRE] = PMU_FIELD("comp_to_ret", 0, 16, "cycles from completion to retirement"),
    [TAG_TO_RETIRE] = PMU_FIELD("tag_to_ret", 16, 16, "cycles from dispatch to retirement"),
    [RETURN] = PMU_FLAG("return", 34, "it was a return"),
    [TAKEN] = PMU_FLAG("taken", 35, "the branch was taken"),
    [MISPREDICTED] = PMU_FLAG("mispredict", 36, "the branch was mispredicted"),
    [BRANCH] = PMU_FLAG("branch", 37, "it was a branch"),
    [RIP_INVALID] =
        PMU_FLAG("rip_invalid", 38, "IBS_OP_RIP is not to be trusted; never set by the model"),
    [FUSED] = PMU_FLAG("fused", 39, "the branch shared its op with a comparison"),
    [MICROCODE] = PMU_FLAG("microcode", 40, "the op came from microcode"),
};

enum { SOURCE, REMOTE, UNMODIFIED, DATA2_FIELDS };
static const struct pmu_field data2_fields[DATA2_FIELDS] = {
    [SOURCE] = PMU_SPLIT("data_src", 0, 3, 6, 2,
                         "for a load that missed L2: 1 L3 or a neighbour, 3 DRAM, 7 I/O"),
    [REMOTE] = PMU_FLAG("rmt_node", 4, "that is in another node; never set, as there is one"),
    [UNMODIFIED] = PMU_FLAG("cache_hit_st", 5, "from a cache: 0 if another core had modified it"),
};

enum {
    LOAD,
    STORE,
    L1_TLB_MISS,
    L2_TLB_MISS,
    L1_TLB_2M,
    L1_TLB_1G,
    L2_TLB_2M,
    L1_MISS,
    MISALIGNED,
    WRITE_COMBINING,
    UNCACHED,
    LOCKED,
    NO_MISS_BUFFER,
    LINEAR_VALID,
    PHYSICAL_VALID,
    L2_TLB_1G,
    L2_MISS,
    PREFETCH,
    WIDTH,
    OPEN_MISSES,
    LATENCY,
    TLB_LATENCY,
    DATA3_FIELDS,
};

static const struct pmu_field data3_fields[DATA3_FIELDS] = {
    [LOAD] = PMU_FLAG("load", 0, "it loaded"),
    [STORE] = PMU_FLAG("store", 1, "it stored"),
    [L1_TLB_MISS] = PMU_FLAG("l1_tlb_miss", 2, "it missed the L1 DTLB"),
    [L2_TLB_MISS] = PMU_FLAG("l2_tlb_miss", 3, "it missed the L2 DTLB"),
    [L1_TLB_2M] = PMU_FLAG("page_2m", 4, "it hit a page of 2M in the L1 DTLB"),
    [L1_TLB_1G] = PMU_FLAG("page_1g", 5, "it hit a page of 1G in the L1 DTLB"),
    [L2_TLB_2M] = PMU_FLAG("l2_page_2m", 6, "it hit a page of 2M in the L2 DTLB"),
    [L1_MISS] = PMU_FLAG("dc_miss", 7, "it missed L1D"),
    [MISALIGNED] = PMU_FLAG("misaligned", 8, "it crossed a line"),
    [WRITE_COMBINING] = PMU_FLAG("wc", 13, "its memory combines writes; never set by the model"),
    [UNCACHED] = PMU_FLAG("uncached", 14, "it passed the caches by"),
    [LOCKED] = PMU_FLAG("locked", 15, "it was locked"),
    [NO_MISS_BUFFER] =
        PMU_FLAG("no_mab_alloc", 16, "it joined an earlier miss; never set by the model"),
    [LINEAR_VALID] = PMU_FLAG("lin_valid", 17, "IBS_DC_LINADDR is valid"),
    [PHYSICAL_VALID] = PMU_FLAG("phys_valid", 18, "IBS_DC_PHYSADDR is valid"),
    [L2_TLB_1G] = PMU_FLAG("l2_page_1g", 19, "it hit a page of 1G in the L2 DTLB"),
    [L2_MISS] = PMU_FLAG("l2_miss", 20, "it missed L2"),
    [PREFETCH] = PMU_FLAG("sw_pf", 21, "it was a software prefetch"),
    [WIDTH] = PMU_FIELD("width", 22, 4, "1 + log2 of the bytes accessed"),
    [OPEN_MISSES] = PMU_FIELD("open_mem_reqs", 26, 6, "the misses in flight, this load's included"),
    [LATENCY] = PMU_FIELD("miss_lat", 32, 16, "the cycles that a load's L1D miss took"),
    [TLB_LATENCY] = PMU_FIELD("tlb_refill_lat", 48, 16, "the cycles that its L1 DTLB miss took"),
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
    pmu_field_set(&control_fields[CUR_CNT], passed, &core->registers[CONTROL], NULL);
    pmu_ibs_restart(core, PMU_AMD_IBS_OP_COUNTER(core->profile), period(core), passed);
}

void pmu_amd_describe_ibs_op(const struct pmu_core *core, struct pmu_setup *setup)
{
    pmu_ibs_describe(setup, OP_CTL);
    setup->code = control(core, COUNT_OPS) ? PMU_AMD_OPS : PMU_AMD_CYCLES;
    setup->enabled = control(core, ENABLE) && period(core);
    setup->frozen = control(core, VALID);
}

static uint64_t read_control(const struct pmu_core *core, unsigned index)
{
    uint64_t value = core->registers[CONTROL];
    uint64_t passed = pmu_ibs_passed(core, PMU_AMD_IBS_OP_COUNTER(core->profile), period(core),
                                     control(core, CUR_CNT));

    (void)index;
    pmu_field_set(&control_fields[CUR_CNT], passed, &value, NULL);
    return value;
}

static void write_control(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    core->registers[CONTROL] = value;
    restart(core, control(core, CUR_CNT));
}

/* 0 for all but a load that missed L1D. */
static uint64_t miss_latency(const struct pmu_retired_access *access)
{
    if (!access || !pmu_access_reads(access->kind) || access->source == PMU_SOURCE_L1)
        return 0;
    return access->latency - pmu_min(access->walk_latency, access->latency);
}

static uint64_t source_of(const struct pmu_core *core, const struct pmu_retired_access *access)
{
    uint64_t values[DATA2_FIELDS] = {[UNMODIFIED] = access->source == PMU_SOURCE_L3};

    if (access->source == PMU_SOURCE_MEMORY)
        values[SOURCE] = access->uncached ? SOURCE_IO : SOURCE_DRAM;
    else if (pmu_ibs_has(core, CPUID_IBS_ZEN4_EXTENSIONS))
        values[SOURCE] = SOURCE_OWN_COMPLEX;
    else
        values[SOURCE] = SOURCE_OWN_NODE;
    return pmu_ibs_pack(data2_fields, values, DATA2_FIELDS);
}

static void describe_access(struct pmu_core *core, const struct pmu_retired *step,
                            const struct pmu_retired_access *access)
{
    bool in_l1_tlb = !access->tlb_miss || pmu_ibs_has(core, CPUID_IBS_PAGE_SIZES);
    bool in_l2_tlb = !in_l1_tlb && !access->walked;
    const uint64_t values[DATA3_FIELDS] = {
        [LOAD] = pmu_access_reads(access->kind) || access->kind == PMU_ACCESS_PREFETCH,
        [STORE] = pmu_access_writes(access->kind),
        [L1_TLB_MISS] = access->tlb_miss,
        [L2_TLB_MISS] = access->walked,
        [L1_TLB_2M] = in_l1_tlb && access->page_shift == 21,
        [L1_TLB_1G] = in_l1_tlb && access->page_shift == 30,
        [L2_TLB_2M] = in_l2_tlb && access->page_shift == 21,
        [L2_TLB_1G] = in_l2_tlb && access->page_shift == 30,
        [L1_MISS] = access->source != PMU_SOURCE_L1,
        [MISALIGNED] = pmu_access_splits(access->va, access->size, core->geometry->line_bytes),
        [UNCACHED] = access->uncached,
        [LOCKED] = step->locked,
        [LINEAR_VALID] = true,
        [PHYSICAL_VALID] = access->page_shift != 0, /* a prefetch may find no page */
        [L2_MISS] = access->source > PMU_SOURCE_L2,
        [PREFETCH] = access->kind == PMU_ACCESS_PREFETCH,
        [WIDTH] = access->size ? 32 - (unsigned)__builtin_clz(access->size) : 0,
        [OPEN_MISSES] =
            miss_latency(access) ? pmu_pipeline_open_misses(core->pipeline, access->latency) : 0,
        [LATENCY] = miss_latency(access),
        [TLB_LATENCY] =
            access->tlb_miss ? core->geometry->l2_tlb_latency + access->walk_latency : 0,
    };

    if (values[LOAD] && values[L2_MISS])
        core->registers[DATA2] = source_of(core, access);
    core->registers[DATA3] = pmu_ibs_pack(data3_fields, values, DATA3_FIELDS);
    core->registers[LINEAR] = access->va;
    core->registers[PHYSICAL] = access->pa;
}

static void describe_op(struct pmu_core *core, const struct pmu_retired *step,
                        const struct pmu_retired_access *access)
{
    const uint64_t values[DATA_FIELDS] = {
        [COMPLETE_TO_RETIRE] = step->since_done,
        [TAG_TO_RETIRE] = pmu_max(step->since_dispatch, miss_latency(access)) + 1,
        [RETURN] = step->branch == PMU_BRANCH_RETURN,
        [TAKEN] = step->taken,
        [MISPREDICTED] = step->mispredicted,
        [BRANCH] = step->branch != PMU_BRANCH_NONE,
        [FUSED] = step->branch == PMU_BRANCH_CONDITIONAL && step->fused_branch == step->pc,
        [MICROCODE] = step->microcoded || step->branch >= PMU_BRANCH_INTERRUPT,
    };

    core->registers[RIP] = step->pc;
    core->registers[DATA] = pmu_ibs_pack(data_fields, values, DATA_FIELDS);
    core->registers[TARGET] = step->taken ? step->target : 0;
    core->registers[DATA2] = core->registers[DATA3] = 0;
    if (access)
        describe_access(core, step, access);
}

static bool passes_filters(const struct pmu_core *core, const struct pmu_retired_access *access)
{
    if (control(core, L3_MISS_ONLY) && !(access && access->source == PMU_SOURCE_MEMORY))
        return false;
    return !control(core, SLOW_LOADS_ONLY) ||
           miss_latency(access) > (control(core, THRESHOLD) + 1) * LATENCY_STEP;
}

void pmu_amd_sample_op(struct pmu_core *core, const struct pmu_retired *step)
{
    if (!step) {
        restart(core, period(core));
        return;
    }

    /* The next period starts at a random count, so that it does not lock on to a loop. */
    uint64_t random = pmu_random(&core->random);
    /* Each access of an instruction is an op of its own, and any of them may have the tag. */
    const struct pmu_retired_access *access =
        step->access_count ? &step->accesses[(random >> RANDOM_BITS) % step->access_count] : NULL;

    restart(core, random & PMU_MASK(RANDOM_BITS));
    if (!passes_filters(core, access))
        return;
    describe_op(core, step, access);
    core->registers[CONTROL] |= pmu_field_mask(&control_fields[VALID]);
    pmu_ibs_announce(core, step, OP_CTL);
}

void pmu_ibs_add_ops(struct pmu_x86_builder *builder, uint32_t features)
{
    struct pmu_field settings[PMU_COUNT(control_fields)], data2[DATA2_FIELDS], data3[DATA3_FIELDS];

    memcpy(settings, control_fields, sizeof settings);
    memcpy(data2, data2_fields, sizeof data2);
    memcpy(data3, data3_fields, sizeof data3);
    if (!(features & CPUID_IBS_ZEN4_EXTENSIONS)) {
        settings[L3_MISS_ONLY].width = 0;
        data2[SOURCE] = (struct pmu_field)PMU_FIELD(
            "data_src", 0, 3, "for a load that missed L2: 2 L3 or a neighbour, 3 DRAM, 7 I/O");
    }
    if (!(features & CPUID_IBS_LOAD_LATENCY_FILTER))
        settings[THRESHOLD].width = settings[SLOW_LOADS_ONLY].width = 0;
    if (features & CPUID_IBS_PAGE_SIZES) {
        data3[L1_TLB_2M].doc = "the page has 2M";
        data3[L1_TLB_1G].doc = "the page has 1G";
        data3[L2_TLB_2M].width = data3[L2_TLB_1G].width = 0;
    }

    const struct pmu_row rows[] = {
        {"IBS_OP_CTL", NULL, OP_CTL, .storage = CONTROL, PMU_FIELDS(settings), .read = read_control,
         .write = write_control,
         .live = pmu_field_mask(&control_fields[CUR_CNT]) | pmu_field_mask(&control_fields[VALID]),
         .doc = "Controls op sampling"},
        {"IBS_OP_RIP", NULL, 0xc0011034, PMU_IBS_SAMPLED(RIP),
         .doc = "The sampled instruction's address"},
        {"IBS_OP_DATA", NULL, 0xc0011035, PMU_IBS_SAMPLED(DATA), PMU_FIELDS(data_fields),
         .doc = "Its timing, and its outcome if it was a branch"},
        {"IBS_OP_DATA2", NULL, 0xc0011036, PMU_IBS_SAMPLED(DATA2), PMU_FIELDS(data2),
         .doc = "Where its data came from"},
        {"IBS_OP_DATA3", NULL, 0xc0011037, PMU_IBS_SAMPLED(DATA3), PMU_FIELDS(data3),
         .doc = "What happened to its access, or to one of them at random"},
        {"IBS_DC_LINADDR", "IBSDCLINAD", 0xc0011038, PMU_IBS_SAMPLED(LINEAR),
         .doc = "That access's address"},
        {"IBS_DC_PHYSADDR", "IBSDCPHYSAD", 0xc0011039, PMU_IBS_SAMPLED(PHYSICAL),
         .doc = "Its physical address"},
        {"IBS_BR_TARGET", NULL, 0xc001103b, PMU_IBS_SAMPLED(TARGET),
         .doc = "The sampled branch's target"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_PRECISE, PMU_IBS_SOURCE);
}
