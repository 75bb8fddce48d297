/* The three layouts of perf stat: a table, separated values, and a JSON object per line. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/counts.h>

#include "base/bits.h"
#include "reports/task_counts.h"

#define NOT_SUPPORTED "<not supported>"
#define SPREAD " ( +- %5.2f%% )"

enum { NS_PER_MS = 1000000, NUMBER_SIZE = 64, COMM_WIDTH = 16, TID_WIDTH = 8 };
enum { NAME_WIDTH = 32, METRIC_WIDTH = 30 };

/* What one call writes. */
struct report {
    FILE *out;
    const struct pmu_counts *counts;
    const struct pmu_count_format *format;
    bool interval;
    int name_width;
    double elapsed_ns, running_ns;
    char time[NUMBER_SIZE];                 /* at the end of an interval */
    const struct pmu_thread_counts *thread; /* null for all together */
    char thread_name[NUMBER_SIZE];
    const struct pmu_region_counts *region;                 /* null for the whole run */
    char event[PMU_EVENT_NAME_SIZE + PMU_REGION_NAME_SIZE]; /* the name in the row being written */
};

struct metric {
    const char *unit; /* "" if there is none */
    double value;
    bool percent;
};

/* The values of perf_event_attr.config that perf derives figures from. */
enum { CYCLES = 0, INSTRUCTIONS = 1, CACHE_REFERENCES = 2, CACHE_MISSES = 3 };
enum { BRANCHES = 4, BRANCH_MISSES = 5, CACHE_RESULT_MISS = 1 << 16 };

static uint64_t amount(const struct report *report, const struct pmu_count *count)
{
    if (report->region)
        return report->region->values[count->event - report->counts->events.events];
    if (report->thread) {
        struct pmu_thread_count own =
            report->thread->events[count->event - report->counts->events.events];

        return own.value - (report->interval ? own.written : 0);
    }
    return count->value - (report->interval ? count->written : 0);
}

/* The count of another event of the same type and privilege levels, or 0. */
static double partner(const struct report *report, const struct pmu_event *event, uint64_t config)
{
    for (size_t i = 0; i < report->counts->count; i++) {
        const struct pmu_count *other = &report->counts->items[i];

        if (other->supported && other->event->type == event->type &&
            other->event->config == config && other->event->user == event->user &&
            other->event->kernel == event->kernel && other->event->kinds == event->kinds)
            return (double)amount(report, other);
    }
    return 0;
}

static struct metric ratio(double value, double whole, const char *unit, bool percent)
{
    return whole > 0 ? (struct metric){unit, value / whole * (percent ? 100 : 1), percent}
                     : (struct metric){.unit = ""};
}

static struct metric rate(const struct report *report, double value)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    struct metric metric = ratio(value, report->running_ns / PMU_NS_PER_SECOND, units[0], false);

    for (size_t i = 1; i < PMU_COUNT(units) && metric.value >= 1000; i++)
        metric = (struct metric){units[i], metric.value / 1000, false};
    return metric;
}

static struct metric derive(const struct report *report, const struct pmu_count *count)
{
    const struct pmu_event *event = count->event;
    double value = (double)amount(report, count);
    bool generic = event->type == PMU_EVENT_HARDWARE;

    if (!count->supported)
        return (struct metric){.unit = ""};
    if (strcmp(event->unit, "msec") == 0)
        return ratio(value * event->scale * NS_PER_MS, report->elapsed_ns, "CPUs utilized", false);
    if (*event->unit)
        return (struct metric){.unit = ""};
    /* The time is that of both kinds of core, so it gives one kind no frequency. */
    if (generic && event->config == CYCLES && event->kinds != PMU_ON_P_CORES &&
        event->kinds != PMU_ON_E_CORES)
        return ratio(value, report->running_ns, "GHz", false);
    if (generic && event->config == INSTRUCTIONS)
        return ratio(value, partner(report, event, CYCLES), "insn per cycle", false);
    if (generic && event->config == BRANCH_MISSES)
        return ratio(value, partner(report, event, BRANCHES), "of all branches", true);
    if (generic && event->config == CACHE_MISSES)
        return ratio(value, partner(report, event, CACHE_REFERENCES), "of all cache refs", true);
    if (event->type == PMU_EVENT_CACHE && event->config & CACHE_RESULT_MISS)
        return ratio(value, partner(report, event, event->config ^ CACHE_RESULT_MISS),
                     "of all accesses", true);
    return rate(report, value);
}

