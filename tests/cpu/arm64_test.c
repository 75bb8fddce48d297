/*
 * What arm64's privileged state does across instructions and cores: interrupts, waits, the monitor,
 * ASIDs and snapshots. commands/arm64_privilege_test.py has the cases of one instruction.
 */
#include "cpu/arm64.h"

#include "base/bits.h"
#include "tests/support/test.h"

enum { RAM_BYTES = 1 << 24, VECTORS = 0x800, CODE = 0x1000, DATA = 0x10000, TABLES = 0x100000 };
enum { FROM_EL1 = VECTORS + 0x200, FROM_EL0 = VECTORS + 0x400, PAGE = 0x1000 };

/* Instructions. Those that reach memory have their address in X1, and their data in X2. */
#define ADD_X0 0x91000400
#define SPIN 0x14000000
#define LDR 0xf9400022
#define STR 0xf9000022
#define LDXR 0xc85f7c22
#define STXR_W3 0xc8037c22
#define DC_IVAC 0xd5087621
#define WFE 0xd503205f
#define WFI 0xd503207f
#define SEV 0xd503209f
#define SEVL 0xd50320bf
#define UNMASK_I 0xd50342ff
#define UNMASK_F 0xd50341ff
#define UNMASK_ALL 0xd51b423f
#define ERET 0xd69f03e0
#define SVC 0xd4000001
#define HVC 0xd4000002
#define SMC 0xd4000003
#define BRK 0xd4200000
#define TTBR0_X3 0xd5182003
#define CNTKCTL_X2 0xd518e102
#define SKIP 0xd538403c, 0x9100139c, 0xd518403c, ERET /* a handler that goes on past ELR_EL1 */

static struct pmu_package *package;
static struct pmu_ram *ram;
static struct pmu_engine *engine;
static struct pmu_cpu *cpus[2];
static uint64_t next_table;

#define PUT(pa, ...)                                                                              \
    memcpy(pmu_ram_at(ram, pa, sizeof(uint32_t[]){__VA_ARGS__}, true), (uint32_t[]){__VA_ARGS__}, \
           sizeof(uint32_t[]){__VA_ARGS__})

/* Each core has a page of code. */
static void start(unsigned core)
{
    pmu_arm64_start(cpus[core], CODE + core * PAGE, 0);
    pmu_cpu_set(cpus[core], PMU_ARM64_VBAR, VECTORS);
    pmu_cpu_set(cpus[core], 1, DATA);
}

static void set_up(void)
{
    struct pmu_config config = PMU_CONFIG_INIT;

    config.profile = pmu_profile_default(PMU_ARCH_ARM64);
    config.cores = PMU_COUNT(cpus);
    ck_assert(!pmu_package_new(&config, &package, NULL));
    ck_assert(!pmu_ram_new(&(struct pmu_ram_layout){.end = RAM_BYTES}, &ram, NULL));
    ck_assert(!pmu_engine_new(PMU_ARCH_ARM64, ram, &engine, NULL));
    for (unsigned i = 0; i < PMU_COUNT(cpus); i++) {
        ck_assert(!pmu_cpu_new(engine, pmu_package_core(package, i), &(struct pmu_board){0},
                               &cpus[i], NULL));
        start(i);
    }
    next_table = TABLES;
}

static void tear_down(void)
{
    pmu_engine_free(engine);
    pmu_ram_free(ram);
    pmu_package_free(package);
}

static enum pmu_exit_reason run(unsigned core, uint64_t steps)
{
    struct pmu_exit exit;

    pmu_cpu_run(cpus[core], steps, &exit);
    return exit.reason;
}

static uint64_t get(unsigned core, unsigned reg)
{
    return pmu_cpu_get(cpus[core], reg);
}

static uint64_t total(unsigned core, enum pmu_signal signal, bool user)
{
    return pmu_pipeline_total(pmu_core_pipeline(pmu_cpu_core(cpus[core])), signal, user);
}

