#include "machine/pc/pc.h"

#include "base/bits.h"
#include "machine/pc/loader.h"

static void on_line(void *context, unsigned core, enum pmu_cpu_line line, unsigned value)
{
    struct pmu_pc *pc = context;
    struct pmu_scheduler *scheduler = &pc->machine.scheduler;

    pmu_x86_drive_line(&pc->machine, core, line, value);
    if (line == PMU_LINE_INIT && core == 0) /* back to the firmware */
        pmu_system_end(pc, PMU_PC_RESET, 0);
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

    pmu_system_end(context, ends[request], status);
}

static enum pmu_status add_devices(struct pmu_pc *pc, struct pmu_error *error)
{
    struct pmu_chipset *chipset = pmu_x86_chipset(&pc->machine);
    const struct pmu_guest_clock clock = pmu_system_clock(pc);
    struct pmu_pc_board *board = (struct pmu_pc_board *)pc;

    board->power = (struct pmu_power){clock, pc, on_power};

    const struct pmu_device ioapic = pmu_ioapic_init(&board->ioapic, chipset);
    const struct pmu_device ports[] = {
        pmu_uart_init(&board->uart,
                      &(struct pmu_uart_wires){pc, pmu_system_transmit, on_uart_interrupt}),
        pmu_pit_init(&board->pit, &clock),
        pmu_pit_control_port(&board->pit),
        pmu_rtc_init(&board->rtc, &clock),
        pmu_fw_cfg_init(&board->fw_cfg, pc->config.memory, pc->machine.cores),
        pmu_power_acpi_ports(&board->power),
        pmu_power_exit_port(&board->power),
    };
    enum pmu_status status = pmu_chipset_add(chipset, PMU_SPACE_MEMORY, &ioapic, error);

    for (size_t i = 0; !status && i < PMU_COUNT(ports); i++)
        status = pmu_chipset_add(chipset, PMU_SPACE_PORTS, &ports[i], error);
    return status;
}

static void devices_state(void *context, struct pmu_state *state)
{
    struct pmu_pc_board *board = context;

    PMU_STATE(state, board->ioapic.state);
    PMU_STATE(state, board->uart.state);
    PMU_STATE(state, board->pit.state);
    PMU_STATE(state, board->rtc.state);
    PMU_STATE(state, board->fw_cfg.unread);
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

    return status ? status : add_devices(pc, error);
}

static enum pmu_status add_device(struct pmu_pc *pc, const struct pmu_device *device,
                                  struct pmu_error *error)
{
    return pmu_chipset_add(pmu_x86_chipset(&pc->machine), PMU_SPACE_MEMORY, device, error);
}

static void set_irq(struct pmu_pc *pc, unsigned irq, bool asserted)
{
    if (irq < PMU_IOAPIC_PINS)
        pmu_ioapic_set(&((struct pmu_pc_board *)pc)->ioapic, irq, asserted);
}

static bool listening(const struct pmu_pc *pc)
{
    return pmu_uart_listening(&((const struct pmu_pc_board *)pc)->uart);
}

static void receive(struct pmu_pc *pc, uint8_t byte)
{
    pmu_uart_receive(&((struct pmu_pc_board *)pc)->uart, byte);
}

const struct pmu_system_ops pmu_pc_board_ops = {
    .size = sizeof(struct pmu_pc_board),
    .build = build,
    .load = pmu_load_pc,
    .add_device = add_device,
    .set_irq = set_irq,
    .listening = listening,
    .receive = receive,
};

struct pmu_chipset *pmu_pc_chipset(struct pmu_pc *pc)
{
    return pc->ops == &pmu_pc_board_ops ? pmu_x86_chipset(&pc->machine) : NULL;
}
