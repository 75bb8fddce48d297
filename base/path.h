/* The host's files: naming, finding and mapping them. */
#ifndef BASE_PATH_H
#define BASE_PATH_H

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include <pmuemu/output.h>

/* One byte longer than the host accepts, so a path that was cut short names no file. */
struct pmu_path {
    char text[PATH_MAX + 1];
};

__attribute__((format(printf, 1, 2))) struct pmu_path pmu_path(const char *format, ...);
bool pmu_path_exists(const char *path);
/* What follows `folder` in a path: "" or "/...". Null if the path does not lie in that folder. */
const char *pmu_path_below(const char *path, const char *folder);
/* Whether a name is "." or "..". */
bool pmu_path_is_dots(const char *name);
/* For scandir(): sorts by bytes, whatever the locale. */
int pmu_path_compare_names(const struct dirent **a, const struct dirent **b);
/* The name in /proc/self/fd of one of our descriptors. */
struct pmu_path pmu_path_of_descriptor(int fd);
/* Puts the current folder and a slash before a relative path. */
struct pmu_path pmu_path_absolute(const char *path);
/* Finds an executable file in a list of folders such as PATH. */
bool pmu_path_search_in(const char *folders, const char *name, struct pmu_path *found);
/* Finds a file as a shell finds a command: in PATH, unless the name has a slash. */
bool pmu_path_search(const char *name, struct pmu_path *found);
/*
 * Of the files below `folder` that match a shell pattern, finds the highest version. Unless it is
 * null, `accept` must be true of the file.
 */
bool pmu_path_match(const char *folder, const char *pattern, bool (*accept)(const char *path),
                    struct pmu_path *match);

/* The result of a call to the host, with a negated errno in place of -1. */
static inline long pmu_host_result(long result)
{
    return result < 0 ? -errno : result;
}

/* Says that `verb` failed on `path`, with errno as the cause. */
enum pmu_status pmu_path_fail(struct pmu_error *error, const char *verb, const char *path);

void pmu_path_remove_tree(const char *path);

struct pmu_bytes {
    void *data;
    size_t size;
};

/* Maps a regular file that is not empty, for reading. */
enum pmu_status pmu_bytes_map(const char *path, struct pmu_bytes *bytes, struct pmu_error *error);
void pmu_bytes_unmap(struct pmu_bytes *bytes);

#endif
