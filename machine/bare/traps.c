/* A scenario's handlers on the architectures other than x86, and the mistakes that they make. */
#include <pmuemu/registers.h>

#include "base/bits.h"
#include "cpu/arm64.h"
#include "cpu/ppc.h"
#include "cpu/sparc64.h"
#include "machine/bare/bare.h"
#include "model/package.h"

/* A handler that returns into its own trap this often in a row will never get past it. */
enum { MOST_REPEATS = 1000 };
enum { SMALLEST_TSB_SHIFT = 9, ARM64_TABLE_BYTES = 0x800, ARM64_GROUP_BYTES = 0x200 };

static const struct pmu_bare_vectors vectors[] = {
    [PMU_ARCH_ARM64] = {7, 0x780, PMU_ARM64_IRQ, PMU_ARM64_UNKNOWN, UINT32_MAX, UINT32_MAX},
    [PMU_ARCH_SPARC64] = {0, 0x17f, PMU_SPARC_OVERFLOW, PMU_SPARC_ILLEGAL, PMU_SPARC_ITLB_MISS,
                          PMU_SPARC_DTLB_MISS},
    [PMU_ARCH_PPC8XX] = {8, 0x1f00, PMU_PPC_BREAKPOINT, PMU_PPC_EMULATION, PMU_PPC_ITLB_MISS,
                         PMU_PPC_DTLB_MISS},
};

const struct pmu_bare_vectors *pmu_bare_vectors(enum pmu_arch arch)
{
    return &vectors[arch];
}

/* The one that is most particular to the trap, or 0. */
static uint64_t handler_of(const struct pmu_bare *bare, const struct pmu_trap *trap)
{
    const uint32_t *handlers = bare->traps.handlers;

    if (bare->arch != PMU_ARCH_ARM64)
        return handlers[trap->vector];

    unsigned offset = trap->entry % ARM64_TABLE_BYTES, class = trap->vector;
    /* From the aborts on, an odd class is the one before it, but from EL1. */
    unsigned from_el0 = class >= PMU_ARM64_FETCH_ABORT ? class & ~1U : class;
    const uint32_t choices[] = {
        trap->is_interrupt ? 0 : handlers[class],
        trap->is_interrupt ? 0 : handlers[from_el0],
        offset ? handlers[offset] : 0,
        handlers[PMU_BARE_ANY_SYNC + offset % ARM64_GROUP_BYTES],
    };

    for (size_t i = 0; i < PMU_COUNT(choices); i++)
        if (choices[i])
            return choices[i];
    return 0;
}

/* What a kernel does before it can take a trap. */
static void prepare_cpu(struct pmu_bare *bare)
{
    struct pmu_cpu *cpu = bare->cpu;
    struct pmu_paging paging = pmu_cpu_paging(cpu);
    uint64_t tsb = paging.tsb | (paging.tsb_shift ? paging.tsb_shift - SMALLEST_TSB_SHIFT : 0);

    pmu_cpu_use_guest_tlbs(cpu);
    if (bare->arch == PMU_ARCH_PPC8XX) {
        pmu_cpu_set(cpu, PMU_PPC_MSR,
                    pmu_cpu_get(cpu, PMU_PPC_MSR) | PMU_PPC_MSR_EE | PMU_PPC_MSR_RI);
    } else if (paging.tsb) {
        pmu_core_poke(pmu_cpu_core(cpu), PMU_SPARC_I_TSB, tsb);
        pmu_core_poke(pmu_cpu_core(cpu), PMU_SPARC_D_TSB, tsb);
    }
}

/* EL1 cannot run code from a page that EL0 may write. */
static enum pmu_status give_to_kernel(struct pmu_bare *bare, uint64_t start, uint64_t end,
                                      struct pmu_error *error)
{
    struct pmu_paging paging = pmu_cpu_paging(bare->cpu);
    uint64_t sizes = pmu_mmu_page_sizes(&paging), page = sizes & -sizes, first = start & -page;
    const struct pmu_bare_mapping mapping = {first, first, pmu_align_up(end, page) - first, page,
                                             PMU_PAGE_READ | PMU_PAGE_WRITE | PMU_PAGE_EXECUTE};

    pmu_cpu_flush(bare->cpu, PMU_FLUSH_ALL, 0);
    return pmu_bare_map(bare, &paging, &mapping, error);
}

enum pmu_status pmu_bare_set_handler(struct pmu_bare *bare, unsigned vector, uint64_t start,
                                     uint64_t end, struct pmu_error *error)
{
    bool is_first = !bare->traps.has_handlers;

    bare->traps.has_handlers = true;
    bare->traps.handlers[vector] = start;
    pmu_bare_wire_pmu(bare);
    if (bare->arch == PMU_ARCH_ARM64)
        return give_to_kernel(bare, start, end + PMU_BARE_GUARD, error);
    if (is_first)
        prepare_cpu(bare);
    return PMU_OK;
}

