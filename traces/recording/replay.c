/* Opens a recording, and builds the machine that its head describes. */
#include "traces/recording/replay.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"

enum { MAX_NAME = 64, MAX_TITLE = 4096 };

/* Damage near the end should not have to wait for the replay of all that comes before it. */
static enum pmu_status check_file(const char *path, struct pmu_error *error)
{
    struct pmu_recording_reader reader;
    struct pmu_journal_entry entry = {0};
    struct pmu_input *input;
    enum pmu_status status = pmu_input_open(path, &input, error);

    if (status)
        return status;
    status = pmu_recording_open(&reader, input, error);
    while (!status && (unsigned)entry.kind != PMU_RECORDING_END)
        status = pmu_recording_read(&reader, &entry, error);
    pmu_recording_close(&reader);
    pmu_input_close(input);
    return status;
}

static enum pmu_status add_events(struct pmu_checkpoints *checkpoints,
                                  const struct pmu_journal_entry *entry, struct pmu_error *error)
{
    const char *text = entry->bytes;
    uint64_t count = entry->fields[0];

    if (!count || count > entry->size || count > PMU_MAX_EVENTS - checkpoints->event_count ||
        entry->size - count > count * PMU_EVENT_NAME_SIZE * 4 || memchr(text, 0, entry->size))
        return pmu_fail(error, PMU_ERR_INPUT, "the recording's list of events is malformed");

    struct pmu_event_group *group =
        pmu_checkpoints_add(checkpoints, text + count, entry->size - count);
    if (group)
        group->fidelities = strndup(text, count);
    if (!group || !group->fidelities)
        return pmu_fail_memory(error);
    group->count = count;
    checkpoints->event_count += count;
    return PMU_OK;
}

static enum pmu_status take_setting(struct pmu_replay *replay,
                                    struct pmu_process_parameters *parameters,
                                    struct pmu_error *error)
{
    const struct pmu_journal_entry *entry = &replay->next;
    char name[MAX_NAME];

    snprintf(name, sizeof name, "%.*s", (int)entry->size, (const char *)entry->bytes);
    switch ((unsigned)entry->kind) {
    case PMU_RECORDING_MACHINE:
        parameters->abi = pmu_abi_named(name);
        parameters->base_page = entry->fields[0];
        parameters->memory_limit = entry->fields[1];
        parameters->model.no_prefetch = entry->fields[2];
        parameters->model.cores = pmu_min(entry->fields[3], PMU_MAX_CORES) + 1;
        parameters->model.exact_only = entry->fields[4];
        return PMU_OK;
    case PMU_RECORDING_CPU:
        return pmu_profile_find(name, &parameters->model.profile, error);
    case PMU_RECORDING_CPU_ID:
        parameters->model.cpu_id =
            (struct pmu_cpu_id){entry->fields[0], entry->fields[1], entry->fields[2]};
        return PMU_OK;
    case PMU_RECORDING_RESIZE:
        for (unsigned part = 0; part < PMU_PARTS; part++)
            if (strcmp(name, pmu_recording_parts[part]) == 0)
                parameters->model.resizes[part] =
                    (struct pmu_resize){true, entry->fields[0], entry->fields[1]};
        return PMU_OK;
    case PMU_RECORDING_TITLE:
        free(replay->title);
        replay->title = strndup(entry->bytes, pmu_min(entry->size, MAX_TITLE));
        return replay->title ? PMU_OK : pmu_fail_memory(error);
    case PMU_RECORDING_EVENTS:
        return add_events(&replay->checkpoints, entry, error);
    default:
        return pmu_fail(error, PMU_ERR_INPUT, "the recording has an entry of unknown kind %u",
                        entry->kind);
    }
}

static enum pmu_status read_head(struct pmu_replay *replay,
                                 struct pmu_process_parameters *parameters, struct pmu_error *error)
{
    for (;;) {
        enum pmu_status status = pmu_recording_read(&replay->reader, &replay->next, error);

        if (!status && (unsigned)replay->next.kind < PMU_RECORDING_MACHINE)
            break;
        if (!status)
            status = take_setting(replay, parameters, error);
        if (status)
            return status;
    }
    if (!parameters->abi || !parameters->model.profile || !replay->title ||
        !replay->checkpoints.group_count)
        return pmu_fail(error, PMU_ERR_INPUT, "the recording describes no machine that pmuemu has");
    return PMU_OK;
}

