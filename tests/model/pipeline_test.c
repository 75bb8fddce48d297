/* The caches, TLBs, predictor and timing, against arithmetic and plain reference models. */
#include <pmuemu/core.h>
#include <string.h>

#include "base/bits.h"
#include "mmu/tlb.h"
#include "model/pipeline/cache.h"
#include "tests/support/test.h"

enum { PC = 0x1000, DATA = 0x1000000, LINE = 64, PAGE = 0x1000 };

static struct pmu_package *package;
static struct pmu_pipeline *pipeline;

static void open_core(const char *profile, bool prefetch)
{
    struct pmu_config config = PMU_CONFIG_INIT;

    config.no_prefetch = !prefetch;
    config.cores = 2;
    ck_assert(!pmu_profile_find(profile, &config.profile, NULL));
    ck_assert(!pmu_package_new(&config, &package, NULL));
    pipeline = pmu_core_pipeline(pmu_package_core(package, 0));
}

static void close_core(void)
{
    pmu_package_free(package);
    package = NULL;
}

static uint64_t total(enum pmu_signal signal)
{
    return pmu_pipeline_total(pipeline, signal, true);
}

static void touch(struct pmu_pipeline *core, enum pmu_access_kind kind, uint64_t va)
{
    struct pmu_insn insn = {
        .length = 1, .access_count = 1, .accesses = {{.kind = kind, .size = 8}}};

    pmu_pipeline_retire(core, PC, true, &insn, &va);
}

static void branch(enum pmu_branch_kind kind, uint64_t from, uint64_t to)
{
    pmu_pipeline_retire(pipeline, from, true, &(struct pmu_insn){.length = 2, .branch = kind},
                        NULL);
    pmu_pipeline_arrive(pipeline, to, true);
}

static uint64_t mispredicts(enum pmu_branch_kind kind)
{
    return total(PMU_SIG_BRANCH(kind, false, true)) + total(PMU_SIG_BRANCH(kind, true, true));
}

START_TEST(both_kinds_of_cache_are_least_recently_used)
{
    enum { SETS = 4, MOST_WAYS = 12 };
    unsigned ways = 1 + _i;
    struct pmu_cache_geometry geometry = {.bytes = SETS * ways * LINE, .ways = ways};
    static struct pmu_l1 l1;
    struct pmu_cache outer = {0};
    uint64_t seed = _i, last_used[SETS * MOST_WAYS * 2] = {0};

    memset(&l1, 0, sizeof l1);
    pmu_l1_init(&l1, &geometry, LINE);
    ck_assert(pmu_cache_init(&outer, &geometry, LINE));
    for (uint64_t time = 1; time < 3000; time++) {
        uint64_t n = test_random(&seed) % (SETS * ways * 2);
        uint64_t line = n % SETS + n / SETS * PMU_BIT(29); /* some have the same key */
        unsigned newer = 0;

        for (unsigned other = n % SETS; other < PMU_COUNT(last_used); other += SETS)
            newer += last_used[other] > last_used[n];
        bool expected = last_used[n] && newer < ways;
        last_used[n] = time;

        int way = pmu_l1_find(&l1, line);
        if ((way != PMU_NO_WAY) != expected || pmu_cache_use(&outer, n, PMU_LINE_CLEAN) != expected)
            ck_abort_msg("access %lu should %s", time, expected ? "hit" : "miss");
        if (expected) {
            l1.stamps[way] = time;
        } else {
            pmu_l1_replace(&l1, pmu_l1_oldest(&l1, line), line, PMU_LINE_CLEAN, time);
            pmu_cache_insert(&outer, n, PMU_LINE_CLEAN);
        }
    }
    pmu_cache_release(&outer);
}
END_TEST

