#include "traces/import/champsim/record.h"

#include "base/error.h"

_Static_assert(INPUTS + MAX_OUTPUTS <= PMU_MAX_ACCESSES,
               "an instruction holds a record's accesses");

enum { USES_SP = 1 << 0, USES_FLAGS = 1 << 1, USES_IP = 1 << 2, USES_OTHER = 1 << 3 };

static bool is_valid(const uint8_t *record)
{
    return word_at(record + AT_IP) && record[AT_BRANCH] <= 1 && record[AT_TAKEN] <= 1;
}

static bool matches(const struct pmu_chunk *start, const struct layout *layout)
{
    enum { SAMPLE = 64 };
    size_t count = pmu_min(start->size / layout->size, SAMPLE);

    for (size_t i = 0; i < count; i++)
        if (!is_valid(start->bytes + i * layout->size))
            return false;
    return count;
}

bool pmu_champsim_matches(const struct pmu_chunk *start)
{
    return matches(start, &standard);
}

bool pmu_cloudsuite_matches(const struct pmu_chunk *start)
{
    return matches(start, &cloudsuite);
}

static unsigned uses(const uint8_t *registers, unsigned count)
{
    unsigned set = 0;

    for (unsigned i = 0; i < count; i++)
        set |= registers[i] == REGISTER_SP      ? USES_SP
               : registers[i] == REGISTER_FLAGS ? USES_FLAGS
               : registers[i] == REGISTER_IP    ? USES_IP
               : registers[i]                   ? USES_OTHER
                                                : 0;
    return set;
}

/* As in ChampSim, the registers tell the kind of a branch, and its flag is ignored. */
static void classify_branch(struct pmu_insn *insn, unsigned reads, bool writes_sp)
{
    if (!(reads & ~USES_IP))
        insn->branch = PMU_BRANCH_JUMP;
    else if (reads == USES_OTHER)
        insn->branch = PMU_BRANCH_INDIRECT_JUMP;
    else if ((reads & (USES_SP | USES_IP)) == USES_IP && !writes_sp)
        insn->branch = PMU_BRANCH_CONDITIONAL;
    else if (reads == (USES_SP | USES_IP) && writes_sp)
        insn->branch = PMU_BRANCH_CALL;
    else if (reads == (USES_SP | USES_IP | USES_OTHER) && writes_sp)
        insn->branch = PMU_BRANCH_INDIRECT_CALL;
    else if ((reads & (USES_SP | USES_IP)) == USES_SP && writes_sp)
        insn->branch = PMU_BRANCH_RETURN;
    else {
        insn->branch = PMU_BRANCH_INDIRECT_JUMP;
        insn->flags = PMU_INSN_CONDITIONAL;
    }
}

/* Neither IP nor, thanks to a core's stack engine, SP makes one instruction wait for another. */
static void copy_dependencies(uint8_t *to, unsigned room, const uint8_t *from, unsigned count)
{
    for (unsigned i = 0, used = 0; i < count && used < room; i++)
        if (from[i] && from[i] != REGISTER_SP && from[i] != REGISTER_IP)
            to[used++] = 1 + (from[i] - 1) % (PMU_REGISTERS - 1);
}

enum pmu_status pmu_champsim_decode(const uint8_t *record, const struct layout *layout,
                                    struct pmu_insn *insn, struct pmu_error *error)
{
    const uint8_t *writes = record + AT_WRITES, *reads = writes + layout->outputs;
    unsigned written = uses(writes, layout->outputs);
    uint64_t addresses[INPUTS + MAX_OUTPUTS], *end = addresses;
    unsigned in_use = log_accesses(&end, record, layout);

    if (!is_valid(record))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "its address is 0 or a flag is neither 0 nor 1, so the file is damaged or "
                        "not made of %u-byte ChampSim records",
                        layout->size);
    if (written & USES_IP)
        classify_branch(insn, uses(reads, INPUTS), written & USES_SP);
    copy_dependencies(insn->reads, PMU_COUNT(insn->reads), reads, INPUTS);
    copy_dependencies(insn->writes, PMU_COUNT(insn->writes), writes, layout->outputs);
    insn->unit = end > addresses && !(written & USES_FLAGS) ? PMU_UNIT_MOVE : PMU_UNIT_ALU;
    for (unsigned i = 0; i < INPUTS + layout->outputs; i++)
        if (in_use & 1U << i)
            insn->accesses[insn->access_count++] = (struct pmu_access){
                .kind = i >= INPUTS                   ? PMU_ACCESS_STORE
                        : i == 0 && in_use & MODIFIES ? PMU_ACCESS_MODIFY
                                                      : PMU_ACCESS_LOAD,
                .base = insn->reads[0],
                .index = insn->reads[1],
                .size = 1,
            };
    return PMU_OK;
}
