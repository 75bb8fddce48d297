/* The x87's environment: FNINIT, FNSTENV, FLDENV, FNSAVE and FRSTOR. Intel SDM 1, 8.1.10. */
#include "cpu/x86/internal.h"

enum { CONTROL, STATUS, TAGS, INSTRUCTION, OPCODE, OPERAND, OPERAND_HIGH, FIELDS };
enum { OPCODE_BITS = 11, REAL_HIGH_SHIFT = 12, STACK_BYTES = 8 * X87_REGISTER_BYTES };

void pmu_x86_reset_x87(struct x86_fpu *fpu)
{
    fpu->x87.control = X87_CONTROL_AT_INIT;
    fpu->x87.status = 0;
    fpu->x87.tags = UINT16_MAX;
    fpu->instruction = fpu->operand = fpu->opcode = 0;
}

void pmu_x86_set_x87_words(struct x86_fpu *fpu, uint16_t control, uint16_t status)
{
    enum { CONTROL_BITS = 0x1f3f, CONTROL_ALWAYS = 0x40 };

    fpu->x87.control = (control & CONTROL_BITS) | CONTROL_ALWAYS;
    fpu->x87.status =
        (status & ~X87_PENDING) | (status & ~control & X87_EXCEPTIONS ? X87_PENDING : 0);
}

/* An image lists the registers from the top of the stack, so they rotate when TOP changes. */
static void rotate_stack(struct x87_image *x87, uint16_t old_status)
{
    unsigned rotation =
        pmu_bits(x87->status, X87_TOP_SHIFT, 3) - pmu_bits(old_status, X87_TOP_SHIFT, 3);
    struct x87_image before = *x87;

    for (unsigned i = 0; i < 8; i++)
        memcpy(x87->stack[i], before.stack[(i + rotation) % 8], X87_REGISTER_BYTES);
}

void pmu_x86_fninit(struct pmu_cpu *cpu, const struct x86_call *call)
{
    struct x86_fpu *fpu = x86_fpu(cpu);

    (void)call;
    pmu_x86_save_x87(fpu);
    uint16_t status = fpu->x87.status;
    pmu_x86_reset_x87(fpu);
    rotate_stack(&fpu->x87, status);
}

static bool has_stack(const struct x86_call *call)
{
    return call->op.size > STACK_BYTES;
}

/* The size of each field of the environment: 2 or 4. */
static unsigned field_bytes(const struct x86_call *call)
{
    return (call->op.size - (has_stack(call) ? STACK_BYTES : 0)) / FIELDS;
}

/* In real mode the pointers are linear addresses, with their high bits in place of selectors. */
static bool in_real_mode(struct pmu_cpu *cpu)
{
    return !(x86_env(cpu)->mode & X86_MODE_PROTECTED) || x86_env(cpu)->rflags & X86_VM;
}

/* The selectors are 0, as on any part from Haswell on. */
static void get_fields(struct pmu_cpu *cpu, uint32_t fields[FIELDS])
{
    const uint32_t reserved = 0xffff0000;
    const struct x86_fpu *fpu = x86_fpu(cpu);

    fields[CONTROL] = reserved | fpu->x87.control;
    fields[STATUS] = reserved | fpu->x87.status;
    fields[TAGS] = reserved | fpu->x87.tags;
    fields[INSTRUCTION] = fpu->instruction;
    fields[OPCODE] = (uint32_t)fpu->opcode << 16;
    fields[OPERAND] = fpu->operand;
    fields[OPERAND_HIGH] = reserved;
    if (in_real_mode(cpu)) {
        fields[OPCODE] = fields[INSTRUCTION] >> 16 << REAL_HIGH_SHIFT | fpu->opcode;
        fields[OPERAND_HIGH] = fields[OPERAND] >> 16 << REAL_HIGH_SHIFT;
        fields[INSTRUCTION] |= reserved;
        fields[OPERAND] |= reserved;
    }
}

static void set_fields(struct pmu_cpu *cpu, const uint32_t fields[FIELDS])
{
    struct x86_fpu *fpu = x86_fpu(cpu);
    bool real = in_real_mode(cpu);

    pmu_x86_set_x87_words(fpu, fields[CONTROL], fields[STATUS]);
    fpu->x87.tags = fields[TAGS];
    fpu->opcode = pmu_bits(fields[OPCODE], real ? 0 : 16, OPCODE_BITS);
    fpu->instruction = fields[INSTRUCTION];
    fpu->operand = fields[OPERAND];
    if (real) {
        fpu->instruction = (uint16_t)fpu->instruction | fields[OPCODE] >> REAL_HIGH_SHIFT << 16;
        fpu->operand = (uint16_t)fpu->operand | fields[OPERAND_HIGH] >> REAL_HIGH_SHIFT << 16;
    }
}

/* FNSAVE and FNSTENV. The stub has loaded the host's x87, so saving it computes the tags. */
void pmu_x86_fnsave(struct pmu_cpu *cpu, const struct x86_call *call)
{
    struct x86_fpu *fpu = x86_fpu(cpu);
    uint8_t bytes[sizeof fpu->x87];
    uint32_t fields[FIELDS];
    size_t width = field_bytes(call);

    pmu_x86_save_x87(fpu);
    get_fields(cpu, fields);
    for (size_t i = 0; i < FIELDS; i++)
        memcpy(bytes + i * width, &fields[i], width);
    memcpy(bytes + FIELDS * width, fpu->x87.stack, STACK_BYTES);
    pmu_memory_write(cpu, call->va, bytes, &call->op);
    if (has_stack(call))
        pmu_x86_fninit(cpu, call);
    else
        pmu_x86_set_x87_words(fpu, fpu->x87.control | X87_EXCEPTIONS, fpu->x87.status);
}

/* FRSTOR and FLDENV. */
void pmu_x86_frstor(struct pmu_cpu *cpu, const struct x86_call *call)
{
    struct x86_fpu *fpu = x86_fpu(cpu);
    uint8_t bytes[sizeof fpu->x87];
    uint32_t fields[FIELDS] = {0};
    size_t width = field_bytes(call);

    pmu_memory_read(cpu, call->va, bytes, &call->op);
    for (size_t i = 0; i < FIELDS; i++)
        memcpy(&fields[i], bytes + i * width, width);
    pmu_x86_save_x87(fpu);
    uint16_t status = fpu->x87.status;
    set_fields(cpu, fields);
    if (has_stack(call))
        memcpy(fpu->x87.stack, bytes + FIELDS * width, STACK_BYTES);
    else
        rotate_stack(&fpu->x87, status);
}
