/*
 * Random bytes as arm64, sparc64 and PowerPC code, which also overwrites itself. It must not harm
 * the host, and the fast path must agree with one instruction at a time. With handlers, it is full
 * of privileged instructions, and each trap enters more of the same.
 */
#include <stdlib.h>

#include "base/bits.h"
#include "cpu/ppc.h"
#include "cpu/sparc64.h"
#include "cpu/traps.h"
#include "tests/support/test.h"

enum { RAM_BYTES = 1 << 18, REPEATS = 12, STEPS = 40, REGISTERS = 32 };

struct outcome {
    uint64_t digest, traps, loads;
    uint64_t totals[2][PMU_SIG_REFERENCE_CYCLES];
};

static void absorb(struct outcome *outcome, uint64_t value)
{
    outcome->digest = pmu_random(&outcome->digest) ^ value;
}

/* Few random branches would stay in RAM, so most get a short distance. */
static uint32_t random_word(enum pmu_arch arch, uint64_t *seed)
{
    uint64_t bits = test_random(seed);
    uint32_t word = (uint32_t)bits, distance = (uint32_t)(bits >> 40) % 16 - 8;

    if (bits >> 61)
        return word;
    if (arch == PMU_ARCH_ARM64)
        return 0x54000000 | (distance & 0x7ffff) << 5 | (word & 0xf);
    if (arch == PMU_ARCH_SPARC64)
        return 0x00400000 | (word & 0x3e200000) | (distance & 0x7ffff);
    return 0x40000000 | (word & 0x03ff0001) | (distance << 2 & 0xfffc);
}

/* Returns from traps, and accesses to the registers of traps and MMUs, with random operands. */
static uint32_t privileged_word(enum pmu_arch arch, uint64_t *seed)
{
    static const uint32_t arm64[] = {0xd69f03e0, 0xd4000001, 0xd5184020, 0xd5184000, 0xd5385200};
    static const uint8_t spaces[] = {0x04, 0x10, 0x11, 0x14, 0x1d, 0x24, 0x34, 0x45, 0x50, 0x51,
                                     0x54, 0x54, 0x55, 0x57, 0x58, 0x58, 0x5b, 0x5c, 0x5c, 0x5d,
                                     0x5e, 0x5f, 0x71, 0x81, 0x82, 0x8b, 0xc1, 0xf1};
    static const uint8_t accesses[] = {0x1b, 0x1e, 0x1e, 0x1e, 0x13, 0x3e, 0x33, 0x37};
    static const uint8_t others[] = {0x2a, 0x32, 0x32, 0x31, 0x3e, 0x3a, 0x3c, 0x3d};
    uint32_t word = (uint32_t)test_random(seed), choice = test_random(seed) >> 40;
    uint32_t spr = choice & 8 ? 784 + choice / 16 % 16 : 18 + choice / 16 % 10;

    if (arch == PMU_ARCH_ARM64)
        return arm64[choice % PMU_COUNT(arm64)] | (choice % PMU_COUNT(arm64) > 1 ? word % 32 : 0);
    if (arch == PMU_ARCH_SPARC64 && choice & 8)
        return 0xc0000000 | (word & (choice & 16 ? 0x3e07c000 : 0x3e000000)) |
               accesses[choice % 8] << 19 | spaces[choice / 32 % PMU_COUNT(spaces)] << 5;
    if (arch == PMU_ARCH_SPARC64)
        return 0x80000000 | (word & (choice & 16 ? 0x1e03e017 : 0x0203e017)) |
               others[choice % 8] << 19;
    if (choice % 8 < 2)
        return choice % 8 ? 0x4c000064 : 0x7c000264 | (word & 0xf800); /* RFI, TLBIE */
    return (choice % 8 == 2 ? 0x7c0002a6 : 0x7c0003a6) | (word & 0x03e00000) | spr % 32 << 16 |
           spr / 32 << 11;
}

/* Some traps have no handler, so that the CPU also refills TLBs and moves windows by itself. */
static bool route(void *context, struct pmu_trap *trap)
{
    struct outcome *outcome = context;

    absorb(outcome, trap->vector);
    trap->entry = outcome->digest % RAM_BYTES & -4;
    outcome->traps++;
    return outcome->digest >> 62;
}

static void note_load(void *context, const struct pmu_tlb_load *load)
{
    struct outcome *outcome = context;

    absorb(outcome, load->entry.data);
    outcome->loads++;
}

static void fill(struct pmu_ram *ram, enum pmu_arch arch, bool handlers, uint64_t *seed)
{
    uint32_t *words = pmu_ram_at(ram, 0, RAM_BYTES, true);

    for (size_t i = 0; i < RAM_BYTES / sizeof *words; i++) {
        uint32_t word =
            (handlers && test_random(seed) % 2 ? privileged_word : random_word)(arch, seed);

        words[i] = arch == PMU_ARCH_ARM64 ? word : __builtin_bswap32(word);
    }
}

