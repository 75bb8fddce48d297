/* Explains a register. A value is tried out: written to a fresh core, with a checker attached. */
#include <inttypes.h>
#include <string.h>

#include <pmuemu/check.h>

#include "model/core.h"
#include "model/explain/words.h"

/* The trial runs no code, so it is spared the large caches. Null if out of memory. */
static struct pmu_package *trial_package(const struct pmu_profile *profile)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_package *package = NULL;

    config.profile = profile;
    config.resizes[PMU_PART_L2].wanted = config.resizes[PMU_PART_L3].wanted = true;
    pmu_package_new(&config, &package, NULL);
    return package;
}

static void say_counter(FILE *out, const struct pmu_core *core, const struct pmu_counter *counter)
{
    const struct pmu_setup *setup = &counter->setup;
    const struct pmu_event_unit *unit = core->profile->units[setup->unit];
    struct pmu_event_label label = pmu_event_label(unit, setup->code, setup->filter);

    fprintf(out, "%s ", pmu_words_register(core->profile, setup->address).text);
    if (!setup->enabled && core->profile->switches.enables) {
        if (setup->misplaced)
            fprintf(out, "cannot count %s", label.text);
        else
            fprintf(out, "counts %s %s, once bit %u of %s and %s are set", label.text,
                    pmu_words_levels(setup->user, setup->kernel), setup->status_bit,
                    core->profile->switches.enables, core->profile->switches.global);
        return;
    }
    if (!setup->enabled) {
        fputs("is disabled", out);
        if (setup->code)
            fprintf(out, " (its event is %s)", label.text);
        return;
    }
    fprintf(out, "counts %s", label.text);
    if (counter->modelled) {
        fputs(" (", out);
        pmu_words_formula(out, &counter->formula);
        fputc(')', out);
    }
    if (!setup->unit)
        fprintf(out, " %s, and %s when it overflows", pmu_words_levels(setup->user, setup->kernel),
                setup->interrupts ? "interrupts" : "does not interrupt");
}

/* Says what the counters that this register selects for will do. False if there are none. */
static bool say_counters(FILE *out, struct pmu_core *core, const struct pmu_location *at,
                         const struct pmu_register *reg)
{
    const struct pmu_counter *counters = reg->shared ? core->package->uncore : core->counters;
    unsigned count = reg->shared ? core->profile->uncore_counters : core->profile->counters;
    bool any = false;

    for (unsigned i = 0; i < count; i++) {
        struct pmu_location select;

        /* Compare the storage, since an alias has another address. */
        if (!pmu_register_locate(core->profile, counters[i].setup.select_address, &select) ||
            select.storage != at->storage)
            continue;
        fputs(any ? "; " : "", out);
        say_counter(out, core, &counters[i]);
        any = true;
    }
    return any;
}

/* Names the counters whose status bits are set. */
static void say_bits(FILE *out, const struct pmu_core *core, uint64_t value, const char *before,
                     const char *after)
{
    struct pmu_register_name names[PMU_MAX_COUNTERS];
    const char *texts[PMU_MAX_COUNTERS];
    uint64_t chosen = 0;

    for (unsigned i = 0; i < core->profile->counters; i++) {
        names[i] = pmu_words_register(core->profile, core->counters[i].setup.address);
        texts[i] = names[i].text;
        chosen |= (value >> core->counters[i].setup.status_bit & 1) << i;
    }
    fputs(before, out);
    fputs(chosen ? "" : "no counter", out);
    pmu_words_list(out, texts, core->profile->counters, chosen);
    fputs(after, out);
}

static void say_filter(FILE *out, const struct pmu_branch_filter *filter)
{
    if (!filter->kinds || (!filter->user && !filter->kernel)) {
        fputs("The LBR records nothing", out);
        return;
    }
    fputs("The LBR records taken ", out);
    pmu_words_branches(out, filter->kinds);
    fprintf(out, " that end %s%s", pmu_words_levels(filter->user, filter->kernel),
            filter->call_stack ? ", and a return removes the newest entry" : "");
}

/* Lists the fields that are set. `only_flags` continues a sentence, with only one-bit fields. */
static void say_fields(FILE *out, const struct pmu_register *reg, uint64_t value, bool only_flags)
{
    bool any = only_flags;

    for (size_t i = 0; i < reg->field_count; i++) {
        const struct pmu_field *field = &reg->fields[i];
        uint64_t part = pmu_field_get(field, value);

        if (!part || (only_flags && field->width > 1))
            continue;
        fprintf(out, "%s%s", any ? "; " : "", field->name);
        if (field->width > 1)
            fprintf(out, "=%#" PRIx64, part);
        fprintf(out, " (%s)", field->doc);
        any = true;
    }
    if (!any && reg->field_count)
        fputs("Every field is 0", out);
    else if (!any)
        fprintf(out, "%s: %" PRIu64, reg->doc, value);
}

static void say_count(FILE *out, const struct pmu_register *reg, uint64_t value)
{
    uint64_t mask = reg->field_count ? pmu_field_mask(reg->fields) : UINT64_MAX;

    fprintf(out, "The counter stands at %" PRIu64, value & mask);
    if ((value & mask) > mask / 2)
        fprintf(out, ", and overflows after %" PRIu64 " more", mask - (value & mask) + 1);
}

