#include "machine/linux/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <paths.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/error.h"

enum { WALK_DESCRIPTORS = 16, ABANDONED_SECONDS = 3600 };

struct pmu_path pmu_path(const char *format, ...)
{
    struct pmu_path path;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

bool pmu_path_exists(const char *path)
{
    return !access(path, F_OK);
}

struct pmu_path pmu_path_absolute(const char *path)
{
    struct pmu_path folder;

    if (path[0] == '/' || !getcwd(folder.text, sizeof folder.text))
        return pmu_path("%s", path);
    return pmu_path("%s/%s", folder.text[1] ? folder.text : "", path);
}

bool pmu_path_search(const char *name, struct pmu_path *found)
{
    struct stat info;

    if (strchr(name, '/')) {
        *found = pmu_path("%s", name);
        return !stat(name, &info) && S_ISREG(info.st_mode);
    }
    for (const char *rest = getenv("PATH") ?: _PATH_DEFPATH;; rest++) {
        int length = strcspn(rest, ":");
        struct pmu_path path = pmu_path("%.*s%s/%s", length, rest, length ? "" : ".", name);

        if (!stat(path.text, &info) && S_ISREG(info.st_mode) && !access(path.text, X_OK)) {
            *found = path;
            return true;
        }
        if (!*(rest += length))
            return false;
    }
}

bool pmu_path_create(const char *folder, unsigned mode)
{
    struct pmu_path path = pmu_path("%s", folder);

    for (char *slash = path.text; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path.text, mode);
    }
    return !mkdir(folder, mode) || errno == EEXIST;
}

bool pmu_path_match(const char *folder, const char *pattern, struct pmu_path *match)
{
    struct dirent **names;
    int count = scandir(folder, &names, NULL, versionsort);
    bool found = false;

    if (count < 0)
        return false;
    for (int i = 0; i < count; free(names[i++])) {
        if (!fnmatch(pattern, names[i]->d_name, FNM_PERIOD)) {
            *match = pmu_path("%s/%s", folder, names[i]->d_name);
            found = true;
        }
    }
    free(names);
    return found;
}

enum pmu_status pmu_path_fail(struct pmu_error *error, const char *verb, const char *path)
{
    return pmu_fail(error, PMU_ERR_SYSTEM, "cannot %s %s: %s", verb, path, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    remove(path);
    return 0;
}

void pmu_path_remove_tree(const char *path)
{
    nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

enum pmu_status pmu_bytes_map(const char *path, struct pmu_bytes *bytes, struct pmu_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    enum pmu_status status = PMU_OK;
    struct stat info;
    void *data;

    if (fd < 0)
        return pmu_path_fail(error, "open", path);
    if (fstat(fd, &info) || !S_ISREG(info.st_mode) || !info.st_size)
        status = pmu_fail(error, PMU_ERR_INPUT, "%s is empty, or not a regular file", path);
    else if ((data = mmap(NULL, info.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED)
        status = pmu_path_fail(error, "read", path);
    else
        *bytes = (struct pmu_bytes){data, info.st_size};
    close(fd);
    return status;
}

void pmu_bytes_unmap(struct pmu_bytes *bytes)
{
    if (bytes->data)
        munmap(bytes->data, bytes->size);
    *bytes = (struct pmu_bytes){0};
}

void pmu_key_add(struct pmu_key *key, const void *bytes, size_t size)
{
    XXH128_hash_t chain[] = {{key->low, key->high}, XXH3_128bits(bytes, size)};
    XXH128_hash_t next = XXH3_128bits(chain, sizeof chain);

    *key = (struct pmu_key){next.low64, next.high64};
}

void pmu_key_add_text(struct pmu_key *key, const char *text)
{
    pmu_key_add(key, text, strlen(text));
}

void pmu_key_add_file(struct pmu_key *key, const char *path)
{
    struct stat info = {0};

    stat(path, &info);

    uint64_t identity[] = {info.st_ino,          info.st_size,        info.st_mtim.tv_sec,
                           info.st_mtim.tv_nsec, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};

    pmu_key_add(key, identity, sizeof identity);
}

struct pmu_path pmu_key_path(const struct pmu_key *key, const char *folder)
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

        if (!*entries || !strcmp(name, ".") || !strcmp(name, "..") || lstat(path.text, &info))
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
