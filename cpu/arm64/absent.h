#ifndef CPU_ARM64_ABSENT_H
#define CPU_ARM64_ABSENT_H

#include <stdbool.h>
#include <stdint.h>

/* Whether a Cortex-A76 lacks an instruction that the engine would run, or abort on. */
bool pmu_arm64_is_absent(uint32_t word);

#endif
