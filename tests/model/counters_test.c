/* The counting code: thresholds, overflows, budgets, meters, snapshots and injected faults. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/explain.h>

#include "model/observer.h"
#include "model/package.h"
#include "tests/model/part.h"

#define TOP PMU_BIT(48)

enum { STEPS = 5000 };

static struct part part, twin;

START_TEST(a_threshold_counts_what_a_cycle_by_cycle_record_does)
{
    unsigned threshold = 1 + _i % 5, invert = _i / 5 % 2, edge = _i / 10;
    uint64_t seed = _i, wanted = 0, cycle = 0, in_cycle = 0;
    bool was_true = false;
    char event[64];

    part_open_exact(&part, "broadwell");
    snprintf(event, sizeof event, "cpu/event=0xc0,cmask=%u,inv=%u,edge=%u/", threshold, invert,
             edge);

    struct pmu_meter *meter = part_meter(&part, event);

    for (unsigned step = 0; step < STEPS; step++, in_cycle++) {
        part_random_step(&part, &seed);
        for (; cycle < pmu_pipeline_cycles(part.pipeline); cycle++, in_cycle = 0) {
            bool is_true = (in_cycle >= threshold) != invert;

            wanted += is_true && !(edge && was_true);
            was_true = is_true;
        }
    }
    ck_assert_uint_eq(pmu_meter_read(meter), wanted);
    ck_assert(wanted || threshold > 4);
    part_close(&part);
}
END_TEST

START_TEST(the_issue_slots_add_up_to_the_width_of_each_cycle)
{
    static const char *const parts[] = {"de_src_op_disp.all", "cpu/event=0x1a0,umask=0x7f/"};
    uint64_t seed = 4;

    part_open_exact(&part, "zen4");

    struct pmu_meter *cycles = part_meter(&part, "cycles");
    struct pmu_meter *used = part_meter(&part, parts[0]), *empty = part_meter(&part, parts[1]);

    for (unsigned step = 0; step < STEPS; step++)
        part_random_step(&part, &seed);
    pmu_pipeline_drain(part.pipeline);
    ck_assert_uint_eq((pmu_meter_read(used) + pmu_meter_read(empty)) / 6, pmu_meter_read(cycles));
    part_close(&part);
}
END_TEST

/* Programs counter 0 with a random event that can be counted, close to its overflow. */
static void program_randomly(struct part *target, uint64_t seed, struct pmu_event *event)
{
    const struct pmu_profile *profile = pmu_core_profile(target->core);
    bool intel = pmu_profile_has(profile, PMU_TRAIT_IMC);

    while (!pmu_event_get(profile, test_random(&seed) % 500, event) ||
           (event->type != PMU_EVENT_RAW && event->type != PMU_EVENT_HARDWARE) ||
           !event->formula.term_count || event->config1 || (intel && event->code == 0x300) ||
           (event->code & UINT16_MAX) == 0x1b7)
        continue;
    part_put(target, intel ? "A_PMC2" : "PERF_CTR2", TOP - 1 - test_random(&seed) % 50);
    part_put(target, intel ? "PERFEVTSEL2" : "PERF_CTL2", event->code | 0x530000);
}

/*
 * A load that misses two lines lowers "loads less missed lines" by one. If that is the last load, a
 * counter that was read before it stays one ahead of a meter that was not.
 */
static bool can_dip(const struct pmu_formula *formula)
{
    for (unsigned i = 0; i < formula->term_count; i++)
        if (formula->terms[i].weight < 0 && formula->terms[i].signal >= PMU_SIG_LINES &&
            formula->terms[i].signal < PMU_SIG_BRANCHES)
            return true;
    return false;
}

