/* Lays a program out in memory as Linux does, with no randomisation and no vDSO. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pmuemu/text.h>

#include "user/os/hermetic.h"
#include "user/os/memory.h"
#include "user/os/program.h"

enum { READ_WRITE = PMU_PAGE_READ | PMU_PAGE_WRITE, STACK_ALIGNMENT = 16, RANDOM_BYTES = 16 };
enum { HERMETIC_ALIGNMENT = 16 << 10 };

static struct pmu_region region_of(const struct pmu_os *os, const GElf_Phdr *segment, uint64_t bias)
{
    uint64_t page = os->space->page_size, start = bias + segment->p_vaddr;

    return (struct pmu_region){
        .start = start & -page,
        .end = pmu_align_up(start + segment->p_filesz, page),
        .page_size = page,
        .offset = segment->p_offset & -page,
        .rights = (segment->p_flags & PF_R ? PMU_PAGE_READ : 0) |
                  (segment->p_flags & PF_W ? PMU_PAGE_WRITE : 0) |
                  (segment->p_flags & PF_X ? PMU_PAGE_EXECUTE : 0),
    };
}

static void map_segment(struct pmu_os *os, struct pmu_os_file *file, const GElf_Phdr *segment,
                        uint64_t bias)
{
    struct pmu_region region = region_of(os, segment, bias);
    uint64_t data_end = bias + segment->p_vaddr + segment->p_filesz;
    struct pmu_region zeroes = {
        .start = segment->p_filesz ? region.end : region.start,
        .end = pmu_align_up(bias + segment->p_vaddr + segment->p_memsz, region.page_size),
        .page_size = os->page_sizes.heap,
        .rights = region.rights};

    if (segment->p_filesz) {
        if ((segment->p_vaddr - segment->p_offset) & (region.page_size - 1))
            pmu_process_fail(os->process, PMU_ERR_INPUT, "%s was not linked for pages of %s",
                             os->task->machine->mm->program,
                             pmu_format_size(region.page_size).text);
        if (!pmu_os_hold_mapped(os, file, false))
            pmu_os_fail_memory(os);
        region.file = file->number;
        pmu_os_map(os, &region, "");
    }
    if (segment->p_filesz && segment->p_memsz > segment->p_filesz) {
        memset(os->buffer, 0, region.end - data_end);
        pmu_os_put(os, data_end, os->buffer, region.end - data_end);
    }
    if (zeroes.end > zeroes.start)
        pmu_os_map(os, &zeroes, "");
}

static void copy_segment(struct pmu_os *os, struct pmu_os_file *file, const GElf_Phdr *segment,
                         uint64_t bias)
{
    struct pmu_region region = region_of(os, segment, bias);

    for (uint64_t done = 0; done < segment->p_filesz;) {
        ssize_t size =
            pread(file->host, os->buffer, pmu_min(segment->p_filesz - done, PMU_JOURNAL_MAX_BYTES),
                  (off_t)(segment->p_offset + done));

        if (size <= 0) {
            pmu_process_fail(os->process, PMU_ERR_SYSTEM, "cannot read %s",
                             os->task->machine->mm->program);
            return;
        }
        pmu_os_put(os, bias + segment->p_vaddr + done, os->buffer, size);
        done += size;
    }
    pmu_os_announce(os, &region, os->task->machine->mm->program);
}

/*
 * Code and data are linked too close together for each to have large pages of its own. So for large
 * pages of code, the whole image is copied into large pages that have every right.
 */
