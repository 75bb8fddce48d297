/*
 * Pipes, named pipes and eventfds. Each is the host's own, and never blocks there: a task that has
 * to wait does so in a queue.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "user/os/os.h"

int pmu_os_install_pair(struct pmu_os *os, struct pmu_os_file *ends[2], int flags, uint64_t va)
{
    uint64_t descriptors[2];
    int result = 0;

    for (int i = 0; i < 2; i++) {
        int descriptor = ends[i] ? pmu_os_duplicate(os, ends[i], 0, flags & O_CLOEXEC) : -ENOMEM;

        descriptors[i] = descriptor;
        result = descriptor < 0 ? descriptor : result;
    }
    if (!result)
        result = pmu_os_put_numbers(os, va, sizeof(int), descriptors, 2);
    for (int i = 0; i < 2; i++) {
        if (result)
            pmu_os_close(os, (int)descriptors[i]);
        if (ends[i])
            pmu_os_file_release(ends[i]);
    }
    return result;
}

/* All processes draw on pmuemu's descriptors. Given an error, a fork loop would only go on. */
static int refuse_pipe(struct pmu_os *os, int error)
{
    if (error == EMFILE && os->live_groups > 1 && pmu_os_has_free_descriptor(os))
        pmu_process_fail(os->process, PMU_ERR_LIMIT,
                         "%u processes together went past the host's limit on open files (ulimit "
                         "-Hn), when %s made a pipe; is it a fork loop?",
                         os->live_groups, pmu_os_task_name(os->task));
    return -error;
}

static int64_t sys_pipe2(struct pmu_os *os, const uint64_t *arg)
{
    int flags = (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, arg[1]), host[2];

    if (pipe2(host, O_CLOEXEC | O_NONBLOCK | (flags & O_DIRECT)))
        return refuse_pipe(os, errno);

    struct pmu_os_file *ends[2];
    ends[0] = pmu_os_file_new(os, host[0], PMU_OS_FILE_INTERNAL, (flags & ~O_DIRECT) | O_RDONLY);
    ends[1] = pmu_os_file_new(os, host[1], PMU_OS_FILE_INTERNAL, flags | O_WRONLY);
    if (ends[0] && ends[1]) {
        ends[1]->number = ends[0]->number;
        pmu_os_join_ring(ends[1], ends[0], NULL);
    }
    return pmu_os_install_pair(os, ends, flags, arg[0]);
}

PMU_OS_OLDER_FORM(pipe, pipe2, arg[0])

static int64_t sys_eventfd2(struct pmu_os *os, const uint64_t *arg)
{
    int flags = (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, arg[1]);
    int host = eventfd(arg[0], EFD_CLOEXEC | EFD_NONBLOCK | (int)(arg[1] & EFD_SEMAPHORE));
    int descriptor = pmu_os_install(os, host, PMU_OS_FILE_INTERNAL, (flags & ~O_ACCMODE) | O_RDWR);

    if (descriptor >= 0)
        pmu_os_file(os, descriptor)->type = PMU_OS_EVENTFD;
    return descriptor;
}

PMU_OS_OLDER_FORM(eventfd, eventfd2, arg[0])

