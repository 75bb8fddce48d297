/* Reads and writes baselines. The format of the file is in docs/ci.md. */
#include "reports/baseline.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/lines.h"
#include "base/scan.h"

#define HEADER "pmuemu baseline"
#define UNSUPPORTED "unsupported"
#define SETTING "setting"
#define FUNCTION "function"

enum { VERSION = 2, LONGEST_NAME = 1000 };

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
    if (baseline->functions)
        return pmu_fail(error, PMU_ERR_INPUT, "the events must come before the functions");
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

struct pmu_baseline_entry *pmu_baseline_entry(struct pmu_baseline_entry *entries, const char *name)
{
    struct pmu_baseline_entry *entry;

    HASH_FIND_STR(entries, name, entry);
    return entry;
}

/* Finds or adds one. Its name is made to read back the same from a line. Null if out of memory. */
static struct pmu_baseline_entry *add_entry(struct pmu_baseline_entry **entries, const char *text,
                                            size_t values)
{
    char name[LONGEST_NAME + 1] = "";
    size_t length = 0;

    for (text = pmu_scan_blanks(text); *text && length < LONGEST_NAME; text++)
        name[length++] = (char)((unsigned char)*text < ' ' ? ' ' : *text);
    while (length && name[length - 1] == ' ')
        length--;
    name[length] = '\0';

    struct pmu_baseline_entry *entry = pmu_baseline_entry(*entries, name);
    if (entry || !(entry = calloc(1, sizeof *entry + values * sizeof(uint64_t) + length + 1)))
        return entry;
    entry->name = memcpy(&entry->values[values], name, length + 1);
    HASH_ADD_KEYPTR(hh, *entries, entry->name, length, entry);
    if (entry->hh.tbl)
        return entry;
    free(entry);
    return NULL;
}

enum pmu_status pmu_baseline_add_setting(struct pmu_baseline *baseline, const char *setting,
                                         struct pmu_error *error)
{
    return add_entry(&baseline->settings, setting, 0) ? PMU_OK : pmu_fail_memory(error);
}

enum pmu_status pmu_baseline_add_to_function(struct pmu_baseline *baseline, const char *function,
                                             const char *event, uint64_t value,
                                             struct pmu_error *error)
{
    const struct pmu_baseline_count *count = pmu_baseline_find(baseline, event);

    if (!count)
        return pmu_fail(error, PMU_ERR_INPUT, "the baseline has no event %.200s", event);

    struct pmu_baseline_entry *entry = add_entry(&baseline->functions, function, baseline->count);
    if (!entry)
        return pmu_fail_memory(error);
    entry->values[count - baseline->counts] += value;
    return PMU_OK;
}

static void free_entries(struct pmu_baseline_entry *entries)
{
    struct pmu_baseline_entry *entry = entries, *next;

    HASH_CLEAR(hh, entries);
    for (; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
}

void pmu_baseline_free(struct pmu_baseline *baseline)
{
    free_entries(baseline->settings);
    free_entries(baseline->functions);
    free(baseline->counts);
    *baseline = (struct pmu_baseline){0};
}

static enum pmu_status read_header(const char *text, struct pmu_error *error)
{
    uint64_t version;

    if (!pmu_scan_ended(pmu_scan_decimal(pmu_scan_gap(pmu_scan_word(text, HEADER)), &version)))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "this is not a baseline, which starts with \"" HEADER " %d\"", VERSION);
    if (!version || version > VERSION)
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

static enum pmu_status read_function(struct pmu_baseline *baseline, const char *text,
                                     struct pmu_error *error)
{
    const char *name = text;
    uint64_t value = 0;

    for (size_t i = 0; i < baseline->count; i++)
        name = pmu_scan_gap(pmu_scan_decimal(name, &value));
    if (!name || !*name)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "a function needs a count for each of the %zu events above, and a name",
                        baseline->count);

    struct pmu_baseline_entry *entry = add_entry(&baseline->functions, name, baseline->count);
    for (size_t i = 0; entry && i < baseline->count; i++) {
        text = pmu_scan_gap(pmu_scan_decimal(text, &value));
        entry->values[i] += value;
    }
    return entry ? PMU_OK : pmu_fail_memory(error);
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

    const char *setting = pmu_scan_gap(pmu_scan_word(text, SETTING));
    const char *function = pmu_scan_gap(pmu_scan_word(text, FUNCTION));
    if (setting)
        return pmu_baseline_add_setting(baseline, setting, error);
    if (function)
        return read_function(baseline, function, error);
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

struct pmu_number_text pmu_baseline_value(const struct pmu_baseline_count *count)
{
    struct pmu_number_text number;

    if (count && count->supported)
        snprintf(number.text, sizeof number.text, "%" PRIu64, count->value);
    else
        snprintf(number.text, sizeof number.text, "%s", count ? UNSUPPORTED : "absent");
    return number;
}

void pmu_baseline_write(const struct pmu_baseline *baseline, FILE *out)
{
    fprintf(out, HEADER " %d\n", baseline->settings || baseline->functions ? VERSION : 1);
    for (size_t i = 0; i < baseline->count; i++)
        fprintf(out, "%15s  %s\n", pmu_baseline_value(&baseline->counts[i]).text,
                baseline->counts[i].event);
    for (const struct pmu_baseline_entry *entry = baseline->settings; entry; entry = entry->hh.next)
        fprintf(out, SETTING " %s\n", entry->name);
    for (const struct pmu_baseline_entry *entry = baseline->functions; entry;
         entry = entry->hh.next) {
        fputs(FUNCTION, out);
        for (size_t i = 0; i < baseline->count; i++)
            fprintf(out, " %" PRIu64, entry->values[i]);
        fprintf(out, "  %s\n", entry->name);
    }
    fputs("end\n", out);
}
