#include "machine/symbols.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>
#include <zlib.h>

#include "base/array.h"
#include "base/bits.h"
#include "base/error.h"

/* How far the last symbol of a module reaches if it has no size. */
enum { UNSIZED_REACH = 4096 };

struct named {
    uint64_t address, size;
    char *name;
};

struct module {
    struct module *prev, *next;
    char *name;
    uint64_t start, size, offset; /* of a mapping; otherwise the size is 0 */
    bool unread, unsorted;
    struct named *entries;
    size_t count, capacity;
};

struct pmu_symbols {
    struct module *modules; /* the newest first */
    void *mappings;         /* those that are, for tsearch() */
};

struct pmu_symbols *pmu_symbols_new(void)
{
    return calloc(1, sizeof(struct pmu_symbols));
}

static void keep(void *module)
{
    (void)module;
}

void pmu_symbols_clear(struct pmu_symbols *symbols)
{
    tdestroy(symbols->mappings, keep);
    symbols->mappings = NULL;
    while (symbols->modules) {
        struct module *module = symbols->modules;

        symbols->modules = module->next;
        for (size_t i = 0; i < module->count; i++)
            free(module->entries[i].name);
        free(module->entries);
        free(module->name);
        free(module);
    }
}

void pmu_symbols_free(struct pmu_symbols *symbols)
{
    if (symbols)
        pmu_symbols_clear(symbols);
    free(symbols);
}

static struct module *add_module(struct pmu_symbols *symbols, const char *name)
{
    struct module *module = calloc(1, sizeof *module);

    if (module)
        module->name = strdup(name);
    if (!module || !module->name) {
        free(module);
        return NULL;
    }
    DL_PREPEND(symbols->modules, module);
    return module;
}

static bool add_entry(struct module *module, const char *name, uint64_t address, uint64_t size)
{
    struct named *entries =
        pmu_array_grow(module->entries, module->count, &module->capacity, sizeof *entries);

    if (!entries)
        return false;
    module->entries = entries;
    char *copy = strdup(name);
    if (!copy)
        return false;
    module->entries[module->count++] = (struct named){address, size, copy};
    module->unsorted = true;
    return true;
}

static bool place_symbol(Elf *elf, const GElf_Sym *symbol, const struct pmu_placement *placement,
                         uint64_t *address)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    uint64_t base = placement->bias;
    GElf_Shdr section;
    size_t names;

    if (type == STT_SECTION || type == STT_FILE || type == STT_TLS ||
        symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return false;
    if (placement->section) {
        if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
            elf_getshdrstrndx(elf, &names))
            return false;
        const char *name = elf_strptr(elf, names, section.sh_name);
        if (!name || !placement->section(placement->context, name, &base))
            return false;
    }
    *address = base + symbol->st_value;
    return true;
}

static bool read_symbols(struct module *module, Elf *elf, const struct pmu_placement *placement)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;

        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *table = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            uint64_t address;

            /* Arm's "$x" and "$d" mark code and data, and name nothing. */
            if (name && *name && *name != '$' && place_symbol(elf, &symbol, placement, &address) &&
                !add_entry(module, name, address, symbol.st_size))
                return false;
        }
    }
    return true;
}

struct elf_file {
    int descriptor;
    Elf *elf;
};

static struct elf_file open_elf(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    elf_version(EV_CURRENT);
    return (struct elf_file){descriptor, elf_begin(descriptor, ELF_C_READ, NULL)};
}

static void close_elf(struct elf_file file)
{
    elf_end(file.elf);
    if (file.descriptor >= 0)
        close(file.descriptor);
}

/* Two segments may share a page of the file. If a mapping holds both, the code segment wins. */
static void read_mapped_file(struct module *module)
{
    struct elf_file file = open_elf(module->name);
    struct pmu_placement placement = {0};
    bool found = false;
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || segment.p_offset >= module->offset + module->size ||
            segment.p_offset + segment.p_filesz <= module->offset)
            continue;
        if (!found || segment.p_flags & PF_X)
            placement.bias = module->start - module->offset + segment.p_offset - segment.p_vaddr;
        found = true;
    }
    if (found)
        read_symbols(module, file.elf, &placement);
    close_elf(file);
}

static int compare_mappings(const void *left, const void *right)
{
    const struct module *a = left, *b = right;
    int order = memcmp((uint64_t[]){a->start, a->size, a->offset},
                       (uint64_t[]){b->start, b->size, b->offset}, 3 * sizeof(uint64_t));

    return order ? order : strcmp(a->name, b->name);
}

enum pmu_status pmu_symbols_add_mapping(struct pmu_symbols *symbols, const char *path,
                                        uint64_t start, uint64_t size, uint64_t offset,
                                        struct pmu_error *error)
{
    struct module wanted = {.name = (char *)path, .start = start, .size = size, .offset = offset};
    struct module **known = tfind(&wanted, &symbols->mappings, compare_mappings);
    struct module *module = known ? *known : NULL;

    /* A program that maps one file over and over must not grow the table. */
    if (module) {
        DL_DELETE(symbols->modules, module);
        DL_PREPEND(symbols->modules, module);
        return PMU_OK;
    }
    module = add_module(symbols, path);
    if (!module)
        return pmu_fail_memory(error);
    module->start = start;
    module->size = size;
    module->offset = offset;
    module->unread = true;
    return tsearch(module, &symbols->mappings, compare_mappings) ? PMU_OK : pmu_fail_memory(error);
}

