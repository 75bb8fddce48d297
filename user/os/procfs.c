/* The part of /proc and /sys that programs read. It describes the model, and never the host. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/os/hermetic.h"
#include "user/os/memory.h"

enum { KIB = 1024, MAPS_NAME_COLUMN = 73 };

static void write_maps(struct pmu_os *os, FILE *out)
{
    for (const struct pmu_region *region = pmu_space_next(os->space, 0); region;
         region = pmu_space_next(os->space, region->end)) {
        char name[PATH_MAX];

        snprintf(name, sizeof name, "%s", pmu_os_region_name(os, region));
        pmu_os_to_guest(os, name);

        int width =
            fprintf(out, "%08" PRIx64 "-%08" PRIx64 " %c%c%c%c %08" PRIx64 " %s %" PRIu64 " ",
                    region->start, region->end, region->rights & PMU_PAGE_READ ? 'r' : '-',
                    region->rights & PMU_PAGE_WRITE ? 'w' : '-',
                    region->rights & PMU_PAGE_EXECUTE ? 'x' : '-', region->shared ? 's' : 'p',
                    region->offset, region->file ? "08:01" : "00:00", region->file);

        fprintf(out, "%*s%s\n", *name && width < MAPS_NAME_COLUMN ? MAPS_NAME_COLUMN - width : 0,
                "", name);
    }
}

static void write_status(struct pmu_os *os, FILE *out)
{
    uint64_t size = pmu_space_size(os->space) / KIB, resident = os->space->frames.used / KIB;

    fprintf(out, "Name:\t%s\nUmask:\t%04o\nState:\tR (running)\n", os->name, os->files.umask);
    fprintf(out, "Tgid:\t%d\nPid:\t%d\nPPid:\t%d\nTracerPid:\t0\n", PMU_PROCESS_PID,
            PMU_PROCESS_PID, PMU_OS_PARENT_PID);
    fprintf(out, "Uid:\t%u\t%u\t%u\t%u\n", os->user.real, os->user.effective, os->user.effective,
            os->user.effective);
    fprintf(out, "Gid:\t%u\t%u\t%u\t%u\n", os->group.real, os->group.effective, os->group.effective,
            os->group.effective);
    fprintf(out, "VmSize:\t%8" PRIu64 " kB\nVmHWM:\t%8" PRIu64 " kB\nVmRSS:\t%8" PRIu64 " kB\n",
            size, os->space->frames.peak / KIB, resident);
    fprintf(out, "Threads:\t1\nCpus_allowed:\t1\nCpus_allowed_list:\t0\n");
}

static void write_stat(struct pmu_os *os, FILE *out)
{
    enum { UNUSED_FIELDS = 24 };
    struct pmu_process_usage usage = pmu_process_usage(os->process);

    fprintf(out, "%d (%s) R %d %d %d 0 -1 0 %" PRIu64 " 0 0 0 %" PRIu64 " 0 0 0 20 0 1 0 %d",
            PMU_PROCESS_PID, os->name, PMU_OS_PARENT_PID, PMU_PROCESS_PID, PMU_PROCESS_PID,
            usage.page_faults, usage.running_ns / (PMU_NS_PER_SECOND / PMU_OS_USER_HZ),
            PMU_OS_UPTIME * PMU_OS_USER_HZ);
    fprintf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " 0 0 %" PRIu64, pmu_space_size(os->space),
            os->space->frames.used / os->space->page_size, UINT64_MAX, os->stack_end - 1);
    for (int i = 0; i < UNUSED_FIELDS; i++)
        fputs(" 0", out);
    fputc('\n', out);
}

static void write_statm(struct pmu_os *os, FILE *out)
{
    fprintf(out, "%" PRIu64 " %" PRIu64 " 0 0 0 0 0\n",
            pmu_space_size(os->space) / os->space->page_size,
            os->space->frames.used / os->space->page_size);
}

static void write_cmdline(struct pmu_os *os, FILE *out)
{
    fwrite(os->arguments.text, 1, os->arguments.size, out);
}

static void write_environ(struct pmu_os *os, FILE *out)
{
    if (os->environment.size)
        fwrite(os->environment.text, 1, os->environment.size, out);
}

static void write_auxv(struct pmu_os *os, FILE *out)
{
    fwrite(os->process->auxv, 1, os->process->auxv_size, out);
}

static void write_comm(struct pmu_os *os, FILE *out)
{
    fprintf(out, "%s\n", os->name);
}

static void write_meminfo(struct pmu_os *os, FILE *out)
{
    uint64_t total = os->space->frames.limit / KIB, unused = total - os->space->frames.used / KIB;

    fprintf(out,
            "MemTotal:       %8" PRIu64 " kB\nMemFree:        %8" PRIu64 " kB\n"
            "MemAvailable:   %8" PRIu64 " kB\nBuffers:               0 kB\n"
            "Cached:                0 kB\nSwapTotal:             0 kB\n"
            "SwapFree:              0 kB\nHugepagesize:   %8" PRIu64 " kB\n",
            total, unused, unused, os->abi->huge_page / KIB);
}

static void write_cpuinfo(struct pmu_os *os, FILE *out)
{
    const struct pmu_profile *profile = os->process->parameters.model.profile;

    fprintf(out, "processor\t: 0\nmodel name\t: %s\ncpu MHz\t\t: %" PRIu64 ".000\n\n",
            pmu_profile_name(profile), pmu_profile_base_hz(profile) / 1000000);
}

static void write_uptime(struct pmu_os *os, FILE *out)
{
    uint64_t hundredths = pmu_process_usage(os->process).elapsed_ns / (PMU_NS_PER_SECOND / 100);

    fprintf(out, "%" PRIu64 ".%02" PRIu64 " %d.00\n", PMU_OS_UPTIME + hundredths / 100,
            hundredths % 100, PMU_OS_UPTIME);
}

static void write_totals(struct pmu_os *os, FILE *out)
{
    pmu_os_record_varying(os, PMU_VARYING_DATE);
    fprintf(out, "cpu  0 0 0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0 0 0\nbtime %ld\n",
            os->date.tv_sec - PMU_OS_UPTIME);
}

static void write_hostname(struct pmu_os *os, FILE *out)
{
    fprintf(out, "%s\n", os->hostname);
}

static void write_uuid(struct pmu_os *os, FILE *out)
{
    uint16_t part[8];

    pmu_os_random(os, part, sizeof part);
    fprintf(out, "%04x%04x-%04x-4%03x-8%03x-%04x%04x%04x\n", part[0], part[1], part[2],
            part[3] >> 4, part[4] >> 4, part[5], part[6], part[7]);
}

/* The folders of /proc and /sys are implied by these paths. Keep each folder's files together. */
static const struct virtual_file {
    const char *path;
    const char *text;
    void (*write)(struct pmu_os *os, FILE *out);
} files[] = {
    {"/proc/cpuinfo", NULL, write_cpuinfo},
    {"/proc/filesystems", "nodev\tproc\nnodev\tsysfs\n\text4\n", NULL},
    {"/proc/loadavg", "0.00 0.00 0.00 1/1 1000\n", NULL},
    {"/proc/meminfo", NULL, write_meminfo},
    {"/proc/self/auxv", NULL, write_auxv},
    {"/proc/self/cgroup", "0::/\n", NULL},
    {"/proc/self/cmdline", NULL, write_cmdline},
    {"/proc/self/comm", NULL, write_comm},
    {"/proc/self/cwd", "", NULL},
    {"/proc/self/environ", NULL, write_environ},
    {"/proc/self/exe", "", NULL},
    {"/proc/self/fd/", "", NULL},
    {"/proc/self/maps", NULL, write_maps},
    {"/proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/root rw\n", NULL},
    {"/proc/self/mounts", "/dev/root / ext4 rw 0 0\n", NULL},
    {"/proc/self/stat", NULL, write_stat},
    {"/proc/self/statm", NULL, write_statm},
    {"/proc/self/status", NULL, write_status},
    {"/proc/self/task/1000/", "", NULL},
    {"/proc/stat", NULL, write_totals},
    {"/proc/sys/kernel/hostname", NULL, write_hostname},
    {"/proc/sys/kernel/ngroups_max", "65536\n", NULL},
    {"/proc/sys/kernel/osrelease", PMU_OS_RELEASE "\n", NULL},
    {"/proc/sys/kernel/random/uuid", NULL, write_uuid},
    {"/proc/sys/vm/overcommit_memory", "0\n", NULL},
    {"/proc/uptime", NULL, write_uptime},
    {"/proc/version", "Linux version " PMU_OS_RELEASE " (pmuemu)\n", NULL},
    {"/sys/devices/system/cpu/cpu0/online", "1\n", NULL},
    {"/sys/devices/system/cpu/online", "0\n", NULL},
    {"/sys/devices/system/cpu/possible", "0\n", NULL},
    {"/sys/devices/system/cpu/present", "0\n", NULL},
};

