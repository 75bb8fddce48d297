/* Opens files, and copies the host's into the layer when the guest wants to write. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "host/node.h"

/* Each file of the layer keeps a descriptor, and handing them back takes some more. */
static bool is_one_too_many(int file)
{
    enum { SPARE_DESCRIPTORS = 64 };
    struct rlimit limit;

    return !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)file + SPARE_DESCRIPTORS > limit.rlim_cur;
}

/* Makes a file with no name: in the temporary folder, or in memory if that cannot hold one. */
static int make_nameless(void)
{
    const char *folder = getenv("TMPDIR");
    int file = open(folder ? folder : P_tmpdir, O_RDWR | O_TMPFILE | O_CLOEXEC, S_IRWXU);

    file = pmu_host_result(file >= 0 ? file : memfd_create("layer", MFD_CLOEXEC));
    if (file < 0 || !is_one_too_many(file))
        return file;
    close(file);
    return -ENFILE;
}

static void replace_descriptor(struct pmu_node *node, int descriptor)
{
    if (node->descriptor >= 0)
        close(node->descriptor);
    node->descriptor = descriptor;
}

int pmu_node_start_contents(struct pmu_node *node)
{
    int file = make_nameless();

    if (file < 0)
        return file;
    replace_descriptor(node, file);
    node->in_layer = true;
    return 0;
}

/* The host may have put something else in the file's place, such as a pipe that would block. */
static int open_host(struct pmu_node *node, int access)
{
    int file = pmu_node_open_host(node, access | (S_ISREG(node->mode) ? O_NONBLOCK : 0));
    struct stat status;

    if (file < 0)
        return file;
    if (fstat(file, &status) || (status.st_mode ^ node->mode) & S_IFMT) {
        close(file);
        return -ESTALE;
    }
    replace_descriptor(node, file);
    node->open_to_write = access == O_RDWR;
    return 0;
}

static int copy_up(struct pmu_view *view, struct pmu_node *node)
{
    enum { PIECE = 1 << 30 };
    struct stat status;
    off_t offset = 0;
    int result = node->descriptor < 0 ? open_host(node, O_RDONLY) : 0;
    int copy = result || (result = pmu_view_status(view, node, &status)) ? result : make_nameless();

    if (copy < 0)
        return copy;
    while ((result = pmu_host_result(sendfile(copy, node->descriptor, &offset, PIECE))) > 0)
        continue;
    if (result) {
        close(copy);
        return result;
    }
    replace_descriptor(node, copy);
    node->in_layer = true;
    node->modified = status.st_mtim;
    return 0;
}

static int get_descriptor(struct pmu_view *view, struct pmu_node *node, int flags)
{
    bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;

    if (S_ISDIR(node->mode) || node->target)
        return node->target ? -ELOOP : -EISDIR;
    /* The caller opens a device again, in its own way. */
    if (!S_ISREG(node->mode))
        return node->on_host ? open_host(node, O_PATH) : -ENXIO;
    if (node->in_layer)
        return node->descriptor < 0 ? -ENOENT : 0;
    if (writes && !node->writable)
        return flags & O_TRUNC ? pmu_node_start_contents(node) : copy_up(view, node);
    if (node->descriptor < 0 || (writes && !node->open_to_write))
        return open_host(node, writes ? O_RDWR : O_RDONLY);
    return 0;
}

int pmu_view_open(struct pmu_view *view, struct pmu_node *node, int flags)
{
    int result = get_descriptor(view, node, flags);

    if (!result && flags & O_TRUNC && S_ISREG(node->mode)) {
        result = pmu_host_result(ftruncate(node->descriptor, 0));
        pmu_view_touch(view, node);
    }
    node->opens += !result;
    pmu_node_release(node);
    return result;
}

void pmu_node_release(struct pmu_node *node)
{
    if (!node->opens && !(node->in_layer && node->links))
        replace_descriptor(node, -1);
}

void pmu_view_close(struct pmu_node *node)
{
    node->opens -= node->opens > 0;
    pmu_node_release(node);
}

int pmu_node_descriptor(const struct pmu_node *node)
{
    return node->descriptor;
}

int pmu_node_sync(const struct pmu_node *node)
{
    return node->writable ? pmu_host_result(fsync(node->descriptor)) : 0;
}

void pmu_view_touch(struct pmu_view *view, struct pmu_node *node)
{
    node->modified = view->now;
    node->changed = node->keeps_time = true;
}
