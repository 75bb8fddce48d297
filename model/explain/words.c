#include "model/explain/words.h"

#include <stdlib.h>
#include <string.h>

#include "model/core.h"

void pmu_words_list(FILE *out, const char *const *names, size_t count, uint64_t chosen)
{
    unsigned left = 0;

    for (size_t i = 0; i < count; i++)
        left += chosen >> i & 1 && names[i];
    for (size_t i = 0; i < count; i++) {
        if (chosen >> i & 1 && names[i]) {
            left--;
            fprintf(out, "%s%s", names[i], left > 1 ? ", " : left ? " and " : "");
        }
    }
}

void pmu_words_branches(FILE *out, unsigned kinds)
{
    const char *names[PMU_BRANCH_KINDS] = {
        NULL,           "conditional branches", "direct jumps", "indirect jumps",
        "direct calls", "indirect calls",       "returns",      "far branches",
        "interrupts",   "exceptions",
    };

    if ((kinds & PMU_NEAR_BRANCHES) == PMU_NEAR_BRANCHES) {
        names[PMU_BRANCH_NONE] = "near branches";
        kinds = (kinds & ~(unsigned)PMU_NEAR_BRANCHES) | 1U << PMU_BRANCH_NONE;
    }
    pmu_words_list(out, names, PMU_COUNT(names), kinds);
}

const char *pmu_words_levels(bool user, bool kernel)
{
    if (user)
        return kernel ? "in user mode and in the kernel" : "in user mode";
    return kernel ? "in the kernel" : "at no privilege level";
}

