/* Answers the packets of "GDB Remote Serial Protocol", in gdb's manual, in all-stop mode. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "debug/debugger.h"
#include "debug/registers.h"
#include "user/debug.h"

/* The most that fits a packet as hexadecimal, with room for what goes before it. */
enum { MOST_BYTES = PMU_GDB_PACKET_SIZE / 2 - 64 };

struct exchange {
    struct pmu_debugger *debugger;
    char *rest; /* of the request */
    FILE *reply;
    enum pmu_gdb_outcome outcome;
};

/* Takes a hexadecimal number and the separator after it. */
static uint64_t take_number(struct exchange *exchange)
{
    uint64_t number = strtoull(exchange->rest, &exchange->rest, 16);

    exchange->rest += *exchange->rest != '\0';
    return number;
}

/* "TID" or "pPID.TID". */
static uint64_t take_thread_id(struct exchange *exchange)
{
    if (*exchange->rest == 'p') {
        exchange->rest++;
        take_number(exchange);
    }
    return take_number(exchange);
}

struct thread_id {
    char text[24];
};

static struct thread_id format_thread(const struct pmu_debugger *debugger, unsigned thread)
{
    struct thread_id id;

    if (debugger->requests.multiprocess)
        snprintf(id.text, sizeof id.text, "p%x.%x", PMU_PROCESS_PID, thread);
    else
        snprintf(id.text, sizeof id.text, "%x", thread);
    return id;
}

/* 0 and -1, "any" and "all", give the thread that stopped. */
static unsigned take_thread(struct exchange *exchange)
{
    uint64_t thread = take_thread_id(exchange);

    return pmu_gdb_steps(exchange->debugger, thread) != UINT64_MAX
               ? thread
               : exchange->debugger->stop.thread;
}

static void answer(struct exchange *exchange, bool done)
{
    fputs(done ? "OK" : "E01", exchange->reply);
}

/* gdb may change nothing in a run that is being recorded or replayed: the two would then differ. */
static bool may_change(const struct pmu_debugger *debugger)
{
    const struct pmu_process *process = debugger->target.process;

    return !process || !pmu_process_uses_recording(process);
}

static void read_from_cpu(void *context, struct pmu_cpu *cpu)
{
    struct exchange *exchange = context;
    const struct pmu_debugger *debugger = exchange->debugger;
    uint8_t bytes[PMU_GDB_REGISTER_BYTES];
    size_t size;

    for (unsigned number = 0; (size = pmu_gdb_get_register(cpu, debugger->arch, number, bytes));
         number++)
        pmu_gdb_put_hex(exchange->reply, bytes, size);
}

static void read_registers(struct exchange *exchange)
{
    pmu_gdb_visit(exchange->debugger, exchange->debugger->selected, read_from_cpu, exchange);
}

static void write_to_cpu(void *context, struct pmu_cpu *cpu)
{
    struct exchange *exchange = context;
    const struct pmu_debugger *debugger = exchange->debugger;
    uint64_t number = take_number(exchange);
    uint8_t bytes[PMU_GDB_REGISTER_BYTES];
    size_t size = pmu_gdb_get_register(cpu, debugger->arch, number, bytes);

    /* The model must see the last branch's target before gdb moves the PC. */
    pmu_cpu_core(cpu);
    answer(exchange, size && may_change(debugger) && pmu_gdb_get_hex(exchange->rest, bytes, size) &&
                         pmu_gdb_set_register(cpu, debugger->arch, number, bytes));
}

static void write_register(struct exchange *exchange)
{
    pmu_gdb_visit(exchange->debugger, exchange->debugger->selected, write_to_cpu, exchange);
}

static void read_memory(struct exchange *exchange)
{
    uint8_t bytes[MOST_BYTES];
    uint64_t va = take_number(exchange);
    size_t size = pmu_gdb_read(exchange->debugger, exchange->debugger->selected, va, bytes,
                               pmu_min(take_number(exchange), sizeof bytes));

    if (size)
        pmu_gdb_put_hex(exchange->reply, bytes, size);
    else
        answer(exchange, false);
}