START_TEST(waiting_for_the_budget_to_end_misses_nothing_and_a_meter_agrees)
{
    const char *cpu = _i % 2 ? "broadwell" : "zen4", *counter = _i % 2 ? "A_PMC2" : "PERF_CTR2";
    struct pmu_config config = PMU_CONFIG_INIT;
    uint64_t seeds[2] = {_i, _i}, counted = 0;
    struct pmu_event event;

    config.skid = _i % 3 * 4;
    config.inject = _i % 5 ? 0 : PMU_INJECT_CLOCK | PMU_INJECT_RANDOM_SKID;
    part_open(&part, cpu, config);
    part_open(&twin, cpu, config);
    twin.lazy = true;
    program_randomly(&part, _i, &event);
    program_randomly(&twin, _i, &event);

    struct pmu_meter *meter = part_meter(&part, event.name);
    uint64_t start = part_get(&part, counter);

    for (unsigned step = 0, handled = 0; step < STEPS; step++) {
        part_random_step(&part, &seeds[0]);
        part_random_step(&twin, &seeds[1]);
        if (handled == part.interrupts)
            continue;
        handled++;
        counted += (part_get(&part, counter) - start) % TOP;
        start = TOP - 1 - step % 200;
        part_put(&part, counter, start);
        part_put(&twin, counter, start);
    }
    ck_assert_msg(twin.interrupt_hash == part.interrupt_hash, "%s", event.name);
    ck_assert_uint_eq(part_get(&twin, counter), part_get(&part, counter));
    counted += (part_get(&part, counter) - start) % TOP;
    ck_assert_msg(counted - pmu_meter_read(meter) <= can_dip(&event.formula), "%s", event.name);
    part_close(&part);
    part_close(&twin);
}
END_TEST

START_TEST(only_a_counter_that_interrupts_shortens_the_budget)
{
    part_open(&part, "zen4", PMU_CONFIG_INIT);
    part_meter(&part, "cpu/event=0xc0,cmask=2/");
    part_put(&part, "PERF_CTR0", TOP - 100);
    part_set(&part, "PERF_CTL0", "event=0xc0 os en");
    ck_assert_uint_eq(part.horizon, UINT64_MAX);
    part_set(&part, "PERF_CTL0", "event=0xc0 os int en");
    ck_assert_uint_eq(part.horizon, 100 + PMU_DEFAULT_SKID);
    part_close(&part);
}
END_TEST

START_TEST(a_masked_pmi_waits_on_intel_until_the_unmask_or_its_acknowledgement)
{
    part_open_exact(&part, "broadwell");
    part.masked = true;
    part_put(&part, "PMC0", -1);
    part_set(&part, "PERFEVTSEL0", "event=0xc0 os int en");
    part_nops(&part, 5);
    if (_i)
        part_put(&part, "GLOBAL_OVF_CTRL", 1);
    part.masked = false;
    pmu_core_unmask(part.core);
    pmu_core_unmask(part.core);
    ck_assert_uint_eq(part.interrupts, !_i);
    part_close(&part);
}
END_TEST

START_TEST(a_halt_ends_the_skid_and_stops_all_but_the_tsc)
{
    part_open(&part, "zen4", PMU_CONFIG_INIT);
    part_put(&part, "PERF_CTR0", -1);
    part_set(&part, "PERF_CTL0", "event=0xc0 os int en");
    part_nops(&part, 1);

    uint64_t tsc = part_get(&part, "TSC"), aperf = part_get(&part, "APERF");

    ck_assert_uint_eq(part.interrupts, 0);
    pmu_core_idle(part.core, 1000);
    ck_assert_uint_eq(part.interrupts, 1);
    ck_assert_uint_eq(part_get(&part, "TSC"), tsc + 1000);
    ck_assert_uint_eq(part_get(&part, "APERF"), aperf);
    ck_assert_uint_eq(part_get(&part, "MPERF"), aperf);
    part_close(&part);
}
END_TEST

struct samples {
    unsigned count;
    struct pmu_sample last;
};

static void keep_sample(void *context, const struct pmu_sample *sample)
{
    struct samples *samples = context;

    samples->count++;
    samples->last = *sample;
}

