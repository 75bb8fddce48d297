/* Finds the subcommand, parses its options and runs it. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <pmuemu/text.h>

#include "cli/command.h"

static void print_message(const char *format, va_list arguments)
{
    flockfile(stderr);
    fputs("pmuemu: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void command_warn(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

int command_fail(const struct invocation *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    return call->command && call->command->wraps_guest ? EXIT_OWN_FAILURE : EXIT_BAD_INPUT;
}

static int run_main(struct invocation *call)
{
    struct pmu_error error;
    struct rlimit limit;

    /* Each file that a guest has open, mapped or written takes a descriptor of ours. */
    if (call->command->wraps_guest && !getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (command_check_outputs(call, &error) || check_open(&call->model.check, &error))
        return command_fail(call, "%s", error.message);

    int status = call->command->main(call);

    return check_close(&call->model.check, &error) ? command_fail(call, "%s", error.message)
                                                   : status;
}

static int invoke(struct invocation *call, char **arguments)
{
    const struct command *command = call->command;
    struct pmu_error error;
    bool wants_help = false;
    int status = EXIT_SUCCESS;

    call->settings = calloc(1, command->settings_size + 1);
    if (!call->settings)
        return command_fail(call, "out of memory");
    if (command->defaults)
        memcpy(call->settings, command->defaults, command->settings_size);
    if (command_parse(call, arguments, &wants_help, &error))
        status = command_fail(call, "%s\nSee 'pmuemu %s --help'.", error.message, command->name);
    else if (wants_help)
        help_command(stdout, command);
    else
        status = run_main(call);
    command_release(call);
    free(call->settings);
    return status;
}

static int dispatch(struct invocation *call, char **arguments)
{
    const char *name = arguments[0];
    struct pmu_suggestion near = {.word = name};

    if (!strcmp(name, "--version") || !strcmp(name, "-V")) {
        puts("pmuemu " PMUEMU_VERSION);
        return EXIT_SUCCESS;
    }
    if (!strcmp(name, "--man-page")) {
        help_man_page(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(name, "--bash-completion")) {
        help_bash_completion(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        if (arguments[1])
            return dispatch(call, (char *[]){arguments[1], "--help", NULL});
        help_overview(stdout);
        return EXIT_SUCCESS;
    }
    for (const struct command *const *command = commands; *command; command++) {
        if (!strcmp(name, (*command)->name)) {
            call->command = *command;
            return invoke(call, arguments + 1);
        }
        pmu_suggestion_offer(&near, (*command)->name);
    }
    pmu_suggestion_offer(&near, "--help");
    pmu_suggestion_offer(&near, "--version");
    return command_fail(call, "no command \"%s\"%s\nSee 'pmuemu --help'.", name,
                        pmu_suggestion_text(&near));
}

int main(int argc, char **argv)
{
    struct invocation call = {.model = MODEL_OPTIONS_INIT};

    if (argc < 2) {
        help_overview(stderr);
        return EXIT_BAD_INPUT;
    }

    /* A file size limit is then reported as a full disk is. */
    signal(SIGXFSZ, SIG_IGN);

    int status = dispatch(&call, argv + 1);

    if (fflush(stdout) || ferror(stdout))
        return command_fail(&call, "cannot write to standard output: %s", strerror(errno));
    return status;
}
