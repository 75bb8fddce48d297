#include "devices/bus.h"

#include <inttypes.h>

#include "base/bits.h"
#include "base/error.h"

static bool holds(const struct pmu_device *device, uint64_t address)
{
    return address - device->base < device->size;
}

static const struct pmu_device *find(const struct pmu_bus *bus, uint64_t address)
{
    for (unsigned i = 0; i < bus->count; i++)
        if (holds(&bus->devices[i], address))
            return &bus->devices[i];
    return NULL;
}

enum pmu_status pmu_bus_add(struct pmu_bus *bus, const struct pmu_device *device,
                            struct pmu_error *error)
{
    for (unsigned i = 0; i < bus->count; i++) {
        const struct pmu_device *other = &bus->devices[i];

        if (holds(other, device->base) || holds(device, other->base))
            return pmu_fail(error, PMU_ERR_INPUT,
                            "the device at 0x%" PRIx64 " overlaps the one at 0x%" PRIx64,
                            device->base, other->base);
    }
    if (bus->count == PMU_BUS_DEVICES)
        return pmu_fail(error, PMU_ERR_LIMIT, "an address space holds at most %d devices",
                        PMU_BUS_DEVICES);
    bus->devices[bus->count++] = *device;
    return PMU_OK;
}

bool pmu_bus_has_device(const struct pmu_bus *bus, uint64_t address)
{
    return find(bus, address);
}

uint64_t pmu_bus_read(const struct pmu_bus *bus, uint64_t address, unsigned size)
{
    const struct pmu_device *device = find(bus, address);
    uint64_t value = UINT64_MAX;

    if (device && device->read)
        value = device->read(device->context, address - device->base, size);
    return value & PMU_MASK(8 * size);
}

void pmu_bus_write(const struct pmu_bus *bus, uint64_t address, unsigned size, uint64_t value)
{
    const struct pmu_device *device = find(bus, address);

    if (device && device->write)
        device->write(device->context, address - device->base, size, value & PMU_MASK(8 * size));
}
