/* The gdb stub: watches the CPUs, and stops the machine at breakpoints, steps and Ctrl-C. */
#include "debug/debugger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/config.h"
#include "base/error.h"
#include "linux/debug.h"

enum { STEPS_BETWEEN_POLLS = 200000 };

static void forget_gdb(struct pmu_debugger *debugger)
{
    struct pmu_gdb_requests *requests = &debugger->requests;

    for (size_t i = 0; i < requests->breakpoint_count; i++)
        pmu_engine_remove_waypoint(debugger->machine->engine, requests->breakpoints[i]);
    for (unsigned number = 0; number < PMU_GDB_MAX_FILES; number++)
        pmu_gdb_close_file(debugger, number);
    memset(requests, 0, sizeof *requests);
    pmu_gdb_hang_up(&debugger->link);
}

static void remove_files(struct pmu_debugger *debugger)
{
    pmu_gdb_close(&debugger->link);
    debugger->link = (struct pmu_gdb_link){.listener = -1, .peer = -1};
    if (*debugger->symbol_file)
        unlink(debugger->symbol_file);
    *debugger->symbol_file = '\0';
}

/* Keeps the machine stopped while gdb talks. A gdb that has just connected needs no `announce`. */
static void hold(struct pmu_debugger *debugger, struct pmu_gdb_stop stop, bool announce)
{
    /* The thread may have ended, or be of another process. */
    if (pmu_gdb_steps(debugger, stop.thread) == UINT64_MAX)
        stop.thread = pmu_gdb_next_thread(debugger, 0);

    unsigned core = pmu_gdb_core_of(debugger, stop.thread);
    struct pmu_cpu *cpu = debugger->machine->cpus[core];
    debugger->stop = stop;
    debugger->selected = stop.thread;
    debugger->cores[core].stopped_thread = stop.thread;
    debugger->cores[core].stopped_step = pmu_cpu_steps(cpu);
    debugger->cores[core].stopped_pc = pmu_cpu_get(cpu, PMU_REG_PC);
    debugger->requests.stepping = debugger->requests.alone = false;
    if (announce)
        pmu_gdb_send_stop(debugger);

    enum pmu_gdb_outcome outcome = pmu_gdb_serve(debugger);
    if (outcome != PMU_GDB_RESUME)
        forget_gdb(debugger);
    if (outcome == PMU_GDB_KILL && debugger->config.kill) {
        remove_files(debugger);
        debugger->config.kill(debugger->config.context);
    }
}

static bool has_breakpoint(const struct pmu_debugger *debugger, uint64_t pc)
{
    for (size_t i = 0; i < debugger->requests.breakpoint_count; i++)
        if (debugger->requests.breakpoints[i] == pc)
            return true;
    return false;
}

static void read_pc(void *pc, struct pmu_cpu *cpu)
{
    *(uint64_t *)pc = pmu_cpu_get(cpu, PMU_REG_PC);
}

/* For the thread that gdb continued alone, whose turn may have ended just as it arrived. */
static struct pmu_gdb_stop find_stop_between_turns(struct pmu_debugger *debugger)
{
    unsigned thread = debugger->requests.stepper;
    uint64_t steps = pmu_gdb_steps(debugger, thread), pc = 0;

    if (steps == UINT64_MAX)
        debugger->requests.alone = false;
    if (steps == UINT64_MAX || steps == debugger->requests.stepped_from)
        return (struct pmu_gdb_stop){0};
    pmu_gdb_visit(debugger, thread, read_pc, &pc);
    return (struct pmu_gdb_stop){.signal = has_breakpoint(debugger, pc) ? PMU_GDB_SIGTRAP : 0,
                                 .thread = thread,
                                 .reason = "swbreak:;"};
}

static bool at_breakpoint(const struct pmu_debugger *debugger, unsigned core)
{
    struct pmu_cpu *cpu = debugger->machine->cpus[core];
    uint64_t pc = pmu_cpu_get(cpu, PMU_REG_PC);

    if (pc == debugger->cores[core].stopped_pc &&
        pmu_gdb_thread_on(debugger, core) == debugger->cores[core].stopped_thread &&
        pmu_cpu_steps(cpu) == debugger->cores[core].stopped_step)
        return false;
    return has_breakpoint(debugger, pc);
}

