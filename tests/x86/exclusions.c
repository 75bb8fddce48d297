#include "tests/x86/exclusions.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct instruction *insn_of(const struct outcome *outcome)
{
    return &outcome->trial->insn;
}

static bool has_prefix(const struct outcome *outcome, uint8_t prefix)
{
    return memchr(insn_of(outcome)->bytes, prefix, insn_of(outcome)->info.raw.prefix_count);
}

static bool is_bad(const struct access *access, uint64_t byte)
{
    uint64_t offset = data_offset(access->address + byte);

    return offset >= DATA_SIZE || (offset / PAGE == READ_ONLY_AT / PAGE &&
                                   access->operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
}

static bool may_fault(const struct outcome *outcome)
{
    const struct trial *trial = outcome->trial;

    for (const struct access *a = trial->accesses; a < trial->accesses + trial->access_count; a++)
        if (is_bad(a, 0) || is_bad(a, a->size - 1))
            return true;
    return false;
}

static bool is_partly_bad(const struct outcome *outcome)
{
    const struct access *access = &outcome->trial->accesses[0];

    return is_bad(access, 0) != is_bad(access, access->size - 1);
}

static bool is_system(const struct outcome *outcome)
{
    const ZydisDecodedInstruction *info = &insn_of(outcome)->info;

    return (info->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED && info->mnemonic != M(HLT)) ||
           info->meta.category == ZYDIS_CATEGORY_IO ||
           info->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

static bool loads_segment(const struct outcome *outcome)
{
    const struct instruction *insn = insn_of(outcome);
    const ZydisDecodedOperand *first = &insn->operands[0];

    return insn->info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           (insn->info.operand_count && first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            ZydisRegisterGetClass(first->reg.value) == ZYDIS_REGCLASS_SEGMENT &&
            first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
}

static bool is_short_branch(const struct outcome *outcome)
{
    return insn_of(outcome)->info.meta.branch_type && has_prefix(outcome, 0x66);
}

static bool has_no_memory(const struct outcome *outcome)
{
    return insn_of(outcome)->info.opcode == 0x0d && !outcome->trial->form->memory;
}

static bool needs_57_bits(const struct outcome *outcome)
{
    uint64_t base = register_value(&outcome->trial->start, insn_of(outcome)->operands[0].reg.value);

    return base != pmu_sign_extend(base, 48) && base == pmu_sign_extend(base, 57);
}

static bool splits_lock(const struct outcome *outcome)
{
    const struct access *access = &outcome->trial->accesses[0];

    return outcome->trial->access_count && access->address % 64 + access->size > 64;
}

static bool checks_alignment(const struct outcome *outcome)
{
    return outcome->trial->start.flags & AC && outcome->trial->access_count;
}

static bool checks_wide_operand(const struct outcome *outcome)
{
    const struct access *access = &outcome->trial->accesses[0];

    return checks_alignment(outcome) &&
           (outcome->trial->form->gathers || (access->size > X87_BYTES && access->address % 32));
}

static bool is_pending(const struct outcome *outcome)
{
    return outcome->trial->start.fpu.status & X87_PENDING;
}

static bool has_rival_faults(const struct outcome *outcome)
{
    const struct instruction *insn = insn_of(outcome);
    bool checked = outcome->trial->start.flags & AC;
    bool waits = insn->info.meta.isa_ext == ZYDIS_ISA_EXT_X87 ||
                 insn->info.meta.isa_ext == ZYDIS_ISA_EXT_SSE3 ||
                 instruction_uses(insn, ZYDIS_REGCLASS_MMX);

    return (waits && is_pending(outcome)) + checked + may_fault(outcome) > 1;
}

static bool store_has_rival_faults(const struct outcome *outcome)
{
    enum { MXCSR_MASKS_SHIFT = 7 };
    const struct pmu_x86_xsave *fpu = &outcome->trial->start.fpu;
    unsigned masks = outcome->trial->form->vex ? fpu->mxcsr >> MXCSR_MASKS_SHIFT : fpu->control;

    return ~masks & X87_EXCEPTIONS && (may_fault(outcome) || checks_alignment(outcome));
}

static bool is_unusual_fence(const struct outcome *outcome)
{
    return insn_of(outcome)->info.raw.modrm.rm && !host_is_intel();
}

static bool repeats_on_amd(const struct outcome *outcome)
{
    return (has_prefix(outcome, 0xf2) || has_prefix(outcome, 0xf3)) && !host_is_intel();
}

static bool names_r8_on_amd(const struct outcome *outcome)
{
    return insn_of(outcome)->info.raw.rex.B && !host_is_intel();
}

static bool misaligns_sha_on_intel(const struct outcome *outcome)
{
    return insn_of(outcome)->info.meta.isa_ext == ZYDIS_ISA_EXT_SHA &&
           outcome->trial->access_count && outcome->trial->accesses[0].address % 16 &&
           host_is_intel();
}

static bool is_long_ud_on_amd(const struct outcome *outcome)
{
    ZydisMnemonic mnemonic = outcome->trial->form->mnemonic;

    return (mnemonic == M(UD0) || mnemonic == M(UD1)) && insn_of(outcome)->too_long &&
           outcome->host->vector == UNDEFINED && !host_is_intel();
}

static bool converts_memory(const struct outcome *outcome)
{
    return outcome->trial->form->memory;
}

static bool converts_memory_while_pending(const struct outcome *outcome)
{
    return converts_memory(outcome) && is_pending(outcome);
}

static bool is_16_bits(const struct outcome *outcome)
{
    return insn_of(outcome)->info.operand_width == 16;
}

static bool reads_16_or_32_bits(const struct outcome *outcome)
{
    return is_16_bits(outcome) && outcome->trial->placement != ALIGNED;
}

static bool overflows_stack(const struct outcome *outcome)
{
    const struct trial *trial = outcome->trial;
    const ZydisDecodedOperand *operands = trial->insn.operands;
    const struct access *push = &trial->accesses[0];
    uint64_t frame = push->size * (operands[1].imm.value.u % 32) + operands[0].imm.value.u;

    return !may_fault(outcome) && (is_bad(push, -frame) || trial->start.flags & AC);
}

static bool overlaps_by_alias(const struct outcome *outcome)
{
    const struct trial *trial = outcome->trial;
    uint64_t to = trial->accesses[0].address, from = trial->accesses[1].address;
    uint64_t count = trial->start.regs[PMU_X86_RCX] & PMU_MASK(trial->insn.info.address_width);
    uint64_t span = pmu_min(count, DATA_SIZE) * trial->accesses[0].size;

    return instruction_repeats(&trial->insn) && (to ^ from) >> 32 &&
           data_offset(to) - data_offset(from) + span < 2 * span;
}

static bool sets_bit_17(const struct outcome *outcome)
{
    uint32_t value;

    memory_read(&outcome->trial->start, outcome->trial->accesses[0].address, &value, sizeof value);
    return value >> 16 == 2;
}

/* Of ST(0). Arithmetic turns a pseudo-denormal into the normal number that it stands for. */
static long double magnitude(const struct outcome *outcome)
{
    long double x = 0;

    memcpy(&x, outcome->trial->start.fpu.stack[0], X87_BYTES);
    return fabsl(x + 0);
}

static bool is_out_of_range(const struct outcome *outcome)
{
    return magnitude(outcome) > (insn_of(outcome)->info.mnemonic == M(F2XM1) ? 1 : 0.29L);
}

static bool is_least_normal(const struct outcome *outcome)
{
    return magnitude(outcome) == LDBL_MIN;
}

static bool pops_empty(const struct outcome *outcome)
{
    return x87_is_empty(&outcome->trial->start.fpu, 0);
}

static bool field_overflows(const struct outcome *outcome)
{
    const struct instruction *insn = insn_of(outcome);
    uint8_t source[LARGEST_REGISTER];
    const uint8_t *field = insn->bytes + insn->length - 2;

    if (!insn->info.raw.imm[0].size) {
        register_read(&outcome->trial->start, insn->operands[1].reg.value, source);
        field = source + (insn->info.mnemonic == M(INSERTQ) ? 8 : 0);
    }
    return (field[0] + 63) % 64 + 1 + field[1] % 64 > 64;
}

static bool may_reach_hypervisor(const struct outcome *outcome)
{
    static const uint8_t opcodes[] = {0x01, 0x37, 0x78, 0x79};
    const struct form *form = outcome->trial->form;

    return !form->vex && form->map == 1 && !insn_of(outcome)->too_long &&
           memchr(opcodes, form->opcode, sizeof opcodes);
}

/* Marks the rows whose trials the host does not run. */
static void guest_alone(const struct outcome *outcome)
{
    (void)outcome;
}

/* Intel adds instructions only in certain places. */
static bool is_unknown_to_decoder(const struct outcome *outcome)
{
    static const uint8_t growing[] = {0x00, 0xae, 0xc7}, escapes[] = {0x62, 0xd5};
    const struct form *form = outcome->trial->form;

    if (insn_of(outcome)->too_long || outcome->host->vector == UNDEFINED)
        return false;
    if (!host_is_intel())
        return true;
    if (form->kind != REJECTED)
        return false;
    return form->vex || form->map > 1 ||
           (form->map ? memchr(growing, form->opcode, sizeof growing)
                      : memchr(escapes, form->opcode, sizeof escapes));
}

static bool completed(const struct outcome *outcome)
{
    return !faulted(outcome);
}

static bool shifts_too_far(const struct outcome *outcome)
{
    return completed(outcome) && is_16_bits(outcome) && shift_count(outcome->trial) > 16;
}

static bool pushes_selector(const struct outcome *outcome)
{
    return instruction_uses(insn_of(outcome), ZYDIS_REGCLASS_SEGMENT);
}

static bool has_null_segment(const struct outcome *outcome)
{
    return has_prefix(outcome, 0x26) || has_prefix(outcome, 0x2e) || has_prefix(outcome, 0x36) ||
           has_prefix(outcome, 0x3e);
}

static bool repeat_faulted(const struct outcome *outcome)
{
    return faulted(outcome) && instruction_repeats(insn_of(outcome));
}

static bool repeated_nothing(const struct outcome *outcome)
{
    return instruction_repeats(insn_of(outcome)) && insn_of(outcome)->info.address_width == 32 &&
           !(uint32_t)(outcome->host->regs[PMU_X86_RCX] ^ outcome->trial->start.regs[PMU_X86_RCX]);
}

static bool both_strings_fault(const struct outcome *outcome)
{
    const struct trial *trial = outcome->trial;
    uint64_t moved = outcome->host->regs[PMU_X86_RDI] - trial->start.regs[PMU_X86_RDI];

    moved = pmu_sign_extend(moved, 32);
    if (trial->insn.info.meta.category != ZYDIS_CATEGORY_STRINGOP || trial->access_count != 2)
        return false;
    for (const struct access *a = trial->accesses; a < trial->accesses + 2; a++)
        if (!is_bad(a, moved) && !is_bad(a, moved + a->size - 1))
            return false;
    return true;
}

static bool is_piecemeal(const struct outcome *outcome)
{
    const struct access *access = &outcome->trial->accesses[0];

    return faulted(outcome) && outcome->trial->access_count &&
           (access->size > LARGEST_REGISTER || access->size & (access->size - 1));
}

static bool access_faulted(const struct outcome *outcome)
{
    return faulted(outcome) && may_fault(outcome);
}

static bool mmx_faulted(const struct outcome *outcome)
{
    return faulted(outcome) && !is_pending(outcome) &&
           instruction_uses(insn_of(outcome), ZYDIS_REGCLASS_MMX);
}

static bool gather_faulted(const struct outcome *outcome)
{
    return faulted(outcome) && outcome->trial->form->gathers;
}

static bool is_incomplete(const struct outcome *outcome)
{
    return completed(outcome) && outcome->host->fpu.status & outcome->guest->fpu.status & C2;
}

static bool has_no_quotient(const struct outcome *outcome)
{
    long double result = 0;

    memcpy(&result, outcome->host->fpu.stack[0], X87_BYTES);
    return completed(outcome) && (isnan(result) || outcome->host->fpu.status & X87_PENDING);
}

static bool is_not_intel(const struct outcome *outcome)
{
    return completed(outcome) && !host_is_intel();
}

struct exclusion {
    const ZydisMnemonic *mnemonics;                 /* null for all */
    bool (*applies)(const struct outcome *outcome); /* null for always */
    void (*forgive)(const struct outcome *outcome); /* null if the trial is not run */
    const char *reason;
};

#define ONLY(...) ((const ZydisMnemonic[]){__VA_ARGS__, M(INVALID)})
#define ALL NULL
#define ALWAYS NULL
#define SKIP NULL
#define WIDE(name) M(name), M(name##64)
#define XSAVES WIDE(XSAVE), WIDE(XSAVEOPT), WIDE(XSAVEC)
#define RESTORES WIDE(FXRSTOR), WIDE(XRSTOR)
#define MASKED M(VMASKMOVPS), M(VMASKMOVPD), M(VPMASKMOVD), M(VPMASKMOVQ)
#define WITH_VEX(name) M(name), M(V##name)

/* clang-format off */
static const struct exclusion exclusions[] = {
    {ALL, is_system, SKIP,
     "Privileged and port instructions are not user-mode ones, and a hypervisor may take them"},
    {ONLY(M(SYSCALL), M(SYSENTER), M(SYSEXIT), M(SYSRET), M(INT), M(INT1), M(RSM), M(RDPMC),
          M(SGDT), M(SIDT), M(SLDT), M(STR), M(SMSW)), ALWAYS, SKIP,
     "These enter the host's kernel, or do as it has set them up to"},
    {ALL, loads_segment, SKIP, "Far transfers and segment loads read the host's descriptor tables"},
    {ONLY(M(IRET), M(IRETD), M(IRETQ), M(LSS), M(LFS), M(LGS), M(LAR), M(LSL), M(VERR), M(VERW)),
     ALWAYS, SKIP, "IRET and the instructions that take a selector read those tables too"},
    {ONLY(M(WRFSBASE)), ALWAYS, SKIP, "The test's own C library needs FS. WRGSBASE stands for it"},
    {ONLY(M(WRGSBASE)), needs_57_bits, SKIP, "What is canonical depends on the host's paging"},
    {ONLY(M(XCHG)), splits_lock, SKIP,
     "The host's kernel may punish a split lock. Other instructions run there without their LOCK"},
    {ALL, is_short_branch, SKIP, "AMD honours the prefix 66 on a near branch, and Intel does not"},
    {ONLY(M(NOP)), has_no_memory, SKIP, "0F 0D on a register is a NOP on Intel, and #UD on AMD"},
    {ONLY(M(LFENCE), M(MFENCE), M(SFENCE)), is_unusual_fence, SKIP,
     "Only Intel says that a fence ignores ModRM.rm"},
    {ONLY(M(LOOPE), M(LOOPNE)), repeats_on_amd, SKIP,
     "A REP prefix is reserved here. On AMD it chooses the condition"},
    {ONLY(M(PAUSE)), names_r8_on_amd, SKIP, "With REX.B it is PAUSE on Intel, and XCHG on AMD"},
    {ALL, misaligns_sha_on_intel, SKIP, "SHA takes any address on AMD, which the guest follows"},
    {ONLY(M(MOVSXD)), reads_16_or_32_bits, SKIP,
     "For a 16-bit MOVSXD, Intel reads two bytes and AMD four"},
    {ONLY(M(MOVSB), M(MOVSW), M(MOVSD), M(MOVSQ)), overlaps_by_alias, SKIP,
     "A fast REP MOVS may miss that its strings overlap through two mappings of a page"},
    {ONLY(M(ENTER)), overflows_stack, SKIP, "Only Intel says that ENTER probes the final RSP"},
    {ALL, checks_wide_operand, SKIP, "#AC on vectors and state images is up to the implementation"},
    {ONLY(M(VCVTPH2PS), M(VCVTPS2PH), M(MASKMOVQ)), checks_alignment, SKIP,
     "The manuals differ on #AC for these vectors of eight bytes"},
    {ALL, has_rival_faults, SKIP,
     "The order of #MF, #AC and the faults of an address is up to the implementation"},
    {ONLY(M(FST), M(FSTP), M(FIST), M(FISTP), M(FISTTP), M(FBSTP), M(VCVTPS2PH)),
     store_has_rival_faults, SKIP,
     "A store that an unmasked exception cancels may or may not have its address checked"},
    {ONLY(WIDE(FXSAVE), XSAVES, RESTORES), is_partly_bad, SKIP,
     "The unused parts of a state image may or may not be touched"},
    {ONLY(M(MASKMOVQ), WITH_VEX(MASKMOVDQU)), may_fault, SKIP,
     "These may or may not fault on bytes that the mask leaves out"},
    {ONLY(WITH_VEX(LDMXCSR)), sets_bit_17, SKIP, "Bit 17 of MXCSR exists only on AMD"},
    {ONLY(M(CVTPI2PS), M(CVTPI2PD)), converts_memory_while_pending, SKIP,
     "The manuals differ on whether these count as MMX when their source is memory"},
    {ONLY(M(F2XM1), M(FYL2XP1)), is_out_of_range, SKIP, "Undefined outside their ranges"},
    {ONLY(M(FSIN), M(FSINCOS)), is_least_normal, SKIP,
     "For the least normal number, the last bit of its sine decides whether that underflows"},
    {ONLY(M(FSTPNCE)), pops_empty, SKIP, "Neither manual says if this alias of FSTP underflows"},
    {ONLY(M(EXTRQ), M(INSERTQ)), field_overflows, SKIP, "Undefined for a field beyond bit 63"},

    {ONLY(M(INVALID)), may_reach_hypervisor, guest_alone,
     "With a stray prefix, VMCALL and its kin still reach a hypervisor. The guest must raise #UD"},
    {ONLY(M(INVALID)), is_unknown_to_decoder, expect_undefined,
     "A host may have instructions that the decoder does not know. The guest must raise #UD"},
    {ALL, is_long_ud_on_amd, any_vector,
     "AMD counts no ModRM in UD0 and UD1, so fewer of them are too long"},
    {ALL, ALWAYS, any_undefined_flags, "Flags that either manual calls undefined"},
    {ONLY(M(DIV), M(IDIV)), faulted, any_flags, "A division leaves them undefined if it faults too"},
    {ONLY(M(BSWAP)), is_16_bits, any_outputs, "A 16-bit BSWAP is undefined"},
    {ONLY(M(SHLD), M(SHRD)), shifts_too_far, any_outputs, "Undefined for a count over the width"},
    {ONLY(M(EXTRQ), M(INSERTQ)), completed, any_upper_quadword, "The upper half is undefined"},
    {ONLY(M(CPUID), M(XGETBV), M(RDTSC), M(RDTSCP), M(RDPID), M(RDRAND), M(RDSEED)), completed,
     any_outputs, "These tell of the machine, or of chance"},
    {ONLY(M(PUSH)), pushes_selector, any_selector_padding,
     "A selector may be pushed with zeros, or alone"},
    {ALL, has_null_segment, any_segment_fault,
     "Vendors differ on whether a segment prefix chooses between #SS and #GP"},
    {ONLY(M(CMPSB), M(CMPSW), M(CMPSD), M(CMPSQ), M(SCASB), M(SCASW), M(SCASD), M(SCASQ)),
     repeat_faulted, any_flags, "Only Intel puts the flags back when a repeated comparison faults"},
    {ALL, repeated_nothing, any_upper_halves,
     "With 32-bit addresses, a REP that does no element may or may not write its registers"},
    {ALL, both_strings_fault, any_address, "Either string may fault first"},
    {ONLY(M(CALL), M(ENTER), MASKED), faulted, any_memory, "They may store before they fault"},
    {ONLY(MASKED), faulted, any_address_in_page, "A masked move may fault at any of its bytes"},
    {ALL, is_piecemeal, any_address_in_page, "An operand in pieces may fault at any of them"},
    {ALL, is_piecemeal, any_memory, "An operand in pieces may be partly stored when it faults"},
    {ONLY(RESTORES, M(FRSTOR), M(FLDENV)), faulted, any_fpu, "The state may be partly restored"},
    {ONLY(M(VCVTPS2PH)), access_faulted, any_fpu,
     "Intel's processors set its flags in MXCSR even if the store faults, which no manual allows"},
    {ALL, gather_faulted, any_outputs, "A gather that faults may have done any other elements"},
    {ALL, mmx_faulted, any_x87, "An MMX instruction may change TOP and the tags before it faults"},
    {ONLY(M(CVTPI2PS), M(CVTPI2PD)), converts_memory, any_x87,
     "The manuals differ on whether these enter MMX mode when their source is memory"},
    {ALL, ALWAYS, any_unused_x87, "Empty x87 registers, and reserved bits of the control word"},
    {ALL, completed, any_undefined_codes, "Condition codes that the manuals call undefined"},
    {ONLY(M(FCOMI), M(FCOMIP), M(FUCOMI), M(FUCOMIP)), completed, any_c1,
     "The manuals clear C1, and the processors keep it"},
    {ONLY(M(FPREM), M(FPREM1)), is_incomplete, any_partial_remainder,
     "How far a partial remainder gets is up to the implementation"},
    {ONLY(M(FPREM), M(FPREM1)), has_no_quotient, any_quotient, "No result, and so no quotient"},
    {ONLY(M(FSIN), M(FCOS), M(FSINCOS), M(FPTAN), M(FPATAN), M(F2XM1), M(FYL2X), M(FYL2XP1)),
     completed, any_last_bit, "Transcendentals are promised only to one unit in the last place"},
    {ONLY(WITH_VEX(RCPPS), WITH_VEX(RCPSS), WITH_VEX(RSQRTPS), WITH_VEX(RSQRTSS)), is_not_intel,
     any_close_estimate, "The guest gives Intel's estimates, and the manuals only a bound"},
    {ONLY(WITH_VEX(DPPS), WITH_VEX(DPPD)), is_not_intel, any_nan,
     "The guest passes on the NaN that Intel does, and the manuals leave it open"},
    {ONLY(M(FNSTENV), M(FNSAVE)), completed, any_environment_pointers,
     "Parts differ in when they keep FIP, FDP and FOP, and the gaps are reserved"},
    {ONLY(WIDE(FXSAVE), XSAVES), completed, any_image_pointers,
     "Parts differ in FIP, FDP, FOP and MXCSR_MASK"},
    {ONLY(XSAVES), completed, any_initial_components,
     "A component that holds initial values may or may not count as in use"},
};
/* clang-format on */

static uint64_t uses[PMU_COUNT(exclusions)];

static bool applies(const struct exclusion *exclusion, const struct outcome *outcome)
{
    const ZydisMnemonic *listed = exclusion->mnemonics;
    ZydisMnemonic mnemonic = insn_of(outcome)->info.mnemonic;

    if (listed && *listed != mnemonic) {
        while (*listed && *listed != mnemonic)
            listed++;
        if (!*listed)
            return false;
    }
    if (exclusion->applies && !exclusion->applies(outcome))
        return false;
    uses[exclusion - exclusions]++;
    return true;
}

static bool any_applies(const struct trial *trial, void (*forgive)(const struct outcome *outcome))
{
    for (size_t i = 0; i < PMU_COUNT(exclusions); i++)
        if (exclusions[i].forgive == forgive &&
            applies(&exclusions[i], &(struct outcome){.trial = trial}))
            return true;
    return false;
}

bool exclusions_skip(const struct trial *trial)
{
    return trial->insn.kind == OFFERED && any_applies(trial, SKIP);
}

bool exclusions_skip_host(const struct trial *trial)
{
    return trial->insn.kind == NOT_OFFERED || any_applies(trial, guest_alone);
}

void exclusions_forgive(const struct outcome *outcome)
{
    for (size_t i = 0; i < PMU_COUNT(exclusions); i++)
        if (exclusions[i].forgive && applies(&exclusions[i], outcome))
            exclusions[i].forgive(outcome);
}

void exclusions_print(void)
{
    for (size_t i = 0; i < PMU_COUNT(exclusions); i++)
        printf("%9lu %s: %s\n", uses[i], exclusions[i].forgive ? "in part" : "not run",
               exclusions[i].reason);
}
