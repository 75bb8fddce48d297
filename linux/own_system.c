/*
 * For a guest with a *system of its own*, which cannot run the host's programs or is not meant to:
 * one of another architecture, or one with a sysroot. The former has its root in RAM. The latter
 * has the sysroot through FUSE, under an *overlay* of the files that the former would have got.
 */
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "base/tools.h"
#include "linux/guest.h"
#include "linux/perf.h"

/* Among its applets, it comes along when the sysroot becomes the root. */
static const char busybox_path[] = PMU_AGENT_APPLETS "/busybox";
static const char perf_path[] = "/usr/bin/perf";

static bool find_in_root(const struct pmu_linux *guest, const char *root, const char *name,
                         struct pmu_path *path)
{
    static const char *const folders[] = {"usr/bin", "bin"};

    for (size_t i = 0; i < PMU_COUNT(folders); i++) {
        *path = pmu_path("%s/%s/%s", root, folders[i], name);
        if (pmu_dependencies_is_for(guest->arch, path->text))
            return true;
    }
    return false;
}

static bool find_tool(const struct pmu_linux *guest, const char *name, struct pmu_path *path)
{
    const char *sysroot = guest->config.sysroot;

    if (pmu_linux_arch_is_foreign(guest->arch)
            ? find_in_root(guest, pmu_linux_arch_tools(guest->arch).text, name, path)
            : pmu_tool_find(name, path))
        return true;
    return sysroot && find_in_root(guest, sysroot, name, path);
}

static enum pmu_status plan_perf(struct pmu_linux *guest, struct pmu_error *error)
{
    const char *sysroot = guest->config.sysroot;
    struct pmu_path perf, real;

    if ((sysroot && find_in_root(guest, sysroot, "perf", &perf)) ||
        !find_tool(guest, "perf", &perf))
        return PMU_OK;
    if (pmu_perf_unwrap(perf.text, &real))
        perf = real;
    return pmu_plan_place(pmu_linux_files(guest), perf_path, perf.text, error);
}

enum pmu_status pmu_linux_plan_tools(struct pmu_linux *guest, struct pmu_path *busybox,
                                     struct pmu_error *error)
{
    struct pmu_plan *files = pmu_linux_files(guest);
    struct pmu_path source;
    enum pmu_status status;

    if (!find_tool(guest, "busybox", &source))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the guest needs a busybox for %s: %s%s, or give --sysroot a root with a "
                        "static one",
                        guest->arch->name,
                        pmu_linux_arch_is_foreign(guest->arch) ? "run " : "install busybox-static",
                        pmu_linux_arch_is_foreign(guest->arch)
                            ? pmu_linux_arch_fetch_command(guest->arch).text
                            : "");
    *busybox = pmu_path("%s", busybox_path);
    guest->plan.search.arch = guest->overlay.search.arch = guest->arch;
    guest->overlay.search.sysroot = guest->config.sysroot;
    guest->overlay.room = UINT64_MAX;
    /* The boot needs it too. The links serve any PATH, and scripts. */
    if ((status = pmu_plan_place(&guest->plan, busybox_path, source.text, error)) ||
        (status = pmu_plan_link(&guest->plan, PMU_AGENT_APPLETS "/perf", perf_path, error)) ||
        (status = pmu_plan_place(files, busybox_path, source.text, error)) ||
        (status = pmu_plan_link(files, "/bin/busybox", busybox_path, error)) ||
        (status = pmu_plan_link(files, "/bin/sh", busybox_path, error)) ||
        (status = pmu_plan_link(files, "/usr/bin/env", busybox_path, error)))
        return status;
    return plan_perf(guest, error);
}

/* Whether a name means a file of the guest's own, though the host has one of that name too. */
static bool is_guests(const struct pmu_linux *guest, const char *name, const char *real)
{
    const char *sysroot = guest->config.sysroot;
    struct stat info;

    if (sysroot && *name == '/' && !lstat(pmu_path("%s%s", sysroot, name).text, &info))
        return true;
    return pmu_linux_is_system_path(real) &&
           (!pmu_linux_arch_is_foreign(guest->arch) || !pmu_dependencies_is_for(guest->arch, real));
}

