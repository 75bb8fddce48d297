/*
 * Explains why a counter does not count or interrupt, as a checklist of the conditions for that.
 * Causes come before their effects, and what waiting would cure comes last.
 */
#include <inttypes.h>
#include <stdarg.h>

#include <pmuemu/text.h>

#include "base/error.h"
#include "model/core.h"
#include "model/explain/words.h"

struct checklist {
    FILE *out;
    char first_failure[256];
};

/* `format` describes the condition, and `otherwise` its failure. */
__attribute__((format(printf, 4, 5))) static void
condition(struct checklist *list, bool holds, const char *otherwise, const char *format, ...)
{
    va_list arguments;

    fputs(holds ? "  yes  " : "  NO   ", list->out);
    va_start(arguments, format);
    vfprintf(list->out, format, arguments);
    va_end(arguments);
    fputc('\n', list->out);
    if (!holds && !list->first_failure[0])
        snprintf(list->first_failure, sizeof list->first_failure, "%s", otherwise);
}

static void list_event(struct checklist *list, struct pmu_core *core, const struct pmu_setup *setup)
{
    const struct pmu_event_unit *unit = core->profile->units[setup->unit];
    struct pmu_formula formula = {0};
    const char *disabled = "it does not count, because it is disabled";

    if (core->profile->switches.enables)
        condition(list, setup->enabled, disabled, "bit %u of %s enables it", setup->status_bit,
                  core->profile->switches.enables);
    else
        condition(list, setup->enabled, disabled, "%s enables it",
                  pmu_words_register(core->profile, setup->select_address).text);
    condition(list, pmu_event_compile(unit, setup->code, setup->filter, &formula),
              "it does not count, because pmuemu does not model its event",
              "its event %s is modelled", pmu_event_label(unit, setup->code, setup->filter).text);
}

static void list_counting(struct checklist *list, struct pmu_core *core,
                          const struct pmu_setup *setup)
{
    struct pmu_register_name global = pmu_words_role(core->profile, PMU_ROLE_ENABLE);
    const char *held = "it does not count, because the global control holds it back";
    bool is_x86 = core->profile->arch == PMU_ARCH_X86_64;

    condition(list, !setup->misplaced, "it does not count, because the event needs another counter",
              "this counter can count that event");
    if (is_x86)
        condition(list, !setup->guest_only, "it does not count, because there is never a guest",
                  "it is not limited to a guest");
    condition(list, setup->user || setup->kernel,
              "it does not count, because no privilege level is chosen",
              "a privilege level is chosen: it counts %s",
              pmu_words_levels(setup->user, setup->kernel));
    if (global.text[0])
        condition(list, setup->allowed, held, "bit %u of %s lets it run", setup->status_bit,
                  global.text);
    if (core->profile->switches.global)
        condition(list, setup->allowed, held, "%s lets it run", core->profile->switches.global);
    else
        condition(list, !setup->frozen, "it does not count, because an earlier overflow froze it",
                  "it is not frozen");
}

static uint64_t retired_since_start(const struct pmu_core *core, unsigned index, bool user)
{
    return pmu_core_total(core, PMU_SIG_INSTRUCTIONS, user) -
           core->counters[index].start_instructions[user];
}

static bool has_overflowed(const struct pmu_core *core, const struct pmu_setup *setup)
{
    return core->registers[PMU_STORED_STATUS] >> setup->status_bit & 1;
}

/* Whether a running counter has had anything to count. */
static void list_activity(struct checklist *list, struct pmu_core *core, unsigned index)
{
    const struct pmu_setup *setup = &core->counters[index].setup;
    uint64_t user = retired_since_start(core, index, true);
    uint64_t kernel = retired_since_start(core, index, false);
    uint64_t events = pmu_counter_counted(core, index);
    bool had_code = events || (setup->user && user) || (setup->kernel && kernel);
    const char *cause = "it has counted nothing, because no code has run since it started";

    /* A handler may have restarted it, but the overflow shows that it counted before that. */
    if (!events && has_overflowed(core, setup))
        return;
    if (kernel)
        cause = "it counts only in user mode, and the code ran in the kernel";
    else if (user)
        cause = "it counts only in the kernel, and the code ran in user mode";
    condition(list, had_code, cause,
              "code has run where it counts: %" PRIu64 " instructions in user mode, %" PRIu64
              " in the kernel",
              user, kernel);
    if (had_code)
        condition(list, events, "it has counted nothing, because its event has not happened",
                  "its event has happened: %" PRIu64 " since it started", events);
}