/* Lays what the caller asks for over what was recorded, and says whether nothing changed. */
static bool override(struct pmu_config *model, const struct pmu_config *wanted)
{
    const struct pmu_config recorded = *model;

    *model = *wanted;
    model->profile = wanted->profile ? wanted->profile : recorded.profile;
    model->cores = recorded.cores;
    if (!wanted->cpu_id.family && model->profile == recorded.profile)
        model->cpu_id = recorded.cpu_id;
    model->no_prefetch |= recorded.no_prefetch;
    for (unsigned part = 0; part < PMU_PARTS; part++)
        if (!wanted->resizes[part].wanted)
            model->resizes[part] = recorded.resizes[part];
    return model->profile == recorded.profile && !model->geometry && !model->inject &&
           model->no_prefetch == recorded.no_prefetch && model->exact_only == recorded.exact_only &&
           memcmp(model->resizes, recorded.resizes, sizeof recorded.resizes) == 0;
}

/*
 * Another CPU may give an event another meaning, so only the instructions are compared there. A
 * list that this release cannot read is left out, and the recording still opens.
 */
static enum pmu_status start_counts(struct pmu_replay *replay, bool same_cpu,
                                    struct pmu_error *error)
{
    struct pmu_checkpoints *checkpoints = &replay->checkpoints;

    replay->events = calloc(checkpoints->group_count, sizeof(const char *));
    if (!replay->events)
        return pmu_fail_memory(error);
    for (size_t i = 0; i < checkpoints->group_count; i++) {
        struct pmu_event_group *group = &checkpoints->groups[i];

        if (i)
            replay->events[i - 1] = group->text;
        if ((same_cpu || !i) && (pmu_event_group_start(group, replay->process, NULL) ||
                                 group->counts.count != group->count))
            pmu_counts_free(&group->counts);
    }
    return PMU_OK;
}

static enum pmu_status build(struct pmu_replay *replay, struct pmu_trace *trace,
                             const struct pmu_config *model, struct pmu_error *error)
{
    struct pmu_process_parameters parameters = {.model = PMU_CONFIG_INIT};
    const char *path = pmu_trace_name(trace);
    enum pmu_status status = pmu_recording_open(&replay->reader, pmu_trace_input(trace), error);

    if (!status && pmu_trace_progress(trace).size && strcmp(path, "standard input") != 0)
        status = check_file(path, error);
    if (!status)
        status = read_head(replay, &parameters, error);
    if (status)
        return status;

    const struct pmu_profile *recorded = parameters.model.profile;
    replay->same_model = !model || override(&parameters.model, model);
    status = pmu_process_build(&parameters, &replay->process, error);
    if (status)
        return status;
    pmu_replay_attach(replay);
    return start_counts(replay, parameters.model.profile == recorded, error);
}

enum pmu_status pmu_replay_new(struct pmu_trace *trace, const struct pmu_config *model,
                               struct pmu_replay **replay, struct pmu_error *error)
{
    struct pmu_replay *made = calloc(1, sizeof *made);
    enum pmu_status status = made ? build(made, trace, model, error) : pmu_fail_memory(error);

    if (status) {
        pmu_error_prefix(error, "%s", pmu_trace_name(trace));
        pmu_replay_free(made);
    } else {
        *replay = made;
    }
    return status;
}

void pmu_replay_free(struct pmu_replay *replay)
{
    if (!replay)
        return;
    if (replay->process)
        pmu_process_core(replay->process);
    pmu_checkpoints_free(&replay->checkpoints);
    pmu_process_free(replay->process);
    pmu_recording_close(&replay->reader);
    free(replay->title);
    free((void *)replay->events);
    free(replay);
}

struct pmu_process *pmu_replay_process(const struct pmu_replay *replay)
{
    return replay->process;
}

const char *pmu_replay_title(const struct pmu_replay *replay)
{
    return replay->title;
}

const char *const *pmu_replay_events(const struct pmu_replay *replay)
{
    return replay->events;
}

enum pmu_verdict pmu_replay_verdict(const struct pmu_replay *replay, struct pmu_error *first)
{
    if (first)
        *first = replay->first;
    return replay->verdict;
}
