#include "user/abi/abi.h"

#include <endian.h>
#include <string.h>

static const struct pmu_abi *const abis[] = {
    &pmu_abi_x86_64, &pmu_abi_arm64, &pmu_abi_sparc64, &pmu_abi_ppc, NULL,
};

const struct pmu_abi *pmu_abi_for_elf(unsigned machine, unsigned word, bool big_endian)
{
    for (const struct pmu_abi *const *abi = abis; *abi; abi++)
        if ((*abi)->elf_machine == machine && (*abi)->word == word &&
            (*abi)->big_endian == big_endian)
            return *abi;
    return NULL;
}

const struct pmu_abi *pmu_abi_named(const char *name)
{
    for (const struct pmu_abi *const *abi = abis; *abi; abi++)
        if (strcmp((*abi)->name, name) == 0)
            return *abi;
    return NULL;
}

static uint32_t translate(const struct pmu_abi *abi, enum pmu_abi_family family, uint32_t value,
                          bool to_host)
{
    bool bits = family < PMU_ABI_ERRNO;
    uint32_t removed = 0, added = 0;

    for (const struct pmu_abi_constant *row = abi->constants[family];
         row && (row->host || row->guest); row++) {
        uint32_t from = to_host ? row->guest : row->host, to = to_host ? row->host : row->guest;

        if (!bits && value == from)
            return to;
        if (bits && from && (value & from) == from) {
            removed |= from;
            added |= to;
        }
    }
    return (value & ~removed) | added;
}

uint32_t pmu_abi_to_host(const struct pmu_abi *abi, enum pmu_abi_family family, uint32_t guest)
{
    return translate(abi, family, guest, true);
}

uint32_t pmu_abi_to_guest(const struct pmu_abi *abi, enum pmu_abi_family family, uint32_t host)
{
    return translate(abi, family, host, false);
}

uint64_t pmu_abi_load(const struct pmu_abi *abi, const void *bytes, unsigned size)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < size; i++)
        value = value << 8 | ((const uint8_t *)bytes)[abi->big_endian ? i : size - 1 - i];
    return value;
}

void pmu_abi_store(const struct pmu_abi *abi, void *bytes, unsigned size, uint64_t value)
{
    for (unsigned i = 0; i < size; i++, value >>= 8)
        ((uint8_t *)bytes)[abi->big_endian ? size - 1 - i : i] = value;
}

void pmu_abi_swap_words(void *to, const void *from, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;

        memcpy(&word, (const uint8_t *)from + at, sizeof word);
        memcpy((uint8_t *)to + at, &(uint64_t){be64toh(word)}, sizeof word);
    }
}
