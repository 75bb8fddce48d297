/*
 * A scratch folder for the targets that reach the host's files, and the current folder from then
 * on:
 *
 *     tree/a/, tree/b, tree/c -> b    must never change, nor must secret
 *     tree/w/, tree/w/c -> ../b       may be made writable
 *     out/                            for what is handed back
 *     empty/                          the root of a view
 */
#ifndef TESTS_FUZZ_SCRATCH_H
#define TESTS_FUZZ_SCRATCH_H

#include <fcntl.h>
#include <string.h>

#include "base/bits.h"
#include "linux/fuse_server.h"
#include "tests/fuzz/fuzz.h"

/* The nodes of a view, in the order in which fuzz_view() comes upon them. */
enum { FUZZ_TREE = 4, FUZZ_WRITABLE, FUZZ_STREAM };

static char fuzz_top[] = "/tmp/pmuemu-fuzz-XXXXXX";

static const char *const fuzz_fixed[] = {".",      "empty",  "secret", "tree",
                                         "tree/a", "tree/b", "tree/c"};
static struct stat fuzz_fixed_status[PMU_COUNT(fuzz_fixed)];

/* Whatever modes the guest has left, and following no link. */
static inline void fuzz_empty(int outer, const char *name)
{
    fuzz_require(!fchmodat(outer, name, S_IRWXU, 0));

    DIR *folder = fdopendir(openat(outer, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    fuzz_require(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (pmu_path_is_dots(entry->d_name) || !unlinkat(dirfd(folder), entry->d_name, 0))
            continue;
        fuzz_require(errno == EISDIR);
        fuzz_empty(dirfd(folder), entry->d_name);
        fuzz_require(!unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR));
    }
    closedir(folder);
}

static inline void fuzz_remove_scratch(void)
{
    fuzz_empty(AT_FDCWD, fuzz_top);
    rmdir(fuzz_top);
}

static int fuzz_former_folder;

/* Call it first. Whatever the last input left is removed. */
static inline void fuzz_enter_scratch(void)
{
    if (!fuzz_former_folder) {
        fuzz_former_folder = open(".", O_PATH | O_CLOEXEC);
        fuzz_require(mkdtemp(fuzz_top) && !atexit(fuzz_remove_scratch) && !chdir(fuzz_top));
        /* The pause lets a coarse clock move on, so that any change shows in the time. */
        fuzz_require(
            !system("mkdir -p empty out tree/a tree/w && echo text | tee secret > tree/b &&"
                    "ln -s b tree/c && sleep 0.05"));
        for (size_t i = 0; i < PMU_COUNT(fuzz_fixed); i++)
            fuzz_require(!lstat(fuzz_fixed[i], &fuzz_fixed_status[i]));
    }
    fuzz_require(!chdir(fuzz_top));
    fuzz_empty(AT_FDCWD, "out");
    fuzz_empty(AT_FDCWD, "tree/w");
    fuzz_require(!symlink("../b", "tree/w/c"));
}

/* Call it last. Any change to a file's contents, mode, times or names moves its ctime. */
static inline void fuzz_leave_scratch(void)
{
    bool untouched = true;

    for (size_t i = 0; i < PMU_COUNT(fuzz_fixed); i++) {
        const struct stat *before = &fuzz_fixed_status[i];
        struct stat now;

        untouched &= !lstat(fuzz_fixed[i], &now) && now.st_ino == before->st_ino &&
                     !memcmp(&now.st_ctim, &before->st_ctim, sizeof now.st_ctim);
    }
    fuzz_require(!fchdir(fuzz_former_folder) && untouched);
}

/* A view that has nothing of the host's but the scratch folder. */
static inline struct pmu_view *fuzz_view(void)
{
    struct pmu_view *view = pmu_view_new(false);
    struct pmu_node *stream;

    fuzz_require(view && !pmu_view_graft(view, "/", "empty") &&
                 !pmu_view_graft(view, fuzz_top, ".") &&
                 !pmu_view_allow_writes(view, "tree/w", NULL) &&
                 !pmu_view_synthesize(view, "/stream", S_IFREG, NULL, &stream) &&
                 pmu_node_number(stream) == FUZZ_STREAM);
    return view;
}

static inline int fuzz_discard(void *sink, char *bytes, size_t size)
{
    fwrite(bytes, 1, size, sink);
    return 0;
}

static inline struct pmu_fuse *fuzz_fuse(struct pmu_view *view)
{
    struct pmu_fuse *fuse =
        pmu_fuse_new(view, (struct pmu_fuse_stream){pmu_view_node(view, FUZZ_STREAM), fuzz_sink(),
                                                    fuzz_discard});

    fuzz_require(fuse);
    return fuse;
}

#endif
