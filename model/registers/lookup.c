/* Finds a register in a profile's tables, by address, by name or by its position among them. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/profile.h"

/* `key` is the register's address or, if `by_address` is false, its ordinal. */
static bool search(const struct pmu_profile *profile, bool by_address, uint64_t key,
                   struct pmu_location *location)
{
    /* The two kinds of core in a hybrid part must agree on where a shared register is kept. */
    unsigned before = 0, kept[2] = {PMU_STORED_UNNAMED, PMU_STORED_UNNAMED};

    for (const struct pmu_table *table = profile->tables; table->rows; table++) {
        for (size_t i = 0; i < table->row_count; i++) {
            const struct pmu_row *row = &table->rows[i];
            unsigned *unnamed = &kept[pmu_row_is_shared(table, row)];
            uint64_t offset = key - (by_address ? row->address : before);
            unsigned count = pmu_max(row->count, 1),
                     stride = by_address ? pmu_max(row->stride, 1) : 1;

            if (offset < count * stride && offset % stride == 0) {
                unsigned index = (unsigned)offset / stride;
                unsigned first = row->storage ? row->storage : *unnamed;

                *location = (struct pmu_location){table, row, index, first + index, before + index};
                return true;
            }
            before += count;
            *unnamed += count;
        }
    }
    return false;
}

bool pmu_register_locate(const struct pmu_profile *profile, uint32_t address,
                         struct pmu_location *location)
{
    return search(profile, true, address, location);
}

bool pmu_register_next(const struct pmu_profile *profile, struct pmu_location *location)
{
    return search(profile, false, location->row ? location->ordinal + 1 : 0, location);
}

struct pmu_masks pmu_register_masks(const struct pmu_location *location)
{
    const struct pmu_row *row = location->row;
    struct pmu_masks masks = {.reserved = row->field_count ? UINT64_MAX : 0};

    for (unsigned i = 0; i < row->field_count; i++) {
        uint64_t mask = pmu_field_mask(&row->fields[i]);

        masks.reserved &= ~mask;
        if (row->fields[i].access == PMU_FIELD_READ_ONLY)
            masks.read_only |= mask;
        else if (row->fields[i].access == PMU_FIELD_COMMAND)
            masks.command |= mask;
    }

    bool strict = location->table->strict && !(row->flags & PMU_ROW_LENIENT);

    masks.faulting = (strict ? masks.reserved : 0) | row->faulting;
    return masks;
}

static void write_name(char name[PMU_NAME_SIZE], const char *pattern, unsigned index)
{
    const char *mark = strchr(pattern, '#');

    if (mark)
        snprintf(name, PMU_NAME_SIZE, "%.*s%u%s", (int)(mark - pattern), pattern, index, mark + 1);
    else
        snprintf(name, PMU_NAME_SIZE, "%s", pattern);
}

void pmu_register_describe(const struct pmu_location *location, struct pmu_register *reg)
{
    const struct pmu_row *row = location->row;
    struct pmu_masks masks = pmu_register_masks(location);

    *reg = (struct pmu_register){
        .address = row->address + location->index * pmu_max(row->stride, 1),
        .index = location->index,
        .count = pmu_max(row->count, 1),
        .group = location->table->group,
        .doc = row->doc,
        .fields = row->fields,
        .field_count = row->field_count,
        .reset = row->reset,
        .reserved = masks.reserved,
        .faulting = masks.faulting,
        .read_only = row->flags & PMU_ROW_READ_ONLY,
        .write_only = row->flags & PMU_ROW_WRITE_ONLY,
        .shared = pmu_row_is_shared(location->table, row),
    };
    write_name(reg->name, row->name, location->index);
}

static bool search_and_describe(const struct pmu_profile *profile, bool by_address, uint64_t key,
                                struct pmu_register *reg)
{
    struct pmu_location location;

    if (!search(profile, by_address, key, &location))
        return false;
    pmu_register_describe(&location, reg);
    return true;
}

bool pmu_register_at(const struct pmu_profile *profile, uint32_t address, struct pmu_register *reg)
{
    return search_and_describe(profile, true, address, reg);
}

bool pmu_register_of_pmc(const struct pmu_profile *profile, uint32_t index,
                         struct pmu_register *reg)
{
    uint32_t address;

    return profile->rdpmc_address && profile->rdpmc_address(index, &address) &&
           pmu_register_at(profile, address, reg);
}

bool pmu_register_get(const struct pmu_profile *profile, size_t index, struct pmu_register *reg)
{
    return search_and_describe(profile, false, index, reg);
}

/* Manuals differ in case and in underscores: PerfCntrGlobalCtl is PERF_CNTR_GLOBAL_CTL. */
static bool same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

static const char *without_prefixes(const char *name)
{
    static const char *const prefixes[] = {"MSR_", "IA32_", "AMD64_", "AMD_", "K7_", "F15H_"};

    for (size_t i = 0; i < PMU_COUNT(prefixes); i++)
        if (!strncasecmp(name, prefixes[i], strlen(prefixes[i])))
            name += strlen(prefixes[i]);
    return name;
}

/* Each name that does not match is offered to `near`, if given, as a possible correction. */
static bool find_name(const struct pmu_profile *profile, const char *text, struct pmu_register *reg,
                      struct pmu_suggestion *near)
{
    char name[PMU_NAME_SIZE];

    for (struct pmu_location at = {0}; pmu_register_next(profile, &at);) {
        const char *patterns[] = {at.row->name, at.row->alias};

        for (size_t i = 0; i < PMU_COUNT(patterns) && patterns[i]; i++) {
            write_name(name, patterns[i], at.index);
            if (same_name(text, name)) {
                pmu_register_describe(&at, reg);
                return true;
            }
            if (near && !i)
                pmu_suggestion_offer(near, name);
        }
    }
    return false;
}

static bool find(const struct pmu_profile *profile, const char *text, struct pmu_register *reg)
{
    uint64_t address;

    if (pmu_parse_number(text, &address, NULL) == PMU_OK)
        return search_and_describe(profile, true, address, reg);
    return find_name(profile, without_prefixes(text), reg, NULL);
}

enum pmu_status pmu_register_find(const struct pmu_profile *profile, const char *text,
                                  struct pmu_register *reg, struct pmu_error *error)
{
    struct pmu_suggestion near = {.word = without_prefixes(text)};
    const struct pmu_profile *other;

    if (find(profile, text, reg))
        return PMU_OK;
    for (size_t i = 0; (other = pmu_profile_get(i)); i++)
        if (other->arch == profile->arch && find(other, text, reg))
            return pmu_fail(error, PMU_ERR_INPUT, "%s has no register %s; %s has %s at %#" PRIx32,
                            profile->name, text, other->name, reg->name, reg->address);
    find_name(profile, near.word, reg, &near);
    return pmu_fail(error, PMU_ERR_INPUT, "%s has no register \"%s\"%s", profile->name, text,
                    near.count ? pmu_suggestion_text(&near) : "; see 'pmuemu list registers'");
}

const char *pmu_register_group_name(enum pmu_register_group group)
{
    static const char *const names[PMU_GROUPS] = {
        "Counters", "Branch records", "Precise sampling", "Uncore", "Clocks", "System", "Power",
    };

    return names[group];
}
