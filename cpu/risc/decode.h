/*
 * Decoders for the architectures whose instructions are one 32-bit word. They tell the model what
 * an instruction does, and need not tell valid from invalid: an invalid one never retires.
 *
 * An instruction makes at most one access, however many registers it moves. A base register that it
 * updates is not listed as written, since the new address does not wait for the data.
 */
#ifndef CPU_RISC_DECODE_H
#define CPU_RISC_DECODE_H

#include <string.h>

#include <pmuemu/pipeline.h>

#include "base/bits.h"

enum { PMU_WORD_BYTES = 4 };

void pmu_arm64_decode(uint32_t word, struct pmu_insn *insn);
/* The class of an instruction to which decoding gave none. */
uint8_t pmu_arm64_signal(uint32_t word);
/* Whether a Cortex-A76 lacks an instruction that the engine would run, or abort on. */
bool pmu_arm64_is_absent(uint32_t word);
void pmu_ppc_decode(uint32_t word, struct pmu_insn *insn);
/* `asi` is the value of the ASI register, which decides the size of some accesses. */
void pmu_sparc64_decode(uint32_t word, unsigned asi, struct pmu_insn *insn);

static inline bool pmu_matches(uint32_t word, uint32_t mask, uint32_t value)
{
    return (word & mask) == value;
}

static inline void pmu_insn_list(uint8_t *list, size_t size, unsigned reg)
{
    uint8_t *place = memchr(list, 0, size);

    if (place)
        *place = reg;
}

static inline void pmu_insn_reads(struct pmu_insn *insn, unsigned reg)
{
    pmu_insn_list(insn->reads, sizeof insn->reads, reg);
}

static inline void pmu_insn_writes(struct pmu_insn *insn, unsigned reg)
{
    pmu_insn_list(insn->writes, sizeof insn->writes, reg);
}

/* result = a op b. Any of the three may be 0. */
static inline void pmu_insn_computes(struct pmu_insn *insn, enum pmu_unit unit, unsigned result,
                                     unsigned a, unsigned b)
{
    insn->unit = unit;
    pmu_insn_writes(insn, result);
    pmu_insn_reads(insn, a);
    pmu_insn_reads(insn, b);
    if (unit == PMU_UNIT_DIVIDE)
        insn->signal = PMU_SIG_DIVIDES;
}

static inline void pmu_insn_float(struct pmu_insn *insn, enum pmu_float_op op,
                                  enum pmu_float_shape width)
{
    insn->unit = PMU_UNIT_FLOAT_ADD + op;
    insn->signal = PMU_SIG_FLOAT_OF(op, width);
}

/* Moves `data` to or from memory. */
static inline void pmu_insn_transfers(struct pmu_insn *insn, struct pmu_access access,
                                      unsigned data)
{
    insn->unit = PMU_UNIT_MOVE;
    insn->accesses[0] = access;
    insn->access_count = 1;
    if (access.kind == PMU_ACCESS_STORE || access.kind == PMU_ACCESS_MODIFY)
        pmu_insn_reads(insn, data);
    if (access.kind == PMU_ACCESS_LOAD || access.kind == PMU_ACCESS_MODIFY)
        pmu_insn_writes(insn, data);
    if (access.kind == PMU_ACCESS_MODIFY) {
        insn->unit = PMU_UNIT_LOCKED;
        insn->flags |= PMU_INSN_LOCKED;
    }
    if (access.kind == PMU_ACCESS_PREFETCH)
        insn->signal = PMU_SIG_PREFETCH_TEMPORAL;
}

static inline void pmu_insn_serializes(struct pmu_insn *insn, enum pmu_unit unit)
{
    insn->unit = unit;
    insn->flags |= PMU_INSN_FENCE;
}

#endif
