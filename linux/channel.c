/* Serves the agent's calls. Any program in the guest could make them, so nothing is taken on trust.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/error.h"
#include "linux/guest.h"

enum { PAGE_BYTES = 4096, SECOND_NS = 1000000000 };

_Static_assert((int)PMU_AGENT_MAX_DEPTH == PMU_RESULTS_MAX_DEPTH,
               "the agent stops where the host would");
_Static_assert(PMU_AGENT_PORT == PMU_PC_FREE_PORTS, "the agent rings a free port");

static bool is_mapped(struct pmu_pc *pc, uint64_t start, uint64_t size)
{
    char byte;

    for (uint64_t at = 0; at < size; at += PAGE_BYTES - (start + at) % PAGE_BYTES) {
        if (!pmu_pc_copy_virtual(pc, start + at, &byte, 1, false))
            return false;
    }
    return true;
}

static void close_order_file(struct pmu_linux *guest)
{
    if (guest->order_file >= 0)
        close(guest->order_file);
    guest->order_file = -1;
}

static enum pmu_status give_order(struct pmu_linux *guest)
{
    const struct pmu_order *order = guest->order = guest->next_order;
    struct pmu_agent_order *given = (struct pmu_agent_order *)guest->buffer;

    close_order_file(guest);
    guest->next_order = order->next;
    guest->log.last[0] = '\0';
    memset(given, 0, sizeof *given);
    given->kind = order->kind;
    given->mode = order->mode;
    given->size = order->size;
    given->time = order->time;
    given->argument_count = order->argument_count;
    snprintf(given->path, sizeof given->path, "%s", order->path);
    guest->measured = guest->phase != PMU_LINUX_BOOTING &&
                      (order->kind == PMU_ORDER_MODULE || order->kind == PMU_ORDER_RUN);
    if (order->kind == PMU_ORDER_RUN)
        guest->phase = PMU_LINUX_RUNNING;
    if (order->kind == PMU_ORDER_FILE &&
        (guest->order_file = open(order->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        return pmu_path_fail(&guest->error, "read", order->path);
    return PMU_OK;
}

static enum pmu_status give_payload(struct pmu_linux *guest, uint64_t offset, size_t size)
{
    const struct pmu_order *order = guest->order;

    if (!order || offset > order->size || size > order->size - offset)
        return PMU_OK;
    if (order->payload)
        memcpy(guest->buffer, order->payload + offset, size);
    else if (pread(guest->order_file, guest->buffer, size, offset) != (ssize_t)size)
        return pmu_fail(&guest->error, PMU_ERR_SYSTEM, "%s shrank or failed while it was read",
                        order->path);
    return PMU_OK;
}

static enum pmu_status report_failure(struct pmu_linux *guest, int cause)
{
    const struct pmu_order *order = guest->order;
    const char *said = guest->log.last;

    if (order && order->kind == PMU_ORDER_MODULE)
        return pmu_fail(&guest->error, PMU_ERR_INPUT, "Linux %s refused %s: %s%s%s",
                        guest->kernel.release, order->label, strerror(cause),
                        *said ? "\nIts last message: " : "", said);
    if (order && order->kind == PMU_ORDER_MOUNT && !strcmp(guest->buffer, PMU_AGENT_FUSE_DEVICE))
        return pmu_fail(&guest->error, PMU_ERR_UNSUPPORTED,
                        "Linux %s has no FUSE, which shows it the host's files: build it with "
                        "CONFIG_FUSE_FS=y, or =m with its modules at hand, or use --isolated",
                        guest->kernel.release);
    return pmu_fail(&guest->error, PMU_ERR_SYSTEM, "in the guest, %s failed%s%s: %s", guest->buffer,
                    order ? " for " : "", order ? order->path : "", strerror(cause));
}

bool pmu_linux_output(struct pmu_linux *guest, unsigned stream, char *bytes, size_t size)
{
    if (pmu_streams_output(&guest->streams, stream, bytes, size))
        return true;
    if (errno != EPIPE)
        guest->status = pmu_path_fail(&guest->error, "write", "the command's output");
    return false;
}

static size_t serve_files(struct pmu_linux *guest, size_t size, uint64_t date_ns)
{
    if (guest->phase == PMU_LINUX_BOOTING)
        guest->replier = guest->boot_fuse;
    else if ((guest->replier = guest->fuse))
        pmu_view_set_time(guest->view, (struct timespec){date_ns / SECOND_NS, date_ns % SECOND_NS});
    return guest->replier ? pmu_fuse_serve(guest->replier, guest->buffer, size) : 0;
}

static enum pmu_status take_result(struct pmu_linux *guest, const struct pmu_agent_request *request)
{
    const char *name = guest->buffer;

    switch (request->call) {
    case PMU_CALL_ENTRY:
        return pmu_results_entry(&guest->results, name, request->argument,
                                 name + pmu_min(strlen(name) + 1, request->size), &guest->error);
    case PMU_CALL_DATA:
        return pmu_results_data(&guest->results, guest->buffer, request->size, request->argument,
                                &guest->error);
    case PMU_CALL_END:
        return pmu_results_end(&guest->results, request->argument, &guest->error);
    case PMU_CALL_DONE:
        guest->phase = PMU_LINUX_DONE;
        return PMU_OK;
    default:
        return PMU_OK;
    }
}

static enum pmu_status serve(struct pmu_linux *guest, struct pmu_agent_request *request)
{
    switch (request->call) {
    case PMU_CALL_ORDER:
        return guest->next_order ? give_order(guest) : PMU_OK;
    case PMU_CALL_PAYLOAD:
        return give_payload(guest, request->argument, request->size);
    case PMU_CALL_INPUT:
        request->result = pmu_streams_input(&guest->streams, guest->buffer, request->size);
        return PMU_OK;
    case PMU_CALL_WINDOW:
        memcpy(guest->buffer, &guest->streams.window, sizeof guest->streams.window);
        return PMU_OK;
    case PMU_CALL_FAILED:
        return report_failure(guest, request->argument);
    case PMU_CALL_OUTPUT:
        request->result =
            pmu_linux_output(guest, request->argument, guest->buffer, request->size) ? 0 : -1;
        return guest->status;
    case PMU_CALL_FUSE_REQUEST:
        request->result = serve_files(guest, request->size, request->argument);
        return guest->status;
    case PMU_CALL_EXITED:
        guest->wait_status = request->argument;
        guest->phase = PMU_LINUX_RETURNING;
        guest->measured = false;
        return PMU_OK;
    default:
        return guest->phase == PMU_LINUX_RETURNING ? take_result(guest, request) : PMU_OK;
    }
}

static void answer(struct pmu_linux *guest, struct pmu_agent_request *request)
{
    bool fills = request->call < PMU_CALL_FAILED;

    request->answered = true;
    if (request->call == PMU_CALL_FUSE_REPLY) {
        if (guest->replier && request->size <= sizeof(struct fuse_out_header) + PMU_AGENT_FUSE_DATA)
            pmu_pc_copy_virtual(guest->pc, request->buffer, (void *)pmu_fuse_reply(guest->replier),
                                request->size, true);
        return;
    }
    /* What an earlier call left in the buffer would differ between a cold and a restored run. */
    if (fills)
        memset(guest->buffer, 0, request->size);
    else
        pmu_pc_copy_virtual(guest->pc, request->buffer, guest->buffer, request->size, false);
    guest->buffer[request->size] = '\0';
    guest->status = serve(guest, request);
    if (fills)
        pmu_pc_copy_virtual(guest->pc, request->buffer, guest->buffer, request->size, true);
}

