/* Blocks of code: reading them, laying them out, running them, and naming their addresses. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "traces/scenario/assembler.h"
#include "traces/scenario/value.h"

enum { CODE_ALIGNMENT = 64, ASM_ALIGNMENT = 8192, MOST_SOURCE = 64 << 20 };

struct piece {
    uint64_t address;
    size_t size;
    struct piece *next;
    uint8_t bytes[];
};

/* A label, or the start of a line's code. */
struct mark {
    uint64_t address, line;
    const char *label;
    struct mark *next;
};

struct pmu_code_block {
    uint64_t base;
    struct pmu_assembled layout;
    uint64_t line;
    struct piece *pieces;
    struct mark *marks;
    bool loaded;     /* only once, so what the code does to itself and its data lasts */
    unsigned vector; /* of a handler */
    struct pmu_scenario *scenario;
    struct pmu_code_block *next;
};

static bool find_symbol(void *context, const char *name, uint64_t *value, bool *is_address)
{
    const struct pmu_code_block *block = context;
    enum pmu_name_kind kind;
    const uint64_t *cell = pmu_names_find(block->scenario, name, &kind);

    if (!cell || kind == PMU_NAME_VARIABLE)
        return false;
    *value = *cell;
    *is_address = kind == PMU_NAME_LABEL;
    return true;
}

static bool add_mark(struct pmu_code_block *block, uint64_t address, uint64_t line,
                     const char *label)
{
    size_t size = label ? strlen(label) + 1 : 0;
    struct mark *mark = pmu_scenario_allocate(block->scenario, sizeof *mark + size);

    if (!mark)
        return false;
    *mark =
        (struct mark){address, line, label ? memcpy(mark + 1, label, size) : NULL, block->marks};
    block->marks = mark;
    return true;
}

static bool define_symbol(void *context, const char *name, uint64_t value, bool is_address)
{
    struct pmu_code_block *block = context;
    uint64_t *cell =
        pmu_names_declare(block->scenario, name, is_address ? PMU_NAME_LABEL : PMU_NAME_CONSTANT);

    if (cell)
        *cell = value;
    return cell && (!is_address || add_mark(block, value, 0, name));
}

static bool record_line(void *context, uint64_t address, uint64_t line)
{
    return add_mark(context, address, line, NULL);
}

static bool place_bytes(void *context, uint64_t address, const void *bytes, size_t size)
{
    struct pmu_code_block *block = context;
    struct piece *piece = pmu_scenario_allocate(block->scenario, sizeof *piece + size);

    if (!piece)
        return false;
    *piece = (struct piece){address, size, block->pieces};
    memcpy(piece->bytes, bytes, size);
    block->pieces = piece;
    return true;
}

static struct pmu_code_block *new_block(struct pmu_parser *parser, uint64_t alignment)
{
    struct pmu_scenario *scenario = parser->scenario;
    struct pmu_code_block *block = pmu_parse_allocate(parser, sizeof *block);

    if (block)
        *block = (struct pmu_code_block){.base = pmu_align_up(scenario->free_address, alignment),
                                         .line = parser->line_number,
                                         .scenario = scenario};
    return block;
}

static struct pmu_code_block *keep_block(struct pmu_code_block *block)
{
    struct pmu_scenario *scenario = block->scenario;

    /* What follows a block's data keeps off its pages. */
    bool has_data = block->layout.top > block->layout.end + PMU_BARE_GUARD;

    scenario->free_address = pmu_align_up(block->layout.top, has_data ? ASM_ALIGNMENT : 1);
    block->next = scenario->blocks;
    return scenario->blocks = block;
}

static char *read_source(struct pmu_parser *parser)
{
    uint64_t opening_line = parser->line_number;
    char *source = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&source, &size);

    for (const char *text; out && (text = pmu_parse_block_line(parser, opening_line));) {
        fprintf(out, "%s\n", text);
        if (ftell(out) > MOST_SOURCE) {
            pmu_parse_fail(parser, "the block is longer than the limit of %d MiB",
                           MOST_SOURCE >> 20);
            break;
        }
    }
    if ((!out || fclose(out)) && !parser->status)
        pmu_parse_check(parser, pmu_fail_memory(parser->error));
    return source;
}

static struct pmu_code_block *assemble(struct pmu_parser *parser, uint64_t alignment)
{
    const struct pmu_scenario *scenario = parser->scenario;
    struct pmu_code_block *block = pmu_parse_end(parser) ? new_block(parser, alignment) : NULL;

