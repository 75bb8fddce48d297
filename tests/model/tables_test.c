/* Lints every profile's tables, and holds every register to the rules that its row states. */
#include <stdlib.h>
#include <string.h>

#include <pmuemu/explain.h>

#include "model/parts/parts.h"
#include "tests/model/invented.h"

#define ADDRESS(name) &(name),
static const struct pmu_profile *const parts[] = {PMU_PARTS_LIST(ADDRESS)};
static const struct pmu_profile *const invented[] = {&pmu_invented_intel, &pmu_invented_amd};

/* Fails for a part whose data asks for what is not implemented. */
static const struct pmu_profile *profile_at(size_t index)
{
    const struct pmu_profile *profile = NULL;
    struct pmu_error error;

    if (index >= PMU_COUNT(parts))
        return invented_build(invented[index - PMU_COUNT(parts)], NULL);
    ck_assert_msg(!pmu_profile_find(parts[index]->name, &profile, &error), "%s", error.message);
    return profile;
}

START_TEST(the_part_and_each_of_its_registers_have_a_source)
{
    const struct pmu_profile *profile = profile_at(_i);

    ck_assert_msg(profile->source && *profile->source, "%s", profile->name);
    for (struct pmu_location at = {0}; pmu_register_next(profile, &at);) {
        const char *source = at.row->source ? at.row->source : at.table->source;

        ck_assert_msg(source && *source, "%s of %s", at.row->name, profile->name);
    }
}
END_TEST

START_TEST(fields_do_not_overlap_and_registers_are_unique)
{
    const struct pmu_profile *profile = profile_at(_i);
    struct pmu_register reg, found;

    for (struct pmu_location at = {0}; pmu_register_next(profile, &at);) {
        uint64_t claimed = 0;

        pmu_register_describe(&at, &reg);
        for (size_t i = 0; i < reg.field_count; i++) {
            const struct pmu_field *field = &reg.fields[i];

            ck_assert_msg(field->name && field->doc && field->width, "%s", reg.name);
            ck_assert_msg(!(claimed & pmu_field_mask(field)), "%s.%s", reg.name, field->name);
            ck_assert(pmu_field_find(reg.fields, reg.field_count, field->name) == field);
            claimed |= pmu_field_mask(field);
        }
        ck_assert_msg(reg.doc && !(reg.reset & reg.reserved), "%s", reg.name);
        ck_assert_msg(at.storage < (at.row->storage ? PMU_STORED_UNNAMED : PMU_STORED_COUNT), "%s",
                      reg.name);
        ck_assert(pmu_register_at(profile, reg.address, &found));
        ck_assert_str_eq(found.name, reg.name);
        ck_assert_int_eq(pmu_register_find(profile, reg.name, &found, NULL), PMU_OK);
        ck_assert_uint_eq(found.address, reg.address);
    }
    ck_assert_uint_le(profile->counters + profile->hidden_counters, PMU_MAX_COUNTERS);
    ck_assert_uint_le(profile->uncore_counters, PMU_MAX_UNCORE_COUNTERS);
}
END_TEST

START_TEST(every_register_and_event_is_found_by_its_name_and_explained)
{
    const struct pmu_profile *profile = profile_at(_i);
    struct pmu_event event, parsed;
    struct pmu_register reg;
    char *text = NULL;
    size_t size = 0, before = 0;
    FILE *out = open_memstream(&text, &size);

    for (size_t i = 0; pmu_event_get(profile, i, &event); i++, before = size) {
        ck_assert_int_eq(pmu_event_parse(profile, event.name, &parsed, NULL), PMU_OK);
        ck_assert_msg(parsed.config == event.config && parsed.type == event.type, "%s", event.name);
        ck_assert_msg(event.formula.term_count < PMU_MAX_TERMS && *event.doc, "%s", event.name);
        ck_assert_msg(event.type > PMU_EVENT_CACHE || !event.has_code || event.fidelity,
                      "Linux maps %s to an event that is not modelled", event.name);
        pmu_explain_event(out, profile, &event);
        fflush(out);
        ck_assert_ptr_nonnull(strstr(text + before, pmu_fidelity_name(event.fidelity)));
    }
    for (size_t i = 0; pmu_register_get(profile, i, &reg); i += reg.count, before = size) {
        pmu_explain_register(out, profile, &reg, &(uint64_t){~reg.reserved});
        fflush(out);
        ck_assert_ptr_nonnull(strstr(text + before, reg.doc));
    }
    fclose(out);
    ck_assert_ptr_null(strstr(text, "(null)"));
    free(text);
}
END_TEST

