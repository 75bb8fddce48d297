/* Reads the profiled events from the model, as quickly as each allows. No kernel code runs. */
#include <stdlib.h>

#include "base/bits.h"
#include "reports/profile/profiler.h"
#include "reports/task_counts.h"

/* With more terms, a compiled block would grow too long. */
enum { MOST_COST_TERMS = 512 };
/* From this many, it is quicker to add up the totals of branches as vectors. */
enum { MANY_TERMS = 8 };

PMU_INLINE uint64_t read_event(const struct pmu_event_reader *reader, const uint64_t *branches,
                               uint64_t cycles)
{
    uint64_t sum = 0;

    if (reader->reading != PMU_READS_SUM)
        return reader->reading == PMU_READS_CYCLES ? cycles : pmu_meter_read(reader->meter);
    for (unsigned i = 0; i < reader->scattered_count; i++)
        sum += *reader->terms[i].total * reader->terms[i].weight;
    if (reader->scattered_count == reader->term_count)
        return sum;

    uint64_t lanes __attribute__((vector_size(32))) = {0};
    __typeof__(lanes) totals, mask;

#pragma GCC unroll 16
    for (unsigned i = 0; i < PMU_BRANCH_SIGNALS; i += 4) {
        memcpy(&totals, &branches[i], sizeof totals);
        memcpy(&mask, &reader->branch_masks[i], sizeof mask);
        lanes += totals & mask;
    }
    return sum + lanes[0] + lanes[1] + lanes[2] + lanes[3];
}

PMU_VECTOR_CLONES void pmu_profiler_charge(struct pmu_profiler *profiler,
                                           struct pmu_core_readers *core,
                                           struct pmu_location *location, bool is_up_to_date)
{
    struct pmu_profiled_task *task = profiler->task;
    uint64_t kept = -(uint64_t)pmu_profiler_is_counting(profiler, task);
    uint64_t cycles = pmu_pipeline_cycles(core->pipeline);
    struct pmu_event_reader *end = core->readers + core->count;

    for (struct pmu_event_reader *reader = core->readers; reader < end; reader++) {
        if (reader->reading == PMU_READS_KERNEL_EVENT && !is_up_to_date)
            continue;

        uint64_t now = pmu_max(read_event(reader, core->branches, cycles), reader->last);
        uint64_t cost = (now - reader->last) & kept;
        size_t place = reader->place;

        reader->last = now;
        task->costs[place] += cost;
        if (location)
            location->costs[place] += cost;
    }
}

void pmu_profiler_charge_faults(struct pmu_profiler *profiler, uint64_t step, uint64_t pc)
{
    struct pmu_fault_queue *queue = &profiler->queue;
    struct pmu_profiled_task *task = profiler->task;
    struct pmu_core_readers *core = profiler->cores[0];
    bool counts = pmu_profiler_is_counting(profiler, task);

    for (; queue->taken != queue->added; queue->taken++) {
        struct pmu_queued_fault fault = queue->faults[queue->taken % PMU_QUEUED_FAULTS];

        /* A signal may have come between a fault and its instruction. */
        if (fault.step > step || (fault.step == step && fault.pc == pc))
            return;

        struct pmu_location *location = pmu_profiler_locate(profiler, fault.pc);
        if (location == profiler->stub)
            location = task->location;
        for (struct pmu_event_reader *reader = core->readers; reader < core->readers + core->count;
             reader++) {
            reader->last += reader->counts_faults;
            task->costs[reader->place] += reader->counts_faults && counts;
            location->costs[reader->place] += reader->counts_faults && counts;
        }
    }
}

static const struct pmu_event_reader *find_reader(const struct pmu_core_readers *core, size_t place)
{
    const struct pmu_event_reader *reader = core->readers;

    while (reader->place != place)
        reader++;
    return reader;
}

uint64_t pmu_profiler_convert(const struct pmu_profiler *profiler, size_t place, uint64_t cycles)
{
    uint64_t all_cycles = 0, all_events = 0;

    if (!profiler->is_clock[place])
        return cycles;
    for (unsigned i = 0; i < PMU_MAX_CORES && profiler->cores[i]; i++) {
        const struct pmu_event_reader *reader = find_reader(profiler->cores[i], place);

        all_cycles += reader->last;
        all_events += pmu_meter_read(reader->meter);
    }
    return all_cycles ? (uint64_t)((unsigned __int128)cycles * all_events / all_cycles) : 0;
}

