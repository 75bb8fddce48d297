#include "linux/arch.h"

#include <elf.h>

#include <pmuemu/pc.h>

#include "base/error.h"
#include "linux/cache.h"

const struct pmu_linux_arch pmu_linux_archs[] = {
    {PMU_ARCH_X86_64, "amd64", "x86_64-linux-gnu", "zen4", "kernels",
     "console=ttyS0,115200 earlyprintk=serial", PMU_PC_FREE_MEMORY, EM_X86_64},
    {PMU_ARCH_ARM64, "arm64", "aarch64-linux-gnu", "cortex-a76", "arm64/kernels",
     "console=ttyAMA0 earlycon nokaslr", PMU_VIRT_FREE_MEMORY, EM_AARCH64},
    {0},
};

const struct pmu_linux_arch *pmu_linux_arch(enum pmu_arch arch)
{
    for (const struct pmu_linux_arch *each = pmu_linux_archs; each->name; each++) {
        if (each->arch == arch)
            return each;
    }
    return NULL;
}

enum pmu_status pmu_linux_arch_refuse(struct pmu_error *error)
{
    return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                    "Linux boots only on x86 and arm64 parts; 'pmuemu stat' runs programs on the "
                    "others");
}

struct pmu_path pmu_linux_arch_kernel(const struct pmu_linux_arch *arch, const char *version)
{
    return pmu_cache_path(pmu_path("%s/%s", arch->folder, version).text);
}

struct pmu_path pmu_linux_arch_tools(const struct pmu_linux_arch *arch)
{
    if (!pmu_linux_arch_is_foreign(arch))
        return (struct pmu_path){""};
    return pmu_cache_path(pmu_path("%s/tools", arch->name).text);
}

struct pmu_path pmu_linux_arch_fetch_command(const struct pmu_linux_arch *arch)
{
    if (!pmu_linux_arch_is_foreign(arch))
        return pmu_path("pmuemu kernels fetch");
    return pmu_path("pmuemu kernels fetch --arch %s", arch->name);
}
