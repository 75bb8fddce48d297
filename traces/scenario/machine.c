/* Statements that choose the machine, and that change its conditions. */
#include <ctype.h>

#include "base/bits.h"
#include "cpu/arm64.h"
#include "cpu/ppc.h"
#include "cpu/sparc64.h"
#include "traces/scenario/value.h"

enum { X86_FLAG_IF = 1 << 9, SPARC_PSTATE_IE = 1 << 1 };

static const char *const off_on[] = {"off", "on", NULL};

bool pmu_parse_before_machine(struct pmu_parser *parser)
{
    return !parser->scenario->settled ||
           pmu_parse_fail(parser, "`%s` must come before the statements that use the machine",
                          parser->verb->name);
}

static void *parse_cpu(struct pmu_parser *parser)
{
    struct pmu_scenario *scenario = parser->scenario;
    const struct pmu_profile *profile;
    const char *name;

    for (size_t i = 0; pmu_parse_completing(parser) && (profile = pmu_profile_get(i)); i++)
        pmu_parse_offer(parser, pmu_profile_name(profile));
    if (!pmu_parse_word(parser, "a CPU", &name) || !pmu_parse_end(parser) ||
        !pmu_parse_check(parser, pmu_profile_find(name, &profile, parser->error)))
        return NULL;
    if (scenario->options.profile || profile == scenario->profile)
        return scenario;
    if (!pmu_parse_before_machine(parser))
        return NULL;
    if (scenario->paging.format && !pmu_parse_fail(parser, "`cpu` must come before `paging`"))
        return NULL;
    scenario->profile = profile;
    return scenario;
}

static void *parse_cpu_id(struct pmu_parser *parser)
{
    const char *text;

    if (!pmu_parse_word(parser, "FAMILY:MODEL:STEPPING", &text) || !pmu_parse_end(parser) ||
        !pmu_parse_before_machine(parser) ||
        !pmu_parse_check(parser, pmu_cpu_id_parse(text, &parser->scenario->cpu_id, parser->error)))
        return NULL;
    return parser->scenario;
}

static void *parse_prefetch(struct pmu_parser *parser)
{
    int on;

    if (!pmu_parse_one_of(parser, off_on, &on) || !pmu_parse_end(parser) ||
        !pmu_parse_before_machine(parser))
        return NULL;
    parser->scenario->no_prefetch = !on;
    return parser->scenario;
}

static void *parse_choice(struct pmu_parser *parser, const char *const *keywords)
{
    int *choice = pmu_parse_allocate(parser, sizeof *choice);

    return choice && pmu_parse_one_of(parser, keywords, choice) && pmu_parse_end(parser) ? choice
                                                                                         : NULL;
}

static void *parse_value(struct pmu_parser *parser)
{
    struct pmu_expression *value = pmu_parse_expression(parser);

    return pmu_parse_end(parser) ? value : NULL;
}

static bool run_skid(struct pmu_scenario *scenario, void *data)
{
    uint64_t skid;

    return pmu_evaluate(scenario, data, &skid) &&
           (scenario->skid_is_fixed ||
            pmu_scenario_check(scenario, pmu_core_set_skid(pmu_scenario_core(scenario), skid,
                                                           &scenario->trouble.error)));
}

static bool run_limit(struct pmu_scenario *scenario, void *data)
{
    return scenario->options.step_limit || pmu_evaluate(scenario, data, &scenario->step_limit);
}

static bool run_idle(struct pmu_scenario *scenario, void *data)
{
    const uint64_t most = PMU_BIT(48);
    uint64_t ticks;

    if (!pmu_evaluate(scenario, data, &ticks))
        return false;
    if (ticks > most)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                                    "`idle` takes at most 1<<48 ticks");
    pmu_bare_idle(scenario->bare, ticks);
    return true;
}

static void *parse_mode(struct pmu_parser *parser)
{
    return parse_choice(parser, (const char *const[]){"kernel", "user", NULL});
}

static bool run_mode(struct pmu_scenario *scenario, void *data)
{
    scenario->user = *(int *)data;
    return true;
}

static void *parse_interrupts(struct pmu_parser *parser)
{
    return parse_choice(parser, off_on);
}

