/* Finds nodes by name. A file of the host's gets its node when it is first looked up or listed. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "host/node.h"

enum { MAX_LINKS = 40 };

/* Whether a name is in /proc, /sys or the like, which would show the host's state and pmuemu's. */
static bool is_kernel_file_system(int folder, const char *name)
{
    int file = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statfs system;

    if (file < 0)
        return true;

    bool unknown = fstatfs(file, &system);
    close(file);
    return unknown || system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
           system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC ||
           system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC;
}

static bool shows(const struct pmu_view *view, mode_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) ||
           (view->devices && (S_ISCHR(mode) || S_ISFIFO(mode)));
}

/* The names of one file share a node, unless only some of them may be written through. */
static struct pmu_node *node_for(struct pmu_view *view, const struct stat *status, bool writable)
{
    struct pmu_node wanted, *node = NULL;
    bool linked = S_ISREG(status->st_mode) && status->st_nlink > 1;

    /* The hash reads the key byte by byte. */
    memset(&wanted, 0, sizeof wanted);
    wanted.identity = (typeof(wanted.identity)){status->st_dev, status->st_ino};
    if (linked)
        HASH_FIND(hh, view->linked, &wanted.identity, sizeof wanted.identity, node);
    if (node && node->writable == writable && node->links)
        return node;
    linked &= !node;
    node = pmu_node_new(view, status->st_mode);
    if (!node)
        return NULL;
    node->writable = writable;
    node->links = status->st_nlink;
    node->device = status->st_dev;
    node->identity = wanted.identity;
    if (linked)
        HASH_ADD(hh, view->linked, identity, sizeof node->identity, node);
    return node;
}

/* Adds a node and an entry for a name in a folder of the host's, on which `host` is open. */
static int discover(struct pmu_view *view, struct pmu_node *folder, int host, const char *name,
                    struct pmu_node **found)
{
    struct pmu_path target = {""};
    struct stat status;

    if (fstatat(host, name, &status, AT_SYMLINK_NOFOLLOW) ||
        (S_ISLNK(status.st_mode) && readlinkat(host, name, target.text, PATH_MAX) < 0))
        return -errno;

    bool hidden = status.st_dev != folder->device && is_kernel_file_system(host, name);
    if (!shows(view, status.st_mode) || (hidden && !S_ISDIR(status.st_mode)))
        return -ENOENT;

    struct pmu_node *node = node_for(view, &status, folder->writable && !hidden);
    struct pmu_entry *entry = node ? pmu_entry_get(folder, name) : NULL;
    if (!entry || (*target.text && !(node->target = strdup(target.text))))
        return -ENOMEM;
    node->on_host = entry->on_host = !hidden;
    pmu_entry_set(entry, node);
    *found = node;
    return 0;
}

int pmu_view_look_up(struct pmu_view *view, struct pmu_node *folder, const char *name,
                     struct pmu_node **node)
{
    struct pmu_entry *entry = pmu_entry_find(folder, name);

    *node = NULL;
    if (!S_ISDIR(folder->mode))
        return -ENOTDIR;
    if (strlen(name) > NAME_MAX)
        return -ENAMETOOLONG;
    if (!*name || strchr(name, '/'))
        return -EINVAL;
    if (!strcmp(name, ".")) {
        *node = folder;
    } else if (!strcmp(name, "..")) {
        *node = pmu_node_parent(folder);
    } else if (entry) {
        *node = entry->node;
    } else if (folder->on_host) {
        int host = pmu_node_open_host(folder, PMU_NODE_FOLDER);

        if (host < 0)
            return host;

        int result = discover(view, folder, host, name, node);
        close(host);
        return result;
    }
    return *node ? 0 : -ENOENT;
}

