/*
 * Turns an event's code into its formula, the weighted sum of signals that it counts. From the
 * formula follow the event's fidelity, and what an imported trace must hold to count it.
 */
#include "model/event_table.h"

_Static_assert(PMU_SIG_END <= UINT8_MAX, "a term holds its signal in a byte");

static const struct pmu_field *find_field(const struct pmu_event_unit *unit, const char *name)
{
    return pmu_field_find(unit->fields, unit->field_count, name);
}

static uint64_t field_value(const struct pmu_field *field, uint64_t code)
{
    return field ? pmu_field_get(field, code) : 0;
}

const struct pmu_field *pmu_event_umask(const struct pmu_event_unit *unit)
{
    return find_field(unit, unit->umask_name ? unit->umask_name : "umask");
}

uint64_t pmu_event_code(const struct pmu_event_unit *unit, uint64_t select)
{
    const struct pmu_field *fields[] = {find_field(unit, "event"), pmu_event_umask(unit),
                                        find_field(unit, "edge"), find_field(unit, "inv"),
                                        find_field(unit, "cmask")};
    uint64_t code = 0;

    for (size_t i = 0; i < PMU_COUNT(fields); i++)
        code |= fields[i] ? select & pmu_field_mask(fields[i]) : 0;
    return code;
}

void pmu_rule_apply(const struct pmu_rule *rule, int weights[PMU_SIG_END])
{
    for (unsigned row = 0; rule->rows >> row; row++)
        for (unsigned column = 0; rule->columns >> column; column++)
            if (rule->rows >> row & rule->columns >> column & 1)
                weights[rule->base + row * rule->stride + column] += rule->weight;
    weights[rule->plus] += rule->plus != 0;
    weights[rule->minus] -= rule->minus != 0;
}

static bool is_branch(unsigned signal)
{
    return signal >= PMU_SIG_BRANCHES && signal < PMU_SIG_REFERENCE_CYCLES;
}

/* A far branch, an interrupt or an exception is always taken. */
static bool never_happens(unsigned signal)
{
    return is_branch(signal) && signal >= PMU_SIG_BRANCH(PMU_BRANCH_FAR, false, false) &&
           PMU_NOT_TAKEN >> (signal - PMU_SIG_BRANCHES) % 4 & 1;
}

static void collect_terms(const struct pmu_event_unit *unit, const int weights[PMU_SIG_END],
                          struct pmu_formula *formula)
{
    for (unsigned signal = 0; signal < PMU_SIG_END; signal++) {
        int weight = weights[signal];

        /* A TLB miss, a line or a branch counts once, however many unit masks claim it. */
        if (weight > 1 && signal >= PMU_SIG_TLB && signal < PMU_SIG_REFERENCE_CYCLES &&
            pmu_event_umask(unit))
            weight = 1;
        if (weight && !never_happens(signal) && formula->term_count < PMU_MAX_TERMS)
            formula->terms[formula->term_count++] = (struct pmu_term){signal, weight};
    }
}

/* What a rule must match, in the terms of a pmu_rule. */
struct selection {
    uint64_t event, umask, filter;
    unsigned cmask;
    bool edge;
};

/* The first rule from `rule` on that matches, or null. */
static const struct pmu_rule *next_rule(const struct pmu_event_unit *unit,
                                        const struct pmu_rule *rule, const struct selection *wanted)
{
    for (; rule < unit->rules + unit->rule_count; rule++)
        if (rule->event == wanted->event && (wanted->umask & rule->care) == rule->want &&
            rule->cmask == wanted->cmask && rule->edge == wanted->edge &&
            pmu_unit_is_of(unit, rule->generations) &&
            (!rule->filter || rule->filter == wanted->filter))
            return rule;
    return NULL;
}

/* With no threshold, edge behaves as with a threshold of 1. */
static unsigned threshold_of(const struct pmu_event_unit *unit, uint64_t code)
{
    return pmu_max(field_value(find_field(unit, "cmask"), code),
                   field_value(find_field(unit, "edge"), code));
}

/* Chooses the rules that do the most of the code's work: its edge and threshold, or neither. */
static struct selection select_rules(const struct pmu_event_unit *unit, uint64_t code,
                                     uint64_t filter)
{
    struct selection wanted = {
        .event = field_value(find_field(unit, "event"), code),
        .umask = field_value(pmu_event_umask(unit), code),
        .filter = filter,
        .cmask = threshold_of(unit, code),
        .edge = field_value(find_field(unit, "edge"), code),
    };

    if (wanted.edge && !next_rule(unit, unit->rules, &wanted))
        wanted.edge = false;
    if (wanted.cmask && !next_rule(unit, unit->rules, &wanted))
        wanted.cmask = 0;
    return wanted;
}

