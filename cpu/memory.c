/*
 * The guest's accesses to memory. Generated code looks in a software TLB by itself. It comes here
 * on a miss, for a device, a guarded page or a shared frame, and for a store to a page that holds
 * code. The software TLB is not the modelled one, but each fill logs what the walk found for that.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "cpu/engine.h"

enum {
    SLOW_WRITES_LIMIT = 1 << 12,
    MOST_KEPT_ENTRIES = 1 << 12,
    LONGEST_BLOCK = 16 * PMU_MAX_BLOCK
};

/*
 * pmu_soft_entry.shift is above 0 in an entry that is on the list of filled ones. It also has these
 * marks, which stay when another page takes the entry.
 */
enum {
    SHIFT_BITS = 0x3f,
    LISTED_LOCAL = 1 << 6,
    FETCHED = 1 << 7, /* the jump table may lead to code that was found through the entry */
};

static uint64_t page_size(const struct pmu_cpu *cpu)
{
    return PMU_BIT(cpu->ops->seam->page_shift);
}

/* Set in a tag for loads or stores, this bit makes generated code take the slow path. */
static uint64_t guard_bit(const struct pmu_cpu *cpu)
{
    return page_size(cpu) / 2;
}

static uint32_t entry_count(const struct pmu_cpu *cpu)
{
    return cpu->ops->seam->mmu_modes * PMU_SOFT_TLB_ENTRIES;
}

static uint32_t index_of(const struct pmu_cpu *cpu, unsigned mmu_index, uint64_t va)
{
    return mmu_index * PMU_SOFT_TLB_ENTRIES +
           (va >> cpu->ops->seam->page_shift) % PMU_SOFT_TLB_ENTRIES;
}

static struct pmu_soft_entry get_entry(const struct pmu_cpu *cpu, uint32_t index)
{
    return pmu_seam_get_entry(cpu->ops->seam, cpu->tlb.tables, index);
}

static void set_entry(struct pmu_cpu *cpu, uint32_t index, const struct pmu_soft_entry *entry)
{
    pmu_seam_set_entry(cpu->ops->seam, cpu->tlb.tables, index, entry);
}

static void empty_entry(struct pmu_cpu *cpu, uint32_t index, unsigned shift)
{
    set_entry(cpu, index, &(struct pmu_soft_entry){{UINT64_MAX, UINT64_MAX, UINT64_MAX}, shift, 0});
}

static size_t tables_size(const struct pmu_cpu *cpu)
{
    return entry_count(cpu) * PMU_SOFT_ENTRY_BYTES;
}

bool pmu_soft_tlb_init(struct pmu_cpu *cpu)
{
    cpu->tlb.tables = pmu_map_zeros(tables_size(cpu));
    if (!cpu->tlb.tables)
        return false;
    cpu->tlb.filled = malloc(entry_count(cpu) * sizeof *cpu->tlb.filled);
    cpu->tlb.locals = malloc(entry_count(cpu) * sizeof *cpu->tlb.locals);
    /*
     * An entry of zeros would match page 0. Only a table's first entry can be compared with that
     * page, and its last by an access that wraps around the end of the address space.
     */
    for (unsigned i = 0; i < cpu->ops->seam->mmu_modes; i++) {
        empty_entry(cpu, index_of(cpu, i, 0), 0);
        empty_entry(cpu, index_of(cpu, i, UINT64_MAX), 0);
    }
    pmu_soft_tlb_flush(cpu, true, 0);
    return cpu->tlb.filled && cpu->tlb.locals;
}

void pmu_soft_tlb_release(struct pmu_cpu *cpu)
{
    pmu_unmap(cpu->tlb.tables, tables_size(cpu));
    free(cpu->tlb.filled);
    free(cpu->tlb.locals);
}

void pmu_soft_tlb_forget_jumps(struct pmu_cpu *cpu)
{
    uint64_t generation = ++cpu->engine->generations;

    for (unsigned i = 0; i < PMU_MMU_INDICES; i++)
        cpu->tlb.generations[i] = generation;
}

