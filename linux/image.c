#include "linux/image.h"

#include <ctype.h>
#include <elf.h>
#include <string.h>
#include <sys/utsname.h>

/* From the setup header, in Linux's Documentation/arch/x86/boot.rst. */
enum { SETUP_MAGIC_AT = 0x202, SETUP_VERSION_POINTER_AT = 0x20e, SETUP_VERSION_BASE = 0x200 };

/* From Documentation/arch/arm64/booting.rst. */
enum { ARM64_MAGIC_AT = 0x38 };

/* The offset of the text that starts with the release, or 0. */
static size_t find_banner(const struct pmu_bytes *image)
{
    static const char banner[] = "Linux version ";
    const unsigned char *start = image->data, *end = start + image->size, *at = start;

    while ((at = memmem(at, end - at, banner, strlen(banner)))) {
        at += strlen(banner);
        if (at < end && isdigit(*at))
            return at - start;
    }
    return 0;
}

const struct pmu_linux_arch *pmu_image_identify(const struct pmu_bytes *image,
                                                struct pmu_kernel *kernel)
{
    const unsigned char *bytes = image->data;
    size_t at = 0, length = 0;
    bool arm64 = false;

    if (image->size < SETUP_VERSION_POINTER_AT + 2)
        return NULL;
    if (!memcmp(bytes + SETUP_MAGIC_AT, "HdrS", 4)) {
        at = SETUP_VERSION_BASE + bytes[SETUP_VERSION_POINTER_AT] +
             (bytes[SETUP_VERSION_POINTER_AT + 1] << 8);
    } else if (!memcmp(bytes, ELFMAG, SELFMAG)) {
        arm64 = ((const Elf64_Ehdr *)image->data)->e_machine == EM_AARCH64;
        at = find_banner(image);
    } else if (!memcmp(bytes + ARM64_MAGIC_AT, "ARM\x64", 4)) {
        arm64 = true;
        at = find_banner(image);
    }
    while (at && at < image->size && isgraph(bytes[at]) && length < sizeof kernel->release - 1)
        kernel->release[length++] = bytes[at++];
    kernel->release[length] = '\0';
    return length ? pmu_linux_arch(arm64 ? PMU_ARCH_ARM64 : PMU_ARCH_X86_64) : NULL;
}

/* A link that leads nowhere does not count. */
static bool match(const char *folder, const char *pattern, struct pmu_path *image)
{
    return pmu_path_match(folder, pattern, pmu_path_exists, image);
}

static bool find_installed(const char *root, const char *release, struct pmu_path *image)
{
    return match(root, pmu_path("boot/vmlinuz-%s", release).text, image) ||
           match(root, pmu_path("usr/lib/modules/%s/vmlinuz", release).text, image) ||
           match(root, pmu_path("lib/modules/%s/vmlinuz", release).text, image);
}

bool pmu_image_in_folder(const char *folder, struct pmu_path *image)
{
    /* A vmlinux comes before a bzImage because it needs no decompressing. */
    return match(folder, "arch/arm64/boot/Image", image) || match(folder, "vmlinux", image) ||
           match(folder, "arch/x86/boot/bzImage", image) || find_installed(folder, "*", image) ||
           match(folder, "boot/vmlinuz*", image);
}

bool pmu_image_of_host(struct pmu_path *image)
{
    struct utsname host;

    return (!uname(&host) && find_installed("", host.release, image)) ||
           find_installed("", "*", image);
}