const char *pmu_event_assumes(const struct pmu_event_unit *unit, uint64_t code, uint64_t filter)
{
    struct selection wanted = select_rules(unit, code, filter);

    for (const struct pmu_rule *rule = unit->rules; (rule = next_rule(unit, rule, &wanted)); rule++)
        if (rule->assumes)
            return rule->assumes;
    return NULL;
}

/* Returns whether any rule matched. */
static bool apply_rules(const struct pmu_event_unit *unit, const struct selection *wanted,
                        int weights[PMU_SIG_END], struct pmu_formula *formula)
{
    bool matched = false;

    for (const struct pmu_rule *rule = unit->rules; (rule = next_rule(unit, rule, wanted));
         rule++) {
        matched = true;
        pmu_rule_apply(rule, weights);
        formula->user &= !rule->kernel_only;
        formula->kernel &= !rule->user_only;
        formula->estimated |= rule->assumes != NULL;
        if (rule->divisor)
            pmu_formula_share(formula, rule->addend, rule->divisor);
    }
    return matched;
}

/* Takes out of the formula what rules with a threshold have done already. */
static void resolve_threshold(const struct selection *done, int weights[PMU_SIG_END],
                              struct pmu_formula *formula)
{
    if (formula->edge && !done->edge) {
        formula->threshold = 1;
        return;
    }

    /* There are as many runs of cycles below a threshold as there are runs that reach it. */
    if (formula->invert && !formula->edge) {
        for (unsigned signal = 0; signal < PMU_SIG_END; signal++)
            weights[signal] = -weights[signal];
        weights[PMU_SIG_CYCLES] += (int)pmu_max(formula->divisor, 1);
    }
    formula->threshold = 0;
    formula->invert = formula->edge = false;
}

bool pmu_event_compile(const struct pmu_event_unit *unit, uint64_t code, uint64_t filter,
                       struct pmu_formula *formula)
{
    int weights[PMU_SIG_END] = {0};
    struct selection wanted = select_rules(unit, code, filter);
    bool modelled = apply_rules(unit, &wanted, weights, formula);

    /* With no threshold, invert does nothing. */
    formula->threshold = threshold_of(unit, code);
    formula->invert =
        field_value(find_field(unit, "cmask"), code) && field_value(find_field(unit, "inv"), code);
    formula->edge = field_value(find_field(unit, "edge"), code);
    if (wanted.cmask)
        resolve_threshold(&wanted, weights, formula);
    if (unit->adjust)
        modelled = unit->adjust(code, filter, modelled, weights, formula);
    collect_terms(unit, weights, formula);
    if (!formula->term_count && !formula->invert) {
        formula->threshold = 0;
        formula->edge = false;
    }

    /* A threshold needs the events of each cycle, and the package's signals have only totals. */
    if (formula->threshold && formula->term_count && formula->terms[0].signal >= PMU_SIG_COUNT)
        modelled = false;
    if (!modelled)
        *formula = (struct pmu_formula){0};
    return modelled;
}

void pmu_formula_share(struct pmu_formula *formula, unsigned box, unsigned boxes)
{
    formula->multiplier = 1;
    formula->addend = box;
    formula->divisor = boxes;
}

/* Whether this kind of branch has the same weight when predicted as when mispredicted. */
static bool ignores_prediction(const struct pmu_formula *formula, struct pmu_term term)
{
    unsigned partner = PMU_SIG_BRANCHES + ((term.signal - PMU_SIG_BRANCHES) ^ 1);

    for (unsigned i = 0; i < formula->term_count; i++)
        if (formula->terms[i].signal == partner)
            return formula->terms[i].weight == term.weight;
    return false;
}

static bool is_exact(const struct pmu_formula *formula, struct pmu_term term)
{
    return term.signal < PMU_SIG_CYCLES || term.signal == PMU_SIG_LBR_INSERTS ||
           term.signal == PMU_SIG_PAGE_FAULTS ||
           (is_branch(term.signal) && ignores_prediction(formula, term));
}

enum pmu_fidelity pmu_formula_fidelity(const struct pmu_formula *formula)
{
    if (formula->threshold || formula->min_latency || formula->estimated)
        return PMU_MODELLED;
    for (unsigned i = 0; i < formula->term_count; i++)
        if (!is_exact(formula, formula->terms[i]))
            return PMU_MODELLED;
    return PMU_EXACT;
}

