#include <stdlib.h>
#include <string.h>

#include <pmuemu/kernel.h>

#include "cli/command.h"

static void print_kernel(void *context, const char *version)
{
    struct pmu_kernel kernel;
    struct pmu_error error;

    ++*(unsigned *)context;
    if (pmu_kernel_find(version, &kernel, &error))
        command_warn("%s", error.message);
    else
        printf("%-6s %-24s %s\n", version, kernel.release, kernel.image);
}

static int list(void)
{
    unsigned count = 0;

    pmu_kernel_list(print_kernel, &count);
    if (!count)
        command_warn("there is no kernel yet: run 'pmuemu kernels fetch'");
    return EXIT_SUCCESS;
}

static int fetch(const struct invocation *call, char **versions)
{
    struct pmu_kernel kernel;
    struct pmu_error error;

    for (; *versions; versions++) {
        if (pmu_kernel_find(*versions, &kernel, NULL))
            command_warn("fetching Linux %s", *versions);
        if (pmu_kernel_fetch(*versions, &error))
            return command_fail(call, "%s", error.message);
    }
    return EXIT_SUCCESS;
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

    if (!strcmp(action, "list") && call->operand_count <= 1)
        return list();
    if (!strcmp(action, "fetch"))
        return fetch(call, call->operands[1] ? call->operands + 1 : (char *[]){"6.12", NULL});
    if (!strcmp(action, "headers") && call->operand_count <= 2)
        return print_headers(call, call->operands[1]);
    return command_fail(call, "usage: pmuemu kernels %s", call->command->operands);
}

const struct command kernels_command = {
    .name = "kernels",
    .operands = "[list | fetch [VERSION]... | headers [KERNEL]]",
    .summary = "fetch and list kernels for 'pmuemu linux'",
    .description =
        "Manages the kernels of 'pmuemu linux'. With no argument, it lists them.\n"
        "fetch has apt download the distribution's kernel and its headers (6.12 unless told), and "
        "unpacks them in ~/.cache/pmuemu/kernels. It needs no root and installs nothing. The "
        "newest version fetched is the default of 'pmuemu linux'.\n"
        "headers prints the folder in which 'make -C' builds a module for a kernel.",
    .examples = "pmuemu kernels fetch 6.1 6.12\n"
                "make -C \"$(pmuemu kernels headers 6.1)\" M=\"$PWD\"",
    .max_operands = ANY_NUMBER,
    .main = kernels_main,
};
