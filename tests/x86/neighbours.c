/*
 * The engine keeps flags as the operands of the last instruction that set them, and works them out
 * when they are read. So what comes before and after an instruction in its block matters.
 */
#include <string.h>

#include "tests/x86/exclusions.h"

/* An instruction on one or two registers. `extension` is ModRM.reg, or OTHER for a register. */
struct neighbour {
    uint8_t map, opcode, extension;
    bool sizable; /* the opcode before it works on bytes */
    unsigned undefined;
};

enum { OTHER = 16 };

static const struct neighbour leads[] = {
    {0, 0x01, OTHER, true, 0},                  /* ADD */
    {0, 0x11, OTHER, true, 0},                  /* ADC */
    {0, 0x19, OTHER, true, 0},                  /* SBB */
    {0, 0x29, OTHER, true, 0},                  /* SUB */
    {0, 0x39, OTHER, true, 0},                  /* CMP */
    {0, 0x21, OTHER, true, AF},                 /* AND */
    {0, 0x85, OTHER, true, AF},                 /* TEST */
    {0, 0xff, 0, true, 0},                      /* INC */
    {0, 0xff, 1, true, 0},                      /* DEC */
    {0, 0xf7, 3, true, 0},                      /* NEG */
    {0, 0xd1, 0, true, 0},                      /* ROL */
    {0, 0xd1, 4, true, AF},                     /* SHL */
    {0, 0xd1, 7, true, AF},                     /* SAR */
    {1, 0xaf, OTHER, false, SF | ZF | AF | PF}, /* IMUL */
    {1, 0xa3, OTHER, false, ARITHMETIC & ~CF},  /* BT */
};

static bool names(const ZydisDecodedOperand *operand, int reg)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return general_number(operand->mem.base) == reg ||
               general_number(operand->mem.index) == reg;
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           general_number(operand->reg.value) == reg;
}

/* One that the instruction does not use. RAX may be used without being listed. */
static unsigned spare_register(const struct instruction *insn, uint64_t *seed)
{
    for (;;) {
        int reg = 1 + (int)below(seed, 15);
        bool used = false;

        for (unsigned i = 0; i < insn->info.operand_count; i++)
            used |= names(&insn->operands[i], reg);
        if (!used)
            return reg;
    }
}

static void append(struct code *code, const struct neighbour *neighbour, unsigned reg,
                   uint64_t *seed)
{
    unsigned size = 1 << below(seed, 4);
    struct form form = {.map = neighbour->map,
                        .opcode = neighbour->opcode - (size == 1 && neighbour->sizable),
                        .sized = size == 2,
                        .wide = size == 8};
    struct fields fields = {.reg = neighbour->extension == OTHER ? reg : neighbour->extension,
                            .rm = reg,
                            .longer = true};

    /* The two-byte opcodes here write ModRM.reg, or nothing. */
    if (neighbour->extension == OTHER)
        *(neighbour->map ? &fields.rm : &fields.reg) = below(seed, 16);
    code->size += form_prefixes(&form, code->bytes + code->size);
    code->size += form_encode(&form, &fields, code->bytes + code->size);
}

static void add_lead(struct trial *trial, unsigned reg, uint64_t *seed)
{
    const struct neighbour *lead = &leads[below(seed, PMU_COUNT(leads))];
    const ZydisAccessedFlags *flags = trial->insn.info.cpu_flags;

    while (flags && flags->tested & lead->undefined)
        lead = &leads[below(seed, PMU_COUNT(leads))];
    append(&trial->code, lead, reg, seed);
    trial->lead_undefined = lead->undefined;
}

static void add_follower(struct trial *trial, unsigned reg, uint64_t *seed)
{
    static const unsigned tested[] = {OF, CF, ZF, CF | ZF, SF, PF, SF | OF, SF | OF | ZF};
    enum { ADC = 0x11, CMP = 0x39, SETCC = 0x90 };
    unsigned undefined = undefined_flags(trial), condition = below(seed, 16);
    struct neighbour follower = {.map = 1, .opcode = SETCC + condition};

    if (one_in(seed, 3)) {
        bool carries = one_in(seed, 2) && !(undefined & CF);

        follower = (struct neighbour){.opcode = carries ? ADC : CMP, .extension = reg};
        trial->flags_overwritten = true;
    } else if (undefined & tested[condition / 2]) {
        return;
    }
    append(&trial->code, &follower, reg, seed);
}

void trial_assemble(struct trial *trial)
{
    const struct instruction *insn = &trial->insn;
    struct code *code = &trial->code;
    uint64_t seed = ~trial->neighbours_seed;
    unsigned reg = spare_register(insn, &seed);

    code->size = trial->lead_undefined = 0;
    trial->flags_overwritten = false;
    if (insn->kind == OFFERED && one_in(&seed, 2))
        add_lead(trial, reg, &seed);
    trial->start.rip = code->address = trial->address - code->size;
    memcpy(code->bytes + code->size, insn->bytes, insn->length);
    code->size += insn->length;
    if (insn->kind == OFFERED && one_in(&seed, 2))
        add_follower(trial, reg, &seed);
}
