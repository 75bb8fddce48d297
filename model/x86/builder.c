/*
 * Builds the profile of an x86 part from its data. An implementation writes its register tables as
 * local arrays, with the part's sizes and features in them, and the builder keeps copies.
 */
#include <assert.h>
#include <string.h>

#include "model/x86/x86.h"

const struct pmu_profile *pmu_x86_build(const struct pmu_profile *part,
                                        struct pmu_x86_builder *builder)
{
    const struct pmu_x86_part *x86 = part->data;

    builder->profile = *part;
    builder->profile.arch = PMU_ARCH_X86_64;
    builder->profile.generics = x86->names->generics;
    part->build(builder);
    if (strlen(x86->brand) + (strchr(x86->brand, '@') ? strlen(" 2.40GHz") : 0) >=
        PMU_X86_BRAND_BYTES)
        builder->refusal = "a brand string of more than 47 characters";
    return builder->refusal ? NULL : &builder->profile;
}

static void add_row(struct pmu_x86_builder *builder, struct pmu_row row)
{
    size_t first = builder->field_count;

    assert(builder->row_count < PMU_COUNT(builder->rows) &&
           first + row.field_count <= PMU_COUNT(builder->fields));
    for (unsigned i = 0; i < row.field_count; i++)
        if (row.fields[i].width)
            builder->fields[builder->field_count++] = row.fields[i];
    row.field_count = builder->field_count - first;
    row.fields = row.field_count ? &builder->fields[first] : NULL;
    builder->rows[builder->row_count++] = row;
}

void pmu_x86_add_table(struct pmu_x86_builder *builder, struct pmu_table table)
{
    size_t first = builder->row_count;

    assert(builder->table_count < PMU_MAX_TABLES);
    for (size_t i = 0; i < table.row_count; i++)
        if (!table.rows[i].absent)
            add_row(builder, table.rows[i]);
    table.rows = &builder->rows[first];
    table.row_count = builder->row_count - first;
    table.strict = builder->strict && table.group < PMU_GROUP_CLOCKS;
    builder->profile.tables[builder->table_count++] = table;
}

void pmu_x86_add_unit(struct pmu_x86_builder *builder, struct pmu_event_unit unit)
{
    const struct pmu_x86_part *part = builder->profile.data;
    size_t index = builder->unit_count++;

    assert(index < PMU_MAX_UNITS);
    if (!unit.families) {
        unit.families = part->names->units[index];
        unit.patterns = index ? NULL : part->names->patterns;
        unit.generation = part->names->generation;
        unit.rules = part->signals[index].rules;
        unit.rule_count = part->signals[index].rule_count;
        unit.adjust = part->signals[index].adjust;
    }
    if (!unit.families || !unit.rules)
        builder->refusal = "counters for which it gives no event names or signals";
    builder->units[index] = unit;
    builder->profile.units[index] = &builder->units[index];
}