static void write_memory(struct exchange *exchange)
{
    const struct pmu_debugger *debugger = exchange->debugger;
    struct pmu_process *process = debugger->target.process;
    uint8_t bytes[PMU_GDB_PACKET_SIZE / 2];
    uint64_t va = take_number(exchange);
    uint64_t size = take_number(exchange);

    answer(exchange,
           size <= sizeof bytes && may_change(debugger) &&
               pmu_gdb_get_hex(exchange->rest, bytes, size) &&
               size == (process ? pmu_process_poke(process, va, bytes, size)
                                : pmu_cpu_copy(debugger->machine->cpus[debugger->selected - 1], va,
                                               bytes, size, true)));
}

static void insert_breakpoint(struct exchange *exchange)
{
    struct pmu_gdb_requests *requests = &exchange->debugger->requests;
    uint64_t va = take_number(exchange);
    bool added = requests->breakpoint_count < PMU_GDB_MAX_BREAKPOINTS &&
                 !pmu_engine_add_waypoint(exchange->debugger->machine->engine, va, NULL);

    if (added)
        requests->breakpoints[requests->breakpoint_count++] = va;
    answer(exchange, added);
}

static void remove_breakpoint(struct exchange *exchange)
{
    struct pmu_gdb_requests *requests = &exchange->debugger->requests;
    uint64_t va = take_number(exchange);

    for (size_t i = 0; i < requests->breakpoint_count; i++) {
        if (requests->breakpoints[i] == va) {
            requests->breakpoints[i] = requests->breakpoints[--requests->breakpoint_count];
            pmu_engine_remove_waypoint(exchange->debugger->machine->engine, va);
            break;
        }
    }
    answer(exchange, true);
}

static void insert_watchpoint(struct exchange *exchange)
{
    struct pmu_debugger *debugger = exchange->debugger;
    struct pmu_gdb_requests *requests = &debugger->requests;
    struct pmu_gdb_watchpoint point = {.va = take_number(exchange)};

    point.size = take_number(exchange);

    bool fits =
        requests->watchpoint_count < PMU_GDB_MAX_WATCHPOINTS && point.size <= sizeof point.bytes;
    if (fits) {
        pmu_gdb_read(debugger, debugger->selected, point.va, point.bytes, point.size);
        requests->watchpoints[requests->watchpoint_count++] = point;
    }
    answer(exchange, fits);
}

static void remove_watchpoint(struct exchange *exchange)
{
    struct pmu_gdb_requests *requests = &exchange->debugger->requests;
    uint64_t va = take_number(exchange);
    uint64_t size = take_number(exchange);

    for (size_t i = 0; i < requests->watchpoint_count; i++) {
        if (requests->watchpoints[i].va == va && requests->watchpoints[i].size == size) {
            requests->watchpoints[i] = requests->watchpoints[--requests->watchpoint_count];
            break;
        }
    }
    answer(exchange, true);
}

static void start_step(struct pmu_debugger *debugger, unsigned thread, bool alone)
{
    debugger->requests.stepping = true;
    debugger->requests.alone = alone;
    debugger->requests.stepper = thread;
    debugger->requests.stepped_from = pmu_gdb_steps(debugger, thread);
}

static void resume(struct exchange *exchange)
{
    exchange->outcome = PMU_GDB_RESUME;
}

static void step(struct exchange *exchange)
{
    start_step(exchange->debugger, exchange->debugger->selected, true);
    resume(exchange);
}

/* "s:2;c". gdb steps one thread at most, and names it first. Signals cannot be sent. */
static void resume_threads(struct exchange *exchange)
{
    bool alone = !strchr(exchange->rest, ';');

    if (*exchange->rest == 's' || *exchange->rest == 'S') {
        exchange->rest += strcspn(exchange->rest, ":;");
        exchange->rest += *exchange->rest == ':';
        start_step(exchange->debugger, take_thread(exchange), alone);
    }
    resume(exchange);
}

