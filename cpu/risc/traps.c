#include "cpu/risc/traps.h"

void pmu_cpu_use_guest_tlbs(struct pmu_cpu *cpu)
{
    if (!pmu_traps(cpu)->uses_tlbs)
        pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
    pmu_traps(cpu)->uses_tlbs = true;
}

bool pmu_cpu_has_guest_tlbs(struct pmu_cpu *cpu)
{
    return cpu->ops->look_up && pmu_traps(cpu)->uses_tlbs;
}

void pmu_cpu_pin(struct pmu_cpu *cpu, uint64_t start, uint64_t end)
{
    pmu_traps(cpu)->pinned_start = start;
    pmu_traps(cpu)->pinned_end = end;
}

/* The model needs no flush, since it hears of each page that enters the software TLB. */
void pmu_traps_remap(struct pmu_cpu *cpu)
{
    pmu_cpu_use_guest_tlbs(cpu);
    pmu_soft_tlb_flush(cpu, true, 0);
    cpu->pending_link = NULL;
}

void pmu_cpu_empty_guest_tlbs(struct pmu_cpu *cpu)
{
    for (unsigned side = 0; pmu_cpu_has_guest_tlbs(cpu) && side < 2; side++)
        pmu_guest_tlb_drop_unlocked(&pmu_traps(cpu)->tlbs[side]);
    pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
}

void pmu_cpu_drop_guest_page(struct pmu_cpu *cpu, uint64_t va)
{
    for (unsigned side = 0; pmu_cpu_has_guest_tlbs(cpu) && side < 2; side++)
        pmu_guest_tlb_drop_page(&pmu_traps(cpu)->tlbs[side], va);
    pmu_cpu_flush(cpu, PMU_FLUSH_ALL, 0);
}

size_t pmu_cpu_copy_code(struct pmu_cpu *cpu, uint64_t va, void *bytes, size_t size)
{
    unsigned access = PMU_PAGE_EXECUTE | (pmu_cpu_user(cpu) ? PMU_PAGE_USER : 0);
    uint64_t page = PMU_BIT(cpu->ops->seam->page_shift);
    struct pmu_walk walk;

    if (!cpu->ops->look_up || !cpu->ops->look_up(cpu, va, access, &walk))
        return pmu_cpu_copy(cpu, va, bytes, size, false);
    size = pmu_min(size, page - va % page);

    const void *code = walk.stop ? NULL : pmu_ram_at(cpu->engine->ram, walk.pa, size, false);

    if (code)
        memcpy(bytes, code, size);
    return code ? size : 0;
}

const struct pmu_guest_entry *pmu_cpu_guest_entry(struct pmu_cpu *cpu, bool for_fetches,
                                                  unsigned index)
{
    const struct pmu_guest_tlb *tlb = &pmu_traps(cpu)->tlbs[for_fetches];

    return index < tlb->count ? &tlb->entries[index] : NULL;
}

void pmu_look_up_missed(struct pmu_walk *walk, uint64_t va)
{
    *walk = (struct pmu_walk){.stop = PMU_WALK_NOT_PRESENT, .fault_code = PMU_TLB_MISSED, .va = va};
}

void pmu_look_up_found(struct pmu_walk *walk, uint64_t va, unsigned access,
                       const struct pmu_guest_entry *entry, unsigned rights)
{
    rights &= access & PMU_PAGE_EXECUTE ? PMU_PAGE_EXECUTE : PMU_PAGE_READ | PMU_PAGE_WRITE;
    *walk = (struct pmu_walk){
        .stop = access & rights ? PMU_WALK_OK : PMU_WALK_DENIED,
        .va = va,
        .pa = entry->pa | (va & PMU_MASK(entry->shift)),
        .rights = rights,
        .perf_size = PMU_BIT(entry->shift),
    };
}

