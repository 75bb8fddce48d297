/* The calls that open, make, change and remove files by name. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "user/os/hermetic.h"

enum { PERMISSIONS = 07777 };

/* A hermetic run may write to a file that it inherits, but do nothing else to it. */
static bool is_changeable(const struct pmu_os *os, const struct pmu_os_file *file)
{
    return file->kind == PMU_OS_FILE_HOST && !(file->inherited && os->files.view);
}

/* Gets a path that may be changed: one in the host's tree or the layer, and not a virtual one. */
static int get_host_path(struct pmu_os *os, uint64_t directory, uint64_t va, int flags,
                         struct pmu_os_path *path)
{
    int result = pmu_os_get_path(os, (int)directory, va, flags, path);

    if (!result && (path->virtual || (path->file && !is_changeable(os, path->file))))
        return -EACCES;
    return result;
}

/* A link in /proc/self has been followed already, so the host must follow what replaced it. */
static int link_flags(const struct pmu_os_path *path, uint64_t flags)
{
    return path->link ? 0 : (int)flags & AT_SYMLINK_NOFOLLOW;
}

/* After a call that makes a file: undoes the host's umask, and gives it a new inode number. */
static int64_t created(struct pmu_os *os, const struct pmu_os_path *path, int host_result,
                       mode_t mode)
{
    struct stat status;

    if (host_result < 0)
        return -errno;
    if (mode & os->files.host_umask)
        fchmodat(path->directory, path->name, mode & PERMISSIONS, 0);
    if (!fstatat(path->directory, path->name, &status, AT_SYMLINK_NOFOLLOW))
        pmu_os_inode_number(os, status.st_dev, status.st_ino, true);
    return 0;
}

/* The host's /proc and /sys, reached by a link or a relative name, would show pmuemu itself. */
static bool describes_host(int host)
{
    struct statfs system;

    return !fstatfs(host, &system) &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

static int open_host(struct pmu_os *os, const struct pmu_os_path *path, int flags, mode_t mode)
{
    struct stat status;
    bool is_new = (flags & O_TMPFILE) == O_TMPFILE ||
                  (flags & O_CREAT && fstatat(path->directory, path->name, &status, 0));
    int host = openat(path->directory, path->name,
                      (flags & ~(O_ASYNC | O_DIRECT)) | O_CLOEXEC | O_NOCTTY, mode);

    if (host < 0)
        return errno == EINTR ? PMU_OS_RESTART : -errno;
    if (fstat(host, &status) || describes_host(host)) {
        close(host);
        return -ENOENT;
    }
    if (is_new && mode & os->files.host_umask)
        fchmod(host, mode);

    return pmu_os_install(os, host, pmu_os_kind_of(&status),
                          (flags & ~O_EXCL) | (is_new ? O_EXCL : 0));
}

static int64_t open_path(struct pmu_os *os, uint64_t directory, uint64_t va, int flags,
                         uint64_t mode)
{
    struct pmu_os_path path;
    int result = pmu_os_get_path(os, (int)directory, va, 0, &path);

    if (result)
        return result;
    if (path.link && (flags & (O_NOFOLLOW | O_PATH)) == O_NOFOLLOW)
        return -ELOOP;
    if (path.virtual)
        return pmu_os_open_virtual(os, path.name, flags);
    if (path.file && path.file->kind != PMU_OS_FILE_HOST)
        return pmu_os_duplicate(os, path.file, 0, flags & O_CLOEXEC);
    if (path.file && !is_changeable(os, path.file) && flags & (O_ACCMODE | O_TRUNC) &&
        (path.file->flags & O_ACCMODE) == O_RDONLY)
        return -EACCES;

    int64_t opened;
    if (pmu_os_open_pipe(os, &path, flags, &opened))
        return opened;
    return (path.from ? pmu_os_layer_open : open_host)(os, &path, flags,
                                                       mode & PERMISSIONS & ~os->task->fs->umask);
}

static int64_t sys_openat(struct pmu_os *os, const uint64_t *arg)
{
    return open_path(os, arg[0], arg[1], (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, arg[2]),
                     arg[3]);
}

PMU_OS_DEFINE(creat, open_path(os, AT_FDCWD, arg[0], O_CREAT | O_WRONLY | O_TRUNC, arg[1]))

static int64_t sys_truncate(struct pmu_os *os, const uint64_t *arg)
{
    int64_t descriptor =
        (int64_t)arg[1] < 0 ? -EINVAL : open_path(os, AT_FDCWD, arg[0], O_WRONLY | O_NONBLOCK, 0);

    if (descriptor < 0)
        return descriptor;

    int64_t result = pmu_os_invoke(os, "ftruncate", PMU_OS_ARGS(descriptor, arg[1]));
    pmu_os_invoke(os, "close", PMU_OS_ARGS(descriptor));
    return result;
}

/* access() in a hermetic run, whose user is root. */
static int access_layer(struct pmu_os *os, const struct pmu_os_path *path, int wanted, int flags)
{
    struct stat status;
    int result = pmu_os_layer_status(os, path, !(flags & AT_SYMLINK_NOFOLLOW), &status);

    if (result || !(wanted & X_OK))
        return result;
    return S_ISDIR(status.st_mode) || status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH) ? 0 : -EACCES;
}

