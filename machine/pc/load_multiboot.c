/* Loads an image by the Multiboot 1 protocol, as bare-metal test suites use it. */
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "cpu/x86.h"
#include "machine/pc/loader.h"

enum { HEADER_MAGIC = 0x1badb002, LOADER_MAGIC = 0x2badb002, SEARCH_BYTES = 8192 };
enum { CR0_PROTECTED = 0x11 };

/* The image's flags. The low half holds demands, of which there are two that we meet. */
enum { UNMET_DEMANDS = 0xfffc, HAS_ADDRESSES = 1 << 16 };

struct header {
    uint32_t magic, flags, checksum;
    uint32_t header_address, load_address, load_end, bss_end, entry;
};

enum { HAS_MEMORY = 1 << 0, HAS_COMMAND_LINE = 1 << 2, HAS_MODULES = 1 << 3, HAS_MAP = 1 << 6 };

struct information {
    uint32_t flags;
    uint32_t lower_kib, upper_kib;
    uint32_t boot_device, command_line;
    uint32_t module_count, modules;
    uint32_t symbols[4];
    uint32_t map_bytes, map;
    uint32_t absent[17];

    /* What the fields above point to. */
    struct {
        uint32_t start, end, name, reserved;
    } module;
    struct map_entry {
        uint32_t size;
        struct pmu_memory_range range;
    } entries[PMU_COUNT((struct pmu_loader){0}.ranges)];
};

static bool find_header(const struct pmu_pc_image *image, struct header *header, size_t *offset)
{
    size_t end = pmu_min(image->kernel_size, SEARCH_BYTES);

    for (*offset = 0; *offset + offsetof(struct header, header_address) <= end; *offset += 4) {
        *header = (struct header){0};
        memcpy(header, (const uint8_t *)image->kernel + *offset,
               pmu_min(sizeof *header, end - *offset));
        if (header->magic == HEADER_MAGIC && !(header->magic + header->flags + header->checksum))
            return true;
    }
    return false;
}

bool pmu_is_multiboot(const struct pmu_pc_image *image)
{
    return find_header(image, &(struct header){0}, &(size_t){0});
}

/* For an image that is not ELF, whose header says where it goes. */
static enum pmu_status place_flat(struct pmu_loader *loader, const struct header *header,
                                  size_t offset)
{
    const struct pmu_pc_image *image = loader->image;
    size_t start = offset - (header->header_address - header->load_address);
    uint64_t size =
        header->load_end ? header->load_end - header->load_address : image->kernel_size - start;
    uint64_t memory_size = header->bss_end ? header->bss_end - header->load_address : size;

    if (start > offset || size > image->kernel_size - start || memory_size < size)
        return pmu_fail(loader->error, PMU_ERR_INPUT,
                        "the addresses in its Multiboot header do not fit the file");
    loader->entry = header->entry;
    return pmu_loader_place(loader, header->load_address, (const uint8_t *)image->kernel + start,
                            size, memory_size);
}

static void write_information(const struct pmu_loader *loader)
{
    struct information *info = pmu_loader_low_memory(loader, PMU_BOOT_INFO, sizeof *info);

    *info = (struct information){
        .flags = HAS_MEMORY | HAS_COMMAND_LINE | HAS_MODULES | HAS_MAP,
        .lower_kib = PMU_LOW_MEMORY_END >> 10,
        .upper_kib = (loader->memory_end - PMU_HIGH_MEMORY) >> 10,
        .command_line = PMU_BOOT_COMMAND_LINE,
        .module_count = loader->initrd != 0,
        .modules = PMU_BOOT_INFO + offsetof(struct information, module),
        .map_bytes = loader->range_count * sizeof *info->entries,
        .map = PMU_BOOT_INFO + offsetof(struct information, entries),
        .module = {.start = loader->initrd, .end = loader->initrd + loader->image->initrd_size},
    };
    for (unsigned i = 0; i < loader->range_count; i++)
        info->entries[i] = (struct map_entry){sizeof *loader->ranges, loader->ranges[i]};
}

enum pmu_status pmu_load_multiboot(struct pmu_loader *loader)
{
    const struct pmu_pc_image *image = loader->image;
    struct header header = {0};
    size_t offset;

    find_header(image, &header, &offset);
    if (header.flags & UNMET_DEMANDS)
        return pmu_fail(loader->error, PMU_ERR_UNSUPPORTED,
                        "its Multiboot header demands 0x%x (4 is a display), which this PC lacks",
                        header.flags & UNMET_DEMANDS);

    enum pmu_status status = header.flags & HAS_ADDRESSES
                                 ? place_flat(loader, &header, offset)
                                 : pmu_loader_place_elf(loader, image->kernel, image->kernel_size);

    if (!status)
        status = pmu_loader_place_initrd(loader);
    if (status)
        return status;
    write_information(loader);
    pmu_cpu_set(loader->cpu, PMU_X86_CR0, CR0_PROTECTED);
    pmu_loader_set_segments(loader, false);
    pmu_cpu_set(loader->cpu, PMU_X86_RAX, LOADER_MAGIC);
    pmu_cpu_set(loader->cpu, PMU_X86_RBX, PMU_BOOT_INFO);
    pmu_cpu_set(loader->cpu, PMU_REG_PC, loader->entry);
    return PMU_OK;
}
