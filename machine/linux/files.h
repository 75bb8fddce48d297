/* The host's files: paths, the user's cache, and telling when a file has changed. */
#ifndef MACHINE_LINUX_FILES_H
#define MACHINE_LINUX_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <pmuemu/status.h>

/* One byte longer than the host accepts, so a path that was cut short names no file. */
struct pmu_path {
    char text[PATH_MAX + 1];
};

__attribute__((format(printf, 1, 2))) struct pmu_path pmu_path(const char *format, ...);
bool pmu_path_exists(const char *path);
/* Puts the current folder and a slash before a relative path. */
struct pmu_path pmu_path_absolute(const char *path);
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

/* Names whatever was made from some inputs, and changes when any of them does. Start from zero. */
struct pmu_key {
    uint64_t low, high;
};

void pmu_key_add(struct pmu_key *key, const void *bytes, size_t size);
void pmu_key_add_text(struct pmu_key *key, const char *text);
/* By its inode, size and times, which is far quicker than by its contents. */
void pmu_key_add_file(struct pmu_key *key, const char *path);
struct pmu_path pmu_key_path(const struct pmu_key *key, const char *folder);

/* A folder of the user's cache, which need not exist. */
struct pmu_path pmu_cache_path(const char *name);
/* The same, created and with its links resolved. */
enum pmu_status pmu_cache_open(const char *name, struct pmu_path *folder, struct pmu_error *error);
/* Notes that an entry was used just now. */
void pmu_cache_touch(const char *entry);
/* Removes the entries least recently used until both bounds hold, but never the last one. */
void pmu_cache_trim(const char *folder, unsigned most_entries, uint64_t most_bytes);

#endif
