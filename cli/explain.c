/* pmuemu explain: decodes a register, an event or a page-table entry, or defines a term. */
#include <stdlib.h>

#include <pmuemu/explain.h>

#include "cli/command.h"

struct settings {
    const char *cpu;
};

static int explain_main(struct invocation *call)
{
    const struct settings *settings = call->settings;
    const struct pmu_profile *profile = NULL;
    struct pmu_error error;

    if ((settings->cpu && pmu_profile_find(settings->cpu, &profile, &error)) ||
        pmu_explain(stdout, profile, (const char *const *)call->operands, &error))
        return command_fail(call, "%s", error.message);
    return EXIT_SUCCESS;
}

static const struct option_row options[] = {
    {"cpu", 0, "NAME", "the part (default: the first that knows the name)", option_text,
     offsetof(struct settings, cpu)},
    {0},
};

const struct command explain_command = {
    .name = "explain",
    .operands = "REGISTER [VALUE|FIELD=N]... | EVENT | FORMAT [LEVEL] ENTRY | CHECK | TERM",
    .summary = "explain a register's value, an event, a page-table entry or a term",
    .description =
        "Shows a register's fields and, given a value, what that value does and what is amiss "
        "with it. A register goes by name or number, and an event is spelt as for stat -e.\n"
        "A page-table entry follows the name of its format, or pte for the usual format of --cpu, "
        "and its level if that is not the last.\n"
        "A term is one of the glossary's, such as skid or IPC.",
    .examples = "pmuemu explain PERF_CTL0 0x5300c0\n"
                "pmuemu explain 0x38d usr1 os1 int1\n"
                "pmuemu explain --cpu broadwell r412e\n"
                "pmuemu explain pte pd 0x80000000002000e7\n"
                "pmuemu explain skid",
    .options = options,
    .settings_size = sizeof(struct settings),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .main = explain_main,
};