/* Voids the jumps that were found through an entry, and returns its `shift` without that mark. */
static unsigned forget_fetches(struct pmu_cpu *cpu, uint32_t index, unsigned shift)
{
    if (shift & FETCHED)
        cpu->tlb.generations[index / PMU_SOFT_TLB_ENTRIES] = ++cpu->engine->generations;
    return shift & ~FETCHED;
}

/* On arm64 the top byte may be a tag. Elsewhere it does no harm to flush or guard too much. */
static uint64_t untagged(uint64_t va)
{
    return va & PMU_MASK(56);
}

static void flush_if_holding(struct pmu_cpu *cpu, uint32_t index, uint64_t va)
{
    struct pmu_soft_entry entry = get_entry(cpu, index);
    uint64_t page = entry.tags[PMU_TAG_READ] & entry.tags[PMU_TAG_EXECUTE];

    if (entry.shift & FETCHED ||
        (entry.shift && !(untagged(page ^ va) >> (entry.shift & SHIFT_BITS))))
        empty_entry(cpu, index, forget_fetches(cpu, index, entry.shift));
}

static unsigned large_hash(uint64_t va, unsigned shift)
{
    return pmu_hash(untagged(va) | PMU_MASK(shift)) % (PMU_LARGE_FILTER_WORDS * 64);
}

/* The size of the largest page around `va` that may have been entered. */
static uint64_t largest_around(const struct pmu_cpu *cpu, uint64_t va)
{
    uint64_t size = page_size(cpu);

    for (uint64_t sizes = cpu->tlb.large_sizes; sizes; sizes &= sizes - 1) {
        unsigned hash = large_hash(va, __builtin_ctzll(sizes));

        if (pmu_bits(cpu->tlb.large_filter[hash / 64], hash % 64, 1))
            size = sizes & -sizes;
    }
    return size;
}

static void flush_page(struct pmu_cpu *cpu, uint64_t va)
{
    const struct pmu_soft_tlb *tlb = &cpu->tlb;
    uint64_t size = largest_around(cpu, va);

    if (size / page_size(cpu) > tlb->filled_count) {
        for (uint32_t i = 0; i < tlb->filled_count; i++)
            flush_if_holding(cpu, tlb->filled[i], va);
        return;
    }
    for (unsigned tables = tlb->tables_in_use; tables; tables &= tables - 1)
        for (uint64_t at = 0; at < size; at += page_size(cpu))
            flush_if_holding(cpu, index_of(cpu, __builtin_ctz(tables), (va & -size) + at), va);
}

void pmu_soft_tlb_flush(struct pmu_cpu *cpu, bool whole, uint64_t va)
{
    struct pmu_soft_tlb *tlb = &cpu->tlb;

    if (!whole) {
        flush_page(cpu, va);
        return;
    }
    pmu_soft_tlb_forget_jumps(cpu);
    while (tlb->filled_count)
        empty_entry(cpu, tlb->filled[--tlb->filled_count], 0);
    if (tlb->large_sizes)
        memset(tlb->large_filter, 0, sizeof tlb->large_filter);
    tlb->large_sizes = tlb->local_count = tlb->subtree_count = tlb->tables_in_use = 0;
}

void pmu_soft_tlb_flush_local(struct pmu_cpu *cpu)
{
    while (cpu->tlb.local_count) {
        uint32_t index = cpu->tlb.locals[--cpu->tlb.local_count];

        empty_entry(cpu, index,
                    forget_fetches(cpu, index, get_entry(cpu, index).shift) & ~LISTED_LOCAL);
    }
}

static uint64_t entry_pa(const struct pmu_cpu *cpu, const struct pmu_soft_entry *entry, uint64_t va)
{
    return va + entry->addend - (uintptr_t)cpu->engine->ram->bytes;
}

void pmu_soft_tlb_protect(struct pmu_cpu *cpu, uint64_t frame_pa)
{
    for (uint32_t i = 0; i < cpu->tlb.filled_count; i++) {
        struct pmu_soft_entry entry = get_entry(cpu, cpu->tlb.filled[i]);
        uint64_t *tag = &entry.tags[PMU_TAG_WRITE];

        if (!((entry_pa(cpu, &entry, *tag) ^ frame_pa) >> cpu->engine->frame_shift)) {
            *tag |= guard_bit(cpu);
            set_entry(cpu, cpu->tlb.filled[i], &entry);
        }
    }
}

