/*
 * The architectural LBR as component 15 of an XSAVES image. The model has the registers, and sees
 * them read and written as if by RDMSR and WRMSR. Intel SDM 1, 13.5.12.
 */
#include "cpu/x86/internal.h"

enum { LBR_CTL = 0x14ce, LBR_DEPTH, LBR_FROM = 0x1500, LBR_TO = 0x1600, LBR_INFO = 0x1200 };
enum { LER_FROM = 0x1dd, LER_TO, LER_INFO = 0x1e0 };

/* Only LBR_CTL has values that fault, and the callers keep within the depth. */
static void move(struct pmu_core *core, uint32_t address, uint64_t *value, bool write)
{
    (void)(write ? pmu_core_wrmsr(core, address, *value) : pmu_core_rdmsr(core, address, value));
}

static void move_records(struct pmu_core *core, struct x86_lbr_state *state, bool write)
{
    move(core, LER_FROM, &state->last_event.from, write);
    move(core, LER_TO, &state->last_event.to, write);
    move(core, LER_INFO, &state->last_event.info, write);
    for (unsigned i = 0; i < state->depth; i++) {
        move(core, LBR_FROM + i, &state->entries[i].from, write);
        move(core, LBR_TO + i, &state->entries[i].to, write);
        move(core, LBR_INFO + i, &state->entries[i].info, write);
    }
}

/* The image has room for every entry, but those past the depth are never touched. */
static size_t size_at(uint64_t depth)
{
    return offsetof(struct x86_lbr_state, entries) + depth * sizeof(struct x86_lbr_entry);
}

bool pmu_x86_save_lbr(struct pmu_cpu *cpu, uint64_t va, struct pmu_memory_op op)
{
    struct pmu_core *core = pmu_cpu_core(cpu);
    struct x86_lbr_state state, initial = {0};

    move(core, LBR_DEPTH, &initial.depth, false);
    op.size = size_at(initial.depth);
    pmu_memory_prepare(cpu, va, &state, &op);
    state.depth = initial.depth;
    move(core, LBR_CTL, &state.control, false);
    move_records(core, &state, false);
    if (!memcmp(&state, &initial, op.size))
        return false;
    pmu_memory_write(cpu, va, &state, &op);
    return true;
}

/* The depth is never restored. If the image has another, the entries are cleared instead. */
void pmu_x86_restore_lbr(struct pmu_cpu *cpu, uint64_t va, struct pmu_memory_op op, bool present)
{
    struct pmu_core *core = pmu_cpu_core(cpu);
    struct x86_lbr_state state = {0};
    uint64_t depth = 0;

    move(core, LBR_DEPTH, &depth, false);
    op.size = size_at(depth);
    if (present)
        pmu_memory_read(cpu, va, &state, &op);
    if (!pmu_core_wrmsr(core, LBR_CTL, state.control))
        pmu_x86_fault(cpu, X86_PROTECTION, op.host_pc);
    move(core, LBR_DEPTH, &depth, true);
    if (state.depth != depth)
        state.depth = 0;
    move_records(core, &state, true);
}
