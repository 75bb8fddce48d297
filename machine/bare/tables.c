/* Edits the bare board's page tables, for a scenario's `map` and `unmap`. */
#include <inttypes.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/error.h"
#include "machine/bare/bare.h"

enum { MOST_PAGES = 1 << 24 };

static bool allocate(void *context, uint64_t size, uint64_t *pa)
{
    struct pmu_bare *bare = context;

    *pa = pmu_align_up(bare->free_table, size);
    if (*pa + size > PMU_BARE_DESCRIPTORS)
        return false;
    bare->free_table = *pa + size;
    memset(pmu_ram_at(bare->machine.ram, *pa, size, true), 0, size);
    return true;
}

enum pmu_status pmu_bare_new_tables(struct pmu_bare *bare, struct pmu_paging *paging,
                                    struct pmu_error *error)
{
    struct pmu_builder builder = {*paging, bare->phys, allocate};
    enum pmu_status status = pmu_builder_start(&builder, error);

    *paging = builder.paging;
    return status;
}

static enum pmu_status map_pages(struct pmu_builder *builder,
                                 const struct pmu_bare_mapping *mapping, struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    for (uint64_t at = 0; !status && at < mapping->length; at += mapping->page_size)
        status = pmu_builder_map(builder, mapping->va + at, mapping->pa + at, mapping->page_size,
                                 mapping->rights, error);
    return status;
}

/* Finds the physical address and the rights of `va`, by trying a walk for each kind of access. */
static unsigned probe(const struct pmu_builder *builder, uint64_t va, uint64_t *pa)
{
    struct pmu_paging paging = builder->paging;
    struct pmu_walk walk;

    paging.controls = (paging.controls | PMU_PAGING_WP) & ~(PMU_PAGING_SMEP | PMU_PAGING_SMAP);
    for (int user = 1; user >= 0; user--) {
        pmu_mmu_walk(&paging, &builder->phys, va, PMU_PAGE_READ | user * PMU_PAGE_USER, &walk);
        if (walk.stop == PMU_WALK_OK) {
            *pa = walk.pa;
            return walk.rights | user * PMU_PAGE_USER;
        }
    }
    *pa = 0;
    return 0;
}

/* Breaks up the page around `va` until `va` is the edge of a page, changing no translation. */
static enum pmu_status split_at(struct pmu_builder *builder, uint64_t va, struct pmu_error *error)
{
    uint64_t sizes = pmu_mmu_page_sizes(&builder->paging);
    enum pmu_status status = PMU_OK;

    while (!status) {
        uint64_t pa;
        unsigned rights = probe(builder, va, &pa);
        uint64_t size = pmu_builder_unmap(builder, va), offset = va & (size - 1);

        if (!size)
            break;

        uint64_t smaller = offset ? sizes & (size - 1) : 0;
        uint64_t piece = smaller ? PMU_BIT(63 - __builtin_clzll(smaller)) : size;
        const struct pmu_bare_mapping pieces = {va - offset, rights ? pa - offset : 0, size, piece,
                                                rights};

        status = map_pages(builder, &pieces, error);
        if (!smaller || !(va & (piece - 1)))
            break;
    }
    return status;
}

/* Removes the pages of a range, looking at every `step` bytes. */
static enum pmu_status clear(struct pmu_builder *builder, uint64_t va, uint64_t length,
                             uint64_t step, struct pmu_error *error)
{
    if ((va | length) & (step - 1))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the address 0x%" PRIx64 " and the length %s must be multiples of the "
                        "page size, %s",
                        va, pmu_format_size(length).text, pmu_format_size(step).text);
    if (length / step > MOST_PAGES)
        return pmu_fail(error, PMU_ERR_LIMIT, "that is more than the limit of %d pages of %s",
                        MOST_PAGES, pmu_format_size(step).text);

    enum pmu_status status = split_at(builder, va, error);

    if (!status)
        status = split_at(builder, va + length, error);
    for (uint64_t at = 0; !status && at < length;)
        at += pmu_max(pmu_builder_unmap(builder, va + at), step);
    return status;
}

enum pmu_status pmu_bare_map(struct pmu_bare *bare, struct pmu_paging *paging,
                             const struct pmu_bare_mapping *mapping, struct pmu_error *error)
{
    struct pmu_builder builder = {*paging, bare->phys, allocate};
    uint64_t sizes = pmu_mmu_page_sizes(paging), size = mapping->page_size;

    if (!(size & sizes) || (size & (size - 1)))
        return pmu_fail(error, PMU_ERR_INPUT, "%s has no page of %s (it has %s)",
                        pmu_mmu_format_name(paging->format), pmu_format_size(size).text,
                        pmu_mmu_sizes_text(sizes).text);
    if (mapping->pa & (size - 1))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the physical address 0x%" PRIx64
                        " must be a multiple of the page size, %s",
                        mapping->pa, pmu_format_size(size).text);

    enum pmu_status status = clear(&builder, mapping->va, mapping->length, size, error);

    if (!status)
        status = map_pages(&builder, mapping, error);
    *paging = builder.paging;
    return status;
}

enum pmu_status pmu_bare_unmap(struct pmu_bare *bare, struct pmu_paging *paging, uint64_t va,
                               uint64_t length, struct pmu_error *error)
{
    struct pmu_builder builder = {*paging, bare->phys, allocate};
    uint64_t sizes = pmu_mmu_page_sizes(paging);

    return sizes ? clear(&builder, va, length, sizes & -sizes, error) : PMU_OK;
}

enum pmu_walk_stop pmu_bare_try_fetch(struct pmu_bare *bare, uint64_t va, bool user)
{
    struct pmu_paging paging = pmu_cpu_paging(bare->cpu);
    struct pmu_walk walk;

    pmu_mmu_walk(&paging, &bare->phys, va, PMU_PAGE_EXECUTE | (user ? PMU_PAGE_USER : 0), &walk);
    return walk.stop;
}
