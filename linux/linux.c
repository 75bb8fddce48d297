/* The life of a guest: builds the PC, boots it, runs the command, and explains how that ended. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pmuemu/clock.h>

#include "base/config.h"
#include "base/error.h"
#include "linux/guest.h"
#include "machine/symbols.h"

enum { OOPS_GRACE_NS = 1000000000 };

/* Host seconds for a killed command to die, and then for its files to come back. */
static const double kill_grace = 3, return_grace = 30;

static void take_console(void *context, uint8_t byte)
{
    struct pmu_linux *guest = context;

    pmu_kernel_log_put(&guest->log, byte);
    if (guest->log.ended)
        pmu_pc_pause(guest->pc);
}

static void show_progress(struct pmu_linux *guest)
{
    struct pmu_linux_listener *listener = &guest->config.listener;

    if (!listener->progress)
        return;
    if (guest->phase >= PMU_LINUX_RUNNING) {
        listener->progress(listener->context, NULL);
        listener->progress = NULL;
    } else if (guest->phase == PMU_LINUX_BOOTING) {
        listener->progress(listener->context, *guest->log.last ? guest->log.last : "booting");
    } else if (guest->action) {
        listener->progress(listener->context, guest->action->label ?: guest->action->path);
    }
}

/* False if the run is to end without waiting for the command. */
static bool pass_signal(struct pmu_linux *guest)
{
    int signal = atomic_exchange(&guest->signal, 0);
    char notification = signal;

    if (!signal)
        return true;
    if (guest->phase != PMU_LINUX_RUNNING || signal == SIGKILL)
        guest->wait_status = signal;
    if (guest->phase != PMU_LINUX_RUNNING)
        return false;
    if (signal == SIGKILL && !guest->killing) {
        guest->killing = true;
        guest->deadline = pmu_host_seconds() + kill_grace;
    }
    /* The agent may not have opened the port yet. */
    if (!pmu_pc_type(guest->pc, &notification, 1))
        atomic_store(&guest->signal, signal);
    return true;
}

static bool within_deadline(struct pmu_linux *guest)
{
    double grace = guest->phase == PMU_LINUX_RETURNING ? return_grace : 0;

    if (isinf(guest->deadline) || pmu_host_seconds() < guest->deadline + grace)
        return true;
    if (guest->killing)
        return false;
    guest->timed_out = true;
    pmu_linux_signal(guest, SIGKILL);
    return true;
}

/* After an oops the command may wait for ever on what the dead task held. */
static void check_for_hang(struct pmu_linux *guest)
{
    uint64_t now = pmu_pc_time_ns(guest->pc);

    if (guest->log.trouble < PMU_LOG_OOPSED || guest->streams.flags & PMU_RUN_TERMINAL)
        guest->healthy_at_ns = now;
    else if (now - guest->healthy_at_ns > OOPS_GRACE_NS && !guest->killing)
        pmu_linux_signal(guest, SIGKILL);
}

static bool poll_host(void *context, uint64_t idle_ns)
{
    struct pmu_linux *guest = context;

    show_progress(guest);
    if (guest->phase <= PMU_LINUX_RUNNING)
        check_for_hang(guest);
    if (!within_deadline(guest) || !pass_signal(guest)) {
        guest->abandoned = true;
        return false;
    }
    if (guest->phase == PMU_LINUX_RUNNING && pmu_pc_listening(guest->pc)) {
        char notification = pmu_streams_poll(&guest->streams, pmu_pc_time_ns(guest->pc), idle_ns);

        if (notification)
            pmu_pc_type(guest->pc, &notification, 1);
    }
    return true;
}

static enum pmu_status build_pc(struct pmu_linux *guest, struct pmu_error *error)
{
    struct pmu_pc_config config = PMU_PC_CONFIG_INIT;

    config.model = guest->config.model;
    config.memory = guest->config.memory;
    config.context = guest;
    config.console = take_console;
    config.poll = poll_host;
    pmu_pc_free(guest->pc);
    guest->pc = NULL;

    enum pmu_status status = pmu_pc_new(&config, &guest->pc, error);

    return status ? status : pmu_linux_connect(guest, error);
}

static enum pmu_status start_machine(struct pmu_linux *guest, struct pmu_error *error)
{
    enum pmu_status status;

    pmu_linux_key_machine(guest);
    if (!guest->config.no_cache) {
        if (!pmu_linux_restore(guest)) {
            guest->phase = PMU_LINUX_PREPARING;
            return PMU_OK;
        }
        if ((status = build_pc(guest, error)))
            return status;
    }
    status = pmu_linux_plan_boot(guest, error);
    return status ? status : pmu_linux_load(guest, error);
}

static enum pmu_status choose_system(struct pmu_linux *guest, struct pmu_error *error)
{
    struct pmu_linux_config *config = &guest->config;
    const struct pmu_profile *profile = config->model.profile;

