/* stat, statfs and getdents64. They pass on what the host says, but for pipes and if hermetic. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "user/os/hermetic.h"

enum { BLOCK_SIZE = 4096, DISK_BLOCKS = 1 << 26, RECORD_ALIGNMENT = 8 };

enum { PIPE_DEVICE = 0xe, VIRTUAL_DEVICE = 0x16 };

struct pmu_os_inode *pmu_os_inode(struct pmu_os *os, dev_t device, ino_t inode, bool created)
{
    struct pmu_os_inode wanted = {.key = {device, inode}}, *identity;
    uint64_t seed = device << 32 ^ inode;
    unsigned hash = pmu_random(&seed);

    HASH_FIND_BYHASHVALUE(hh, os->files.inodes, &wanted.key, sizeof wanted.key, hash, identity);
    if (identity && !created)
        return identity;
    if (!identity && (identity = malloc(sizeof *identity))) {
        *identity = wanted;
        HASH_ADD_BYHASHVALUE(hh, os->files.inodes, key, sizeof identity->key, hash, identity);
    }
    if (!identity || !identity->hh.tbl) {
        free(identity);
        pmu_os_fail_memory(os);
        return NULL;
    }
    identity->number = ++os->files.last_inode;
    return identity;
}

uint64_t pmu_os_inode_number(struct pmu_os *os, dev_t device, ino_t inode, bool created)
{
    const struct pmu_os_inode *identity = pmu_os_inode(os, device, inode, created);

    return identity ? identity->number : ++os->files.last_inode;
}

int pmu_os_find_inode(struct pmu_os *os, const struct pmu_os_path *path, mode_t *type,
                      struct pmu_os_inode **inode)
{
    struct pmu_node *node;
    struct stat status;
    int result = path->virtual ? -EACCES
                 : path->from  ? pmu_os_layer_find(os, path, true, &node)
                               : pmu_host_result(fstatat(path->directory, path->name, &status, 0));

    if (result || (path->from && (result = pmu_view_status(os->files.view, node, &status))))
        return result;
    *type = status.st_mode & S_IFMT;
    *inode = path->from ? pmu_os_layer_inode(os, node)
                        : pmu_os_inode(os, status.st_dev, status.st_ino, false);
    return *inode ? 0 : -ENOMEM;
}

void pmu_os_forget_inodes(struct pmu_os *os)
{
    struct pmu_os_inode *identity = os->files.inodes;

    HASH_CLEAR(hh, os->files.inodes);
    for (struct pmu_os_inode *next; identity; identity = next) {
        next = identity->hh.next;
        if (identity->stand_in)
            close(identity->stand_in);
        free(identity);
    }
}

static struct stat made_up_status(const struct pmu_os *os, dev_t device, uint64_t number,
                                  mode_t mode)
{
    return (struct stat){.st_dev = device,
                         .st_ino = number,
                         .st_mode = mode,
                         .st_nlink = 1,
                         .st_uid = os->uid.effective,
                         .st_gid = os->gid.effective,
                         .st_blksize = BLOCK_SIZE,
                         .st_atim = os->date,
                         .st_mtim = os->date,
                         .st_ctim = os->date};
}

static uint64_t virtual_number(struct pmu_os *os, const char *path)
{
    unsigned hash;

    HASH_VALUE(path, strlen(path), hash);
    return pmu_os_inode_number(os, 0, hash, false);
}

static int virtual_status(struct pmu_os *os, const char *path, struct stat *status)
{
    mode_t mode = pmu_os_virtual_mode(os, path);

    *status = made_up_status(os, VIRTUAL_DEVICE, mode ? virtual_number(os, path) : 0, mode);
    return mode ? 0 : -ENOENT;
}

/* Whether a file has changed since the start. Its time is from a clock that may be a tick late. */
static bool is_new(const struct pmu_os *os, const struct stat *status)
{
    enum { LONGEST_TICK_NS = 10000000 };

    return (double)(status->st_ctim.tv_sec - os->date.tv_sec) * PMU_NS_PER_SECOND +
               (double)(status->st_ctim.tv_nsec - os->date.tv_nsec) >
           -LONGEST_TICK_NS;
}