/* Whether the code has a table of traps of its own. */
static bool has_own_table(struct pmu_bare *bare)
{
    if (bare->arch == PMU_ARCH_PPC8XX)
        return pmu_cpu_get(bare->cpu, PMU_PPC_MSR) & PMU_PPC_MSR_IP;
    return pmu_cpu_get(bare->cpu, bare->arch == PMU_ARCH_ARM64 ? PMU_ARM64_VBAR : PMU_SPARC_TBA);
}

/* An entry that starts with zeros is left to the board. */
static bool has_own_entry(struct pmu_bare *bare, uint64_t entry)
{
    uint32_t word = 0;

    if (!has_own_table(bare))
        return false;
    if (bare->arch == PMU_ARCH_PPC8XX)
        return *(const uint32_t *)pmu_ram_at(bare->machine.ram, entry, sizeof word, false);
    if (!pmu_cpu_copy_code(bare->cpu, entry, &word, sizeof word))
        pmu_cpu_copy(bare->cpu, entry, &word, sizeof word, false);
    return word;
}

static bool takes_overflows(struct pmu_bare *bare)
{
    unsigned step = bare->arch == PMU_ARCH_ARM64 ? ARM64_GROUP_BYTES : PMU_BARE_VECTORS;

    for (unsigned vector = vectors[bare->arch].overflow; vector < PMU_BARE_VECTORS; vector += step)
        if (bare->traps.handlers[vector])
            return true;
    return has_own_table(bare);
}

static bool raise_overflow(void *context, enum pmu_interrupt interrupt)
{
    struct pmu_bare *bare = context;

    if (takes_overflows(bare)) {
        pmu_bare_wire_pmu(bare);
        pmu_cpu_set_interrupt(bare->cpu, true);
    } else {
        pmu_bare_record_landing(bare, interrupt);
    }
    return true;
}

static void lower_overflow(void *context)
{
    const struct pmu_bare *bare = context;

    pmu_cpu_set_interrupt(bare->cpu, false);
}

static const char *obstacle(void *context)
{
    const struct pmu_bare *bare = context;

    return pmu_cpu_get(bare->cpu, PMU_ARM64_PSTATE) & PMU_ARM64_I ? "PSTATE.I masks IRQs" : NULL;
}

/* An overflow that is only recorded is an edge, even on arm64. */
void pmu_bare_wire_pmu(struct pmu_bare *bare)
{
    static const struct pmu_level level = {lower_overflow, obstacle};
    bool is_level = bare->arch == PMU_ARCH_ARM64 && bare->cpu && takes_overflows(bare);

    pmu_core_set_level_wire(pmu_package_core(bare->machine.package, 0),
                            &(struct pmu_wire){.context = bare, .raise = raise_overflow},
                            is_level ? &level : NULL);
}

/* There is no GIC, but an arm64 handler may acknowledge and end its interrupt as if there were. */
enum pmu_msr_result pmu_bare_acknowledge(void *context, unsigned core, uint32_t address,
                                         uint64_t *value, bool write)
{
    enum { ICC_IAR1 = PMU_ARM64_SYSTEM(3, 0, 12, 12, 0), ICC_EOIR1, PMU_IRQ = 23 };
    struct pmu_bare *bare = context;

    (void)core;
    if (address != (write ? ICC_EOIR1 : ICC_IAR1) || !takes_overflows(bare))
        return PMU_MSR_ABSENT;
    if (!write)
        *value = PMU_IRQ;
    return PMU_MSR_DONE;
}

/* Not a smaller page, which a scenario must have mapped, with the rights that it wanted. */
bool pmu_bare_fetch_follows_mode(struct pmu_bare *bare, uint64_t va)
{
    if (bare->arch != PMU_ARCH_ARM64 && bare->arch != PMU_ARCH_PPC8XX)
        return false;

    const struct pmu_bare_traps *traps = &bare->traps;
    struct pmu_paging paging = pmu_cpu_paging(bare->cpu);
    bool user = pmu_cpu_user(bare->cpu);

    return (user != traps->run->user || traps->has_handlers || traps->entered) &&
           va >= PMU_BARE_BLOCKS && va < traps->run->blocks_end &&
           pmu_mmu_perf_size(&paging, &bare->phys, va) >= PMU_BARE_ARM64_PAGE &&
           pmu_bare_try_fetch(bare, va, user) == PMU_WALK_DENIED &&
           pmu_bare_try_fetch(bare, va, !user) == PMU_WALK_OK;
}

static bool is_fetch_error(const struct pmu_bare *bare, unsigned vector)
{
    return bare->arch == PMU_ARCH_ARM64 ? (vector & ~1U) == PMU_ARM64_FETCH_ABORT
                                        : vector == PMU_PPC_ITLB_ERROR;
}

