#include "cli/baseline.h"

#include <errno.h>
#include <fnmatch.h>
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

/* Whether a name is "EVENT@REGION". An event may have an @ in its own name. */
static bool is_of_region(const struct pmu_baseline *baseline, const char *name)
{
    char event[PMU_EVENT_NAME_SIZE];

    for (const char *at = name; (at = strchr(at, '@')); at++) {
        snprintf(event, sizeof event, "%.*s", (int)(at - name), name);
        if (pmu_baseline_find(baseline, event))
            return true;
    }
    return false;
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
    for (size_t i = 0, count = 0; i < check->before.count; i++)
        if (!is_of_region(&check->before, check->before.counts[i].event))
            check->events[count++] = check->before.counts[i].event;
    return PMU_OK;
}

enum pmu_status baseline_open(struct baseline_check *check, const struct baseline_options *options,
                              struct pmu_error *error)
{
    if (!options->path && (options->update || options->tolerances.count))
        return option_refuse(error, "--update and --tolerance need --baseline FILE");
    if (!options->path && (options->verdicts[0] || options->verdicts[1]))
        return option_refuse(error, "a verdict needs --baseline FILE");
    if (!options->path)
        return PMU_OK;
    check->options = options;

    enum pmu_status status = read_tolerances(check, error);
    if (!status)
        status = read_file(check, error);
    if (!status && options->update)
        status = pmu_output_open(options->path, &check->output, error);
    for (int i = 0; !status && i < 2; i++)
        if (options->verdicts[i])
            status = pmu_output_open(options->verdicts[i], &check->verdicts[i], error);
    return status;
}

static enum pmu_status write_verdict(struct baseline_check *check, const struct pmu_baseline *now,
                                     bool json, struct pmu_error *error)
{
    struct pmu_output *output = check->verdicts[json];

    check->verdicts[json] = NULL;
    if (output)
        pmu_baseline_compare_as(json ? PMU_COMPARISON_JSON : PMU_COMPARISON_MARKDOWN,
                                check->events ? &check->before : now, now, check->tolerances,
                                check->options->tolerances.count, pmu_output_stream(output));
    return pmu_output_commit(output, error);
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
    if (write_verdict(check, now, false, error) || write_verdict(check, now, true, error))
        return PMU_ERR_SYSTEM;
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

/* The options that change counts. */
#define SETTINGS                                                                         \
    "--@(env|sysroot|page-size|smp|tty|function|no-inherit|no-collect-atstart|seed|mhz|" \
    "cpuid|exact-only|no-prefetch|inject|l1i|l1d|l2|l3|line-size|?(l2-)[id]tlb|"         \
    "predictor|targets|return-stack)?( *)"

static enum pmu_status add_settings(struct pmu_baseline *now, const struct option_list *given,
                                    const struct pmu_counts *counts, const char *command,
                                    struct pmu_error *error)
{
    char text[1024];

    snprintf(text, sizeof text, "cpu %s", pmu_profile_name(pmu_core_profile(counts->core)));

    enum pmu_status status = pmu_baseline_add_setting(now, text, error);

    snprintf(text, sizeof text, "command %s", command);
    if (!status && counts->tasks)
        status = pmu_baseline_add_setting(now, text, error);
    for (size_t i = 0; !status && i < given->count; i++) {
        const char *option = given->items[i];
        const char *value = fnmatch("--env *", option, 0) ? NULL : getenv(strchr(option, ' ') + 1);

        /* A value that was passed on from the shell may be a secret. */
        if (value)
            snprintf(text, sizeof text, "%s (%zu bytes)", option, strlen(value));
        if (!fnmatch(SETTINGS, option, FNM_EXTMATCH))
            status = pmu_baseline_add_setting(now, value ? text : option, error);
    }
    return status;
}

/* A function with no symbol is known only by its address, which the next build will change. */
static enum pmu_status add_function(struct pmu_baseline *now, const struct pmu_counts *counts,
                                    const struct pmu_function_counts *function,
                                    struct pmu_error *error)
{
    char unnamed[NAME_MAX + sizeof "(no symbol, in )"];
    enum pmu_status status = PMU_OK;

    snprintf(unnamed, sizeof unnamed, "(no symbol, in %s)", basename(function->object));
    for (size_t i = 0; !status && i < counts->count; i++) {
        const char *event = counts->items[i].event->name;
        size_t first = 0;

        while (strcasecmp(counts->items[first].event->name, event) != 0)
            first++;
        if (function->own[i] && first == i)
            status =
                pmu_baseline_add_to_function(now, function->has_symbol ? function->name : unnamed,
                                             event, function->own[i], error);
    }
    return status;
}

static enum pmu_status add_regions(struct pmu_baseline *now, const struct pmu_counts *counts,
                                   struct pmu_error *error)
{
    char name[PMU_EVENT_NAME_SIZE + PMU_REGION_NAME_SIZE];
    enum pmu_status status = PMU_OK;
    const char *region;
    uint64_t value;

    for (size_t i = 0;
         !status && counts->count &&
         (region = pmu_counts_region(counts, i / counts->count, i % counts->count, &value));
         i++) {
        const struct pmu_count *count = &counts->items[i % counts->count];

        snprintf(name, sizeof name, "%s@%s", count->event->name, region);
        status = pmu_baseline_add(now, name, count->supported, value, error);
    }
    return status;
}

enum pmu_status baseline_finish(struct baseline_check *check, const struct pmu_counts *counts,
                                const struct pmu_profiler *profiler, const char *command,
                                struct pmu_error *error)
{
    const struct pmu_function_counts *function = NULL;
    struct pmu_baseline now = {0};

    if (!check->options)
        return PMU_OK;

    enum pmu_status status = add_settings(&now, check->options->given, counts, command, error);
    for (const struct pmu_count *count = counts->items;
         !status && count < counts->items + counts->count; count++)
        status = pmu_baseline_add(&now, count->event->name, count->supported, count->value, error);
    if (!status)
        status = add_regions(&now, counts, error);
    while (!status && profiler && (function = pmu_profiler_next(profiler, function)))
        status = add_function(&now, counts, function, error);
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
    pmu_output_discard(check->verdicts[0]);
    pmu_output_discard(check->verdicts[1]);
    pmu_baseline_free(&check->before);
    free(check->events);
    free(check->tolerances);
}
