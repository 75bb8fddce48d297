#include "devices/apic.h"

#include "base/bits.h"

/* Registers by offset / 16, which is also the offset of their x2APIC MSRs. */
enum {
    ID = 0x02,
    VERSION = 0x03,
    TPR = 0x08,
    PPR = 0x0a,
    EOI = 0x0b,
    LDR = 0x0d,
    DFR = 0x0e,
    SVR = 0x0f,
    ISR = 0x10,
    TMR = 0x18,
    IRR = 0x20,
    ESR = 0x28,
    LVT_CMCI = 0x2f,
    ICR = 0x30,
    ICR_HIGH = 0x31,
    LVT_TIMER = 0x32,
    LVT_THERMAL = 0x33,
    LVT_COUNTER = 0x34,
    LVT_LINT0 = 0x35,
    LVT_LINT1 = 0x36,
    LVT_ERROR = 0x37,
    INITIAL_COUNT = 0x38,
    CURRENT_COUNT = 0x39,
    DIVIDE = 0x3e,
    SELF_IPI = 0x3f,
    EXTENDED_FEATURES = 0x40,
    EXTENDED_CONTROL = 0x41,
    LVT_EXTENDED = 0x50, /* four of them; IBS uses the first */
};

enum { MSR_BASE = 0x1b, MSR_TSC_DEADLINE = 0x6e0, MSR_X2APIC = 0x800, X2APIC_MSRS = 0x100 };
enum { BASE_BSP = 1 << 8, BASE_X2APIC = 1 << 10, BASE_ENABLE = 1 << 11, PAGE = 0x1000 };
enum { SVR_ENABLE = 1 << 8, ERROR_ILLEGAL_VECTOR = 1 << 6, FIRST_VECTOR = 16 };
enum { LVT_MASKED = 1 << 16, LVT_PERIODIC = 1 << 17, LVT_TSC_DEADLINE = 1 << 18 };
enum { LVT_STATUS = 1 << 12 | 1 << 14, ICR_ASSERT = 1 << 14 };
enum { TO_SELF = 1, TO_ALL, TO_OTHERS };
enum { VECTOR_WORDS = 8, CPUID_TSC_DEADLINE = 1 << 24 };

enum {
    READ = 1 << 0,
    WRITE = 1 << 1,
    LVT = READ | WRITE | 1 << 2,
    XAPIC_ONLY = 1 << 3,
    X2APIC_ONLY = 1 << 4,
    EXTENDED_ONLY = 1 << 5,
    PLAIN_ONLY = 1 << 6,
};

static const struct apic_register {
    uint8_t first, count;
    uint8_t flags;
    uint32_t reset, writable;
} registers[] = {
    {ID, 1, READ, 0, 0},
    {VERSION, 1, READ | PLAIN_ONLY, 0x00060015, 0},
    {VERSION, 1, READ | EXTENDED_ONLY, 0x80050010, 0},
    {TPR, 1, READ | WRITE, 0, 0xff},
    {PPR, 1, READ, 0, 0},
    {EOI, 1, WRITE, 0, 0},
    {LDR, 1, READ | WRITE | XAPIC_ONLY, 0, 0xff000000},
    {LDR, 1, READ | X2APIC_ONLY, 0, 0},
    {DFR, 1, READ | WRITE | XAPIC_ONLY, 0xffffffff, 0xf0000000},
    {SVR, 1, READ | WRITE, 0xff, 0x3ff},
    {ISR, 3 * VECTOR_WORDS, READ, 0, 0},
    {ESR, 1, READ | WRITE, 0, 0},
    {LVT_CMCI, 1, LVT | PLAIN_ONLY, LVT_MASKED, 0x107ff},
    {ICR, 1, READ | WRITE, 0, 0xccfff},
    {ICR_HIGH, 1, READ | WRITE | XAPIC_ONLY, 0, 0xff000000},
    {LVT_TIMER, 1, LVT, LVT_MASKED, 0x700ff},
    {LVT_THERMAL, 2, LVT, LVT_MASKED, 0x107ff},
    {LVT_LINT0, 2, LVT, LVT_MASKED, 0x1a7ff},
    {LVT_ERROR, 1, LVT, LVT_MASKED, 0x100ff},
    {INITIAL_COUNT, 1, READ | WRITE, 0, 0xffffffff},
    {CURRENT_COUNT, 1, READ, 0, 0},
    {DIVIDE, 1, READ | WRITE, 0, 0xb},
    {SELF_IPI, 1, WRITE | X2APIC_ONLY, 0, 0xff},
    {EXTENDED_FEATURES, 1, READ | EXTENDED_ONLY, 0x00040000, 0},
    {EXTENDED_CONTROL, 1, READ | WRITE | EXTENDED_ONLY, 0, 0x7},
    {LVT_EXTENDED, 4, LVT | EXTENDED_ONLY, LVT_MASKED, 0x107ff},
};

