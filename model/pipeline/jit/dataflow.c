#include "model/pipeline/jit/dataflow.h"

enum { MOST_TERMS = 1 + sizeof((struct pmu_insn){0}).reads + PMU_MOST_ENDS };

/* The operands of a maximum. */
struct terms {
    struct pmu_time times[MOST_TERMS];
    uint8_t stored[MOST_TERMS]; /* guest registers whose times are in memory */
    unsigned time_count, stored_count;
};

/* `reg` is about to change, so nothing is known of how other registers compare with it. */
static void forget(struct pmu_dataflow *flow, enum host_reg reg)
{
    for (int other = 0; other < HOST_REGS; other++)
        flow->lead[other][reg] = PMU_LONG_AGO;
    flow->lead[reg][reg] = 0;
}

void pmu_dataflow_begin(struct pmu_dataflow *flow, struct host_code *code,
                        const struct pmu_costs *costs)
{
    flow->code = code;
    flow->costs = costs;
    flow->dispatched = flow->uops = 0;
    flow->regs_taken = flow->unstored_count = 0;
    for (int reg = 0; reg < HOST_REGS; reg++) {
        flow->deferred[reg] = PMU_LONG_AGO;
        for (int other = 0; other < HOST_REGS; other++)
            flow->lead[reg][other] = PMU_LONG_AGO;
    }
    flow->lead[DISPATCH][DISPATCH] = 0;
}

/* Whether `a` is provably no earlier than `b`. */
static bool dominates(const struct pmu_dataflow *flow, struct pmu_time a, struct pmu_time b)
{
    return flow->lead[a.reg][b.reg] + a.offset >= b.offset;
}

/* Returns a register that holds `time` with no offset. It may be RAX. */
static enum host_reg materialize(struct host_code *code, struct pmu_time time)
{
    if (!time.offset)
        return time.reg;
    emit(code, LEA, RAX, at(time.reg, time.offset));
    return RAX;
}

static struct host_operand ready_of(uint8_t guest)
{
    return plus(IN_PIPELINE(now.flow.ready), guest * sizeof(int32_t));
}

static struct pmu_time deferred_time(const struct pmu_dataflow *flow, enum host_reg reg)
{
    return (struct pmu_time){reg, flow->deferred[reg]};
}

/* Makes retirement wait for `time`, without emitting code yet. Drops any terms that cannot win. */
static void defer_retirement(struct pmu_dataflow *flow, struct pmu_time time)
{
    time.offset -= flow->uops;
    for (int reg = 0; reg < HOST_REGS; reg++) {
        if (flow->deferred[reg] == PMU_LONG_AGO)
            continue;
        if (dominates(flow, deferred_time(flow, reg), time))
            return;
        if (dominates(flow, time, deferred_time(flow, reg)))
            flow->deferred[reg] = PMU_LONG_AGO;
    }
    flow->deferred[time.reg] = time.offset;
}

static void commit_retirement(struct pmu_dataflow *flow, enum host_reg reg)
{
    if (flow->deferred[reg] != PMU_LONG_AGO)
        pmu_emit_max(flow->code, RETIRE, in(materialize(flow->code, deferred_time(flow, reg))));
    flow->deferred[reg] = PMU_LONG_AGO;
}

/* The results of one instruction are neighbours in the list, so their time is computed once. */
static void store(struct host_code *code, const struct pmu_unstored *list, size_t count)
{
    enum host_reg value = RAX;

    for (size_t i = 0; i < count; i++) {
        struct pmu_time time = list[i].time;

        if (!i || time.reg != list[i - 1].time.reg || time.offset != list[i - 1].time.offset)
            value = materialize(code, time);
        emit(code, STORE, value, ready_of(list[i].guest));
    }
}

static void drop_unstored(struct pmu_dataflow *flow, const struct pmu_unstored *unstored)
{
    size_t index = unstored - flow->unstored;

    memmove(&flow->unstored[index], unstored + 1,
            (--flow->unstored_count - index) * sizeof *unstored);
}

