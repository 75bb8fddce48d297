#include "tests/model/part.h"

#include <stdio.h>
#include <string.h>

enum { LENGTH = 4, REGISTER = 1 };

static bool count_interrupt(void *context, enum pmu_interrupt interrupt)
{
    struct part *part = context;

    if (part->masked)
        return false;
    part->interrupts++;
    part->last_interrupt = interrupt;
    part->interrupt_step = pmu_pipeline_steps(part->pipeline);
    part->interrupt_hash = pmu_random(&part->interrupt_hash) + part->interrupt_step;
    return true;
}

static bool is_masked(void *context, enum pmu_interrupt interrupt)
{
    (void)interrupt;
    return ((struct part *)context)->masked;
}

void part_open(struct part *part, const char *cpu, struct pmu_config config)
{
    struct pmu_error error;

    *part = (struct part){.pc = PART_CODE, .horizon = 1};
    ck_assert_msg(!pmu_profile_find(cpu, &config.profile, &error), "%s", error.message);
    ck_assert_msg(!pmu_package_new(&config, &part->package, &error), "%s", error.message);
    part->core = pmu_package_core(part->package, 0);
    part->pipeline = pmu_core_pipeline(part->core);
    pmu_core_set_wire(part->core, &(struct pmu_wire){part, count_interrupt, is_masked});
}

void part_open_exact(struct part *part, const char *cpu)
{
    struct pmu_config config = PMU_CONFIG_INIT;

    config.skid = 0;
    config.no_prefetch = true;
    part_open(part, cpu, config);
}

void part_close(struct part *part)
{
    pmu_package_free(part->package);
}

static struct pmu_register find(const struct part *part, const char *name)
{
    struct pmu_register reg;
    struct pmu_error error;

    if (pmu_register_find(pmu_core_profile(part->core), name, &reg, &error))
        ck_abort_msg("%s", error.message);
    return reg;
}

uint32_t part_address(const struct part *part, const char *name)
{
    return find(part, name).address;
}

void part_put(struct part *part, const char *name, uint64_t value)
{
    ck_assert_msg(pmu_core_wrmsr(part->core, part_address(part, name), value), "%s faults", name);
    part->horizon = pmu_core_service(part->core);
}

void part_set(struct part *part, const char *name, const char *words)
{
    struct pmu_register reg = find(part, name);
    struct pmu_error error;
    char copy[PMU_DECODED_SIZE], *rest = copy;
    uint64_t value = 0;

    snprintf(copy, sizeof copy, "%s", words);
    while (rest)
        if (pmu_register_apply(pmu_core_profile(part->core), &reg, strsep(&rest, " "), &value,
                               &error))
            ck_abort_msg("%s", error.message);
    part_put(part, name, value);
}

uint64_t part_get(struct part *part, const char *name)
{
    uint64_t value = 0;

    ck_assert_msg(pmu_core_rdmsr(part->core, part_address(part, name), &value), "%s faults", name);
    return value;
}

struct pmu_meter *part_meter(struct part *part, const char *event)
{
    struct pmu_event parsed;
    struct pmu_meter *meter = NULL;
    struct pmu_error error;

    if (pmu_event_parse(pmu_core_profile(part->core), event, &parsed, &error) ||
        pmu_meter_new(part->core, &parsed, &meter, &error))
        ck_abort_msg("%s", error.message);
    return meter;
}

void part_retire(struct part *part, const struct pmu_insn *insn, uint64_t address, uint64_t next_pc)
{
    pmu_pipeline_retire(part->pipeline, part->pc, part->user, insn, &address);
    part->user ^= insn->branch == PMU_BRANCH_FAR;
    pmu_pipeline_arrive(part->pipeline, part->pc = next_pc, part->user);
    if (!--part->horizon || !part->lazy)
        part->horizon = pmu_core_service(part->core);
}

/* The NOPs stay in one line of code, so that only the first can miss. */
void part_nops(struct part *part, unsigned count)
{
    while (count--)
        part_retire(part, &(struct pmu_insn){.length = 1, .unit = PMU_UNIT_ALU}, 0,
                    (part->pc & ~UINT64_C(63)) | ((part->pc + 1) & 31));
}

/* Each access depends on the one before. */
void part_access(struct part *part, enum pmu_access_kind kind, uint64_t address)
{
    const struct pmu_insn insn = {.length = LENGTH,
                                  .writes = {REGISTER},
                                  .access_count = 1,
                                  .accesses = {{.kind = kind, .base = REGISTER, .size = 8}}};

    part_retire(part, &insn, address, part->pc);
}

void part_branch(struct part *part, enum pmu_branch_kind kind, uint64_t target)
{
    part_retire(part, &(struct pmu_insn){.length = LENGTH, .branch = kind}, 0, target);
}

void part_random_step(struct part *part, uint64_t *seed)
{
    uint64_t random = test_random(seed), detail = random >> 8;
    uint64_t target = detail & 1 ? part->pc + LENGTH : PART_CODE + (detail & 0xff0) * 16;

    if (random % 8 < 4)
        part_nops(part, 1);
    else if (random % 8 < 6)
        part_access(part, detail % 3, PART_DATA + (detail >> 8) % (detail & 4 ? 1 << 12 : 1 << 24));
    else if (random % 8 == 6)
        part_branch(part, PMU_BRANCH_CONDITIONAL, target);
    else
        part_branch(part, PMU_BRANCH_JUMP + (detail >> 16) % (PMU_BRANCH_FAR - 1), target);
}
