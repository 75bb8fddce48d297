#include "model/pipeline/contention.h"

enum {
    LIVES = 8,
    /* Longer than any turn: with no hand-over for so long, contention ends. */
    QUIET_STEPS = 1 << 19,
    SMOOTHING = 8, /* a new gap has this share of the usual one */
    LONGEST_GAP = 1 << 24,
    MISSED_GAPS = 4,          /* a core that has let so many pass has stopped */
    INTERRUPT_CYCLES = 100000 /* unless it is in the kernel, and has been for no longer than this */
};

void pmu_note_handover(struct pmu_pipeline *pipeline, uint64_t line, bool write)
{
    struct pmu_contended *contended = pmu_contended_slot(pipeline->shared, line);

    if (!pmu_is_contended(pipeline->shared, line)) {
        if (!write || (contended->lives && --contended->lives))
            return;
        *contended = (struct pmu_contended){.line = line, .lives = LIVES};
        /* The other cores have just lost the line, and this closes the shortcut here. */
        pmu_l1_lower(&pipeline->data.l1, line, PMU_LINE_DIRTY);
    }
    contended->handovers++;
    contended->uses[pipeline->index].elapsed = 0;
}

/* The time between a peer's accesses or its writes, in this core's slots. 0 if it has stopped. */
static int32_t gap_of(const struct pmu_pipeline *pipeline, const struct pmu_pipeline *peer,
                      const struct pmu_use *use, const struct pmu_pace *pace)
{
    int64_t patience = MISSED_GAPS * (int64_t)pace->gap + peer->costs.longest_wait;

    if (use->user && !peer->now.user)
        patience += (int64_t)INTERRUPT_CYCLES * peer->costs.cycle;
    if (!pace->gap || use->stint != peer->now.stint ||
        (int64_t)(peer->now.epoch + peer->now.flow.dispatch - pace->last) > patience)
        return 0;
    return pmu_later(pace->gap * pipeline->costs.cycle / peer->costs.cycle, 1);
}

struct rival {
    int32_t gap; /* 0: there is none */
    bool writes;
};

/* The peer that most often gets in the way of a read, or of a write. */
static struct rival find_rival(const struct pmu_pipeline *pipeline,
                               const struct pmu_contended *contended, bool write)
{
    const struct pmu_shared *shared = pipeline->shared;
    struct rival rival = {0};

    for (unsigned i = 0; i < shared->core_count; i++) {
        const struct pmu_pipeline *peer = shared->cores[i];
        const struct pmu_use *use = &contended->uses[i];

        if (!peer || peer == pipeline)
            continue;

        int32_t write_gap = gap_of(pipeline, peer, use, &use->writes);
        int32_t gap = write ? gap_of(pipeline, peer, use, &use->accesses) : write_gap;
        if (gap && (!rival.gap || gap < rival.gap))
            rival = (struct rival){gap, write_gap && write_gap <= MISSED_GAPS * gap};
    }
    return rival;
}

/* Returns the time since the last access, which is negative if that has yet to get its line. */
static int32_t measure(struct pmu_pace *pace, uint64_t time)
{
    if (time < pace->last)
        return -1;

    int32_t gap = (int32_t)pmu_min(time - pace->last, LONGEST_GAP);
    /* The last term makes it reach a steady gap, which the division alone would stop short of. */
    int32_t change = (gap - pace->gap) / SMOOTHING + (gap > pace->gap) - (gap < pace->gap);

    if (pace->last)
        pace->gap = pmu_later(pace->gap ? pace->gap + change : gap, 1);
    pace->last = time;
    return gap;
}

/* Takes a line out of the core's caches, as a peer would. Returns how long it takes to get back. */
static int32_t lose_line(struct pmu_pipeline *pipeline, uint64_t line, bool to_writer)
{
    if (pmu_max(pmu_l1_lower(&pipeline->data.l1, line, PMU_LINE_ABSENT),
                pmu_cache_lower(&pipeline->l2, line, PMU_LINE_ABSENT)))
        pipeline->taken_by_peer = to_writer ? PMU_LINE_DIRTY : PMU_LINE_CLEAN;
    return pipeline->costs.sources[to_writer ? PMU_SOURCE_PEER : PMU_SOURCE_L3];
}

int32_t pmu_contend(struct pmu_pipeline *pipeline, uint64_t line, bool write, int32_t start)
{
    struct pmu_progress *now = &pipeline->now;
    struct pmu_contended *contended = pmu_contended_slot(pipeline->shared, line);
    struct pmu_use *use = &contended->uses[pipeline->index];

    if (use->stint != now->stint)
        *use = (struct pmu_use){.stint = now->stint};
    if (use->handovers != contended->handovers) {
        use->handovers = contended->handovers;
        use->seen_step = now->steps;
    }
    contended->lives = now->steps - use->seen_step < QUIET_STEPS ? LIVES : 0;
    use->user = now->user;

    /* A load that ran ahead is run again if it loses its line, so running ahead gains nothing. */
    start = pmu_later(start, now->flow.retire);
    if (write)
        measure(&use->writes, now->epoch + start);

    int32_t elapsed = measure(&use->accesses, now->epoch + start);
    struct rival rival = find_rival(pipeline, contended, write);
    if (elapsed < 0)
        return (int32_t)(use->accesses.last - now->epoch);
    if (!rival.gap)
        return 0;

    /* However eager the peer is, its request takes time to arrive. */
    int32_t kept = pmu_later(rival.gap, pipeline->costs.sources[PMU_SOURCE_L3] / 2);
    use->elapsed = pmu_earlier(use->elapsed + elapsed, LONGEST_GAP);
    /* Rounding to the nearest keeps two cores of the same pace in step. */
    if (2 * use->elapsed < kept)
        return 0;
    use->elapsed = pmu_earlier(use->elapsed - kept, 0);

    int32_t latency = lose_line(pipeline, line, rival.writes);
    use->accesses.last += latency;
    if (write)
        use->writes.last = use->accesses.last;
    return start + latency;
}
