/* The host's files: naming, finding and mapping them. */
#ifndef BASE_PATH_H
#define BASE_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include <pmuemu/status.h>

/* One byte longer than the host accepts, so a path that was cut short names no file. */
struct pmu_path {
    char text[PATH_MAX + 1];
};

__attribute__((format(printf, 1, 2))) struct pmu_path pmu_path(const char *format, ...);
bool pmu_path_exists(const char *path);
/* Puts the current folder and a slash before a relative path. */
struct pmu_path pmu_path_absolute(const char *path);
/* Finds an executable file in a list of folders such as PATH. */
bool pmu_path_search_in(const char *folders, const char *name, struct pmu_path *found);
/* Finds a file as a shell finds a command: in PATH, unless the name has a slash. */
bool pmu_path_search(const char *name, struct pmu_path *found);
/* Creates a folder and those above it, unless it exists. False, with errno set, on failure. */
bool pmu_path_create(const char *folder, unsigned mode);
/* The entry of `folder` that matches a shell pattern; of several, the highest version. */
bool pmu_path_match(const char *folder, const char *pattern, struct pmu_path *match);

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