static void list_controller(struct checklist *list, struct pmu_core *core)
{
    if (core->level) {
        const char *obstacle = core->level->obstacle(core->wire.context);
        char cause[sizeof list->first_failure];

        snprintf(cause, sizeof cause, "no interrupt gets through, because %s",
                 obstacle ? obstacle : "");
        condition(list, !obstacle, cause, "the GIC passes it on, and PSTATE does not mask it");
    } else if (core->wire.masked) {
        condition(list, !core->wire.masked(core->wire.context, PMU_INTERRUPT_OVERFLOW),
                  "no further interrupt gets through, because LVTPC is masked",
                  "LVTPC is unmasked");
    }
}

static void list_interrupt(struct checklist *list, struct pmu_core *core, unsigned index)
{
    const struct pmu_setup *setup = &core->counters[index].setup;
    const struct pmu_flight *flight = &core->flights[PMU_INTERRUPT_OVERFLOW];
    uint64_t left = pmu_add_or_never(PMU_MASK(setup->width) - pmu_counter_read(core, index), 1);

    if (core->profile->switches.interrupts)
        condition(list, true, "", "bit %u of %s lets it interrupt", setup->status_bit,
                  core->profile->switches.interrupts);
    else
        condition(list, true, "",
                  setup->precise ? "it writes records, and their buffer interrupts"
                                 : "it is set to interrupt");
    if (setup->precise) {
        const char *obstacle = core->profile->record_obstacle(core, index);

        condition(list, !obstacle, obstacle, "that buffer is mapped, and has room for a record");
    }
    list_controller(list, core);
    if (setup->triggers)
        condition(list, !core->lbr.setup.traces, "its interrupt is held until BRS is full or off",
                  "BRS is not recording the branches after an overflow");
    if (has_overflowed(core, setup))
        condition(list, true, "", "it has overflowed: status bit %u is set", setup->status_bit);
    else
        condition(list, false,
                  setup->precise ? "it counts, but its next record is not due yet"
                                 : "it counts, but has not overflowed yet",
                  "it has overflowed: %" PRIu64 " more events are needed", left);
    if (flight->causes >> setup->status_bit & 1)
        condition(list, false, "its interrupt is on its way",
                  "the skid has run out: %" PRIu64 " more instructions",
                  flight->step - pmu_min(flight->step, pmu_pipeline_steps(core->pipeline)));
}

/* For a hidden counter that times a sampler's period, as IBS has. */
static void list_sampler(struct checklist *list, struct pmu_core *core, unsigned index)
{
    const struct pmu_setup *setup = &core->counters[index].setup;

    if (core->wire.masked)
        condition(list, !core->wire.masked(core->wire.context, PMU_INTERRUPT_IBS),
                  "no interrupt gets through, because its LVT entry is masked",
                  "its extended LVT entry is unmasked");
    condition(list, setup->frozen, "its period has not run out yet",
              "a sample is ready, and the next waits for software to take it");
}

/* For the hidden counters behind PERF_METRICS, which run only when the counter of slots does. */
static void list_metrics(struct checklist *list, struct pmu_core *core,
                         const struct pmu_setup *setup)
{
    const struct pmu_counter *slots = core->counters;

    while (!slots->setup.wired.weight)
        slots++;
    list_counting(list, core, &slots->setup);
    condition(list, core->registers[PMU_STORED_ENABLE] >> setup->status_bit & 1,
              "it does not change, because the global control holds it back",
              "bit %u of %s lets it follow the slots", setup->status_bit,
              pmu_words_role(core->profile, PMU_ROLE_ENABLE).text);
}