START_TEST(a_tlb_front_never_outlives_its_entry)
{
    static const struct pmu_tlb_geometry arrays[PMU_TLB_ARRAYS] = {{8, 2, 1 << 12},
                                                                   {3, 3, 1 << 21}};
    static struct pmu_tlb tlb;
    uint64_t seed = _i;

    memset(&tlb, 0, sizeof tlb);
    ck_assert(pmu_tlb_init(&tlb, arrays, _i % 2));
    for (int i = 0; i < 2000; i++) {
        uint64_t bits = test_random(&seed);
        bool large = bits & 1;
        uint64_t va = large ? PMU_BIT(30) + (bits >> 8) % (8 << 21) : (bits >> 8) % (24 << 12);
        unsigned index = pmu_tlb_find(&tlb, va);

        if (!index)
            index = pmu_tlb_insert(&tlb, va, &(struct pmu_tlb_entry){.shift = large ? 21 : 12});
        pmu_tlb_show(&tlb, index, va);
        if (bits >> 60 == 0)
            pmu_tlb_flush_page(&tlb, va, -1);
        for (unsigned n = 0; n < PMU_FRONT_PAGES; n++) {
            const struct pmu_tlb_front *front = &tlb.front[n];
            const struct pmu_tlb_entry *entry = &tlb.entries[front->slot];

            if (front->key &&
                !(entry->shift && front->key >> entry->shift == entry->va >> entry->shift))
                ck_abort_msg("step %d left page %#lx at the front", i, front->key);
        }
    }
    pmu_tlb_release(&tlb);
}
END_TEST

START_TEST(a_tlb_holds_as_many_pages_as_it_has_entries)
{
    enum { ENTRIES = 72, ROUNDS = 5 };
    unsigned pages = ENTRIES + _i;

    open_core("zen4", false);
    for (unsigned i = 0; i < ROUNDS * pages; i++)
        touch(pipeline, PMU_ACCESS_LOAD, DATA + (uint64_t)(i % pages) * PAGE);
    ck_assert_uint_eq(total(PMU_SIG_TLB_MISS(PMU_TLB_LOAD, true, PMU_PAGE_SMALL)), pages);
    ck_assert_uint_eq(total(PMU_SIG_TLB_MISS(PMU_TLB_LOAD, false, PMU_PAGE_SMALL)),
                      _i ? (ROUNDS - 1) * pages : 0);
}
END_TEST

START_TEST(every_line_stored_is_read_and_written_back_once)
{
    enum { LINES = 1 << 20 };

    open_core(_i % 2 ? "zen4" : "broadwell", _i / 2);
    for (uint64_t line = 0; line < LINES; line++)
        touch(pipeline, PMU_ACCESS_STORE, DATA + line * LINE);
    for (uint64_t line = 0; line < LINES; line++)
        touch(pipeline, PMU_ACCESS_FLUSH, DATA + line * LINE);
    /* One more line holds the code. */
    ck_assert_uint_eq(pmu_package_total(package, PMU_SIG_MEMORY_READS), LINES + 1);
    ck_assert_uint_eq(pmu_package_total(package, PMU_SIG_MEMORY_WRITES), LINES);
    /* The prefetcher needs two lines of each page to see the stream. */
    ck_assert_uint_eq(total(PMU_SIG_SERVED(PMU_REQUEST_STORE, PMU_SOURCE_MEMORY)),
                      _i / 2 ? LINES / (PAGE / LINE) * 2 : LINES);
}
END_TEST

START_TEST(a_line_that_another_core_writes_comes_from_that_core)
{
    enum { ROUNDS = 10 };
    struct pmu_translation page = {.va = DATA, .pa = DATA};

    open_core(_i ? "zen4" : "broadwell", false);
    struct pmu_pipeline *writer = pmu_core_pipeline(pmu_package_core(package, 1));
    pmu_pipeline_map(writer, &page);
    pmu_pipeline_map(pipeline, &page);
    for (int i = 0; i < ROUNDS; i++) {
        touch(writer, PMU_ACCESS_STORE, DATA);
        touch(pipeline, PMU_ACCESS_LOAD, DATA);
    }
    ck_assert_uint_eq(total(PMU_SIG_SERVED(PMU_REQUEST_LOAD, PMU_SOURCE_PEER)), ROUNDS);
}
END_TEST

