/* The vectors that `handler` takes, and what is said about a handler that goes wrong. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include <pmuemu/text.h>

#include "base/bits.h"
#include "cpu/arm64.h"
#include "cpu/ppc.h"
#include "cpu/sparc64.h"
#include "traces/scenario/value.h"

enum { X86_VECTORS = 256 };

struct vector_name {
    const char *name;
    unsigned vector;
};

static const struct vector_name *names_of(enum pmu_arch arch)
{
    static const struct vector_name x86[] = {
        {"nmi", PMU_BARE_NMI}, {"syscall", PMU_BARE_SYSCALL}, {0}};
    static const struct vector_name arm64[] = {
        {"irq", PMU_BARE_ANY_IRQ},
        {"overflow", PMU_BARE_ANY_IRQ},
        {"sync", PMU_BARE_ANY_SYNC},
        {"syscall", PMU_ARM64_SVC},
        {"svc", PMU_ARM64_SVC},
        {"fetch_abort", PMU_ARM64_FETCH_ABORT},
        {"data_abort", PMU_ARM64_DATA_ABORT},
        {"illegal", PMU_ARM64_UNKNOWN},
        {0},
    };
    static const struct vector_name sparc64[] = {
        {"overflow", PMU_SPARC_OVERFLOW},
        {"nmi", PMU_SPARC_OVERFLOW},
        {"syscall", PMU_SPARC_SYSCALL},
        {"itlb_miss", PMU_SPARC_ITLB_MISS},
        {"dtlb_miss", PMU_SPARC_DTLB_MISS},
        {"itlb_error", PMU_SPARC_FETCH_EXCEPTION},
        {"dtlb_error", PMU_SPARC_DATA_EXCEPTION},
        {"protection", PMU_SPARC_PROTECTION},
        {"alignment", PMU_SPARC_MISALIGNED},
        {"illegal", PMU_SPARC_ILLEGAL},
        {"spill", PMU_SPARC_SPILL},
        {"fill", PMU_SPARC_FILL},
        {0},
    };
    static const struct vector_name ppc[] = {
        {"overflow", PMU_PPC_BREAKPOINT},
        {"syscall", PMU_PPC_SYSCALL},
        {"itlb_miss", PMU_PPC_ITLB_MISS},
        {"dtlb_miss", PMU_PPC_DTLB_MISS},
        {"itlb_error", PMU_PPC_ITLB_ERROR},
        {"dtlb_error", PMU_PPC_DTLB_ERROR},
        {"alignment", PMU_PPC_ALIGNMENT},
        {"illegal", PMU_PPC_EMULATION},
        {"program", PMU_PPC_PROGRAM},
        {"decrementer", PMU_PPC_DECREMENTER},
        {0},
    };
    static const struct vector_name *const names[] = {[PMU_ARCH_X86_64] = x86,
                                                      [PMU_ARCH_ARM64] = arm64,
                                                      [PMU_ARCH_SPARC64] = sparc64,
                                                      [PMU_ARCH_PPC8XX] = ppc};

    return names[arch];
}

/* Whether a word comes next that cannot start a value. */
static bool at_unknown_name(struct pmu_parser *parser)
{
    char name[PMU_WORD_SIZE];

    return !parser->completer && pmu_parse_peek(parser, name) && !isdigit((unsigned char)*name) &&
           !pmu_names_find(parser->scenario, name, &(enum pmu_name_kind){0});
}

static bool list_names(struct pmu_parser *parser, const struct vector_name *known)
{
    char list[PMU_WORD_SIZE] = "";

    for (; known->name; known++)
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s, ", known->name);
    return pmu_parse_fail(parser, "%s has no handler \"%.*s\"; give %sor a vector's number",
                          pmu_profile_name(parser->scenario->profile),
                          (int)strcspn(parser->at, " \t"), parser->at, list);
}

