/* Makes, renames and removes files: in the layer, or in a writable folder on the host as well. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/node.h"

enum { HOST_PERMISSIONS = ACCESSPERMS | S_ISVTX };

/* The entry of a name that may change. `*entry` has no node if the name is free. */
static int get_entry(struct pmu_view *view, struct pmu_node *folder, const char *name,
                     struct pmu_entry **entry)
{
    struct pmu_node *node;
    int result = pmu_view_look_up(view, folder, name, &node);

    if (result && result != -ENOENT)
        return result;
    if (!pmu_node_parent(folder))
        return -ENOENT;
    if (pmu_path_is_dots(name))
        return -EBUSY;
    return (*entry = pmu_entry_get(folder, name)) ? 0 : -ENOMEM;
}

static int get_free_entry(struct pmu_view *view, struct pmu_node *folder, const char *name,
                          struct pmu_entry **entry)
{
    int result = pmu_path_is_dots(name) ? -EEXIST : get_entry(view, folder, name, entry);

    return !result && (*entry)->node ? -EEXIST : result;
}

/* Gives the entry to `node`, or frees the name if that is null. Its old node loses a link. */
static void give_name(struct pmu_view *view, struct pmu_entry *entry, struct pmu_node *node)
{
    struct pmu_node *old = entry->node;

    if (node)
        node->links++;
    entry->on_host &= !(old && old->writable);
    entry->is_new = node && !node->writable;
    pmu_entry_set(entry, node);
    entry->folder->modified = view->now;
    entry->folder->keeps_time = true;
    if (old) {
        old->links -= old->links > 0;
        pmu_node_release(old);
    }
}

/* A file is left open, since its mode may not let it be opened to write again. */
static int create_on_host(struct pmu_node *node, const struct pmu_entry *entry)
{
    int folder = pmu_node_open_host(entry->folder, PMU_NODE_FOLDER), result;
    mode_t mode = node->mode & HOST_PERMISSIONS;

    if (folder < 0)
        return folder;
    if (node->target)
        result = symlinkat(node->target, folder, entry->name);
    else if (S_ISDIR(node->mode))
        result = mkdirat(folder, entry->name, mode | S_IRWXU);
    else
        result = node->descriptor =
            openat(folder, entry->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    result = result < 0 ? -errno : 0;
    close(folder);
    node->on_host = node->writable = node->open_to_write = true;
    return result;
}

int pmu_view_create(struct pmu_view *view, struct pmu_node *folder, const char *name, mode_t mode,
                    const char *target, struct pmu_node **node)
{
    bool plain = S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode);
    struct pmu_entry *entry = NULL;
    int result = name ? get_free_entry(view, folder, name, &entry) : 0;

    if (result)
        return result;
    if (!plain && !S_ISFIFO(mode) && !S_ISSOCK(mode))
        return -EPERM;
    if (S_ISLNK(mode) && !(target && *target))
        return -ENOENT;
    if (!name && (folder->writable || !S_ISREG(mode)))
        return -EOPNOTSUPP;
    if (!(*node = pmu_node_new(view, mode)) ||
        (S_ISLNK(mode) && !((*node)->target = strdup(target))))
        return -ENOMEM;
    /* A pipe or socket means something only to the guest's kernel, so it stays in the layer. */
    if (folder->writable && plain)
        result = create_on_host(*node, entry);
    else if (S_ISREG(mode))
        result = pmu_node_start_contents(*node);
    (*node)->keeps_time = true;
    if (!result && entry)
        give_name(view, entry, *node);
    return result;
}

/* linkat(), or renameat2() with its flags. */
static int move_on_host(const struct pmu_entry *from, const struct pmu_entry *to, bool links,
                        unsigned flags)
{
    int source = pmu_node_open_host(from->folder, PMU_NODE_FOLDER),
        target = source < 0 ? source : pmu_node_open_host(to->folder, PMU_NODE_FOLDER);
    int result = target < 0 ? target
                 : links    ? pmu_host_result(linkat(source, from->name, target, to->name, 0))
                         : pmu_host_result(renameat2(source, from->name, target, to->name, flags));

    if (source >= 0)
        close(source);
    if (target >= 0)
        close(target);
    return result;
}

static bool may_lie_in(const struct pmu_node *node, const struct pmu_node *folder)
{
    return node->writable == folder->writable || S_ISFIFO(node->mode) || S_ISSOCK(node->mode);
}

int pmu_view_link(struct pmu_view *view, struct pmu_node *node, struct pmu_node *folder,
                  const char *name)
{
    struct pmu_entry *entry;
    int result = get_free_entry(view, folder, name, &entry);

    if (result)
        return result;
    if (S_ISDIR(node->mode))
        return -EPERM;
    if (!may_lie_in(node, folder))
        return -EXDEV;
    if (!node->names && (node->writable || !node->in_layer || node->descriptor < 0))
        return -ENOENT;
    result =
        node->writable ? move_on_host(node->names, entry, true, 0) : pmu_node_keep_origin(node);
    if (!result)
        give_name(view, entry, node);
    return result;
}

