/* Chooses the registers, addressing, prefixes and immediates of a form. */
#include <string.h>

#include "tests/x86/trial.h"

enum { LOCK = 0xf0, ADDRESS_SIZE = 0x67, GS = 0x65, CS = 0x2e, REX = 0x40 };

/*
 * Every ninth encoding has one register twice. The others walk through the registers: 16 of them
 * have every register in each field, and 256 have every pair.
 */
static struct fields choose_fields(const struct form *form, unsigned number, uint64_t *seed)
{
    unsigned step = number - number / 9, round = step / 16;
    struct fields fields = {.reg = step % 16, .rm = (step + round) % 16};

    fields.vvvv = form->has_vvvv ? (3 * step + 5 * round) % 16 : 0;
    fields.base = fields.rm;
    fields.index = below(seed, 16);
    fields.mod = below(seed, 3);
    fields.scale = below(seed, 4);
    fields.longer = one_in(seed, 3);
    if (form->gathers || (form->memory && one_in(seed, 2))) {
        fields.rm = SIB;
    } else if (form->memory && one_in(seed, 4)) {
        fields.mod = 0;
        fields.rm = (fields.rm & 8) | NO_BASE;
    } else if (!one_in(seed, 8)) {
        fields.index %= 8; /* REX.X would do nothing, and leave no room for high bytes */
    }
    if (number % 9 == 8)
        *(form->has_vvvv && one_in(seed, 2) ? &fields.vvvv : &fields.reg) = fields.base;
    while (!pmu_bits(form->modrms, fields.reg % 8 * 8 + fields.rm % 8, 1)) {
        fields.reg = (fields.reg & 8) | below(seed, 8);
        if (!form->memory)
            fields.rm = (fields.rm & 8) | below(seed, 8);
    }
    return fields;
}

static size_t insert(uint8_t *bytes, size_t count, size_t at, uint8_t prefix)
{
    memmove(bytes + at + 1, bytes + at, count - at);
    bytes[at] = prefix;
    return count + 1;
}

static size_t choose_prefixes(const struct form *form, uint64_t *seed, uint8_t *bytes)
{
    static const uint8_t null_segments[] = {0x26, CS, 0x36, 0x3e};
    size_t count = form_prefixes(form, bytes);

    if (one_in(seed, 6))
        count = insert(bytes, count, below(seed, count + 1), ADDRESS_SIZE);
    if (one_in(seed, 8))
        count = insert(bytes, count, below(seed, count + 1), GS);
    else if (one_in(seed, 12))
        count = insert(bytes, count, 0, null_segments[below(seed, sizeof null_segments)]);
    if (form->lockable && one_in(seed, 3))
        count = insert(bytes, count, below(seed, count + 1), LOCK);
    if (count && one_in(seed, 12))
        count = insert(bytes, count, 0, bytes[below(seed, count)]);
    /* REX counts only as the last prefix. */
    if (count && !form->vex && one_in(seed, 12))
        count = insert(bytes, count, below(seed, count), REX | below(seed, 16));
    return count;
}

/* Adds what most instructions must refuse. */
static size_t spoil(const struct form *form, struct fields *fields, uint64_t *seed, uint8_t *bytes,
                    size_t count)
{
    static const uint8_t not_before_vex[] = {0x66, 0xf2, 0xf3, REX, LOCK};

    if (!form->vex)
        return insert(bytes, count, count, LOCK);
    if (one_in(seed, 2))
        return insert(bytes, count, count, not_before_vex[below(seed, sizeof not_before_vex)]);
    fields->vvvv = one_in(seed, 2) ? fields->reg : fields->index;
    return count;
}

static void choose_immediates(struct instruction *insn, unsigned number, uint64_t *seed)
{
    for (unsigned i = 0; i < PMU_COUNT(insn->info.raw.imm) && insn->info.raw.imm[i].size; i++) {
        unsigned width = insn->info.raw.imm[i].size;
        /* Every other byte comes from a walk through all 256. */
        uint64_t value = width == 8 && number % 2 ? number / 2 * 167 : random_integer(seed, width);

        if (width == 8 && number % 4 == 2)
            value = below(seed, 34);
        if (insn->info.mnemonic == M(ENTER) && width == 16)
            value %= PAGE / 8;
        instruction_patch(insn, insn->info.raw.imm[i].offset, width, value);
    }
}

/* Makes it as long as an instruction may be, or one byte longer. */
static void stretch(struct instruction *insn, uint64_t *seed)
{
    size_t length = LONGEST + below(seed, 2);

    while (insn->length < length)
        insn->length = insert(insn->bytes, insn->length, 0, CS);
    instruction_decode(insn);
}

static uint64_t choose_address(const struct instruction *insn, uint64_t *seed)
{
    return one_in(seed, 16) ? CODE + PAGE - below(seed, insn->length + 1) : CODE + PAGE / 2;
}

bool trial_encode(struct trial *trial, const struct form *form, unsigned number, uint64_t *seed)
{
    struct instruction *insn = &trial->insn;
    struct fields fields = choose_fields(form, number, seed);
    bool spoiled = form->kind == OFFERED && one_in(seed, 32);

    memset(insn->bytes, 0, sizeof insn->bytes);

    size_t count = choose_prefixes(form, seed, insn->bytes);
    if (spoiled)
        count = spoil(form, &fields, seed, insn->bytes, count);
    count += form_encode(form, &fields, insn->bytes + count);
    /* One that is rejected keeps these zeros, as a displacement if the host should know better. */
    insn->length = count + sizeof(uint32_t);
    instruction_decode(insn);
    if (insn->too_long || (insn->kind == REJECTED && count + 2 * sizeof(uint32_t) > LONGEST))
        return false;
    if (insn->info.mnemonic != form->mnemonic && !(spoiled && insn->kind == REJECTED))
        return false;

    if (insn->info.raw.disp.size)
        instruction_patch(insn, insn->info.raw.disp.offset, insn->info.raw.disp.size,
                          random_integer(seed, insn->info.raw.disp.size));
    choose_immediates(insn, number, seed);
    /* The length of a branch with the prefix 66 depends on the vendor. */
    if (insn->kind == OFFERED && !(form->sized && insn->info.meta.branch_type) && one_in(seed, 64))
        stretch(insn, seed);
    trial->form = form;
    trial->address = choose_address(insn, seed);
    trial->neighbours_seed = pmu_random(seed);
    return true;
}
