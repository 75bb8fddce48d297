#include "linux/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { ABANDONED_SECONDS = 3600, SECOND_NS = 1000000000 };

void pmu_cache_key_add(struct pmu_cache_key *key, const void *bytes, size_t size)
{
    XXH128_hash_t chain[] = {{key->low, key->high}, XXH3_128bits(bytes, size)};
    XXH128_hash_t next = XXH3_128bits(chain, sizeof chain);

    *key = (struct pmu_cache_key){next.low64, next.high64};
}

void pmu_cache_key_add_text(struct pmu_cache_key *key, const char *text)
{
    pmu_cache_key_add(key, text, strlen(text));
}

void pmu_cache_key_add_file(struct pmu_cache_key *key, const char *path)
{
    struct stat info = {0};

    stat(path, &info);

    uint64_t identity[] = {info.st_ino,          info.st_size,        info.st_mtim.tv_sec,
                           info.st_mtim.tv_nsec, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};

    pmu_cache_key_add(key, identity, sizeof identity);
}

struct pmu_path pmu_cache_key_path(const struct pmu_cache_key *key, const char *folder)
{
    return pmu_path("%s/%016" PRIx64 "%016" PRIx64, folder, key->high, key->low);
}

struct pmu_path pmu_cache_path(const char *name)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

    if (cache && *cache)
        return pmu_path("%s/pmuemu/%s", cache, name);
    return pmu_path("%s/.cache/pmuemu/%s", home ? home : "", name);
}

enum pmu_status pmu_cache_open(const char *name, struct pmu_path *folder, struct pmu_error *error)
{
    struct pmu_path path = pmu_cache_path(name);

    if (!pmu_path_create(path.text, S_IRWXU) || !realpath(path.text, folder->text))
        return pmu_path_fail(error, "create", path.text);
    return PMU_OK;
}

void pmu_cache_touch(const char *entry)
{
    utimensat(AT_FDCWD, entry, NULL, 0);
}

/*
 * A seal is this in the nanoseconds of the time of modification, which any write replaces. A crash
 * may lose data and keep that time, so each boot of the host has its own seal. -1 if there is none.
 */
static long find_seal(void)
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    char id[64];
    bool found = file && fgets(id, sizeof id, file);

    if (file)
        fclose(file);
    return found ? (long)(XXH3_64bits(id, strlen(id)) % SECOND_NS) | 1 : -1;
}

void pmu_cache_seal(int fd)
{
    long seal = find_seal();

    futimens(
        fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {time(NULL), seal < 0 ? UTIME_NOW : seal}});
}

bool pmu_cache_is_sealed(int fd)
{
    struct stat info;

    return !fstat(fd, &info) && info.st_mtim.tv_nsec == find_seal();
}

struct cache_entry {
    char name[NAME_MAX + 1];
    double used;
    uint64_t bytes;
};

static int newest_first(const void *left, const void *right)
{
    const struct cache_entry *a = left, *b = right;

    return (a->used < b->used) - (a->used > b->used);
}

/* Names that start with a dot are work in progress, which a killed run may have left. */
static size_t list_entries(const char *folder, struct cache_entry **entries)
{
    struct dirent **names;
    int found = scandir(folder, &names, NULL, NULL);
    size_t count = 0;

    if (found < 0)
        return 0;
    *entries = calloc(found + 1, sizeof **entries);
    for (int i = 0; i < found; free(names[i++])) {
        const char *name = names[i]->d_name;
        struct pmu_path path = pmu_path("%s/%s", folder, name);
        struct stat info;

        if (!*entries || pmu_path_is_dots(name) || lstat(path.text, &info))
            continue;
        if (name[0] != '.') {
            struct cache_entry *entry = &(*entries)[count++];

            snprintf(entry->name, sizeof entry->name, "%s", name);
            entry->used = info.st_mtim.tv_sec + info.st_mtim.tv_nsec * 1e-9;
            entry->bytes = info.st_blocks * S_BLKSIZE;
        } else if (time(NULL) - info.st_mtime > ABANDONED_SECONDS) {
            pmu_path_remove_tree(path.text);
        }
    }
    free(names);
    return count;
}

void pmu_cache_trim(const char *folder, unsigned most_entries, uint64_t most_bytes)
{
    struct cache_entry *entries = NULL;
    size_t count = list_entries(folder, &entries);
    uint64_t bytes = 0;

    if (count)
        qsort(entries, count, sizeof *entries, newest_first);
    for (size_t i = 0; i < count; i++) {
        bytes += entries[i].bytes;
        if (i && (i >= most_entries || bytes > most_bytes))
            pmu_path_remove_tree(pmu_path("%s/%s", folder, entries[i].name).text);
    }
    free(entries);
}
