/* Writes a finished report as an HTML page, or as a timeline in Chrome's trace format. */
#include "reports/html/report.h"

#include "base/embed.h"

/* Embeds a file of page/ in the program. */
#define EMBED(name, file) PMU_EMBED(name, PMUEMU_PAGE "/" file)

EMBED(pmu_page_body, "body.html");
EMBED(pmu_page_style, "style.css");
EMBED(pmu_page_common, "common.js");
EMBED(pmu_page_steps, "steps.js");
EMBED(pmu_page_time, "time.js");
EMBED(pmu_page_callgrind, "callgrind.js");
EMBED(pmu_page_flame, "flame.js");
EMBED(pmu_page_source, "source.js");
EMBED(pmu_page_profile, "profile.js");
EMBED(pmu_page_main, "main.js");

/* With no "<" in it, no text can end the script element that holds it. */
static int put_in_script(const char *json, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++)
        if (json[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(json[i], out);
    return 0;
}

void pmu_report_write_page(const struct pmu_report *report, FILE *out)
{
    fprintf(out, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"data\">",
            pmu_page_body, pmu_page_style);
    json_dump_callback(report->document, put_in_script, out, JSON_COMPACT);
    fprintf(out, "</script>\n<script>\n%s%s%s%s%s%s%s%s</script>\n", pmu_page_common,
            pmu_page_steps, pmu_page_time, pmu_page_callgrind, pmu_page_flame, pmu_page_source,
            pmu_page_profile, pmu_page_main);
}

struct timeline {
    const struct pmu_report *report;
    FILE *out;
    double us_per_tick;
};

static json_t *text_of(const struct timeline *timeline, const json_t *index)
{
    return json_array_get(timeline->report->strings, json_integer_value(index));
}

static double number_at(const json_t *row, size_t index)
{
    return json_number_value(json_array_get(row, index));
}

static void put_event(const struct timeline *timeline, const char *before, json_t *event)
{
    fputs(before, timeline->out);
    json_dumpf(event, timeline->out, JSON_COMPACT | JSON_REAL_PRECISION(12));
    json_decref(event);
}

/* Counters belong to a process in this format, so each core is one. */
static json_t *core_name(size_t core)
{
    return json_pack("{ss ss si s{so}}", "ph", "M", "name", "process_name", "pid", (int)core + 1,
                     "args", "name", json_sprintf("core %zu", core));
}

static void put_rates(const struct timeline *timeline, size_t core, const json_t *points)
{
    const json_t *events = json_object_get(timeline->report->document, "events");

    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i), *next = json_array_get(points, i + 1);
        double span = (number_at(next, 0) - number_at(point, 0)) * timeline->us_per_tick;

        for (size_t event = 0; event < json_array_size(events); event++) {
            double count = number_at(next, event + 1) - number_at(point, event + 1);
            const json_t *name = json_object_get(json_array_get(events, event), "name");

            put_event(timeline, ",\n",
                      json_pack("{ss sO si sf s{sf}}", "ph", "C", "name", text_of(timeline, name),
                                "pid", (int)core + 1, "ts",
                                number_at(point, 0) * timeline->us_per_tick, "args", "per us",
                                span > 0 ? count / span : 0));
        }
    }
}

static void put_instant(const struct timeline *timeline, const json_t *time, const json_t *core,
                        json_t *kind, json_t *name, json_t *details)
{
    int id = (int)json_integer_value(core) + 1;

    put_event(timeline, ",\n",
              json_pack("{ss ss so sO si si sf so}", "ph", "i", "s", "t", "cat", kind, "name", name,
                        "pid", id, "tid", id, "ts", json_number_value(time) * timeline->us_per_tick,
                        "args", details));
}

static void put_marks(const struct timeline *timeline, const json_t *lane)
{
    json_t *marks = json_object_get(lane, "marks"), *mark;
    size_t i;

    json_array_foreach(marks, i, mark) put_instant(
        timeline, json_array_get(mark, 0), json_array_get(mark, 1),
        json_incref(json_object_get(lane, "kind")), text_of(timeline, json_array_get(mark, 2)),
        json_pack("{sO}", "place", text_of(timeline, json_array_get(mark, 3))));
}

static void put_finding(const struct timeline *timeline, const json_t *finding)
{
    put_instant(timeline, json_object_get(finding, "time"), json_object_get(finding, "core"),
                json_string("finding"), text_of(timeline, json_object_get(finding, "name")),
                json_pack("{sO sO}", "place", text_of(timeline, json_object_get(finding, "place")),
                          "message", text_of(timeline, json_object_get(finding, "text"))));
}

void pmu_report_write_timeline(const struct pmu_report *report, FILE *out)
{
    const json_t *document = report->document;
    struct timeline timeline = {report, out,
                                1e6 / json_number_value(json_object_get(document, "hz"))};
    json_t *totals = json_object(), *item;
    size_t i;

    json_array_foreach(json_object_get(document, "cores"), i, item)
    {
        put_event(&timeline, i ? ",\n" : "{\"traceEvents\":[\n", core_name(i));
        put_rates(&timeline, i, item);
    }
    json_array_foreach(json_object_get(document, "lanes"), i, item)
    {
        put_marks(&timeline, item);
        json_object_set(totals, json_string_value(json_object_get(item, "kind")),
                        json_object_get(item, "total"));
    }
    json_array_foreach(json_object_get(document, "findings"), i, item) put_finding(&timeline, item);
    put_event(&timeline, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":",
              json_pack("{sO sO so}", "title",
                        text_of(&timeline, json_object_get(document, "title")), "cpu",
                        text_of(&timeline, json_object_get(document, "cpu")), "totals", totals));
    fputs("}\n", out);
}
