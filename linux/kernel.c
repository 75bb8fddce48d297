/* Finds a kernel's image, modules and build folder, from whichever kind of name the user gave. */
#include <pmuemu/kernel.h>

#include <ctype.h>
#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "linux/cache.h"
#include "linux/deb.h"
#include "linux/depmod.h"
#include "linux/image.h"

static void set_path(char field[PMU_KERNEL_PATH_MAX], const char *path)
{
    if (!realpath(path, field))
        field[0] = '\0';
}

static bool try_modules(struct pmu_kernel *kernel, const char *folder)
{
    if (!pmu_path_exists(pmu_path("%s/modules.order", folder).text))
        return false;
    set_path(kernel->modules, folder);
    if (pmu_path_exists(pmu_path("%s/Makefile", folder).text))
        set_path(kernel->build, folder);
    else
        set_path(kernel->build, pmu_path("%s/build", folder).text);
    return true;
}

static bool try_root(struct pmu_kernel *kernel, const char *root)
{
    return try_modules(kernel, pmu_path("%s/lib/modules/%s", root, kernel->release).text) ||
           try_modules(kernel, pmu_path("%s/usr/lib/modules/%s", root, kernel->release).text);
}

struct search {
    const struct pmu_linux_arch *arch;
    struct pmu_kernel *kernel;
    struct pmu_path image;
};

static void try_fetched(void *context, const char *version)
{
    struct search *search = context;

    try_root(search->kernel, pmu_linux_arch_kernel(search->arch, version).text);
}

/* In the build tree or the root that holds the image, or else wherever that release is. */
static void find_modules(struct search *search)
{
    struct pmu_kernel *kernel = search->kernel;
    struct pmu_path image = pmu_path("%s", kernel->image);
    const char *folder = dirname(image.text);

    if (try_modules(kernel, folder) || try_modules(kernel, pmu_path("%s/../../..", folder).text) ||
        try_root(kernel, folder) || try_root(kernel, pmu_path("%s/..", folder).text) ||
        try_root(kernel, ""))
        return;
    pmu_kernel_list_for(search->arch->arch, try_fetched, search);
}

static enum pmu_status find_image(const char *path, struct pmu_path *image, struct pmu_error *error)
{
    struct pmu_path folder = *image = pmu_path("%s", path);
    enum pmu_status status;
    struct stat info;

    if (pmu_deb_recognise(path) && (status = pmu_deb_open(path, &folder, error)))
        return status;
    if (stat(folder.text, &info) || !S_ISDIR(info.st_mode) ||
        pmu_image_in_folder(folder.text, image))
        return PMU_OK;
    return pmu_fail(error, PMU_ERR_INPUT,
                    "no kernel in %s: it holds no vmlinux, arch/x86/boot/bzImage, "
                    "arch/arm64/boot/Image, boot/vmlinuz-* or usr/lib/modules/*/vmlinuz",
                    path);
}

static void prefer_fetched(void *context, const char *version)
{
    struct search *search = context;

    pmu_image_in_folder(pmu_linux_arch_kernel(search->arch, version).text, &search->image);
}

static enum pmu_status locate_default(struct search *search, struct pmu_error *error)
{
    const struct pmu_linux_arch *arch = search->arch;
    struct pmu_path *image = &search->image;
    struct pmu_path advice =
        pmu_path("run '%s', or give --kernel", pmu_linux_arch_fetch_command(arch).text);

    pmu_kernel_list_for(arch->arch, prefer_fetched, search);
    if (image->text[0])
        return PMU_OK;
    if (pmu_linux_arch_is_foreign(arch) || !pmu_image_of_host(image))
        return pmu_fail(error, PMU_ERR_INPUT, "there is no %s kernel yet: %s", arch->name,
                        advice.text);
    if (access(image->text, R_OK))
        return pmu_fail(error, PMU_ERR_INPUT, "you may not read the host's kernel, %s: %s",
                        image->text, advice.text);
    return PMU_OK;
}