START_TEST(a_decoded_value_reads_back_as_itself)
{
    const struct pmu_profile *profile = profile_at(_i);
    struct pmu_register reg;
    uint64_t seed = 1;

    for (size_t i = 0; pmu_register_get(profile, i, &reg); i++) {
        uint64_t value = test_random(&seed), again = 0;
        char text[PMU_DECODED_SIZE], *rest = text;

        pmu_register_decode(&reg, value, text, sizeof text);
        while (rest)
            ck_assert_int_eq(pmu_register_apply(profile, &reg, strsep(&rest, " "), &again, NULL),
                             0);
        ck_assert_msg(again == value, "%s", reg.name);
    }
}
END_TEST

START_TEST(a_random_write_faults_and_changes_nothing_or_keeps_no_reserved_bit)
{
    const struct pmu_profile *profile = profile_at(_i);
    struct pmu_register reg;
    struct part part;
    uint64_t seed = 2, count = 1;

    while (pmu_register_get(profile, count, &reg))
        count++;
    invented_open(&part, profile, PMU_DEFAULT_SKID);
    for (unsigned round = 0; round < 10000; round++) {
        uint64_t value = test_random(&seed), before, after;
        struct pmu_location at;

        pmu_register_get(profile, test_random(&seed) % count, &reg);
        pmu_register_locate(profile, reg.address, &at);
        value &= round % 4 ? ~reg.reserved : UINT64_MAX;
        pmu_core_peek(part.core, reg.address, &before);

        bool done = pmu_core_wrmsr(part.core, reg.address, value);

        pmu_core_peek(part.core, reg.address, &after);

        bool choosy = at.row->sign || at.row->refuses || pmu_row_is_lbr_entry(at.row);

        if (done ? reg.read_only || value & reg.faulting || (!at.row->read && after & reg.reserved)
                 : after != before || (!reg.read_only && !(value & reg.faulting) && !choosy))
            ck_abort_msg("%s takes %#llx wrongly", reg.name, (unsigned long long)value);
        part.horizon = pmu_core_service(part.core);
        part_random_step(&part, &seed);
    }
    part_close(&part);
}
END_TEST

/* The masks of a bit-by-bit probe of real parts, and of KVM where there was no probe. */
static const struct {
    const char *cpu;
    uint32_t address;
    uint64_t faulting, dropped, reset;
} probed[] = {
    {"zen4", 0xc0010200, 0, 0xfffffcf000200000, 0},
    {"zen4", 0xc001020b, 0, 0xffff000000000000, 0},
    {"zen4", 0xc0000301, 0, ~UINT64_C(0x3f), 0x3f},
    {"broadwell", 0x189, 0xffffffff00080000, 0, 0},
    {"broadwell", 0x4c4, 0xffff000000000000, 0, 0},
    {"broadwell", 0x30b, 0xffff000000000000, 0, 0},
    {"broadwell", 0x38d, ~UINT64_C(0xfff), 0, 0},
    {"broadwell", 0x38f, 0xfffffff8fffffff0, 0, 0xf},
    {"broadwell", 0x390, 0x1f7ffff8fffffff0, 0xe08000070000000f, 0},
    {"broadwell", 0x1d9, 0xffffffffffff003c, 0, 0},
    {"broadwell", 0x1c8, ~UINT64_C(0x3ff), 0, 0},
    {"broadwell", 0x1c9, ~UINT64_C(0xf), 0, 0},
    {"broadwell", 0x1a7, 0xffffffc000007000, 0, 0},
    {"broadwell", 0x3f1, 0xfffffff0fffffff0, 0, 0},
    {"broadwell", 0x3f6, 0, ~UINT64_C(0xffff), 0xffff},
    {"broadwell", 0x391, 0xffffffff1fffff80, 0, 0},
    {"broadwell", 0x394, ~UINT64_C(0x500000), 0, 0},
    {"broadwell", 0x3b3, 0xffffffffe0230000, 0, 0},
    {"broadwell", 0x717, 0xfffff00000000000, 0, 0},
};