/* The source does not describe it again. A second name for its line shows where the model has it.
 */
START_TEST(a_global_page_is_remembered_over_local_flushes)
{
    enum { PAGES = 100000, FRAME = 77 * PAGE };

    open_core("zen4", false);
    pmu_pipeline_map(pipeline, &(struct pmu_translation){.va = DATA, .pa = FRAME, .global = true});
    for (uint64_t page = 1; page <= PAGES; page++) {
        if (page % 1000 == 0)
            pmu_pipeline_flush(pipeline, PMU_FLUSH_LOCAL, 0);
        pmu_pipeline_map(pipeline,
                         &(struct pmu_translation){.va = DATA + page * PAGE, .pa = FRAME});
    }
    touch(pipeline, PMU_ACCESS_LOAD, DATA);
    touch(pipeline, PMU_ACCESS_LOAD, DATA + PAGES * PAGE);
    ck_assert_uint_eq(total(PMU_SIG_SERVED(PMU_REQUEST_LOAD, PMU_SOURCE_MEMORY)), 1);
}
END_TEST

START_TEST(patterns_are_learnt_and_coin_tosses_are_not)
{
    enum { BRANCHES = 20000 };
    uint64_t seed = 1;

    open_core("zen4", true);
    for (int i = 0; i < BRANCHES; i++) {
        branch(PMU_BRANCH_CONDITIONAL, PC, i % 5 ? PC - 16 : PC + 2);
        branch(PMU_BRANCH_INDIRECT_JUMP, PC + 8, PC + 0x100 + i % 5 * 32);
    }
    ck_assert_uint_lt(mispredicts(PMU_BRANCH_CONDITIONAL), BRANCHES / 100);
    ck_assert_uint_lt(mispredicts(PMU_BRANCH_INDIRECT_JUMP), BRANCHES / 100);
    for (int i = 0; i < BRANCHES; i++)
        branch(PMU_BRANCH_CONDITIONAL, PC, test_random(&seed) & 1 ? PC - 16 : PC + 2);
    ck_assert_double_eq_tol((double)mispredicts(PMU_BRANCH_CONDITIONAL) / BRANCHES, 0.5, 0.03);
}
END_TEST

START_TEST(returns_deeper_than_the_stack_are_mispredicted)
{
    enum { STACK = 16, DEPTH = STACK + 5 };

    open_core("broadwell", true);
    for (uint64_t i = 0; i < DEPTH; i++)
        branch(PMU_BRANCH_CALL, PC + 16 * i, PC + 16 * (i + 1));
    for (uint64_t i = DEPTH; i--;)
        branch(PMU_BRANCH_RETURN, PC + 16 * (i + 1) + 4, PC + 16 * i + 2);
    ck_assert_uint_eq(mispredicts(PMU_BRANCH_RETURN), DEPTH - STACK);
}
END_TEST

