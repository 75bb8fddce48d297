/* sparc64's alternate address spaces (ASIs), and the accesses that are carried out in C. */
#include <endian.h>

#include "cpu/sparc64/internal.h"

enum { LDDA = 0x13, LDQF = 0x22, STQF = 0x26, LDFA = 0x30, LDDFA = 0x33, STDFA = 0x37 };
enum { PREFETCHA = 0x3d, ALTERNATE = 0x10 };
enum { SECONDARY = PMU_SPARC_ASI_SECONDARY, LITTLE = PMU_SPARC_ASI_LITTLE };
enum { VARIANTS = SECONDARY | PMU_SPARC_ASI_NO_FAULT | LITTLE };
enum { PARTIAL = 0xc0, SHORT = 0xd0, COMMIT = 0xe0, BLOCK = 0xf0 };

/* 0, which is LDUW's, for a word that is no load or store. */
static unsigned op3_of(uint32_t word)
{
    return word >> 30 == 3 ? pmu_bits(word, 19, 6) : 0;
}

unsigned pmu_sparc64_space(uint32_t word, unsigned asi)
{
    if (!(op3_of(word) & ALTERNATE) || op3_of(word) == PREFETCHA)
        return PMU_SPARC_ASI_PRIMARY;
    return word & IMMEDIATE ? asi : pmu_bits(word, PMU_SPARC_ASI_LSB, 8);
}

bool pmu_sparc64_is_no_fault(unsigned space)
{
    return (space & ~VARIANTS) == PMU_SPARC_ASI_PRIMARY && space & PMU_SPARC_ASI_NO_FAULT;
}

unsigned pmu_sparc64_plain_space(unsigned space)
{
    switch (space & ~LITTLE) {
    case PMU_SPARC_ASI_NUCLEUS:
    case PMU_SPARC_ASI_AS_USER:
    case PMU_SPARC_ASI_AS_USER | SECONDARY:
    case PMU_SPARC_ASI_PHYSICAL:
    case PMU_SPARC_ASI_PHYSICAL + 1:
        return PMU_SPARC_ASI_PRIMARY | (space & LITTLE);
    case PMU_SPARC_ASI_BLOCK_AS_USER:
    case PMU_SPARC_ASI_BLOCK_AS_USER | SECONDARY:
        return BLOCK | (space & LITTLE);
    default:
        if (pmu_sparc64_is_no_fault(space))
            space &= ~PMU_SPARC_ASI_NO_FAULT;
        return space < PMU_SPARC_ASI_PRIMARY ? space : space & ~SECONDARY;
    }
}

bool pmu_sparc64_loads_pair(uint32_t word, unsigned space)
{
    space &= ~LITTLE;
    return op3_of(word) == LDDA &&
           (space == PMU_SPARC_ASI_NUCLEUS_PAIR || space == PMU_SPARC_ASI_PHYSICAL_PAIR);
}

bool pmu_sparc64_is_partial_store(uint32_t word, unsigned space)
{
    return op3_of(word) == STDFA && (space & 0xf0) == PARTIAL && space % 8 < 6;
}

bool pmu_sparc64_space_suits(uint32_t word, unsigned space, const struct pmu_access *access)
{
    bool is_double = op3_of(word) == LDDFA || op3_of(word) == STDFA;

    if (pmu_sparc64_is_no_fault(space))
        return access->kind == PMU_ACCESS_LOAD;
    space = pmu_sparc64_plain_space(space);
    if (space == COMMIT)
        return op3_of(word) == STDFA;
    return (space & ~VARIANTS) == PMU_SPARC_ASI_PRIMARY ||
           pmu_sparc64_is_partial_store(word, space) || pmu_sparc64_loads_pair(word, space) ||
           (is_double &&
            ((space & ~(SECONDARY | LITTLE)) == BLOCK || (space & ~VARIANTS) == SHORT));
}

bool pmu_sparc64_moves_quad(uint32_t word)
{
    return (op3_of(word) & ~ALTERNATE) == LDQF || (op3_of(word) & ~ALTERNATE) == STQF;
}

static bool is_little(struct pmu_cpu *cpu, uint32_t word)
{
    return pmu_sparc64_space(word, pmu_cpu_get(cpu, PMU_SPARC_ASI)) & LITTLE;
}

/* Bit 0 of the mask is for the register's least significant lane. */
void pmu_sparc64_store_part(struct pmu_cpu *cpu, uint32_t word, uint64_t address, unsigned mask)
{
    unsigned width = 8 << pmu_bits(word, PMU_SPARC_ASI_LSB + 1, 2);
    uint64_t value = *pmu_sparc64_double(cpu->env, word, RD), chosen = 0, image;

    if (address % sizeof image)
        pmu_risc_misaligned(cpu, address, 0);
    for (unsigned lane = 0; lane < 64 / width; lane++)
        chosen |= mask >> lane & 1 ? PMU_MASK(width) << lane * width : 0;
    pmu_memory_translate(cpu, address, PMU_PAGE_WRITE, &(struct pmu_memory_op){0});
    pmu_risc_copy(cpu, address, &image, sizeof image, false);
    image = is_little(cpu, word) ? (image & ~htole64(chosen)) | htole64(value & chosen)
                                 : (image & ~htobe64(chosen)) | htobe64(value & chosen);
    pmu_risc_copy(cpu, address, &image, sizeof image, true);
}

/* The part traps on loads and stores of quads. Linux emulates them if aligned to 4 bytes. */
void pmu_sparc64_move_quad(struct pmu_cpu *cpu, uint32_t word, uint64_t address)
{
    uint64_t *halves = pmu_sparc64_double(cpu->env, word, RD), image[2];
    bool stores = (op3_of(word) & ~ALTERNATE) == STQF, little = is_little(cpu, word);

    if (address % sizeof(uint32_t))
        pmu_risc_misaligned(cpu, address, 0);
    for (unsigned i = 0; i < 2; i++)
        image[i ^ little] = little ? htole64(halves[i]) : htobe64(halves[i]);
    pmu_risc_copy(cpu, address, image, sizeof image, stores);
    if (!stores)
        halves = pmu_sparc64_result(cpu->env, word);
    for (unsigned i = 0; i < 2; i++)
        halves[i] = little ? le64toh(image[i ^ little]) : be64toh(image[i]);
}

void pmu_sparc64_load_pair(struct pmu_cpu *cpu, uint32_t word, uint64_t address)
{
    uint64_t image[2];

    if (address % sizeof image)
        pmu_risc_misaligned(cpu, address, 0);
    pmu_risc_copy(cpu, address, image, sizeof image, false);
    for (unsigned i = 0; i < 2; i++)
        pmu_cpu_set(cpu, pmu_bits(word, RD, 5) + i,
                    is_little(cpu, word) ? le64toh(image[i]) : be64toh(image[i]));
}

void pmu_sparc64_load_nothing(struct pmu_cpu *cpu, uint32_t word)
{
    unsigned rd = pmu_bits(word, RD, 5);

    if (op3_of(word) == LDFA)
        pmu_sparc64_set_single(cpu->env, word, 0);
    else if (op3_of(word) > LDFA)
        memset(pmu_sparc64_result(cpu->env, word), 0,
               (1 + pmu_sparc64_moves_quad(word)) * sizeof(uint64_t));
    else
        pmu_cpu_set(cpu, rd, 0);
    if (op3_of(word) == LDDA)
        pmu_cpu_set(cpu, rd | 1, 0);
}
