/* The *narrator* says what each statement did, by comparing the machine with its earlier state. */
#include <inttypes.h>

#include <pmuemu/explain.h>
#include <pmuemu/listener.h>

#include "base/error.h"
#include "traces/scenario/scenario.h"

enum { MOST_NOTICES = 8 };

struct tracked {
    struct pmu_register reg;
    uint64_t value;
};

struct pmu_narrator {
    struct pmu_scenario *scenario;
    FILE *out;
    uint64_t instructions, interrupts;
    uint64_t notices; /* since the last report */
    uint64_t registers[PMU_REG_PC];
    struct pmu_branch_entry branches[PMU_MAX_BRANCHES];
    unsigned branch_count;
    size_t tracked_count;
    struct tracked tracked[];
};

struct pmu_phrase pmu_phrase_number(uint64_t value)
{
    struct pmu_phrase phrase;

    if (value < 10)
        snprintf(phrase.text, sizeof phrase.text, "%" PRIu64, value);
    else
        snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 " (0x%" PRIx64 ")", value, value);
    return phrase;
}

/* A register whose one field starts at bit 0 holds a plain number. */
static bool has_fields(const struct pmu_register *reg)
{
    return reg->field_count > 1 || (reg->field_count && reg->fields[0].lsb);
}

struct pmu_phrase pmu_phrase_register(const struct pmu_register *reg, uint64_t value)
{
    struct pmu_phrase phrase;
    char fields[PMU_DECODED_SIZE];

    if (!value || !has_fields(reg))
        return pmu_phrase_number(value);
    pmu_register_decode(reg, value, fields, sizeof fields);
    snprintf(phrase.text, sizeof phrase.text, "0x%" PRIx64 " (%s)", value, fields);
    return phrase;
}

static void on_notice(void *context, const struct pmu_notice *notice)
{
    struct pmu_narrator *narrator = context;
    struct pmu_register reg;

    if (notice->kind != PMU_NOTICE_OVERFLOW && notice->kind != PMU_NOTICE_INTERRUPT &&
        notice->kind != PMU_NOTICE_RECORD)
        return;
    if (narrator->notices++ >= MOST_NOTICES)
        return;

    struct pmu_phrase place = pmu_scenario_address(narrator->scenario, notice->pc);

    if (notice->kind == PMU_NOTICE_RECORD)
        fprintf(narrator->out, "  the hardware %s the instruction at %s\n",
                notice->faulted ? "loses its sample of" : "samples", place.text);
    else if (notice->kind == PMU_NOTICE_INTERRUPT)
        fprintf(narrator->out, "  the PMU raises its interrupt before %s%s\n", place.text,
                notice->masked ? ", but the APIC's entry is masked" : "");
    else if (pmu_register_at(narrator->scenario->profile, notice->address, &reg))
        fprintf(narrator->out, "  %s overflows at %s\n", reg.name, place.text);
}

/* The clocks always move, the LBR is told as branches, and a counter's aliases would repeat it. */
static bool is_worth_tracking(struct pmu_core *core, const struct pmu_register *reg)
{
    struct pmu_counter_view counter;

    if (reg->group >= PMU_GROUP_CLOCKS)
        return false;
    if (reg->count <= 1 || (reg->group != PMU_GROUP_COUNTERS && reg->group != PMU_GROUP_BRANCHES))
        return true;
    for (unsigned i = 0; pmu_core_counter(core, i, &counter); i++)
        if (reg->address == counter.address || reg->address == counter.select_address)
            return true;
    return false;
}

enum pmu_status pmu_narrator_new(struct pmu_scenario *scenario, struct pmu_error *error)
{
    struct pmu_core *core = pmu_scenario_core(scenario);
    struct pmu_register reg;
    size_t count = 0;

    while (pmu_register_get(scenario->profile, count, &reg))
        count++;

    struct pmu_narrator *narrator =
        pmu_scenario_allocate(scenario, sizeof *narrator + count * sizeof(struct tracked));

