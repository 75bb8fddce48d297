/* Events as perf spells them. libpfm4 is the oracle for their codes; see also perf_names_test.c. */
#include <stdlib.h>
#include <string.h>

#include <perfmon/pfmlib.h>

#include "tests/model/part.h"

static const struct pmu_profile *profile_of(const char *cpu)
{
    const struct pmu_profile *profile = NULL;

    ck_assert_int_eq(pmu_profile_find(cpu, &profile, NULL), PMU_OK);
    return profile;
}

static const struct spelling {
    const char *cpu, *text;
    enum pmu_event_type type;
    uint64_t config, config1;
    bool user, kernel;
    enum pmu_fidelity fidelity;
} spellings[] = {
    {"zen4", "cycles", PMU_EVENT_HARDWARE, 0, 0, true, true, PMU_MODELLED},
    {"zen4", " Instructions:u\r", PMU_EVENT_HARDWARE, 1, 0, true, false, PMU_EXACT},
    {"zen4", "branch-instructions:kpp", PMU_EVENT_HARDWARE, 4, 0, false, true, PMU_EXACT},
    {"zen4", "branch-misses", PMU_EVENT_HARDWARE, 5, 0, true, true, PMU_MODELLED},
    {"zen4", "bus-cycles", PMU_EVENT_HARDWARE, 6, 0, true, true, PMU_UNMODELLED},
    {"zen4", "LLC-load-misses", PMU_EVENT_CACHE, 0x10002, 0, true, true, PMU_UNMODELLED},
    {"zen4", "dTLB-load-misses", PMU_EVENT_CACHE, 0x10003, 0, true, true, PMU_MODELLED},
    {"zen4", "r1000000c7:uk", PMU_EVENT_RAW, 0x1000000c7, 0, true, true, PMU_MODELLED},
    {"zen4", "rc7", PMU_EVENT_RAW, 0xc7, 0, true, true, PMU_UNMODELLED},
    {"zen4", "cpu/event=0x120,umask=1/u", PMU_EVENT_RAW, 0x100000120, 0, true, false, PMU_MODELLED},
    {"zen4", "cpu/ex_ret_instr,cmask=2,inv/", PMU_EVENT_RAW, 0x28000c0, 0, true, true,
     PMU_MODELLED},
    {"zen4", "amd_df/event=0x1f,umask=0x7fe/", PMU_EVENT_UNCORE, 0x700fe1f, 0, true, true,
     PMU_MODELLED},
    {"zen4", "dTLB-misses:u", PMU_EVENT_CACHE, 0x10003, 0, true, false, PMU_MODELLED},
    {"zen4", "l1d-loads", PMU_EVENT_CACHE, 0, 0, true, true, PMU_EXACT},
    {"zen4", "L1-dcache-read-misses", PMU_EVENT_CACHE, 0x10000, 0, true, true, PMU_MODELLED},
    {"zen4", "Data-TLB-speculative-read-refs", PMU_EVENT_CACHE, 0x203, 0, true, true,
     PMU_UNMODELLED},
    {"zen4", "bpu-miss-load:u", PMU_EVENT_CACHE, 0x10005, 0, true, false, PMU_MODELLED},
    {"zen4", "L2", PMU_EVENT_CACHE, 2, 0, true, true, PMU_UNMODELLED},
    {"zen4", "cycles:G", PMU_EVENT_HARDWARE, 0, 0, false, false, PMU_MODELLED},
    {"zen4", "cycles:GHu", PMU_EVENT_HARDWARE, 0, 0, true, false, PMU_MODELLED},
    {"zen4", "cycles/percore=1/", PMU_EVENT_HARDWARE, 0, 0, true, true, PMU_MODELLED},
    {"zen4", "faults:G", PMU_EVENT_SOFTWARE, 2, 0, true, true, PMU_EXACT},
    {"zen4", "faults", PMU_EVENT_SOFTWARE, 2, 0, true, true, PMU_EXACT},
    {"broadwell", "cpu/branches/k", PMU_EVENT_HARDWARE, 4, 0, false, true, PMU_EXACT},
    {"broadwell", "L1-dcache-stores", PMU_EVENT_CACHE, 0x100, 0, true, true, PMU_EXACT},
    {"broadwell", "cpu/mem-loads,ldlat=30/P", PMU_EVENT_RAW, 0x1cd, 30, true, true, PMU_MODELLED},
    {"broadwell", "offcore_response.demand_rfo.l3_hit.snoop_hitm", PMU_EVENT_RAW, 0x1b7,
     0x10003c0002, true, true, PMU_MODELLED},
    {"broadwell", "uncore_imc/data_writes/", PMU_EVENT_UNCORE, 2, 0, true, true, PMU_MODELLED},
    {"broadwell", "machine_clears.count", PMU_EVENT_RAW, 0x10401c3, 0, true, true, PMU_MODELLED},
    {"broadwell", "rtm_retired.start", PMU_EVENT_RAW, 0x1c9, 0, true, true, PMU_EXACT},
    {"broadwell", "r1cb", PMU_EVENT_RAW, 0x1cb, 0, true, true, PMU_EXACT},
    {"broadwell", "uops_issued.slow_lea", PMU_EVENT_RAW, 0x200e, 0, true, true, PMU_UNMODELLED},
    {"alderlake", "ocr.demand_data_rd.l3_hit.snoop_hit_with_fwd", PMU_EVENT_RAW, 0x12a, 0x8003c0001,
     true, true, PMU_UNMODELLED},
};

