#include "user/os/program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "user/os/hermetic.h"

/* Linux's limits. */
enum { SCRIPT_LINE_SIZE = 256, MAX_SCRIPT_DEPTH = 5 };

#define refuse(error, number, ...) (pmu_error_set(error, __VA_ARGS__), -(number))

int pmu_os_search_path(const char *name, const char *const *environment, char path[PATH_MAX],
                       struct pmu_error *error)
{
    const char *list = "/bin:/usr/bin";
    struct pmu_path found;
    struct stat status;

    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX
                   ? 0
                   : refuse(error, ENAMETOOLONG, "the program's name is too long");
    for (; environment && *environment; environment++)
        if (strncmp(*environment, "PATH=", 5) == 0)
            list = *environment + 5;
    if (pmu_path_search_in(list, name, &found)) {
        memcpy(path, found.text, strlen(found.text) + 1);
        return 0;
    }
    if (!stat(name, &status) && S_ISREG(status.st_mode))
        return refuse(error, ENOENT, "%s: not found in PATH; did you mean ./%s?", name, name);
    return refuse(error, ENOENT, "%s: not found in PATH", name);
}

/* Returns a descriptor of the host's. */
static int open_executable(const struct pmu_os_request *request, const struct pmu_os_path *path,
                           struct pmu_os_image *image, struct pmu_error *error)
{
    const char *name = path->name;
    int directory = path->directory, host = -1;
    struct stat status;

    if (request->hermetic && path->from)
        return pmu_os_layer_open_program(request->hermetic, path, &image->node);
    if (!fstatat(directory, name, &status, 0)) {
        if (!S_ISREG(status.st_mode))
            return refuse(error, EACCES, "not a regular file");
        if (faccessat(directory, name, X_OK, AT_EACCESS))
            return refuse(error, EACCES, "not executable: permission denied");
        host = openat(directory, name, O_RDONLY | O_CLOEXEC);
    }

    int number = errno;
    return host < 0 ? refuse(error, number, "%s", strerror(number)) : host;
}

static int check_segments(struct pmu_os_image *image, struct pmu_error *error)
{
    uint64_t file_size = lseek(image->host, 0, SEEK_END), end = image->abi->user_end;

    image->low = UINT64_MAX;
    image->high = image->alignment = 0;
    for (unsigned i = 0; i < image->header.e_phnum; i++) {
        const GElf_Phdr *segment = &image->segments[i];

        if (segment->p_type != PT_LOAD || !segment->p_memsz)
            continue;
        if (segment->p_filesz &&
            (segment->p_offset > file_size || segment->p_filesz > file_size - segment->p_offset))
            return refuse(error, ENOEXEC, "truncated: segment %u ends past the end of the file", i);
        if (segment->p_filesz > segment->p_memsz || segment->p_vaddr >= end ||
            segment->p_memsz > end - segment->p_vaddr)
            return refuse(error, ENOEXEC, "segment %u has an impossible address or size", i);
        image->low = pmu_min(image->low, segment->p_vaddr);
        image->high = pmu_max(image->high, segment->p_vaddr + segment->p_memsz);
        if (__builtin_popcountll(segment->p_align) == 1 && segment->p_align < end)
            image->alignment = pmu_max(image->alignment, segment->p_align);
    }
    return image->high ? 0 : refuse(error, ENOEXEC, "an ELF file with nothing to load");
}

static int read_headers(struct pmu_os_image *image, Elf *elf, struct pmu_error *error)
{
    GElf_Ehdr *header = &image->header;

    if (!gelf_getehdr(elf, header))
        return refuse(error, ENOEXEC, "neither an ELF program nor a script that starts with #!");
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return refuse(error, ENOEXEC, "an ELF file, but not a linked program");

    unsigned word = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    image->abi = pmu_abi_for_elf(header->e_machine, word, header->e_ident[EI_DATA] == ELFDATA2MSB);
    if (!image->abi)
        return refuse(error, ENOEXEC, "a %u-bit program for ELF machine %u, which is not supported",
                      word * 8, header->e_machine);
    if (header->e_phnum > PMU_OS_MAX_SEGMENTS)
        return refuse(error, ENOEXEC, "it has more than %d segments", PMU_OS_MAX_SEGMENTS);
    for (int i = 0; i < header->e_phnum; i++)
        if (!gelf_getphdr(elf, i, &image->segments[i]))
            return refuse(error, ENOEXEC, "damaged program headers: %s", elf_errmsg(-1));
    return check_segments(image, error);
}

static int read_image(struct pmu_os_image *image, struct pmu_error *error)
{
    elf_version(EV_CURRENT);

    Elf *elf = elf_begin(image->host, ELF_C_READ, NULL);
    int result = read_headers(image, elf, error);

    elf_end(elf);
    return result;
}

static int open_interpreter(const struct pmu_os_request *request, const char *name,
                            struct pmu_os_image *image, struct pmu_error *error)
{
    struct pmu_os_path path = {.directory = request->directory};

