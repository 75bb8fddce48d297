#include "linux/dependencies.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/error.h"
#include "base/spawn.h"

/* As much of a #! line as Linux reads. */
enum { HEAD_BYTES = 256 };

struct program {
    char script_line[HEAD_BYTES]; /* what follows #!, or "" */
    unsigned machine;             /* EM_NONE unless it is ELF */
    /* Of an ELF program, or "". The two lists have a colon after each item. */
    struct pmu_path interpreter, libraries, run_path;
};

struct walk {
    const struct pmu_dependencies_search *search;
    pmu_dependencies_visitor *visit;
    void *context;
    struct pmu_error *error;
};

/* A stripped file may have no sections, so its strings are found by their address. */
static Elf_Data *read_strings(Elf *elf, Elf_Data *dynamic)
{
    GElf_Xword address = 0, size = 0;
    GElf_Phdr segment;
    GElf_Dyn entry;

    for (int i = 0; gelf_getdyn(dynamic, i, &entry); i++) {
        if (entry.d_tag == DT_STRTAB)
            address = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRSZ)
            size = entry.d_un.d_val;
    }
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return elf_getdata_rawchunk(elf, segment.p_offset + (address - segment.p_vaddr), size,
                                        ELF_T_BYTE);
    }
    return NULL;
}

static void read_dynamic(Elf *elf, const GElf_Phdr *segment, struct program *program)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, segment->p_offset, segment->p_filesz, ELF_T_DYN);
    Elf_Data *strings = read_strings(elf, data);
    GElf_Dyn entry;

    for (int i = 0; strings && gelf_getdyn(data, i, &entry); i++) {
        bool is_path = entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
        struct pmu_path *list = is_path ? &program->run_path : &program->libraries;
        size_t at = entry.d_un.d_val;

        if ((is_path || entry.d_tag == DT_NEEDED) && at < strings->d_size)
            *list = pmu_path("%s%.*s:", list->text, (int)pmu_min(strings->d_size - at, PATH_MAX),
                             (const char *)strings->d_buf + at);
    }
}

static void read_elf(int fd, struct program *program)
{
    elf_version(EV_CURRENT);

    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (gelf_getehdr(elf, &header))
        program->machine = header.e_machine;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_DYNAMIC)
            read_dynamic(elf, &segment, program);
        else if (segment.p_type == PT_INTERP &&
                 pread(fd, program->interpreter.text, PATH_MAX, segment.p_offset) < 0)
            break;
    }
    elf_end(elf);
}

static void read_program(const char *path, struct program *program)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char head[HEAD_BYTES + 1] = "";

    *program = (struct program){0};
    if (fd < 0)
        return;
    if (read(fd, head, HEAD_BYTES) > 0 && !memcmp(head, ELFMAG, SELFMAG))
        read_elf(fd, program);
    else
        sscanf(head, "#!%255[^\n]", program->script_line);
    close(fd);
}

static bool runs(const struct pmu_linux_arch *arch, const struct program *program)
{
    return program->machine == arch->machine ||
           (program->machine == EM_386 && arch->machine == EM_X86_64);
}

bool pmu_dependencies_is_for(const struct pmu_linux_arch *arch, const char *path)
{
    struct program program;

    read_program(path, &program);
    return program.machine == arch->machine;
}

static enum pmu_status visit(const struct walk *walk, const char *path, const char *source,
                             bool complete)
{
    return walk->visit(walk->context, &(struct pmu_dependency){path, source, complete},
                       walk->error);
}

/* With "#!/usr/bin/env -S NAME=VALUE python3 -u", python3 is needed too. */
static enum pmu_status visit_interpreters(const struct walk *walk, char *line)
{
    char *rest, *word = strtok_r(line, " \t", &rest);
    enum pmu_status status = PMU_OK;
    struct pmu_path found;