static bool x2apic(const struct pmu_apic *apic)
{
    return apic->base & BASE_X2APIC;
}

/* Null unless this APIC, in its present mode, has the register and allows the access. */
static const struct apic_register *find(const struct pmu_apic *apic, unsigned index,
                                        unsigned access)
{
    unsigned absent =
        (x2apic(apic) ? XAPIC_ONLY : X2APIC_ONLY) | (apic->extended ? PLAIN_ONLY : EXTENDED_ONLY);

    for (const struct apic_register *reg = registers; reg < registers + PMU_COUNT(registers); reg++)
        if (index - reg->first < reg->count && !(reg->flags & absent))
            return (reg->flags & access) == access ? reg : NULL;
    return NULL;
}

static void drive(const struct pmu_apic *apic, enum pmu_cpu_line line, unsigned value)
{
    if (apic->lines.signal)
        apic->lines.signal(apic->lines.context, apic->id, line, value);
}

/* The highest vector in the ISR or the IRR, or 0. */
static unsigned highest(const struct pmu_apic *apic, unsigned set)
{
    for (unsigned i = VECTOR_WORDS; i--;)
        if (apic->regs[set + i])
            return 32 * i + 31 - __builtin_clz(apic->regs[set + i]);
    return 0;
}

static void mark(struct pmu_apic *apic, unsigned set, unsigned vector, bool on)
{
    uint32_t *word = &apic->regs[set + vector / 32], bit = PMU_BIT(vector % 32);

    *word = on ? *word | bit : *word & ~bit;
}

static void update_request(struct pmu_apic *apic)
{
    apic->regs[PPR] = pmu_max(apic->regs[TPR], highest(apic, ISR) & 0xf0);

    bool requesting = highest(apic, IRR) >> 4 > apic->regs[PPR] >> 4;

    if (requesting != apic->requesting) {
        apic->requesting = requesting;
        drive(apic, PMU_LINE_INTERRUPT, requesting);
    }
}

/* Resets the APIC as INIT does. The base MSR, and so the mode, stays. */
static void reset(struct pmu_apic *apic)
{
    for (unsigned i = 0; i < PMU_APIC_REGISTERS; i++) {
        const struct apic_register *reg = find(apic, i, 0);

        apic->regs[i] = reg ? reg->reset : 0;
    }
    apic->errors = 0;
    apic->timer = (struct pmu_apic_timer){.bus_ticks = apic->timer.bus_ticks};
    update_request(apic);
}

struct pmu_apic_message pmu_apic_message(uint32_t word, uint32_t destination)
{
    return (struct pmu_apic_message){
        .vector = pmu_bits(word, 0, 8),
        .delivery = pmu_bits(word, 8, 3),
        .logical = pmu_bits(word, 11, 1),
        .level_triggered = pmu_bits(word, 15, 1),
        .destination = destination,
    };
}

static void accept(struct pmu_apic *apic, const struct pmu_apic_message *message)
{
    switch (message->delivery) {
    case PMU_DELIVER_FIXED:
    case PMU_DELIVER_LOWEST_PRIORITY:
        if (message->vector < FIRST_VECTOR) {
            apic->errors |= ERROR_ILLEGAL_VECTOR;
        } else if (apic->regs[SVR] & SVR_ENABLE) {
            mark(apic, IRR, message->vector, true);
            mark(apic, TMR, message->vector, message->level_triggered);
            update_request(apic);
        }
        break;
    case PMU_DELIVER_NMI:
        drive(apic, PMU_LINE_NMI, 0);
        break;
    case PMU_DELIVER_INIT:
        reset(apic);
        drive(apic, PMU_LINE_INIT, 0);
        break;
    case PMU_DELIVER_STARTUP:
        drive(apic, PMU_LINE_STARTUP, message->vector);
        break;
    default: /* there is no SMM and no 8259 */
        break;
    }
}

