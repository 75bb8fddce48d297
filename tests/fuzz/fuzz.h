/* What the libFuzzer targets share. Each NAME_fuzz.c has its seeds in run.py. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <pmuemu/core.h>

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

#endif
