/*
 * One loop of a load, an add, a decrement and a branch: run on the host, or told to the model's
 * library an instruction or a block at a time.
 *
 * usage: feed native|instructions|blocks ROUNDS
 */
#include <stdlib.h>
#include <string.h>

#include <pmuemu/core.h>

enum { PC = 0x401000, DATA_WORDS = 1 << 13, BATCH = 1024 };
enum { SUM = 1, VALUE, INDEX, FLAGS, LOOP_INSNS = 4 };

static const struct pmu_insn loop[LOOP_INSNS] = {
    {.length = 4,
     .writes = {VALUE},
     .access_count = 1,
     .accesses = {{PMU_ACCESS_LOAD, INDEX, 0, 8}}},
    {.length = 3, .unit = PMU_UNIT_ALU, .reads = {SUM, VALUE}, .writes = {SUM}},
    {.length = 3, .unit = PMU_UNIT_ALU, .reads = {INDEX}, .writes = {INDEX, FLAGS}},
    {.length = 2, .unit = PMU_UNIT_ALU, .branch = PMU_BRANCH_CONDITIONAL, .reads = {FLAGS}},
};

static uint64_t data[DATA_WORDS];

static void run_native(uint64_t rounds)
{
    uint64_t sum = 0, value;

    for (; rounds >= DATA_WORDS; rounds -= DATA_WORDS) {
        uint64_t index = DATA_WORDS;

        __asm__ volatile("1: mov -8(%3,%2,8), %1; add %1, %0; dec %2; jnz 1b"
                         : "+r"(sum), "=&r"(value), "+r"(index)
                         : "r"(data));
    }
}

static uint64_t address(uint64_t round)
{
    return (uintptr_t)&data[round % DATA_WORDS];
}

static void feed_instructions(struct pmu_pipeline *pipeline, uint64_t rounds)
{
    while (rounds--)
        for (uint64_t i = 0, pc = PC; i < LOOP_INSNS; pc += loop[i++].length)
            pmu_pipeline_retire(pipeline, pc, true, &loop[i], &(uint64_t){address(rounds)});
}

static void feed_blocks(struct pmu_pipeline *pipeline, uint64_t rounds)
{
    struct pmu_block *block = pmu_block_new(PC, true, loop, LOOP_INSNS);
    uint64_t log[2 * BATCH];

    while (block && rounds) {
        size_t words = 0;

        while (rounds && words < 2 * BATCH) {
            log[words++] = (uintptr_t)block;
            log[words++] = address(--rounds);
        }
        pmu_pipeline_run(pipeline, log, words);
    }
    pmu_block_free(block);
}

int main(int argc, char **argv)
{
    struct pmu_package *package;

    if (argc != 3)
        return EXIT_FAILURE;
    uint64_t rounds = strtoull(argv[2], NULL, 10);
    if (strcmp(argv[1], "native") == 0) {
        run_native(rounds);
        return EXIT_SUCCESS;
    }
    if (pmu_package_new(&PMU_CONFIG_INIT, &package, NULL))
        return EXIT_FAILURE;

    struct pmu_pipeline *pipeline = pmu_core_pipeline(pmu_package_core(package, 0));
    (strcmp(argv[1], "blocks") == 0 ? feed_blocks : feed_instructions)(pipeline, rounds);
    bool complete = pmu_pipeline_total(pipeline, PMU_SIG_INSTRUCTIONS, true) == rounds * LOOP_INSNS;
    pmu_package_free(package);
    return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}
