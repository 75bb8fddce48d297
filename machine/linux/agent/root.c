/*
 * Makes the host's tree the root. The host serves it, and a thread relays /dev/fuse: as part of the
 * first process, it is spared by kill(-1).
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "base/bits.h"
#include "machine/linux/agent/agent.h"

enum { PAGE_BYTES = 4096, SECOND_NS = 1000000000 };

/* Whole pages, which fork() leaves alone. */
static struct {
    _Alignas(PAGE_BYTES) union {
        struct fuse_in_header in;
        struct fuse_out_header out;
        char bytes[PMU_AGENT_FUSE_BUFFER];
    };
    struct pmu_agent_request request;
} message;

static int device = -1;
static sem_t mounted;

static void relay_request(size_t size)
{
    pid_t sender = (pid_t)message.in.pid;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    size = agent_call_with(&message.request, PMU_CALL_FUSE_REQUEST, message.bytes, size,
                           now.tv_sec * SECOND_NS + now.tv_nsec);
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
    while (sem_wait(&mounted))
        continue;
    for (ssize_t size;
         (size = read(device, message.bytes, sizeof message.bytes)) > 0 || errno != ENODEV;) {
        if (size > 0)
            relay_request(size);
    }
    return unused;
}

void agent_start_relay(void)
{
    pthread_t thread;

    madvise(&message, sizeof message, MADV_DONTFORK);
    mlock(&message, sizeof message);
    sem_init(&mounted, 0, 0);
    if ((errno = pthread_create(&thread, NULL, relay, NULL)))
        agent_fail("pthread_create");
}

/* To the same place below the current folder. */
static void carry_over(const char *folder, unsigned long how)
{
    agent_check(mount(folder, folder + 1, NULL, how, NULL), folder);
}

void agent_enter_host(unsigned flags)
{
    static const char *const kernels[] = {"/proc", "/sys", "/dev"};
    char options[128];

    device = agent_check(open(PMU_AGENT_FUSE_DEVICE, O_RDWR | O_CLOEXEC), PMU_AGENT_FUSE_DEVICE);
    snprintf(options, sizeof options,
             "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions", device);
    agent_check(mount("host", "/mnt", "fuse", MS_NODEV | MS_NOATIME, options), "mount");
    sem_post(&mounted);
    agent_check(chdir("/mnt"), "chdir");
    if (flags & PMU_ROOT_SHARED_MEMORY)
        agent_check(mount("dev/shm", "/dev/shm", NULL, MS_BIND, NULL), "/dev/shm");
    carry_over(PMU_AGENT_APPLETS, MS_BIND);
    for (size_t i = 0; i < PMU_COUNT(kernels); i++)
        carry_over(kernels[i], MS_MOVE);
    agent_check(mount(".", "/", NULL, MS_MOVE, NULL), "mount");
    agent_check(chroot("."), "chroot");
}

bool agent_is_in_host(void)
{
    return device >= 0;
}

void agent_flush_host(void)
{
    struct statfs unused;

    /* The first only queues the pages that were written through mappings. The second waits. */
    syncfs(open("/", O_RDONLY));
    statfs("/", &unused);
}