bool pmu_parse_vector(struct pmu_parser *parser, unsigned *vector)
{
    enum pmu_arch arch = pmu_profile_arch(parser->scenario->profile);
    const struct pmu_bare_vectors *vectors = pmu_bare_vectors(arch);
    uint64_t number;

    for (const struct vector_name *known = names_of(arch); known->name; known++)
        if (pmu_parse_keyword(parser, known->name)) {
            *vector = known->vector;
            return true;
        }
    if (at_unknown_name(parser))
        return list_names(parser, names_of(arch));
    if (!pmu_parse_constant(parser, arch == PMU_ARCH_X86_64 ? X86_VECTORS - 1 : vectors->last,
                            &number))
        return false;
    *vector = number;
    return number % PMU_BIT(vectors->shift) == 0 ||
           (arch == PMU_ARCH_ARM64 && number < PMU_BARE_ARM64_CLASSES) ||
           pmu_parse_fail(parser, "0x%" PRIx64 " is no vector: those of %s are multiples of 0x%x",
                          number, pmu_profile_name(parser->scenario->profile), 1 << vectors->shift);
}

/* "0x1200 (dtlb_miss)" */
static struct pmu_phrase vector_phrase(enum pmu_arch arch, unsigned vector)
{
    const struct vector_name *known = names_of(arch);
    struct pmu_phrase phrase;

    while (known->name && known->vector != vector)
        known++;
    snprintf(phrase.text, sizeof phrase.text, known->name ? "0x%x (%s)" : "0x%x", vector,
             known->name);
    return phrase;
}

static const char *miss_cause(const struct pmu_bare *bare)
{
    const struct pmu_tlb_load *load = &bare->traps.loaded;

    if (!bare->traps.has_loaded)
        return "it loads no entry into the TLB that missed";
    if (!load->entry.shift && bare->arch == PMU_ARCH_PPC8XX)
        return "its entry can never match: EPN needs the bit 0x200, and RPN the bits 0xf0";
    if (!load->entry.shift)
        return "its TTE can never match: it needs bit 63, and a size of at most 256M";
    if ((load->entry.va ^ load->missed) >> load->entry.shift)
        return "it loads an entry for another address";
    return "its entry is for another context, or is dropped again";
}

bool pmu_scenario_report_retrap(struct pmu_scenario *scenario)
{
    const struct pmu_bare *bare = scenario->bare;
    const struct pmu_trap *trap = &bare->traps.stuck;
    const struct pmu_bare_vectors *vectors = pmu_bare_vectors(bare->arch);
    bool missed = trap->vector == vectors->fetch_miss || trap->vector == vectors->data_miss;
    char address[32] = "";

    if (trap->address || missed)
        snprintf(address, sizeof address, " on 0x%" PRIx64, trap->address);
    return pmu_scenario_trouble(
        scenario, PMU_TROUBLE_STUCK,
        "the handler of %s keeps returning into that trap%s, at %s: %s",
        vector_phrase(bare->arch, trap->vector).text, address,
        pmu_scenario_address(scenario, bare->traps.stuck_pc).text,
        missed               ? miss_cause(bare)
        : trap->is_interrupt ? "it must clear the interrupt's cause, and leave time before the next"
        : trap->address ? "it must remove the cause and drop the old TLB entry, or step past it"
                        : "it must remove the cause, or step past the instruction");
}

bool pmu_scenario_report_shutdown(struct pmu_scenario *scenario,
                                  const struct pmu_bare_result *result)
{
    const struct pmu_exit *exit = &result->exception;
    struct pmu_phrase place = pmu_scenario_address(scenario, result->pc);
    enum pmu_arch arch = scenario->bare->arch;

    if (arch == PMU_ARCH_ARM64)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    "the handler at %s cannot start: its first instruction raises "
                                    "an exception that leads back to it",
                                    place.text);
    if (arch != PMU_ARCH_SPARC64)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    arch == PMU_ARCH_X86_64
                                        ? "a triple fault at %s: the code's IDT, GDT or stack "
                                          "cannot take an exception or interrupt"
                                        : "a machine check at %s, with MSR.ME clear",
                                    place.text);
    if (exit->vector != PMU_SPARC_ITLB_MISS && exit->vector != PMU_SPARC_DTLB_MISS)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    "the trap %s at %s finds no trap level left: a handler traps "
                                    "into itself, or does not end with RETRY or DONE",
                                    vector_phrase(arch, exit->vector).text, place.text);
    return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                "the miss on 0x%" PRIx64 " at %s finds no trap level left: what a "
                                "miss handler uses needs a locked entry, or a physical ASI",
                                exit->address, place.text);
}

