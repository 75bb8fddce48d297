/*
 * The feature bits of CPUID that a part's data may set (Intel SDM 2A, CPUID; AMD APM 3, appendix
 * E). Those that announce a PMU feature are not here: each implementation sets them from the data.
 */
#ifndef MODEL_X86_FEATURES_H
#define MODEL_X86_FEATURES_H

/* Leaf 1, ECX. */
enum {
    CPUID_SSE3 = 1 << 0,
    CPUID_PCLMULQDQ = 1 << 1,
    CPUID_SSSE3 = 1 << 9,
    CPUID_FMA = 1 << 12,
    CPUID_CMPXCHG16B = 1 << 13,
    CPUID_SSE4_1 = 1 << 19,
    CPUID_SSE4_2 = 1 << 20,
    CPUID_X2APIC = 1 << 21,
    CPUID_MOVBE = 1 << 22,
    CPUID_POPCNT = 1 << 23,
    CPUID_TSC_DEADLINE = 1 << 24,
    CPUID_AES = 1 << 25,
    CPUID_XSAVE = 1 << 26,
    CPUID_AVX = 1 << 28,
    CPUID_F16C = 1 << 29,
    CPUID_RDRAND = 1 << 30,
};

/* Leaf 1, EDX. */
enum {
    CPUID_FPU = 1 << 0,
    CPUID_DE = 1 << 2,
    CPUID_PSE = 1 << 3,
    CPUID_TSC = 1 << 4,
    CPUID_MSR = 1 << 5,
    CPUID_PAE = 1 << 6,
    CPUID_MCE = 1 << 7,
    CPUID_CMPXCHG8B = 1 << 8,
    CPUID_APIC = 1 << 9,
    CPUID_SYSENTER = 1 << 11,
    CPUID_MTRR = 1 << 12,
    CPUID_PGE = 1 << 13,
    CPUID_MCA = 1 << 14,
    CPUID_CMOV = 1 << 15,
    CPUID_PAT = 1 << 16,
    CPUID_PSE36 = 1 << 17,
    CPUID_CLFLUSH = 1 << 19,
    CPUID_MMX = 1 << 23,
    CPUID_FXSR = 1 << 24,
    CPUID_SSE = 1 << 25,
    CPUID_SSE2 = 1 << 26,
    CPUID_SELF_SNOOP = 1 << 27,
    CPUID_HTT = 1 << 28,
};

/* Leaf 7, EBX. */
enum {
    CPUID_FSGSBASE = 1 << 0,
    CPUID_TSC_ADJUST = 1 << 1,
    CPUID_BMI1 = 1 << 3,
    CPUID_AVX2 = 1 << 5,
    CPUID_SMEP = 1 << 7,
    CPUID_BMI2 = 1 << 8,
    CPUID_ERMS = 1 << 9,
    CPUID_RDSEED = 1 << 18,
    CPUID_ADX = 1 << 19,
    CPUID_SMAP = 1 << 20,
    CPUID_CLFLUSHOPT = 1 << 23,
    CPUID_CLWB = 1 << 24,
    CPUID_SHA = 1 << 29,
};

/* Leaf 7, ECX. */
enum { CPUID_VAES = 1 << 9, CPUID_VPCLMULQDQ = 1 << 10, CPUID_RDPID = 1 << 22 };

/* Leaf 7, EDX: Intel's bits for SPEC_CTRL and PRED_CMD. */
enum { CPUID_IBRS_AND_IBPB = 1 << 26, CPUID_SPECULATION_CONTROLS = CPUID_IBRS_AND_IBPB | 1 << 27 };

/* Leaf 0xd, subleaf 1, EAX. */
enum {
    CPUID_XSAVEOPT = 1 << 0,
    CPUID_XSAVEC = 1 << 1,
    CPUID_XGETBV1 = 1 << 2,
    CPUID_XSAVES = 1 << 3,
};

/* Leaf 0x80000001, ECX. */
enum {
    CPUID_LAHF = 1 << 0,
    CPUID_CMP_LEGACY = 1 << 1,
    CPUID_LZCNT = 1 << 5,
    CPUID_SSE4A = 1 << 6,
    CPUID_PREFETCHW = 1 << 8,
};

/* Leaf 0x80000001, EDX. */
enum {
    CPUID_SYSCALL = 1 << 11,
    CPUID_NX = 1 << 20,
    CPUID_MMX_EXTENSIONS = 1 << 22,
    CPUID_1G_PAGES = 1 << 26,
    CPUID_RDTSCP = 1 << 27,
    CPUID_LONG_MODE = 1 << 29,
};

/* Leaf 0x80000008, EBX. */
enum {
    CPUID_SAVES_ERROR_POINTERS = 1 << 2,
    CPUID_IBPB = 1 << 12,
    CPUID_IBRS = 1 << 14,
    CPUID_STIBP = 1 << 15,
    CPUID_SSBD = 1 << 24,
};

/* Leaf 0x80000021: EAX, then ECX. The NO bits say that a kind of speculation leaks nothing. */
enum { CPUID_LFENCE_SERIALISES = 1 << 2, CPUID_NULL_CLEARS_BASE = 1 << 6, CPUID_SRSO_NO = 1 << 29 };
enum { CPUID_PREFETCH_CONTROL = 1 << 13, CPUID_USER_CPUID_FAULTS = 1 << 17 };
enum { CPUID_TSA_SQ_NO = 1 << 1, CPUID_TSA_L1_NO = 1 << 2 };

/* What every part from Broadwell and Zen on has, and the engine can run. */
enum {
    CPUID_COMMON_1_ECX = CPUID_SSE3 | CPUID_PCLMULQDQ | CPUID_SSSE3 | CPUID_FMA | CPUID_CMPXCHG16B |
                         CPUID_SSE4_1 | CPUID_SSE4_2 | CPUID_X2APIC | CPUID_MOVBE | CPUID_POPCNT |
                         CPUID_AES | CPUID_XSAVE | CPUID_AVX | CPUID_F16C | CPUID_RDRAND,
    CPUID_COMMON_1_EDX = CPUID_FPU | CPUID_DE | CPUID_PSE | CPUID_TSC | CPUID_MSR | CPUID_PAE |
                         CPUID_MCE | CPUID_CMPXCHG8B | CPUID_APIC | CPUID_SYSENTER | CPUID_MTRR |
                         CPUID_PGE | CPUID_MCA | CPUID_CMOV | CPUID_PAT | CPUID_PSE36 |
                         CPUID_CLFLUSH | CPUID_MMX | CPUID_FXSR | CPUID_SSE | CPUID_SSE2,
    CPUID_COMMON_7_EBX = CPUID_FSGSBASE | CPUID_BMI1 | CPUID_AVX2 | CPUID_SMEP | CPUID_BMI2 |
                         CPUID_ERMS | CPUID_RDSEED | CPUID_ADX | CPUID_SMAP,
    CPUID_COMMON_EXTENDED_ECX = CPUID_LAHF | CPUID_LZCNT | CPUID_PREFETCHW,
    CPUID_COMMON_EXTENDED_EDX =
        CPUID_SYSCALL | CPUID_NX | CPUID_1G_PAGES | CPUID_RDTSCP | CPUID_LONG_MODE,
};

#endif
