/* Records a process: writes a head that describes its machine, then its journal and checkpoints. */
#include <stdlib.h>
#include <string.h>

#include <pmuemu/output.h>

#include "base/error.h"
#include "traces/recording/checkpoint.h"
#include "traces/recording/format.h"
#include "user/process.h"

struct pmu_recorder {
    struct pmu_process *process;
    char *path;
    struct pmu_output *output;
    struct pmu_recording_writer *writer;
    struct pmu_checkpoints checkpoints;
    uint8_t scratch[PMU_JOURNAL_MAX_BYTES];
};

static void record_failure(struct pmu_recorder *recorder, int failure)
{
    if (failure)
        pmu_process_fail(recorder->process, PMU_ERR_SYSTEM, "cannot write %s: %s", recorder->path,
                         strerror(failure));
}

static void write_entry(void *context, const struct pmu_journal_entry *entry)
{
    struct pmu_recorder *recorder = context;

    record_failure(recorder, pmu_recording_write(recorder->writer, entry));
}

#define WRITE_TEXT(recorder, kind, text, ...)                                                     \
    write_entry(recorder, PMU_ENTRY((unsigned)(kind), text, strnlen(text, PMU_JOURNAL_MAX_BYTES), \
                                    __VA_ARGS__))

static void write_counts(struct pmu_recorder *recorder, unsigned kind)
{
    struct pmu_process *process = recorder->process;

    pmu_process_core(process);
    pmu_checkpoints_encode(&recorder->checkpoints, recorder->scratch);
    write_entry(recorder, PMU_ENTRY(kind, recorder->scratch,
                                    recorder->checkpoints.event_count * sizeof(uint64_t),
                                    pmu_process_steps(process), pmu_process_digest(process)));
}

static void write_checkpoint(void *context)
{
    write_counts(context, PMU_RECORDING_CHECKPOINT);
}

static enum pmu_status add_events(struct pmu_recorder *recorder, const char *text,
                                  struct pmu_error *error)
{
    size_t length = strlen(text);
    struct pmu_event_group *group = pmu_checkpoints_add(&recorder->checkpoints, text, length);
    enum pmu_status status =
        group ? pmu_event_group_start(group, recorder->process, error) : pmu_fail_memory(error);

    if (status)
        return status;
    group->count = group->counts.count;
    recorder->checkpoints.event_count += group->count;
    if (recorder->checkpoints.event_count > PMU_MAX_EVENTS ||
        group->count + length >= sizeof recorder->scratch)
        return pmu_fail(error, PMU_ERR_LIMIT, "a recording holds fewer than %d events",
                        PMU_MAX_EVENTS);
    for (size_t i = 0; i < group->count; i++)
        recorder->scratch[i] = pmu_fidelity_letter(group->counts.items[i].event);
    memcpy(recorder->scratch + group->count, text, length + 1);
    WRITE_TEXT(recorder, PMU_RECORDING_EVENTS, (char *)recorder->scratch, group->count);
    return PMU_OK;
}

static enum pmu_status write_head(struct pmu_recorder *recorder, const char *title,
                                  const char *const *events, struct pmu_error *error)
{
    static const char *const defaults[] = {PMU_DEFAULT_EVENTS, NULL};
    const struct pmu_process_parameters *parameters = &recorder->process->parameters;
    const struct pmu_resize *resizes = parameters->model.resizes;
    struct pmu_cpu_id id = parameters->model.cpu_id;

    WRITE_TEXT(recorder, PMU_RECORDING_MACHINE, parameters->abi->name, parameters->base_page,
               parameters->memory_limit, parameters->model.no_prefetch, parameters->model.cores - 1,
               parameters->model.exact_only);
    WRITE_TEXT(recorder, PMU_RECORDING_CPU, pmu_profile_name(parameters->model.profile), 0);
    if (id.family)
        WRITE_TEXT(recorder, PMU_RECORDING_CPU_ID, "", id.family, id.model, id.stepping);
    for (unsigned part = 0; part < PMU_PARTS; part++)
        if (resizes[part].wanted)
            WRITE_TEXT(recorder, PMU_RECORDING_RESIZE, pmu_recording_parts[part],
                       resizes[part].size, resizes[part].ways);
    WRITE_TEXT(recorder, PMU_RECORDING_TITLE, title, 0);

    enum pmu_status status = add_events(recorder, "instructions", error);
    for (events = events && *events ? events : defaults; !status && *events; events++)
        status = add_events(recorder, *events, error);
    return status;
}

enum pmu_status pmu_recorder_new(struct pmu_process *process, const char *path, const char *title,
                                 const char *const *events, struct pmu_recorder **recorder,
                                 struct pmu_error *error)
{
    if (process->started || process->journal.write)
        return pmu_fail(error, PMU_ERR_INPUT, "a process is recorded once, from before its start");

    struct pmu_recorder *made = calloc(1, sizeof *made);
    if (!made)
        return pmu_fail_memory(error);
    made->process = process;
    made->path = strdup(path);

    enum pmu_status status = pmu_output_open(path, &made->output, error);
    if (!status) {
        /* It holds all that the program read. */
        pmu_output_keep_private(made->output);
        made->writer = pmu_recording_writer_new(pmu_output_stream(made->output));
        status = made->writer && made->path ? write_head(made, title, events, error)
                                            : pmu_fail_memory(error);
    }
    if (status) {
        pmu_recorder_free(made);
        return status;
    }
    process->journal =
        (struct pmu_journal){made, write_entry, write_checkpoint, PMU_CHECKPOINT_PERIOD};
    *recorder = made;
    return PMU_OK;
}

enum pmu_status pmu_recorder_finish(struct pmu_recorder *recorder, struct pmu_error *error)
{
    struct pmu_process *process = recorder->process;
    struct pmu_output *output = recorder->output;

    if (!pmu_process_ended(process) || !output)
        return pmu_fail(error, PMU_ERR_INPUT, "a recording is finished once, after its process");
    write_counts(recorder, PMU_RECORDING_END);
    record_failure(recorder, pmu_recording_writer_end(recorder->writer));
    if (process->failure)
        return pmu_fail(error, process->failure, "%s", process->error.message);
    recorder->output = NULL;
    return pmu_output_commit(output, error);
}

void pmu_recorder_free(struct pmu_recorder *recorder)
{
    if (!recorder)
        return;
    recorder->process->journal = (struct pmu_journal){0};
    recorder->process->checkpoint_step = UINT64_MAX;
    pmu_process_core(recorder->process);
    pmu_checkpoints_free(&recorder->checkpoints);
    pmu_recording_writer_free(recorder->writer);
    pmu_output_discard(recorder->output);
    free(recorder->path);
    free(recorder);
}