/* Names the bits that gave the entry its size, and what they should have been. */
static struct pmu_phrase size_bits(enum pmu_arch arch, const struct pmu_tlb_load *load,
                                   uint64_t size)
{
    const struct pmu_guest_entry *entry = &load->entry;
    unsigned shift = __builtin_ctzll(size), code = (shift - 13) / 3;
    char side = load->for_fetches ? 'I' : 'D';
    struct pmu_phrase phrase;

    if (arch == PMU_ARCH_SPARC64)
        snprintf(phrase.text, sizeof phrase.text,
                 "the size code of the TTE 0x%" PRIx64
                 " (bits 48 and 62:61) is %d, and should be %u",
                 entry->data, (entry->shift - 13) / 3, code);
    else if (pmu_max(shift, entry->shift) <= 14)
        snprintf(phrase.text, sizeof phrase.text, "SPS (0x8) of M%c_RPN should be %s", side,
                 shift == 14 ? "set" : "clear");
    else
        snprintf(phrase.text, sizeof phrase.text,
                 "PS (0xc) of M%c_TWC is 0x%" PRIx64 ", and should be 0x%x", side, entry->tag & 0xc,
                 shift == 23   ? 0xc
                 : shift == 19 ? 0x4
                               : 0);
    return phrase;
}

void pmu_scenario_warn_of_sizes(struct pmu_scenario *scenario)
{
    const struct pmu_bare_traps *traps = &scenario->bare->traps;
    const struct pmu_tlb_load *load = &traps->wrong_load;
    uint64_t size = PMU_BIT(load->entry.shift);

    if (!traps->wrong_sizes || scenario->warned_line == scenario->line)
        return;
    scenario->warned_line = scenario->line;
    fflush(scenario->options.out);
    fprintf(scenario->options.failures,
            "%s:%" PRIu64 ": warning: wrong page size: the handler at %s loads a TLB entry of %s "
            "for 0x%" PRIx64 ", where the page tables have %s, so %s: %s\n",
            scenario->options.name, scenario->line,
            pmu_scenario_address(scenario, traps->wrong_pc).text, pmu_format_size(size).text,
            load->missed, pmu_format_size(traps->right_size).text,
            size < traps->right_size ? "the page misses more than once"
                                     : "it hides the pages beside that one",
            size_bits(scenario->bare->arch, load, traps->right_size).text);
}

bool pmu_scenario_show_tlbs(struct pmu_scenario *scenario, const struct pmu_place *place,
                            uint64_t address)
{
    struct pmu_cpu *cpu = scenario->bare->cpu;
    const struct pmu_guest_entry *entry;

    (void)place, (void)address;
    if (!pmu_cpu_has_guest_tlbs(cpu))
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                                    "only a sparc64 or 8xx shows its TLBs, once it has a `handler` "
                                    "or its code has loaded an entry");
    for (unsigned fetches = 0; fetches < 2; fetches++)
        for (unsigned i = 0; (entry = pmu_cpu_guest_entry(cpu, fetches, i)); i++)
            if (entry->shift)
                fprintf(scenario->options.out,
                        "  %cTLB[%u] 0x%" PRIx64 " -> 0x%" PRIx64 ", %s, context %u%s%s%s\n",
                        fetches ? 'I' : 'D', i, entry->va, entry->pa,
                        pmu_format_size(PMU_BIT(entry->shift)).text, entry->context,
                        entry->global ? ", global" : "", entry->locked ? ", locked" : "",
                        entry->absent ? ", not valid" : "");
    return true;
}
