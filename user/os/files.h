/*
 * The program's descriptors, open files, paths and inodes. What is *virtual* is in the /proc and
 * /sys that we make up. Calls return a negated errno when they fail.
 */
#ifndef USER_OS_FILES_H
#define USER_OS_FILES_H

#include <stdio.h>
#include <sys/stat.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include <pmuemu/process.h>

#include "host/view.h"
#include "user/os/time.h"

struct pmu_os;
struct pmu_region;

enum { PMU_OS_MAX_DESCRIPTORS = 1024 };

enum pmu_os_file_kind {
    PMU_OS_FILE_HOST,     /* a file, directory or device of the host's */
    PMU_OS_FILE_STREAM,   /* its other end is outside the run; it looks like a pipe */
    PMU_OS_FILE_INTERNAL, /* a pipe or the like with tasks of the run at both ends */
    PMU_OS_FILE_RANDOM,
    PMU_OS_FILE_VIRTUAL, /* in /proc or /sys; a directory holds its names, one a line */
};

/* What an internal file is. From PMU_OS_EPOLL on, the host has no part in it. */
enum pmu_os_file_type {
    PMU_OS_PLAIN, /* a pipe, or not internal at all */
    PMU_OS_EVENTFD,
    PMU_OS_SOCKET,
    PMU_OS_EPOLL,
    PMU_OS_TIMERFD,
    PMU_OS_SIGNALFD,
    PMU_OS_PIDFD,
};

/* An open file description. */
struct pmu_os_file {
    struct pmu_os *os;
    enum pmu_os_file_kind kind;
    enum pmu_os_file_type type;
    int host;
    unsigned references;
    int flags;     /* as F_GETFL gives them */
    bool terminal; /* on the host */
    bool inherited;
    uint64_t number; /* our inode number, which all opens of one file share */
    char *virtual_path;
    struct pmu_os_watch *watches, *watchers; /* epoll's: those that it holds, and those on it */
    uint64_t transfers;

    /* A ring of the files on which a change to this one shows: both ends of a pipe, for one. */
    struct pmu_os_file *prev, *next, **ring;
    /* Tasks that wait for it. Of those that only want to read it, one at a time is woken. */
    struct pmu_os_queue waiters, readers;
    bool is_open_to_host; /* a named pipe that a process of the host's could use too */

    /* By type. */
    struct pmu_os_socket *socket;
    struct pmu_os_timer timer;
    uint64_t signals;
    int pid;

    /* In a hermetic run. */
    struct pmu_node *node;
    struct pmu_view *view; /* if it has the node's contents open */
    char *listing;         /* of a folder, as getdents64() gives it */
    size_t listing_size;
};

struct pmu_os_table {
    unsigned users;
    int size;
    struct pmu_os_descriptor {
        struct pmu_os_file *file;
        bool close_on_exec;
    } * entries;
    struct pmu_os_lock *locks; /* the record locks of fcntl() */
};

struct pmu_os_fs {
    unsigned users;
    struct pmu_os_file *directory; /* the working one, on the host */
    struct pmu_node *folder;       /* the same in a hermetic run's view, and else null */
    mode_t umask;
};

/* A file of the host's or of the view, however often it is open. */
struct pmu_os_inode {
    struct {
        dev_t device;
        ino_t inode;
    } key;
    uint64_t number;
    UT_hash_handle hh;
    struct pmu_os_file *files; /* those open on a node or a named pipe */

    /* Of a named pipe. */
    bool is_own_pipe;  /* a task of the run made it */
    int stand_in;      /* for one in the private layer: a descriptor of the host's, or 0 */
    uint64_t opens[2]; /* how often it has been opened to read, and to write */
};

struct pmu_os_files {
    mode_t host_umask;
    struct pmu_os_inode *inodes;
    uint64_t last_inode, last_anonymous;
    struct pmu_os_mapped *mapped;
    struct pmu_os_file *task_files; /* signalfds and pidfds */
    struct pmu_os_socket *bound;    /* the sockets that have an address */
    struct pmu_os_lock *locks;      /* of all tables */
    struct pmu_os_queue lock_waiters, pipe_openers;
    bool has_own_pipes;

    /* Null unless the run is hermetic. */
    struct pmu_view *view;
    struct pmu_node *start;
    uint64_t date_ns;
    char checkout[PATH_MAX];
    struct pmu_results results;
};

/* table.c */

