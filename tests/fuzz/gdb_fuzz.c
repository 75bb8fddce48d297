/* The gdb stub. The first byte chooses a machine, and the rest is what gdb writes to the socket. */
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include <pmuemu/process.h>
#include <pmuemu/scenario.h>

#include "debug/debugger.h"
#include "machine/bare/bare.h"
#include "tests/fuzz/scratch.h"

enum { MOST_INPUT = 1 << 15 };

static const char *const bare_parts[] = {"broadwell", "cortex-a76", "mpc885", "ultrasparc-iv+"};
enum { PC = PMU_COUNT(bare_parts), PROCESS, MACHINES };

static void *read_replies(void *peer)
{
    char replies[4096];

    while (read(*(int *)peer, replies, sizeof replies) > 0)
        continue;
    return NULL;
}

static void run(const struct pmu_target *target, struct pmu_debugger *debugger)
{
    struct pmu_error error;

    if (target->scenario) {
        pmu_bare_run((struct pmu_bare *)debugger->machine,
                     &(struct pmu_bare_run){.start = FUZZ_CODE, .steps = FUZZ_STEPS},
                     &(struct pmu_bare_result){0}, &error);
    } else if (target->pc) {
        pmu_pc_run(target->pc, &(struct pmu_pc_result){0}, &error);
    } else {
        /* Code that gdb wrote could make system calls. So this is the stop at a process's death. */
        fuzz_require(pmu_gdb_accept(&debugger->link, true));
    }
    pmu_debugger_finish(debugger, SIGSEGV);
}

static void debug(const struct pmu_target *target, const uint8_t *bytes, size_t size)
{
    struct pmu_debugger_config config = PMU_DEBUGGER_CONFIG_INIT;
    struct sockaddr_un address = {AF_UNIX, "out/socket"};
    struct pmu_debugger *debugger;
    int peer = socket(AF_UNIX, SOCK_STREAM, 0);
    pthread_t reader = 0;

    config.socket = address.sun_path;
    fuzz_require(!pmu_debugger_new(target, &config, &debugger, NULL) &&
                 !connect(peer, (struct sockaddr *)&address, sizeof address) &&
                 write(peer, bytes, size) == (ssize_t)size && !shutdown(peer, SHUT_WR) &&
                 !pthread_create(&reader, NULL, read_replies, &peer));
    run(target, debugger);
    pmu_debugger_free(debugger);
    pthread_join(reader, NULL);
    close(peer);
}

static void debug_bare(const char *part, const uint8_t *bytes, size_t size)
{
    struct pmu_scenario_options options = PMU_SCENARIO_OPTIONS_INIT;
    struct pmu_config model = fuzz_config();
    struct pmu_target target = {0};

    fuzz_require(!pmu_profile_find(part, &options.profile, NULL));
    if (pmu_profile_arch(options.profile) != PMU_ARCH_X86_64)
        model = PMU_CONFIG_INIT;
    fuzz_require(!pmu_scenario_new(&options, &target.scenario, NULL) &&
                 !pmu_scenario_start(target.scenario, &model, &target.package, NULL));
    debug(&target, bytes, size);
    pmu_scenario_free(target.scenario);
}

static void debug_pc(const uint8_t *bytes, size_t size)
{
    static const uint8_t hlt = 0xf4;
    struct pmu_pc *pc = fuzz_pc(2, &hlt, sizeof hlt);

    debug(&(struct pmu_target){.package = pmu_pc_package(pc), .pc = pc}, bytes, size);
    pmu_pc_free(pc);
}

static void debug_process(const uint8_t *bytes, size_t size)
{
    struct pmu_process_config config = PMU_PROCESS_CONFIG_INIT;
    struct pmu_config model = fuzz_config();
    struct pmu_process *process;

    config.model = &model;
    config.arguments = (const char *[]){"/bin/true", NULL};
    config.memory_limit = 64 << 20;
    fuzz_require(!pmu_process_new(&config, &process, NULL) && !pmu_process_start(process, NULL));
    debug(&(struct pmu_target){.package = pmu_process_package(process), .process = process}, bytes,
          size);
    pmu_process_free(process);
}

/* The stub opens any file for gdb. Here it may have only the current folder's, and its own /proc.
 */
static bool names_other_files(const uint8_t *bytes, size_t size)
{
    static const char packet[] = "vFile:open:", proc[] = "2f70726f632f";
    static char text[MOST_INPUT + 1];

    memcpy(text, bytes, size);
    text[size] = '\0';
    for (char *at = text; (at = memmem(at, text + size - at, packet, strlen(packet)));) {
        at += strlen(packet);
        if (strncmp(at, proc, strlen(proc)) == 0)
            continue;
        for (char byte; pmu_gdb_get_hex(at, &byte, 1); at += 2)
            if (byte == '/')
                return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size || size > MOST_INPUT || *bytes >= MACHINES || names_other_files(bytes, size))
        return 0;
    fuzz_enter_scratch();
    if (*bytes == PC)
        debug_pc(bytes + 1, size - 1);
    else if (*bytes == PROCESS)
        debug_process(bytes + 1, size - 1);
    else
        debug_bare(bare_parts[*bytes], bytes + 1, size - 1);
    fuzz_leave_scratch();
    return 0;
}
