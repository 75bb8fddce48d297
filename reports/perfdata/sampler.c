/* Turns perf record's options into meters on a process, and their samples into records. */
#include <stdlib.h>
#include <string.h>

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
    struct pmu_meter *meter; /* null for page faults, which the process reports */
    uint64_t faults;
};

struct pmu_sampler {
    struct pmu_process *process;
    struct pmu_event_list list;
    struct pmu_perf_event *events; /* this and the next have an item for each in the list */
    struct source *sources;
    struct pmu_perf_file file;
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

static enum pmu_status choose_period(const struct pmu_sampler_config *config,
                                     const struct pmu_profile *profile,
                                     const struct pmu_event *event, uint64_t *period,
                                     struct pmu_error *error)
{
    *period = event->period ? event->period : config->period;
    if (*period)
        return PMU_OK;
    if (!config->frequency) {
        *period = counts_only(event, PMU_SIG_PAGE_FAULTS) ? 1 : PMU_DEFAULT_PERIOD;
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

static void on_name(void *context, const char *name, bool exec)
{
    pmu_perf_comm(settled_file(context), name, exec);
}

static void on_mapping(void *context, const struct pmu_mapping *mapping)
{
    pmu_perf_mmap(settled_file(context), mapping);
}

static void on_page_fault(void *context, uint64_t pc, uint64_t address, uint64_t page_size)
{
    struct pmu_sampler *sampler = context;

    for (size_t i = 0; i < sampler->list.count; i++) {
        struct source *source = &sampler->sources[i];

        if (source->meter || ++source->faults % sampler->events[i].attr.sample_period)
            continue;
        take_sample(source, &(struct pmu_sample){
                                .pc = pc,
                                .time = pmu_core_time(pmu_process_core(sampler->process)),
                                .data = {.va = address, .page_size = page_size},
                            });
    }
}

static uint64_t sample_type(const struct pmu_sampler_config *config, size_t events)
{
    return PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
           (events > 1 ? PERF_SAMPLE_IDENTIFIER : 0) |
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
    struct pmu_core *core = pmu_process_core(sampler->process);
    const struct pmu_profile *profile = pmu_core_profile(core);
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
        .enable_on_exec = true,
        .exclude_user = !event->user,
        .exclude_kernel = !event->kernel,
        .exclude_hv = !event->user || !event->kernel,
        .precise_ip = pmu_min(event->precise, 3),
        .sample_id_all = true,
        .mmap = tracks,
        .mmap2 = tracks,
        .mmap_data = tracks && config->data,
        .comm = tracks,
        .comm_exec = tracks,
        .task = tracks,
    };
    if (!status && config->branches) {
        unsigned usual = pmu_profile_lbr_depth(profile) ?: DEPTH_WITHOUT_LBR;

        sampling.branch_depth = config->branch_depth ? config->branch_depth : usual;
        status = parse_filter(config->branches, &attr->branch_sample_type, &sampling.branch_filter,
                              error);
    }
    if (status || counts_only(event, PMU_SIG_PAGE_FAULTS))
        return status;
    status = pmu_meter_new(core, event, &source->meter, error);
    return status ? status : pmu_meter_sample(source->meter, &sampling, error);
}

static enum pmu_status start_events(struct pmu_sampler *sampler,
                                    const struct pmu_sampler_config *config,
                                    struct pmu_error *error)
{
    static const char *const defaults[] = {"cycles", NULL};
    const char *const *lists = config->events && *config->events ? config->events : defaults;
    const struct pmu_profile *profile = pmu_core_profile(pmu_process_core(sampler->process));
    enum pmu_status status = PMU_OK;

    for (; !status && *lists; lists++)
        status = pmu_event_list_parse(profile, *lists, &sampler->list, error);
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

enum pmu_status pmu_sampler_new(struct pmu_process *process,
                                const struct pmu_sampler_config *config, FILE *out,
                                struct pmu_sampler **sampler, struct pmu_error *error)
{
    struct pmu_sampler_config own = PMU_SAMPLER_CONFIG_INIT;
    enum pmu_status status =
        pmu_config_adopt(&own, config, false, "PMU_SAMPLER_CONFIG_INIT", error);

    if (status)
        return status;

    struct pmu_sampler *made = calloc(1, sizeof *made);
    struct pmu_process_listener listener = {
        .context = made, .named = on_name, .mapped = on_mapping, .page_fault = on_page_fault};

    if (!made)
        return pmu_fail_memory(error);
    made->process = process;
    status = start_events(made, &own, error);
    made->file = (struct pmu_perf_file){
        .out = out,
        .core = pmu_process_core(process),
        .arch = pmu_process_arch_name(process),
        .command = own.command,
        .events = made->events,
        .event_count = made->list.count,
    };
    if (!status)
        status = pmu_perf_begin(&made->file, error);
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
    pmu_perf_exit(settled_file(sampler));
    *samples = sampler->file.samples;
    return pmu_perf_end(&sampler->file, error);
}

void pmu_sampler_free(struct pmu_sampler *sampler)
{
    if (!sampler)
        return;
    pmu_process_core(sampler->process);
    for (size_t i = 0; sampler->sources && i < sampler->list.count; i++)
        pmu_meter_free(sampler->sources[i].meter);
    pmu_perf_release(&sampler->file);
    pmu_event_list_free(&sampler->list);
    free(sampler->events);
    free(sampler->sources);
    free(sampler);
}
