#include <pmuemu/kernel.h>

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/bits.h"
#include "base/error.h"
#include "machine/linux/cache.h"
#include "machine/linux/deb.h"

/* From the setup header, in Linux's Documentation/arch/x86/boot.rst. */
enum { SETUP_MAGIC_AT = 0x202, SETUP_VERSION_POINTER_AT = 0x20e, SETUP_VERSION_BASE = 0x200 };

static void set_path(char field[PMU_KERNEL_PATH_MAX], const char *path)
{
    if (!realpath(path, field))
        field[0] = '\0';
}

/* The offset of the text that starts with the release, or 0. */
static size_t find_release(const struct pmu_bytes *image)
{
    static const char banner[] = "Linux version ";
    const unsigned char *start = image->data, *end = start + image->size, *at = start;

    if (image->size < SETUP_VERSION_POINTER_AT + 2)
        return 0;
    if (!memcmp(start + SETUP_MAGIC_AT, "HdrS", 4))
        return SETUP_VERSION_BASE + start[SETUP_VERSION_POINTER_AT] +
               (start[SETUP_VERSION_POINTER_AT + 1] << 8);
    if (memcmp(start, ELFMAG, SELFMAG) != 0)
        return 0;
    while ((at = memmem(at, end - at, banner, strlen(banner)))) {
        at += strlen(banner);
        if (at < end && isdigit(*at))
            return at - start;
    }
    return 0;
}

static bool read_release(const struct pmu_bytes *image, struct pmu_kernel *kernel)
{
    const unsigned char *bytes = image->data;
    size_t at = find_release(image), length = 0;

    while (at && at < image->size && isgraph(bytes[at]) && length < sizeof kernel->release - 1)
        kernel->release[length++] = bytes[at++];
    kernel->release[length] = '\0';
    return length;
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
    try_root(context, pmu_path("%s/%s", pmu_cache_path("kernels").text, version).text);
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

static enum pmu_status find_in_folder(const char *folder, struct pmu_path *image,
                                      struct pmu_error *error)
{
    /* A vmlinux comes first because it needs no decompressing. */
    static const struct {
        const char *folder, *pattern;
    } places[] = {{".", "vmlinux"}, {"arch/x86/boot", "bzImage"}, {"boot", "vmlinuz*"}};

    for (size_t i = 0; i < PMU_COUNT(places); i++) {
        if (pmu_path_match(pmu_path("%s/%s", folder, places[i].folder).text, places[i].pattern,
                           image))
            return PMU_OK;
    }
    return pmu_fail(error, PMU_ERR_INPUT,
                    "it holds no vmlinux, arch/x86/boot/bzImage or boot/vmlinuz-*");
}

static bool is_package(const char *path)
{
    struct pmu_bytes file = {0};
    bool package = !pmu_bytes_map(path, &file, NULL) && pmu_deb_recognise(&file);

    pmu_bytes_unmap(&file);
    return package;
}

static enum pmu_status find_image(const char *path, struct pmu_path *image, struct pmu_error *error)
{
    struct pmu_path folder = *image = pmu_path("%s", path);
    enum pmu_status status;
    struct stat info;

    if (is_package(path) && (status = pmu_deb_open(path, &folder, error)))
        return status;
    if (stat(folder.text, &info) || !S_ISDIR(info.st_mode))
        return PMU_OK;
    if ((status = find_in_folder(folder.text, image, error)))
        pmu_error_prefix(error, "no kernel in %s", path);
    return status;
}

static enum pmu_status locate(const char *name, struct pmu_path *path, struct pmu_error *error)
{
    struct pmu_path fetched = pmu_cache_path("kernels");

    if (!name) {
        if (pmu_path_match(fetched.text, "*", path))
            return PMU_OK;
        return pmu_fail(error, PMU_ERR_INPUT,
                        "there is no kernel yet: run 'pmuemu kernels fetch', or give --kernel");
    }
    *path = pmu_path("%s", name);
    if (pmu_path_exists(name))
        return PMU_OK;
    if (!isdigit((unsigned char)name[0]) || strchr(name, '/'))
        return pmu_path_fail(error, "open the kernel", name);
    *path = pmu_path("%s/%s", fetched.text, name);
    if (pmu_path_exists(path->text))
        return PMU_OK;
    return pmu_fail(error, PMU_ERR_INPUT,
                    "kernel %s is no file and has not been fetched: run 'pmuemu kernels fetch %s'",
                    name, name);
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

    bool known = read_release(&bytes, kernel);

    pmu_bytes_unmap(&bytes);
    if (!known)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s is not a Linux kernel: give a bzImage, a vmlinux, a build tree or a "
                        "Debian package",
                        image.text);
    set_path(kernel->image, image.text);
    find_modules(kernel);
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
