/*
 * Loads an image as Linux's Documentation/arch/arm64/booting.rst asks: the first core enters it at
 * EL1 with the MMU off, and with the address of the device tree in X0.
 */
#include <ctype.h>
#include <inttypes.h>
#include <libfdt.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "machine/system/image.h"
#include "machine/virt/virt.h"

/* Offsets in RAM, as QEMU has them. */
enum { HEADERLESS_OFFSET = 512 << 10, KERNEL_OFFSET = 2 << 20, BARE_METAL_ROOM = 128 << 20 };
enum { PAGE = 64 << 10 }; /* the largest that a kernel may have */

struct loader {
    struct pmu_pc *pc;
    struct pmu_error *error;
    bool is_linux;
    uint64_t bias; /* added to an ELF file's physical addresses */
    uint64_t entry, kernel_end;
};

static enum pmu_status place(void *context, uint64_t pa, const void *bytes, uint64_t size,
                             uint64_t memory_size)
{
    struct loader *loader = context;

    pa += loader->bias;
    if (pa < PMU_VIRT_RAM || pa > PMU_VIRT_RAM + PMU_PC_MAX_MEMORY)
        return pmu_fail(loader->error, PMU_ERR_UNSUPPORTED,
                        "it loads at physical address 0x%" PRIx64 ", but RAM starts at 0x%" PRIx64,
                        pa, PMU_VIRT_RAM);
    if (!pmu_ram_at(loader->pc->machine.ram, pa, memory_size, false))
        return pmu_fail(loader->error, PMU_ERR_LIMIT,
                        "it reaches past the machine's %" PRIu64 " MiB; give it more memory",
                        loader->pc->config.memory >> 20);
    pmu_pc_copy_physical(loader->pc, pa, (void *)bytes, size, true);
    loader->kernel_end = pmu_max(loader->kernel_end, pa + memory_size);
    return PMU_OK;
}

static enum pmu_status place_image(struct loader *loader, const uint8_t *bytes, size_t size)
{
    enum { BIG_ENDIAN_KERNEL = 1 };
    struct {
        uint64_t code, text_offset, image_size, flags;
    } header;

    memcpy(&header, bytes, sizeof header);
    if (header.flags & BIG_ENDIAN_KERNEL)
        return pmu_fail(loader->error, PMU_ERR_UNSUPPORTED,
                        "it is big-endian, and the board runs only little-endian code");
    if (!header.image_size) /* before Linux 3.17 */
        header.text_offset = HEADERLESS_OFFSET;
    loader->entry = PMU_VIRT_RAM + (header.text_offset ? header.text_offset : KERNEL_OFFSET);
    return place(loader, loader->entry, bytes, size, pmu_max(size, header.image_size));
}

/* A vmlinux and a position-independent file go where their stripped forms would. */
static enum pmu_status place_elf(struct loader *loader, const GElf_Ehdr *header, const void *bytes,
                                 size_t size)
{
    if (header->e_machine != EM_AARCH64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        (header->e_type != ET_EXEC && header->e_type != ET_DYN))
        return pmu_fail(loader->error, PMU_ERR_INPUT,
                        "it is an ELF file, but not a linked one for little-endian arm64");
    if (loader->is_linux)
        loader->bias = PMU_VIRT_RAM + KERNEL_OFFSET - header->e_entry;
    else if (header->e_type == ET_DYN && header->e_entry < PMU_VIRT_RAM)
        loader->bias = loader->pc->symbol_bias = PMU_VIRT_RAM + HEADERLESS_OFFSET;

    enum pmu_status status = pmu_image_place_elf(
        bytes, size, &(struct pmu_segment_sink){loader, place}, &loader->entry, loader->error);

    loader->entry += loader->bias;
    return status;
}

/* Any bytes could be a headerless binary, but those of a script or a cpio archive are not. */
static bool is_text(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < pmu_min(size, PMU_ARM64_HEADER_BYTES); i++)
        if (bytes[i] > '~' || (bytes[i] < ' ' && !isspace(bytes[i])))
            return false;
    return true;
}

static enum pmu_status place_unpacked(struct loader *loader, const uint8_t *bytes, size_t size)
{
    enum { BZIMAGE_MAGIC = 0x202 };
    GElf_Ehdr header;

    loader->is_linux = pmu_image_is_linux(bytes, size);
    if (size < sizeof(uint32_t))
        return pmu_fail(loader->error, PMU_ERR_INPUT, "it is too short to hold an instruction");
    if (pmu_image_is_arm64(bytes, size))
        return place_image(loader, bytes, size);
    if (pmu_image_elf_header(bytes, size, &header))
        return place_elf(loader, &header, bytes, size);
    if (size >= BZIMAGE_MAGIC + 4 && !memcmp(bytes + BZIMAGE_MAGIC, "HdrS", 4))
        return pmu_fail(loader->error, PMU_ERR_INPUT, "it is a bzImage, which needs an x86 --cpu");
    if (size >= sizeof(struct fdt_header) && fdt_magic(bytes) == FDT_MAGIC)
        return pmu_fail(loader->error, PMU_ERR_INPUT,
                        "it is a device tree; the board makes its own");
    if (is_text(bytes, size))
        return pmu_fail(loader->error, PMU_ERR_INPUT,
                        "it starts with text, so it is not an Image, an ELF file or a binary");
    loader->entry = PMU_VIRT_RAM + HEADERLESS_OFFSET;
    return place(loader, loader->entry, bytes, size, size);
}

