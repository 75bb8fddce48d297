/* Instructions must compute what the host CPU computes, even when their memory first faults. */
#include <Zydis/Zydis.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/bits.h"
#include "tests/cpu/rig.h"

enum { TRIALS = 4000, PAGE = 0x1000, ARITHMETIC_FLAGS = 0x8d5, MXCSR_AT = 24, XMM_AT = 160 };
enum { MXCSR_MASKS = 0x1f80, MXCSR_MODES = 0xe040 };

/* The registers that an instruction may use. RDI points at its memory, and RSP at the stack. */
struct state {
    uint8_t fpu[512];
    uint64_t regs[4], flags; /* RAX, RCX, RDX and RBX */
};

struct trial {
    uint8_t code[2 * ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t length;
    unsigned defined_flags;
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static void run_on_host(const struct trial *trial, struct state *state, uint8_t *page, void *memory)
{
    _Alignas(16) uint8_t saved[512], fpu[512];

    memcpy(page, trial->code, trial->length);
    page[trial->length] = 0xc3;
    memcpy(fpu, state->fpu, sizeof fpu);
    __asm__ volatile("fxsave (%[saved]); fxrstor (%[fpu]); lea -128(%%rsp), %%rsp;"
                     "push %[flags]; popf; call *%[code]; pushf; pop %[flags];"
                     "lea 128(%%rsp), %%rsp; fxsave (%[fpu]); fxrstor (%[saved])"
                     : "+a"(state->regs[0]), "+c"(state->regs[1]), "+d"(state->regs[2]),
                       "+b"(state->regs[3]), [flags] "+r"(state->flags)
                     : "D"(memory), [code] "r"(page), [saved] "r"(saved), [fpu] "r"(fpu)
                     : "memory", "cc");
    memcpy(state->fpu, fpu, sizeof fpu);
}

static void run_on_rig(const struct trial *trial, struct state *state, struct rig *rig)
{
    rig_restart(rig);
    for (size_t i = 0; i < trial->length; i++)
        rig_emit_value(rig, trial->code[i], 1);
    rig_emit(rig, "f4");
    for (unsigned reg = 0; reg < PMU_COUNT(state->regs); reg++)
        pmu_cpu_set(rig->cpu, reg, state->regs[reg]);
    pmu_cpu_set(rig->cpu, PMU_X86_RDI, RIG_DATA);
    pmu_cpu_set(rig->cpu, PMU_REG_FLAGS, state->flags);
    pmu_x86_set_fpu(rig->cpu, state->fpu);

    struct pmu_exit exit = rig_run(rig, UINT64_MAX);
    if (exit.reason != PMU_EXIT_HALTED)
        ck_abort_msg("%s raised exception %u", ZydisMnemonicGetString(trial->insn.mnemonic),
                     exit.vector);
    for (unsigned reg = 0; reg < PMU_COUNT(state->regs); reg++)
        state->regs[reg] = pmu_cpu_get(rig->cpu, reg);
    state->flags = pmu_cpu_get(rig->cpu, PMU_REG_FLAGS);
    pmu_x86_get_fpu(rig->cpu, state->fpu);
}

static bool operand_is_ours(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return operand->mem.base == ZYDIS_REGISTER_RDI && !operand->mem.index &&
               !operand->mem.disp.value && operand->mem.segment == ZYDIS_REGISTER_DS;
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return true;

    ZydisRegister reg = operand->reg.value;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_RBX) ||
           ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_XMM || reg == ZYDIS_REGISTER_RFLAGS;
}

/* Leaves out what may fault, what the manuals leave open, and what docs/limits.md lists. */
static bool has_one_right_answer(const struct trial *trial)
{
#define M(name) case ZYDIS_MNEMONIC_##name:
    const ZydisDecodedInstruction *insn = &trial->insn;
    bool memory = insn->attributes & ZYDIS_ATTRIB_HAS_MODRM && insn->raw.modrm.mod != 3;

    switch (insn->mnemonic) {
        /* clang-format off */
    M(DIV) M(IDIV) M(STD) M(RCPPS) M(RCPSS) M(RSQRTPS) M(RSQRTSS) M(DPPS) M(DPPD) M(LDMXCSR)
    M(STMXCSR) M(FXSAVE) M(FXSAVE64) M(FXRSTOR) M(FXRSTOR64) M(EMMS)
        return false;
    M(BT) M(BTS) M(BTR) M(BTC)
        return !memory || insn->raw.imm[0].size;
    M(CMPPS) M(CMPPD) M(CMPSS) M(CMPSD)
        return insn->raw.imm[0].value.u < 8;
    M(SAHF) M(LAHF)
        return !(insn->attributes & ZYDIS_ATTRIB_HAS_REX);
    M(TEST)
        return insn->opcode >> 1 != 0xf6 >> 1 || insn->raw.modrm.reg == 0;
    M(SHLD) M(SHRD) M(BSWAP)
        return insn->operand_width > 16;
    M(BSF) M(BSR) M(CMPXCHG)
        return insn->operand_width != 32;
        /* clang-format on */
    default:
        return true;
    }
#undef M
}

static bool is_wanted(const struct trial *trial)
{
#define C(name) [ZYDIS_CATEGORY_##name] = true
    static const bool categories[ZYDIS_CATEGORY_MAX_VALUE + 1] = {
        C(BINARY), C(LOGICAL),   C(SHIFT),  C(ROTATE),    C(BITBYTE),   C(SETCC),      C(CMOV),
        C(SSE),    C(SEMAPHORE), C(FLAGOP), C(DATAXFER),  C(CONVERT),   C(LOGICAL_FP), C(STTNI),
        C(BMI1),   C(BMI2),      C(AES),    C(PCLMULQDQ), C(ADOX_ADCX), C(LZCNT),
    };
#undef C
    const ZydisDecodedInstruction *insn = &trial->insn;
    ZydisISAExt extension = insn->meta.isa_ext;
    bool bmi = extension == ZYDIS_ISA_EXT_BMI1 || extension == ZYDIS_ISA_EXT_BMI2;

    for (unsigned i = 0; i < insn->operand_count; i++)
        if (!operand_is_ours(&trial->operands[i]))
            return false;
    return categories[insn->meta.category] && has_one_right_answer(trial) &&
           (bmi || insn->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY) &&
           extension != ZYDIS_ISA_EXT_SSE4A && insn->mnemonic != ZYDIS_MNEMONIC_CLI &&
           insn->mnemonic != ZYDIS_MNEMONIC_STI;
}

static size_t random_opcode(uint8_t *bytes, uint64_t *seed)
{
    static const uint8_t prefixes[] = {0, 0, 0x66, 0x66, 0xf2, 0xf3};
    uint8_t prefix = prefixes[test_random(seed) % sizeof prefixes], *next = bytes;
    uint64_t bits = test_random(seed), map = test_random(seed) % 7;

    if (map == 6) {
        *next++ = 0xc4; /* VEX, with a second source among the first four registers */
        *next++ = 0xe2 + (bits & 1);
        *next++ = (bits >> 8 & 0x9b) | 0x60;
        *next++ = 0xf0 | (bits >> 16 & 7);
        return next - bytes;
    }
    if (prefix && (map >= 2 || prefix == 0x66))
        *next++ = prefix;
    if (bits >> 24 & 1)
        *next++ = 0x48;
    if (map >= 2)
        *next++ = 0x0f;
    if (map >= 4)
        *next++ = map == 4 ? 0x38 : 0x3a;
    *next++ = bits >> 32;
    return next - bytes;
}

/* A comparison, so that the flags are in the engine's lazy form, and then the instruction. */
static void choose(struct trial *trial, uint64_t *seed)
{
    static const uint8_t leads[][3] = {{0x48, 0x39, 0xc8}, {0x66, 0x01, 0xd3}, {0x0f, 0x1f, 0x00}};
    uint8_t *bytes = trial->code + sizeof *leads;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    memcpy(trial->code, leads[test_random(seed) % PMU_COUNT(leads)], sizeof *leads);
    do {
        size_t length = random_opcode(bytes, seed);
        uint64_t bits = test_random(seed), immediate = test_random(seed);

        bytes[length] = (bits & 0x38) | (bits >> 8 & 1 ? 0xc0 | (bits & 3) : PMU_X86_RDI);
        memcpy(bytes + length + 1, &immediate, sizeof immediate);
    } while (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, ZYDIS_MAX_INSTRUCTION_LENGTH,
                                                  &trial->insn, trial->operands)) ||
             !is_wanted(trial));
    trial->length = sizeof *leads + trial->insn.length;
    trial->defined_flags = ARITHMETIC_FLAGS & ~trial->insn.cpu_flags->undefined;
    /* CF is left open when a narrow operand is shifted by more than its width. */
    if (trial->insn.meta.category == ZYDIS_CATEGORY_SHIFT && trial->insn.operand_width < 32)
        trial->defined_flags &= ~1U;
}