START_TEST(a_spelling_gives_the_attributes_that_perf_would)
{
    const struct spelling *wanted = &spellings[_i];
    struct pmu_event event;
    struct pmu_error error;

    ck_assert_msg(!pmu_event_parse(profile_of(wanted->cpu), wanted->text, &event, &error), "%s",
                  error.message);
    ck_assert_int_eq(event.type, wanted->type);
    ck_assert_uint_eq(event.config, wanted->config);
    ck_assert_uint_eq(event.config1, wanted->config1);
    ck_assert(event.user == wanted->user && event.kernel == wanted->kernel);
    ck_assert_int_eq(event.fidelity, wanted->fidelity);
}
END_TEST

START_TEST(a_list_splits_at_commas_outside_terms_and_opens_groups)
{
    static const char *const names[] = {"cycles:k", "cpu/event=0xc0,umask=0/", "branches", "mine"};
    struct pmu_event_list list = {0};

    ck_assert_int_eq(pmu_event_list_parse(profile_of("zen4"),
                                          "cycles:k, {cpu/event=0xc0,umask=0/,branches}:u,"
                                          "cycles/name=mine,period=7/",
                                          &list, NULL),
                     PMU_OK);
    ck_assert_uint_eq(list.count, PMU_COUNT(names));
    for (size_t i = 0; i < PMU_COUNT(names); i++) {
        ck_assert_str_eq(list.events[i].name, names[i]);
        ck_assert_int_eq(list.events[i].kernel, i == 0 || i == 3);
    }
    ck_assert_uint_eq(list.events[3].period, 7);
    pmu_event_list_free(&list);
}
END_TEST

static const char *const mistakes[][2] = {
    {"cylces", "did you mean cycles?"},
    {"br_inst_retired.all_branches", "broadwell has"},
    {"l1d-loads-", "has no event"},
    {"l1dloads", "has no event"},
    {"cycles:R", "retire latency"},
    {"cycles:x", "modifiers"},
    {"cpu/event=0xc0", "lacks the /"},
    {"cpu/evnt=0xc0/", "did you mean event?"},
    {"cpu/event=0x1000/", "12 bits"},
    {"cpu/event=c0/", "not a number"},
    {"uncore_imc/data_reads/", "zen4 has no PMU"},
    {"cycles,,branches", "missing"},
    {"{cycles,branches", "lacks its }"},
    {"{cycles} branches", "comma"},
    {"", "missing"},
};

START_TEST(a_mistake_is_named)
{
    struct pmu_event_list list = {0};
    struct pmu_error error;

    ck_assert_int_eq(pmu_event_list_parse(profile_of("zen4"), mistakes[_i][0], &list, &error),
                     PMU_ERR_INPUT);
    ck_assert_msg(strstr(error.message, mistakes[_i][1]), "%s", error.message);
    pmu_event_list_free(&list);
}
END_TEST

START_TEST(random_text_is_parsed_or_refused_with_a_message)
{
    static const char *const pieces[] = {"cpu",  "/", ",", ":",  "{",         "}",
                                         "=",    "u", "r", "c0", "cycles",    "event",
                                         "name", "'", " ", "0x", "task-clock"};
    uint64_t seed = 3;
    unsigned parsed = 0;

    for (unsigned round = 0; round < 2000; round++) {
        struct pmu_event_list list = {0};
        struct pmu_error error = {""};
        char text[512], *end = text;

        for (uint64_t count = 1 + test_random(&seed) % (round % 8 ? 6 : 40); count; count--)
            end = stpcpy(end, pieces[test_random(&seed) % PMU_COUNT(pieces)]);
        if (pmu_event_list_parse(pmu_profile_get(round % 2), text, &list, &error))
            ck_assert_msg(error.message[0], "%s", text);
        else
            parsed++;
        pmu_event_list_free(&list);
    }
    ck_assert_uint_gt(parsed, 0);
}
END_TEST