static int walk(struct pmu_view *view, struct pmu_node *from, const char *path, bool follow,
                unsigned *links, struct pmu_view_place *place)
{
    struct pmu_node *start = *path == '/' ? view->nodes[PMU_VIEW_ROOT] : from;

    *place = (struct pmu_view_place){start, ".", start};
    for (size_t length; (length = strcspn(path += strspn(path, "/"), "/")); path += length) {
        if (!place->node)
            return -ENOENT;
        if (length > NAME_MAX)
            return -ENAMETOOLONG;
        place->folder = place->node;
        snprintf(place->name, sizeof place->name, "%.*s", (int)length, path);

        int result = pmu_view_look_up(view, place->folder, place->name, &place->node);
        if (place->node && place->node->target && (follow || path[length]))
            result = ++*links > MAX_LINKS
                         ? -ELOOP
                         : walk(view, place->folder, place->node->target, true, links, place);
        else if (result == -ENOENT)
            result = 0;
        if (result)
            return result;
        if (path[length] && place->node && !S_ISDIR(place->node->mode))
            return -ENOTDIR;
    }
    return 0;
}

int pmu_view_resolve(struct pmu_view *view, struct pmu_node *from, const char *path, bool follow,
                     struct pmu_view_place *place)
{
    unsigned links = 0;

    return *path ? walk(view, from, path, follow, &links, place) : -ENOENT;
}

static int compare_entries(const struct pmu_entry *a, const struct pmu_entry *b)
{
    return strcmp(a->name, b->name);
}

static bool is_listed(const char *name)
{
    return !pmu_path_is_dots(name) &&
           fnmatch(PMU_RESULTS_FOLDER "?(.+([0-9]))", name, FNM_EXTMATCH) != 0;
}

/* Goes by name, so that node numbers do not depend on the file system. Errors hide a file. */
static int discover_all(struct pmu_view *view, struct pmu_node *folder)
{
    int host = pmu_node_open_host(folder, PMU_NODE_FOLDER);
    struct dirent **names;
    struct pmu_node *node;

    if (host < 0)
        return host;

    int count = pmu_host_result(scandirat(host, ".", &names, NULL, pmu_path_compare_names));
    int result = count < 0 ? count : 0;
    for (int i = 0; i < count; free(names[i++]))
        if (is_listed(names[i]->d_name) && !pmu_entry_find(folder, names[i]->d_name) &&
            discover(view, folder, host, names[i]->d_name, &node) == -ENOMEM)
            result = -ENOMEM;
    if (count >= 0)
        free(names);
    close(host);
    return result;
}

/* The places after "." and "..", and after the entry whose number is 0. */
enum { AFTER_DOT = 1, AFTER_DOTS, AFTER_ENTRIES };

int pmu_view_seek(struct pmu_view *view, struct pmu_node *folder, uint64_t place,
                  struct pmu_view_cursor *cursor)
{
    int result = !S_ISDIR(folder->mode)      ? -ENOTDIR
                 : !pmu_node_parent(folder)  ? -ENOENT
                 : folder->on_host && !place ? discover_all(view, folder)
                                             : 0;

    if (result)
        return result;
    if (!folder->sorted)
        HASH_SORT(folder->entries, compare_entries);
    folder->sorted = true;
    *cursor = (struct pmu_view_cursor){.place = place, .folder = folder, .next = folder->entries};
    for (bool passed = place < AFTER_ENTRIES; !passed && cursor->next;
         cursor->next = cursor->next->hh.next)
        passed = cursor->next->number == place - AFTER_ENTRIES;
    return 0;
}

bool pmu_view_next(struct pmu_view_cursor *cursor)
{
    if (cursor->place < AFTER_DOTS) {
        cursor->name = ++cursor->place == AFTER_DOT ? "." : "..";
        cursor->node =
            cursor->place == AFTER_DOT ? cursor->folder : pmu_node_parent(cursor->folder);
        cursor->type = S_IFDIR;
        return true;
    }
    for (const struct pmu_entry *entry; (entry = cursor->next);) {
        cursor->next = entry->hh.next;
        if (entry->node && (entry->is_new || is_listed(entry->name))) {
            cursor->place = AFTER_ENTRIES + entry->number;
            cursor->name = entry->name;
            cursor->node = entry->node;
            cursor->type = entry->node->mode & S_IFMT;
            return true;
        }
    }
    return false;
}

int pmu_view_list(struct pmu_view *view, struct pmu_node *folder, pmu_view_visitor *each,
                  void *context)
{
    struct pmu_view_cursor cursor;
    int result = pmu_view_seek(view, folder, 0, &cursor);

    while (!result && each && pmu_view_next(&cursor))
        each(context, cursor.name, cursor.node, cursor.type);
    return result;
}
