/* The records that the kernel would write, laid out as in <linux/perf_event.h>. */
#include <string.h>
#include <sys/mman.h>

#include <pmuemu/sampler.h>

#include "base/bits.h"
#include "reports/perfdata/file.h"

enum {
    /* perf's own record. It lets a reader stop holding earlier ones back for sorting. */
    RECORD_FINISHED_ROUND = 68,
    SAMPLES_PER_ROUND = 4096,
};

struct task {
    uint32_t pid, tid;
};

static struct task ids_of(const struct pmu_task_info *task)
{
    return (struct task){task->pid, task->tid};
}

static uint64_t to_ns(const struct pmu_perf_file *file, uint64_t ticks)
{
    return (unsigned __int128)ticks * PMU_NS_PER_SECOND /
           pmu_profile_base_hz(pmu_core_profile(file->core));
}

/*
 * perf sorts records by time, and one core may be a turn behind another. So that no sample moves
 * past the mapping or the exit that explains it, such a change is dated after all that precedes it,
 * and nothing that follows is dated earlier.
 */
static uint64_t date_change(struct pmu_perf_file *file)
{
    file->change_ns =
        pmu_max(to_ns(file, pmu_core_time(file->core)), pmu_max(file->change_ns, file->last_ns));
    return file->change_ns;
}

/* Any record but a sample: `body`, a name if there is one, and sample_id_all's fields. */
static void write_record(struct pmu_perf_file *file, uint32_t type, uint16_t misc, const void *body,
                         size_t size, const char *name)
{
    struct {
        struct task task;
        uint64_t time, id;
    } end = {ids_of(&file->task), date_change(file), pmu_perf_id(0)};
    bool has_id = file->events->attr.sample_type & PERF_SAMPLE_IDENTIFIER;
    size_t end_size = sizeof end - (has_id ? 0 : sizeof end.id);
    size_t name_size = name ? pmu_align_up(strlen(name) + 1, sizeof(uint64_t)) : 0;
    struct perf_event_header header = {type, misc, sizeof header + size + name_size + end_size};

    fwrite(&header, sizeof header, 1, file->out);
    fwrite(body, 1, size, file->out);
    if (name)
        pmu_perf_put_padded(file->out, name, name_size);
    fwrite(&end, end_size, 1, file->out);
}

void pmu_perf_comm(struct pmu_perf_file *file, const struct pmu_task_info *task, bool exec)
{
    struct task body = ids_of(task);

    write_record(file, PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0, &body, sizeof body,
                 task->name);
}

void pmu_perf_mmap(struct pmu_perf_file *file, const struct pmu_mapping *mapping)
{
    bool code = mapping->rights & PMU_PAGE_EXECUTE, has_file = *mapping->name == '/';
    /* The device and inode stay 0, so that the file does not depend on the host's disks. */
    struct {
        struct task task;
        uint64_t start, size, offset;
        uint64_t device, inode, generation;
        uint32_t protection, flags;
    } body = {
        .task = ids_of(&file->task),
        .start = mapping->start,
        .size = mapping->size,
        .offset = has_file ? mapping->offset : mapping->start,
        .protection = (mapping->rights & PMU_PAGE_READ ? PROT_READ : 0) |
                      (mapping->rights & PMU_PAGE_WRITE ? PROT_WRITE : 0) | (code ? PROT_EXEC : 0),
        .flags = mapping->shared ? MAP_SHARED : MAP_PRIVATE,
    };

    if (!code && !file->events->attr.mmap_data)
        return;
    write_record(file, PERF_RECORD_MMAP2,
                 PERF_RECORD_MISC_USER | (code ? 0 : PERF_RECORD_MISC_MMAP_DATA), &body,
                 sizeof body, *mapping->name ? mapping->name : "//anon");
    if (code && has_file)
        pmu_perf_add_object(file, mapping->name);
}

void pmu_perf_task(struct pmu_perf_file *file, uint32_t type, const struct pmu_task_info *task)
{
    struct {
        uint32_t pid, parent_pid, tid, parent_tid;
        uint64_t time;
    } body = {task->pid, task->creator_pid, task->tid, task->creator_tid, date_change(file)};

    write_record(file, type, 0, &body, sizeof body, NULL);
}