static void store_early(struct pmu_dataflow *flow, const struct pmu_unstored *unstored)
{
    store(flow->code, unstored, 1);
    drop_unstored(flow, unstored);
}

/* Allocates registers round robin, first emitting whatever still depends on the old value. */
static enum host_reg take_reg(struct pmu_dataflow *flow)
{
    enum host_reg reg = time_regs[flow->regs_taken++ % PMU_COUNT(time_regs)];

    if (flow->regs_taken > PMU_COUNT(time_regs)) {
        for (unsigned i = flow->unstored_count; i--;)
            if (flow->unstored[i].time.reg == reg)
                store_early(flow, &flow->unstored[i]);
        commit_retirement(flow, reg);
    }
    forget(flow, reg);
    return reg;
}

static struct pmu_unstored *find_unstored(struct pmu_dataflow *flow, uint8_t guest)
{
    for (unsigned i = 0; i < flow->unstored_count; i++)
        if (flow->unstored[i].guest == guest)
            return &flow->unstored[i];
    return NULL;
}

static void add_time(const struct pmu_dataflow *flow, struct terms *terms, struct pmu_time time)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < terms->time_count; i++)
        if (dominates(flow, terms->times[i], time))
            return;
    for (unsigned i = 0; i < terms->time_count; i++)
        if (!dominates(flow, time, terms->times[i]))
            terms->times[kept++] = terms->times[i];
    terms->times[kept] = time;
    terms->time_count = kept + 1;
}

/* Collects what an instruction waits for: dispatch, the guest's registers `reads`, and `ends`. */
static void gather(struct pmu_dataflow *flow, struct terms *terms, const uint8_t *reads,
                   size_t read_count, const struct pmu_time *ends, size_t end_count)
{
    terms->times[0] = (struct pmu_time){DISPATCH, flow->dispatched};
    terms->time_count = 1;
    terms->stored_count = 0;
    for (size_t i = 0; i < read_count; i++) {
        if (!reads[i] || (i && memchr(reads, reads[i], i)))
            continue;

        const struct pmu_unstored *unstored = find_unstored(flow, reads[i]);
        if (unstored)
            add_time(flow, terms, unstored->time);
        else
            terms->stored[terms->stored_count++] = reads[i];
    }
    for (size_t i = 0; i < end_count; i++)
        add_time(flow, terms, ends[i]);
}

struct pmu_time pmu_dataflow_latest(struct pmu_dataflow *flow, const uint8_t *reads,
                                    size_t read_count, const struct pmu_time *ends,
                                    size_t end_count)
{
    enum host_reg reg = take_reg(flow); /* first, as it may move one of the terms to memory */
    int32_t *lead = flow->lead[reg];
    struct terms terms;

    gather(flow, &terms, reads, read_count, ends, end_count);
    emit(flow->code, LEA, reg, at(terms.times[0].reg, terms.times[0].offset));
    for (unsigned i = 1; i < terms.time_count; i++)
        pmu_emit_max(flow->code, reg, in(materialize(flow->code, terms.times[i])));
    for (unsigned i = 0; i < terms.stored_count; i++)
        pmu_emit_max(flow->code, reg, ready_of(terms.stored[i]));

    for (int other = 0; other < HOST_REGS; other++)
        lead[other] = PMU_LONG_AGO;
    for (const struct pmu_time *time = terms.times; time < terms.times + terms.time_count; time++)
        for (int other = 0; other < HOST_REGS; other++)
            lead[other] = pmu_later(lead[other], flow->lead[time->reg][other] + time->offset);
    lead[reg] = 0;
    return (struct pmu_time){reg, 0};
}

enum host_reg pmu_dataflow_address(struct pmu_dataflow *flow, const struct pmu_access *access,
                                   uint8_t lock)
{
    const uint8_t reads[] = {access->base, access->index, lock};

    return pmu_dataflow_latest(flow, reads, sizeof reads, NULL, 0).reg;
}