static void format_value(const struct report *report, const struct pmu_count *count, int decimals,
                         char text[NUMBER_SIZE])
{
    uint64_t value = amount(report, count);

    if (!count->supported)
        snprintf(text, NUMBER_SIZE, NOT_SUPPORTED);
    else if (*count->event->unit)
        snprintf(text, NUMBER_SIZE, "%.*f", decimals, (double)value * count->event->scale);
    else
        snprintf(text, NUMBER_SIZE, "%" PRIu64 "%s", value, report->format->json ? ".000000" : "");
}

static void group_thousands(char text[NUMBER_SIZE])
{
    for (size_t at = strspn(text, "0123456789"); at > 3;) {
        at -= 3;
        memmove(text + at + 1, text + at, strlen(text + at) + 1);
        text[at] = ',';
    }
}

static void start_row(const struct report *report)
{
    if (report->interval)
        fprintf(report->out, "%16s ", report->time);
    if (report->thread) {
        int indent = COMM_WIDTH - (int)strlen(report->thread->task.name);

        fprintf(report->out, "%*s%-*s ", indent, "", COMM_WIDTH + 1 + TID_WIDTH - indent,
                report->thread_name);
    }
}

static void write_row(const struct report *report, const struct pmu_count *count)
{
    bool estimate = count->supported && count->event->fidelity == PMU_MODELLED;
    struct metric metric = derive(report, count);
    bool has_spread = count->supported && report->counts->runs > 1 && !report->region;
    char value[NUMBER_SIZE], comment[NUMBER_SIZE] = "", spread[NUMBER_SIZE] = "";

    format_value(report, count, 2, value);
    group_thousands(value);
    if (*metric.unit)
        snprintf(comment, sizeof comment, metric.percent ? " # %7.2f%% %s" : " # %8.3f %s",
                 metric.value, metric.unit);
    if (has_spread)
        snprintf(spread, sizeof spread, SPREAD, count->spread);
    start_row(report);
    fprintf(report->out, "%18s %-4s %-*s%-*s%s%s\n", value, count->event->unit,
            *comment || estimate || has_spread ? report->name_width : 0, report->event,
            estimate || has_spread ? METRIC_WIDTH : 0, comment, spread,
            estimate ? " (modelled)" : "");
}

/* Quotes as RFC 4180 does, since an event's name may well hold a comma. */
static void write_field(const struct report *report, const char *text)
{
    if (!strstr(text, report->format->separator) && !strpbrk(text, "\"\r\n")) {
        fputs(text, report->out);
        return;
    }
    fputc('"', report->out);
    for (; *text; text++)
        fprintf(report->out, *text == '"' ? "\"%c" : "%c", *text);
    fputc('"', report->out);
}

/* Null fields are left out, and the last is not null. */
static void write_fields(const struct report *report, const char *const *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!fields[i])
            continue;
        write_field(report, fields[i]);
        fputs(i + 1 < count ? report->format->separator : "\n", report->out);
    }
}

static void write_separated(const struct report *report, const struct pmu_count *count)
{
    struct metric metric = derive(report, count);
    char value[NUMBER_SIZE], running[NUMBER_SIZE], derived[NUMBER_SIZE] = "", spread[NUMBER_SIZE];
    const char *fields[] = {report->interval ? report->time : NULL,
                            report->thread ? report->thread_name : NULL,
                            value,
                            count->event->unit,
                            report->event,
                            report->counts->runs > 1 ? spread : NULL,
                            running,
                            "100.00",
                            derived,
                            metric.unit};

    format_value(report, count, 2, value);
    snprintf(running, sizeof running, "%.0f", count->supported ? report->running_ns : 0);
    if (*metric.unit)
        snprintf(derived, sizeof derived, "%.3f", metric.value);
    snprintf(spread, sizeof spread, "%.2f%%", count->spread);
    write_fields(report, fields, PMU_COUNT(fields));
}

/* Frees the object. */
static void write_object(const struct report *report, json_t *object)
{
    enum { DIGITS = 15 };

    json_dumpf(object, report->out, JSON_REAL_PRECISION(DIGITS));
    fputc('\n', report->out);
    json_decref(object);
}