/* The second time round, the blocks are chained. */
START_TEST(an_interrupt_comes_right_after_it_is_unmasked)
{
    bool fiq = _i == 2;

    PUT(CODE, ADD_X0, _i == 0 ? UNMASK_I : _i == 1 ? UNMASK_ALL : UNMASK_F, ADD_X0, SPIN);
    PUT(FROM_EL1 + (fiq ? PMU_ARM64_FIQ : PMU_ARM64_IRQ), SPIN);
    run(0, 100);
    ck_assert_uint_eq(get(0, 0), 2);
    start(0);
    (fiq ? pmu_arm64_set_fiq : pmu_cpu_set_interrupt)(cpus[0], true);
    run(0, 100);
    ck_assert_uint_eq(get(0, 0), 1);
    ck_assert_uint_eq(get(0, PMU_ARM64_ELR), CODE + 8);
    ck_assert_uint_eq(get(0, PMU_REG_PC), FROM_EL1 + (fiq ? PMU_ARM64_FIQ : PMU_ARM64_IRQ));
    ck_assert_uint_eq(total(0, PMU_SIG_FIQS, false), fiq);
}
END_TEST

START_TEST(a_masked_interrupt_ends_wfi_but_not_wfe)
{
    PUT(CODE, WFI, ADD_X0, WFE, ADD_X0, SPIN);
    ck_assert_int_eq(run(0, 100), PMU_EXIT_HALTED);
    ck_assert(pmu_cpu_idle(cpus[0]));
    pmu_cpu_set_interrupt(cpus[0], true);
    for (unsigned i = 0; i < 3; i++)
        ck_assert_int_eq(run(0, 100), PMU_EXIT_STOPPED);
    ck_assert_uint_eq(get(0, 0), 1);
}
END_TEST

START_TEST(wfe_waits_for_another_core)
{
    bool by_store = _i;

    PUT(CODE, SEVL, WFE, by_store ? LDXR : ADD_X0, WFE, HVC);
    PUT(CODE + PAGE, by_store ? STR : SEV, SPIN);
    for (unsigned i = 0; i < 3; i++)
        ck_assert_int_eq(run(0, 100), PMU_EXIT_STOPPED);
    ck_assert_uint_eq(total(0, PMU_SIG_INSTRUCTIONS, false), 4);
    run(1, 10);
    ck_assert_int_eq(run(0, 100), PMU_EXIT_SYSCALL);
}
END_TEST

/* Bit 9 of a timer of 50 MHz rises every 20.48 microseconds, which is 49152 ticks of 2.4 GHz. */
START_TEST(the_event_stream_ends_wfe)
{
    enum { PERIOD = 49152 };

    PUT(CODE, CNTKCTL_X2, WFE, WFE, WFE, HVC);
    pmu_cpu_set(cpus[0], 2, 9 << 4 | 1 << 2);
    for (unsigned i = 0; run(0, 100) != PMU_EXIT_SYSCALL; i++)
        ck_assert_uint_lt(i, 1000);
    ck_assert_uint_ge(pmu_core_time(pmu_cpu_core(cpus[0])), PERIOD * 5 / 2);
    ck_assert_uint_lt(pmu_core_time(pmu_cpu_core(cpus[0])), PERIOD * 5 / 2 + PERIOD / 16);
}
END_TEST

START_TEST(another_cores_store_of_the_same_value_breaks_an_exclusive)
{
    PUT(CODE, LDXR, STXR_W3, SPIN);
    PUT(CODE + PAGE, STR, SPIN);
    run(0, 1);
    if (_i)
        run(1, 1);
    run(0, 1);
    ck_assert_uint_eq(get(0, 3), _i);
}
END_TEST

