#include "debug/packets.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "user/debug.h"

uint64_t pmu_gdb_take_number(struct pmu_gdb_exchange *exchange)
{
    uint64_t number = strtoull(exchange->rest, &exchange->rest, 16);

    exchange->rest += *exchange->rest != '\0';
    return number;
}

uint64_t pmu_gdb_take_thread_id(struct pmu_gdb_exchange *exchange)
{
    if (*exchange->rest == 'p') {
        exchange->rest++;
        pmu_gdb_take_number(exchange);
    }
    return pmu_gdb_take_number(exchange);
}

unsigned pmu_gdb_take_thread(struct pmu_gdb_exchange *exchange)
{
    uint64_t thread = pmu_gdb_take_thread_id(exchange);

    return pmu_gdb_steps(exchange->debugger, thread) != UINT64_MAX
               ? thread
               : exchange->debugger->stop.thread;
}

struct pmu_gdb_thread_id pmu_gdb_format_thread(const struct pmu_debugger *debugger, unsigned thread)
{
    struct pmu_gdb_thread_id id;

    if (debugger->requests.multiprocess)
        snprintf(id.text, sizeof id.text, "p%x.%x", PMU_PROCESS_PID, thread);
    else
        snprintf(id.text, sizeof id.text, "%x", thread);
    return id;
}

void pmu_gdb_answer(struct pmu_gdb_exchange *exchange, bool done)
{
    fputs(done ? "OK" : "E01", exchange->reply);
}

bool pmu_gdb_has_live_process(const struct pmu_debugger *debugger)
{
    return debugger->target.process && pmu_process_program(debugger->target.process);
}

char *pmu_gdb_collect(struct pmu_gdb_exchange *exchange, pmu_gdb_writer *write)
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

void pmu_gdb_print(struct pmu_gdb_exchange *exchange, pmu_gdb_writer *write)
{
    enum { PIECE = 256 };
    char *text = pmu_gdb_collect(exchange, write);

    for (const char *rest = text; rest && *rest;) {
        char packet[2 * PIECE + 2] = "O", *end = packet + 1;

        while (*rest && end < packet + 2 * PIECE)
            end += sprintf(end, "%02x", (uint8_t)*rest++);
        pmu_gdb_send(&exchange->debugger->link, packet, end - packet);
    }
    free(text);
}

static const struct pmu_gdb_packet *find_packet(const char *request)
{
    static const struct pmu_gdb_packet *const tables[] = {
        pmu_gdb_content_packets, pmu_gdb_control_packets, pmu_gdb_query_packets,
        pmu_gdb_file_packets};

    for (size_t i = 0; i < PMU_COUNT(tables); i++)
        for (const struct pmu_gdb_packet *packet = tables[i]; packet->start; packet++)
            if (strncmp(request, packet->start, strlen(packet->start)) == 0)
                return packet;
    return NULL;
}

/* An unknown packet gets an empty reply: not supported. */
static void handle(struct pmu_gdb_exchange *exchange)
{
    const struct pmu_gdb_packet *packet = find_packet(exchange->rest);

    if (!packet)
        return;
    exchange->rest += strlen(packet->start);
    if (packet->handle)
        packet->handle(exchange);
    else
        fputs(packet->reply, exchange->reply);
}

enum pmu_gdb_outcome pmu_gdb_serve(struct pmu_debugger *debugger)
{
    char request[PMU_GDB_PACKET_SIZE], reply[PMU_GDB_PACKET_SIZE];
    struct pmu_gdb_exchange exchange = {debugger, NULL, fmemopen(reply, sizeof reply, "w"),
                                        PMU_GDB_STAY};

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
