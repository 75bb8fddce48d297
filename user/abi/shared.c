#include "user/abi/shared.h"

#include <endian.h>
#include <string.h>
#include <sys/mman.h>

#include <pmuemu/registers.h>

#include "cpu/risc/exceptions.h"

void pmu_abi_read_arguments(struct pmu_cpu *cpu, unsigned first, uint64_t arg[PMU_ABI_ARGUMENTS])
{
    for (unsigned i = 0; i < PMU_ABI_ARGUMENTS; i++)
        arg[i] = pmu_cpu_get(cpu, first + i);
}

uint64_t pmu_abi_signal_return(struct pmu_os *os, const uint32_t code[2])
{
    uint64_t va = os->abi->mmap_top, size = os->space->page_size;
    uint64_t words[2];
    uint32_t flags = pmu_abi_to_guest(os->abi, PMU_ABI_MAP_FLAGS,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE);

    if (!pmu_os_get_numbers(os, va, sizeof *code, words, 2))
        return words[0] == code[0] && words[1] == code[1] ? va : 0;
    if (pmu_os_invoke(os, "mmap", PMU_OS_ARGS(va, size, PROT_READ | PROT_WRITE, flags)) < 0 ||
        pmu_os_put_numbers(os, va, sizeof *code, (uint64_t[]){code[0], code[1]}, 2) ||
        pmu_os_invoke(os, "mprotect", PMU_OS_ARGS(va, size, PROT_READ | PROT_EXEC)))
        return 0;
    return va;
}

void pmu_abi_program(struct pmu_core *core, const struct pmu_abi_setting *settings)
{
    struct pmu_register reg;

    for (; settings->name; settings++)
        if (!pmu_register_find(pmu_core_profile(core), settings->name, &reg, NULL))
            pmu_core_wrmsr(core, reg.address, settings->value);
}

void pmu_abi_swap_words(void *to, const void *from, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;

        memcpy(&word, (const uint8_t *)from + at, sizeof word);
        memcpy((uint8_t *)to + at, &(uint64_t){be64toh(word)}, sizeof word);
    }
}

int64_t pmu_abi_llseek(struct pmu_os *os, const uint64_t *arg)
{
    int64_t result = pmu_os_invoke(os, "lseek", PMU_OS_ARGS(arg[0], arg[1] << 32 | arg[2], arg[4]));

    return result < 0 ? result
                      : pmu_os_put_numbers(os, arg[3], sizeof result, &(uint64_t){result}, 1);
}

void pmu_abi_name_float_trap(struct pmu_cpu *cpu, const struct pmu_exit *exit,
                             struct pmu_os_pending *signal)
{
    (void)cpu;
    if (exit->fault != PMU_FAULT_ARITHMETIC || !exit->error_code)
        return;
    signal->code = exit->error_code & PMU_IEEE_INVALID     ? FPE_FLTINV
                   : exit->error_code & PMU_IEEE_OVERFLOW  ? FPE_FLTOVF
                   : exit->error_code & PMU_IEEE_UNDERFLOW ? FPE_FLTUND
                   : exit->error_code & PMU_IEEE_DIVISION  ? FPE_FLTDIV
                                                           : FPE_FLTRES;
}
