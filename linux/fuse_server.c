#include "linux/fuse_server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bits.h"

/* Only the guest changes the view, so what its kernel has learnt stays true. */
enum { VALID_SECONDS = 1 << 30 };
enum { OLDEST_MINOR_VERSION = 23 };

struct pmu_fuse {
    struct pmu_view *view;
    struct pmu_fuse_stream stream;
    bool skips_opendir;
    struct fuse_out_header header;
    char reply[PMU_AGENT_FUSE_DATA];
};

_Static_assert(offsetof(struct pmu_fuse, reply) ==
                   offsetof(struct pmu_fuse, header) + sizeof(struct fuse_out_header),
               "a reply follows its header");

/* Each handler returns the size of its reply, or a negated errno. */
struct request {
    struct pmu_fuse *fuse;
    struct pmu_view *view;
    const struct fuse_in_header *header;
    struct pmu_node *node;
    const void *in; /* the opcode's struct */
    const char *names[2];
    char *data; /* what follows those */
    size_t size;
};

static int put(const struct request *request, const void *reply, size_t size)
{
    memcpy(request->fuse->reply, reply, size);
    return (int)size;
}

static bool is_stream(const struct request *request)
{
    return request->node == request->fuse->stream.node;
}

static int describe(struct pmu_view *view, struct pmu_node *node, struct fuse_attr *attr)
{
    struct stat status;
    int result = pmu_view_status(view, node, &status);

    *attr = (struct fuse_attr){
        .ino = status.st_ino,
        .size = status.st_size,
        .blocks = status.st_blocks,
        .atime = status.st_atim.tv_sec,
        .mtime = status.st_mtim.tv_sec,
        .ctime = status.st_ctim.tv_sec,
        .atimensec = status.st_atim.tv_nsec,
        .mtimensec = status.st_mtim.tv_nsec,
        .ctimensec = status.st_ctim.tv_nsec,
        .mode = status.st_mode,
        .nlink = status.st_nlink,
        .uid = status.st_uid,
        .gid = status.st_gid,
        .blksize = status.st_blksize,
    };
    return result;
}

/* With no node, the kernel remembers that the name is free. */
static int describe_entry(struct pmu_view *view, struct pmu_node *node, struct fuse_entry_out *out)
{
    *out = (struct fuse_entry_out){.nodeid = node ? pmu_node_number(node) : 0,
                                   .entry_valid = VALID_SECONDS,
                                   .attr_valid = VALID_SECONDS};
    return node ? describe(view, node, &out->attr) : 0;
}

static int put_entry(const struct request *request, struct pmu_node *node)
{
    struct fuse_entry_out out;
    int result = describe_entry(request->view, node, &out);

    return result ? result : put(request, &out, sizeof out);
}

static int initialize(const struct request *request)
{
    const struct fuse_init_in *in = request->in;
    struct fuse_init_out out = {
        .major = FUSE_KERNEL_VERSION,
        .minor = FUSE_KERNEL_MINOR_VERSION,
        .max_readahead = in->max_readahead,
        .flags = in->flags &
                 (FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES | FUSE_MAX_PAGES | FUSE_CACHE_SYMLINKS |
                  FUSE_PARALLEL_DIROPS | FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO),
        /* No request is held back, so they arrive in the order in which they were made. */
        .max_background = UINT16_MAX,
        .congestion_threshold = UINT16_MAX,
        .max_write = PMU_AGENT_FUSE_DATA,
        .time_gran = 1,
        .max_pages = PMU_AGENT_FUSE_DATA / PMU_AGENT_PAGE,
    };

    if (in->major != FUSE_KERNEL_VERSION || in->minor < OLDEST_MINOR_VERSION)
        return -EPROTO;
    return put(request, &out, sizeof out);
}

/* The host's free space would differ from run to run. */
static int describe_system(const struct request *request)
{
    enum { BLOCKS = 1 << 28, FILES = 1 << 24 };
    struct fuse_statfs_out out = {{.blocks = BLOCKS,
                                   .bfree = BLOCKS / 2,
                                   .bavail = BLOCKS / 2,
                                   .files = FILES,
                                   .ffree = FILES / 2,
                                   .bsize = PMU_AGENT_PAGE,
                                   .frsize = PMU_AGENT_PAGE,
                                   .namelen = NAME_MAX}};

    return put(request, &out, sizeof out);
}

