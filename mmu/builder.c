/* Builds page tables of any format, from the format's layout and its encoding functions. */
#include <inttypes.h>

#include "base/error.h"
#include "mmu/format.h"

static enum pmu_status out_of_memory(struct pmu_error *error)
{
    return pmu_fail(error, PMU_ERR_LIMIT, "no guest memory is left for page tables");
}

/* A root that is smaller than 4K still gets a whole page, which is what allocators hand out. */
static enum pmu_status new_table(struct pmu_builder *builder, const struct pmu_level *level,
                                 uint64_t *pa, struct pmu_error *error)
{
    uint64_t size = pmu_mmu_entry_bytes(builder->paging.format) * PMU_BIT(level->bits);

    return builder->allocate(builder->phys.context, pmu_max(size, 4096), pa) ? PMU_OK
                                                                             : out_of_memory(error);
}

enum pmu_status pmu_builder_start(struct pmu_builder *builder, struct pmu_error *error)
{
    enum pmu_status status = pmu_mmu_validate(&builder->paging, error);
    struct pmu_layout layout = pmu_layout_of(&builder->paging);

    if (status)
        return status;
    return layout.depth ? new_table(builder, layout.levels, &builder->paging.root, error) : PMU_OK;
}

static enum pmu_status find_leaf(const struct pmu_paging *paging, const struct pmu_layout *layout,
                                 uint64_t size, struct pmu_leaf *found, struct pmu_error *error)
{
    if (!layout->depth)
        return pmu_fail(error, PMU_ERR_INPUT, "nothing can be mapped while paging is off");
    for (const struct pmu_leaf *leaf = layout->leaves; leaf->shift; leaf++) {
        if (PMU_BIT(leaf->shift) == size) {
            *found = *leaf;
            return PMU_OK;
        }
    }
    return pmu_fail(error, PMU_ERR_INPUT, "%s has no page of %" PRIu64 " bytes (it has %s)",
                    pmu_mmu_format_name(paging->format), size,
                    pmu_mmu_sizes_text(pmu_mmu_page_sizes(paging)).text);
}

static enum pmu_status check_addresses(struct pmu_builder *builder, const struct pmu_layout *layout,
                                       uint64_t va, uint64_t pa, uint64_t size,
                                       struct pmu_error *error)
{
    uint64_t root;

    if ((va | pa) & (size - 1))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "a %s page must be aligned to its size, and 0x%" PRIx64 " is not",
                        pmu_mmu_sizes_text(size).text, va & (size - 1) ? va : pa);
    if (pa >> layout->pa_bits || size > PMU_BIT(layout->pa_bits))
        return pmu_fail(error, PMU_ERR_INPUT, "0x%" PRIx64 " is not a %u-bit physical address", pa,
                        layout->pa_bits);
    if (layout->two_roots && !(~va >> layout->va_bits) && !builder->paging.high_root)
        return new_table(builder, layout->levels, &builder->paging.high_root, error);
    if (!pmu_layout_root(layout, &builder->paging, va, &root))
        return pmu_fail(error, PMU_ERR_INPUT, "0x%" PRIx64 " is outside the %u-bit address space",
                        va, layout->va_bits);
    return PMU_OK;
}

/* Finds the first entry of a page, adding the tables that lead to it. */
static enum pmu_status make_entry(struct pmu_builder *builder, const struct pmu_layout *layout,
                                  uint64_t va, const struct pmu_page *page,
                                  struct pmu_entry_place *place, struct pmu_error *error)
{
    const struct pmu_paging *paging = &builder->paging;
    const struct pmu_family *family = pmu_family_of(paging->format);
    struct pmu_leaf leaf = page->leaf;
    bool user = page->rights & PMU_PAGE_USER || !(page->rights & PMU_PAGE_ACCESS);

    if (family->root_holds_privilege && leaf.level != layout->levels[0].number &&
        pmu_find_entry(paging, &builder->phys, layout, va, layout->levels[0].number, place) &&
        place->entry.kind == PMU_ENTRY_TABLE && place->entry.user != user)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s cannot mix user and kernel pages in the %s around 0x%" PRIx64,
                        pmu_mmu_format_name(paging->format),
                        pmu_mmu_sizes_text(PMU_BIT(place->level->shift)).text, va);
    for (unsigned depth = 0; depth < layout->depth; depth++) {
        uint64_t table;

        if (!pmu_find_entry(paging, &builder->phys, layout, va, leaf.level, place))
            break;

        bool arrived = place->level->number == leaf.level;

        if (place->entry.kind == PMU_ENTRY_PAGE &&
            (!arrived || place->entry.size > PMU_BIT(leaf.shift)))
            return pmu_fail(error, PMU_ERR_INPUT,
                            "0x%" PRIx64 " is inside a %s page; unmap that first", va,
                            pmu_mmu_sizes_text(place->entry.size).text);
        if (arrived)
            return PMU_OK;

        enum pmu_status status = new_table(builder, place->level + 1, &table, error);

        if (status)
            return status;
        pmu_mmu_write_entry(paging->format, &builder->phys, place->entry_pa,
                            family->encode_table(paging, place->level->number, table, user));
    }
    return pmu_fail(error, PMU_ERR_INPUT, "a table on the way to 0x%" PRIx64 " is outside RAM", va);
}

static void invalidate(struct pmu_builder *builder, uint64_t va, uint64_t size)
{
    const struct pmu_family *family = pmu_family_of(builder->paging.format);

    if (family->invalidate)
        family->invalidate(&builder->paging, &builder->phys, va, size);
}

enum pmu_status pmu_builder_map(struct pmu_builder *builder, uint64_t va, uint64_t pa,
                                uint64_t size, unsigned rights, struct pmu_error *error)
{
    enum pmu_paging_format format = builder->paging.format;
    const struct pmu_family *family = pmu_family_of(format);
    struct pmu_page page = {.pa = pa, .rights = rights};
    struct pmu_layout layout = pmu_layout_of(&builder->paging);
    struct pmu_entry_place place;
    uint64_t entry = 0;

    enum pmu_status status = find_leaf(&builder->paging, &layout, size, &page.leaf, error);

    if (!status)
        status = check_addresses(builder, &layout, va, pa, size, error);
    if (!status)
        status = make_entry(builder, &layout, va, &page, &place, error);
    if (status)
        return status;
    for (uint64_t offset = 0; offset < size; offset += PMU_BIT(place.level->shift)) {
        if (!family->encode_page(builder, &page, offset, &entry))
            return out_of_memory(error);
        pmu_mmu_write_entry(format, &builder->phys, place.entry_pa, entry);
        place.entry_pa += pmu_mmu_entry_bytes(format);
    }
    invalidate(builder, va, size);
    return PMU_OK;
}

uint64_t pmu_builder_unmap(struct pmu_builder *builder, uint64_t va)
{
    const struct pmu_paging *paging = &builder->paging;
    unsigned entry_bytes = pmu_mmu_entry_bytes(paging->format);
    struct pmu_layout layout = pmu_layout_of(paging);
    struct pmu_entry_place place;

    if (!pmu_find_entry(paging, &builder->phys, &layout, va, PMU_NO_LEVEL, &place) ||
        place.entry.kind != PMU_ENTRY_PAGE)
        return 0;

    uint64_t count = pmu_entries_of_page(place.level, place.entry.size);
    uint64_t first = place.entry_pa & -(count * entry_bytes);
    uint64_t size = count << place.level->shift;

    for (uint64_t i = 0; i < count; i++)
        pmu_mmu_write_entry(paging->format, &builder->phys, first + i * entry_bytes, 0);
    invalidate(builder, va & -size, size);
    return size;
}
