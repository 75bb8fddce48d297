/*
 * The relations that hold between a part's events, whatever runs: parts add up to wholes, and
 * stalls nest within cycles. Each is checked as seeded streams of instructions go by.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include <pmuemu/metrics.h>

#include "tests/model/part.h"

#define BIG_INTEL "broadwell alderlake"
#define INTEL BIG_INTEL " alderlake-e"
#define FROM_ZEN4 "zen4 zen5"
#define ZEN "zen3 " FROM_ZEN4

/*
 * A relation is a chain of formulas, as metrics have, between " = " or " <= ". As some counts are
 * rounded to whole cycles, " ~= " allows for a few cycles' slots.
 */
static const struct relation {
    const char *parts; /* null for all */
    const char *text;
} relations[] = {
    {NULL, "model.retiring_slots + model.recovery_slots + model.fetch_slots + model.backend_slots "
           "~= #slots * cycles"},
    {NULL, "model.memory_slots <= model.backend_slots"},
    {NULL, "model.microcode_slots <= model.retiring_slots"},
    {NULL, "#slots * model.fetch_stall_cycles <= model.fetch_slots"},
    {NULL, "branch-misses <= branches"},

    {INTEL, "longest_lat_cache.miss <= longest_lat_cache.reference"},
    {INTEL, "LLC-load-misses <= LLC-loads"},
    {INTEL, "LLC-store-misses <= LLC-stores"},
    {INTEL, "br_misp_retired.near_taken <= br_inst_retired.near_taken <= "
            "br_inst_retired.all_branches <= inst_retired.any"},

    {BIG_INTEL,
     "l2_rqsts.demand_data_rd_hit + l2_rqsts.demand_data_rd_miss = l2_rqsts.all_demand_data_rd"},
    {BIG_INTEL, "l2_rqsts.rfo_hit + l2_rqsts.rfo_miss = l2_rqsts.all_rfo"},
    {BIG_INTEL, "l2_rqsts.code_rd_hit + l2_rqsts.code_rd_miss = l2_rqsts.all_code_rd"},
    {BIG_INTEL,
     "l2_rqsts.demand_data_rd_miss + l2_rqsts.rfo_miss + l2_rqsts.code_rd_miss = "
     "l2_rqsts.all_demand_miss <= l2_rqsts.miss = l2_lines_in.all <= l2_rqsts.references"},
    {BIG_INTEL, "fp_arith_inst_retired.scalar_single + fp_arith_inst_retired.scalar_double = "
                "fp_arith_inst_retired.scalar"},
    {BIG_INTEL, "dtlb_load_misses.walk_completed_4k + dtlb_load_misses.walk_completed_2m_4m + "
                "dtlb_load_misses.walk_completed_1g = dtlb_load_misses.walk_completed"},
    {BIG_INTEL, "idq.dsb_uops + idq.mite_uops + idq.ms_uops + lsd.uops = uops_issued.any"},
    {BIG_INTEL,
     "#slots * idq_uops_not_delivered.cycles_0_uops_deliv.core <= idq_uops_not_delivered.core"},
    {BIG_INTEL, "cycle_activity.stalls_l2_miss <= cycle_activity.stalls_l1d_miss <= "
                "cycle_activity.stalls_total <= cycles"},
    {BIG_INTEL, "cycle_activity.stalls_l1d_miss <= cycle_activity.cycles_l1d_miss <= cycles"},
    {BIG_INTEL,
     "cycle_activity.stalls_l2_miss <= cycle_activity.cycles_l2_miss <= "
     "cycle_activity.cycles_l1d_miss = l1d_pend_miss.pending_cycles <= l1d_pend_miss.pending"},
    {BIG_INTEL, "offcore_requests_outstanding.cycles_with_demand_data_rd <= "
                "offcore_requests_outstanding.demand_data_rd <= l1d_pend_miss.pending"},
    {BIG_INTEL, "cycle_activity.cycles_l1d_miss <= cycle_activity.cycles_mem_any"},
    {BIG_INTEL, "l1d_pend_miss.fb_full <= cycles"},
    {BIG_INTEL, "resource_stalls.sb <= cycles"},

    {"broadwell", "br_inst_exec.all_conditional + br_inst_exec.all_direct_jmp + "
                  "br_inst_exec.all_indirect_jump_non_call_ret + br_inst_retired.near_call + "
                  "br_inst_retired.near_return = br_inst_exec.all_branches = "
                  "br_inst_retired.near_taken + br_inst_retired.not_taken"},
    {"broadwell", "br_misp_retired.conditional + br_misp_exec.indirect + br_misp_retired.ret = "
                  "br_misp_retired.all_branches"},
    {"broadwell", "mem_load_uops_retired.l1_hit + mem_load_uops_retired.hit_lfb + "
                  "mem_load_uops_retired.l1_miss = mem_uops_retired.all_loads"},
    {"broadwell", "mem_load_uops_retired.l2_hit + mem_load_uops_retired.l2_miss = "
                  "mem_load_uops_retired.l1_miss"},
    {"broadwell", "mem_load_uops_retired.l3_hit + mem_load_uops_retired.l3_miss = "
                  "mem_load_uops_retired.l2_miss"},
    {"broadwell", "offcore_response.all_data_rd.any_response = offcore_requests.all_data_rd"},
    {"broadwell", "offcore_response.pf_l2_data_rd.any_response + "
                  "offcore_response.pf_l2_rfo.any_response = l2_rqsts.l2_pf_miss"},
    {"broadwell",
     "offcore_response.demand_rfo.l3_hit.any_snoop + offcore_response.demand_rfo.l3_miss.any_snoop "
     "= offcore_response.demand_rfo.any_response = offcore_requests.demand_rfo"},
    {"broadwell", "cycle_activity.stalls_l1d_miss <= cycle_activity.stalls_mem_any <= "
                  "cycle_activity.stalls_total"},
    {"broadwell", "uops_executed.cycles_ge_1_uop_exec + cycle_activity.stalls_total + "
                  "resource_stalls.sb ~= cycles"},
    {"broadwell", "uops_executed.cycles_ge_4_uops_exec <= uops_executed.cycles_ge_2_uops_exec <= "
                  "uops_executed.cycles_ge_1_uop_exec <= uops_executed.thread"},
    {"broadwell", "rs_events.empty_cycles <= cycle_activity.stalls_total"},
    {"broadwell", "arith.fpu_div_active <= cycles"},
    {"broadwell", "tma_backend_bound * tma_info_thread_slots ~= model.backend_slots"},

    {"alderlake alderlake-e",
     "br_misp_retired.cond_taken <= br_misp_retired.cond <= br_inst_retired.cond"},
    {"alderlake",
     "br_inst_retired.cond_taken + br_inst_retired.cond_ntaken = br_inst_retired.cond"},
    {"alderlake", "br_misp_retired.cond + br_misp_retired.indirect + br_misp_retired.ret = "
                  "br_misp_retired.all_branches = int_misc.clears_count"},
    {"alderlake", "mem_load_retired.l1_hit + mem_load_retired.fb_hit + mem_load_retired.l1_miss ~= "
                  "mem_inst_retired.all_loads"},
    {"alderlake",
     "mem_inst_retired.all_loads <= mem_inst_retired.any <= mem_inst_retired.all_loads + "
     "mem_inst_retired.all_stores <= mem_uop_retired.any"},
    {"alderlake", "mem_inst_retired.any <= inst_retired.any"},
    {"alderlake", "mem_load_retired.l2_hit + mem_load_retired.l3_hit + mem_load_retired.l3_miss = "
                  "mem_load_retired.l1_miss"},
    {"alderlake", "ocr.demand_data_rd.dram = ocr.demand_data_rd.l3_miss <= "
                  "ocr.demand_data_rd.any_response <= offcore_requests.demand_data_rd"},
    {"alderlake", "topdown-retiring + topdown-bad-spec + topdown-fe-bound + topdown-be-bound ~= "
                  "slots = topdown.slots_p"},
    {"alderlake", "topdown-heavy-ops <= topdown-retiring"},
    {"alderlake", "topdown-fetch-lat <= topdown-fe-bound"},
    {"alderlake", "topdown-mem-bound <= topdown-be-bound"},
    {"alderlake", "memory_activity.stalls_l3_miss <= memory_activity.stalls_l2_miss <= "
                  "memory_activity.stalls_l1d_miss <= exe_activity.bound_on_loads"},
    {"alderlake", "exe_activity.bound_on_loads + exe_activity.bound_on_stores + "
                  "exe_activity.exe_bound_0_ports + rs.empty ~= cycle_activity.stalls_total"},
    {"alderlake", "uops_executed.cycles_ge_1 + uops_executed.stalls ~= cycles"},

    {"alderlake-e",
     "br_inst_retired.rel_call + br_inst_retired.indirect_call = br_inst_retired.near_call"},
    {"alderlake-e", "br_inst_retired.near_taken + br_inst_retired.cond - "
                    "br_inst_retired.cond_taken <= br_inst_retired.all_branches"},
    {"alderlake-e", "br_misp_retired.cond + br_misp_retired.indirect + br_misp_retired.return = "
                    "br_misp_retired.all_branches"},
    {"alderlake-e", "mem_load_uops_retired.l2_hit + mem_load_uops_retired.l3_hit + "
                    "mem_load_uops_retired.dram_hit <= mem_uops_retired.all_loads"},
    {"alderlake-e", "ocr.demand_rfo.l3_hit + ocr.demand_rfo.l3_miss = ocr.demand_rfo.any_response"},
    {"alderlake-e",
     "topdown_fe_bound.icache + topdown_fe_bound.itlb ~= topdown_fe_bound.frontend_latency"},
    {"alderlake-e", "icache.misses <= icache.accesses"},
    {"alderlake-e", "topdown_retiring.all + topdown_bad_speculation.all + topdown_fe_bound.all + "
                    "topdown_be_bound.all ~= #slots * cycles"},
    {"alderlake-e", "topdown_fe_bound.frontend_latency + topdown_fe_bound.frontend_bandwidth ~= "
                    "topdown_fe_bound.all"},
    {"alderlake-e", "topdown_be_bound.alloc_restrictions + topdown_be_bound.mem_scheduler ~= "
                    "topdown_be_bound.all"},
    {"alderlake-e",
     "mem_bound_stalls.load_l2_hit + mem_bound_stalls.load_llc_hit + "
     "mem_bound_stalls.load_dram_hit = mem_bound_stalls.load <= ld_head.any_at_ret <= cycles"},

    {"cortex-a76", "stall_frontend + stall_backend <= cpu_cycles"},
    {"cortex-a76", "mem_access_rd + mem_access_wr = mem_access"},
    {"cortex-a76", "l1d_cache_refill_rd + l1d_cache_refill_wr = l1d_cache_refill = "
                   "l1d_cache_refill_inner + l1d_cache_refill_outer <= l1d_cache"},
    {"cortex-a76", "l2d_cache_rd + l2d_cache_wr = l2d_cache"},
    {"cortex-a76", "l2d_cache_refill_rd + l2d_cache_refill_wr = l2d_cache_refill <= l2d_cache"},
    {"cortex-a76", "ll_cache_miss_rd <= ll_cache_rd <= l3d_cache"},
    {"cortex-a76",
     "dtlb_walk + itlb_walk = l2d_tlb_refill <= l2d_tlb = l1d_tlb_refill + l1i_tlb_refill"},
    {"cortex-a76", "br_immed_spec + br_indirect_spec = br_retired"},

    {ZEN, "ex_ret_near_ret_mispred + ex_ret_brn_ind_misp + ex_ret_msprd_brnch_instr_dir_msmtch = "
          "ex_ret_brn_misp"},
    {ZEN, "ex_ret_brn_tkn_misp <= ex_ret_brn_tkn <= ex_ret_brn"},
    {ZEN, "ex_ret_fused_instr <= ex_ret_instr"},
    {ZEN, "ic_cache_fill_l2 + ic_cache_fill_sys = l2_request_g1.cacheable_ic_read = "
          "ic_tag_hit_miss.instruction_cache_miss = l2_cache_req_stat.ic_access_in_l2"},
    {ZEN, "op_cache_hit_miss.op_cache_hit + op_cache_hit_miss.op_cache_miss = "
          "op_cache_hit_miss.all_op_cache_accesses"},
    {ZEN, "l2_cache_req_stat.ic_dc_hit_in_l2 + l2_cache_req_stat.ic_dc_miss_in_l2 + "
          "l2_request_g1.group2 = l2_request_g1.all_no_prefetch"},
    {ZEN, "ls_mab_alloc.load_store_allocations + ls_mab_alloc.hardware_prefetcher_allocations = "
          "ls_mab_alloc.all_allocations = L1-dcache-load-misses"},
    {ZEN, "ls_dispatch.ld_dispatch + ls_dispatch.store_dispatch + ls_dispatch.ld_st_dispatch = "
          "L1-dcache-loads"},
    {ZEN, "stalled-cycles-frontend <= cycles"},
    {ZEN, "stalled-cycles-backend <= cycles"},
    {ZEN, "ex_div_busy <= cycles"},
    {FROM_ZEN4, "ex_ret_cond + ex_ret_uncond_brnch_instr + ex_ret_brn_far = ex_ret_brn"},
    {FROM_ZEN4, "de_src_op_disp.all + de_no_dispatch_per_slot.no_ops_from_frontend + "
                "de_no_dispatch_per_slot.backend_stalls + de_no_dispatch_per_slot.smt_contention "
                "~= #slots * ls_not_halted_cyc"},
    {FROM_ZEN4, "ex_ret_ucode_instr <= ex_ret_ucode_ops <= ex_ret_ops <= de_src_op_disp.all"},
    {FROM_ZEN4, "ex_no_retire.load_not_complete <= ex_no_retire.not_complete"},
    {FROM_ZEN4, "ex_no_retire.empty + ex_no_retire.not_complete + ex_no_retire.other + "
                "ex_no_retire.thread_not_selected = ex_no_retire.all <= cycles"},
    {FROM_ZEN4, "ls_dmnd_fills_from_sys.all + ls_sw_pf_dc_fills.all + ls_hw_pf_dc_fills.all = "
                "ls_any_fills_from_sys.all = ls_any_fills_from_sys.local_all + "
                "ls_any_fills_from_sys.dram_io_all = l2_cache_req_stat.dc_access_in_l2"},
    {FROM_ZEN4, "umc_cas_cmd.rd = l3_xi_sampled_latency_requests.all = l3_lookup_state.l3_miss"},
    {FROM_ZEN4, "l3_lookup_state.l3_hit + l3_lookup_state.l3_miss = "
                "l3_lookup_state.all_coherent_accesses_to_l3"},
    {"zen3", "ls_mab_alloc.loads + ls_mab_alloc.stores + ls_mab_alloc.dc_prefetcher = "
             "ls_mab_alloc.all_allocations"},
    {"zen3", "ls_tablewalker.dside + ls_tablewalker.iside = l2_dtlb_misses + l2_itlb_misses"},
    {"zen3", "l2_fill_pending.l2_fill_busy <= cycles"},
    {"zen3", "xi_ccx_sdp_req1 = l3_misses <= l3_cache_accesses"},
    {"zen3", "ex_ret_ops <= macro_ops_dispatched"},
    {"zen4", "de_src_op_disp.decoder + de_src_op_disp.op_cache + de_src_op_disp.loop_buffer = "
             "de_src_op_disp.all = de_dis_ops_from_decoder.any_fp_dispatch + "
             "de_dis_ops_from_decoder.disp_op_type.any_integer_dispatch"},
    {"zen4", "local_processor_read_data_beats_cs0 + local_processor_read_data_beats_cs1 = "
             "local_socket_inf0_inbound_data_beats_ccm0 / 2 = umc_cas_cmd.rd"},
    {"zen5", "bp_redirects.resync + bp_redirects.ex_redir = bp_redirects.all = ex_ret_brn_misp"},
    {"zen5", "l2_fill_rsp_src.all = l3_lookup_state.all_coherent_accesses_to_l3"},
};

