/* What the Linux and Multiboot loaders share. The PC has no firmware, so they also do its work. */
#ifndef MACHINE_PC_LOADER_H
#define MACHINE_PC_LOADER_H

#include "machine/pc/pc.h"
#include "machine/system/image.h"

/* Low memory, which a kernel may reuse once it has read it. */
enum {
    PMU_BOOT_GDT = 0x6000,
    PMU_BOOT_INFO = 0x7000, /* one page */
    PMU_BOOT_COMMAND_LINE = 0x8000,
    PMU_BOOT_TABLES = 0x10000,
    PMU_LOW_MEMORY_END = 0x9f000,
    PMU_HIGH_MEMORY = 0x100000,
};

/* An entry of the memory map, as the BIOS's call E820 gives it. */
struct __attribute__((packed)) pmu_memory_range {
    uint64_t start, size;
    uint32_t type;
};

struct pmu_loader {
    struct pmu_pc *pc;
    struct pmu_cpu *cpu;
    const struct pmu_pc_image *image;
    struct pmu_error *error;
    uint64_t memory_end; /* of the RAM below 4 GiB */
    uint64_t kernel_end;
    uint64_t entry;
    uint64_t initrd; /* its address */
    struct pmu_memory_range ranges[4];
    unsigned range_count;
};

/* The board's `load`. */
enum pmu_status pmu_load_pc(struct pmu_pc *pc, const struct pmu_pc_image *image, const char *path,
                            struct pmu_error *error);

/* Zeroed memory at an address that every PC has. */
void *pmu_loader_low_memory(const struct pmu_loader *loader, uint64_t pa, size_t size);

/* Copies a part of the kernel, which takes `memory_size` bytes with its zeroed tail. */
enum pmu_status pmu_loader_place(struct pmu_loader *loader, uint64_t pa, const void *bytes,
                                 uint64_t size, uint64_t memory_size);
/* Places an ELF file's segments at their physical addresses, and sets the entry. */
enum pmu_status pmu_loader_place_elf(struct pmu_loader *loader, const void *bytes, size_t size);
/* After the kernel: places the initrd as high as it goes below 4 GiB. */
enum pmu_status pmu_loader_place_initrd(struct pmu_loader *loader);

/* Loads the GDT and the flat segments that both protocols promise: code 0x10, data 0x18. */
void pmu_loader_set_segments(const struct pmu_loader *loader, bool long_mode);

bool pmu_is_multiboot(const struct pmu_pc_image *image);
enum pmu_status pmu_load_multiboot(struct pmu_loader *loader);
/* Anything else is taken for Linux. */
enum pmu_status pmu_load_linux(struct pmu_loader *loader);

#endif
