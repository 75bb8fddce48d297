#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "machine/linux/agent/agent.h"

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

static void send_folder(int fd, dev_t device, unsigned depth)
{
    DIR *folder = fdopendir(fd);
    struct stat info;

    if (!folder)
        agent_fail("opendir");
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;

        if (!strcmp(name, ".") || !strcmp(name, "..") ||
            fstatat(fd, name, &info, AT_SYMLINK_NOFOLLOW) || info.st_dev != device)
            continue;
        /* The links that the host put here are from the start of time. */
        if (!depth && S_ISLNK(info.st_mode) && !info.st_mtime)
            continue;
        announce(fd, name, info.st_mode);
        if (S_ISREG(info.st_mode)) {
            send_file(agent_check(openat(fd, name, O_RDONLY), name), name, info.st_size);
        } else if (S_ISDIR(info.st_mode)) {
            if (depth < PMU_AGENT_MAX_DEPTH)
                send_folder(agent_check(openat(fd, name, O_RDONLY), name), device, depth + 1);
            agent_call(PMU_CALL_END, NULL, 0, 0);
        }
    }
    closedir(folder);
}

/* The start folder is still ours, even if the command has renamed or removed it. */
void agent_send_results(void)
{
    struct stat info;
    int fd = agent_check(open(".", O_RDONLY), "open");

    fstat(fd, &info);
    send_folder(fd, info.st_dev, 0);
}
