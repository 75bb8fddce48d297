#include "linux/depmod.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/spawn.h"
#include "base/tools.h"
#include "linux/arch.h"
#include "linux/cache.h"
#include "linux/deb.h"

static bool lies_in_cache(const char *path, const char *name)
{
    struct pmu_path folder;

    return realpath(pmu_cache_path(name).text, folder.text) && pmu_path_below(path, folder.text);
}

static bool is_ours(const char *path)
{
    for (const struct pmu_linux_arch *arch = pmu_linux_archs; arch->name; arch++) {
        if (lies_in_cache(path, arch->folder))
            return true;
    }
    return lies_in_cache(path, "packages");
}

/* Some builds of depmod look in lib/modules below their base, and others in usr/lib/modules. */
static bool prepare_base(const char *base, const struct pmu_kernel *kernel)
{
    struct pmu_path modules = pmu_path("%s/lib/modules", base);

    return pmu_path_create(modules.text, S_IRWXU) && !symlink(".", pmu_path("%s/usr", base).text) &&
           !symlink(kernel->modules, pmu_path("%s/%s", modules.text, kernel->release).text);
}

static enum pmu_status run(const char *program, bool busybox, const struct pmu_kernel *kernel,
                           struct pmu_error *error)
{
    struct pmu_path base;
    const char *words[] = {program, "depmod", "-b", base.text, kernel->release, NULL};
    struct pmu_spawn spawn = {.arguments = busybox ? words : words + 1};
    enum pmu_status status = pmu_deb_stage("packages", &base, error);

    if (status)
        return status;
    if (!busybox)
        words[1] = program;
    if (!prepare_base(base.text, kernel))
        status = pmu_path_fail(error, "write in", base.text);
    else if (!(status = pmu_spawn(&spawn, error)) && spawn.status)
        status = pmu_fail(error, PMU_ERR_SYSTEM, "depmod failed:\n%s", spawn.output);
    free(spawn.output);
    pmu_path_remove_tree(base.text);
    return status;
}

enum pmu_status pmu_depmod(const struct pmu_kernel *kernel, struct pmu_error *error)
{
    struct pmu_path program, real;

    if (!is_ours(kernel->modules))
        return PMU_OK;
    /* A host with neither has no modprobe to read the index. */
    if (!pmu_tool_find("depmod", &program) && !pmu_tool_find("busybox", &program))
        return PMU_OK;

    /* Both modprobes read what kmod writes, but only busybox's reads what busybox writes. */
    bool busybox = realpath(program.text, real.text) && !strcmp(basename(real.text), "busybox");
    struct pmu_path stamp = pmu_path("%s/.%s-index", kernel->modules, busybox ? "busybox" : "kmod");

    if (pmu_path_exists(stamp.text))
        return PMU_OK;

    int folder = open(kernel->modules, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    enum pmu_status status = PMU_OK;

    if (folder < 0 || access(kernel->modules, W_OK) || flock(folder, LOCK_EX))
        status = pmu_path_fail(error, "write in", kernel->modules);
    else if (!pmu_path_exists(stamp.text) &&
             !(status = run(busybox ? real.text : program.text, busybox, kernel, error)) &&
             close(creat(stamp.text, 0644)))
        status = pmu_path_fail(error, "create", stamp.text);
    if (folder >= 0)
        close(folder);
    return status;
}
