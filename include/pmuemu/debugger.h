/*
 * A stub for gdb's remote protocol; see docs/gdb.md. Once it is attached, run the machine as usual:
 * that call does not return while gdb has the machine stopped. Inspecting it changes no count.
 */
#ifndef PMUEMU_DEBUGGER_H
#define PMUEMU_DEBUGGER_H

#include <stddef.h>
#include <stdint.h>

#include <pmuemu/status.h>
#include <pmuemu/target.h>

struct pmu_debugger;

/* Start from PMU_DEBUGGER_CONFIG_INIT. */
struct pmu_debugger_config {
    size_t size;
    const char *socket; /* a path that only its owner will be able to open; null for a new one */
    int port;           /* if not negative, on 127.0.0.1 instead; 0 takes a free one */
    /* Optional: gdb's kill. It need not return; if it does, the guest runs on without gdb. */
    void (*kill)(void *context);
    void *context;
};

#define PMU_DEBUGGER_CONFIG_INIT \
    ((struct pmu_debugger_config){.size = sizeof(struct pmu_debugger_config), .port = -1})

/*
 * Starts to listen. The machine waits for gdb before its next instruction. A signal whose handler
 * has no SA_RESTART ends that wait, or a stop, as a detach would.
 */
enum pmu_status pmu_debugger_new(const struct pmu_target *target,
                                 const struct pmu_debugger_config *config,
                                 struct pmu_debugger **debugger, struct pmu_error *error);

/* What follows "target remote". */
const char *pmu_debugger_address(const struct pmu_debugger *debugger);
/*
 * A temporary file for gdb's "file" command, or null. It is not offered over the link, since gdb
 * would then put it in the place of a vmlinux that its user had loaded.
 */
const char *pmu_debugger_symbol_file(const struct pmu_debugger *debugger);

/*
 * Tells gdb how the guest ended, as waitpid() would. If a process died of a signal, gdb first gets
 * a stop at the instruction where it died.
 */
void pmu_debugger_finish(struct pmu_debugger *debugger, int wait_status);

/* Removes the socket. Call it before the machine is freed. */
void pmu_debugger_free(struct pmu_debugger *debugger);

#endif
