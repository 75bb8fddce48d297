#include "traces/scenario/assembler.h"

#include <elfutils/libdw.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/error.h"
#include "base/tools.h"

#define START "pmuemu.start"
#define END "pmuemu.end"

static const struct toolchain {
    const char *triplet;
    const char *option;  /* lets the assembler take the whole instruction set */
    const char *unknown; /* what it says about a word that is no mnemonic */
} toolchains[] = {
    [PMU_ARCH_X86_64] = {"x86_64-linux-gnu", "--64", "no such instruction"},
    [PMU_ARCH_ARM64] = {"aarch64-linux-gnu", "-march=armv8.2-a+crypto+fp16+dotprod+rcpc",
                        "unknown mnemonic"},
    [PMU_ARCH_SPARC64] = {"sparc64-linux-gnu", "-Av9b", "Unknown opcode"},
    [PMU_ARCH_PPC8XX] = {"powerpc-linux-gnu", "-mregnames", "unrecognized opcode"},
};

/* The files have no names on disk, so nothing is left behind however the run ends. */
enum file { SOURCE, OBJECT, SCRIPT, IMAGE, MESSAGES, FILES };

enum { TOOL_SECONDS = 30, TOOL_FILE_BYTES = 1 << 29, MOST_MESSAGES = 5 };

#define TOOL_MEMORY (UINT64_C(2) << 30)

struct job {
    const struct pmu_assembly *assembly;
    int fds[FILES];
    char paths[FILES][32];
    struct pmu_error *error;
};

static enum pmu_status fail(struct job *job, enum pmu_status status)
{
    pmu_error_prefix(job->error, "%s:%" PRIu64, job->assembly->file, job->assembly->first_line - 1);
    return status;
}

static enum pmu_status fail_system(struct job *job)
{
    return fail(job, pmu_fail(job->error, PMU_ERR_SYSTEM, "cannot assemble: %s", strerror(errno)));
}

/* Copies the tool's complaints about lines of the source, with the scenario's line numbers. */
static void translate_messages(const struct job *job, char *text, FILE *out)
{
    const char *source = job->paths[SOURCE];
    unsigned count = 0;
    char *rest;

    for (char *line = strtok_r(text, "\n", &rest); line && count < MOST_MESSAGES;
         line = strtok_r(NULL, "\n", &rest)) {
        char *place = strstr(line, source), *cause;

        if (!place || place[strlen(source)] != ':')
            continue;

        uint64_t number = strtoull(place + strlen(source) + 1, &cause, 10);

        if (!number || *cause != ':' || strstr(cause, ": Info: "))
            continue;
        if (cause[1] == '(' && strstr(cause, "): "))
            cause = strstr(cause, "): ") + 1;
        if (!strncmp(cause, ": Error", strlen(": Error")))
            cause += strlen(": Error");
        fprintf(out, "%s%s:%" PRIu64 "%s", count++ ? "\n" : "", job->assembly->file,
                job->assembly->first_line + number - 1, cause);
    }
}

/* Passes on what the tool said: warnings if it succeeded, and otherwise the cause. */
static enum pmu_status report(struct job *job, const char *tool, int how)
{
    char text[8192] = "", first[256];
    struct pmu_error translated = {""};

    if (pread(job->fds[MESSAGES], text, sizeof text - 1, 0) < 0 ||
        ftruncate(job->fds[MESSAGES], 0) || lseek(job->fds[MESSAGES], 0, SEEK_SET) < 0)
        return fail_system(job);
    if (WIFSIGNALED(how) || strstr(text, "File too large"))
        return fail(job, pmu_fail(job->error, PMU_ERR_LIMIT,
                                  "%s was stopped; a block may take %d seconds to assemble, and "
                                  "hold %d MiB apart from .bss",
                                  tool, TOOL_SECONDS, TOOL_FILE_BYTES >> 20));

    const char *title = strstr(text, "Assembler messages:\n");
    const char *cause = title ? strchr(title, '\n') + 1 : text;
    FILE *out = fmemopen(translated.message, sizeof translated.message - 1, "w");

    if (!out)
        return fail_system(job);
    if (!strncmp(cause, job->paths[SOURCE], strlen(job->paths[SOURCE])))
        cause += strlen(job->paths[SOURCE]) + strlen(": ");
    snprintf(first, sizeof first, "%.*s", (int)strcspn(cause, "\n"), cause);
    translate_messages(job, text, out);
    fclose(out);
    if (!how && *translated.message && job->assembly->warnings)
        fprintf(job->assembly->warnings, "%s\n", translated.message);
    if (!how)
        return PMU_OK;
    if (*translated.message)
        return pmu_fail(job->error, PMU_ERR_INPUT, "%s", translated.message);
    return fail(job, pmu_fail(job->error, PMU_ERR_INPUT, "%s", first));
}

