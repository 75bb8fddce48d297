/* The packets that say when the machine is to run and to stop, and the reply that it has stopped.
 */
#include <string.h>

#include "debug/packets.h"

static void insert_breakpoint(struct pmu_gdb_exchange *exchange)
{
    struct pmu_gdb_requests *requests = &exchange->debugger->requests;
    uint64_t va = pmu_gdb_take_number(exchange);
    bool added = requests->breakpoint_count < PMU_GDB_MAX_BREAKPOINTS &&
                 !pmu_engine_add_waypoint(exchange->debugger->machine->engine, va, NULL);

    if (added)
        requests->breakpoints[requests->breakpoint_count++] = va;
    pmu_gdb_answer(exchange, added);
}

static void remove_breakpoint(struct pmu_gdb_exchange *exchange)
{
    struct pmu_gdb_requests *requests = &exchange->debugger->requests;
    uint64_t va = pmu_gdb_take_number(exchange);

    for (size_t i = 0; i < requests->breakpoint_count; i++) {
        if (requests->breakpoints[i] == va) {
            requests->breakpoints[i] = requests->breakpoints[--requests->breakpoint_count];
            pmu_engine_remove_waypoint(exchange->debugger->machine->engine, va);
            break;
        }
    }
    pmu_gdb_answer(exchange, true);
}

static void insert_watchpoint(struct pmu_gdb_exchange *exchange)
{
    struct pmu_debugger *debugger = exchange->debugger;
    struct pmu_gdb_requests *requests = &debugger->requests;
    struct pmu_gdb_watchpoint point = {.va = pmu_gdb_take_number(exchange)};

    point.size = pmu_gdb_take_number(exchange);

    bool fits =
        requests->watchpoint_count < PMU_GDB_MAX_WATCHPOINTS && point.size <= sizeof point.bytes;
    if (fits) {
        pmu_gdb_read(debugger, debugger->selected, point.va, point.bytes, point.size);
        requests->watchpoints[requests->watchpoint_count++] = point;
    }
    pmu_gdb_answer(exchange, fits);
}

static void remove_watchpoint(struct pmu_gdb_exchange *exchange)
{
    struct pmu_gdb_requests *requests = &exchange->debugger->requests;
    uint64_t va = pmu_gdb_take_number(exchange);
    uint64_t size = pmu_gdb_take_number(exchange);

    for (size_t i = 0; i < requests->watchpoint_count; i++) {
        if (requests->watchpoints[i].va == va && requests->watchpoints[i].size == size) {
            requests->watchpoints[i] = requests->watchpoints[--requests->watchpoint_count];
            break;
        }
    }
    pmu_gdb_answer(exchange, true);
}

static void start_step(struct pmu_debugger *debugger, unsigned thread, bool alone)
{
    debugger->requests.stepping = true;
    debugger->requests.alone = alone;
    debugger->requests.stepper = thread;
    debugger->requests.stepped_from = pmu_gdb_steps(debugger, thread);
}

static void resume(struct pmu_gdb_exchange *exchange)
{
    exchange->outcome = PMU_GDB_RESUME;
}

static void step(struct pmu_gdb_exchange *exchange)
{
    start_step(exchange->debugger, exchange->debugger->selected, true);
    resume(exchange);
}

/*
 * "s:2;c". gdb steps one thread at most, and names it first. On sparc64 it steps with breakpoints
 * instead, and continues that thread alone: "c:2". Signals cannot be sent.
 */
static void resume_threads(struct pmu_gdb_exchange *exchange)
{
    struct pmu_debugger *debugger = exchange->debugger;
    bool alone = !strchr(exchange->rest, ';');
    bool steps = *exchange->rest == 's' || *exchange->rest == 'S';

    exchange->rest += strcspn(exchange->rest, ":;");
    if (steps || (alone && *exchange->rest == ':' && !strstr(exchange->rest, "-1"))) {
        exchange->rest += *exchange->rest == ':';
        start_step(debugger, pmu_gdb_take_thread(exchange), alone);
        debugger->requests.stepping = steps;
    }
    resume(exchange);
}

static void detach(struct pmu_gdb_exchange *exchange)
{
    pmu_gdb_answer(exchange, true);
    exchange->outcome = PMU_GDB_DETACH;
}

static void kill_guest(struct pmu_gdb_exchange *exchange)
{
    pmu_gdb_answer(exchange, true);
    exchange->outcome = PMU_GDB_KILL;
}

static size_t format_stop(const struct pmu_debugger *debugger, char text[64])
{
    return snprintf(text, 64, "T%02xthread:%s;%s", debugger->stop.signal,
                    pmu_gdb_format_thread(debugger, debugger->stop.thread).text,
                    debugger->stop.reason);
}

static void repeat_stop(struct pmu_gdb_exchange *exchange)
{
    char text[64];

    fwrite(text, 1, format_stop(exchange->debugger, text), exchange->reply);
}

static void write_cause(struct pmu_gdb_exchange *exchange, FILE *out)
{
    pmu_gdb_explain_stop(exchange->debugger, out);
}

void pmu_gdb_send_stop(struct pmu_debugger *debugger)
{
    char text[64];

    pmu_gdb_print(&(struct pmu_gdb_exchange){.debugger = debugger}, write_cause);
    pmu_gdb_send(&debugger->link, text, format_stop(debugger, text));
}

const struct pmu_gdb_packet pmu_gdb_control_packets[] = {
    {"?", repeat_stop, NULL},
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
    {0},
};
