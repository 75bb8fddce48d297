#include "cpu/ram.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "cpu/engine.h"

enum pmu_status pmu_ram_new(const struct pmu_ram_layout *layout, struct pmu_ram **ram,
                            struct pmu_error *error)
{
    void *bytes = pmu_map_zeros(layout->end);

    if (!bytes)
        return pmu_fail(error, PMU_ERR_MEMORY,
                        "cannot reserve %" PRIu64 " MiB of address space for the guest's RAM: %s",
                        layout->end >> 20, strerror(errno));
    *ram = calloc(1, sizeof **ram);
    if (!*ram) {
        pmu_unmap(bytes, layout->end);
        return pmu_fail_memory(error);
    }
    **ram = (struct pmu_ram){.bytes = bytes, .layout = *layout};
    return PMU_OK;
}

void pmu_ram_free(struct pmu_ram *ram)
{
    if (ram)
        pmu_unmap(ram->bytes, ram->layout.end);
    free(ram);
}

void *pmu_ram_at(struct pmu_ram *ram, uint64_t pa, uint64_t size, bool write)
{
    const struct pmu_ram_layout *layout = &ram->layout;

    if (pa > layout->end || size > layout->end - pa ||
        (pa < layout->hole_end && pa + size > layout->hole_start))
        return NULL;
    if (write && ram->engine)
        pmu_blocks_overwrite(ram->engine, pa, size);
    return ram->bytes + pa;
}

void pmu_ram_discard(struct pmu_ram *ram, uint64_t pa, uint64_t size)
{
    void *bytes = pmu_ram_at(ram, pa, size, true);

    /* A new mapping, because a file may have been mapped here. */
    if (bytes && size && !pmu_map_zeros_at(bytes, size))
        memset(bytes, 0, size);
}

static void *phys_at(void *ram, uint64_t pa, uint64_t size, bool write)
{
    return pmu_ram_at(ram, pa, size, write);
}

struct pmu_phys pmu_ram_phys(struct pmu_ram *ram)
{
    return (struct pmu_phys){ram, phys_at};
}
