#include "machine/virt/virt.h"

#include <pmuemu/registers.h>

#include "base/bits.h"
#include "cpu/arm64.h"

enum {
    MPIDR_EL1 = PMU_ARM64_SYSTEM(3, 0, 0, 0, 5),
    PMCR_EL0 = PMU_ARM64_SYSTEM(3, 3, 9, 12, 0),
    CNTFRQ_EL0 = PMU_ARM64_SYSTEM(3, 3, 14, 0, 0),
    CNTPCT_EL0,
    CNTVCT_EL0,
};

static uint64_t base_hz(const struct pmu_virt *virt)
{
    return pmu_profile_base_hz(virt->pc.machine.profile);
}

/* From the cores' time to that of a clock of `hz`. */
static uint64_t count_at(const struct pmu_virt *virt, uint64_t time, uint64_t hz)
{
    return (unsigned __int128)time * hz / base_hz(virt);
}

/* The first time at which that clock shows `count`. One that is centuries away never comes. */
static uint64_t time_at(const struct pmu_virt *virt, uint64_t count, uint64_t hz)
{
    if (count == UINT64_MAX)
        return UINT64_MAX;

    unsigned __int128 time = ((unsigned __int128)count * base_hz(virt) + hz - 1) / hz;

    return time < INT64_MAX ? (uint64_t)time : UINT64_MAX;
}

static void tick_timers(struct pmu_virt *virt, unsigned core, uint64_t count)
{
    const struct pmu_timer *kinds = virt->timers[core].kinds;

    pmu_timers_tick(&virt->timers[core], count);
    pmu_gic_set(&virt->gic, core, PMU_VIRT_PHYSICAL_TIMER_IRQ, kinds[PMU_TIMER_PHYSICAL].asserted);
    pmu_gic_set(&virt->gic, core, PMU_VIRT_VIRTUAL_TIMER_IRQ, kinds[PMU_TIMER_VIRTUAL].asserted);
}

/* Whichever core first reaches the RTC's alarm sounds it, since any of them may be off. */
static uint64_t deadline(const void *context, unsigned core)
{
    const struct pmu_virt *virt = context;

    return pmu_min(time_at(virt, pmu_timers_deadline(&virt->timers[core]), virt->timer_hz),
                   time_at(virt, pmu_pl031_deadline(&virt->rtc), 1));
}

static void tick(void *context, unsigned core)
{
    struct pmu_virt *virt = context;
    uint64_t time = pmu_core_time(pmu_machine_core(&virt->pc.machine, core));

    tick_timers(virt, core, count_at(virt, time, virt->timer_hz));
    pmu_pl031_tick(&virt->rtc, count_at(virt, time, 1));
}

static uint64_t read_count(struct pmu_virt *virt)
{
    return count_at(virt, pmu_scheduler_read_clock(&virt->pc.machine.scheduler), virt->timer_hz);
}

static void access_timer(struct pmu_virt *virt, unsigned core, uint32_t address, uint64_t *value,
                         bool write)
{
    uint64_t count = read_count(virt);

    if (write)
        pmu_timers_write(&virt->timers[core], address, *value, count);
    else
        *value = pmu_timers_read(&virt->timers[core], address, count);
    tick_timers(virt, core, count);
    pmu_scheduler_timer_changed(&virt->pc.machine.scheduler, core);
}

static enum pmu_msr_result access_register(void *context, unsigned core, uint32_t address,
                                           uint64_t *value, bool write)
{
    struct pmu_virt *virt = context;

    if (!write && (address == CNTPCT_EL0 || address == CNTVCT_EL0)) {
        if (virt->is_bare_metal)
            pmu_virt_skip_delay(virt, core);
        else
            pmu_scheduler_skip_delay(&virt->pc.machine.scheduler);
        *value = read_count(virt);
    } else if (!write && address == MPIDR_EL1) {
        *value = PMU_BIT(31) | core;
    } else if (pmu_timers_have(address)) {
        access_timer(virt, core, address, value, write);
    } else if (!(write ? pmu_gic_write(&virt->gic, core, address, *value)
                       : pmu_gic_read(&virt->gic, core, address, value))) {
        return PMU_MSR_ABSENT;
    }
    return PMU_MSR_DONE;
}

static bool answers(void *virt, uint64_t pa)
{
    return pmu_bus_has_device(&((struct pmu_virt *)virt)->bus, pa);
}

static uint64_t mmio_read(void *virt, unsigned core, uint64_t pa, unsigned size)
{
    (void)core;
    return pmu_bus_read(&((struct pmu_virt *)virt)->bus, pa, size);
}

static void mmio_write(void *virt, unsigned core, uint64_t pa, unsigned size, uint64_t value)
{
    (void)core;
    pmu_bus_write(&((struct pmu_virt *)virt)->bus, pa, size, value);
}

static void on_signal(void *context, unsigned core, enum pmu_gic_signal signal)
{
    struct pmu_machine *machine = context;

    pmu_cpu_set_interrupt(machine->cpus[core], signal == PMU_GIC_IRQ);
    pmu_arm64_set_fiq(machine->cpus[core], signal == PMU_GIC_FIQ);
    if (signal != PMU_GIC_QUIET)
        pmu_scheduler_interrupt(&machine->scheduler, core);
}

static void on_acknowledged(void *machine, unsigned core, unsigned id)
{
    if (id == PMU_VIRT_PMU_IRQ)
        pmu_core_unmask(pmu_machine_core(machine, core));
}