enum { MOST_METERS = 256, REGISTERS = 6, LENGTH = 4 };

struct run {
    struct part part;
    uint64_t seed;
    unsigned meter_count;
    struct {
        char name[PMU_EVENT_NAME_SIZE];
        struct pmu_meter *meter;
    } meters[MOST_METERS];
};

static uint64_t below(struct run *run, uint64_t limit)
{
    return test_random(&run->seed) % limit;
}

/* The first call for an event starts its meter, which fails if it is unmodelled. */
static double count(void *context, const char *event)
{
    struct run *run = context;
    unsigned i = 0;

    while (i < run->meter_count && strcmp(run->meters[i].name, event) != 0)
        i++;
    if (i == run->meter_count) {
        ck_assert_uint_lt(run->meter_count++, MOST_METERS);
        stpcpy(run->meters[i].name, event);
        run->meters[i].meter = part_meter(&run->part, event);
    }
    return (double)pmu_meter_read(run->meters[i].meter);
}

static bool is_for(const struct relation *relation, const char *part)
{
    char parts[128], word[64];

    snprintf(parts, sizeof parts, " %s ", relation->parts ? relation->parts : part);
    snprintf(word, sizeof word, " %s ", part);
    return strstr(parts, word);
}

/* Returns the value of the chain's last formula. */
static double check(struct run *run, const char *text, const char *when)
{
    const struct pmu_profile *profile = pmu_core_profile(run->part.core);
    double before = NAN;

    for (const char *next = text, *sign = NULL;; next = strchr(sign, ' ') + 1) {
        /* A formula ends at the first word that is no operator of its own. */
        double value =
            pmu_metric_evaluate(profile, &(struct pmu_metric){.formula = next}, count, run);
        double slack = sign && *sign == '~' ? 8 * pmu_profile_geometry(profile)->width : 0;

        if (sign && (before > value + slack || (*sign != '<' && before < value - slack)))
            ck_abort_msg("%s, %s: %.0f against %.0f before \"%.40s\" in %s",
                         pmu_profile_name(profile), when, before, value, next, text);
        before = value;
        sign = strpbrk(next, "<=~");
        if (!sign)
            return value;
    }
}

