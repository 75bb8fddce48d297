/*
 * Boots Linux on a board of <pmuemu/pc.h>, runs one command in it, and brings back its streams,
 * status and files. The command starts in the current folder of the host's own tree, and its
 * changes go to a private layer, each file of which takes up one of the host's file descriptors. An
 * arm64 guest, or one with a sysroot, is always isolated from that tree. The booted machine is kept
 * in the user's cache, and a run from there gives the same results as a cold one. See
 * docs/linux.md.
 *
 *     pmu_linux_new, pmu_linux_boot (optional), pmu_linux_run, pmu_linux_free
 */
#ifndef PMUEMU_LINUX_H
#define PMUEMU_LINUX_H

#include <pmuemu/kernel.h>
#include <pmuemu/pc.h>

struct pmu_linux;

/* Any call may be null. */
struct pmu_linux_listener {
    void *context;
    /* A line of the kernel's log. `trouble` holds from the first panic, oops or warning on. */
    void (*log)(void *context, const char *line, bool trouble);
    /* Something that the user should know, such as where the command's files went. */
    void (*notice)(void *context, const char *message);
    /* Often, until the command starts, with what is going on; then once with null. */
    void (*progress)(void *context, const char *stage);
    /* The command has its own terminal and waits for keys: time to turn off line editing. */
    void (*keyboard)(void *context);
};

/*
 * Start from PMU_LINUX_CONFIG_INIT. What it points to must outlive the guest. Lists end with a
 * null pointer, and all but `arguments` may be null.
 */
struct pmu_linux_config {
    size_t size;
    struct pmu_config model; /* an x86 or arm64 profile, and 1 to 8 cores */
    uint64_t memory;         /* in bytes: a whole number of MiB */
    const char *kernel;      /* as for pmu_kernel_find_for() */
    const char *append;      /* more kernel arguments; may be null */
    bool no_cache;           /* boot cold, and save nothing */

    const char *const *arguments; /* the first is looked up in the host's PATH, then the guest's */
    const char *const *environment; /* all of it */
    const char *const *paths;       /* files and folders to bring along */
    const char *const *modules;     /* each a name or a file, and then any parameters */
    const char *out;                /* for the command's files; null: a new folder */
    int stdio[3];                   /* host descriptors, which stay the caller's */
    double timeout;                 /* host seconds from pmu_linux_new(); 0: none */
    struct pmu_linux_listener listener;
    const char *const *writable; /* folders whose changes reach the host at once */
    bool isolated;       /* of the host's files, show only busybox, perf, the command and `paths` */
    const char *sysroot; /* a folder that is the guest's root in place of the host's; may be null */
};

#define PMU_LINUX_CONFIG_INIT                                           \
    ((struct pmu_linux_config){.size = sizeof(struct pmu_linux_config), \
                               .model = PMU_CONFIG_INIT,                \
                               .memory = UINT64_C(1) << 30,             \
                               .stdio = {0, 1, 2}})

/* Finds everything that the run needs, and builds the PC: booted already, if the cache has it. */
enum pmu_status pmu_linux_new(const struct pmu_linux_config *config, struct pmu_linux **guest,
                              struct pmu_error *error);
void pmu_linux_free(struct pmu_linux *guest);

struct pmu_pc *pmu_linux_pc(struct pmu_linux *guest);

/*
 * Runs to the point at which the booted machine is cached, so that whatever is attached next sees
 * the same whether or not the cache was used. Fails as pmu_linux_run() does.
 */
enum pmu_status pmu_linux_boot(struct pmu_linux *guest, struct pmu_error *error);

/*
 * Runs the command, once, and gives its status as waitpid() would. Fails if the kernel panics,
 * oopses or warns, if the machine stops first, or at the timeout (PMU_ERR_LIMIT). Writing to a
 * stream that nobody reads raises SIGPIPE; if the caller ignores that, the command gets it.
 */
enum pmu_status pmu_linux_run(struct pmu_linux *guest, int *wait_status, struct pmu_error *error);

/*
 * Sends a signal to the command's process group. Before the command has started, and after
 * SIGKILL has had no effect for a few seconds, it ends the run as if the command had died of it.
 * It is safe in a signal handler; one installed without SA_RESTART also ends a wait for input.
 */
void pmu_linux_signal(struct pmu_linux *guest, int signal);

#endif