    if (!(guest->arch = pmu_linux_arch(profile ? pmu_profile_arch(profile) : PMU_ARCH_X86_64)))
        return pmu_linux_arch_refuse(error);
    if (config->sysroot &&
        (!*config->sysroot || access(pmu_path("%s/.", config->sysroot).text, R_OK)))
        return pmu_path_fail(error, "read the sysroot", config->sysroot);
    guest->own_system = config->sysroot || pmu_linux_arch_is_foreign(guest->arch);
    if (guest->own_system)
        config->isolated = !config->sysroot;
    return pmu_linux_check_agent(guest->arch, error);
}

static enum pmu_status set_up(struct pmu_linux *guest, struct pmu_error *error)
{
    const struct pmu_linux_config *config = &guest->config;
    enum pmu_status status;

    guest->action_file = -1;
    if ((status = choose_system(guest, error)))
        return status;
    guest->deadline = config->timeout > 0 ? pmu_host_seconds() + config->timeout : INFINITY;
    guest->log.listener = &config->listener;
    guest->results.notifier =
        (struct pmu_notifier){config->listener.context, config->listener.notice};
    pmu_streams_init(&guest->streams, config, &guest->deadline, &guest->signal);
    if (!(guest->buffer = malloc(PMU_AGENT_MAX_BUFFER + 1)))
        return pmu_fail_memory(error);
    if ((status = build_pc(guest, error)) ||
        (status = pmu_kernel_find_for(guest->arch->arch, config->kernel, &guest->kernel, error)) ||
        (status = pmu_linux_plan_system(guest, error)) || (status = start_machine(guest, error)) ||
        (status = pmu_linux_plan_job(guest, error)))
        return status;
    pmu_linux_name_addresses(guest);
    guest->next_action = guest->phase == PMU_LINUX_BOOTING ? guest->plan.actions : guest->first_job;
    return pmu_results_init(&guest->results, config->out, guest->results.notifier, error);
}

enum pmu_status pmu_linux_new(const struct pmu_linux_config *config, struct pmu_linux **guest,
                              struct pmu_error *error)
{
    struct pmu_linux_config own = PMU_LINUX_CONFIG_INIT;
    enum pmu_status status = pmu_config_adopt(&own, config, true, "PMU_LINUX_CONFIG_INIT", error);

    if (status)
        return status;
    if (!own.arguments || !own.arguments[0])
        return pmu_fail(error, PMU_ERR_INPUT, "the config names no command");
    if (!(*guest = calloc(1, sizeof **guest)))
        return pmu_fail_memory(error);
    (*guest)->config = own;
    status = set_up(*guest, error);
    if (status) {
        pmu_linux_free(*guest);
        *guest = NULL;
    }
    return status;
}

void pmu_linux_free(struct pmu_linux *guest)
{
    if (!guest)
        return;
    if (guest->action_file >= 0)
        close(guest->action_file);
    pmu_results_release(&guest->results);
    pmu_fuse_free(guest->fuse);
    pmu_view_free(guest->view);
    pmu_fuse_free(guest->boot_fuse);
    pmu_view_free(guest->boot_view);
    pmu_plan_release(&guest->cached);
    pmu_plan_release(&guest->overlay);
    pmu_plan_release(&guest->plan);
    pmu_pc_free(guest->pc);
    pmu_symbols_free(guest->symbols);
    free(guest->buffer);
    free(guest);
}

struct pmu_pc *pmu_linux_pc(struct pmu_linux *guest)
{
    return guest->pc;
}

void pmu_linux_signal(struct pmu_linux *guest, int signal)
{
    if (signal > 0 && signal < NSIG)
        atomic_store(&guest->signal, signal);
}

static enum pmu_status explain_stop(const struct pmu_linux *guest, const struct pmu_pc_result *stop,
                                    struct pmu_error *error)
{
    static const char *const verbs[] = {
        [PMU_PC_HALTED] = "halted",
        [PMU_PC_POWERED_OFF] = "powered off",
        [PMU_PC_EXITED] = "wrote to the exit port",
        [PMU_PC_RESET] = "rebooted",
    };
    const char *when = guest->phase == PMU_LINUX_BOOTING
                           ? "while it booted; --verbose shows its log"
                           : "before the command had ended";

    if (stop->end == PMU_PC_TRIPLE_FAULT)
        return pmu_fail(error, PMU_ERR_INPUT, "the guest took %s at 0x%" PRIx64 " %s",
                        guest->arch->arch == PMU_ARCH_X86_64 ? "a triple fault"
                                                             : "a fault in its vectors",
                        stop->address, when);
    return pmu_fail(error, PMU_ERR_INPUT, "the guest %s %s", verbs[stop->end], when);
}