/* What a stream mostly does, as one in so many steps. */
struct mix {
    unsigned access, branch, slow, system;
    uint64_t data_bytes, code_bytes;
};

static uint64_t random_address(struct run *run, const struct mix *mix)
{
    /* Every other access continues a stream, which the prefetchers follow. */
    uint64_t steps = pmu_pipeline_steps(run->part.pipeline);

    return PART_DATA + (below(run, 2) ? steps * 8 : below(run, mix->data_bytes) & ~UINT64_C(7));
}

static void random_string(struct run *run, const struct mix *mix)
{
    struct part *part = &run->part;
    const struct pmu_string string = {
        .pc = part->pc,
        .addresses = {random_address(run, mix), random_address(run, mix)},
        .count = below(run, 40),
        .stride = 8,
        .length = LENGTH,
        .access_count = 1 + below(run, 2),
        .kinds = {below(run, 2), PMU_ACCESS_STORE},
        .user = part->user,
        .last = true};

    pmu_pipeline_string(part->pipeline, &string);
    part->pc += LENGTH;
}

static void random_step(struct run *run, const struct mix *mix)
{
    struct part *part = &run->part;
    struct pmu_insn insn = {.length = LENGTH,
                            .unit = below(run, PMU_UNIT_DIVIDE),
                            .reads = {below(run, REGISTERS)},
                            .writes = {below(run, REGISTERS)}};
    uint64_t next = part->pc + LENGTH;

    if (!below(run, mix->system) && below(run, 2)) {
        random_string(run, mix);
    } else if (!below(run, mix->system)) {
        pmu_pipeline_interrupt(part->pipeline, PMU_BRANCH_INTERRUPT + below(run, 2), part->pc);
        part->user = false;
    } else if (!below(run, mix->branch)) {
        insn.branch = below(run, 2) ? PMU_BRANCH_CONDITIONAL : 1 + below(run, PMU_BRANCH_FAR);
        insn.flags = insn.branch == PMU_BRANCH_FAR ? PMU_INSN_FENCE : 0;
        if (insn.branch != PMU_BRANCH_CONDITIONAL || below(run, 2))
            next = PART_CODE + below(run, mix->code_bytes / LENGTH) * LENGTH;
    } else if (!below(run, mix->access)) {
        insn.access_count = 1;
        insn.accesses[0] =
            (struct pmu_access){below(run, PMU_ACCESS_FLUSH), below(run, REGISTERS), .size = 8};
        insn.signal = insn.accesses[0].kind == PMU_ACCESS_PREFETCH ? PMU_SIG_PREFETCH_TEMPORAL : 0;
    } else if (!below(run, mix->slow)) {
        insn.unit = below(run, PMU_UNIT_COUNT);
        insn.uops = insn.unit >= PMU_UNIT_MICROCODE ? 20 : 0;
        insn.signal = PMU_SIG_FLOAT_OF(below(run, PMU_FLOAT_OPS), below(run, PMU_FLOAT_SHAPES));
    }
    part_retire(part, &insn, random_address(run, mix), next);
}

