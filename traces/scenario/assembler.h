/* Turns a block of assembly into bytes at an address, with GNU as and ld. */
#ifndef TRACES_SCENARIO_ASSEMBLER_H
#define TRACES_SCENARIO_ASSEMBLER_H

#include <pmuemu/mmu.h>

struct pmu_assembly {
    enum pmu_arch arch;
    const char *source;
    const char *file;    /* for messages */
    const char *folder;  /* for .include and .incbin */
    uint64_t first_line; /* of the source, in that file */
    FILE *warnings;      /* optional */
    uint64_t base, limit;
    unsigned guard; /* bytes to leave free after the code */

    void *context;
    /* Gives the value of a symbol from an earlier block. */
    bool (*find)(void *context, const char *name, uint64_t *value, bool *is_address);
    /* These receive the result. False means that memory ran out. */
    bool (*define)(void *context, const char *name, uint64_t value, bool is_address);
    bool (*place)(void *context, uint64_t address, const void *bytes, size_t size);
    bool (*record_line)(void *context, uint64_t address, uint64_t line);
};

struct pmu_assembled {
    uint64_t start, end; /* of the code that runs */
    uint64_t top;        /* past all its sections */
};

/* The message of a failure starts with "FILE:LINE: ". */
enum pmu_status pmu_assemble(const struct pmu_assembly *assembly, struct pmu_assembled *assembled,
                             struct pmu_error *error);

/* Whether the assembler knows an instruction of that name. False if it cannot be run. */
bool pmu_is_mnemonic(enum pmu_arch arch, const char *name);

#endif