void pmu_guard_set_range(struct pmu_cpu *cpu, unsigned index, uint64_t va, uint64_t size,
                         unsigned kinds)
{
    struct pmu_guard *guard = &cpu->guards[index];

    size = pmu_max(size, page_size(cpu));
    if (guard->kinds == kinds && (!kinds || (guard->start == (va & -size) && guard->size == size)))
        return;
    *guard = (struct pmu_guard){va & -size, size, kinds};
    cpu->guarding = (cpu->guarding & ~(1U << index)) | (kinds != 0) << index;
    /* The tags of a page that is no longer guarded are corrected at their next use. */
    if (kinds) {
        pmu_soft_tlb_flush(cpu, size > page_size(cpu), guard->start);
        cpu->pending_link = NULL;
    }
}

void pmu_guard_set(struct pmu_cpu *cpu, unsigned index, uint64_t va, unsigned kinds)
{
    pmu_guard_set_range(cpu, index, va, 1, kinds);
}

bool pmu_guarded(const struct pmu_cpu *cpu, uint64_t va, unsigned kind)
{
    for (unsigned used = cpu->guarding; used; used &= used - 1) {
        const struct pmu_guard *guard = &cpu->guards[__builtin_ctz(used)];

        if (guard->kinds & kind && untagged(va - guard->start) < guard->size)
            return true;
    }
    return false;
}

static uint64_t read_tag(const struct pmu_cpu *cpu, uint64_t page, uint64_t pa)
{
    return pmu_frame_of(cpu->engine, pa)->shared || pmu_guarded(cpu, page, PMU_PAGE_READ)
               ? page | guard_bit(cpu)
               : page;
}

static uint64_t write_tag(struct pmu_cpu *cpu, uint64_t page, uint64_t pa)
{
    struct pmu_frame *frame = pmu_frame_of(cpu->engine, pa);

    frame->fast_writable |= !frame->blocks;
    return frame->blocks || frame->shared || pmu_guarded(cpu, page, PMU_PAGE_WRITE)
               ? page | guard_bit(cpu)
               : page;
}

/*
 * Whether a page can outlast a change of page tables. The model charges a walk for its last two
 * entries, so those must lie in a subtree that the next tables may share.
 */
static bool outlasts_tables(struct pmu_soft_tlb *tlb, uint64_t va, const struct pmu_walk *walk)
{
    if (!(walk->rights & PMU_PAGE_GLOBAL) || walk->step_count <= 2)
        return false;
    for (unsigned i = 0; i < tlb->subtree_count; i++)
        if (tlb->subtrees[i].top_entry == walk->steps[0].entry)
            return true;
    if (tlb->subtree_count == PMU_COUNT(tlb->subtrees))
        return false;
    tlb->subtrees[tlb->subtree_count++] = (struct pmu_subtree){va, walk->steps[0].entry};
    return true;
}