static int spawn(struct job *job, const char **arguments, pid_t *pid)
{
    static char *const environment[] = {"LC_ALL=C", NULL};
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    /* Copying a descriptor onto itself lets this child, and no other thread's, inherit it. */
    for (int file = 0; file < MESSAGES; file++)
        posix_spawn_file_actions_adddup2(&actions, job->fds[file], job->fds[file]);
    posix_spawn_file_actions_adddup2(&actions, job->fds[MESSAGES], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, job->fds[MESSAGES], STDERR_FILENO);

    int problem = posix_spawnp(pid, arguments[0], &actions, NULL, (char **)arguments, environment);

    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

/* The first argument is the tool's plain name, which serves if there is none with the triplet. */
static enum pmu_status run_tool(struct job *job, const char **arguments)
{
    const char *plain = arguments[0], *triplet = toolchains[job->assembly->arch].triplet;
    struct pmu_path bundled;
    char name[64];
    pid_t pid;
    int how;

    snprintf(name, sizeof name, "%s-%s", triplet, plain);
    arguments[0] = name;

    int problem = spawn(job, arguments, &pid);

    arguments[0] = plain;
    if (problem == ENOENT && job->assembly->arch == PMU_ARCH_X86_64) {
        if (pmu_tool_find_bundled(plain, &bundled))
            arguments[0] = bundled.text;
        problem = spawn(job, arguments, &pid);
    }
    if (problem)
        return fail(job, pmu_fail(job->error, PMU_ERR_SYSTEM,
                                  "cannot run %s: %s; install GNU binutils for %s, or give "
                                  "machine code with `code`",
                                  name, strerror(problem), triplet));
    prlimit(pid, RLIMIT_CPU, &(struct rlimit){TOOL_SECONDS, TOOL_SECONDS}, NULL);
    prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){TOOL_FILE_BYTES, TOOL_FILE_BYTES}, NULL);
    prlimit(pid, RLIMIT_AS, &(struct rlimit){TOOL_MEMORY, TOOL_MEMORY}, NULL);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &how, 0)) < 0)
        return fail_system(job);
    return report(job, plain, how);
}

typedef bool symbol_visitor(struct job *job, const char *name, const GElf_Sym *symbol,
                            void *result);

static bool visit_symbols(struct job *job, Elf *elf, symbol_visitor *visit, void *result)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        for (int i = 1; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

            if (name && *name && GELF_ST_TYPE(symbol.st_info) <= STT_FUNC &&
                !visit(job, name, &symbol, result))
                return false;
        }
    }
    return true;
}

static bool import_symbol(struct job *job, const char *name, const GElf_Sym *symbol, void *result)
{
    uint64_t value;
    bool is_address;

    (void)result;
    if (symbol->st_shndx != SHN_UNDEF ||
        !job->assembly->find(job->assembly->context, name, &value, &is_address))
        return true;
    return dprintf(job->fds[SCRIPT], "HIDDEN(\"%s\" = 0x%" PRIx64 ");\n", name, value) > 0;
}

/* Data goes on a page of its own, so that stores to it are not stores to code. */
static enum pmu_status write_script(struct job *job)
{
    Elf *object = elf_begin(job->fds[OBJECT], ELF_C_READ_MMAP, NULL);
    bool written = visit_symbols(job, object, import_symbol, NULL) &&
                   dprintf(job->fds[SCRIPT],
                           "SECTIONS { . = 0x%" PRIx64 ";\n"
                           ".text : { *(.text) *(.text.*) }\n"
                           ". = ALIGN(8192);\n"
                           ".data : { *(.rodata*) *(.data*) *(.got*) }\n"
                           ".bss : { *(.bss*) *(COMMON) } }\n",
                           job->assembly->base) > 0;

    elf_end(object);
    return written ? PMU_OK : fail_system(job);
}

static bool export_symbol(struct job *job, const char *name, const GElf_Sym *symbol, void *result)
{
    const struct pmu_assembly *assembly = job->assembly;
    struct pmu_assembled *assembled = result;
    uint64_t known;
    bool is_address;

    if (!strcmp(name, START))
        assembled->start = symbol->st_value;
    else if (!strcmp(name, END))
        assembled->end = symbol->st_value;
    else if (*name != '$' && !(assembly->find(assembly->context, name, &known, &is_address) &&
                               known == symbol->st_value))
        return assembly->define(assembly->context, name, symbol->st_value,
                                symbol->st_shndx != SHN_ABS);
    return true;
}

static bool export_lines(const struct job *job, Elf *elf)
{
    const struct pmu_assembly *assembly = job->assembly;
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    Dwarf_Off next;
    size_t count = 0;
    bool recorded = true;

    if (dwarf && dwarf_next_lines(dwarf, 0, &next, &unit, NULL, NULL, &lines, &count))
        count = 0;
    for (size_t i = 0; recorded && i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        bool last;
        int line;

        if (!dwarf_lineaddr(row, &address) && !dwarf_lineno(row, &line) &&
            !dwarf_lineendsequence(row, &last) && !last)
            recorded =
                assembly->record_line(assembly->context, address, assembly->first_line + line - 1);
    }
    dwarf_end(dwarf);
    return recorded;
}