/* The first file that is at a path or below it. */
static const struct virtual_file *find(const struct virtual_file *from, const char *path)
{
    for (; from < files + PMU_COUNT(files); from++)
        if (pmu_path_below(from->path, path))
            return from;
    return NULL;
}

mode_t pmu_os_virtual_mode(const char *path)
{
    const struct virtual_file *file = find(files, path);

    return !file ? 0 : file->path[strlen(path)] ? S_IFDIR | 0555 : S_IFREG | 0444;
}

static void write_listing(struct pmu_os *os, const char *path, FILE *out)
{
    const char *last = "";

    fputs(".\n..\n", out);
    for (const struct virtual_file *file = files; (file = find(file, path)); file++) {
        const char *name = file->path + strlen(path) + 1;
        size_t length = strcspn(name, "/");

        if (length && strncmp(name, last, length + 1) != 0)
            fprintf(out, "%.*s\n", (int)length, name);
        last = name;
    }
    for (int i = 0; strcmp(path, "/proc/self/fd") == 0 && i < PMU_OS_MAX_DESCRIPTORS; i++)
        if (pmu_os_file(os, i))
            fprintf(out, "%d\n", i);
}

static bool fill(struct pmu_os *os, const char *path, int host)
{
    const struct virtual_file *file = find(files, path);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return false;
    if (S_ISDIR(pmu_os_virtual_mode(path)))
        write_listing(os, path, out);
    else if (file->write)
        file->write(os, out);
    else
        fputs(file->text, out);

    bool done = !fclose(out) && pwrite(host, text, size, 0) == (ssize_t)size;
    free(text);
    return done;
}

int pmu_os_open_virtual(struct pmu_os *os, const char *path, int flags)
{
    mode_t mode = pmu_os_virtual_mode(path);

    if (!mode)
        return -ENOENT;
    if ((flags & O_ACCMODE) != O_RDONLY)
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
        pmu_process_fail(os->process, PMU_ERR_MEMORY, "out of memory");
    return descriptor;
}
