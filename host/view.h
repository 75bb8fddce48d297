/*
 * A *view* is the host's tree of files as a guest sees it, under a *private layer* that takes the
 * guest's changes, much as in overlayfs. Changes reach the host only below a folder that has been
 * made writable. Nothing that varies from run to run shows: root owns every file, and files are
 * numbered in the order in which the guest comes upon them.
 *
 * The guest is not trusted. The host never follows a link on its behalf, and its /proc and /sys are
 * empty. The layer's files have no names on the host, so a killed run leaves nothing behind.
 *
 * Calls that return an int give a negated errno when they fail. A `name` is one part of a path.
 */
#ifndef HOST_VIEW_H
#define HOST_VIEW_H

#include <stdint.h>
#include <sys/stat.h>

#include "host/results.h"

/* The date of a guest that must repeat: 2035-01-01 00:00:00 UTC, later than any file. */
enum { PMU_VIEW_EPOCH = 2051222400 };

struct pmu_view;
/* A file, folder or link. It lasts as long as its view. */
struct pmu_node;

/* view.c */

/* With `devices`, the host's character devices and named pipes show, and can be opened. */
struct pmu_view *pmu_view_new(bool devices);
void pmu_view_free(struct pmu_view *view);

/* The time that changes get. No file of the host's seems newer than the first that is set. */
void pmu_view_set_time(struct pmu_view *view, struct timespec now);

/* Makes a folder of the host's writable, with all below it. Call it before any other use. */
enum pmu_status pmu_view_allow_writes(struct pmu_view *view, const char *folder,
                                      struct pmu_error *error);
/*
 * Shows the host's file or folder `origin` at an absolute path, or an empty folder if that is null.
 * Folders that lead there are made up if need be. None of this counts as a change.
 */
int pmu_view_graft(struct pmu_view *view, const char *path, const char *origin);
/* Makes up, in the same way, a link to `target` or a file that cannot be opened. */
int pmu_view_synthesize(struct pmu_view *view, const char *path, mode_t mode, const char *target,
                        struct pmu_node **node);

/* The root's number is 1. */
uint64_t pmu_node_number(const struct pmu_node *node);
/* Null if there is none of that number. */
struct pmu_node *pmu_view_node(const struct pmu_view *view, uint64_t number);
/* Its absolute path. Returns the length. */
int pmu_node_path(const struct pmu_node *node, struct pmu_path *path);
/* The three times are equal, and the device is 0. */
int pmu_view_status(struct pmu_view *view, struct pmu_node *node, struct stat *status);
/* Null if it is no link. */
const char *pmu_node_target(const struct pmu_node *node);

/* lookup.c */

/* "." and ".." work too. */
int pmu_view_look_up(struct pmu_view *view, struct pmu_node *folder, const char *name,
                     struct pmu_node **node);

struct pmu_view_place {
    struct pmu_node *folder;
    char name[NAME_MAX + 1];
    struct pmu_node *node; /* null if nothing has that name */
};

/* A relative path starts at `from`. A final link is followed if `follow` or a slash says so. */
int pmu_view_resolve(struct pmu_view *view, struct pmu_node *from, const char *path, bool follow,
                     struct pmu_view_place *place);

/*
 * Calls `each`, unless it is null, for ".", ".." and then the other names, sorted. It must not
 * change the folder. What earlier runs handed back is left out, so that they do not affect this
 * one.
 */
typedef void pmu_view_visitor(void *context, const char *name, struct pmu_node *node, mode_t type);
int pmu_view_list(struct pmu_view *view, struct pmu_node *folder, pmu_view_visitor *each,
                  void *context);

/* Goes through the same names. A `place` stays good however the folder changes. */
struct pmu_view_cursor {
    uint64_t place; /* after `name`; 0 is the start */
    const char *name;
    struct pmu_node *node;
    mode_t type;
    struct pmu_node *folder;
    struct pmu_entry *next;
};

int pmu_view_seek(struct pmu_view *view, struct pmu_node *folder, uint64_t place,
                  struct pmu_view_cursor *cursor);
/* False at the end. The folder must not have changed since the seek. */
bool pmu_view_next(struct pmu_view_cursor *cursor);

/* contents.c */

/*
 * Of `flags`, the access mode and O_TRUNC count. Opening a file of the host's for writing copies it
 * into the layer. Each success needs a pmu_view_close().
 */
int pmu_view_open(struct pmu_view *view, struct pmu_node *node, int flags);
void pmu_view_close(struct pmu_node *node);
/* The host's descriptor for an open file, for pread() and its kin. The next open may change it. */
int pmu_node_descriptor(const struct pmu_node *node);
/* As fsync(), for an open file. The layer has no need of it. */
int pmu_node_sync(const struct pmu_node *node);
/* Call it after changing the contents. */
void pmu_view_touch(struct pmu_view *view, struct pmu_node *node);

/* changes.c */

/* `mode` has the type. `target` is for a link. A null `name` makes a file that has none yet. */
int pmu_view_create(struct pmu_view *view, struct pmu_node *folder, const char *name, mode_t mode,
                    const char *target, struct pmu_node **node);
/* These two give EXDEV between a writable folder and the layer. */
int pmu_view_link(struct pmu_view *view, struct pmu_node *node, struct pmu_node *folder,
                  const char *name);
/* `flags` are those of renameat2(). */
int pmu_view_rename(struct pmu_view *view, struct pmu_node *folder, const char *name,
                    struct pmu_node *new_folder, const char *new_name, unsigned flags);
int pmu_view_remove(struct pmu_view *view, struct pmu_node *folder, const char *name,
                    bool is_folder);
/* The host never gets a set-id bit, or an owner. */
int pmu_view_set_mode(struct pmu_node *node, mode_t mode);
void pmu_view_set_owner(struct pmu_node *node, uid_t user, gid_t group);
/* The time of change, as utimensat() takes it. */
int pmu_view_set_modified(struct pmu_view *view, struct pmu_node *node, struct timespec time);

/* hand_back.c */

/*
 * Copies out the files that are new or changed in the layer, and reports those that were removed.
 * Files below the folder `start` go by their relative names, and others below PMU_VIEW_OUTSIDE.
 * Hidden folders of `home`, which may be null, stay behind.
 */
#define PMU_VIEW_OUTSIDE "outside"
enum pmu_status pmu_view_hand_back(struct pmu_view *view, struct pmu_node *start, const char *home,
                                   struct pmu_results *results, struct pmu_error *error);

#endif
