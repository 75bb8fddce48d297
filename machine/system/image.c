#include "machine/system/image.h"

#include <archive.h>
#include <inttypes.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "base/path.h"

enum pmu_status pmu_image_command_line(const struct pmu_pc_image *image, const char *first,
                                       char line[PMU_MAX_COMMAND_LINE + 1], struct pmu_error *error)
{
    const char *rest = image->command_line ? image->command_line : "";
    int length =
        snprintf(line, PMU_MAX_COMMAND_LINE + 1, "%s%s%s", first, *first && *rest ? " " : "", rest);

    if (length < 0 || length > PMU_MAX_COMMAND_LINE)
        return pmu_fail(error, PMU_ERR_LIMIT, "the command line has %d bytes; the limit is %d",
                        length, PMU_MAX_COMMAND_LINE);
    return PMU_OK;
}

bool pmu_image_is_linux(const void *bytes, size_t size)
{
    static const char banner[] = "Linux version ";

    return size && memmem(bytes, size, banner, sizeof banner - 1);
}

bool pmu_image_is_zboot(const void *bytes, size_t size)
{
    return size >= PMU_ARM64_HEADER_BYTES && !memcmp(bytes, "MZ\0\0zimg", 8);
}

bool pmu_image_is_arm64(const void *bytes, size_t size)
{
    enum { MAGIC = 0x38 };

    return size >= PMU_ARM64_HEADER_BYTES && !memcmp((const char *)bytes + MAGIC, "ARM\x64", 4);
}

enum pmu_status pmu_image_unpack(const void *packed, size_t packed_size, void *bytes, size_t *size,
                                 struct pmu_error *error)
{
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    enum pmu_status status = PMU_OK;
    la_ssize_t unpacked;

    if (!archive)
        return pmu_fail_memory(error);
    archive_read_support_filter_all(archive);
    archive_read_support_format_raw(archive);
    if (archive_read_open_memory(archive, packed, packed_size) ||
        archive_read_next_header(archive, &entry) ||
        (unpacked = archive_read_data(archive, bytes, *size)) < 0)
        status = pmu_fail(error, PMU_ERR_INPUT, "its kernel cannot be unpacked: %s",
                          archive_errno(archive) ? archive_error_string(archive) : "it ends early");
    else
        *size = unpacked;
    archive_read_free(archive);
    return status;
}

static Elf *open_elf(const void *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    return elf_memory((char *)bytes, size);
}

bool pmu_image_elf_header(const void *bytes, size_t size, GElf_Ehdr *header)
{
    Elf *elf = open_elf(bytes, size);
    bool found = gelf_getehdr(elf, header);

    elf_end(elf);
    return found;
}

enum pmu_status pmu_image_place_elf(const void *bytes, size_t size,
                                    const struct pmu_segment_sink *sink, uint64_t *entry,
                                    struct pmu_error *error)
{
    Elf *elf = open_elf(bytes, size);
    GElf_Ehdr header = {0};
    GElf_Phdr segment;
    enum pmu_status status = PMU_OK;

    gelf_getehdr(elf, &header);
    *entry = header.e_entry;
    for (int i = 0; !status && i < header.e_phnum; i++) {
        if (!gelf_getphdr(elf, i, &segment) || segment.p_offset > size ||
            segment.p_filesz > size - segment.p_offset) {
            status = pmu_fail(error, PMU_ERR_INPUT, "it is cut short, in ELF segment %d", i);
        } else if (segment.p_type == PT_LOAD && segment.p_memsz) {
            if (header.e_entry - segment.p_vaddr < segment.p_memsz)
                *entry = header.e_entry - segment.p_vaddr + segment.p_paddr;
            status = sink->place(sink->context, segment.p_paddr,
                                 (const uint8_t *)bytes + segment.p_offset,
                                 pmu_min(segment.p_filesz, segment.p_memsz), segment.p_memsz);
        }
    }
    elf_end(elf);
    return status;
}

enum pmu_status pmu_pc_load(struct pmu_pc *pc, const struct pmu_pc_image *image,
                            struct pmu_error *error)
{
    return pc->ops->load(pc, image, NULL, error);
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
                               &(struct pmu_placement){.bias = pc->symbol_bias}, NULL))
        pmu_package_set_symbolizer(pc->machine.package,
                                   &(struct pmu_symbolizer){pc->machine.symbols, name_address});
}

static enum pmu_status load_mapped(struct pmu_pc *pc, const char *path,
                                   const struct pmu_bytes *kernel, const struct pmu_bytes *initrd,
                                   const char *arguments, struct pmu_error *error)
{
    struct pmu_pc_image image = {kernel->data, kernel->size, initrd->data, initrd->size, arguments};
    enum pmu_status status = pc->ops->load(pc, &image, path, error);

    if (status)
        pmu_error_prefix(error, "%s", path);
    else
        read_symbols(pc, path, kernel);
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
        status = load_mapped(pc, kernel, &kernel_bytes, &initrd_bytes, arguments, error);
    pmu_bytes_unmap(&kernel_bytes);
    pmu_bytes_unmap(&initrd_bytes);
    return status;
}
