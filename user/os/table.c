/* Open files, and the tables of descriptors that name them. The program sees no host descriptor. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "user/os/hermetic.h"

enum {
    STATUS_FLAGS = O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_PATH | O_DIRECT | O_NOATIME |
                   O_NOFOLLOW | O_TMPFILE, /* which has O_DIRECTORY in it */
    PATH_FLAGS = O_PATH | O_NOFOLLOW | O_DIRECTORY,
    TABLE_GROWTH = 16,
};

struct pmu_os_file *pmu_os_file(struct pmu_os *os, int descriptor)
{
    const struct pmu_os_table *table = os->task->table;

    return descriptor >= 0 && descriptor < table->size ? table->entries[descriptor].file : NULL;
}

enum pmu_os_file_kind pmu_os_kind_of(const struct stat *status)
{
    if (S_ISCHR(status->st_mode) &&
        (status->st_rdev == makedev(1, 8) || status->st_rdev == makedev(1, 9)))
        return PMU_OS_FILE_RANDOM;
    return S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode) ? PMU_OS_FILE_STREAM
                                                                  : PMU_OS_FILE_HOST;
}

static struct pmu_os_file *new_file(struct pmu_os *os, int host, enum pmu_os_file_kind kind,
                                    int flags)
{
    struct pmu_os_file *file = host < 0 ? NULL : calloc(1, sizeof *file);

    if (!file) {
        if (host >= 0)
            close(host);
        return NULL;
    }
    *file = (struct pmu_os_file){.os = os,
                                 .kind = kind,
                                 .host = host,
                                 .references = 1,
                                 .flags = flags & (flags & O_PATH ? PATH_FLAGS : STATUS_FLAGS),
                                 .prev = file,
                                 .next = file};
    return file;
}

void pmu_os_join_ring(struct pmu_os_file *file, struct pmu_os_file *member,
                      struct pmu_os_file **ring)
{
    file->ring = ring;
    if (ring && !member)
        *ring = file;
    if (!member)
        return;
    file->next = member;
    file->prev = member->prev;
    file->prev->next = member->prev = file;
}

/* Returns one of those that are left in it, or null. */
static struct pmu_os_file *leave_ring(struct pmu_os_file *file)
{
    struct pmu_os_file *other = file->next == file ? NULL : file->next;

    file->prev->next = file->next;
    file->next->prev = file->prev;
    if (file->ring && *file->ring == file)
        *file->ring = other;
    return other;
}

int pmu_os_file_release(struct pmu_os_file *file)
{
    struct pmu_os *os = file->os;

    if (--file->references)
        return 0;

    struct pmu_os_file *other = leave_ring(file);
    pmu_os_wake_all(os, &file->waiters);
    pmu_os_end_watches(file);
    pmu_os_stop_timer(os, &file->timer);
    os->clock.timer_files -= file->type == PMU_OS_TIMERFD;
    if (file->node)
        pmu_os_layer_close(file);

    int result = pmu_host_result(close(file->host));
    if (other && file->kind == PMU_OS_FILE_INTERNAL && file->type < PMU_OS_EPOLL)
        pmu_os_file_changed(other);
    if (file->kind == PMU_OS_FILE_HOST)
        pmu_os_wake_all(os, &os->files.lock_waiters);
    if (file->socket)
        pmu_os_free_socket(file);
    free(file->virtual_path);
    free(file);
    return result;
}

static int close_entry(struct pmu_os *os, struct pmu_os_table *table, int descriptor)
{
    struct pmu_os_file *file = table->entries[descriptor].file;

    table->entries[descriptor] = (struct pmu_os_descriptor){0};
    if (!(file->flags & O_PATH))
        pmu_os_drop_locks(os, table, file->number);
    return pmu_os_file_release(file);
}

int pmu_os_close(struct pmu_os *os, int descriptor)
{
    return pmu_os_file(os, descriptor) ? close_entry(os, os->task->table, descriptor) : -EBADF;
}

