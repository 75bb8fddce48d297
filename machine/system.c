#include "machine/system.h"

#include <stdlib.h>

#include "base/error.h"
#include "devices/chipset.h"

static uint64_t mmio_read(void *context, uint64_t pa, unsigned size)
{
    const struct pmu_processor *self = context;

    return pmu_chipset_read(self->system->chipset, self->index, PMU_SPACE_MEMORY, pa, size);
}

static void mmio_write(void *context, uint64_t pa, unsigned size, uint64_t value)
{
    const struct pmu_processor *self = context;

    pmu_chipset_write(self->system->chipset, self->index, PMU_SPACE_MEMORY, pa, size, value);
}

static uint32_t port_read(void *context, uint16_t port, unsigned size)
{
    const struct pmu_processor *self = context;

    return pmu_chipset_read(self->system->chipset, self->index, PMU_SPACE_PORTS, port, size);
}

static void port_write(void *context, uint16_t port, unsigned size, uint32_t value)
{
    const struct pmu_processor *self = context;

    pmu_chipset_write(self->system->chipset, self->index, PMU_SPACE_PORTS, port, size, value);
}

static enum pmu_msr_result access_msr(void *context, uint32_t address, uint64_t *value, bool write)
{
    const struct pmu_processor *self = context;
    struct pmu_apic *apic = pmu_chipset_apic(self->system->chipset, self->index);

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

static int acknowledge(void *context)
{
    const struct pmu_processor *self = context;

    return pmu_chipset_acknowledge(self->system->chipset, self->index);
}

static void counter_read(void *context, uint64_t *value)
{
    const struct pmu_processor *self = context;

    self->system->counter_read(self->system->lines.context, value);
}

static bool interrupt(void *context, unsigned vector)
{
    const struct pmu_processor *self = context;

    return self->system->interrupt(self->system->lines.context, vector);
}

static bool has_handler(void *context, unsigned vector)
{
    const struct pmu_processor *self = context;

    return self->system->has_handler(self->system->lines.context, vector);
}

static void on_line(void *context, unsigned core, enum pmu_cpu_line line, unsigned value)
{
    const struct pmu_system *system = context;

    if (line == PMU_LINE_INTERRUPT)
        pmu_cpu_set_interrupt(system->processors[core].cpu, value);
    else if (line == PMU_LINE_NMI)
        pmu_cpu_raise_nmi(system->processors[core].cpu);
    if (system->lines.signal)
        system->lines.signal(system->lines.context, core, line, value);
}

static enum pmu_status add_processor(struct pmu_system *system, unsigned index,
                                     const struct pmu_system_config *config,
                                     struct pmu_error *error)
{
    struct pmu_processor *processor = &system->processors[index];
    const struct pmu_board board = {
        .context = processor,
        .mmio_read = mmio_read,
        .mmio_write = mmio_write,
        .port_read = port_read,
        .port_write = port_write,
        .msr = access_msr,
        .acknowledge = acknowledge,
        .interrupt = config->interrupt ? interrupt : NULL,
        .counter_read = config->counter_read ? counter_read : NULL,
        .takes_exceptions = config->takes_exceptions,
        .takes_syscalls = config->takes_syscalls,
        .has_handler = config->has_handler ? has_handler : NULL,
    };

    *processor = (struct pmu_processor){.system = system, .index = index};
    return pmu_cpu_new(system->engine, pmu_package_core(system->package, index), &board,
                       &processor->cpu, error);
}

enum pmu_status pmu_system_new(const struct pmu_system_config *config, struct pmu_system **system,
                               struct pmu_error *error)
{
    struct pmu_system *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->cores = config->model->cores;
    made->lines = config->lines;
    made->counter_read = config->counter_read;
    made->interrupt = config->interrupt;
    made->has_handler = config->has_handler;

    enum pmu_status status = pmu_package_new(config->model, &made->package, error);

    if (!status)
        status = pmu_chipset_new(made->package, &(struct pmu_cpu_lines){made, on_line},
                                 &made->chipset, error);
    if (!status)
        status = pmu_ram_new(&config->ram, &made->ram, error);
    if (!status)
        status = pmu_engine_new(PMU_ARCH_X86_64, made->ram, &made->engine, error);
    for (unsigned i = 0; !status && i < made->cores; i++)
        status = add_processor(made, i, config, error);
    if (status) {
        pmu_system_free(made);
        return status;
    }
    *system = made;
    return PMU_OK;
}

void pmu_system_free(struct pmu_system *system)
{
    if (!system)
        return;
    pmu_engine_free(system->engine);
    pmu_ram_free(system->ram);
    pmu_chipset_free(system->chipset);
    pmu_package_free(system->package);
    free(system);
}
