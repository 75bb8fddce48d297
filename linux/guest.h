/*
 * The inside of a struct pmu_linux, which the files of this folder share. A run has two halves. The
 * *boot* is the same for every command, and ends in a snapshot that is cached. The *job* is the
 * rest: the user's modules, files and command. Each is a list of actions for the agent (plan.h).
 */
#ifndef LINUX_GUEST_H
#define LINUX_GUEST_H

#include <stdatomic.h>

#include <pmuemu/linux.h>

#include "host/results.h"
#include "linux/arch.h"
#include "linux/cache.h"
#include "linux/fuse_server.h"
#include "linux/log.h"
#include "linux/plan.h"
#include "linux/streams.h"

enum pmu_linux_phase {
    PMU_LINUX_BOOTING,
    PMU_LINUX_BOOTED, /* where the snapshot is */
    PMU_LINUX_PREPARING,
    PMU_LINUX_RUNNING,
    PMU_LINUX_RETURNING,
    PMU_LINUX_DONE,
};

struct pmu_linux {
    struct pmu_linux_config config; /* `isolated` says whether the root is in the guest's RAM */
    const struct pmu_linux_arch *arch;
    bool own_system; /* its programs and libraries are not the host's: see own_system.c */
    struct pmu_kernel kernel;
    struct pmu_pc *pc;
    enum pmu_linux_phase phase;
    bool measured;            /* the user's code is running: a module's or the command's */
    struct pmu_cache_key key; /* of all that affects the boot */

    struct pmu_path perf, perf_wrapper; /* the wrapper is a script in PATH that runs perf, or "" */
    struct pmu_path folder;             /* where the command starts */
    struct timespec date;               /* and when */

    /* All null in an isolated guest. The boot has its own view, which knows nothing of the job. */
    struct pmu_view *view, *boot_view;
    struct pmu_fuse *fuse, *boot_fuse;
    struct pmu_fuse *replier; /* the one of those that had the last request */
    struct pmu_node *start;
    struct pmu_plan cached;  /* the host's files that the booted guest has read */
    struct pmu_plan overlay; /* the files that are laid over a sysroot */

    struct pmu_plan plan;
    struct pmu_action *first_job; /* the actions before it are part of the boot */
    struct pmu_action *action, *next_action;
    int action_file; /* open on `action`, or -1 */
    char *buffer;    /* PMU_AGENT_MAX_BUFFER bytes and a null */

    struct pmu_kernel_log log;
    struct pmu_streams streams;
    struct pmu_results results;
    struct pmu_symbols *symbols; /* null until they are asked for */

    atomic_int signal; /* yet to be passed on */
    double deadline;   /* as pmu_host_seconds(), or INFINITY */
    bool killing;      /* the deadline is now the time that SIGKILL has to work */
    bool timed_out, abandoned;
    uint64_t healthy_at_ns; /* the guest time just before its first oops */
    int wait_status;
    enum pmu_status status; /* the first failure inside a run, with `error` */
    struct pmu_error error;
};

/* As pmu_results_notify(), with the arguments of printf(). */
#define PMU_LINUX_NOTIFY(guest, ...) pmu_results_notify(&(guest)->results, pmu_path(__VA_ARGS__))

/* In contents.c. */

/* Plans the files that every guest has, and sets the key. */
enum pmu_status pmu_linux_plan_system(struct pmu_linux *guest, struct pmu_error *error);
/* Plans the rest of a cold boot. */
enum pmu_status pmu_linux_plan_boot(struct pmu_linux *guest, struct pmu_error *error);
/* Plans the command and what comes with it. */
enum pmu_status pmu_linux_plan_job(struct pmu_linux *guest, struct pmu_error *error);
/* After the command has failed: names the files in its arguments that it lacked or could not run.
 */
void pmu_linux_suggest_causes(struct pmu_linux *guest);
/* Whether a path with no links is in one of the folders where the guest has files of its own. */
bool pmu_linux_is_system_path(const char *real);
/*
 * Visits each file that the command's arguments may name, until a visit fails. An argument may be
 * a name, or hold some, as `if=NAME` and the script of `sh -c` do.
 */
typedef enum pmu_status pmu_linux_file_visitor(struct pmu_linux *guest, const char *path,
                                               struct pmu_error *error);
enum pmu_status pmu_linux_visit_named(struct pmu_linux *guest, pmu_linux_file_visitor *visit,
                                      struct pmu_error *error);
/* The value of a variable in the command's environment, or null. */
const char *pmu_linux_variable(const struct pmu_linux *guest, const char *name);

/* In own_system.c. */

/* Plans busybox and perf, and gives the guest's path of the former. */
enum pmu_status pmu_linux_plan_tools(struct pmu_linux *guest, struct pmu_path *busybox,
                                     struct pmu_error *error);
/* Plans the host's programs that the command line names. Sets `program` if the first is one. */
enum pmu_status pmu_linux_plan_programs(struct pmu_linux *guest, struct pmu_path *program,
                                        struct pmu_error *error);
/* Makes the sysroot the root of the guest's view, and lays the overlay on it. */
enum pmu_status pmu_linux_show_sysroot(struct pmu_linux *guest, struct pmu_error *error);
/* Says so if the sysroot's programs are of another architecture. Its libraries may still be of use.
 */
void pmu_linux_explain_sysroot(struct pmu_linux *guest);

/* The plan that takes the files which the job brings to an isolated guest or a sysroot. */
static inline struct pmu_plan *pmu_linux_files(struct pmu_linux *guest)
{
    return guest->config.sysroot ? &guest->overlay : &guest->plan;
}

/* In root.c. */

/* Plans for a cold boot to mount the host's tree, and to read the `cached` files. */
enum pmu_status pmu_linux_plan_mount(struct pmu_linux *guest, struct pmu_error *error);
/* Plans for that tree to be the root. */
enum pmu_status pmu_linux_plan_root(struct pmu_linux *guest, struct pmu_error *error);
/* Plans for the guest to read the files that the command line names, before counting starts. */
enum pmu_status pmu_linux_plan_reading(struct pmu_linux *guest, const char *program,
                                       struct pmu_error *error);
/* Writes out the private layer, if there is one. It needs nothing of the machine. */
enum pmu_status pmu_linux_hand_back(struct pmu_linux *guest, struct pmu_error *error);

/* In boot.c. */

/* Fails if this build has no agent for the architecture. */
enum pmu_status pmu_linux_check_agent(const struct pmu_linux_arch *arch, struct pmu_error *error);
/* Adds to the key what the kernel, the machine and this build contribute. */
void pmu_linux_key_machine(struct pmu_linux *guest);
enum pmu_status pmu_linux_load(struct pmu_linux *guest, struct pmu_error *error);
/* PMU_ERR_INPUT means that the cache has no sound snapshot, and the PC can only be freed. */
enum pmu_status pmu_linux_restore(struct pmu_linux *guest);
enum pmu_status pmu_linux_save(struct pmu_linux *guest, struct pmu_error *error);

/* In channel.c. */

/* Adds the doorbell, through which the agent makes its calls. */
enum pmu_status pmu_linux_connect(struct pmu_linux *guest, struct pmu_error *error);
/* False if nobody reads the stream any more, or if the run has failed over it. */
bool pmu_linux_output(struct pmu_linux *guest, unsigned stream, char *bytes, size_t size);

/* In kallsyms.c. */

/* Has the model's messages name kernel addresses by their symbols. */
void pmu_linux_name_addresses(struct pmu_linux *guest);

#endif