START_TEST(a_meter_samples_the_very_access_with_the_branches_that_led_to_it)
{
    struct samples samples = {0};
    const struct pmu_sampling sampling = {
        3, 2, {.kinds = 1 << PMU_BRANCH_CALL, .kernel = true}, &samples, keep_sample};

    part_open_exact(&part, "broadwell");
    ck_assert_int_eq(
        pmu_meter_sample(part_meter(&part, "mem_load_uops_retired.l1_miss"), &sampling, NULL),
        PMU_OK);
    ck_assert_uint_eq(pmu_core_service(part.core), UINT64_MAX);
    for (uint64_t i = 1; i <= 7; i++) {
        part_branch(&part, PMU_BRANCH_CALL, PART_CODE + 0x100 * i);
        part_branch(&part, PMU_BRANCH_JUMP, part.pc + 0x10);
        part_access(&part, PMU_ACCESS_LOAD, PART_DATA + 64 * i);
        part_access(&part, PMU_ACCESS_LOAD, PART_DATA + 64 * i + 8);
    }
    ck_assert_uint_eq(samples.count, 2);
    ck_assert_uint_eq(samples.last.pc, PART_CODE + 0x610);
    ck_assert_uint_eq(samples.last.data.va, PART_DATA + 64 * 6);
    ck_assert_int_eq(samples.last.data.source, PMU_SOURCE_MEMORY);
    ck_assert_uint_eq(samples.last.branch_count, 2);
    ck_assert_uint_eq(samples.last.branches[0].to, PART_CODE + 0x600);
    ck_assert_uint_eq(samples.last.branches[1].to, PART_CODE + 0x500);
    ck_assert_int_eq(pmu_meter_sample(part_meter(&part, "uncore_imc/data_reads/"), &sampling, NULL),
                     PMU_ERR_UNSUPPORTED);
    part_close(&part);
}
END_TEST

START_TEST(a_restored_package_goes_on_as_the_saved_one_does)
{
    struct pmu_state state = {.file = tmpfile()};
    uint64_t seed = 5;

    part_open(&part, "zen4", PMU_CONFIG_INIT);
    part_open(&twin, "zen4", PMU_CONFIG_INIT);
    part_put(&part, "PERF_CTR1", -1500);
    part_set(&part, "PERF_CTL1", "event=0xc0 usr os int en");
    part_set(&part, "DBG_EXTN_CFG", "lbr_en");
    for (unsigned step = 0; step < 1503; step++)
        part_random_step(&part, &seed);

    struct pmu_meter *meter = part_meter(&twin, "instructions");

    pmu_package_state(part.package, &state);
    rewind(state.file);
    state.restoring = true;
    pmu_package_state(twin.package, &state);
    ck_assert(!state.failed && !fclose(state.file));
    twin.pc = part.pc;
    twin.user = part.user;
    for (uint64_t step = 0, twin_seed = seed; step < 20; step++) {
        part_random_step(&part, &seed);
        part_random_step(&twin, &twin_seed);
    }
    ck_assert_uint_eq(twin.interrupt_step, 1500 + PMU_DEFAULT_SKID);
    ck_assert_uint_eq(pmu_meter_read(meter), 20);
    ck_assert_uint_eq(part_get(&twin, "LBR_FROM15"), part_get(&part, "LBR_FROM15"));
    ck_assert_uint_eq(part_get(&twin, "TSC"), part_get(&part, "TSC"));
    part_close(&part);
    part_close(&twin);
}
END_TEST

static void open_injecting(enum pmu_injection injection, uint64_t seed)
{
    struct pmu_config config = PMU_CONFIG_INIT;

    config.inject = injection;
    config.seed = seed;
    part_open(&part, "zen4", config);
}

