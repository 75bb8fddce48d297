/* One of ChampSim's records, which stands for an instruction. */
#ifndef TRACES_IMPORT_CHAMPSIM_RECORD_H
#define TRACES_IMPORT_CHAMPSIM_RECORD_H

#include <endian.h>
#include <string.h>

#include "base/bits.h"
#include "traces/import/importer.h"

/* Offsets in a record. A field for an address or a register holds 0 if it is not in use. */
enum { AT_IP = 0, AT_BRANCH = 8, AT_TAKEN = 9, AT_WRITES = 10 };
enum { TAKEN_BIT = 1 << 8 * (AT_TAKEN - AT_BRANCH) }; /* in the word at AT_BRANCH */
enum { INPUTS = 4, MAX_OUTPUTS = 4, MAX_RECORD = 96 };

struct layout {
    unsigned size;
    unsigned outputs; /* fields for registers written, and for stores */
    unsigned at_stores, at_loads;
};

/* The hot functions are inlined, and so compiled once for each layout. */
static const struct layout standard = {64, 2, 16, 32}, cloudsuite = {96, 4, 24, 56};

enum { REGISTER_SP = 6, REGISTER_FLAGS = 25, REGISTER_IP = 26 };

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/*
 * Logs the addresses of a record, loads first, and returns a bit for each field that was in use. A
 * first store to the address of the first load makes one access with it, and sets MODIFIES.
 */
enum { MODIFIES = 1 << (INPUTS + MAX_OUTPUTS) };

static inline unsigned log_address(uint64_t **log, uint64_t address)
{
    **log = address;
    *log += address != 0;
    return address != 0;
}

PMU_INLINE unsigned log_accesses(uint64_t **log, const uint8_t *record, const struct layout *layout)
{
    const uint8_t *loads = record + layout->at_loads, *stores = record + layout->at_stores;
    bool same = word_at(loads) == word_at(stores);
    unsigned in_use = same * MODIFIES | log_address(log, word_at(loads));
    uint64_t further = word_at(loads + 8) | word_at(loads + 16) | word_at(loads + 24);

    for (unsigned i = 1; i < layout->outputs; i++)
        further |= word_at(stores + 8 * i);
    for (unsigned i = 1; PMU_UNLIKELY(further) && i < INPUTS; i++)
        in_use |= log_address(log, word_at(loads + 8 * i)) << i;
    in_use |= log_address(log, word_at(stores) * !same) << INPUTS;
    for (unsigned i = 1; PMU_UNLIKELY(further) && i < layout->outputs; i++)
        in_use |= log_address(log, word_at(stores + 8 * i)) << (INPUTS + i);
    return in_use;
}

/* Fills in all but the length of `insn`, which comes zeroed. */
enum pmu_status pmu_champsim_decode(const uint8_t *record, const struct layout *layout,
                                    struct pmu_insn *insn, struct pmu_error *error);

#endif
