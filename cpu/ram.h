/* Guest RAM: one run of physical addresses from 0, less a hole for devices. Zero until written. */
#ifndef CPU_RAM_H
#define CPU_RAM_H

#include <pmuemu/mmu.h>

struct pmu_ram;

struct pmu_ram_layout {
    uint64_t end; /* costs host memory only where touched */
    uint64_t hole_start, hole_end;
};

enum pmu_status pmu_ram_new(const struct pmu_ram_layout *layout, struct pmu_ram **ram,
                            struct pmu_error *error);
void pmu_ram_free(struct pmu_ram *ram);

/*
 * The host address of a range, or null unless all of it is RAM. Asking to `write` drops the code
 * translated from the range. Physical address 0 is page-aligned on the host, so a file can be
 * mapped over a range.
 */
void *pmu_ram_at(struct pmu_ram *ram, uint64_t pa, uint64_t size, bool write);

/* Zeroes whole pages and gives their memory back to the host. */
void pmu_ram_discard(struct pmu_ram *ram, uint64_t pa, uint64_t size);

struct pmu_phys pmu_ram_phys(struct pmu_ram *ram);

#endif