static int look_up(const struct request *request)
{
    struct pmu_node *node;
    int result = pmu_view_look_up(request->view, request->node, request->names[0], &node);

    return result && result != -ENOENT ? result : put_entry(request, node);
}

static int get_attributes(const struct request *request)
{
    struct fuse_attr_out out = {.attr_valid = VALID_SECONDS};
    int result = describe(request->view, request->node, &out.attr);

    return result ? result : put(request, &out, sizeof out);
}

static int resize(const struct request *request, uint64_t size)
{
    struct pmu_node *node = request->node;
    int result = pmu_view_open(request->view, node, O_WRONLY | (size ? 0 : O_TRUNC));

    if (result)
        return result;
    if (!(result = pmu_host_result(ftruncate(pmu_node_descriptor(node), (off_t)size))))
        pmu_view_touch(request->view, node);
    pmu_view_close(node);
    return result;
}

static int set_attributes(const struct request *request)
{
    const struct fuse_setattr_in *in = request->in;
    uint32_t valid = is_stream(request) ? 0 : in->valid;
    struct timespec time = {(time_t)in->mtime, valid & FATTR_MTIME_NOW
                                                   ? UTIME_NOW
                                                   : in->mtimensec % PMU_AGENT_SECOND_NS};
    int result = valid & FATTR_SIZE ? resize(request, in->size) : 0;

    if (!result && valid & FATTR_MODE)
        result = pmu_view_set_mode(request->node, in->mode);
    if (!result && valid & FATTR_MTIME)
        result = pmu_view_set_modified(request->view, request->node, time);
    if (result)
        return result;
    pmu_view_set_owner(request->node, valid & FATTR_UID ? in->uid : (uid_t)-1,
                       valid & FATTR_GID ? in->gid : (gid_t)-1);
    return get_attributes(request);
}

static int read_link(const struct request *request)
{
    const char *target = pmu_node_target(request->node);

    return target ? put(request, target, strlen(target)) : -EINVAL;
}

static int make(const struct request *request, mode_t mode)
{
    struct pmu_node *node;
    int result = pmu_view_create(request->view, request->node, request->names[0],
                                 mode & (S_IFMT | ALLPERMS), request->names[1], &node);

    if (result)
        return result;
    pmu_view_set_owner(node, request->header->uid, request->header->gid);
    return put_entry(request, node);
}

static int make_link(const struct request *request)
{
    return strlen(request->names[1]) < PATH_MAX ? make(request, S_IFLNK | ACCESSPERMS)
                                                : -ENAMETOOLONG;
}

static int make_node(const struct request *request)
{
    const struct fuse_mknod_in *in = request->in;

    return make(request, in->mode);
}

static int make_folder(const struct request *request)
{
    const struct fuse_mkdir_in *in = request->in;

    return make(request, S_IFDIR | (in->mode & ALLPERMS));
}

static int create(const struct request *request)
{
    const struct fuse_create_in *in = request->in;
    struct fuse_open_out out = {.open_flags = FOPEN_KEEP_CACHE};
    struct pmu_node *node;
    int size = make(request, S_IFREG | (in->mode & ALLPERMS));
    int result =
        size < 0 ? size : pmu_view_look_up(request->view, request->node, request->names[0], &node);

    if (result || (result = pmu_view_open(request->view, node, O_RDWR)))
        return result;
    memcpy(request->fuse->reply + size, &out, sizeof out);
    return size + (int)sizeof out;
}

static int remove_name(const struct request *request)
{
    return pmu_view_remove(request->view, request->node, request->names[0],
                           request->header->opcode == FUSE_RMDIR);
}

/* A struct fuse_rename_in is the start of a struct fuse_rename2_in. */
static int rename_node(const struct request *request)
{
    const struct fuse_rename2_in *in = request->in;
    struct pmu_node *folder = pmu_view_node(request->view, in->newdir);

    if (!folder)
        return -ESTALE;
    return pmu_view_rename(request->view, request->node, request->names[0], folder,
                           request->names[1],
                           request->header->opcode == FUSE_RENAME2 ? in->flags : 0);
}

static int add_name(const struct request *request)
{
    const struct fuse_link_in *in = request->in;
    struct pmu_node *node = pmu_view_node(request->view, in->oldnodeid);
    int result =
        node ? pmu_view_link(request->view, node, request->node, request->names[0]) : -ESTALE;

    return result ? result : put_entry(request, node);
}

