/* A small physical memory for page tables, and a builder over it. */
#ifndef TESTS_MMU_MEMORY_H
#define TESTS_MMU_MEMORY_H

#include <pmuemu/mmu.h>

enum {
    R = PMU_PAGE_READ,
    W = PMU_PAGE_WRITE,
    X = PMU_PAGE_EXECUTE,
    U = PMU_PAGE_USER,
};

#define KIB(n) ((uint64_t)(n) << 10)
#define MIB(n) ((uint64_t)(n) << 20)
#define GIB(n) ((uint64_t)(n) << 30)

struct memory {
    struct pmu_builder builder; /* holds the address space */
    uint8_t *bytes;
    uint64_t size, used;
};

struct memory *memory_new(struct pmu_paging paging, uint64_t size);
void memory_free(struct memory *memory);
void memory_put(struct memory *memory, uint64_t pa, uint64_t entry);
uint64_t memory_get(struct memory *memory, uint64_t pa);
struct pmu_walk memory_walk(struct memory *memory, uint64_t va, unsigned access);
void memory_map(struct memory *memory, uint64_t va, uint64_t pa, uint64_t size, unsigned rights);

struct problems {
    unsigned count;
    struct pmu_table_problem first;
};

struct problems memory_check(struct memory *memory, enum pmu_status expected);

#endif
