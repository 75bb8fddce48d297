/* The table of page-table formats, and the calls of <pmuemu/mmu.h> that work for any of them. */
#include "mmu/format.h"

#include <strings.h>

#include "base/error.h"

static const struct {
    const char *name;
    const struct pmu_family *family;
    uint8_t entry_bytes;
} formats[PMU_PAGING_FORMATS] = {
    [PMU_PAGING_NONE] = {"none", &pmu_x86_family, 8},
    [PMU_PAGING_X86_32] = {"x86-32", &pmu_x86_family, 4},
    [PMU_PAGING_X86_PAE] = {"x86-pae", &pmu_x86_family, 8},
    [PMU_PAGING_X86_4LEVEL] = {"x86-64", &pmu_x86_family, 8},
    [PMU_PAGING_X86_5LEVEL] = {"x86-la57", &pmu_x86_family, 8},
    [PMU_PAGING_ARM64_4K] = {"arm64-4k", &pmu_arm64_family, 8},
    [PMU_PAGING_ARM64_16K] = {"arm64-16k", &pmu_arm64_family, 8},
    [PMU_PAGING_ARM64_64K] = {"arm64-64k", &pmu_arm64_family, 8},
    [PMU_PAGING_SUN4U] = {"sun4u", &pmu_sparc64_family, 8},
    [PMU_PAGING_SUN4V] = {"sun4v", &pmu_sparc64_family, 8},
    [PMU_PAGING_8XX] = {"8xx", &pmu_ppc8xx_family, 4},
    [PMU_PAGING_8XX_HUGEPD] = {"8xx-hugepd", &pmu_ppc8xx_family, 4},
};

const struct pmu_family *pmu_family_of(enum pmu_paging_format format)
{
    return formats[format].family;
}

enum pmu_status pmu_mmu_find_format(const char *name, enum pmu_paging_format *format,
                                    struct pmu_error *error)
{
    char known[256];
    size_t length = 0;

    for (unsigned i = 0; i < PMU_PAGING_FORMATS; i++) {
        if (!strcasecmp(name, formats[i].name)) {
            *format = i;
            return PMU_OK;
        }
        length +=
            snprintf(known + length, sizeof known - length, i ? ", %s" : "%s", formats[i].name);
    }
    return pmu_fail(error, PMU_ERR_INPUT, "no page-table format \"%s\" (there are %s)", name,
                    known);
}

const char *pmu_mmu_format_name(enum pmu_paging_format format)
{
    return formats[format].name;
}

enum pmu_arch pmu_mmu_format_arch(enum pmu_paging_format format)
{
    return formats[format].family->arch;
}

enum pmu_paging_format pmu_mmu_default_format(enum pmu_arch arch)
{
    static const enum pmu_paging_format defaults[] = {
        [PMU_ARCH_X86_64] = PMU_PAGING_X86_4LEVEL,
        [PMU_ARCH_ARM64] = PMU_PAGING_ARM64_4K,
        [PMU_ARCH_SPARC64] = PMU_PAGING_SUN4U,
        [PMU_ARCH_PPC8XX] = PMU_PAGING_8XX,
    };

    return defaults[arch];
}

enum pmu_status pmu_mmu_validate(const struct pmu_paging *paging, struct pmu_error *error)
{
    const struct pmu_family *family = pmu_family_of(paging->format);
    const char *name = pmu_mmu_format_name(paging->format);
    struct pmu_layout layout = pmu_layout_of(paging);

    if (paging->va_bits && paging->va_bits != layout.va_bits)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s cannot have %u-bit virtual addresses (%u is usual)", name,
                        paging->va_bits, layout.va_bits);
    if (paging->pa_bits && paging->pa_bits < 32)
        return pmu_fail(error, PMU_ERR_INPUT, "physical addresses have at least 32 bits, not %u",
                        paging->pa_bits);
    if (paging->base_shift && paging->base_shift != layout.leaves[0].shift)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s has no base page of 2^%u bytes (only the 8xx has a choice: 4K or 16K)",
                        name, paging->base_shift);
    if (paging->high_root && !layout.two_roots)
        return pmu_fail(error, PMU_ERR_INPUT, "%s has one root; only arm64 has a second", name);
    if ((paging->tsb || paging->huge_tsb) && family->arch != PMU_ARCH_SPARC64)
        return pmu_fail(error, PMU_ERR_INPUT, "%s has no TSB; only sparc64 does", name);
    if (paging->tsb_shift && pmu_tsb_shift(paging) != paging->tsb_shift)
        return pmu_fail(error, PMU_ERR_INPUT, "a TSB has 512 to 65536 slots, not 2^%u",
                        paging->tsb_shift);
    return PMU_OK;
}

