/* Opens a file to replay, and tells its format from its first bytes. */
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "base/scan.h"
#include "traces/import/importer.h"
#include "traces/msr/log.h"

struct pmu_trace {
    struct pmu_input *input;
    enum pmu_trace_format format;
    char name[];
};

static bool starts_with(const struct pmu_chunk *start, const char *magic)
{
    return start->size >= strlen(magic) && memcmp(start->bytes, magic, strlen(magic)) == 0;
}

static bool recording_matches(const struct pmu_chunk *start)
{
    return starts_with(start, PMU_RECORDING_MAGIC);
}

static const struct format {
    const char *name;
    bool (*start_matches)(const struct pmu_chunk *start);
    bool (*line_matches)(const char *line);
} formats[PMU_TRACE_FORMATS] = {
    [PMU_TRACE_UNKNOWN] = {.name = "auto"},
    [PMU_TRACE_RECORDING] = {"recording", .start_matches = recording_matches},
    [PMU_TRACE_MSR] = {"msr", .line_matches = pmu_msr_log_matches},
    [PMU_TRACE_LACKEY] = {"lackey", .line_matches = pmu_lackey_matches},
    [PMU_TRACE_DINERO] = {"dinero", .line_matches = pmu_dinero_matches},
    [PMU_TRACE_CHAMPSIM] = {"champsim", .start_matches = pmu_champsim_matches},
    [PMU_TRACE_CLOUDSUITE] = {"cloudsuite", .start_matches = pmu_cloudsuite_matches},
    [PMU_TRACE_PIN] = {"pin", .line_matches = pmu_pin_matches},
};

#define FORMAT_NAMES "recording, msr, lackey, dinero, pin, champsim and cloudsuite"

const char *pmu_trace_format_name(enum pmu_trace_format format)
{
    return formats[format].name;
}

enum pmu_status pmu_trace_format_find(const char *name, enum pmu_trace_format *format,
                                      struct pmu_error *error)
{
    const char *full_name = strcasecmp(name, "din") == 0 ? "dinero" : name;

    for (unsigned i = 0; i < PMU_TRACE_FORMATS; i++)
        if (strcasecmp(full_name, formats[i].name) == 0) {
            *format = i;
            return PMU_OK;
        }
    return pmu_fail(error, PMU_ERR_INPUT, "no format \"%s\"; there are " FORMAT_NAMES, name);
}

static enum pmu_status read_chunk(void *context, void *bytes, size_t *size, struct pmu_error *error)
{
    struct pmu_chunk *rest = context;

    (void)error;
    *size = pmu_min(*size, rest->size);
    memcpy(bytes, rest->bytes, *size);
    *rest = (struct pmu_chunk){rest->bytes + *size, rest->size - *size};
    return PMU_OK;
}

/*
 * The first line that a format knows decides. If none does, `hint` may say why. But an MSR access
 * on any line prevails, since the mail around it may pass for Dinero's records: "I add a line".
 */
static enum pmu_status match_lines(struct pmu_trace *trace, struct pmu_chunk start,
                                   struct pmu_error *hint)
{
    struct pmu_lines *lines;
    struct pmu_line line;

    if (pmu_lines_new("as text, line", read_chunk, &start, &lines, NULL))
        return PMU_ERR_MEMORY;
    while (trace->format != PMU_TRACE_MSR && !pmu_lines_next(lines, &line, hint) && line.text) {
        const char *text = pmu_scan_blanks(line.text);

        for (unsigned i = 0; i < PMU_TRACE_FORMATS && *text && !trace->format; i++)
            if (formats[i].line_matches && formats[i].line_matches(text))
                trace->format = i;
        if (pmu_msr_log_is_access(text))
            trace->format = PMU_TRACE_MSR;
    }
    pmu_lines_free(lines);
    return PMU_OK;
}

static enum pmu_status identify(struct pmu_trace *trace, const struct pmu_chunk *start,
                                struct pmu_error *error)
{
    /* What is most often given by mistake. */
    static const char *const mistakes[][2] = {
        {"\177ELF", "this is a program, not a trace; 'pmuemu stat' runs it"},
        {"\027\010Dtracing", "this is trace.dat; replay what 'trace-cmd report' prints of it"},
        {"PERFILE2", "this is perf.data; replay what 'perf script' prints of its msr:* events"},
    };
    struct pmu_error hint = {"a scenario is for 'pmuemu run'"};

    for (size_t i = 0; i < PMU_COUNT(mistakes); i++)
        if (starts_with(start, mistakes[i][0]))
            return pmu_fail(error, PMU_ERR_INPUT, "%s", mistakes[i][1]);
    for (unsigned i = 0; i < PMU_TRACE_FORMATS && !trace->format; i++)
        if (formats[i].start_matches && formats[i].start_matches(start))
            trace->format = i;
    if (!trace->format && match_lines(trace, *start, &hint))
        return pmu_fail_memory(error);
    if (!trace->format)
        return pmu_fail(
            error, PMU_ERR_INPUT,
            "the file is damaged or of an unknown format (%s); the formats are " FORMAT_NAMES,
            hint.message);
    return PMU_OK;
}

enum pmu_status pmu_trace_open(const char *path, enum pmu_trace_format format,
                               struct pmu_trace **trace, struct pmu_error *error)
{
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    struct pmu_trace *made = calloc(1, sizeof *made + strlen(name) + 1);

    if (!made)
        return pmu_fail_memory(error);
    memcpy(made->name, name, strlen(name) + 1);
    made->format = format;

    struct pmu_chunk start;
    enum pmu_status status = pmu_input_open(path, &made->input, error);
    if (!status)
        status = pmu_input_peek(made->input, &start, error);
    if (!status && !start.size)
        status = pmu_fail(error, PMU_ERR_INPUT, "the file is empty");
    if (!status && !format)
        status = identify(made, &start, error);
    if (status) {
        pmu_error_prefix(error, "%s", name);
        pmu_trace_close(made);
        return status;
    }
    *trace = made;
    return PMU_OK;
}

void pmu_trace_close(struct pmu_trace *trace)
{
    if (trace)
        pmu_input_close(trace->input);
    free(trace);
}

enum pmu_trace_format pmu_trace_format(const struct pmu_trace *trace)
{
    return trace->format;
}

const char *pmu_trace_name(const struct pmu_trace *trace)
{
    return trace->name;
}

struct pmu_input *pmu_trace_input(struct pmu_trace *trace)
{
    return trace->input;
}

struct pmu_trace_progress pmu_trace_progress(const struct pmu_trace *trace)
{
    return pmu_input_progress(trace->input);
}
