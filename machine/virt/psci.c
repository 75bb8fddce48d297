/* Arm's Power State Coordination Interface (PSCI) 1.1: the only firmware that the board has. */
#include "base/bits.h"
#include "machine/virt/virt.h"

enum {
    SUCCESS,
    NOT_SUPPORTED = -1,
    INVALID_PARAMETERS = -2,
    ALREADY_ON = -4,
    INVALID_ADDRESS = -9
};

/* A function's number is one of these, added to FIRST_FUNCTION and perhaps to WIDE. */
enum {
    VERSION,
    CPU_SUSPEND,
    CPU_OFF,
    CPU_ON,
    AFFINITY_INFO,
    MIGRATE_INFO_TYPE = 6,
    SYSTEM_OFF = 8,
    SYSTEM_RESET,
    FEATURES,
    FUNCTIONS,
};

#define FIRST_FUNCTION UINT32_C(0x84000000)
enum { WIDE = 1 << 30, ARGUMENTS = 3 }; /* a wide call has arguments of 64 bits */

struct call {
    struct pmu_virt *virt;
    struct pmu_machine *machine;
    unsigned caller;
    uint64_t arguments[ARGUMENTS];
};

static bool is_on(const struct call *call, unsigned core)
{
    return call->machine->scheduler.state.cores[core].phase != PMU_CORE_OFF;
}

static int64_t version(const struct call *call)
{
    (void)call;
    return 1 << 16 | 1;
}

/* Every state of a core is entered as standby, which loses nothing. There are none of a cluster. */
static int64_t cpu_suspend(const struct call *call)
{
    enum { ID_AND_TYPE_BITS = 17 };

    if ((uint32_t)call->arguments[0] >> ID_AND_TYPE_BITS)
        return INVALID_PARAMETERS;
    pmu_scheduler_halt(&call->machine->scheduler);
    return SUCCESS;
}

static int64_t cpu_off(const struct call *call)
{
    pmu_virt_stop_core(call->virt, call->caller);
    return SUCCESS;
}

static int64_t cpu_on(const struct call *call)
{
    uint64_t core = call->arguments[0], entry = call->arguments[1];

    if (core >= call->machine->cores)
        return INVALID_PARAMETERS;
    if (is_on(call, core))
        return ALREADY_ON;
    if (entry % sizeof(uint32_t) || !pmu_ram_at(call->machine->ram, entry, sizeof(uint32_t), false))
        return INVALID_ADDRESS;
    pmu_virt_start_core(call->virt, core, entry, call->arguments[2]);
    return SUCCESS;
}

/* As PSCI 1.0 allows, it knows only of single cores. */
static int64_t affinity_info(const struct call *call)
{
    enum { ON, OFF };

    if (call->arguments[0] >= call->machine->cores || (uint32_t)call->arguments[1])
        return INVALID_PARAMETERS;
    return is_on(call, call->arguments[0]) ? ON : OFF;
}

static int64_t migrate_info_type(const struct call *call)
{
    enum { NO_TRUSTED_OS = 2 };

    (void)call;
    return NO_TRUSTED_OS;
}

static int64_t system_off(const struct call *call)
{
    pmu_system_end(&call->virt->pc, PMU_PC_POWERED_OFF, 0);
    return SUCCESS;
}

static int64_t system_reset(const struct call *call)
{
    pmu_system_end(&call->virt->pc, PMU_PC_RESET, 0);
    return SUCCESS;
}

static int64_t features(const struct call *call);

static const struct function {
    int64_t (*serve)(const struct call *call);
    bool may_be_wide;
} functions[FUNCTIONS] = {
    [VERSION] = {version, false},
    [CPU_SUSPEND] = {cpu_suspend, true},
    [CPU_OFF] = {cpu_off, false},
    [CPU_ON] = {cpu_on, true},
    [AFFINITY_INFO] = {affinity_info, true},
    [MIGRATE_INFO_TYPE] = {migrate_info_type, false},
    [SYSTEM_OFF] = {system_off, false},
    [SYSTEM_RESET] = {system_reset, false},
    [FEATURES] = {features, false},
};

static const struct function *find(uint32_t number)
{
    uint32_t index = (number & ~WIDE) - FIRST_FUNCTION;

    if (index >= FUNCTIONS || !functions[index].serve)
        return NULL;
    return functions[index].may_be_wide || !(number & WIDE) ? &functions[index] : NULL;
}

static int64_t features(const struct call *call)
{
    return find(call->arguments[0]) ? SUCCESS : NOT_SUPPORTED;
}

void pmu_virt_call_psci(struct pmu_pc *pc)
{
    struct pmu_cpu *cpu = pmu_scheduler_cpu(&pc->machine.scheduler);
    struct call call = {(struct pmu_virt *)pc, &pc->machine,
                        .caller = pc->machine.scheduler.state.current};
    uint32_t number = pmu_cpu_get(cpu, 0);
    const struct function *function = find(number);

    for (unsigned i = 0; i < ARGUMENTS; i++)
        call.arguments[i] = pmu_cpu_get(cpu, 1 + i) & PMU_MASK(number & WIDE ? 64 : 32);
    pmu_cpu_set(cpu, 0, function ? function->serve(&call) : NOT_SUPPORTED);
}
