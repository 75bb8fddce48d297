#include "cli/program.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include <pmuemu/text.h>

/* Global because a signal handler needs them. */
static struct pmu_process *volatile running;
static volatile sig_atomic_t interrupted;

static enum pmu_status set_page_size(struct pmu_page_sizes *sizes, char *item,
                                     struct pmu_error *error)
{
    const struct {
        const char *name;
        uint64_t *size;
    } parts[] = {{"text", &sizes->text},
                 {"heap", &sizes->heap},
                 {"stack", &sizes->stack},
                 {"base", &sizes->base}};
    char *value = strchr(item, '=');

    if (!value) {
        enum pmu_status status = pmu_parse_size(item, &sizes->text, error);

        sizes->heap = sizes->stack = sizes->text;
        return status;
    }
    *value++ = '\0';
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (!strcasecmp(item, parts[i].name))
            return pmu_parse_size(value, parts[i].size, error);
    return option_refuse(error, "no part \"%s\" (there are text, heap, stack and base)", item);
}

enum pmu_status option_page_sizes(void *field, const char *text, struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;
    char copy[128], *rest = copy;

    snprintf(copy, sizeof copy, "%s", text);
    while (!status && rest)
        status = set_page_size(field, strsep(&rest, ","), error);
    return status;
}

static void print_notice(void *context, const char *message)
{
    (void)context;
    command_warn("%s", message);
}

static void make_title(struct program_run *run, char *const *words)
{
    for (size_t used = 0; *words && used < sizeof run->title; words++)
        used += snprintf(run->title + used, sizeof run->title - used, used ? " %s" : "%s", *words);
    if (strlen(run->title) == sizeof run->title - 1)
        memcpy(run->title + sizeof run->title - sizeof "...", "...", sizeof "...");
}

enum pmu_status program_open(struct program_run *run, struct invocation *call,
                             const struct program_options *options, struct pmu_error *error)
{
    struct pmu_process_config config = PMU_PROCESS_CONFIG_INIT;
    enum pmu_status status = model_configure(&run->model, &call->model, error);

    if (status)
        return status;
    if (options->out && !options->hermetic)
        return option_refuse(error,
                             "--out needs --hermetic; without that, the program writes in place");

    const char **environment = environment_of_kind(options->hermetic ? ENVIRONMENT_HERMETIC
                                                   : options->save   ? ENVIRONMENT_USUAL
                                                                     : ENVIRONMENT_ALL,
                                                   &options->environment);
    if (!environment)
        return option_refuse(error, "out of memory");
    run->options = options;
    make_title(run, call->operands);
    if (options->cores)
        run->model.config.cores = options->cores < UINT_MAX ? options->cores : UINT_MAX;
    config.model = &run->model.config;
    config.arguments = (const char *const *)call->operands;
    config.environment = environment;
    config.sysroot = options->sysroot;
    config.memory_limit = options->memory ? options->memory : config.memory_limit;
    config.page_sizes = options->page_sizes;
    config.inherit = true;
    config.tty = options->tty;
    config.hermetic = options->hermetic;
    config.out = options->out;
    status = pmu_process_new(&config, &run->process, error);
    free((void *)environment);
    if (status)
        return status;
    status = model_attach(&run->model,
                          &(struct model_target){.package = pmu_process_package(run->process),
                                                 .machine.process = run->process},
                          error);
    run->attached = !status;
    return status
               ? status
               : pmu_process_listen(run->process,
                                    &(struct pmu_process_listener){.notice = print_notice}, error);
}

enum pmu_status program_start(struct program_run *run, const char *const *events,
                              struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    if (run->options->save)
        status = pmu_recorder_new(run->process, run->options->save, run->title, events,
                                  &run->recorder, error);
    return status ? status : pmu_process_start(run->process, error);
}

static void on_interrupt(int number)
{
    interrupted = true;
    pmu_process_signal(running, number);
}

/* The first Ctrl-C or kill is the program's to handle, and the second ends pmuemu. */
static void run_with_signals(struct program_run *run, bool orphans)
{
    static const int passed_on[] = {SIGINT, SIGTERM, SIGHUP};
    enum { COUNT = sizeof passed_on / sizeof *passed_on };
    struct sigaction before[COUNT], ours = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND};

    running = run->process;
    for (int i = 0; i < COUNT; i++)
        if (!sigaction(passed_on[i], NULL, &before[i]) && before[i].sa_handler != SIG_IGN)
            sigaction(passed_on[i], &ours, NULL);
    if (orphans)
        run->status = pmu_process_run_orphans(run->process, &run->error);
    while (!run->status && run->stop.state < PMU_PROCESS_EXITED)
        run->status = pmu_process_run(run->process, UINT64_MAX, &run->stop, &run->error);
    for (int i = 0; i < COUNT; i++)
        sigaction(passed_on[i], &before[i], NULL);
    run->interrupted = interrupted;
    pmu_process_core(run->process);
}

void program_run_to_end(struct program_run *run)
{
    run_with_signals(run, false);
    if (!run->status && run->recorder && !run->interrupted)
        run->status = pmu_recorder_finish(run->recorder, &run->error);
    if (run->recorder && (run->status || run->interrupted))
        command_warn("%s was not written", run->options->save);
}

/* gdb is shown a deadlock, or what pmuemu cannot run, as an abort, so that it stops there. */
static int wait_status(const struct program_run *run)
{
    if (run->status)
        return run->status == PMU_ERR_UNSUPPORTED ? SIGABRT : W_EXITCODE(EXIT_OWN_FAILURE, 0);
    return run->stop.state == PMU_PROCESS_EXITED ? W_EXITCODE(run->stop.code, 0) : run->stop.code;
}

int program_finish(struct program_run *run, const struct invocation *call)
{
    const struct pmu_process_stop stop = run->stop;
    struct pmu_error error;
    int failure = run->status ? command_fail(call, "%s", run->error.message) : 0;

    run->model.wait_status = wait_status(run);
    model_stop(&run->model);
    if (!failure) {
        run_with_signals(run, true);
        failure = run->status ? command_fail(call, "%s", run->error.message) : 0;
    }
    if (pmu_process_hand_back(run->process, &error))
        failure = command_fail(call, "%s", error.message);
    if (failure)
        return failure;
    run->ended = true;
    if (stop.state == PMU_PROCESS_EXITED)
        return stop.code;
    /* A shell is as quiet about these two. */
    if (stop.code != SIGPIPE && stop.code != SIGINT)
        command_warn("%s", stop.cause.message);
    return EXIT_SIGNALLED + stop.code;
}

void program_warn_of_varying(const struct program_run *run)
{
    static const char *const names[] = {"the date", "random numbers", "the times of new files",
                                        "a disk's free space", "the timing of its input"};
    unsigned left = pmu_process_varying(run->process);
    char list[160] = "";

    for (size_t used = 0; left; left &= left - 1)
        used += snprintf(list + used, sizeof list - used, "%s%s",
                         !used               ? ""
                         : left & (left - 1) ? ", "
                                             : " and ",
                         names[__builtin_ctz(left)]);
    if (*list)
        command_warn(
            "the program used %s, so counts may vary from run to run; --hermetic makes them repeat",
            list);
}

int program_close(struct program_run *run, const struct invocation *call, int status)
{
    struct pmu_error error;

    run->model.abandoned = !run->ended;
    if (run->attached && model_finish(&run->model, &error))
        status = command_fail(call, "%s", error.message);
    pmu_recorder_free(run->recorder);
    pmu_process_free(run->process);
    return !status && run->model.failed ? EXIT_MISMATCH : status;
}
