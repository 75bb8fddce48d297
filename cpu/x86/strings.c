/* Carries out repeated string instructions in C, up to a page's worth of elements at a time. */
#include "cpu/x86/internal.h"

enum { PAGE_SIZE = 1 << 12 };

/* One run of elements. An instruction uses its source, its destination or both. */
struct run {
    struct pmu_cpu *cpu;
    enum x86_operation operation;
    enum x86_repeat repeat;
    struct pmu_memory_op op;
    int stride;
    uint64_t count;
    struct operand {
        bool used, written, shared;
        uint64_t va, pa;
    } source, destination;
};

/* Finds the operand's page, which may fault, and keeps the run within it and within RAM. */
static void locate(struct run *run, struct operand *operand, uint64_t offset_room)
{
    uint64_t offset = operand->va % PAGE_SIZE, size = run->op.size;

    if (!operand->used)
        return;
    if (operand->va % PMU_BIT(run->op.alignment_bits))
        pmu_x86_fault(run->cpu, X86_ALIGNMENT_CHECK, 0);
    operand->pa = pmu_memory_translate(run->cpu, operand->va,
                                       operand->written ? PMU_PAGE_WRITE : PMU_PAGE_READ, &run->op);
    operand->shared = pmu_is_shared(run->cpu->engine, operand->pa);

    uint64_t room = pmu_min(run->stride > 0 ? PAGE_SIZE - offset : offset + size, offset_room);
    if (offset + size > PAGE_SIZE || !pmu_ram_at(run->cpu->engine->ram, operand->pa, size, false))
        room = 0;
    run->count = pmu_min(run->count, pmu_max(room / size, 1));
}

static struct pmu_shared_access shared_access(const struct operand *operand, uint64_t back,
                                              uint64_t size)
{
    return (struct pmu_shared_access){operand->va - back, operand->pa - back, size,
                                      operand->written ? PMU_PAGE_WRITE : PMU_PAGE_READ, 0};
}

/* Moves or fills the whole run at once, where that gives the same bytes. */
static bool run_in_bulk(struct run *run)
{
    struct pmu_ram *ram = run->cpu->engine->ram;
    uint64_t size = run->count * run->op.size, value = x86_env(run->cpu)->rax;
    uint64_t back = run->stride > 0 ? 0 : size - run->op.size;
    uint64_t lead = run->stride > 0 ? run->destination.pa - run->source.pa
                                    : run->source.pa - run->destination.pa;

    if (run->count == 1 || run->operation > X86_OP_STOS || (run->source.used && lead < size))
        return false;

    if (run->source.shared)
        pmu_shared_fetch(run->cpu, shared_access(&run->source, back, size));

    uint8_t staged[PAGE_SIZE], *copy = pmu_ram_at(ram, run->destination.pa - back, size, true);
    uint8_t *bytes = run->destination.shared ? staged : copy;
    if (run->source.used) {
        memmove(bytes, pmu_ram_at(ram, run->source.pa - back, size, false), size);
    } else {
        memcpy(bytes, &value, run->op.size);
        for (uint64_t done = run->op.size; done < size; done *= 2)
            memcpy(bytes + done, bytes, pmu_min(done, size - done));
    }
    if (run->destination.shared)
        pmu_shared_store(run->cpu, shared_access(&run->destination, back, size), bytes, false);
    return true;
}

/* Returns whether the instruction goes on after this element. */
static bool run_element(struct run *run, uint64_t index)
{
    struct pmu_cpu *cpu = run->cpu;
    struct x86_env *env = x86_env(cpu);
    uint64_t offset = index * run->stride, size = run->op.size;
    uint64_t value = env->rax & PMU_MASK(8 * size);
    uint16_t port = env->rdx;

    if (run->source.used)
        value = pmu_memory_load(cpu, run->source.va + offset, &run->op);
    if (run->operation == X86_OP_INS || run->operation == X86_OP_OUTS)
        value = pmu_x86_port(cpu, port, size, run->source.used ? &value : NULL);
    if (run->operation == X86_OP_LODS)
        pmu_x86_set_register(env, PMU_X86_RAX, size, value);
    if (run->destination.written)
        pmu_memory_store(cpu, run->destination.va + offset, value, &run->op);
    if (run->destination.written || !run->destination.used)
        return true;

    uint64_t other = pmu_memory_load(cpu, run->destination.va + offset, &run->op);
    pmu_seam_x86_compare(env, value, other, size);
    return (value == other) == (run->repeat == X86_WHILE_EQUAL);
}

