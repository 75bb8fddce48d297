/* The files in a task's folder of /proc. */
#include <inttypes.h>

#include "user/os/hermetic.h"
#include "user/os/memory.h"
#include "user/os/procfs.h"

enum { KIB = 1024, MAPS_NAME_COLUMN = 73, NS_PER_TICK = PMU_NS_PER_SECOND / PMU_OS_USER_HZ };

/* A zombie's is empty. */
static const struct pmu_space *space_of(const struct pmu_os_task *task)
{
    static const struct pmu_space none = {.page_size = 1};

    return task->machine ? &task->machine->mm->space : &none;
}

static const char *state_of(const struct pmu_os_task *task)
{
    return task->state == PMU_OS_DEAD                          ? "Z (zombie)"
           : task->group->stopped                              ? "T (stopped)"
           : task->state == PMU_OS_WAITING || task->call.polls ? "S (sleeping)"
                                                               : "R (running)";
}

static unsigned thread_count(const struct pmu_os_group *group)
{
    return group->task_count + (group->leader->state == PMU_OS_DEAD);
}

static void write_maps(const struct pmu_os_reading *reading, FILE *out)
{
    struct pmu_os *os = reading->os;
    const struct pmu_space *space = space_of(reading->task);

    for (const struct pmu_region *region = pmu_space_next(space, 0); region;
         region = pmu_space_next(space, region->end)) {
        bool has_file = pmu_region_has_file(region);
        char name[PATH_MAX];

        snprintf(name, sizeof name, "%s", pmu_os_region_name(os, reading->task->mm, region));
        pmu_os_to_guest(os, name);

        int width =
            fprintf(out, "%08" PRIx64 "-%08" PRIx64 " %c%c%c%c %08" PRIx64 " %s %" PRIu64 " ",
                    region->start, region->end, region->rights & PMU_PAGE_READ ? 'r' : '-',
                    region->rights & PMU_PAGE_WRITE ? 'w' : '-',
                    region->rights & PMU_PAGE_EXECUTE ? 'x' : '-', region->shared ? 's' : 'p',
                    has_file ? region->offset : 0, has_file ? "08:01" : "00:00",
                    has_file ? region->file : 0);

        fprintf(out, "%*s%s\n", *name && width < MAPS_NAME_COLUMN ? MAPS_NAME_COLUMN - width : 0,
                "", name);
    }
}

static void write_cpu_list(unsigned cpus, FILE *out)
{
    for (unsigned first, end; cpus; cpus &= ~0U << end) {
        first = __builtin_ctz(cpus);
        end = first + __builtin_ctz(~(cpus >> first));
        fprintf(out, end - first > 1 ? "%u-%u" : "%u", first, end - 1);
        fputc(cpus >> end ? ',' : '\n', out);
    }
}

static void write_status(const struct pmu_os_reading *reading, FILE *out)
{
    const struct pmu_os *os = reading->os;
    const struct pmu_os_task *task = reading->task;
    const struct pmu_space *space = space_of(task);

    fprintf(out, "Name:\t%s\nUmask:\t%04o\nState:\t%s\n", pmu_os_task_name(task),
            task->machine ? task->fs->umask : 0, state_of(task));
    fprintf(out, "Tgid:\t%d\nPid:\t%d\nPPid:\t%d\nTracerPid:\t0\n", task->group->pid, task->tid,
            pmu_os_parent_pid(task->group));
    fprintf(out, "Uid:\t%u\t%u\t%u\t%u\n", os->uid.real, os->uid.effective, os->uid.effective,
            os->uid.effective);
    fprintf(out, "Gid:\t%u\t%u\t%u\t%u\n", os->gid.real, os->gid.effective, os->gid.effective,
            os->gid.effective);
    fprintf(out, "VmSize:\t%8" PRIu64 " kB\nVmHWM:\t%8" PRIu64 " kB\nVmRSS:\t%8" PRIu64 " kB\n",
            pmu_space_size(space) / KIB, space->peak / KIB, space->resident / KIB);
    fprintf(out, "Threads:\t%u\nCpus_allowed:\t%x\nCpus_allowed_list:\t", thread_count(task->group),
            task->affinity);
    write_cpu_list(task->affinity, out);
    fprintf(out,
            "voluntary_ctxt_switches:\t%" PRIu64 "\nnonvoluntary_ctxt_switches:\t%" PRIu64 "\n",
            task->usage.waits, task->usage.preemptions);
}

