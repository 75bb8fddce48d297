#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/lines.h"
#include "tests/support/test.h"

START_TEST(numbers_and_sizes)
{
    static const struct {
        const char *text;
        uint64_t value;
    } good[] = {{"0", 0},          {"010", 10},         {"0XfF", 255},
                {"0b101", 5},      {"1_000", 1000},     {"4k", 4096},
                {"2MiB", 2097152}, {"1GB", 1073741824}, {"18446744073709551615", UINT64_MAX}};
    static const char *const bad[] = {
        "", "0x", "-1", "1_", "1,000", "1.5M", "4Ki", "4 K", "18446744073709551616", "16777216T"};
    uint64_t value;

    for (size_t i = 0; i < PMU_COUNT(good); i++) {
        ck_assert_int_eq(pmu_parse_size(good[i].text, &value, NULL), PMU_OK);
        ck_assert_uint_eq(value, good[i].value);
    }
    for (size_t i = 0; i < PMU_COUNT(bad); i++)
        ck_assert_msg(pmu_parse_size(bad[i], &value, NULL) == PMU_ERR_INPUT, "%s", bad[i]);
    ck_assert_int_eq(pmu_parse_number("4K", &value, NULL), PMU_ERR_INPUT);
}
END_TEST

START_TEST(random_numbers_read_back)
{
    uint64_t seed = 1, value;
    char text[32];

    for (int i = 0; i < 1000; i++) {
        uint64_t number = test_random(&seed) << i % 64;

        snprintf(text, sizeof text, i % 2 ? "%" PRIu64 : "%#" PRIx64, number);
        ck_assert(!pmu_parse_number(text, &value, NULL) && value == number);
        ck_assert(!pmu_parse_size(pmu_format_size(number).text, &value, NULL) && value == number);
    }
}
END_TEST

START_TEST(suggestions)
{
    static const char *const names[] = {"record", "replay", "PERF_CTL0", "PERF_CTR0", "stat"};
    static const char *const cases[][2] = {
        {"recrod", "; did you mean record?"},
        {"perf-ct0", "; did you mean PERF_CTL0 or PERF_CTR0?"},
        {"play", "; did you mean replay?"},
        {"linux", ""},
    };

    for (size_t i = 0; i < PMU_COUNT(cases); i++) {
        struct pmu_suggestion near = {.word = cases[i][0]};

        for (size_t j = 0; j < PMU_COUNT(names); j++)
            pmu_suggestion_offer(&near, names[j]);
        ck_assert_str_eq(pmu_suggestion_text(&near), cases[i][1]);
    }
}
END_TEST

/* As from a slow pipe. */
static enum pmu_status trickle(void *context, void *bytes, size_t *size, struct pmu_error *error)
{
    *size = 1;
    return pmu_lines_from_file(context, bytes, size, error);
}

/* Checks the lines, each followed by |, and then the message of any failure. */
static void check_lines(pmu_lines_source *source, const char *bytes, size_t size, const char *want)
{
    FILE *file = fmemopen((void *)bytes, size, "r");
    struct pmu_error error = {""};
    struct pmu_lines *lines;
    struct pmu_line line;
    char got[2048];
    int used = 0;

    ck_assert_int_eq(pmu_lines_new("f", source, file, &lines, &error), PMU_OK);
    while (!pmu_lines_next(lines, &line, &error) && line.text)
        used += sprintf(got + used, "%s|", line.text);
    sprintf(got + used, "%s", error.message);
    ck_assert_str_eq(got, want);
    pmu_lines_free(lines);
    fclose(file);
}

#define CHECK_LINES(bytes, want) \
    check_lines(_i ? trickle : pmu_lines_from_file, bytes, sizeof(bytes) - 1, want)

START_TEST(line_endings_and_encodings)
{
    CHECK_LINES("a\n\nb", "a||b|");
    CHECK_LINES("\xef\xbb\xbfx\r\n\r\nb\r\n", "x||b|");
    CHECK_LINES("a\r\rb\r", "a||b|");
    CHECK_LINES("\xff\xfex\0\n\0", "f:1: the text is UTF-16; save it as UTF-8");
    CHECK_LINES("a\nb\0\n", "a|f:2: a NUL byte: this is binary data or UTF-16, where UTF-8 text "
                            "was expected");
}
END_TEST

START_TEST(an_overlong_line_is_refused)
{
    char *bytes = malloc(PMU_MAX_LINE + 1);

    memset(bytes, 'x', PMU_MAX_LINE + 1);
    check_lines(pmu_lines_from_file, bytes, PMU_MAX_LINE + 1,
                "f:1: the line is longer than the limit of 1048576 bytes");
    free(bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, numbers_and_sizes);
    tcase_add_test(tests, random_numbers_read_back);
    tcase_add_test(tests, suggestions);
    tcase_add_loop_test(tests, line_endings_and_encodings, 0, 2);
    tcase_add_test(tests, an_overlong_line_is_refused);
}
