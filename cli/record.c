/* pmuemu record: samples a program into perf.data. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <pmuemu/registers.h>
#include <pmuemu/sampler.h>

#include "cli/program.h"

struct settings {
    struct option_list events;
    struct pmu_sampler_config sampler;
    uint64_t branch_depth;
    bool any_branch, chains, no_cache, quiet;
    const char *output;
    struct program_options program;
};

/* perf's ways to unwind all give the same chains here, so only a depth matters. */
static enum pmu_status set_call_graph(void *field, const char *text, struct pmu_error *error)
{
    uint64_t stack_bytes;

    *(uint64_t *)field = PMU_MAX_CHAIN;
    if (!strncmp(text, "fp,", strlen("fp,")))
        return option_positive(field, text + strlen("fp,"), error);
    if (!strncmp(text, "dwarf,", strlen("dwarf,")))
        return option_positive(&stack_bytes, text + strlen("dwarf,"), error);
    if (!strcmp(text, "fp") || !strcmp(text, "dwarf") || !strcmp(text, "lbr"))
        return PMU_OK;
    return option_refuse(error, "expected fp, fp,DEPTH, dwarf or lbr, not \"%s\"", text);
}

static enum pmu_status configure(const struct invocation *call, struct pmu_sampler_config *config,
                                 struct pmu_error *error)
{
    const struct settings *settings = call->settings;

    *config = settings->sampler;
    if (config->period && config->frequency)
        return option_refuse(error, "-c and -F both set the period; choose one");
    if (settings->branch_depth > PMU_MAX_BRANCHES)
        return option_refuse(error, "--branch-depth: the most is %d", PMU_MAX_BRANCHES);
    if (!config->branches && (settings->any_branch || settings->branch_depth))
        config->branches = "any";
    if (settings->chains && !config->chain_depth)
        config->chain_depth = PMU_MAX_CHAIN;
    config->events = settings->events.items;
    config->branch_depth = settings->branch_depth;
    config->command = (const char *const *)call->operands;
    return PMU_OK;
}

/* As perf does, whose diff command compares the two. A link leaves no moment without the file. */
static void keep_as_old(const char *path)
{
    struct stat about;
    char *old;

    if (lstat(path, &about) || !S_ISREG(about.st_mode) || !about.st_size ||
        asprintf(&old, "%s.old", path) < 0)
        return;
    unlink(old);
    if (link(path, old))
        rename(path, old);
    free(old);
}

/* The samples are good without the cache, so a failure is only a warning. */
static void fill_cache(const struct pmu_sampler *sampler)
{
    const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    char usual[PATH_MAX];
    struct pmu_error error;

    if (!folder || !*folder) {
        if (!home || !*home)
            return;
        snprintf(usual, sizeof usual, "%s/.debug", home);
        folder = usual;
    }
    if (pmu_sampler_cache(sampler, folder, &error))
        command_warn("%s; -N leaves the build-id cache alone", error.message);
}

/* Frees the output. */
static enum pmu_status write_profile(const struct settings *settings, uint64_t samples,
                                     struct pmu_output *output, struct pmu_error *error)
{
    FILE *stream = pmu_output_stream(output);

    if (!ferror(stream))
        keep_as_old(settings->output);

    enum pmu_status status = pmu_output_commit(output, error);
    if (!status && !settings->quiet)
        command_warn("wrote %" PRIu64 " sample%s to %s%s", samples, samples == 1 ? "" : "s",
                     settings->output, samples ? "" : "; a shorter period (-c) may catch some");
    return status;
}

static int record_program(struct invocation *call)
{
    const struct settings *settings = call->settings;
    struct program_run run = {0};
    struct pmu_sampler_config config;
    struct pmu_sampler *sampler = NULL;
    struct pmu_output *output = NULL;
    struct pmu_error error;
    bool failed =
        configure(call, &config, &error) || program_open(&run, call, &settings->program, &error) ||
        pmu_output_open(settings->output, &output, &error) ||
        pmu_sampler_new(run.process, &config, pmu_output_stream(output), &sampler, &error) ||
        program_start(&run, settings->events.items, &error);
    uint64_t samples = 0;
    int status = failed ? command_fail(call, "%s", error.message) : 0;

    if (!failed) {
        program_run_to_end(&run);
        failed = pmu_sampler_finish(sampler, &samples, &error);
    }
    if (!failed && !settings->no_cache)
        fill_cache(sampler);
    pmu_sampler_free(sampler);
    if (!status)
        status = program_finish(&run, call);
    if (run.ended && failed) {
        status = command_fail(call, "%s", error.message);
    } else if (run.ended) {
        if (write_profile(settings, samples, output, &error))
            status = command_fail(call, "%s", error.message);
        output = NULL;
        if (!settings->quiet)
            program_warn_of_varying(&run);
    }
    pmu_output_discard(output);
    return program_close(&run, call, status);
}

