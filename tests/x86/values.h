/* Random values for the sweep's operands, biased towards the edge cases that expose bugs. */
#ifndef TESTS_X86_VALUES_H
#define TESTS_X86_VALUES_H

#include <Zydis/Zydis.h>

#include "tests/x86/state.h"

static inline uint64_t below(uint64_t *seed, uint64_t limit)
{
    return (unsigned __int128)pmu_random(seed) * limit >> 64;
}

static inline bool one_in(uint64_t *seed, uint64_t n)
{
    return !below(seed, n);
}

void random_bytes(uint64_t *seed, void *bytes, size_t size);
uint64_t random_integer(uint64_t *seed, unsigned width);
/* Fills an operand with elements of its type. */
void random_operand(uint64_t *seed, const ZydisDecodedOperand *operand, uint8_t *bytes,
                    size_t size);
/* The modes, flags and registers of x87 and SSE. An exception is pending only if it `may_pend`. */
void random_fpu(uint64_t *seed, bool may_pend, struct pmu_x86_xsave *fpu);

#endif
