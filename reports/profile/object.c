#include "reports/profile/object.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/bits.h"
#include "machine/symbols.h"

enum { MOST_SEGMENTS = 8, MOST_STUB_SECTIONS = 4 };

/* Each row holds from its address up to that of the next. */
struct table {
    struct row {
        uint64_t address;
        struct pmu_source_file *file;
        uint32_t line;
        uint32_t length; /* in `sequences`, which has an index into `lines` for its `line` */
    } * rows;
    size_t count, capacity;
};

struct pmu_object {
    GElf_Phdr segments[MOST_SEGMENTS]; /* those with code */
    GElf_Shdr stubs[MOST_STUB_SECTIONS];
    unsigned segment_count, stub_count;
    struct pmu_symbols *symbols;
    struct table starts; /* of the functions that can be unwound, which even a stripped file has */
    /* Only the sequences are sorted, which is quicker. Each one's lines are in order already. */
    struct table lines, sequences;
    void *files; /* for tsearch() */
};

static bool add_row(struct table *table, struct row row)
{
    struct row *rows = pmu_array_grow(table->rows, table->count, &table->capacity, sizeof *rows);

    if (!rows)
        return false;
    table->rows = rows;
    table->rows[table->count++] = row;
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

static const struct row *find_row(const struct table *table, uint64_t address)
{
    size_t low = 0, high = table->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (table->rows[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &table->rows[low - 1] : NULL;
}

/* Linkers write the index of .eh_frame in one way: a header, then a sorted pair for each function.
 */
static bool read_starts(struct pmu_object *object, Elf *elf, const GElf_Phdr *segment)
{
    static const uint8_t header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { FIRST_PAIR = 3 };
    int64_t offset = (int64_t)segment->p_offset;
    const Elf_Data *bytes = elf_getdata_rawchunk(elf, offset, sizeof header, ELF_T_BYTE);
    const Elf_Data *words = elf_getdata_rawchunk(elf, offset, segment->p_filesz, ELF_T_SWORD);

    if (!bytes || !words || memcmp(bytes->d_buf, header, sizeof header) != 0)
        return true;
    for (size_t i = FIRST_PAIR; i < words->d_size / sizeof(int32_t); i += 2) {
        uint64_t start = segment->p_vaddr + ((const int32_t *)words->d_buf)[i];

        if (!add_row(&object->starts, (struct row){.address = start}))
            return false;
    }
    return true;
}

static bool read_layout(struct pmu_object *object, Elf *elf)
{
    GElf_Phdr segment;
    GElf_Shdr header;
    size_t names;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME && !read_starts(object, elf, &segment))
            return false;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            object->segment_count < MOST_SEGMENTS)
            object->segments[object->segment_count++] = segment;
    }
    if (elf_getshdrstrndx(elf, &names))
        return true;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (name && !fnmatch(".?(i)plt*", name, FNM_EXTMATCH) &&
            object->stub_count < MOST_STUB_SECTIONS)
            object->stubs[object->stub_count++] = header;
    }
    return true;
}

static bool read_symbols(struct pmu_object *object, Dwfl_Module *module)
{
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word index;
        GElf_Shdr section;
        Elf *elf;
        const char *name =
            dwfl_module_getsym_info(module, i, &symbol, &address, &index, &elf, NULL);

        if (!name || !*name || !gelf_getshdr(elf_getscn(elf, index), &section) ||
            !(section.sh_flags & SHF_EXECINSTR))
            continue;
        /* A local label with no type is a place inside a function of assembly. */
        if (GELF_ST_TYPE(symbol.st_info) == STT_SECTION ||
            symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_NOTYPE))
            continue;
        if (pmu_symbols_add(object->symbols, "", name, address, symbol.st_size, NULL))
            return false;
    }
    return true;
}

static int compare_files(const void *left, const void *right)
{
    return strcmp(((const struct pmu_source_file *)left)->path,
                  ((const struct pmu_source_file *)right)->path);
}

/* Null if out of memory. */
static struct pmu_source_file *find_file(struct pmu_object *object, Dwarf_Files *files,
                                         const char *name)
{
    const char *const *folders;
    size_t count;
    bool is_relative = *name != '/' && !dwarf_getsrcdirs(files, &folders, &count) && count &&
                       folders[0] && *folders[0] == '/';
    const char *folder = is_relative ? folders[0] : "";
    size_t size = strlen(folder) + strlen(name) + 2;
    struct pmu_source_file *file = calloc(1, sizeof *file + size);

    if (!file)
        return NULL;
    snprintf(file->path, size, "%s%s%s", folder, is_relative ? "/" : "", name);

    struct pmu_source_file **known = (void *)tsearch(file, &object->files, compare_files);
    if (!known || *known != file)
        free(file);
    return known ? *known : NULL;
}

