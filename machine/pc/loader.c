#include "machine/pc/loader.h"

#include <inttypes.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "cpu/x86.h"
#include "machine/pc/acpi.h"

enum { USABLE = 1, RESERVED = 2, PAGE = 0x1000, RESET_VECTOR = 0xffff0 };

void *pmu_loader_low_memory(const struct pmu_loader *loader, uint64_t pa, size_t size)
{
    return pmu_ram_at(loader->pc->machine.ram, pa, size, true);
}

enum pmu_status pmu_loader_place(struct pmu_loader *loader, uint64_t pa, const void *bytes,
                                 uint64_t size, uint64_t memory_size)
{
    if (pa < PMU_HIGH_MEMORY || pa > PMU_DEVICE_HOLE || memory_size > PMU_DEVICE_HOLE - pa)
        return pmu_fail(loader->error, PMU_ERR_UNSUPPORTED,
                        "it loads 0x%" PRIx64 " bytes at physical address 0x%" PRIx64
                        ", but a kernel must lie between 1 MiB and 3 GiB",
                        memory_size, pa);
    if (pa + memory_size > loader->memory_end)
        return pmu_fail(loader->error, PMU_ERR_LIMIT,
                        "it reaches past the machine's %" PRIu64 " MiB; give it more memory",
                        loader->memory_end >> 20);
    if (size)
        pmu_pc_copy_physical(loader->pc, pa, (void *)bytes, size, true);
    loader->kernel_end = pmu_max(loader->kernel_end, pa + memory_size);
    return PMU_OK;
}

static enum pmu_status place_segment(void *loader, uint64_t pa, const void *bytes, uint64_t size,
                                     uint64_t memory_size)
{
    return pmu_loader_place(loader, pa, bytes, size, memory_size);
}

enum pmu_status pmu_loader_place_elf(struct pmu_loader *loader, const void *bytes, size_t size)
{
    GElf_Ehdr header;

    if (!pmu_image_elf_header(bytes, size, &header) || header.e_type != ET_EXEC ||
        (header.e_machine != EM_386 && header.e_machine != EM_X86_64))
        return pmu_fail(loader->error, PMU_ERR_INPUT, "it holds no x86 ELF kernel");
    return pmu_image_place_elf(bytes, size, &(struct pmu_segment_sink){loader, place_segment},
                               &loader->entry, loader->error);
}

enum pmu_status pmu_loader_place_initrd(struct pmu_loader *loader)
{
    const struct pmu_pc_image *image = loader->image;
    uint64_t end = loader->memory_end;

    if (!image->initrd_size)
        return PMU_OK;
    if (pmu_align_up(loader->kernel_end, PAGE) + image->initrd_size > end)
        return pmu_fail(loader->error, PMU_ERR_LIMIT,
                        "it and an initrd of %zu bytes do not fit in %" PRIu64 " MiB%s",
                        image->initrd_size, end >> 20,
                        end < PMU_DEVICE_HOLE ? "; give the machine more memory" : "");
    loader->initrd = (end - image->initrd_size) & -PAGE;
    pmu_pc_copy_physical(loader->pc, loader->initrd, (void *)image->initrd, image->initrd_size,
                         true);
    return PMU_OK;
}

void pmu_loader_set_segments(const struct pmu_loader *loader, bool long_mode)
{
    const struct pmu_x86_segment code = {0x10, 0, UINT32_MAX, long_mode ? 0xaf9b00 : 0xcf9b00};
    const struct pmu_x86_segment data = {0x18, 0, UINT32_MAX, 0xcf9300};
    const uint32_t gdt[][2] = {[2] = {UINT16_MAX, code.flags}, {UINT16_MAX, data.flags}};

    memcpy(pmu_loader_low_memory(loader, PMU_BOOT_GDT, sizeof gdt), gdt, sizeof gdt);
    pmu_x86_set_segment(loader->cpu, PMU_X86_GDTR,
                        &(struct pmu_x86_segment){.base = PMU_BOOT_GDT, .limit = sizeof gdt - 1});
    for (int reg = PMU_X86_ES; reg <= PMU_X86_GS; reg++)
        pmu_x86_set_segment(loader->cpu, reg, reg == PMU_X86_CS ? &code : &data);
}

static void map_memory(struct pmu_loader *loader)
{
    uint64_t end = loader->pc->machine.layout.end;
    struct pmu_memory_range *range = loader->ranges;

    loader->memory_end = pmu_min(end, PMU_DEVICE_HOLE);
    *range++ = (struct pmu_memory_range){0, PMU_LOW_MEMORY_END, USABLE};
    *range++ = (struct pmu_memory_range){PMU_LOW_MEMORY_END, PMU_HIGH_MEMORY - PMU_LOW_MEMORY_END,
                                         RESERVED};
    *range++ =
        (struct pmu_memory_range){PMU_HIGH_MEMORY, loader->memory_end - PMU_HIGH_MEMORY, USABLE};
    if (end > PMU_DEVICE_HOLE_END)
        *range++ =
            (struct pmu_memory_range){PMU_DEVICE_HOLE_END, end - PMU_DEVICE_HOLE_END, USABLE};
    loader->range_count = range - loader->ranges;
}

static void act_as_firmware(const struct pmu_loader *loader)
{
    enum { SPURIOUS_VECTOR = 0xf0, APIC_ON = 0x1ff };
    /* mov $PMU_RESET_PORT, %dx; out %al, %dx: a jump back to the firmware is a reboot. */
    static const uint8_t reboot[] = {0xba, PMU_RESET_PORT & 0xff, PMU_RESET_PORT >> 8, 0xee};
    const struct pmu_machine *machine = &loader->pc->machine;

    pmu_acpi_build(pmu_loader_low_memory(loader, PMU_ACPI_BASE, PMU_ACPI_BYTES), machine->cores);
    memcpy(pmu_loader_low_memory(loader, RESET_VECTOR, sizeof reboot), reboot, sizeof reboot);
    pmu_chipset_write(pmu_x86_chipset(machine), 0, PMU_SPACE_MEMORY,
                      PMU_APIC_BASE + SPURIOUS_VECTOR, 4, APIC_ON);
}

enum pmu_status pmu_load_pc(struct pmu_pc *pc, const struct pmu_pc_image *image, const char *path,
                            struct pmu_error *error)
{
    struct pmu_loader loader = {pc, pc->machine.cpus[0], image, .error = error};
    const char *first = !path                     ? ""
                        : pmu_is_multiboot(image) ? basename(path)
                                                  : "console=ttyS0 panic=-1";
    char *line = pmu_loader_low_memory(&loader, PMU_BOOT_COMMAND_LINE, PMU_MAX_COMMAND_LINE + 1);
    enum pmu_status status = pmu_image_command_line(image, first, line, error);
    GElf_Ehdr header;

    if (status)
        return status;
    if (pmu_image_is_arm64(image->kernel, image->kernel_size) ||
        (pmu_image_elf_header(image->kernel, image->kernel_size, &header) &&
         header.e_machine == EM_AARCH64) ||
        pmu_image_is_zboot(image->kernel, image->kernel_size))
        return pmu_fail(error, PMU_ERR_INPUT, "it is for arm64; give --cpu cortex-a76");
    map_memory(&loader);
    act_as_firmware(&loader);
    return pmu_is_multiboot(image) ? pmu_load_multiboot(&loader) : pmu_load_linux(&loader);
}