static void count_name(void *count, const char *name, struct pmu_node *node, mode_t type)
{
    (void)node, (void)type;
    *(size_t *)count += !pmu_path_is_dots(name);
}

/* Whether a node may lose its name, to something that is or is not a folder. */
static int check_removal(struct pmu_view *view, struct pmu_node *node, bool as_folder)
{
    size_t count = 0;

    if (S_ISDIR(node->mode) != as_folder)
        return as_folder ? -ENOTDIR : -EISDIR;
    if (node->leads_to_writable)
        return -EBUSY;

    int result = as_folder ? pmu_view_list(view, node, count_name, &count) : 0;
    return result ? result : count ? -ENOTEMPTY : pmu_node_keep_origin(node);
}

int pmu_view_remove(struct pmu_view *view, struct pmu_node *folder, const char *name,
                    bool is_folder)
{
    struct pmu_entry *entry;
    int result = get_entry(view, folder, name, &entry);

    if (result || !entry->node || (result = check_removal(view, entry->node, is_folder)))
        return result ? result : -ENOENT;
    if (entry->node->writable) {
        int host = pmu_node_open_host(folder, PMU_NODE_FOLDER);

        if (host < 0)
            return host;
        result = pmu_host_result(unlinkat(host, name, is_folder ? AT_REMOVEDIR : 0));
        close(host);
    }
    if (!result)
        give_name(view, entry, NULL);
    return result;
}

static int check_move(struct pmu_node *node, struct pmu_node *folder)
{
    if (node->leads_to_writable)
        return -EBUSY;
    if (!may_lie_in(node, folder))
        return -EXDEV;
    for (; folder && folder->number != PMU_VIEW_ROOT; folder = pmu_node_parent(folder))
        if (folder == node)
            return -EINVAL;
    return pmu_node_keep_origin(node);
}

int pmu_view_rename(struct pmu_view *view, struct pmu_node *folder, const char *name,
                    struct pmu_node *new_folder, const char *new_name, unsigned flags)
{
    bool exchanges = flags == RENAME_EXCHANGE;
    struct pmu_entry *from, *to;
    int result = flags && !exchanges && flags != RENAME_NOREPLACE ? -EINVAL : 0;

    if (result || (result = get_entry(view, folder, name, &from)) ||
        (result = get_entry(view, new_folder, new_name, &to)))
        return result;

    struct pmu_node *node = from->node, *other = to->node;
    if (!node || (exchanges && !other))
        return -ENOENT;
    if (other && flags == RENAME_NOREPLACE)
        return -EEXIST;
    if (node == other)
        return 0;
    if (other && other->writable != node->writable)
        return -EXDEV;
    result = check_move(node, new_folder);
    if (!result && other)
        result =
            exchanges ? check_move(other, folder) : check_removal(view, other, S_ISDIR(node->mode));
    if (!result && node->writable)
        result = move_on_host(from, to, false, flags);
    if (result)
        return result;
    /* The extra link keeps the other file's contents during the moment in which it has no name. */
    if (exchanges)
        other->links++;
    give_name(view, to, node);
    give_name(view, from, exchanges ? other : NULL);
    if (exchanges)
        other->links--;
    return 0;
}

/* Sets the mode, or the time if that is null. */
static int change_on_host(struct pmu_node *node, const mode_t *mode, const struct timespec *time)
{
    struct pmu_host_place place;

    if (!node->writable || !pmu_node_parent(node))
        return 0;

    int result = pmu_node_locate(node, &place);
    if (result)
        return result;
    result = pmu_host_result(
        mode ? fchmodat(place.folder, place.name, *mode & HOST_PERMISSIONS, AT_SYMLINK_NOFOLLOW)
             : utimensat(place.folder, place.name, (struct timespec[]){*time, *time},
                         AT_SYMLINK_NOFOLLOW));
    close(place.folder);
    return result;
}

int pmu_view_set_mode(struct pmu_node *node, mode_t mode)
{
    int result = node->target ? -EOPNOTSUPP : change_on_host(node, &mode, NULL);

    if (result)
        return result;
    node->changed |= ((node->mode ^ mode) & ALLPERMS) != 0;
    node->mode = (node->mode & S_IFMT) | (mode & ALLPERMS);
    return 0;
}

void pmu_view_set_owner(struct pmu_node *node, uid_t user, gid_t group)
{
    if (user != (uid_t)-1)
        node->user = user;
    if (group != (gid_t)-1)
        node->group = group;
}

int pmu_view_set_modified(struct pmu_view *view, struct pmu_node *node, struct timespec time)
{
    int result = change_on_host(node, NULL, &time);

    if (result || time.tv_nsec == UTIME_OMIT)
        return result;
    pmu_view_touch(view, node);
    if (time.tv_nsec != UTIME_NOW)
        node->modified = time;
    return 0;
}