#define FIELD(name) offsetof(struct settings, name)

static const struct option_row options[] = {
    {"event", 'e', "EVENT,...", "what to sample, from 'pmuemu list' (default: cycles)",
     option_append, FIELD(events)},
    {"count", 'c', "N", "take a sample every N events (default: 10007)", option_positive,
     FIELD(sampler.period)},
    {"freq", 'F', "HZ", "take HZ samples in each second of the model's time, of cycles or a clock",
     option_positive, FIELD(sampler.frequency)},
    {"call-chains", 'g', NULL, "record the callers; the program needs no frame pointers",
     option_flag, FIELD(chains)},
    {"call-graph", 0, "MODE", "the same, as perf spells it: fp, dwarf or lbr; fp,N keeps N entries",
     set_call_graph, FIELD(sampler.chain_depth)},
    {"branch-any", 'b', NULL, "record the last taken branches", option_flag, FIELD(any_branch)},
    {"branch-filter", 'j', "FILTER,...",
     "record the last branches of some kinds: any, any_call, any_ret, call, ind_call, ind_jmp, "
     "cond or stack; also u and save_type",
     option_text, FIELD(sampler.branches)},
    {"branch-depth", 0, "N", "how many, up to 32 (default: 16)", option_positive,
     FIELD(branch_depth)},
    {"data", 'd', NULL, "record the data address, and which cache and TLB answered", option_flag,
     FIELD(sampler.data)},
    {"phys-data", 0, NULL, "record the physical data address", option_flag,
     FIELD(sampler.physical)},
    {"weight", 'W', NULL, "record the latency of the access, in cycles", option_flag,
     FIELD(sampler.weight)},
    {"data-page-size", 0, NULL, "record the size of the data's page", option_flag,
     FIELD(sampler.data_page_size)},
    {"code-page-size", 0, NULL, "record the size of the instruction's page", option_flag,
     FIELD(sampler.code_page_size)},
    {"output", 'o', "FILE", "where to write (default: perf.data); an earlier one becomes FILE.old",
     option_text, FIELD(output)},
    {"no-buildid-cache", 'N', NULL, "do not copy the program and its libraries into ~/.debug",
     option_flag, FIELD(no_cache)},
    {"quiet", 'q', NULL, "do not say how many samples were written", option_flag, FIELD(quiet)},
    PROGRAM_OPTION_ROWS(struct settings),
    {0},
};

static const struct settings defaults = {.sampler.size = sizeof defaults.sampler,
                                         .output = "perf.data"};

const struct command record_command = {
    .name = "record",
    .operands = "-- PROGRAM [ARGUMENT]...",
    .summary = "sample a Linux program into a file that perf reads",
    .description =
        "Runs a Linux program on the model, with no kernel, and writes the samples of all its "
        "threads and child processes for perf report, annotate and script. They have no skid, and "
        "hold addresses, page sizes "
        "and branch stacks even where the real part could not give them.\n"
        "Without --hermetic, the program reads and writes the host's files in place. Its input, "
        "output and exit status pass through; pmuemu's own failures exit 125.",
    .examples = "pmuemu record -- ./a.out && perf report\n"
                "pmuemu record -g -- ./a.out && perf report -g\n"
                "pmuemu record -b -c 10000 -- ./a.out\n"
                "pmuemu record -e L1-dcache-loads -c 1000 -d --data-page-size -- ./a.out",
    .options = options,
    .settings_size = sizeof(struct settings),
    .defaults = &defaults,
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .runs_code = true,
    .wraps_guest = true,
    .main = record_program,
};
