/* Writes a small ELF file from which gdb learns the architecture and a kernel's symbols. */
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "debug/debugger.h"
#include "machine/symbols.h"

enum { TEXT_SECTION = 1, NAME_SECTION, LAST_SYMBOL_REACH = 4096 };

struct table {
    FILE *symbols, *names;
    uint64_t start, end;
};

static uint32_t add_name(FILE *names, const char *name)
{
    uint32_t offset = ftell(names);

    fwrite(name, 1, strlen(name) + 1, names);
    return offset;
}

static void add_symbol(void *context, const char *name, uint64_t address, uint64_t size)
{
    struct table *table = context;
    Elf64_Sym symbol = {
        .st_name = add_name(table->names, name),
        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
        .st_shndx = TEXT_SECTION,
        .st_value = address,
        .st_size = size,
    };

    fwrite(&symbol, sizeof symbol, 1, table->symbols);
    table->start = pmu_min(table->start, address);
    table->end = pmu_max(table->end, address + pmu_max(size, LAST_SYMBOL_REACH));
}

static bool add_section(Elf *elf, Elf64_Shdr header, Elf_Data contents)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = section ? elf_newdata(section) : NULL;

    if (!data)
        return false;
    *elf64_getshdr(section) = header;
    *data = contents;
    data->d_version = EV_CURRENT;
    data->d_align = sizeof(uint64_t);
    return true;
}

/* Offsets in `section_names`. */
enum { TEXT_NAME = 1, STRTAB_NAME = 7, SYMTAB_NAME = 15 };
static const char section_names[] = "\0.text\0.strtab\0.symtab";

static bool add_table(Elf *elf, const struct table *table, Elf_Data names, Elf_Data symbols)
{
    uint64_t start = table->start & -sizeof(uint64_t);

    elf64_getehdr(elf)->e_shstrndx = NAME_SECTION;
    return add_section(elf,
                       (Elf64_Shdr){.sh_name = TEXT_NAME,
                                    .sh_type = SHT_NOBITS,
                                    .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                    .sh_addr = start},
                       (Elf_Data){.d_size = table->end - start}) &&
           add_section(elf, (Elf64_Shdr){.sh_name = STRTAB_NAME, .sh_type = SHT_STRTAB}, names) &&
           add_section(elf,
                       (Elf64_Shdr){.sh_name = SYMTAB_NAME,
                                    .sh_type = SHT_SYMTAB,
                                    .sh_link = NAME_SECTION,
                                    .sh_info = 1, /* the first that is not local */
                                    .sh_entsize = sizeof(Elf64_Sym)},
                       symbols);
}

static bool add_header(Elf *elf, enum pmu_arch arch)
{
    static const struct {
        uint8_t class, order;
        uint16_t machine;
    } kinds[] = {
        [PMU_ARCH_X86_64] = {ELFCLASS64, ELFDATA2LSB, EM_X86_64},
        [PMU_ARCH_ARM64] = {ELFCLASS64, ELFDATA2LSB, EM_AARCH64},
        [PMU_ARCH_SPARC64] = {ELFCLASS64, ELFDATA2MSB, EM_SPARCV9},
        [PMU_ARCH_PPC8XX] = {ELFCLASS32, ELFDATA2MSB, EM_PPC},
    };
    GElf_Ehdr header = {
        .e_ident = {[EI_CLASS] = kinds[arch].class, [EI_DATA] = kinds[arch].order},
        .e_type = ET_EXEC,
        .e_machine = kinds[arch].machine,
        .e_version = EV_CURRENT,
    };

    return gelf_newehdr(elf, kinds[arch].class) && gelf_update_ehdr(elf, &header);
}

bool pmu_gdb_write_symbols(enum pmu_arch arch, struct pmu_symbols *symbols, int descriptor)
{
    Elf_Data names = {.d_type = ELF_T_BYTE}, entries = {.d_type = ELF_T_SYM};
    struct table table = {open_memstream((char **)&entries.d_buf, &entries.d_size),
                          open_memstream((char **)&names.d_buf, &names.d_size), UINT64_MAX, 0};
    bool written = table.symbols && table.names;

    if (written && symbols) {
        fwrite(&(Elf64_Sym){0}, sizeof(Elf64_Sym), 1, table.symbols);
        fwrite(section_names, sizeof section_names, 1, table.names);
        pmu_symbols_visit(symbols, add_symbol, &table);
    }
    written &= table.symbols && !fclose(table.symbols);
    written &= table.names && !fclose(table.names);

    Elf *elf = elf_version(EV_CURRENT) ? elf_begin(descriptor, ELF_C_WRITE, NULL) : NULL;
    written = written && add_header(elf, arch) &&
              (!table.end || add_table(elf, &table, names, entries)) &&
              elf_update(elf, ELF_C_WRITE) > 0;
    elf_end(elf);
    free(names.d_buf);
    free(entries.d_buf);
    return written;
}