static enum pmu_status bring_program(struct pmu_linux *guest, const char *name,
                                     struct pmu_error *error)
{
    struct pmu_path real;

    if (!pmu_dependencies_is_for(guest->arch, name) || !realpath(name, real.text) ||
        is_guests(guest, name, real.text))
        return PMU_OK;
    return pmu_plan_bring(pmu_linux_files(guest), name, error);
}

/* In PATH, the host has its own tools, for which the guest may have others. */
static bool find_command(const struct pmu_linux *guest, const char *name, struct pmu_path *found)
{
    struct pmu_path real;

    if (!pmu_path_search(name, found) || !realpath(found->text, real.text) ||
        is_guests(guest, name, real.text))
        return false;
    return strchr(name, '/') ||
           (!guest->config.sysroot && pmu_dependencies_is_for(guest->arch, real.text));
}

enum pmu_status pmu_linux_plan_programs(struct pmu_linux *guest, struct pmu_path *program,
                                        struct pmu_error *error)
{
    struct pmu_path found;
    enum pmu_status status;

    if (find_command(guest, guest->config.arguments[0], &found)) {
        if ((status = pmu_dependencies_check(guest->arch, found.text, error)) ||
            (status = pmu_plan_bring(pmu_linux_files(guest), found.text, error)))
            return status;
        *program = found;
    }
    return pmu_linux_visit_named(guest, bring_program, error);
}

static bool lacks(struct pmu_view *view, const char *path)
{
    struct pmu_view_place place;

    return pmu_view_resolve(view, NULL, path, false, &place) || !place.node;
}

/* The user's files hide the sysroot's. All else only fills gaps. */
static int lay_over(struct pmu_view *view, const struct pmu_action *action)
{
    struct pmu_node *node;

    if (action->kind == PMU_ACTION_FILE && !action->source)
        return pmu_view_graft(view, action->path, action->path);
    if (!lacks(view, action->path))
        return 0;
    if (action->kind != PMU_ACTION_LINK)
        return pmu_view_graft(view, action->path, action->source);
    return pmu_view_synthesize(view, action->path, S_IFLNK | ACCESSPERMS,
                               pmu_path("%.*s", (int)action->size, action->payload).text, &node);
}

enum pmu_status pmu_linux_show_sysroot(struct pmu_linux *guest, struct pmu_error *error)
{
    static const char *const folders[] = {"/dev", "/proc", "/sys", "/tmp"};
    struct pmu_view *view = guest->view;
    struct pmu_path root;

    if (!realpath(guest->config.sysroot, root.text) ||
        (root.text[1] && (errno = -pmu_view_graft(view, "/", root.text))))
        return pmu_path_fail(error, "read the sysroot", guest->config.sysroot);
    for (size_t i = 0; i < PMU_COUNT(folders); i++) {
        if (lacks(view, folders[i]) && pmu_view_graft(view, folders[i], NULL))
            return pmu_fail_memory(error);
    }
    for (const struct pmu_action *action = guest->overlay.actions; action; action = action->next) {
        if ((errno = -lay_over(view, action)))
            return pmu_path_fail(error, "add to the sysroot", action->path);
    }
    return PMU_OK;
}

void pmu_linux_explain_sysroot(struct pmu_linux *guest)
{
    struct pmu_path root, real;

    /* A link that is absolute leads to the host's program. */
    if (!realpath(guest->config.sysroot, root.text) ||
        !realpath(pmu_path("%s/bin/sh", root.text).text, real.text) ||
        !pmu_path_below(real.text, root.text))
        return;
    for (const struct pmu_linux_arch *other = pmu_linux_archs; other->name; other++) {
        if (other != guest->arch && pmu_dependencies_is_for(other, real.text))
            PMU_LINUX_NOTIFY(guest,
                             "the sysroot %s is for %s, and the guest is %s: give another, or a "
                             "CPU such as --cpu %s",
                             guest->config.sysroot, other->name, guest->arch->name, other->cpu);
    }
}
