/* The agent's main loop: sets up the guest, and carries out the actions that the host gives it. */
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bits.h"
#include "linux/agent/agent.h"

enum { SETTLING_MICROSECONDS = 1500000 };

static volatile uint32_t *doorbell;

/* The host walks the page tables but takes no faults, so pages must be present and unshared. */
static void touch(volatile char *buffer, size_t size, bool write)
{
    for (size_t at = 0; at < size;
         at += PMU_AGENT_PAGE - (uintptr_t)(buffer + at) % PMU_AGENT_PAGE) {
        char byte = buffer[at];

        if (write)
            buffer[at] = byte;
    }
}

int64_t agent_call_with(volatile struct pmu_agent_request *request, enum pmu_agent_call call,
                        const void *buffer, size_t size, uint64_t argument)
{
    do {
        touch((char *)buffer, size, call < PMU_CALL_FAILED);
        *request = (struct pmu_agent_request){
            .call = call, .buffer = (uintptr_t)buffer, .size = size, .argument = argument};
        atomic_signal_fence(memory_order_seq_cst);
        *doorbell = (uintptr_t)request;
        atomic_signal_fence(memory_order_seq_cst);
    } while (!request->answered);
    return request->result;
}

int64_t agent_call(enum pmu_agent_call call, const void *buffer, size_t size, uint64_t argument)
{
    /* Static, for an address that fits the doorbell's 32 bits. */
    static _Alignas(64) struct pmu_agent_request request;

    return agent_call_with(&request, call, buffer, size, argument);
}

void agent_fail(const char *what)
{
    if (doorbell)
        agent_call(PMU_CALL_FAILED, what, strlen(what), errno);
    else
        fprintf(stderr, PMU_AGENT_LAST_WORDS "%s: %m\n", what);
    exit(EXIT_FAILURE);
}

int agent_check(int result, const char *what)
{
    if (result < 0)
        agent_fail(what);
    return result;
}

void agent_raise_priority(void)
{
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                       &(struct sched_param){sched_get_priority_max(SCHED_FIFO)});
}

static void mount_all(void)
{
    static const struct {
        const char *type, *path;
        bool needed;
    } mounts[] = {
        {"proc", "/proc", true},
        {"sysfs", "/sys", true},
        {"devtmpfs", "/dev", true},
        {"devpts", "/dev/pts", false},
        {"tmpfs", "/dev/shm", false},
        {"hugetlbfs", "/dev/hugepages", false},
        {"debugfs", "/sys/kernel/debug", false},
        {"tracefs", "/sys/kernel/tracing", false},
        {"bpf", "/sys/fs/bpf", false},
        {"cgroup2", "/sys/fs/cgroup", false},
    };

    for (size_t i = 0; i < PMU_COUNT(mounts); i++) {
        mkdir(mounts[i].path, 0755);
        if (mount(mounts[i].type, mounts[i].path, mounts[i].type, 0, NULL) && mounts[i].needed)
            agent_fail(mounts[i].type);
    }
    /* The root would otherwise take only half of the memory. */
    mount(NULL, "/", NULL, MS_REMOUNT, "size=90%,nr_inodes=0");
}

/* No driver claims the address, so even a kernel with IO_STRICT_DEVMEM lets root map it. */
static void map_doorbell(void)
{
    static const char need[] = "/dev/mem, which needs CONFIG_DEVMEM and no lockdown";
    char address[32] = "";
    int fd = agent_check(open("/dev/mem", O_RDWR | O_SYNC), need);

    agent_check(readlink(PMU_AGENT_DOORBELL, address, sizeof address - 1), PMU_AGENT_DOORBELL);
    unlink(PMU_AGENT_DOORBELL);

    void *page =
        mmap(NULL, sizeof *doorbell, PROT_WRITE, MAP_SHARED, fd, strtoll(address, NULL, 0));

    if (page == MAP_FAILED)
        agent_fail(need);
    close(fd);
    doorbell = page;
}

static void raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    ioctl(fd, SIOCSIFFLAGS, &request);
    close(fd);
}

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "wx");

    if (file) {
        fputs(text, file);
        fclose(file);
    }
}

/*
 * Linux registers cpu_atom on an Alder Lake that has no E-core, and opening its events fails with
 * ENOMEM, which ends perf 6.12's `stat`. Its metrics need that PMU to exist, so a stand-in covers
 * it. That has a type which no PMU has, for which the error is one that means "not supported".
 */
static void cover_unused_pmu(void)
{
    int fd = open("/sys/devices/cpu_atom/cpus", O_RDONLY);
    char first;

    if (fd < 0)
        return;
    if (read(fd, &first, 1) == 1 && first == '\n' && access("/sys/devices/system/cpu/cpu1", F_OK) &&
        !mount("tmpfs", "/sys/devices/cpu_atom", "tmpfs", 0, "mode=755")) {
        write_text("/sys/devices/cpu_atom/type", "2147483647\n");
        agent_check(symlink("../cpu_core/format", "/sys/devices/cpu_atom/format"), "cpu_atom");
    }
    close(fd);
}

