#include "tests/x86/forms.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "tests/support/test.h"

enum { MOST_FORMS = 1 << 17, MAPS = 4, VEX_MAPS = 32 };

struct list {
    struct form *forms;
    size_t count;
};

static const ZydisDecoder *decoder(void)
{
    static ZydisDecoder shared;
    static bool ready;

    if (!ready) {
        ZydisDecoderInit(&shared, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        /* Their encodings are NOPs unless the kernel turns them on. */
        ZydisDecoderEnableMode(&shared, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
        ZydisDecoderEnableMode(&shared, ZYDIS_DECODER_MODE_CET, ZYAN_FALSE);
        ZydisDecoderEnableMode(&shared, ZYDIS_DECODER_MODE_CLDEMOTE, ZYAN_FALSE);
    }
    ready = true;
    return &shared;
}

/* With 32-bit addresses, Zydis 4.0 takes a SIB byte that has no base, under REX.B, for R13D. */
static void correct_missing_base(struct instruction *insn)
{
    const ZydisDecodedInstructionRaw *raw = &insn->info.raw;

    if (!(insn->info.attributes & ZYDIS_ATTRIB_HAS_SIB) || raw->modrm.mod ||
        raw->sib.base != NO_BASE)
        return;
    for (unsigned i = 0; i < insn->info.operand_count; i++) {
        ZydisDecodedOperand *operand = &insn->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.base == ZYDIS_REGISTER_R13D) {
            operand->mem.base = ZYDIS_REGISTER_NONE;
            operand->mem.disp.has_displacement = true;
            operand->mem.disp.value = raw->disp.value;
        }
    }
}

void instruction_decode(struct instruction *insn)
{
    ZyanStatus status = ZydisDecoderDecodeFull(decoder(), insn->bytes, sizeof insn->bytes,
                                               &insn->info, insn->operands);

    insn->too_long = status == ZYDIS_STATUS_INSTRUCTION_TOO_LONG;
    if (ZYAN_SUCCESS(status)) {
        insn->length = insn->info.length;
        insn->kind = extension_kind(insn->info.meta.isa_ext);
        correct_missing_base(insn);
    } else {
        memset(&insn->info, 0, sizeof insn->info);
        insn->kind = REJECTED;
    }
}

size_t form_prefixes(const struct form *form, uint8_t *bytes)
{
    size_t count = 0;

    if (!form->vex && form->sized)
        bytes[count++] = 0x66;
    if (!form->vex && form->repeat)
        bytes[count++] = form->repeat;
    return count;
}

static uint8_t *put_vex(const struct form *form, const struct fields *fields, unsigned rxb,
                        uint8_t *next)
{
    unsigned implied = form->repeat == 0xf2 ? 3 : form->repeat ? 2 : form->sized;
    unsigned last = (~fields->vvvv & 15) << 3 | form->long_vector << 2 | implied;

    if (form->map == 1 && !form->wide && !(rxb & 3) && !fields->longer) {
        *next++ = 0xc5;
        *next++ = (~rxb & 4) << 5 | last;
    } else {
        *next++ = 0xc4;
        *next++ = (~rxb & 7) << 5 | form->map;
        *next++ = form->wide << 7 | last;
    }
    return next;
}

static uint8_t *put_escapes(const struct form *form, const struct fields *fields, unsigned rxb,
                            uint8_t *next)
{
    if (form->wide || rxb || fields->longer)
        *next++ = 0x40 | form->wide << 3 | rxb;
    if (form->map)
        *next++ = 0x0f;
    if (form->map > 1)
        *next++ = form->map == 2 ? 0x38 : 0x3a;
    return next;
}

size_t form_encode(const struct form *form, const struct fields *fields, uint8_t *bytes)
{
    bool has_sib = form->memory && fields->rm % 8 == SIB;
    unsigned rxb =
        fields->reg / 8 << 2 | fields->index / 8 << 1 | (has_sib ? fields->base : fields->rm) / 8;
    uint8_t *next = (form->vex ? put_vex : put_escapes)(form, fields, rxb, bytes);

    *next++ = form->opcode;
    *next++ = (form->memory ? fields->mod : 3) << 6 | fields->reg % 8 << 3 | fields->rm % 8;
    if (has_sib)
        *next++ = fields->scale << 6 | fields->index % 8 << 3 | fields->base % 8;
    return next - bytes;
}

static void decode_with(const struct form *form, const struct fields *fields,
                        struct instruction *insn)
{
    memset(insn->bytes, 0, sizeof insn->bytes);
    form_encode(form, fields, insn->bytes + form_prefixes(form, insn->bytes));
    instruction_decode(insn);
}

static void probe(const struct form *form, unsigned modrm, struct instruction *insn)
{
    struct fields fields = {.reg = modrm / 8, .rm = modrm % 8};

    /* A gather's three registers must differ. */
    fields.index = form->vex && form->memory ? 9 : 0;
    decode_with(form, &fields, insn);
    if (insn->kind == REJECTED && fields.index) {
        fields.vvvv = 15;
        decode_with(form, &fields, insn);
    }
}

static bool same_operation(const struct instruction *a, const struct instruction *b)
{
    if (a->info.mnemonic != b->info.mnemonic || a->info.operand_count != b->info.operand_count)
        return false;
    for (unsigned i = 0; i < a->info.operand_count; i++)
        if (a->operands[i].size != b->operands[i].size)
            return false;
    return true;
}

static bool is_redundant(const struct form *form, unsigned modrm, const struct instruction *insn)
{
    struct form simpler[] = {*form, *form, *form, *form};
    struct instruction other;

    simpler[0].wide = simpler[1].long_vector = simpler[2].sized = false;
    simpler[3].repeat = 0;

    bool changed[] = {form->wide, form->long_vector, form->sized, form->repeat};
    for (size_t i = 0; i < PMU_COUNT(simpler); i++) {
        if (!changed[i])
            continue;
        probe(&simpler[i], modrm, &other);
        if (same_operation(insn, &other))
            return true;
    }
    return false;
}

static void describe(struct form *form, unsigned modrm, const struct instruction *insn)
{
    form->mnemonic = insn->info.mnemonic;
    form->kind = insn->kind;
    form->has_byte = insn->info.raw.imm[0].size == 8 && !insn->info.raw.imm[0].is_relative;
    form->lockable = insn->info.attributes & ZYDIS_ATTRIB_ACCEPTS_LOCK;
    form->redundant = insn->kind == OFFERED && is_redundant(form, modrm, insn);
    for (unsigned i = 0; i < insn->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];

        form->has_vvvv |= operand->encoding == ZYDIS_OPERAND_ENCODING_NDSNDD;
        form->gathers |= operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                         operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
        form->floating |= operand->element_type >= ZYDIS_ELEMENT_TYPE_FLOAT16 &&
                          operand->element_type <= ZYDIS_ELEMENT_TYPE_FLOAT80;
    }
}

