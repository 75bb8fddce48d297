/* The part of /proc and /sys that programs read. It describes the model, and never the host. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/os/procfs.h"

enum { KIB = 1024 };

static void write_meminfo(const struct pmu_os_reading *reading, FILE *out)
{
    struct pmu_os *os = reading->os;
    uint64_t total = os->process->pool.frames.limit / KIB,
             unused = total - os->process->pool.frames.used / KIB;

    fprintf(out,
            "MemTotal:       %8" PRIu64 " kB\nMemFree:        %8" PRIu64 " kB\n"
            "MemAvailable:   %8" PRIu64 " kB\nBuffers:               0 kB\n"
            "Cached:                0 kB\nSwapTotal:             0 kB\n"
            "SwapFree:              0 kB\nHugepagesize:   %8" PRIu64 " kB\n",
            total, unused, unused, os->process->huge_page / KIB);
}

static void write_cpuinfo(const struct pmu_os_reading *reading, FILE *out)
{
    struct pmu_os *os = reading->os;
    const struct pmu_profile *profile = os->process->parameters.model.profile;

    for (unsigned i = 0, cores = os->process->machine.cores; i < cores; i++)
        fprintf(out,
                "processor\t: %u\nmodel name\t: %s\ncpu MHz\t\t: %" PRIu64 ".000\n"
                "physical id\t: 0\nsiblings\t: %u\ncore id\t\t: %u\ncpu cores\t: %u\n\n",
                i, pmu_profile_name(profile), pmu_profile_base_hz(profile) / 1000000, cores, i,
                cores);
}

static void write_uptime(const struct pmu_os_reading *reading, FILE *out)
{
    struct pmu_os *os = reading->os;
    uint64_t hundredths = pmu_os_now(os) / (PMU_NS_PER_SECOND / 100);

    fprintf(out, "%" PRIu64 ".%02" PRIu64 " %d.00\n", PMU_OS_UPTIME + hundredths / 100,
            hundredths % 100, PMU_OS_UPTIME);
}

static void write_totals(const struct pmu_os_reading *reading, FILE *out)
{
    struct pmu_os *os = reading->os;

    pmu_os_record_varying(os, PMU_VARYING_DATE);
    fputs("cpu  0 0 0 0 0 0 0 0 0 0\n", out);
    for (unsigned i = 0; i < os->process->machine.cores; i++)
        fprintf(out, "cpu%u 0 0 0 0 0 0 0 0 0 0\n", i);
    fprintf(out, "btime %ld\n", os->date.tv_sec - PMU_OS_UPTIME);
}

static void write_hostname(const struct pmu_os_reading *reading, FILE *out)
{
    fprintf(out, "%s\n", reading->os->hostname);
}

static void write_uuid(const struct pmu_os_reading *reading, FILE *out)
{
    struct pmu_os *os = reading->os;
    uint16_t part[8];

    pmu_os_random(os, part, sizeof part);
    fprintf(out, "%04x%04x-%04x-4%03x-8%03x-%04x%04x%04x\n", part[0], part[1], part[2],
            part[3] >> 4, part[4] >> 4, part[5], part[6], part[7]);
}

static void write_cores(const struct pmu_os_reading *reading, FILE *out)
{
    unsigned last = reading->os->process->machine.cores - 1;

    fprintf(out, last ? "0-%u\n" : "0\n", last);
}

static void list_processes(const struct pmu_os_reading *reading, FILE *out)
{
    fputs("self\n", out);
    for (const struct pmu_os_group *group = NULL; (group = pmu_os_next_group(reading->os, group));)
        fprintf(out, "%d\n", group->pid);
}

/* clang-format off */
#define CORE(n) {"/sys/devices/system/cpu/cpu" #n "/online", "1\n", NULL}
/* clang-format on */

static const struct pmu_os_virtual_file files[] = {
    {"/proc/", NULL, list_processes},
    {"/proc/cpuinfo", NULL, write_cpuinfo},
    {"/proc/filesystems", "nodev\tproc\nnodev\tsysfs\n\text4\n", NULL},
    {"/proc/loadavg", "0.00 0.00 0.00 1/1 1000\n", NULL},
    {"/proc/meminfo", NULL, write_meminfo},
    {"/proc/stat", NULL, write_totals},
    {"/proc/sys/kernel/hostname", NULL, write_hostname},
    {"/proc/sys/kernel/ngroups_max", "65536\n", NULL},
    {"/proc/sys/kernel/osrelease", PMU_OS_RELEASE "\n", NULL},
    {"/proc/sys/kernel/pid_max", "4194304\n", NULL},
    {"/proc/sys/kernel/random/uuid", NULL, write_uuid},
    {"/proc/sys/vm/overcommit_memory", "0\n", NULL},
    {"/proc/uptime", NULL, write_uptime},
    {"/proc/version", "Linux version " PMU_OS_RELEASE " (pmuemu)\n", NULL},
    {"/sys/devices/system/cpu/online", NULL, write_cores},
    {"/sys/devices/system/cpu/possible", NULL, write_cores},
    {"/sys/devices/system/cpu/present", NULL, write_cores},
    /* They come last, so that a listing can stop at the first core that the machine lacks. */
    CORE(0),
    CORE(1),
    CORE(2),
    CORE(3),
    CORE(4),
    CORE(5),
    CORE(6),
    CORE(7),
    {0},
};

/* Reads "/NUMBER" at the start of a path. Returns what follows, or null. */
static const char *take_id(const char *path, int *id)
{
    char *end;
    long number = path && *path && path[1] > '0' && path[1] <= '9' ? strtol(path + 1, &end, 10) : 0;

    *id = (int)number;
    return number && number == *id ? pmu_path_below(end, "") : NULL;
}

