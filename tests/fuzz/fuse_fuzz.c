/*
 * The file relay. Serves FUSE requests, each as long as its header says, and hands the private
 * layer back. Nothing of the host's may change but the writable folder and the output folder.
 */
#include <linux/fuse.h>

#include "tests/fuzz/scratch.h"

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
    fuzz_enter_scratch();

    struct pmu_view *view = fuzz_view();
    struct pmu_fuse *fuse = fuzz_fuse(view);
    struct pmu_results results = {0};
    struct pmu_error error;

    for (uint32_t length; size >= sizeof length; bytes += length, size -= length) {
        memcpy(&length, bytes, sizeof length);
        length = pmu_min(pmu_max(length, 1), size);
        serve(fuse, bytes, length);
    }
    fuzz_require(!pmu_results_init(&results, "out", (struct pmu_notifier){0}, &error));
    pmu_view_hand_back(view, pmu_view_node(view, FUZZ_TREE), fuzz_top, &results, &error);
    pmu_results_release(&results);
    pmu_fuse_free(fuse);
    pmu_view_free(view);
    fuzz_leave_scratch();
    return 0;
}