void pmu_look_up_untranslated(struct pmu_walk *walk, uint64_t va, unsigned access, unsigned pa_bits)
{
    pmu_look_up_found(walk, va, access, &(struct pmu_guest_entry){.shift = pa_bits},
                      PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE);
    walk->perf_size = 0;
}

void pmu_traps_load(struct pmu_cpu *cpu, bool for_fetches, unsigned index,
                    struct pmu_guest_entry entry)
{
    struct pmu_guest_tlb *tlb = &pmu_traps(cpu)->tlbs[for_fetches];

    pmu_guest_tlb_put(tlb, index, entry);
    pmu_traps_remap(cpu);
    if (tlb->awaits_load && cpu->board.tlb_loaded)
        cpu->board.tlb_loaded(cpu->board.context, &(struct pmu_tlb_load){for_fetches, tlb->missed,
                                                                         tlb->entries[index]});
    tlb->awaits_load = false;
}

void pmu_traps_walk(struct pmu_cpu *cpu, uint64_t va, unsigned access, struct pmu_walk *walk)
{
    const struct pmu_paging *paging = &pmu_risc(cpu)->paging;
    struct pmu_phys phys = pmu_ram_phys(cpu->engine->ram);

    pmu_mmu_walk(paging, &phys, va, access, walk);
    if (walk->stop == PMU_WALK_OK)
        pmu_mmu_mark(paging, &phys, access, walk);
}

void pmu_traps_count_miss(struct pmu_cpu *cpu, bool handled)
{
    const struct pmu_exit *raised = &pmu_risc(cpu)->raised;
    bool fetch = raised->access & PMU_PAGE_EXECUTE;
    struct pmu_guest_tlb *tlb = &pmu_traps(cpu)->tlbs[fetch];

    if (handled) {
        tlb->awaits_load = true;
        tlb->missed = raised->address;
    }
    pmu_cpu_arrive(cpu, PMU_MARKER_ARRIVE);
    pmu_cpu_marker(cpu, handled ? PMU_MARKER_MISS : PMU_MARKER_REFILL, !handled)->detail =
        fetch                             ? PMU_TLB_FETCH
        : raised->access & PMU_PAGE_WRITE ? PMU_TLB_STORE
                                          : PMU_TLB_LOAD;
}

bool pmu_traps_route(struct pmu_cpu *cpu, struct pmu_trap *trap)
{
    struct pmu_risc *risc = pmu_risc(cpu);
    const struct pmu_board *board = &cpu->board;
    uint64_t pc = pmu_cpu_get(cpu, PMU_REG_PC);
    bool is_repeat = pc == risc->trap_pc && cpu->state.steps == risc->return_step;

    trap->repeats = is_repeat ? risc->repeats + 1 : 0;
    if (!board->route || !board->route(board->context, trap))
        return false;
    risc->repeats = trap->repeats;
    risc->trap_pc = pc;
    return true;
}

void pmu_traps_leave_code(struct pmu_cpu *cpu)
{
    pmu_cpu_arrive(cpu, PMU_MARKER_ARRIVE);
    if (cpu->ops->seam->next_pc_offset)
        pmu_cpu_marker(cpu, PMU_MARKER_LEAVE_SLOT, 0)->address = cpu->ops->key(cpu).base;
}

void pmu_traps_reach_handler(struct pmu_cpu *cpu, const struct pmu_trap *trap)
{
    struct pmu_marker *marker = pmu_cpu_marker(cpu, PMU_MARKER_INTERRUPT, 1);

    marker->address = trap->entry;
    marker->detail = trap->is_interrupt ? PMU_BRANCH_INTERRUPT : PMU_BRANCH_EXCEPTION;
}

void pmu_traps_return(struct pmu_cpu *cpu)
{
    pmu_risc(cpu)->return_step = cpu->state.steps + 1;
    if (!pmu_cpu_has_guest_tlbs(cpu))
        return;
    pmu_traps(cpu)->tlbs[false].awaits_load = pmu_traps(cpu)->tlbs[true].awaits_load = false;
    pmu_traps_remap(cpu);
}