struct pmu_symbols *pmu_symbols_copy_mappings(const struct pmu_symbols *symbols)
{
    struct pmu_symbols *copy = pmu_symbols_new();

    /* The oldest first. The list's `prev` links go round. */
    for (const struct module *module = symbols->modules; copy && module;) {
        module = module->prev;
        if (module->size && pmu_symbols_add_mapping(copy, module->name, module->start, module->size,
                                                    module->offset, NULL)) {
            pmu_symbols_free(copy);
            return NULL;
        }
        if (module == symbols->modules)
            break;
    }
    return copy;
}

enum pmu_status pmu_symbols_add_image(struct pmu_symbols *symbols, const char *module,
                                      const void *image, size_t size,
                                      const struct pmu_placement *placement,
                                      struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)image, size);
    if (elf_kind(elf) != ELF_K_ELF) {
        status = pmu_fail(error, PMU_ERR_INPUT, "%s: not an ELF file", module);
    } else {
        struct module *added = add_module(symbols, module);

        if (!added || !read_symbols(added, elf, placement))
            status = pmu_fail_memory(error);
    }
    elf_end(elf);
    return status;
}

enum pmu_status pmu_symbols_add(struct pmu_symbols *symbols, const char *module, const char *name,
                                uint64_t address, uint64_t size, struct pmu_error *error)
{
    struct module *owner = symbols->modules;

    while (owner && (owner->size || strcmp(owner->name, module) != 0))
        owner = owner->next;
    if (!owner)
        owner = add_module(symbols, module);
    return owner && add_entry(owner, name, address, size) ? PMU_OK : pmu_fail_memory(error);
}

/* Of several names for one address, the best sorts last: sized, and with the fewest underscores. */
static int compare_entries(const void *left, const void *right)
{
    const struct named *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    int underscores = (int)strspn(b->name, "_") - (int)strspn(a->name, "_");
    return underscores ? underscores : strcmp(b->name, a->name);
}

static void prepare(struct module *module)
{
    if (module->unread)
        read_mapped_file(module);
    if (module->unsorted)
        qsort(module->entries, module->count, sizeof *module->entries, compare_entries);
    module->unread = module->unsorted = false;
}

static const struct named *find_entry(struct module *module, uint64_t address)
{
    prepare(module);

    size_t low = 0, high = module->count;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (module->entries[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;

    const struct named *entry = &module->entries[low - 1];
    uint64_t reach = entry->size ? entry->size : low < module->count ? UINT64_MAX : UNSIZED_REACH;
    return address - entry->address < reach ? entry : NULL;
}

bool pmu_symbols_find(struct pmu_symbols *symbols, uint64_t address, struct pmu_symbol *symbol)
{
    bool found = false;

    for (struct module *module = symbols->modules; module; module = module->next) {
        if (module->size && address - module->start >= module->size)
            continue;

        /* The sections of kernel modules interleave, so the nearest symbol of any wins. */
        const struct named *entry = find_entry(module, address);
        if (entry && (!found || address - entry->address < symbol->offset)) {
            *symbol = (struct pmu_symbol){module->name, entry->name, address - entry->address};
            found = true;
        }
        if (!module->size)
            continue;
        if (!found)
            *symbol =
                (struct pmu_symbol){module->name, NULL, address - module->start + module->offset};
        return true;
    }
    return found;
}

void pmu_symbols_visit(struct pmu_symbols *symbols,
                       void (*visit)(void *context, const char *name, uint64_t address,
                                     uint64_t size),
                       void *context)
{
    for (struct module *module = symbols->modules; module; module = module->next) {
        prepare(module);
        for (size_t i = 0; i < module->count; i++)
            visit(context, module->entries[i].name, module->entries[i].address,
                  module->entries[i].size);
    }
}

void pmu_symbols_describe(struct pmu_symbols *symbols, uint64_t address, char *text, size_t size)
{
    struct pmu_symbol symbol;

    if (!symbols || !pmu_symbols_find(symbols, address, &symbol))
        snprintf(text, size, "0x%" PRIx64, address);
    else if (symbol.name)
        snprintf(text, size, "0x%" PRIx64 " (%s+0x%" PRIx64 " in %s)", address, symbol.name,
                 symbol.offset, basename(symbol.module));
    else
        snprintf(text, size, "0x%" PRIx64 " (%s+0x%" PRIx64 ")", address, basename(symbol.module),
                 symbol.offset);
}

bool pmu_symbols_name(void *symbols, uint64_t address, char *text, size_t size)
{
    struct pmu_symbol symbol;

    if (!pmu_symbols_find(symbols, address, &symbol))
        return false;
    snprintf(text, size, "%s+0x%" PRIx64, symbol.name ? symbol.name : basename(symbol.module),
             symbol.offset);
    return true;
}

/* Recordings hold it, so it cannot change. */
uint64_t pmu_fingerprint(int descriptor)
{
    uint8_t page[4096];
    struct stat about;
    ssize_t size = pread(descriptor, page, sizeof page, 0);

    if (size <= 0 || fstat(descriptor, &about))
        return 0;
    return (uint64_t)about.st_size << 32 | crc32(0, page, size);
}

size_t pmu_build_id(const char *path, uint8_t id[PMU_BUILD_ID_MAX])
{
    struct elf_file file = open_elf(path);
    const void *note;
    ssize_t found = file.elf ? dwelf_elf_gnu_build_id(file.elf, &note) : 0;
    size_t length = found > 0 ? pmu_min(found, PMU_BUILD_ID_MAX) : 0;

    if (length)
        memcpy(id, note, length);
    close_elf(file);
    return length;
}