bool pmu_bare_route(void *context, struct pmu_trap *trap)
{
    struct pmu_bare *bare = context;
    struct pmu_bare_traps *traps = &bare->traps;
    const struct pmu_bare_vectors *known = &vectors[bare->arch];
    uint64_t pc = pmu_cpu_get(bare->cpu, PMU_REG_PC), handler = handler_of(bare, trap);
    bool handled = handler || has_own_entry(bare, trap->entry);

    if (trap->is_interrupt &&
        (handled || (trap->vector == known->overflow && takes_overflows(bare))))
        pmu_bare_record_landing(bare, trap->vector);
    if (trap->is_interrupt && !handled)
        lower_overflow(bare);
    if (!handled || (pc == traps->run->end && trap->vector == known->illegal) ||
        (is_fetch_error(bare, trap->vector) && pmu_bare_fetch_follows_mode(bare, pc)))
        return false;
    if (handler)
        trap->entry = handler;
    traps->entered = true;
    if (trap->repeats < MOST_REPEATS) {
        traps->has_loaded = false;
    } else if (!traps->is_stuck) {
        traps->is_stuck = true;
        traps->stuck = *trap;
        traps->stuck_pc = pc;
        pmu_cpu_stop(bare->cpu);
    }
    return true;
}

/* Whether it is one of the pages with which the board started, which a handler may well ignore. */
static bool is_first_mapping(const struct pmu_bare *bare, const struct pmu_walk *walk)
{
    uint64_t leaf = walk->steps[walk->step_count - 1].entry_pa;

    return walk->pa == walk->va && leaf >= PMU_BARE_TABLES && leaf < bare->traps.first_tables_end;
}

void pmu_bare_check_load(void *context, const struct pmu_tlb_load *load)
{
    struct pmu_bare *bare = context;
    struct pmu_bare_traps *traps = &bare->traps;
    const struct pmu_guest_entry *entry = &load->entry;
    struct pmu_paging paging = pmu_cpu_paging(bare->cpu);
    struct pmu_walk walk;

    traps->has_loaded = true;
    traps->loaded = *load;
    paging.tsb = paging.huge_tsb = 0;
    paging.controls &= ~PMU_PAGING_PAN;
    pmu_mmu_walk(&paging, &bare->phys, load->missed, PMU_PAGE_READ, &walk);
    if (walk.stop != PMU_WALK_OK || !entry->shift || entry->absent ||
        walk.tlb_size == PMU_BIT(entry->shift) || is_first_mapping(bare, &walk))
        return;

    /* If the two agree on where the page lies, the handler means to serve these tables. */
    if ((entry->pa ^ walk.pa) < pmu_max(walk.tlb_size, PMU_BIT(entry->shift)) &&
        !traps->wrong_sizes++) {
        traps->wrong_load = *load;
        traps->right_size = walk.tlb_size;
        traps->wrong_pc = pmu_cpu_get(bare->cpu, PMU_REG_PC);
    }
}

/* The registers that a trap changes, and its handler would have put back. */
static const unsigned *mode_registers(enum pmu_arch arch)
{
    static const unsigned registers[][PMU_BARE_MODE_REGISTERS + 1] = {
        [PMU_ARCH_ARM64] = {PMU_ARM64_PSTATE},
        [PMU_ARCH_SPARC64] = {PMU_SPARC_TL, PMU_SPARC_PSTATE, PMU_SPARC_CWP},
        [PMU_ARCH_PPC8XX] = {PMU_PPC_MSR},
    };

    return registers[arch];
}

void pmu_bare_begin_traps(struct pmu_bare *bare, const struct pmu_bare_run *run)
{
    struct pmu_bare_traps *traps = &bare->traps;
    const unsigned *registers = mode_registers(bare->arch);

    traps->run = run;
    traps->entered = traps->is_stuck = false;
    traps->wrong_sizes = 0;
    for (unsigned i = 0; registers[i]; i++)
        traps->modes[i] = pmu_cpu_get(bare->cpu, registers[i]);
    if (traps->has_handlers && bare->arch == PMU_ARCH_SPARC64)
        pmu_cpu_pin(bare->cpu, PMU_BARE_BLOCKS, run->blocks_end);
    if (run->user && bare->arch == PMU_ARCH_ARM64)
        pmu_cpu_set(bare->cpu, PMU_ARM64_SP_EL1, PMU_BARE_INTERRUPT_STACK);
}

void pmu_bare_abandon_handler(struct pmu_bare *bare)
{
    const unsigned *registers = mode_registers(bare->arch);

    for (unsigned i = 0; bare->traps.entered && registers[i]; i++)
        pmu_cpu_set(bare->cpu, registers[i], bare->traps.modes[i]);
}
