/* Places in the core: its MSRs, counters, CPUID and general registers. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include <pmuemu/events.h>

#include "base/bits.h"
#include "traces/scenario/value.h"

enum { GENERAL_PROTECTION = 13 };

void pmu_offer_registers(struct pmu_parser *parser)
{
    struct pmu_register reg;

    for (size_t i = 0;
         pmu_parse_completing(parser) && pmu_register_get(parser->scenario->profile, i, &reg); i++)
        pmu_parse_offer(parser, reg.name);
}

static void offer_fields(const struct pmu_parser *parser, const struct pmu_register *reg)
{
    for (size_t i = 0; i < reg->field_count; i++)
        pmu_parse_offer(parser, reg->fields[i].name);
}

static bool parse_field(struct pmu_parser *parser, struct pmu_place *place)
{
    char name[PMU_WORD_SIZE];
    const struct pmu_field *field;

    if (!place->reg)
        return pmu_parse_fail(parser, "%s has no fields for that register",
                              pmu_profile_name(parser->scenario->profile));
    if (pmu_parse_completing(parser))
        offer_fields(parser, place->reg);

    size_t length = pmu_parse_peek(parser, name);

    parser->at += length;
    if (!pmu_parse_check(parser, pmu_register_field(place->reg, name, &field, parser->error)))
        return false;
    place->object = field;
    return true;
}

/* Off x86 nothing tells a reader which system registers are the CPU's, so both places take all. */
static bool is_other_place(struct pmu_parser *parser, struct pmu_place *place, const char *name)
{
    const struct pmu_profile *profile = parser->scenario->profile;
    const struct pmu_place_kind *msr = &pmu_register_places[0], *reg = &pmu_register_places[1];
    bool in_model = !pmu_register_find(profile, name, &(struct pmu_register){0}, NULL);
    bool in_cpu = pmu_cpu_find_register(pmu_profile_arch(profile), name, &(unsigned){0});

    if (pmu_scenario_is_x86(parser->scenario) || !isalpha((unsigned char)*name) ||
        in_model == in_cpu || place->kind == (in_cpu ? reg : msr))
        return false;
    place->kind = in_cpu ? reg : msr;
    return true;
}

static bool parse_msr(struct pmu_parser *parser, struct pmu_place *place)
{
    const struct pmu_profile *profile = parser->scenario->profile;
    struct pmu_register *reg = pmu_parse_allocate(parser, sizeof *reg);
    char name[PMU_WORD_SIZE];
    size_t length = pmu_parse_peek(parser, name);
    uint64_t address;

    if (!reg)
        return false;
    pmu_offer_registers(parser);
    if (is_other_place(parser, place, name))
        return place->kind->parse(parser, place);
    if (*parser->at == '(')
        return pmu_parse_place_address(parser, place);
    if (!length)
        return pmu_parse_expected(parser, "a register's name or number");
    if (isdigit((unsigned char)*name)) {
        if (!pmu_parse_literal(parser, &address))
            return false;
        if (address > UINT32_MAX)
            return pmu_parse_fail(parser, "%s is no register: their numbers have 32 bits", name);
        place->reg = pmu_register_at(profile, address, reg) ? reg : NULL;
    } else {
        if (!pmu_parse_check(parser, pmu_register_find(profile, name, reg, parser->error)))
            return false;
        parser->at += length;
        place->reg = reg;
        address = reg->address;
    }
    place->address = pmu_expression_number(parser, address);
    if (parser->at[0] == '.' && parser->at[1] != '.') {
        parser->at++;
        return parse_field(parser, place);
    }
    return place->address;
}

bool pmu_scenario_protection_fault(struct pmu_scenario *scenario)
{
    scenario->trouble.exception.fault = PMU_FAULT_PROTECTION;
    scenario->trouble.exception.vector = pmu_scenario_is_x86(scenario) ? GENERAL_PROTECTION : 0;
    return false;
}