static void detach(struct exchange *exchange)
{
    answer(exchange, true);
    exchange->outcome = PMU_GDB_DETACH;
}

static void kill_guest(struct exchange *exchange)
{
    answer(exchange, true);
    exchange->outcome = PMU_GDB_KILL;
}

static void select_thread(struct exchange *exchange)
{
    exchange->debugger->selected = take_thread(exchange);
    answer(exchange, true);
}

static void current_thread(struct exchange *exchange)
{
    fprintf(exchange->reply, "QC%s",
            format_thread(exchange->debugger, exchange->debugger->stop.thread).text);
}

static void list_more_threads(struct exchange *exchange)
{
    enum { IN_ONE_PACKET = 256 };
    struct pmu_debugger *debugger = exchange->debugger;
    unsigned count = 0;

    for (unsigned thread;
         count < IN_ONE_PACKET && (thread = pmu_gdb_next_thread(debugger, debugger->listed));
         debugger->listed = thread)
        fprintf(exchange->reply, "%c%s", count++ ? ',' : 'm', format_thread(debugger, thread).text);
    if (!count)
        fputc('l', exchange->reply);
}

static void list_threads(struct exchange *exchange)
{
    exchange->debugger->listed = 0;
    list_more_threads(exchange);
}

static void check_thread(struct exchange *exchange)
{
    answer(exchange, pmu_gdb_steps(exchange->debugger, take_thread_id(exchange)) != UINT64_MAX);
}

static void describe_thread(struct exchange *exchange)
{
    char text[32];

    pmu_gdb_put_hex(exchange->reply, text,
                    pmu_gdb_describe_thread(exchange->debugger, take_thread(exchange), text));
}

static size_t format_stop(const struct pmu_debugger *debugger, char text[64])
{
    return snprintf(text, 64, "T%02xthread:%s;%s", debugger->stop.signal,
                    format_thread(debugger, debugger->stop.thread).text, debugger->stop.reason);
}

static void repeat_stop(struct exchange *exchange)
{
    char text[64];

    fwrite(text, 1, format_stop(exchange->debugger, text), exchange->reply);
}

static bool has_live_process(const struct pmu_debugger *debugger)
{
    return debugger->target.process && pmu_process_program(debugger->target.process);
}

/* gdb looks in /proc, as gcore must, only if the multiprocess extensions have told it the pid. */
static void list_features(struct exchange *exchange)
{
    struct pmu_debugger *debugger = exchange->debugger;

    debugger->requests.multiprocess =
        has_live_process(debugger) && strstr(exchange->rest, "multiprocess+");
    fprintf(
        exchange->reply,
        "PacketSize=%x;QStartNoAckMode+;swbreak+;qXfer:features:read+;qXfer:exec-file:read+%s%s",
        PMU_GDB_PACKET_SIZE - 1, debugger->target.process ? ";qXfer:auxv:read+" : "",
        debugger->requests.multiprocess ? ";multiprocess+" : "");
}

static void stop_acknowledging(struct exchange *exchange)
{
    exchange->debugger->link.acknowledges = false;
    answer(exchange, true);
}

/* The part of an object that "annex:offset,length" asks for. */
static void transfer(struct exchange *exchange, const char *object, size_t size)
{
    exchange->rest += strcspn(exchange->rest, ":");
    exchange->rest += *exchange->rest == ':';

    uint64_t offset = pmu_min(take_number(exchange), size);
    uint64_t length = pmu_min(pmu_min(take_number(exchange), MOST_BYTES), size - offset);

    fputc(offset + length < size ? 'm' : 'l', exchange->reply);
    if (length)
        fwrite(object + offset, 1, length, exchange->reply);
}

/* Collects what `write` writes. The caller frees it; null if out of memory. */
static char *collect(struct exchange *exchange, void (*write)(struct exchange *, FILE *))
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);

    if (stream) {
        write(exchange, stream);
        fclose(stream);
    }
    return text;
}

