/* The user's cache of kernels and snapshots. An entry is named by a hash of its inputs. */
#ifndef LINUX_CACHE_H
#define LINUX_CACHE_H

#include <stdint.h>

#include "base/path.h"

/* A hash of some inputs, which changes when any of them does. Start from zero. */
struct pmu_cache_key {
    uint64_t low, high;
};

void pmu_cache_key_add(struct pmu_cache_key *key, const void *bytes, size_t size);
void pmu_cache_key_add_text(struct pmu_cache_key *key, const char *text);
/* By its inode, size and times, which is far quicker than by its contents. */
void pmu_cache_key_add_file(struct pmu_cache_key *key, const char *path);
struct pmu_path pmu_cache_key_path(const struct pmu_cache_key *key, const char *folder);

/* A folder of the user's cache, which need not exist. */
struct pmu_path pmu_cache_path(const char *name);
/* As pmu_cache_path(), but created and with its links resolved. */
enum pmu_status pmu_cache_open(const char *name, struct pmu_path *folder, struct pmu_error *error);
/* Records that an entry was used just now. */
void pmu_cache_touch(const char *entry);
/* The same for an open file that is known to be sound, which it then is until it is written. */
void pmu_cache_seal(int fd);
/* Whether it has been sealed since the host booted, and not written after that. */
bool pmu_cache_is_sealed(int fd);
/* Removes the entries least recently used until both bounds hold, but never the last one. */
void pmu_cache_trim(const char *folder, unsigned most_entries, uint64_t most_bytes);

#endif
