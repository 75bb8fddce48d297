/*
 * The files behind mappings. A private page is a copy. A shared page is backed by pmuemu's own
 * mapping of the file, which is made in large *windows* so that few mappings are needed.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/os/os.h"

enum { WINDOW = 64 << 20 };

struct pmu_os_mapped {
    UT_hash_handle hh;
    uint64_t number;
    struct pmu_os_file *file;
    bool writable;            /* whether the windows are */
    struct pmu_index windows; /* their addresses, by offset */
    char path[];
};

static struct pmu_os_mapped *find(struct pmu_os *os, uint64_t number)
{
    struct pmu_os_mapped *mapped;

    HASH_FIND_BYHASHVALUE(hh, os->files.mapped, &number, sizeof number, pmu_hash(number), mapped);
    return mapped;
}

static struct pmu_os_mapped *add(struct pmu_os *os, struct pmu_os_file *file)
{
    char path[PATH_MAX];

    pmu_os_name_on_host(file->node, file->host, path);

    size_t size = strlen(path) + 1;
    struct pmu_os_mapped *mapped = calloc(1, sizeof *mapped + size);
    if (!mapped)
        return NULL;
    mapped->number = file->number;
    memcpy(mapped->path, path, size);
    HASH_ADD_BYHASHVALUE(hh, os->files.mapped, number, sizeof mapped->number,
                         pmu_hash(mapped->number), mapped);
    if (mapped->hh.tbl)
        return mapped;
    free(mapped);
    return NULL;
}

static bool can_write(const struct pmu_os_file *file)
{
    return (file->flags & O_ACCMODE) == O_RDWR;
}

bool pmu_os_hold_mapped(struct pmu_os *os, struct pmu_os_file *file, bool shared)
{
    struct pmu_os_mapped *mapped = find(os, file->number);

    if (mapped && (can_write(mapped->file) || !shared || !can_write(file)))
        return true;
    if (mapped)
        pmu_os_file_release(mapped->file);
    else
        mapped = add(os, file);
    if (!mapped)
        return false;
    file->references++;
    mapped->file = file;
    return true;
}

struct pmu_os_file *pmu_os_mapped_file(struct pmu_os *os, uint64_t file)
{
    struct pmu_os_mapped *mapped = find(os, file);

    return mapped ? mapped->file : NULL;
}

const char *pmu_os_mapped_path(struct pmu_os *os, uint64_t file)
{
    struct pmu_os_mapped *mapped = find(os, file);

    return mapped ? mapped->path : NULL;
}

static uint8_t *window_at(uint64_t word)
{
    return (uint8_t *)(uintptr_t)word;
}

static uint8_t *next_window(const struct pmu_os_mapped *mapped, uint64_t *offset)
{
    return window_at(pmu_index_next(&mapped->windows, offset, INT64_MAX));
}

static void *map_window(const struct pmu_os_mapped *mapped, void *at, uint64_t offset,
                        bool writable)
{
    return mmap(at, WINDOW, PROT_READ | (writable ? PROT_WRITE : 0),
                MAP_SHARED | (at ? MAP_FIXED : 0), mapped->file->host, (off_t)offset);
}

/* Null, with errno set, if the host refuses. */
static uint8_t *host_address(struct pmu_os_mapped *mapped, uint64_t offset)
{
    uint64_t start = offset & -(uint64_t)WINDOW;
    uint8_t *window = window_at(pmu_index_get(&mapped->windows, start));

    if (!window) {
        window = map_window(mapped, NULL, start, mapped->writable);
        if (window == MAP_FAILED)
            return NULL;
        if (!pmu_index_set(&mapped->windows, start, (uintptr_t)window)) {
            munmap(window, WINDOW);
            return NULL;
        }
        pmu_ram_catch_bus_errors();
    }
    return window + (offset - start);
}

static void fail(struct pmu_os *os, const struct pmu_os_mapped *mapped)
{
    pmu_process_fail(os->process, PMU_ERR_SYSTEM,
                     "cannot map %s on the host: %s; see ulimit -v and vm.max_map_count",
                     mapped->path, strerror(errno));
}

void pmu_os_map_again(struct pmu_os *os, uint64_t file)
{
    struct pmu_os_mapped *mapped = find(os, file);
    uint8_t *window;

    for (uint64_t offset = 0; (window = next_window(mapped, &offset)); offset += WINDOW)
        if (map_window(mapped, window, offset, mapped->writable) == MAP_FAILED)
            fail(os, mapped);
}

static int make_writable(struct pmu_os *os, struct pmu_os_mapped *mapped)
{
    /* A trial, as a MAP_FIXED that fails may take the old window with it. */
    uint8_t *window = map_window(mapped, NULL, 0, true);

    if (window == MAP_FAILED)
        return -errno;
    munmap(window, WINDOW);
    mapped->writable = true;
    pmu_os_map_again(os, mapped->number);
    return 0;
}

int pmu_os_allow_shared(struct pmu_os *os, const struct pmu_region *region)
{
    struct pmu_os_mapped *mapped = find(os, region->file);
    int result = region->rights & PROT_WRITE && !mapped->writable ? make_writable(os, mapped) : 0;

    return result || host_address(mapped, region->offset) ? result : -errno;
}

void *pmu_os_share_mapped(void *context, uint64_t file, uint64_t offset)
{
    struct pmu_os_mapped *mapped = find(context, file);
    void *page = host_address(mapped, offset);

    if (!page)
        fail(context, mapped);
    return page;
}

int pmu_os_sync_mapped(struct pmu_os *os, uint64_t file)
{
    struct pmu_os_mapped *mapped = find(os, file);

    return mapped->writable ? pmu_host_result(fdatasync(mapped->file->host)) : 0;
}

int pmu_os_punch_mapped(struct pmu_os *os, uint64_t file, uint64_t offset, uint64_t size)
{
    return pmu_host_result(fallocate(find(os, file)->file->host,
                                     FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                                     (off_t)size));
}

bool pmu_os_read_mapped(void *context, const struct pmu_region *region, uint64_t va, void *page,
                        const void *cached, bool peek)
{
    struct pmu_os *os = context;
    uint64_t offset = pmu_region_offset(region, va);

    (void)cached, (void)peek;
    return pread(find(os, region->file)->file->host, page, os->process->parameters.base_page,
                 (off_t)offset) > 0;
}

void pmu_os_release_mapped(void *context, uint64_t file)
{
    struct pmu_os *os = context;
    struct pmu_os_mapped *mapped = file ? find(os, file) : os->files.mapped;
    uint8_t *window;

    for (uint64_t offset = 0; (window = next_window(mapped, &offset)); offset += WINDOW)
        munmap(window, WINDOW);
    pmu_index_clear(&mapped->windows);
    HASH_DEL(os->files.mapped, mapped);
    pmu_os_file_release(mapped->file);
    free(mapped);
}
