/* Sets a view up, and describes its nodes. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/error.h"
#include "host/node.h"

enum { BLOCK_BYTES = 4096, SECTOR_BYTES = 512, FOLDER_MODE = S_IFDIR | 0755 };

/* Any run may change the time of a folder such as /tmp, so the host's all have 2020-01-01. */
enum { FOLDER_TIME = 1577836800 };

struct pmu_view *pmu_view_new(bool devices)
{
    struct pmu_view *view = calloc(1, sizeof *view);

    if (!view)
        return NULL;
    view->count = PMU_VIEW_ROOT;
    view->devices = devices;

    struct pmu_node *root = pmu_node_new(view, FOLDER_MODE);
    if (!root) {
        pmu_view_free(view);
        return NULL;
    }
    root->on_host = true;
    return view;
}

void pmu_view_free(struct pmu_view *view)
{
    if (!view)
        return;
    HASH_CLEAR(hh, view->linked);
    for (size_t number = PMU_VIEW_ROOT; number < view->count; number++) {
        struct pmu_node *node = view->nodes[number];
        struct pmu_entry *entry = node->entries;

        HASH_CLEAR(hh, node->entries);
        for (struct pmu_entry *next; entry; entry = next) {
            next = entry->hh.next;
            free(entry);
        }
        if (node->descriptor >= 0)
            close(node->descriptor);
        free(node->origin);
        free(node->target);
        free(node);
    }
    free(view->nodes);
    free(view);
}

void pmu_view_set_time(struct pmu_view *view, struct timespec now)
{
    view->now = now;
    if (!view->start.tv_sec)
        view->start = now;
}

enum pmu_status pmu_view_allow_writes(struct pmu_view *view, const char *folder,
                                      struct pmu_error *error)
{
    struct pmu_view_place place;
    struct pmu_path real;

    if (!realpath(folder, real.text) || access(pmu_path("%s/.", real.text).text, W_OK))
        return pmu_path_fail(error, "write in", folder);
    if (pmu_view_resolve(view, NULL, real.text, false, &place) || !place.node ||
        !place.node->on_host)
        return pmu_fail(error, PMU_ERR_INPUT, "%s belongs to the host's kernel", folder);
    for (struct pmu_node *node = place.node; !node->leads_to_writable; node = pmu_node_parent(node))
        node->leads_to_writable = true;
    place.node->writable = true;
    /* An earlier call may have made nodes below this one. Each comes after its parent. */
    for (size_t number = place.node->number; number < view->count; number++)
        view->nodes[number]->writable |= pmu_node_parent(view->nodes[number])->writable;
    return PMU_OK;
}

static int synthesize(struct pmu_view *view, struct pmu_view_place *place, mode_t mode)
{
    struct pmu_entry *entry = pmu_entry_get(place->folder, place->name);

    if (!entry || !(place->node = pmu_node_new(view, mode)))
        return -ENOMEM;
    place->node->modified = (struct timespec){FOLDER_TIME, 0};
    place->node->links = 1;
    pmu_entry_set(entry, place->node);
    return 0;
}

int pmu_view_synthesize(struct pmu_view *view, const char *path, mode_t mode, const char *target,
                        struct pmu_node **node)
{
    struct pmu_view_place place = {.node = view->nodes[PMU_VIEW_ROOT]};
    struct pmu_path parts = pmu_path("%s", path);
    int result = 0;

    for (char *rest = parts.text + 1; !result && rest && *rest;) {
        const char *name = strsep(&rest, "/");

        result = pmu_view_resolve(view, place.node, name, rest, &place);
        if (!result && !(rest && place.node))
            result = synthesize(view, &place, rest ? FOLDER_MODE : mode);
    }
    *node = place.node;
    return result || !target || (place.node->target = strdup(target)) ? result : -ENOMEM;
}

int pmu_view_graft(struct pmu_view *view, const char *path, const char *origin)
{
    struct pmu_node *node;
    struct stat info;
    bool is_file = origin && !stat(origin, &info) && S_ISREG(info.st_mode);
    int result = pmu_view_synthesize(view, path, is_file ? info.st_mode : FOLDER_MODE, NULL, &node);

    if (result || !origin)
        return result;
    node->on_host = true;
    return (node->origin = realpath(origin, NULL)) ? 0 : -errno;
}

uint64_t pmu_node_number(const struct pmu_node *node)
{
    return node->number;
}

struct pmu_node *pmu_view_node(const struct pmu_view *view, uint64_t number)
{
    return number >= PMU_VIEW_ROOT && number < view->count ? view->nodes[number] : NULL;
}

const char *pmu_node_target(const struct pmu_node *node)
{
    return node->target;
}

static int host_status(const struct pmu_node *node, struct stat *status)
{
    struct pmu_host_place place;

    if (node->descriptor >= 0)
        return pmu_host_result(fstat(node->descriptor, status));
    if (!node->on_host || (node->writable && !node->names))
        return 0;

    int result = pmu_node_locate(node, &place);
    if (result)
        return result;
    result = pmu_host_result(fstatat(place.folder, place.name, status, AT_SYMLINK_NOFOLLOW));
    close(place.folder);
    return result;
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

int pmu_view_status(struct pmu_view *view, struct pmu_node *node, struct stat *status)
{
    bool is_folder = S_ISDIR(node->mode);
    struct stat host = {.st_size = node->target ? (off_t)strlen(node->target) : 0};
    int result = is_folder && !node->writable ? 0 : host_status(node, &host);
    struct timespec time = node->modified;

    if (node->on_host && !node->in_layer && !node->keeps_time)
        time = !node->writable && (is_folder || S_ISCHR(node->mode))
                   ? (struct timespec){FOLDER_TIME, 0}
               : is_later(host.st_mtim, view->start) ? view->start
                                                     : host.st_mtim;
    if (is_folder)
        host.st_size = BLOCK_BYTES;
    /* A count of 1 tells programs not to infer a folder's subfolders from it. */
    *status = (struct stat){
        .st_ino = node->number,
        .st_mode = node->mode,
        .st_nlink = is_folder ? pmu_node_parent(node) != NULL : node->links,
        .st_uid = node->user,
        .st_gid = node->group,
        .st_rdev = host.st_rdev,
        .st_size = host.st_size,
        .st_blksize = BLOCK_BYTES,
        .st_blocks = (blkcnt_t)(pmu_align_up(host.st_size, BLOCK_BYTES) / SECTOR_BYTES),
        .st_atim = time,
        .st_mtim = time,
        .st_ctim = time,
    };
    return result;
}
