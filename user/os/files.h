/*
 * The program's descriptors, open files, paths and inodes. What is *virtual* is in the /proc and
 * /sys that we make up. Calls return a negated errno when they fail.
 */
#ifndef USER_OS_FILES_H
#define USER_OS_FILES_H

#include <stdio.h>
#include <sys/stat.h>

#include <pmuemu/process.h>

#include "host/view.h"

struct pmu_os;
struct pmu_region;

enum { PMU_OS_MAX_DESCRIPTORS = 1024 };

enum pmu_os_file_kind {
    PMU_OS_FILE_HOST,     /* a file, directory or device of the host's */
    PMU_OS_FILE_STREAM,   /* its other end is outside the process; it looks like a pipe */
    PMU_OS_FILE_INTERNAL, /* a pipe or the like with this process at both ends */
    PMU_OS_FILE_RANDOM,
    PMU_OS_FILE_VIRTUAL, /* in /proc or /sys; a directory holds its names, one a line */
};

/* An open file description. */
struct pmu_os_file {
    enum pmu_os_file_kind kind;
    int host;
    unsigned references;
    int flags;     /* as F_GETFL gives them */
    bool terminal; /* on the host */
    bool inherited;
    uint64_t number; /* our inode number, which all opens of one file share */
    char *virtual_path;
    bool is_counter, is_epoll;               /* made by eventfd() or by epoll_create() */
    struct pmu_os_watch *watches, *watchers; /* epoll's: those that it holds, and those on it */
    uint64_t transfers;

    /* In a hermetic run. */
    struct pmu_node *node;
    struct pmu_view *view; /* if it has the node's contents open */
    char *listing;         /* of a folder, as getdents64() gives it */
    size_t listing_size;
};

struct pmu_os_files {
    struct pmu_os_descriptor {
        struct pmu_os_file *file;
        bool close_on_exec;
    } table[PMU_OS_MAX_DESCRIPTORS];
    int directory; /* the working one, on the host */
    mode_t umask, host_umask;
    struct pmu_os_inode *inodes;
    uint64_t last_inode;
    struct pmu_os_mapped *mapped;

    /* Null unless the run is hermetic. Then `folder` is the working one. */
    struct pmu_view *view;
    struct pmu_node *start, *folder;
    char checkout[PATH_MAX];
    struct pmu_results results;
};

/* descriptors.c */

enum pmu_status pmu_os_open_files(struct pmu_os *os, const struct pmu_process_config *config,
                                  struct pmu_error *error);
/* Closes every descriptor, or those that are close-on-exec. */
void pmu_os_close_files(struct pmu_os *os, bool exec);
/* Null if it is not open. */
struct pmu_os_file *pmu_os_file(struct pmu_os *os, int descriptor);
/*
 * Takes over `host`. O_EXCL in `flags` says that the file is new. Null, with errno set, if `host`
 * is -1 or memory has run out.
 */
struct pmu_os_file *pmu_os_file_new(struct pmu_os *os, int host, enum pmu_os_file_kind kind,
                                    int flags);
/* The same, and gives it the lowest free descriptor. */
int pmu_os_install(struct pmu_os *os, int host, enum pmu_os_file_kind kind, int flags);
int pmu_os_file_release(struct pmu_os_file *file);
int pmu_os_duplicate(struct pmu_os *os, struct pmu_os_file *file, int lowest, bool close_on_exec);
enum pmu_os_file_kind pmu_os_kind_of(const struct stat *status);

/* Or anything else that has no position and can be waited for, such as a socket. */
static inline bool pmu_os_is_pipe(const struct pmu_os_file *file)
{
    return file->kind == PMU_OS_FILE_STREAM || file->kind == PMU_OS_FILE_INTERNAL;
}

/* resolve.c */

