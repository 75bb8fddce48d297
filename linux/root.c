/* For a guest whose root is the host's tree or a sysroot: sets up the view, and hands back files.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "linux/guest.h"

static bool is_guests_own(const char *real)
{
    return pmu_path_below(real, "/dev") || pmu_path_below(real, "/proc") ||
           pmu_path_below(real, "/sys");
}

/*
 * A booted guest knows the cached files by their node numbers, and the snapshot's key covers all
 * else that it knows of them. So each view looks those up first, in the same order.
 */
static struct pmu_view *new_view(const struct pmu_linux *guest, struct timespec date)
{
    struct pmu_view *view = pmu_view_new(false);
    struct pmu_view_place place;

    if (!view)
        return NULL;
    pmu_view_set_time(view, date);
    for (const struct pmu_action *file = guest->cached.actions; file; file = file->next) {
        if (pmu_view_resolve(view, NULL, file->path, false, &place) == -ENOMEM) {
            pmu_view_free(view);
            return NULL;
        }
    }
    return view;
}

static bool plan_reading(struct pmu_plan *plan, const char *path, uint64_t size)
{
    struct pmu_action *action = pmu_plan_add(plan, PMU_ACTION_CACHE, path, NULL, 0);

    if (action)
        action->mode = pmu_align_up(size, PMU_AGENT_PAGE) / PMU_AGENT_PAGE;
    return action;
}

enum pmu_status pmu_linux_plan_mount(struct pmu_linux *guest, struct pmu_error *error)
{
    bool planned =
        (guest->boot_view = new_view(guest, (struct timespec){PMU_VIEW_EPOCH, 0})) &&
        (guest->boot_fuse = pmu_fuse_new(guest->boot_view, (struct pmu_fuse_stream){0})) &&
        pmu_plan_add(&guest->plan, PMU_ACTION_MOUNT, PMU_AGENT_MOUNT, NULL, 0);

    for (const struct pmu_action *file = guest->cached.actions; planned && file; file = file->next)
        planned =
            plan_reading(&guest->plan, pmu_path(PMU_AGENT_MOUNT "%s", file->path).text, file->size);
    return planned ? PMU_OK : pmu_fail_memory(error);
}

/* A file that would crowd the guest is left for the command to read. */
static enum pmu_status read_ahead(struct pmu_linux *guest, const char *path,
                                  struct pmu_error *error)
{
    struct pmu_path real;
    struct stat info;

    if (stat(path, &info) || !S_ISREG(info.st_mode) ||
        (uint64_t)info.st_size > guest->cached.room / 2 || !realpath(path, real.text) ||
        pmu_plan_has(&guest->cached, real.text) || is_guests_own(real.text) ||
        (guest->config.sysroot && !pmu_plan_has(&guest->overlay, real.text)))
        return PMU_OK;
    guest->cached.room -= info.st_size;
    return plan_reading(&guest->plan, real.text, info.st_size) ? PMU_OK : pmu_fail_memory(error);
}

enum pmu_status pmu_linux_plan_reading(struct pmu_linux *guest, const char *program,
                                       struct pmu_error *error)
{
    enum pmu_status status = read_ahead(guest, program, error);

    for (const char *const *path = guest->config.paths; !status && path && *path; path++)
        status = read_ahead(guest, *path, error);
    return status ? status : pmu_linux_visit_named(guest, read_ahead, error);
}

static int write_output(void *guest, char *bytes, size_t size)
{
    return pmu_linux_output(guest, 1, bytes, size) ? 0 : -EPIPE;
}