static int64_t sys_faccessat2(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path path;
    int result = pmu_os_get_path(os, (int)arg[0], arg[1], (int)arg[3], &path);

    if (result)
        return result;
    if (path.virtual) {
        mode_t mode = pmu_os_virtual_mode(os, path.name);

        return !mode ? -ENOENT : arg[2] & ~mode & S_IRWXO ? -EACCES : 0;
    }
    if (path.file && path.file->kind != PMU_OS_FILE_HOST)
        return arg[2] & X_OK ? -EACCES : 0;
    if (path.from)
        return access_layer(os, &path, (int)arg[2], (int)arg[3]);
    return pmu_host_result(faccessat(path.directory, path.name, (int)arg[2],
                                     link_flags(&path, arg[3]) | ((int)arg[3] & AT_EACCESS)));
}

/* Returns the length of what a link says. */
static int64_t read_link(struct pmu_os *os, const struct pmu_os_path *path, char target[PATH_MAX])
{
    if (path->virtual && strcmp(path->name, "/proc/self") == 0)
        return snprintf(target, PATH_MAX, "%d", os->group->pid);
    if (path->virtual && strcmp(path->name, "/proc/thread-self") == 0)
        return snprintf(target, PATH_MAX, "%d/task/%d", os->group->pid, os->task->tid);
    if (path->virtual)
        return pmu_os_virtual_mode(os, path->name) ? -EINVAL : -ENOENT;
    if (path->file && path->file->virtual_path)
        return snprintf(target, PATH_MAX, "%s", path->file->virtual_path);
    if (path->file && pmu_os_is_pipe(path->file))
        return snprintf(target, PATH_MAX, "pipe:[%" PRIu64 "]", path->file->number);
    if (path->from)
        return pmu_os_layer_read_link(os, path, target);
    if (path->link && strncmp(path->name, "/proc/", strlen("/proc/")) != 0)
        return snprintf(target, PATH_MAX, "%s", path->name);
    return pmu_host_result(readlinkat(path->directory, path->name, target, PATH_MAX));
}

static int64_t sys_readlinkat(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path path;
    char target[PATH_MAX];
    int64_t length = (int)arg[3] > 0 ? pmu_os_get_path(os, (int)arg[0], arg[1], 0, &path) : -EINVAL;

    if (!length)
        length = read_link(os, &path, target);
    if (length < 0)
        return length;
    length = (int64_t)pmu_min(length, (int)arg[3]);
    return pmu_os_put(os, arg[2], target, length) ? -EFAULT : length;
}

int pmu_os_make_node(struct pmu_os *os, const struct pmu_os_path *path, mode_t mode, dev_t device)
{
    mode &= ~os->task->fs->umask;

    int result = path->virtual ? -EACCES
                 : path->from
                     ? pmu_os_layer_create(os, path, mode, NULL)
                     : (int)created(os, path,
                                    S_ISDIR(mode)
                                        ? mkdirat(path->directory, path->name, mode)
                                        : mknodat(path->directory, path->name, mode, device),
                                    mode);
    if (!result && S_ISFIFO(mode))
        pmu_os_own_pipe(os, path);
    return result;
}

