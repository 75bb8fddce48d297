/* Turns the program's paths into the host's, and picks out the virtual ones in /proc and /sys. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/os/hermetic.h"

/* Other names for things in /proc/self, tried in order. */
static const char *const aliases[][2] = {
    {"/dev/stdin", "/proc/self/fd/0"},     {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},    {"/dev/fd", "/proc/self/fd"},
    {"/proc/mounts", "/proc/self/mounts"}, {"/etc/mtab", "/proc/self/mounts"},
};

static bool join(char path[PATH_MAX], const char *first, const char *second)
{
    char joined[PATH_MAX];

    if (snprintf(joined, sizeof joined, "%s%s", first, second) >= PATH_MAX)
        return false;
    memcpy(path, joined, strlen(joined) + 1);
    return true;
}

/* Drops empty, "." and ".." parts by their spelling alone, and replaces aliases. */
static void normalize(char path[PATH_MAX])
{
    char *out = path;

    for (const char *in = path; *(in += strspn(in, "/"));) {
        size_t length = strcspn(in, "/");

        if (length == 2 && strncmp(in, "..", 2) == 0) {
            while (out > path && *--out != '/')
                continue;
        } else if (length != 1 || *in != '.') {
            *out++ = '/';
            memmove(out, in, length);
            out += length;
        }
        in += length;
    }
    *out = '\0';
    for (size_t i = 0; i < PMU_COUNT(aliases); i++)
        if (pmu_path_below(path, aliases[i][0]))
            join(path, aliases[i][1], pmu_path_below(path, aliases[i][0]));
}

void pmu_os_apply_sysroot(const char *sysroot, const char *name, char path[PATH_MAX])
{
    struct stat status;

    if (!sysroot || *name != '/' || !name[1] || !join(path, sysroot, name) || lstat(path, &status))
        join(path, "", name);
}

int pmu_os_host_path(int host, char path[PATH_MAX])
{
    ssize_t length = readlink(pmu_path_of_descriptor(host).text, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return pmu_host_result(length);
}

void pmu_os_name_on_host(const struct pmu_node *node, int host, char path[PATH_MAX])
{
    struct pmu_path name;

    if (!node)
        pmu_os_host_path(host, path);
    else if (pmu_node_path(node, &name) <= 0 || !join(path, "", name.text))
        join(path, "", "/(deleted)");
}

/* Makes `path` lead to `rest` below a node, or else a descriptor. `rest` may point into `path`. */
static int name_below(struct pmu_node *node, int host, const char *rest, struct pmu_os_path *path)
{
    path->link = !*rest;
    if (*rest && path->from && !node)
        return -ENOTDIR;
    path->from = node;
    if (node)
        join(path->name, *rest ? "." : "", rest);
    else
        join(path->name, pmu_path_of_descriptor(host).text, rest);
    return 0;
}

static int name_file(struct pmu_os_file *file, const char *rest, struct pmu_os_path *path)
{
    path->file = *rest ? NULL : file;
    return name_below(file->node, file->host, rest, path);
}

/* Spells out whose folder "self" is, as the path may be kept by a file that another task inherits.
 */
static void replace_self(const struct pmu_os *os, char path[PATH_MAX])
{
    const char *rest = pmu_path_below(path, "/proc/self");

    if (rest && *rest)
        join(path, pmu_path("/proc/%d", os->group->pid).text, rest);
    else if ((rest = pmu_path_below(path, "/proc/thread-self")) && *rest)
        join(path, pmu_path("/proc/%d/task/%d", os->group->pid, os->task->tid).text, rest);
}

/* `path` holds a normalized name in /proc or /sys. */
static int resolve_virtual(struct pmu_os *os, struct pmu_os_path *path)
{
    const char *within, *rest;
    char *end;

    replace_self(os, path->name);

    const struct pmu_os_task *task = pmu_os_proc_task(os, path->name, &within);
    if (task && task->state == PMU_OS_DEAD)
        task = task->group->tasks;
    if (task && (rest = pmu_path_below(within, "/fd")) && *rest) {
        long descriptor = strtol(rest + 1, &end, 10);
        struct pmu_os_file *file = descriptor >= 0 && descriptor < task->table->size
                                       ? task->table->entries[descriptor].file
                                       : NULL;

        return file && end > rest + 1 && pmu_path_below(end, "") ? name_file(file, end, path)
                                                                 : -ENOENT;
    }
    if (task && (rest = pmu_path_below(within, "/cwd")))
        return name_below(task->fs->folder, task->fs->directory->host, rest, path);
    if (task && strcmp(within, "/exe") == 0)
        path->link = join(path->name, "", task->machine->mm->program);
    else
        path->virtual = true;
    return 0;
}

int pmu_os_resolve(struct pmu_os *os, int directory, const char *name, struct pmu_os_path *path)
{
    struct pmu_os_file *parent = *name == '/' ? NULL : pmu_os_file(os, directory);

    path->directory = parent ? parent->host : os->task->fs->directory->host;
    path->from = parent && parent->node ? parent->node : os->task->fs->folder;
    path->virtual = path->link = false;
    path->file = NULL;
    if (*name != '/' && !parent && directory != AT_FDCWD)
        return -EBADF;
    join(path->name, "", name);
    if (parent && parent->virtual_path &&
        !(join(path->name, "/", name) && join(path->name, parent->virtual_path, path->name)))
        return -ENAMETOOLONG;
    /* In a hermetic run, an inherited folder would be a way round the private layer. */
    if (*path->name != '/')
        return path->from && parent && !parent->node ? -ENOTDIR : 0;
    normalize(path->name);
    if (pmu_path_below(path->name, "/proc") || pmu_path_below(path->name, "/sys"))
        return resolve_virtual(os, path);
    if (*name == '/')
        pmu_os_apply_sysroot(os->sysroot, name, path->name);
    else if (!*path->name)
        join(path->name, "/", "");
    pmu_os_to_host(os, path->name);
    return 0;
}

int pmu_os_get_path(struct pmu_os *os, int directory, uint64_t va, int flags,
                    struct pmu_os_path *path)
{
    char name[PATH_MAX];
    int64_t length = !va && flags & AT_EMPTY_PATH ? 0 : pmu_os_get_string(os, va, name, PATH_MAX);

    if (length)
        return length < 0 ? (int)length : pmu_os_resolve(os, directory, name, path);
    if (!(flags & AT_EMPTY_PATH))
        return -ENOENT;

    struct pmu_os_file *file = pmu_os_file(os, directory);
    int result = pmu_os_resolve(os, directory, ".", path);
    return !file || path->virtual ? result : name_file(file, "", path);
}
