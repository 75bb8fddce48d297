/*
 * Linux's 64-bit boot protocol (Documentation/arch/x86/boot.rst). A bzImage is unpacked here and
 * entered as a vmlinux, which is quicker and leaves the kernel at its link address.
 */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "cpu/x86.h"
#include "machine/pc/acpi.h"
#include "machine/pc/loader.h"

/* Offsets in the page of boot parameters. From SETUP_SECTORS on, a bzImage starts the same way. */
enum {
    ACPI_ROOT = 0x070,
    E820_COUNT = 0x1e8,
    SETUP_SECTORS = 0x1f1,
    BOOT_FLAG = 0x1fe,
    MAGIC = 0x202,
    VERSION = 0x206,
    LOADER_TYPE = 0x210,
    LOAD_FLAGS = 0x211,
    INITRD_ADDRESS = 0x218,
    INITRD_SIZE = 0x21c,
    COMMAND_LINE = 0x228,
    EXTRA_LOAD_FLAGS = 0x236,
    PAYLOAD_OFFSET = 0x248,
    PAYLOAD_SIZE = 0x24c,
    HEADER_END = 0x26c,
    E820_TABLE = 0x2d0,
    PARAMETER_BYTES = 0x1000,
};

enum { HDRS = 0x53726448, FIRST_64_BIT_VERSION = 0x20c, KERNEL_64 = 1, SECTOR = 512 };
enum { LARGE_PAGE = 2 << 20 };

static uint64_t get(const uint8_t *bytes, size_t offset, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, bytes + offset, size);
    return value;
}

static void set(uint8_t *bytes, size_t offset, size_t size, uint64_t value)
{
    memcpy(bytes + offset, &value, size);
}

static enum pmu_status place_bzimage(struct pmu_loader *loader)
{
    const uint8_t *file = loader->image->kernel;
    uint64_t start = (file[SETUP_SECTORS] + 1) * SECTOR + get(file, PAYLOAD_OFFSET, 4);
    uint64_t packed_size = get(file, PAYLOAD_SIZE, 4);

    if (get(file, VERSION, 2) < FIRST_64_BIT_VERSION || !(file[EXTRA_LOAD_FLAGS] & KERNEL_64))
        return pmu_fail(loader->error, PMU_ERR_UNSUPPORTED,
                        "it is not a 64-bit kernel of Linux 3.8 or later");
    if (packed_size < 4 || start + packed_size > loader->image->kernel_size)
        return pmu_fail(loader->error, PMU_ERR_INPUT, "the bzImage is cut short");

    /* The payload ends with its unpacked size. Only gzip counts that as part of its stream. */
    size_t size = get(file, start + packed_size - 4, 4);
    bool gzip = !memcmp(file + start, "\x1f\x8b", 2);

    if (!size || size > PMU_LARGEST_KERNEL)
        return pmu_fail(loader->error, PMU_ERR_INPUT,
                        "the bzImage is damaged: it claims a kernel of %zu bytes", size);

    void *vmlinux = malloc(size);

    if (!vmlinux)
        return pmu_fail_memory(loader->error);

    size_t unpacked = size;
    enum pmu_status status = pmu_image_unpack(file + start, packed_size - (gzip ? 0 : 4), vmlinux,
                                              &unpacked, loader->error);

    if (!status && unpacked != size)
        status =
            pmu_fail(loader->error, PMU_ERR_INPUT, "its kernel cannot be unpacked: it ends early");
    if (!status)
        status = pmu_loader_place_elf(loader, vmlinux, size);
    free(vmlinux);
    return status;
}

