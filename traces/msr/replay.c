/*
 * Applies an MSR log to the model. The log starts from an unknown state and holds no workload, so
 * what can be compared is whether each access faults, and each bit that only software changes.
 */
#include <inttypes.h>
#include <stdlib.h>

#include <pmuemu/registers.h>

#include "base/bits.h"
#include "base/error.h"
#include "traces/input/input.h"
#include "traces/msr/reader.h"

enum { MAX_REGISTERS = 512 }; /* several times what any PMU has */

struct cpu {
    struct pmu_package *package;
    struct pmu_core *core;
    unsigned known_count;
    uint32_t known[MAX_REGISTERS]; /* the registers that the log has read or written */
};

struct pmu_msr_replay {
    const char *name;
    struct pmu_msr_reader *reader;
    struct pmu_config config;
    bool profile_settled;
    uint32_t clue; /* the register by which the part was chosen, unless the caller chose it */
    bool any_access;
    unsigned cpu_limit; /* no higher CPU has been seen */
    struct cpu *cpus[PMU_MSR_LOG_CPUS];
};

enum pmu_status pmu_msr_replay_new(struct pmu_trace *trace, const struct pmu_config *config,
                                   struct pmu_msr_replay **replay, struct pmu_error *error)
{
    if (config->profile && pmu_profile_arch(config->profile) != PMU_ARCH_X86_64)
        return pmu_fail(error, PMU_ERR_INPUT, "%s has no MSRs; choose an x86 part",
                        pmu_profile_name(config->profile));

    struct pmu_msr_replay *made = calloc(1, sizeof *made);
    struct pmu_lines *lines;
    if (!made ||
        pmu_lines_new(pmu_trace_name(trace), pmu_input_read, pmu_trace_input(trace), &lines,
                      error) ||
        pmu_msr_reader_new(lines, &made->reader, error)) {
        free(made);
        return pmu_fail_memory(error);
    }
    made->name = pmu_trace_name(trace);
    made->config = *config;
    made->config.cores = 1;
    made->profile_settled = config->profile;
    if (!config->profile)
        made->config.profile = pmu_profile_default(PMU_ARCH_X86_64);
    *replay = made;
    return PMU_OK;
}

static void free_cpu(struct cpu **cpu)
{
    if (*cpu)
        pmu_package_free((*cpu)->package);
    free(*cpu);
    *cpu = NULL;
}

static void forget_state(struct pmu_msr_replay *replay)
{
    while (replay->cpu_limit)
        free_cpu(&replay->cpus[--replay->cpu_limit]);
}

void pmu_msr_replay_free(struct pmu_msr_replay *replay)
{
    if (!replay)
        return;
    forget_state(replay);
    pmu_msr_reader_free(replay->reader);
    free(replay);
}

const struct pmu_profile *pmu_msr_replay_profile(const struct pmu_msr_replay *replay)
{
    return replay->config.profile;
}

/* Nothing runs on these cores, and a large machine's worth of real caches would fill the host. */
static struct pmu_geometry least_geometry(const struct pmu_profile *profile)
{
    struct pmu_geometry geometry = *pmu_profile_geometry(profile);

    geometry.l2.bytes = geometry.l3.bytes = 0;
    geometry.direction_bits = geometry.target_bits = 4;
    return geometry;
}

/* If `kind` is not null, the CPU has turned out to be of that kind, and starts afresh as one. */
static enum pmu_status find_cpu(struct pmu_msr_replay *replay, unsigned number,
                                const struct pmu_profile *kind, struct cpu **result,
                                struct pmu_error *error)
{
    if (kind && replay->cpus[number] && pmu_core_profile(replay->cpus[number]->core) != kind)
        free_cpu(&replay->cpus[number]);
    if ((*result = replay->cpus[number]))
        return PMU_OK;

    struct pmu_geometry geometry = least_geometry(replay->config.profile);
    struct pmu_config config = replay->config;
    struct cpu *cpu = calloc(1, sizeof *cpu);

    config.profile = kind ? kind : config.profile;
    config.geometry = &geometry;
    enum pmu_status status =
        cpu ? pmu_package_new(&config, &cpu->package, error) : pmu_fail_memory(error);
    if (status) {
        free(cpu);
        return status;
    }
    cpu->core = pmu_package_core(cpu->package, 0);
    replay->cpu_limit = pmu_max(replay->cpu_limit, number + 1);
    *result = replay->cpus[number] = cpu;
    return PMU_OK;
}

