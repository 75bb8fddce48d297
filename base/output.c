#include <pmuemu/output.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/error.h"

/* Implements <pmuemu/output.h>. The helpers fail as system calls do, with errno set. */

enum { MAX_LINKS = 40, COPY_BYTES = 1 << 30, PRIVATE_MODE = S_IRUSR | S_IWUSR };

struct pmu_output {
    FILE *stream;
    bool direct; /* written as it goes */
    bool is_private;
    int directory;       /* the one that holds `name`, once links are followed */
    char name[PATH_MAX]; /* of the file to be */
    char spare_name[32]; /* temporary, until the rename */
    char path[];         /* as the user gave it */
};

static void close_keeping_errno(int fd)
{
    int cause = errno;

    if (fd >= 0)
        close(fd);
    errno = cause;
}

/* Moves to `path`, which is relative to the present directory of the output and is overwritten. */
static bool move_to(struct pmu_output *output, char *path)
{
    const char *slash = strrchr(path, '/');

    snprintf(output->name, sizeof output->name, "%s", slash ? slash + 1 : path);
    if (!output->name[0]) {
        errno = slash ? EISDIR : ENOENT;
        return false;
    }
    int directory = openat(output->directory, dirname(path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    close_keeping_errno(output->directory);
    output->directory = directory;
    return directory >= 0;
}

static bool in_proc(const struct pmu_output *output)
{
    struct statfs system;

    return fstatfs(output->directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* realpath() would refuse a link to a file yet to be made, and see through /dev/stdout. */
static bool follow_links(struct pmu_output *output)
{
    char path[PATH_MAX];

    if ((size_t)snprintf(path, sizeof path, "%s", output->path) >= sizeof path) {
        errno = ENAMETOOLONG;
        return false;
    }
    for (int links = 0; links < MAX_LINKS; links++) {
        if (!move_to(output, path))
            return false;
        if (in_proc(output))
            return true;
        ssize_t length = readlinkat(output->directory, output->name, path, sizeof path - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT;
        path[length] = '\0';
    }
    errno = ELOOP;
    return false;
}

/* A descriptor of our own is shared, since opening it again would lose its place in the file. */
static int open_direct(struct pmu_output *output, const struct stat *target)
{
    int own = (int)strtol(output->name, NULL, 10);
    struct stat file;

    output->direct = true;
    if (in_proc(output) && fstat(own, &file) == 0 && file.st_dev == target->st_dev &&
        file.st_ino == target->st_ino)
        return fcntl(own, F_DUPFD_CLOEXEC, 0);
    return openat(output->directory, output->name, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
}

static int create_spare(const struct pmu_output *output)
{
    return openat(output->directory, output->spare_name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                  output->is_private ? PRIVATE_MODE : DEFFILEMODE);
}

static int open_nameless(struct pmu_output *output)
{
    uint64_t unique;

    if (getentropy(&unique, sizeof unique))
        return -1;
    snprintf(output->spare_name, sizeof output->spare_name, ".pmuemu-%016" PRIx64, unique);

    int fd = openat(output->directory, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, DEFFILEMODE);
    if (fd < 0 && errno == EOPNOTSUPP) { /* NFS, FAT and most FUSE file systems */
        fd = create_spare(output);
        if (fd >= 0)
            unlinkat(output->directory, output->spare_name, 0);
    }
    return fd;
}

static int open_target(struct pmu_output *output)
{
    struct stat target;

    if (strcmp(output->path, "-") == 0) {
        output->direct = true;
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    }
    if (!follow_links(output))
        return -1;
    if (fstatat(output->directory, output->name, &target, 0))
        return errno == ENOENT && !in_proc(output) ? open_nameless(output) : -1;
    if (!S_ISREG(target.st_mode) || in_proc(output))
        return open_direct(output, &target);
    /* A rename would not ask whether the file is write-protected. */
    if (faccessat(output->directory, output->name, W_OK, AT_EACCESS))
        return -1;
    return open_nameless(output);
}

/* Frees the output. */
static enum pmu_status give_up(struct pmu_output *output, struct pmu_error *error)
{
    pmu_error_set(error, "cannot write %s: %s", output->path, strerror(errno));
    pmu_output_discard(output);
    return PMU_ERR_SYSTEM;
}

enum pmu_status pmu_output_open(const char *path, struct pmu_output **output,
                                struct pmu_error *error)
{
    size_t path_size = strlen(path) + 1;
    struct pmu_output *made = calloc(1, sizeof *made + path_size);

    if (!made)
        return pmu_fail_memory(error);
    memcpy(made->path, path, path_size);
    made->directory = AT_FDCWD;

    int fd = open_target(made);
    if (fd >= 0)
        made->stream = fdopen(fd, "w");
    if (!made->stream) {
        close_keeping_errno(fd);
        return give_up(made, error);
    }
    *output = made;
    return PMU_OK;
}

FILE *pmu_output_stream(const struct pmu_output *output)
{
    return output->stream;
}

void pmu_output_keep_private(struct pmu_output *output)
{
    output->is_private = true;
}

/* Gives a file the owner and mode of the one that it is to replace, and puts it on the disk. */
static bool settle(const struct pmu_output *output, int fd)
{
    struct stat earlier;

    if (fstatat(output->directory, output->name, &earlier, 0) == 0) {
        /* Only root may give a file away, and some file systems have no owners or modes. */
        (void)!fchown(fd, earlier.st_uid, earlier.st_gid);
        fchmod(fd, earlier.st_mode & ACCESSPERMS);
    }
    if (output->is_private)
        fchmod(fd, PRIVATE_MODE);
    return fdatasync(fd) == 0;
}

static bool link_as(const struct pmu_output *output, const char *name)
{
    char self[32];

    snprintf(self, sizeof self, "/proc/self/fd/%d", fileno(output->stream));
    return linkat(AT_FDCWD, self, output->directory, name, AT_SYMLINK_FOLLOW) == 0;
}

/* Linux cannot link a file that has lost its name, so such a file is copied instead. */
static bool copy_to_spare(const struct pmu_output *output)
{
    int fd = create_spare(output);
    off_t offset = 0;
    ssize_t copied;

    if (fd < 0)
        return false;
    do
        copied = sendfile(fd, fileno(output->stream), &offset, COPY_BYTES);
    while (copied > 0);
    bool done = copied == 0 && settle(output, fd);
    close_keeping_errno(fd);
    return done;
}

static bool replace(const struct pmu_output *output)
{
    sigset_t all, before;

    /* Ctrl-C must not leave the temporary name behind. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool done = (link_as(output, output->spare_name) || copy_to_spare(output)) &&
                !renameat(output->directory, output->spare_name, output->directory, output->name);
    int cause = errno;
    if (!done)
        unlinkat(output->directory, output->spare_name, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return done;
}

static bool flush(FILE *stream)
{
    if (!ferror(stream))
        return fflush(stream) == 0;
    /* The stream does not keep the reason for a failed write, but one more write will find it. */
    errno = EIO;
    fputc('\n', stream);
    fflush(stream);
    return false;
}

enum pmu_status pmu_output_commit(struct pmu_output *output, struct pmu_error *error)
{
    if (!output)
        return PMU_OK;
    bool done = flush(output->stream);
    if (done && !output->direct)
        done = settle(output, fileno(output->stream)) &&
               (link_as(output, output->name) || replace(output));
    if (!done)
        return give_up(output, error);
    pmu_output_discard(output);
    return PMU_OK;
}

void pmu_output_discard(struct pmu_output *output)
{
    if (!output)
        return;
    if (output->stream)
        fclose(output->stream);
    if (output->directory >= 0)
        close(output->directory);
    free(output);
}