START_TEST(a_chain_costs_the_same_across_changes_of_epoch)
{
    /* Each link waits for memory, so that the run passes 2^32 issue slots. */
    enum { LINKS = 3000000, BATCH = 30000, MEMORY_CYCLES = 360 };
    struct pmu_insn load = {
        .length = 1, .writes = {1}, .access_count = 1, .accesses = {{.base = 1, .size = 8}}};

    open_core("zen4", false);
    pmu_pipeline_map(pipeline, &(struct pmu_translation){.va = DATA, .pa = DATA, .uncached = true});
    pmu_pipeline_retire(pipeline, PC, true, &load, &(uint64_t){DATA});

    uint64_t before = total(PMU_SIG_CYCLES);
    for (int i = 0; i < LINKS; i++)
        pmu_pipeline_retire(pipeline, PC, true, &load, &(uint64_t){DATA});
    ck_assert_uint_eq(total(PMU_SIG_CYCLES) - before, (uint64_t)LINKS * MEMORY_CYCLES);

    /* The same as a loop in a log. Its jump retires in the same cycle as the load. */
    static uint64_t log[2 * BATCH];
    struct pmu_insn loop[] = {load, {.length = 2, .branch = PMU_BRANCH_JUMP}};
    struct pmu_block *block = pmu_block_new(PC, true, loop, PMU_COUNT(loop));

    for (size_t i = 0; i < PMU_COUNT(log); i++)
        log[i] = i % 2 ? DATA : (uintptr_t)block;
    for (int i = 0; i < LINKS / BATCH; i++)
        pmu_pipeline_run(pipeline, log, PMU_COUNT(log));
    ck_assert_uint_eq(total(PMU_SIG_CYCLES) - before, 2 * (uint64_t)LINKS * MEMORY_CYCLES);
    pmu_block_free(block);
}
END_TEST

START_TEST(chains_further_apart_than_the_window_do_not_overlap)
{
    enum { LENGTH = 1000, ROUNDS = 50 };
    struct pmu_insn restart = {.length = 1, .writes = {1}};
    struct pmu_insn link = {.length = 1, .unit = PMU_UNIT_ALU, .reads = {1}, .writes = {1}};

    open_core("zen4", true);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < LENGTH; i++)
            pmu_pipeline_retire(pipeline, PC, true, i ? &link : &restart, NULL);
        branch(PMU_BRANCH_JUMP, PC + 8, PC);
    }
    /* A window of 320 could hide a third at most. */
    ck_assert_uint_gt(total(PMU_SIG_CYCLES), ROUNDS * LENGTH * 2 / 3);
}
END_TEST

START_TEST(a_wide_access_is_one_and_splits_only_past_the_end_of_its_line)
{
    enum { SIZE = 32 };
    struct pmu_insn insn = {
        .length = 1, .access_count = 1, .accesses = {{.kind = PMU_ACCESS_LOAD, .size = SIZE}}};

    open_core("zen4", false);
    for (uint64_t va = DATA; va < DATA + PAGE; va++)
        pmu_pipeline_retire(pipeline, PC, true, &insn, &va);
    ck_assert_uint_eq(total(PMU_SIG_LOADS), PAGE);
    ck_assert_uint_eq(total(PMU_SIG_LOAD_SPLITS_LINE), PAGE / LINE * (SIZE - 1));
    ck_assert_uint_eq(total(PMU_SIG_LOAD_SPLITS_PAGE), SIZE - 1);
}
END_TEST

/* The cycles of one round of a loop over these instructions, once it has settled. */
static double cycles_of_loop(const struct pmu_insn *insns, unsigned count, const uint64_t *vas)
{
    enum { ROUNDS = 2000 };
    uint64_t before = 0;

    for (int round = -ROUNDS; round < ROUNDS; round++) {
        before = round ? before : total(PMU_SIG_CYCLES);
        for (unsigned i = 0; i < count; i++)
            pmu_pipeline_retire(pipeline, PC + i, true, &insns[i], &vas[i]);
        branch(PMU_BRANCH_JUMP, PC + count, PC);
    }
    return (double)(total(PMU_SIG_CYCLES) - before) / ROUNDS;
}

