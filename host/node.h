/*
 * The inside of a view: a tree of nodes (inodes) and entries (names). It holds what the guest has
 * made, and those of the host's files that it has come upon so far.
 */
#ifndef HOST_NODE_H
#define HOST_NODE_H

#include <fcntl.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "host/view.h"

/* A name in a folder. */
struct pmu_entry {
    struct pmu_node *folder;
    struct pmu_node *node;  /* null if the name has been removed */
    struct pmu_entry *next; /* among the names of that node */
    unsigned number;        /* in its folder, by age */
    bool on_host;           /* the host has a file of this name, as far as the guest has seen */
    bool is_new;            /* the guest gave the node this name, and the host does not know */
    UT_hash_handle hh;
    char name[];
};

struct pmu_node {
    uint64_t number;
    struct pmu_entry *names;
    struct pmu_entry *entries; /* of a folder, by name */
    bool sorted;               /* those are in the order of their names */
    char *target;              /* of a link */

    /* A node of the host's lies there at `origin`, or if that is null under its first name. */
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
    bool keeps_time; /* the guest has set `modified`, so the host's time does not show */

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
enum { PMU_NODE_FOLDER = O_PATH | O_DIRECTORY }; /* flags that open a folder for the *at() calls */

/* node.c. The calls that make something return null if memory has run out. */

struct pmu_node *pmu_node_new(struct pmu_view *view, mode_t mode);
struct pmu_entry *pmu_entry_find(const struct pmu_node *folder, const char *name);
/* Finds it, or adds one with no node. */
struct pmu_entry *pmu_entry_get(struct pmu_node *folder, const char *name);
/* `node` may be null. */
void pmu_entry_set(struct pmu_entry *entry, struct pmu_node *node);
/* The root is its own parent, and a removed folder has none. */
struct pmu_node *pmu_node_parent(struct pmu_node *node);

/* Where the host has a node, for the *at() calls. */
struct pmu_host_place {
    int folder;
    const char *name;
    struct pmu_path path;
};

/* Opens the folder that holds a node on the host, following no link. The caller closes it. */
int pmu_node_locate(const struct pmu_node *node, struct pmu_host_place *place);
/* Opens the host's file or folder itself. */
int pmu_node_open_host(const struct pmu_node *node, int flags);
/* Sets `origin`. Call it before the layer changes the node's names. */
int pmu_node_keep_origin(struct pmu_node *node);

/* contents.c */

/* Gives a file empty contents in the layer. */
int pmu_node_start_contents(struct pmu_node *node);
/* Closes the descriptor, unless the file is open, or has a name and exists only in the layer. */
void pmu_node_release(struct pmu_node *node);

#endif
