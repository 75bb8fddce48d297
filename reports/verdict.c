/* Writes a comparison with a baseline: as a table for a terminal, as Markdown, or as JSON. */
#include <inttypes.h>
#include <jansson.h>

#include "reports/comparison.h"

struct change_text {
    char amount[24], percent[32];
};

static struct change_text describe_change(uint64_t before, uint64_t now)
{
    struct change_text text = {0};
    bool rose = now >= before;
    uint64_t distance = rose ? now - before : before - now;

    snprintf(text.amount, sizeof text.amount, "%c%" PRIu64, rose ? '+' : '-', distance);
    if (before)
        snprintf(text.percent, sizeof text.percent, "%+.3f%%",
                 (rose ? 100.0 : -100.0) * (double)distance / (double)before);
    return text;
}

static struct pmu_number_text describe_tolerance(const struct pmu_tolerance *tolerance)
{
    static const char *const signs[] = {"-", "", "+"};
    struct pmu_number_text number;

    snprintf(number.text, sizeof number.text, "%s%g%%", signs[tolerance->side + 1],
             tolerance->percent);
    return number;
}

struct table {
    FILE *out;
    bool is_markdown;
};

/* Markdown lets any punctuation be escaped. */
static void write_name(const struct table *table, const char *name)
{
    for (; *name; name++) {
        if (table->is_markdown && strchr("\\`*_[]()<>&|~#!$@:.", *name))
            putc('\\', table->out);
        putc(*name, table->out);
    }
}

/* `is_part` marks a function's share of the event above it. */
static void write_row(const struct table *table, const char *verdict, const char *before,
                      const char *now, const struct change_text *change, const char *tolerance,
                      const char *name, bool is_part)
{
    const char *amount = change->amount, *percent = change->percent;

    if (table->is_markdown)
        fprintf(table->out, "| %s | %s | %s | %s | %s | %s | ", verdict, before, now, amount,
                percent, tolerance);
    else
        fprintf(table->out, "%-4s %15s %15s %13s %10s %9s  ", verdict, before, now, amount, percent,
                tolerance);
    if (is_part)
        fputs(table->is_markdown ? "&emsp;in " : "  in ", table->out);
    write_name(table, name);
    fputs(table->is_markdown ? " |\n" : "\n", table->out);
}

static void write_event(const struct table *table, const struct pmu_difference *difference)
{
    struct change_text change = {0};

    if (difference->is_comparable)
        change = describe_change(difference->before->value, difference->now->value);
    write_row(table, difference->fails ? "FAIL" : "ok", pmu_baseline_value(difference->before).text,
              pmu_baseline_value(difference->now).text, &change,
              describe_tolerance(&difference->tolerance).text, difference->event, false);
    for (size_t i = 0; i < difference->mover_count; i++) {
        const struct pmu_mover *mover = &difference->movers[i];
        struct pmu_baseline_count before = {.value = mover->before, .supported = true};
        struct pmu_baseline_count now = {.value = mover->now, .supported = true};

        change = describe_change(mover->before, mover->now);
        write_row(table, "", pmu_baseline_value(&before).text, pmu_baseline_value(&now).text,
                  &change, "", mover->function, true);
    }
}

static void write_settings(const struct table *table, const char *whose,
                           const struct pmu_baseline *one, const struct pmu_baseline *other)
{
    for (const struct pmu_baseline_entry *setting = NULL;
         (setting = pmu_comparison_next_setting(one, other, setting));) {
        fprintf(table->out, "%sonly %s has: ", table->is_markdown ? "\n- " : "", whose);
        write_name(table, setting->name);
        putc('\n', table->out);
    }
}