static int open_file(const struct request *request)
{
    const struct fuse_open_in *in = request->in;
    struct fuse_open_out out = {.open_flags = FOPEN_KEEP_CACHE};
    int result = 0;

    if (is_stream(request))
        out.open_flags = FOPEN_DIRECT_IO | FOPEN_NONSEEKABLE | FOPEN_STREAM;
    else
        result = pmu_view_open(request->view, request->node, (int)in->flags);
    return result ? result : put(request, &out, sizeof out);
}

static int close_file(const struct request *request)
{
    pmu_view_close(request->node);
    return 0;
}

static int read_file(const struct request *request)
{
    const struct fuse_read_in *in = request->in;

    if (in->size > PMU_AGENT_FUSE_DATA)
        return -EINVAL;
    return pmu_host_result(pread(pmu_node_descriptor(request->node), request->fuse->reply, in->size,
                                 (off_t)in->offset));
}

/* The descriptor takes writes only if it is the layer's, or lies in a writable folder. */
static int write_file(const struct request *request)
{
    const struct fuse_write_in *in = request->in;
    const struct pmu_fuse_stream *stream = &request->fuse->stream;
    int result;

    if (in->size != request->size)
        return -EINVAL;
    if (is_stream(request))
        result = stream->write(stream->context, request->data, in->size) ?: (int)in->size;
    else if ((result = pmu_host_result(pwrite(pmu_node_descriptor(request->node), request->data,
                                              in->size, (off_t)in->offset))) > 0)
        pmu_view_touch(request->view, request->node);
    if (result < 0)
        return result;
    return put(request, &(struct fuse_write_out){.size = result}, sizeof(struct fuse_write_out));
}

/* It only sets the size, since what else the host can do depends on its file system. */
static int allocate(const struct request *request)
{
    const struct fuse_fallocate_in *in = request->in;
    uint64_t end = in->offset + in->length;
    struct stat status;
    int result = in->mode & ~FALLOC_FL_KEEP_SIZE || is_stream(request)
                     ? -EOPNOTSUPP
                     : pmu_view_status(request->view, request->node, &status);

    return result || in->mode || end <= (uint64_t)status.st_size ? result : resize(request, end);
}

static int sync_file(const struct request *request)
{
    return pmu_node_sync(request->node);
}

/* An open folder has no state here. Told ENOSYS, the kernel stops asking, and caches listings. */
static int open_folder(const struct request *request)
{
    return request->fuse->skips_opendir
               ? -ENOSYS
               : put(request, &(struct fuse_open_out){0}, sizeof(struct fuse_open_out));
}

static int close_folder(const struct request *request)
{
    (void)request;
    return 0;
}

/* FUSE_READDIRPLUS saves a lookup of each name. A node number of 0 leaves that to be made. */
static int read_folder(const struct request *request)
{
    const struct fuse_read_in *in = request->in;
    size_t lead = request->header->opcode == FUSE_READDIRPLUS ? sizeof(struct fuse_entry_out) : 0;
    size_t size = 0;
    struct pmu_view_cursor cursor;
    int result = pmu_view_seek(request->view, request->node, in->offset, &cursor);

    while (!result && pmu_view_next(&cursor)) {
        struct fuse_dirent record = {pmu_node_number(cursor.node), cursor.place,
                                     strlen(cursor.name), IFTODT(cursor.type)};
        struct fuse_entry_out entry;
        char *at = request->fuse->reply + size;

        if (size + lead + FUSE_DIRENT_SIZE(&record) > pmu_min(in->size, PMU_AGENT_FUSE_DATA))
            break;
        memset(at, 0, lead + FUSE_DIRENT_SIZE(&record));
        if (lead && !describe_entry(request->view, cursor.node, &entry))
            memcpy(at, &entry, lead);
        memcpy(at + lead, &record, FUSE_NAME_OFFSET);
        memcpy(at + lead + FUSE_NAME_OFFSET, cursor.name, record.namelen);
        size += lead + FUSE_DIRENT_SIZE(&record);
    }
    return result ? result : (int)size;
}

