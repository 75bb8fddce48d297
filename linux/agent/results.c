/* Finds what the command has changed in the guest's own memory, and sends it back. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/bits.h"
#include "linux/agent/agent.h"

/* A folder that the walk is in. It is announced only when something in it is. */
struct level {
    struct level *outer;
    const char *name; /* null for the top */
    mode_t mode;
    unsigned depth;
    bool announced;
};

static time_t started;
static struct stat start, home;
static ino_t first_new_inode;

static void send_range(int fd, const char *name, off_t start, off_t end)
{
    for (off_t at = start; at < end; at += PMU_AGENT_MAX_BUFFER) {
        size_t size = pmu_min(end - at, PMU_AGENT_MAX_BUFFER);
        void *pages = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, at);

        if (pages == MAP_FAILED)
            agent_fail(name);
        agent_call(PMU_CALL_DATA, pages, size, at);
        munmap(pages, size);
    }
}

/* Holes stay holes: mapping one would fill it. */
static void send_file(int fd, const char *name, off_t size)
{
    for (off_t start, end = 0; (start = lseek(fd, end, SEEK_DATA)) >= 0;) {
        end = lseek(fd, start, SEEK_HOLE);
        send_range(fd, name, start, end);
    }
    close(fd);
    agent_call(PMU_CALL_END, NULL, 0, size);
}

static void announce(int folder, const char *name, mode_t mode)
{
    static char text[NAME_MAX + 1 + PMU_AGENT_PATH_BYTES];
    char *end = stpcpy(text, name) + 1;

    if (S_ISLNK(mode))
        end += agent_check(readlinkat(folder, name, end, PMU_AGENT_PATH_BYTES), name);
    agent_call(PMU_CALL_ENTRY, text, end - text, mode);
}

static void announce_folders(struct level *level)
{
    if (level->announced || !level->name)
        return;
    announce_folders(level->outer);
    announce(-1, level->name, level->mode);
    level->announced = true;
}

static void leave(const struct level *level)
{
    if (level->announced)
        agent_call(PMU_CALL_END, NULL, 0, 0);
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* An old file has not changed by getting a second name, as it does in perf's cache. */
static bool has_changed(const struct stat *info)
{
    return info->st_ctime >= started &&
           (info->st_ino >= first_new_inode ||
            (!S_ISDIR(info->st_mode) && (info->st_nlink == 1 || info->st_mtime >= started)));
}

static void send_folder(int fd, struct level *level)
{
    DIR *folder = fdopendir(fd);
    struct stat own, info;

    if (!folder || fstat(fd, &own))
        agent_fail("opendir");
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;

        /* A link cannot change unless its folder does, and there are hundreds. */
        if (!strcmp(name, ".") || !strcmp(name, "..") ||
            (entry->d_type == DT_LNK && own.st_ctime < started) ||
            fstatat(fd, name, &info, AT_SYMLINK_NOFOLLOW) || info.st_dev != own.st_dev)
            continue;
        if (S_ISDIR(info.st_mode)) {
            struct level inner = {level, name, info.st_mode, level->depth + 1, false};

            if (is_same(&info, &start) || (is_same(&own, &home) && *name == '.'))
                continue;
            if (has_changed(&info))
                announce_folders(&inner);
            if (inner.depth <= PMU_AGENT_MAX_DEPTH)
                send_folder(agent_check(openat(fd, name, O_RDONLY), name), &inner);
            leave(&inner);
        } else if (has_changed(&info)) {
            announce_folders(level);
            announce(fd, name, info.st_mode);
            if (S_ISREG(info.st_mode))
                send_file(agent_check(openat(fd, name, O_RDONLY), name), name, info.st_size);
        }
    }
    closedir(folder);
}

static void send_shared_memory(struct level *outside)
{
    struct level dev = {outside, "dev", outside->mode, 2, false};
    struct level shm = {&dev, "shm", outside->mode, 3, false};
    int fd = open("/dev/shm", O_RDONLY | O_DIRECTORY);
    struct statfs system;
    struct stat info;

    if (fd < 0 || fstatfs(fd, &system) || system.f_type != TMPFS_MAGIC || fstat(fd, &info) ||
        is_same(&info, &start))
        return;
    first_new_inode = 0;
    send_folder(fd, &shm);
    leave(&shm);
    leave(&dev);
}

void agent_start(const struct pmu_agent_action *action, const char *home_path)
{
    struct stat next;

    agent_check(clock_settime(CLOCK_REALTIME, &action->time), "clock_settime");
    agent_check(chdir(action->path), "chdir");
    started = action->time.tv_sec;
    if (agent_is_in_host())
        return;
    stat(".", &start);
    stat(home_path, &home);

    /* tmpfs numbers its files in order. */
    int fd = open(".", O_TMPFILE | O_WRONLY, 0);

    if (fd >= 0 && !fstat(fd, &next))
        first_new_inode = next.st_ino;
    close(fd);
}

/* The start folder is still ours, even if the command has renamed or removed it. */
void agent_send_results(void)
{
    struct level top = {0}, outside = {&top, PMU_AGENT_OUTSIDE, S_IFDIR | ACCESSPERMS, 1, false};
    struct stat root;

    if (agent_is_in_host()) {
        agent_flush_host();
    } else {
        send_folder(agent_check(open(".", O_RDONLY), "open"), &top);
        if (!stat("/", &root) && !is_same(&root, &start))
            send_folder(agent_check(open("/", O_RDONLY), "open"), &outside);
    }
    send_shared_memory(&outside);
    leave(&outside);
}
