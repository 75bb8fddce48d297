/* Finds large pages whose entries disagree. Hardware and perf cannot: each reads only one entry. */
#include <inttypes.h>
#include <stdarg.h>

#include "base/error.h"
#include "mmu/format.h"

void pmu_table_check_report(struct pmu_table_check *check, uint64_t va, uint64_t entry_pa,
                            const char *format, ...)
{
    struct pmu_table_problem problem = {.va = va, .entry_pa = entry_pa};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(problem.message, sizeof problem.message, format, arguments);
    va_end(arguments);
    check->report->problem(check->report->context, &problem);
}

struct table {
    const struct pmu_level *level;
    uint64_t pa, va;
    const uint8_t *bytes;
    unsigned entry_bytes;
};

static struct pmu_entry entry_at(struct pmu_table_check *check, const struct table *table,
                                 uint64_t index)
{
    const struct pmu_family *family = pmu_family_of(check->paging->format);

    return family->decode(check->paging, table->level->number,
                          pmu_entry_load(table->bytes + index * table->entry_bytes,
                                         table->entry_bytes, family->big_endian));
}

static uint64_t va_at(const struct pmu_table_check *check, const struct table *table,
                      uint64_t index)
{
    const struct pmu_level *root = check->layout.levels;
    uint64_t va = table->va | index << table->level->shift;

    return check->layout.sign_extends ? pmu_sign_extend(va, root->shift + root->bits) : va;
}

static bool is_member(const struct pmu_entry *entry, const struct pmu_entry *page)
{
    return entry->kind == PMU_ENTRY_PAGE && entry->size == page->size;
}

/* Reports the first flaw in the `count` entries from `first`, which `page` says are one page. */
static void check_run(struct pmu_table_check *check, const struct table *table, uint64_t first,
                      uint64_t count, const struct pmu_entry *page)
{
    struct pmu_mmu_text size = pmu_mmu_sizes_text(page->size);
    uint64_t va = va_at(check, table, first);
    uint64_t first_pa = table->pa + first * table->entry_bytes;
    uint64_t members = 0;

    for (uint64_t i = 0; i < count; i++) {
        struct pmu_entry entry = entry_at(check, table, first + i);

        members += is_member(&entry, page);
    }
    if (members < count) {
        pmu_table_check_report(check, va, first_pa,
                               "the %s page at 0x%" PRIx64 " is stored %" PRIu64
                               " time%s, not %" PRIu64,
                               size.text, va, members, members == 1 ? "" : "s", count);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        struct pmu_entry entry = entry_at(check, table, first + i);
        uint64_t entry_pa = first_pa + i * table->entry_bytes;
        uint64_t wanted =
            (page->address & -page->size) + (page->repeats ? 0 : i << table->level->shift);

        if (entry.attributes != page->attributes) {
            pmu_table_check_report(check, va, entry_pa,
                                   "the %s page at 0x%" PRIx64
                                   " has mixed attributes: entries 0 and %" PRIu64
                                   " disagree in bits 0x%" PRIx64,
                                   size.text, va, i, entry.attributes ^ page->attributes);
            return;
        }
        if (entry.address != wanted && !page->indirect) {
            pmu_table_check_report(check, va, entry_pa,
                                   "entry %" PRIu64 " of the %s page at 0x%" PRIx64
                                   " holds the address 0x%" PRIx64 ", not 0x%" PRIx64,
                                   i, size.text, va, entry.address, wanted);
            return;
        }
    }
    if (page->indirect)
        pmu_family_of(check->paging->format)->check_indirect(check, va, first_pa);
}

static void check_table(struct pmu_table_check *check, const struct pmu_level *level, uint64_t pa,
                        uint64_t va)
{
    struct table table = {level, pa, va, NULL, pmu_mmu_entry_bytes(check->paging->format)};
    uint64_t entries = PMU_BIT(level->bits);
    uint64_t checked = 0; /* pages before this index */

    table.bytes = check->phys->at(check->phys->context, pa, entries * table.entry_bytes, false);
    if (!table.bytes) {
        pmu_table_check_report(check, va, pa,
                               "the %s table at 0x%" PRIx64 ", for 0x%" PRIx64 ", is outside RAM",
                               level->name, pa, va);
        return;
    }
    for (uint64_t i = 0; i < entries && check->entries_read <= PMU_CHECK_MAX_ENTRIES; i++) {
        struct pmu_entry entry = entry_at(check, &table, i);

        check->entries_read++;
        if (entry.kind == PMU_ENTRY_TABLE)
            check_table(check, level + 1, entry.address, va_at(check, &table, i));
        if (entry.kind != PMU_ENTRY_PAGE || i < checked)
            continue;

        uint64_t count = pmu_entries_of_page(level, entry.size);

        checked = (i & -count) + count;
        if (entry.size != count << level->shift)
            pmu_table_check_report(check, va_at(check, &table, i), pa + i * table.entry_bytes,
                                   "the %s page at 0x%" PRIx64 " cannot be stored in a %s",
                                   pmu_mmu_sizes_text(entry.size).text, va_at(check, &table, i),
                                   level->name);
        else
            check_run(check, &table, i & -count, count, &entry);
    }
}

enum pmu_status pmu_mmu_check(const struct pmu_paging *paging, const struct pmu_phys *phys,
                              const struct pmu_table_report *report, struct pmu_error *error)
{
    const struct pmu_family *family = pmu_family_of(paging->format);
    struct pmu_table_check check = {.paging = paging, .phys = phys, .report = report};
    uint64_t root;

    family->describe(paging, &check.layout);
    if (pmu_layout_root(&check.layout, paging, 0, &root))
        check_table(&check, check.layout.levels, root, 0);
    if (check.layout.two_roots && pmu_layout_root(&check.layout, paging, UINT64_MAX, &root))
        check_table(&check, check.layout.levels, root, -PMU_BIT(check.layout.va_bits));
    if (family->check_copies)
        family->check_copies(&check);
    if (check.entries_read > PMU_CHECK_MAX_ENTRIES)
        return pmu_fail(error, PMU_ERR_LIMIT,
                        "gave up after %d entries; do the tables point at each other?",
                        PMU_CHECK_MAX_ENTRIES);
    return PMU_OK;
}
