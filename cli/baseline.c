#include "cli/baseline.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/command.h"

static enum pmu_status read_tolerances(struct baseline_check *check, struct pmu_error *error)
{
    const struct option_list *texts = &check->options->tolerances;
    enum pmu_status status = PMU_OK;

    check->tolerances = calloc(texts->count + 1, sizeof *check->tolerances);
    if (!check->tolerances)
        return option_refuse(error, "out of memory");
    for (size_t i = 0; !status && i < texts->count; i++)
        status = pmu_tolerance_parse(texts->items[i], &check->tolerances[i], error);
    return status;
}

/* Even --update reads the file, so that a slip in its name cannot overwrite something else. */
static enum pmu_status read_file(struct baseline_check *check, struct pmu_error *error)
{
    const char *path = check->options->path;
    struct stat about;

    if (check->options->update && (stat(path, &about) ? errno == ENOENT : about.st_size == 0))
        return PMU_OK;

    FILE *file = fopen(path, "re");
    if (!file)
        return option_refuse(error, "cannot read the baseline %s: %s%s", path, strerror(errno),
                             errno == ENOENT ? "; --update makes it" : "");
    enum pmu_status status = pmu_baseline_read(&check->before, file, path, error);
    fclose(file);
    if (status)
        return status;

    check->events = calloc(check->before.count + 1, sizeof *check->events);
    if (!check->events)
        return option_refuse(error, "out of memory");
    for (size_t i = 0; i < check->before.count; i++)
        check->events[i] = check->before.counts[i].event;
    return PMU_OK;
}

enum pmu_status baseline_open(struct baseline_check *check, const struct baseline_options *options,
                              struct pmu_error *error)
{
    if (!options->path && (options->update || options->tolerances.count))
        return option_refuse(error, "--update and --tolerance need --baseline FILE");
    if (!options->path)
        return PMU_OK;
    check->options = options;

    enum pmu_status status = read_tolerances(check, error);
    if (!status)
        status = read_file(check, error);
    if (!status && options->update)
        status = pmu_output_open(options->path, &check->output, error);
    return status;
}

static enum pmu_status compare(struct baseline_check *check, const struct pmu_baseline *now,
                               struct pmu_error *error)
{
    const struct baseline_options *options = check->options;
    size_t moved = 0;

    for (size_t i = 0; i < options->tolerances.count; i++)
        if (check->tolerances[i].event[0] && !pmu_baseline_find(now, check->tolerances[i].event))
            return option_refuse(error, "--tolerance names %s, which was not counted",
                                 check->tolerances[i].event);
    if (check->events)
        moved = pmu_baseline_compare(&check->before, now, check->tolerances,
                                     options->tolerances.count, stderr);
    if (options->update) {
        struct pmu_output *output = check->output;

        check->output = NULL;
        pmu_baseline_write(now, pmu_output_stream(output));
        return pmu_output_commit(output, error);
    }
    check->failed = moved;
    if (moved)
        command_warn("%zu %s moved from %s; if that is as meant, run again with --update", moved,
                     moved == 1 ? "count has" : "counts have", options->path);
    return PMU_OK;
}

enum pmu_status baseline_finish(struct baseline_check *check, const struct pmu_counts *counts,
                                struct pmu_error *error)
{
    struct pmu_baseline now = {0};
    enum pmu_status status = PMU_OK;

    if (!check->options)
        return PMU_OK;
    for (const struct pmu_count *count = counts->items;
         !status && count < counts->items + counts->count; count++)
        status = pmu_baseline_add(&now, count->event->name, count->supported, count->value, error);
    if (!status)
        status = compare(check, &now, error);
    pmu_baseline_free(&now);
    return status;
}

void baseline_skip(struct baseline_check *check)
{
    if (check->output)
        command_warn("%s was not updated", check->options->path);
    check->options = NULL;
}

void baseline_close(struct baseline_check *check)
{
    pmu_output_discard(check->output);
    pmu_baseline_free(&check->before);
    free(check->events);
    free(check->tolerances);
}