static struct pmu_gdb_watchpoint *changed_watchpoint(struct pmu_debugger *debugger, unsigned thread)
{
    for (size_t i = 0; i < debugger->requests.watchpoint_count; i++) {
        struct pmu_gdb_watchpoint *point = &debugger->requests.watchpoints[i];
        uint8_t bytes[PMU_GDB_MAX_WATCHED_BYTES];

        if (pmu_gdb_read(debugger, thread, point->va, bytes, point->size) == point->size &&
            memcmp(bytes, point->bytes, point->size) != 0) {
            memcpy(point->bytes, bytes, point->size);
            return point;
        }
    }
    return NULL;
}

/* `core` is running now. The stop may belong to another thread, whose turn has just ended. */
static struct pmu_gdb_stop find_stop(struct pmu_debugger *debugger, unsigned core)
{
    struct pmu_gdb_requests *requests = &debugger->requests;
    struct pmu_gdb_stop stop = {.signal = PMU_GDB_SIGTRAP,
                                .thread = pmu_gdb_thread_on(debugger, core)};
    bool moved =
        requests->stepping && pmu_gdb_steps(debugger, requests->stepper) != requests->stepped_from;

    if (requests->pending.signal && (!requests->alone || requests->pending.thread == stop.thread)) {
        stop = requests->pending;
        requests->pending.signal = 0;
        return stop;
    }
    if (requests->alone && !requests->stepping && stop.thread != requests->stepper)
        return find_stop_between_turns(debugger);
    if (moved)
        stop.thread = requests->stepper;
    else if ((requests->alone && requests->stepping) || !stop.thread)
        return (struct pmu_gdb_stop){0};

    const struct pmu_gdb_watchpoint *point = changed_watchpoint(debugger, stop.thread);
    if (point)
        snprintf(stop.reason, sizeof stop.reason, "watch:%" PRIx64 ";", point->va);
    else if (!moved && at_breakpoint(debugger, core))
        stpcpy(stop.reason, "swbreak:;");
    else if (!moved)
        stop.signal = 0;
    return stop;
}

static void poll_link(struct pmu_debugger *debugger, unsigned core)
{
    unsigned thread = pmu_gdb_thread_on(debugger, core);
    bool waits = debugger->awaits_gdb;

    debugger->awaits_gdb = false;
    if (debugger->link.peer >= 0) {
        if (pmu_gdb_interrupted(&debugger->link))
            hold(debugger, (struct pmu_gdb_stop){.signal = PMU_GDB_SIGINT, .thread = thread}, true);
    } else if (pmu_gdb_accept(&debugger->link, waits)) {
        hold(debugger, (struct pmu_gdb_stop){.signal = PMU_GDB_SIGTRAP, .thread = thread}, false);
    }
}

static uint64_t inspect(void *context, struct pmu_cpu *cpu)
{
    struct pmu_debugger *debugger = context;
    const struct pmu_gdb_requests *requests = &debugger->requests;
    unsigned core = pmu_machine_index(debugger->machine, cpu);
    uint64_t now = pmu_cpu_steps(cpu), *poll_step = &debugger->cores[core].poll_step;

    if (now >= *poll_step) {
        *poll_step = now + STEPS_BETWEEN_POLLS;
        poll_link(debugger, core);
    }
    for (struct pmu_gdb_stop stop; (stop = find_stop(debugger, core)).signal;)
        hold(debugger, stop, true);
    if (requests->watchpoint_count ||
        (requests->stepping && requests->stepper == pmu_gdb_thread_on(debugger, core)))
        return 1;
    return *poll_step - now;
}

static void on_notice(void *context, const struct pmu_notice *notice)
{
    struct pmu_debugger *debugger = context;

    if (pmu_gdb_stops_at(debugger, notice) && !debugger->requests.pending.signal)
        debugger->requests.pending = (struct pmu_gdb_stop){
            .signal = PMU_GDB_SIGTRAP,
            .thread = pmu_gdb_thread_on(debugger, pmu_core_index(notice->core)),
            .notice = *notice};
}

