#include "tests/cpu/rig.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE = 0x1000, TABLES = 0x400000, RAM_END = 0x800000 };

static void *at(void *context, uint64_t pa, uint64_t size, bool write)
{
    return pmu_ram_at(((struct rig *)context)->ram, pa, size, write);
}

static bool allocate(void *context, uint64_t size, uint64_t *pa)
{
    struct rig *rig = context;

    *pa = rig->next_table;
    rig->next_table += size;
    return rig->next_table <= RAM_END;
}

static bool raise_nmi(void *context, enum pmu_interrupt interrupt)
{
    (void)interrupt;
    pmu_cpu_raise_nmi(((struct rig *)context)->cpu);
    return true;
}

static bool record_landing(void *context, unsigned vector)
{
    struct rig *rig = context;

    (void)vector;
    if (rig->interrupts < RIG_LANDINGS)
        rig->landings[rig->interrupts] =
            (struct rig_landing){pmu_cpu_steps(rig->cpu), pmu_cpu_get(rig->cpu, PMU_REG_PC)};
    rig->interrupts++;
    return false;
}

static void map(struct rig *rig, uint64_t page, unsigned rights)
{
    ck_assert_int_eq(pmu_builder_map(&rig->builder, page, page, PAGE,
                                     PMU_PAGE_READ | PMU_PAGE_USER | rights, NULL),
                     PMU_OK);
}

struct rig *rig_new(const char *profile, int skid)
{
    struct rig *rig = calloc(1, sizeof *rig);
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_board board = {
        .context = rig, .interrupt = record_landing, .takes_exceptions = true};
    struct pmu_error error = {"out of memory"};

    config.skid = skid;
    bool failed =
        !rig || pmu_profile_find(profile, &config.profile, &error) ||
        pmu_package_new(&config, &rig->package, &error) ||
        pmu_ram_new(&(struct pmu_ram_layout){.end = RAM_END}, &rig->ram, &error) ||
        pmu_engine_new(PMU_ARCH_X86_64, rig->ram, &rig->engine, &error) ||
        pmu_cpu_new(rig->engine, pmu_package_core(rig->package, 0), &board, &rig->cpu, &error);
    if (failed)
        ck_abort_msg("%s", error.message);

    pmu_core_set_wire(pmu_package_core(rig->package, 0),
                      &(struct pmu_wire){.context = rig, .raise = raise_nmi});
    rig->memory = pmu_ram_at(rig->ram, 0, RAM_END, false);
    rig->next_table = TABLES;
    rig->builder = (struct pmu_builder){
        .paging = {.format = PMU_PAGING_X86_4LEVEL, .controls = PMU_PAGING_WP | PMU_PAGING_NXE},
        .phys = {rig, at},
        .allocate = allocate,
    };
    ck_assert_int_eq(pmu_builder_start(&rig->builder, NULL), PMU_OK);
    for (uint64_t page = RIG_CODE; page < RIG_CODE + RIG_CODE_SIZE; page += PAGE)
        map(rig, page, PMU_PAGE_WRITE | PMU_PAGE_EXECUTE);
    pmu_cpu_set_paging(rig->cpu, &rig->builder.paging);
    pmu_cpu_enter(rig->cpu, false);
    rig_restart(rig);
    return rig;
}

void rig_free(struct rig *rig)
{
    pmu_engine_free(rig->engine);
    pmu_ram_free(rig->ram);
    pmu_package_free(rig->package);
    free(rig);
}

void rig_restart(struct rig *rig)
{
    for (uint64_t page = RIG_DATA; page < RIG_STACK; page += PAGE)
        pmu_builder_unmap(&rig->builder, page);
    pmu_cpu_flush(rig->cpu, PMU_FLUSH_ALL, 0);
    pmu_cpu_set(rig->cpu, PMU_REG_PC, RIG_CODE);
    pmu_cpu_set(rig->cpu, PMU_REG_SP, RIG_STACK);
    pmu_cpu_wake(rig->cpu);
    rig->length = 0;
}

void rig_emit_value(struct rig *rig, uint64_t value, unsigned size)
{
    if (rig->length + size > RIG_CODE_SIZE)
        ck_abort_msg("the code is too long");
    memcpy(pmu_ram_at(rig->ram, RIG_CODE + rig->length, size, true), &value, size);
    rig->length += size;
}

void rig_emit(struct rig *rig, const char *hex)
{
    for (char *end; *hex; hex = end + strspn(end, " "))
        rig_emit_value(rig, strtoul(hex, &end, 16), 1);
}

struct pmu_exit rig_run(struct rig *rig, uint64_t slice)
{
    for (struct pmu_exit exit;;) {
        pmu_cpu_run(rig->cpu, slice, &exit);
        if (exit.reason == PMU_EXIT_LIMIT)
            continue;
        if (exit.reason != PMU_EXIT_EXCEPTION || exit.fault != PMU_FAULT_PAGE ||
            exit.address - RIG_DATA >= RIG_DATA_SIZE || exit.access & PMU_PAGE_EXECUTE)
            return exit;
        rig->faults++;
        map(rig, exit.address & -PAGE, exit.access & PMU_PAGE_WRITE);
        pmu_cpu_flush(rig->cpu, PMU_FLUSH_PAGE, exit.address);
    }
}

uint64_t rig_total(struct rig *rig, enum pmu_signal signal)
{
    struct pmu_pipeline *pipeline = pmu_core_pipeline(pmu_cpu_core(rig->cpu));

    return pmu_pipeline_total(pipeline, signal, false) + pmu_pipeline_total(pipeline, signal, true);
}
