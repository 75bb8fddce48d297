/* pmuemu run: runs scenarios, several at once if asked. */
#include <errno.h>
#include <fts.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/clock.h>
#include <pmuemu/output.h>

#include "cli/results.h"
#include "cli/scenario.h"

enum { MOST_JOBS = 256 };

struct settings {
    uint64_t jobs, limit;
    const char *junit;
    bool tap, explain, single_step;
};

struct suite {
    const struct invocation *call;
    const struct settings *settings;
    struct result *results;
    size_t count, capacity;
    bool buffered; /* what each scenario prints is kept until its turn */

    pthread_mutex_t lock;
    size_t started, printed;
};

static bool add_path(struct suite *suite, const char *path)
{
    if (suite->count == suite->capacity) {
        size_t capacity = 2 * suite->capacity + 16;
        struct result *results = reallocarray(suite->results, capacity, sizeof *results);

        if (!results)
            return false;
        suite->results = results;
        suite->capacity = capacity;
    }
    suite->results[suite->count] = (struct result){.path = strdup(path)};
    return suite->results[suite->count++].path;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_scenario(const FTSENT *entry)
{
    const char *dot = strrchr(entry->fts_name, '.');

    return entry->fts_info != FTS_D && entry->fts_info != FTS_DP && dot && !strcasecmp(dot, ".pmu");
}

/* A file, or the scenarios below a folder, leaving out what is hidden. */
static enum pmu_status add_operand(struct suite *suite, char *operand, struct pmu_error *error)
{
    FTS *tree = fts_open((char *[]){operand, NULL}, FTS_LOGICAL, by_name);
    size_t before = suite->count;
    enum pmu_status status = PMU_OK;

    if (!tree)
        return option_refuse(error, "%s: %s", operand, strerror(errno));
    for (FTSENT *entry; !status && (entry = fts_read(tree));) {
        bool is_file_operand =
            !entry->fts_level && entry->fts_info != FTS_D && entry->fts_info != FTS_DP;

        if (entry->fts_level && *entry->fts_name == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
            status = option_refuse(error, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
        else if ((is_file_operand || is_scenario(entry)) && !add_path(suite, entry->fts_path))
            status = option_refuse(error, "out of memory");
    }
    fts_close(tree);
    if (!status && suite->count == before)
        return option_refuse(error, "%s holds no .pmu file", operand);
    return status;
}

static enum pmu_status read_path(struct pmu_scenario *scenario, const char *path,
                                 struct pmu_error *error)
{
    FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin;

    if (!file)
        return option_refuse(error, "%s: cannot open: %s", path, strerror(errno));

    enum pmu_status status = pmu_scenario_read(scenario, file, error);

    if (file != stdin)
        fclose(file);
    return status;
}

static void run_scenario(const struct suite *suite, struct result *result, FILE *out,
                         FILE *messages)
{
    struct scenario_session session = {.model = &suite->call->model};
    struct pmu_scenario_options options = PMU_SCENARIO_OPTIONS_INIT;
    struct pmu_error error;

    options.name = result->path;
    options.step_limit = suite->settings->limit;
    options.out = out;
    options.failures = messages;
    options.echo = options.narrate = suite->settings->explain;
    options.single_step = suite->settings->single_step;

    enum pmu_status status = scenario_open(&session, options, &error);

    if (!status)
        status = read_path(session.scenario, result->path, &error);
    if (!status)
        status = scenario_run(&session, &error);
    if (session.scenario)
        result->totals = pmu_scenario_tally(session.scenario);
    fflush(out);

    enum pmu_status closing = scenario_close(&session, status ? NULL : &error);

    if (status || closing)
        fprintf(messages, "%s\n", error.message);
    else if (session.run.failed)
        fprintf(messages, "%s: the checker found an error\n", result->path);
    if (status || closing)
        result->status = EXIT_BAD_INPUT;
    else if (session.run.failed || result->totals.failures)
        result->status = EXIT_MISMATCH;
}

static void run_file(const struct suite *suite, struct result *result)
{
    size_t sizes[2];
    FILE *out = suite->buffered ? open_memstream(&result->output, &sizes[0]) : stdout;
    FILE *messages = suite->buffered ? open_memstream(&result->messages, &sizes[1]) : stderr;
    double start = pmu_host_seconds();

    if (out && messages)
        run_scenario(suite, result, out, messages);
    else
        result->status = command_fail(suite->call, "out of memory");
    result->seconds = pmu_host_seconds() - start;
    if (suite->buffered && out)
        fclose(out);
    if (suite->buffered && messages)
        fclose(messages);
}

/* Takes scenarios until none is left. Results come out in order, whoever finishes first. */
static void *work(void *context)
{
    struct suite *suite = context;

    pthread_mutex_lock(&suite->lock);
    while (suite->started < suite->count) {
        struct result *result = &suite->results[suite->started++];

        pthread_mutex_unlock(&suite->lock);
        run_file(suite, result);
        pthread_mutex_lock(&suite->lock);
        result->done = true;
        while (suite->printed < suite->count && suite->results[suite->printed].done) {
            result = &suite->results[suite->printed++];
            if (suite->settings->tap)
                results_print_tap(result, suite->printed);
            else
                results_print_plain(result);
        }
    }
    pthread_mutex_unlock(&suite->lock);
    return NULL;
}

static int run_suite(struct suite *suite)
{
    const struct settings *settings = suite->settings;
    pthread_t helpers[MOST_JOBS];
    size_t helper_count = 0;
    int status = EXIT_SUCCESS;

    suite->buffered = settings->tap || settings->junit || (settings->jobs > 1 && suite->count > 1);
    if (settings->tap)
        results_print_tap_plan(suite->count);
    while (helper_count + 1 < settings->jobs && helper_count + 1 < suite->count &&
           helper_count < MOST_JOBS && !pthread_create(&helpers[helper_count], NULL, work, suite))
        helper_count++;
    work(suite);
    while (helper_count)
        pthread_join(helpers[--helper_count], NULL);
    if (!settings->tap && suite->count > 1)
        results_print_summary(suite->results, suite->count);
    for (size_t i = 0; i < suite->count; i++)
        if (suite->results[i].status > status)
            status = suite->results[i].status;
    return status;
}

static int run_main(struct invocation *call)
{
    const struct settings *settings = call->settings;
    struct suite suite = {.call = call, .settings = settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct pmu_output *junit = NULL;
    struct pmu_error error;
    struct model_run trial;
    int exit_status = EXIT_SUCCESS;
    enum pmu_status status =
        call->model.cpu ? model_configure(&trial, &call->model, &error) : PMU_OK;

    for (char **operand = call->operands; !status && *operand; operand++)
        status = add_operand(&suite, *operand, &error);
    if (!status && suite.count > 1 && model_exclusive_option(&call->model))
        status = option_refuse(&error, "%s serves one scenario, and there are %zu",
                               model_exclusive_option(&call->model), suite.count);
    if (!status && settings->junit)
        status = pmu_output_open(settings->junit, &junit, &error);
    if (!status)
        exit_status = run_suite(&suite);
    if (junit) {
        results_write_junit(pmu_output_stream(junit), suite.results, suite.count);
        status = pmu_output_commit(junit, &error);
    }
    for (size_t i = 0; i < suite.count; i++) {
        free(suite.results[i].path);
        free(suite.results[i].output);
        free(suite.results[i].messages);
    }
    free(suite.results);
    return status ? command_fail(call, "%s", error.message) : exit_status;
}

#define FIELD(name) offsetof(struct settings, name)

static const struct option_row options[] = {
    {"explain", 0, NULL, "print each statement, and what it changed", option_flag, FIELD(explain)},
    {"jobs", 'j', "N", "run N scenarios at once; the output keeps its order", option_positive,
     FIELD(jobs)},
    {"tap", 0, NULL, "write the results to stdout as TAP", option_flag, FIELD(tap)},
    {"junit", 0, "FILE", "write the results to FILE as JUnit XML", option_text, FIELD(junit)},
    {"limit", 0, "N", SCENARIO_LIMIT_HELP, option_positive, FIELD(limit)},
    {"single-step", 0, NULL, "translate and model one instruction at a time; no result may change",
     option_flag, FIELD(single_step)},
    {0},
};

const struct command run_command = {
    .name = "run",
    .operands = "FILE.pmu|DIR...",
    .summary = "replay scenarios through Unicorn and check their expectations",
    .description = "Runs each scenario on a machine of its own. A folder stands for the .pmu files "
                   "below it, and - for stdin. --cpu and --skid override a scenario's own "
                   "statements. Type `help` in 'pmuemu shell' for the statements.\n"
                   "Exits 0 if every expectation holds; 1 if one fails, or code faults or does not "
                   "end; and 2 if a scenario has a mistake in it.",
    .examples = "pmuemu run examples/first.pmu --explain\n"
                "pmuemu run -j 4 --junit results.xml scenarios/",
    .options = options,
    .settings_size = sizeof(struct settings),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .runs_code = true,
    .main = run_main,
};