static void write_stat(const struct pmu_os_reading *reading, FILE *out)
{
    enum { PROCESSOR_FIELD = 39, FIELDS = 52, WRITTEN_FIELDS = 28, PRIORITY = 20 };
    const struct pmu_os_task *task = reading->task;
    const struct pmu_os_group *group = task->group;
    const struct pmu_os_usage *usage = reading->of_thread ? &task->usage : &group->usage;
    const struct pmu_space *space = space_of(task);

    pmu_os_account(reading->os);
    fprintf(out, "%d (%s) %c %d %d %d 0 -1 0", task->tid, pmu_os_task_name(task), *state_of(task),
            pmu_os_parent_pid(group), group->pgid, group->sid);
    fprintf(out, " %" PRIu64 " %" PRIu64 " 0 0 %" PRIu64 " 0 %" PRIu64 " 0", usage->page_faults,
            group->children_usage.page_faults, usage->running_ns / NS_PER_TICK,
            group->children_usage.running_ns / NS_PER_TICK);
    fprintf(out, " %d %d %u 0 %" PRIu64, PRIORITY + task->settings.nice, task->settings.nice,
            thread_count(group), PMU_OS_UPTIME * PMU_OS_USER_HZ + group->start_ns / NS_PER_TICK);
    fprintf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " 0 0 %" PRIu64, pmu_space_size(space),
            space->resident / space->page_size, UINT64_MAX,
            task->machine ? task->mm->stack_end - 1 : 0);
    for (int field = WRITTEN_FIELDS + 1; field <= FIELDS; field++)
        fprintf(out, " %u", field == PROCESSOR_FIELD ? task->core : 0);
    fputc('\n', out);
}

static void write_statm(const struct pmu_os_reading *reading, FILE *out)
{
    const struct pmu_space *space = space_of(reading->task);

    fprintf(out, "%" PRIu64 " %" PRIu64 " 0 0 0 0 0\n", pmu_space_size(space) / space->page_size,
            space->resident / space->page_size);
}

static void write_cmdline(const struct pmu_os_reading *reading, FILE *out)
{
    const struct pmu_os_task *task = reading->task;

    if (task->machine)
        fwrite(task->mm->arguments.text, 1, task->mm->arguments.size, out);
}

static void write_environ(const struct pmu_os_reading *reading, FILE *out)
{
    const struct pmu_os_task *task = reading->task;

    if (task->machine && task->mm->environment.size)
        fwrite(task->mm->environment.text, 1, task->mm->environment.size, out);
}

static void write_auxv(const struct pmu_os_reading *reading, FILE *out)
{
    const struct pmu_task *machine = reading->task->machine;

    if (machine)
        fwrite(machine->mm->auxv, 1, machine->mm->auxv_size, out);
}

static void write_comm(const struct pmu_os_reading *reading, FILE *out)
{
    fprintf(out, "%s\n", pmu_os_task_name(reading->task));
}

static void list_descriptors(const struct pmu_os_reading *reading, FILE *out)
{
    const struct pmu_os_task *task = reading->task;

    for (int i = 0; task->machine && i < task->table->size; i++)
        if (task->table->entries[i].file)
            fprintf(out, "%d\n", i);
}

static void list_threads(const struct pmu_os_reading *reading, FILE *out)
{
    const struct pmu_os_group *group = reading->task->group;

    if (group->leader->state == PMU_OS_DEAD)
        fprintf(out, "%d\n", group->pid);
    for (const struct pmu_os_task *task = group->tasks; task; task = task->next)
        fprintf(out, "%d\n", task->tid);
}

const struct pmu_os_virtual_file pmu_os_task_folder[] = {
    {"/task/", NULL, list_threads},
    {"/auxv", NULL, write_auxv},
    {"/cgroup", "0::/\n", NULL},
    {"/cmdline", NULL, write_cmdline},
    {"/comm", NULL, write_comm},
    {"/cwd", "", NULL},
    {"/environ", NULL, write_environ},
    {"/exe", "", NULL},
    {"/fd/", NULL, list_descriptors},
    {"/maps", NULL, write_maps},
    {"/mountinfo", "1 0 8:1 / / rw - ext4 /dev/root rw\n", NULL},
    {"/mounts", "/dev/root / ext4 rw 0 0\n", NULL},
    {"/stat", NULL, write_stat},
    {"/statm", NULL, write_statm},
    {"/status", NULL, write_status},
    {0},
};
