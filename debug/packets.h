/*
 * The packets of "GDB Remote Serial Protocol", in gdb's manual, in all-stop mode: the tables of
 * their handlers, and what those share.
 */
#ifndef DEBUG_PACKETS_H
#define DEBUG_PACKETS_H

#include "debug/debugger.h"

/* The most that fits a packet as hexadecimal, with room for what goes before it. */
enum { PMU_GDB_MOST_BYTES = PMU_GDB_PACKET_SIZE / 2 - 64 };

struct pmu_gdb_exchange {
    struct pmu_debugger *debugger;
    char *rest; /* of the request */
    FILE *reply;
    enum pmu_gdb_outcome outcome;
};

/* The first row whose start matches is used. A table ends with a null start. */
struct pmu_gdb_packet {
    const char *start;
    void (*handle)(struct pmu_gdb_exchange *exchange);
    const char *reply; /* if there is nothing to do */
};

extern const struct pmu_gdb_packet pmu_gdb_content_packets[], pmu_gdb_control_packets[],
    pmu_gdb_query_packets[], pmu_gdb_file_packets[];

/* Takes a hexadecimal number and the separator after it. */
uint64_t pmu_gdb_take_number(struct pmu_gdb_exchange *exchange);
/* "TID" or "pPID.TID". */
uint64_t pmu_gdb_take_thread_id(struct pmu_gdb_exchange *exchange);
/* The same, but 0 and -1, "any" and "all", give the thread that stopped. */
unsigned pmu_gdb_take_thread(struct pmu_gdb_exchange *exchange);

struct pmu_gdb_thread_id {
    char text[24];
};

struct pmu_gdb_thread_id pmu_gdb_format_thread(const struct pmu_debugger *debugger,
                                               unsigned thread);
/* "OK", or an error. */
void pmu_gdb_answer(struct pmu_gdb_exchange *exchange, bool done);
/* Whether gdb is attached to a process that is no replay. */
bool pmu_gdb_has_live_process(const struct pmu_debugger *debugger);

typedef void pmu_gdb_writer(struct pmu_gdb_exchange *exchange, FILE *out);

/* Collects what `write` writes. The caller frees it; null if out of memory. */
char *pmu_gdb_collect(struct pmu_gdb_exchange *exchange, pmu_gdb_writer *write);
/* Shows it on gdb's console. */
void pmu_gdb_print(struct pmu_gdb_exchange *exchange, pmu_gdb_writer *write);

#endif
