/* Imports Valgrind's lackey --trace-mem=yes: "I  ADDRESS,SIZE", then its L, S and M lines. */
#include <ctype.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/scan.h"
#include "traces/import/importer.h"

enum { MAX_LENGTH = 64 }; /* Valgrind takes the several instructions of a client request as one */

struct record {
    char kind;
    uint64_t address, size;
};

/* An instruction's further accesses send these on ahead of it, so counts depend on this number. */
enum { MOST_HELD = 6 };

/* An instruction is held until the next, which tells whether it jumped or repeats. */
struct lackey {
    uint64_t pc;
    struct pmu_insn insn; /* its length is 0 before the first */
    uint64_t addresses[MOST_HELD];
};

static bool parse(const char *text, struct record *record)
{
    record->kind = (char)toupper((unsigned char)*text);
    if (record->kind != 'I' && record->kind != 'L' && record->kind != 'S' && record->kind != 'M')
        return false;
    text = pmu_scan_hex(pmu_scan_gap(text + 1), &record->address);
    return pmu_scan_ended(pmu_scan_decimal(pmu_scan_mark(text, ','), &record->size));
}

/* Valgrind's own lines start "==PID==", "--PID--" or "**PID**"; SB marks a superblock. */
static bool is_remark(const char *text)
{
    return (strchr("=-*", text[0]) && text[1] == text[0]) || pmu_scan_word(text, "SB ");
}

bool pmu_lackey_matches(const char *line)
{
    struct record record;

    return parse(line, &record) || (is_remark(line) && strstr(line, "== Lackey"));
}

/* Makes the accesses held so far, without retiring their instruction. */
static void pass_accesses(struct pmu_import *import)
{
    struct lackey *lackey = import->state;
    struct pmu_insn *insn = &lackey->insn;

    for (unsigned i = 0; i < insn->access_count; i++)
        pmu_pipeline_access(import->pipeline, insn->accesses[i].kind, lackey->addresses[i],
                            insn->accesses[i].size);
    insn->access_count = 0;
}

/*
 * Whether an instruction that follows itself is a REP string instruction. It could also be a jump,
 * but that touches no memory; or a return, but that pops 8 bytes and is shorter than a REP prefix,
 * REX.W and an opcode.
 */
static bool could_be_string(const struct pmu_insn *insn)
{
    return insn->access_count && insn->length >= (insn->accesses[0].size == 8 ? 3 : 2);
}

static void add_instruction(struct pmu_import *import, const struct record *record)
{
    struct lackey *lackey = import->state;
    struct pmu_insn *insn = &lackey->insn;

    if (record->address == lackey->pc && could_be_string(insn)) {
        pass_accesses(import);
        return;
    }
    if (insn->length) {
        /* Its kind is unknown, but any taken branch starts a new fetch. */
        insn->branch =
            record->address == lackey->pc + insn->length ? PMU_BRANCH_NONE : PMU_BRANCH_JUMP;
        pmu_pipeline_retire(import->pipeline, lackey->pc, true, insn, lackey->addresses);
    }
    lackey->pc = record->address;
    insn->length = (uint8_t)record->size;
    insn->access_count = 0;
}

static void add_access(struct pmu_import *import, const struct record *record)
{
    struct lackey *lackey = import->state;
    struct pmu_insn *insn = &lackey->insn;
    uint8_t kind = record->kind == 'L'   ? PMU_ACCESS_LOAD
                   : record->kind == 'S' ? PMU_ACCESS_STORE
                                         : PMU_ACCESS_MODIFY;

    /* The trace was cut after the I line, or has none. */
    if (!insn->length) {
        pmu_pipeline_access(import->pipeline, kind, record->address, (uint16_t)record->size);
        return;
    }
    /* Valgrind turns the one access of a locked instruction into a load and then a swap. */
    if (kind == PMU_ACCESS_MODIFY && insn->access_count == 1 &&
        insn->accesses[0].kind == PMU_ACCESS_LOAD && lackey->addresses[0] == record->address)
        insn->access_count = 0;
    if (insn->access_count == MOST_HELD)
        pass_accesses(import);
    lackey->addresses[insn->access_count] = record->address;
    insn->accesses[insn->access_count++] =
        (struct pmu_access){.kind = kind, .size = (uint16_t)record->size};
}

static enum pmu_status take_line(struct pmu_import *import, const char *text,
                                 struct pmu_error *error)
{
    struct record record;

    if (!parse(text, &record)) {
        if (is_remark(text))
            return PMU_OK;
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.60s\" is not a lackey record, such as \"I  0040100d,3\"; "
                        "Valgrind's --log-file keeps a program's own output out of the trace",
                        text);
    }

    unsigned most = record.kind == 'I' ? MAX_LENGTH : PMU_IMPORT_MAX_SIZE;
    if (!record.size || record.size > most)
        return pmu_fail(error, PMU_ERR_INPUT, "the size %" PRIu64 " is not from 1 to %u",
                        record.size, most);
    if (record.kind == 'I') {
        add_instruction(import, &record);
        import->provides |= PMU_NEEDS_INSTRUCTIONS;
    } else {
        add_access(import, &record);
    }
    import->provides |= PMU_NEEDS_ACCESSES | PMU_NEEDS_SIZES;
    return PMU_OK;
}

static enum pmu_status finish(struct pmu_import *import, struct pmu_error *error)
{
    const struct lackey *lackey = import->state;
    uint64_t end = lackey->pc + lackey->insn.length;

    (void)error;
    if (lackey->insn.length)
        add_instruction(import, &(struct record){.address = end});
    pmu_pipeline_arrive(import->pipeline, end, true);
    return PMU_OK;
}

const struct pmu_importer pmu_lackey_importer = {
    .state_size = sizeof(struct lackey),
    .if_empty = "run lackey with --trace-mem=yes",
    .line = take_line,
    .finish = finish,
};