/* Both give null if out of memory. */
struct pmu_os_table *pmu_os_copy_table(struct pmu_os *os, const struct pmu_os_table *table);
struct pmu_os_fs *pmu_os_copy_fs(struct pmu_os *os, const struct pmu_os_fs *fs);
void pmu_os_release_table(struct pmu_os *os, struct pmu_os_table *table);
void pmu_os_release_fs(struct pmu_os_fs *fs);
/* Takes over `host` as the working directory. */
int pmu_os_set_directory(struct pmu_os *os, int host);
enum pmu_status pmu_os_open_files(struct pmu_os *os, const struct pmu_process_config *config,
                                  struct pmu_error *error);
/* Closes every descriptor, or those that are close-on-exec. */
void pmu_os_close_files(struct pmu_os *os, struct pmu_os_table *table, bool exec);
int pmu_os_close(struct pmu_os *os, int descriptor);
int pmu_os_descriptor_limit(const struct pmu_os *os);
bool pmu_os_has_free_descriptor(struct pmu_os *os);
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
/* The same for a file in which the host has no part. */
int pmu_os_install_own(struct pmu_os *os, enum pmu_os_file_type type, int flags);
/* Adds a file to a ring. Unless it is null, `ring` keeps pointing to one of its members. */
void pmu_os_join_ring(struct pmu_os_file *file, struct pmu_os_file *member,
                      struct pmu_os_file **ring);
int pmu_os_file_release(struct pmu_os_file *file);
int pmu_os_duplicate(struct pmu_os *os, struct pmu_os_file *file, int lowest, bool close_on_exec);
enum pmu_os_file_kind pmu_os_kind_of(const struct stat *status);

/* Or anything else that has no position and can be waited for, such as a socket. */
static inline bool pmu_os_is_pipe(const struct pmu_os_file *file)
{
    return file->kind == PMU_OS_FILE_STREAM || file->kind == PMU_OS_FILE_INTERNAL;
}

/* locks.c */

/* The commands of fcntl() that are about locks. A `narrow` struct flock has 32-bit offsets. */
int64_t pmu_os_lock_range(struct pmu_os *os, struct pmu_os_file *file, int command, bool narrow,
                          uint64_t va);
/* Drops the record locks that a table's tasks hold on a file. */
void pmu_os_drop_locks(struct pmu_os *os, struct pmu_os_table *table, uint64_t number);

/* resolve.c */

/* A resolved path. Unless it is virtual, it is ready for the host's *at() calls or for the view. */
struct pmu_os_path {
    int directory;
    struct pmu_node
        *from; /* in a hermetic run, replaces `directory`; with no name, the file itself */
    char name[PATH_MAX];
    bool virtual;             /* then `name` is absolute */
    bool link;                /* it is one of the links in /proc/self, and has been followed */
    struct pmu_os_file *file; /* the open file that it names, if any */
};

int pmu_os_resolve(struct pmu_os *os, int directory, const char *name, struct pmu_os_path *path);
/* Resolves a name in guest memory. With AT_EMPTY_PATH in `flags`, "" names `directory`. */
int pmu_os_get_path(struct pmu_os *os, int directory, uint64_t va, int flags,
                    struct pmu_os_path *path);
/* `name` under the sysroot if it is there, and otherwise as it is. */
void pmu_os_apply_sysroot(const char *sysroot, const char *name, char path[PATH_MAX]);
/* The absolute path of a host descriptor. Returns its length. */
int pmu_os_host_path(int host, char path[PATH_MAX]);

/* The same for a file that may be a node, which the host need not know by its name. */
void pmu_os_name_on_host(const struct pmu_node *node, int host, char path[PATH_MAX]);

/* paths.c */

/* As mknod(), or mkdir() if `mode` says so. */
int pmu_os_make_node(struct pmu_os *os, const struct pmu_os_path *path, mode_t mode, dev_t device);

/* pipes.c */

/* Gives two ends, whose host descriptors are taken over, the next two descriptors. */
int pmu_os_install_pair(struct pmu_os *os, struct pmu_os_file *ends[2], int flags, uint64_t va);
/* Call it after making a named pipe. */
void pmu_os_own_pipe(struct pmu_os *os, const struct pmu_os_path *path);
/* False unless the path is a named pipe that the run's tasks may have at both ends. */
bool pmu_os_open_pipe(struct pmu_os *os, const struct pmu_os_path *path, int flags,
                      int64_t *result);

/* io.c */

enum { PMU_OS_AT_POSITION = -1 };