static enum pmu_status export_sections(struct job *job, Elf *elf, struct pmu_assembled *assembled)
{
    const struct pmu_assembly *assembly = job->assembly;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) || !header.sh_size)
            continue;
        if (header.sh_addr < assembly->base || header.sh_addr > assembly->limit ||
            header.sh_size > assembly->limit - header.sh_addr)
            return fail(job, pmu_fail(job->error, PMU_ERR_LIMIT,
                                      "the blocks do not fit below 0x%" PRIx64
                                      "; a larger buffer can use any plain address",
                                      assembly->limit));
        assembled->top = pmu_max(assembled->top, header.sh_addr + header.sh_size);

        const Elf_Data *data = header.sh_type == SHT_NOBITS ? NULL : elf_rawdata(section, NULL);

        if (data && !assembly->place(assembly->context, header.sh_addr, data->d_buf, data->d_size))
            return pmu_fail_memory(job->error);
    }
    return PMU_OK;
}

static enum pmu_status export_image(struct job *job, struct pmu_assembled *assembled)
{
    Elf *elf = elf_begin(job->fds[IMAGE], ELF_C_READ_MMAP, NULL);
    enum pmu_status status = export_sections(job, elf, assembled);

    if (!status && !(visit_symbols(job, elf, export_symbol, assembled) && export_lines(job, elf)))
        status = pmu_fail_memory(job->error);
    if (!status && (!assembled->start || assembled->end < assembled->start ||
                    assembled->end + job->assembly->guard > assembled->top))
        status = fail(job, pmu_fail(job->error, PMU_ERR_INPUT,
                                    "the assembler stopped before the block's end; remove any "
                                    ".end, and close each comment"));
    elf_end(elf);
    return status;
}

/* Labels can wait for the linker, but .rept and most arithmetic need a constant's value now. */
static void write_constants(const struct pmu_assembly *assembly, FILE *out)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    char name[256];
    uint64_t value;
    bool is_address;

    for (const char *at = assembly->source; (at = strpbrk(at, letters));) {
        int length = (int)strspn(at, letters);

        snprintf(name, sizeof name, "%.*s", length, at);
        at += length;
        if (assembly->find(assembly->context, name, &value, &is_address) && !is_address)
            fprintf(out, ".set %s, %" PRId64 "; ", name, (int64_t)value);
    }
}

/* What is added before the source shares its first line, so that no line's number changes. */
static enum pmu_status write_source(struct job *job)
{
    FILE *out = fopen(job->paths[SOURCE], "we");

    if (!out)
        return fail_system(job);
    write_constants(job->assembly, out);
    /* The assembler puts literal pools and other subsections after the guard. */
    fprintf(out, START ": ;%s\n.text 0\n" END ": .skip %u\n", job->assembly->source,
            job->assembly->guard);
    return fclose(out) ? fail_system(job) : PMU_OK;
}

static enum pmu_status open_files(struct job *job)
{
    memset(job->fds, -1, sizeof job->fds);
    for (int file = 0; file < FILES; file++) {
        job->fds[file] = memfd_create("pmuemu-asm", MFD_CLOEXEC);
        if (job->fds[file] < 0)
            return fail_system(job);
        snprintf(job->paths[file], sizeof job->paths[file], "/proc/self/fd/%d", job->fds[file]);
    }
    return PMU_OK;
}

static void close_files(const struct job *job)
{
    for (int file = 0; file < FILES && job->fds[file] >= 0; file++)
        close(job->fds[file]);
}

static enum pmu_status run_assembler(struct job *job)
{
    const struct pmu_assembly *assembly = job->assembly;

    return run_tool(job, (const char *[]){"as", toolchains[assembly->arch].option, "-g", "-I",
                                          assembly->folder, "-o", job->paths[OBJECT],
                                          job->paths[SOURCE], NULL});
}

bool pmu_is_mnemonic(enum pmu_arch arch, const char *name)
{
    const struct pmu_assembly assembly = {.arch = arch, .file = "", .folder = ".", .first_line = 1};
    struct pmu_error error;
    struct job job = {.assembly = &assembly, .error = &error};
    enum pmu_status status = PMU_ERR_SYSTEM;

    if (!open_files(&job) && dprintf(job.fds[SOURCE], "%s\n", name) > 0)
        status = run_assembler(&job);
    close_files(&job);
    /* Any other complaint is about the missing operands. */
    return !status || (status == PMU_ERR_INPUT && !strstr(error.message, toolchains[arch].unknown));
}

enum pmu_status pmu_assemble(const struct pmu_assembly *assembly, struct pmu_assembled *assembled,
                             struct pmu_error *error)
{
    struct job job = {.assembly = assembly, .error = error};

    *assembled = (struct pmu_assembled){0};
    elf_version(EV_CURRENT);

    enum pmu_status status = open_files(&job);

    if (!status)
        status = write_source(&job);
    if (!status)
        status = run_assembler(&job);
    if (!status)
        status = write_script(&job);
    if (!status)
        status = run_tool(&job, (const char *[]){"ld", "-n", "-e0", "-T", job.paths[SCRIPT], "-o",
                                                 job.paths[IMAGE], job.paths[OBJECT], NULL});
    if (!status)
        status = export_image(&job, assembled);
    close_files(&job);
    return status;
}
