/* Reads, writes and compares baselines. The format of the file is in docs/ci.md. */
#include <pmuemu/baseline.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/lines.h"
#include "base/scan.h"

#define HEADER "pmuemu baseline"
#define UNSUPPORTED "unsupported"

enum { VERSION = 1 };

const struct pmu_baseline_count *pmu_baseline_find(const struct pmu_baseline *baseline,
                                                   const char *event)
{
    for (size_t i = 0; i < baseline->count; i++)
        if (strcasecmp(baseline->counts[i].event, event) == 0)
            return &baseline->counts[i];
    return NULL;
}

enum pmu_status pmu_baseline_add(struct pmu_baseline *baseline, const char *event, bool supported,
                                 uint64_t value, struct pmu_error *error)
{
    if (pmu_baseline_find(baseline, event))
        return PMU_OK;
    if (baseline->count == PMU_MAX_EVENTS)
        return pmu_fail(error, PMU_ERR_LIMIT, "more than the limit of %d events", PMU_MAX_EVENTS);
    if (strlen(event) >= PMU_EVENT_NAME_SIZE || strpbrk(event, "\r\n"))
        return pmu_fail(error, PMU_ERR_INPUT, "an event's name is one line of under %d bytes",
                        PMU_EVENT_NAME_SIZE);

    struct pmu_baseline_count *counts =
        reallocarray(baseline->counts, baseline->count + 1, sizeof *counts);
    if (!counts)
        return pmu_fail_memory(error);
    baseline->counts = counts;

    struct pmu_baseline_count *added = &counts[baseline->count++];
    *added = (struct pmu_baseline_count){.value = supported ? value : 0, .supported = supported};
    snprintf(added->event, sizeof added->event, "%s", event);
    return PMU_OK;
}

void pmu_baseline_free(struct pmu_baseline *baseline)
{
    free(baseline->counts);
    *baseline = (struct pmu_baseline){0};
}

static enum pmu_status read_header(const char *text, struct pmu_error *error)
{
    uint64_t version;

    if (!pmu_scan_ended(pmu_scan_decimal(pmu_scan_gap(pmu_scan_word(text, HEADER)), &version)))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "this is not a baseline, which starts with \"" HEADER " %d\"", VERSION);
    if (version != VERSION)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "the baseline is of version %" PRIu64 "; it needs a newer pmuemu", version);
    return PMU_OK;
}

static enum pmu_status read_count(struct pmu_baseline *baseline, const char *text,
                                  struct pmu_error *error)
{
    uint64_t value = 0;
    const char *after_number = pmu_scan_decimal(text, &value);
    const char *event =
        pmu_scan_gap(after_number ? after_number : pmu_scan_word(text, UNSUPPORTED));

    if (!event || !*event)
        return pmu_fail(error, PMU_ERR_INPUT, "\"%.60s\" is not a count followed by an event",
                        text);
    if (pmu_baseline_find(baseline, event))
        return pmu_fail(error, PMU_ERR_INPUT, "%s is here twice", event);
    return pmu_baseline_add(baseline, event, after_number, value, error);
}

enum part { BEFORE_HEADER, IN_COUNTS, AFTER_END };

static enum pmu_status read_line(struct pmu_baseline *baseline, struct pmu_line *line,
                                 enum part *part, struct pmu_error *error)
{
    while (line->length && pmu_is_blank(line->text[line->length - 1]))
        line->text[--line->length] = '\0';

    const char *text = pmu_scan_blanks(line->text);
    if (!*text || *text == '#')
        return PMU_OK;
    if (*part == AFTER_END)
        return pmu_fail(error, PMU_ERR_INPUT, "there is more after \"end\"");
    if (*part == BEFORE_HEADER) {
        *part = IN_COUNTS;
        return read_header(text, error);
    }
    if (strcasecmp(text, "end") != 0)
        return read_count(baseline, text, error);
    *part = AFTER_END;
    return PMU_OK;
}

enum pmu_status pmu_baseline_read(struct pmu_baseline *baseline, FILE *file, const char *name,
                                  struct pmu_error *error)
{
    struct pmu_lines *lines = NULL;
    struct pmu_line line;
    enum part part = BEFORE_HEADER;
    enum pmu_status status = pmu_lines_new(name, pmu_lines_from_file, file, &lines, error);

