/* Imports Dinero's din, "LABEL ADDRESS", and extended din, "LETTER ADDRESS SIZE", all in hex. */
#include <ctype.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/scan.h"
#include "traces/import/importer.h"

/* In the order of din's numbers and of these letters. */
enum label { READ, WRITE, FETCH, MISCELLANEOUS, COPY_BACK, INVALIDATE };
static const char letters[] = "rwimcv";

enum { DIN_WORD = 4 };

struct record {
    enum label label;
    uint64_t address, size;
    bool extended;
};

static bool parse(const char *text, struct record *record)
{
    const char *letter = strchr(letters, tolower((unsigned char)*text));
    uint64_t label = letter ? (uint64_t)(letter - letters) : 0;

    text = pmu_scan_gap(letter ? text + 1 : pmu_scan_hex(text, &label));
    text = pmu_scan_gap(pmu_scan_hex(text, &record->address));
    if (!text || label > INVALIDATE)
        return false;
    record->label = (enum label)label;
    record->extended = letter;
    if (record->extended)
        return pmu_scan_gap(pmu_scan_hex(text, &record->size));
    record->address &= -(uint64_t)DIN_WORD;
    record->size = DIN_WORD;
    return true;
}

bool pmu_dinero_matches(const char *line)
{
    struct record record;

    return parse(line, &record);
}

static void apply(struct pmu_import *import, const struct record *record)
{
    if (record->label == FETCH) {
        const struct pmu_insn insn = {.length = (uint8_t)record->size};

        pmu_pipeline_retire(import->pipeline, record->address, true, &insn, NULL);
        import->provides |= PMU_NEEDS_INSTRUCTIONS;
        return;
    }
    if (!record->size)
        pmu_pipeline_flush(import->pipeline, PMU_FLUSH_CACHES, 0);
    else
        pmu_pipeline_access(import->pipeline,
                            record->label >= COPY_BACK ? PMU_ACCESS_FLUSH
                            : record->label == WRITE   ? PMU_ACCESS_STORE
                                                       : PMU_ACCESS_LOAD,
                            record->address, (uint16_t)record->size);
    import->provides |= PMU_NEEDS_ACCESSES | (record->extended ? PMU_NEEDS_SIZES : 0);
}

static enum pmu_status take_line(struct pmu_import *import, const char *text,
                                 struct pmu_error *error)
{
    struct record record;

    if (*text == '#')
        return PMU_OK;
    if (!parse(text, &record))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.60s\" is not a Dinero record: a label from 0 to 5 and an address, "
                        "or one of the letters %s, an address and a size, all in hex",
                        text, letters);

    /* Size 0 has a copy-back or an invalidation apply to the whole cache. */
    unsigned least = record.label < COPY_BACK;
    unsigned most = record.label == FETCH ? UINT8_MAX : PMU_IMPORT_MAX_SIZE;
    if (record.size < least || record.size > most)
        return pmu_fail(error, PMU_ERR_INPUT, "the size 0x%" PRIx64 " is not from %u to 0x%x",
                        record.size, least, most);
    apply(import, &record);
    return PMU_OK;
}

const struct pmu_importer pmu_dinero_importer = {
    .if_empty = "it has only comments and blank lines",
    .line = take_line,
};
