#include "devices/pci.h"

#include "base/bits.h"

enum { ADDRESS_PORT = 0xcf8, DATA_OFFSET = 4, PORTS = 8, WINDOW_PAGE = 0x1000 };

#define ADDRESS_ENABLE UINT32_C(0x80000000)
#define ADDRESS_DWORD UINT32_C(0x00fffffc)
/* Where AMD parts take bits 11:8 of the offset. No function here has registers that high. */
#define ADDRESS_EXTENDED UINT32_C(0x0f000000)

void pmu_pci_function_reset(struct pmu_pci_function *function,
                            const struct pmu_pci_register *registers)
{
    *function = (struct pmu_pci_function){0};
    for (const struct pmu_pci_register *reg = registers; reg->size; reg++)
        for (unsigned i = 0; i < reg->size; i++) {
            function->bytes[reg->offset + i] = pmu_bits(reg->reset, 8 * i, 8);
            function->writable[reg->offset + i] = pmu_bits(reg->writable, 8 * i, 8);
        }
}

static uint64_t function_read(void *context, uint64_t offset, unsigned wide)
{
    const struct pmu_pci_function *function = context;
    uint64_t value = 0;

    for (unsigned i = 0; i < wide && offset + i < PMU_PCI_CONFIG_BYTES; i++)
        value |= (uint64_t)function->bytes[offset + i] << 8 * i;
    return value;
}

static void function_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    struct pmu_pci_function *function = context;

    for (unsigned i = 0; i < wide && offset + i < PMU_PCI_CONFIG_BYTES; i++) {
        uint8_t *byte = &function->bytes[offset + i];

        *byte ^= (*byte ^ pmu_bits(value, 8 * i, 8)) & function->writable[offset + i];
    }
}

struct pmu_device pmu_pci_function_device(struct pmu_pci_function *function, uint32_t address)
{
    return (struct pmu_device){address, PMU_PCI_CONFIG_BYTES, function, function_read,
                               function_write};
}

static bool reaches_data(const struct pmu_pci_ports *ports, uint64_t offset)
{
    return offset >= DATA_OFFSET &&
           (ports->address & (ADDRESS_ENABLE | ADDRESS_EXTENDED)) == ADDRESS_ENABLE;
}

static uint32_t data_address(const struct pmu_pci_ports *ports, uint64_t offset)
{
    return (ports->address & ADDRESS_DWORD) + offset - DATA_OFFSET;
}

static uint64_t ports_read(void *context, uint64_t offset, unsigned wide)
{
    const struct pmu_pci_ports *ports = context;

    if (reaches_data(ports, offset))
        return pmu_bus_read(ports->space, data_address(ports, offset), wide);
    return offset == 0 && wide == 4 ? ports->address : UINT64_MAX;
}

static void ports_write(void *context, uint64_t offset, unsigned wide, uint64_t value)
{
    struct pmu_pci_ports *ports = context;

    if (reaches_data(ports, offset))
        pmu_bus_write(ports->space, data_address(ports, offset), wide, value);
    else if (offset == 0 && wide == 4)
        ports->address = value & (ADDRESS_ENABLE | ADDRESS_EXTENDED | ADDRESS_DWORD);
}

struct pmu_device pmu_pci_ports_device(struct pmu_pci_ports *ports)
{
    return (struct pmu_device){ADDRESS_PORT, PORTS, ports, ports_read, ports_write};
}

static uint32_t window_address(uint64_t offset)
{
    return offset / WINDOW_PAGE * PMU_PCI_CONFIG_BYTES + offset % WINDOW_PAGE;
}

static uint64_t window_read(void *space, uint64_t offset, unsigned wide)
{
    if (offset % WINDOW_PAGE >= PMU_PCI_CONFIG_BYTES)
        return UINT64_MAX;
    return pmu_bus_read(space, window_address(offset), wide);
}

static void window_write(void *space, uint64_t offset, unsigned wide, uint64_t value)
{
    if (offset % WINDOW_PAGE < PMU_PCI_CONFIG_BYTES)
        pmu_bus_write(space, window_address(offset), wide, value);
}

struct pmu_device pmu_pci_window_device(struct pmu_bus *space)
{
    return (struct pmu_device){PMU_PCI_WINDOW, PMU_PCI_WINDOW_BYTES, space, window_read,
                               window_write};
}
