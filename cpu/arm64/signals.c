/* Sorts arm64 instructions into the classes that exact events count. */
#include "cpu/risc/decode.h"

/* The first row that matches holds. Moves to and from vector registers are in no class. */
static const struct {
    uint32_t mask, value;
    uint8_t signal;
} rows[] = {
    {0xffffffff, 0xd69f03e0, PMU_SIG_EXCEPTION_RETURNS},
    {0xffe0001f, 0xd4000002, PMU_SIG_HVC},
    {0xffe0001f, 0xd4000003, PMU_SIG_SMC},
    {0xfffff0ff, 0xd503309f, PMU_SIG_DSB},
    {0xfffff0ff, 0xd50330bf, PMU_SIG_DMB},
    {0xfffff0ff, 0xd50330df, PMU_SIG_ISB},
    {0xffffffe0, 0xd518d020, PMU_SIG_CONTEXT_ID_WRITES},
    {0xffffffc0, 0xd5182000, PMU_SIG_TABLE_BASE_WRITES},

    {0xbfa00000, 0x08200000, PMU_SIG_NONE}, /* CASP */
    {0x3fc08000, 0x08400000, PMU_SIG_EXCLUSIVE_LOADS},
    {0x3fc08000, 0x08408000, PMU_SIG_EXCLUSIVE_ACQUIRES},
    {0x3fc08000, 0x08008000, PMU_SIG_RELEASES}, /* STLXR */
    {0x3fe00000, 0x08c00000, PMU_SIG_ACQUIRES},
    {0x3fe00000, 0x08800000, PMU_SIG_RELEASES},
    {0x3ffffc00, 0x38bfc000, PMU_SIG_ACQUIRES}, /* LDAPR */

    {0xffff0c00, 0x4e280800, PMU_SIG_CRYPTO}, /* AES */
    {0xffff0c00, 0x5e280800, PMU_SIG_CRYPTO}, /* SHA, with two registers */
    {0xffe08c00, 0x5e000000, PMU_SIG_CRYPTO}, /* and with three */

    {0x7f26fc00, 0x1e260000, PMU_SIG_NONE}, /* FMOV with an integer register */
    {0xff3ffc00, 0x1e204000, PMU_SIG_NONE}, /* FMOV */
    {0xff201c00, 0x1e201000, PMU_SIG_NONE}, /* FMOV of an immediate */
    {0x5e000000, 0x1e000000, PMU_SIG_SCALAR_FLOAT_OTHER},
    {0x8fe08400, 0x0e000400, PMU_SIG_NONE}, /* DUP, INS, UMOV, SMOV */
    {0x0e000000, 0x0e000000, PMU_SIG_VECTOR_OTHER},
};

uint8_t pmu_arm64_signal(uint32_t word)
{
    for (size_t i = 0; i < PMU_COUNT(rows); i++)
        if (pmu_matches(word, rows[i].mask, rows[i].value))
            return rows[i].signal;
    return PMU_SIG_NONE;
}