START_TEST(a_load_waits_for_a_store_to_its_address)
{
    /* Broadwell forwards in 5 cycles. Zen 4 takes 6, or none if the address has no index. */
    static const struct {
        const char *cpu;
        uint8_t index;
        uint64_t distance;
        double cycles;
    } cases[] = {{"broadwell", 0, 0, 5 + 3},
                 {"zen4", 2, 0, 6 + 3},
                 {"zen4", 0, 0, 3},
                 {"zen4", 2, 8, 7.0 / 6}}; /* four micro-ops, and a bubble of three slots */
    const struct pmu_insn loop[] = {
        {.length = 1,
         .writes = {1},
         .access_count = 1,
         .accesses = {{PMU_ACCESS_LOAD, .index = cases[_i].index, .size = 8}}},
        {.length = 1, .unit = PMU_UNIT_MULTIPLY, .reads = {1}, .writes = {1}},
        {.length = 1, .reads = {1}, .access_count = 1, .accesses = {{PMU_ACCESS_STORE, .size = 8}}},
    };

    open_core(cases[_i].cpu, true);
    ck_assert_double_eq_tol(
        cycles_of_loop(loop, PMU_COUNT(loop), (uint64_t[]){DATA, 0, DATA + cases[_i].distance}),
        cases[_i].cycles, 0.01);
}
END_TEST

START_TEST(independent_instructions_wait_for_their_ports)
{
    /* Zen 4 starts one multiplication and two floating-point additions in a cycle. */
    enum { COUNT = 12 };
    struct pmu_insn loop[COUNT];

    for (int i = 0; i < COUNT; i++)
        loop[i] = (struct pmu_insn){
            .length = 1, .unit = _i ? PMU_UNIT_FLOAT_ADD : PMU_UNIT_MULTIPLY, .writes = {1}};
    open_core("zen4", true);
    ck_assert_double_eq_tol(cycles_of_loop(loop, COUNT, (uint64_t[COUNT]){0}),
                            _i ? COUNT / 2 : COUNT, 0.01);
}
END_TEST

START_TEST(a_loop_is_predicted_if_its_rounds_fit_in_the_history)
{
    enum { LOOPS = 1000, HISTORY = 32 };
    int rounds = _i ? 2 * HISTORY : HISTORY - 2;

    open_core("broadwell", true);
    for (int loop = 0; loop < LOOPS; loop++) {
        for (int round = 1; round <= rounds; round++) {
            /* A branch that always goes one way takes no room in the history. */
            branch(PMU_BRANCH_CONDITIONAL, PC - 8, PC);
            branch(PMU_BRANCH_CONDITIONAL, PC, round < rounds ? PC - 8 : PC + 2);
        }
    }
    ck_assert_double_eq_tol((double)mispredicts(PMU_BRANCH_CONDITIONAL) / LOOPS, _i, 0.03);
}
END_TEST

START_TEST(a_load_with_a_short_steady_stride_is_prefetched)
{
    enum { LOADS = 2000, TRAINING = 4 };
    uint64_t stride = _i ? PAGE : 5 * LINE;

    open_core("zen4", true);
    for (uint64_t i = 0; i < LOADS; i++)
        touch(pipeline, PMU_ACCESS_LOAD, DATA + i * stride);
    ck_assert_uint_eq(total(PMU_SIG_SERVED(PMU_REQUEST_LOAD, PMU_SOURCE_MEMORY)),
                      _i ? LOADS : TRAINING);
}
END_TEST

START_TEST(a_line_that_is_flushed_before_each_load_always_misses)
{
    enum { LOADS = 100 };

    open_core("zen4", true);
    for (int i = 0; i < LOADS; i++) {
        touch(pipeline, PMU_ACCESS_FLUSH, DATA);
        touch(pipeline, PMU_ACCESS_LOAD, DATA + i % 8);
    }
    ck_assert_uint_eq(total(PMU_SIG_SERVED(PMU_REQUEST_LOAD, PMU_SOURCE_MEMORY)), LOADS);
}
END_TEST

