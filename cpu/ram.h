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

/*
 * Makes a frame stand for `page`, a shared mapping of a file on the host; null undoes that. The
 * guest's accesses then reach the file, and are page faults where the host's would get SIGBUS.
 * pmu_ram_at() gives only a copy, which may be out of date. The RAM must have an engine, no TLB
 * may hold the frame, and all shared frames must have the same size.
 */
void pmu_ram_share(struct pmu_ram *ram, uint64_t pa, uint64_t size, void *page);
/* Installs a handler for SIGBUS. Call it before sharing a frame, and leave SIGBUS unblocked. */
void pmu_ram_catch_bus_errors(void);

/* These copy within one page, which may be shared. False if its file has shrunk or has no room. */
bool pmu_ram_read(struct pmu_ram *ram, uint64_t pa, void *bytes, size_t size);
bool pmu_ram_write(struct pmu_ram *ram, uint64_t pa, const void *bytes, size_t size);

struct pmu_ram_observer {
    void *context;
    /* The guest has found new bytes in a shared frame. If `timed`, pmu_cpu_steps() is exact. */
    void (*changed)(void *context, uint64_t va, const void *bytes, size_t size, bool timed);
};

void pmu_ram_observe(struct pmu_ram *ram, const struct pmu_ram_observer *observer);

struct pmu_phys pmu_ram_phys(struct pmu_ram *ram);

#endif
