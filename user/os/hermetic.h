/* A hermetic run reaches files only through a view (host/view.h), which keeps writes private. */
#ifndef USER_OS_HERMETIC_H
#define USER_OS_HERMETIC_H

#include "user/os/os.h"

/* checkout.c */

/* Makes the view, and finds the working folder in it. */
enum pmu_status pmu_os_open_view(struct pmu_os *os, const char *out, struct pmu_error *error);
void pmu_os_close_view(struct pmu_os *os);
/* In a hermetic run, gives what changes from now on the date so long after the start. */
void pmu_os_date_files(struct pmu_os *os, uint64_t elapsed_ns);
/* These turn an absolute path of the program's into the host's and back, if the run is hermetic. */
void pmu_os_to_host(const struct pmu_os *os, char path[PATH_MAX]);
void pmu_os_to_guest(const struct pmu_os *os, char path[PATH_MAX]);
/* Adds a variable to the environment, with pmu_os_to_guest() applied to each path in it. */
bool pmu_os_add_variable(struct pmu_os *os, const char *variable);

/* layer.c: the calls on files, for paths that have a `from`. They fail with a negated errno. */

/* Fails with ENOENT if there is none. */
int pmu_os_layer_find(struct pmu_os *os, const struct pmu_os_path *path, bool follow,
                      struct pmu_node **node);
int pmu_os_layer_open(struct pmu_os *os, const struct pmu_os_path *path, int flags, mode_t mode);
/* Returns a descriptor of the host's for a file that may be run. */
int pmu_os_layer_open_program(struct pmu_os *os, const struct pmu_os_path *path,
                              struct pmu_node **node);
/* Null if out of memory. */
struct pmu_os_inode *pmu_os_layer_inode(struct pmu_os *os, const struct pmu_node *node);
/* Says which node a new file was opened on. */
void pmu_os_layer_adopt(struct pmu_os *os, struct pmu_os_file *file, struct pmu_node *node);
/* Before a file with a node is freed. */
void pmu_os_layer_close(struct pmu_os_file *file);
int pmu_os_layer_status(struct pmu_os *os, const struct pmu_os_path *path, bool follow,
                        struct stat *status);
/* As getdents64(), into os->buffer. */
int64_t pmu_os_layer_list(struct pmu_os *os, struct pmu_os_file *file, size_t size);
/* A node's path, as the program knows it. Returns its length. */
int pmu_os_layer_path(const struct pmu_os *os, const struct pmu_node *node, char path[PATH_MAX]);
int pmu_os_layer_read_link(struct pmu_os *os, const struct pmu_os_path *path, char text[PATH_MAX]);
/* `target` is for a link, and may be changed. */
int pmu_os_layer_create(struct pmu_os *os, const struct pmu_os_path *path, mode_t mode,
                        char target[PATH_MAX]);
int pmu_os_layer_remove(struct pmu_os *os, const struct pmu_os_path *path, int flags);
int pmu_os_layer_rename(struct pmu_os *os, const struct pmu_os_path *from,
                        const struct pmu_os_path *to, unsigned flags);
int pmu_os_layer_link(struct pmu_os *os, const struct pmu_os_path *from,
                      const struct pmu_os_path *to, bool follow);
/* A null `time` means now. */
int pmu_os_layer_set_time(struct pmu_os *os, const struct pmu_os_path *path, bool follow,
                          const struct timespec *time);

#endif