static bool run_interrupts(struct pmu_scenario *scenario, void *data)
{
    static const struct flag {
        unsigned reg;
        uint64_t bit;
        bool masks;
    } flags[] = {[PMU_ARCH_X86_64] = {PMU_REG_FLAGS, X86_FLAG_IF, false},
                 [PMU_ARCH_ARM64] = {PMU_ARM64_PSTATE, PMU_ARM64_I, true},
                 [PMU_ARCH_SPARC64] = {PMU_SPARC_PSTATE, SPARC_PSTATE_IE, false},
                 [PMU_ARCH_PPC8XX] = {PMU_PPC_MSR, PMU_PPC_MSR_EE, false}};
    const struct flag *flag = &flags[scenario->bare->arch];
    struct pmu_cpu *cpu = scenario->bare->cpu;
    uint64_t others = pmu_cpu_get(cpu, flag->reg) & ~flag->bit;

    pmu_cpu_set(cpu, flag->reg, others | (*(int *)data != flag->masks ? flag->bit : 0));
    return true;
}

static void *parse_flush(struct pmu_parser *parser)
{
    return parse_choice(parser, (const char *const[]){"tlb", "caches", "predictor", NULL});
}

static bool run_flush(struct pmu_scenario *scenario, void *data)
{
    enum pmu_flush what =
        (enum pmu_flush[]){PMU_FLUSH_ALL, PMU_FLUSH_CACHES, PMU_FLUSH_PREDICTOR}[*(int *)data];

    if (what == PMU_FLUSH_ALL)
        pmu_cpu_empty_guest_tlbs(scenario->bare->cpu);
    else
        pmu_pipeline_flush(pmu_core_pipeline(pmu_scenario_core(scenario)), what, 0);
    return true;
}

static void *parse_clock(struct pmu_parser *parser)
{
    static const char *const units[] = {"GHz", "MHz", "%", NULL};
    const double hz_per_unit[] = {1e9, 1e6,
                                  (double)pmu_profile_base_hz(parser->scenario->profile) / 100};
    const double most = 1e18;
    uint64_t *hz = pmu_parse_allocate(parser, sizeof *hz);
    uint64_t scale = 1;
    double number = 0;
    int unit;

    if (pmu_parse_at_end(parser) || !isdigit((unsigned char)*parser->at))
        pmu_parse_expected(parser, "a frequency");
    /* Not strtod, which follows the locale of the program that we are linked into. */
    for (bool fraction = false;; parser->at++) {
        if (*parser->at == '.' && !fraction)
            fraction = true;
        else if (isdigit((unsigned char)*parser->at) && number < most && scale < PMU_BIT(40))
            number = number * 10 + (*parser->at - '0'), scale *= fraction ? 10 : 1;
        else
            break;
    }
    if (!hz || !pmu_parse_one_of(parser, units, &unit) || !pmu_parse_end(parser))
        return NULL;
    number = number * hz_per_unit[unit] / (double)scale;
    *hz = (uint64_t)(number < most ? number : most);
    return hz;
}

static bool run_clock(struct pmu_scenario *scenario, void *data)
{
    return pmu_scenario_check(scenario,
                              pmu_core_set_clock(pmu_scenario_core(scenario), *(uint64_t *)data,
                                                 &scenario->trouble.error));
}

const struct pmu_verb pmu_machine_verbs[] = {
    {"cpu", "NAME", "chooses the part; it comes first", parse_cpu, NULL, false},
    {"cpuid", "FAMILY:MODEL:STEPPING", "what an x86 part says that it is; it comes early",
     parse_cpu_id, NULL, false},
    {"prefetch", "on or off", "the hardware prefetchers; it comes before the machine is used",
     parse_prefetch, NULL, false},
    {"skid", "N", "instructions between an overflow and its interrupt", parse_value, run_skid,
     false},
    {"limit", "N", "the most instructions that one block may run", parse_value, run_limit, false},
    {"mode", "user or kernel", "the privilege with which blocks start", parse_mode, run_mode,
     false},
    {"interrupts", "on or off", "sets or clears the interrupt flag", parse_interrupts,
     run_interrupts, false},
    {"clock", "N GHz, N MHz or N%", "sets the core clock; the TSC keeps its rate", parse_clock,
     run_clock, false},
    {"idle", "TICKS", "lets TSC ticks pass with the core halted", parse_value, run_idle, false},
    {"flush", "tlb, caches or predictor", "makes them cold", parse_flush, run_flush, false},
    {0},
};
