/* The tree of nodes and names, and the way from it to the host's files. */
#include "host/node.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

struct pmu_node *pmu_node_new(struct pmu_view *view, mode_t mode)
{
    if (view->count >= view->room) {
        size_t room = 2 * view->count;
        struct pmu_node **nodes = reallocarray(view->nodes, room, sizeof(struct pmu_node *));

        if (!nodes)
            return NULL;
        view->nodes = nodes;
        view->room = room;
    }

    struct pmu_node *node = malloc(sizeof *node);
    if (node) {
        *node = (struct pmu_node){
            .number = view->count, .descriptor = -1, .mode = mode, .modified = view->now};
        view->nodes[view->count++] = node;
    }
    return node;
}

struct pmu_entry *pmu_entry_find(const struct pmu_node *folder, const char *name)
{
    struct pmu_entry *entry;

    HASH_FIND_STR(folder->entries, name, entry);
    return entry;
}

struct pmu_entry *pmu_entry_get(struct pmu_node *folder, const char *name)
{
    struct pmu_entry *entry = pmu_entry_find(folder, name);
    size_t length = strlen(name);

    if (entry || !(entry = calloc(1, sizeof *entry + length + 1)))
        return entry;
    entry->folder = folder;
    entry->number = HASH_COUNT(folder->entries);
    folder->sorted = false;
    memcpy(entry->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, folder->entries, entry->name, length, entry);
    if (entry->hh.tbl)
        return entry;
    free(entry);
    return NULL;
}

void pmu_entry_set(struct pmu_entry *entry, struct pmu_node *node)
{
    if (entry->node)
        LL_DELETE(entry->node->names, entry);
    entry->node = node;
    if (node)
        LL_PREPEND(node->names, entry);
}

struct pmu_node *pmu_node_parent(struct pmu_node *node)
{
    return node->number == PMU_VIEW_ROOT ? node : node->names ? node->names->folder : NULL;
}

/* Joins the names that lead to a node: from the root, or from the nearest origin on the host. */
static int join_names(const struct pmu_node *node, bool on_host, struct pmu_path *path)
{
    char *end = path->text + PATH_MAX - 1, *start = end;

    for (;; node = node->names->folder) {
        bool last = node->number == PMU_VIEW_ROOT || (on_host && node->origin);

        if (!last && !node->names)
            return -ENOENT;

        const char *part = !last ? node->names->name : on_host && node->origin ? node->origin : "";
        size_t length = strlen(part);
        if (length + 1 > (size_t)(start - path->text))
            return -ENAMETOOLONG;
        while (length)
            *--start = part[--length];
        if (!last || start == end)
            *--start = '/';
        if (last)
            break;
    }
    *end = '\0';
    memmove(path->text, start, end - start + 1);
    return (int)(end - start);
}

int pmu_node_path(const struct pmu_node *node, struct pmu_path *path)
{
    return join_names(node, false, path);
}

int pmu_node_locate(const struct pmu_node *node, struct pmu_host_place *place)
{
    enum { FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    int result = node->on_host ? join_names(node, true, &place->path) : -ENOENT;
    char *rest = place->path.text + 1;

    if (result < 0)
        return result;
    place->folder = pmu_host_result(open("/", FLAGS));
    for (place->name = strsep(&rest, "/"); rest && place->folder >= 0;
         place->name = strsep(&rest, "/")) {
        int outer = place->folder;

        place->folder = pmu_host_result(openat(outer, place->name, FLAGS));
        close(outer);
    }
    if (!*place->name)
        place->name = ".";
    return place->folder < 0 ? place->folder : 0;
}

int pmu_node_open_host(const struct pmu_node *node, int flags)
{
    struct pmu_host_place place;
    int result = pmu_node_locate(node, &place);

    if (result)
        return result;
    result = pmu_host_result(
        openat(place.folder, place.name, flags | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC));
    close(place.folder);
    return result;
}

int pmu_node_keep_origin(struct pmu_node *node)
{
    struct pmu_path path;

    if (!node->on_host || node->writable || node->origin)
        return 0;

    int length = join_names(node, true, &path);
    return length < 0 ? length : (node->origin = strdup(path.text)) ? 0 : -ENOMEM;
}