START_TEST(exceptions_count_at_the_level_that_they_leave)
{
    PUT(CODE, HVC, SMC, ERET);
    PUT(CODE + 0x100, 0, BRK, BRK, LDXR, LDXR, LDXR, SVC, 0, SPIN);
    PUT(FROM_EL0, SKIP);
    pmu_cpu_set(cpus[0], 1, DATA + 1);
    pmu_cpu_set(cpus[0], PMU_ARM64_ELR, CODE + 0x100);
    ck_assert_int_eq(run(0, 100), PMU_EXIT_SYSCALL);
    ck_assert_int_eq(run(0, 100), PMU_EXIT_SYSCALL);
    run(0, 100);
    ck_assert_uint_eq(total(0, PMU_SIG_HVC, false), 1);
    ck_assert_uint_eq(total(0, PMU_SIG_SMC, false), 1);
    ck_assert_uint_eq(total(0, PMU_SIG_BRANCH(PMU_BRANCH_EXCEPTION, true, false), true), 6);
    ck_assert_uint_eq(total(0, PMU_SIG_FETCH_ABORTS, true), 2);
    ck_assert_uint_eq(total(0, PMU_SIG_DATA_ABORTS, true), 3);
    ck_assert_uint_eq(total(0, PMU_SIG_EXCEPTION_RETURNS, false), 1 + 7);
    ck_assert_uint_eq(total(0, PMU_SIG_INSTRUCTIONS, false), 3 + 7 * 4);
}
END_TEST

START_TEST(a_vector_that_faults_ends_the_run_and_keeps_the_cause)
{
    PUT(CODE, BRK);
    ck_assert_int_eq(run(0, 100), PMU_EXIT_SHUTDOWN);
    ck_assert_uint_eq(get(0, PMU_ARM64_ELR), CODE);
    ck_assert_uint_eq(get(0, PMU_ARM64_ESR) >> 26, PMU_ARM64_BRK);
}
END_TEST

/* Unicorn would take these for an ERET of its own. */
START_TEST(eret_with_a_register_is_undefined)
{
    PUT(CODE, (ERET & ~(31 << 5)) | _i << 5);
    run(0, 1);
    ck_assert_uint_eq(get(0, PMU_REG_PC), FROM_EL1);
    ck_assert_uint_eq(get(0, PMU_ARM64_ESR) >> 26, PMU_ARM64_UNKNOWN);
}
END_TEST

static bool allocate(void *context, uint64_t size, uint64_t *pa)
{
    (void)context;
    *pa = pmu_align_up(next_table, size);
    next_table = *pa + size;
    return true;
}

/* The first 64K is global code. DATA is a page of the address space's own, at `pa`. */
static struct pmu_builder new_space(uint64_t pa)
{
    struct pmu_builder builder = {{.format = PMU_PAGING_ARM64_4K}, pmu_ram_phys(ram), allocate};

    ck_assert(!pmu_builder_start(&builder, NULL));
    ck_assert(!pmu_builder_map(&builder, 0, 0, DATA,
                               PMU_PAGE_READ | PMU_PAGE_EXECUTE | PMU_PAGE_GLOBAL, NULL));
    ck_assert(!pmu_builder_map(&builder, DATA, pa, PAGE, PMU_PAGE_READ, NULL));
    PUT(pa, pa);
    return builder;
}

static void execute(unsigned core, uint32_t word)
{
    PUT(CODE + core * PAGE, word);
    pmu_cpu_set(cpus[core], PMU_REG_PC, CODE + core * PAGE);
    run(core, 1);
}

/* Loads from DATA in an address space, and returns the walks that this took. */
static uint64_t load_in(unsigned core, const struct pmu_builder *space, uint64_t asid)
{
    const enum pmu_signal walks = PMU_SIG_TLB_MISS(PMU_TLB_LOAD, true, PMU_PAGE_SMALL);
    uint64_t before = total(core, walks, false);

    pmu_cpu_set(cpus[core], 3, space->paging.root | asid << 48);
    execute(core, TTBR0_X3);
    execute(core, LDR);
    return total(core, walks, false) - before;
}

static const struct {
    uint32_t word; /* with its operand in X5 */
    uint64_t operand;
    uint8_t walks[2][2]; /* that follow it, by core and address space */
} flushes[] = {
    {0xd5088725, 0x101UL << 48 | DATA >> 12, {{1, 0}, {0, 0}}},          /* VAE1 */
    {0xd5088325, 0x101UL << 48 | DATA >> 12, {{1, 0}, {1, 0}}},          /* VAE1IS */
    {0xd50883a5, 0x201UL << 48 | DATA >> 12, {{0, 1}, {0, 1}}},          /* VALE1IS */
    {0xd5088325, 0x101UL << 48 | (DATA + PAGE) >> 12, {{0, 0}, {0, 0}}}, /* another page */
    {0xd5088365, DATA >> 12, {{1, 1}, {1, 1}}},                          /* VAAE1IS */
    {0xd5088345, 0x201UL << 48, {{0, 1}, {0, 1}}},                       /* ASIDE1IS */
    {0xd5088745, 0x001UL << 48, {{0, 0}, {0, 0}}},                       /* another ASID */
    {0xd508871f, 0, {{1, 1}, {0, 0}}},                                   /* VMALLE1 */
    {0xd508831f, 0, {{1, 1}, {1, 1}}},                                   /* VMALLE1IS */
};