static void write_table(const struct table *table, const struct pmu_comparison *comparison,
                        size_t failures)
{
    struct pmu_difference difference;
    bool has_heading = false;

    if (table->is_markdown && failures)
        fprintf(table->out, "**%zu %s moved from the baseline.**\n\n", failures,
                failures == 1 ? "count has" : "counts have");
    else if (table->is_markdown)
        fputs("**All counts are within their tolerances.**\n\n", table->out);
    for (size_t i = 0; pmu_comparison_next(comparison, &i, &difference);) {
        if (!difference.differs)
            continue;
        if (!has_heading) {
            write_row(table, "", "baseline", "now", &(struct change_text){.amount = "change"},
                      "tolerance", "event", false);
            fputs(table->is_markdown ? "|---|--:|--:|--:|--:|--:|---|\n" : "", table->out);
        }
        has_heading = true;
        write_event(table, &difference);
    }
    if (!failures)
        return;
    write_settings(table, "the baseline", comparison->before, comparison->now);
    write_settings(table, "this run", comparison->now, comparison->before);
}

/* JSON cannot hold bytes that are not UTF-8. */
static json_t *json_of_name(const char *name)
{
    json_t *text = json_string(name);

    return text ? text : json_string("?");
}

static json_t *json_of_count(const struct pmu_baseline_count *count)
{
    return count && count->supported ? json_integer((json_int_t)count->value) : json_null();
}

static json_t *json_of_event(const struct pmu_difference *difference)
{
    json_t *functions = json_array();

    for (size_t i = 0; i < difference->mover_count; i++) {
        const struct pmu_mover *mover = &difference->movers[i];

        json_array_append_new(
            functions, json_pack("{so sI sI}", "name", json_of_name(mover->function), "baseline",
                                 (json_int_t)mover->before, "now", (json_int_t)mover->now));
    }
    return json_pack("{so sb so so ss so}", "event", json_of_name(difference->event), "passed",
                     !difference->fails, "baseline", json_of_count(difference->before), "now",
                     json_of_count(difference->now), "tolerance",
                     describe_tolerance(&difference->tolerance).text, "functions", functions);
}

static json_t *json_of_settings(const struct pmu_baseline *one, const struct pmu_baseline *other)
{
    json_t *settings = json_array();

    for (const struct pmu_baseline_entry *setting = NULL;
         (setting = pmu_comparison_next_setting(one, other, setting));)
        json_array_append_new(settings, json_of_name(setting->name));
    return settings;
}

static void write_json(FILE *out, const struct pmu_comparison *comparison, size_t failures)
{
    struct pmu_difference difference;
    json_t *events = json_array();

    for (size_t i = 0; pmu_comparison_next(comparison, &i, &difference);)
        json_array_append_new(events, json_of_event(&difference));

    json_t *verdict =
        json_pack("{sb so so so}", "passed", !failures, "events", events, "only_in_baseline",
                  json_of_settings(comparison->before, comparison->now), "only_now",
                  json_of_settings(comparison->now, comparison->before));
    json_dumpf(verdict, out, JSON_INDENT(2));
    json_decref(verdict);
    putc('\n', out);
}

size_t pmu_baseline_compare_as(enum pmu_comparison_format format, const struct pmu_baseline *before,
                               const struct pmu_baseline *now,
                               const struct pmu_tolerance *tolerances, size_t tolerance_count,
                               FILE *out)
{
    struct pmu_comparison comparison = {before, now, tolerances, tolerance_count};
    struct pmu_difference difference;
    size_t failures = 0;

    for (size_t i = 0; pmu_comparison_next(&comparison, &i, &difference);)
        failures += difference.fails;
    if (format == PMU_COMPARISON_JSON)
        write_json(out, &comparison, failures);
    else
        write_table(&(struct table){out, format == PMU_COMPARISON_MARKDOWN}, &comparison, failures);
    return failures;
}

size_t pmu_baseline_compare(const struct pmu_baseline *before, const struct pmu_baseline *now,
                            const struct pmu_tolerance *tolerances, size_t tolerance_count,
                            FILE *out)
{
    return pmu_baseline_compare_as(PMU_COMPARISON_TEXT, before, now, tolerances, tolerance_count,
                                   out);
}
