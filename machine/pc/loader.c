#include "machine/pc/loader.h"

#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "base/path.h"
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

static enum pmu_status place_segments(struct pmu_loader *loader, Elf *elf, const uint8_t *bytes,
                                      size_t size)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    enum pmu_status status = PMU_OK;

    if (!gelf_getehdr(elf, &header) || header.e_type != ET_EXEC ||
        (header.e_machine != EM_386 && header.e_machine != EM_X86_64))
        return pmu_fail(loader->error, PMU_ERR_INPUT, "it holds no x86 ELF kernel");
    loader->entry = header.e_entry;
    for (int i = 0; !status && i < header.e_phnum; i++) {
        if (!gelf_getphdr(elf, i, &segment) || segment.p_offset > size ||
            segment.p_filesz > size - segment.p_offset)
            return pmu_fail(loader->error, PMU_ERR_INPUT, "it is cut short, in ELF segment %d", i);
        if (segment.p_type != PT_LOAD || !segment.p_memsz)
            continue;
        if (header.e_entry - segment.p_vaddr < segment.p_memsz)
            loader->entry = header.e_entry - segment.p_vaddr + segment.p_paddr;
        status = pmu_loader_place(loader, segment.p_paddr, bytes + segment.p_offset,
                                  pmu_min(segment.p_filesz, segment.p_memsz), segment.p_memsz);
    }
    return status;
}

enum pmu_status pmu_loader_place_elf(struct pmu_loader *loader, const void *bytes, size_t size)
{
    elf_version(EV_CURRENT);

    Elf *elf = elf_memory((char *)bytes, size);
    enum pmu_status status = place_segments(loader, elf, bytes, size);

    elf_end(elf);
    return status;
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

enum pmu_status pmu_pc_load(struct pmu_pc *pc, const struct pmu_pc_image *image,
                            struct pmu_error *error)
{
    struct pmu_loader loader = {pc, pc->machine.cpus[0], image, .error = error};
    size_t length = image->command_line ? strlen(image->command_line) : 0;

    if (length > PMU_MAX_COMMAND_LINE)
        return pmu_fail(error, PMU_ERR_LIMIT, "the command line has %zu bytes; the limit is %d",
                        length, PMU_MAX_COMMAND_LINE);
    if (length)
        memcpy(pmu_loader_low_memory(&loader, PMU_BOOT_COMMAND_LINE, length), image->command_line,
               length);
    map_memory(&loader);
    act_as_firmware(&loader);
    return pmu_is_multiboot(image) ? pmu_load_multiboot(&loader) : pmu_load_linux(&loader);
}

static bool name_address(void *symbols, uint64_t va, char *text, size_t size)
{
    struct pmu_symbol symbol;

    if (!pmu_symbols_find(symbols, va, &symbol) || !symbol.name)
        return false;
    snprintf(text, size, "%s+0x%" PRIx64, symbol.name, symbol.offset);
    return true;
}

/* Names only make messages clearer, so an image that is not ELF goes without. */
static void read_symbols(struct pmu_pc *pc, const char *path, const struct pmu_bytes *kernel)
{
    pc->machine.symbols = pmu_symbols_new();
    if (pc->machine.symbols &&
        !pmu_symbols_add_image(pc->machine.symbols, path, kernel->data, kernel->size,
                               &(struct pmu_placement){0}, NULL))
        pmu_package_set_symbolizer(pc->machine.package,
                                   &(struct pmu_symbolizer){pc->machine.symbols, name_address});
}

static enum pmu_status load_mapped(struct pmu_pc *pc, const char *path,
                                   const struct pmu_bytes *kernel, const struct pmu_bytes *initrd,
                                   const char *arguments, struct pmu_error *error)
{
    struct pmu_pc_image image = {kernel->data, kernel->size, initrd->data, initrd->size, NULL};
    const char *first = pmu_is_multiboot(&image) ? basename(path) : "console=ttyS0 panic=-1";
    char *line;

    if (asprintf(&line, "%s%s%s", first, *arguments ? " " : "", arguments) < 0)
        return pmu_fail_memory(error);
    image.command_line = line;

    enum pmu_status status = pmu_pc_load(pc, &image, error);

    if (status)
        pmu_error_prefix(error, "%s", path);
    else
        read_symbols(pc, path, kernel);
    free(line);
    return status;
}

enum pmu_status pmu_pc_load_files(struct pmu_pc *pc, const char *kernel, const char *initrd,
                                  const char *arguments, struct pmu_error *error)
{
    struct pmu_bytes kernel_bytes = {0}, initrd_bytes = {0};
    enum pmu_status status = pmu_bytes_map(kernel, &kernel_bytes, error);

    if (!status && initrd)
        status = pmu_bytes_map(initrd, &initrd_bytes, error);
    if (!status)
        status = load_mapped(pc, kernel, &kernel_bytes, &initrd_bytes, arguments ? arguments : "",
                             error);
    pmu_bytes_unmap(&kernel_bytes);
    pmu_bytes_unmap(&initrd_bytes);
    return status;
}