/* Whether the register is that counter's own or its select, under any of their addresses. */
static bool belongs(const struct pmu_profile *profile, const struct pmu_location *at,
                    const struct pmu_setup *setup, unsigned index)
{
    struct pmu_location select;

    if (setup->wired.weight && at->row->address == setup->address)
        return true;
    if (at->row->role == PMU_ROLE_COUNTER)
        return at->row->first + at->index == index && setup->select_address;
    return pmu_register_locate(profile, setup->select_address, &select) &&
           select.storage == at->storage;
}

static enum pmu_status find_counter(struct pmu_core *core, const char *text, unsigned *index,
                                    bool *uncore, struct pmu_error *error)
{
    const struct pmu_profile *profile = core->profile;
    struct pmu_register reg;
    struct pmu_location at;
    uint64_t number;
    bool numeric = pmu_parse_number(text, &number, NULL) == PMU_OK;

    if (numeric && number < profile->counters) {
        *index = (unsigned)number;
        return PMU_OK;
    }
    if (pmu_register_find(profile, text, &reg, error))
        return numeric ? pmu_fail(error, PMU_ERR_INPUT, "there is no counter %s: a %s core has %u",
                                  text, profile->name, profile->counters)
                       : PMU_ERR_INPUT;

    const struct pmu_counter *counters = reg.shared ? core->package->uncore : core->counters;
    unsigned count = reg.shared ? profile->uncore_counters : pmu_core_all_counters(core);

    *uncore = reg.shared;
    pmu_register_locate(
        profile, profile->selected ? profile->selected(core, reg.address) : reg.address, &at);
    for (*index = 0; *index < count; ++*index)
        if (belongs(profile, &at, &counters[*index].setup, *index))
            return PMU_OK;
    return pmu_fail(error, PMU_ERR_INPUT, "%s is no counter that software programs", reg.name);
}

enum pmu_status pmu_explain_why(FILE *out, struct pmu_core *core, const char *counter,
                                struct pmu_error *error)
{
    struct checklist list = {.out = out};
    unsigned index = 0;
    bool uncore = false;
    enum pmu_status status = find_counter(core, counter, &index, &uncore, error);

    if (status)
        return status;

    const struct pmu_setup *setup = &(uncore ? core->package->uncore : core->counters)[index].setup;
    struct pmu_register_name name = pmu_words_register(core->profile, setup->address);
    bool ordinary = !uncore && index < core->profile->counters;
    const char *ending = "its interrupt gets through";
    uint64_t value = 0;

    if (ordinary)
        fprintf(out, "Counter %u (%s) stands at %#" PRIx64 ".\n", index, name.text,
                pmu_counter_read(core, index));
    else if (pmu_core_peek(core, setup->address, &value))
        fprintf(out, "%s stands at %#" PRIx64 ".\n", name.text, value);
    list_event(&list, core, setup);
    if (ordinary) {
        list_counting(&list, core, setup);
        if (setup->chained && !setup->misplaced)
            condition(&list, core->counters[index - 1].running,
                      "it does not count, because the counter before it does not",
                      "counter %u, whose overflows it counts, is running", index - 1);
        if (core->counters[index].running)
            list_activity(&list, core, index);
        if (setup->interrupts || setup->precise)
            list_interrupt(&list, core, index);
        else if (setup->carries)
            ending = "the next counter counts its overflows";
        else if (has_overflowed(core, setup))
            ending = "has overflowed, but it is not set to interrupt";
        else
            ending = "it is not set to interrupt";
    } else if (uncore) {
        ending = "the uncore raises no interrupts";
        condition(
            &list, setup->allowed, "it does not count, because the uncore holds it back",
            "the uncore's global control, if any, is on, and the slice, core and thread that it "
            "counts exist");
    } else if (setup->wired.weight) {
        ending = "its shares are of the slots since it was last written";
        list_metrics(&list, core, setup);
    } else {
        list_sampler(&list, core, index);
    }
    if (list.first_failure[0])
        fprintf(out, "First to fail: %s.\n", list.first_failure);
    else
        fprintf(out, "Every condition holds: it counts, and %s.\n", ending);
    return PMU_OK;
}
