/* Turns perf record's options into meters on a process, and their samples into records. */
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include <pmuemu/sampler.h>
#include <pmuemu/text.h>

#include "base/bits.h"
#include "base/config.h"
#include "base/error.h"
#include "model/package.h"
#include "reports/perfdata/file.h"
#include "user/debug.h"

enum { DEPTH_WITHOUT_LBR = 16 };

struct source {
    struct pmu_sampler *sampler;
    struct pmu_meter *meters[PMU_MAX_CORES];
    unsigned signal; /* set in place of the meters, for what the process itself reports */
    uint64_t count;
};

/* The branch stacks that a task had when it last ran: one for each event. */
struct task_branches {
    size_t index; /* the task's */
    UT_hash_handle hh;
    struct saved_stack {
        unsigned count;
        struct pmu_branch_entry entries[PMU_MAX_BRANCHES];
    } stacks[];
};

struct pmu_sampler {
    struct pmu_process *process;
    struct pmu_event_list list;
    struct pmu_perf_event *events; /* this and the next have an item for each in the list */
    struct source *sources;
    struct pmu_perf_file file;
    struct task_branches *branches; /* of each live task, if samples have branch stacks */
    struct pmu_counts counts;       /* for the file's profiler */
};

#define KIND(name) (1U << PMU_BRANCH_##name)
#define CALLS (KIND(CALL) | KIND(INDIRECT_CALL))