/* A resolved path. Unless it is virtual, it is ready for the host's *at() calls or for the view. */
struct pmu_os_path {
    int directory;
    struct pmu_node
        *from; /* in a hermetic run, replaces `directory`; with no name, the file itself */
    char name[PATH_MAX];
    bool virtual;             /* then `name` is absolute, with "self" for the process's id */
    bool link;                /* it is one of the links in /proc/self, and has been followed */
    struct pmu_os_file *file; /* the open file that it names, if any */
};

/* Resolves a name in guest memory. With AT_EMPTY_PATH in `flags`, "" names `directory`. */
int pmu_os_get_path(struct pmu_os *os, int directory, uint64_t va, int flags,
                    struct pmu_os_path *path);
/* `name` under the sysroot if it is there, and otherwise as it is. */
void pmu_os_apply_sysroot(const char *sysroot, const char *name, char path[PATH_MAX]);
/* The absolute path of a host descriptor. Returns its length. */
int pmu_os_host_path(int host, char path[PATH_MAX]);

/* io.c */

enum { PMU_OS_AT_POSITION = -1 };

/* An open file as one system call reads or writes it. */
struct pmu_os_channel {
    struct pmu_os_file *file;
    bool writing;
    bool nonblocking;
    int64_t offset;    /* or PMU_OS_AT_POSITION */
    int flags;         /* of preadv2() and pwritev2() */
    int message_flags; /* of recv() and send() */
};

int pmu_os_open_channel(struct pmu_os *os, uint64_t descriptor, bool writing, int64_t offset,
                        struct pmu_os_channel *channel);
/* Moves bytes between the file and os->buffer. */
int64_t pmu_os_transfer(struct pmu_os *os, struct pmu_os_channel *channel, size_t size);
/* Sends SIGXFSZ, and returns -EFBIG. */
int pmu_os_too_large(struct pmu_os *os);

/* status.c */

/* Our number for a host inode. One that was just `created` gets a new one. */
uint64_t pmu_os_inode_number(struct pmu_os *os, dev_t device, ino_t inode, bool created);
void pmu_os_forget_inodes(struct pmu_os *os);
bool pmu_os_is_link(struct pmu_os *os, int directory, uint64_t va);

/* poll.c */

/* Which of the events of poll() a file has now. */
unsigned pmu_os_readiness(const struct pmu_os_file *file, unsigned events);

/* epoll.c */

bool pmu_os_has_events(const struct pmu_os_file *epoll);
/* Removes the watches that a file holds and those on it, as it is closed. */
void pmu_os_end_watches(struct pmu_os_file *file);

/* procfs.c */

/* The type and permissions of a virtual path, or 0 if there is none. */
mode_t pmu_os_virtual_mode(const char *path);
int pmu_os_open_virtual(struct pmu_os *os, const char *path, int flags);

/* mapped.c: the files behind mappings. */

/* Keeps a file open for as long as it is mapped. False if out of memory. */
bool pmu_os_hold_mapped(struct pmu_os *os, struct pmu_os_file *file, bool shared);
/* Both are null if it is not mapped. */
struct pmu_os_file *pmu_os_mapped_file(struct pmu_os *os, uint64_t file);
const char *pmu_os_mapped_path(struct pmu_os *os, uint64_t file);
/* Readies a held file for a shared mapping, or fails as the host does. */
int pmu_os_allow_shared(struct pmu_os *os, const struct pmu_region *region);
/* Maps a file afresh, after its host descriptor has been switched to the private layer's copy. */
void pmu_os_map_again(struct pmu_os *os, uint64_t file);
int pmu_os_sync_mapped(struct pmu_os *os, uint64_t file);
int pmu_os_punch_mapped(struct pmu_os *os, uint64_t file, uint64_t offset, uint64_t size);
void *pmu_os_share_mapped(void *context, uint64_t file, uint64_t offset);
bool pmu_os_read_mapped(void *context, const struct pmu_region *region, uint64_t va, void *page,
                        bool peek);
/* With file 0, releases any one file. */
void pmu_os_release_mapped(void *context, uint64_t file);

#endif