/* mkdirat(), or mknodat(), whose mode gives the type. */
static int64_t make_node(struct pmu_os *os, const uint64_t *arg, bool folder)
{
    struct pmu_os_path path;
    mode_t mode = arg[2];
    mode_t type = folder ? S_IFDIR : mode & S_IFMT ? mode & S_IFMT : S_IFREG;
    int result = get_host_path(os, arg[0], arg[1], 0, &path);

    if (!folder && type == S_IFDIR)
        return -EPERM;
    return result ? result
                  : pmu_os_make_node(os, &path, type | (mode & PERMISSIONS), (uint32_t)arg[3]);
}

PMU_OS_DEFINE(mkdirat, make_node(os, arg, true))
PMU_OS_DEFINE(mknodat, make_node(os, arg, false))

static int64_t sys_symlinkat(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path path;
    char target[PATH_MAX];
    int64_t result = pmu_os_get_string(os, arg[0], target, sizeof target);

    if (result >= 0)
        result = get_host_path(os, arg[1], arg[2], 0, &path);
    if (!result && path.from)
        return pmu_os_layer_create(os, &path, S_IFLNK | ACCESSPERMS, target);
    return result ? result : created(os, &path, symlinkat(target, path.directory, path.name), 0);
}

/* For the calls that act on a name itself, which a link in /proc/self does not have on the host. */
static int get_entry(struct pmu_os *os, const uint64_t *arg, struct pmu_os_path *path)
{
    int result = get_host_path(os, arg[0], arg[1], 0, path);

    return !result && path->link ? -EPERM : result;
}

static int64_t sys_unlinkat(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path path;
    int result = get_entry(os, arg, &path);

    if (!result && path.from)
        return pmu_os_layer_remove(os, &path, (int)arg[2]);
    return result ? result : pmu_host_result(unlinkat(path.directory, path.name, (int)arg[2]));
}

static int64_t sys_renameat2(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path from, to;
    int result = get_entry(os, arg, &from);

    if (!result)
        result = get_entry(os, arg + 2, &to);
    if (!result && to.from)
        return pmu_os_layer_rename(os, &from, &to, arg[4]);
    return result ? result
                  : pmu_host_result(
                        renameat2(from.directory, from.name, to.directory, to.name, arg[4]));
}

static int64_t sys_linkat(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path from, to;
    int result = get_host_path(os, arg[0], arg[1], (int)arg[4], &from);

    if (!result)
        result = get_entry(os, arg + 2, &to);
    if (result)
        return result;
    if (to.from)
        return pmu_os_layer_link(os, &from, &to, arg[4] & AT_SYMLINK_FOLLOW);
    return pmu_host_result(linkat(from.directory, from.name, to.directory, to.name,
                                  from.link || arg[4] & AT_SYMLINK_FOLLOW ? AT_SYMLINK_FOLLOW : 0));
}

static int64_t sys_fchmodat2(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path path;
    struct pmu_node *node;
    int result = get_host_path(os, arg[0], arg[1], (int)arg[3], &path);

    if (!result && path.from &&
        !(result = pmu_os_layer_find(os, &path, !link_flags(&path, arg[3]), &node)))
        return pmu_view_set_mode(node, arg[2]);
    return result ? result
                  : pmu_host_result(
                        fchmodat(path.directory, path.name, arg[2], link_flags(&path, arg[3])));
}

static int64_t sys_fchownat(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path path;
    struct pmu_node *node;
    int result = get_host_path(os, arg[0], arg[1], (int)arg[4], &path);

    if (!result && path.from &&
        !(result = pmu_os_layer_find(os, &path, !link_flags(&path, arg[4]), &node))) {
        pmu_view_set_owner(node, arg[2], arg[3]);
        return 0;
    }
    return result ? result
                  : pmu_host_result(fchownat(path.directory, path.name, arg[2], arg[3],
                                             link_flags(&path, arg[4])));
}