static const char *const signal_names[PMU_SIG_END] = {
    [PMU_SIG_INSTRUCTIONS] = "retired instructions",
    [PMU_SIG_LOADS] = "loads",
    [PMU_SIG_STORES] = "stores",
    [PMU_SIG_MODIFIES] = "read-modify-writes",
    [PMU_SIG_EXTRA_LOADS] = "loads beyond one for each instruction",
    [PMU_SIG_EXTRA_STORES] = "stores beyond one for each instruction",
    [PMU_SIG_EXTRA_ACCESSES] = "accesses beyond one for each instruction",
    [PMU_SIG_LOCKED] = "locked instructions",
    [PMU_SIG_LOAD_SPLITS_LINE] = "loads that cross a line",
    [PMU_SIG_LOAD_SPLITS_PAGE] = "loads that cross a page",
    [PMU_SIG_STORE_SPLITS_LINE] = "stores that cross a line",
    [PMU_SIG_TLB_FLUSHES] = "TLB flushes",
    [PMU_SIG_KERNEL_ENTRIES] = "entries to the kernel",
    [PMU_SIG_STRING_ELEMENTS] = "elements of repeated string instructions",
    [PMU_SIG_DIVIDES] = "integer divisions",
    [PMU_SIG_RDTSC] = "RDTSC and RDTSCP instructions",
    [PMU_SIG_MMX] = "MMX instructions",
    [PMU_SIG_SCALAR_FLOAT_OTHER] = "scalar comparisons and conversions",
    [PMU_SIG_PACKED_FLOAT_OTHER] = "comparisons, conversions, shuffles and logic of packed floats",
    [PMU_SIG_VECTOR_OTHER] = "other vector instructions",
    [PMU_SIG_X87_ADD] = "x87 additions",
    [PMU_SIG_X87_MULTIPLY] = "x87 multiplications",
    [PMU_SIG_X87_DIVIDE] = "x87 divisions and square roots",
    [PMU_SIG_X87_OTHER] = "other x87 instructions",
    [PMU_SIG_CPUID] = "CPUID instructions",
    [PMU_SIG_CLFLUSH] = "CLFLUSH instructions",
    [PMU_SIG_NOPS] = "NOP and ENDBR instructions",
    [PMU_SIG_LFENCE] = "LFENCE instructions",
    [PMU_SIG_PAUSE] = "PAUSE instructions",
    [PMU_SIG_VECTOR_ADD_128] = "additions of 128 bits of integers",
    [PMU_SIG_VECTOR_ADD_256] = "additions of 256 bits of integers",
    [PMU_SIG_VECTOR_MULTIPLY_256] = "multiplications of 256 bits of integers",
    [PMU_SIG_PREFETCH_TEMPORAL] = "prefetch instructions for reading",
    [PMU_SIG_PREFETCH_OUTER] = "prefetch instructions for L2 or L3",
    [PMU_SIG_PREFETCH_WRITE] = "prefetch instructions for writing",
    [PMU_SIG_PREFETCH_NONTEMPORAL] = "non-temporal prefetch instructions",
    [PMU_SIG_EXCEPTION_RETURNS] = "returns from exceptions",
    [PMU_SIG_FETCH_ABORTS] = "instruction aborts, breakpoints and software steps",
    [PMU_SIG_DATA_ABORTS] = "data aborts and watchpoints",
    [PMU_SIG_FIQS] = "FIQs",
    [PMU_SIG_HVC] = "HVC instructions",
    [PMU_SIG_SMC] = "SMC instructions",
    [PMU_SIG_ISB] = "ISB instructions",
    [PMU_SIG_DSB] = "DSB instructions",
    [PMU_SIG_DMB] = "DMB instructions",
    [PMU_SIG_EXCLUSIVE_LOADS] = "plain exclusive loads",
    [PMU_SIG_EXCLUSIVE_ACQUIRES] = "exclusive loads with acquire",
    [PMU_SIG_ACQUIRES] = "other loads with acquire",
    [PMU_SIG_RELEASES] = "stores with release",
    [PMU_SIG_CONTEXT_ID_WRITES] = "writes to CONTEXTIDR_EL1",
    [PMU_SIG_TABLE_BASE_WRITES] = "writes to TTBR0_EL1 and TTBR1_EL1",
    [PMU_SIG_CRYPTO] = "AES and SHA instructions",
    [PMU_SIG_CYCLES] = "core cycles",
    [PMU_SIG_MICROCODED] = "instructions from microcode",
    [PMU_SIG_MICROCODE_UOPS] = "micro-ops from microcode",
    [PMU_SIG_FUSED] = "comparisons fused with a branch",
    [PMU_SIG_DIVIDER_CYCLES] = "cycles with a divider at work",
    [PMU_SIG_UOPS] = "micro-ops",
    [PMU_SIG_FETCH_SLOTS] = "slots lost waiting for instructions",
    [PMU_SIG_RECOVERY_SLOTS] = "slots lost after mispredictions",
    [PMU_SIG_BACKEND_SLOTS] = "slots lost waiting for results",
    [PMU_SIG_MEMORY_SLOTS] = "slots lost waiting for loads and stores",
    [PMU_SIG_FETCH_STALL_CYCLES] = "cycles lost waiting for instructions",
    [PMU_SIG_RECOVERY_CYCLES] = "cycles lost after mispredictions",
    [PMU_SIG_EMPTY_CYCLES] = "cycles with nothing to retire",
    [PMU_SIG_INCOMPLETE_CYCLES] = "cycles stalled on an instruction that is not done",
    [PMU_SIG_LOAD_STALL_CYCLES] = "cycles stalled on loads",
    [PMU_SIG_L1D_MISS_STALL_CYCLES] = "cycles stalled on loads that missed L1D",
    [PMU_SIG_L2_MISS_STALL_CYCLES] = "cycles stalled on loads that missed L2",
    [PMU_SIG_L3_MISS_STALL_CYCLES] = "cycles stalled on loads that missed L3",
    [PMU_SIG_STORE_STALL_CYCLES] = "cycles stalled on stores",
    [PMU_SIG_BUFFERS_FULL_CYCLES] = "cycles in which a load waited for a miss buffer",
    [PMU_SIG_L1D_MISS_CYCLES] = "cycles with a load in flight that missed L1D",
    [PMU_SIG_L2_MISS_CYCLES] = "cycles with a load in flight that missed L2",
    [PMU_SIG_L3_MISS_CYCLES] = "cycles with a load in flight that missed L3",
    [PMU_SIG_L1D_MISS_LATENCY] = "the cycles that each load that missed L1D took",
    [PMU_SIG_L2_MISS_LATENCY] = "the cycles that each load that missed L2 took",
    [PMU_SIG_L3_MISS_LATENCY] = "the cycles that each load that missed L3 took",
    [PMU_SIG_DECODED_UOPS] = "micro-ops that the op cache lacked",
    [PMU_SIG_L1D_WRITEBACKS] = "lines written back from L1D",
    [PMU_SIG_L2_WRITEBACKS] = "lines written back from L2",
    [PMU_SIG_L2_CLEAN_EVICTIONS] = "clean lines evicted from L2",
    [PMU_SIG_WALK_CYCLES + PMU_TLB_LOAD] = "cycles in page walks for loads",
    [PMU_SIG_WALK_CYCLES + PMU_TLB_STORE] = "cycles in page walks for stores",
    [PMU_SIG_WALK_CYCLES + PMU_TLB_FETCH] = "cycles in page walks for fetches",
    [PMU_SIG_REFERENCE_CYCLES] = "cycles at the base frequency",
    [PMU_SIG_BUS_CYCLES] = "bus cycles",
    [PMU_SIG_LBR_INSERTS] = "entries written to the LBR",
    [PMU_SIG_L3_READ_HITS] = "reads that hit L3",
    [PMU_SIG_L3_READ_MISSES] = "reads that miss L3",
    [PMU_SIG_L3_WRITE_HITS] = "requests for ownership that hit L3",
    [PMU_SIG_L3_WRITE_MISSES] = "requests for ownership that miss L3",
    [PMU_SIG_SNOOP_MISSES] = "snoops that find nothing",
    [PMU_SIG_SNOOP_CLEAN_HITS] = "snoops that find a clean line",
    [PMU_SIG_SNOOP_DIRTY_HITS] = "snoops that find a modified line",
    [PMU_SIG_MEMORY_READS] = "lines read from memory",
    [PMU_SIG_MEMORY_LATENCY] = "cycles from each miss in L3 to its data",
    [PMU_SIG_MEMORY_WRITES] = "lines written to memory",
    [PMU_SIG_TIME] = "ticks of the base frequency, halted or not",
    [PMU_SIG_PAGE_FAULTS] = "page faults",
    [PMU_SIG_CONTEXT_SWITCHES] = "context switches",
    [PMU_SIG_MIGRATIONS] = "moves of a task to another core",
};