static void fill(struct pmu_cpu *cpu, uint32_t index, uint64_t va, const struct pmu_walk *walk)
{
    struct pmu_soft_tlb *tlb = &cpu->tlb;
    uint64_t page = va & -page_size(cpu), size = pmu_max(walk->leaf_size, page_size(cpu));
    unsigned before = get_entry(cpu, index).shift, marks = before & ~SHIFT_BITS;

    if (!before)
        tlb->filled[tlb->filled_count++] = index;
    if (!(marks & LISTED_LOCAL) && !outlasts_tables(tlb, va, walk)) {
        tlb->locals[tlb->local_count++] = index;
        marks |= LISTED_LOCAL;
    }
    tlb->tables_in_use |= 1U << index / PMU_SOFT_TLB_ENTRIES;
    if (size > page_size(cpu)) {
        unsigned hash = large_hash(va, __builtin_ctzll(size));

        tlb->large_sizes |= size;
        tlb->large_filter[hash / 64] |= PMU_BIT(hash % 64);
    }

    struct pmu_soft_entry entry = {
        .tags[PMU_TAG_READ] =
            walk->rights & PMU_PAGE_READ ? read_tag(cpu, page, walk->pa) : UINT64_MAX,
        .tags[PMU_TAG_WRITE] =
            walk->rights & PMU_PAGE_WRITE ? write_tag(cpu, page, walk->pa) : UINT64_MAX,
        .tags[PMU_TAG_EXECUTE] = walk->rights & PMU_PAGE_EXECUTE ? page : UINT64_MAX,
        .shift = __builtin_ctzll(size) | marks,
        .addend = (uintptr_t)cpu->engine->ram->bytes + walk->pa - va,
    };
    const uint8_t *file = pmu_shared_source(cpu->engine->ram, walk->pa, walk->rights);

    if (file && walk->rights & PMU_PAGE_READ && !pmu_guarded(cpu, page, PMU_PAGE_READ)) {
        entry.tags[PMU_TAG_READ] = page;
        entry.addend = (uintptr_t)file - va;
    }
    set_entry(cpu, index, &entry);
}

static uint8_t shift_of(uint64_t size)
{
    return size ? __builtin_ctzll(size) : 0;
}

static void log_translation(struct pmu_cpu *cpu, int marker, uint64_t va,
                            const struct pmu_walk *walk, bool uncached)
{
    struct pmu_scratch *scratch = cpu->engine->seam.scratch;
    const uint64_t *place =
        cpu->budget ? scratch->cursor - scratch->running->words : cpu->log.cursor;
    unsigned steps = walk->step_count;

    pmu_log_marker(&cpu->log, marker, place)->translation = (struct pmu_translation){
        .va = va,
        .pa = walk->pa,
        .entry_pas = {steps > 0 ? walk->steps[steps - 1].entry_pa : 0,
                      steps > 1 ? walk->steps[steps - 2].entry_pa : 0},
        .tlb_shift = shift_of(walk->tlb_size),
        .perf_shift = shift_of(walk->perf_size),
        .global = walk->rights & PMU_PAGE_GLOBAL,
        .uncached = uncached,
        .absent = walk->stop != PMU_WALK_OK,
    };
    if (cpu->budget && pmu_log_markers_full(&cpu->log))
        pmu_cpu_end_chain(cpu);
}

static void walk_tables(struct pmu_cpu *cpu, const struct pmu_paging *paging, uint64_t va,
                        unsigned access, struct pmu_walk *walk)
{
    struct pmu_phys phys = pmu_ram_phys(cpu->engine->ram);

    if (cpu->ops->walk)
        cpu->ops->walk(cpu, paging, va, access, walk);
    else
        pmu_mmu_walk(paging, &phys, va, access, walk);
}

void pmu_soft_tlb_change_tables(struct pmu_cpu *cpu)
{
    const struct pmu_soft_tlb *tlb = &cpu->tlb;
    struct pmu_paging paging = pmu_cpu_paging(cpu);
    /* Only a whole flush shortens the list of filled entries, which some calls must go through. */
    bool keeps = tlb->subtree_count && tlb->filled_count <= MOST_KEPT_ENTRIES;

    for (unsigned i = 0; keeps && i < tlb->subtree_count; i++) {
        struct pmu_walk walk;

        walk_tables(cpu, &paging, tlb->subtrees[i].va, PMU_PAGE_READ, &walk);
        keeps = walk.step_count && walk.steps[0].entry == tlb->subtrees[i].top_entry;
    }
    if (keeps)
        pmu_soft_tlb_flush_local(cpu);
    else
        pmu_soft_tlb_flush(cpu, true, 0);
}

