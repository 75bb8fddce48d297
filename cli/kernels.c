/* pmuemu kernels: fetches and lists the kernels for pmuemu linux. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/kernel.h>

#include "cli/command.h"

struct arch {
    const char *name, *alias, *linux_name;
    const char *suffix; /* of its versions, as they are listed */
    enum pmu_arch arch;
};

static const struct arch archs[] = {
    {"amd64", "x86-64", "x86_64", "", PMU_ARCH_X86_64},
    {"arm64", "aarch64", "arm64", "-arm64", PMU_ARCH_ARM64},
};

enum { ARCHS = sizeof archs / sizeof *archs };

struct settings {
    const char *suite;
    const struct arch *arch; /* null if none was given */
};

struct listing {
    const struct arch *arch;
    unsigned count;
};

static volatile sig_atomic_t caught_signal;

static void print_kernel(void *context, const char *version)
{
    struct listing *listing = context;
    struct pmu_kernel kernel;
    struct pmu_error error;
    char name[NAME_MAX + sizeof "-arm64"];

    if (pmu_kernel_find_for(listing->arch->arch, version, &kernel, &error)) {
        command_warn("%s", error.message);
        return;
    }
    listing->count++;
    snprintf(name, sizeof name, "%s%s", version ?: "host", listing->arch->suffix);
    printf("%-10s %-24s %s\n", name, kernel.release, kernel.image);
}

static int list(const struct arch *wanted)
{
    for (const struct arch *arch = archs; arch < archs + ARCHS; arch++) {
        struct listing listing = {arch, 0};

        if (wanted && arch != wanted)
            continue;
        pmu_kernel_list_for(arch->arch, print_kernel, &listing);
        /* The host's own kernel, or else advice. */
        if (!listing.count && arch == (wanted ?: archs))
            print_kernel(&listing, NULL);
    }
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
    const struct arch *arch = settings->arch ?: archs;
    const struct pmu_kernel_request request = {version, settings->suite, &caught_signal, announce,
                                               arch->arch};
    struct pmu_kernel_outcome outcome;
    struct pmu_kernel kernel;
    struct pmu_error error;

    if (pmu_kernel_fetch_request(&request, &outcome, &error) ||
        pmu_kernel_find_for(arch->arch, outcome.version, &kernel, &error))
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
    const struct arch *arch = ((const struct settings *)call->settings)->arch;
    struct pmu_kernel kernel;
    struct pmu_error error;

    if (arch ? pmu_kernel_find_for(arch->arch, name, &kernel, &error)
             : pmu_kernel_find(name, &kernel, &error))
        return command_fail(call, "%s", error.message);
    if (!kernel.build[0])
        return command_fail(call, "found no headers for %s", kernel.release);
    puts(kernel.build);
    return EXIT_SUCCESS;
}

static int kernels_main(struct invocation *call)
{
    const struct settings *settings = call->settings;
    const char *action = call->operand_count ? call->operands[0] : "list";

    if (!strcmp(action, "fetch"))
        return fetch(call, call->operands + 1);
    if (settings->suite)
        return command_fail(call, "--suite is only for fetch");
    if (!strcmp(action, "list") && call->operand_count <= 1)
        return list(settings->arch);
    if (!strcmp(action, "headers") && call->operand_count <= 2)
        return print_headers(call, call->operands[1]);
    return command_fail(call, "usage: pmuemu kernels %s", call->command->operands);
}

static enum pmu_status set_arch(void *field, const char *text, struct pmu_error *error)
{
    for (const struct arch *arch = archs; arch < archs + ARCHS; arch++) {
        if (!strcasecmp(text, arch->name) || !strcasecmp(text, arch->alias) ||
            !strcasecmp(text, arch->linux_name)) {
            *(const struct arch **)field = arch;
            return PMU_OK;
        }
    }
    return option_refuse(error, "give amd64 or arm64");
}

static const struct option_row options[] = {
    {"arch", 0, "ARCH", "amd64 (the default) or arm64, which also gets busybox and perf", set_arch,
     offsetof(struct settings, arch)},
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
        "unpacks them in ~/.cache/pmuemu. It needs no root and installs nothing. The "
        "newest version fetched is the default of 'pmuemu linux'; with none, the host's own kernel "
        "is.\n"
        "headers prints the folder in which 'make -C' builds a module for a kernel.",
    .examples = "pmuemu kernels fetch 6.1 6.12\n"
                "pmuemu kernels fetch --arch arm64\n"
                "pmuemu kernels fetch --suite unstable\n"
                "make -C \"$(pmuemu kernels headers 6.1)\" M=\"$PWD\"",
    .options = options,
    .settings_size = sizeof(struct settings),
    .max_operands = ANY_NUMBER,
    .main = kernels_main,
};