static void run_stream(const char *cpu, uint64_t seed, double *largest)
{
    static struct run run;
    enum { CHECKS = 4, STEPS = 20000 };

    run = (struct run){.seed = seed};
    part_open(&run.part, cpu, (struct pmu_config)PMU_CONFIG_INIT);

    const struct mix mix = {
        1 + below(&run, 8),    2 << below(&run, 7),           2 << below(&run, 7),
        100 << below(&run, 8), PMU_BIT(12 + below(&run, 16)), PMU_BIT(8 + below(&run, 14))};

    for (unsigned round = 0; round <= CHECKS; round++) {
        char when[64];

        for (unsigned step = 0; round && step < STEPS; step++)
            random_step(&run, &mix);
        pmu_pipeline_drain(run.part.pipeline);
        snprintf(when, sizeof when, "seed %u, round %u", (unsigned)seed, round);
        for (size_t i = 0; i < PMU_COUNT(relations); i++) {
            double value = is_for(&relations[i], cpu) ? check(&run, relations[i].text, when) : 1;

            largest[i] = value > largest[i] ? value : largest[i];
        }
    }
    part_close(&run.part);
}

START_TEST(the_relations_between_events_hold)
{
    const char *cpu = pmu_profile_name(pmu_profile_get(_i));
    double largest[PMU_COUNT(relations)] = {0};

    for (uint64_t seed = 1; seed <= (test_full() ? 200 : 10); seed++)
        run_stream(cpu, seed, largest);
    for (size_t i = 0; i < PMU_COUNT(relations); i++)
        ck_assert_msg(largest[i] > 0, "%s: nothing ever counted in %s", cpu, relations[i].text);
}
END_TEST

void add_tests(TCase *tests)
{
    for (int i = 0; pmu_profile_get(i); i++)
        tcase_add_loop_test(tests, the_relations_between_events_hold, i, i + 1);
}