static enum pmu_status place_packed(struct loader *loader, const uint8_t *packed,
                                    size_t packed_size)
{
    /* What is cut off at the size of RAM is found not to fit. */
    size_t size = pmu_min(loader->pc->config.memory, PMU_LARGEST_KERNEL);
    void *bytes = malloc(size);

    if (!bytes)
        return pmu_fail_memory(loader->error);

    enum pmu_status status = pmu_image_unpack(packed, packed_size, bytes, &size, loader->error);

    if (!status && size == PMU_LARGEST_KERNEL)
        status = pmu_fail(loader->error, PMU_ERR_LIMIT, "it unpacks to 1 GiB or more");
    if (!status)
        status = place_unpacked(loader, bytes, size);
    free(bytes);
    return status;
}

/* By gzip, xz or zstd. */
static bool is_packed(const void *bytes, size_t size)
{
    static const char *const magics[] = {"\x1f\x8b\x08", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd"};

    for (size_t i = 0; i < PMU_COUNT(magics); i++)
        if (size >= strlen(magics[i]) && !memcmp(bytes, magics[i], strlen(magics[i])))
            return true;
    return false;
}

static enum pmu_status place_kernel(struct loader *loader, const uint8_t *bytes, size_t size)
{
    struct {
        uint32_t magic[2], offset, size;
    } zboot;

    if (!pmu_image_is_zboot(bytes, size))
        return (is_packed(bytes, size) ? place_packed : place_unpacked)(loader, bytes, size);
    memcpy(&zboot, bytes, sizeof zboot);
    if ((uint64_t)zboot.offset + zboot.size > size)
        return pmu_fail(loader->error, PMU_ERR_INPUT, "the EFI zboot image is cut short");
    return place_packed(loader, bytes + zboot.offset, zboot.size);
}

/*
 * The tree and then the initrd follow the kernel. A bare-metal image does not say where its zeroed
 * data and its stack end, so it is left some room.
 */
static enum pmu_status place_data(struct loader *loader, const struct pmu_pc_image *image,
                                  const char *command_line, uint64_t *tree)
{
    struct pmu_pc *pc = loader->pc;
    uint64_t room = loader->is_linux ? 0 : pmu_min(pc->config.memory / 2, BARE_METAL_ROOM);

    *tree = pmu_align_up(pmu_max(loader->kernel_end, PMU_VIRT_RAM + room), KERNEL_OFFSET);

    const struct pmu_virt_chosen chosen = {
        command_line, pmu_align_up(*tree + PMU_VIRT_TREE_BYTES, PAGE), image->initrd_size};
    void *bytes = pmu_ram_at(pc->machine.ram, *tree, PMU_VIRT_TREE_BYTES, true);

    if (!bytes ||
        (image->initrd_size &&
         !pmu_pc_copy_physical(pc, chosen.initrd, (void *)image->initrd, image->initrd_size, true)))
        return pmu_fail(loader->error, PMU_ERR_LIMIT,
                        "it, the device tree and an initrd of %zu bytes do not fit in %" PRIu64
                        " MiB; give the machine more memory",
                        image->initrd_size, pc->config.memory >> 20);
    return pmu_virt_write_tree((struct pmu_virt *)pc, &chosen, bytes, loader->error);
}

enum pmu_status pmu_virt_load(struct pmu_pc *pc, const struct pmu_pc_image *image, const char *path,
                              struct pmu_error *error)
{
    struct loader loader = {pc, .error = error};
    char line[PMU_MAX_COMMAND_LINE + 1];
    uint64_t tree = 0;
    enum pmu_status status = place_kernel(&loader, image->kernel, image->kernel_size);

    if (!status && (loader.entry % sizeof(uint32_t) ||
                    !pmu_ram_at(pc->machine.ram, loader.entry, sizeof(uint32_t), false)))
        status =
            pmu_fail(error, PMU_ERR_INPUT,
                     "its entry, 0x%" PRIx64 ", is not aligned or is outside RAM", loader.entry);
    if (!status)
        status = pmu_image_command_line(
            image, path && loader.is_linux ? "console=ttyAMA0 panic=-1 nokaslr" : "", line, error);
    if (!status)
        status = place_data(&loader, image, line, &tree);
    if (status)
        return status;
    pc->machine.scheduler.state.booting = loader.is_linux;
    ((struct pmu_virt *)pc)->is_bare_metal = !loader.is_linux;
    pmu_virt_start_core((struct pmu_virt *)pc, 0, loader.entry, tree);
    return PMU_OK;
}