/* `name` is a version, which may end with its architecture. */
static enum pmu_status locate_fetched(struct search *search, const char *name,
                                      struct pmu_error *error)
{
    struct pmu_path version = pmu_path("%s", name);
    char *dash = strrchr(version.text, '-');

    for (const struct pmu_linux_arch *arch = pmu_linux_archs; dash && arch->name; arch++) {
        if (!strcmp(dash + 1, arch->name)) {
            search->arch = arch;
            *dash = '\0';
        }
    }

    struct pmu_path fetched = pmu_linux_arch_kernel(search->arch, version.text);

    if (pmu_image_in_folder(fetched.text, &search->image))
        return PMU_OK;
    return pmu_fail(error, PMU_ERR_INPUT, "kernel %s %s: run '%s %s'", name,
                    pmu_path_exists(fetched.text) ? "was fetched without its image"
                                                  : "is no file and has not been fetched",
                    pmu_linux_arch_fetch_command(search->arch).text, version.text);
}

static enum pmu_status locate(struct search *search, const char *name, struct pmu_error *error)
{
    if (!name)
        return locate_default(search, error);
    if (pmu_path_exists(name))
        return find_image(name, &search->image, error);
    if (!isdigit((unsigned char)name[0]) || strchr(name, '/'))
        return pmu_path_fail(error, "open the kernel", name);
    return locate_fetched(search, name, error);
}

/* With `wanted` null, a kernel of any architecture will do. */
static enum pmu_status find(const struct pmu_linux_arch *wanted, const char *name,
                            struct pmu_kernel *kernel, struct pmu_error *error)
{
    struct search search = {.arch = wanted ?: pmu_linux_archs, .kernel = kernel};
    const char *image = search.image.text;
    struct pmu_bytes bytes;
    enum pmu_status status;

    *kernel = (struct pmu_kernel){0};
    if ((status = locate(&search, name, error)) || (status = pmu_bytes_map(image, &bytes, error)))
        return status;
    search.arch = pmu_image_identify(&bytes, kernel);
    pmu_bytes_unmap(&bytes);
    if (!search.arch)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s is not a Linux kernel: give a bzImage, a vmlinux, an arm64 Image, a "
                        "build tree or a Debian package",
                        image);
    if (wanted && search.arch != wanted)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s is a kernel for %s, not %s: give another, or a CPU such as --cpu %s",
                        image, search.arch->name, wanted->name, search.arch->cpu);
    set_path(kernel->image, image);
    find_modules(&search);
    /* Only the guest's modprobe needs the index, and it says so if there is none. */
    pmu_depmod(kernel, NULL);
    return PMU_OK;
}

enum pmu_status pmu_kernel_find(const char *name, struct pmu_kernel *kernel,
                                struct pmu_error *error)
{
    return find(NULL, name, kernel, error);
}

enum pmu_status pmu_kernel_find_for(enum pmu_arch arch, const char *name, struct pmu_kernel *kernel,
                                    struct pmu_error *error)
{
    const struct pmu_linux_arch *wanted = pmu_linux_arch(arch);

    return wanted ? find(wanted, name, kernel, error) : pmu_linux_arch_refuse(error);
}

void pmu_kernel_list(void (*visit)(void *context, const char *version), void *context)
{
    pmu_kernel_list_for(PMU_ARCH_X86_64, visit, context);
}

void pmu_kernel_list_for(enum pmu_arch arch, void (*visit)(void *context, const char *version),
                         void *context)
{
    const struct pmu_linux_arch *known = pmu_linux_arch(arch);
    struct dirent **names;
    int count = known ? scandir(pmu_cache_path(known->folder).text, &names, NULL, versionsort) : -1;

    if (count < 0)
        return;
    for (int i = 0; i < count; free(names[i++])) {
        if (names[i]->d_name[0] != '.')
            visit(context, names[i]->d_name);
    }
    free(names);
}