static uint64_t miss(struct pmu_cpu *cpu, uint32_t index, uint64_t va, unsigned kind,
                     const struct pmu_memory_op *op)
{
    struct pmu_phys phys = pmu_ram_phys(cpu->engine->ram);
    struct pmu_paging paging;
    struct pmu_walk walk;
    unsigned access = kind | cpu->ops->paging(cpu, op->mmu_index, &paging);
    bool held = cpu->ops->look_up && cpu->ops->look_up(cpu, va, access, &walk);
    int held_marker = kind == PMU_PAGE_EXECUTE ? PMU_MARKER_HELD_CODE : PMU_MARKER_HELD_DATA;

    if (!held)
        walk_tables(cpu, &paging, va, access, &walk);
    if (walk.stop != PMU_WALK_OK && !op->probe)
        cpu->ops->page_fault(cpu, access, &walk, op->host_pc);

    bool ram = walk.stop == PMU_WALK_OK &&
               pmu_ram_at(cpu->engine->ram, walk.pa & -page_size(cpu), page_size(cpu), false);
    bool is_device =
        walk.stop == PMU_WALK_OK && cpu->ops->check_device &&
        cpu->ops->check_device(cpu, &walk, kind == PMU_PAGE_EXECUTE || op->probe ? NULL : op);
    if (walk.stop == PMU_WALK_OK && !held)
        pmu_mmu_mark(&paging, &phys, access, &walk);
    if (is_device)
        walk.rights &= ~(PMU_PAGE_READ | PMU_PAGE_WRITE);
    if (ram)
        fill(cpu, index, va, &walk);
    log_translation(cpu, held ? held_marker : PMU_MARKER_MAP, va, &walk,
                    !ram || (cpu->ops->is_uncached && cpu->ops->is_uncached(cpu, &walk)));
    return walk.pa;
}

static uint64_t translate(struct pmu_cpu *cpu, uint64_t va, unsigned kind,
                          const struct pmu_memory_op *op)
{
    uint32_t index = index_of(cpu, op->mmu_index, va);
    struct pmu_soft_entry entry = get_entry(cpu, index);
    uint64_t *tag = &entry.tags[__builtin_ctz(kind)];
    uint64_t page = va & -page_size(cpu), pa = entry_pa(cpu, &entry, va);

    /* An entry that leads to a shared file does not say which frame that is. */
    if (*tag == page && pa < cpu->engine->ram->layout.end)
        return pa;
    if (PMU_UNLIKELY(cpu->guarding) && !cpu->checking && kind != PMU_PAGE_EXECUTE && !op->probe &&
        !cpu->ops->watch && pmu_guarded(cpu, va, kind) && pmu_cpu_restore(cpu, op->host_pc))
        pmu_cpu_raise(cpu, PMU_RAISED_GUARD, 0);
    if (*tag != (page | guard_bit(cpu)))
        return miss(cpu, index, va, kind, op);
    if (!pmu_frame_of(cpu->engine, pa)->shared &&
        (kind == PMU_PAGE_READ || !pmu_frame_of(cpu->engine, pa)->blocks)) {
        *tag = kind == PMU_PAGE_READ ? read_tag(cpu, page, pa) : write_tag(cpu, page, pa);
        set_entry(cpu, index, &entry);
    }
    return pa;
}

static void mark_fetched(struct pmu_cpu *cpu, uint32_t index)
{
    struct pmu_soft_entry entry = get_entry(cpu, index);

    if (entry.shift && !(entry.shift & FETCHED)) {
        entry.shift |= FETCHED;
        set_entry(cpu, index, &entry);
    }
}

uint64_t pmu_memory_translate(struct pmu_cpu *cpu, uint64_t va, unsigned kind,
                              const struct pmu_memory_op *op)
{
    uint64_t pa = translate(cpu, va, kind, op);

    if (kind != PMU_PAGE_EXECUTE)
        return pa;
    mark_fetched(cpu, index_of(cpu, op->mmu_index, va));
    if (pmu_is_shared(cpu->engine, pa)) {
        uint64_t size = pmu_min(LONGEST_BLOCK, page_size(cpu) - va % page_size(cpu));

        pmu_shared_fetch(cpu, (struct pmu_shared_access){va, pa, size, kind, 0});
    }
    return pa;
}

/* The part of an access that lies in one page. */
struct piece {
    uint64_t pa;
    unsigned size;
    uint8_t *bytes; /* null for a device */
    bool shared;
};