    if (!block)
        return NULL;

    char *source = read_source(parser);
    const struct pmu_assembly assembly = {
        .arch = pmu_profile_arch(scenario->profile),
        .source = source,
        .file = scenario->options.name,
        .folder = scenario->folder,
        .first_line = block->line + 1,
        .warnings = scenario->options.failures,
        .base = block->base,
        .limit = PMU_BARE_BLOCKS_END,
        .guard = PMU_BARE_GUARD,
        .context = block,
        .find = find_symbol,
        .define = define_symbol,
        .place = place_bytes,
        .record_line = record_line,
    };

    if (!parser->status)
        parser->status = pmu_assemble(&assembly, &block->layout, parser->error);
    free(source);
    return parser->status ? NULL : keep_block(block);
}

static void *parse_asm(struct pmu_parser *parser)
{
    return assemble(parser, ASM_ALIGNMENT);
}

static void *parse_handler(struct pmu_parser *parser)
{
    struct pmu_scenario *scenario = parser->scenario;
    bool is_arm64 = pmu_profile_arch(scenario->profile) == PMU_ARCH_ARM64;
    unsigned vector;

    if (!pmu_parse_vector(parser, &vector))
        return NULL;

    struct pmu_code_block *block = assemble(parser, is_arm64 ? PMU_BARE_ARM64_PAGE : ASM_ALIGNMENT);

    if (block)
        block->vector = vector;
    if (block && is_arm64)
        scenario->free_address = pmu_align_up(scenario->free_address, PMU_BARE_ARM64_PAGE);
    return block;
}

/* Pairs of hex digits, in the order of memory. Blanks, commas, 0x and \x may come between. */
static bool parse_bytes(struct pmu_parser *parser, uint8_t *bytes, size_t *size)
{
    do {
        pmu_parse_at_end(parser);

        const char *word = parser->at;
        bool prefixed = pmu_parse_symbol(parser, "0x") || pmu_parse_symbol(parser, "0X") ||
                        pmu_parse_symbol(parser, "\\x");
        size_t digits = strspn(parser->at, "0123456789abcdefABCDEF");

        if (!digits || digits % 2 || (prefixed && digits != 2) ||
            isalpha((unsigned char)parser->at[digits])) {
            parser->at = word;
            return pmu_parse_expected(parser, "bytes, each as two hex digits");
        }
        for (; digits; digits -= 2, parser->at += 2)
            bytes[(*size)++] = strtoul((char[]){parser->at[0], parser->at[1], '\0'}, NULL, 16);
        pmu_parse_symbol(parser, ",");
    } while (!pmu_parse_at_end(parser));
    return true;
}

static void *parse_code(struct pmu_parser *parser)
{
    struct pmu_code_block *block = new_block(parser, CODE_ALIGNMENT);
    struct piece *piece = pmu_parse_allocate(parser, sizeof *piece + strlen(parser->at) / 2);

    if (!block || !piece || !parse_bytes(parser, piece->bytes, &piece->size) ||
        !pmu_parse_end(parser))
        return NULL;

    uint64_t end = block->base + piece->size;

    if (!pmu_scenario_is_x86(parser->scenario) && piece->size % sizeof(uint32_t))
        pmu_parse_fail(parser, "that is %zu bytes, and an instruction has 4", piece->size);
    if (end + PMU_BARE_GUARD > PMU_BARE_BLOCKS_END)
        pmu_parse_fail(parser, "the blocks do not fit below 0x%x", PMU_BARE_BLOCKS_END);
    piece->address = block->base;
    block->pieces = piece;
    block->layout = (struct pmu_assembled){block->base, end, end + PMU_BARE_GUARD};
    return parser->status ? NULL : keep_block(block);
}

static bool run_define(struct pmu_scenario *scenario, void *data)
{
    struct pmu_code_block *block = data;
    void *ram;

    if (block->loaded)
        return true;
    for (const struct piece *piece = block->pieces; piece; piece = piece->next) {
        if (!(ram = pmu_scenario_ram(scenario, piece->address, piece->size, true)))
            return false;
        memcpy(ram, piece->bytes, piece->size);
    }
    if (!(ram = pmu_scenario_ram(scenario, block->layout.end, PMU_BARE_GUARD, true)))
        return false;
    pmu_bare_write_guard(scenario->bare, ram);
    return block->loaded = true;
}