static void write_json(const struct report *report, const struct pmu_count *count)
{
    struct metric metric = derive(report, count);
    char value[NUMBER_SIZE], derived[NUMBER_SIZE];

    format_value(report, count, 6, value);
    snprintf(derived, sizeof derived, "%f", metric.value);

    json_t *object = json_pack(
        "{so* ss* ss ss so? so* sI sf sf ss ss}", "interval",
        report->interval ? json_real(strtod(report->time, NULL)) : NULL, "thread",
        report->thread ? report->thread_name : NULL, "counter-value", value, "unit",
        count->event->unit, "event", json_string(report->event), "variance",
        report->counts->runs > 1 ? json_real(round(count->spread * 100) / 100) : NULL,
        "event-runtime", (json_int_t)(count->supported ? report->running_ns + 0.5 : 0),
        "pcnt-running", 100.0, "metric-value", strtod(derived, NULL), "metric-unit", metric.unit,
        "fidelity", pmu_fidelity_name(count->supported ? count->event->fidelity : PMU_UNMODELLED));
    write_object(report, object);
}

static bool is_table(const struct pmu_count_format *format)
{
    return !format->json && !format->separator;
}

/* A thread may give itself any bytes for a name. Those that are not text become question marks. */
static void name_thread(struct report *report)
{
    const struct pmu_task_info *task = &report->thread->task;
    json_t *text = json_string(task->name);
    char *next = report->thread_name;

    for (const unsigned char *byte = (const unsigned char *)task->name; *byte; byte++) {
        /* U+0080 to U+009F are controls too. */
        if (text && byte[0] == 0xc2 && byte[1] < 0xa0) {
            next = stpcpy(next, "??");
            byte++;
            continue;
        }
        *next++ = (char)(*byte < ' ' || *byte == 0x7f || (*byte > 0x7f && !text) ? '?' : *byte);
    }
    sprintf(next, "-%" PRIu32, task->tid);
    json_decref(text);
}

static void write_count(struct report *report, const struct pmu_count *count)
{
    const struct pmu_count *clock = &report->counts->clock;

    if (clock->supported)
        report->running_ns = (double)amount(report, clock) * clock->event->scale * NS_PER_MS;
    if (report->thread)
        name_thread(report);
    /* The table has a heading for each region instead. */
    snprintf(report->event, sizeof report->event,
             report->region && !is_table(report->format) ? "%s@%s" : "%s", count->event->name,
             report->region ? report->region->name : "");
    (report->format->json        ? write_json
     : report->format->separator ? write_separated
                                 : write_row)(report, count);
}

struct metric_inputs {
    const struct report *report;
    enum pmu_fidelity fidelity; /* the lowest so far */
};

static double metric_input(void *context, const char *event)
{
    struct metric_inputs *inputs = context;
    const struct pmu_counts *counts = inputs->report->counts;

    for (const struct pmu_count *count = counts->items; count < counts->items + counts->count;
         count++)
        if (count->supported && !strcasecmp(count->event->name, event)) {
            inputs->fidelity = pmu_min(inputs->fidelity, count->event->fidelity);
            return (double)amount(inputs->report, count);
        }
    inputs->fidelity = PMU_UNMODELLED;
    return NAN;
}

/* A named metric has a row of its own, in which the columns of a count are empty. */
static void write_metric(struct report *report, const struct pmu_metric *metric,
                         const struct pmu_profile *kind)
{
    enum { COUNT_WIDTH = 24 };
    struct metric_inputs inputs = {report, PMU_EXACT};
    double value = (kind ? pmu_metric_evaluate_kind(kind, metric, metric_input, &inputs)
                         : pmu_metric_evaluate(pmu_core_profile(report->counts->core), metric,
                                               metric_input, &inputs)) *
                   (metric->percent ? 100 : 1);
    char text[NUMBER_SIZE] = NOT_SUPPORTED, unit[PMU_EVENT_NAME_SIZE];

    if (inputs.fidelity != PMU_UNMODELLED)
        snprintf(text, sizeof text, "%.*f",
                 !is_table(report->format) ? 3
                 : metric->percent         ? 1
                                           : 2,
                 isnan(value) ? NAN : value);
    snprintf(unit, sizeof unit, "%s%s%s%s", metric->percent ? "%  " : "", metric->name,
             kind ? " of " : "", kind ? pmu_profile_pmu(kind) : "");
    if (report->thread)
        name_thread(report);

    const char *time = report->interval ? report->time : NULL;
    const char *thread = report->thread ? report->thread_name : NULL;
    const char *fields[] = {time, thread, "",   "",  "", report->counts->runs > 1 ? "" : NULL,
                            "",   "",     text, unit};
    if (report->format->json) {
        write_object(
            report, json_pack("{so* ss* so? ss ss}", "interval",
                              time ? json_real(strtod(time, NULL)) : NULL, "thread", thread,
                              "metric-value", isnan(value) ? NULL : json_real(strtod(text, NULL)),
                              "metric-unit", unit, "fidelity", pmu_fidelity_name(inputs.fidelity)));
    } else if (report->format->separator) {
        write_fields(report, fields, PMU_COUNT(fields));
    } else {
        bool estimate = inputs.fidelity == PMU_MODELLED;

        start_row(report);
        fprintf(report->out, "%*s # %8s %-*s%s\n", COUNT_WIDTH + report->name_width, "", text,
                estimate ? METRIC_WIDTH - (int)strlen(" # 12345678 ") : 0, unit,
                estimate ? " (modelled)" : "");
    }
}