/* Full of edge cases, as integers, floats or doubles: zeros, denormals and NaNs. */
static uint64_t random_word(uint64_t *seed)
{
    static const uint64_t masks[] = {0,          0xff,       0x0303030303030303,
                                     UINT32_MAX, UINT64_MAX, UINT64_MAX};

    uint64_t exponents = test_random(seed) % 8 ? 0 : 0x7ff000007f800000;

    return (test_random(seed) & masks[test_random(seed) % PMU_COUNT(masks)]) | exponents;
}

static void randomize(void *bytes, size_t size, uint64_t *seed)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        memcpy((uint8_t *)bytes + at, &(uint64_t){random_word(seed)}, sizeof(uint64_t));
}

static void compare(const struct trial *trial, const struct state *ours, const struct state *host,
                    bool same_memory)
{
    const char *wrong = memcmp(ours->regs, host->regs, sizeof host->regs)    ? "registers"
                        : (ours->flags ^ host->flags) & trial->defined_flags ? "flags"
                        : memcmp(ours->fpu + XMM_AT, host->fpu + XMM_AT, (size_t)8 * 16)
                            ? "XMM registers"
                        : !same_memory ? "memory"
                                       : NULL;
    char hex[3 * sizeof trial->code + 1] = "";

    if (!wrong)
        return;
    for (size_t i = 0; i < trial->length; i++)
        sprintf(hex + 3 * i, " %02x", trial->code[i]);
    ck_abort_msg("%s leaves other %s than on the host:%s",
                 ZydisMnemonicGetString(trial->insn.mnemonic), wrong, hex);
}

