/* What the libFuzzer targets share. Each NAME_fuzz.c has its seeds in run.py. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <pmuemu/pc.h>

#include "cpu/watcher.h"
#include "machine/machine.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void fuzz_require(bool condition)
{
    if (!condition)
        abort();
}

/* The path of a file that holds the bytes until the next call. */
static inline const char *fuzz_file(const uint8_t *bytes, size_t size)
{
    static char path[32];
    static int fd = -1;

    if (fd < 0) {
        fd = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    fuzz_require(ftruncate(fd, 0) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
    return path;
}

/* Somewhere for text that nobody reads. */
static inline FILE *fuzz_sink(void)
{
    static FILE *sink;

    return sink ? sink : (sink = fopen("/dev/null", "w"));
}

/* A model that is quick to build. */
static inline struct pmu_config fuzz_config(void)
{
    struct pmu_config config = PMU_CONFIG_INIT;

    config.resizes[PMU_PART_L2] = (struct pmu_resize){true, 1 << 16, 8};
    config.resizes[PMU_PART_L3] = (struct pmu_resize){true, 1 << 18, 8};
    config.resizes[PMU_PART_L2_DTLB] = (struct pmu_resize){true, 64, 4};
    return config;
}

enum { FUZZ_CODE = 0x100020, FUZZ_STEPS = 2000 };

static inline uint64_t fuzz_limit_steps(void *pc, struct pmu_cpu *cpu)
{
    if (pmu_cpu_steps(cpu) >= FUZZ_STEPS)
        pmu_pc_pause(pc);
    return FUZZ_STEPS;
}

/* A PC that runs 32-bit code from FUZZ_CODE, and pauses for good after FUZZ_STEPS. */
static inline struct pmu_pc *fuzz_pc(unsigned cores, const void *code, size_t size)
{
    enum { MAGIC = 0x1badb002, HAS_ADDRESSES = 1 << 16, BASE = 0x100000 };
    static struct pmu_watcher watcher;
    struct {
        uint32_t header[8];
        uint8_t code[64];
    } image = {{MAGIC, HAS_ADDRESSES, -(MAGIC + HAS_ADDRESSES), BASE, BASE, 0, 0, FUZZ_CODE}, {0}};
    struct pmu_pc_config config = PMU_PC_CONFIG_INIT;
    struct pmu_pc *pc;

    memcpy(image.code, code, size);
    config.model = fuzz_config();
    config.model.cores = cores;
    config.memory = PMU_PC_MIN_MEMORY;
    fuzz_require(!pmu_pc_new(&config, &pc, NULL) &&
                 !pmu_pc_load(pc,
                              &(struct pmu_pc_image){.kernel = &image, .kernel_size = sizeof image},
                              NULL));
    watcher = (struct pmu_watcher){.context = pc, .inspect = fuzz_limit_steps};
    pmu_engine_watch(pmu_package_machine(pmu_pc_package(pc))->engine, &watcher);
    return pc;
}

#endif
