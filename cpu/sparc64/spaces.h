/* Alternate address spaces, and the accesses that are carried out in C. */
#ifndef CPU_SPARC64_SPACES_H
#define CPU_SPARC64_SPACES_H

#include "cpu/sparc64/float.h"

enum {
    PMU_SPARC_ASI_PRIMARY = 0x80, /* those below are privileged */
    PMU_SPARC_ASI_NO_FAULT = 2,   /* a bit, in the primary space and its variants */
    PMU_SPARC_ASI_LSB = 5,
    PMU_SPARC_IMMEDIATE = 1 << 13, /* in a word; the space is then that of the ASI register */
};

/* The space of a word's access, given the ASI register. */
unsigned pmu_sparc64_space(uint32_t word, unsigned asi);
bool pmu_sparc64_is_no_fault(unsigned space);
/* Whether the part has this access in this space. */
bool pmu_sparc64_space_suits(uint32_t word, unsigned space, const struct pmu_access *access);
bool pmu_sparc64_is_partial_store(uint32_t word, unsigned space);
bool pmu_sparc64_moves_quad(uint32_t word);

void pmu_sparc64_store_part(struct pmu_cpu *cpu, uint32_t word, uint64_t address, unsigned mask);
void pmu_sparc64_move_quad(struct pmu_cpu *cpu, uint32_t word, uint64_t address);
/* What a no-fault load does where there is no page. */
void pmu_sparc64_load_nothing(struct pmu_cpu *cpu, uint32_t word);

#endif