static const struct filter_word {
    const char *name;
    uint64_t bit;
    unsigned kinds;
} filter_words[] = {
    {"any", PERF_SAMPLE_BRANCH_ANY, ~0U},
    {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL, CALLS},
    {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN, KIND(RETURN)},
    {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL, KIND(INDIRECT_CALL)},
    {"call", PERF_SAMPLE_BRANCH_CALL, KIND(CALL)},
    {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP, KIND(INDIRECT_JUMP)},
    {"cond", PERF_SAMPLE_BRANCH_COND, KIND(CONDITIONAL)},
    {"stack", PERF_SAMPLE_BRANCH_CALL_STACK, CALLS},
    {"u", PERF_SAMPLE_BRANCH_USER, 0},
    {"k", PERF_SAMPLE_BRANCH_KERNEL, 0},
    {"hv", PERF_SAMPLE_BRANCH_HV, 0},
    {"no_tx", PERF_SAMPLE_BRANCH_NO_TX, 0},
    {"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS, 0},
    {"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES, 0},
    {"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE, 0},
};

static enum pmu_status add_filter_word(const char *word, __u64 *bits, unsigned *kinds,
                                       struct pmu_error *error)
{
    struct pmu_suggestion near = {.word = word};

    for (size_t i = 0; i < PMU_COUNT(filter_words); i++) {
        if (!strcasecmp(word, filter_words[i].name)) {
            *bits |= filter_words[i].bit;
            *kinds |= filter_words[i].kinds;
            return PMU_OK;
        }
        pmu_suggestion_offer(&near, filter_words[i].name);
    }
    return pmu_fail(error, PMU_ERR_INPUT, "no branch filter \"%s\"%s", word,
                    pmu_suggestion_text(&near));
}

static enum pmu_status parse_filter(const char *text, __u64 *bits, struct pmu_branch_filter *filter,
                                    struct pmu_error *error)
{
    do {
        size_t length = strcspn(text, ",");
        char word[32];

        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (add_filter_word(word, bits, &filter->kinds, error))
            return PMU_ERR_INPUT;
        text += length;
    } while (*text++);
    if (!filter->kinds)
        add_filter_word("any", bits, &filter->kinds, error);
    filter->user = *bits & PERF_SAMPLE_BRANCH_USER || !(*bits & PERF_SAMPLE_BRANCH_PLM_ALL);
    filter->call_stack = *bits & PERF_SAMPLE_BRANCH_CALL_STACK;
    if (filter->call_stack)
        filter->kinds = CALLS;
    return PMU_OK;
}

static bool counts_only(const struct pmu_event *event, unsigned signal)
{
    const struct pmu_formula *formula = &event->formula;

    return formula->term_count == 1 && formula->terms[0].signal == signal && !formula->threshold;
}

/* PMU_SIG_PAGE_FAULTS or a later one, if that is all that the event counts; else 0. */
static unsigned kernel_signal(const struct pmu_event *event)
{
    unsigned signal = event->formula.terms[0].signal;

    return signal >= PMU_SIG_PAGE_FAULTS && counts_only(event, signal) ? signal : 0;
}

static enum pmu_status choose_period(const struct pmu_sampler_config *config,
                                     const struct pmu_profile *profile,
                                     const struct pmu_event *event, uint64_t *period,
                                     struct pmu_error *error)
{
    *period = event->period ? event->period : config->period;
    if (*period)
        return PMU_OK;
    if (!config->frequency) {
        *period = kernel_signal(event) ? 1 : PMU_DEFAULT_PERIOD;
        return PMU_OK;
    }
    if (!counts_only(event, PMU_SIG_CYCLES) && !counts_only(event, PMU_SIG_REFERENCE_CYCLES))
        return pmu_fail(error, PMU_ERR_INPUT, "%s has no fixed rate, so give its period with -c",
                        event->name);

    uint64_t rate =
        event->type == PMU_EVENT_SOFTWARE ? PMU_NS_PER_SECOND : pmu_profile_base_hz(profile);
    *period = pmu_max(rate / config->frequency, 1);
    return PMU_OK;
}

static void take_sample(void *context, const struct pmu_sample *sample)
{
    struct source *source = context;

    pmu_perf_sample(&source->sampler->file, source - source->sampler->sources, sample);
}

/*
 * Waits for the model's thread, which writes the samples. That keeps records in order, with no
 * lock.
 */
static struct pmu_perf_file *settled_file(struct pmu_sampler *sampler)
{
    pmu_process_core(sampler->process);
    return &sampler->file;
}

static struct task_branches *branches_of(const struct pmu_sampler *sampler,
                                         const struct pmu_task_info *task)
{
    struct task_branches *branches;

    HASH_FIND(hh, sampler->branches, &task->index, sizeof task->index, branches);
    return branches;
}

static void add_branches(struct pmu_sampler *sampler, const struct pmu_task_info *task)
{
    if (!(sampler->events->attr.sample_type & PERF_SAMPLE_BRANCH_STACK))
        return;

    struct task_branches *branches =
        calloc(1, sizeof *branches + sampler->list.count * sizeof *branches->stacks);
    if (branches) {
        branches->index = task->index;
        HASH_ADD(hh, sampler->branches, index, sizeof branches->index, branches);
    }
    if (!branches || !branches->hh.tbl) {
        free(branches);
        sampler->file.out_of_memory = true;
    }
}

static void drop_branches(struct pmu_sampler *sampler, struct task_branches *branches)
{
    if (branches)
        HASH_DEL(sampler->branches, branches);
    free(branches);
}

static void free_branches(struct pmu_sampler *sampler)
{
    struct task_branches *branches = sampler->branches, *next;

    HASH_CLEAR(hh, sampler->branches);
    for (; branches; branches = next) {
        next = branches->hh.next;
        free(branches);
    }
}

/* An event's meter on the running core, or null. */
static struct pmu_meter *running_meter(const struct pmu_sampler *sampler, size_t event)
{
    return sampler->sources[event].meters[pmu_core_index(sampler->file.core)];
}

static void save_branches(struct pmu_sampler *sampler)
{
    struct task_branches *branches = branches_of(sampler, &sampler->file.task);

    for (size_t i = 0; branches && i < sampler->list.count; i++)
        if (running_meter(sampler, i))
            branches->stacks[i].count =
                pmu_meter_save_branches(running_meter(sampler, i), branches->stacks[i].entries);
}

static void load_branches(struct pmu_sampler *sampler, bool empty)
{
    const struct task_branches *branches = branches_of(sampler, &sampler->file.task);

    for (size_t i = 0; branches && i < sampler->list.count; i++)
        if (running_meter(sampler, i))
            pmu_meter_load_branches(running_meter(sampler, i), branches->stacks[i].entries,
                                    empty ? 0 : branches->stacks[i].count);
}

static void on_rename(void *context, const struct pmu_task_info *task, bool exec)
{
    struct pmu_perf_file *file = settled_file(context);

    if (task->index == file->task.index)
        file->task = *task;
    if (exec)
        load_branches(context, true);
    pmu_perf_comm(file, task, exec);
}

static void on_switch(void *context, const struct pmu_task_info *task)
{
    struct pmu_sampler *sampler = context;

    save_branches(sampler);
    sampler->file.core = pmu_process_core(sampler->process);
    sampler->file.task = *task;
    load_branches(sampler, false);
}

static void on_fork(void *context, const struct pmu_task_info *task)
{
    pmu_perf_task(settled_file(context), PERF_RECORD_FORK, task);
    add_branches(context, task);
}

static void on_end(void *context, const struct pmu_task_info *task)
{
    pmu_perf_task(settled_file(context), PERF_RECORD_EXIT, task);
    drop_branches(context, branches_of(context, task));
}

static void on_mapping(void *context, const struct pmu_mapping *mapping)
{
    pmu_perf_mmap(settled_file(context), mapping);
}

static void count_signal(struct pmu_sampler *sampler, unsigned signal, struct pmu_sample *sample)
{
    for (size_t i = 0; i < sampler->list.count; i++) {
        struct source *source = &sampler->sources[i];

        if (source->signal != signal || ++source->count % sampler->events[i].attr.sample_period)
            continue;
        if (sampler->file.profiler)
            pmu_profiler_arrive(sampler->file.profiler, sample->pc);
        sample->time = pmu_core_time(pmu_process_core(sampler->process));
        take_sample(source, sample);
    }
}

static void on_page_fault(void *context, uint64_t pc, uint64_t address, uint64_t page_size)
{
    count_signal(context, PMU_SIG_PAGE_FAULTS,
                 &(struct pmu_sample){.pc = pc, .data = {.va = address, .page_size = page_size}});
}

static void on_scheduled(void *context, enum pmu_package_signal signal, uint64_t pc)
{
    count_signal(context, signal, &(struct pmu_sample){.pc = pc});
}

static uint64_t sample_type(const struct pmu_sampler_config *config, size_t events)
{
    return PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
           (events > 1 ? PERF_SAMPLE_IDENTIFIER : 0) |
           (config->chain_depth ? PERF_SAMPLE_CALLCHAIN : 0) |
           (config->branches ? PERF_SAMPLE_BRANCH_STACK : 0) |
           (config->data ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0) |
           (config->physical ? PERF_SAMPLE_PHYS_ADDR : 0) |
           (config->weight ? PERF_SAMPLE_WEIGHT : 0) |
           (config->data_page_size ? PERF_SAMPLE_DATA_PAGE_SIZE : 0) |
           (config->code_page_size ? PERF_SAMPLE_CODE_PAGE_SIZE : 0);
}

static enum pmu_status start_event(struct pmu_sampler *sampler, size_t index,
                                   const struct pmu_sampler_config *config, struct pmu_error *error)
{
    struct pmu_package *package = pmu_process_package(sampler->process);
    const struct pmu_profile *profile = pmu_core_profile(pmu_package_core(package, 0));
    const struct pmu_event *event = &sampler->list.events[index];
    struct source *source = &sampler->sources[index];
    struct pmu_sampling sampling = {.context = source, .sample = take_sample};
    struct perf_event_attr *attr = &sampler->events[index].attr;
    bool tracks = index == 0; /* as in perf, the first event carries the other records */
    enum pmu_status status = choose_period(config, profile, event, &sampling.period, error);

    source->sampler = sampler;
    sampler->events[index].name = event->name;
    *attr = (struct perf_event_attr){
        .type = event->type,
        .size = PMU_PERF_ATTR_SIZE,
        .config = event->config,
        .config1 = event->config1,
        .sample_period = sampling.period,
        .sample_type = sample_type(config, sampler->list.count),
        .read_format = PERF_FORMAT_ID,
        .disabled = true,
        .inherit = true,
        .enable_on_exec = true,
        .exclude_user = !event->user,
        .exclude_kernel = true, /* none runs, and perf would warn that it has no map of one */
        .exclude_hv = !event->user || !event->kernel,
        .precise_ip = pmu_min(event->precise, 3),
        .sample_id_all = true,
        .mmap = tracks,
        .mmap2 = tracks,
        .mmap_data = tracks && config->data,
        .comm = tracks,
        .comm_exec = tracks,
        .task = tracks,
        .sample_max_stack = config->chain_depth,
    };
    if (!status && config->branches) {
        unsigned usual = pmu_profile_lbr_depth(profile) ?: DEPTH_WITHOUT_LBR;

        sampling.branch_depth = config->branch_depth ? config->branch_depth : usual;
        status = parse_filter(config->branches, &attr->branch_sample_type, &sampling.branch_filter,
                              error);
    }
    source->signal = kernel_signal(event);
    for (unsigned i = 0; !status && !source->signal && i < pmu_package_cores(package); i++) {
        status = pmu_meter_new(pmu_package_core(package, i), event, &source->meters[i], error);
        if (!status)
            status = pmu_meter_sample(source->meters[i], &sampling, error);
    }
    return status;
}

static enum pmu_status start_events(struct pmu_sampler *sampler,
                                    const struct pmu_sampler_config *config,
                                    struct pmu_error *error)
{
    static const char *const defaults[] = {"cycles", NULL};
    const char *const *lists = config->events && *config->events ? config->events : defaults;
    struct pmu_package *package = pmu_core_package(pmu_process_core(sampler->process));
    enum pmu_status status = PMU_OK;

    for (; !status && *lists; lists++)
        status = pmu_package_parse_events(package, *lists, &sampler->list, error);
    if (status)
        return status;
    sampler->events = calloc(sampler->list.count, sizeof *sampler->events);
    sampler->sources = calloc(sampler->list.count, sizeof *sampler->sources);
    if (!sampler->events || !sampler->sources)
        return pmu_fail_memory(error);
    for (size_t i = 0; !status && i < sampler->list.count; i++)
        status = start_event(sampler, i, config, error);
    return status;
}

/*
 * Only the profiler's stack is wanted, so it counts an event that is cheap to follow. It has to
 * hear of each switch of tasks before the sampler does.
 */
static enum pmu_status follow_calls(struct pmu_sampler *sampler, struct pmu_error *error)
{
    static const char *const events[] = {"page-faults", NULL};
    enum pmu_status status =
        pmu_counts_start_process(&sampler->counts, sampler->process, events, 0, error);

    return status ? status
                  : pmu_profiler_new(&sampler->counts, &PMU_PROFILER_CONFIG_INIT,
                                     &sampler->file.profiler, error);
}

enum pmu_status pmu_sampler_new(struct pmu_process *process,
                                const struct pmu_sampler_config *config, FILE *out,
                                struct pmu_sampler **sampler, struct pmu_error *error)
{
    struct pmu_sampler_config own = PMU_SAMPLER_CONFIG_INIT;
    enum pmu_status status =
        pmu_config_adopt(&own, config, false, "PMU_SAMPLER_CONFIG_INIT", error);

    if (status)
        return status;
    if (own.chain_depth > PMU_MAX_CHAIN)
        return pmu_fail(error, PMU_ERR_LIMIT, "a call chain has at most %d entries", PMU_MAX_CHAIN);

    struct pmu_sampler *made = calloc(1, sizeof *made);
    struct pmu_process_listener listener = {.context = made,
                                            .mapped = on_mapping,
                                            .page_fault = on_page_fault,
                                            .switched = on_switch,
                                            .forked = on_fork,
                                            .renamed = on_rename,
                                            .exited = on_end,
                                            .scheduled = on_scheduled};

    if (!made)
        return pmu_fail_memory(error);
    made->process = process;
    status = start_events(made, &own, error);
    made->file = (struct pmu_perf_file){
        .out = out,
        .core = pmu_process_core(process),
        .task = *pmu_process_running(process),
        .cores = pmu_package_cores(pmu_process_package(process)),
        .arch = pmu_process_arch_name(process),
        .command = own.command,
        .events = made->events,
        .event_count = made->list.count,
    };
    if (!status && own.chain_depth)
        status = follow_calls(made, error);
    if (!status) {
        add_branches(made, &made->file.task);
        status = pmu_perf_begin(&made->file, error);
    }
    if (!status)
        status = pmu_process_listen(process, &listener, error);
    if (status)
        pmu_sampler_free(made);
    else
        *sampler = made;
    return status;
}

enum pmu_status pmu_sampler_finish(struct pmu_sampler *sampler, uint64_t *samples,
                                   struct pmu_error *error)
{
    struct pmu_perf_file *file = settled_file(sampler);

    for (const struct pmu_task_info *task = NULL;
         (task = pmu_process_next_task(sampler->process, task));)
        if (task->pid == PMU_PROCESS_PID)
            pmu_perf_task(file, PERF_RECORD_EXIT, task);
    *samples = sampler->file.samples;

    enum pmu_status status = file->profiler ? pmu_profiler_check(file->profiler, error) : PMU_OK;
    return status ? status : pmu_perf_end(file, error);
}

enum pmu_status pmu_sampler_cache(const struct pmu_sampler *sampler, const char *folder,
                                  struct pmu_error *error)
{
    return pmu_perf_cache(&sampler->file, folder, error);
}

void pmu_sampler_free(struct pmu_sampler *sampler)
{
    if (!sampler)
        return;
    pmu_process_core(sampler->process);
    pmu_process_unlisten(sampler->process, sampler);
    for (size_t i = 0; sampler->sources && i < sampler->list.count; i++)
        for (unsigned core = 0; core < PMU_MAX_CORES; core++)
            pmu_meter_free(sampler->sources[i].meters[core]);
    free_branches(sampler);
    pmu_profiler_free(sampler->file.profiler);
    pmu_counts_free(&sampler->counts);
    pmu_perf_release(&sampler->file);
    pmu_event_list_free(&sampler->list);
    free(sampler->events);
    free(sampler->sources);
    free(sampler);
}
