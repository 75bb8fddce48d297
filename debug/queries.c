/* The packets that ask about the stub, the threads and the program, and those of `monitor`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "debug/packets.h"
#include "debug/registers.h"
#include "user/debug.h"

static void select_thread(struct pmu_gdb_exchange *exchange)
{
    exchange->debugger->selected = pmu_gdb_take_thread(exchange);
    pmu_gdb_answer(exchange, true);
}

static void current_thread(struct pmu_gdb_exchange *exchange)
{
    fprintf(exchange->reply, "QC%s",
            pmu_gdb_format_thread(exchange->debugger, exchange->debugger->stop.thread).text);
}

static void list_more_threads(struct pmu_gdb_exchange *exchange)
{
    enum { IN_ONE_PACKET = 256 };
    struct pmu_debugger *debugger = exchange->debugger;
    unsigned count = 0;

    for (unsigned thread;
         count < IN_ONE_PACKET && (thread = pmu_gdb_next_thread(debugger, debugger->listed));
         debugger->listed = thread)
        fprintf(exchange->reply, "%c%s", count++ ? ',' : 'm',
                pmu_gdb_format_thread(debugger, thread).text);
    if (!count)
        fputc('l', exchange->reply);
}

static void list_threads(struct pmu_gdb_exchange *exchange)
{
    exchange->debugger->listed = 0;
    list_more_threads(exchange);
}

static void check_thread(struct pmu_gdb_exchange *exchange)
{
    pmu_gdb_answer(exchange, pmu_gdb_steps(exchange->debugger, pmu_gdb_take_thread_id(exchange)) !=
                                 UINT64_MAX);
}

static void describe_thread(struct pmu_gdb_exchange *exchange)
{
    char text[32];

    pmu_gdb_put_hex(
        exchange->reply, text,
        pmu_gdb_describe_thread(exchange->debugger, pmu_gdb_take_thread(exchange), text));
}

/* gdb looks in /proc, as gcore must, only if the multiprocess extensions have told it the pid. */
static void list_features(struct pmu_gdb_exchange *exchange)
{
    struct pmu_debugger *debugger = exchange->debugger;

    debugger->requests.multiprocess =
        pmu_gdb_has_live_process(debugger) && strstr(exchange->rest, "multiprocess+");
    fprintf(
        exchange->reply,
        "PacketSize=%x;QStartNoAckMode+;swbreak+;qXfer:features:read+;qXfer:exec-file:read+%s%s",
        PMU_GDB_PACKET_SIZE - 1, debugger->target.process ? ";qXfer:auxv:read+" : "",
        debugger->requests.multiprocess ? ";multiprocess+" : "");
}

static void stop_acknowledging(struct pmu_gdb_exchange *exchange)
{
    exchange->debugger->link.acknowledges = false;
    pmu_gdb_answer(exchange, true);
}

/* The part of an object that "annex:offset,length" asks for. */
static void transfer(struct pmu_gdb_exchange *exchange, const char *object, size_t size)
{
    exchange->rest += strcspn(exchange->rest, ":");
    exchange->rest += *exchange->rest == ':';

    uint64_t offset = pmu_min(pmu_gdb_take_number(exchange), size);
    uint64_t length =
        pmu_min(pmu_min(pmu_gdb_take_number(exchange), PMU_GDB_MOST_BYTES), size - offset);

    fputc(offset + length < size ? 'm' : 'l', exchange->reply);
    if (length)
        fwrite(object + offset, 1, length, exchange->reply);
}

static void write_description(struct pmu_gdb_exchange *exchange, FILE *out)
{
    pmu_gdb_describe(out, exchange->debugger->arch, exchange->debugger->target.process);
}

static void read_description(struct pmu_gdb_exchange *exchange)
{
    char *text = pmu_gdb_collect(exchange, write_description);

    transfer(exchange, text, text ? strlen(text) : 0);
    free(text);
}

static void read_auxv(struct pmu_gdb_exchange *exchange)
{
    const struct pmu_process *process = exchange->debugger->target.process;
    size_t size = 0;
    const void *auxv = process ? pmu_process_auxv(process, &size) : NULL;

    transfer(exchange, auxv, size);
}

static void read_program_name(struct pmu_gdb_exchange *exchange)
{
    const struct pmu_process *process = exchange->debugger->target.process;
    const char *path = process ? pmu_process_program(process) : NULL;

    if (path)
        transfer(exchange, path, strlen(path));
    else
        pmu_gdb_answer(exchange, false);
}

static void ask_for_symbol(struct pmu_gdb_exchange *exchange)
{
    struct pmu_debugger *debugger = exchange->debugger;

    if (!debugger->target.process || debugger->requests.symbols_asked == PMU_GDB_TLS_SYMBOLS) {
        pmu_gdb_answer(exchange, true);
        return;
    }

    const char *name = pmu_gdb_tls_symbols[debugger->requests.symbols_asked++];
    fputs("qSymbol:", exchange->reply);
    pmu_gdb_put_hex(exchange->reply, name, strlen(name));
}

/* ":" offers to look symbols up, and "address:name" answers, with no address for an unknown one. */
static void take_symbol(struct pmu_gdb_exchange *exchange)
{
    struct pmu_gdb_requests *requests = &exchange->debugger->requests;
    uint64_t va = pmu_gdb_take_number(exchange);

    if (!*exchange->rest)
        requests->symbols_asked = 0;
    else if (requests->symbols_asked)
        requests->tls_symbols[requests->symbols_asked - 1] = va;
    ask_for_symbol(exchange);
}

static void find_thread_local(struct pmu_gdb_exchange *exchange)
{
    unsigned thread = pmu_gdb_take_thread(exchange);
    uint64_t offset = pmu_gdb_take_number(exchange);
    uint64_t block = pmu_gdb_tls_block(exchange->debugger, thread, pmu_gdb_take_number(exchange));

    if (block)
        fprintf(exchange->reply, "%" PRIx64, block + offset);
    else
        pmu_gdb_answer(exchange, false);
}

static void write_monitor_output(struct pmu_gdb_exchange *exchange, FILE *out)
{
    char line[PMU_GDB_PACKET_SIZE / 2 + 1] = "";

    pmu_gdb_get_hex(exchange->rest, line, strlen(exchange->rest) / 2);
    pmu_gdb_monitor(exchange->debugger, line, out);
}

static void monitor(struct pmu_gdb_exchange *exchange)
{
    pmu_gdb_print(exchange, write_monitor_output);
    pmu_gdb_answer(exchange, true);
}

const struct pmu_gdb_packet pmu_gdb_query_packets[] = {
    {"Hg", select_thread, NULL},
    {"Hc", NULL, "OK"},
    {"T", check_thread, NULL},
    {"qCRC", NULL, ""},
    {"qC", current_thread, NULL},
    {"qfThreadInfo", list_threads, NULL},
    {"qsThreadInfo", list_more_threads, NULL},
    {"qThreadExtraInfo,", describe_thread, NULL},
    {"qAttached", NULL, "1"}, /* so that quitting gdb lets the guest run on */
    {"qSupported", list_features, NULL},
    {"QStartNoAckMode", stop_acknowledging, NULL},
    {"qXfer:features:read:", read_description, NULL},
    {"qXfer:auxv:read:", read_auxv, NULL},
    {"qXfer:exec-file:read:", read_program_name, NULL},
    {"qSymbol:", take_symbol, NULL},
    {"qGetTLSAddr:", find_thread_local, NULL},
    {"qRcmd,", monitor, NULL},
    {0},
};
