#include "machine/x86/chipset.h"

#include "cpu/x86.h"
#include "devices/chipset.h"

static uint64_t mmio_read(void *machine, unsigned core, uint64_t pa, unsigned size)
{
    return pmu_chipset_read(pmu_x86_chipset(machine), core, PMU_SPACE_MEMORY, pa, size);
}

static void mmio_write(void *machine, unsigned core, uint64_t pa, unsigned size, uint64_t value)
{
    pmu_chipset_write(pmu_x86_chipset(machine), core, PMU_SPACE_MEMORY, pa, size, value);
}

static uint32_t port_read(void *machine, unsigned core, uint16_t port, unsigned size)
{
    return pmu_chipset_read(pmu_x86_chipset(machine), core, PMU_SPACE_PORTS, port, size);
}

static void port_write(void *machine, unsigned core, uint16_t port, unsigned size, uint32_t value)
{
    pmu_chipset_write(pmu_x86_chipset(machine), core, PMU_SPACE_PORTS, port, size, value);
}

static enum pmu_msr_result access_msr(void *machine, unsigned core, uint32_t address,
                                      uint64_t *value, bool write)
{
    struct pmu_apic *apic = pmu_chipset_apic(pmu_x86_chipset(machine), core);

    if (address == PMU_MSR_CR8) {
        if (write)
            pmu_apic_set_cr8(apic, *value);
        else
            *value = pmu_apic_cr8(apic);
        return PMU_MSR_DONE;
    }
    if (!pmu_apic_has_msr(address))
        return PMU_MSR_ABSENT;
    if (write ? pmu_apic_wrmsr(apic, address, *value) : pmu_apic_rdmsr(apic, address, value))
        return PMU_MSR_DONE;
    return PMU_MSR_FAULTS;
}

static int acknowledge(void *machine, unsigned core)
{
    return pmu_chipset_acknowledge(pmu_x86_chipset(machine), core);
}

static uint64_t timer_deadline(const void *chipset, unsigned core)
{
    return pmu_chipset_deadline(chipset, core);
}

static void timer_tick(void *chipset, unsigned core)
{
    pmu_chipset_tick(chipset, core);
}

static void start_cpu(struct pmu_cpu *cpu, uint64_t sipi_vector)
{
    pmu_x86_start(cpu, sipi_vector);
}

static void chipset_state(void *chipset, struct pmu_state *state)
{
    pmu_chipset_state(chipset, state);
}

static void free_chipset(void *chipset)
{
    pmu_chipset_free(chipset);
}

void pmu_x86_drive_line(struct pmu_machine *machine, unsigned core, enum pmu_cpu_line line,
                        unsigned value)
{
    if (line == PMU_LINE_INTERRUPT)
        pmu_cpu_set_interrupt(machine->cpus[core], value);
    else if (line == PMU_LINE_NMI)
        pmu_cpu_raise_nmi(machine->cpus[core]);
}

enum pmu_status pmu_x86_machine_init(struct pmu_machine *machine, struct pmu_machine_config config,
                                     void (*signal)(void *board, unsigned core,
                                                    enum pmu_cpu_line line, unsigned value),
                                     struct pmu_error *error)
{
    static const struct pmu_controller_ops ops = {timer_deadline, timer_tick, start_cpu,
                                                  chipset_state, free_chipset};
    struct pmu_chipset *chipset = NULL;

    config.board.mmio_read = mmio_read;
    config.board.mmio_write = mmio_write;
    config.board.port_read = port_read;
    config.board.port_write = port_write;
    config.board.msr = access_msr;
    config.board.acknowledge = acknowledge;

    enum pmu_status status = pmu_machine_init(machine, &config, error);

    if (!status)
        status = pmu_chipset_new(machine->package, &(struct pmu_cpu_lines){machine, signal},
                                 &chipset, error);
    machine->controller = chipset;
    machine->controller_ops = &ops;
    return status;
}
