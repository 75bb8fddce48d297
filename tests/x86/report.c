#include "tests/x86/report.h"

#include <string.h>

enum { COMPARED_FLAGS = ARITHMETIC | TF | IF | DF | NT | AC | ID };

/* One register or several, `stride` bytes apart. */
struct part {
    const char *name;
    size_t offset, size, count, stride;
};

#define PART(name, field)                                                           \
    {                                                                               \
        name, offsetof(struct state, field), sizeof((struct state *)0)->field, 1, 0 \
    }
#define PARTS(name, field, size, count, stride)                  \
    {                                                            \
        name, offsetof(struct state, field), size, count, stride \
    }

static const struct part parts[] = {
    PART("vector", vector),
    PART("fault address", address),
    PART("rip", rip),
    PARTS("r", regs, 8, 16, 8),
    PART("gs base", gs_base),
    PART("mxcsr", fpu.mxcsr),
    PART("x87 control", fpu.control),
    PART("x87 status", fpu.status),
    PART("x87 tags", fpu.in_use),
    PARTS("st", fpu.stack, X87_BYTES, 8, 16),
    PARTS("xmm", fpu.xmm, 16, 16, 16),
    PARTS("upper ymm", fpu.ymm_high, 16, 16, 16),
};

static const uint8_t *bytes_of(const struct state *state, const struct part *part, size_t i)
{
    return (const uint8_t *)state + part->offset + i * part->stride;
}

static bool part_differs(const struct state *a, const struct state *b, const struct part *part,
                         size_t i)
{
    return memcmp(bytes_of(a, part, i), bytes_of(b, part, i), part->size) != 0;
}

bool states_differ(const struct state *a, const struct state *b)
{
    for (const struct part *part = parts; part < parts + PMU_COUNT(parts); part++)
        for (size_t i = 0; i < part->count; i++)
            if (part_differs(a, b, part, i))
                return true;
    return (a->flags ^ b->flags) & COMPARED_FLAGS || memcmp(a->memory, b->memory, DATA_SIZE) != 0;
}

/* As one number, so the last byte comes first. */
static void print_number(FILE *out, const uint8_t *bytes, size_t size)
{
    while (size--)
        fprintf(out, size && size % 8 == 0 ? "%02x_" : "%02x", bytes[size]);
}

static void print_pair(FILE *out, const char *name, const void *host, const void *guest,
                       size_t size)
{
    fprintf(out, "    differs: %s: host ", name);
    print_number(out, host, size);
    fprintf(out, ", guest ");
    print_number(out, guest, size);
    fprintf(out, "\n");
}

static void print_part(FILE *out, const struct outcome *outcome, const struct part *part, size_t i)
{
    char name[32];

    if (part->offset == offsetof(struct state, regs))
        snprintf(name, sizeof name, "%s", pmu_cpu_register_name(PMU_ARCH_X86_64, i));
    else
        snprintf(name, sizeof name, part->count > 1 ? "%s%zu" : "%s", part->name, i);
    print_pair(out, name, bytes_of(outcome->host, part, i), bytes_of(outcome->guest, part, i),
               part->size);
}

static void print_memory(FILE *out, const uint8_t *host, const uint8_t *guest)
{
    enum { LINE = 16, MOST_LINES = 3 };
    char name[32];

    for (size_t at = 0, lines = 0; at < DATA_SIZE && lines < MOST_LINES; at += LINE) {
        if (!memcmp(host + at, guest + at, LINE))
            continue;
        snprintf(name, sizeof name, "data+%#zx", at);
        print_pair(out, name, host + at, guest + at, LINE);
        lines++;
    }
}