    while (!status && !(status = pmu_lines_next(lines, &line, error)) && line.text)
        if ((status = read_line(baseline, &line, &part, error)))
            pmu_lines_blame(lines, error);
    pmu_lines_free(lines);
    if (!status && part != AFTER_END)
        return pmu_fail(error, PMU_ERR_INPUT, "%s: the baseline is %s", name,
                        part == BEFORE_HEADER ? "empty" : "truncated: it has no \"end\" line");
    return status;
}

struct cell {
    char text[24];
};

static struct cell value_cell(const struct pmu_baseline_count *count)
{
    struct cell cell;

    if (count && count->supported)
        snprintf(cell.text, sizeof cell.text, "%" PRIu64, count->value);
    else
        snprintf(cell.text, sizeof cell.text, "%s", count ? UNSUPPORTED : "absent");
    return cell;
}

void pmu_baseline_write(const struct pmu_baseline *baseline, FILE *out)
{
    fprintf(out, HEADER " %d\n", VERSION);
    for (size_t i = 0; i < baseline->count; i++)
        fprintf(out, "%15s  %s\n", value_cell(&baseline->counts[i]).text,
                baseline->counts[i].event);
    fputs("end\n", out);
}

enum pmu_status pmu_tolerance_parse(const char *text, struct pmu_tolerance *tolerance,
                                    struct pmu_error *error)
{
    const char *equals = strrchr(text, '='), *number = equals ? equals + 1 : text;
    char *end;

    tolerance->percent = strtod(number, &end);
    if (end == number || end[*end == '%'] || !isfinite(tolerance->percent) ||
        tolerance->percent < 0)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.200s\" is not a tolerance; write one as 2%% or cycles=0.5%%", text);
    snprintf(tolerance->event, sizeof tolerance->event, "%.*s", equals ? (int)(equals - text) : 0,
             text);
    return PMU_OK;
}

struct comparison {
    const struct pmu_tolerance *tolerances;
    size_t tolerance_count;
    FILE *out;
    size_t rows, failures;
};

static double allowed_percent(const struct comparison *comparison, const char *event)
{
    double general = 0, own = -1;

    for (size_t i = 0; i < comparison->tolerance_count; i++) {
        const struct pmu_tolerance *tolerance = &comparison->tolerances[i];

        if (!tolerance->event[0])
            general = tolerance->percent;
        else if (strcasecmp(tolerance->event, event) == 0)
            own = tolerance->percent;
    }
    return own < 0 ? general : own;
}

/* One of the two may be null. */
static void compare_counts(struct comparison *comparison, const char *event,
                           const struct pmu_baseline_count *before,
                           const struct pmu_baseline_count *now)
{
#define ROW "%-4s %15s %15s %13s %10s %9s  %s\n"
    bool alike = before && now && before->supported == now->supported, within = false;
    double allowed = allowed_percent(comparison, event);
    struct cell change = {""}, percent = {""}, tolerance;

    if (alike && before->value == now->value)
        return;
    if (alike) {
        bool rose = now->value > before->value;
        uint64_t distance = rose ? now->value - before->value : before->value - now->value;

        within = 100.0 * (double)distance <= allowed * (double)before->value;
        snprintf(change.text, sizeof change.text, "%c%" PRIu64, rose ? '+' : '-', distance);
        if (before->value)
            snprintf(percent.text, sizeof percent.text, "%+.3f%%",
                     (rose ? 100.0 : -100.0) * (double)distance / (double)before->value);
    }
    snprintf(tolerance.text, sizeof tolerance.text, "%g%%", allowed);
    if (!comparison->rows++)
        fprintf(comparison->out, ROW, "", "baseline", "now", "change", "", "tolerance", "event");
    fprintf(comparison->out, ROW, within ? "ok" : "FAIL", value_cell(before).text,
            value_cell(now).text, change.text, percent.text, tolerance.text, event);
    comparison->failures += !within;
}

size_t pmu_baseline_compare(const struct pmu_baseline *before, const struct pmu_baseline *now,
                            const struct pmu_tolerance *tolerances, size_t tolerance_count,
                            FILE *out)
{
    struct comparison comparison = {tolerances, tolerance_count, out, 0, 0};

    for (size_t i = 0; i < now->count; i++) {
        struct pmu_baseline_count count = now->counts[i];

        compare_counts(&comparison, count.event, pmu_baseline_find(before, count.event), &count);
    }
    for (size_t i = 0; i < before->count; i++) {
        struct pmu_baseline_count count = before->counts[i];

        if (!pmu_baseline_find(now, count.event))
            compare_counts(&comparison, count.event, &count, NULL);
    }
    return comparison.failures;
}
