/* A hermetic run's calls on files, which go to its view of the host. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "user/os/hermetic.h"

enum { DISK = 0x801, DEVICES = 5, NO_DEVICE = -1, RECORD_ALIGNMENT = 8 };

/* The view's own numbers depend on how deep the working folder lies. */
struct pmu_os_inode *pmu_os_layer_inode(struct pmu_os *os, const struct pmu_node *node)
{
    return pmu_os_inode(os, NO_DEVICE, pmu_node_number(node), false);
}

static uint64_t number_of(struct pmu_os *os, const struct pmu_node *node)
{
    return pmu_os_inode_number(os, NO_DEVICE, pmu_node_number(node), false);
}

static int resolve(struct pmu_os *os, const struct pmu_os_path *path, bool follow,
                   struct pmu_view_place *place)
{
    if (*path->name)
        return pmu_view_resolve(os->files.view, path->from, path->name, follow || path->link,
                                place);
    *place = (struct pmu_view_place){path->from, ".", path->from};
    return 0;
}

int pmu_os_layer_find(struct pmu_os *os, const struct pmu_os_path *path, bool follow,
                      struct pmu_node **node)
{
    struct pmu_view_place place;
    int result = resolve(os, path, follow, &place);

    *node = result ? NULL : place.node;
    return result ? result : *node ? 0 : -ENOENT;
}

static bool may_write(const struct pmu_os_file *file)
{
    return file->view && file->kind == PMU_OS_FILE_HOST && (file->flags & O_ACCMODE) != O_RDONLY;
}

/* A file of the layer's is given the time 0 on the host, so any other time shows a write to it. */
static void clear_time(const struct pmu_os_file *file)
{
    futimens(file->host, (struct timespec[2]){0});
}

static void record_writes(const struct pmu_os_file *file)
{
    struct stat status;

    if (!may_write(file) || fstat(file->host, &status) || !S_ISREG(status.st_mode) ||
        !status.st_mtim.tv_sec)
        return;
    pmu_view_touch(file->view, file->node);
    clear_time(file);
}

static void record_all_writes(struct pmu_os *os, const struct pmu_node *node)
{
    const struct pmu_os_inode *inode = pmu_os_layer_inode(os, node);
    const struct pmu_os_file *file;

    if (inode)
        CDL_FOREACH(inode->files, file)
    record_writes(file);
}

void pmu_os_layer_close(struct pmu_os_file *file)
{
    record_writes(file);
    if (file->view)
        pmu_view_close(file->node);
    free(file->listing);
}

static int open_again(const struct pmu_node *node, int flags)
{
    return open(pmu_path_of_descriptor(pmu_node_descriptor(node)).text,
                (flags & (O_ACCMODE | O_APPEND | O_NONBLOCK)) | O_CLOEXEC | O_NOCTTY);
}

/* Switches an open file from the host's original to the layer's copy. False if it need not. */
static bool move_to_copy(const struct pmu_os_file *file)
{
    const struct pmu_node *node = file->node;
    struct stat copy, status;

    if (!file->view || fstat(file->host, &status) || fstat(pmu_node_descriptor(node), &copy) ||
        (status.st_ino == copy.st_ino && status.st_dev == copy.st_dev))
        return false;

    int host = open_again(node, file->flags);
    if (host < 0)
        return false;
    lseek(host, lseek(file->host, 0, SEEK_CUR), SEEK_SET);
    dup3(host, file->host, O_CLOEXEC);
    close(host);
    return true;
}

/* Descriptors that were opened on the host's original must see what is written to its copy. */
static void follow_copy(struct pmu_os *os, const struct pmu_os_file *writer)
{
    for (const struct pmu_os_file *file = writer->next; file != writer; file = file->next)
        if (move_to_copy(file) && file == pmu_os_mapped_file(os, writer->number))
            pmu_os_map_again(os, writer->number);
}

/*
 * Whether stdout or stderr goes to this file. The program takes those for pipes, so unless it reads
 * a copy it could go on for ever reading what it appends.
 */
static bool is_output(struct pmu_os *os, const struct pmu_node *node)
{
    struct stat wanted, status;

    if (fstat(pmu_node_descriptor(node), &wanted) || !S_ISREG(wanted.st_mode))
        return false;
    for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++) {
        const struct pmu_os_file *file = pmu_os_file(os, i);

        if (file && !file->node && !fstat(file->host, &status) && status.st_ino == wanted.st_ino &&
            status.st_dev == wanted.st_dev)
            return true;
    }
    return false;
}