static enum pmu_reading choose_reading(struct pmu_event_reader *reader,
                                       const struct pmu_formula *formula,
                                       const struct pmu_pipeline *pipeline)
{
    unsigned signal = formula->term_count ? formula->terms[0].signal : PMU_SIG_NONE;

    reader->counts_faults = signal == PMU_SIG_PAGE_FAULTS;
    if (signal >= PMU_SIG_TIME)
        return PMU_READS_KERNEL_EVENT;
    if (!formula->user || formula->threshold || formula->min_latency)
        return PMU_READS_METER;
    if (formula->term_count == 1 &&
        (signal == PMU_SIG_CYCLES || signal == PMU_SIG_REFERENCE_CYCLES ||
         signal == PMU_SIG_BUS_CYCLES))
        return PMU_READS_CYCLES;
    for (unsigned i = 0; i < formula->term_count; i++) {
        struct pmu_term term = formula->terms[i];

        reader->terms[i].total = pmu_pipeline_total_at(pipeline, term.signal, true);
        reader->terms[i].weight = (int64_t)term.weight;
        /* With any other negative term the sum could dip, which a count must not. */
        if (!reader->terms[i].total || formula->divisor ||
            (term.weight < 0 && term.signal != PMU_SIG_MODIFIES))
            return PMU_READS_METER;
    }
    reader->term_count = reader->scattered_count = formula->term_count;
    if (formula->term_count < MANY_TERMS)
        return PMU_READS_SUM;
    /* The terms are in the order of their signals, which puts those of branches last. */
    for (; reader->scattered_count; reader->scattered_count--) {
        struct pmu_term term = formula->terms[reader->scattered_count - 1];

        if (term.signal < PMU_SIG_BRANCHES || term.weight != 1)
            break;
        reader->branch_masks[term.signal - PMU_SIG_BRANCHES] = UINT64_MAX;
    }
    return PMU_READS_SUM;
}

bool pmu_profiler_add_core(struct pmu_profiler *profiler, unsigned index)
{
    struct pmu_counts *counts = profiler->counts;
    struct pmu_core_readers *core = profiler->cores[index] =
        calloc(1, sizeof *core + profiler->width * sizeof *core->readers);

    if (!core)
        return false;

    struct pmu_core *model = pmu_package_core(pmu_process_package(profiler->process), index);

    core->pipeline = pmu_core_pipeline(model);
    core->branches = pmu_pipeline_total_at(core->pipeline, PMU_SIG_BRANCHES, true);
    /* The clock is needed only to cut it down. */
    for (size_t place = !profiler->config.functions; place < profiler->width; place++) {
        const struct pmu_count *count = pmu_count_at(counts, place);
        struct pmu_meter *meter = index ? counts->tasks->sums[place].meters[index] : count->meter;

        if (!count->supported || !meter)
            continue;

        const struct pmu_formula *formula = pmu_event_formula(count->event, model);
        struct pmu_event_reader *reader = &core->readers[core->count++];
        profiler->cores_differ |= formula != &count->event->formula;
        reader->place = place;
        reader->meter = meter;
        reader->reading = choose_reading(reader, formula, core->pipeline);
        profiler->counts_kernel_events |= reader->reading == PMU_READS_KERNEL_EVENT;
        profiler->is_clock[place] |= reader->reading == PMU_READS_CYCLES;
    }
    pmu_pipeline_follow(core->pipeline, &profiler->follower);
    return true;
}

/* Appends the terms of one signal. False if compiled code could not charge them. */
static bool add_terms(struct pmu_profiler *profiler, struct pmu_cost_terms *all, unsigned signal)
{
    const struct pmu_core_readers *core = profiler->cores[0];
    uint32_t count = all->first[signal];

    for (const struct pmu_event_reader *reader = core->readers;
         reader < core->readers + core->count; reader++) {
        const uint64_t *total = pmu_pipeline_total_at(core->pipeline, signal, true);
        int64_t weight = reader->reading == PMU_READS_CYCLES && signal == PMU_SIG_CYCLES;

        if (reader->reading == PMU_READS_METER)
            return false;
        for (unsigned i = 0; i < reader->term_count; i++)
            weight += reader->terms[i].total == total ? reader->terms[i].weight : 0;
        if (!weight)
            continue;
        if (count == MOST_COST_TERMS || !pmu_pipeline_can_charge(core->pipeline, signal))
            return false;
        all->terms[count++] = (struct pmu_cost_term){reader->place, signal, (int8_t)weight};
    }
    all->first[signal + 1] = count;
    return true;
}

bool pmu_profiler_find_terms(struct pmu_profiler *profiler)
{
    struct pmu_cost_terms *all = calloc(1, sizeof *all + MOST_COST_TERMS * sizeof *all->terms);
    unsigned signal = 0;

    if (!all)
        return false;
    while (!profiler->cores_differ && signal < PMU_SIG_COUNT && add_terms(profiler, all, signal))
        signal++;
    if (signal == PMU_SIG_COUNT)
        profiler->follower.terms = all;
    else
        free(all);
    return true;
}