/* Returns whether the register was known already. */
static bool mark_known(struct cpu *cpu, uint32_t address)
{
    for (unsigned i = 0; i < cpu->known_count; i++)
        if (cpu->known[i] == address)
            return true;
    if (cpu->known_count < MAX_REGISTERS)
        cpu->known[cpu->known_count++] = address;
    return false;
}

static bool has_pmu_register(const struct pmu_profile *profile, uint32_t address)
{
    struct pmu_register reg;

    return pmu_profile_arch(profile) == PMU_ARCH_X86_64 &&
           pmu_register_at(profile, address, &reg) && reg.group < PMU_GROUP_CLOCKS;
}

/* Whether the part has the register, and the value could be that part's. */
static bool fits(const struct pmu_profile *profile, const struct pmu_msr_access *access)
{
    struct pmu_register reg;

    return pmu_register_at(profile, access->address, &reg) &&
           (access->faulted || (reg.read_only && reg.reset ? access->value == reg.reset
                                                           : !(access->value & reg.faulting)));
}

/* The first part whose PMU this access fits, or else the first that has its register. */
static const struct pmu_profile *find_owner(const struct pmu_msr_access *access)
{
    const struct pmu_profile *first = NULL, *profile;

    for (size_t i = 0; (profile = pmu_profile_get(i)); i++) {
        if (!has_pmu_register(profile, access->address))
            continue;
        if (fits(profile, access))
            return profile;
        first = first ? first : profile;
    }
    return first;
}

struct words {
    char text[PMU_DECODED_SIZE + 32];
};

static struct words describe_value(const struct pmu_register *reg, uint64_t value)
{
    char fields[PMU_DECODED_SIZE];
    struct words words;

    pmu_register_decode(reg, value, fields, sizeof fields);
    /* A register that is one number needs no decoding. */
    snprintf(words.text, sizeof words.text,
             value && reg->field_count > 1 ? "0x%" PRIx64 " (%s)" : "0x%" PRIx64, value, fields);
    return words;
}

static struct words describe_access(const struct pmu_profile *profile,
                                    const struct pmu_msr_access *access)
{
    const char *verb = access->kind == PMU_NOTICE_WRITE  ? "write"
                       : access->kind == PMU_NOTICE_READ ? "read"
                                                         : "rdpmc";
    struct pmu_register reg = {0};
    struct words words;

    if (access->kind == PMU_NOTICE_RDPMC || !pmu_register_at(profile, access->address, &reg))
        snprintf(reg.name, sizeof reg.name, "0x%" PRIx32, access->address);
    bool has_value = access->kind == PMU_NOTICE_WRITE || !access->faulted;
    snprintf(words.text, sizeof words.text, "%s %s%s%.400s%s", verb, reg.name,
             has_value ? " = " : "", has_value ? describe_value(&reg, access->value).text : "",
             access->faulted ? " faults" : "");
    return words;
}

void pmu_msr_access_print(FILE *out, const struct pmu_profile *profile,
                          const struct pmu_msr_access *access)
{
    fputs(describe_access(profile, access).text, out);
}

static void disagree(const struct pmu_msr_replay *replay, struct pmu_msr_step *step,
                     const char *model_does, const char *value)
{
    const struct pmu_profile *profile = replay->config.profile;
    char cpu[32] = "";

    step->verdict = PMU_MSR_DISAGREES;
    if (!step->access.unchecked)
        snprintf(cpu, sizeof cpu, "CPU %u: ", step->access.cpu);
    pmu_error_set(&step->disagreement, "%sthe log has %s, but %s %s%s", cpu,
                  describe_access(profile, &step->access).text, pmu_profile_name(profile),
                  model_does, value);
    pmu_error_prefix(&step->disagreement, "%s:%" PRIu64, replay->name, step->line);
}

static void compare_read(const struct pmu_msr_replay *replay, struct cpu *cpu,
                         const struct pmu_register *reg, uint64_t modelled,
                         struct pmu_msr_step *step)
{
    /*
     * A register's value is known if the log has shown it, or if it differs from that after reset,
     * having been written through an alias. But the log does not say which CPUs share a package, so
     * another may have written a shared register.
     */
    bool known = (mark_known(cpu, reg->address) || modelled != reg->reset || reg->read_only) &&
                 (!reg->shared || reg->read_only || replay->cpu_limit == 1);
    uint64_t predicted = known ? ~(pmu_core_live_bits(cpu->core, reg->address) | reg->reserved) : 0;
    uint64_t compared = predicted | reg->reserved, logged = step->access.value;