static void say_value(FILE *out, struct pmu_core *core, const struct pmu_register *reg,
                      uint64_t value)
{
    static const char *const around_counters[][2] = {
        [PMU_ROLE_ENABLE] = {"Lets ", " run"},
        [PMU_ROLE_STATUS] = {"Shows an overflow of ", ""},
        [PMU_ROLE_STATUS_CLEAR] = {"Clears the overflow bit of ", ""},
        [PMU_ROLE_STATUS_SET] = {"Sets the overflow bit of ", ""},
    };
    struct pmu_location at;

    pmu_register_locate(core->profile, reg->address, &at);
    pmu_core_poke(core, reg->address, value);

    enum pmu_role role = at.row->role;

    if (role == PMU_ROLE_COUNTER) {
        say_count(out, reg,
                  at.row->flags & PMU_ROW_SIGN_EXTENDS && value <= UINT32_MAX
                      ? pmu_sign_extend(value, 32)
                      : value);
    } else if (role < PMU_COUNT(around_counters) && around_counters[role][0]) {
        say_bits(out, core, value, around_counters[role][0], around_counters[role][1]);
        say_fields(out, reg, value, true);
    } else if (role == PMU_ROLE_LBR_SELECT) {
        say_filter(out, &core->lbr.setup.filter);
    } else if (!say_counters(out, core, &at, reg)) {
        say_fields(out, reg, value, false);
    }
    fputc('.', out);
}

void pmu_explain_value(FILE *out, const struct pmu_profile *profile, const struct pmu_register *reg,
                       uint64_t value)
{
    struct pmu_package *package = trial_package(profile);

    if (package)
        say_value(out, package->cores[0], reg, value);
    pmu_package_free(package);
}

static void warn_unmodelled(void *out, const struct pmu_notice *notice)
{
    if (notice->kind == PMU_NOTICE_UNMODELLED)
        fprintf(out, "warning: %s\n", notice->text);
}

/* Reading each counter afterwards brings out what would stop it from running. */
static void warn(FILE *out, const struct pmu_profile *profile, uint32_t address, uint64_t value)
{
    struct pmu_package *package = trial_package(profile);
    struct pmu_checker *checker = NULL;
    struct pmu_finding finding;

    if (package && !pmu_checker_new(package, 0, &checker, NULL) &&
        !pmu_package_listen(package, &(struct pmu_listener){out, warn_unmodelled}, NULL)) {
        struct pmu_core *core = package->cores[0];

        pmu_core_wrmsr(core, address, value);
        for (unsigned i = 0; i < profile->counters; i++)
            pmu_core_rdmsr(core, core->counters[i].setup.address, &value);
        for (size_t i = 0; pmu_checker_get(checker, i, &finding); i++)
            fprintf(out, "warning: written after reset, %s. %s [%s]\n", finding.message,
                    finding.check->remedy, finding.check->name);
    }
    pmu_checker_free(checker);
    pmu_package_free(package);
}

void pmu_explain_access(FILE *out, const struct pmu_register *reg)
{
    fprintf(out, "%s.", reg->doc);
    if (reg->reset)
        fprintf(out, " It resets to %#" PRIx64 ".", reg->reset);
    if (reg->shared)
        fputs(" The cores share it.", out);
    if (reg->read_only || reg->write_only)
        fprintf(out, " A %s faults.", reg->read_only ? "write" : "read");
    else if (reg->faulting)
        fprintf(out, " A write faults on the bits %#" PRIx64 ".", reg->faulting);
    if (!reg->read_only && reg->reserved & ~reg->faulting)
        fprintf(out, " A write drops the bits %#" PRIx64 ".", reg->reserved & ~reg->faulting);
}

void pmu_explain_register(FILE *out, const struct pmu_profile *profile,
                          const struct pmu_register *reg, const uint64_t *value)
{
    int name_width = 0;

    fprintf(out, "%s (%#" PRIx32 ") on %s", reg->name, reg->address, profile->name);
    if (value)
        fprintf(out, " = %#" PRIx64, *value);
    fputc('\n', out);
    pmu_explain_access(out, reg);
    fputc('\n', out);
    for (size_t i = 0; i < reg->field_count; i++)
        name_width = (int)pmu_max(name_width, strlen(reg->fields[i].name));
    for (size_t i = 0; i < reg->field_count; i++) {
        const struct pmu_field *field = &reg->fields[i];

        fprintf(out, "%s  %10s  %-*s  ", i ? "" : "\n", pmu_field_bits(field).text, name_width,
                field->name);
        if (value)
            fprintf(out, field->width == 1 ? "%-6" PRIu64 "  " : "%-#6" PRIx64 "  ",
                    pmu_field_get(field, *value));
        fprintf(out, "%s\n", field->doc);
    }
    if (!value)
        return;
    fputc('\n', out);
    pmu_explain_value(out, profile, reg, *value);
    fputc('\n', out);

    /* If only hardware sets the register, the user must have read this value, not written it. */
    struct pmu_location at;

    if (!reg->read_only && pmu_register_locate(profile, reg->address, &at) &&
        at.row->role != PMU_ROLE_STATUS)
        warn(out, profile, reg->address, *value);
}