/* In a hermetic run, a file outside the view, as an inherited one is, shows only type and size. */
static int host_status(struct pmu_os *os, const struct pmu_os_file *file, struct stat *status)
{
    if (fstat(file->host, status))
        return -errno;
    if (os->files.view) {
        off_t size = status->st_size;

        *status = made_up_status(os, VIRTUAL_DEVICE, file->number,
                                 (status->st_mode & S_IFMT) | S_IRUSR | S_IWUSR);
        status->st_size = size;
    }
    return 0;
}

static int file_status(struct pmu_os *os, const struct pmu_os_file *file, struct stat *status)
{
    if (file->kind == PMU_OS_FILE_VIRTUAL)
        return virtual_status(os, file->virtual_path, status);
    if (file->kind == PMU_OS_FILE_HOST || file->kind == PMU_OS_FILE_RANDOM)
        return host_status(os, file, status);
    if (fstat(file->host, status))
        return -errno;

    bool disguised = file->kind == PMU_OS_FILE_STREAM && !(os->tty && file->terminal);
    dev_t device = disguised ? 0 : status->st_rdev;
    mode_t type = disguised ? S_IFIFO : status->st_mode & S_IFMT;
    *status = made_up_status(os, PIPE_DEVICE, file->number, type | S_IRUSR | S_IWUSR);
    status->st_rdev = device;
    return 0;
}

static int get_status(struct pmu_os *os, int directory, uint64_t va, int flags, struct stat *status)
{
    struct pmu_os_path path;
    int result = pmu_os_get_path(os, directory, va, flags, &path);

    if (result)
        return result;
    if (path.link && flags & AT_SYMLINK_NOFOLLOW && !(flags & AT_EMPTY_PATH)) {
        *status = made_up_status(os, VIRTUAL_DEVICE, 0, S_IFLNK | ACCESSPERMS);
        return 0;
    }
    if (path.virtual)
        return virtual_status(os, path.name, status);
    if (path.from)
        return pmu_os_layer_status(os, &path, !(flags & AT_SYMLINK_NOFOLLOW), status);
    result = path.file ? file_status(os, path.file, status)
                       : pmu_host_result(fstatat(path.directory, path.name, status,
                                                 flags & AT_SYMLINK_NOFOLLOW));
    /* The C library looks at each file that it opens, for no more than its type and block size. */
    if (!result && !path.file && is_new(os, status)) {
        pmu_os_record_varying(os, PMU_VARYING_NEW_FILES);
        /* The model's time runs slower than the host's, and make distrusts a file from the future.
         */
        pmu_os_catch_up(os, status->st_ctim);
    }
    return result;
}

bool pmu_os_is_link(struct pmu_os *os, int directory, uint64_t va)
{
    struct stat status;

    return !get_status(os, directory, va, AT_SYMLINK_NOFOLLOW, &status) && S_ISLNK(status.st_mode);
}

#define TIMES(s)                                                                      \
    (s).st_atim.tv_sec, (s).st_atim.tv_nsec, (s).st_mtim.tv_sec, (s).st_mtim.tv_nsec, \
        (s).st_ctim.tv_sec, (s).st_ctim.tv_nsec

static int64_t sys_newfstatat(struct pmu_os *os, const uint64_t *arg)
{
    struct stat s;
    int result = get_status(os, (int)arg[0], arg[1], (int)arg[3], &s);

    if (result)
        return result;
    return pmu_os_put_struct(os, arg[2], &os->abi->stat,
                             (uint64_t[PMU_ABI_MAX_FIELDS]){
                                 s.st_dev, s.st_ino, s.st_nlink, s.st_mode, s.st_uid, s.st_gid,
                                 s.st_rdev, s.st_size, s.st_blksize, s.st_blocks, TIMES(s)});
}

