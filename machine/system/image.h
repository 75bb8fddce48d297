/* What the loaders of both boards share. Each message here is about "it", the image. */
#ifndef MACHINE_SYSTEM_IMAGE_H
#define MACHINE_SYSTEM_IMAGE_H

#include <gelf.h>

#include "machine/system/system.h"

enum { PMU_MAX_COMMAND_LINE = 2047, PMU_LARGEST_KERNEL = 1 << 30 }; /* the first is Linux's */

/* The words in `first`, which may be empty, and then the image's own. */
enum pmu_status pmu_image_command_line(const struct pmu_pc_image *image, const char *first,
                                       char line[PMU_MAX_COMMAND_LINE + 1],
                                       struct pmu_error *error);

/* Whether these unpacked bytes are a Linux kernel. */
bool pmu_image_is_linux(const void *bytes, size_t size);

enum { PMU_ARM64_HEADER_BYTES = 64 };

/* Whether they start with the header of an arm64 kernel, or of an EFI program that unpacks one. */
bool pmu_image_is_arm64(const void *bytes, size_t size);
bool pmu_image_is_zboot(const void *bytes, size_t size);

/* Unpacks at most `*size` bytes, and sets that to how many there were. */
enum pmu_status pmu_image_unpack(const void *packed, size_t packed_size, void *bytes, size_t *size,
                                 struct pmu_error *error);

/* False if it is not an ELF file. */
bool pmu_image_elf_header(const void *bytes, size_t size, GElf_Ehdr *header);

struct pmu_segment_sink {
    void *context;
    /* Copies a part of the kernel, which takes `memory_size` bytes with its zeroed tail. */
    enum pmu_status (*place)(void *context, uint64_t pa, const void *bytes, uint64_t size,
                             uint64_t memory_size);
};

/* Hands over each segment of an ELF file, and finds the physical address of its entry. */
enum pmu_status pmu_image_place_elf(const void *bytes, size_t size,
                                    const struct pmu_segment_sink *sink, uint64_t *entry,
                                    struct pmu_error *error);

#endif
