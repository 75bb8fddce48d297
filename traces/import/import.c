/* Drives an importer: reads the trace, and gives the importer one line or one chunk at a time. */
#include <stdlib.h>

#include "base/error.h"
#include "base/scan.h"
#include "traces/import/importer.h"

enum { LINES_PER_RUN = 1 << 14 };

static const struct pmu_importer *const importers[PMU_TRACE_FORMATS] = {
    [PMU_TRACE_LACKEY] = &pmu_lackey_importer,
    [PMU_TRACE_DINERO] = &pmu_dinero_importer,
    [PMU_TRACE_CHAMPSIM] = &pmu_champsim_importer,
    [PMU_TRACE_CLOUDSUITE] = &pmu_cloudsuite_importer,
    [PMU_TRACE_PIN] = &pmu_pin_importer,
};

enum pmu_status pmu_import_new(struct pmu_trace *trace, struct pmu_pipeline *pipeline,
                               struct pmu_import **import, struct pmu_error *error)
{
    const struct pmu_importer *importer = importers[pmu_trace_format(trace)];

    if (!importer)
        return pmu_fail(error, PMU_ERR_INPUT, "%s: the %s format is not one to import",
                        pmu_trace_name(trace), pmu_trace_format_name(pmu_trace_format(trace)));

    struct pmu_import *made = calloc(1, sizeof *made + importer->state_size);
    if (!made)
        return pmu_fail_memory(error);
    made->importer = importer;
    made->trace = trace;
    made->pipeline = pipeline;
    made->state = made + 1;
    if (importer->line && pmu_lines_new(pmu_trace_name(trace), pmu_input_read,
                                        pmu_trace_input(trace), &made->lines, error)) {
        free(made);
        return PMU_ERR_MEMORY;
    }
    pmu_pipeline_arrive(pipeline, 0, true);
    *import = made;
    return PMU_OK;
}

void pmu_import_free(struct pmu_import *import)
{
    if (!import)
        return;
    if (import->importer->release)
        import->importer->release(import->state);
    pmu_lines_free(import->lines);
    free(import);
}

static enum pmu_status run_lines(struct pmu_import *import, bool *done, struct pmu_error *error)
{
    for (unsigned i = 0; i < LINES_PER_RUN; i++) {
        struct pmu_line line;
        enum pmu_status status = pmu_lines_next(import->lines, &line, error);

        if (status)
            return status;
        *done = !line.text;
        if (*done)
            break;

        const char *text = pmu_scan_blanks(line.text);
        if (*text && (status = import->importer->line(import, text, error))) {
            pmu_lines_blame(import->lines, error);
            return status;
        }
    }
    return PMU_OK;
}

static enum pmu_status run_chunk(struct pmu_import *import, bool *done, struct pmu_error *error)
{
    struct pmu_chunk chunk;
    enum pmu_status status = pmu_input_next(pmu_trace_input(import->trace), &chunk, error);

    *done = !status && !chunk.size;
    if (!status && !*done)
        status = import->importer->chunk(import, &chunk, error);
    if (status)
        pmu_error_prefix(error, "%s", pmu_trace_name(import->trace));
    return status;
}

enum pmu_status pmu_import_run(struct pmu_import *import, bool *done, struct pmu_error *error)
{
    const struct pmu_importer *importer = import->importer;
    enum pmu_status status = (importer->line ? run_lines : run_chunk)(import, done, error);

    if (status || !*done)
        return status;
    if (!import->provides)
        status = pmu_fail(error, PMU_ERR_INPUT, "the trace has no records; %s", importer->if_empty);
    else if (importer->finish)
        status = importer->finish(import, error);
    if (status)
        pmu_error_prefix(error, "%s", pmu_trace_name(import->trace));
    return status;
}

bool pmu_import_can_count(const struct pmu_import *import, const struct pmu_event *event)
{
    return event->user && !(pmu_event_needs(event) & ~import->provides);
}
