/* Extended attributes, which hold ACLs too. Only the host's own files have any. */
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "user/os/os.h"

enum operation { GET, LIST, SET, REMOVE };

static int64_t operate(struct pmu_os *os, enum operation operation, const char *file,
                       const uint64_t *arg)
{
    const uint64_t *buffer = arg + (operation == LIST ? 1 : 2);
    size_t size = pmu_min(buffer[1], XATTR_SIZE_MAX);
    char name[XATTR_NAME_MAX + 1];
    int64_t result = operation == LIST ? 0 : pmu_os_get_string(os, arg[1], name, sizeof name);

    if (result < 0)
        return result == -ENAMETOOLONG ? -ERANGE : result;
    if (operation == REMOVE)
        return pmu_host_result(removexattr(file, name));
    if (operation == SET)
        return size < buffer[1] ? -E2BIG
               : pmu_os_get(os, buffer[0], os->buffer, size)
                   ? -EFAULT
                   : pmu_host_result(setxattr(file, name, os->buffer, size, (int)arg[4]));
    result = pmu_host_result(operation == GET ? getxattr(file, name, os->buffer, size)
                                              : listxattr(file, (char *)os->buffer, size));
    return result > 0 && size && pmu_os_put(os, buffer[0], os->buffer, result) ? -EFAULT : result;
}

/* A call is named after its operation, with "l" before it for a link or "f" for a descriptor. */
static int64_t attribute_call(struct pmu_os *os, const uint64_t *arg)
{
    const char *name = os->task->call_name;
    bool by_descriptor = *name == 'f', of_link = *name == 'l' && name[1] != 'i';
    char letter = name[by_descriptor || of_link];
    struct pmu_os_path path;
    int64_t result = by_descriptor ? pmu_os_get_path(os, (int)arg[0], 0, AT_EMPTY_PATH, &path)
                                   : pmu_os_get_path(os, AT_FDCWD, arg[0], 0, &path);

    if (result)
        return result;
    if (os->files.view || path.virtual || (path.file && path.file->kind != PMU_OS_FILE_HOST))
        return -EOPNOTSUPP;

    /* These calls have no *at() forms, and closing a descriptor of this kind drops no lock. */
    int host = openat(path.directory, path.name,
                      O_PATH | O_CLOEXEC | (of_link && !path.link ? O_NOFOLLOW : 0));
    if (host < 0)
        return -errno;
    result = operate(os,
                     letter == 'g'   ? GET
                     : letter == 'l' ? LIST
                     : letter == 's' ? SET
                                     : REMOVE,
                     pmu_path_of_descriptor(host).text, arg);
    close(host);
    return result;
}

const struct pmu_os_call pmu_os_attribute_calls[] = {
    {"getxattr", attribute_call, 0},
    {"lgetxattr", attribute_call, 0},
    {"fgetxattr", attribute_call, 0},
    {"listxattr", attribute_call, 0},
    {"llistxattr", attribute_call, 0},
    {"flistxattr", attribute_call, 0},
    {"setxattr", attribute_call, 0},
    {"lsetxattr", attribute_call, 0},
    {"fsetxattr", attribute_call, 0},
    {"removexattr", attribute_call, 0},
    {"lremovexattr", attribute_call, 0},
    {"fremovexattr", attribute_call, 0},
    {0},
};