/* A packaged kernel has no symbol file, and only from a file does gdb learn the byte order. */
static void make_symbol_file(struct pmu_debugger *debugger)
{
    const struct pmu_target *target = &debugger->target;
    struct pmu_symbols *symbols = target->guest     ? pmu_linux_symbols(target->guest)
                                  : target->process ? NULL
                                                    : debugger->machine->symbols;
    char path[] = P_tmpdir "/pmuemu-symbols-XXXXXX";
    bool helps = symbols || (debugger->arch != PMU_ARCH_X86_64 && !target->process);
    int descriptor = helps ? mkostemp(path, O_CLOEXEC) : -1;

    if (descriptor < 0)
        return;
    if (pmu_gdb_write_symbols(debugger->arch, symbols, descriptor))
        stpcpy(debugger->symbol_file, path);
    else
        unlink(path);
    close(descriptor);
}

enum pmu_status pmu_debugger_new(const struct pmu_target *target,
                                 const struct pmu_debugger_config *config,
                                 struct pmu_debugger **debugger, struct pmu_error *error)
{
    struct pmu_machine *machine = pmu_package_machine(target->package);
    struct pmu_debugger_config own = PMU_DEBUGGER_CONFIG_INIT;
    enum pmu_status status =
        pmu_config_adopt(&own, config, false, "PMU_DEBUGGER_CONFIG_INIT", error);

    if (status)
        return status;
    if (!machine)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "this trace holds no code, so gdb would have nothing to stop");

    struct pmu_debugger *made = calloc(1, sizeof *made);
    if (!made)
        return pmu_fail_memory(error);
    made->config = own;
    made->target = *target;
    made->machine = machine;
    made->arch = pmu_profile_arch(machine->profile);
    made->awaits_gdb = true;
    made->watcher = (struct pmu_watcher){.context = made, .inspect = inspect};
    pmu_engine_watch(machine->engine, &made->watcher);
    make_symbol_file(made);

    status = pmu_gdb_listen(&made->link, &own, error);
    if (!status)
        status =
            pmu_package_listen(target->package, &(struct pmu_listener){made, on_notice}, error);
    if (status)
        pmu_debugger_free(made);
    else
        *debugger = made;
    return status;
}

const char *pmu_debugger_address(const struct pmu_debugger *debugger)
{
    return debugger->link.address;
}

const char *pmu_debugger_symbol_file(const struct pmu_debugger *debugger)
{
    return *debugger->symbol_file ? debugger->symbol_file : NULL;
}

static unsigned gdb_signal(int signal)
{
    enum { LAST_ALIKE = SIGTERM, UNKNOWN = 143 };
    static const uint8_t numbers[NSIG] = {
        [SIGBUS] = 10,    [SIGSYS] = 12,  [SIGXCPU] = 24, [SIGXFSZ] = 25,
        [SIGVTALRM] = 26, [SIGPROF] = 27, [SIGUSR1] = 30, [SIGUSR2] = 31,
    };

    if (signal < NSIG && numbers[signal])
        return numbers[signal];
    return signal <= LAST_ALIKE ? signal : UNKNOWN;
}

void pmu_debugger_finish(struct pmu_debugger *debugger, int wait_status)
{
    unsigned signal = WIFSIGNALED(wait_status) ? gdb_signal(WTERMSIG(wait_status)) : 0;
    char packet[8];

    if (debugger->link.peer >= 0 && signal && debugger->target.process) {
        debugger->config.kill = NULL; /* it is dead, and the caller has results to write */
        hold(debugger,
             (struct pmu_gdb_stop){.signal = signal, .thread = pmu_gdb_thread_on(debugger, 0)},
             true);
    }
    if (debugger->link.peer < 0)
        return;
    pmu_gdb_send(&debugger->link, packet,
                 snprintf(packet, sizeof packet, "%c%02x", signal ? 'X' : 'W',
                          signal ? signal : WEXITSTATUS(wait_status)));
    forget_gdb(debugger);
}

void pmu_debugger_free(struct pmu_debugger *debugger)
{
    if (!debugger)
        return;
    pmu_machine_core(debugger->machine, 0); /* the model's thread may be telling listeners */
    pmu_package_unlisten(debugger->target.package, debugger);
    pmu_engine_unwatch(debugger->machine->engine, &debugger->watcher);
    forget_gdb(debugger);
    remove_files(debugger);
    free(debugger);
}
