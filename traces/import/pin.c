/* Imports the pinatrace.out of Pin's example tools: "IP: R ADDRESS", then perhaps a size and data.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/scan.h"
#include "traces/import/importer.h"

struct record {
    enum pmu_access_kind kind;
    uint64_t address, size;
    bool sized;
};

/* As printf's %p writes it. */
static const char *scan_pointer(const char *text, uint64_t *address)
{
    const char *end = pmu_scan_word(text, "(nil)");

    *address = 0;
    return end ? end : pmu_scan_hex(text, address);
}

static bool parse(const char *text, struct record *record)
{
    uint64_t ip;

    text = pmu_scan_mark(scan_pointer(text, &ip), ':');
    if (!text || !*text || !strchr("RW", toupper((unsigned char)*text)))
        return false;
    record->kind = toupper((unsigned char)*text) == 'R' ? PMU_ACCESS_LOAD : PMU_ACCESS_STORE;
    record->size = 1;
    text = pmu_scan_gap(scan_pointer(pmu_scan_gap(text + 1), &record->address));
    record->sized = text && *text;
    return record->sized ? pmu_scan_gap(pmu_scan_decimal(text, &record->size)) : text;
}

bool pmu_pin_matches(const char *line)
{
    struct record record;

    return parse(line, &record);
}

static enum pmu_status take_line(struct pmu_import *import, const char *text,
                                 struct pmu_error *error)
{
    struct record record;

    if (*text == '#')
        return PMU_OK;
    if (!parse(text, &record))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "\"%.60s\" is not a pinatrace record, such as \"0x40100d: R 0x602040\"; if "
                        "threads have mixed their lines, make the tool write under a lock",
                        text);
    if (!record.size || record.size > PMU_IMPORT_MAX_SIZE)
        return pmu_fail(error, PMU_ERR_INPUT, "the size %" PRIu64 " is not from 1 to %d",
                        record.size, PMU_IMPORT_MAX_SIZE);
    pmu_pipeline_access(import->pipeline, record.kind, record.address, (uint16_t)record.size);
    import->provides |= PMU_NEEDS_ACCESSES | (record.sized ? PMU_NEEDS_SIZES : 0);
    return PMU_OK;
}

const struct pmu_importer pmu_pin_importer = {
    .if_empty = "it has only comments and blank lines",
    .line = take_line,
};
