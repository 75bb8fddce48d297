/*
 * Serves FUSE requests, each as long as its header says, from a view whose root is a small folder.
 * Nothing is writable, so that folder must stay as it is.
 */
#include <fcntl.h>
#include <linux/fuse.h>
#include <string.h>

#include "base/bits.h"
#include "linux/fuse_server.h"
#include "tests/fuzz/fuzz.h"

static char top[] = "/tmp/fuse-fuzz-XXXXXX";

static void remove_tree(void)
{
    pmu_path_remove_tree(top);
}

static void make_tree(void)
{
    fuzz_require(
        mkdtemp(top) && !atexit(remove_tree) &&
        !system(pmu_path("cd %s && mkdir -p tree/a && echo text > tree/b && ln -s b tree/c", top)
                    .text));
}

static bool is_untouched(const char *name)
{
    static struct timespec made;
    struct stat status;

    fuzz_require(!stat(pmu_path("%s/tree/%s", top, name).text, &status));
    if (!made.tv_sec)
        clock_gettime(CLOCK_REALTIME, &made);
    return status.st_ctim.tv_sec != made.tv_sec ? status.st_ctim.tv_sec < made.tv_sec
                                                : status.st_ctim.tv_nsec <= made.tv_nsec;
}

static int discard(void *context, char *bytes, size_t size)
{
    fwrite(bytes, 1, size, context);
    return 0;
}

static void serve(struct pmu_fuse *fuse, const uint8_t *bytes, size_t size)
{
    char *request = malloc(size);

    fuzz_require(request);
    size = pmu_fuse_serve(fuse, memcpy(request, bytes, size), size);

    const struct fuse_out_header *reply = pmu_fuse_reply(fuse);
    fuzz_require(!size || (size == reply->len && size <= PMU_AGENT_FUSE_BUFFER));
    free(request);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct pmu_view *view = pmu_view_new(false);
    struct pmu_node *tree;
    struct pmu_fuse_stream stream = {.context = fuzz_sink(), .write = discard};

    if (strstr(top, "XXXXXX"))
        make_tree();
    /* The root is node 1, and these are 2 and 3. */
    fuzz_require(view && !pmu_view_graft(view, "/", top) &&
                 !pmu_view_look_up(view, pmu_view_node(view, 1), "tree", &tree) &&
                 !pmu_view_synthesize(view, "/stream", S_IFREG, NULL, &stream.node));

    struct pmu_fuse *fuse = pmu_fuse_new(view, stream);
    fuzz_require(fuse);
    for (uint32_t length; size >= sizeof length; bytes += length, size -= length) {
        memcpy(&length, bytes, sizeof length);
        length = pmu_min(pmu_max(length, 1), size);
        serve(fuse, bytes, length);
    }
    pmu_fuse_free(fuse);
    pmu_view_free(view);
    fuzz_require(is_untouched(".") && is_untouched("a") && is_untouched("b"));
    return 0;
}