static void map_image(struct pmu_os *os, const struct pmu_os_image *image, uint64_t bias,
                      uint64_t page_size)
{
    bool large = page_size > os->space->page_size;

    if (bias + pmu_align_up(image->high, page_size) > os->mm->stack_start) {
        pmu_process_fail(os->process, PMU_ERR_INPUT, "%s does not fit in the address space",
                         os->task->machine->mm->program);
        return;
    }
    if (large) {
        os->mm->image_start = (bias + image->low) & -page_size;
        os->mm->image_end = pmu_align_up(bias + image->high, page_size);
        PMU_OS_APPLY(os, PMU_JOURNAL_MAP, NULL, 0, os->mm->image_start,
                     os->mm->image_end - os->mm->image_start, READ_WRITE | PMU_PAGE_EXECUTE, 0, 0,
                     0, page_size);
    }

    struct pmu_os_file *file =
        pmu_os_file_new(os, fcntl(image->host, F_DUPFD_CLOEXEC, 0), PMU_OS_FILE_HOST,
                        O_RDONLY | (image->node ? O_EXCL : 0));
    if (!file) {
        pmu_process_fail(os->process, PMU_ERR_SYSTEM, "%s: %s", os->task->machine->mm->program,
                         strerror(errno));
        return;
    }
    if (image->node)
        pmu_os_layer_adopt(os, file, image->node);
    for (unsigned i = 0; i < image->header.e_phnum; i++)
        if (image->segments[i].p_type == PT_LOAD && image->segments[i].p_memsz)
            (large ? copy_segment : map_segment)(os, file, &image->segments[i], bias);
    pmu_os_file_release(file);
}

static uint64_t load_main(struct pmu_os *os, const struct pmu_os_image *image)
{
    uint64_t alignment = pmu_max(image->alignment, os->page_sizes.text);
    uint64_t bias = image->header.e_type == ET_DYN ? pmu_align_up(os->abi->pie_base, alignment) : 0;

    map_image(os, image, bias, os->page_sizes.text);
    os->mm->heap_start =
        pmu_align_up(bias + image->high, pmu_max(os->page_sizes.text, os->page_sizes.heap));
    os->mm->brk = os->mm->heap_start;
    return bias;
}

static uint64_t load_loader(struct pmu_os *os, const struct pmu_os_image *image)
{
    uint64_t page = os->space->page_size, bias = 0;

    if (image->header.e_type == ET_DYN)
        bias = pmu_tree_find_room(os->space->regions, PMU_OS_LOWEST_MAP, os->abi->mmap_top,
                                  pmu_align_up(image->high, page), pmu_max(image->alignment, page));
    map_image(os, image, bias, page);
    return bias;
}

static void map_stack(struct pmu_os *os, const struct pmu_os_image *image)
{
    struct pmu_region stack = {.page_size = os->page_sizes.stack, .rights = READ_WRITE};

    for (unsigned i = 0; i < image->header.e_phnum; i++)
        if (image->segments[i].p_type == PT_GNU_STACK && image->segments[i].p_flags & PF_X)
            stack.rights |= PMU_PAGE_EXECUTE;
    os->mm->stack_end = stack.end = os->abi->user_end & -stack.page_size;
    os->mm->stack_start = stack.start = stack.end - stack.page_size;
    pmu_os_map(os, &stack, "[stack]");
    pmu_os_grow_stack(os);
}

static uint64_t headers_address(const struct pmu_os_image *image)
{
    for (unsigned i = 0; i < image->header.e_phnum; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        uint64_t offset = image->header.e_phoff - segment->p_offset;

        if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
            return segment->p_vaddr + offset;
    }
    return 0;
}

static uint64_t push(struct pmu_os *os, uint64_t *stack, const void *bytes, size_t size)
{
    *stack -= size;
    if (pmu_os_put(os, *stack, bytes, size))
        pmu_process_fail(os->process, PMU_ERR_LIMIT, "the arguments do not fit on the stack");
    return *stack;
}

static void add_auxv(struct pmu_os *os, uint64_t type, uint64_t value)
{
    struct pmu_mm *mm = os->task->machine->mm;
    unsigned word = os->abi->word;

    pmu_abi_store(os->abi, mm->auxv + mm->auxv_size, word, type);
    pmu_abi_store(os->abi, mm->auxv + mm->auxv_size + word, word, value);
    mm->auxv_size += 2 * word;
}