static bool run_handler(struct pmu_scenario *scenario, void *data)
{
    const struct pmu_code_block *block = data;

    if (!run_define(scenario, data))
        return false;
    if (!pmu_scenario_is_x86(scenario))
        return pmu_scenario_check(
            scenario, pmu_bare_set_handler(scenario->bare, block->vector, block->layout.start,
                                           block->layout.end, &scenario->trouble.error));
    return pmu_bare_x86_set_handler(scenario->bare, block->vector, block->layout.start) ||
           pmu_scenario_trouble(scenario, PMU_TROUBLE_ERROR,
                                "the IDT that the code loaded has no room for vector %u",
                                block->vector);
}

static const struct pmu_code_block *block_at(const struct pmu_scenario *scenario, uint64_t address)
{
    const struct pmu_code_block *block = address < scenario->free_address ? scenario->blocks : NULL;

    if (address < PMU_BARE_BLOCKS)
        return NULL;
    while (block && address < block->base)
        block = block->next;
    return block && address < block->layout.top ? block : NULL;
}

/* The nearest label, or line, at or before an address. */
static const struct mark *mark_before(const struct pmu_code_block *block, uint64_t address,
                                      bool label)
{
    const struct mark *best = NULL;

    for (const struct mark *mark = block->marks; mark; mark = mark->next)
        if (!mark->label == !label && mark->address <= address &&
            (!best || mark->address > best->address))
            best = mark;
    return best;
}

static uint64_t line_at(const struct pmu_code_block *block, uint64_t address)
{
    const struct mark *mark = mark_before(block, address, false);

    return mark ? mark->line : block->line;
}

bool pmu_scenario_symbolize(void *scenario, uint64_t address, char *text, size_t size)
{
    const struct pmu_code_block *block = block_at(scenario, address);

    if (!block)
        return false;

    const struct mark *label = mark_before(block, address, true);

    if (label && label->address == address)
        snprintf(text, size, "%s", label->label);
    else if (address == block->layout.end)
        snprintf(text, size, "end of the block at line %" PRIu64, block->line);
    else if (label)
        snprintf(text, size, "%s+0x%" PRIx64, label->label, address - label->address);
    else if (!block->marks)
        snprintf(text, size, "line %" PRIu64 ", byte %" PRIu64, block->line, address - block->base);
    else
        snprintf(text, size, "line %" PRIu64, line_at(block, address));
    return true;
}

struct pmu_phrase pmu_scenario_address(struct pmu_scenario *scenario, uint64_t address)
{
    struct pmu_phrase phrase;
    char name[PMU_WORD_SIZE];

    if (pmu_scenario_symbolize(scenario, address, name, sizeof name))
        snprintf(phrase.text, sizeof phrase.text, "0x%" PRIx64 " (%s)", address, name);
    else
        snprintf(phrase.text, sizeof phrase.text, "0x%" PRIx64, address);
    return phrase;
}

static struct pmu_phrase describe_exception(const struct pmu_scenario *scenario,
                                            const struct pmu_exit *exception)
{
    static const char *const x86_names[] = {
        "#DE", "#DB", "NMI", "#BP", "#OF", "#BR", "#UD", "#NM", "#DF", NULL,
        "#TS", "#NP", "#SS", "#GP", "#PF", NULL,  "#MF", "#AC", "#MC", "#XM",
    };
    static const char *const meanings[] = {
        [PMU_FAULT_PAGE] = "a page fault",
        [PMU_FAULT_ILLEGAL] = "an illegal instruction",
        [PMU_FAULT_UNSUPPORTED] = "an instruction that pmuemu lacks",
        [PMU_FAULT_PROTECTION] = "a protection fault",
        [PMU_FAULT_ALIGNMENT] = "a misaligned access",
        [PMU_FAULT_ARITHMETIC] = "an arithmetic fault",
        [PMU_FAULT_TRAP] = "a trap",
    };
    bool named = pmu_scenario_is_x86(scenario) && exception->vector < PMU_COUNT(x86_names) &&
                 x86_names[exception->vector];
    struct pmu_phrase phrase;
    char vector[32], address[48] = "";

    snprintf(vector, sizeof vector, "vector 0x%x", exception->vector);
    if (exception->fault == PMU_FAULT_PAGE)
        snprintf(address, sizeof address, " on 0x%" PRIx64 ", code 0x%" PRIx32, exception->address,
                 exception->error_code);
    snprintf(phrase.text, sizeof phrase.text, "%s (%s%s)", meanings[exception->fault],
             named ? x86_names[exception->vector] : vector, address);
    return phrase;
}