void pmu_os_layer_adopt(struct pmu_os *os, struct pmu_os_file *file, struct pmu_node *node)
{
    struct pmu_os_inode *inode = pmu_os_layer_inode(os, node);

    file->node = node;
    if (!inode)
        return;
    file->number = inode->number;
    pmu_os_join_ring(file, inode->files, &inode->files);
}

int pmu_os_layer_open_program(struct pmu_os *os, const struct pmu_os_path *path,
                              struct pmu_node **node)
{
    struct stat status;
    int result = pmu_os_layer_status(os, path, true, &status);

    if (result || !S_ISREG(status.st_mode) || !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return result ? result : -EACCES;
    if ((result = pmu_os_layer_find(os, path, true, node)) ||
        (result = pmu_view_open(os->files.view, *node, O_RDONLY)))
        return result;
    result = pmu_host_result(open_again(*node, O_RDONLY));
    pmu_view_close(*node);
    return result;
}

static int install(struct pmu_os *os, struct pmu_node *node, int host, const struct stat *status,
                   int flags)
{
    /* O_EXCL numbers it as a new file, so it does not matter if the host has reused an inode. */
    int descriptor = pmu_os_install(os, host, pmu_os_kind_of(status), flags | O_EXCL);
    struct pmu_os_file *file = pmu_os_file(os, descriptor);

    if (file)
        pmu_os_layer_adopt(os, file, node);
    return descriptor;
}

static int open_contents(struct pmu_os *os, struct pmu_node *node, const struct stat *status,
                         int flags)
{
    struct pmu_view *view = os->files.view;
    int result = pmu_view_open(view, node, flags);

    if (result)
        return result;
    if (is_output(os, node) && !pmu_view_open(view, node, O_RDWR))
        pmu_view_close(node);

    int descriptor = install(os, node, open_again(node, flags), status, flags);
    struct pmu_os_file *file = pmu_os_file(os, descriptor);
    if (!file) {
        pmu_view_close(node);
        return descriptor;
    }
    file->view = view;
    if (may_write(file) && S_ISREG(status->st_mode)) {
        clear_time(file);
        follow_copy(os, file);
    }
    return descriptor;
}

static int create_file(struct pmu_os *os, struct pmu_view_place *place, int flags, mode_t mode)
{
    bool nameless = (flags & O_TMPFILE) == O_TMPFILE;

    if (place->node && !nameless)
        return flags & O_CREAT && flags & O_EXCL ? -EEXIST : 0;
    if (nameless ? !place->node : !(flags & O_CREAT))
        return -ENOENT;
    return pmu_view_create(os->files.view, nameless ? place->node : place->folder,
                           nameless ? NULL : place->name, S_IFREG | mode, NULL, &place->node);
}

int pmu_os_layer_open(struct pmu_os *os, const struct pmu_os_path *path, int flags, mode_t mode)
{
    bool follow = !(flags & O_NOFOLLOW) && !(flags & O_CREAT && flags & O_EXCL);
    struct pmu_view_place place;
    struct stat status;
    int result = resolve(os, path, follow, &place);

    if (result || (result = create_file(os, &place, flags, mode)) ||
        (result = pmu_view_status(os->files.view, place.node, &status)))
        return result;
    if ((flags & O_TMPFILE) == O_DIRECTORY && !S_ISDIR(status.st_mode))
        return -ENOTDIR;
    /* The descriptor on the host's root is a placeholder, whose offset is the listing's. */
    if (flags & O_PATH || (S_ISDIR(status.st_mode) && !(flags & (O_ACCMODE | O_CREAT))))
        return install(os, place.node, open("/", (flags & O_PATH) | O_CLOEXEC),
                       &(struct stat){.st_mode = S_IFDIR}, flags);
    record_all_writes(os, place.node);
    return open_contents(os, place.node, &status, flags);
}

int pmu_os_layer_status(struct pmu_os *os, const struct pmu_os_path *path, bool follow,
                        struct stat *status)
{
    struct pmu_node *node;
    int result = pmu_os_layer_find(os, path, follow, &node);

