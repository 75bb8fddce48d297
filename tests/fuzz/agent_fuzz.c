/*
 * The agent's protocol. The input is the guest's memory from REQUESTS on, and starts with the
 * requests. A few instructions stand in for Linux and the agent, and ring the doorbell for each.
 * The same bytes are then the kernel's log.
 */
#include <math.h>

#include "linux/guest.h"
#include "tests/fuzz/scratch.h"

enum { REQUESTS = 0x200000 };

static const uint8_t agent[] = {
    0xb8, 0x00, 0x00, 0x20, 0x00, /*    mov $REQUESTS, %eax */
    0xa3, 0x00, 0x00, 0x00, 0xfe, /* 1: mov %eax, PMU_PC_FREE_MEMORY */
    0x83, 0xc0, 0x28,             /*    add $sizeof(struct pmu_agent_request), %eax */
    0x3d, 0xc0, 0x03, 0x20, 0x00, /*    cmp $REQUESTS + 24 of those, %eax */
    0x72, 0xf1,                   /*    jb 1b */
    0xf4,                         /*    hlt */
};

static struct pmu_action *add(struct pmu_linux *guest, enum pmu_action_kind kind,
                              const char *payload)
{
    struct pmu_action *action =
        pmu_plan_add(&guest->plan, kind, "secret", payload, payload ? strlen(payload) : 0);

    fuzz_require(action);
    return action;
}

/* As pmu_linux_new() leaves one, with a short plan. */
static struct pmu_linux *new_guest(int input)
{
    static const char *const arguments[] = {"true", NULL};
    struct pmu_linux *guest = calloc(1, sizeof *guest);
    int sink = fileno(fuzz_sink());

    fuzz_require(guest);
    guest->config = (struct pmu_linux_config){.arguments = arguments,
                                              .environment = arguments + 1,
                                              .no_cache = true,
                                              .stdio = {input, sink, sink}};
    guest->arch = pmu_linux_archs;
    guest->action_file = -1;
    guest->deadline = INFINITY;
    guest->log.listener = &guest->config.listener;
    guest->boot_fuse = fuzz_fuse(guest->boot_view = fuzz_view());
    guest->fuse = fuzz_fuse(guest->view = fuzz_view());
    guest->start = pmu_view_node(guest->view, FUZZ_TREE);
    guest->pc = fuzz_pc(1, agent, sizeof agent);
    pmu_streams_init(&guest->streams, &guest->config, &guest->deadline, &guest->signal);

    guest->next_action = add(guest, PMU_ACTION_FILE, NULL);
    guest->next_action->size = strlen("text\n");
    add(guest, PMU_ACTION_MOUNT, NULL);
    guest->first_job = add(guest, PMU_ACTION_MODULE, "image");
    fuzz_require((guest->first_job->label = strdup("module")));
    add(guest, PMU_ACTION_RUN, "true");
    fuzz_require((guest->buffer = malloc(PMU_AGENT_MAX_BUFFER + 1)) &&
                 !pmu_linux_connect(guest, NULL) &&
                 !pmu_results_init(&guest->results, "out", guest->results.notifier, NULL));
    return guest;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_enter_scratch();

    int input = open("secret", O_RDONLY), wait_status;
    struct pmu_linux *guest = new_guest(input);
    struct pmu_error error;

    pmu_pc_copy_physical(guest->pc, REQUESTS, (void *)bytes, size, true);
    pmu_linux_run(guest, &wait_status, &error);
    for (size_t i = 0; i < size; i++)
        pmu_kernel_log_put(&guest->log, (char)bytes[i]);
    pmu_linux_free(guest);
    close(input);
    fuzz_leave_scratch();
    return 0;
}