void print_differences(FILE *out, const struct outcome *outcome)
{
    enum { MOST_PARTS = 6 };
    const struct state *host = outcome->host, *guest = outcome->guest;
    uint32_t flags[] = {host->flags & COMPARED_FLAGS, guest->flags & COMPARED_FLAGS};
    unsigned shown = 0;

    if (guest->vector == CRASHED) {
        fprintf(out, "    differs: the engine crashed\n");
        return;
    }
    for (const struct part *part = parts; part < parts + PMU_COUNT(parts); part++)
        for (size_t i = 0; i < part->count; i++)
            if (part_differs(host, guest, part, i) && shown++ < MOST_PARTS)
                print_part(out, outcome, part, i);
    if (flags[0] != flags[1])
        print_pair(out, "flags", &flags[0], &flags[1], sizeof *flags);
    if (host->vector == guest->vector && host->vector != BREAKPOINT)
        fprintf(out, "    both raise exception %lu\n", host->vector);
    print_memory(out, host->memory, guest->memory);
}

static void print_instruction(FILE *out, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct instruction insn = {.length = size};
    ZydisFormatter formatter;
    char text[128] = "(rejected)";

    if (!size)
        return;
    memcpy(insn.bytes, bytes, size);
    instruction_decode(&insn);
    if (insn.too_long)
        snprintf(text, sizeof text, "(too long)");
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE);
    if (insn.kind != REJECTED)
        ZydisFormatterFormatInstruction(&formatter, &insn.info, insn.operands,
                                        insn.info.operand_count_visible, text, sizeof text, address,
                                        NULL);
    fprintf(out, "    %lx:", address);
    for (size_t i = 0; i < size; i++)
        fprintf(out, " %02x", bytes[i]);
    fprintf(out, "  %s\n", text);
}

static void print_register(FILE *out, const struct state *state, ZydisRegister reg)
{
    uint8_t bytes[LARGEST_REGISTER];
    int general = general_number(reg);

    reg = general < 0 ? reg : (ZydisRegister)(ZYDIS_REGISTER_RAX + general);

    size_t size = register_read(state, reg, bytes);
    if (size) {
        fprintf(out, " %s=", ZydisRegisterGetString(reg));
        print_number(out, bytes, size);
    }
}

static void print_inputs(FILE *out, const struct trial *trial)
{
    const struct state *start = &trial->start;

    fprintf(out, "    from:");
    for (unsigned i = 0; i < trial->insn.info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &trial->insn.operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            print_register(out, start, operand->reg.value);
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            print_register(out, start, operand->mem.base);
            print_register(out, start, operand->mem.index);
        }
    }
    for (const struct access *a = trial->accesses; a < trial->accesses + trial->access_count; a++) {
        uint8_t bytes[LARGEST_REGISTER];
        size_t size = pmu_min(a->size, sizeof bytes);

        memory_read(start, a->address, bytes, size);
        fprintf(out, " [%lx]=", a->address);
        print_number(out, bytes, size);
    }
    fprintf(out, "\n    with: flags=%lx mxcsr=%x control=%x status=%x tags=%02x gs=%lx\n",
            start->flags, start->fpu.mxcsr, start->fpu.control, start->fpu.status,
            start->fpu.in_use, start->gs_base);
}

void print_trial(FILE *out, const struct trial *trial)
{
    static const char *const placements[] = {
        [ALIGNED] = "aligned",
        [MISALIGNED] = "misaligned",
        [ACROSS_PAGES] = "across two good pages",
        [ON_ABSENT] = "on an absent page",
        [ON_READ_ONLY] = "on a read-only page",
        [INTO_ABSENT] = "up to or into an absent page",
        [INTO_READ_ONLY] = "up to or into a read-only page",
        [OUT_OF_ABSENT] = "out of an absent page",
        [OUT_OF_READ_ONLY] = "out of a read-only page",
        [NOT_CANONICAL] = "not canonical",
        [ALIGNMENT_CHECKED] = "with AC set",
    };
    const struct code *code = &trial->code;
    size_t lead = trial->address - code->address, end = lead + trial->insn.length;

    print_instruction(out, code->bytes, lead, code->address);
    print_instruction(out, code->bytes + lead, trial->insn.length, trial->address);
    print_instruction(out, code->bytes + end, code->size - end, code->address + end);
    if (trial->access_count)
        fprintf(out, "    access: %s%s\n", placements[trial->placement],
                trial->withheld ? ", with pages granted on demand" : "");
    print_inputs(out, trial);
}
