#include "machine/pc/pc.h"

#include <stdlib.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/error.h"
#include "model/snapshot.h"

enum { NS_PER_SECOND = 1000000000, MIB = 1 << 20 };

static uint64_t convert(const struct pmu_pc *pc, uint64_t ticks, uint64_t hz)
{
    return (unsigned __int128)ticks * hz / pmu_profile_base_hz(pc->profile);
}

static void end_run(struct pmu_pc *pc, enum pmu_pc_end end, uint32_t status)
{
    pc->ending = true;
    pc->result = (struct pmu_pc_result){.end = end, .status = status};
    pmu_scheduler_yield(&pc->scheduler);
}

static void on_line(void *context, unsigned core, enum pmu_cpu_line line, unsigned value)
{
    struct pmu_pc *pc = context;

    /* INIT sends the first core back to the firmware. */
    if (line == PMU_LINE_INIT && core == 0)
        end_run(pc, PMU_PC_RESET, 0);
    else
        pmu_scheduler_signal(&pc->scheduler, core, line, value);
}

static void on_counter_read(void *context, uint64_t *value)
{
    struct pmu_pc *pc = context;

    (void)value;
    pmu_scheduler_hurry(&pc->scheduler);
    pmu_scheduler_read_clock(&pc->scheduler);
}

static uint64_t on_clock_read(void *context, uint64_t hz)
{
    struct pmu_pc *pc = context;

    return convert(pc, pmu_scheduler_read_clock(&pc->scheduler), hz);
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
    struct pmu_chipset *chipset = pc->system->chipset;
    const struct pmu_pc_clock clock = {pc, on_clock_read};

    pc->power = (struct pmu_power){clock, pc, on_power};

    const struct pmu_device ioapic = pmu_ioapic_init(&pc->ioapic, chipset);
    const struct pmu_device ports[] = {
        pmu_uart_init(&pc->uart, &(struct pmu_uart_wires){pc, on_transmit, on_uart_interrupt}),
        pmu_pit_init(&pc->pit, &clock),
        pmu_pit_control_port(&pc->pit),
        pmu_rtc_init(&pc->rtc, &clock),
        pmu_fw_cfg_init(&pc->fw_cfg, pc->config.memory, pc->system->cores),
        pmu_power_acpi_ports(&pc->power),
        pmu_power_exit_port(&pc->power),
    };
    enum pmu_status status = pmu_chipset_add(chipset, PMU_SPACE_MEMORY, &ioapic, error);

    for (size_t i = 0; !status && i < PMU_COUNT(ports); i++)
        status = pmu_chipset_add(chipset, PMU_SPACE_PORTS, &ports[i], error);
    return status;
}

void pmu_pc_state(struct pmu_pc *pc, struct pmu_state *state)
{
    for (unsigned i = 0; i < pc->system->cores; i++)
        pmu_cpu_core(pc->system->processors[i].cpu);
    pmu_package_state(pc->system->package, state);
    for (unsigned i = 0; i < pc->system->cores; i++)
        pmu_cpu_state(pc->system->processors[i].cpu, state);
    pmu_chipset_state(pc->system->chipset, state);
    PMU_STATE(state, pc->scheduler.state);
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

    pc->layout = (struct pmu_ram_layout){memory + displaced, PMU_DEVICE_HOLE, PMU_DEVICE_HOLE_END};

    const struct pmu_system_config config = {
        .model = &pc->config.model,
        .ram = pc->layout,
        .lines = {pc, on_line},
        .counter_read = on_counter_read,
    };
    enum pmu_status status = pmu_system_new(&config, &pc->system, error);

    if (status)
        return status;
    pc->profile = pmu_core_profile(pmu_package_core(pc->system->package, 0));
    pmu_scheduler_init(&pc->scheduler, pc->system);
    for (unsigned i = 0; i < pc->system->cores; i++)
        pmu_cpu_allow_thread(pc->system->processors[i].cpu, true);
    return add_devices(pc, error);
}

enum pmu_status pmu_pc_new(const struct pmu_pc_config *config, struct pmu_pc **pc,
                           struct pmu_error *error)
{
    if (config->size != sizeof *config)
        return pmu_fail(error, PMU_ERR_INPUT, "start a PC's config from PMU_PC_CONFIG_INIT");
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
    made->config = *config;

    enum pmu_status status = build(made, error);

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
    pmu_system_free(pc->system);
    pmu_symbols_free(pc->symbols);
    free(pc);
}

static bool poll_caller(struct pmu_pc *pc)
{
    if (!pc->config.poll)
        return true;

    uint64_t idle = pmu_scheduler_idle_time(&pc->scheduler);

    return pc->config.poll(pc->config.context,
                           idle == PMU_NEVER ? UINT64_MAX : convert(pc, idle, NS_PER_SECOND));
}

enum pmu_status pmu_pc_run(struct pmu_pc *pc, struct pmu_pc_result *result, struct pmu_error *error)
{
    struct pmu_exit exit = {0};

    pc->ending = false;
    while (!pc->ending) {
        if (!poll_caller(pc) || pc->ending)
            pmu_pc_pause(pc);
        else if (!pmu_scheduler_turn(&pc->scheduler, &exit))
            end_run(pc, PMU_PC_HALTED, 0);
        else if (exit.reason == PMU_EXIT_SHUTDOWN)
            end_run(pc, PMU_PC_TRIPLE_FAULT, 0);
        else if (exit.reason >= PMU_EXIT_NO_MEMORY)
            return pmu_cpu_check_host(pmu_scheduler_cpu(&pc->scheduler), &exit, error);
    }
    *result = pc->result;
    result->core = pc->scheduler.state.current;
    result->address = pmu_cpu_get(pmu_scheduler_cpu(&pc->scheduler), PMU_REG_PC);
    pmu_symbols_describe(pc->symbols, result->address, result->place, sizeof result->place);
    return PMU_OK;
}

void pmu_pc_pause(struct pmu_pc *pc)
{
    if (!pc->ending)
        end_run(pc, PMU_PC_PAUSED, 0);
}

void pmu_pc_fast_forward(struct pmu_pc *pc, bool on)
{
    for (unsigned i = 0; i < pc->system->cores; i++)
        pmu_cpu_fast_forward(pc->system->processors[i].cpu, on);
}

uint64_t pmu_pc_time_ns(struct pmu_pc *pc)
{
    return convert(pc, pmu_scheduler_time(&pc->scheduler), NS_PER_SECOND);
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
    return pc->system->package;
}

struct pmu_chipset *pmu_pc_chipset(struct pmu_pc *pc)
{
    return pc->system->chipset;
}

bool pmu_pc_copy_physical(struct pmu_pc *pc, uint64_t pa, void *bytes, size_t size, bool write)
{
    void *host = pmu_ram_at(pc->system->ram, pa, size, write);

    if (host)
        memcpy(write ? host : bytes, write ? bytes : host, size);
    return host;
}

size_t pmu_pc_copy_virtual(struct pmu_pc *pc, uint64_t va, void *bytes, size_t size, bool write)
{
    return pmu_cpu_copy(pmu_scheduler_cpu(&pc->scheduler), va, bytes, size, write);
}
