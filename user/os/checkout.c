/*
 * Sets up the view of a hermetic run. The *checkout* is the repository in which the run starts. So
 * that counts do not depend on where that lies, the program knows it by a fixed name, and likewise
 * the folder above it.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "user/os/hermetic.h"

#define ABOVE_CHECKOUT "/pmuemu"
#define CHECKOUT ABOVE_CHECKOUT "/checkout"

static void pass_notice(void *context, const char *message)
{
    PMU_PROCESS_NOTIFY((struct pmu_process *)context, notice, message);
}

/* The nearest folder with a .git, or else the working one. The root needs no other name. */
static void find_checkout(const char *working, char checkout[PATH_MAX])
{
    snprintf(checkout, PATH_MAX, "%s", working);
    while (*checkout && !pmu_path_exists(pmu_path("%s/.git", checkout).text))
        *strrchr(checkout, '/') = '\0';
    if (!*checkout && working[1])
        snprintf(checkout, PATH_MAX, "%s", working);
    if (!checkout[1])
        *checkout = '\0';
}

enum pmu_status pmu_os_open_view(struct pmu_os *os, const char *out, struct pmu_error *error)
{
    struct pmu_os_files *files = &os->files;
    struct pmu_view_place place = {0};
    char working[PATH_MAX];

    if (!getcwd(working, sizeof working))
        return pmu_path_fail(error, "find", "the working directory");
    if (!(files->view = pmu_view_new(true)))
        return pmu_fail_memory(error);
    pmu_view_set_time(files->view, (struct timespec){PMU_VIEW_EPOCH, 0});
    find_checkout(working, files->checkout);

    int result = pmu_view_graft(files->view, PMU_PROCESS_HERMETIC_HOME, NULL);
    if (result || (result = pmu_view_resolve(files->view, NULL, working, true, &place)) ||
        !place.node) {
        errno = result ? -result : ENOENT;
        return pmu_path_fail(error, "run in", working);
    }
    files->start = os->task->fs->folder = place.node;
    return pmu_results_init(&files->results, out, (struct pmu_notifier){os->process, pass_notice},
                            error);
}

void pmu_os_date_files(struct pmu_os *os, uint64_t elapsed_ns)
{
    /* One core may be behind another, but a later change must not seem the older. */
    os->files.date_ns = pmu_max(os->files.date_ns, elapsed_ns);
    if (os->files.view)
        pmu_view_set_time(
            os->files.view,
            (struct timespec){PMU_VIEW_EPOCH + (time_t)(os->files.date_ns / PMU_NS_PER_SECOND),
                              (long)(os->files.date_ns % PMU_NS_PER_SECOND)});
}

void pmu_os_close_view(struct pmu_os *os)
{
    pmu_results_release(&os->files.results);
    pmu_view_free(os->files.view);
}

static bool replace_folder(char path[PATH_MAX], const char *old, const char *new)
{
    const char *rest = pmu_path_below(path, old);
    struct pmu_path changed = pmu_path("%s%s", new, rest ? rest : "");

    if (rest && strlen(changed.text) < PATH_MAX)
        memcpy(path, changed.text, strlen(changed.text) + 1);
    return rest;
}

void pmu_os_to_host(const struct pmu_os *os, char path[PATH_MAX])
{
    const char *checkout = os->files.checkout;

    if (*checkout && !replace_folder(path, CHECKOUT, checkout))
        replace_folder(path, ABOVE_CHECKOUT, pmu_path("%s/..", checkout).text);
}

void pmu_os_to_guest(const struct pmu_os *os, char path[PATH_MAX])
{
    if (*os->files.checkout)
        replace_folder(path, os->files.checkout, CHECKOUT);
}

bool pmu_os_add_variable(struct pmu_os *os, const char *variable)
{
    char *text = NULL, part[PATH_MAX];
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return false;
    for (size_t length; *variable; variable += length) {
        length = pmu_min(pmu_max(strcspn(variable, "=:"), 1), sizeof part - 1);
        snprintf(part, sizeof part, "%.*s", (int)length, variable);
        pmu_os_to_guest(os, part);
        fputs(part, out);
    }

    bool done = !fclose(out) && pmu_os_strings_add(&os->mm->environment, text);
    free(text);
    return done;
}