    if ((logged ^ modelled) & compared)
        disagree(replay, step, "reads ",
                 describe_value(reg, (modelled & compared) | (logged & ~compared)).text);
    else if (!predicted)
        step->verdict = PMU_MSR_LEARNT;
}

static void apply_msr(const struct pmu_msr_replay *replay, struct cpu *cpu,
                      struct pmu_msr_step *step)
{
    const struct pmu_msr_access *access = &step->access;
    bool write = access->kind == PMU_NOTICE_WRITE;
    struct pmu_register reg;
    uint64_t before = 0;

    if (!pmu_register_at(pmu_core_profile(cpu->core), access->address, &reg)) {
        if (!access->faulted)
            disagree(replay, step, "has no such register", "; is --cpu right?");
        return;
    }
    pmu_core_peek(cpu->core, reg.address, &before);
    bool accepted = write ? pmu_core_wrmsr(cpu->core, reg.address, access->value)
                          : pmu_core_rdmsr(cpu->core, reg.address, &before);
    if (accepted == access->faulted)
        disagree(replay, step, accepted ? "accepts that" : "faults on that", "");
    else if (accepted && !write)
        compare_read(replay, cpu, &reg, before, step);

    if (access->faulted) {
        pmu_core_poke(cpu->core, reg.address, before);
        return;
    }
    mark_known(cpu, reg.address);
    if (!write || !accepted)
        pmu_core_poke(cpu->core, reg.address, access->value);
}

static void apply_rdpmc(const struct pmu_msr_replay *replay, struct cpu *cpu,
                        struct pmu_msr_step *step)
{
    uint64_t count;
    bool accepted = pmu_core_rdpmc(cpu->core, step->access.address, true, &count);

    /* A fault may have come from the privilege level, which the log does not give. */
    if (!accepted && !step->access.faulted && replay->profile_settled)
        disagree(replay, step, "has no such counter", "");
    else
        step->verdict = PMU_MSR_LEARNT;
}

static enum pmu_status apply(struct pmu_msr_replay *replay, struct pmu_msr_step *step,
                             struct pmu_error *error)
{
    const struct pmu_msr_access *access = &step->access;
    bool rdpmc = access->kind == PMU_NOTICE_RDPMC;
    struct cpu *cpu;

    if (!rdpmc &&
        !(replay->profile_settled && has_pmu_register(replay->config.profile, access->address))) {
        const struct pmu_profile *owner = find_owner(access);

        if (!owner) {
            step->verdict = PMU_MSR_UNRELATED;
            return PMU_OK;
        }
        /* A guess gives way to another part that has both this register and the first. */
        if (replay->profile_settled ? !access->faulted && has_pmu_register(owner, replay->clue)
                                    : !access->faulted || access->unchecked) {
            if (owner != replay->config.profile)
                forget_state(replay);
            replay->config.profile = owner;
            replay->profile_settled = true;
            replay->clue = access->address;
        }
    }

    /* A log does not say which CPUs are E-cores, but the capabilities that one reads do. */
    const struct pmu_profile *e_core = pmu_profile_of_core(replay->config.profile, 1, 2);
    bool is_e_core = access->kind == PMU_NOTICE_READ && e_core != replay->config.profile &&
                     fits(e_core, access) && !fits(replay->config.profile, access);
    enum pmu_status status = find_cpu(replay, access->cpu, is_e_core ? e_core : NULL, &cpu, error);
    if (status)
        return status;
    step->verdict = PMU_MSR_AGREES;
    (rdpmc ? apply_rdpmc : apply_msr)(replay, cpu, step);
    return PMU_OK;
}

enum pmu_status pmu_msr_replay_next(struct pmu_msr_replay *replay, struct pmu_msr_step *step,
                                    struct pmu_error *error)
{
    struct pmu_line line;
    enum pmu_msr_line kind;
    enum pmu_status status;

    while (!(status = pmu_msr_reader_next(replay->reader, &line, error)) && line.text) {
        if ((status = pmu_msr_log_parse(line.text, &kind, &step->access, error))) {
            pmu_error_prefix(error, "%s:%" PRIu64, replay->name, line.number);
            return status;
        }
        if (kind == PMU_MSR_LINE_LOSS)
            forget_state(replay);
        if (kind == PMU_MSR_LINE_ACCESS) {
            replay->any_access = true;
            step->line = line.number;
            return apply(replay, step, error);
        }
    }
    step->verdict = PMU_MSR_END;
    if (!status && !replay->any_access)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "%s: the log has no read_msr, write_msr or rdpmc event, and no \"unchecked "
                        "MSR access error\"; enable msr:* "
                        "before tracing",
                        replay->name);
    return status;
}