static uint32_t logical_id(const struct pmu_apic *apic)
{
    return x2apic(apic) ? (apic->id / 16) << 16 | 1u << apic->id % 16 : apic->regs[LDR] >> 24;
}

static bool addressed(const struct pmu_apic *apic, const struct pmu_apic_message *message)
{
    if (message->cores)
        return pmu_bits(message->cores, apic->id, 1);
    if (message->destination == (x2apic(apic) ? UINT32_MAX : UINT8_MAX))
        return true;
    if (!message->logical)
        return message->destination == apic->id;

    bool flat = apic->regs[DFR] >> 28;
    unsigned member_bits = x2apic(apic) ? 16 : flat ? 8 : 4;

    return message->destination >> member_bits == logical_id(apic) >> member_bits &&
           message->destination & logical_id(apic) & PMU_MASK(member_bits);
}

bool pmu_apic_receive(struct pmu_apic *apic, const struct pmu_apic_message *message)
{
    if (!(apic->base & BASE_ENABLE) || !addressed(apic, message))
        return false;
    accept(apic, message);
    return true;
}

static bool masked(const struct pmu_apic *apic, unsigned lvt)
{
    return !find(apic, lvt, LVT) || apic->regs[lvt] & LVT_MASKED;
}

static bool raise_local(struct pmu_apic *apic, unsigned lvt)
{
    struct pmu_apic_message message = pmu_apic_message(apic->regs[lvt], 0);

    if (masked(apic, lvt))
        return false;
    if (lvt == LVT_COUNTER && apic->masks_pmi)
        apic->regs[lvt] |= LVT_MASKED;
    if (message.delivery == PMU_DELIVER_FIXED || message.delivery == PMU_DELIVER_NMI)
        accept(apic, &message);
    return true;
}

static unsigned entry_for(enum pmu_interrupt interrupt)
{
    return interrupt == PMU_INTERRUPT_IBS ? LVT_EXTENDED : LVT_COUNTER;
}

static bool raise_from_pmu(void *context, enum pmu_interrupt interrupt)
{
    return raise_local(context, entry_for(interrupt));
}

static bool masked_for_pmu(void *context, enum pmu_interrupt interrupt)
{
    return masked(context, entry_for(interrupt));
}

int pmu_apic_acknowledge(struct pmu_apic *apic)
{
    unsigned vector = highest(apic, IRR);

    if (!apic->requesting)
        return -1;
    mark(apic, IRR, vector, false);
    mark(apic, ISR, vector, true);
    update_request(apic);
    return vector;
}

static void end_interrupt(struct pmu_apic *apic)
{
    unsigned vector = highest(apic, ISR);

    mark(apic, ISR, vector, false);
    if (pmu_bits(apic->regs[TMR + vector / 32], vector % 32, 1))
        apic->bus.end_of_interrupt(apic->bus.context, vector);
}

static void send_ipi(struct pmu_apic *apic, uint32_t command)
{
    uint32_t high = apic->regs[ICR_HIGH], self = PMU_BIT(apic->id);
    struct pmu_apic_message message = pmu_apic_message(command, x2apic(apic) ? high : high >> 24);
    const uint32_t shorthands[] = {0, [TO_SELF] = self, [TO_ALL] = UINT32_MAX, [TO_OTHERS] = ~self};

    /* The de-assert that old start-up sequences send after INIT does nothing. */
    if (message.level_triggered && !(command & ICR_ASSERT))
        return;
    message.level_triggered = false;
    message.cores = shorthands[pmu_bits(command, 18, 2)];
    apic->bus.send(apic->bus.context, &message);
}

uint64_t pmu_apic_deadline(const struct pmu_apic *apic)
{
    return apic->timer.due && !(apic->regs[LVT_TIMER] & LVT_MASKED) ? apic->timer.due : UINT64_MAX;
}

void pmu_apic_tick(struct pmu_apic *apic)
{
    if (pmu_apic_timer_expire(&apic->timer, pmu_core_time(apic->core),
                              apic->regs[LVT_TIMER] & LVT_PERIODIC))
        raise_local(apic, LVT_TIMER);
}

