/* What the files of the gdb stub share. */
#ifndef DEBUG_DEBUGGER_H
#define DEBUG_DEBUGGER_H

#include <limits.h>

#include <pmuemu/listener.h>

#include "cpu/watcher.h"
#include "debug/link.h"
#include "machine/machine.h"

enum {
    PMU_GDB_MAX_BREAKPOINTS = 1024,
    PMU_GDB_MAX_WATCHPOINTS = 16,
    PMU_GDB_MAX_WATCHED_BYTES = 64,
    PMU_GDB_MAX_MSR_STOPS = 64,
    PMU_GDB_MAX_FILES = 1024,
};

enum { PMU_GDB_TLS_MODULE, PMU_GDB_TLS_OFFSET, PMU_GDB_TLS_SYMBOLS };

/* gdb has numbers of its own for signals. */
enum { PMU_GDB_SIGINT = 2, PMU_GDB_SIGTRAP = 5 };

struct pmu_gdb_stop {
    unsigned signal; /* 0: none */
    unsigned thread;
    char reason[32];          /* for the stop reply */
    struct pmu_notice notice; /* if it has a core, what the PMU did to cause the stop */
};

/* What gdb has asked for. All of it is dropped when gdb detaches. */
struct pmu_gdb_requests {
    uint64_t breakpoints[PMU_GDB_MAX_BREAKPOINTS];
    size_t breakpoint_count;
    struct pmu_gdb_watchpoint {
        uint64_t va, size;
        uint8_t bytes[PMU_GDB_MAX_WATCHED_BYTES];
    } watchpoints[PMU_GDB_MAX_WATCHPOINTS];
    size_t watchpoint_count;
    struct pmu_gdb_msr_stop {
        uint32_t address;
        unsigned kinds; /* bit n: enum pmu_notice_kind n */
    } msr_stops[PMU_GDB_MAX_MSR_STOPS];
    size_t msr_stop_count;
    bool stops_at_pmi;

    bool multiprocess;                         /* a thread's id includes its process's */
    int files[PMU_GDB_MAX_FILES];              /* the host's descriptors plus 1; 0 is free */
    uint64_t tls_symbols[PMU_GDB_TLS_SYMBOLS]; /* their addresses, or 0 */
    unsigned symbols_asked;

    bool stepping;
    bool alone; /* gdb believes that the other threads stand still until `stepper` stops */
    unsigned stepper;
    uint64_t stepped_from;
    struct pmu_gdb_stop pending;
};

struct pmu_debugger {
    struct pmu_debugger_config config;
    struct pmu_target target;
    struct pmu_machine *machine;
    enum pmu_arch arch;
    struct pmu_watcher watcher;
    struct pmu_gdb_link link;
    bool awaits_gdb;
    char symbol_file[PATH_MAX]; /* made for gdb; or empty */

    struct pmu_gdb_requests requests;
    struct pmu_gdb_stop stop;  /* the latest */
    unsigned selected, listed; /* threads */
    struct pmu_gdb_core {
        uint64_t poll_step;
        /* So that a breakpoint does not stop it twice. */
        uint64_t stopped_step, stopped_pc;
        unsigned stopped_thread;
    } cores[PMU_MAX_CORES];
};

enum pmu_gdb_outcome { PMU_GDB_STAY, PMU_GDB_RESUME, PMU_GDB_DETACH, PMU_GDB_KILL };

/* packets.c */

/* Answers gdb until it lets the machine go. */
enum pmu_gdb_outcome pmu_gdb_serve(struct pmu_debugger *debugger);

/* control.c */

void pmu_gdb_send_stop(struct pmu_debugger *debugger);

/*
 * threads.c. gdb sees the threads of a program's first process, by their ids. Of any other machine
 * it sees core n as thread n + 1. No thread is 0.
 */

/* The thread that a core is running, or 0 if gdb does not see it. */
unsigned pmu_gdb_thread_on(const struct pmu_debugger *debugger, unsigned core);
/* The core whose registers and PMU gdb's monitor commands show for a thread. */
unsigned pmu_gdb_core_of(const struct pmu_debugger *debugger, unsigned thread);
/* The thread after this one; start with 0. */
unsigned pmu_gdb_next_thread(const struct pmu_debugger *debugger, unsigned thread);
/* UINT64_MAX if there is no such thread. */
uint64_t pmu_gdb_steps(const struct pmu_debugger *debugger, uint64_t thread);
/* Calls `visit` with a CPU that holds the thread's registers. */
void pmu_gdb_visit(struct pmu_debugger *debugger, unsigned thread,
                   void (*visit)(void *context, struct pmu_cpu *cpu), void *context);
/* Returns the length of what gdb shows beside the thread's id. */
int pmu_gdb_describe_thread(const struct pmu_debugger *debugger, unsigned thread, char text[32]);
/* Returns the bytes copied. */
size_t pmu_gdb_read(struct pmu_debugger *debugger, unsigned thread, uint64_t va, uint8_t *bytes,
                    size_t size);

/* tls.c */

/* The symbols of glibc's that gdb is asked for. */
extern const char *const pmu_gdb_tls_symbols[PMU_GDB_TLS_SYMBOLS];
/* The address of a thread's variables of one module, or 0 if it has none yet. */
uint64_t pmu_gdb_tls_block(struct pmu_debugger *debugger, unsigned thread, uint64_t link_map);

/* files.c */

/* Fails with a negated errno. */
int pmu_gdb_close_file(struct pmu_debugger *debugger, uint64_t number);

/* monitor.c */

void pmu_gdb_monitor(struct pmu_debugger *debugger, char *line, FILE *out);
/* Whether `monitor break` has asked for a stop at this. */
bool pmu_gdb_stops_at(const struct pmu_debugger *debugger, const struct pmu_notice *notice);
void pmu_gdb_explain_stop(const struct pmu_debugger *debugger, FILE *out);

/* symbols.c */

/*
 * Writes an ELF file that holds nothing but the architecture and, if there are any, the names of a
 * 64-bit kernel. False if it cannot.
 */
bool pmu_gdb_write_symbols(enum pmu_arch arch, struct pmu_symbols *symbols, int descriptor);

#endif
