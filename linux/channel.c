/* Serves the agent's calls. Any program in the guest could make them, so none is trusted. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/error.h"
#include "linux/guest.h"

_Static_assert((int)PMU_AGENT_MAX_DEPTH == PMU_RESULTS_MAX_DEPTH,
               "the agent stops where the host would");

static bool is_mapped(struct pmu_pc *pc, uint64_t start, uint64_t size)
{
    char byte;

    for (uint64_t at = 0; at < size; at += PMU_AGENT_PAGE - (start + at) % PMU_AGENT_PAGE) {
        if (!pmu_pc_copy_virtual(pc, start + at, &byte, 1, false))
            return false;
    }
    return true;
}

static void close_action_file(struct pmu_linux *guest)
{
    if (guest->action_file >= 0)
        close(guest->action_file);
    guest->action_file = -1;
}

static enum pmu_status give_action(struct pmu_linux *guest)
{
    const struct pmu_action *action = guest->action = guest->next_action;
    struct pmu_agent_action *given = (struct pmu_agent_action *)guest->buffer;

    close_action_file(guest);
    guest->next_action = action->next;
    guest->log.last[0] = '\0';
    memset(given, 0, sizeof *given);
    given->kind = action->kind;
    given->mode = action->mode;
    given->size = action->size;
    given->time = action->time;
    given->argument_count = action->argument_count;
    snprintf(given->path, sizeof given->path, "%s", action->path);
    guest->measured = guest->phase != PMU_LINUX_BOOTING &&
                      (action->kind == PMU_ACTION_MODULE || action->kind == PMU_ACTION_RUN);
    if (action->kind == PMU_ACTION_RUN)
        guest->phase = PMU_LINUX_RUNNING;

    const char *source = action->source ?: action->path;

    if (action->kind == PMU_ACTION_FILE &&
        (guest->action_file = open(source, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        return pmu_path_fail(&guest->error, "read", source);
    return PMU_OK;
}

static enum pmu_status give_payload(struct pmu_linux *guest, uint64_t offset, size_t size)
{
    const struct pmu_action *action = guest->action;

    if (!action || offset > action->size || size > action->size - offset)
        return PMU_OK;
    if (action->payload)
        memcpy(guest->buffer, action->payload + offset, size);
    else if (pread(guest->action_file, guest->buffer, size, offset) != (ssize_t)size)
        return pmu_fail(&guest->error, PMU_ERR_SYSTEM, "%s shrank or failed while it was read",
                        action->path);
    return PMU_OK;
}

static enum pmu_status report_failure(struct pmu_linux *guest, int cause)
{
    const struct pmu_action *action = guest->action;
    const char *said = guest->log.last;

    if (action && action->kind == PMU_ACTION_MODULE)
        return pmu_fail(&guest->error, PMU_ERR_INPUT, "Linux %s refused %s: %s%s%s",
                        guest->kernel.release, action->label, strerror(cause),
                        *said ? "\nIts last message: " : "", said);
    if (action && action->kind == PMU_ACTION_MOUNT && !strcmp(guest->buffer, PMU_AGENT_FUSE_DEVICE))
        return pmu_fail(&guest->error, PMU_ERR_UNSUPPORTED,
                        "Linux %s has no FUSE, which shows it the host's files: build it with "
                        "CONFIG_FUSE_FS=y, or =m with its modules at hand, or %s",
                        guest->kernel.release,
                        guest->config.sysroot ? "leave out --sysroot" : "use --isolated");
    return pmu_fail(&guest->error, PMU_ERR_SYSTEM, "in the guest, %s failed%s%s: %s", guest->buffer,
                    action ? " for " : "", action ? action->path : "", strerror(cause));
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
        pmu_view_set_time(guest->view, (struct timespec){date_ns / PMU_AGENT_SECOND_NS,
                                                         date_ns % PMU_AGENT_SECOND_NS});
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
    case PMU_CALL_ACTION:
        return guest->next_action ? give_action(guest) : PMU_OK;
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

static void on_doorbell(void *context, uint64_t offset, unsigned width, uint64_t address)
{
    struct pmu_linux *guest = context;
    struct pmu_agent_request request;
    bool was_measured = guest->measured;

    if (offset || width != sizeof(uint32_t) || guest->status ||
        pmu_pc_copy_virtual(guest->pc, address, &request, sizeof request, false) !=
            sizeof request ||
        request.size > PMU_AGENT_MAX_BUFFER || !is_mapped(guest->pc, request.buffer, request.size))
        return;
    if (guest->phase == PMU_LINUX_BOOTING && request.call == PMU_CALL_ACTION &&
        guest->next_action == guest->first_job) {
        close_action_file(guest);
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
    struct pmu_device doorbell = {.base = guest->arch->doorbell,
                                  .size = sizeof(uint32_t),
                                  .context = guest,
                                  .write = on_doorbell};

    return pmu_pc_add_device(guest->pc, &doorbell, error);
}