static uint32_t read_register(struct pmu_apic *apic, unsigned index)
{
    pmu_apic_tick(apic);
    switch (index) {
    case ID:
        return x2apic(apic) ? apic->id : apic->id << 24;
    case LDR:
        return x2apic(apic) ? logical_id(apic) : apic->regs[LDR];
    case INITIAL_COUNT:
        return apic->timer.initial;
    case CURRENT_COUNT:
        return pmu_apic_timer_count(&apic->timer, pmu_core_time(apic->core));
    default:
        return apic->regs[index];
    }
}

static void mask_all(struct pmu_apic *apic)
{
    for (unsigned i = 0; i < PMU_APIC_REGISTERS; i++)
        if (find(apic, i, LVT))
            apic->regs[i] |= LVT_MASKED;
}

static void after_write(struct pmu_apic *apic, unsigned index, uint32_t old)
{
    uint32_t value = apic->regs[index];
    uint64_t now = pmu_core_time(apic->core);

    switch (index) {
    case EOI:
        end_interrupt(apic);
        break;
    case SVR:
        if (!(value & SVR_ENABLE))
            mask_all(apic);
        break;
    case ESR:
        apic->regs[ESR] = apic->errors;
        apic->errors = 0;
        break;
    case ICR:
        send_ipi(apic, value);
        break;
    case SELF_IPI:
        send_ipi(apic, value | TO_SELF << 18);
        break;
    case LVT_TIMER:
        if ((value ^ old) & LVT_TSC_DEADLINE)
            pmu_apic_timer_start(&apic->timer, now, 0);
        break;
    case LVT_COUNTER:
        if (!(value & LVT_MASKED))
            pmu_core_unmask(apic->core);
        break;
    case INITIAL_COUNT:
        if (!(apic->regs[LVT_TIMER] & LVT_TSC_DEADLINE))
            pmu_apic_timer_start(&apic->timer, now, value);
        break;
    case DIVIDE:
        pmu_apic_timer_set_divide(&apic->timer, now, value);
        break;
    default:
        break;
    }
}

static void write_register(struct pmu_apic *apic, const struct apic_register *reg, unsigned index,
                           uint32_t value)
{
    pmu_apic_tick(apic);

    uint64_t deadline = pmu_apic_deadline(apic);
    uint32_t old = apic->regs[index];

    if ((reg->flags & LVT) == LVT && !(apic->regs[SVR] & SVR_ENABLE))
        value |= LVT_MASKED;
    if (index == LVT_TIMER && !apic->has_tsc_deadline)
        value &= ~LVT_TSC_DEADLINE;
    apic->regs[index] ^= (old ^ value) & reg->writable;
    after_write(apic, index, old);
    update_request(apic);
    if (pmu_apic_deadline(apic) != deadline)
        drive(apic, PMU_LINE_TIMER, 0);
}

static bool decodes(const struct pmu_apic *apic, uint64_t pa)
{
    return (apic->base & (BASE_ENABLE | BASE_X2APIC)) == BASE_ENABLE &&
           pa / PAGE == apic->base / PAGE;
}

bool pmu_apic_read(struct pmu_apic *apic, uint64_t pa, unsigned size, uint64_t *value)
{
    unsigned index = pa % PAGE / 16, byte = pa % 16;

    if (!decodes(apic, pa))
        return false;
    *value = 0;
    if (byte < sizeof(uint32_t) && find(apic, index, READ))
        *value = pmu_bits(read_register(apic, index), 8 * byte, 8 * size);
    return true;
}

bool pmu_apic_write(struct pmu_apic *apic, uint64_t pa, unsigned size, uint64_t value)
{
    unsigned index = pa % PAGE / 16;

    if (!decodes(apic, pa))
        return false;

    const struct apic_register *reg = find(apic, index, WRITE);

    if (reg && pa % 16 == 0 && size >= sizeof(uint32_t))
        write_register(apic, reg, index, value);
    return true;
}

bool pmu_apic_has_msr(uint32_t address)
{
    return address == MSR_BASE || address == MSR_TSC_DEADLINE || address - MSR_X2APIC < X2APIC_MSRS;
}