    if (!narrator)
        return pmu_fail_memory(error);
    narrator->scenario = scenario;
    narrator->out = scenario->options.out;
    for (size_t i = 0; pmu_register_get(scenario->profile, i, &reg); i++) {
        struct tracked *tracked = &narrator->tracked[narrator->tracked_count];

        tracked->reg = reg;
        if (is_worth_tracking(core, &reg) && pmu_core_peek(core, reg.address, &tracked->value))
            narrator->tracked_count++;
    }
    for (unsigned i = 0; i < PMU_REG_PC; i++)
        if (pmu_cpu_register_name(scenario->bare->arch, i))
            narrator->registers[i] = pmu_cpu_get(scenario->bare->cpu, i);
    scenario->narrator = narrator;
    return pmu_package_listen(pmu_core_package(core), &(struct pmu_listener){narrator, on_notice},
                              error);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void tell_progress(struct pmu_narrator *narrator)
{
    struct pmu_bare *bare = narrator->scenario->bare;
    uint64_t retired = pmu_bare_instructions(bare) - narrator->instructions;
    uint64_t taken = bare->interrupts - narrator->interrupts;

    if (narrator->notices > MOST_NOTICES)
        fprintf(narrator->out, "  and %" PRIu64 " more of these\n",
                narrator->notices - MOST_NOTICES);
    if (retired)
        fprintf(narrator->out, "  %" PRIu64 " instruction%s retired\n", retired, plural(retired));
    if (taken)
        fprintf(narrator->out, "  %" PRIu64 " interrupt%s taken,%s before %s\n", taken,
                plural(taken), taken > 1 ? " the last" : "",
                pmu_scenario_address(narrator->scenario,
                                     bare->landings[(bare->interrupts - 1) % PMU_BARE_LANDINGS].pc)
                    .text);
    narrator->instructions += retired;
    narrator->interrupts += taken;
    narrator->notices = 0;
}

static void tell_cpu(struct pmu_narrator *narrator)
{
    const struct pmu_bare *bare = narrator->scenario->bare;

    for (unsigned i = 0; i < PMU_REG_PC; i++) {
        const char *name = pmu_cpu_register_name(bare->arch, i);
        uint64_t value = name ? pmu_cpu_get(bare->cpu, i) : 0;

        if (value != narrator->registers[i])
            fprintf(narrator->out, "  %s is now %s\n", name, pmu_phrase_number(value).text);
        narrator->registers[i] = value;
    }
}

static void tell_pmu(struct pmu_narrator *narrator, struct pmu_core *core)
{
    for (size_t i = 0; i < narrator->tracked_count; i++) {
        struct tracked *tracked = &narrator->tracked[i];
        uint64_t before = tracked->value;

        pmu_core_peek(core, tracked->reg.address, &tracked->value);
        if (tracked->value == before)
            continue;
        fprintf(narrator->out, "  %s is now %s\n", tracked->reg.name,
                pmu_phrase_register(&tracked->reg, tracked->value).text);
        if (has_fields(&tracked->reg)) {
            fputs("      ", narrator->out);
            pmu_explain_value(narrator->out, narrator->scenario->profile, &tracked->reg,
                              tracked->value);
            fputc('\n', narrator->out);
        }
    }
}

static void tell_lbr(struct pmu_narrator *narrator, struct pmu_core *core)
{
    struct pmu_branch_entry branches[PMU_MAX_BRANCHES];
    unsigned count = pmu_core_lbr(core, branches);
    bool same = count == narrator->branch_count;

    for (unsigned i = 0; i < count; i++) {
        same &= branches[i].from == narrator->branches[i].from &&
                branches[i].to == narrator->branches[i].to;
        narrator->branches[i] = branches[i];
    }
    narrator->branch_count = count;
    if (!same && !count)
        fputs("  the LBR is now empty\n", narrator->out);
    else if (!same)
        fprintf(narrator->out, "  the LBR holds %u branch%s, the newest from %s to %s\n", count,
                count == 1 ? "" : "es",
                pmu_scenario_address(narrator->scenario, branches[0].from).text,
                pmu_scenario_address(narrator->scenario, branches[0].to).text);
}

void pmu_narrator_report(struct pmu_narrator *narrator)
{
    struct pmu_core *core = pmu_scenario_core(narrator->scenario);

    tell_progress(narrator);
    tell_cpu(narrator);
    tell_pmu(narrator, core);
    tell_lbr(narrator, core);
}