static void write_description(struct exchange *exchange, FILE *out)
{
    pmu_gdb_describe(out, exchange->debugger->arch, exchange->debugger->target.process);
}

static void read_description(struct exchange *exchange)
{
    char *text = collect(exchange, write_description);

    transfer(exchange, text, text ? strlen(text) : 0);
    free(text);
}

static void read_auxv(struct exchange *exchange)
{
    const struct pmu_process *process = exchange->debugger->target.process;
    size_t size = 0;
    const void *auxv = process ? pmu_process_auxv(process, &size) : NULL;

    transfer(exchange, auxv, size);
}

static void read_program_name(struct exchange *exchange)
{
    const struct pmu_process *process = exchange->debugger->target.process;
    const char *path = process ? pmu_process_program(process) : NULL;

    if (path)
        transfer(exchange, path, strlen(path));
    else
        answer(exchange, false);
}

static void ask_for_symbol(struct exchange *exchange)
{
    struct pmu_debugger *debugger = exchange->debugger;

    if (!debugger->target.process || debugger->requests.symbols_asked == PMU_GDB_TLS_SYMBOLS) {
        answer(exchange, true);
        return;
    }

    const char *name = pmu_gdb_tls_symbols[debugger->requests.symbols_asked++];
    fputs("qSymbol:", exchange->reply);
    pmu_gdb_put_hex(exchange->reply, name, strlen(name));
}

/* ":" offers to look symbols up, and "address:name" answers, with no address for an unknown one. */
static void take_symbol(struct exchange *exchange)
{
    struct pmu_gdb_requests *requests = &exchange->debugger->requests;
    uint64_t va = take_number(exchange);

    if (!*exchange->rest)
        requests->symbols_asked = 0;
    else if (requests->symbols_asked)
        requests->tls_symbols[requests->symbols_asked - 1] = va;
    ask_for_symbol(exchange);
}

static void find_thread_local(struct exchange *exchange)
{
    unsigned thread = take_thread(exchange);
    uint64_t offset = take_number(exchange);
    uint64_t block = pmu_gdb_tls_block(exchange->debugger, thread, take_number(exchange));

    if (block)
        fprintf(exchange->reply, "%" PRIx64, block + offset);
    else
        answer(exchange, false);
}

/* The protocol's numbers for errors are Linux's up to EROFS. */
static void answer_file(struct exchange *exchange, int64_t result)
{
    enum { UNKNOWN = 9999 };

    if (result >= 0)
        fprintf(exchange->reply, "F%" PRIx64, result);
    else
        fprintf(exchange->reply, "F-1,%x", -result <= EROFS ? (unsigned)-result : UNKNOWN);
}

/* "path,flags,mode". Where this is not supported, gdb opens files for itself. */
static void open_file(struct exchange *exchange)
{
    char path[PMU_GDB_PACKET_SIZE / 2 + 1] = "";
    size_t digits = strcspn(exchange->rest, ",");

    if (!has_live_process(exchange->debugger))
        return;
    pmu_gdb_get_hex(exchange->rest, path, digits / 2);
    exchange->rest += digits + (exchange->rest[digits] == ',');
    answer_file(exchange, take_number(exchange) == O_RDONLY
                              ? pmu_gdb_open_file(exchange->debugger, path)
                              : -EROFS);
}

static void read_file(struct exchange *exchange)
{
    uint8_t bytes[MOST_BYTES];
    uint64_t number = take_number(exchange);
    size_t wanted = pmu_min(take_number(exchange), sizeof bytes);
    ssize_t size =
        pmu_gdb_read_file(exchange->debugger, number, bytes, wanted, take_number(exchange));

    answer_file(exchange, size);
    if (size >= 0) {
        fputc(';', exchange->reply);
        fwrite(bytes, 1, size, exchange->reply);
    }
}

static void close_file(struct exchange *exchange)
{
    answer_file(exchange, pmu_gdb_close_file(exchange->debugger, take_number(exchange)));
}