struct pmu_os_task *pmu_os_proc_task(struct pmu_os *os, const char *path, const char **rest)
{
    const char *below;
    int pid, tid;

    *rest = "";
    if (strcmp(path, "/proc/self") == 0)
        return os->group->leader;
    if (strcmp(path, "/proc/thread-self") == 0)
        return os->task;
    if (!(*rest = take_id(pmu_path_below(path, "/proc"), &pid)))
        return NULL;

    struct pmu_os_task *task = pmu_os_find_task(os, pid);
    if (!task || !(below = take_id(pmu_path_below(*rest, "/task"), &tid)))
        return task;

    struct pmu_os_task *thread = pmu_os_find_task(os, tid);
    *rest = below;
    return thread && thread->group == task->group ? thread : NULL;
}

/* A path, as the rows of one table spell it. */
struct place {
    struct pmu_os_reading reading;
    const struct pmu_os_virtual_file *rows, *end;
    const char *path;
};

static struct place locate(struct pmu_os *os, const char *path)
{
    struct place place = {.reading.os = os, .rows = pmu_os_task_folder};

    place.reading.task = pmu_os_proc_task(os, path, &place.path);
    if (place.reading.task) {
        place.reading.of_thread = strstr(path, "/task/");
        place.rows += place.reading.of_thread;
    } else {
        place.path = path;
        place.rows = files;
        place.end = files + PMU_COUNT(files) - 1 - (PMU_MAX_CORES - os->process->machine.cores);
    }
    return place;
}

/* The first file that is at the path or below it. */
static const struct pmu_os_virtual_file *find(const struct place *place,
                                              const struct pmu_os_virtual_file *from)
{
    for (; from->path && from != place->end; from++)
        if (pmu_path_below(from->path, place->path))
            return from;
    return NULL;
}

static bool is_name(const struct place *place)
{
    return place->reading.task && strcmp(place->path, "/comm") == 0;
}

mode_t pmu_os_virtual_mode(struct pmu_os *os, const char *path)
{
    struct place place = locate(os, path);
    const struct pmu_os_virtual_file *file = find(&place, place.rows);

    if (!file)
        return 0;
    return file->path[strlen(place.path)] ? S_IFDIR | 0555
                                          : S_IFREG | (is_name(&place) ? 0644 : 0444);
}

static void write_listing(const struct place *place, FILE *out)
{
    const char *last = "";

    fputs(".\n..\n", out);
    for (const struct pmu_os_virtual_file *file = place->rows; (file = find(place, file)); file++) {
        const char *name = file->path + strlen(place->path) + 1;
        size_t length = strcspn(name, "/");

        if (!length)
            file->write(&place->reading, out);
        else if (strncmp(name, last, length + 1) != 0)
            fprintf(out, "%.*s\n", (int)length, name);
        last = name;
    }
}

static bool fill(struct pmu_os *os, const char *path, int host)
{
    struct place place = locate(os, path);
    const struct pmu_os_virtual_file *file = find(&place, place.rows);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return false;
    if (S_ISDIR(pmu_os_virtual_mode(os, path)))
        write_listing(&place, out);
    else if (file->write)
        file->write(&place.reading, out);
    else
        fputs(file->text, out);

    bool done = !fclose(out) && pwrite(host, text, size, 0) == (ssize_t)size;
    free(text);
    return done;
}

/* A task's name is the one file that can be written. */
int64_t pmu_os_write_virtual(struct pmu_os *os, const struct pmu_os_file *file, size_t size)
{
    const struct pmu_os_task *task = locate(os, file->virtual_path).reading.task;

    if (!task || !task->machine || task->group != os->group)
        return task && task->machine ? -EINVAL : -ESRCH;
    os->buffer[pmu_min(size, PMU_OS_NAME_SIZE)] = '\0';
    pmu_os_rename_task(os, task, (const char *)os->buffer);
    return (int64_t)size;
}

int pmu_os_open_virtual(struct pmu_os *os, const char *path, int flags)
{
    mode_t mode = pmu_os_virtual_mode(os, path);

    if (!mode)
        return -ENOENT;
    if ((flags & O_ACCMODE) != O_RDONLY && !(mode & S_IWUSR))
        return -EACCES;
    if (flags & O_DIRECTORY && !S_ISDIR(mode))
        return -ENOTDIR;

    int descriptor =
        pmu_os_install(os, memfd_create("proc", MFD_CLOEXEC), PMU_OS_FILE_VIRTUAL, flags);
    if (descriptor < 0)
        return descriptor;

    struct pmu_os_file *file = pmu_os_file(os, descriptor);
    file->virtual_path = strdup(path);
    if (!file->virtual_path || !fill(os, path, file->host))
        pmu_os_fail_memory(os);
    return descriptor;
}

/* "stat" is left out, because writing it brings the scheduler's accounts up to date. */
int pmu_os_open_proc(void *context, const char *path)
{
    int pid;
    const char *rest = take_id(pmu_path_below(path, "/proc"), &pid);

    if (!rest || pid != PMU_PROCESS_PID || !S_ISREG(pmu_os_virtual_mode(context, path)) ||
        strcmp(strrchr(path, '/'), "/stat") == 0) {
        errno = ENOENT;
        return -1;
    }

    int host = memfd_create("proc", MFD_CLOEXEC);
    if (host < 0 || fill(context, path, host))
        return host;
    close(host);
    return -1;
}
