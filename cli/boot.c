/* pmuemu boot: runs an image on the PC or the arm64 board, with its serial port on stdio. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pmuemu/clock.h>
#include <pmuemu/pc.h>

#include "cli/command.h"
#include "cli/terminal.h"

enum { NS_PER_MS = 1000000, LONGEST_WAIT_MS = 100 };

struct boot_settings {
    const char *initrd, *append;
    uint64_t cores, memory;
    double timeout;
};

static const struct option_row boot_options[] = {
    {"initrd", 0, "FILE", "Linux's initial RAM disk, or a file for a bare-metal image", option_text,
     offsetof(struct boot_settings, initrd)},
    {"append", 0, "ARGS", "add these words to the command line", option_text,
     offsetof(struct boot_settings, append)},
    {"smp", 0, "N", "cores, up to 8 (default: 1)", option_positive,
     offsetof(struct boot_settings, cores)},
    {"memory", 0, "SIZE", "guest RAM, such as 512M or 4G (default: 1G)", option_size,
     offsetof(struct boot_settings, memory)},
    {"timeout", 0, "TIME", "fail after this much host time, such as 30 or 10m", option_seconds,
     offsetof(struct boot_settings, timeout)},
    {0},
};

static const char panic_mark[] = "Kernel panic - not syncing";

struct console {
    struct pmu_pc *pc;
    double timeout, started;
    bool interactive, input_ended;
    size_t pending, panic_matched;
    char input[256];
};

static bool panicked(const struct console *console)
{
    return !panic_mark[console->panic_matched];
}

static void print(void *context, uint8_t byte)
{
    struct console *console = context;

    putchar(byte);
    if (!panicked(console))
        console->panic_matched = (char)byte == panic_mark[console->panic_matched]
                                     ? console->panic_matched + 1
                                     : (char)byte == panic_mark[0];
}

static void read_input(struct console *console, int wait_ms)
{
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, wait_ms) <= 0)
        return;

    ssize_t size = read(STDIN_FILENO, console->input, sizeof console->input);

    console->input_ended = size <= 0;
    console->pending = size > 0 ? size : 0;
}

/* Someone at a keyboard expects an idle guest's time to pass as their own does. */
static int wait_ms(const struct console *console, uint64_t idle_ns)
{
    if (!console->interactive && idle_ns != UINT64_MAX)
        return 0;
    return idle_ns / NS_PER_MS < LONGEST_WAIT_MS ? (int)(idle_ns / NS_PER_MS) : LONGEST_WAIT_MS;
}

static bool awaits_input(const struct console *console)
{
    return !console->input_ended && !console->pending && pmu_pc_listening(console->pc);
}

static bool timed_out(const struct console *console)
{
    return console->timeout > 0 && pmu_host_seconds() - console->started >= console->timeout;
}

static bool serve(void *context, uint64_t idle_ns)
{
    struct console *console = context;

    fflush(stdout);
    if (awaits_input(console))
        read_input(console, wait_ms(console, idle_ns));

    size_t taken = pmu_pc_type(console->pc, console->input, console->pending);

    console->pending -= taken;
    memmove(console->input, console->input + taken, console->pending);
    return !timed_out(console);
}

static int report(const struct console *console, const struct pmu_pc_result *result)
{
    if (result->end == PMU_PC_EXITED)
        return result->status && !(result->status & UINT8_MAX) ? UINT8_MAX
                                                               : (uint8_t)result->status;
    if (result->end == PMU_PC_POWERED_OFF || (result->end == PMU_PC_RESET && !panicked(console)))
        return EXIT_SUCCESS;
    if (panicked(console))
        command_warn("the guest's kernel panicked");
    else if (result->end == PMU_PC_PAUSED)
        command_warn("the guest was still running after %g s, at %s", console->timeout,
                     result->place);
    else if (result->end == PMU_PC_HALTED)
        command_warn("core %u halted, with nothing left to wake any core, at %s", result->core,
                     result->place);
    else if (pmu_pc_chipset(console->pc))
        command_warn("core %u shut down after a triple fault at %s", result->core, result->place);
    else
        command_warn("core %u took an exception (ESR_EL1 %#x) at %s, and VBAR_EL1 leads to no "
                     "vector that can run",
                     result->core, result->status, result->place);
    return EXIT_MISMATCH;
}

