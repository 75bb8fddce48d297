/*
 * Frames that stand for a page of a host file, which other processes may change or cut off at any
 * time. The frame is a copy of what the guest last saw. An access takes the slow path: a load first
 * brings the copy up to date, and a store goes to both. Only a page that the guest can neither
 * write nor run needs no copy, so there generated code loads from the file itself.
 */
#include <emmintrin.h>
#include <signal.h>
#include <stdatomic.h>
#include <ucontext.h>

#include "cpu/engine.h"

enum { HOST_PAGE = 4096, PAIR = 16 };

static _Thread_local jmp_buf *volatile escape __attribute__((tls_model("initial-exec")));
static struct sigaction other_handler;

/* The handler resumes here. It must return, as only that restores the guest's FPU state. */
static __attribute__((force_align_arg_pointer)) void give_up(void)
{
    _longjmp(*escape, 1);
}

/* Or here, to run the instruction again on the slow path, which knows what the guest should see. */
static __attribute__((force_align_arg_pointer)) void retry(struct pmu_cpu *cpu, uintptr_t host_pc)
{
    cpu->engine->ram->was_cut_short = true;
    pmu_soft_tlb_flush(cpu, true, 0);
    pmu_cpu_raise(cpu, PMU_RAISED_RESTART, host_pc);
}

/* As a call from the faulting place would give it. A block's stubs lie in front of the block. */
static greg_t return_address(const struct pmu_cpu *cpu, const greg_t *registers)
{
    enum { SHORTEST_CALL = 2 };

    return registers[REG_RIP] < (greg_t)pmu_cpu_running_tb(cpu)
               ? *(greg_t *)registers[REG_RSP] /* NOLINT(performance-no-int-to-ptr) */
               : registers[REG_RIP] + SHORTEST_CALL;
}

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    struct pmu_cpu *cpu = pmu_seam_running_cpu();
    bool sent = info->si_code <= 0;

    if (!sent && escape) {
        registers[REG_RIP] = (greg_t)give_up;
        return;
    }
    if (!sent && cpu && pmu_seam_holds_code(&cpu->engine->seam, registers[REG_RIP]) &&
        !pmu_is_in_ram(cpu->engine->ram, info->si_addr)) {
        registers[REG_RDI] = (greg_t)cpu;
        registers[REG_RSI] = return_address(cpu, registers);
        registers[REG_RIP] = (greg_t)retry;
        return;
    }
    /* Not ours: hand it to the former handler. A real fault will recur by itself. */
    sigaction(signal, &other_handler, NULL);
    if (sent)
        raise(signal);
}

void pmu_ram_catch_bus_errors(void)
{
    struct sigaction ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct sigaction before;

    sigaction(SIGBUS, &ours, &before);
    if (before.sa_sigaction != on_bus_error)
        other_handler = before;
}

enum outcome { DONE, CHANGED, BUS_ERROR };

typedef enum outcome operation(void *to, const void *from, size_t size, const void *expected);

/* An access that the guest makes in one piece must not be torn, so use one host access. */
static enum outcome move(void *to, const void *from, size_t size, const void *expected)
{
    (void)expected;
    switch (size) {
    case 2:
        memcpy(to, from, 2);
        break;
    case 4:
        memcpy(to, from, 4);
        break;
    case 8:
        memcpy(to, from, 8);
        break;
    case PAIR:
        _mm_storeu_si128(to, _mm_loadu_si128(from));
        break;
    default:
        memcpy(to, from, size);
    }
    return DONE;
}

static enum outcome exchange(void *to, const void *from, size_t size, const void *expected)
{
    uint64_t old[2] = {0}, new[2] = {0};
    bool same;

    memcpy(old, expected, size);
    memcpy(new, from, size);
#define EXCHANGE(instruction)                                    \
    __asm__ volatile("lock " instruction " (%3)"                 \
                     : "=@ccz"(same), "+a"(old[0]), "+d"(old[1]) \
                     : "r"(to), "b"(new[0]), "c"(new[1])         \
                     : "memory")
    if (size == 1)
        EXCHANGE("cmpxchgb %%bl,");
    else if (size == 2)
        EXCHANGE("cmpxchgw %%bx,");
    else if (size == 4)
        EXCHANGE("cmpxchgl %%ebx,");
    else if (size == 8)
        EXCHANGE("cmpxchgq %%rbx,");
    else
        EXCHANGE("cmpxchg16b");
#undef EXCHANGE
    return same ? DONE : CHANGED;
}

