/* The packets that read and write registers and memory. */
#include "base/bits.h"
#include "debug/packets.h"
#include "debug/registers.h"
#include "user/debug.h"

/* gdb may change nothing in a run that is being recorded or replayed: the two would then differ. */
static bool may_change(const struct pmu_debugger *debugger)
{
    const struct pmu_process *process = debugger->target.process;

    return !process || !pmu_process_uses_recording(process);
}

static void read_from_cpu(void *context, struct pmu_cpu *cpu)
{
    struct pmu_gdb_exchange *exchange = context;
    const struct pmu_debugger *debugger = exchange->debugger;
    uint8_t bytes[PMU_GDB_REGISTER_BYTES];
    size_t size;

    for (unsigned number = 0; (size = pmu_gdb_get_register(cpu, debugger->arch, number, bytes));
         number++)
        pmu_gdb_put_hex(exchange->reply, bytes, size);
}

static void read_registers(struct pmu_gdb_exchange *exchange)
{
    pmu_gdb_visit(exchange->debugger, exchange->debugger->selected, read_from_cpu, exchange);
}

static void write_to_cpu(void *context, struct pmu_cpu *cpu)
{
    struct pmu_gdb_exchange *exchange = context;
    const struct pmu_debugger *debugger = exchange->debugger;
    uint64_t number = pmu_gdb_take_number(exchange);
    uint8_t bytes[PMU_GDB_REGISTER_BYTES];
    size_t size = pmu_gdb_get_register(cpu, debugger->arch, number, bytes);

    /* The model must see the last branch's target before gdb moves the PC. */
    pmu_cpu_core(cpu);
    pmu_gdb_answer(exchange, size && may_change(debugger) &&
                                 pmu_gdb_get_hex(exchange->rest, bytes, size) &&
                                 pmu_gdb_set_register(cpu, debugger->arch, number, bytes));
}

static void write_register(struct pmu_gdb_exchange *exchange)
{
    pmu_gdb_visit(exchange->debugger, exchange->debugger->selected, write_to_cpu, exchange);
}

static void read_memory(struct pmu_gdb_exchange *exchange)
{
    uint8_t bytes[PMU_GDB_MOST_BYTES];
    uint64_t va = pmu_gdb_take_number(exchange);
    size_t size = pmu_gdb_read(exchange->debugger, exchange->debugger->selected, va, bytes,
                               pmu_min(pmu_gdb_take_number(exchange), sizeof bytes));

    if (size)
        pmu_gdb_put_hex(exchange->reply, bytes, size);
    else
        pmu_gdb_answer(exchange, false);
}

static void write_memory(struct pmu_gdb_exchange *exchange)
{
    const struct pmu_debugger *debugger = exchange->debugger;
    struct pmu_process *process = debugger->target.process;
    uint8_t bytes[PMU_GDB_PACKET_SIZE / 2];
    uint64_t va = pmu_gdb_take_number(exchange);
    uint64_t size = pmu_gdb_take_number(exchange);

    pmu_gdb_answer(exchange,
                   size <= sizeof bytes && may_change(debugger) &&
                       pmu_gdb_get_hex(exchange->rest, bytes, size) &&
                       size == (process
                                    ? pmu_process_poke(process, va, bytes, size)
                                    : pmu_cpu_copy(debugger->machine->cpus[debugger->selected - 1],
                                                   va, bytes, size, true)));
}

const struct pmu_gdb_packet pmu_gdb_content_packets[] = {
    {"g", read_registers, NULL},
    {"P", write_register, NULL},
    {"m", read_memory, NULL},
    {"M", write_memory, NULL},
    {0},
};
