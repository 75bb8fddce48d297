/* The last stage of the seam check: runs a few instructions, to see that the overrides work. */
#include "base/error.h"
#include "cpu/engine.h"

enum { CHECK_RAM = 1 << 16, CHECK_VALUE = 0x5a };

/* The CPU has no core, so the run must end before anything drains its log. */
static const char *try_code(struct pmu_cpu *cpu)
{
    const struct pmu_arch_ops *ops = cpu->ops;
    uint8_t *ram = cpu->engine->ram->bytes;
    const uint64_t *record = cpu->log.cursor;
    struct pmu_exit exit;

    memcpy(ram, ops->check_code, ops->check_size);
    memset(ram + PMU_CHECK_ADDRESS, CHECK_VALUE, sizeof(uint64_t));
    ops->set(cpu, PMU_REG_PC, 0);
    cpu->service_at = UINT64_MAX;
    pmu_cpu_run(cpu, PMU_MAX_BLOCK, &exit);

    if (ram[PMU_CHECK_ADDRESS] == CHECK_VALUE)
        return "its load and store helpers";
    if (cpu->log.cursor < record + 3 || record[1] != PMU_CHECK_ADDRESS ||
        record[2] != PMU_CHECK_ADDRESS)
        return "tcg_gen_qemu_ld and tcg_gen_qemu_st";
    if (exit.reason != PMU_EXIT_EXCEPTION || ops->key(cpu).pc != ops->check_end)
        return "cpu_restore_state and cpu_loop_exit";
    return NULL;
}

enum pmu_status pmu_engine_check(struct pmu_engine *engine, struct pmu_error *error)
{
    struct pmu_ram *ram;
    struct pmu_cpu *cpu;
    enum pmu_status status = pmu_ram_new(&(struct pmu_ram_layout){.end = CHECK_RAM}, &ram, error);

    if (status)
        return status;
    engine->ram = ram;
    status = pmu_blocks_init(engine) ? PMU_OK : pmu_fail_memory(error);
    if (!status)
        status =
            pmu_cpu_new(engine, NULL, &(struct pmu_board){.takes_exceptions = true}, &cpu, error);

    const char *failed = status ? NULL : try_code(cpu);
    pmu_engine_empty(engine);
    pmu_ram_free(ram);
    return failed ? pmu_seam_refuse(error, "pmuemu cannot replace", failed) : status;
}
