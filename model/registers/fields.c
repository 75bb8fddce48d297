/* Converts between a register's value, its fields, and text such as "event=0xc0 usr en". */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/profile.h"

uint64_t pmu_field_put(const struct pmu_field *field, uint64_t field_value)
{
    uint64_t bits = (field_value & PMU_MASK(field->width)) << field->lsb;

    if (field->high_width)
        bits |= pmu_bits(field_value, field->width, field->high_width) << field->high_lsb;
    return bits;
}

uint64_t pmu_field_mask(const struct pmu_field *field)
{
    return pmu_field_put(field, UINT64_MAX);
}

uint64_t pmu_field_get(const struct pmu_field *field, uint64_t register_value)
{
    uint64_t value = pmu_bits(register_value, field->lsb, field->width);

    if (field->high_width)
        value |= pmu_bits(register_value, field->high_lsb, field->high_width) << field->width;
    return value;
}

static int write_range(char *text, size_t size, unsigned lsb, unsigned width)
{
    return width == 1 ? snprintf(text, size, "%u", lsb)
                      : snprintf(text, size, "%u:%u", lsb + width - 1, lsb);
}

struct pmu_field_bits pmu_field_bits(const struct pmu_field *field)
{
    struct pmu_field_bits bits;
    size_t used = 0;

    if (field->high_width) {
        used = (size_t)write_range(bits.text, sizeof bits.text, field->high_lsb, field->high_width);
        bits.text[used++] = ',';
    }
    write_range(bits.text + used, sizeof bits.text - used, field->lsb, field->width);
    return bits;
}

const struct pmu_field *pmu_field_find(const struct pmu_field *fields, size_t count,
                                       const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcasecmp(fields[i].name, name))
            return &fields[i];
    return NULL;
}

enum pmu_status pmu_field_set(const struct pmu_field *field, uint64_t field_value, uint64_t *value,
                              struct pmu_error *error)
{
    unsigned width = field->width + field->high_width;

    if (field_value > PMU_MASK(width))
        return pmu_fail(error, PMU_ERR_INPUT, "%#" PRIx64 " does not fit in %s, which has %u bit%s",
                        field_value, field->name, width, width == 1 ? "" : "s");
    *value = (*value & ~pmu_field_mask(field)) | pmu_field_put(field, field_value);
    return PMU_OK;
}

enum pmu_status pmu_register_field(const struct pmu_register *reg, const char *name,
                                   const struct pmu_field **field, struct pmu_error *error)
{
    struct pmu_suggestion near = {.word = name};
    char all[PMU_DECODED_SIZE] = "";

    *field = pmu_field_find(reg->fields, reg->field_count, name);
    if (*field)
        return PMU_OK;
    for (size_t i = 0, used = 0; i < reg->field_count && used < sizeof all; i++) {
        pmu_suggestion_offer(&near, reg->fields[i].name);
        used += (size_t)snprintf(all + used, sizeof all - used, "%s%s", i ? ", " : "; it has ",
                                 reg->fields[i].name);
    }
    return pmu_fail(error, PMU_ERR_INPUT, "%s has no field \"%s\"%s", reg->name, name,
                    near.count ? pmu_suggestion_text(&near) : all);
}

/* Replaces the event in a select, and leaves the rest of it alone. */
static enum pmu_status apply_event(const struct pmu_profile *profile,
                                   const struct pmu_register *reg, const struct pmu_location *at,
                                   const char *name, uint64_t *value, struct pmu_error *error)
{
    const struct pmu_event_unit *unit = profile->units[at->row->unit];
    struct pmu_event event;
    enum pmu_status status = pmu_event_parse(profile, name, &event, error);

    if (status)
        return status;
    if (!event.has_code || strcmp(event.pmu, unit->name) != 0)
        return pmu_fail(error, PMU_ERR_INPUT, "%s cannot select %s", reg->name, name);

    const struct pmu_field *umask = pmu_field_find(reg->fields, reg->field_count, "umask");

    *value &= ~pmu_field_mask(pmu_field_find(reg->fields, reg->field_count, "event"));
    *value = (*value & ~(umask ? pmu_field_mask(umask) : 0)) | event.code;
    return PMU_OK;
}

enum pmu_status pmu_register_apply(const struct pmu_profile *profile,
                                   const struct pmu_register *reg, const char *word,
                                   uint64_t *value, struct pmu_error *error)
{
    size_t length = strcspn(word, "=");
    const char *argument = word[length] ? word + length + 1 : NULL;
    const struct pmu_field *field;
    char name[PMU_NAME_SIZE];
    struct pmu_location at;
    uint64_t number = 1;
    enum pmu_status status;

    if (isdigit((unsigned char)word[0])) {
        status = pmu_parse_number(word, &number, error);
        *value |= status ? 0 : number;
        return status;
    }
    snprintf(name, sizeof name, "%.*s", (int)pmu_min(length, sizeof name), word);
    status = pmu_register_field(reg, name, &field, error);
    if (status)
        return status;
    if (!argument && field->width > 1)
        return pmu_fail(error, PMU_ERR_INPUT, "%s needs a value, as in %s=1", name, field->name);
    if (argument && isalpha((unsigned char)argument[0]) && !strcmp(field->name, "event") &&
        pmu_register_locate(profile, reg->address, &at) && at.row->role == PMU_ROLE_SELECT)
        return apply_event(profile, reg, &at, argument, value, error);
    status = argument ? pmu_parse_number(argument, &number, error) : PMU_OK;
    return status ? status : pmu_field_set(field, number, value, error);
}

void pmu_register_decode(const struct pmu_register *reg, uint64_t value, char *text, size_t size)
{
    size_t used = 0;

    for (size_t i = 0; i < reg->field_count && used < size; i++) {
        const struct pmu_field *field = &reg->fields[i];
        uint64_t part = pmu_field_get(field, value);
        const char *gap = used ? " " : "";

        if (part && field->width == 1)
            used += (size_t)snprintf(text + used, size - used, "%s%s", gap, field->name);
        else if (part)
            used += (size_t)snprintf(text + used, size - used, "%s%s=%#" PRIx64, gap, field->name,
                                     part);
    }

    uint64_t rest = reg->field_count ? value & reg->reserved : value;

    if (used < size && (rest || !used))
        snprintf(text + used, size - used, "%s%#" PRIx64, used ? " " : "", rest);
}