/* Steps over whatever faults. */
static void run_from(struct pmu_cpu *cpu, uint64_t seed, struct outcome *outcome)
{
    struct pmu_exit exit;

    for (unsigned reg = 0; reg < REGISTERS; reg++)
        pmu_cpu_set(cpu, reg, test_random(&seed) % RAM_BYTES & -8);
    pmu_cpu_set(cpu, PMU_REG_PC, test_random(&seed) % RAM_BYTES & -4);
    for (unsigned faults = 0; faults < 8; faults++) {
        pmu_cpu_wake(cpu);
        pmu_cpu_run(cpu, STEPS, &exit);
        absorb(outcome, exit.reason << 16 | exit.vector);
        if (exit.reason != PMU_EXIT_EXCEPTION)
            break;
        pmu_cpu_set(cpu, PMU_REG_PC, pmu_cpu_get(cpu, PMU_REG_PC) + 4);
    }
    for (unsigned reg = 0; reg <= PMU_REG_FLAGS; reg++)
        absorb(outcome, pmu_cpu_get(cpu, reg));
}

/* Leaves whatever state the last code got into. */
static void prepare_handlers(struct pmu_cpu *cpu, enum pmu_arch arch, uint64_t *seed)
{
    uint64_t bits = test_random(seed);

    if (arch == PMU_ARCH_SPARC64) {
        pmu_cpu_set(cpu, PMU_SPARC_TL, bits % 2);
        pmu_cpu_set(cpu, PMU_SPARC_PSTATE, 0x16);
        pmu_cpu_pin(cpu, 0, RAM_BYTES);
    } else if (arch == PMU_ARCH_PPC8XX) {
        pmu_cpu_set(cpu, PMU_PPC_MSR, 0x9002 | (bits & 0x30));
    }
}

static void run_all(enum pmu_arch arch, uint64_t seed, bool handlers, bool single_step,
                    struct outcome *outcome)
{
    const struct pmu_board board = {.context = outcome,
                                    .takes_exceptions = true,
                                    .takes_syscalls = true,
                                    .route = handlers ? route : NULL,
                                    .tlb_loaded = note_load};
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_package *package;
    struct pmu_ram *ram;
    struct pmu_engine *engine;
    struct pmu_cpu *cpu;

    config.profile = pmu_profile_default(arch);
    ck_assert(!pmu_package_new(&config, &package, NULL));
    ck_assert(!pmu_ram_new(&(struct pmu_ram_layout){.end = RAM_BYTES}, &ram, NULL));
    ck_assert(!pmu_engine_new(arch, ram, &engine, NULL));
    ck_assert(!pmu_cpu_new(engine, pmu_package_core(package, 0), &board, &cpu, NULL));
    pmu_cpu_single_step(cpu, single_step);
    fill(ram, arch, handlers, &seed);
    for (unsigned start = 0; start < (test_full() ? 4000 : 1000); start++) {
        uint64_t start_seed = test_random(&seed);

        if (handlers)
            prepare_handlers(cpu, arch, &seed);
        pmu_cpu_enter(cpu, start % (handlers ? 8 : 2) == 1);
        /* Often enough for the pipeline to take its fast path for these blocks. */
        for (unsigned i = 0; i < REPEATS; i++)
            run_from(cpu, start_seed, outcome);
    }
    for (unsigned user = 0; user < 2; user++)
        for (unsigned signal = PMU_SIG_INSTRUCTIONS; signal < PMU_SIG_REFERENCE_CYCLES; signal++)
            outcome->totals[user][signal] =
                pmu_pipeline_total(pmu_core_pipeline(pmu_cpu_core(cpu)), signal, user);
    pmu_engine_free(engine);
    pmu_ram_free(ram);
    pmu_package_free(package);
}

START_TEST(the_fast_path_agrees_with_single_steps)
{
    enum pmu_arch arch = PMU_ARCH_ARM64 + _i % 3;
    bool handlers = _i / 3 % 2;
    struct outcome fast = {0}, slow = {0};

    run_all(arch, _i, handlers, false, &fast);
    run_all(arch, _i, handlers, true, &slow);
    ck_assert_uint_gt(fast.totals[!handlers][PMU_SIG_INSTRUCTIONS], 10000);
    ck_assert(!handlers || (fast.traps > 10000 && (fast.loads || arch == PMU_ARCH_ARM64)));
    ck_assert_uint_eq(fast.digest, slow.digest);
    for (unsigned user = 0; user < 2; user++)
        for (unsigned signal = 0; signal < PMU_SIG_REFERENCE_CYCLES; signal++)
            ck_assert_msg(fast.totals[user][signal] == slow.totals[user][signal],
                          "signal %u differs", signal);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_fast_path_agrees_with_single_steps, 0, test_full() ? 12 : 6);
}