static uint64_t skid_of_seed(uint64_t seed)
{
    open_injecting(PMU_INJECT_RANDOM_SKID, seed);
    part_put(&part, "PERF_CTR0", -1);
    part_set(&part, "PERF_CTL0", "event=0xc0 os int en");
    part_nops(&part, 20);
    part_close(&part);
    return part.interrupt_step - 1;
}

START_TEST(a_random_skid_covers_its_range_and_repeats_from_the_seed)
{
    uint64_t seen = 0;

    for (uint64_t seed = 0; seed < 60; seed++)
        seen |= PMU_BIT(skid_of_seed(seed));
    ck_assert_uint_eq(seen, PMU_MASK(PMU_DEFAULT_SKID + 1));
    ck_assert_uint_eq(skid_of_seed(7), skid_of_seed(7));
}
END_TEST

START_TEST(a_late_nmi_comes_after_the_counter_is_disabled)
{
    open_injecting(PMU_INJECT_LATE_NMI, 0);
    part_put(&part, "PERF_CTR0", -1);
    part_set(&part, "PERF_CTL0", "event=0xc0 os int en");
    part_nops(&part, 500);
    part_put(&part, "PERF_CTL0", 0);
    part_nops(&part, 20);
    ck_assert_uint_eq(part.interrupt_step, 500 + PMU_DEFAULT_SKID);
    part_close(&part);
}
END_TEST

START_TEST(reset_can_leave_a_counter_to_firmware_and_the_rest_near_their_wrap)
{
    open_injecting(PMU_INJECT_NEAR_WRAP | PMU_INJECT_FIRMWARE_COUNTER, 1);
    ck_assert_uint_eq(part_get(&part, "PERF_CTL0"), 0x430076);
    ck_assert_uint_ge(part_get(&part, "PERF_CTR5"), TOP - 256);
    part_close(&part);
}
END_TEST

START_TEST(a_wandering_clock_parts_cycles_from_time)
{
    open_injecting(PMU_INJECT_CLOCK, 1);

    uint64_t first = pmu_core_clock(part.core);
    bool changed = false;

    for (unsigned i = 0; i < 30; i++) {
        part_nops(&part, 10000);
        changed |= pmu_core_clock(part.core) != first;
    }
    ck_assert(changed);
    ck_assert_uint_ne(part_get(&part, "APERF"), part_get(&part, "MPERF"));
    part_close(&part);
}
END_TEST

START_TEST(locks_overcount_until_bit_54_is_set)
{
    const struct pmu_insn locked = {.length = 1, .flags = PMU_INSN_LOCKED};

    open_injecting(PMU_INJECT_LOCK_OVERCOUNT, 0);
    part_set(&part, "PERF_CTL0", "event=0xc0 os en");
    part_retire(&part, &locked, 0, PART_CODE);
    ck_assert_uint_eq(part_get(&part, "PERF_CTR0"), 2);
    part_put(&part, "0xc0011020", PMU_BIT(54));
    part_retire(&part, &locked, 0, PART_CODE);
    ck_assert_uint_eq(part_get(&part, "PERF_CTR0"), 3);
    part_close(&part);
}
END_TEST

START_TEST(a_part_without_the_freeze_says_so_and_goes_on_recording)
{
    uint32_t leaf[4];

    open_injecting(PMU_INJECT_NO_LBR_FREEZE, 0);
    pmu_core_cpuid(part.core, 0x80000022, 0, leaf);
    ck_assert_uint_eq(leaf[0], 3);
    part_set(&part, "DEBUGCTL", "freeze_lbr");
    part_put(&part, "PERF_CTR0", -1);
    part_set(&part, "PERF_CTL0", "event=0xc0 os int en");
    part_nops(&part, 1);
    ck_assert_uint_eq(part_get(&part, "GLOBAL_STATUS"), 1);
    part_close(&part);
}
END_TEST

static void assert_why_of(const char *counter, const char *verdict)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    ck_assert_int_eq(pmu_explain_why(out, part.core, counter, NULL), PMU_OK);
    fclose(out);
    ck_assert_msg(strstr(text, verdict), "%s", text);
    free(text);
}

