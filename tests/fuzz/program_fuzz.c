/* Loads an ELF file or a script as a Linux program, reads its symbols, and does not run it. */
#include <pmuemu/process.h>

#include "machine/symbols.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct pmu_process_config config = PMU_PROCESS_CONFIG_INIT;
    struct pmu_symbols *symbols = pmu_symbols_new();
    struct pmu_process *process;
    struct pmu_error error;
    char name[256];

    config.arguments = (const char *[]){fuzz_file(bytes, size), NULL};
    config.memory_limit = 64 << 20;
    if (!pmu_process_new(&config, &process, &error)) {
        pmu_process_start(process, &error);
        pmu_process_free(process);
    }
    pmu_symbols_add_image(symbols, "input", bytes, size, &(struct pmu_placement){0}, &error);
    pmu_symbols_describe(symbols, 0x401000, name, sizeof name);
    pmu_symbols_free(symbols);
    return 0;
}
