/*
 * Random bytes as arm64, sparc64 and PowerPC code, which also overwrites itself. It must not harm
 * the host, and the fast path must agree with one instruction at a time.
 */
#include <stdlib.h>

#include "base/bits.h"
#include "cpu/cpu.h"
#include "tests/support/test.h"

enum { RAM_BYTES = 1 << 18, REPEATS = 12, STEPS = 40, REGISTERS = 32 };

struct outcome {
    uint64_t digest;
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

static void fill(struct pmu_ram *ram, enum pmu_arch arch, uint64_t *seed)
{
    uint32_t *words = pmu_ram_at(ram, 0, RAM_BYTES, true);

    for (size_t i = 0; i < RAM_BYTES / sizeof *words; i++) {
        uint32_t word = random_word(arch, seed);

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

static void run_all(enum pmu_arch arch, uint64_t seed, bool single_step, struct outcome *outcome)
{
    const struct pmu_board board = {.takes_exceptions = true, .takes_syscalls = true};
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
    fill(ram, arch, &seed);
    for (unsigned start = 0; start < (test_full() ? 4000 : 1000); start++) {
        uint64_t start_seed = test_random(&seed);

        pmu_cpu_enter(cpu, start % 2);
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
    struct outcome fast = {0}, slow = {0};

    run_all(arch, _i, false, &fast);
    run_all(arch, _i, true, &slow);
    ck_assert_uint_gt(fast.totals[true][PMU_SIG_INSTRUCTIONS], 10000);
    ck_assert_uint_eq(fast.digest, slow.digest);
    for (unsigned user = 0; user < 2; user++)
        for (unsigned signal = 0; signal < PMU_SIG_REFERENCE_CYCLES; signal++)
            ck_assert_msg(fast.totals[user][signal] == slow.totals[user][signal],
                          "signal %u differs", signal);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_fast_path_agrees_with_single_steps, 0, test_full() ? 12 : 3);
}
