/*
 * Finds thread-local variables, as "ELF Handling For Thread-Local Storage" (Drepper) lays them out.
 * Each thread has a vector, the DTV, which points to its block for each module.
 */
#include "cpu/arm64.h"
#include "cpu/ppc.h"
#include "cpu/sparc64.h"
#include "cpu/x86.h"
#include "debug/debugger.h"

const char *const pmu_gdb_tls_symbols[PMU_GDB_TLS_SYMBOLS] = {
    [PMU_GDB_TLS_MODULE] = "_thread_db_link_map_l_tls_modid",
    [PMU_GDB_TLS_OFFSET] = "_thread_db_link_map_l_tls_offset",
};

static const struct layout {
    unsigned thread_pointer;
    unsigned word;
    bool big_endian;
    int origin;    /* from the thread pointer to where the offsets of static blocks start */
    int direction; /* in which those offsets go */
    int dtv;       /* from the origin to the pointer to the DTV */
} layouts[] = {
    [PMU_ARCH_X86_64] = {PMU_X86_FS_BASE, 8, false, 0, -1, 8},
    [PMU_ARCH_ARM64] = {PMU_REG_THREAD_POINTER, 8, false, 0, 1, 0},
    [PMU_ARCH_SPARC64] = {PMU_SPARC_G0 + 7, 8, true, 0, -1, 8},
    [PMU_ARCH_PPC8XX] = {2, 4, true, -0x7000, 1, -4},
};

struct search {
    struct pmu_debugger *debugger;
    const struct layout *layout;
    unsigned thread;
    uint64_t origin;
    bool failed; /* to read something */
};

static void find_origin(void *context, struct pmu_cpu *cpu)
{
    struct search *search = context;
    uint64_t pointer = pmu_cpu_get(cpu, search->layout->thread_pointer);

    search->origin = pointer + search->layout->origin;
    search->failed = !pointer;
}

static uint64_t read_number(struct search *search, uint64_t va, unsigned size)
{
    uint8_t bytes[sizeof(uint64_t)] = {0};
    uint64_t number = 0;

    search->failed |= pmu_gdb_read(search->debugger, search->thread, va, bytes, size) != size;
    for (unsigned i = 0; i < size; i++)
        number = number << 8 | bytes[search->layout->big_endian ? i : size - 1 - i];
    return number;
}

static uint64_t read_word(struct search *search, uint64_t va)
{
    return read_number(search, va, search->layout->word);
}

/* glibc describes a private field to debuggers by three 32-bit numbers: bits, count and offset. */
static uint64_t read_field(struct search *search, uint64_t link_map, unsigned symbol)
{
    uint64_t description = search->debugger->requests.tls_symbols[symbol];
    uint64_t offset = read_number(search, description + 2 * sizeof(uint32_t), sizeof(uint32_t));

    return read_word(search, link_map + offset);
}

/* An entry is two words, and the one before the first holds the length. */
static uint64_t find_in_dtv(struct search *search, uint64_t module)
{
    uint64_t entry = 2 * (uint64_t)search->layout->word;
    uint64_t dtv = read_word(search, search->origin + search->layout->dtv);
    uint64_t block = read_word(search, dtv + module * entry);
    uint64_t unallocated = search->layout->word == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;

    return module && module <= read_word(search, dtv - entry) && block != unallocated ? block : 0;
}

static uint64_t find_block(struct search *search, uint64_t link_map)
{
    enum { PROGRAM_MODULE = 1, L_PREV = 4 };
    uint64_t word = search->layout->word;

    /* A static program has no link map, and that of any other comes first. */
    if (!link_map || !read_word(search, link_map + L_PREV * word))
        return find_in_dtv(search, PROGRAM_MODULE);

    /* A block at a fixed offset need not be in the DTV. Others have an offset of 0, -1 or -2. */
    uint64_t offset = read_field(search, link_map, PMU_GDB_TLS_OFFSET);
    if (offset && offset <= INT32_MAX)
        return search->origin + search->layout->direction * offset;
    return find_in_dtv(search, read_field(search, link_map, PMU_GDB_TLS_MODULE));
}

uint64_t pmu_gdb_tls_block(struct pmu_debugger *debugger, unsigned thread, uint64_t link_map)
{
    struct search search = {debugger, &layouts[debugger->arch], thread, 0, true};

    pmu_gdb_visit(debugger, thread, find_origin, &search);

    uint64_t block = find_block(&search, link_map);
    return search.failed ? 0 : block;
}
