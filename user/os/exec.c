/* The calls that start programs. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "user/os/program.h"

/* Linux's limits with an 8M stack: for one string, and for a list with its pointers. */
enum { MAX_STRING = 128 << 10, MAX_STRINGS = 2 << 20 };

/* Takes over the strings, and leaves them empty. */
static struct pmu_os_strings take(struct pmu_os_strings *strings)
{
    struct pmu_os_strings taken = *strings;

    *strings = (struct pmu_os_strings){0};
    return taken;
}

/* Leaves the task alone in its process, with a new pmu_os_mm and nothing of the old program's. */
static bool forget_old_program(struct pmu_os *os, struct pmu_os_strings *arguments,
                               struct pmu_os_strings *environment)
{
    struct pmu_os_task *task = os->task;
    struct pmu_os_mm *mm = pmu_os_allocate(os, sizeof *mm);

    if (!mm)
        return false;
    *mm = (struct pmu_os_mm){
        .users = 1, .arguments = take(arguments), .environment = take(environment)};
    pmu_os_end_other_threads(os);
    pmu_os_release_futexes(os, task);
    pmu_os_end_vfork(os, task);
    pmu_os_release_mm(task->mm);
    os->mm = task->mm = mm;
    if (task != os->group->leader)
        pmu_os_become_leader(os);
    if (!pmu_os_unshare(os, CLONE_FILES | CLONE_SIGHAND))
        return false;
    pmu_os_close_files(os, task->table, true);
    pmu_os_reset_handlers(os->group->handlers);
    pmu_os_delete_timers(os, os->group, true);
    pmu_os_retarget(os, os->group, UINT64_MAX);
    task->signals.stack = (struct pmu_os_signal_stack){0};
    task->settings.undumpable = task->settings.keeps_capabilities = false;
    os->group->has_execed = true;
    os->group->exit_signal = SIGCHLD;
    return true;
}

int pmu_os_exec(struct pmu_os *os, const struct pmu_os_request *request,
                struct pmu_os_strings *environment, struct pmu_error *error)
{
    struct pmu_os_program program;
    int result = pmu_os_open_program(request, &program, error);

    if (!result && program.main.abi != os->abi) {
        pmu_os_notice(os, "%s is for %s, which needs a run of its own; the program gets ENOEXEC",
                      request->name, program.main.abi->name);
        result = -ENOEXEC;
    }
    if (!result && forget_old_program(os, &program.arguments, environment))
        pmu_os_load(os, &program, request->name);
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

static int64_t sys_execveat(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_strings arguments = {0}, environment = {0};
    struct pmu_os_path path;
    char name[PATH_MAX];
    struct pmu_os_request request = {name,
                                     &path,
                                     &arguments,
                                     os->sysroot,
                                     os->task->fs->directory->host,
                                     os->files.view ? os : NULL};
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
        result = pmu_os_exec(os, &request, &environment, NULL);
    free(arguments.text);
    free(environment.text);
    return result ? result : PMU_OS_NO_RESULT;
}

PMU_OS_OLDER_FORM(execve, execveat, AT_FDCWD, arg[0], arg[1], arg[2])

const struct pmu_os_call pmu_os_exec_calls[] = {PMU_OS_CALL(execve), PMU_OS_CALL(execveat), {0}};