/* A threshold that is left in a formula has to be applied after every instruction. */
static const char *const resolved[][2] = {
    {"broadwell", "cycle_activity.stalls_total"},
    {"broadwell", "uops_executed.cycles_ge_2_uops_exec"},
    {"broadwell", "l1d_pend_miss.pending_cycles"},
    {"broadwell", "machine_clears.count"},
    {"broadwell", "idq.ms_switches"},
    {"alderlake", "uops_executed.stalls"},
    {"alderlake", "exe_activity.bound_on_loads"},
};

START_TEST(the_thresholds_that_metrics_use_become_plain_sums)
{
    struct pmu_event event;

    ck_assert_int_eq(pmu_event_parse(profile_of(resolved[_i][0]), resolved[_i][1], &event, NULL),
                     PMU_OK);
    ck_assert_int_eq(event.fidelity, PMU_MODELLED);
    ck_assert(!event.formula.threshold && !event.formula.edge && !event.formula.invert);
}
END_TEST

/* The event, unit mask, edge, invert and threshold that libpfm4 gives a name; 0 if it has none. */
static uint64_t oracle_code(const char *name)
{
    uint64_t codes[2] = {0};
    pfm_pmu_encode_arg_t argument = {
        .codes = codes, .count = PMU_COUNT(codes), .size = sizeof argument};

    if (pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_NONE, &argument) != PFM_SUCCESS)
        return 0;
    return codes[0] & 0xfff84ffff;
}

static void open_oracle(const char *pmu)
{
    setenv("LIBPFM_FORCE_PMU", pmu, true);
    ck_assert_int_eq(pfm_initialize(), PFM_SUCCESS);
}

START_TEST(broadwell_s_names_have_the_oracle_s_codes)
{
    struct pmu_event event;
    unsigned agreed = 0;

    open_oracle("bdw");
    for (size_t i = 0; pmu_event_get(profile_of("broadwell"), i, &event); i++) {
        uint64_t code = event.type == PMU_EVENT_RAW && event.fidelity ? oracle_code(event.name) : 0;

        /* Here libpfm4 and perf differ in a few bits of the unit mask, and in a threshold. */
        if (!code || !strncmp(event.name, "l2_rqsts.", strlen("l2_rqsts.")) ||
            !strcmp(event.name, "uops_retired.total_cycles"))
            continue;
        ck_assert_msg(code == (event.code & 0xff84ffff), "%s", event.name);
        agreed++;
    }
    ck_assert_uint_ge(agreed, 120);
    pfm_terminate();
}
END_TEST

/* libpfm4 has AMD's long names, where perf has the short ones. */
static const char *const zen4_names[][2] = {
    {"cycles", "CYCLES_NOT_IN_HALT"},
    {"instructions", "RETIRED_INSTRUCTIONS"},
    {"ex_ret_ops", "RETIRED_OPS"},
    {"ex_ret_brn", "RETIRED_BRANCH_INSTRUCTIONS"},
    {"ex_ret_brn_misp", "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED"},
    {"ex_ret_brn_tkn", "RETIRED_TAKEN_BRANCH_INSTRUCTIONS"},
    {"ex_ret_brn_far", "RETIRED_FAR_CONTROL_TRANSFERS"},
    {"ex_ret_near_ret", "RETIRED_NEAR_RETURNS"},
    {"ex_ret_cond", "RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS"},
    {"ex_ret_uncond_brnch_instr", "RETIRED_UNCONDITIONAL_BRANCH_INSTRUCTIONS"},
    {"ex_div_count", "DIV_OP_COUNT"},
    {"ls_dispatch.store_dispatch", "LS_DISPATCH:STORE_DISPATCH"},
    {"ls_misal_loads.ma4k", "MISALIGNED_LOADS:MA4K"},
    {"ls_l1_d_tlb_miss.tlb_reload_2m_l2_miss", "L1_DTLB_MISS:TLB_RELOAD_2M_L2_MISS"},
    {"l2_request_g1.rd_blk_x", "REQUESTS_TO_L2_GROUP1:RD_BLK_X"},
    {"fp_ret_sse_avx_ops.mult_flops", "RETIRED_SSE_AVX_FLOPS:MULT_FLOPS"},
    {"ic_tag_hit_miss.instruction_cache_miss", "IC_TAG_HIT_MISS:IC_MISS"},
    {"de_no_dispatch_per_slot.backend_stalls", "DISPATCH_STALLS_1:BE_STALLS"},
};

START_TEST(zen4_s_names_have_the_oracle_s_codes)
{
    struct pmu_event event;

    open_oracle("amd64_fam19h_zen4");
    for (size_t i = 0; i < PMU_COUNT(zen4_names); i++) {
        ck_assert_int_eq(pmu_event_parse(profile_of("zen4"), zen4_names[i][0], &event, NULL),
                         PMU_OK);
        ck_assert_msg(event.code == oracle_code(zen4_names[i][1]), "%s", zen4_names[i][1]);
    }
    pfm_terminate();
}
END_TEST