bool pmu_formula_needs_pipeline(const struct pmu_formula *formula)
{
    for (unsigned i = 0; i < formula->term_count; i++) {
        struct pmu_term term = formula->terms[i];

        if (!is_exact(formula, term) && !pmu_signal_is_time(term.signal) &&
            term.signal != PMU_SIG_TIME)
            return true;
    }
    return formula->min_latency;
}

const char *pmu_fidelity_name(enum pmu_fidelity fidelity)
{
    return fidelity == PMU_EXACT ? "exact" : fidelity == PMU_MODELLED ? "modelled" : "unmodelled";
}

enum {
    NEEDS_TIME = PMU_NEEDS_INSTRUCTIONS | PMU_NEEDS_ACCESSES | PMU_NEEDS_BRANCHES | PMU_NEEDS_TIMING
};

static unsigned line_needs(unsigned signal)
{
    switch ((signal - PMU_SIG_LINES) / PMU_SOURCE_KINDS) {
    case PMU_REQUEST_FETCH:
    case PMU_REQUEST_FETCH_WALK:
        return PMU_NEEDS_INSTRUCTIONS;
    case PMU_REQUEST_SOFTWARE_PREFETCH:
        return PMU_NEEDS_ACCESSES | PMU_NEEDS_CLASSES;
    default:
        return PMU_NEEDS_ACCESSES;
    }
}

static unsigned signal_needs(unsigned signal)
{
    /* A row is for the signals from the previous row's bound up to its own. */
    static const struct {
        unsigned below, needs;
    } ranges[] = {
        {PMU_SIG_LOADS, PMU_NEEDS_INSTRUCTIONS},
        {PMU_SIG_LOCKED, PMU_NEEDS_ACCESSES},
        {PMU_SIG_LOAD_SPLITS_LINE, PMU_NEEDS_CLASSES},
        {PMU_SIG_TLB_FLUSHES, PMU_NEEDS_ACCESSES | PMU_NEEDS_SIZES},
        {PMU_SIG_STRING_ELEMENTS, PMU_NEEDS_SYSTEM},
        {PMU_SIG_CYCLES, PMU_NEEDS_CLASSES},
        {PMU_SIG_L1D_WRITEBACKS, NEEDS_TIME},
        {PMU_SIG_FETCHES, PMU_NEEDS_ACCESSES},
        {PMU_SIG_WALK_CYCLES, PMU_NEEDS_INSTRUCTIONS},
        {PMU_SIG_TLB, NEEDS_TIME},
        {PMU_SIG_TLB_MISS(PMU_TLB_FETCH, false, 0), PMU_NEEDS_ACCESSES},
        {PMU_SIG_LINES, PMU_NEEDS_INSTRUCTIONS},
        {PMU_SIG_BRANCHES, 0},
        {PMU_SIG_BRANCH(PMU_BRANCH_INTERRUPT, false, false), PMU_NEEDS_BRANCHES},
        {PMU_SIG_REFERENCE_CYCLES, PMU_NEEDS_SYSTEM},
        {PMU_SIG_LBR_INSERTS, NEEDS_TIME},
        {PMU_SIG_COUNT, PMU_NEEDS_SYSTEM},
        {PMU_SIG_TIME, PMU_NEEDS_ACCESSES},
        {PMU_SIG_PAGE_FAULTS, NEEDS_TIME},
        {PMU_SIG_END, PMU_NEEDS_SYSTEM},
    };
    size_t i = 0;

    while (signal >= ranges[i].below)
        i++;
    return ranges[i].needs ? ranges[i].needs : line_needs(signal);
}

unsigned pmu_event_needs(const struct pmu_event *event)
{
    const struct pmu_formula *formula = &event->formula;
    unsigned needs = formula->threshold || formula->min_latency ? NEEDS_TIME : 0;
    unsigned common = ~0U;

    for (unsigned i = 0; i < formula->term_count; i++) {
        needs |= signal_needs(formula->terms[i].signal);
        common &= signal_needs(formula->terms[i].signal);
    }

    /* These matter only if every term needs them: a trace with no interrupts has branches. */
    needs &= common | ~(unsigned)(PMU_NEEDS_SYSTEM | PMU_NEEDS_CLASSES | PMU_NEEDS_SIZES);

    /* What the model leaves out is 0 for any trace, but a trace may come from another machine. */
    bool impossible = !formula->term_count && !formula->estimated;

    return needs | (impossible || !event->user ? PMU_NEEDS_SYSTEM : 0);
}
