#include "machine/pc/pc.h"

#include <stdlib.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/config.h"
#include "base/error.h"

enum { MIB = 1 << 20 };

static uint64_t convert(const struct pmu_pc *pc, uint64_t ticks, uint64_t hz)
{
    return (unsigned __int128)ticks * hz / pmu_profile_base_hz(pc->machine.profile);
}

static void end_run(struct pmu_pc *pc, enum pmu_pc_end end, uint32_t status)
{
    pc->ending = true;
    pc->result = (struct pmu_pc_result){.end = end, .status = status};
    pmu_scheduler_yield(&pc->machine.scheduler);
}

static void on_line(void *context, unsigned core, enum pmu_cpu_line line, unsigned value)
{
    struct pmu_pc *pc = context;
    struct pmu_scheduler *scheduler = &pc->machine.scheduler;

    pmu_x86_drive_line(&pc->machine, core, line, value);
    if (line == PMU_LINE_INIT && core == 0) /* back to the firmware */
        end_run(pc, PMU_PC_RESET, 0);
    else if (line == PMU_LINE_INIT)
        pmu_scheduler_stop(scheduler, core);
    else if (line == PMU_LINE_STARTUP)
        pmu_scheduler_start(scheduler, core, value);
    else if (line == PMU_LINE_TIMER)
        pmu_scheduler_timer_changed(scheduler, core);
    else if (line == PMU_LINE_NMI || value)
        pmu_scheduler_interrupt(scheduler, core);
}

static void on_counter_read(void *context, uint64_t *value)
{
    struct pmu_pc *pc = context;

    (void)value;
    pmu_scheduler_skip_delay(&pc->machine.scheduler);
    pmu_scheduler_read_clock(&pc->machine.scheduler);
}

static uint64_t on_clock_read(void *context, uint64_t hz)
{
    struct pmu_pc *pc = context;

    return convert(pc, pmu_scheduler_read_clock(&pc->machine.scheduler), hz);
}

static void on_transmit(void *context, uint8_t byte)
{
    const struct pmu_pc *pc = context;

    if (pc->config.console)
        pc->config.console(pc->config.context, byte);
}

static void on_uart_interrupt(void *context, bool asserted)
{
    pmu_pc_set_irq(context, PMU_UART_IRQ, asserted);
}

static void on_power(void *context, enum pmu_power_request request, uint32_t status)
{
    static const enum pmu_pc_end ends[] = {
        [PMU_POWER_OFF] = PMU_PC_POWERED_OFF,
        [PMU_POWER_RESET] = PMU_PC_RESET,
        [PMU_POWER_EXIT] = PMU_PC_EXITED,
    };

    end_run(context, ends[request], status);
}

static enum pmu_status add_devices(struct pmu_pc *pc, struct pmu_error *error)
{
    struct pmu_chipset *chipset = pmu_x86_chipset(&pc->machine);
    const struct pmu_pc_clock clock = {pc, on_clock_read};

    pc->power = (struct pmu_power){clock, pc, on_power};

    const struct pmu_device ioapic = pmu_ioapic_init(&pc->ioapic, chipset);
    const struct pmu_device ports[] = {
        pmu_uart_init(&pc->uart, &(struct pmu_uart_wires){pc, on_transmit, on_uart_interrupt}),
        pmu_pit_init(&pc->pit, &clock),
        pmu_pit_control_port(&pc->pit),
        pmu_rtc_init(&pc->rtc, &clock),
        pmu_fw_cfg_init(&pc->fw_cfg, pc->config.memory, pc->machine.cores),
        pmu_power_acpi_ports(&pc->power),
        pmu_power_exit_port(&pc->power),
    };
    enum pmu_status status = pmu_chipset_add(chipset, PMU_SPACE_MEMORY, &ioapic, error);

    for (size_t i = 0; !status && i < PMU_COUNT(ports); i++)
        status = pmu_chipset_add(chipset, PMU_SPACE_PORTS, &ports[i], error);
    return status;
}

static void devices_state(void *context, struct pmu_state *state)
{
    struct pmu_pc *pc = context;

    PMU_STATE(state, pc->ioapic.state);
    PMU_STATE(state, pc->uart.state);
    PMU_STATE(state, pc->pit.state);
    PMU_STATE(state, pc->rtc.state);
    PMU_STATE(state, pc->fw_cfg.unread);
}

static enum pmu_status build(struct pmu_pc *pc, struct pmu_error *error)
{
    uint64_t memory = pc->config.memory;
    uint64_t displaced = memory > PMU_DEVICE_HOLE ? PMU_DEVICE_HOLE_END - PMU_DEVICE_HOLE : 0;
    const struct pmu_machine_config config = {
        .model = &pc->config.model,
        .ram = {memory + displaced, PMU_DEVICE_HOLE, PMU_DEVICE_HOLE_END},
        .board.counter_read = on_counter_read,
        .board_state = devices_state,
    };
    enum pmu_status status = pmu_x86_machine_init(&pc->machine, config, on_line, error);

    if (status)
        return status;
    for (unsigned i = 0; i < pc->machine.cores; i++)
        pmu_cpu_allow_thread(pc->machine.cpus[i], true);
    return add_devices(pc, error);
}

