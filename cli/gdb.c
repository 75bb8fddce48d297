#include "cli/gdb.h"

#include <signal.h>
#include <stdlib.h>

#include <pmuemu/text.h>

#include "cli/command.h"

enum { EXIT_KILLED = EXIT_SIGNALLED + SIGKILL };

bool gdb_wanted(const struct gdb_options *options)
{
    return options->on || options->socket || options->port;
}

static void end_run(void *context)
{
    (void)context;
    command_warn("killed from gdb");
    exit(EXIT_KILLED);
}

enum pmu_status gdb_attach(const struct gdb_options *options, const struct pmu_target *target,
                           struct pmu_debugger **debugger, struct pmu_error *error)
{
    struct pmu_debugger_config config = PMU_DEBUGGER_CONFIG_INIT;
    uint64_t port;

    if (options->socket && options->port)
        return option_refuse(error, "--gdb-socket and --gdb-port are two places; choose one");
    if (options->port && (pmu_parse_number(options->port, &port, NULL) || port > UINT16_MAX))
        return option_refuse(error, "--gdb-port: give a number up to %d", UINT16_MAX);
    config.socket = options->socket;
    config.port = options->port ? (int)port : config.port;
    config.kill = end_run;

    enum pmu_status status = pmu_debugger_new(target, &config, debugger, error);
    if (status)
        return status;
    if (pmu_debugger_symbol_file(*debugger))
        command_warn("symbols for gdb: file %s", pmu_debugger_symbol_file(*debugger));
    command_warn("waiting for gdb: target remote %s", pmu_debugger_address(*debugger));
    return PMU_OK;
}
