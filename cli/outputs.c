/* Keeps a slip on the command line from overwriting a file that the user wants. */
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <pmuemu/trace.h>

#include "cli/command.h"

static const char recording[] = "a recording", profile[] = "a perf.data file",
                  page[] = "an HTML page", xml[] = "XML", baseline[] = "a baseline",
                  costs[] = "a Callgrind profile", text[] = "plain text";

static const struct {
    const char *option, *kind;
} outputs[] = {
    {"output", text},   {"save", recording},        {"junit", xml},         {"html", page},
    {"timeline", text}, {"check-json", text},       {"msr-log", text},      {"baseline", baseline},
    {"profile", costs}, {"verdict-markdown", text}, {"verdict-json", text},
};

static const char *const inputs[] = {"suppress", "initrd", "kernel", "add", "module"};

enum { OUTPUTS = sizeof outputs / sizeof *outputs, HEAD_BYTES = 512 };

static bool is_recording(const char *path)
{
    struct pmu_trace *trace;

    if (pmu_trace_open(path, PMU_TRACE_UNKNOWN, &trace, NULL))
        return false;

    bool found = pmu_trace_format(trace) == PMU_TRACE_RECORDING;
    pmu_trace_close(trace);
    return found;
}

/* Null for what any output may replace: nothing, or text of no kind that we know. */
static const char *kind_of(const char *path)
{
    static const char *const by_content[][2] = {
        {"\177ELF*", "a program"},      {"#!*", "a script"},
        {"PERFILE2*", profile},         {"<?xml*", xml},
        {"<!doctype html*", page},      {"pmuemu baseline *", baseline},
        {"# callgrind format*", costs},
    };
    static const char *const by_name[][2] = {
        {"*.pmu", "a scenario"},
        {"*.@(din|lackey|trace)", "a trace"},
        {"*.@(c|h|cc|cpp|hpp|s|rs|go|py|pl|sh|java|js)", "source code"},
    };
    char head[HEAD_BYTES + 1] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, head, HEAD_BYTES);

    if (file >= 0)
        close(file);
    if (size <= 0)
        return NULL;
    for (size_t i = 0; i < sizeof by_content / sizeof *by_content; i++)
        if (!fnmatch(by_content[i][0], head, FNM_CASEFOLD))
            return by_content[i][1];
    if (memchr(head, '\0', size) || !strncmp(head, "\x28\xb5\x2f\xfd", 4))
        return is_recording(path) || !fnmatch("*.rec", path, 0) ? recording : "binary data";
    for (size_t i = 0; i < sizeof by_name / sizeof *by_name; i++)
        if (!fnmatch(by_name[i][0], path, FNM_EXTMATCH | FNM_CASEFOLD))
            return by_name[i][1];
    return NULL;
}

/* A file, or else the name that it would get in its folder. */
struct identity {
    struct stat status;
    char name[NAME_MAX + 1];
};

/* False for what is written as it goes, such as a device, or could not be written at all. */
static bool identify(const char *path, struct identity *identity)
{
    char copy[PATH_MAX];

    *identity->name = '\0';
    if (!fnmatch("@(-|/dev/std*|/dev/fd/*|/proc/*)", path, FNM_EXTMATCH))
        return false;
    if (!stat(path, &identity->status))
        return S_ISREG(identity->status.st_mode);
    snprintf(copy, sizeof copy, "%s", path);
    snprintf(identity->name, sizeof identity->name, "%s", basename(copy));
    return !stat(dirname(copy), &identity->status);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_among(const struct identity *output, const char *const *paths)
{
    struct stat status;

    for (; !*output->name && *paths; paths++)
        if (!stat(*paths, &status) && is_same_file(&status, &output->status))
            return true;
    return false;
}

static bool is_in_path(const struct identity *output, const char *program)
{
    char path[PATH_MAX];

    for (const char *folders = getenv("PATH"); folders; folders = strchr(folders, ':')) {
        folders += *folders == ':';
        snprintf(path, sizeof path, "%.*s/%s", (int)strcspn(folders, ":"), folders, program);
        if (is_among(output, (const char *[]){path, NULL}))
            return true;
    }
    return false;
}

/* What else the file is to this run, or null. */
static const char *other_use(struct invocation *call, const struct identity *output)
{
    const char *single[2];

    if (is_among(output, (const char *const *)call->operands) ||
        (call->command->wraps_guest && is_in_path(output, call->operands[0])))
        return "named again on the command line";
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
        if (is_among(output, command_texts(call, inputs[i], single)))
            return "an input";
    if (is_among(output, (const char *[]){"/dev/stdin", NULL}))
        return "the standard input";
    if (is_among(output, (const char *[]){"/dev/stdout", "/dev/stderr", NULL}))
        return "where the standard output or errors go";
    return NULL;
}

enum pmu_status command_check_outputs(struct invocation *call, struct pmu_error *error)
{
    struct identity identities[OUTPUTS];
    bool given[OUTPUTS];

    for (size_t i = 0; i < OUTPUTS; i++) {
        const char *option = outputs[i].option, *single[2], *found;
        const char *path = *command_texts(call, option, single);
        const char *kind = !i && !strcmp(call->command->name, "record") ? profile : outputs[i].kind;
        const struct identity *identity = &identities[i];

        if (!(given[i] = path && identify(path, &identities[i])))
            continue;
        for (size_t j = 0; j < i; j++)
            if (given[j] && is_same_file(&identities[j].status, &identity->status) &&
                !strcmp(identities[j].name, identity->name))
                return option_refuse(error, "--%s and --%s need a file each, but both name %s",
                                     outputs[j].option, option, path);
        if ((found = other_use(call, identity)))
            return option_refuse(error, "--%s needs a file of its own, but %s is %s", option, path,
                                 found);
        /* A baseline is parsed before it is replaced, which gives a better message. */
        if (kind != baseline && (found = kind_of(path)) && found != kind)
            return option_refuse(error,
                                 "--%s would replace %s, which is %s; give another name, or remove "
                                 "the file first",
                                 option, path, found);
    }
    return PMU_OK;
}