static void ring(void *context, uint64_t offset, unsigned wide, uint64_t address)
{
    struct pmu_linux *guest = context;
    struct pmu_agent_request request;
    bool was_measured = guest->measured;

    if (offset || wide != sizeof(uint32_t) || guest->status ||
        pmu_pc_copy_virtual(guest->pc, address, &request, sizeof request, false) !=
            sizeof request ||
        request.size > PMU_AGENT_MAX_BUFFER || !is_mapped(guest->pc, request.buffer, request.size))
        return;
    if (guest->phase == PMU_LINUX_BOOTING && request.call == PMU_CALL_ORDER &&
        guest->next_order == guest->first_job) {
        close_order_file(guest);
        guest->phase = PMU_LINUX_BOOTED;
    } else {
        answer(guest, &request);
        pmu_pc_copy_virtual(guest->pc, address, &request, sizeof request, true);
    }
    if (guest->status || guest->measured != was_measured || guest->phase == PMU_LINUX_BOOTED ||
        guest->phase == PMU_LINUX_DONE)
        pmu_pc_pause(guest->pc);
}

enum pmu_status pmu_linux_connect(struct pmu_linux *guest, struct pmu_error *error)
{
    struct pmu_device doorbell = {
        .base = PMU_AGENT_PORT, .size = sizeof(uint32_t), .context = guest, .write = ring};

    return pmu_chipset_add(pmu_pc_chipset(guest->pc), PMU_SPACE_PORTS, &doorbell, error);
}