PMU_OS_OLDER_FORM(stat, newfstatat, AT_FDCWD, arg[0], arg[1])
PMU_OS_OLDER_FORM(lstat, newfstatat, AT_FDCWD, arg[0], arg[1], AT_SYMLINK_NOFOLLOW)
PMU_OS_OLDER_FORM(fstat, newfstatat, arg[0], 0, arg[1], AT_EMPTY_PATH)

#define STATX(member)                                                                 \
    {                                                                                 \
        offsetof(struct statx, stx_##member), sizeof((struct statx *)0)->stx_##member \
    }

/* The same on every architecture. */
static const struct pmu_abi_layout statx_layout = {
    sizeof(struct statx),
    {STATX(mask), STATX(blksize), STATX(nlink), STATX(uid), STATX(gid), STATX(mode), STATX(ino),
     STATX(size), STATX(blocks), STATX(atime.tv_sec), STATX(atime.tv_nsec), STATX(mtime.tv_sec),
     STATX(mtime.tv_nsec), STATX(ctime.tv_sec), STATX(ctime.tv_nsec), STATX(rdev_major),
     STATX(rdev_minor), STATX(dev_major), STATX(dev_minor)},
};

static int64_t sys_statx(struct pmu_os *os, const uint64_t *arg)
{
    struct stat s;
    int result = (arg[2] & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE
                     ? -EINVAL
                     : get_status(os, (int)arg[0], arg[1], (int)arg[2], &s);

    if (result)
        return result;
    return pmu_os_put_struct(
        os, arg[4], &statx_layout,
        (uint64_t[PMU_ABI_MAX_FIELDS]){STATX_BASIC_STATS, s.st_blksize, s.st_nlink, s.st_uid,
                                       s.st_gid, s.st_mode, s.st_ino, s.st_size, s.st_blocks,
                                       TIMES(s), major(s.st_rdev), minor(s.st_rdev),
                                       major(s.st_dev), minor(s.st_dev)});
}

/* Virtual files, pipes and all the files of a hermetic run seem to be on a half-full ext4. */
static int get_file_system(struct pmu_os *os, int directory, uint64_t va, int flags,
                           struct statfs *system)
{
    enum { EXT4_MAGIC = 0xef53, FLAGS_VALID = 0x20, FREE = DISK_BLOCKS / 2 };
    struct pmu_os_path path;
    struct stat status;
    int result = pmu_os_get_path(os, directory, va, flags, &path);

    *system = (struct statfs){.f_type = EXT4_MAGIC,
                              .f_bsize = BLOCK_SIZE,
                              .f_blocks = DISK_BLOCKS,
                              .f_bfree = FREE,
                              .f_bavail = FREE,
                              .f_files = DISK_BLOCKS,
                              .f_ffree = FREE,
                              .f_namelen = NAME_MAX,
                              .f_frsize = BLOCK_SIZE,
                              .f_flags = FLAGS_VALID};
    if (result || os->files.view || path.virtual ||
        (path.file && path.file->kind != PMU_OS_FILE_HOST))
        return result ? result : get_status(os, directory, va, flags, &status);

    int host = openat(path.directory, path.name, O_PATH | O_CLOEXEC);
    if (host < 0)
        return -errno;
    result = pmu_host_result(fstatfs(host, system));
    close(host);
    pmu_os_record_varying(os, PMU_VARYING_FREE_SPACE);
    return result;
}

static int64_t put_statfs(struct pmu_os *os, int directory, uint64_t va, int flags, uint64_t to,
                          unsigned count_size)
{
    enum { SPARE_WORDS = 4 };
    struct statfs s;
    int result = get_file_system(os, directory, va, flags, &s);
    const uint64_t kind[] = {s.f_type, s.f_bsize};
    const uint64_t counts[] = {s.f_blocks, s.f_bfree, s.f_bavail, s.f_files, s.f_ffree};
    const uint64_t rest[3 + SPARE_WORDS] = {s.f_namelen, s.f_frsize, s.f_flags};
    unsigned word = os->abi->word;
    uint64_t counts_va = to + PMU_COUNT(kind) * word;
    uint64_t id_va = counts_va + PMU_COUNT(counts) * count_size;

    if (result)
        return result;
    return pmu_os_put_numbers(os, to, word, kind, PMU_COUNT(kind)) |
           pmu_os_put_numbers(os, counts_va, count_size, counts, PMU_COUNT(counts)) |
           pmu_os_put(os, id_va, &s.f_fsid, sizeof s.f_fsid) |
           pmu_os_put_numbers(os, id_va + sizeof s.f_fsid, word, rest, PMU_COUNT(rest));
}

PMU_OS_DEFINE(statfs, put_statfs(os, AT_FDCWD, arg[0], 0, arg[1], os->abi->word))
PMU_OS_DEFINE(statfs64, put_statfs(os, AT_FDCWD, arg[0], 0, arg[2], sizeof(uint64_t)))
PMU_OS_DEFINE(fstatfs, put_statfs(os, (int)arg[0], 0, AT_EMPTY_PATH, arg[1], os->abi->word))
PMU_OS_DEFINE(fstatfs64, put_statfs(os, (int)arg[0], 0, AT_EMPTY_PATH, arg[2], sizeof(uint64_t)))

/* Reads the next name of a virtual directory into os->buffer, as getdents64() would. */
static ssize_t read_virtual_entry(struct pmu_os *os, const struct pmu_os_file *file, size_t size)
{
    struct dirent64 *entry = (struct dirent64 *)os->buffer;
    off_t position = lseek(file->host, 0, SEEK_CUR);

    memset(entry, 0, sizeof *entry);
    if (pread(file->host, entry->d_name, NAME_MAX, position) <= 0)
        return 0;

    size_t length = strcspn(entry->d_name, "\n");
    memset(entry->d_name + length, 0, sizeof entry->d_name - length);
    entry->d_reclen =
        pmu_align_up(offsetof(struct dirent64, d_name) + length + 1, RECORD_ALIGNMENT);
    if (entry->d_reclen > size)
        return -EINVAL;
    entry->d_off = lseek(file->host, position + (off_t)length + 1, SEEK_SET);
    entry->d_ino = position + 1;
    return entry->d_reclen;
}

static int64_t sys_getdents64(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);
    size_t size = pmu_min((uint32_t)arg[2], PMU_JOURNAL_MAX_BYTES);

    if (!file)
        return -EBADF;
    memset(os->buffer, 0, size);

    bool virtual = file->virtual_path && S_ISDIR(pmu_os_virtual_mode(os, file->virtual_path));
    int64_t length = virtual      ? read_virtual_entry(os, file, size)
                     : file->node ? pmu_os_layer_list(os, file, size)
                                  : pmu_host_result(getdents64(file->host, os->buffer, size));
    for (int64_t at = 0; at < length;) {
        struct dirent64 *entry = (struct dirent64 *)(os->buffer + at);

        at += entry->d_reclen;
        pmu_abi_store(os->abi, &entry->d_ino, sizeof entry->d_ino, entry->d_ino);
        /* A 32-bit C library refuses an entry whose position does not fit a long. */
        pmu_abi_store(os->abi, &entry->d_off, sizeof entry->d_off,
                      entry->d_off & PMU_MASK(os->abi->word * 8 - 1));
        pmu_abi_store(os->abi, &entry->d_reclen, sizeof entry->d_reclen, entry->d_reclen);
    }
    return length > 0 && pmu_os_put(os, arg[1], os->buffer, length) ? -EFAULT : length;
}

const struct pmu_os_call pmu_os_status_calls[] = {
    PMU_OS_CALL(newfstatat),
    PMU_OS_CALL(stat),
    PMU_OS_CALL(lstat),
    PMU_OS_CALL(fstat),
    PMU_OS_CALL(statx),
    PMU_OS_CALL(statfs),
    PMU_OS_CALL(statfs64),
    PMU_OS_CALL(fstatfs64),
    PMU_OS_CALL(fstatfs),
    PMU_OS_CALL(getdents64),
    {0},
};