/* `value` is null for a read. */
static bool msr_fault(struct pmu_scenario *scenario, uint32_t address, const uint64_t *value)
{
    const char *fault = pmu_scenario_is_x86(scenario) ? "#GP" : "a fault";
    const char *access = value ? "writing" : "reading";
    struct pmu_register reg;
    char cause[PMU_WORD_SIZE] = "the register refuses it";

    if (!pmu_register_at(scenario->profile, address, &reg)) {
        uint64_t ignored;

        if (!value || !pmu_bare_read_msr(scenario->bare, address, &ignored))
            snprintf(cause, sizeof cause, "%s has no such register",
                     pmu_profile_name(scenario->profile));
        pmu_scenario_trouble(scenario, PMU_TROUBLE_FAULT, "%s on %s 0x%" PRIx32 ": %s", fault,
                             access, address, cause);
        return pmu_scenario_protection_fault(scenario);
    }
    if (value ? reg.read_only : reg.write_only)
        snprintf(cause, sizeof cause, "it is %s-only", value ? "read" : "write");
    else if (value && (*value & reg.faulting))
        snprintf(cause, sizeof cause, "the bits 0x%" PRIx64 " are reserved", *value & reg.faulting);
    pmu_scenario_trouble(scenario, PMU_TROUBLE_FAULT, "%s on %s %s (0x%" PRIx32 "): %s", fault,
                         access, reg.name, address, cause);
    return pmu_scenario_protection_fault(scenario);
}

static bool read_msr(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address,
                     uint64_t *value)
{
    if (!pmu_bare_read_msr(scenario->bare, address, value))
        return msr_fault(scenario, address, NULL);
    pmu_why_note(scenario, address);
    if (place->object)
        *value = pmu_field_get(place->object, *value);
    return true;
}

/* Writing one field keeps the others. */
static bool write_msr(struct pmu_scenario *scenario, const struct pmu_place *place,
                      uint64_t address, uint64_t value)
{
    const struct pmu_field *field = place->object;
    uint64_t old;

    if (field && pmu_field_get(field, pmu_field_put(field, value)) != value)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                                    "0x%" PRIx64 " does not fit in the field %s", value,
                                    field->name);
    if (field && !pmu_bare_read_msr(scenario->bare, address, &old))
        return msr_fault(scenario, address, NULL);
    if (field)
        value = (old & ~pmu_field_mask(field)) | pmu_field_put(field, value);
    return pmu_bare_write_msr(scenario->bare, address, value) ||
           msr_fault(scenario, address, &value);
}

static void offer_selectable_events(const struct pmu_parser *parser)
{
    struct pmu_event event;

    for (size_t i = 0; pmu_event_get(parser->scenario->profile, i, &event); i++)
        if (event.has_code && !strcmp(event.pmu, pmu_profile_pmu(parser->scenario->profile)))
            pmu_parse_offer(parser, event.name);
}

static bool at_field(struct pmu_parser *parser, const struct pmu_register *reg)
{
    char name[PMU_WORD_SIZE];
    size_t length = pmu_parse_peek(parser, name);
    const struct pmu_field *field;

    if (pmu_parse_completing(parser))
        offer_fields(parser, reg);
    if (parser->completer && !strcasecmp(parser->at, "event="))
        offer_selectable_events(parser);
    if (!length || parser->at[length] == '=')
        return length;
    /* A label or variable hides a field of the same name. */
    return !pmu_names_find(parser->scenario, name, &(enum pmu_name_kind){0}) &&
           !pmu_register_field(reg, name, &field, NULL);
}

struct pmu_expression *pmu_parse_value_for(struct pmu_parser *parser, const struct pmu_place *place)
{
    const struct pmu_register *reg = place && !place->object ? place->reg : NULL;
    struct pmu_expression *value = NULL;
    uint64_t fields = 0;
    const char *word;

    if (!reg)
        return pmu_parse_expression(parser);
    if (!at_field(parser, reg) && !(value = pmu_parse_expression(parser)))
        return NULL;
    while (at_field(parser, reg))
        if (!pmu_parse_word(parser, "a field", &word) ||
            !pmu_parse_check(parser, pmu_register_apply(parser->scenario->profile, reg, word,
                                                        &fields, parser->error)))
            return NULL;
    if (!value && !pmu_parse_at_end(parser)) {
        pmu_parse_expected(parser, "a field of the register");
        return NULL;
    }
    return value ? pmu_expression_or(parser, value, pmu_expression_number(parser, fields))
                 : pmu_expression_number(parser, fields);
}

static bool read_pmc(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t index,
                     uint64_t *value)
{
    struct pmu_register reg;

    (void)place;
    if (index <= UINT32_MAX && pmu_core_rdpmc(pmu_scenario_core(scenario), index, true, value)) {
        if (pmu_register_of_pmc(scenario->profile, index, &reg))
            pmu_why_note(scenario, reg.address);
        return true;
    }
    pmu_scenario_trouble(scenario, PMU_TROUBLE_FAULT,
                         "#GP on RDPMC: %s has no counter with the index 0x%" PRIx64,
                         pmu_profile_name(scenario->profile), index);
    return pmu_scenario_protection_fault(scenario);
}