/* A named pipe that has lost its name, to be opened by its descriptor. Gives 0 on failure. */
static int make_stand_in(void)
{
    const char *temporary = getenv("TMPDIR");
    struct pmu_path folder = pmu_path("%s/pmuemu-XXXXXX", temporary ? temporary : P_tmpdir);

    if (!mkdtemp(folder.text))
        return 0;

    struct pmu_path path = pmu_path("%s/pipe", folder.text);
    int host = mkfifo(path.text, S_IRUSR | S_IWUSR) ? -1 : open(path.text, O_PATH | O_CLOEXEC);
    int kept = fcntl(host, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(host);
    unlink(path.text);
    rmdir(folder.text);
    return kept < 0 ? 0 : kept;
}

void pmu_os_own_pipe(struct pmu_os *os, const struct pmu_os_path *path)
{
    struct pmu_os_inode *inode;
    mode_t type;

    if (pmu_os_find_inode(os, path, &type, &inode))
        return;
    inode->is_own_pipe = os->files.has_own_pipes = true;
    if (path->from)
        inode->stand_in = make_stand_in();
}

static bool has_partner(const struct pmu_os_file *end)
{
    if ((end->flags & O_ACCMODE) != O_RDONLY)
        return !(pmu_os_readiness(end, POLLOUT) & POLLERR);
    for (const struct pmu_os_file *file = end->next; file != end; file = file->next)
        if ((file->flags & O_ACCMODE) != O_RDONLY)
            return true;
    return pmu_os_readiness(end, POLLIN);
}

static int open_on_host(const struct pmu_os_path *path, const struct pmu_os_inode *inode, int mode)
{
    int flags = mode | O_CLOEXEC | O_NONBLOCK;

    return pmu_host_result(path->from ? open(pmu_path_of_descriptor(inode->stand_in).text, flags)
                                      : openat(path->directory, path->name, flags));
}

/* The host opens a pipe for writing only while it has a reader. */
static int open_lone_writer(const struct pmu_os_path *path, const struct pmu_os_inode *inode)
{
    int reader = open_on_host(path, inode, O_RDONLY), writer = open_on_host(path, inode, O_WRONLY);

    if (reader >= 0)
        close(reader);
    return writer;
}

/* An end is held open while it waits, so that the other finds it. */
static int64_t open_end(struct pmu_os *os, const struct pmu_os_path *path,
                        struct pmu_os_inode *inode, int flags)
{
    struct pmu_os_progress *call = &os->task->call;
    int mode = flags & O_ACCMODE;
    const uint64_t *partner_opens = &inode->opens[mode == O_RDONLY];

    if (!call->file) {
        int host = open_on_host(path, inode, mode);

        if (host < 0 && (host != -ENXIO || flags & O_NONBLOCK))
            return host;
        if (host < 0 && inode->is_own_pipe)
            host = open_lone_writer(path, inode);
        if ((call->file = pmu_os_file_new(os, host, PMU_OS_FILE_INTERNAL, flags))) {
            call->file->number = inode->number;
            call->file->is_open_to_host = !path->from;
            pmu_os_join_ring(call->file, inode->files, &inode->files);
            inode->opens[0] += mode != O_WRONLY;
            inode->opens[1] += mode != O_RDONLY;
            call->done = *partner_opens;
            pmu_os_wake_all(os, &os->files.pipe_openers);
        }
    }
    if (call->file &&
        (flags & O_NONBLOCK || call->done != *partner_opens || has_partner(call->file)))
        return pmu_os_duplicate(os, call->file, 0, flags & O_CLOEXEC);
    pmu_os_join(os, &os->files.pipe_openers);
    if (!path->from)
        pmu_os_join_outside(os);
    return pmu_os_wait_restartably(os);
}

/*
 * Any other named pipe is a stream, whose open and reads wait on the host. With several tasks that
 * could wait for one of them, so only a hermetic run, which has to repeat, risks it.
 */
bool pmu_os_open_pipe(struct pmu_os *os, const struct pmu_os_path *path, int flags, int64_t *result)
{
    bool takes_any = !path->from && os->last_tid != PMU_PROCESS_PID;
    struct pmu_os_inode *inode;
    mode_t type;

    if (!(os->files.has_own_pipes || takes_any) || flags & (O_PATH | O_DIRECTORY | O_EXCL) ||
        pmu_os_find_inode(os, path, &type, &inode) || type != S_IFIFO ||
        !(path->from ? inode->stand_in : inode->is_own_pipe || takes_any))
        return false;
    if (!inode->is_own_pipe)
        pmu_os_record_varying(os, PMU_VARYING_INPUT_TIMING);
    *result = open_end(os, path, inode, flags);
    return true;
}

const struct pmu_os_call pmu_os_pipe_calls[] = {
    PMU_OS_CALL(pipe), PMU_OS_CALL(pipe2), PMU_OS_CALL(eventfd), PMU_OS_CALL(eventfd2), {0},
};