static enum pmu_status fail_trouble(const struct pmu_linux *guest, struct pmu_error *error)
{
    static const char *const verbs[] = {
        [PMU_LOG_WARNED] = "raised a warning",
        [PMU_LOG_OOPSED] = "oopsed",
        [PMU_LOG_PANICKED] = "panicked",
    };

    return pmu_fail(error, PMU_ERR_INPUT, "the guest's kernel %s", verbs[guest->log.trouble]);
}

/* The boot and the moving of files need no model of the caches, and are much quicker without. */
static enum pmu_status run_pc(struct pmu_linux *guest, struct pmu_pc_result *stop,
                              struct pmu_error *error)
{
    enum pmu_status status;
    bool measured;

    do {
        measured = guest->measured;
        pmu_pc_fast_forward(guest->pc, !measured);
        status = pmu_pc_run(guest->pc, stop, error);
    } while (!status && stop->end == PMU_PC_PAUSED && guest->measured != measured &&
             !guest->status && !guest->abandoned);
    pmu_pc_fast_forward(guest->pc, false);
    return status;
}

/* Runs until the boot is over, the job is done, or something else ends it. */
static enum pmu_status advance(struct pmu_linux *guest, struct pmu_error *error)
{
    struct pmu_pc_result stop;
    enum pmu_status status = run_pc(guest, &stop, error);

    if (status)
        return status;
    if (guest->phase == PMU_LINUX_BOOTED)
        return PMU_OK;

    bool booting = guest->phase == PMU_LINUX_BOOTING;

    if (guest->status)
        status = pmu_fail(error, guest->status, "%s", guest->error.message);
    else if (guest->log.trouble)
        status = fail_trouble(guest, error);
    else if (guest->timed_out)
        status = pmu_fail(error, PMU_ERR_LIMIT, "timed out after %g seconds%s",
                          guest->config.timeout, booting ? ", while Linux booted" : "");
    else if (stop.end != PMU_PC_PAUSED)
        status = explain_stop(guest, &stop, error);
    guest->phase = PMU_LINUX_DONE;
    show_progress(guest);
    return status;
}

enum pmu_status pmu_linux_boot(struct pmu_linux *guest, struct pmu_error *error)
{
    const struct pmu_linux_listener *listener = &guest->config.listener;
    struct pmu_error cause;

    if (guest->phase != PMU_LINUX_BOOTING)
        return PMU_OK;

    enum pmu_status status = advance(guest, error);

    if (guest->phase != PMU_LINUX_BOOTED)
        return status;
    guest->phase = PMU_LINUX_PREPARING;
    if (!guest->config.no_cache && pmu_linux_save(guest, &cause) && listener->notice) {
        pmu_error_prefix(&cause, "the next run will boot again");
        listener->notice(listener->context, cause.message);
    }
    return PMU_OK;
}

/* Reports deaths by an illegal instruction or lack of memory, of which only the log tells. */
static void explain_deaths(const struct pmu_linux *guest)
{
    const struct pmu_kernel_log *log = &guest->log;
    bool illegal = WIFSIGNALED(guest->wait_status) && WTERMSIG(guest->wait_status) == SIGILL;
    const struct pmu_profile *profile =
        guest->config.model.profile ?: pmu_profile_default(PMU_ARCH_X86_64);

    if (*log->illegal || illegal)
        PMU_LINUX_NOTIFY(guest,
                         "%s died of an illegal instruction: it may have been built for "
                         "features that the emulated %s lacks, as with -march=native",
                         *log->illegal ? log->illegal : "the command", pmu_profile_name(profile));
    if (log->out_of_memory)
        PMU_LINUX_NOTIFY(guest,
                         "the guest ran out of its %" PRIu64 " MiB of memory%s%s: "
                         "raise --memory",
                         guest->config.memory >> 20, *log->oom_victim ? " and killed " : "",
                         log->oom_victim);
}

/* However the command has ended, its files come back. */
static enum pmu_status run_command(struct pmu_linux *guest, struct pmu_error *error)
{
    enum pmu_status status = advance(guest, error);
    struct pmu_error later;
    enum pmu_status returned = pmu_linux_hand_back(guest, status ? &later : error);

    if (status && returned)
        PMU_LINUX_NOTIFY(guest, "%s", later.message);
    return status ? status : returned;
}

enum pmu_status pmu_linux_run(struct pmu_linux *guest, int *wait_status, struct pmu_error *error)
{
    enum pmu_status status = pmu_linux_boot(guest, error);

    if (!status && guest->phase == PMU_LINUX_PREPARING)
        status = run_command(guest, error);
    explain_deaths(guest);
    if (!status && WIFEXITED(guest->wait_status) && WEXITSTATUS(guest->wait_status))
        pmu_linux_suggest_causes(guest);
    *wait_status = guest->wait_status;
    return status;
}