/* What PAPI's presets, llvm-exegesis and rr ask libpfm4 for, beyond the events of perf's metrics.
 */
static const struct {
    const char *cpu, *names[12];
} wanted_by_tools[] = {
    {"zen3",
     {"RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS", "RETIRED_TAKEN_BRANCH_INSTRUCTIONS",
      "RETIRED_SSE_AVX_FLOPS:ANY", "RETIRED_SSE_AVX_FLOPS:DIV_FLOPS", "INTERRUPT_TAKEN",
      "OPS_TYPE_DISPATCHED_FROM_DECODER:INT_DISP_RETIRE_MODE",
      "OPS_TYPE_DISPATCHED_FROM_DECODER:FP_DISP_RETIRE_MODE", "DIV_CYCLES_BUSY_COUNT",
      "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:IC_FILL_HIT_X:IC_FILL_HIT_S"}},
    {"zen4",
     {"RETIRED_FP_OPS_BY_TYPE:VECTOR_ALL", "RETIRED_FP_OPS_BY_TYPE:SCALAR_ALL",
      "RETIRED_FP_OPS_BY_TYPE:VECTOR_MAC", "RETIRED_FP_OPS_BY_TYPE:SCALAR_SQRT",
      "RETIRED_SSE_AVX_FLOPS:ANY", "INTERRUPT_TAKEN", "RETIRED_MMX_FP_INSTRUCTIONS:SSE_INSTR",
      "OPS_TYPE_DISPATCHED_FROM_DECODER:INTEGER_DISPATCH",
      "REQUESTS_TO_L2_GROUP1:RD_BLK_L:RD_BLK_X:LS_RD_BLK_C_S:CHANGE_TO_X"}},
};

START_TEST(the_events_that_tools_use_on_zen_are_modelled)
{
    const char *cpu = wanted_by_tools[_i].cpu;
    struct pmu_event event;
    char text[PMU_NAME_SIZE];

    snprintf(text, sizeof text, "amd64_fam19h_%s", cpu);
    open_oracle(text);
    for (const char *const *name = wanted_by_tools[_i].names; *name; name++) {
        snprintf(text, sizeof text, "r%llx", (unsigned long long)oracle_code(*name));
        ck_assert_int_eq(pmu_event_parse(profile_of(cpu), text, &event, NULL), PMU_OK);
        ck_assert_msg(event.formula.term_count, "%s is %s", *name, text);
    }
    pfm_terminate();
}
END_TEST

static const struct {
    const char *event;
    unsigned needs;
} needs[] = {
    {"instructions", PMU_NEEDS_INSTRUCTIONS},
    {"instructions:k", PMU_NEEDS_INSTRUCTIONS | PMU_NEEDS_SYSTEM},
    {"branches", PMU_NEEDS_BRANCHES},
    {"ls_int_taken", PMU_NEEDS_SYSTEM},
    {"L1-dcache-load-misses", PMU_NEEDS_ACCESSES},
    {"ls_misal_loads.ma64", PMU_NEEDS_ACCESSES | PMU_NEEDS_SIZES},
    {"ex_div_count", PMU_NEEDS_CLASSES},
    {"cycles", PMU_NEEDS_INSTRUCTIONS | PMU_NEEDS_ACCESSES | PMU_NEEDS_BRANCHES | PMU_NEEDS_TIMING},
};

START_TEST(an_event_needs_only_what_its_count_depends_on)
{
    struct pmu_event event;

    ck_assert_int_eq(pmu_event_parse(profile_of("zen4"), needs[_i].event, &event, NULL), PMU_OK);
    ck_assert_uint_eq(pmu_event_needs(&event), needs[_i].needs);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_spelling_gives_the_attributes_that_perf_would, 0,
                        PMU_COUNT(spellings));
    tcase_add_test(tests, a_list_splits_at_commas_outside_terms_and_opens_groups);
    tcase_add_loop_test(tests, a_mistake_is_named, 0, PMU_COUNT(mistakes));
    tcase_add_test(tests, random_text_is_parsed_or_refused_with_a_message);
    tcase_add_loop_test(tests, the_thresholds_that_metrics_use_become_plain_sums, 0,
                        PMU_COUNT(resolved));
    tcase_add_test(tests, broadwell_s_names_have_the_oracle_s_codes);
    tcase_add_test(tests, zen4_s_names_have_the_oracle_s_codes);
    tcase_add_loop_test(tests, the_events_that_tools_use_on_zen_are_modelled, 0,
                        PMU_COUNT(wanted_by_tools));
    tcase_add_loop_test(tests, an_event_needs_only_what_its_count_depends_on, 0, PMU_COUNT(needs));
}