/* kmod reads only the index that depmod makes, and busybox's modprobe only modules.dep. */
static int show_modules(struct pmu_linux *guest)
{
    static const char *const places[] = {"/sbin/modprobe", "/usr/sbin/modprobe"};
    const struct pmu_kernel *kernel = &guest->kernel;
    struct pmu_node *node;

    if (!*kernel->modules)
        return 0;

    int result = pmu_view_graft(guest->view, pmu_path("/lib/modules/%s", kernel->release).text,
                                kernel->modules);

    if (pmu_path_exists(pmu_path("%s/modules.dep.bin", kernel->modules).text))
        return result;
    for (size_t i = 0; !result && i < PMU_COUNT(places); i++) {
        if (pmu_path_exists(places[i]))
            result = pmu_view_synthesize(guest->view, places[i], S_IFLNK | ACCESSPERMS,
                                         PMU_AGENT_APPLETS "/modprobe", &node);
    }
    return result;
}

static int add_own_files(struct pmu_linux *guest, struct pmu_node **output)
{
    const char *home = pmu_linux_variable(guest, "HOME");
    struct pmu_view *view = guest->view;
    struct pmu_node *node;
    int result = pmu_view_graft(view, PMU_AGENT_APPLETS, NULL);

    /* Otherwise perf would make the folder, for its cache, and it would be handed back as new. */
    if (home && *home == '/' && !pmu_path_exists(home) && errno == ENOENT)
        pmu_view_graft(view, home, NULL);
    if (!result && *guest->perf_wrapper.text)
        result = pmu_view_synthesize(view, guest->perf_wrapper.text, S_IFLNK | ACCESSPERMS,
                                     guest->perf.text, &node);
    if (!result)
        result = pmu_view_synthesize(view, PMU_AGENT_OUTPUT, S_IFREG | DEFFILEMODE, NULL, output);
    return result ? result : show_modules(guest);
}

/* The guest has a /dev/shm of its own, unless the user names something in the host's. */
static enum pmu_status check_path(const char *path, const char *verb, struct pmu_action *action,
                                  struct pmu_error *error)
{
    struct pmu_path real;

    if (!realpath(path, real.text))
        return pmu_path_fail(error, verb, path);
    if (pmu_path_below(real.text, "/dev/shm"))
        action->mode |= PMU_ROOT_SHARED_MEMORY;
    else if (is_guests_own(real.text))
        return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                        "cannot %s %s: the guest has its own /dev, /proc and /sys", verb,
                        real.text);
    return PMU_OK;
}

enum pmu_status pmu_linux_plan_root(struct pmu_linux *guest, struct pmu_error *error)
{
    const struct pmu_linux_config *config = &guest->config;
    struct pmu_action *action = pmu_plan_add(&guest->plan, PMU_ACTION_ROOT, "/", NULL, 0);
    struct pmu_fuse_stream output = {.context = guest, .write = write_output};
    struct pmu_view_place place;

    if (!action || !(guest->view = new_view(guest, guest->date)))
        return pmu_fail_memory(error);

    enum pmu_status status = check_path(guest->folder.text, "start in", action, error);

    if (!status && config->sysroot)
        status = pmu_linux_show_sysroot(guest, error);
    for (const char *const *path = config->paths; !status && path && *path; path++)
        status = check_path(*path, "bring", action, error);
    for (const char *const *path = config->writable; !status && path && *path; path++) {
        if (!(status = check_path(*path, "write in", action, error)))
            status = pmu_view_allow_writes(guest->view, *path, error);
    }
    if (status)
        return status;
    if ((errno = -add_own_files(guest, &output.node)))
        return pmu_path_fail(error, "set up", "the guest's files");
    if ((errno = -pmu_view_resolve(guest->view, NULL, guest->folder.text, true, &place)) ||
        !place.node)
        return pmu_path_fail(error, "start in", guest->folder.text);
    guest->start = place.node;
    if (!(guest->fuse = pmu_fuse_new(guest->view, output)))
        return pmu_fail_memory(error);
    pmu_fuse_expect(guest->fuse, guest->kernel.release);
    return PMU_OK;
}

enum pmu_status pmu_linux_hand_back(struct pmu_linux *guest, struct pmu_error *error)
{
    if (!guest->view)
        return PMU_OK;
    pmu_results_unwind(&guest->results);
    return pmu_view_hand_back(guest->view, guest->start, pmu_linux_variable(guest, "HOME"),
                              &guest->results, error);
}