enum pmu_status pmu_pc_new(const struct pmu_pc_config *config, struct pmu_pc **pc,
                           struct pmu_error *error)
{
    struct pmu_pc_config own = PMU_PC_CONFIG_INIT;
    enum pmu_status status = pmu_config_adopt(&own, config, true, "PMU_PC_CONFIG_INIT", error);

    if (status)
        return status;
    config = &own;
    if (config->memory < PMU_PC_MIN_MEMORY || config->memory > PMU_PC_MAX_MEMORY ||
        config->memory % MIB)
        return pmu_fail(error, PMU_ERR_LIMIT,
                        "a PC cannot have %s bytes of memory; give a whole number of MiB from %s "
                        "to %s, such as 512M",
                        pmu_format_size(config->memory).text,
                        pmu_format_size(PMU_PC_MIN_MEMORY).text,
                        pmu_format_size(PMU_PC_MAX_MEMORY).text);

    struct pmu_pc *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->config = own;
    status = build(made, error);
    if (status) {
        pmu_pc_free(made);
        return status;
    }
    *pc = made;
    return PMU_OK;
}

void pmu_pc_free(struct pmu_pc *pc)
{
    if (!pc)
        return;
    pmu_machine_release(&pc->machine);
    free(pc);
}

static bool poll_caller(struct pmu_pc *pc)
{
    if (!pc->config.poll)
        return true;

    uint64_t idle = pmu_scheduler_idle_time(&pc->machine.scheduler);

    return pc->config.poll(pc->config.context,
                           idle == UINT64_MAX ? UINT64_MAX : convert(pc, idle, PMU_NS_PER_SECOND));
}

enum pmu_status pmu_pc_run(struct pmu_pc *pc, struct pmu_pc_result *result, struct pmu_error *error)
{
    struct pmu_exit exit = {0};

    pc->ending = false;
    while (!pc->ending) {
        if (!poll_caller(pc) || pc->ending)
            pmu_pc_pause(pc);
        else if (!pmu_scheduler_turn(&pc->machine.scheduler, &exit))
            end_run(pc, PMU_PC_HALTED, 0);
        else if (exit.reason == PMU_EXIT_SHUTDOWN)
            end_run(pc, PMU_PC_TRIPLE_FAULT, 0);
        else if (exit.reason >= PMU_EXIT_NO_MEMORY)
            return pmu_cpu_check_host(pmu_scheduler_cpu(&pc->machine.scheduler), &exit, error);
    }
    *result = pc->result;
    result->core = pc->machine.scheduler.state.current;
    result->address = pmu_cpu_get(pmu_scheduler_cpu(&pc->machine.scheduler), PMU_REG_PC);
    pmu_symbols_describe(pc->machine.symbols, result->address, result->place, sizeof result->place);
    return PMU_OK;
}

enum pmu_status pmu_pc_save(struct pmu_pc *pc, int fd, struct pmu_error *error)
{
    return pmu_machine_save(&pc->machine, fd, error);
}

enum pmu_status pmu_pc_restore(struct pmu_pc *pc, int fd, struct pmu_error *error)
{
    return pmu_machine_restore(&pc->machine, fd, error);
}

void pmu_pc_pause(struct pmu_pc *pc)
{
    if (!pc->ending)
        end_run(pc, PMU_PC_PAUSED, 0);
}

void pmu_pc_fast_forward(struct pmu_pc *pc, bool on)
{
    for (unsigned i = 0; i < pc->machine.cores; i++)
        pmu_cpu_fast_forward(pc->machine.cpus[i], on);
}

uint64_t pmu_pc_time_ns(struct pmu_pc *pc)
{
    return convert(pc, pmu_scheduler_time(&pc->machine.scheduler), PMU_NS_PER_SECOND);
}

bool pmu_pc_listening(const struct pmu_pc *pc)
{
    return pmu_uart_listening(&pc->uart);
}

size_t pmu_pc_type(struct pmu_pc *pc, const void *bytes, size_t size)
{
    size_t taken = 0;

    while (taken < size && pmu_pc_listening(pc))
        pmu_uart_receive(&pc->uart, ((const uint8_t *)bytes)[taken++]);
    return taken;
}

void pmu_pc_set_irq(struct pmu_pc *pc, unsigned irq, bool asserted)
{
    if (irq < PMU_IOAPIC_PINS)
        pmu_ioapic_set(&pc->ioapic, irq, asserted);
}

struct pmu_package *pmu_pc_package(struct pmu_pc *pc)
{
    return pc->machine.package;
}

struct pmu_chipset *pmu_pc_chipset(struct pmu_pc *pc)
{
    return pmu_x86_chipset(&pc->machine);
}

bool pmu_pc_copy_physical(struct pmu_pc *pc, uint64_t pa, void *bytes, size_t size, bool write)
{
    void *host = pmu_ram_at(pc->machine.ram, pa, size, write);

    if (host)
        memcpy(write ? host : bytes, write ? bytes : host, size);
    return host;
}

size_t pmu_pc_copy_virtual(struct pmu_pc *pc, uint64_t va, void *bytes, size_t size, bool write)
{
    return pmu_cpu_copy(pmu_scheduler_cpu(&pc->machine.scheduler), va, bytes, size, write);
}