#define LIST(out, names, chosen) pmu_words_list(out, names, PMU_COUNT(names), chosen)

static void say_pages(FILE *out, unsigned pages)
{
    static const char *const names[] = {"base", "large", "1G"};

    if (pages == PMU_ANY_PAGES)
        return;
    fputs(" in ", out);
    LIST(out, names, pages);
    fputs(" pages", out);
}

static void say_floats(FILE *out, unsigned ops, unsigned formats)
{
    static const char *const op_names[] = {"additions",     "multiplications", "divisions",
                                           "multiply-adds", "subtractions",    "minima and maxima",
                                           "square roots"};
    static const char *const format_names[] = {"one double",   "one single",   "two doubles",
                                               "four singles", "four doubles", "eight singles"};

    LIST(out, op_names, ops);
    fputs(" of ", out);
    LIST(out, format_names, formats);
}

static void say_fetches(FILE *out, unsigned rows, unsigned pages)
{
    (void)rows;
    fputs("lookups in L1I", out);
    say_pages(out, pages);
}

static void say_tlb_misses(FILE *out, unsigned misses, unsigned pages)
{
    static const char *const sides[] = {"loads", NULL, "stores", NULL, "fetches"};
    unsigned reloads = misses & (PMU_DATA_RELOADS | PMU_FETCH_RELOADS),
             walks = (misses ^ reloads) >> 1;

    if (reloads) {
        fputs(reloads == walks ? "first-level TLB misses for " : "second-level TLB hits for ", out);
        LIST(out, sides, reloads);
    }
    if (walks && walks != reloads) {
        fputs(reloads ? ", and page walks for " : "page walks for ", out);
        LIST(out, sides, walks);
    }
    say_pages(out, pages);
}

static void say_lines(FILE *out, unsigned requests, unsigned sources)
{
    static const char *const request_names[] = {
        "loads",
        "stores",
        "fetches",
        "prefetch instructions",
        "L1D's prefetcher",
        "L2's prefetcher for loads",
        "L2's prefetcher for stores",
        "walks for data",
        "walks for code",
    };
    static const char *const source_names[] = {NULL, "L2", "L3", "another core", "memory"};

    fputs("lines from ", out);
    if (sources == PMU_PAST_L1 || sources == PMU_PAST_L2)
        fprintf(out, "beyond L%d", sources == PMU_PAST_L1 ? 1 : 2);
    else
        LIST(out, source_names, sources);
    fputs(" for ", out);
    if (requests == PMU_FOR_ANYONE)
        fputs("any purpose", out);
    else
        LIST(out, request_names, requests);
}