void pmu_mmu_walk(const struct pmu_paging *paging, const struct pmu_phys *phys, uint64_t va,
                  unsigned access, struct pmu_walk *walk)
{
    memset(walk, 0, offsetof(struct pmu_walk, steps));
    walk->va = va;
    pmu_family_of(paging->format)->walk(paging, phys, access, walk);
    if (walk->stop != PMU_WALK_OK || !walk->perf_size || paging->controls & PMU_PAGING_AS_LINUX)
        walk->perf_size = pmu_mmu_perf_size(paging, phys, va);
}

void pmu_mmu_mark(const struct pmu_paging *paging, const struct pmu_phys *phys, unsigned access,
                  const struct pmu_walk *walk)
{
    const struct pmu_family *family = pmu_family_of(paging->format);

    if (family->mark && walk->stop == PMU_WALK_OK)
        family->mark(paging, phys, access, walk);
}

uint64_t pmu_mmu_page_sizes(const struct pmu_paging *paging)
{
    struct pmu_layout layout = pmu_layout_of(paging);
    uint64_t sizes = 0;

    for (const struct pmu_leaf *leaf = layout.leaves; leaf->shift; leaf++)
        sizes |= PMU_BIT(leaf->shift);
    return sizes;
}

unsigned pmu_mmu_entry_bytes(enum pmu_paging_format format)
{
    return formats[format].entry_bytes;
}

bool pmu_mmu_read_entry(enum pmu_paging_format format, const struct pmu_phys *phys, uint64_t pa,
                        uint64_t *entry)
{
    unsigned size = formats[format].entry_bytes;
    const void *bytes = phys->at(phys->context, pa, size, false);

    if (bytes)
        *entry = pmu_entry_load(bytes, size, formats[format].family->big_endian);
    return bytes;
}

bool pmu_mmu_write_entry(enum pmu_paging_format format, const struct pmu_phys *phys, uint64_t pa,
                         uint64_t entry)
{
    unsigned size = formats[format].entry_bytes;
    uint64_t image =
        formats[format].family->big_endian ? htobe64(entry << (64 - 8 * size)) : htole64(entry);
    void *bytes = phys->at(phys->context, pa, size, true);

    if (bytes)
        memcpy(bytes, &image, size);
    return bytes;
}

bool pmu_layout_root(const struct pmu_layout *layout, const struct pmu_paging *paging, uint64_t va,
                     uint64_t *root)
{
    if (!layout->depth)
        return false;

    uint64_t alignment = -(pmu_mmu_entry_bytes(paging->format) * PMU_BIT(layout->levels[0].bits));

    if (layout->two_roots && paging->controls & PMU_PAGING_TBI)
        va = pmu_sign_extend(va, 56);
    if (layout->two_roots && !(~va >> layout->va_bits)) {
        *root = paging->high_root & PMU_MASK(layout->pa_bits) & alignment;
        return paging->high_root;
    }
    *root = paging->root & PMU_MASK(layout->pa_bits) & alignment;
    return layout->sign_extends ? va == pmu_sign_extend(va, layout->va_bits)
                                : !(va >> layout->va_bits);
}

bool pmu_find_entry(const struct pmu_paging *paging, const struct pmu_phys *phys,
                    const struct pmu_layout *layout, uint64_t va, unsigned stop_level,
                    struct pmu_entry_place *place)
{
    uint64_t table;
    uint64_t entry;

    if (!pmu_layout_root(layout, paging, va, &table))
        return false;
    for (const struct pmu_level *level = layout->levels;; level++) {
        place->level = level;
        place->entry_pa =
            table + pmu_bits(va, level->shift, level->bits) * pmu_mmu_entry_bytes(paging->format);
        if (!pmu_mmu_read_entry(paging->format, phys, place->entry_pa, &entry))
            return false;
        place->entry = pmu_family_of(paging->format)->decode(paging, level->number, entry);
        if (place->entry.kind != PMU_ENTRY_TABLE || level->number == stop_level)
            return true;
        table = place->entry.address;
    }
}

uint64_t pmu_mmu_perf_size(const struct pmu_paging *paging, const struct pmu_phys *phys,
                           uint64_t va)
{
    const struct pmu_family *family = pmu_family_of(paging->format);
    struct pmu_layout layout = pmu_layout_of(paging);
    struct pmu_entry_place place;

    if (!pmu_find_entry(paging, phys, &layout, va, PMU_NO_LEVEL, &place))
        return 0;
    return place.entry.indirect ? family->indirect_perf_size(paging, phys, place.entry.address, va)
                                : place.entry.perf_size;
}