static struct pmu_shared_access shared_access(const struct piece *piece, uint64_t va, unsigned kind,
                                              const struct pmu_memory_op *op)
{
    return (struct pmu_shared_access){va, piece->pa, piece->size, kind, op->host_pc};
}

/* Finds both pieces before either is touched, so that a fault leaves nothing behind. */
static unsigned locate(struct pmu_cpu *cpu, uint64_t va, unsigned kind,
                       const struct pmu_memory_op *op, struct piece pieces[2])
{
    unsigned first = pmu_min(op->size, page_size(cpu) - va % page_size(cpu));
    unsigned count = 1 + (first < op->size);

    if (va & (PMU_BIT(op->alignment_bits) - 1))
        cpu->ops->misaligned(cpu, va, op->host_pc);
    for (unsigned i = 0; i < count; i++) {
        struct piece *piece = &pieces[i];

        piece->pa = translate(cpu, i ? va + first : va, kind, op);
        piece->size = i ? op->size - first : first;
        piece->bytes = pmu_ram_at(cpu->engine->ram, piece->pa, piece->size, false);
        piece->shared = pmu_is_shared(cpu->engine, piece->pa);
        if (piece->bytes)
            continue;
        pmu_cpu_isolate(cpu, op->host_pc);
        if (cpu->board.answers && !cpu->board.answers(cpu->board.context, piece->pa))
            cpu->ops->page_fault(
                cpu, kind, &(struct pmu_walk){.stop = PMU_WALK_NO_MEMORY, .va = va + i * first},
                op->host_pc);
    }
    if (PMU_UNLIKELY(cpu->guarding) && cpu->ops->watch)
        cpu->ops->watch(cpu, va, kind, op);
    return count;
}

/* A device sees at most 8 bytes at a time. */
static void use_device(struct pmu_cpu *cpu, const struct piece *piece, uint8_t *read,
                       const uint8_t *written)
{
    const struct pmu_board *board = &cpu->board;

    pmu_cpu_lend_fpu(cpu, false);
    for (unsigned at = 0; at < piece->size; at += sizeof(uint64_t)) {
        unsigned size = pmu_min(piece->size - at, sizeof(uint64_t));
        uint64_t value = read ? UINT64_MAX : 0; /* all ones is what an empty bus reads as */
        uint64_t pa = piece->pa + at;

        if (written && board->mmio_write) {
            memcpy(&value, written + at, size);
            board->mmio_write(board->context, pmu_core_index(pmu_cpu_core(cpu)), pa, size, value);
        } else if (read && board->mmio_read) {
            value = board->mmio_read(board->context, pmu_core_index(pmu_cpu_core(cpu)), pa, size);
        }
        if (read)
            memcpy(read + at, &value, size);
    }
    pmu_cpu_lend_fpu(cpu, true);
}

void pmu_memory_read(struct pmu_cpu *cpu, uint64_t va, void *bytes, const struct pmu_memory_op *op)
{
    struct piece pieces[2];
    unsigned count = locate(cpu, va, PMU_PAGE_READ, op, pieces);

    for (unsigned i = 0, done = 0; i < count; done += pieces[i++].size) {
        if (pieces[i].shared)
            pmu_shared_fetch(cpu, shared_access(&pieces[i], va + done, PMU_PAGE_READ, op));
        if (pieces[i].bytes)
            memcpy((uint8_t *)bytes + done, pieces[i].bytes, pieces[i].size);
        else
            use_device(cpu, &pieces[i], (uint8_t *)bytes + done, NULL);
    }
}

static uint64_t in_guest_order(uint64_t value, const struct pmu_memory_op *op)
{
    return op->swapped ? pmu_swap_bytes(value, op->size) : value;
}

uint64_t pmu_memory_load(struct pmu_cpu *cpu, uint64_t va, const struct pmu_memory_op *op)
{
    uint64_t value = 0;

    if (op->probe)
        return pmu_memory_translate(cpu, va, PMU_PAGE_READ, op);
    pmu_memory_read(cpu, va, &value, op);
    return in_guest_order(value, op);
}

