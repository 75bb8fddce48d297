/* pmuemu shell: runs scenario statements as they are typed. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/editor.h"
#include "cli/scenario.h"

struct settings {
    uint64_t limit;
};

struct shell {
    struct scenario_session session;
    struct editor *editor;
    bool interactive, mistaken;
};

/* A signal handler has no context to keep it in. */
static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal)
{
    (void)signal;
    interrupted = true;
}

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, " \t");
    return !strncasecmp(text, word, strlen(word)) &&
           !text[strlen(word) + strspn(text + strlen(word), " \t")];
}

static enum pmu_status next_line(void *context, bool continued, const char **text,
                                 struct pmu_error *error)
{
    const struct shell *shell = context;

    interrupted = false;
    *text = editor_read(shell->editor, continued);
    if (!*text && shell->interactive)
        putchar('\n');
    if (!*text && interrupted)
        return option_refuse(error, "cancelled; Ctrl-D or `quit` leaves the shell");
    if (!*text || continued)
        return PMU_OK;
    if (is_word(*text, "quit") || is_word(*text, "exit")) {
        *text = NULL;
    } else if (is_word(*text, "help")) {
        pmu_scenario_help(stdout);
        *text = "";
    }
    return PMU_OK;
}

static void converse(struct shell *shell)
{
    struct pmu_scenario *scenario = shell->session.scenario;
    struct pmu_error error;

    if (shell->interactive) {
        printf("pmuemu " PMUEMU_VERSION " on %s. `help` lists the statements, Tab completes, and "
               "Ctrl-D leaves.\n",
               pmu_profile_name(pmu_scenario_profile(scenario)));
        sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    }
    for (bool ended = false; !ended;) {
        enum pmu_status status =
            pmu_scenario_pending(scenario)
                ? scenario_run(&shell->session, &error)
                : pmu_scenario_read_one(scenario, &(struct pmu_scenario_input){shell, next_line},
                                        &ended, &error);

        fflush(stdout);
        check_print(&shell->session.run.check);
        if (!status)
            continue;
        fprintf(stderr, "%s\n", error.message);
        shell->mistaken = true;
        ended = feof(stdin) || ferror(stdin) || pmu_scenario_pending(scenario);
    }
}

static int shell_main(struct invocation *call)
{
    const struct settings *settings = call->settings;
    struct shell shell = {.session.model = &call->model,
                          .interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)};
    struct pmu_scenario_options options = PMU_SCENARIO_OPTIONS_INIT;
    struct pmu_error error;

    options.name = "shell";
    options.step_limit = settings->limit;
    options.narrate = true;
    options.cancel = &interrupted;
    if (scenario_open(&shell.session, options, &error))
        return command_fail(call, "%s", error.message);
    shell.editor = editor_new(shell.session.scenario, shell.interactive);
    if (shell.editor)
        converse(&shell);

    bool failed = pmu_scenario_tally(shell.session.scenario).failures;
    enum pmu_status status = scenario_close(&shell.session, &error);

    if (!shell.editor)
        return command_fail(call, "out of memory");
    editor_free(shell.editor);
    if (status)
        return command_fail(call, "%s", error.message);
    if (shell.interactive)
        return EXIT_SUCCESS;
    if (shell.mistaken)
        return EXIT_BAD_INPUT;
    return failed || shell.session.run.failed ? EXIT_MISMATCH : EXIT_SUCCESS;
}

static const struct option_row options[] = {
    {"limit", 0, "N", SCENARIO_LIMIT_HELP, option_positive, offsetof(struct settings, limit)},
    {0},
};

const struct command shell_command = {
    .name = "shell",
    .summary = "type scenario statements one at a time, and see what each changes",
    .description = "Runs statements as you type them. Tab completes statements, registers, fields "
                   "and events; `help` lists the statements; Ctrl-C stops code that runs too long. "
                   "A mistake does not end the shell.\n"
                   "When its input is not a terminal, it exits as 'pmuemu run' would.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .runs_code = true,
    .main = shell_main,
};
