#include "base/tools.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>

/* They are beside Unicorn, which the tool and the library can both locate. */
bool pmu_tool_find_bundled(const char *name, struct pmu_path *path)
{
    struct pmu_path unicorn;
    Dl_info info;

    return dladdr(dlsym(RTLD_DEFAULT, "uc_open"), &info) &&
           realpath(info.dli_fname, unicorn.text) &&
           pmu_path_search_in(dirname(unicorn.text), name, path);
}

bool pmu_tool_find(const char *name, struct pmu_path *path)
{
    return pmu_path_search(name, path) ||
           pmu_path_search_in("/usr/bin:/usr/sbin:/sbin", name, path) ||
           pmu_tool_find_bundled(name, path);
}