static void on_uart_interrupt(void *context, bool asserted)
{
    struct pmu_virt *virt = context;

    pmu_gic_set(&virt->gic, 0, PMU_VIRT_UART_IRQ, asserted);
}

static void on_rtc_interrupt(void *context, bool asserted)
{
    struct pmu_virt *virt = context;
    struct pmu_scheduler *scheduler = &virt->pc.machine.scheduler;

    pmu_gic_set(&virt->gic, 0, PMU_VIRT_RTC_IRQ, asserted);
    pmu_scheduler_timer_changed(scheduler, scheduler->state.current);
}

void pmu_virt_start_core(struct pmu_virt *virt, unsigned core, uint64_t entry, uint64_t x0)
{
    pmu_gic_power(&virt->gic, core, true);
    pmu_arm64_start(virt->pc.machine.cpus[core], entry, x0);
    pmu_scheduler_start(&virt->pc.machine.scheduler, core, entry);
}

void pmu_virt_stop_core(struct pmu_virt *virt, unsigned core)
{
    pmu_core_poke(pmu_machine_core(&virt->pc.machine, core), PMCR_EL0, 0);
    virt->timers[core] = (struct pmu_timers){0};
    tick(virt, core);
    pmu_gic_power(&virt->gic, core, false);
    pmu_scheduler_stop(&virt->pc.machine.scheduler, core);
}

static void devices_state(void *context, struct pmu_state *state)
{
    struct pmu_virt *virt = context;

    PMU_STATE(state, virt->is_bare_metal);
    PMU_STATE(state, virt->delays);
    PMU_STATE(state, virt->gic.state);
    PMU_STATE(state, virt->timers);
    PMU_STATE(state, virt->uart.state);
    PMU_STATE(state, virt->rtc.state);
}

static enum pmu_status add_device(struct pmu_pc *pc, const struct pmu_device *device,
                                  struct pmu_error *error)
{
    return pmu_bus_add(&((struct pmu_virt *)pc)->bus, device, error);
}

static enum pmu_status add_devices(struct pmu_virt *virt, struct pmu_error *error)
{
    const struct pmu_guest_clock clock = pmu_system_clock(&virt->pc);
    enum pmu_status status = PMU_OK;

    pmu_gic_init(&virt->gic, virt->pc.machine.cores,
                 &(struct pmu_gic_wires){virt, on_signal, on_acknowledged});

    const struct pmu_device devices[] = {
        pmu_gic_distributor(&virt->gic, PMU_VIRT_DISTRIBUTOR),
        pmu_gic_redistributors(&virt->gic, PMU_VIRT_REDISTRIBUTORS),
        pmu_pl011_init(&virt->uart, PMU_VIRT_UART,
                       &(struct pmu_uart_wires){virt, pmu_system_transmit, on_uart_interrupt}),
        pmu_pl031_init(&virt->rtc, PMU_VIRT_RTC, &clock,
                       &(struct pmu_pl031_wires){virt, on_rtc_interrupt}),
    };

    for (size_t i = 0; !status && i < PMU_COUNT(devices); i++)
        status = add_device(&virt->pc, &devices[i], error);
    return status;
}

static enum pmu_status build(struct pmu_pc *pc, struct pmu_error *error)
{
    static const struct pmu_controller_ops ops = {deadline, tick, .state = devices_state};
    struct pmu_virt *virt = (struct pmu_virt *)pc;
    const struct pmu_machine_config config = {
        .model = &pc->config.model,
        .ram = {PMU_VIRT_RAM + pc->config.memory, 0, PMU_VIRT_RAM},
        .board = {.mmio_read = mmio_read,
                  .mmio_write = mmio_write,
                  .answers = answers,
                  .msr = access_register},
    };
    enum pmu_status status = pmu_machine_init(&pc->machine, &config, error);

    if (status)
        return status;
    pc->machine.controller = virt;
    pc->machine.controller_ops = &ops;
    pmu_core_peek(pmu_machine_core(&pc->machine, 0), CNTFRQ_EL0, &virt->timer_hz);
    pmu_virt_wire_pmus(virt);
    return add_devices(virt, error);
}

/* The vector's own fault has not been taken, so these still describe the one before. */
static void find_fault(struct pmu_cpu *cpu, struct pmu_pc_result *result)
{
    result->address = pmu_cpu_get(cpu, PMU_ARM64_ELR);
    result->status = pmu_cpu_get(cpu, PMU_ARM64_ESR);
}

static void set_irq(struct pmu_pc *pc, unsigned irq, bool asserted)
{
    if (irq < PMU_GIC_INTERRUPTS - PMU_GIC_FIRST_SPI)
        pmu_gic_set(&((struct pmu_virt *)pc)->gic, 0, PMU_GIC_FIRST_SPI + irq, asserted);
}

static bool listening(const struct pmu_pc *pc)
{
    return pmu_pl011_listening(&((const struct pmu_virt *)pc)->uart);
}

static void receive(struct pmu_pc *pc, uint8_t byte)
{
    pmu_pl011_receive(&((struct pmu_virt *)pc)->uart, byte);
}

const struct pmu_system_ops pmu_virt_board_ops = {
    .size = sizeof(struct pmu_virt),
    .build = build,
    .load = pmu_virt_load,
    .call_firmware = pmu_virt_call_psci,
    .find_fault = find_fault,
    .add_device = add_device,
    .set_irq = set_irq,
    .listening = listening,
    .receive = receive,
};
