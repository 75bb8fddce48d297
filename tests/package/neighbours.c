/*
 * A library user with several machines: two that take turns on one thread, and one on each of two
 * more threads, while the program runs an engine of its own on the same Unicorn.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/scenario.h>
#include <unicorn/unicorn.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(EXIT_FAILURE)))

enum { REPEATS = 10, CODE = 0x1000, DATA = 0x2000, PAGE = 0x1000 };

/* mov $100000, %ecx; 1: push %rcx; pop %rax; dec %ecx; jnz 1b */
#define LOOP "code b9 a0 86 01 00 51 58 ff c9 75 fa\n"

static const char *const texts[] = {
    "cpu zen4\nwrmsr 0xc0010200 0x4300c0\nwrmsr 0xc0000301 1\n" LOOP LOOP
    "expect msr 0xc0010201 == 800002\n",
    "cpu broadwell\nwrmsr 0x186 0x4300c4\nwrmsr 0x38f 1\n" LOOP LOOP "expect msr 0xc1 == 200000\n",
};

static struct pmu_scenario *start(const char *text)
{
    FILE *file = fmemopen((void *)text, strlen(text), "r");
    struct pmu_scenario *scenario;
    struct pmu_package *package;
    struct pmu_error error;

    if (pmu_scenario_new(&PMU_SCENARIO_OPTIONS_INIT, &scenario, &error) ||
        pmu_scenario_read(scenario, file, &error) ||
        pmu_scenario_start(scenario, &PMU_CONFIG_INIT, &package, &error)) {
        fprintf(stderr, "%s\n", error.message);
        exit(EXIT_FAILURE);
    }
    fclose(file);
    return scenario;
}

static void finish(struct pmu_scenario *scenario)
{
    REQUIRE(!pmu_scenario_run(scenario, NULL));
    REQUIRE(pmu_scenario_tally(scenario).expectations == 1);
    REQUIRE(pmu_scenario_tally(scenario).failures == 0);
    pmu_scenario_free(scenario);
}

static void *run_repeatedly(void *text)
{
    for (int i = 0; i < REPEATS; i++)
        finish(start(text));
    return NULL;
}

static void count_write(uc_engine *uc, uc_mem_type type, uint64_t address, int size, int64_t value,
                        void *writes)
{
    (void)uc, (void)type, (void)address, (void)size, (void)value;
    ++*(unsigned *)writes;
}

/* Its memory hook and its CPUID must be Unicorn's own. */
static void run_own_engine(void)
{
    /* mov $1000, %ecx; 1: add %ecx, 0x2000; loop 1b; xor %eax, %eax; cpuid */
    static const char code[] =
        "\xb9\xe8\x03\x00\x00\x01\x0c\x25\x00\x20\x00\x00\xe2\xf7\x31\xc0\x0f\xa2";
    uc_engine *uc;
    uc_hook hook;
    unsigned writes = 0;
    uint32_t sum, highest_leaf;

    REQUIRE(!uc_open(UC_ARCH_X86, UC_MODE_64, &uc));
    REQUIRE(!uc_mem_map(uc, CODE, 2 * PAGE, UC_PROT_ALL));
    REQUIRE(!uc_mem_write(uc, CODE, code, sizeof code));
    REQUIRE(!uc_hook_add(uc, &hook, UC_HOOK_MEM_WRITE, count_write, &writes, 1, 0));
    REQUIRE(!uc_emu_start(uc, CODE, CODE + sizeof code - 1, 0, 0));
    REQUIRE(!uc_mem_read(uc, DATA, &sum, sizeof sum));
    REQUIRE(!uc_reg_read(uc, UC_X86_REG_EAX, &highest_leaf));
    REQUIRE(writes == 1000 && sum == 1000 * 1001 / 2);
    printf("%u\n", highest_leaf);
    uc_close(uc);
}

int main(void)
{
    run_own_engine();

    struct pmu_scenario *first = start(texts[0]), *second = start(texts[1]);
    pthread_t threads[2];

    for (int i = 0; i < 2; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, run_repeatedly, (void *)texts[i]));
    while (pmu_scenario_pending(first)) {
        REQUIRE(!pmu_scenario_step(first, NULL));
        run_own_engine();
        REQUIRE(!pmu_scenario_step(second, NULL));
    }
    finish(first);
    finish(second);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