static bool read_tsc(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address,
                     uint64_t *value)
{
    (void)place, (void)address;
    *value = pmu_core_rdtsc(pmu_scenario_core(scenario), true);
    return true;
}

static const char *const cpuid_registers[] = {"eax", "ebx", "ecx", "edx", NULL};

static bool parse_cpuid(struct pmu_parser *parser, struct pmu_place *place)
{
    if (!pmu_parse_place_address(parser, place))
        return false;
    place->selector = pmu_parse_choice(parser, cpuid_registers);
    if (place->selector < 0 && !pmu_parse_at_end(parser))
        place->second = pmu_parse_argument(parser);
    return !parser->status;
}

static bool read_cpuid(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t leaf,
                       uint64_t *value)
{
    uint64_t subleaf = 0;
    uint32_t out[4];

    if (place->second && !pmu_evaluate(scenario, place->second, &subleaf))
        return false;
    pmu_core_cpuid(pmu_scenario_core(scenario), leaf, subleaf, out);
    *value = out[place->selector];
    return true;
}

/* The low parts of x86's general registers, by the names of the first eight: eax, ax, al. */
static bool find_x86_part(const char *name, unsigned *reg, unsigned *size)
{
    static const char *const stems[] = {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"};
    static const char suffixes[] = "bwd";
    char part[16];

    for (*reg = 0; *reg < 2 * PMU_COUNT(stems); ++*reg)
        for (*size = 1; *size < sizeof(uint64_t); *size *= 2) {
            if (*reg >= PMU_COUNT(stems))
                snprintf(part, sizeof part, "r%u%c", *reg, suffixes[*size / 2]);
            else if (*size == 1)
                snprintf(part, sizeof part, "%.*sl", stems[*reg][1] == 'x' ? 1 : 2, stems[*reg]);
            else
                snprintf(part, sizeof part, "%s%s", *size == 4 ? "e" : "", stems[*reg]);
            if (!strcasecmp(name, part))
                return true;
        }
    return false;
}

static bool parse_reg(struct pmu_parser *parser, struct pmu_place *place)
{
    enum pmu_arch arch = pmu_profile_arch(parser->scenario->profile);
    char name[PMU_WORD_SIZE];

    pmu_parse_symbol(parser, "%");

    size_t length = pmu_parse_peek(parser, name);

    for (unsigned reg = 0; pmu_parse_completing(parser) && reg < PMU_SCENARIO_REGISTERS; reg++)
        if (pmu_cpu_register_name(arch, reg))
            pmu_parse_offer(parser, pmu_cpu_register_name(arch, reg));
    if (is_other_place(parser, place, name))
        return place->kind->parse(parser, place);
    if (arch != PMU_ARCH_X86_64 || !strcasecmp(name, "sp") ||
        !find_x86_part(name, &place->detail, &place->size)) {
        place->size = 0;
        if (!pmu_cpu_find_register(arch, name, &place->detail))
            return pmu_parse_expected(parser, "a register of the CPU");
    }
    parser->at += length;
    return true;
}

static bool read_reg(struct pmu_scenario *scenario, const struct pmu_place *place, uint64_t address,
                     uint64_t *value)
{
    (void)address;
    *value = pmu_cpu_get(scenario->bare->cpu, place->detail);
    if (place->size)
        *value &= PMU_MASK(place->size * 8);
    return true;
}

/* As on x86, writing 32 bits clears the rest, and writing fewer keeps it. */
static bool write_reg(struct pmu_scenario *scenario, const struct pmu_place *place,
                      uint64_t address, uint64_t value)
{
    struct pmu_cpu *cpu = scenario->bare->cpu;

    (void)address;
    if (place->size && place->size < sizeof(uint32_t))
        value |= pmu_cpu_get(cpu, place->detail) & ~PMU_MASK(place->size * 8);
    pmu_cpu_set(cpu, place->detail, value);
    return true;
}

const struct pmu_place_kind pmu_register_places[] = {
    {"msr", "REGISTER[.FIELD]", "a register of the PMU, or any other MSR", parse_msr, read_msr,
     .write = write_msr},
    {"reg", "NAME", "a register of the CPU", parse_reg, read_reg, .write = write_reg},
    {"pmc", "INDEX", "what RDPMC reads", pmu_parse_place_address, read_pmc, .x86_only = true},
    {"tsc", "", "the time-stamp counter", .read = read_tsc},
    {"cpuid", "LEAF [SUBLEAF]", "what CPUID answers", parse_cpuid, read_cpuid,
     .selectors = cpuid_registers, .x86_only = true},
    {0},
};