/* How many threads have rows of their own. */
static size_t listed_threads(const struct pmu_counts *counts)
{
    return counts->tasks && counts->tasks->options & PMU_COUNT_PER_THREAD
               ? counts->tasks->thread_count
               : 0;
}

static void write_counts(struct report *report, uint64_t since_ns)
{
    const struct pmu_counts *counts = report->counts;
    const struct pmu_metric_list *metrics = report->format->metrics;

    if (counts->clock.supported)
        report->elapsed_ns = (double)(counts->elapsed_ns - since_ns);
    snprintf(report->time, sizeof report->time, "%" PRIu64 ".%09" PRIu64,
             counts->elapsed_ns / PMU_NS_PER_SECOND, counts->elapsed_ns % PMU_NS_PER_SECOND);
    report->name_width = NAME_WIDTH;
    for (size_t i = 0; metrics && metrics->count && i < counts->count; i++)
        report->name_width = pmu_max(report->name_width, (int)strlen(counts->items[i].event->name));
    for (size_t i = 0; i < counts->count + (metrics ? metrics->count : 0); i++)
        for (size_t j = 0; !j || j < listed_threads(counts); j++) {
            report->thread = listed_threads(counts) ? counts->tasks->threads[j] : NULL;
            if (report->interval && report->thread && report->thread->is_finished)
                continue;
            if (i < counts->count)
                write_count(report, &counts->items[i]);
            else
                write_metric(report, metrics->items[i - counts->count],
                             metrics->kinds[i - counts->count]);
        }
}

static void write_regions(struct report *report)
{
    const struct pmu_counts *counts = report->counts;

    report->thread = NULL;
    for (size_t i = 0; counts->tasks && i < counts->tasks->region_count; i++) {
        report->region = counts->tasks->regions[i];
        if (is_table(report->format))
            fprintf(report->out, " Region '%s':\n\n", report->region->name);
        report->elapsed_ns = 0;
        for (size_t j = 0; j < counts->count; j++)
            write_count(report, &counts->items[j]);
        if (is_table(report->format))
            fputc('\n', report->out);
    }
}

void pmu_counts_write(FILE *out, const struct pmu_counts *counts,
                      const struct pmu_count_format *format)
{
    struct report report = {.out = out, .counts = counts, .format = format};
    char runs[NUMBER_SIZE] = "", spread[NUMBER_SIZE] = "";

    if (counts->runs > 1) {
        snprintf(runs, sizeof runs, " (%" PRIu64 " runs)", counts->runs);
        snprintf(spread, sizeof spread, SPREAD, counts->elapsed_spread);
    }
    if (is_table(format))
        fprintf(out, "\n Performance counter stats for '%s' on %s%s:\n\n", format->title,
                pmu_profile_name(pmu_core_profile(counts->core)), runs);
    write_counts(&report, 0);
    if (is_table(format) && counts->clock.supported)
        fprintf(out, "\n%18s seconds time elapsed%s (modelled)\n", report.time, spread);
    if (is_table(format))
        fputc('\n', out);
    write_regions(&report);
}

void pmu_counts_write_interval(FILE *out, struct pmu_counts *counts,
                               const struct pmu_count_format *format, uint64_t since_ns)
{
    struct report report = {.out = out, .counts = counts, .format = format, .interval = true};

    if (is_table(format) && !since_ns)
        fprintf(out, "#%15s %s%18s unit events\n", "time",
                listed_threads(counts) ? "            comm-pid      " : "", "counts");
    write_counts(&report, since_ns);
    for (size_t i = 0; i < counts->events.count; i++) {
        pmu_count_at(counts, i)->written = pmu_count_at(counts, i)->value;
        for (size_t j = 0; j < listed_threads(counts); j++) {
            struct pmu_thread_count *own = &counts->tasks->threads[j]->events[i];

            own->written = own->value;
        }
    }
    for (size_t j = 0; j < listed_threads(counts); j++)
        counts->tasks->threads[j]->is_finished = counts->tasks->threads[j]->has_ended;
}