static void before_store(struct pmu_cpu *cpu, const struct piece *piece, uintptr_t host_pc)
{
    struct pmu_engine *engine = cpu->engine;
    struct pmu_frame *frame = pmu_frame_of(cpu->engine, piece->pa);
    uint64_t pa = piece->pa, size = piece->size;

    if (!frame->blocks)
        return;
    /* The page may have become plain data. Now and then drop all its code, to find out. */
    if (++frame->writes % SLOW_WRITES_LIMIT == 0) {
        size = PMU_BIT(engine->frame_shift);
        pa &= -size;
    }
    if (cpu->budget && pmu_code_overlaps(engine, engine->seam.scratch->running, pa, size))
        pmu_cpu_isolate(cpu, host_pc);
    pmu_blocks_overwrite(engine, pa, size);
}

static unsigned locate_for_write(struct pmu_cpu *cpu, uint64_t va, const struct pmu_memory_op *op,
                                 struct piece pieces[2])
{
    unsigned count = locate(cpu, va, PMU_PAGE_WRITE, op, pieces);

    for (unsigned i = 0; i < count; va += pieces[i++].size) {
        if (pieces[i].shared && count > 1)
            pmu_shared_prepare(cpu, shared_access(&pieces[i], va, PMU_PAGE_WRITE, op));
        if (pieces[i].bytes)
            before_store(cpu, &pieces[i], op->host_pc);
    }
    return count;
}

void pmu_memory_prepare(struct pmu_cpu *cpu, uint64_t va, void *bytes,
                        const struct pmu_memory_op *op)
{
    struct piece pieces[2];
    unsigned count = locate_for_write(cpu, va, op, pieces);

    memset(bytes, 0, op->size);
    for (unsigned i = 0, done = 0; i < count; done += pieces[i++].size) {
        if (pieces[i].shared) {
            pmu_shared_prepare(cpu, shared_access(&pieces[i], va + done, PMU_PAGE_WRITE, op));
            pmu_shared_fetch(cpu, shared_access(&pieces[i], va + done, PMU_PAGE_WRITE, op));
        }
        if (pieces[i].bytes)
            memcpy((uint8_t *)bytes + done, pieces[i].bytes, pieces[i].size);
    }
}

void pmu_memory_write(struct pmu_cpu *cpu, uint64_t va, const void *bytes,
                      const struct pmu_memory_op *op)
{
    struct piece pieces[2];
    unsigned count = locate_for_write(cpu, va, op, pieces);

    for (unsigned i = 0, done = 0; i < count; done += pieces[i++].size) {
        if (pieces[i].shared)
            pmu_shared_store(cpu, shared_access(&pieces[i], va + done, PMU_PAGE_WRITE, op),
                             (const uint8_t *)bytes + done, count == 1);
        else if (pieces[i].bytes)
            memcpy(pieces[i].bytes, (const uint8_t *)bytes + done, pieces[i].size);
        else
            use_device(cpu, &pieces[i], NULL, (const uint8_t *)bytes + done);
    }
}

void pmu_memory_store(struct pmu_cpu *cpu, uint64_t va, uint64_t value,
                      const struct pmu_memory_op *op)
{
    value = in_guest_order(value, op);
    pmu_memory_write(cpu, va, &value, op);
}

size_t pmu_cpu_copy(struct pmu_cpu *cpu, uint64_t va, void *bytes, size_t size, bool write)
{
    struct pmu_paging paging = pmu_cpu_paging(cpu);
    size_t done = 0;

    paging.controls &= ~PMU_PAGING_SMAP;
    while (done < size) {
        size_t part = pmu_min(size - done, page_size(cpu) - (va + done) % page_size(cpu));
        struct pmu_walk walk;

        walk_tables(cpu, &paging, va + done, PMU_PAGE_READ, &walk);
        uint8_t *guest = walk.stop ? NULL : pmu_ram_at(cpu->engine->ram, walk.pa, part, write);
        uint8_t *host = (uint8_t *)bytes + done;
        if (!guest)
            break;
        memcpy(write ? guest : host, write ? host : guest, part);
        done += part;
    }
    return done;
}