START_TEST(tlbi_drops_only_what_it_names)
{
    static const uint64_t asids[] = {0x101, 0x201};
    struct pmu_builder spaces[] = {new_space(0x20000), new_space(0x30000)};

    for (unsigned core = 0; core < 2; core++) {
        pmu_cpu_set_paging(cpus[core], &spaces[0].paging);
        for (unsigned i = 0; i < 4; i++) {
            ck_assert_uint_eq(load_in(core, &spaces[i % 2], asids[i % 2]), i < 2);
            ck_assert_uint_eq(get(core, 2), i % 2 ? 0x30000 : 0x20000);
        }
    }
    pmu_cpu_set(cpus[0], 5, flushes[_i].operand);
    execute(0, flushes[_i].word);
    for (unsigned i = 0; i < 4; i++)
        ck_assert_uint_eq(load_in(i / 2, &spaces[i % 2], asids[i % 2]),
                          flushes[_i].walks[i / 2][i % 2]);
}
END_TEST

START_TEST(a_broadcast_tlbi_shows_another_core_the_new_page)
{
    struct pmu_builder space = new_space(0x20000);

    pmu_cpu_set_paging(cpus[1], &space.paging);
    execute(1, LDR);
    ck_assert(!pmu_builder_map(&space, DATA, 0x30000, PAGE, PMU_PAGE_READ, NULL));
    pmu_cpu_set(cpus[0], 5, DATA >> 12);
    execute(0, 0xd5088325);
    ck_assert_uint_eq(get(1, 2), 0x20000);
    execute(1, LDR);
    ck_assert_uint_eq(get(1, 2), 0);
}
END_TEST

START_TEST(a_snapshot_brings_back_a_watchpoint)
{
    enum { WATCHES_EL1_STORES = 0x1ff3, KDE_AND_MDE = 0xa000 };
    struct pmu_state state = {.file = tmpfile()};

    /* DBGWVR0, DBGWCR0, MDSCR and OSLAR. */
    PUT(CODE, 0xd51000c1, 0xd51000e2, 0xd5100243, 0xd510109f, UNMASK_ALL, LDR, _i ? DC_IVAC : STR,
        SPIN);
    PUT(FROM_EL1, SPIN);
    pmu_cpu_set(cpus[0], 2, WATCHES_EL1_STORES);
    pmu_cpu_set(cpus[0], 3, KDE_AND_MDE);
    run(0, 5);
    pmu_cpu_state(cpus[0], &state);
    rewind(state.file);
    state.restoring = true;
    pmu_cpu_state(cpus[1], &state);
    ck_assert(!state.failed && !fclose(state.file));
    run(1, 10);
    ck_assert_uint_eq(get(1, PMU_ARM64_ESR), _i ? 0xd6000162 : 0xd6000062);
    ck_assert_uint_eq(get(1, PMU_ARM64_FAR), DATA);
    ck_assert_uint_eq(get(1, PMU_ARM64_ELR), CODE + 6 * 4);
}
END_TEST

/* Mostly system instructions that exist, short branches, and what changes or uses SP. */
static uint32_t random_word(uint64_t *seed)
{
    static const struct {
        uint32_t value, free;
    } kinds[] = {
        {0, UINT32_MAX},          {0, UINT32_MAX},
        {0x54000000, 0xef},       {0x54ffff00, 0xef},
        {0xd5180000, 0x23ffff},   {0xd5180000, 0x20735f},
        {0xd5100000, 0x2017ff},   {0xd5100240, 0x1f},
        {0xd500401f, 0x30fe0},    {0xd5087000, 0x30fff},
        {0xd5088300, 0x4ff},      {0xd503201f, 0xe0},
        {0x910003ff, 0x40007c00}, {0xb80003e0, 0x405ffc1f},
        {0xb8000000, 0x40ffffff}, {ERET, 0},
    };
    uint64_t bits = test_random(seed);

    return kinds[bits >> 60].value | (bits & kinds[bits >> 60].free);
}