static void assert_why(const char *verdict)
{
    assert_why_of("PERFEVTSEL1", verdict);
}

START_TEST(why_knows_aliases_the_uncore_and_ibs)
{
    part_open_exact(&part, "zen4");
    assert_why_of("PERF_LEGACY_CTL2", "Counter 2 (PERF_CTR2)");
    part_set(&part, "L3_PERF_CTL1", "event=4 umask=0xff en");
    assert_why_of("L3_PERF_CTR1", "the uncore holds it back");
    part_set(&part, "IBS_OP_CTL", "max_cnt=1 cnt_ctl en");
    assert_why_of("IBS_OP_CTL", "its period has not run out");
    part_nops(&part, 16);
    assert_why_of("IBS_OP_CTL", "Every condition holds");
    ck_assert_int_eq(pmu_explain_why(stdout, part.core, "LBR_SELECT", NULL), PMU_ERR_INPUT);
    part_close(&part);
}
END_TEST

START_TEST(why_names_the_first_condition_that_fails)
{
    part_open(&part, "broadwell", PMU_CONFIG_INIT);
    part.masked = true;
    part_put(&part, "GLOBAL_CTRL", 0);
    part_put(&part, "PMC1", -3);
    assert_why("because it is disabled");
    part_set(&part, "PERFEVTSEL1", "event=uops_issued.slow_lea en");
    assert_why("does not model its event");
    part_set(&part, "PERFEVTSEL1", "event=0xc0 en");
    assert_why("no privilege level is chosen");
    part_set(&part, "PERFEVTSEL1", "event=0xc0 os int en");
    assert_why("the global control holds it back");
    part_put(&part, "GLOBAL_CTRL", 2);
    assert_why("no code has run since it started");
    part_nops(&part, 1);
    assert_why("because LVTPC is masked");
    part.masked = false;
    assert_why("2 more events");
    assert_why("has not overflowed yet");
    part_nops(&part, 2);
    assert_why("its interrupt is on its way");
    part_nops(&part, PMU_DEFAULT_SKID);
    assert_why("Every condition holds");
    ck_assert_int_eq(pmu_explain_why(stdout, part.core, "7", NULL), PMU_ERR_INPUT);
    part_close(&part);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_threshold_counts_what_a_cycle_by_cycle_record_does, 0, 20);
    tcase_add_test(tests, the_issue_slots_add_up_to_the_width_of_each_cycle);
    tcase_add_loop_test(tests, waiting_for_the_budget_to_end_misses_nothing_and_a_meter_agrees, 0,
                        test_full() ? 2000 : 100);
    tcase_add_test(tests, only_a_counter_that_interrupts_shortens_the_budget);
    tcase_add_loop_test(tests, a_masked_pmi_waits_on_intel_until_the_unmask_or_its_acknowledgement,
                        0, 2);
    tcase_add_test(tests, a_halt_ends_the_skid_and_stops_all_but_the_tsc);
    tcase_add_test(tests, a_meter_samples_the_very_access_with_the_branches_that_led_to_it);
    tcase_add_test(tests, a_restored_package_goes_on_as_the_saved_one_does);
    tcase_add_test(tests, a_random_skid_covers_its_range_and_repeats_from_the_seed);
    tcase_add_test(tests, a_late_nmi_comes_after_the_counter_is_disabled);
    tcase_add_test(tests, reset_can_leave_a_counter_to_firmware_and_the_rest_near_their_wrap);
    tcase_add_test(tests, a_wandering_clock_parts_cycles_from_time);
    tcase_add_test(tests, locks_overcount_until_bit_54_is_set);
    tcase_add_test(tests, a_part_without_the_freeze_says_so_and_goes_on_recording);
    tcase_add_test(tests, why_knows_aliases_the_uncore_and_ibs);
    tcase_add_test(tests, why_names_the_first_condition_that_fails);
}
