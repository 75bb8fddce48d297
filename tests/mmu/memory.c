#include "tests/mmu/memory.h"

#include <stdlib.h>

#include "base/bits.h"
#include "tests/support/test.h"

static void *at(void *context, uint64_t pa, uint64_t size, bool write)
{
    struct memory *memory = context;

    (void)write;
    return pa < memory->size && size <= memory->size - pa ? memory->bytes + pa : NULL;
}

static bool allocate(void *context, uint64_t size, uint64_t *pa)
{
    struct memory *memory = context;

    *pa = pmu_align_up(memory->used, size);
    memory->used = *pa + size;
    return memory->used <= memory->size;
}

struct memory *memory_new(struct pmu_paging paging, uint64_t size)
{
    struct memory *memory = calloc(1, sizeof *memory + size);

    ck_assert_ptr_nonnull(memory);
    *memory = (struct memory){{paging, {memory, at}, allocate}, (uint8_t *)(memory + 1), size, 1};
    return memory;
}

void memory_free(struct memory *memory)
{
    free(memory);
}

void memory_put(struct memory *memory, uint64_t pa, uint64_t entry)
{
    ck_assert(pmu_mmu_write_entry(memory->builder.paging.format, &memory->builder.phys, pa, entry));
}

uint64_t memory_get(struct memory *memory, uint64_t pa)
{
    uint64_t entry = 0;

    ck_assert(pmu_mmu_read_entry(memory->builder.paging.format, &memory->builder.phys, pa, &entry));
    return entry;
}

struct pmu_walk memory_walk(struct memory *memory, uint64_t va, unsigned access)
{
    struct pmu_walk walk;

    pmu_mmu_walk(&memory->builder.paging, &memory->builder.phys, va, access, &walk);
    return walk;
}

void memory_map(struct memory *memory, uint64_t va, uint64_t pa, uint64_t size, unsigned rights)
{
    struct pmu_error error = {0};
    enum pmu_status status =
        memory->builder.paging.root ? PMU_OK : pmu_builder_start(&memory->builder, &error);

    if (!status)
        status = pmu_builder_map(&memory->builder, va, pa, size, rights, &error);
    ck_assert_msg(!status, "%s", error.message);
}

static void record_problem(void *context, const struct pmu_table_problem *problem)
{
    struct problems *problems = context;

    if (!problems->count++)
        problems->first = *problem;
}

struct problems memory_check(struct memory *memory, enum pmu_status expected)
{
    struct problems problems = {0};
    struct pmu_table_report report = {&problems, record_problem};

    ck_assert_int_eq(pmu_mmu_check(&memory->builder.paging, &memory->builder.phys, &report, NULL),
                     expected);
    return problems;
}