/* Values of ModRM that give one mnemonic are one form. False if the opcode has no ModRM. */
static bool add_modrms(struct list *list, const struct form *opcode)
{
    size_t first = list->count;
    struct instruction insn;

    for (unsigned modrm = opcode->memory ? SIB : 0; modrm < 64; modrm += opcode->memory ? 8 : 1) {
        size_t i = first;

        probe(opcode, modrm, &insn);
        while (i < list->count && list->forms[i].mnemonic != insn.info.mnemonic)
            i++;
        if (i == MOST_FORMS)
            ck_abort_msg("too many forms");
        if (i == list->count) {
            list->forms[list->count++] = *opcode;
            describe(&list->forms[i], modrm, &insn);
        }
        if (insn.kind != REJECTED && !(insn.info.attributes & ZYDIS_ATTRIB_HAS_MODRM)) {
            list->forms[i].modrms = UINT64_MAX;
            return false;
        }
        list->forms[i].modrms |= opcode->memory ? UINT64_C(0xff) << (modrm - SIB) : PMU_BIT(modrm);
    }
    return true;
}

static bool is_prefix_or_escape(const struct form *form)
{
    static const uint8_t prefixes[] = {0x0f, 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                       0x66, 0x67, 0xc4, 0xc5, 0xf0, 0xf2, 0xf3};

    if (form->vex || form->map > 1)
        return false;
    if (form->map)
        return form->opcode == 0x38 || form->opcode == 0x3a;
    return form->opcode >> 4 == 4 || memchr(prefixes, form->opcode, sizeof prefixes);
}

/* `bits` counts through W, L, the prefix 66, and the prefixes F3 and F2. */
static void add_opcode(struct list *list, struct form form, unsigned bits)
{
    static const uint8_t repeats[] = {0, 0xf3, 0xf2};

    form.wide = bits & 1;
    form.long_vector = bits & 2;
    form.sized = bits & 4;
    form.repeat = repeats[bits / 8];
    if (is_prefix_or_escape(&form) || (form.vex ? form.sized && form.repeat : form.long_vector))
        return;
    if (add_modrms(list, &form)) {
        form.memory = true;
        add_modrms(list, &form);
    }
}

static void add_map(struct list *list, bool vex, unsigned map)
{
    /* VEX has many maps with nothing in them, for which a few opcodes will do. */
    unsigned stride = vex && (!map || map >= MAPS) ? 0x58 : 1;

    for (unsigned opcode = 0; opcode <= UINT8_MAX; opcode += stride)
        for (unsigned bits = 0; bits < 3 * 8; bits++)
            add_opcode(list, (struct form){.vex = vex, .map = map, .opcode = opcode}, bits);
}

struct form *forms_find(size_t *count)
{
    struct list list = {.forms = calloc(MOST_FORMS, sizeof *list.forms)};

    ck_assert_ptr_nonnull(list.forms);
    for (unsigned map = 0; map < MAPS; map++)
        add_map(&list, false, map);
    for (unsigned map = 0; map < VEX_MAPS; map++)
        add_map(&list, true, map);
    *count = list.count;
    return list.forms;
}
