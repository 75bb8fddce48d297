/* --gdb, --gdb-socket and --gdb-port. */
#ifndef CLI_GDB_H
#define CLI_GDB_H

#include <pmuemu/debugger.h>

#include "cli/options.h"

struct gdb_options {
    bool on;
    const char *socket, *port;
};

bool gdb_wanted(const struct gdb_options *options);

/* Listens, and tells the user where. */
enum pmu_status gdb_attach(const struct gdb_options *options, const struct pmu_target *target,
                           struct pmu_debugger **debugger, struct pmu_error *error);

#endif
