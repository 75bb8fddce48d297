#include "cli/results.h"

#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "cli/command.h"

static size_t count_with(const struct result *results, size_t count, int status)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += results[i].status == status;
    return found;
}

void results_print_plain(const struct result *result)
{
    static const char *const verdicts[] = {
        "ok", [EXIT_MISMATCH] = "FAILED", [EXIT_BAD_INPUT] = "ERROR"};
    struct pmu_scenario_tally totals = result->totals;

    if (result->output)
        fputs(result->output, stdout);
    if (result->messages && *result->messages) {
        fflush(stdout);
        fputs(result->messages, stderr);
    }
    printf("%s %s", verdicts[result->status], result->path);
    if (totals.failures)
        printf(" (%" PRIu64 " failure%s)", totals.failures, totals.failures == 1 ? "" : "s");
    else if (!result->status)
        printf(" (%" PRIu64 " expectation%s)", totals.expectations,
               totals.expectations == 1 ? "" : "s");
    putchar('\n');
    fflush(stdout);
}

void results_print_summary(const struct result *results, size_t count)
{
    printf("%zu scenarios: %zu ok, %zu failed, %zu in error\n", count,
           count_with(results, count, 0), count_with(results, count, EXIT_MISMATCH),
           count_with(results, count, EXIT_BAD_INPUT));
}

void results_print_tap_plan(size_t count)
{
    printf("TAP version 13\n1..%zu\n", count);
}

static void print_tap_comments(const char *text)
{
    while (text && *text) {
        int length = strcspn(text, "\r\n");

        printf("# %.*s\n", length, text);
        text += length + (text[length] != '\0');
    }
}

void results_print_tap(const struct result *result, size_t number)
{
    printf("%s %zu - ", result->status ? "not ok" : "ok", number);
    /* An unescaped # would start a directive, and "# TODO" turns a failure into a pass. */
    for (const char *c = result->path; *c; c++) {
        if (*c == '#' || *c == '\\')
            putchar('\\');
        putchar(iscntrl((unsigned char)*c) ? '?' : *c);
    }
    putchar('\n');
    print_tap_comments(result->output);
    print_tap_comments(result->messages);
    fflush(stdout);
}

static bool is_xml_character(wchar_t c)
{
    return c == '\t' || c == '\n' || (c >= ' ' && c < 0xd800) || (c >= 0xe000 && c < 0xfffe) ||
           (c >= 0x10000 && c <= 0x10ffff);
}

/* Writes ASCII, with U+FFFD for whatever XML cannot hold. It stops at any character in `until`. */
static void write_xml(FILE *out, const char *text, const char *until)
{
    for (size_t left = text ? strcspn(text, until) : 0; left;) {
        wchar_t c = 0;
        size_t length = mbrtowc(&c, text, left, &(mbstate_t){0});

        if (length > left || !is_xml_character(c))
            c = 0xfffd;
        if (c > '~' || strchr("<>&\"", c))
            fprintf(out, "&#%u;", (unsigned)c);
        else
            fputc(c, out);
        length = length > left ? 1 : length;
        text += length;
        left -= length;
    }
}

static void write_test_case(FILE *out, const struct result *result)
{
    const char *element = result->status == EXIT_MISMATCH ? "failure" : "error";

    fputs("    <testcase classname=\"pmuemu\" name=\"", out);
    write_xml(out, result->path, "");
    fprintf(out, "\" assertions=\"%" PRIu64 "\" time=\"%.3f\">\n", result->totals.expectations,
            result->seconds);
    if (result->status) {
        fprintf(out, "      <%s message=\"", element);
        write_xml(out, result->messages, "\n");
        fputs("\">", out);
        write_xml(out, result->messages, "");
        fprintf(out, "</%s>\n", element);
    }
    if (result->output && *result->output) {
        fputs("      <system-out>", out);
        write_xml(out, result->output, "");
        fputs("</system-out>\n", out);
    }
    fputs("    </testcase>\n", out);
}

void results_write_junit(FILE *out, const struct result *results, size_t count)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    double seconds = 0;

    for (size_t i = 0; i < count; i++)
        seconds += results[i].seconds;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"pmuemu\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" "
            "time=\"%.3f\">\n",
            count, count_with(results, count, EXIT_MISMATCH),
            count_with(results, count, EXIT_BAD_INPUT), seconds);
    for (size_t i = 0; i < count; i++)
        write_test_case(out, &results[i]);
    fputs("  </testsuite>\n</testsuites>\n", out);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
}
