/* The inside of a view: the part of the tree that the guest has met. */
#ifndef HOST_NODE_H
#define HOST_NODE_H

#include <errno.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "host/view.h"

/* A name in a folder. */
struct pmu_entry {
    struct pmu_node *folder;
    struct pmu_node *node;  /* null if the name has been removed */
    struct pmu_entry *next; /* among the names of that node */
    bool on_host;           /* the host has a file of this name, as far as the guest has seen */
    bool is_new;            /* the guest gave the node this name, and the host does not know */
    UT_hash_handle hh;
    char name[];
};

struct pmu_node {
    uint64_t number;
    struct pmu_entry *names;
    struct pmu_entry *entries; /* of a folder, by name */
    char *target;              /* of a link */

    /* If it is the host's, it lies at `origin`, or else under its first name. */
    bool on_host, writable;
    char *origin;
    bool leads_to_writable;

    /* Its contents: a nameless file of the layer's if `in_layer`, or else the host's while open. */
    int descriptor;
    unsigned opens;
    bool in_layer, open_to_write;

    bool changed; /* in its contents, mode or time */
    mode_t mode;
    uid_t user;
    gid_t group;
    nlink_t links;
    dev_t device; /* the host's that holds it */
    struct timespec modified;
    bool keeps_time; /* `modified` is the guest's doing */

    struct {
        dev_t device;
        ino_t inode;
    } identity; /* the host's, if it has several names there */
    UT_hash_handle hh;
};

struct pmu_view {
    struct pmu_node **nodes; /* by number */
    size_t count, room;
    struct pmu_node *linked; /* by identity */
    struct timespec start, now;
    bool devices;
};

enum { PMU_VIEW_ROOT = 1 };

static inline int pmu_view_result(long host_result)
{
    return host_result < 0 ? -errno : (int)host_result;
}

/* node.c. The calls that make something return null if memory has run out. */

struct pmu_node *pmu_node_new(struct pmu_view *view, mode_t mode);
struct pmu_entry *pmu_entry_find(const struct pmu_node *folder, const char *name);
/* Finds it, or adds one with no node. */
struct pmu_entry *pmu_entry_get(struct pmu_node *folder, const char *name);
/* `node` may be null. */
void pmu_entry_set(struct pmu_entry *entry, struct pmu_node *node);
/* The root's is itself, and a removed folder has none. */
struct pmu_node *pmu_node_parent(struct pmu_node *node);

/* Where the host has a node, for the *at() calls. */
struct pmu_host_place {
    int folder;
    const char *name;
    struct pmu_path path;
};

/* Opens the folder, by way of no link. The caller closes it. */
int pmu_node_locate(const struct pmu_node *node, struct pmu_host_place *place);
/* Opens the host's file or folder itself. */
int pmu_node_open_host(const struct pmu_node *node, int flags);
/* Before the layer changes its names: remembers where the host has it. */
int pmu_node_pin(struct pmu_node *node);

/* contents.c */

/* Gives a file empty contents in the layer. */
int pmu_node_start_contents(struct pmu_node *node);
/* Closes the descriptor, unless it is in use or holds all that there is of a file with a name. */
void pmu_node_release(struct pmu_node *node);

#endif
