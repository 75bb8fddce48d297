/* Explains page-table entries and walks as text. */
#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

#include "base/error.h"
#include "mmu/format.h"

__attribute__((format(printf, 2, 3))) static void append(struct pmu_mmu_text *to,
                                                         const char *format, ...)
{
    size_t length = strlen(to->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(to->text + length, sizeof to->text - length, format, arguments);
    va_end(arguments);
}

struct pmu_mmu_text pmu_mmu_sizes_text(uint64_t sizes)
{
    static const char *const units[] = {"", "K", "M", "G", "T", "P", "E"};
    struct pmu_mmu_text result = {0};

    if (!sizes)
        append(&result, "0");
    for (; sizes; sizes &= sizes - 1) {
        unsigned shift = __builtin_ctzll(sizes);

        append(&result, "%s%u%s", *result.text ? ", " : "", 1U << shift % 10, units[shift / 10]);
    }
    return result;
}

struct pmu_mmu_text pmu_mmu_result_text(const struct pmu_paging *paging,
                                        const struct pmu_walk *walk)
{
    static const char *const stops[] = {
        [PMU_WALK_OUT_OF_RANGE] = "out of range",
        [PMU_WALK_NOT_PRESENT] = "not present",
        [PMU_WALK_RESERVED] = "reserved bit or encoding",
        [PMU_WALK_NOT_ACCESSED] = "not accessed",
        [PMU_WALK_DENIED] = "denied",
        [PMU_WALK_NO_MEMORY] = "a table is outside RAM",
    };
    const struct pmu_family *family = pmu_family_of(paging->format);
    struct pmu_mmu_text result = {0};

    if (walk->stop == PMU_WALK_OK)
        append(&result, "0x%" PRIx64 " in a page of %s", walk->pa,
               pmu_mmu_sizes_text(walk->leaf_size).text);
    else if (walk->stop == PMU_WALK_OUT_OF_RANGE && family->arch == PMU_ARCH_X86_64)
        append(&result, "not canonical (#GP)");
    else
        append(&result, "%s (%s 0x%" PRIx32 ")", stops[walk->stop], family->fault_code_name,
               walk->fault_code);
    return result;
}

enum pmu_status pmu_mmu_find_level(const struct pmu_paging *paging, const char *name,
                                   unsigned *level, struct pmu_error *error)
{
    struct pmu_mmu_text known = {0};
    struct pmu_layout layout = pmu_layout_of(paging);

    if (!layout.depth)
        return pmu_fail(error, PMU_ERR_INPUT, "there are no tables while paging is off");
    for (unsigned i = 0; i < layout.depth; i++) {
        const struct pmu_level *candidate = &layout.levels[i];

        if (name ? !strcasecmp(name, candidate->name) ||
                       (name[0] == '0' + candidate->number && !name[1])
                 : i + 1 == layout.depth) {
            *level = candidate->number;
            return PMU_OK;
        }
        append(&known, i ? ", %s" : "%s", candidate->name);
    }
    return pmu_fail(error, PMU_ERR_INPUT, "%s has no level \"%s\" (it has %s)",
                    pmu_mmu_format_name(paging->format), name, known.text);
}

const struct pmu_entry_field *pmu_mmu_entry_fields(const struct pmu_paging *paging, unsigned level,
                                                   uint64_t entry)
{
    return pmu_family_of(paging->format)->fields(paging, level, entry);
}

static void write_meaning(FILE *out, const struct pmu_paging *paging, unsigned level,
                          uint64_t value, bool sized_above)
{
    struct pmu_entry entry = pmu_family_of(paging->format)->decode(paging, level, value);

    if (entry.kind == PMU_ENTRY_EMPTY)
        fputs(value ? "invalid" : "empty", out);
    else if (entry.kind == PMU_ENTRY_TABLE)
        fprintf(out, "table at 0x%" PRIx64, entry.address);
    else if (sized_above)
        fprintf(out, "page at 0x%" PRIx64, entry.address);
    else
        fprintf(out, "%s page %s 0x%" PRIx64, pmu_mmu_sizes_text(entry.size).text,
                entry.indirect ? "through the table at" : "at", entry.address);
}

void pmu_mmu_explain_entry(FILE *out, const struct pmu_paging *paging, unsigned level,
                           uint64_t entry)
{
    unsigned entry_bits = 8 * pmu_mmu_entry_bytes(paging->format);

    fprintf(out, "0x%" PRIx64 ": ", entry);
    write_meaning(out, paging, level, entry, false);
    fputc('\n', out);
    for (const struct pmu_entry_field *field = pmu_mmu_entry_fields(paging, level, entry);
         field->name && field->lsb < entry_bits; field++) {
        struct pmu_mmu_text bits = {0};

        if (field->width > 1)
            append(&bits, "%u:", field->lsb + field->width - 1);
        append(&bits, "%u", field->lsb);
        fprintf(out, "  %5s  %-9s %3" PRIu64 "  %s\n", bits.text, field->name,
                pmu_bits(entry, field->lsb, field->width), field->doc);
    }
}

static void write_set_fields(FILE *out, const struct pmu_paging *paging,
                             const struct pmu_walk_step *step)
{
    const char *separator = ":";

    for (const struct pmu_entry_field *field =
             pmu_mmu_entry_fields(paging, step->level, step->entry);
         field->name; field++) {
        uint64_t value = pmu_bits(step->entry, field->lsb, field->width);

        if (!value)
            continue;
        fprintf(out, "%s %s", separator, field->name);
        if (field->width > 1)
            fprintf(out, "=%" PRIu64, value);
        separator = "";
    }
}

static void write_step(FILE *out, const struct pmu_paging *paging, const struct pmu_layout *layout,
                       const struct pmu_walk *walk, const struct pmu_walk_step *step)
{
    bool in_tsb = step->level >= PMU_LEVEL_TSB;
    struct pmu_mmu_text place = {0};

    if (in_tsb)
        append(&place, step->level == PMU_LEVEL_TSB ? "TSB" : "huge TSB");
    for (const struct pmu_level *level = layout->levels; level < layout->levels + layout->depth;
         level++)
        if (level->number == step->level)
            append(&place, "%s[%" PRIu64 "]", level->name,
                   step->entry_pa / pmu_mmu_entry_bytes(paging->format) & PMU_MASK(level->bits));
    fprintf(out, "  %-10s at 0x%08" PRIx64 " = 0x%0*" PRIx64 "  ", place.text, step->entry_pa,
            2 * (int)pmu_mmu_entry_bytes(paging->format), step->entry);
    if (in_tsb && (step + 1 < walk->steps + walk->step_count || walk->stop == PMU_WALK_NO_MEMORY)) {
        fputs("miss\n", out);
        return;
    }
    write_meaning(
        out, paging, step->level, step->entry,
        step > walk->steps &&
            pmu_family_of(paging->format)->decode(paging, step[-1].level, step[-1].entry).indirect);
    write_set_fields(out, paging, step);
    fputc('\n', out);
}

void pmu_mmu_explain_walk(FILE *out, const struct pmu_paging *paging, const struct pmu_walk *walk)
{
    struct pmu_layout layout = pmu_layout_of(paging);

    for (unsigned i = 0; i < walk->step_count; i++)
        write_step(out, paging, &layout, walk, &walk->steps[i]);
    fprintf(out, "  0x%" PRIx64 " -> %s", walk->va, pmu_mmu_result_text(paging, walk).text);
    if (walk->stop == PMU_WALK_OK)
        fprintf(out, "; a TLB entry holds up to %s", pmu_mmu_sizes_text(walk->tlb_size).text);
    fprintf(out, "; perf reports %s\n", pmu_mmu_sizes_text(walk->perf_size).text);
}
