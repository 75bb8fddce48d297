/* pmuemu sweep. Each run is a process of its own, so what it prints can be kept until it fails. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pmuemu/text.h>

#include "cli/command.h"

enum { MOST_ADDED = 6, NUMBER_SIZE = 24, DEFAULT_SKIDS = 64 };

struct range {
    bool given;
    uint64_t first, last;
};

struct settings {
    struct range skids, seeds;
};

static enum pmu_status set_range(void *field, const char *text, struct pmu_error *error)
{
    struct range *range = field;
    size_t length = strcspn(text, ".-");
    const char *last = text + length + strspn(text + length, ".-");
    char first[2 * NUMBER_SIZE];

    snprintf(first, sizeof first, "%.*s", (int)length, text);
    if (pmu_parse_number(first, &range->first, NULL) ||
        pmu_parse_number(text[length] ? last : text, &range->last, NULL) ||
        range->first > range->last)
        return option_refuse(error, "\"%s\" is no range, such as 0..64", text);
    range->given = true;
    return PMU_OK;
}

/* Returns its exit status, or -1 with errno set. */
static int run_once(char **arguments, FILE *output)
{
    posix_spawn_file_actions_t actions;
    int status;
    pid_t child;

    rewind(output);
    if (ftruncate(fileno(output), 0) || (errno = posix_spawn_file_actions_init(&actions)))
        return -1;
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDERR_FILENO);
    status = posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if ((errno = status) || waitpid(child, &status, 0) < 0)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
}

static void print_quoted(const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";

    if (*word && !word[strspn(word, plain)]) {
        printf(" %s", word);
        return;
    }
    fputs(" '", stdout);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*word);
    putchar('\'');
}

static int report_failure(const struct command *swept, char **arguments, int status, FILE *output,
                          uint64_t passed)
{
    rewind(output);
    for (int c; (c = getc(output)) != EOF;)
        putc(c, stderr);
    if (status == (swept->wraps_guest ? EXIT_OWN_FAILURE : EXIT_BAD_INPUT))
        return EXIT_BAD_INPUT;
    printf("After %" PRIu64 " that passed, this run exits %d:\n ", passed, status);
    while (*arguments)
        print_quoted(*arguments++);
    putchar('\n');
    return EXIT_MISMATCH;
}

/* `arguments` has room for the command and MOST_ADDED more. */
static int sweep(const struct invocation *call, const struct command *swept, char **arguments,
                 FILE *output)
{
    struct settings ranges = *(const struct settings *)call->settings;
    char skid_text[NUMBER_SIZE], seed_text[NUMBER_SIZE], **next = arguments;
    uint64_t skid, seed = ranges.seeds.first, passed = 0;

    if (!ranges.skids.given && !ranges.seeds.given)
        ranges.skids = (struct range){true, 0, DEFAULT_SKIDS};
    *next++ = program_invocation_name;
    *next++ = call->operands[0];
    if (ranges.skids.given)
        next = mempcpy(next, (char *[]){"--skid", skid_text}, 2 * sizeof *next);
    if (ranges.seeds.given)
        next = mempcpy(next, (char *[]){"--seed", seed_text}, 2 * sizeof *next);
    memcpy(next, call->operands + 1, (size_t)call->operand_count * sizeof *next);
    do {
        skid = ranges.skids.first;
        do {
            snprintf(skid_text, sizeof skid_text, "%" PRIu64, skid);
            snprintf(seed_text, sizeof seed_text, "%" PRIu64, seed);

            int status = run_once(arguments, output);

            if (status < 0)
                return command_fail(call, "cannot run the command: %s", strerror(errno));
            if (status)
                return report_failure(swept, arguments, status, output, passed);
            passed++;
        } while (skid++ < ranges.skids.last);
    } while (seed++ < ranges.seeds.last);
    printf("All %" PRIu64 " runs passed.\n", passed);
    return EXIT_SUCCESS;
}

/* An option of the command's own would win over the one that is swept. */
static const char *overriding_option(const struct invocation *call)
{
    const struct settings *settings = call->settings;

    for (char **word = call->operands; *word && strcmp(*word, "--") != 0; word++)
        if ((!strncmp(*word, "--skid", strlen("--skid")) &&
             (settings->skids.given || !settings->seeds.given)) ||
            (!strncmp(*word, "--seed", strlen("--seed")) && settings->seeds.given))
            return *word;
    return NULL;
}

static int sweep_main(struct invocation *call)
{
    const struct command *const *swept = commands;
    const char *option = overriding_option(call);

    while (*swept && !((*swept)->runs_code && !strcmp((*swept)->name, call->operands[0])))
        swept++;
    if (!*swept)
        return command_fail(call, "\"%s\" is no command that runs code, such as run, boot or linux",
                            call->operands[0]);
    if (option)
        return command_fail(call, "leave %s out of the command: the sweep sets it", option);

    char **arguments = calloc((size_t)call->operand_count + MOST_ADDED, sizeof *arguments);
    FILE *output = tmpfile();
    int status = arguments && output ? sweep(call, *swept, arguments, output)
                                     : command_fail(call, "cannot start: %s", strerror(errno));

    if (output)
        fclose(output);
    free(arguments);
    return status;
}

static const struct option_row options[] = {
    {"skids", 0, "A..B", "try each --skid from A to B (default, with no --seeds: 0..64)", set_range,
     offsetof(struct settings, skids)},
    {"seeds", 0, "A..B", "try each --seed from A to B, for a program's threads or for --inject",
     set_range, offsetof(struct settings, seeds)},
    {0},
};

const struct command sweep_command = {
    .name = "sweep",
    .operands = "COMMAND [ARGUMENT]...",
    .summary = "repeat a command over skids or seeds until it fails",
    .description =
        "Runs another pmuemu command once for each skid and seed, with no input and its output "
        "hidden. At the first run that fails, it shows that output and the command that repeats "
        "it, and exits 1.",
    .examples = "pmuemu sweep --skids 0..32 run examples/race/racy.pmu\n"
                "pmuemu sweep --seeds 1..100 stat -- ./threaded_test\n"
                "pmuemu sweep --seeds 1..100 boot --inject random-skid,near-wrap --check test.elf",
    .options = options,
    .settings_size = sizeof(struct settings),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .wraps_command = true,
    .main = sweep_main,
};