START_TEST(each_bit_faults_or_is_dropped_as_on_the_real_part)
{
    uint64_t faulting = 0, dropped = 0, value;
    struct part part;

    part_open_exact(&part, probed[_i].cpu);
    ck_assert(pmu_core_rdmsr(part.core, probed[_i].address, &value));
    ck_assert_uint_eq(value, probed[_i].reset);
    for (uint64_t bit = 1; bit; bit <<= 1) {
        if (!pmu_core_wrmsr(part.core, probed[_i].address, bit))
            faulting |= bit;
        else if (pmu_core_rdmsr(part.core, probed[_i].address, &value) && value != bit)
            dropped |= bit;
    }
    ck_assert_uint_eq(faulting, probed[_i].faulting);
    ck_assert_uint_eq(dropped, probed[_i].dropped);
    part_close(&part);
}
END_TEST

/* From dumps of EPYC 7713, 4124P and 9655 and a Core i7-5500U, with as many cores but no second
 * threads. */
static const struct {
    const char *cpu;
    uint32_t leaf, subleaf, values[4];
} dumped[] = {
    {"zen3", 0x80000005, 0, {0xff40ff40, 0xff40ff40, 0x20080140, 0x20080140}},
    {"zen3", 0x80000006, 0, {0x48002200, 0x68004200, 0x02006140, 0x01009140}},
    {"zen3", 0x80000019, 0, {0xf040f040, 0xf0400000, 0, 0}},
    {"zen3", 0x8000001b, 0, {0x3ff, 0, 0, 0}},
    {"zen3", 0x80000022, 0, {0, 0, 0, 0}},
    {"zen5", 0x80000005, 0, {0xff60ff40, 0xff60ff40, 0x300c0140, 0x20080140}},
    {"zen5", 0x80000006, 0, {0x40802040, 0x60804040, 0x04008140, 0x01009140}},
    {"zen5", 0x80000019, 0, {0xf060f040, 0x40200000, 0, 0}},
    {"zen5", 0x8000001b, 0, {0x81bff, 0, 0, 0}},
    {"zen5", 0x8000001d, 0, {0x0121, 0x02c0003f, 0x3f, 0}},
    {"zen4", 0, 0, {0x10, 0x68747541, 0x444d4163, 0x69746e65}},
    {"zen4", 0xa, 0, {0, 0, 0, 0}},
    {"zen4", 0x80000000, 0, {0x80000028, 0x68747541, 0x444d4163, 0x69746e65}},
    {"zen4", 0x80000005, 0, {0xff48ff40, 0xff48ff40, 0x20080140, 0x20080140}},
    {"zen4", 0x80000006, 0, {0x5c002200, 0x6c004200, 0x04006140, 0x00809140}},
    {"zen4", 0x80000019, 0, {0xf048f040, 0xf0400000, 0, 0}},
    {"zen4", 0x8000001b, 0, {0xbff, 0, 0, 0}},
    {"zen4", 0x8000001d, 1, {0x0122, 0x01c0003f, 0x3f, 0}},
    {"zen4", 0x8000001d, 2, {0x0143, 0x01c0003f, 0x7ff, 2}},
    {"zen4", 0x8000001d, 4, {0, 0, 0, 0}},
    {"zen4", 0x80000022, 0, {7, 0x00084106, 3, 0}},
    {"broadwell", 0, 0, {0x14, 0x756e6547, 0x6c65746e, 0x49656e69}},
    {"broadwell", 2, 0, {0x76036301, 0x00f0b5ff, 0, 0x00c30000}},
    {"broadwell", 0x80000006, 0, {0, 0, 0x01006040, 0}},
    {"broadwell", 0xa, 0, {0x07300403, 0, 0, 0x603}},
    {"broadwell", 4, 3, {0x04004163, 0x03c0003f, 0xfff, 2}},
    {"broadwell", 0xb, 1, {1, 2, 0x201, 0}},
    {"broadwell", 0x80000008, 0, {0x3027, 0, 0, 0}},
    /* The layout of XSAVE's area is that of Intel SDM 1, 13.4. */
    {"broadwell", 0xd, 0, {7, 0x340, 0x340, 0}},
    {"broadwell", 0xd, 1, {1, 0, 0, 0}},
    {"zen4", 0xd, 2, {0x100, 0x240, 0, 0}},
};