/* Shows text on gdb's console. */
static void print_on_console(struct pmu_debugger *debugger, const char *text)
{
    enum { PIECE = 256 };

    while (text && *text) {
        char packet[2 * PIECE + 2] = "O", *end = packet + 1;

        while (*text && end < packet + 2 * PIECE)
            end += sprintf(end, "%02x", (uint8_t)*text++);
        pmu_gdb_send(&debugger->link, packet, end - packet);
    }
}

static void print_collected(struct exchange *exchange, void (*write)(struct exchange *, FILE *))
{
    char *text = collect(exchange, write);

    print_on_console(exchange->debugger, text);
    free(text);
}

static void write_monitor_output(struct exchange *exchange, FILE *out)
{
    char line[PMU_GDB_PACKET_SIZE / 2 + 1] = "";

    pmu_gdb_get_hex(exchange->rest, line, strlen(exchange->rest) / 2);
    pmu_gdb_monitor(exchange->debugger, line, out);
}

static void monitor(struct exchange *exchange)
{
    print_collected(exchange, write_monitor_output);
    answer(exchange, true);
}

static void write_cause(struct exchange *exchange, FILE *out)
{
    pmu_gdb_explain_stop(exchange->debugger, out);
}

void pmu_gdb_send_stop(struct pmu_debugger *debugger)
{
    char text[64];

    print_collected(&(struct exchange){.debugger = debugger}, write_cause);
    pmu_gdb_send(&debugger->link, text, format_stop(debugger, text));
}

/* The first whose start matches. Any other packet gets an empty reply: not supported. */
static const struct packet {
    const char *start;
    void (*handle)(struct exchange *exchange);
    const char *reply; /* if there is nothing to do */
} packets[] = {
    {"?", repeat_stop, NULL},
    {"g", read_registers, NULL},
    {"P", write_register, NULL},
    {"m", read_memory, NULL},
    {"M", write_memory, NULL},
    {"Z0,", insert_breakpoint, NULL},
    {"Z1,", insert_breakpoint, NULL},
    {"z0,", remove_breakpoint, NULL},
    {"z1,", remove_breakpoint, NULL},
    {"Z2,", insert_watchpoint, NULL},
    {"z2,", remove_watchpoint, NULL},
    {"c", resume, NULL},
    {"s", step, NULL},
    {"vCont?", NULL, "vCont;c;C;s;S"},
    {"vCont;", resume_threads, NULL},
    {"D", detach, NULL},
    {"k", kill_guest, NULL},
    {"vKill", kill_guest, NULL},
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
    {"vFile:open:", open_file, NULL},
    {"vFile:pread:", read_file, NULL},
    {"vFile:close:", close_file, NULL},
    {"qRcmd,", monitor, NULL},
};

static void handle(struct exchange *exchange)
{
    for (const struct packet *packet = packets; packet < packets + PMU_COUNT(packets); packet++) {
        size_t length = strlen(packet->start);

        if (strncmp(exchange->rest, packet->start, length) != 0)
            continue;
        exchange->rest += length;
        if (packet->handle)
            packet->handle(exchange);
        else
            fputs(packet->reply, exchange->reply);
        return;
    }
}

enum pmu_gdb_outcome pmu_gdb_serve(struct pmu_debugger *debugger)
{
    char request[PMU_GDB_PACKET_SIZE], reply[PMU_GDB_PACKET_SIZE];
    struct exchange exchange = {debugger, NULL, fmemopen(reply, sizeof reply, "w"), PMU_GDB_STAY};

    if (!exchange.reply)
        return PMU_GDB_DETACH;
    while (!exchange.outcome && pmu_gdb_receive(&debugger->link, request)) {
        exchange.rest = request;
        rewind(exchange.reply);
        handle(&exchange);
        fflush(exchange.reply);
        if (exchange.outcome != PMU_GDB_RESUME)
            pmu_gdb_send(&debugger->link, reply, ftell(exchange.reply));
    }
    fclose(exchange.reply);
    return exchange.outcome ? exchange.outcome : PMU_GDB_DETACH;
}