static void build_auxv(struct pmu_os *os, const struct pmu_os_image *image, uint64_t bias,
                       uint64_t loader_bias, uint64_t name, uint64_t *stack)
{
    uint8_t random[RANDOM_BYTES];

    for (const uint64_t(*pair)[2] = os->abi->auxv; (*pair)[0] != AT_NULL; pair++)
        add_auxv(os, (*pair)[0], (*pair)[1]);
    add_auxv(os, AT_PAGESZ, os->space->page_size);
    add_auxv(os, AT_CLKTCK, PMU_OS_USER_HZ);
    add_auxv(os, AT_PHDR, bias + headers_address(image));
    add_auxv(os, AT_PHENT, image->header.e_phentsize);
    add_auxv(os, AT_PHNUM, image->header.e_phnum);
    add_auxv(os, AT_BASE, loader_bias);
    add_auxv(os, AT_FLAGS, 0);
    add_auxv(os, AT_ENTRY, bias + image->header.e_entry);
    add_auxv(os, AT_UID, os->uid.real);
    add_auxv(os, AT_EUID, os->uid.effective);
    add_auxv(os, AT_GID, os->gid.real);
    add_auxv(os, AT_EGID, os->gid.effective);
    add_auxv(os, AT_SECURE, 0);
    add_auxv(os, AT_EXECFN, name);
    *stack &= -(uint64_t)STACK_ALIGNMENT;
    add_auxv(os, AT_PLATFORM, push(os, stack, os->abi->name, strlen(os->abi->name) + 1));
    pmu_os_fill_randomly(os, random, sizeof random);
    add_auxv(os, AT_RANDOM, push(os, stack, random, sizeof random));
    add_auxv(os, AT_NULL, 0);
}

/* Writes the addresses of strings that lie at `va`, and leaves a null pointer after them. */
static uint8_t *list_strings(struct pmu_os *os, uint8_t *at, const struct pmu_os_strings *strings,
                             uint64_t va)
{
    for (size_t offset = 0; offset < strings->size; offset += strlen(strings->text + offset) + 1) {
        pmu_abi_store(os->abi, at, os->abi->word, va + offset);
        at += os->abi->word;
    }
    return at + os->abi->word;
}

/* Pushes argc, argv, envp and the auxiliary vector. */
static void push_vectors(struct pmu_os *os, const struct pmu_os_strings *arguments,
                         uint64_t arguments_va, uint64_t *stack)
{
    size_t auxv_size = os->task->machine->mm->auxv_size;
    size_t size = (arguments->count + os->mm->environment.count + 3) * os->abi->word + auxv_size;
    uint8_t *table = calloc(1, size);

    if (!table) {
        pmu_os_fail_memory(os);
        return;
    }
    pmu_abi_store(os->abi, table, os->abi->word, arguments->count);

    uint8_t *at = list_strings(os, table + os->abi->word, arguments, arguments_va);
    at = list_strings(os, at, &os->mm->environment, arguments_va + arguments->size);
    memcpy(at, os->task->machine->mm->auxv, auxv_size);
    *stack -= (*stack - size) % STACK_ALIGNMENT;
    push(os, stack, table, size);
    free(table);
}

static bool enter_empty_space(struct pmu_os *os, const struct pmu_os_image *image, const char *name)
{
    char path[PATH_MAX];

    if (!PMU_OS_APPLY(os, PMU_JOURNAL_EXEC, basename(name),
                      strnlen(basename(name), PMU_OS_NAME_SIZE - 1), 0))
        return false;
    pmu_os_select(os, os->task);
    pmu_os_name_on_host(image->node, image->host, path);
    os->task->machine->mm->program = strdup(path);
    if (!os->task->machine->mm->program)
        pmu_os_fail_memory(os);
    return !os->process->failure;
}

void pmu_os_load(struct pmu_os *os, const struct pmu_os_program *program, const char *name)
{
    bool dynamic = program->loader.host >= 0;

    if (!enter_empty_space(os, &program->main, name))
        return;
    map_stack(os, &program->main);

    uint64_t bias = load_main(os, &program->main);
    uint64_t loader_bias = dynamic ? load_loader(os, &program->loader) : 0;
    uint64_t stack = os->mm->stack_end - os->abi->word;
    uint64_t name_va = push(os, &stack, name, strlen(name) + 1);

    /* So that no address depends on the length of the last variable. */
    if (os->files.view)
        stack -= (stack - os->mm->environment.size) % HERMETIC_ALIGNMENT;
    push(os, &stack, os->mm->environment.text, os->mm->environment.size);

    uint64_t arguments_va = push(os, &stack, os->mm->arguments.text, os->mm->arguments.size);
    build_auxv(os, &program->main, bias, loader_bias, name_va, &stack);
    push_vectors(os, &os->mm->arguments, arguments_va, &stack);
    os->abi->enter_program(&os->thread,
                           dynamic ? loader_bias + program->loader.header.e_entry
                                   : bias + program->main.header.e_entry,
                           stack);
}
