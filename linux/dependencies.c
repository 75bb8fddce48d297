#include "linux/dependencies.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/spawn.h"

/* As much of a #! line as Linux reads. */
enum { HEAD_BYTES = 256 };

struct program {
    char script_line[HEAD_BYTES]; /* what follows #!, or "" */
    struct pmu_path interpreter;  /* of an ELF program, or "" */
    unsigned machine;             /* EM_NONE unless it is ELF */
    bool has_libraries;
};

static bool names_a_library(Elf *elf, const GElf_Phdr *segment)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, segment->p_offset, segment->p_filesz, ELF_T_DYN);
    GElf_Dyn entry;

    for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
        if (entry.d_tag == DT_NEEDED)
            return true;
    }
    return false;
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
            program->has_libraries = names_a_library(elf, &segment);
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

static bool is_x86(const struct program *program)
{
    return program->machine == EM_X86_64 || program->machine == EM_386;
}

/* With "#!/usr/bin/env -S NAME=VALUE python3 -u", python3 is needed too. */
static enum pmu_status visit_interpreters(char *line, pmu_dependencies_visitor *visit,
                                          void *context, struct pmu_error *error)
{
    char *rest, *word = strtok_r(line, " \t", &rest);
    enum pmu_status status = PMU_OK;
    struct pmu_path found;

    if (!word || word[0] != '/')
        return PMU_OK;
    if (pmu_path_exists(word))
        status = visit(context, word, false, error);
    if (status || strcmp(basename(word), "env") != 0)
        return status;
    do
        word = strtok_r(NULL, " \t", &rest);
    while (word && (word[0] == '-' || strchr(word, '=')));
    return word && pmu_path_search(word, &found) ? visit(context, found.text, false, error)
                                                 : PMU_OK;
}

/*
 * The host's own loader lists them, as for ldd, so that none of the file's code runs. It is told
 * to pass over the builds of a library for newer CPUs, which the guest's loader would not choose.
 */
static enum pmu_status visit_libraries(const char *path, const char *loader, const char *libraries,
                                       pmu_dependencies_visitor *visit, void *context,
                                       struct pmu_error *error)
{
    struct pmu_spawn spawn = {
        .arguments = (const char *[]){loader, "--glibc-hwcaps-mask", "x86-64-v2", path, NULL},
        .environment = (const char *[]){"LD_TRACE_LOADED_OBJECTS=1", libraries, NULL},
    };
    enum pmu_status status = pmu_spawn(&spawn, error);
    char *rest = spawn.output;

    /* "\tlibc.so.6 => /lib/libc.so.6 (0x7f00)", or the path alone. It may be relative. */
    for (char *line; !status && (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *end = strrchr(line, '(');
        const char *start = arrow ? arrow + strlen(" => ") : line + 1;

        if (line[0] == '\t' && end && end > start) {
            end[-1] = '\0';
            if (pmu_path_exists(start))
                status = visit(context, start, true, error);
        }
    }
    free(spawn.output);
    return status;
}

enum pmu_status pmu_dependencies_visit(const char *path, const char *libraries,
                                       pmu_dependencies_visitor *visit, void *context,
                                       struct pmu_error *error)
{
    struct program program;
    enum pmu_status status = PMU_OK;

    read_program(path, &program);
    if (!is_x86(&program))
        return visit_interpreters(program.script_line, visit, context, error);

    const char *loader =
        program.machine == EM_386 ? "/lib/ld-linux.so.2" : "/lib64/ld-linux-x86-64.so.2";

    if (pmu_path_exists(program.interpreter.text))
        status = visit(context, program.interpreter.text, true, error);
    if (status || !program.has_libraries || !pmu_path_exists(loader))
        return status;
    return visit_libraries(path, loader, libraries, visit, context, error);
}

enum pmu_status pmu_dependencies_check(const char *path, struct pmu_error *error)
{
    struct program program;

    read_program(path, &program);
    if (strchr(program.script_line, '\r'))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s has CRLF line endings, so Linux cannot find its interpreter: save it "
                        "with LF",
                        path);
    if (program.machine != EM_NONE && !is_x86(&program))
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "%s is not an x86 program, and the guest is a PC; 'pmuemu stat' runs "
                        "programs of other architectures",
                        path);
    return PMU_OK;
}
