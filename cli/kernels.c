/* pmuemu kernels: fetches and lists the kernels for pmuemu linux. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/kernel.h>

#include "cli/command.h"

struct settings {
    const char *suite;
};

static volatile sig_atomic_t caught_signal;

static void print_kernel(void *context, const char *version)
{
    struct pmu_kernel kernel;
    struct pmu_error error;

    if (pmu_kernel_find(version, &kernel, &error)) {
        command_warn("%s", error.message);
        return;
    }
    ++*(unsigned *)context;
    printf("%-6s %-24s %s\n", version ?: "host", kernel.release, kernel.image);
}

static int list(void)
{
    unsigned count = 0;

    pmu_kernel_list(print_kernel, &count);
    if (!count)
        print_kernel(&count, NULL);
    return EXIT_SUCCESS;
}

static void catch_signal(int number)
{
    caught_signal = number;
}

static void announce(const struct pmu_kernel_request *request)
{
    command_warn("fetching Linux%s%s%s%s", request->version ? " " : "", request->version ?: "",
                 request->suite ? " from " : "", request->suite ?: "");
}

static int fetch_version(const struct invocation *call, const char *version)
{
    const struct settings *settings = call->settings;
    const struct pmu_kernel_request request = {version, settings->suite, &caught_signal, announce};
    struct pmu_kernel_outcome outcome;
    struct pmu_kernel kernel;
    struct pmu_error error;

    if (pmu_kernel_fetch_request(&request, &outcome, &error) ||
        pmu_kernel_find(outcome.version, &kernel, &error))
        return caught_signal ? EXIT_SIGNALLED : command_fail(call, "%s", error.message);
    if (!outcome.kept)
        command_warn("fetched %s, which is --kernel %s", kernel.release, outcome.version);
    else if (settings->suite)
        command_warn("kept %s, which was fetched before as %s", kernel.release, outcome.version);
    return EXIT_SUCCESS;
}

static int fetch(const struct invocation *call, char **versions)
{
    /* The first signal lets the fetch clear up. */
    const struct sigaction action = {.sa_handler = catch_signal,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};
    int status;

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    do
        status = fetch_version(call, *versions);
    while (!status && *versions && *++versions);
    if (caught_signal)
        raise(caught_signal);
    return status;
}

static int print_headers(const struct invocation *call, const char *name)
{
    struct pmu_kernel kernel;
    struct pmu_error error;

    if (pmu_kernel_find(name, &kernel, &error))
        return command_fail(call, "%s", error.message);
    if (!kernel.build[0])
        return command_fail(call, "found no headers for %s", kernel.release);
    puts(kernel.build);
    return EXIT_SUCCESS;
}

static int kernels_main(struct invocation *call)
{
    const char *action = call->operand_count ? call->operands[0] : "list";

    if (!strcmp(action, "fetch"))
        return fetch(call, call->operands + 1);
    if (((const struct settings *)call->settings)->suite)
        return command_fail(call, "--suite is only for fetch");
    if (!strcmp(action, "list") && call->operand_count <= 1)
        return list();
    if (!strcmp(action, "headers") && call->operand_count <= 2)
        return print_headers(call, call->operands[1]);
    return command_fail(call, "usage: pmuemu kernels %s", call->command->operands);
}

static const struct option_row options[] = {
    {"suite", 0, "SUITE",
     "fetch from this suite of Debian, such as unstable; by default its newest", option_text,
     offsetof(struct settings, suite)},
    {0},
};

const struct command kernels_command = {
    .name = "kernels",
    .operands = "[list | fetch [VERSION]... | headers [KERNEL]]",
    .summary = "fetch and list kernels for 'pmuemu linux'",
    .description =
        "Manages the kernels of 'pmuemu linux'. With no argument, it lists them.\n"
        "fetch has apt download the distribution's kernel and its headers (6.12 unless told), and "
        "unpacks them in ~/.cache/pmuemu/kernels. It needs no root and installs nothing. The "
        "newest version fetched is the default of 'pmuemu linux'; with none, the host's own kernel "
        "is.\n"
        "headers prints the folder in which 'make -C' builds a module for a kernel.",
    .examples = "pmuemu kernels fetch 6.1 6.12\n"
                "pmuemu kernels fetch --suite unstable\n"
                "make -C \"$(pmuemu kernels headers 6.1)\" M=\"$PWD\"",
    .options = options,
    .settings_size = sizeof(struct settings),
    .max_operands = ANY_NUMBER,
    .main = kernels_main,
};
