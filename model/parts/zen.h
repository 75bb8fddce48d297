/* What the parts from Zen 3 to Zen 5 share. */
#ifndef MODEL_PARTS_ZEN_H
#define MODEL_PARTS_ZEN_H

#include "model/parts/parts.h"
#include "model/x86/amd/amd.h"

/* For the rows of zen_names.c and zen_signals.c that not all of them have. */
enum { ZEN3 = 1 << 0, ZEN4 = 1 << 1, ZEN5 = 1 << 2 };

/* The members of a pmu_x86_part that they have alike. */
#define ZEN_FEATURES                                                                       \
    .last_leaf = 0x10, .leaf_1_ecx = CPUID_COMMON_1_ECX, .leaf_1_edx = CPUID_COMMON_1_EDX, \
    .leaf_7_ebx = CPUID_COMMON_7_EBX | CPUID_CLFLUSHOPT | CPUID_CLWB | CPUID_SHA,          \
    .leaf_7_ecx = CPUID_VAES | CPUID_VPCLMULQDQ | CPUID_RDPID,                             \
    .xsave_forms = CPUID_XSAVEOPT | CPUID_XSAVEC | CPUID_XGETBV1 | CPUID_XSAVES,           \
    .extended_1_ecx = CPUID_COMMON_EXTENDED_ECX | CPUID_CMP_LEGACY | CPUID_SSE4A,          \
    .extended_1_edx = CPUID_COMMON_EXTENDED_EDX | CPUID_MMX_EXTENSIONS,                    \
    .extended_8_ebx =                                                                      \
        CPUID_SAVES_ERROR_POINTERS | CPUID_IBPB | CPUID_IBRS | CPUID_STIBP | CPUID_SSBD

/* The NO bits are true of the model, and keep Linux's mitigations out of the branch records. */
enum {
    ZEN_21_EAX =
        CPUID_LFENCE_SERIALISES | CPUID_NULL_CLEARS_BASE | CPUID_PREFETCH_CONTROL | CPUID_SRSO_NO,
    ZEN_21_ECX = CPUID_TSA_SQ_NO | CPUID_TSA_L1_NO,
};

/* The data fabric's event of one kind at its nth port. */
#define ZEN_PORT(event, n) ((event) + 0x40 * (n))

#endif
