/*
 * Finds the instructions that a Cortex-A76 lacks. The engine's only CPU with all of Armv8.2 also
 * has much of later versions, so those instructions are made undefined before it sees them.
 */
#include "cpu/risc/decode.h"

static const struct {
    uint32_t mask, value;
} later[] = {
    {0x1e000000, 0x04000000}, /* SVE */
    {0xff000000, 0xd4000000}, /* semihosting, among the exceptions */
    {0xfe000800, 0xd6000800}, /* branches that authenticate */
    {0xff800000, 0xd6800000}, /* DRPS, and ERET with any register */
    {0xffffc000, 0xdac10000}, /* PAC and AUT */
    {0xffe0fc00, 0x9ac03000}, /* PACGA */
    {0x3f200400, 0x38200400}, /* LDRAA, LDRAB */
    {0x3f000000, 0x19000000}, /* LDAPUR, STLUR */
    {0x1fe07c00, 0x1a000400}, /* RMIF */
    {0x1fe03c00, 0x1a000800}, /* SETF8, SETF16 */
    {0xff000000, 0xce000000}, /* SHA-512, SHA-3, SM3, SM4 */
    {0x9f20c400, 0x0e00c400}, /* FCMLA, FCADD */
    {0xbf009400, 0x2f001000}, /* FCMLA by element */
    {0xbf20fc00, 0x0e20ec00}, /* FMLAL, FMLSL */
    {0xbf20fc00, 0x2e20cc00}, /* FMLAL2, FMLSL2 */
    {0xbf00b400, 0x0f000000}, /* FMLAL, FMLSL by element */
    {0xbf00b400, 0x2f008000}, /* FMLAL2, FMLSL2 by element */
    {0x9fbfec00, 0x0e21e800}, /* FRINT32, FRINT64 of a vector */
    {0xff3e7c00, 0x1e284000}, /* the same of a scalar */
    {0xfffffc00, 0x1e7e0000}, /* FJCVTZS */
};

/* The translator aborts on the gaps in two groups of half-precision instructions. */
static bool is_half_precision_gap(uint32_t word)
{
    /* Bit sets of the valid opcodes. With one source, index by scalar and then by bits U and a. */
    static const uint32_t two_sources = 0x75fdc7df;
    static const uint32_t one_source[2][4] = {{0x3f000000, 0x2f00f000, 0x3f000000, 0xae00b000},
                                              {0x3f000000, 0xaf007000, 0x3f000000, 0x2e003000}};
    unsigned variant = pmu_bits(word, 29, 1) << 1 | pmu_bits(word, 23, 1);
    bool scalar = pmu_matches(word, 0xdf7e0c00, 0x5e780800);

    if (pmu_matches(word, 0x9f60c400, 0x0e400400))
        return !pmu_bits(two_sources, variant << 3 | pmu_bits(word, 11, 3), 1);
    return (scalar || pmu_matches(word, 0x9f7e0c00, 0x0e780800)) &&
           !pmu_bits(one_source[scalar][variant], pmu_bits(word, 12, 5), 1);
}

bool pmu_arm64_is_absent(uint32_t word)
{
    for (size_t i = 0; i < PMU_COUNT(later); i++)
        if (pmu_matches(word, later[i].mask, later[i].value))
            return true;
    return is_half_precision_gap(word);
}