START_TEST(results_and_flags_match_the_host)
{
    struct rig *rig = rig_new("zen4", 0);
    uint8_t *page =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t seed = _i;
    struct state start;

    ck_assert_ptr_ne(page, MAP_FAILED);
    pmu_x86_get_fpu(rig->cpu, start.fpu);
    for (int i = 0; i < TRIALS; i++) {
        _Alignas(16) uint8_t memory[16];
        struct trial trial;

        choose(&trial, &seed);
        randomize(start.regs, sizeof start.regs, &seed);
        randomize(start.fpu + XMM_AT, (size_t)8 * 16, &seed);
        randomize(memory, sizeof memory, &seed);
        uint32_t mxcsr = MXCSR_MASKS | (i % 4 ? 0 : test_random(&seed) & MXCSR_MODES);
        memcpy(start.fpu + MXCSR_AT, &mxcsr, sizeof mxcsr);
        start.regs[0] ^= -(test_random(&seed) & 1);
        start.flags = test_random(&seed) & ARITHMETIC_FLAGS;
        memcpy(rig->memory + RIG_DATA, memory, sizeof memory);

        struct state host = start, ours = start;
        run_on_host(&trial, &host, page, memory);
        run_on_rig(&trial, &ours, rig);
        compare(&trial, &ours, &host, !memcmp(rig->memory + RIG_DATA, memory, sizeof memory));
    }
    ck_assert_uint_gt(rig->faults, TRIALS / 4);
    munmap(page, PAGE);
    rig_free(rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, results_and_flags_match_the_host, 0, 10);
}
