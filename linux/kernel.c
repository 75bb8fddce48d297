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

static void try_fetched(void *context, const char *version)
{
    try_root(context, pmu_cache_kernel(version).text);
}

/* In the build tree or the root that holds the image, or else wherever that release is. */
static void find_modules(struct pmu_kernel *kernel)
{
    struct pmu_path image = pmu_path("%s", kernel->image);
    const char *folder = dirname(image.text);

    if (try_modules(kernel, folder) || try_modules(kernel, pmu_path("%s/../../..", folder).text) ||
        try_root(kernel, folder) || try_root(kernel, pmu_path("%s/..", folder).text) ||
        try_root(kernel, ""))
        return;
    pmu_kernel_list(try_fetched, kernel);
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
                    "no kernel in %s: it holds no vmlinux, arch/x86/boot/bzImage, boot/vmlinuz-* "
                    "or usr/lib/modules/*/vmlinuz",
                    path);
}

static void prefer_fetched(void *image, const char *version)
{
    pmu_image_in_folder(pmu_cache_kernel(version).text, image);
}

static enum pmu_status locate_default(struct pmu_path *image, struct pmu_error *error)
{
    static const char advice[] = "run 'pmuemu kernels fetch', or give --kernel";

    image->text[0] = '\0';
    pmu_kernel_list(prefer_fetched, image);
    if (image->text[0])
        return PMU_OK;
    if (!pmu_image_of_host(image))
        return pmu_fail(error, PMU_ERR_INPUT, "there is no kernel yet: %s", advice);
    if (access(image->text, R_OK))
        return pmu_fail(error, PMU_ERR_INPUT, "you may not read the host's kernel, %s: %s",
                        image->text, advice);
    return PMU_OK;
}

static enum pmu_status locate(const char *name, struct pmu_path *path, struct pmu_error *error)
{
    if (!name)
        return locate_default(path, error);
    *path = pmu_path("%s", name);
    if (pmu_path_exists(name))
        return PMU_OK;
    if (!isdigit((unsigned char)name[0]) || strchr(name, '/'))
        return pmu_path_fail(error, "open the kernel", name);

    struct pmu_path fetched = pmu_cache_kernel(name);

    if (pmu_image_in_folder(fetched.text, path))
        return PMU_OK;
    return pmu_fail(error, PMU_ERR_INPUT, "kernel %s %s: run 'pmuemu kernels fetch %s'", name,
                    pmu_path_exists(fetched.text) ? "was fetched without its image"
                                                  : "is no file and has not been fetched",
                    name);
}

enum pmu_status pmu_kernel_find(const char *name, struct pmu_kernel *kernel,
                                struct pmu_error *error)
{
    struct pmu_path path, image;
    struct pmu_bytes bytes;
    enum pmu_status status;

    *kernel = (struct pmu_kernel){0};
    if ((status = locate(name, &path, error)) || (status = find_image(path.text, &image, error)) ||
        (status = pmu_bytes_map(image.text, &bytes, error)))
        return status;

    bool known = pmu_image_read_release(&bytes, kernel);

    pmu_bytes_unmap(&bytes);
    if (!known)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s is not a Linux kernel: give a bzImage, a vmlinux, a build tree or a "
                        "Debian package",
                        image.text);
    set_path(kernel->image, image.text);
    find_modules(kernel);
    /* Only the guest's modprobe needs the index, and it says so if there is none. */
    pmu_depmod(kernel, NULL);
    return PMU_OK;
}

void pmu_kernel_list(void (*visit)(void *context, const char *version), void *context)
{
    struct dirent **names;
    int count = scandir(pmu_cache_path("kernels").text, &names, NULL, versionsort);

    if (count < 0)
        return;
    for (int i = 0; i < count; free(names[i++])) {
        if (names[i]->d_name[0] != '.')
            visit(context, names[i]->d_name);
    }
    free(names);
}