static __attribute__((noinline)) enum outcome attempt(operation *run, void *to, const void *from,
                                                      size_t size, const void *expected)
{
    jmp_buf here;

    if (_setjmp(here)) {
        escape = NULL;
        return BUS_ERROR;
    }
    escape = &here;
    atomic_signal_fence(memory_order_seq_cst);

    enum outcome outcome = run(to, from, size, expected);
    atomic_signal_fence(memory_order_seq_cst);
    escape = NULL;
    return outcome;
}

/* Null unless the frame is shared. */
static uint8_t *file_bytes(const struct pmu_ram *ram, uint64_t pa)
{
    const struct pmu_engine *engine = ram->engine;
    uint8_t *start = pmu_frame_of(engine, pa)->shared;

    return start ? start + (pa & PMU_MASK(engine->frame_shift)) : NULL;
}

const uint8_t *pmu_shared_source(const struct pmu_ram *ram, uint64_t pa, unsigned rights)
{
    bool needs_copy = rights & (PMU_PAGE_WRITE | PMU_PAGE_EXECUTE) || ram->observer.changed;

    return needs_copy || ram->was_cut_short ? NULL : file_bytes(ram, pa);
}

void pmu_ram_share(struct pmu_ram *ram, uint64_t pa, uint64_t size, void *page)
{
    struct pmu_engine *engine = ram->engine;

    ram->shared_page_size = size;
    for (uint64_t at = 0; at < size; at += PMU_BIT(engine->frame_shift))
        pmu_frame_of(engine, pa + at)->shared = page ? (uint8_t *)page + at : NULL;
    /* The host's mapping is about to go, and generated code must have no way to it. */
    for (struct pmu_cpu *cpu = engine->cpus; cpu && !page; cpu = cpu->next)
        pmu_soft_tlb_flush(cpu, true, 0);
}

void pmu_ram_observe(struct pmu_ram *ram, const struct pmu_ram_observer *observer)
{
    ram->observer = *observer;
}

static bool is_readable(const uint8_t *file)
{
    return attempt(move, &(uint8_t){0}, file, 1, NULL) == DONE;
}

/* A guest's page may be larger than the host's, and so reach further past the file's end. */
static bool is_in_last_page(const struct pmu_ram *ram, uint64_t pa)
{
    return is_readable(file_bytes(ram, pa & -ram->shared_page_size)) &&
           !is_readable(file_bytes(ram, pa));
}

static size_t in_host_page(uint64_t pa, size_t size)
{
    return pmu_min(size, HOST_PAGE - pa % HOST_PAGE);
}

bool pmu_ram_read(struct pmu_ram *ram, uint64_t pa, void *bytes, size_t size)
{
    if (!file_bytes(ram, pa)) {
        memcpy(bytes, ram->bytes + pa, size);
        return true;
    }
    for (size_t done = 0, part; done < size; done += part, pa += part) {
        part = in_host_page(pa, size - done);
        if (attempt(move, (uint8_t *)bytes + done, file_bytes(ram, pa), part, NULL) == DONE)
            continue;
        if (!is_in_last_page(ram, pa))
            return false;
        memset((uint8_t *)bytes + done, 0, part);
    }
    return true;
}

static bool write_file(struct pmu_ram *ram, uint64_t pa, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part, pa += part) {
        part = in_host_page(pa, size - done);
        if (attempt(move, file_bytes(ram, pa), bytes + done, part, NULL) != DONE &&
            !is_in_last_page(ram, pa))
            return false;
    }
    /* The guest's own fences are not carried out. */
    _mm_mfence();
    return true;
}

bool pmu_ram_write(struct pmu_ram *ram, uint64_t pa, const void *bytes, size_t size)
{
    memcpy(pmu_ram_at(ram, pa, size, true), bytes, size);
    return !file_bytes(ram, pa) || write_file(ram, pa, bytes, size);
}