void pmu_dataflow_hold_dispatch(struct pmu_dataflow *flow, struct pmu_time done)
{
    commit_retirement(flow, DISPATCH);
    forget(flow, DISPATCH);
    flow->lead[done.reg][DISPATCH] = flow->dispatched - done.offset;
}

/* As pmu_dataflow_latest(), but with no code if one of the terms is known to be the latest. */
static struct pmu_time latest(struct pmu_dataflow *flow, const uint8_t *reads, size_t read_count,
                              const struct pmu_time *ends, size_t end_count)
{
    struct terms terms;

    gather(flow, &terms, reads, read_count, ends, end_count);
    if (terms.time_count == 1 && !terms.stored_count && terms.times[0].reg != DISPATCH)
        return terms.times[0];
    return pmu_dataflow_latest(flow, reads, read_count, ends, end_count);
}

static void set_ready(struct pmu_dataflow *flow, uint8_t guest, struct pmu_time time)
{
    const struct pmu_unstored *outdated = find_unstored(flow, guest);

    if (outdated)
        drop_unstored(flow, outdated);
    else if (flow->unstored_count == PMU_MOST_UNSTORED)
        store_early(flow, flow->unstored);
    flow->unstored[flow->unstored_count++] = (struct pmu_unstored){guest, time};
}

struct pmu_time pmu_dataflow_execute(struct pmu_dataflow *flow, const struct pmu_insn *insn,
                                     const struct pmu_time *ends, size_t end_count)
{
    struct pmu_time done = latest(flow, insn->reads, sizeof insn->reads, ends, end_count);

    done.offset += flow->costs->units[insn->unit];
    for (size_t i = 0; i < sizeof insn->writes; i++)
        if (insn->writes[i])
            set_ready(flow, insn->writes[i], done);
    if (pmu_lock_of(insn))
        set_ready(flow, PMU_LOCK, done);
    flow->uops += pmu_insn_uops(insn);
    defer_retirement(flow, done);
    if (flow->costs->ports[insn->unit]) {
        uint8_t port = pmu_port_of(insn->unit);

        /* Taking a register must leave that of `done` alone. */
        flow->regs_taken += time_regs[flow->regs_taken % PMU_COUNT(time_regs)] == done.reg;

        struct pmu_time free = latest(flow, &port, 1, NULL, 0);
        free.offset += flow->costs->ports[insn->unit];
        set_ready(flow, port, free);
        defer_retirement(flow, free);
    }
    flow->dispatched += pmu_insn_uops(insn);
    defer_retirement(flow, (struct pmu_time){DISPATCH, flow->dispatched});
    return done;
}

void pmu_dataflow_retirement(struct pmu_dataflow *flow, struct host_code *code, enum host_reg reg)
{
    if (reg != RETIRE || flow->uops)
        emit(code, LEA, reg, at(RETIRE, flow->uops));
    for (int other = 0; other < HOST_REGS; other++) {
        struct pmu_time time = {other, flow->deferred[other] + flow->uops};

        if (flow->deferred[other] != PMU_LONG_AGO)
            pmu_emit_max(code, reg, in(materialize(code, time)));
    }
}

void pmu_dataflow_retire(struct pmu_dataflow *flow)
{
    pmu_dataflow_retirement(flow, flow->code, RETIRE);
    flow->uops = 0;
    for (int reg = 0; reg < HOST_REGS; reg++)
        flow->deferred[reg] = PMU_LONG_AGO;
}

void pmu_dataflow_store(struct pmu_dataflow *flow, struct host_code *code)
{
    store(code, flow->unstored, flow->unstored_count);
}

void pmu_dataflow_end(struct pmu_dataflow *flow)
{
    pmu_dataflow_store(flow, flow->code);
    pmu_dataflow_retire(flow);
    emit_n(flow->code, ADD_N, in(DISPATCH), flow->dispatched);
}