int pmu_os_descriptor_limit(const struct pmu_os *os)
{
    return (int)pmu_min(os->group->limits[RLIMIT_NOFILE][0], PMU_OS_MAX_DESCRIPTORS);
}

static int find_free(struct pmu_os *os, int descriptor)
{
    while (pmu_os_file(os, descriptor))
        descriptor++;
    return descriptor < pmu_os_descriptor_limit(os) ? descriptor : -EMFILE;
}

bool pmu_os_has_free_descriptor(struct pmu_os *os)
{
    return find_free(os, 0) >= 0;
}

static bool grow(struct pmu_os_table *table, int size)
{
    struct pmu_os_descriptor *entries = reallocarray(table->entries, size, sizeof *entries);

    if (!entries)
        return false;
    memset(entries + table->size, 0, (size - table->size) * sizeof *entries);
    table->entries = entries;
    table->size = size;
    return true;
}

int pmu_os_duplicate(struct pmu_os *os, struct pmu_os_file *file, int lowest, bool close_on_exec)
{
    struct pmu_os_table *table = os->task->table;
    int descriptor = find_free(os, lowest);

    if (descriptor < 0)
        return descriptor;
    if (descriptor >= table->size && !grow(table, descriptor + TABLE_GROWTH))
        return -ENOMEM;
    table->entries[descriptor] = (struct pmu_os_descriptor){file, close_on_exec};
    file->references++;
    return descriptor;
}

struct pmu_os_table *pmu_os_copy_table(struct pmu_os *os, const struct pmu_os_table *table)
{
    struct pmu_os_table *copy = calloc(1, sizeof *copy);

    if (!copy || (table->size && !grow(copy, table->size))) {
        free(copy);
        pmu_os_fail_memory(os);
        return NULL;
    }
    copy->users = 1;
    for (int i = 0; i < table->size; i++) {
        copy->entries[i] = table->entries[i];
        if (copy->entries[i].file)
            copy->entries[i].file->references++;
    }
    return copy;
}

void pmu_os_release_table(struct pmu_os *os, struct pmu_os_table *table)
{
    if (!table || --table->users)
        return;
    pmu_os_close_files(os, table, false);
    free(table->entries);
    free(table);
}

struct pmu_os_fs *pmu_os_copy_fs(struct pmu_os *os, const struct pmu_os_fs *fs)
{
    struct pmu_os_fs *copy = pmu_os_allocate(os, sizeof *copy);

    if (!copy)
        return NULL;
    *copy = *fs;
    copy->users = 1;
    if (copy->directory)
        copy->directory->references++;
    return copy;
}

void pmu_os_release_fs(struct pmu_os_fs *fs)
{
    if (!fs || --fs->users)
        return;
    if (fs->directory)
        pmu_os_file_release(fs->directory);
    free(fs);
}

int pmu_os_set_directory(struct pmu_os *os, int host)
{
    struct pmu_os_fs *fs = os->task->fs;
    struct pmu_os_file *directory = new_file(os, host, PMU_OS_FILE_HOST, O_PATH);

    if (!directory)
        return -errno;
    if (fs->directory)
        pmu_os_file_release(fs->directory);
    fs->directory = directory;
    return 0;
}

struct pmu_os_file *pmu_os_file_new(struct pmu_os *os, int host, enum pmu_os_file_kind kind,
                                    int flags)
{
    struct pmu_os_file *file = new_file(os, host, kind, flags);
    struct stat status;

    if (!file)
        return NULL;
    if (!fstat(host, &status) && S_ISCHR(status.st_mode))
        file->terminal = isatty(host);
    if (file->terminal)
        file->kind = PMU_OS_FILE_STREAM;
    file->number = file->kind == PMU_OS_FILE_HOST || file->kind == PMU_OS_FILE_RANDOM
                       ? pmu_os_inode_number(os, status.st_dev, status.st_ino, flags & O_EXCL)
                       : ++os->files.last_inode;
    return file;
}

