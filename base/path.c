#include "base/path.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <paths.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

enum { WALK_DESCRIPTORS = 16 };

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

const char *pmu_path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/') ? path + length
                                                                                    : NULL;
}

bool pmu_path_is_dots(const char *name)
{
    return !strcmp(name, ".") || !strcmp(name, "..");
}

int pmu_path_compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

struct pmu_path pmu_path_of_descriptor(int fd)
{
    return pmu_path("/proc/self/fd/%d", fd);
}

struct pmu_path pmu_path_absolute(const char *path)
{
    struct pmu_path folder;

    if (path[0] == '/' || !getcwd(folder.text, sizeof folder.text))
        return pmu_path("%s", path);
    return pmu_path("%s/%s", folder.text[1] ? folder.text : "", path);
}

bool pmu_path_search_in(const char *folders, const char *name, struct pmu_path *found)
{
    struct stat info;

    for (const char *rest = folders;; rest++) {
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

bool pmu_path_search(const char *name, struct pmu_path *found)
{
    struct stat info;

    if (!strchr(name, '/'))
        return pmu_path_search_in(getenv("PATH") ?: _PATH_DEFPATH, name, found);
    *found = pmu_path("%s", name);
    return !stat(name, &info) && S_ISREG(info.st_mode);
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

bool pmu_path_match(const char *folder, const char *pattern, bool (*accept)(const char *path),
                    struct pmu_path *match)
{
    char escaped[2 * PATH_MAX + 1] = "";
    const char *best = NULL;
    glob_t found;

    for (size_t i = 0, length = 0; i < PATH_MAX && folder[i]; i++) {
        if (strchr("*?[\\", folder[i]))
            escaped[length++] = '\\';
        escaped[length++] = folder[i];
    }
    if (glob(pmu_path("%s/%s", escaped, pattern).text, 0, NULL, &found))
        return false;
    for (char **path = found.gl_pathv; *path; path++) {
        if ((!best || strverscmp(*path, best) > 0) && (!accept || accept(*path)))
            best = *path;
    }
    if (best)
        *match = pmu_path("%s", best);
    globfree(&found);
    return best;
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