static void run_at_random(uint64_t seed, uint64_t *digest)
{
    struct pmu_cpu *cpu = cpus[seed % 2];

    start(seed % 2);
    pmu_cpu_set(cpu, PMU_ARM64_PSTATE, test_random(&seed));
    for (unsigned reg = 0; reg <= PMU_REG_SP; reg++) {
        uint64_t bits = test_random(&seed);

        pmu_cpu_set(cpu, reg, bits >> 61 || reg == PMU_REG_PC ? bits % DATA & -4 : bits);
    }
    for (unsigned turn = 0; turn < 4; turn++) {
        struct pmu_exit exit;

        pmu_cpu_set_interrupt(cpu, test_random(&seed) % 4 == 0);
        pmu_cpu_run(cpu, 50, &exit);
        *digest = pmu_random(digest) ^ exit.reason;
    }
    for (unsigned reg = 0; reg <= PMU_ARM64_MAIR; reg++)
        *digest = pmu_random(digest) ^ pmu_cpu_get(cpu, reg);
}

static uint64_t digest_of_random_code(uint64_t seed, bool single_step)
{
    uint64_t digest = 0;

    for (uint64_t pa = 0; pa < DATA; pa += sizeof(uint32_t))
        PUT(pa, random_word(&seed));
    for (unsigned core = 0; core < 2; core++)
        pmu_cpu_single_step(cpus[core], single_step);
    for (unsigned i = 0; i < (test_full() ? 20000 : 2000); i++) {
        uint64_t start_seed = test_random(&seed);

        for (uint64_t pa = VECTORS; pa < FROM_EL0 + 0x200 && i % 16 == 0; pa += PMU_ARM64_IRQ)
            PUT(pa, SKIP);
        for (unsigned again = 0; again < 3; again++)
            run_at_random(start_seed, &digest);
    }
    for (unsigned i = 0; i < 4 * PMU_SIG_REFERENCE_CYCLES; i++)
        if (i / 4 != PMU_SIG_NONE)
            digest = pmu_random(&digest) ^ total(i % 2, i / 4, i / 2 % 2);
    ck_assert_uint_gt(total(0, PMU_SIG_INSTRUCTIONS, true), 5000);
    ck_assert_uint_gt(total(0, PMU_SIG_EXCEPTION_RETURNS, false), 5000);
    return digest;
}

START_TEST(random_code_at_both_levels_runs_the_same_in_blocks_and_in_single_steps)
{
    uint64_t in_blocks = digest_of_random_code(_i, false);

    tear_down();
    set_up();
    ck_assert_uint_eq(digest_of_random_code(_i, true), in_blocks);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, an_interrupt_comes_right_after_it_is_unmasked, 0, 3);
    tcase_add_test(tests, a_masked_interrupt_ends_wfi_but_not_wfe);
    tcase_add_loop_test(tests, wfe_waits_for_another_core, 0, 2);
    tcase_add_test(tests, the_event_stream_ends_wfe);
    tcase_add_loop_test(tests, another_cores_store_of_the_same_value_breaks_an_exclusive, 0, 2);
    tcase_add_test(tests, exceptions_count_at_the_level_that_they_leave);
    tcase_add_test(tests, a_vector_that_faults_ends_the_run_and_keeps_the_cause);
    tcase_add_loop_test(tests, eret_with_a_register_is_undefined, 29, 31);
    tcase_add_loop_test(tests, tlbi_drops_only_what_it_names, 0, PMU_COUNT(flushes));
    tcase_add_test(tests, a_broadcast_tlbi_shows_another_core_the_new_page);
    tcase_add_loop_test(tests, a_snapshot_brings_back_a_watchpoint, 0, 2);
    tcase_add_loop_test(tests,
                        random_code_at_both_levels_runs_the_same_in_blocks_and_in_single_steps, 0,
                        test_full() ? 12 : 2);
}
