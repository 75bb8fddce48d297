/* Register windows, and the spills and fills that Linux's trap handlers would make. */
#include <endian.h>

#include "cpu/sparc64/internal.h"

enum { SP = PMU_SPARC_O0 + 6, USABLE_WINDOWS = PMU_SPARC_WINDOWS - 2 };
enum { GROUP = 8 }; /* the outs, the locals and the ins each lie together */

uint64_t *pmu_sparc64_register(struct pmu_cpu *cpu, unsigned depth, unsigned reg)
{
    struct pmu_sparc64_env *env = cpu->env;

    if (reg < PMU_SPARC_O0)
        return &env->globals[reg];

    unsigned place =
        ((env->cwp + depth) * PMU_SPARC_WINDOW_WORDS + reg - PMU_SPARC_O0) % PMU_SPARC_FILE;
    bool moved = env->cwp == PMU_SPARC_WINDOWS - 1 && place < GROUP;

    return &env->file[place + (moved ? PMU_SPARC_FILE : 0)];
}

uint64_t pmu_sparc64_window(struct pmu_cpu *cpu, unsigned depth,
                            uint64_t words[PMU_SPARC_WINDOW_WORDS])
{
    for (unsigned i = 0; i < PMU_SPARC_WINDOW_WORDS; i += GROUP)
        memcpy(&words[i], pmu_sparc64_register(cpu, depth, PMU_SPARC_L0 + i),
               GROUP * sizeof *words);
    return *pmu_sparc64_register(cpu, depth, SP);
}

void pmu_sparc64_keep_windows(struct pmu_cpu *cpu, unsigned count)
{
    struct pmu_sparc64_env *env = cpu->env;

    env->canrestore = count;
    env->cansave = USABLE_WINDOWS - count;
}

/* The registers that count windows have three bits. */
static void step(uint32_t *count, int by)
{
    *count = (*count + by) % PMU_SPARC_WINDOWS;
}

void pmu_sparc64_saved(struct pmu_cpu *cpu)
{
    struct pmu_sparc64_env *env = cpu->env;

    step(&env->cansave, 1);
    step(env->otherwin ? &env->otherwin : &env->canrestore, -1);
}

void pmu_sparc64_restored(struct pmu_cpu *cpu)
{
    struct pmu_sparc64_env *env = cpu->env;

    step(&env->canrestore, 1);
    step(env->otherwin ? &env->otherwin : &env->cansave, -1);
    step(&env->cleanwin, env->cleanwin < PMU_SPARC_WINDOWS - 1);
}

/* The accesses count as the kernel's, at the instruction that needed them, and nothing retires. */
static void move_window(struct pmu_cpu *cpu, unsigned depth, uint64_t *image, bool write)
{
    uint64_t address = *pmu_sparc64_register(cpu, depth, SP) + PMU_SPARC_STACK_BIAS;

    if (address % sizeof *image)
        pmu_risc_misaligned(cpu, address, 0);
    pmu_risc_copy(cpu, address, image, PMU_SPARC_WINDOW_WORDS * sizeof *image, write);
    pmu_cpu_arrive(cpu, PMU_MARKER_ARRIVE);
    pmu_cpu_marker(cpu, PMU_MARKER_STRING, PMU_SPARC_WINDOW_WORDS)->string = (struct pmu_string){
        .pc = pmu_cpu_get(cpu, PMU_REG_PC),
        .addresses = {address},
        .count = PMU_SPARC_WINDOW_WORDS,
        .stride = sizeof *image,
        .length = PMU_WORD_BYTES,
        .access_count = 1,
        .kinds = {write ? PMU_ACCESS_STORE : PMU_ACCESS_LOAD},
    };
}

void pmu_sparc64_spill(struct pmu_cpu *cpu)
{
    const struct pmu_sparc64_env *env = cpu->env;
    unsigned oldest = (USABLE_WINDOWS - env->cansave) % PMU_SPARC_WINDOWS;
    uint64_t image[PMU_SPARC_WINDOW_WORDS];

    pmu_sparc64_window(cpu, oldest, image);
    for (unsigned i = 0; i < PMU_SPARC_WINDOW_WORDS; i++)
        image[i] = htobe64(image[i]);
    move_window(cpu, oldest, image, true);
    pmu_sparc64_saved(cpu);
}

void pmu_sparc64_fill(struct pmu_cpu *cpu)
{
    uint64_t image[PMU_SPARC_WINDOW_WORDS];

    move_window(cpu, 1, image, false);
    for (unsigned i = 0; i < PMU_SPARC_WINDOW_WORDS; i++)
        image[i] = be64toh(image[i]);
    for (unsigned i = 0; i < PMU_SPARC_WINDOW_WORDS; i += GROUP)
        memcpy(pmu_sparc64_register(cpu, 1, PMU_SPARC_L0 + i), &image[i], GROUP * sizeof *image);
    pmu_sparc64_restored(cpu);
}

void pmu_sparc64_clean_window(struct pmu_cpu *cpu)
{
    for (unsigned reg = PMU_SPARC_O0; reg < PMU_SPARC_I0; reg++)
        *pmu_sparc64_register(cpu, PMU_SPARC_WINDOWS - 1, reg) = 0;
    step(&env_of(cpu)->cleanwin, 1);
}
