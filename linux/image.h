/* Where a kernel's image lies, and which release it is. */
#ifndef LINUX_IMAGE_H
#define LINUX_IMAGE_H

#include <pmuemu/kernel.h>

#include "linux/arch.h"

/* In a build tree, or in a root with a kernel's packages. */
bool pmu_image_in_folder(const char *folder, struct pmu_path *image);
/* The kernel that the host runs, or else the newest that it has installed. */
bool pmu_image_of_host(struct pmu_path *image);

/* Sets the kernel's release, and gives its architecture. Null if this is no kernel's image. */
const struct pmu_linux_arch *pmu_image_identify(const struct pmu_bytes *image,
                                                struct pmu_kernel *kernel);

#endif