static void write_parameters(const struct pmu_loader *loader, uint8_t *parameters)
{
    enum { UNKNOWN_LOADER = 0xff, LOADED_HIGH = 1 };

    set(parameters, ACPI_ROOT, 8, PMU_ACPI_BASE);
    set(parameters, LOADER_TYPE, 1, UNKNOWN_LOADER);
    set(parameters, LOAD_FLAGS, 1, LOADED_HIGH);
    set(parameters, INITRD_ADDRESS, 4, loader->initrd);
    set(parameters, INITRD_SIZE, 4, loader->image->initrd_size);
    set(parameters, COMMAND_LINE, 4, PMU_BOOT_COMMAND_LINE);
    set(parameters, E820_COUNT, 1, loader->range_count);
    memcpy(parameters + E820_TABLE, loader->ranges, loader->range_count * sizeof *loader->ranges);
}

struct table_pool {
    const struct pmu_loader *loader;
    uint64_t next;
};

static void *table_at(void *context, uint64_t pa, uint64_t size, bool write)
{
    const struct table_pool *pool = context;

    (void)write;
    return pmu_loader_low_memory(pool->loader, pa, size);
}

static bool allocate_table(void *context, uint64_t size, uint64_t *pa)
{
    struct table_pool *pool = context;

    *pa = pool->next;
    pool->next += size;
    return pool->next <= PMU_LOW_MEMORY_END;
}

static enum pmu_status enter_long_mode(const struct pmu_loader *loader)
{
    struct table_pool pool = {loader, PMU_BOOT_TABLES};
    struct pmu_builder builder = {
        .paging = {.format = PMU_PAGING_X86_4LEVEL},
        .phys = {&pool, table_at},
        .allocate = allocate_table,
    };
    enum pmu_status status = pmu_builder_start(&builder, loader->error);

    for (uint64_t pa = 0; !status && pa < loader->memory_end; pa += LARGE_PAGE)
        status = pmu_builder_map(&builder, pa, pa, LARGE_PAGE,
                                 PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE, loader->error);
    if (status)
        return status;
    pmu_cpu_set_paging(loader->cpu, &builder.paging);
    pmu_cpu_enter(loader->cpu, false);
    pmu_loader_set_segments(loader, true);
    pmu_cpu_set(loader->cpu, PMU_X86_RSI, PMU_BOOT_INFO);
    pmu_cpu_set(loader->cpu, PMU_REG_SP, PMU_BOOT_GDT);
    pmu_cpu_set(loader->cpu, PMU_REG_PC, loader->entry);
    return PMU_OK;
}

static enum pmu_status place_kernel(struct pmu_loader *loader, uint8_t *parameters)
{
    const uint8_t *file = loader->image->kernel;
    size_t size = loader->image->kernel_size;

    if (size >= HEADER_END && get(file, MAGIC, 4) == HDRS) {
        memcpy(parameters + SETUP_SECTORS, file + SETUP_SECTORS, HEADER_END - SETUP_SECTORS);
        return place_bzimage(loader);
    }
    if (size < EI_NIDENT || memcmp(file, ELFMAG, SELFMAG) != 0)
        return pmu_fail(loader->error, PMU_ERR_INPUT,
                        "it is not a bzImage, a vmlinux or a Multiboot 1 image; for arm64, give "
                        "--cpu cortex-a76");
    if (file[EI_CLASS] != ELFCLASS64 || !pmu_image_is_linux(file, size))
        return pmu_fail(loader->error, PMU_ERR_INPUT,
                        "it is an ELF file, but neither a 64-bit vmlinux nor one with a "
                        "Multiboot 1 header in its first 8192 bytes");
    set(parameters, BOOT_FLAG, 2, 0xaa55);
    set(parameters, MAGIC, 4, HDRS);
    set(parameters, VERSION, 2, FIRST_64_BIT_VERSION);
    return pmu_loader_place_elf(loader, file, size);
}

enum pmu_status pmu_load_linux(struct pmu_loader *loader)
{
    uint8_t *parameters = pmu_loader_low_memory(loader, PMU_BOOT_INFO, PARAMETER_BYTES);
    enum pmu_status status = place_kernel(loader, parameters);

    if (!status)
        status = pmu_loader_place_initrd(loader);
    if (status)
        return status;
    write_parameters(loader, parameters);
    loader->pc->machine.scheduler.state.booting = true;
    return enter_long_mode(loader);
}