/* `times` may be null. */
static int64_t set_times(struct pmu_os *os, const struct pmu_os_path *path,
                         const struct timespec *times, int flags)
{
    for (size_t i = 0; times && i < 2; i++)
        if (times[i].tv_nsec >= (long)PMU_NS_PER_SECOND && times[i].tv_nsec != UTIME_NOW &&
            times[i].tv_nsec != UTIME_OMIT)
            return -EINVAL;
    if (path->from)
        return pmu_os_layer_set_time(os, path, !flags, times ? &times[1] : NULL);
    return pmu_host_result(utimensat(path->directory, path->name, times, flags));
}

static int64_t sys_utimensat(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_path path;
    uint64_t field[4] = {0, UTIME_NOW, 0, UTIME_NOW};
    struct timespec times[2];
    int result = get_host_path(os, arg[0], arg[1], arg[1] ? (int)arg[3] : AT_EMPTY_PATH, &path);

    if (!result && arg[2])
        result = pmu_os_get_numbers(os, arg[2], os->time_size, field, 4);
    if (result)
        return result;
    for (size_t i = 0; i < 2; i++)
        times[i] = (struct timespec){(time_t)pmu_sign_extend(field[2 * i], os->time_size * 8),
                                     (uint32_t)field[2 * i + 1]};
    return set_times(os, &path, times, link_flags(&path, arg[3]));
}

static int enter_layer(struct pmu_os *os, const struct pmu_os_path *path)
{
    struct pmu_node *node;
    int result = path->from ? pmu_os_layer_find(os, path, true, &node) : -ENOTDIR;

    if (!result && !(result = pmu_view_look_up(os->files.view, node, ".", &node)))
        os->task->fs->folder = node;
    return result;
}