/* An open file as one system call reads or writes it. */
struct pmu_os_channel {
    struct pmu_os_file *file;
    int descriptor;
    bool writing;
    bool nonblocking;
    int64_t offset;    /* or PMU_OS_AT_POSITION */
    int flags;         /* of pwritev2(), or those that recvmsg() gives back */
    int message_flags; /* of recv() and send() */
    /* Files that a message carries, or has brought. Whoever ends up with them frees them. */
    struct pmu_os_rights *rights;
    bool takes_rights;
};

struct pmu_os_vector {
    uint64_t va, size;
};

enum { PMU_OS_MAX_VECTORS = 1024 };

int pmu_os_open_channel(struct pmu_os *os, uint64_t descriptor, bool writing, int64_t offset,
                        struct pmu_os_channel *channel);
/* Moves bytes between the file and os->buffer. */
int64_t pmu_os_transfer(struct pmu_os *os, struct pmu_os_channel *channel, size_t size);
/* The same between the file and the program's memory. */
int64_t pmu_os_transfer_vectors(struct pmu_os *os, struct pmu_os_channel *channel,
                                const struct pmu_os_vector *vectors, size_t count);
/* Reads an array of struct iovec. Returns 1 if any of them has a size. */
int pmu_os_get_vectors(struct pmu_os *os, uint64_t va, uint64_t count,
                       struct pmu_os_vector vectors[PMU_OS_MAX_VECTORS]);
/* Has the call wait until the channel's file changes. */
int pmu_os_wait_for_file(struct pmu_os *os, const struct pmu_os_channel *channel);
/* Sends SIGXFSZ, and returns -EFBIG. */
int pmu_os_too_large(struct pmu_os *os);

/* sockets.c and messages.c */

/* Moves bytes between a socket and os->buffer, without waiting. */
int64_t pmu_os_transfer_message(struct pmu_os *os, struct pmu_os_channel *channel, size_t size);
/* Gives its readiness, if that is not the host's to say. */
bool pmu_os_is_listening(const struct pmu_os_file *file, unsigned *events);
void pmu_os_free_socket(struct pmu_os_file *file);

/* status.c */

/* Finds the file at a path, and gives its type. */
int pmu_os_find_inode(struct pmu_os *os, const struct pmu_os_path *path, mode_t *type,
                      struct pmu_os_inode **inode);
/* Null if out of memory. */
struct pmu_os_inode *pmu_os_inode(struct pmu_os *os, dev_t device, ino_t inode, bool created);
/* Our number for a host inode. One that was just `created` gets a new one. */
uint64_t pmu_os_inode_number(struct pmu_os *os, dev_t device, ino_t inode, bool created);
void pmu_os_forget_inodes(struct pmu_os *os);
bool pmu_os_is_link(struct pmu_os *os, int directory, uint64_t va);

/* poll.c */

/* Which of the events of poll() a file has now. */
unsigned pmu_os_readiness(const struct pmu_os_file *file, unsigned events);
/* Has the running task's call woken by a change to the file. */
void pmu_os_join_file(struct pmu_os *os, struct pmu_os_file *file);
/* Wakes those that wait for a file, or for any in its ring, whose readiness may have changed. */
void pmu_os_file_changed(struct pmu_os_file *file);
/* After a signal that no task takes, or a process's end. */
void pmu_os_task_files_changed(struct pmu_os *os);

/* epoll.c */

bool pmu_os_has_events(const struct pmu_os_file *epoll);
/* Passes on a change of a file to the instances that watch it. */
void pmu_os_tell_watchers(struct pmu_os_file *file);
/* After a file's host descriptor has been replaced. */
void pmu_os_renew_watches(struct pmu_os_file *file);
/* Removes the watches that a file holds and those on it, as it is closed. */
void pmu_os_end_watches(struct pmu_os_file *file);

/* procfs.c */

/* The type and permissions of a virtual path, or 0 if there is none. */
mode_t pmu_os_virtual_mode(struct pmu_os *os, const char *path);
/* The task whose folder in /proc a path is in, or null. `rest` is what follows that folder. */
struct pmu_os_task *pmu_os_proc_task(struct pmu_os *os, const char *path, const char **rest);
/* Gives the virtual file the bytes in os->buffer. */
int64_t pmu_os_write_virtual(struct pmu_os *os, const struct pmu_os_file *file, size_t size);
int pmu_os_open_virtual(struct pmu_os *os, const char *path, int flags);
/* As pmu_process_open_proc(). */
int pmu_os_open_proc(void *context, const char *path);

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
                        const void *cached, bool peek);
/* With file 0, releases any one file. */
void pmu_os_release_mapped(void *context, uint64_t file);

#endif