static bool report_fault(struct pmu_scenario *scenario, const struct pmu_bare_result *result)
{
    const struct pmu_code_block *block = block_at(scenario, result->pc);
    struct pmu_phrase place = pmu_scenario_address(scenario, result->pc);
    struct pmu_exit exception = result->exception;
    char instruction[PMU_WORD_SIZE];

    if (exception.reason == PMU_EXIT_SYSCALL)
        exception.fault = PMU_FAULT_TRAP;
    if (block && exception.fault == PMU_FAULT_ILLEGAL &&
        result->pc - block->layout.end < PMU_BARE_GUARD)
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    "the code ran off the block at line %" PRIu64
                                    ": an instruction is cut short, a jump overshoots, or a "
                                    "function or handler does not return",
                                    block->line);
    if (exception.fault == PMU_FAULT_TRAP) {
        pmu_scenario_trouble(scenario, PMU_TROUBLE_FAULT, "%s with no handler, near %s",
                             describe_exception(scenario, &exception).text, place.text);
    } else {
        pmu_cpu_disassemble(scenario->bare->cpu, result->pc, instruction, sizeof instruction);
        pmu_scenario_trouble(scenario, PMU_TROUBLE_FAULT, "%s in `%s` at %s",
                             describe_exception(scenario, &exception).text, instruction,
                             place.text);
    }
    scenario->trouble.exception = exception;
    scenario->trouble.pc = result->pc;
    if (block)
        scenario->trouble.line = line_at(block, result->pc - (exception.fault == PMU_FAULT_TRAP));
    return false;
}

static bool report_ending(struct pmu_scenario *scenario, const struct pmu_bare_result *result)
{
    struct pmu_phrase place = pmu_scenario_address(scenario, result->pc);

    switch (result->ending) {
    case PMU_BARE_FAULTED:
        return report_fault(scenario, result);
    case PMU_BARE_SHUT_DOWN:
        return pmu_scenario_report_shutdown(scenario, result);
    case PMU_BARE_RETRAPS:
        return pmu_scenario_report_retrap(scenario);
    case PMU_BARE_HALTED:
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    "the core halted before %s, and no interrupt will wake it",
                                    place.text);
    case PMU_BARE_LOST:
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    "the code is running through empty memory at %s: a stray jump, "
                                    "a return with no call, or a system call with no handler?",
                                    place.text);
    case PMU_BARE_OUT_OF_STEPS:
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK,
                                    "the block is still running, at %s, after the limit of %" PRIu64
                                    " instructions; change it with `limit N` or --limit N",
                                    place.text, scenario->step_limit);
    default:
        return pmu_scenario_trouble(scenario, PMU_TROUBLE_STUCK, "interrupted at %s", place.text);
    }
}

static bool run_block(struct pmu_scenario *scenario, void *data)
{
    const struct pmu_code_block *block = data;
    const struct pmu_bare_run run = {block->layout.start,      block->layout.end,
                                     scenario->user,           scenario->step_limit,
                                     scenario->options.cancel, scenario->free_address};
    struct pmu_bare_result result;

    if (!run_define(scenario, data) ||
        !pmu_scenario_check(scenario,
                            pmu_bare_run(scenario->bare, &run, &result, &scenario->trouble.error)))
        return false;
    pmu_scenario_warn_of_sizes(scenario);
    if (result.ending == PMU_BARE_FINISHED)
        return true;
    report_ending(scenario, &result);
    pmu_bare_abandon_handler(scenario->bare);
    return false;
}

const struct pmu_verb pmu_code_verbs[] = {
    {"asm", "", "runs the assembly on the lines up to `end`, until it falls off that end",
     parse_asm, run_block, true},
    {"code", "BYTE...", "runs machine code, given in hex", parse_code, run_block, true},
    {"define", "", "loads the assembly up to `end` without running it: functions and data",
     parse_asm, run_define, false},
    {"handler", "NAME or VECTOR", "makes the assembly up to `end` the handler of that",
     parse_handler, run_handler, false},
    {0},
};