static int64_t change_directory(struct pmu_os *os, uint64_t directory, uint64_t va, int flags)
{
    struct pmu_os_path path;
    int result = get_host_path(os, directory, va, flags, &path);

    if (result)
        return result;
    if (os->files.view)
        return enter_layer(os, &path);

    int host = openat(path.directory, path.name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (host < 0)
        return -errno;
    if (describes_host(host) || faccessat(host, ".", X_OK, AT_EACCESS)) {
        close(host);
        return -EACCES;
    }
    return pmu_os_set_directory(os, host);
}

PMU_OS_DEFINE(chdir, change_directory(os, AT_FDCWD, arg[0], 0))
PMU_OS_DEFINE(fchdir, change_directory(os, arg[0], 0, AT_EMPTY_PATH))

static int64_t sys_getcwd(struct pmu_os *os, const uint64_t *arg)
{
    char path[PATH_MAX];
    struct stat status;
    int length = os->files.view ? pmu_os_layer_path(os, os->task->fs->folder, path)
                                : pmu_os_host_path(os->task->fs->directory->host, path);

    if (length < 0 || fstat(os->task->fs->directory->host, &status) || !status.st_nlink)
        return -ENOENT;
    if ((uint64_t)length >= arg[1])
        return -ERANGE;
    return pmu_os_put(os, arg[0], path, length + 1) ? -EFAULT : length + 1;
}

static int64_t sys_umask(struct pmu_os *os, const uint64_t *arg)
{
    mode_t old = os->task->fs->umask;

    os->task->fs->umask = arg[0] & ACCESSPERMS;
    return old;
}

PMU_OS_OLDER_FORM(open, openat, AT_FDCWD, arg[0], arg[1], arg[2])
PMU_OS_OLDER_FORM(access, faccessat2, AT_FDCWD, arg[0], arg[1])
PMU_OS_OLDER_FORM(faccessat, faccessat2, arg[0], arg[1], arg[2])
PMU_OS_OLDER_FORM(readlink, readlinkat, AT_FDCWD, arg[0], arg[1], arg[2])
PMU_OS_OLDER_FORM(mkdir, mkdirat, AT_FDCWD, arg[0], arg[1])
PMU_OS_OLDER_FORM(mknod, mknodat, AT_FDCWD, arg[0], arg[1], arg[2])
PMU_OS_OLDER_FORM(symlink, symlinkat, arg[0], AT_FDCWD, arg[1])
PMU_OS_OLDER_FORM(unlink, unlinkat, AT_FDCWD, arg[0])
PMU_OS_OLDER_FORM(rmdir, unlinkat, AT_FDCWD, arg[0], AT_REMOVEDIR)
PMU_OS_OLDER_FORM(rename, renameat2, AT_FDCWD, arg[0], AT_FDCWD, arg[1])
PMU_OS_OLDER_FORM(renameat, renameat2, arg[0], arg[1], arg[2], arg[3])
PMU_OS_OLDER_FORM(link, linkat, AT_FDCWD, arg[0], AT_FDCWD, arg[1])
PMU_OS_OLDER_FORM(chmod, fchmodat2, AT_FDCWD, arg[0], arg[1])
PMU_OS_OLDER_FORM(fchmod, fchmodat2, arg[0], 0, arg[1], AT_EMPTY_PATH)
PMU_OS_OLDER_FORM(fchmodat, fchmodat2, arg[0], arg[1], arg[2])
PMU_OS_OLDER_FORM(chown, fchownat, AT_FDCWD, arg[0], arg[1], arg[2])
PMU_OS_OLDER_FORM(lchown, fchownat, AT_FDCWD, arg[0], arg[1], arg[2], AT_SYMLINK_NOFOLLOW)
PMU_OS_OLDER_FORM(fchown, fchownat, arg[0], 0, arg[1], arg[2], AT_EMPTY_PATH)

/* utime() and utimes(), whose times are in seconds, or in seconds and microseconds. */
static int64_t set_coarse_times(struct pmu_os *os, const uint64_t *arg, unsigned fields_per_time)
{
    struct pmu_os_path path;
    uint64_t field[4] = {0};
    struct timespec times[2];
    int result = get_host_path(os, AT_FDCWD, arg[0], 0, &path);

    if (!result && arg[1])
        result = pmu_os_get_numbers(os, arg[1], os->abi->word, field, 2 * fields_per_time);
    if (result)
        return result;
    for (size_t i = 0; i < 2; i++)
        times[i] = (struct timespec){pmu_os_signed(os, field[i * fields_per_time]),
                                     fields_per_time == 2 ? (uint32_t)field[2 * i + 1] * 1000L : 0};
    return set_times(os, &path, arg[1] ? times : NULL, 0);
}

PMU_OS_DEFINE(utime, set_coarse_times(os, arg, 1))
PMU_OS_DEFINE(utimes, set_coarse_times(os, arg, 2))

const struct pmu_os_call pmu_os_path_calls[] = {
    PMU_OS_CALL(open),
    PMU_OS_CALL(openat),
    PMU_OS_CALL(creat),
    PMU_OS_CALL(truncate),
    PMU_OS_CALL(access),
    PMU_OS_CALL(faccessat),
    PMU_OS_CALL(faccessat2),
    PMU_OS_CALL(readlink),
    PMU_OS_CALL(readlinkat),
    PMU_OS_CALL(mkdir),
    PMU_OS_CALL(mkdirat),
    PMU_OS_CALL(mknod),
    PMU_OS_CALL(mknodat),
    PMU_OS_CALL(symlink),
    PMU_OS_CALL(symlinkat),
    PMU_OS_CALL(unlink),
    PMU_OS_CALL(unlinkat),
    PMU_OS_CALL(rmdir),
    PMU_OS_CALL(rename),
    PMU_OS_CALL(renameat),
    PMU_OS_CALL(renameat2),
    PMU_OS_CALL(link),
    PMU_OS_CALL(linkat),
    PMU_OS_CALL(chmod),
    PMU_OS_CALL(fchmod),
    PMU_OS_CALL(fchmodat),
    PMU_OS_CALL(fchmodat2),
    PMU_OS_CALL(chown),
    PMU_OS_CALL(lchown),
    PMU_OS_CALL(fchown),
    PMU_OS_CALL(fchownat),
    PMU_OS_CALL(utime),
    PMU_OS_CALL(utimes),
    PMU_OS_CALL(utimensat),
    PMU_OS_CALL(chdir),
    PMU_OS_CALL(fchdir),
    PMU_OS_CALL(getcwd),
    PMU_OS_CALL(umask),
    /* As on a kernel that is too old for it. */
    {"openat2", NULL, -ENOSYS},
    {0},
};
