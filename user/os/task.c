/* Makes, finds and frees tasks, groups, and the objects that they share. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "user/os/memory.h"

struct pmu_os_task *pmu_os_find_task(struct pmu_os *os, int tid)
{
    struct pmu_os_task *task = os->task;

    if (tid)
        HASH_FIND_INT(os->tasks, &tid, task);
    return task;
}

struct pmu_os_task *pmu_os_find_live_task(struct pmu_os *os, int tid)
{
    struct pmu_os_task *task = pmu_os_find_task(os, tid);

    return task && task->state != PMU_OS_DEAD ? task : NULL;
}

struct pmu_os_group *pmu_os_find_group(struct pmu_os *os, int pid)
{
    struct pmu_os_task *task = pmu_os_find_task(os, pid);

    return task ? task->group : NULL;
}

struct pmu_os_group *pmu_os_next_group(struct pmu_os *os, const struct pmu_os_group *after)
{
    struct pmu_os_task *task = after ? after->leader->hh.next : os->tasks;

    while (task && task != task->group->leader)
        task = task->hh.next;
    return task ? task->group : NULL;
}

const char *pmu_os_task_name(const struct pmu_os_task *task)
{
    return task->machine ? task->machine->info.name : task->group->name;
}

int pmu_os_parent_pid(const struct pmu_os_group *group)
{
    enum { INIT = 1 };

    return group->parent                   ? group->parent->pid
           : group->pid == PMU_PROCESS_PID ? PMU_OS_PARENT_PID
                                           : INIT;
}

struct pmu_os_task *pmu_os_add_task(struct pmu_os *os, int tid, struct pmu_os_group *group)
{
    struct pmu_os_group *own = group ? NULL : calloc(1, sizeof *own);
    struct pmu_os_task *task = group || own ? calloc(1, sizeof *task) : NULL;

    if (task) {
        task->tid = tid;
        HASH_ADD_INT(os->tasks, tid, task);
    }
    if (!task || !task->hh.tbl) {
        free(task);
        free(own);
        pmu_os_fail_memory(os);
        return NULL;
    }
    if (own) {
        *own = (struct pmu_os_group){.pid = tid, .pgid = tid, .sid = tid, .leader = task};
        group = own;
        os->live_groups++;
    }
    task->group = group;
    task->machine = pmu_process_find_task(os->process, tid);
    task->state = PMU_OS_WAITING;
    DL_APPEND(group->tasks, task);
    group->task_count++;
    os->live_tasks++;
    os->last_tid = tid;
    return task;
}

static void free_task(struct pmu_os *os, struct pmu_os_task *task)
{
    HASH_DEL(os->tasks, task);
    free(task);
}

void pmu_os_become_leader(struct pmu_os *os)
{
    struct pmu_os_task *task = os->task;

    free_task(os, os->group->leader);
    os->group->leader = task;
    HASH_DEL(os->tasks, task);
    task->tid = os->group->pid;
    HASH_ADD_INT(os->tasks, tid, task);
    if (!task->hh.tbl)
        pmu_os_fail_memory(os);
}

static void release_handlers(struct pmu_os_handlers *handlers)
{
    if (handlers && !--handlers->users)
        free(handlers);
}

void pmu_os_remove_task(struct pmu_os *os, struct pmu_os_task *task)
{
    struct pmu_os_group *group = task->group;

    pmu_os_unschedule(os, task);
    pmu_os_end_call(os, task);
    pmu_os_end_vfork(os, task);
    if (task->vfork_child)
        task->vfork_child->vfork_parent = NULL;
    pmu_os_drop_signals(&task->signals.pending, UINT64_MAX);
    pmu_os_release_table(os, task->table);
    pmu_os_release_fs(task->fs);
    pmu_os_release_mm(task->mm);
    task->machine = NULL;
    DL_DELETE(group->tasks, task);
    group->task_count--;
    os->live_tasks--;
    if (task != group->leader)
        free_task(os, task);
    if (group->tasks)
        return;
    os->live_groups--;
    pmu_os_delete_timers(os, group, false);
    pmu_os_drop_signals(&group->pending, UINT64_MAX);
    release_handlers(group->handlers);
}

void pmu_os_remove_group(struct pmu_os *os, struct pmu_os_group *group)
{
    if (group->parent)
        DL_DELETE(group->parent->children, group);
    free_task(os, group->leader);
    free(group);
}

void pmu_os_remove_all(struct pmu_os *os)
{
    struct pmu_os_task *task, *next;

    HASH_ITER (hh, os->tasks, task, next)
        if (task->state != PMU_OS_DEAD)
            pmu_os_remove_task(os, task);
    /* Only leaders are left. Clearing the table leaves them linked. */
    task = os->tasks;
    HASH_CLEAR(hh, os->tasks);
    for (; task; task = next) {
        next = task->hh.next;
        free(task->group);
        free(task);
    }
}

static bool copy_strings(struct pmu_os_strings *strings)
{
    const char *text = strings->text;

    strings->text = malloc(strings->size + 1);
    if (strings->text && strings->size)
        memcpy(strings->text, text, strings->size);
    return strings->text;
}

/* As on Linux, a child inherits no locks on memory. */
struct pmu_os_mm *pmu_os_copy_mm(struct pmu_os *os, const struct pmu_os_mm *mm)
{
    struct pmu_os_mm *copy = pmu_os_allocate(os, sizeof *copy);

    if (!copy)
        return NULL;
    *copy = *mm;
    copy->users = 1;
    copy->vm_flags = NULL;
    copy->future_vm_flags = 0;

    bool done = copy_strings(&copy->arguments);
    done &= copy_strings(&copy->environment);
    for (const struct pmu_region *range = pmu_tree_next(mm->vm_flags, 0); done && range;
         range = pmu_tree_next(mm->vm_flags, range->end)) {
        struct pmu_region kept = *range;

        kept.rights &= ~PMU_OS_LOCKS;
        done = !kept.rights || pmu_tree_insert(&copy->vm_flags, &kept);
    }
    if (done)
        return copy;
    pmu_os_release_mm(copy);
    pmu_os_fail_memory(os);
    return NULL;
}

void pmu_os_release_mm(struct pmu_os_mm *mm)
{
    if (!mm || --mm->users)
        return;
    for (const struct pmu_region *range; (range = pmu_tree_next(mm->vm_flags, 0));)
        pmu_tree_erase(&mm->vm_flags, range->start);
    free(mm->arguments.text);
    free(mm->environment.text);
    free(mm);
}

bool pmu_os_unshare(struct pmu_os *os, uint64_t flags)
{
    struct pmu_os_task *task = os->task;
    struct pmu_os_group *group = os->group;

    if (flags & CLONE_FILES && task->table->users > 1) {
        struct pmu_os_table *table = pmu_os_copy_table(os, task->table);

        if (!table)
            return false;
        task->table->users--;
        task->table = table;
    }
    if (flags & CLONE_FS && task->fs->users > 1) {
        struct pmu_os_fs *fs = pmu_os_copy_fs(os, task->fs);

        if (!fs)
            return false;
        task->fs->users--;
        task->fs = fs;
    }
    if (flags & CLONE_SIGHAND && group->handlers->users > 1) {
        struct pmu_os_handlers *handlers = pmu_os_copy_handlers(os, group->handlers);

        if (!handlers)
            return false;
        group->handlers->users--;
        group->handlers = handlers;
    }
    return true;
}