bool pmu_apic_rdmsr(struct pmu_apic *apic, uint32_t address, uint64_t *value)
{
    unsigned index = address - MSR_X2APIC;

    if (address == MSR_BASE) {
        *value = apic->base;
    } else if (address == MSR_TSC_DEADLINE && apic->has_tsc_deadline) {
        pmu_apic_tick(apic);
        *value = apic->timer.tsc_deadline;
    } else if (x2apic(apic) && find(apic, index, READ)) {
        *value = read_register(apic, index);
        if (index == ICR)
            *value |= (uint64_t)apic->regs[ICR_HIGH] << 32;
    } else {
        return false;
    }
    return true;
}

static bool write_base(struct pmu_apic *apic, uint64_t value)
{
    uint64_t address_bits = PMU_MASK(pmu_profile_pa_bits(pmu_core_profile(apic->core))) & -PAGE;
    bool enable = value & BASE_ENABLE, to_x2apic = value & BASE_X2APIC;

    if (value & ~(address_bits | BASE_BSP | BASE_X2APIC | BASE_ENABLE))
        return false;
    /* x2APIC mode is entered only from xAPIC mode, and left only by switching the APIC off. */
    if (to_x2apic ? !(enable && apic->base & BASE_ENABLE) : enable && x2apic(apic))
        return false;
    apic->base = value;
    if (!enable)
        reset(apic);
    return true;
}

static void write_tsc_deadline(struct pmu_apic *apic, uint64_t value)
{
    if (!(apic->regs[LVT_TIMER] & LVT_TSC_DEADLINE))
        return;

    uint64_t now = pmu_core_time(apic->core);

    pmu_apic_tick(apic);
    pmu_apic_timer_set_deadline(&apic->timer, now, now + pmu_core_tsc_offset(apic->core), value);
    pmu_apic_tick(apic);
    drive(apic, PMU_LINE_TIMER, 0);
}

bool pmu_apic_wrmsr(struct pmu_apic *apic, uint32_t address, uint64_t value)
{
    if (address == MSR_BASE)
        return write_base(apic, value);
    if (address == MSR_TSC_DEADLINE) {
        write_tsc_deadline(apic, value);
        return apic->has_tsc_deadline;
    }

    unsigned index = address - MSR_X2APIC;
    const struct apic_register *reg = x2apic(apic) ? find(apic, index, WRITE) : NULL;
    uint64_t checked = index == ICR ? (uint32_t)value : value;

    if (!reg || checked & ~(uint64_t)(reg->writable | ((reg->flags & LVT) == LVT ? LVT_STATUS : 0)))
        return false;
    if (index == ICR)
        apic->regs[ICR_HIGH] = value >> 32;
    write_register(apic, reg, index, value);
    return true;
}

unsigned pmu_apic_cr8(const struct pmu_apic *apic)
{
    return apic->regs[TPR] >> 4;
}

void pmu_apic_set_cr8(struct pmu_apic *apic, unsigned value)
{
    write_register(apic, find(apic, TPR, WRITE), TPR, value << 4);
}

void pmu_apic_init(struct pmu_apic *apic, struct pmu_core *core, const struct pmu_cpu_lines *lines,
                   const struct pmu_apic_bus *bus)
{
    const struct pmu_profile *profile = pmu_core_profile(core);
    unsigned id = pmu_core_index(core);
    uint32_t features[4];

    pmu_core_cpuid(core, 1, 0, features);
    *apic = (struct pmu_apic){
        .core = core,
        .lines = *lines,
        .bus = *bus,
        .id = id,
        .extended = pmu_profile_has(profile, PMU_TRAIT_EXTENDED_APIC),
        .has_tsc_deadline = features[2] & CPUID_TSC_DEADLINE,
        .masks_pmi = pmu_profile_has(profile, PMU_TRAIT_MASKS_LVTPC),
        .base = PMU_APIC_BASE | BASE_ENABLE | (id ? 0 : BASE_BSP),
        .timer.bus_ticks = pmu_profile_bus_ratio(profile),
    };
    reset(apic);
    pmu_core_set_wire(core, &(struct pmu_wire){apic, raise_from_pmu, masked_for_pmu});
}

void pmu_apic_state(struct pmu_apic *apic, struct pmu_state *state)
{
    PMU_STATE(state, apic->base);
    PMU_STATE(state, apic->regs);
    PMU_STATE(state, apic->errors);
    PMU_STATE(state, apic->requesting);
    PMU_STATE(state, apic->timer);
}
