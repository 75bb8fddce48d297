/* Runs code on the emulator, in user mode, up to its first exception. */
#include <stdlib.h>
#include <string.h>

#include "tests/x86/state.h"

enum { DATA_PAGES = DATA_SIZE / PAGE, MOST_STEPS = 4 * DATA_SIZE };

struct guest {
    struct rig *rig;
    struct code loaded;
    unsigned lacking; /* a bit for each page that does not have all its rights yet */
};

static void map(struct rig *rig, uint64_t va, uint64_t pa, unsigned rights)
{
    if (!rights)
        pmu_builder_unmap(&rig->builder, va);
    else if (pmu_builder_map(&rig->builder, va, pa, PAGE, PMU_PAGE_USER | rights, NULL))
        ck_abort_msg("cannot map a page");
    pmu_cpu_flush(rig->cpu, PMU_FLUSH_PAGE, va);
}

static unsigned full_rights(unsigned page)
{
    return page == READ_ONLY_AT / PAGE ? PMU_PAGE_READ : PMU_PAGE_READ | PMU_PAGE_WRITE;
}

static void set_rights(struct guest *guest, unsigned page, unsigned rights)
{
    uint64_t offset = page * PAGE;

    map(guest->rig, LOW_DATA + offset, LOW_DATA + offset, rights);
    map(guest->rig, HIGH_DATA + offset, LOW_DATA + offset, rights);
    guest->lacking = (guest->lacking & ~(1U << page)) | (rights != full_rights(page)) << page;
}

static void withhold(struct guest *guest, unsigned pages)
{
    for (unsigned page = 0; page < DATA_PAGES; page++)
        if (pmu_bits(pages | guest->lacking, page, 1))
            set_rights(guest, page, pmu_bits(pages, page, 1) ? 0 : full_rights(page));
}

/* As for copy-on-write, a page is first given read-only unless the access writes. */
static bool grant(struct guest *guest, const struct pmu_exit *exit)
{
    uint64_t page = data_offset(exit->address) / PAGE;

    if (exit->reason != PMU_EXIT_EXCEPTION || exit->vector != PAGE_FAULT || page >= DATA_PAGES ||
        !pmu_bits(guest->lacking, page, 1))
        return false;
    set_rights(guest, page,
               exit->access & (PMU_PAGE_WRITE | PMU_PAGE_EXECUTE) ? full_rights(page)
                                                                  : PMU_PAGE_READ);
    return true;
}

struct guest *guest_new(uint64_t fs_base)
{
    struct guest *guest = calloc(1, sizeof *guest);

    ck_assert_ptr_nonnull(guest);
    guest->rig = rig_new("zen4", 0);
    guest->loaded.address = CODE;
    guest->lacking = PMU_MASK(DATA_PAGES);
    for (uint64_t page = CODE; page < CODE + RIG_CODE_SIZE; page += PAGE)
        map(guest->rig, page, page, page < CODE + CODE_SIZE ? PMU_PAGE_READ | PMU_PAGE_EXECUTE : 0);
    memset(guest->rig->memory + CODE, INT3, CODE_SIZE);
    pmu_cpu_enter(guest->rig->cpu, true);
    pmu_cpu_set(guest->rig->cpu, PMU_X86_FS_BASE, fs_base);
    return guest;
}

void guest_free(struct guest *guest)
{
    rig_free(guest->rig);
    free(guest);
}

/* Code that has not changed keeps its translation. */
static void load(struct guest *guest, const struct code *code)
{
    struct code *old = &guest->loaded;
    struct pmu_ram *ram = guest->rig->ram;

    if (old->address == code->address && old->size == code->size &&
        !memcmp(old->bytes, code->bytes, code->size))
        return;
    if (old->size)
        memset(pmu_ram_at(ram, old->address, old->size, true), INT3, old->size);
    memcpy(pmu_ram_at(ram, code->address, code->size, true), code->bytes, code->size);
    *old = *code;
}

static void set_state(struct rig *rig, const struct state *state)
{
    for (unsigned reg = 0; reg < PMU_COUNT(state->regs); reg++)
        pmu_cpu_set(rig->cpu, reg, state->regs[reg]);
    pmu_cpu_set(rig->cpu, PMU_REG_PC, state->rip);
    pmu_cpu_set(rig->cpu, PMU_REG_FLAGS, state->flags);
    pmu_cpu_set(rig->cpu, PMU_X86_GS_BASE, state->gs_base);
    pmu_x86_set_xsave(rig->cpu, &state->fpu);
    memcpy(rig->memory + LOW_DATA, state->memory, DATA_SIZE);
}

static void get_state(struct rig *rig, struct state *state)
{
    for (unsigned reg = 0; reg < PMU_COUNT(state->regs); reg++)
        state->regs[reg] = pmu_cpu_get(rig->cpu, reg);
    state->rip = pmu_cpu_get(rig->cpu, PMU_REG_PC);
    state->flags = pmu_cpu_get(rig->cpu, PMU_REG_FLAGS);
    state->gs_base = pmu_cpu_get(rig->cpu, PMU_X86_GS_BASE);
    pmu_x86_get_xsave(rig->cpu, &state->fpu);
    memcpy(state->memory, rig->memory + LOW_DATA, DATA_SIZE);
}

unsigned guest_run(struct guest *guest, const struct code *code, unsigned withheld,
                   const struct state *start, struct state *end)
{
    struct pmu_exit exit;
    unsigned runs = 0;

    load(guest, code);
    withhold(guest, withheld);
    set_state(guest->rig, start);
    do
        pmu_cpu_run(guest->rig->cpu, MOST_STEPS, &exit);
    while (runs++ < 2 * DATA_PAGES && grant(guest, &exit));
    get_state(guest->rig, end);
    end->vector = exit.reason == PMU_EXIT_EXCEPTION ? exit.vector : NO_VECTOR;
    end->address = end->vector == PAGE_FAULT ? exit.address : 0;
    pmu_cpu_wake(guest->rig->cpu);
    return runs - 1;
}
