/* A scenario's public calls: reading its statements, building its machine, and running them. */
#include "traces/scenario/scenario.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/listener.h>

#include "base/config.h"
#include "base/error.h"
#include "base/lines.h"
#include "traces/scenario/parser.h"

enum { MOST_FAILURES_SHOWN = 100 };

struct pmu_allocation {
    struct pmu_allocation *next;
    alignas(max_align_t) char bytes[];
};

void *pmu_scenario_allocate(struct pmu_scenario *scenario, size_t size)
{
    struct pmu_allocation *allocation = calloc(1, sizeof *allocation + size);

    if (!allocation)
        return NULL;
    allocation->next = scenario->allocations;
    scenario->allocations = allocation;
    return allocation->bytes;
}

enum pmu_status pmu_scenario_new(const struct pmu_scenario_options *options,
                                 struct pmu_scenario **scenario, struct pmu_error *error)
{
    struct pmu_scenario_options own = PMU_SCENARIO_OPTIONS_INIT;
    enum pmu_status status =
        pmu_config_adopt(&own, options, false, "PMU_SCENARIO_OPTIONS_INIT", error);

    if (status)
        return status;

    struct pmu_scenario *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->options = own;
    options = &made->options;
    made->profile = options->profile ? options->profile : pmu_profile_default(PMU_ARCH_X86_64);
    made->step_limit = options->step_limit ? options->step_limit : PMU_SCENARIO_STEP_LIMIT;
    made->free_address = PMU_BARE_BLOCKS;

    size_t size = strlen(options->name) + 1;
    char *path = pmu_scenario_allocate(made, size);

    if (!path) {
        free(made);
        return pmu_fail_memory(error);
    }
    made->folder = dirname(memcpy(path, options->name, size));
    *scenario = made;
    return PMU_OK;
}

void pmu_scenario_free(struct pmu_scenario *scenario)
{
    if (!scenario)
        return;
    pmu_bare_free(scenario->bare);
    pmu_names_free(scenario);
    while (scenario->allocations) {
        struct pmu_allocation *next = scenario->allocations->next;

        free(scenario->allocations);
        scenario->allocations = next;
    }
    free(scenario);
}

const struct pmu_profile *pmu_scenario_profile(const struct pmu_scenario *scenario)
{
    return scenario->profile;
}

bool pmu_scenario_is_x86(const struct pmu_scenario *scenario)
{
    return pmu_profile_arch(scenario->profile) == PMU_ARCH_X86_64;
}

struct pmu_core *pmu_scenario_core(struct pmu_scenario *scenario)
{
    return pmu_cpu_core(scenario->bare->cpu);
}

bool pmu_scenario_pending(const struct pmu_scenario *scenario)
{
    return scenario->pending;
}

struct pmu_scenario_tally pmu_scenario_tally(const struct pmu_scenario *scenario)
{
    return scenario->totals;
}

static void queue(struct pmu_scenario *scenario, struct pmu_statement *statement)
{
    *(scenario->pending ? &scenario->last_pending->next : &scenario->pending) = statement;
    scenario->last_pending = statement;
    scenario->settled = true;
}

enum pmu_status pmu_scenario_read_one(struct pmu_scenario *scenario,
                                      const struct pmu_scenario_input *input, bool *ended,
                                      struct pmu_error *error)
{
    struct pmu_parser parser = {.scenario = scenario, .input = input, .repeats = 1, .error = error};
    struct pmu_statement *statement = NULL;
    char *source = NULL;
    size_t size = 0;

    if (scenario->options.echo && !(parser.transcript = open_memstream(&source, &size)))
        return pmu_fail_memory(error);

    const char *text = pmu_parse_raw_line(&parser, false);

    *ended = !text;
    if (text && pmu_parse_start_line(&parser, text) && !pmu_parse_at_end(&parser))
        statement = pmu_parse_statement(&parser);
    if (parser.transcript && !fclose(parser.transcript) && statement)
        statement->source = pmu_parse_copy(&parser, source, size);
    free(source);
    scenario->statements_read += statement != NULL;
    if (statement && statement->verb->run && !parser.status)
        queue(scenario, statement);
    return parser.status;
}

static enum pmu_status next_line(void *context, bool continued, const char **text,
                                 struct pmu_error *error)
{
    struct pmu_line line = {0};
    enum pmu_status status = pmu_lines_next(context, &line, error);

    (void)continued;
    *text = line.text;
    return status;
}

enum pmu_status pmu_scenario_read(struct pmu_scenario *scenario, FILE *file,
                                  struct pmu_error *error)
{
    struct pmu_lines *lines = NULL;
    enum pmu_status status =
        pmu_lines_new(scenario->options.name, pmu_lines_from_file, file, &lines, error);

