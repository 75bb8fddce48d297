/*
 * Files are never mapped on the host, where shrinking one would crash pmuemu. The guest gets
 * copies of their pages, and the shared ones that it has changed are written back.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "machine/process/os/os.h"

struct pmu_os_mapped {
    struct pmu_os_mapped *next;
    struct pmu_os_file *file;
    bool writable;
    /* Of each shared page as last read or written, so that a clean one is never written back. */
    struct pmu_index hashes;
    char path[PATH_MAX];
};

static struct pmu_os_mapped *find(struct pmu_os *os, uint64_t number)
{
    struct pmu_os_mapped *mapped;

    LL_SEARCH_SCALAR(os->files.mapped, mapped, file->number, number);
    return mapped;
}

static uint64_t hash_page(const struct pmu_os *os, const uint8_t *page)
{
    uint64_t hash = 0;

    for (uint64_t offset = 0, word; offset < os->space->page_size; offset += sizeof word) {
        memcpy(&word, page + offset, sizeof word);
        word ^= hash;
        hash = pmu_random(&word);
    }
    return hash;
}

/* It shares the guest's host descriptor, since closing a copy would drop the guest's locks. */
bool pmu_os_hold_mapped(struct pmu_os *os, struct pmu_os_file *file, bool shared)
{
    bool writable = shared && (file->flags & O_ACCMODE) == O_RDWR;
    struct pmu_os_mapped *mapped = find(os, file->number);

    if (mapped && (mapped->writable || !writable))
        return true;
    file->references++;
    if (mapped) {
        pmu_os_file_release(mapped->file);
    } else {
        mapped = calloc(1, sizeof *mapped);
        if (!mapped) {
            pmu_os_file_release(file);
            return false;
        }
        pmu_os_host_path(file->host, mapped->path);
        LL_PREPEND(os->files.mapped, mapped);
    }
    mapped->file = file;
    mapped->writable = writable;
    return true;
}

const char *pmu_os_mapped_path(struct pmu_os *os, uint64_t file)
{
    struct pmu_os_mapped *mapped = find(os, file);

    return mapped ? mapped->path : NULL;
}

bool pmu_os_mapped_writable(struct pmu_os *os, uint64_t file)
{
    return find(os, file)->writable;
}

/* Under O_APPEND, even pwrite() goes to the end of the file. */
static bool write_in_place(const struct pmu_os_file *file, const void *bytes, ssize_t size,
                           uint64_t offset)
{
    if (file->flags & O_APPEND)
        fcntl(file->host, F_SETFL, file->flags & ~O_APPEND);
    errno = ENOSPC; /* what a short write means */

    bool done = pwrite(file->host, bytes, size, (off_t)offset) == size;
    if (file->flags & O_APPEND)
        fcntl(file->host, F_SETFL, file->flags);
    return done;
}

void pmu_os_flush_mapped(struct pmu_os *os, uint64_t file, uint64_t start, uint64_t end)
{
    struct pmu_os_mapped *mapped = find(os, file);
    uint64_t size = os->space->page_size, offset = start & -size;
    struct stat status;

    if (!mapped || !mapped->writable || fstat(mapped->file->host, &status))
        return;
    end = pmu_min(end, status.st_size);
    for (uint8_t *page; (page = pmu_space_shared_page(os->space, file, &offset, end, false));
         offset += size) {
        uint64_t hash = hash_page(os, page);
        ssize_t length = (ssize_t)pmu_min(size, status.st_size - offset);

        if (hash == pmu_index_get(&mapped->hashes, offset))
            continue;
        if (!write_in_place(mapped->file, page, length, offset))
            pmu_process_fail(os->process, PMU_ERR_SYSTEM, "cannot write a mapped page of %s: %s",
                             mapped->path, strerror(errno));
        pmu_index_set(&mapped->hashes, offset, hash);
    }
}

void pmu_os_flush_all_mapped(struct pmu_os *os)
{
    for (struct pmu_os_mapped *mapped = os->files.mapped; mapped; mapped = mapped->next)
        pmu_os_flush_mapped(os, mapped->file->number, 0, INT64_MAX);
}

void pmu_os_refresh_mapped(struct pmu_os *os, uint64_t file, uint64_t start, uint64_t end)
{
    struct pmu_os_mapped *mapped = find(os, file);
    uint64_t size = os->space->page_size, offset = start & -size;

    for (; mapped && pmu_space_shared_page(os->space, file, &offset, end, false); offset += size) {
        memset(os->buffer, 0, size);
        if (pread(mapped->file->host, os->buffer, size, (off_t)offset) < 0)
            continue;
        pmu_index_set(&mapped->hashes, offset, hash_page(os, os->buffer));
        pmu_process_apply(os->process,
                          PMU_FACT(PMU_FACT_SHARED_PAGE, os->buffer, size, file, offset));
    }
}

bool pmu_os_read_mapped(void *context, const struct pmu_region *region, uint64_t va, void *page,
                        bool peek)
{
    struct pmu_os *os = context;
    struct pmu_os_mapped *mapped = find(os, region->file);
    uint64_t size = os->space->page_size, offset = region->offset + (va - region->start);

    pmu_os_flush_mapped(os, region->file, offset, offset + size);
    if (pread(mapped->file->host, page, size, (off_t)offset) <= 0)
        return false;
    if (region->shared && !peek)
        pmu_index_set(&mapped->hashes, offset, hash_page(os, page));
    return true;
}

void pmu_os_release_mapped(void *context, uint64_t file)
{
    struct pmu_os *os = context;
    struct pmu_os_mapped *mapped = file ? find(os, file) : os->files.mapped;

    pmu_os_flush_mapped(os, mapped->file->number, 0, INT64_MAX);
    LL_DELETE(os->files.mapped, mapped);
    pmu_os_file_release(mapped->file);
    pmu_index_clear(&mapped->hashes);
    free(mapped);
}