    if (!word || word[0] != '/')
        return PMU_OK;
    if (pmu_path_exists(word))
        status = visit(walk, word, NULL, false);
    if (status || strcmp(basename(word), "env") != 0)
        return status;
    do
        word = strtok_r(NULL, " \t", &rest);
    while (word && (word[0] == '-' || strchr(word, '=')));
    return word && pmu_path_search(word, &found) ? visit(walk, found.text, NULL, false) : PMU_OK;
}

/*
 * The host's own loader lists them, as for ldd, so that none of the file's code runs. It is told
 * to pass over the builds of a library for newer CPUs, which the guest's loader would not choose.
 */
static enum pmu_status visit_libraries(const struct walk *walk, const char *path,
                                       const char *loader)
{
    struct pmu_spawn spawn = {
        .arguments = (const char *[]){loader, "--glibc-hwcaps-mask", "x86-64-v2", path, NULL},
        .environment = (const char *[]){"LD_TRACE_LOADED_OBJECTS=1", walk->search->libraries, NULL},
    };
    enum pmu_status status = pmu_spawn(&spawn, walk->error);
    char *rest = spawn.output;

    /* "\tlibc.so.6 => /lib/libc.so.6 (0x7f00)", or the path alone. It may be relative. */
    for (char *line; !status && (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *end = strrchr(line, '(');
        const char *start = arrow ? arrow + strlen(" => ") : line + 1;

        if (line[0] == '\t' && end && end > start) {
            end[-1] = '\0';
            if (pmu_path_exists(start))
                status = visit(walk, start, NULL, true);
        }
    }
    free(spawn.output);
    return status;
}

static bool try_folder(const struct walk *walk, const char *folder, const char *name,
                       struct pmu_path *found)
{
    *found = pmu_path("%s/%s", folder, name);
    return pmu_dependencies_is_for(walk->search->arch, found->text);
}

/* The fetched libraries come first, then the cross compiler's, and then the host's. */
static bool find_in_system(const struct walk *walk, const char *name, struct pmu_path *found)
{
    const char *triplet = walk->search->arch->triplet;
    struct pmu_path tools = pmu_linux_arch_tools(walk->search->arch);

    return try_folder(walk, pmu_path("%s/lib/%s", tools.text, triplet).text, name, found) ||
           try_folder(walk, pmu_path("%s/usr/lib/%s", tools.text, triplet).text, name, found) ||
           try_folder(walk, pmu_path("/usr/%s/lib", triplet).text, name, found) ||
           try_folder(walk, pmu_path("/usr/lib/%s", triplet).text, name, found) ||
           try_folder(walk, "/usr/lib64", name, found) || try_folder(walk, "/usr/lib", name, found);
}

static bool is_in_sysroot(const struct pmu_dependencies_search *search, const char *name)
{
    static const char *const folders[] = {"lib", "usr/lib", "lib64", "usr/lib64"};
    struct stat info;

    for (size_t i = 0; search->sysroot && i < PMU_COUNT(folders); i++) {
        struct pmu_path folder = pmu_path("%s/%s", search->sysroot, folders[i]);

        if (!lstat(pmu_path("%s/%s", folder.text, name).text, &info) ||
            !lstat(pmu_path("%s/%s/%s", folder.text, search->arch->triplet, name).text, &info))
            return true;
    }
    return false;
}

/* Searches a list such as a run path, in which $ORIGIN is the folder of the file `user`. */
static bool find_in_list(const struct walk *walk, struct pmu_path list, const char *user,
                         const char *name, struct pmu_path *folder)
{
    struct pmu_path found;
    char *rest = list.text;

    for (const char *item; (item = strsep(&rest, ":"));) {
        const char *below = pmu_path_below(item, "$ORIGIN") ?: pmu_path_below(item, "${ORIGIN}");

        *folder = below ? pmu_path("%.*s.%s", (int)(basename(user) - user), user, below)
                        : pmu_path("%s", item);
        if (*item && try_folder(walk, folder->text, name, &found))
            return true;
    }
    return false;
}

static enum pmu_status visit_in_place(const struct walk *walk, const char *folder, const char *name)
{
    struct pmu_path real;
    enum pmu_status status = visit(walk, folder, NULL, true);

    if (status || !realpath(folder, real.text))
        return status;
    real = pmu_path("%s/%s", real.text, name);
    return visit(walk, real.text, real.text, false);
}

/* No loader of the host's can list these, so they are looked for much as the guest's would. */
static enum pmu_status visit_library(const struct walk *walk, const struct program *program,
                                     const char *user, const char *name)
{
    const struct pmu_dependencies_search *search = walk->search;
    const char *variable = search->libraries ? strchr(search->libraries, '=') + 1 : "";
    struct pmu_path found;

    if (strchr(name, '/'))
        return pmu_dependencies_is_for(search->arch, name) ? visit(walk, name, NULL, false)
                                                           : PMU_OK;
    if (find_in_list(walk, pmu_path("%s:%s", variable, program->run_path.text), user, name, &found))
        return visit_in_place(walk, found.text, name);
    if (is_in_sysroot(search, name))
        return PMU_OK;
    if (find_in_system(walk, name, &found))
        return visit(walk, pmu_path("/usr/lib/%s/%s", search->arch->triplet, name).text, found.text,
                     false);
    /* A library inherits the DT_RPATH that led to it. */
    if (find_in_list(walk, pmu_path("$ORIGIN"), user, name, &found))
        return visit_in_place(walk, found.text, name);
    return PMU_OK;
}

static enum pmu_status visit_for_own_system(const struct walk *walk, struct program *program,
                                            const char *path)
{
    const char *loader = program->interpreter.text;
    bool is_usual = !strncmp(loader, "/lib", strlen("/lib"));
    char *rest = program->libraries.text;
    enum pmu_status status = PMU_OK;
    struct pmu_path found;

    if (program->machine != walk->search->arch->machine)
        return PMU_OK;
    if (is_usual && find_in_system(walk, basename(loader), &found))
        status = visit(walk, loader, found.text, true);
    else if (pmu_dependencies_is_for(walk->search->arch, loader))
        status = visit(walk, loader, NULL, true);
    for (const char *name; !status && *(name = strsep(&rest, ":")) && rest;)
        status = visit_library(walk, program, path, name);
    return status;
}

enum pmu_status pmu_dependencies_visit(const char *path,
                                       const struct pmu_dependencies_search *search,
                                       pmu_dependencies_visitor *visitor, void *context,
                                       struct pmu_error *error)
{
    const struct walk walk = {search, visitor, context, error};
    struct program program;
    enum pmu_status status = PMU_OK;

    read_program(path, &program);
    if (search->arch)
        return visit_for_own_system(&walk, &program, path);
    if (!runs(pmu_linux_archs, &program))
        return visit_interpreters(&walk, program.script_line);

    const char *loader =
        program.machine == EM_386 ? "/lib/ld-linux.so.2" : "/lib64/ld-linux-x86-64.so.2";

    if (pmu_path_exists(program.interpreter.text))
        status = visit(&walk, program.interpreter.text, NULL, true);
    if (status || !*program.libraries.text || !pmu_path_exists(loader))
        return status;
    return visit_libraries(&walk, path, loader);
}

enum pmu_status pmu_dependencies_check(const struct pmu_linux_arch *arch, const char *path,
                                       struct pmu_error *error)
{
    struct program program;

    read_program(path, &program);
    if (strchr(program.script_line, '\r'))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s has CRLF line endings, so Linux cannot find its interpreter: save it "
                        "with LF",
                        path);
    if (program.machine == EM_NONE || runs(arch, &program))
        return PMU_OK;
    for (const struct pmu_linux_arch *other = pmu_linux_archs; other->name; other++) {
        if (runs(other, &program))
            return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                            "%s is a program for %s, and the guest is %s: build it with %s-gcc, "
                            "or give a CPU such as --cpu %s",
                            path, other->name, arch->name, arch->triplet, other->cpu);
    }
    return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                    "%s is not a program for %s, as the guest is; 'pmuemu stat' runs programs of "
                    "other architectures",
                    path, arch->name);
}