static bool add_lines(struct pmu_object *object, Dwarf_Files *files, Dwarf_Lines *lines,
                      size_t count, Dwarf_Addr bias)
{
    struct pmu_source_file *file = NULL;
    const char *last_name = NULL;
    size_t first = object->lines.count;

    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        const char *name = dwarf_linesrc(line, NULL, NULL);
        Dwarf_Addr address;
        bool ends;
        int number;

        if (!name || dwarf_lineaddr(line, &address) || dwarf_lineno(line, &number) ||
            dwarf_lineendsequence(line, &ends))
            continue;
        if (name != last_name && !(file = find_file(object, files, name)))
            return false;
        last_name = name;

        struct row row = {.address = address + bias, .file = file, .line = number};
        if (!add_row(&object->lines, ends ? (struct row){.address = row.address} : row))
            return false;
        if (!ends && i + 1 < count)
            continue;

        struct row sequence = {object->lines.rows[first].address, NULL, first,
                               object->lines.count - first};
        if (sequence.address < row.address && !add_row(&object->sequences, sequence))
            return false;
        first = object->lines.count;
    }
    return true;
}

/*
 * libdw inflates every compressed section at once, which for a C library takes longer than many a
 * run. This hides the large ones that lines do not need.
 */
static void hide_sections(Elf *elf)
{
    GElf_Shdr header;
    size_t names;

    if (elf_getshdrstrndx(elf, &names))
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (name && header.sh_flags & SHF_COMPRESSED &&
            !fnmatch(".debug_@(info|abbrev|loc*|rnglists|ranges)", name, FNM_EXTMATCH)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

static bool read_lines(struct pmu_object *object, Dwfl_Module *module)
{
    GElf_Sym symbol;
    Dwarf_Addr bias;
    Elf *elf;

    /* A separate debug file has the symbols too. */
    if (dwfl_module_getsym_info(module, 0, &symbol, &bias, NULL, &elf, NULL) &&
        elf != dwfl_module_getelf(module, &bias))
        hide_sections(elf);

    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    Dwarf_CU *unit = NULL;
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t count;

    for (Dwarf_Off offset = 0;
         dwarf && !dwarf_next_lines(dwarf, offset, &offset, &unit, &files, NULL, &lines, &count);)
        if (!add_lines(object, files, lines, count, bias))
            return false;
    if (object->sequences.count)
        qsort(object->sequences.rows, object->sequences.count, sizeof(struct row), compare_rows);
    return true;
}

static bool read_file(struct pmu_object *object, Dwfl *session, int descriptor, const char *path,
                      bool lines)
{
    int file = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    Dwfl_Module *module = file < 0 ? NULL : dwfl_report_elf(session, path, path, file, 0, true);
    Dwarf_Addr bias;

    if (!module) {
        if (file >= 0)
            close(file);
        return true;
    }
    dwfl_report_end(session, NULL, NULL);

    Elf *elf = dwfl_module_getelf(module, &bias);
    return !elf || (read_layout(object, elf) && read_symbols(object, module) &&
                    (!lines || read_lines(object, module)));
}

struct pmu_object *pmu_object_read(int descriptor, const char *path, bool lines)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct pmu_object *object = calloc(1, sizeof *object);
    Dwfl *session = dwfl_begin(&callbacks);

    if (!object || !session || !(object->symbols = pmu_symbols_new()) ||
        !read_file(object, session, descriptor, path, lines)) {
        pmu_object_free(object);
        object = NULL;
    }
    dwfl_end(session);
    return object;
}

void pmu_object_free(struct pmu_object *object)
{
    if (!object)
        return;
    pmu_symbols_free(object->symbols);
    tdestroy(object->files, free);
    free(object->starts.rows);
    free(object->lines.rows);
    free(object->sequences.rows);
    free(object);
}

struct pmu_object_place pmu_object_find(struct pmu_object *object, uint64_t offset)
{
    struct pmu_object_place place = {0};
    struct pmu_symbol symbol;

    for (unsigned i = 0; i < object->segment_count; i++)
        if (offset - object->segments[i].p_offset < object->segments[i].p_filesz)
            place.address = offset - object->segments[i].p_offset + object->segments[i].p_vaddr;
    for (unsigned i = 0; i < object->stub_count; i++)
        place.is_stub |= place.address - object->stubs[i].sh_addr < object->stubs[i].sh_size;

    if (pmu_symbols_find(object->symbols, place.address, &symbol)) {
        place.function = place.address - symbol.offset;
        place.symbol = symbol.name;
    } else {
        const struct row *start = find_row(&object->starts, place.address);

        place.function = start ? start->address : 0;
    }
    return place;
}

struct pmu_source_line pmu_object_line(const struct pmu_object *object, uint64_t address)
{
    const struct row *sequence = find_row(&object->sequences, address);
    const struct row *row =
        sequence ? find_row(&(struct table){.rows = object->lines.rows + sequence->line,
                                            .count = sequence->length},
                            address)
                 : NULL;

    return row ? (struct pmu_source_line){row->file, row->line} : (struct pmu_source_line){0};
}
