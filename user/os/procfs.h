/* The tables of the files that pmuemu makes up in /proc and /sys. */
#ifndef USER_OS_PROCFS_H
#define USER_OS_PROCFS_H

#include "user/os/os.h"

/* Whose file is being read. */
struct pmu_os_reading {
    struct pmu_os *os;
    const struct pmu_os_task *task; /* null outside a task's folder */
    bool of_thread;                 /* it is below task/ */
};

/*
 * Folders are implied by the paths, so keep the files of each together. A path that ends in a slash
 * is a folder, and `write` lists more names in it. A table ends with an empty row.
 */
struct pmu_os_virtual_file {
    const char *path;
    const char *text;
    void (*write)(const struct pmu_os_reading *reading, FILE *out);
};

/* The first row is task/, which a thread's own folder lacks. */
extern const struct pmu_os_virtual_file pmu_os_task_folder[];

#endif