static void install_applets(const char *busybox, const char *folder)
{
    if (!agent_check(fork(), "fork")) {
        execl(busybox, "busybox", "--install", "-s", folder, NULL);
        _exit(EXIT_FAILURE);
    }
    wait(NULL);
}

static void set_up_system(const char *busybox)
{
    static const char *const folders[] = {"/bin",      "/sbin", "/usr",        "/usr/bin",
                                          "/usr/sbin", "/etc",  "/mnt",        "/root",
                                          "/run",      "/tmp",  "/run/pmuemu", PMU_AGENT_APPLETS};
    static const char *const links[][2] = {{"/dev/fd", "/proc/self/fd"},
                                           {"/dev/stdin", "fd/0"},
                                           {"/dev/stdout", "fd/1"},
                                           {"/dev/stderr", "fd/2"},
                                           {"/etc/mtab", "/proc/self/mounts"}};

    for (size_t i = 0; i < PMU_COUNT(folders); i++)
        mkdir(folders[i], 0755);
    for (size_t i = 0; i < PMU_COUNT(links); i++)
        agent_check(symlink(links[i][1], links[i][0]), links[i][0]);
    chmod("/tmp", 01777);
    write_text("/etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n");
    write_text("/etc/group", "root:x:0:\nnogroup:x:65534:\n");
    write_text("/etc/hosts", "127.0.0.1 localhost pmuemu\n");
    agent_check(sethostname("pmuemu", strlen("pmuemu")), "sethostname");
    raise_loopback();
    agent_open_port();
    /* All of them in /bin too, since the PATH of a user who is not root leaves out /sbin. */
    install_applets(busybox, NULL);
    install_applets(busybox, "/bin");
    install_applets(busybox, PMU_AGENT_APPLETS);
    /* Until the kernel has timed the TSC for a second, it may have only coarse timers. */
    usleep(SETTLING_MICROSECONDS);
}

static void receive(char *buffer, size_t size, uint64_t offset)
{
    for (size_t at = 0; at < size; at += PMU_AGENT_MAX_BUFFER)
        agent_call(PMU_CALL_PAYLOAD, buffer + at, pmu_min(size - at, PMU_AGENT_MAX_BUFFER),
                   offset + at);
}

/* Null-terminated. */
static char *receive_payload(const struct pmu_agent_action *action)
{
    char *payload = calloc(action->size + 1, 1);

    if (!payload)
        agent_fail("malloc");
    receive(payload, action->size, 0);
    return payload;
}

static void set_time(const struct pmu_agent_action *action)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, action->time};

    utimensat(AT_FDCWD, action->path, times, AT_SYMLINK_NOFOLLOW);
}

static void make_file(const struct pmu_agent_action *action)
{
    static char piece[1 << 17];

    unlink(action->path);

    int fd = agent_check(open(action->path, O_WRONLY | O_CREAT | O_EXCL, action->mode), "open");

    for (uint64_t at = 0; at < action->size;) {
        size_t size = pmu_min(action->size - at, sizeof piece);

        receive(piece, size, at);
        at += agent_check((int)write(fd, piece, size), "write");
    }
    close(fd);
    set_time(action);
}

static void make_link(const struct pmu_agent_action *action, const char *target)
{
    remove(action->path);
    agent_check(symlink(target, action->path), "symlink");
    set_time(action);
}

static void load_module(const struct pmu_agent_action *action, const char *image)
{
    if (syscall(SYS_init_module, image, action->size, action->path) && errno != EEXIST &&
        !(action->mode & PMU_MODULE_OPTIONAL))
        agent_fail("init_module");
}

static void carry_out(const struct pmu_agent_action *action)
{
    char *payload = action->kind == PMU_ACTION_FILE ? NULL : receive_payload(action);

    switch (action->kind) {
    case PMU_ACTION_FOLDER:
        if (mkdir(action->path, action->mode) && errno != EEXIST)
            agent_fail("mkdir");
        break;
    case PMU_ACTION_FILE:
        make_file(action);
        break;
    case PMU_ACTION_LINK:
        make_link(action, payload);
        break;
    case PMU_ACTION_SYSTEM:
        set_up_system(action->path);
        break;
    case PMU_ACTION_MODULE:
        load_module(action, payload);
        break;
    case PMU_ACTION_MOUNT:
        agent_mount_host();
        break;
    case PMU_ACTION_CACHE:
        agent_cache(action->path, action->mode);
        break;
    case PMU_ACTION_ROOT:
        agent_enter_host(action->mode);
        break;
    case PMU_ACTION_START:
        agent_start(action, payload);
        break;
    case PMU_ACTION_RUN:
        agent_call(PMU_CALL_EXITED, NULL, 0, agent_run(action, payload));
        agent_send_results();
        agent_call(PMU_CALL_DONE, NULL, 0, 0);
        break;
    }
    free(payload);
}

int main(void)
{
    static struct pmu_agent_action action;

    umask(0);
    mount_all();
    map_doorbell();
    cover_unused_pmu();
    for (;;) {
        agent_call(PMU_CALL_ACTION, &action, sizeof action, 0);
        carry_out(&action);
    }
}