static int install_from(struct pmu_os *os, int host, enum pmu_os_file_kind kind, int flags,
                        int lowest)
{
    struct pmu_os_file *file = pmu_os_file_new(os, host, kind, flags);

    if (!file)
        return -errno;

    int descriptor = pmu_os_duplicate(os, file, lowest, flags & O_CLOEXEC);
    pmu_os_file_release(file);
    return descriptor;
}

int pmu_os_install(struct pmu_os *os, int host, enum pmu_os_file_kind kind, int flags)
{
    return install_from(os, host, kind, flags, 0);
}

/* The host's eventfd is only a placeholder. */
int pmu_os_install_own(struct pmu_os *os, enum pmu_os_file_type type, int flags)
{
    int descriptor = pmu_os_install(os, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                    PMU_OS_FILE_INTERNAL, flags | O_RDWR);
    struct pmu_os_file *file = pmu_os_file(os, descriptor);

    if (file)
        file->type = type;
    if (file && (type == PMU_OS_SIGNALFD || type == PMU_OS_PIDFD))
        pmu_os_join_ring(file, os->files.task_files, &os->files.task_files);
    return descriptor;
}

/*
 * Programs do different work for a file, a pipe and a terminal. What is not a file looks like a
 * pipe. So does all output of a hermetic run, whose counts must not depend on where that goes.
 */
static int inherit(struct pmu_os *os, int host, int descriptor)
{
    int flags = fcntl(host, F_GETFL) & ~O_NONBLOCK;
    struct stat status;

    if (fstat(host, &status))
        return 0;

    bool output = descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO;
    bool stream =
        (output && os->files.view) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    if (stream && descriptor <= STDERR_FILENO && !(os->tty && isatty(host)))
        flags = output ? O_WRONLY : O_RDONLY;
    descriptor = install_from(os, fcntl(host, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                              stream ? PMU_OS_FILE_STREAM : PMU_OS_FILE_HOST, flags, descriptor);
    if (descriptor >= 0)
        pmu_os_file(os, descriptor)->inherited = true;
    return descriptor;
}

enum pmu_status pmu_os_open_files(struct pmu_os *os, const struct pmu_process_config *config,
                                  struct pmu_error *error)
{
    int result = 0;

    os->files.host_umask = umask(S_IRWXG | S_IRWXO);
    umask(os->files.host_umask);
    os->task->fs->umask = os->files.view ? S_IWGRP | S_IWOTH : os->files.host_umask;
    if (pmu_os_set_directory(os, open(".", O_PATH | O_CLOEXEC)))
        return pmu_fail(error, PMU_ERR_SYSTEM, "the working directory: %s", strerror(errno));
    for (int i = 0; result >= 0 && i <= STDERR_FILENO; i++)
        if (config->stdio[i] >= 0 && !(config->inherit && fcntl(config->stdio[i], F_GETFD)))
            result = inherit(os, config->stdio[i], i);
    for (int i = STDERR_FILENO + 1; config->inherit && i < PMU_OS_MAX_DESCRIPTORS; i++)
        if (result >= 0 && fcntl(i, F_GETFD) == 0)
            result = inherit(os, i, i);
    if (result < 0)
        return pmu_fail(error, PMU_ERR_SYSTEM, "cannot pass on descriptors: %s", strerror(-result));
    /* However many descriptors a shell left open, other files get the same numbers. */
    os->files.last_inode = PMU_OS_MAX_DESCRIPTORS;
    return PMU_OK;
}

void pmu_os_close_files(struct pmu_os *os, struct pmu_os_table *table, bool exec)
{
    for (int i = 0; i < table->size; i++)
        if (table->entries[i].file && (!exec || table->entries[i].close_on_exec))
            close_entry(os, table, i);
}