    for (bool ended = false; !status && !ended;)
        status = pmu_scenario_read_one(scenario, &(struct pmu_scenario_input){lines, next_line},
                                       &ended, error);
    pmu_lines_free(lines);
    if (!status && !scenario->statements_read)
        return pmu_fail(error, PMU_ERR_INPUT, "%s: the scenario is empty", scenario->options.name);
    return status;
}

enum pmu_status pmu_scenario_start(struct pmu_scenario *scenario, const struct pmu_config *config,
                                   struct pmu_package **package, struct pmu_error *error)
{
    struct pmu_config model = PMU_CONFIG_INIT;
    const struct pmu_profile *profile = scenario->profile;

    if (scenario->bare)
        return pmu_fail(error, PMU_ERR_INPUT, "the scenario has started already");

    enum pmu_status status = pmu_config_adopt(&model, config, false, "PMU_CONFIG_INIT", error);

    if (status)
        return status;
    model.profile = profile;
    model.cores = 1;
    if (!model.cpu_id.family)
        model.cpu_id = scenario->cpu_id;
    if (model.exact_only)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "a scenario needs the whole model; leave out --exact-only");
    model.no_prefetch |= scenario->no_prefetch;
    if (!scenario->paging.format)
        scenario->paging =
            pmu_scenario_paging(profile, pmu_mmu_default_format(pmu_profile_arch(profile)));

    struct pmu_bare *bare;

    status = pmu_bare_new(&model, &scenario->paging, &bare, error);
    if (status)
        return status;
    scenario->bare = bare;
    scenario->settled = true;
    scenario->skid_is_fixed = model.skid >= 0;
    pmu_cpu_single_step(scenario->bare->cpu, scenario->options.single_step);
    *package = scenario->bare->machine.package;
    pmu_package_set_symbolizer(*package,
                               &(struct pmu_symbolizer){scenario, pmu_scenario_symbolize});
    return scenario->options.narrate ? pmu_narrator_new(scenario, error) : PMU_OK;
}

void pmu_scenario_fail(struct pmu_scenario *scenario, const char *format, ...)
{
    FILE *out = scenario->options.failures;
    va_list arguments;

    if (++scenario->totals.failures > MOST_FAILURES_SHOWN && !scenario->narrator) {
        if (scenario->totals.failures == MOST_FAILURES_SHOWN + 1)
            fprintf(out, "%s: further failures are only counted\n", scenario->options.name);
        return;
    }
    fflush(scenario->options.out);
    fprintf(out, "%s:%" PRIu64 ": ", scenario->options.name, scenario->line);
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    fputc('\n', out);
}

bool pmu_scenario_trouble(struct pmu_scenario *scenario, enum pmu_trouble_kind kind,
                          const char *format, ...)
{
    struct pmu_trouble *trouble = &scenario->trouble;
    va_list arguments;

    *trouble = (struct pmu_trouble){.kind = kind, .status = PMU_ERR_INPUT, .line = scenario->line};
    va_start(arguments, format);
    vsnprintf(trouble->error.message, sizeof trouble->error.message, format, arguments);
    va_end(arguments);
    return false;
}

bool pmu_scenario_check(struct pmu_scenario *scenario, enum pmu_status status)
{
    if (status) {
        scenario->trouble.kind = PMU_TROUBLE_ERROR;
        scenario->trouble.status = status;
        scenario->trouble.line = scenario->line;
    }
    return !status;
}

bool pmu_scenario_execute(struct pmu_scenario *scenario, const struct pmu_statement *statement)
{
    scenario->line = statement->line;
    pmu_package_set_line(scenario->bare->machine.package, statement->line);
    if (scenario->options.cancel && *scenario->options.cancel)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK, "interrupted");
    return statement->verb->run(scenario, statement->data);
}

enum pmu_status pmu_scenario_step(struct pmu_scenario *scenario, struct pmu_error *error)
{
    const struct pmu_statement *statement = scenario->pending;
    const struct pmu_trouble *trouble = &scenario->trouble;

    if (!scenario->bare)
        return pmu_fail(error, PMU_ERR_INPUT, "call pmu_scenario_start() first");
    if (!statement)
        return PMU_OK;
    if (statement->source)
        fputs(statement->source, scenario->options.out);

    bool done = pmu_scenario_execute(scenario, statement);

    scenario->pending = done ? statement->next : NULL;
    if (scenario->narrator)
        pmu_narrator_report(scenario->narrator);
    if (done)
        return PMU_OK;
    scenario->line = trouble->line;
    if (trouble->kind == PMU_TROUBLE_ERROR)
        return pmu_fail(error, trouble->status, "%s:%" PRIu64 ": %s", scenario->options.name,
                        trouble->line, trouble->error.message);
    pmu_scenario_fail(scenario, "%s", trouble->error.message);
    return PMU_OK;
}

enum pmu_status pmu_scenario_run(struct pmu_scenario *scenario, struct pmu_error *error)
{
    enum pmu_status status;

    do
        status = pmu_scenario_step(scenario, error);
    while (!status && scenario->pending);
    return status;
}