    if (request->hermetic) {
        int result = pmu_os_resolve(request->hermetic, AT_FDCWD, name, &path);

        if (result || path.virtual)
            return result ? result : -EACCES;
    } else {
        pmu_os_apply_sysroot(request->sysroot, name, path.name);
    }
    return open_executable(request, &path, image, error);
}

static int open_loader(const struct pmu_os_request *request, struct pmu_os_program *program,
                       struct pmu_error *error)
{
    const GElf_Phdr *segment = program->main.segments;
    const GElf_Phdr *end = segment + program->main.header.e_phnum;
    char name[PATH_MAX] = "";

    while (segment < end && segment->p_type != PT_INTERP)
        segment++;
    if (segment == end)
        return 0;
    if (pread(program->main.host, name, pmu_min(segment->p_filesz, PATH_MAX - 1),
              (off_t)segment->p_offset) <= 0)
        return refuse(error, ENOEXEC, "its dynamic loader's name cannot be read");

    int result = open_interpreter(request, name, &program->loader, error);
    if (result == -ENOENT)
        return refuse(error, ENOENT,
                      "its dynamic loader %s is missing; give --sysroot the folder that holds it",
                      name);
    if (result >= 0) {
        program->loader.host = result;
        result = read_image(&program->loader, error);
    }
    if (!result && program->loader.abi != program->main.abi)
        result = refuse(error, ELIBBAD, "made for another architecture");
    if (result)
        pmu_error_prefix(error, "its dynamic loader %s", name);
    return result;
}

/* Puts the interpreter, its one optional argument and the script in place of the first argument. */
static bool prepend(struct pmu_os_strings *arguments, const char *const words[3])
{
    struct pmu_os_strings list = {0};
    const char *old = arguments->text;
    bool done = true;

    for (int i = 0; i < 3; i++)
        done &= !*words[i] || pmu_os_strings_add(&list, words[i]);
    for (size_t i = 1; i < arguments->count; i++) {
        old += strlen(old) + 1;
        done &= pmu_os_strings_add(&list, old);
    }
    free(arguments->text);
    *arguments = list;
    return done;
}

/* Goes from a script to its interpreter, whose name is then the first argument. */
static int follow_script(const struct pmu_os_request *request, struct pmu_os_program *program,
                         const char *script, char *line, struct pmu_error *error)
{
    size_t length = strcspn(line, "\n");

    if (length && line[length - 1] == '\r')
        return refuse(error, ENOENT, "its #! line ends in CR LF; save it with Unix line ends");
    while (length && strchr(" \t", line[length - 1]))
        length--;
    line[length] = '\0';

    char *name = line + strspn(line, " \t");
    char *argument = name + strcspn(name, " \t");
    if (*argument)
        *argument++ = '\0';
    if (!*name)
        return refuse(error, ENOEXEC, "its #! line names no interpreter");
    if (!prepend(&program->arguments,
                 (const char *[]){name, argument + strspn(argument, " \t"), script}))
        return refuse(error, ENOMEM, "out of memory");

    int host = open_interpreter(request, name, &program->main, error);
    if (host < 0)
        pmu_error_prefix(error, "its interpreter %s", name);
    return host;
}

static int open_main(const struct pmu_os_request *request, struct pmu_os_program *program,
                     struct pmu_error *error)
{
    int host = open_executable(request, request->path, &program->main, error);

    for (int depth = 0; host >= 0; depth++) {
        char line[SCRIPT_LINE_SIZE] = "";

        program->main.host = host;
        if (pread(host, line, sizeof line - 1, 0) > 0 && strncmp(line, "\xef\xbb\xbf#!", 5) == 0)
            return refuse(error, ENOEXEC, "a byte-order mark hides its #! line; save it with none");
        if (strncmp(line, "#!", 2) != 0)
            return read_image(&program->main, error);
        if (depth == MAX_SCRIPT_DEPTH)
            return refuse(error, ELOOP, "more than %d levels of #! interpreters", depth);
        close(host);
        program->main.host = -1;
        host = follow_script(request, program, depth ? program->arguments.text : request->name,
                             line + 2, error);
    }
    return host;
}

int pmu_os_open_program(const struct pmu_os_request *request, struct pmu_os_program *program,
                        struct pmu_error *error)
{
    program->main.host = program->loader.host = -1;
    program->main.node = program->loader.node = NULL;
    program->arguments = *request->arguments;
    program->arguments.text = malloc(request->arguments->size);
    if (!program->arguments.text)
        return refuse(error, ENOMEM, "out of memory");
    memcpy(program->arguments.text, request->arguments->text, request->arguments->size);

    int result = open_main(request, program, error);
    if (!result)
        result = open_loader(request, program, error);
    if (result)
        pmu_error_prefix(error, "%s", request->name);
    return result;
}

void pmu_os_close_program(struct pmu_os_program *program)
{
    if (program->main.host >= 0)
        close(program->main.host);
    if (program->loader.host >= 0)
        close(program->loader.host);
    free(program->arguments.text);
}