/* Two cores make locked additions at addresses `distance` apart, in turns of `turn` each. */
static void add_on_two_cores(uint64_t distance, int turn, int additions, bool other_leaves)
{
    const struct pmu_insn add = {.length = 1,
                                 .unit = PMU_UNIT_LOCKED,
                                 .flags = PMU_INSN_LOCKED,
                                 .access_count = 1,
                                 .accesses = {{PMU_ACCESS_MODIFY, .size = 8}}};
    struct pmu_pipeline *cores[] = {pipeline, pmu_core_pipeline(pmu_package_core(package, 1))};

    for (int core = 0; core < 2; core++)
        pmu_pipeline_map(cores[core], &(struct pmu_translation){.va = DATA, .pa = DATA});
    for (int i = 0; i < 2 * additions; i++) {
        int core = i / turn % 2;

        pmu_pipeline_retire(cores[core], PC, true, &add, &(uint64_t){DATA + core * distance});
        if (other_leaves && core && (i + 1) % turn == 0)
            pmu_pipeline_leave(cores[core]);
    }
}

/* On Broadwell, a locked addition takes 17 cycles once it has its data from the last one's store.
 */
enum { ADDITIONS = 200000, LOCKED_CYCLES = 5 + 17, PEER_CYCLES = 35 * 5 / 2 };

START_TEST(cores_that_write_one_line_pay_for_it_however_long_their_turns)
{
    static const int turns[] = {1, 10, 200, 2000}; /* the first two of each core are free */

    open_core("broadwell", true);
    add_on_two_cores(8, turns[_i], ADDITIONS, false);
    ck_assert_double_eq_tol((double)total(PMU_SIG_CYCLES) / ADDITIONS, PEER_CYCLES + 17, 6);
    ck_assert_double_eq_tol(
        (double)total(PMU_SIG_SERVED(PMU_REQUEST_LOAD, PMU_SOURCE_PEER)) / ADDITIONS, 1, 0.1);
}
END_TEST

START_TEST(nothing_contends_for_another_line_or_after_its_task_has_left)
{
    open_core("broadwell", true);
    add_on_two_cores(_i ? 8 : LINE, 5000, ADDITIONS, _i);
    ck_assert_double_eq_tol((double)total(PMU_SIG_CYCLES) / ADDITIONS, LOCKED_CYCLES, 0.1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, close_core);
    tcase_add_loop_test(tests, both_kinds_of_cache_are_least_recently_used, 0, 12);
    tcase_add_loop_test(tests, a_tlb_front_never_outlives_its_entry, 0, 4);
    tcase_add_loop_test(tests, a_tlb_holds_as_many_pages_as_it_has_entries, 0, 2);
    tcase_add_loop_test(tests, every_line_stored_is_read_and_written_back_once, 0, 4);
    tcase_add_loop_test(tests, a_line_that_another_core_writes_comes_from_that_core, 0, 2);
    tcase_add_test(tests, a_wide_access_is_one_and_splits_only_past_the_end_of_its_line);
    tcase_add_test(tests, a_global_page_is_remembered_over_local_flushes);
    tcase_add_test(tests, patterns_are_learnt_and_coin_tosses_are_not);
    tcase_add_test(tests, returns_deeper_than_the_stack_are_mispredicted);
    tcase_add_test(tests, a_chain_costs_the_same_across_changes_of_epoch);
    tcase_add_test(tests, chains_further_apart_than_the_window_do_not_overlap);
    tcase_add_loop_test(tests, a_load_waits_for_a_store_to_its_address, 0, 4);
    tcase_add_loop_test(tests, independent_instructions_wait_for_their_ports, 0, 2);
    tcase_add_loop_test(tests, a_loop_is_predicted_if_its_rounds_fit_in_the_history, 0, 2);
    tcase_add_loop_test(tests, a_load_with_a_short_steady_stride_is_prefetched, 0, 2);
    tcase_add_test(tests, a_line_that_is_flushed_before_each_load_always_misses);
    tcase_add_loop_test(tests, cores_that_write_one_line_pay_for_it_however_long_their_turns, 0, 4);
    tcase_add_loop_test(tests, nothing_contends_for_another_line_or_after_its_task_has_left, 0, 2);
}