static int run(struct invocation *call, struct model_run *model, struct console *console)
{
    struct pmu_pc_result result;
    struct pmu_error error;
    enum pmu_status status;

    if (model_attach(model,
                     &(struct model_target){.package = pmu_pc_package(console->pc),
                                            .machine.pc = console->pc},
                     &error))
        return command_fail(call, "%s", error.message);
    console->interactive = terminal_take();
    console->input_ended = !console->interactive && isatty(STDIN_FILENO);
    if (console->interactive)
        command_warn(TERMINAL_QUIT_KEY " quits");
    do
        status = pmu_pc_run(console->pc, &result, &error);
    while (!status && result.end == PMU_PC_HALTED && awaits_input(console));
    fflush(stdout);

    int code = status ? command_fail(call, "%s", error.message) : report(console, &result);

    model->wait_status = W_EXITCODE(code, 0);
    if (model_finish(model, &error))
        return command_fail(call, "%s", error.message);
    return !code && model->failed ? EXIT_MISMATCH : code;
}

static int boot_main(struct invocation *call)
{
    const struct boot_settings *settings = call->settings;
    struct console console = {.timeout = settings->timeout, .started = pmu_host_seconds()};
    struct pmu_pc_config config = PMU_PC_CONFIG_INIT;
    struct model_run model;
    struct pmu_error error;
    int code;

    if (model_configure(&model, &call->model, &error))
        return command_fail(call, "%s", error.message);
    config.model = model.config;
    config.model.cores = settings->cores < UINT_MAX ? settings->cores : UINT_MAX;
    config.memory = settings->memory;
    config.context = &console;
    config.console = print;
    config.poll = serve;
    if (pmu_pc_new(&config, &console.pc, &error) ||
        pmu_pc_load_files(console.pc, call->operands[0], settings->initrd, settings->append,
                          &error))
        code = command_fail(call, "%s", error.message);
    else
        code = run(call, &model, &console);
    pmu_pc_free(console.pc);
    return code;
}

const struct command boot_command = {
    .name = "boot",
    .operands = "IMAGE",
    .summary = "run a bare-metal image or a kernel, with its serial console on stdio",
    .description =
        "Boots IMAGE on the model, with its serial console on stdio. On x86 it is a "
        "Multiboot 1 image, such as a bare-metal test suite, or a bzImage or vmlinux "
        "with your own --initrd. With --cpu cortex-a76 it is an Image, an ELF file or a "
        "headerless binary, and the board is laid out as QEMU's virt. To run a command "
        "under Linux, 'pmuemu linux' is easier.\n"
        "The exit status is the value that an x86 guest writes to port 0xF4, or 0 if the "
        "guest powers off or reboots. It is 1 after a panic, a fault that the guest "
        "cannot handle, a halt that nothing can end, or the timeout. On a "
        "terminal, " TERMINAL_QUIT_KEY " quits.",
    .examples = "pmuemu boot --cpu broadwell x86/pmu.flat\n"
                "pmuemu boot --cpu cortex-a76 --append pmu-sw-incr arm/pmu.flat\n"
                "pmuemu boot --smp 4 --initrd initrd.cpio --append rdinit=/bin/sh bzImage",
    .options = boot_options,
    .settings_size = sizeof(struct boot_settings),
    .defaults = &(const struct boot_settings){.cores = 1, .memory = PMU_PC_DEFAULT_MEMORY},
    .min_operands = 1,
    .max_operands = 1,
    .runs_code = true,
    .main = boot_main,
};