/* Returns whether the instruction goes on, and cuts the run where it does not. */
static bool run_elements(struct run *run)
{
    if (run_in_bulk(run))
        return true;
    /* Any element in a shared frame may fault, or find new bytes there. */
    if (run->source.shared || run->destination.shared)
        run->count = 1;
    for (uint64_t i = 0; i < run->count; i++) {
        if (!run_element(run, i)) {
            run->count = i + 1;
            return false;
        }
    }
    return true;
}

static void add_to(struct run *run, unsigned reg, unsigned address_bits, uint64_t amount)
{
    struct x86_env *env = x86_env(run->cpu);

    pmu_x86_set_register(env, reg, address_bits / 8, env->regs[reg] + amount);
}

static void account(struct run *run, const struct operand *operand, unsigned reg,
                    unsigned address_bits, struct pmu_string *string)
{
    if (!operand->used)
        return;
    add_to(run, reg, address_bits, run->count * run->stride);
    if (run->cpu->checking)
        pmu_x86_debug_access(run->cpu, operand->va, run->op.size, operand->written);
    string->addresses[string->access_count] = operand->va;
    string->kinds[string->access_count++] = operand->written ? PMU_ACCESS_STORE : PMU_ACCESS_LOAD;
}

/* The bytes that an index register can cover before it wraps. */
static uint64_t room_in(const struct run *run, uint64_t offset, uint64_t mask)
{
    return pmu_min(run->stride > 0 ? mask - offset : offset, PAGE_SIZE) +
           (run->stride > 0 ? 1 : run->op.size);
}

static void place_operands(struct run *run, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(run->cpu);
    enum x86_operation operation = run->operation;
    struct pmu_address address = code->first->address;
    uint64_t mask = PMU_MASK(address.bits), rdi = env->rdi & mask;

    run->destination.used = operation != X86_OP_LODS && operation != X86_OP_OUTS;
    run->destination.written = operation <= X86_OP_STOS || operation == X86_OP_INS;
    run->destination.va = rdi + (code->key.flags & X86_MODE_CODE64 ? 0 : env->es.base);
    run->source.used =
        operation != X86_OP_STOS && operation != X86_OP_SCAS && operation != X86_OP_INS;
    address.base = PMU_X86_RSI * sizeof(uint64_t);
    run->source.va = pmu_cpu_address(run->cpu, &address);

    if (operation >= X86_OP_INS) {
        pmu_x86_check_port(run->cpu, env->rdx, run->op.size);
        run->count = 1;
    }
    locate(run, &run->source, room_in(run, env->rsi & mask, mask));
    locate(run, &run->destination, room_in(run, rdi, mask));
}

void pmu_x86_string(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps)
{
    const struct pmu_decoded *decoded = code->first;
    struct x86_env *env = x86_env(cpu);
    unsigned bits = decoded->address.bits;
    uint64_t left = decoded->immediate ? env->rcx & PMU_MASK(bits) : 1;
    struct run run = {
        .cpu = cpu,
        .operation = decoded->operation,
        .repeat = decoded->immediate,
        .op = {.size = decoded->size,
               .mmu_index = code->key.mmu_index,
               .alignment_bits = x86_checked_alignment(&code->key, decoded->size)},
        .stride = env->direction * decoded->size,
        .count = pmu_min(left, steps),
    };
    struct pmu_string string = {
        .pc = code->key.pc,
        .stride = (int8_t)run.stride,
        .length = code->bytes,
        .user = code->key.user,
        .last = true,
    };

    if (left) {
        place_operands(&run, code);
        string.last = !run_elements(&run) || run.count == left;
        string.count = run.count;
        account(&run, &run.source, PMU_X86_RSI, bits, &string);
        account(&run, &run.destination, PMU_X86_RDI, bits, &string);
        if (run.repeat)
            add_to(&run, PMU_X86_RCX, bits, -run.count);
    }
    pmu_cpu_marker(cpu, PMU_MARKER_STRING, pmu_max(run.count, 1))->string = string;
    if (string.last)
        pmu_x86_skip(cpu, code);
    else
        env->rflags |= X86_RF;
}