static void say_branches(FILE *out, unsigned kinds, unsigned outcomes)
{
    if (!(outcomes & ~(unsigned)PMU_MISPREDICTED))
        fputs("mispredicted ", out);
    if (!(outcomes & PMU_TAKEN))
        fputs("untaken ", out);
    else if (!(outcomes & PMU_NOT_TAKEN) && kinds & PMU_NEAR_BRANCHES)
        fputs("taken ", out);
    pmu_words_branches(out, kinds);
}

static const struct grid {
    unsigned base, rows, columns;
    void (*say)(FILE *out, unsigned rows, unsigned columns);
} grids[] = {
    {PMU_SIG_FLOAT, PMU_FLOAT_OPS, PMU_FLOAT_SHAPES, say_floats},
    {PMU_SIG_FETCHES, 1, PMU_PAGE_CLASSES, say_fetches},
    {PMU_SIG_TLB, 2 * PMU_TLB_SIDES, PMU_PAGE_CLASSES, say_tlb_misses},
    {PMU_SIG_LINES, PMU_REQUEST_KINDS, PMU_SOURCE_KINDS, say_lines},
    {PMU_SIG_BRANCHES, PMU_BRANCH_KINDS, 4, say_branches},
};

static unsigned columns_with(const struct grid *grid, const int *weights, unsigned row, int weight)
{
    unsigned columns = 0;

    for (unsigned column = 0; column < grid->columns; column++)
        if (weights[grid->base + row * grid->columns + column] == weight)
            columns |= 1U << column;
    return columns;
}

/* Names a signal, with all in its grid that fit the same phrase, and zeroes their weights. */
static void say_signals(FILE *out, int *weights, unsigned signal)
{
    int weight = weights[signal];

    if (signal_names[signal]) {
        fputs(signal_names[signal], out);
        return;
    }

    const struct grid *grid = grids;

    while (signal >= grid->base + grid->rows * grid->columns)
        grid++;

    unsigned columns = columns_with(grid, weights, (signal - grid->base) / grid->columns, weight);
    struct pmu_rule said = {PMU_GRID(grid->base, grid->columns, 0, columns, -weight)};

    for (unsigned row = 0; row < grid->rows; row++)
        said.rows |= (columns_with(grid, weights, row, weight) == columns) << row;
    grid->say(out, said.rows, columns);
    pmu_rule_apply(&said, weights);
}

static void say_sum(FILE *out, const struct pmu_formula *formula)
{
    int weights[PMU_SIG_END] = {0};
    bool first = true;

    for (unsigned i = 0; i < formula->term_count; i++)
        weights[formula->terms[i].signal] = (int)formula->terms[i].weight;
    /* Twice over the signals: what is added, and then what is taken from it. */
    for (unsigned i = 0; i < 2 * PMU_SIG_END; i++) {
        unsigned signal = i % PMU_SIG_END;

        if (i < PMU_SIG_END ? weights[signal] <= 0 : weights[signal] >= 0)
            continue;
        fputs(weights[signal] < 0 ? "; less " : first ? "" : "; plus ", out);
        if (abs(weights[signal]) > 1)
            fprintf(out, "%d times the ", abs(weights[signal]));
        say_signals(out, weights, signal);
        first = false;
    }
    if (first)
        fputs(formula->estimated ? "nothing: the model leaves it out"
                                 : "nothing: it cannot happen here",
              out);
}

void pmu_words_formula(FILE *out, const struct pmu_formula *formula)
{
    if (formula->threshold)
        fprintf(out,
                "%s with %s %u of: ", formula->edge ? "the start of each run of cycles" : "cycles",
                formula->invert ? "fewer than" : "at least", formula->threshold);
    say_sum(out, formula);
    if (formula->min_latency)
        fprintf(out, " that take more than %u cycles", formula->min_latency);
    if (formula->divisor > 1 && formula->multiplier == 1)
        fprintf(out, ", divided by %u", formula->divisor);
    else if (formula->multiplier > 1)
        fputs(", as nanoseconds", out);
}

struct pmu_register_name pmu_words_register(const struct pmu_profile *profile, uint32_t address)
{
    struct pmu_register_name name = {""};
    struct pmu_register reg;

    if (pmu_register_at(profile, address, &reg))
        stpcpy(name.text, reg.name);
    return name;
}

struct pmu_register_name pmu_words_role(const struct pmu_profile *profile, enum pmu_role role)
{
    for (struct pmu_location at = {0}; pmu_register_next(profile, &at);)
        if (at.row->role == role)
            return pmu_words_register(profile, at.row->address);
    return (struct pmu_register_name){""};
}
