/* pmuemu linux: runs a command in a Linux guest. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include <pmuemu/linux.h>
#include <pmuemu/text.h>

#include "cli/command.h"
#include "cli/environment.h"
#include "cli/progress.h"
#include "cli/terminal.h"

struct settings {
    const char *kernel, *sysroot, *out;
    struct option_list paths, writable, modules, append, environment;
    uint64_t cores, memory;
    double timeout;
    bool isolated, no_cache, verbose, from_boot;
};

struct session {
    const struct settings *settings;
    struct progress progress;
};

/* Global because a signal handler needs them. */
static struct pmu_linux *volatile signalled_guest;
static volatile sig_atomic_t impatient;

/* The first is the command's to handle, as it would be on the host. The next one kills it. */
static void on_signal(int number)
{
    if (signalled_guest)
        pmu_linux_signal(signalled_guest, impatient ? SIGKILL : number);
    impatient = true;
}

static void catch_signals(void)
{
    static const int passed_on[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

    for (size_t i = 0; i < sizeof passed_on / sizeof *passed_on; i++) {
        struct sigaction before;

        if (!sigaction(passed_on[i], NULL, &before) && before.sa_handler != SIG_IGN)
            sigaction(passed_on[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Ctrl-C is now the guest's, and the key that still raises SIGINT here ends the command. */
static void take_keyboard(void *context)
{
    (void)context;
    if (terminal_take())
        impatient = true;
    catch_signals();
}

static void print_log(void *context, const char *line, bool trouble)
{
    struct session *session = context;

    if (trouble || session->settings->verbose) {
        progress_clear(&session->progress);
        fprintf(stderr, "%s\n", line);
    }
}

static void print_notice(void *context, const char *message)
{
    progress_clear(&((struct session *)context)->progress);
    command_warn("%s", message);
}

static void print_progress(void *context, const char *stage)
{
    struct session *session = context;

    if (stage)
        progress_show(&session->progress, "%s", stage);
    else
        progress_clear(&session->progress);
}

static enum pmu_status run_attached(struct pmu_linux *guest, struct model_run *run,
                                    int *wait_status, struct pmu_error *error)
{
    struct model_target target = {.package = pmu_pc_package(pmu_linux_pc(guest)),
                                  .machine.guest = guest};
    enum pmu_status status = model_attach(run, &target, error);

    if (!status)
        status = pmu_linux_run(guest, wait_status, error);
    run->wait_status = status ? W_EXITCODE(EXIT_OWN_FAILURE, 0) : *wait_status;

    enum pmu_status finished = model_finish(run, status ? NULL : error);

    return status ? status : finished;
}

static enum pmu_status run_guest(const struct pmu_linux_config *config, struct model_run *run,
                                 bool from_boot, int *wait_status, struct pmu_error *error)
{
    struct pmu_linux *guest;
    enum pmu_status status = pmu_linux_new(config, &guest, error);

    if (status)
        return status;
    signalled_guest = guest;
    catch_signals();
    if (!from_boot)
        status = pmu_linux_boot(guest, error);
    if (!status)
        status = run_attached(guest, run, wait_status, error);
    signalled_guest = NULL;
    pmu_linux_free(guest);
    return status;
}

/* Null if out of memory. */
static char *join(const struct option_list *words)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);

    if (!stream)
        return NULL;
    for (size_t i = 0; i < words->count; i++)
        fprintf(stream, "%s%s", i ? " " : "", words->items[i]);
    fclose(stream);
    return text;
}

static struct pmu_linux_config configure(const struct invocation *call, const struct model_run *run,
                                         struct session *session)
{
    const struct settings *settings = call->settings;
    struct pmu_linux_config config = PMU_LINUX_CONFIG_INIT;

    config.model = run->config;
    config.model.cores = settings->cores < UINT_MAX ? settings->cores : UINT_MAX;
    config.memory = settings->memory ? settings->memory : config.memory;
    config.kernel = settings->kernel;
    config.no_cache = settings->no_cache || settings->from_boot;
    config.arguments = (const char *const *)call->operands;
    config.paths = settings->paths.items;
    config.writable = settings->writable.items;
    config.isolated = settings->isolated;
    config.sysroot = settings->sysroot;
    config.modules = settings->modules.items;
    config.out = settings->out;
    config.timeout = settings->timeout;
    config.listener = (struct pmu_linux_listener){session, print_log, print_notice, print_progress,
                                                  take_keyboard};
    for (int fd = 0; fd < 3; fd++)
        config.stdio[fd] = fcntl(fd, F_GETFD) < 0 ? -1 : fd;
    return config;
}

static int linux_main(struct invocation *call)
{
    const struct settings *settings = call->settings;
    struct session session = {settings, progress_start()};
    struct model_run run;
    struct pmu_error error = {"out of memory"};
    int wait_status = 0;

    if (model_configure(&run, &call->model, &error))
        return command_fail(call, "%s", error.message);

    struct pmu_linux_config config = configure(call, &run, &session);
    const char **environment = environment_of_kind(ENVIRONMENT_USUAL, &settings->environment);
    char *append = join(&settings->append);

    config.environment = environment;
    config.append = append;

    bool failed = !environment || !append ||
                  run_guest(&config, &run, settings->from_boot, &wait_status, &error);

    free(append);
    free(environment);
    progress_clear(&session.progress);
    if (failed)
        return command_fail(call, "%s", error.message);
    if (WIFSIGNALED(wait_status))
        return EXIT_SIGNALLED + WTERMSIG(wait_status);
    return run.failed && !WEXITSTATUS(wait_status) ? EXIT_MISMATCH : WEXITSTATUS(wait_status);
}

/* No machine has just a few bytes, so a small bare number is in MiB, as for QEMU. */
static enum pmu_status set_memory(void *field, const char *text, struct pmu_error *error)
{
    uint64_t *bytes = field;
    enum pmu_status status = option_size(field, text, error);

    if (!status && !*bytes)
        return option_refuse(error, "it cannot be 0");
    if (!status && *bytes < PMU_PC_MIN_MEMORY && !text[strspn(text, "0123456789")])
        *bytes <<= 20;
    return status;
}

#define FIELD(name) offsetof(struct settings, name)

static const struct option_row options[] = {
    {"kernel", 0, "KERNEL",
     "an image, a build tree, a .deb, or a version from 'pmuemu kernels' (default: the "
     "newest of those)",
     option_text, FIELD(kernel)},
    {"rw", 0, "DIR",
     "let the command write to this folder of the host's, and give it the host's date",
     option_append, FIELD(writable)},
    {"isolated", 0, NULL,
     "of the host's files, show only busybox, perf, the command and each --add path", option_flag,
     FIELD(isolated)},
    {"sysroot", 0, "DIR", "make DIR the guest's root, in place of the host's", option_text,
     FIELD(sysroot)},
    {"add", 0, "PATH",
     "bring a file or folder into an isolated or arm64 guest, or a sysroot, at the same path",
     option_append, FIELD(paths)},
    {"module", 0, "MODULE", "load a module, by name or file; parameters follow it after a space",
     option_append, FIELD(modules)},
    {"out", 0, "DIR",
     "where the files that the command makes or changes go (default: a new folder)", option_text,
     FIELD(out)},
    {"append", 0, "ARGS", "more kernel arguments", option_append, FIELD(append)},
    {"env", 0, "NAME[=VALUE]", ENVIRONMENT_HELP, option_append, FIELD(environment)},
    {"smp", 0, "N", "cores, up to 8 (default: 1)", option_positive, FIELD(cores)},
    {"memory", 0, "SIZE", "guest RAM, such as 512M or 4G (default: 1G)", set_memory, FIELD(memory)},
    {"timeout", 0, "TIME", "fail after this much host time, such as 30 or 10m", option_seconds,
     FIELD(timeout)},
    {"verbose", 'v', NULL, "show the kernel's log on stderr", option_flag, FIELD(verbose)},
    {"no-cache", 0, NULL, "boot cold, and save no snapshot", option_flag, FIELD(no_cache)},
    {"from-boot", 0, NULL, "boot cold, with checks, logs and the debugger on from the start",
     option_flag, FIELD(from_boot)},
    {0},
};

const struct command linux_command = {
    .name = "linux",
    .operands = "-- COMMAND [ARGUMENT]...",
    .summary = "boot Linux on the model and run a command in it",
    .description =
        "Boots Linux on the model and runs COMMAND in it, as root, in the current folder. The "
        "guest sees the host's files and tools, but changes them only below --rw: what else it "
        "writes comes back in a folder of its own. Stdin, stdout, stderr and the exit status pass "
        "through. An arm64 guest has only busybox, perf, the programs that the command line names, "
        "and what --add and --sysroot give it.\n"
        "A kernel panic, oops or warning is shown and fails the run. The booted machine is cached, "
        "so only the first run waits for the boot. In an interactive command, " TERMINAL_QUIT_KEY
        " ends the run.",
    .examples = "pmuemu linux -- perf stat ls\n"
                "pmuemu linux --cpu broadwell --out results -- perf record -b ./prog\n"
                "pmuemu linux --cpu cortex-a76 -- perf stat ./prog.arm64\n"
                "pmuemu linux --rw . -- make check\n"
                "pmuemu linux --kernel ~/linux --module ./driver.ko -- sh",
    .options = options,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.cores = 1},
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .runs_code = true,
    .wraps_guest = true,
    .main = linux_main,
};
