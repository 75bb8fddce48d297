/*
 * Locks on files. They are the host's own, so they hold against its processes too. To the host all
 * tasks are one process, whose record locks would never conflict. So each guest process takes its
 * locks as open file description locks, on an open of the file that is its alone.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <utlist.h>

#include "user/os/os.h"

struct pmu_os_lock {
    struct pmu_os_lock *prev, *next, *next_in_table;
    uint64_t number; /* of the file */
    int host, pid;
};

void pmu_os_drop_locks(struct pmu_os *os, struct pmu_os_table *table, uint64_t number)
{
    struct pmu_os_lock *lock;

    LL_SEARCH_SCALAR2(table->locks, lock, number, number, next_in_table);
    if (!lock)
        return;
    LL_DELETE2(table->locks, lock, next_in_table);
    DL_DELETE(os->files.locks, lock);
    fcntl(lock->host, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(lock->host);
    free(lock);
    pmu_os_wake_all(os, &os->files.lock_waiters);
}

/* The host's descriptor through which the running task's process locks a file. */
static int own_descriptor(struct pmu_os *os, const struct pmu_os_file *file)
{
    struct pmu_os_table *table = os->task->table;
    struct pmu_path path = pmu_path_of_descriptor(file->host);
    struct pmu_os_lock *lock;

    LL_SEARCH_SCALAR2(table->locks, lock, number, file->number, next_in_table);
    if (lock)
        return lock->host;

    /* The file's mode may no longer allow what it was opened for. */
    int host = open(path.text, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (host < 0)
        host = open(path.text, (file->flags & O_ACCMODE) | O_CLOEXEC | O_NONBLOCK);
    if (host < 0)
        host = fcntl(file->host, F_DUPFD_CLOEXEC, 0);
    if (host < 0 || !(lock = pmu_os_allocate(os, sizeof *lock))) {
        close(host);
        return -ENOLCK;
    }
    *lock = (struct pmu_os_lock){.number = file->number, .host = host, .pid = os->group->pid};
    DL_APPEND(os->files.locks, lock);
    LL_PREPEND2(table->locks, lock, next_in_table);
    return host;
}

/* No call tells an open file of its own locks, but the host's /proc lists them. */
static bool holds(const struct pmu_os_lock *lock, struct flock range)
{
    FILE *list = fopen(pmu_path("/proc/self/fdinfo/%d", lock->host).text, "re");
    struct pmu_path type = pmu_path(" %s ", range.l_type == F_RDLCK ? "READ" : "WRITE");
    struct pmu_path ends = range.l_len ? pmu_path(" %jd %jd\n", (intmax_t)range.l_start,
                                                  (intmax_t)(range.l_start + (range.l_len - 1)))
                                       : pmu_path(" %jd EOF\n", (intmax_t)range.l_start);
    bool found = false;

    if (!list)
        return false;
    for (char line[256]; !found && fgets(line, sizeof line, list);)
        found = strstr(line, "OFDLCK") && strstr(line, type.text) && strstr(line, ends.text);
    fclose(list);
    return found;
}

/* The process of the run that holds a lock which was found through `host`, or 0. */
static int find_holder(const struct pmu_os *os, uint64_t number, int host, struct flock found)
{
    for (const struct pmu_os_lock *lock = os->files.locks; lock; lock = lock->next)
        if (lock->number == number && lock->host != host && holds(lock, found))
            return lock->pid;
    return 0;
}

/* Follows who waits for whom. Every change of a lock wakes all waiters, so none of this is stale.
 */
static bool would_deadlock(struct pmu_os *os, int holder)
{
    enum { LONGEST_CHAIN = 10 };

    for (int i = 0; i <= LONGEST_CHAIN && holder && holder != os->group->pid; i++) {
        const struct pmu_os_waiter *waiter = os->files.lock_waiters.first;

        while (waiter && (waiter->task->group->pid != holder || !waiter->task->call.lock_holder))
            waiter = waiter->next;
        holder = waiter ? waiter->task->call.lock_holder : 0;
    }
    return holder == os->group->pid;
}

static int wait_for_lock(struct pmu_os *os, bool held_outside)
{
    pmu_os_join(os, &os->files.lock_waiters);
    if (held_outside)
        pmu_os_join_outside(os);
    return pmu_os_wait_restartably(os);
}

static int set_lock(struct pmu_os *os, const struct pmu_os_file *file, int host, struct flock range,
                    bool waits)
{
    int mode = file->flags & O_ACCMODE;

    if ((range.l_type == F_RDLCK && mode == O_WRONLY) ||
        (range.l_type == F_WRLCK && mode == O_RDONLY))
        return -EBADF;
    if (!fcntl(host, F_OFD_SETLK, &range)) {
        pmu_os_wake_all(os, &os->files.lock_waiters);
        return 0;
    }
    if (errno != EAGAIN || !waits)
        return -errno;

    int holder = fcntl(host, F_OFD_GETLK, &range) || range.l_type == F_UNLCK
                     ? 0
                     : find_holder(os, file->number, host, range);
    /* The lock of an open file description belongs to no process. */
    os->task->call.lock_holder = host == file->host ? 0 : holder;
    return would_deadlock(os, os->task->call.lock_holder) ? -EDEADLK : wait_for_lock(os, !holder);
}

int64_t pmu_os_lock_range(struct pmu_os *os, struct pmu_os_file *file, int command, bool narrow,
                          uint64_t va)
{
    static const struct pmu_abi_layout wide = {32, {{0, 2}, {2, 2}, {8, 8}, {16, 8}, {24, 4}}};
    const struct pmu_abi_layout *layout = narrow ? &os->abi->narrow_flock : &wide;
    bool of_process = command < F_OFD_GETLK;
    uint64_t field[PMU_ABI_MAX_FIELDS];

    if (file->flags & O_PATH)
        return -EBADF;
    if (pmu_os_get_struct(os, va, layout, field))
        return -EFAULT;

    unsigned bits = 8 * layout->fields[PMU_FLOCK_START].size;
    struct flock range = {
        .l_type = (short)pmu_abi_to_host(os->abi, PMU_ABI_LOCK_TYPE, field[PMU_FLOCK_TYPE]),
        .l_whence = (short)field[PMU_FLOCK_WHENCE],
        .l_start = (off_t)pmu_sign_extend(field[PMU_FLOCK_START], bits),
        .l_len = (off_t)pmu_sign_extend(field[PMU_FLOCK_LENGTH], bits),
        .l_pid = of_process ? 0 : (pid_t)field[PMU_FLOCK_PID]};
    int host = of_process && file->kind == PMU_OS_FILE_HOST ? own_descriptor(os, file) : file->host;
    if (host < 0)
        return host;
    if (range.l_whence == SEEK_CUR) {
        range.l_whence = SEEK_SET;
        if (__builtin_add_overflow(range.l_start, lseek(file->host, 0, SEEK_CUR), &range.l_start))
            return -EOVERFLOW;
    }
    if (command != F_GETLK && command != F_OFD_GETLK)
        return set_lock(os, file, host, range, command == F_SETLKW || command == F_OFD_SETLKW);
    if (fcntl(host, F_OFD_GETLK, &range))
        return -errno;
    field[PMU_FLOCK_TYPE] = pmu_abi_to_guest(os->abi, PMU_ABI_LOCK_TYPE, range.l_type);
    if (range.l_type != F_UNLCK) {
        int holder = find_holder(os, file->number, host, range);

        field[PMU_FLOCK_WHENCE] = range.l_whence;
        field[PMU_FLOCK_START] = range.l_start;
        field[PMU_FLOCK_LENGTH] = range.l_len;
        field[PMU_FLOCK_PID] = holder ? (uint32_t)holder : range.l_pid < 0 ? UINT32_MAX : 0;
    }
    return pmu_os_put_struct(os, va, layout, field);
}

static int64_t sys_flock(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_file *file = pmu_os_file(os, (int)arg[0]);

    if (!file)
        return -EBADF;
    if (!flock(file->host, (int)arg[1] | LOCK_NB)) {
        pmu_os_wake_all(os, &os->files.lock_waiters);
        return 0;
    }
    if (errno != EWOULDBLOCK || arg[1] & LOCK_NB)
        return -errno;

    /* Who holds it cannot be asked. But no process of the host's can reach a file with no name. */
    struct stat status;
    return wait_for_lock(os, file->inherited || fstat(file->host, &status) || status.st_nlink);
}

const struct pmu_os_call pmu_os_lock_calls[] = {PMU_OS_CALL(flock), {0}};
