#include "devices/chipset.h"

#include <stdlib.h>

#include "base/error.h"
#include "devices/host_bridge.h"
#include "model/observer.h"

struct pmu_chipset {
    unsigned cores;
    struct pmu_apic apics[PMU_MAX_CORES];
    struct pmu_bus spaces[PMU_SPACE_PCI + 1];
    struct pmu_pci_ports pci_ports;
    struct pmu_host_bridge bridge;
    void *listener_context;
    void (*listener)(void *context, uint8_t vector);
};

void pmu_chipset_send(struct pmu_chipset *chipset, const struct pmu_apic_message *message)
{
    /* As on current parts, "lowest priority" picks a fixed one of the receivers. */
    for (unsigned i = 0; i < chipset->cores; i++)
        if (pmu_apic_receive(&chipset->apics[i], message) &&
            message->delivery == PMU_DELIVER_LOWEST_PRIORITY)
            break;
}

static void send_from_apic(void *context, const struct pmu_apic_message *message)
{
    pmu_chipset_send(context, message);
}

static void end_of_interrupt(void *context, uint8_t vector)
{
    const struct pmu_chipset *chipset = context;

    if (chipset->listener)
        chipset->listener(chipset->listener_context, vector);
}

void pmu_chipset_on_end_of_interrupt(struct pmu_chipset *chipset, void *context,
                                     void (*listener)(void *context, uint8_t vector))
{
    chipset->listener_context = context;
    chipset->listener = listener;
}

static void add_pci(struct pmu_chipset *chipset, struct pmu_package *package)
{
    pmu_host_bridge_init(&chipset->bridge, package);
    chipset->pci_ports.space = &chipset->spaces[PMU_SPACE_PCI];
    chipset->spaces[PMU_SPACE_PCI] = (struct pmu_bus){
        1, {pmu_pci_function_device(&chipset->bridge.function, PMU_PCI_ADDRESS(0, 0, 0, 0))}};
    chipset->spaces[PMU_SPACE_MEMORY] =
        (struct pmu_bus){1, {pmu_pci_window_device(&chipset->spaces[PMU_SPACE_PCI])}};
    chipset->spaces[PMU_SPACE_PORTS] =
        (struct pmu_bus){1, {pmu_pci_ports_device(&chipset->pci_ports)}};
}

enum pmu_status pmu_chipset_new(struct pmu_package *package, const struct pmu_cpu_lines *lines,
                                struct pmu_chipset **chipset, struct pmu_error *error)
{
    const struct pmu_profile *profile = pmu_core_profile(pmu_package_core(package, 0));

    if (pmu_profile_arch(profile) != PMU_ARCH_X86_64)
        return pmu_fail(error, PMU_ERR_UNSUPPORTED, "%s is not an x86 part, so it fits no PC",
                        pmu_profile_name(profile));

    struct pmu_chipset *made = calloc(1, sizeof *made);

    if (!made)
        return pmu_fail_memory(error);
    made->cores = pmu_package_cores(package);
    for (unsigned i = 0; i < made->cores; i++)
        pmu_apic_init(&made->apics[i], pmu_package_core(package, i), lines,
                      &(struct pmu_apic_bus){made, send_from_apic, end_of_interrupt});
    add_pci(made, package);
    *chipset = made;
    return PMU_OK;
}

void pmu_chipset_free(struct pmu_chipset *chipset)
{
    free(chipset);
}

void pmu_chipset_state(struct pmu_chipset *chipset, struct pmu_state *state)
{
    for (unsigned i = 0; i < chipset->cores; i++)
        pmu_apic_state(&chipset->apics[i], state);
    PMU_STATE(state, chipset->pci_ports.address);
    pmu_host_bridge_state(&chipset->bridge, state);
}

struct pmu_apic *pmu_chipset_apic(struct pmu_chipset *chipset, unsigned core)
{
    return &chipset->apics[core];
}

enum pmu_status pmu_chipset_add(struct pmu_chipset *chipset, enum pmu_bus_space space,
                                const struct pmu_device *device, struct pmu_error *error)
{
    return pmu_bus_add(&chipset->spaces[space], device, error);
}

uint64_t pmu_chipset_read(struct pmu_chipset *chipset, unsigned core, enum pmu_bus_space space,
                          uint64_t address, unsigned size)
{
    uint64_t value;

    /* The guest can move the APIC's page and the MCHBAR window, so they are not on the bus. */
    if (space == PMU_SPACE_MEMORY &&
        (pmu_apic_read(&chipset->apics[core], address, size, &value) ||
         pmu_host_bridge_read(&chipset->bridge, address, size, &value)))
        return value;
    return pmu_bus_read(&chipset->spaces[space], address, size);
}

void pmu_chipset_write(struct pmu_chipset *chipset, unsigned core, enum pmu_bus_space space,
                       uint64_t address, unsigned size, uint64_t value)
{
    if (space != PMU_SPACE_MEMORY ||
        !(pmu_apic_write(&chipset->apics[core], address, size, value) ||
          pmu_host_bridge_write(&chipset->bridge, address, size, value)))
        pmu_bus_write(&chipset->spaces[space], address, size, value);
}

bool pmu_chipset_has_msr(uint32_t address)
{
    return pmu_apic_has_msr(address);
}

bool pmu_chipset_rdmsr(struct pmu_chipset *chipset, unsigned core, uint32_t address,
                       uint64_t *value)
{
    return pmu_apic_rdmsr(&chipset->apics[core], address, value);
}

bool pmu_chipset_wrmsr(struct pmu_chipset *chipset, unsigned core, uint32_t address, uint64_t value)
{
    return pmu_apic_wrmsr(&chipset->apics[core], address, value);
}

int pmu_chipset_acknowledge(struct pmu_chipset *chipset, unsigned core)
{
    return pmu_apic_acknowledge(&chipset->apics[core]);
}

uint64_t pmu_chipset_deadline(const struct pmu_chipset *chipset, unsigned core)
{
    return pmu_apic_deadline(&chipset->apics[core]);
}

void pmu_chipset_tick(struct pmu_chipset *chipset, unsigned core)
{
    pmu_apic_tick(&chipset->apics[core]);
}

enum pmu_status pmu_chipset_preset_imc(struct pmu_chipset *chipset, unsigned counter,
                                       uint32_t value, struct pmu_error *error)
{
    if (pmu_host_bridge_preset(&chipset->bridge, counter, value))
        return PMU_OK;
    return pmu_fail(error, PMU_ERR_INPUT, "%s has no IMC counter at MCHBAR + 0x%x",
                    pmu_profile_name(pmu_core_profile(chipset->apics[0].core)), counter);
}
