/* The calls that start and end programs. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "user/os/hermetic.h"
#include "user/os/memory.h"
#include "user/os/program.h"

/* Linux's limits with an 8M stack: for one string, and for a list with its pointers. */
enum { MAX_STRING = 128 << 10, MAX_STRINGS = 2 << 20 };

static void swap(struct pmu_os_strings *a, struct pmu_os_strings *b)
{
    struct pmu_os_strings held = *a;

    *a = *b;
    *b = held;
}

int pmu_os_exec(struct pmu_os *os, const struct pmu_os_request *request,
                struct pmu_os_strings *environment, struct pmu_error *error)
{
    struct pmu_os_program program;
    int result = pmu_os_open_program(request, &program, error);

    if (!result && program.main.abi != os->abi) {
        pmu_error_set(error, "%s: made for another architecture", request->name);
        result = -ENOEXEC;
    }
    if (!result) {
        if (environment)
            swap(&os->environment, environment);
        pmu_os_forget_vm_flags(os);
        os->settings.undumpable = os->settings.keeps_capabilities = false;
        pmu_os_load(os, &program, request->name);
        swap(&os->arguments, &program.arguments);
    }
    pmu_os_close_program(&program);
    return result;
}

static int get_strings(struct pmu_os *os, uint64_t list, struct pmu_os_strings *strings)
{
    unsigned word = os->abi->word;

    for (uint64_t va; list; list += word) {
        if (pmu_os_get_numbers(os, list, word, &va, 1))
            return -EFAULT;
        if (!va)
            break;

        int64_t length = pmu_os_get_string(os, va, (char *)os->buffer, MAX_STRING);
        if (length == -EFAULT)
            return -EFAULT;
        if (length < 0 || strings->size + strings->count * word > MAX_STRINGS)
            return -E2BIG;
        if (!pmu_os_strings_add(strings, (char *)os->buffer))
            return -ENOMEM;
    }
    return 0;
}

/* The loader reads only the host's files, so it is given a file of the layer's by descriptor. */
static int exec_in_layer(struct pmu_os *os, const struct pmu_os_request *request,
                         struct pmu_os_path *path, struct pmu_os_strings *environment)
{
    struct pmu_node *node;
    struct pmu_path name;
    struct stat status;
    int result = pmu_os_layer_status(os, path, true, &status);

    if (result || !S_ISREG(status.st_mode) || !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return result ? result : -EACCES;
    if ((result = pmu_os_layer_find(os, path, true, &node)) ||
        (result = pmu_view_open(os->files.view, node, O_RDONLY)))
        return result;
    snprintf(path->name, sizeof path->name, "/proc/self/fd/%d", pmu_node_descriptor(node));
    result = pmu_os_exec(os, request, environment, NULL);
    pmu_view_close(node);

    char *program =
        !result && !pmu_path_exists(os->process->program) && pmu_node_path(node, &name) > 0
            ? strdup(name.text)
            : NULL;
    if (program) {
        free(os->process->program);
        os->process->program = program;
    }
    return result;
}

static int64_t sys_execveat(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_strings arguments = {0}, environment = {0};
    struct pmu_os_path path;
    char name[PATH_MAX];
    struct pmu_os_request request = {name, &path, &arguments, os->sysroot, os->files.directory};
    int result = pmu_os_get_path(os, (int)arg[0], arg[1], (int)arg[4], &path);

    if (!result && !pmu_os_get_string(os, arg[1], name, sizeof name))
        snprintf(name, sizeof name, "/dev/fd/%d", (int)arg[0]);
    if (!result && path.virtual)
        result = -EACCES;
    if (!result && arg[4] & AT_SYMLINK_NOFOLLOW && *name && pmu_os_is_link(os, (int)arg[0], arg[1]))
        result = -ELOOP;
    if (!result)
        result = get_strings(os, arg[2], &arguments);
    if (!result)
        result = get_strings(os, arg[3], &environment);
    if (!result && !arguments.count && !pmu_os_strings_add(&arguments, ""))
        result = -ENOMEM;
    if (!result)
        result = path.from ? exec_in_layer(os, &request, &path, &environment)
                           : pmu_os_exec(os, &request, &environment, NULL);
    free(arguments.text);
    free(environment.text);
    return result ? result : PMU_OS_NO_RESULT;
}

PMU_OS_OLDER_FORM(execve, execveat, AT_FDCWD, arg[0], arg[1], arg[2])

static int64_t sys_exit(struct pmu_os *os, const uint64_t *arg)
{
    PMU_OS_APPLY(os, PMU_JOURNAL_EXIT, NULL, 0, (uint8_t)arg[0]);
    return PMU_OS_NO_RESULT;
}

/* Ends the run. Given an error, the program might go on and pass off part of its work as all. */
static int64_t refuse_task(struct pmu_os *os, uint64_t flags)
{
    pmu_process_fail(os->process, PMU_ERR_UNSUPPORTED,
                     "%s tried to %s (system call %s) at %s, but only one thread of one process "
                     "can run here; use 'pmuemu linux' for more",
                     os->name, flags & CLONE_THREAD ? "start a thread" : "fork", os->call_name,
                     pmu_process_place(os->process).text);
    return PMU_OS_NO_RESULT;
}

PMU_OS_DEFINE(fork, refuse_task(os, 0))
PMU_OS_DEFINE(clone, refuse_task(os, arg[0]))

static int64_t sys_clone3(struct pmu_os *os, const uint64_t *arg)
{
    uint64_t flags;

    return pmu_os_get_numbers(os, arg[0], sizeof flags, &flags, 1) ? -EFAULT
                                                                   : refuse_task(os, flags);
}

const struct pmu_os_call pmu_os_exec_calls[] = {
    PMU_OS_CALL(execve),         PMU_OS_CALL(execveat),     PMU_OS_CALL(exit),
    {"exit_group", sys_exit, 0}, PMU_OS_CALL(fork),         {"vfork", sys_fork, 0},
    PMU_OS_CALL(clone),          PMU_OS_CALL(clone3),       {"wait4", NULL, -ECHILD},
    {"waitpid", NULL, -ECHILD},  {"waitid", NULL, -ECHILD}, {0},
};
