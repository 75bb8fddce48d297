/*
 * Mounts the host's tree through FUSE, and makes it the root. A thread relays /dev/fuse to the
 * host. It is a thread of the first process so that kill(-1) spares it.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "base/bits.h"
#include "linux/agent/agent.h"

/* Whole pages, which fork() leaves alone. */
static struct {
    _Alignas(PMU_AGENT_PAGE) union {
        struct fuse_in_header in;
        struct fuse_out_header out;
        char bytes[PMU_AGENT_FUSE_BUFFER];
    };
    struct pmu_agent_request request;
} message;

static int device = -1;
static bool is_root;

static void relay_request(size_t size)
{
    pid_t sender = (pid_t)message.in.pid;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    size = agent_call_with(&message.request, PMU_CALL_FUSE_REQUEST, message.bytes, size,
                           now.tv_sec * PMU_AGENT_SECOND_NS + now.tv_nsec);
    if (!size)
        return;
    agent_call_with(&message.request, PMU_CALL_FUSE_REPLY, message.bytes, size, 0);
    if (message.out.error == -EPIPE)
        syscall(SYS_tkill, sender, SIGPIPE);
    /* ENOENT: the sender has been killed. */
    if (write(device, message.bytes, size) < 0 && errno != ENOENT)
        agent_fail("a write to /dev/fuse");
}

static void *relay(void *unused)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    agent_raise_priority();
    for (ssize_t size;
         (size = read(device, message.bytes, sizeof message.bytes)) > 0 || errno != ENODEV;) {
        if (size > 0)
            relay_request(size);
    }
    return unused;
}

void agent_mount_host(void)
{
    char options[128];
    pthread_t thread;

    device = agent_check(open(PMU_AGENT_FUSE_DEVICE, O_RDWR | O_CLOEXEC), PMU_AGENT_FUSE_DEVICE);
    snprintf(options, sizeof options,
             "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions", device);
    agent_check(mount("host", PMU_AGENT_MOUNT, "fuse", MS_NODEV | MS_NOATIME, options), "mount");
    madvise(&message, sizeof message, MADV_DONTFORK);
    mlock(&message, sizeof message);
    if ((errno = pthread_create(&thread, NULL, relay, NULL)))
        agent_fail("pthread_create");
}

/* The relay serves requests in order, and this one always reaches it. */
static void wait_for_relay(const char *path)
{
    struct statfs unused;

    statfs(path, &unused);
}

/* Whatever fails here will fail again for the command, which can say so. */
void agent_cache(const char *path, size_t pages)
{
    enum { MOST_AT_ONCE = 32 }; /* the kernel's default window */
    struct stat unused;
    char target;
    int fd = readlink(path, &target, 1) < 0 && pages ? open(path, O_RDONLY) : -1;

    if (fd < 0)
        return;
    for (size_t page = 0; page < pages; page += MOST_AT_ONCE)
        readahead(fd, (off_t)page * PMU_AGENT_PAGE, (size_t)MOST_AT_ONCE * PMU_AGENT_PAGE);
    /* Reading has made the file's cached times stale, so this fetches them again. */
    fstat(fd, &unused);
    close(fd);
    /* No request may be on its way when the snapshot is taken. */
    if (!is_root)
        wait_for_relay(PMU_AGENT_MOUNT);
}

/* Binds or moves a mount to the same path below the current folder. */
static void carry_over(const char *folder, unsigned long how)
{
    agent_check(mount(folder, folder + 1, NULL, how, NULL), folder);
}

void agent_enter_host(unsigned flags)
{
    static const char *const kernels[] = {"/proc", "/sys", "/dev"};

    agent_check(chdir(PMU_AGENT_MOUNT), "chdir");
    if (flags & PMU_ROOT_SHARED_MEMORY)
        agent_check(mount("dev/shm", "/dev/shm", NULL, MS_BIND, NULL), "/dev/shm");
    carry_over(PMU_AGENT_APPLETS, MS_BIND);
    for (size_t i = 0; i < PMU_COUNT(kernels); i++)
        carry_over(kernels[i], MS_MOVE);
    agent_check(mount(".", "/", NULL, MS_MOVE, NULL), "mount");
    agent_check(chroot("."), "chroot");
    is_root = true;
}

bool agent_is_in_host(void)
{
    return is_root;
}

void agent_flush_host(void)
{
    /* This only queues the pages that were written through mappings. */
    syncfs(open("/", O_RDONLY));
    wait_for_relay("/");
}