/* The kernel does without the rest, or does them itself: locks, for one. */
static const struct operation {
    int (*handle)(const struct request *request);
    size_t in_size;
    unsigned names;
} operations[] = {
    [FUSE_INIT] = {initialize, offsetof(struct fuse_init_in, flags) + sizeof(uint32_t), 0},
    [FUSE_STATFS] = {describe_system, 0, 0},
    [FUSE_LOOKUP] = {look_up, 0, 1},
    [FUSE_GETATTR] = {get_attributes, 0, 0},
    [FUSE_SETATTR] = {set_attributes, sizeof(struct fuse_setattr_in), 0},
    [FUSE_READLINK] = {read_link, 0, 0},
    [FUSE_SYMLINK] = {make_link, 0, 2},
    [FUSE_MKNOD] = {make_node, sizeof(struct fuse_mknod_in), 1},
    [FUSE_MKDIR] = {make_folder, sizeof(struct fuse_mkdir_in), 1},
    [FUSE_CREATE] = {create, sizeof(struct fuse_create_in), 1},
    [FUSE_UNLINK] = {remove_name, 0, 1},
    [FUSE_RMDIR] = {remove_name, 0, 1},
    [FUSE_RENAME] = {rename_node, sizeof(struct fuse_rename_in), 2},
    [FUSE_RENAME2] = {rename_node, sizeof(struct fuse_rename2_in), 2},
    [FUSE_LINK] = {add_name, sizeof(struct fuse_link_in), 1},
    [FUSE_OPEN] = {open_file, sizeof(struct fuse_open_in), 0},
    [FUSE_RELEASE] = {close_file, 0, 0},
    [FUSE_READ] = {read_file, sizeof(struct fuse_read_in), 0},
    [FUSE_WRITE] = {write_file, sizeof(struct fuse_write_in), 0},
    [FUSE_FALLOCATE] = {allocate, sizeof(struct fuse_fallocate_in), 0},
    [FUSE_FSYNC] = {sync_file, 0, 0},
    [FUSE_OPENDIR] = {open_folder, 0, 0},
    [FUSE_READDIR] = {read_folder, sizeof(struct fuse_read_in), 0},
    [FUSE_READDIRPLUS] = {read_folder, sizeof(struct fuse_read_in), 0},
    [FUSE_RELEASEDIR] = {close_folder, 0, 0},
};

/* Null if the request is shorter than that. */
static char *take(struct request *request, size_t size)
{
    if (size > request->size)
        return NULL;
    request->data += size;
    request->size -= size;
    return request->data - size;
}

static int dispatch(struct request *request)
{
    uint32_t opcode = request->header->opcode;

    if (opcode >= PMU_COUNT(operations) || !operations[opcode].handle)
        return -ENOSYS;
    if (!(request->in = take(request, operations[opcode].in_size)))
        return -EINVAL;
    for (unsigned i = 0; i < operations[opcode].names; i++) {
        if (!(request->names[i] = take(request, strnlen(request->data, request->size) + 1)))
            return -EINVAL;
    }
    request->node = pmu_view_node(request->view, request->header->nodeid);
    return request->node || opcode == FUSE_INIT ? operations[opcode].handle(request) : -ESTALE;
}

size_t pmu_fuse_serve(struct pmu_fuse *fuse, char *bytes, size_t size)
{
    struct request request = {.fuse = fuse, .view = fuse->view, .data = bytes, .size = size};
    const struct fuse_in_header *header = (void *)take(&request, sizeof *header);

    /* Nodes last as long as the view, and no request is still waiting to be interrupted. */
    if (!header || header->opcode == FUSE_FORGET || header->opcode == FUSE_BATCH_FORGET ||
        header->opcode == FUSE_INTERRUPT)
        return 0;
    request.header = header;

    int result = dispatch(&request);

    fuse->header = (struct fuse_out_header){.len = sizeof fuse->header + (result < 0 ? 0 : result),
                                            .error = result < 0 ? result : 0,
                                            .unique = header->unique};
    return fuse->header.len;
}

const void *pmu_fuse_reply(const struct pmu_fuse *fuse)
{
    return (const char *)fuse + offsetof(struct pmu_fuse, header);
}

struct pmu_fuse *pmu_fuse_new(struct pmu_view *view, struct pmu_fuse_stream stream)
{
    struct pmu_fuse *fuse = calloc(1, sizeof *fuse);

    if (fuse) {
        fuse->view = view;
        fuse->stream = stream;
    }
    return fuse;
}

void pmu_fuse_free(struct pmu_fuse *fuse)
{
    free(fuse);
}

void pmu_fuse_expect(struct pmu_fuse *fuse, const char *release)
{
    fuse->skips_opendir = strverscmp(release, "5.1") >= 0;
}