static uint64_t data_source(const struct pmu_sample *sample)
{
    static const uint8_t operations[] = {
        [PMU_ACCESS_LOAD] = PERF_MEM_OP_LOAD,
        [PMU_ACCESS_STORE] = PERF_MEM_OP_STORE,
        [PMU_ACCESS_MODIFY] = PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE,
        [PMU_ACCESS_PREFETCH] = PERF_MEM_OP_PFETCH,
        [PMU_ACCESS_FLUSH] = PERF_MEM_OP_NA,
    };
    /* Older readers know the first way to name a level, and newer ones prefer the second. */
    static const uint64_t levels[PMU_SOURCE_KINDS] = {
        [PMU_SOURCE_L1] = PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVLNUM, L1),
        [PMU_SOURCE_L2] = PERF_MEM_S(LVL, L2) | PERF_MEM_S(LVLNUM, L2),
        [PMU_SOURCE_L3] = PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVLNUM, L3),
        [PMU_SOURCE_PEER] = PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVLNUM, L3),
        [PMU_SOURCE_MEMORY] = PERF_MEM_S(LVL, LOC_RAM) | PERF_MEM_S(LVLNUM, RAM),
    };
    const struct pmu_sample_data *data = &sample->data;

    if (!sample->has_data)
        return PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA) |
               PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA);
    return operations[data->kind] | levels[data->source] | PERF_MEM_S(LVL, HIT) |
           PERF_MEM_S(SNOOP, NONE) | (data->locked ? PERF_MEM_S(LOCK, LOCKED) : 0) |
           (data->walked ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT)) |
           (data->tlb_miss ? PERF_MEM_S(TLB, L2) : PERF_MEM_S(TLB, L1));
}

static uint64_t *put_chain(uint64_t *word, struct pmu_profiler *profiler, size_t depth, uint64_t pc)
{
    size_t callers = pmu_profiler_callers(profiler, word + 3, depth - 1);

    *word++ = 2 + callers;
    *word++ = PERF_CONTEXT_USER;
    *word++ = pc;
    return word + callers;
}

static uint64_t *put_branches(uint64_t *word, uint64_t filter, const struct pmu_sample *sample)
{
    static const uint8_t types[PMU_BRANCH_KINDS] = {
        [PMU_BRANCH_CONDITIONAL] = PERF_BR_COND,
        [PMU_BRANCH_JUMP] = PERF_BR_UNCOND,
        [PMU_BRANCH_INDIRECT_JUMP] = PERF_BR_IND,
        [PMU_BRANCH_CALL] = PERF_BR_CALL,
        [PMU_BRANCH_INDIRECT_CALL] = PERF_BR_IND_CALL,
        [PMU_BRANCH_RETURN] = PERF_BR_RET,
        [PMU_BRANCH_FAR] = PERF_BR_SYSCALL,
    };
    bool flags = !(filter & PERF_SAMPLE_BRANCH_NO_FLAGS);

    *word++ = sample->branch_count;
    for (unsigned i = 0; i < sample->branch_count; i++) {
        const struct pmu_branch_entry *branch = &sample->branches[i];
        struct perf_branch_entry entry = {
            .from = branch->from,
            .to = branch->to,
            .mispred = flags && branch->mispredicted,
            .predicted = flags && !branch->mispredicted,
            .type = filter & PERF_SAMPLE_BRANCH_TYPE_SAVE ? types[branch->kind] : PERF_BR_UNKNOWN,
        };

        word = mempcpy(word, &entry, sizeof entry);
    }
    return word;
}

void pmu_perf_sample(struct pmu_perf_file *file, size_t event, const struct pmu_sample *sample)
{
    const struct perf_event_attr *attr = &file->events[event].attr;
    uint64_t type = attr->sample_type, time = pmu_max(to_ns(file, sample->time), file->change_ns);
    uint64_t words[16 + PMU_MAX_CHAIN +
                   PMU_MAX_BRANCHES * sizeof(struct perf_branch_entry) / sizeof(uint64_t)];
    uint64_t *word = words + 1;
    struct task task = ids_of(&file->task);

    if (type & PERF_SAMPLE_IDENTIFIER)
        *word++ = pmu_perf_id(event);
    *word++ = sample->pc;
    word = mempcpy(word, &task, sizeof task);
    *word++ = time;
    if (type & PERF_SAMPLE_ADDR)
        *word++ = sample->data.va;
    *word++ = attr->sample_period;
    if (type & PERF_SAMPLE_CALLCHAIN)
        word = put_chain(word, file->profiler, attr->sample_max_stack, sample->pc);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        word = put_branches(word, attr->branch_sample_type, sample);
    if (type & PERF_SAMPLE_WEIGHT)
        *word++ = sample->data.latency;
    if (type & PERF_SAMPLE_DATA_SRC)
        *word++ = data_source(sample);
    if (type & PERF_SAMPLE_PHYS_ADDR)
        *word++ = sample->data.pa;
    if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
        *word++ = sample->data.page_size;
    if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
        *word++ = sample->code_page_size;

    struct perf_event_header header = {PERF_RECORD_SAMPLE,
                                       PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP,
                                       (word - words) * sizeof *words};
    memcpy(words, &header, sizeof header);
    fwrite(words, header.size, 1, file->out);
    file->first_ns = file->samples++ ? pmu_min(file->first_ns, time) : time;
    file->last_ns = pmu_max(file->last_ns, time);
    /* A core that lags may yet write a record from before any number of rounds. */
    if (file->samples % SAMPLES_PER_ROUND == 0 && file->cores == 1)
        fwrite(&(struct perf_event_header){RECORD_FINISHED_ROUND, 0, sizeof header}, sizeof header,
               1, file->out);
}
