/* pmuemu list. With --markdown it writes the pages in docs/reference/. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/check.h>
#include <pmuemu/explain.h>
#include <pmuemu/metrics.h>
#include <pmuemu/text.h>

#include "cli/command.h"

struct settings {
    const char *cpu;
    bool markdown;
};

struct listing {
    const struct pmu_profile *profile;
    const char *word; /* that a row must hold */
    bool markdown, per_cpu;
    const char *title, *columns; /* of a table that has no row yet */
    unsigned rows;
};

/* `columns` is a Markdown header, with a | on each side of each name. */
static void start_table(struct listing *listing, const char *title, const char *columns)
{
    listing->title = title;
    listing->columns = columns;
}

static void print_title(struct listing *listing)
{
    if (listing->title && listing->markdown)
        printf("\n## %s\n", listing->title);
    else if (listing->title)
        printf("%s%s%s%s:\n", listing->rows ? "\n" : "", listing->title,
               listing->per_cpu ? " on " : "",
               listing->per_cpu ? pmu_profile_name(listing->profile) : "");
    listing->title = NULL;
    listing->rows++;
}

static bool is_wanted(const struct listing *listing, const char *name, const char *doc)
{
    return strcasestr(name, listing->word) || strcasestr(doc, listing->word);
}

static void print_header(const char *columns)
{
    printf("\n%s\n|", columns);
    for (const char *bar = columns; (bar = strchr(bar + 1, '|'));)
        fputs("---|", stdout);
    putchar('\n');
}

/* Prints all of a row but its last cell, which end_row() must follow. */
static void start_row(struct listing *listing, const char *name, int width, const char *kind)
{
    bool first = listing->title;

    print_title(listing);
    if (listing->markdown && first)
        print_header(listing->columns);
    if (listing->markdown)
        printf("| `%s` | %s | ", name, kind);
    else
        printf("  %-*s %-11s ", width, name, kind);
}

static void end_row(const struct listing *listing, const char *text)
{
    printf("%s%s\n", text, listing->markdown ? " |" : "");
}

static void add_row(struct listing *listing, const char *name, int width, const char *kind,
                    const char *doc)
{
    if (is_wanted(listing, name, doc)) {
        start_row(listing, name, width, kind);
        end_row(listing, doc);
    }
}

static void list_cpus(struct listing *listing)
{
    static const char *const archs[] = {[PMU_ARCH_X86_64] = "x86-64",
                                        [PMU_ARCH_ARM64] = "arm64",
                                        [PMU_ARCH_SPARC64] = "sparc64",
                                        [PMU_ARCH_PPC8XX] = "8xx"};
    const struct pmu_profile *profile;

    start_table(listing, "CPUs", "| Name | Architecture | Part |");
    for (size_t i = 0; (profile = pmu_profile_get(i)); i++)
        add_row(listing, pmu_profile_name(profile), 16, archs[pmu_profile_arch(profile)],
                pmu_profile_title(profile));
}

static void list_events(struct listing *listing)
{
    static const char *const titles[] = {
        [PMU_EVENT_HARDWARE] = "Generic events",      [PMU_EVENT_SOFTWARE] = "Software events",
        [PMU_EVENT_CACHE] = "Cache events",           [PMU_EVENT_RAW] = "Core events",
        [PMU_EVENT_UNCORE] = "Events of other units",
    };
    const char *title = NULL;
    struct pmu_event event;

    for (size_t i = 0; pmu_event_get(listing->profile, i, &event); i++) {
        if (title != titles[event.type])
            start_table(listing, title = titles[event.type],
                        "| Event | Fidelity | Code | Counts |");

        /* perf can spell 42 cache events, and no part has half of them. */
        if ((event.type == PMU_EVENT_CACHE && !event.has_code && !*listing->word) ||
            !is_wanted(listing, event.name, event.doc))
            continue;
        start_row(listing, event.name, 44, pmu_fidelity_name(event.fidelity));
        if (listing->markdown && event.has_code)
            printf("%#" PRIx64 " ", event.code);
        fputs(listing->markdown ? "| " : "", stdout);
        pmu_explain_counts(stdout, &event);
        end_row(listing, "");
    }
}

static void print_register_page(struct listing *listing, const struct pmu_register *reg,
                                const struct pmu_register *last)
{
    static const char *const accesses[] = {"", " (read-only)", " (reads 0)"};

    print_title(listing);
    if (reg->count > 1)
        printf("\n### %s to %s\n\n%#" PRIx32 " to %#" PRIx32 ". ", reg->name, last->name,
               reg->address, last->address);
    else
        printf("\n### %s\n\n%#" PRIx32 ". ", reg->name, reg->address);
    pmu_explain_access(stdout, reg);
    putchar('\n');
    if (reg->field_count)
        print_header("| Bits | Field | Meaning |");
    for (size_t i = 0; i < reg->field_count; i++)
        printf("| %s | `%s` | %s%s |\n", pmu_field_bits(&reg->fields[i]).text, reg->fields[i].name,
               reg->fields[i].doc, accesses[reg->fields[i].access]);
}

static void list_registers(struct listing *listing)
{
    struct pmu_register reg, last;
    char name[2 * PMU_NAME_SIZE + 4], address[16];

    for (unsigned group = 0; group < PMU_GROUPS; group++) {
        start_table(listing, pmu_register_group_name(group), NULL);
        for (size_t i = 0; pmu_register_get(listing->profile, i, &reg); i += reg.count) {
            pmu_register_get(listing->profile, i + reg.count - 1, &last);
            snprintf(name, sizeof name, reg.count > 1 ? "%s..%s" : "%s", reg.name, last.name);
            snprintf(address, sizeof address, "%#" PRIx32, reg.address);
            if (reg.group == group && !listing->markdown)
                add_row(listing, name, 44, address, reg.doc);
            else if (reg.group == group && is_wanted(listing, name, reg.doc))
                print_register_page(listing, &reg, &last);
        }
    }
}