    if (result)
        return result;
    record_all_writes(os, node);
    result = pmu_view_status(os->files.view, node, status);
    status->st_ino = number_of(os, node);
    status->st_dev = S_ISCHR(status->st_mode) ? DEVICES : DISK;
    return result;
}

static void add_record(void *stream, const char *name, struct pmu_node *node, mode_t type)
{
    struct dirent64 record = {
        .d_ino = pmu_node_number(node),
        .d_reclen =
            pmu_align_up(offsetof(struct dirent64, d_name) + strlen(name) + 1, RECORD_ALIGNMENT),
        .d_type = IFTODT(type),
    };

    record.d_off = ftell(stream) + record.d_reclen;
    memcpy(record.d_name, name, strlen(name));
    fwrite(&record, record.d_reclen, 1, stream);
}

static int read_listing(struct pmu_os *os, struct pmu_os_file *file)
{
    free(file->listing);
    file->listing = NULL;
    file->listing_size = 0;

    FILE *stream = open_memstream(&file->listing, &file->listing_size);
    if (!stream)
        return -ENOMEM;

    int result = pmu_view_list(os->files.view, file->node, add_record, stream);
    return fclose(stream) ? -ENOMEM : result;
}

int64_t pmu_os_layer_list(struct pmu_os *os, struct pmu_os_file *file, size_t size)
{
    uint64_t position = lseek(file->host, 0, SEEK_CUR), at = 0, length = 0;
    int result = position && file->listing ? 0 : read_listing(os, file);

    if (result)
        return result;
    /* The program may have moved to any place, so records are counted from the start. */
    for (size_t bytes; at < file->listing_size; at += bytes) {
        bytes = ((struct dirent64 *)(file->listing + at))->d_reclen;
        if (at < position)
            continue;
        if (length + bytes > size)
            break;

        struct dirent64 *record = memcpy(os->buffer + length, file->listing + at, bytes);
        record->d_ino = number_of(os, pmu_view_node(os->files.view, record->d_ino));
        length += bytes;
    }
    lseek(file->host, (off_t)at, SEEK_SET);
    return length || at == file->listing_size ? (int64_t)length : -EINVAL;
}

static int to_guest(const struct pmu_os *os, const char *host, char path[PATH_MAX])
{
    *stpncpy(path, host, PATH_MAX - 1) = '\0';
    pmu_os_to_guest(os, path);
    return (int)strlen(path);
}

int pmu_os_layer_path(const struct pmu_os *os, const struct pmu_node *node, char path[PATH_MAX])
{
    struct pmu_path host;
    int length = pmu_node_path(node, &host);

    return length < 0 ? length : to_guest(os, host.text, path);
}

int pmu_os_layer_read_link(struct pmu_os *os, const struct pmu_os_path *path, char text[PATH_MAX])
{
    struct pmu_node *node;
    int result = pmu_os_layer_find(os, path, false, &node);

    if (result || path->link)
        return result ? result : pmu_os_layer_path(os, node, text);
    return pmu_node_target(node) ? to_guest(os, pmu_node_target(node), text) : -EINVAL;
}

int pmu_os_layer_create(struct pmu_os *os, const struct pmu_os_path *path, mode_t mode,
                        char target[PATH_MAX])
{
    struct pmu_view_place at;
    int result = resolve(os, path, false, &at);

    if (target)
        pmu_os_to_host(os, target);
    return result ? result
                  : pmu_view_create(os->files.view, at.folder, at.name, mode, target, &at.node);
}

int pmu_os_layer_remove(struct pmu_os *os, const struct pmu_os_path *path, int flags)
{
    struct pmu_view_place at;
    int result = flags & ~AT_REMOVEDIR ? -EINVAL : resolve(os, path, false, &at);

    return result ? result : pmu_view_remove(os->files.view, at.folder, at.name, flags);
}

int pmu_os_layer_rename(struct pmu_os *os, const struct pmu_os_path *from,
                        const struct pmu_os_path *to, unsigned flags)
{
    struct pmu_view_place old, new;
    int result = resolve(os, from, false, &old);

    if (result || (result = resolve(os, to, false, &new)))
        return result;
    return pmu_view_rename(os->files.view, old.folder, old.name, new.folder, new.name, flags);
}

int pmu_os_layer_link(struct pmu_os *os, const struct pmu_os_path *from,
                      const struct pmu_os_path *to, bool follow)
{
    struct pmu_view_place new;
    struct pmu_node *node;
    int result = from->from ? pmu_os_layer_find(os, from, follow, &node) : -EXDEV;

    if (result || (result = resolve(os, to, false, &new)))
        return result;
    return pmu_view_link(os->files.view, node, new.folder, new.name);
}

int pmu_os_layer_set_time(struct pmu_os *os, const struct pmu_os_path *path, bool follow,
                          const struct timespec *time)
{
    struct pmu_node *node;
    int result = pmu_os_layer_find(os, path, follow, &node);

    if (result)
        return result;
    record_all_writes(os, node);
    return pmu_view_set_modified(os->files.view, node,
                                 time ? *time : (struct timespec){0, UTIME_NOW});
}