/* An instruction that cannot be restarted goes on, as if the file had shrunk just after it. */
static void fault(struct pmu_cpu *cpu, uint64_t va, unsigned access, uintptr_t host_pc)
{
    if (!cpu->budget || host_pc)
        cpu->ops->page_fault(cpu, access,
                             &(struct pmu_walk){.stop = PMU_WALK_NOT_PRESENT, .va = va}, host_pc);
}

/* Within one of the host's pages. */
static void fetch_part(struct pmu_cpu *cpu, struct pmu_shared_access access)
{
    struct pmu_ram *ram = cpu->engine->ram;
    const struct pmu_ram_observer *observer = &ram->observer;
    uint8_t now[HOST_PAGE];

    if (!pmu_ram_read(ram, access.pa, now, access.size)) {
        fault(cpu, access.va, access.kind, access.host_pc);
        return;
    }
    if (memcmp(now, ram->bytes + access.pa, access.size) == 0)
        return;
    /* Isolated, the count of steps is exact, and no later instruction is already translated. */
    if (observer->changed || pmu_frame_of(cpu->engine, access.pa)->blocks)
        pmu_cpu_isolate(cpu, access.host_pc);
    memcpy(pmu_ram_at(ram, access.pa, access.size, true), now, access.size);
    if (observer->changed)
        observer->changed(observer->context, access.va, now, access.size,
                          !cpu->budget || cpu->isolated);
}

void pmu_shared_fetch(struct pmu_cpu *cpu, struct pmu_shared_access access)
{
    for (size_t left = access.size; left; left -= access.size) {
        access.size = in_host_page(access.pa, left);
        fetch_part(cpu, access);
        access.va += access.size;
        access.pa += access.size;
    }
}

void pmu_shared_prepare(struct pmu_cpu *cpu, struct pmu_shared_access access)
{
    struct pmu_ram *ram = cpu->engine->ram;

    /* This exchange changes nothing, but makes the file system find room for the page. */
    if (attempt(exchange, file_bytes(ram, access.pa), "", 1, "") == BUS_ERROR &&
        !is_in_last_page(ram, access.pa))
        fault(cpu, access.va, access.kind, access.host_pc);
}

/*
 * The engine splits an atomic instruction into a load and a store. The store goes ahead only if the
 * file still holds what the load left in the copy; otherwise the instruction runs again.
 */
static void store_atomically(struct pmu_cpu *cpu, struct pmu_shared_access access,
                             const uint8_t *bytes)
{
    struct pmu_ram *ram = cpu->engine->ram;

    /* The engine stores 16 bytes in two halves, the lower first. */
    if (cpu->engine->seam.scratch->running->atomic_size == PAIR) {
        pmu_cpu_isolate(cpu, access.host_pc);
        memcpy(cpu->pair + access.pa % PAIR, bytes, pmu_min(access.size, PAIR - access.pa % PAIR));
        if ((access.pa + access.size) % PAIR)
            return;
        access.pa &= -(uint64_t)PAIR;
        access.size = PAIR;
        bytes = cpu->pair;
    }

    uint8_t *copy = ram->bytes + access.pa;
    enum outcome outcome = attempt(exchange, file_bytes(ram, access.pa), bytes, access.size, copy);
    if (outcome == CHANGED && pmu_cpu_restore(cpu, access.host_pc))
        pmu_cpu_raise(cpu, PMU_RAISED_RESTART, 0);
    if (outcome == BUS_ERROR && !is_in_last_page(ram, access.pa))
        fault(cpu, access.va, access.kind, access.host_pc);
    memcpy(copy, bytes, access.size);
}

void pmu_shared_store(struct pmu_cpu *cpu, struct pmu_shared_access access, const void *bytes,
                      bool whole)
{
    struct pmu_ram *ram = cpu->engine->ram;

    if (whole && access.host_pc && cpu->budget && cpu->engine->seam.scratch->running->atomic_size &&
        access.size <= sizeof(uint64_t) && !(access.size & (access.size - 1))) {
        store_atomically(cpu, access, bytes);
        return;
    }
    if (!write_file(ram, access.pa, bytes, access.size))
        fault(cpu, access.va, access.kind, access.host_pc);
    memmove(ram->bytes + access.pa, bytes, access.size);
}