static void list_checks(struct listing *listing)
{
    const struct pmu_check *check;

    start_table(listing, "Checks", "| Name | Kind | Finds | Remedy |");
    for (size_t i = 0; (check = pmu_check_get(i)); i++) {
        if (!is_wanted(listing, check->name, check->doc))
            continue;
        start_row(listing, check->name, 24, check->is_error ? "error" : "note");
        if (listing->markdown)
            printf("%s | ", check->doc);
        end_row(listing, listing->markdown ? check->remedy : check->doc);
    }
}

static void list_metrics(struct listing *listing)
{
    const struct pmu_metric *metric;

    start_table(listing, "Metrics", "| Metric | Groups | Formula |");
    for (size_t i = 0; (metric = pmu_metric_get(listing->profile, i)); i++)
        if (is_wanted(listing, metric->name, metric->groups)) {
            start_row(listing, metric->name, 44, metric->groups);
            if (!listing->markdown)
                fputs("\n      ", stdout);
            end_row(listing, metric->formula);
        }
    if (listing->title && !*listing->word)
        printf("%s has no metrics.\n", pmu_profile_name(listing->profile));
}

static void list_faults(struct listing *listing)
{
    start_table(listing, "Faults", "| Name | Part | Effect |");
    for (unsigned bit = 1; pmu_injection_name(bit); bit <<= 1)
        if (pmu_profile_can_inject(listing->profile, bit))
            add_row(listing, pmu_injection_name(bit), 18, pmu_profile_name(listing->profile),
                    pmu_injection_doc(bit));
}

static const struct topic {
    const char *name;
    void (*list)(struct listing *listing);
    bool by_default, per_cpu;
} topics[] = {
    {"cpus", list_cpus, true, false},
    {"events", list_events, true, true},
    {"registers", list_registers, true, true},
    {"checks", list_checks, false, false},
    {"faults", list_faults, false, true},
    {"metrics", list_metrics, false, true},
    {0},
};

static void print_page_title(const struct listing *listing, const struct topic *topic)
{
    const char *cpu = pmu_profile_name(listing->profile);

    printf("# The %s of %s\n\nWritten by `pmuemu list %s --markdown%s%s`, from the tables that "
           "implement them.\n",
           topic->name, topic->per_cpu ? cpu : "pmuemu", topic->name,
           topic->per_cpu ? " --cpu " : "", topic->per_cpu ? cpu : "");
}

static int refuse_word(const struct invocation *call, const struct listing *listing)
{
    struct pmu_suggestion near = {.word = listing->word};
    struct pmu_register reg;
    struct pmu_event event;

    for (const struct topic *topic = topics; topic->name; topic++)
        pmu_suggestion_offer(&near, topic->name);
    for (size_t i = 0; pmu_event_get(listing->profile, i, &event); i++)
        pmu_suggestion_offer(&near, event.name);
    for (size_t i = 0; pmu_register_get(listing->profile, i, &reg); i++)
        pmu_suggestion_offer(&near, reg.name);
    return command_fail(call, "no row for %s holds \"%s\"%s", pmu_profile_name(listing->profile),
                        listing->word, pmu_suggestion_text(&near));
}

static int list_main(struct invocation *call)
{
    const struct settings *settings = call->settings;
    struct listing listing = {pmu_profile_get(0), .markdown = settings->markdown};
    const struct topic *chosen = topics;
    char **operand = call->operands;
    struct pmu_error error;

    if (settings->cpu && pmu_profile_find(settings->cpu, &listing.profile, &error))
        return command_fail(call, "%s", error.message);
    while (chosen->name && !(*operand && !strcasecmp(*operand, chosen->name)))
        chosen++;
    operand += chosen->name != NULL;
    if (*operand && operand[1])
        return command_fail(call, "usage: pmuemu list %s", call->command->operands);
    listing.word = *operand ? *operand : "";
    if (chosen->name && listing.markdown)
        print_page_title(&listing, chosen);
    for (const struct topic *topic = topics; topic->name; topic++) {
        listing.per_cpu = topic->per_cpu;
        if (chosen->name ? topic == chosen : topic->by_default)
            topic->list(&listing);
    }

    const struct pmu_profile *e_core = pmu_profile_of_core(listing.profile, 1, 2);

    if (e_core != listing.profile && (!chosen->name || chosen->per_cpu))
        printf("\nThis list is for the P-cores. For the E-cores, use `--cpu %s`.\n",
               pmu_profile_name(e_core));
    return listing.rows || !*listing.word ? EXIT_SUCCESS : refuse_word(call, &listing);
}

static const struct option_row options[] = {
    {"cpu", 0, "NAME", "the part whose events and registers to list (default: zen4)", option_text,
     offsetof(struct settings, cpu)},
    {"markdown", 0, NULL, "write a page of documentation, with codes and fields", option_flag,
     offsetof(struct settings, markdown)},
    {0},
};

const struct command list_command = {
    .name = "list",
    .operands = "[cpus|events|metrics|registers|checks|faults] [WORD]",
    .summary = "list CPUs, events, metrics, registers, checks and faults",
    .description =
        "Lists one topic, or else the CPUs, events and registers. With a WORD, only the rows that "
        "hold it.\n"
        "An event is exact (what an ideal part would count), modelled (a repeatable estimate from "
        "the part's geometry) or unmodelled (stat shows <not supported>).",
    .examples = "pmuemu list cpus\n"
                "pmuemu list --cpu broadwell events tlb",
    .options = options,
    .settings_size = sizeof(struct settings),
    .max_operands = 2,
    .main = list_main,
};
