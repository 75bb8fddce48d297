/*
 * Serves a view (host/view.h) to the guest's kernel, in the FUSE protocol. Any program in the guest
 * could have written a request, so none is trusted.
 */
#ifndef LINUX_FUSE_SERVER_H
#define LINUX_FUSE_SERVER_H

#include "host/view.h"
#include "linux/agent/protocol.h"

struct pmu_fuse;

/* A file that cannot seek, and whose bytes go to a function, which gives 0 or a negated errno. */
struct pmu_fuse_stream {
    struct pmu_node *node;
    void *context;
    int (*write)(void *context, char *bytes, size_t size);
};

/* Null if out of memory. The view must outlive it. */
struct pmu_fuse *pmu_fuse_new(struct pmu_view *view, struct pmu_fuse_stream stream);
void pmu_fuse_free(struct pmu_fuse *fuse);
/* Saves requests that a kernel of this release can do without. Its FUSE_INIT may never come here.
 */
void pmu_fuse_expect(struct pmu_fuse *fuse, const char *release);

/*
 * The request is aligned as by malloc(), and may be changed. Returns the size of the reply, which
 * is at most PMU_AGENT_FUSE_BUFFER, or 0 if there is none.
 */
size_t pmu_fuse_serve(struct pmu_fuse *fuse, char *bytes, size_t size);
/* The reply to the last request. */
const void *pmu_fuse_reply(const struct pmu_fuse *fuse);

#endif