START_TEST(cpuid_is_that_of_the_real_part)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct part part;
    uint32_t values[4];

    config.cores = 2;
    part_open(&part, dumped[_i].cpu, config);
    pmu_core_cpuid(part.core, dumped[_i].leaf, dumped[_i].subleaf, values);
    ck_assert_mem_eq(values, dumped[_i].values, sizeof values);
    part_close(&part);
}
END_TEST

/* From the same dumps. */
static const struct {
    const char *cpu;
    uint32_t leaf, reg, features;
} real_features[] = {
    {"broadwell", 1, 2, 0x7ffafbbf},     {"broadwell", 1, 3, 0xbfebfbff},
    {"broadwell", 7, 1, 0x021c27ab},     {"broadwell", 7, 2, 0},
    {"broadwell", 0x80000001, 2, 0x121}, {"zen4", 1, 3, 0x178bfbff},
    {"zen4", 0x80000001, 2, 0x75c237ff}, {"zen4", 0x80000001, 3, 0x2fd3fbff},
    {"zen4", 0x80000008, 1, 0x791ef257}, {"zen3", 7, 1, 0x219c97a9},
    {"zen3", 7, 2, 0x0040068c},          {"zen3", 0x80000008, 1, 0x91bef75f},
    {"zen3", 0x80000007, 3, 0x6799},     {"zen5", 7, 1, 0xf1bf97ab},
    {"zen5", 0x80000008, 1, 0x79bef25f},
};

START_TEST(cpuid_offers_nothing_that_the_real_part_lacks)
{
    struct part part;
    uint32_t values[4];

    part_open(&part, real_features[_i].cpu, (struct pmu_config)PMU_CONFIG_INIT);
    pmu_core_cpuid(part.core, real_features[_i].leaf, 0, values);
    ck_assert_uint_eq(values[real_features[_i].reg] & ~real_features[_i].features, 0);
    part_close(&part);
}
END_TEST

void add_tests(TCase *tests)
{
    int profiles = PMU_COUNT(parts) + PMU_COUNT(invented);

    tcase_add_loop_test(tests, the_part_and_each_of_its_registers_have_a_source, 0, profiles);
    tcase_add_loop_test(tests, fields_do_not_overlap_and_registers_are_unique, 0, profiles);
    tcase_add_loop_test(tests, every_register_and_event_is_found_by_its_name_and_explained, 0,
                        profiles);
    tcase_add_loop_test(tests, a_decoded_value_reads_back_as_itself, 0, profiles);
    tcase_add_loop_test(tests, a_random_write_faults_and_changes_nothing_or_keeps_no_reserved_bit,
                        0, profiles);
    tcase_add_loop_test(tests, each_bit_faults_or_is_dropped_as_on_the_real_part, 0,
                        PMU_COUNT(probed));
    tcase_add_loop_test(tests, cpuid_is_that_of_the_real_part, 0, PMU_COUNT(dumped));
    tcase_add_loop_test(tests, cpuid_offers_nothing_that_the_real_part_lacks, 0,
                        PMU_COUNT(real_features));
}
