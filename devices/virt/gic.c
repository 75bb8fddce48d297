#include "devices/virt/gic.h"

#include "base/bits.h"

/* The CPU interface's registers have op0 3 and op1 0. */
#define ICC(crn, crm, op2) (3 << 14 | (crn) << 7 | (crm) << 3 | (op2))

enum {
    PMR = ICC(4, 6, 0),
    IAR0 = ICC(12, 8, 0),
    EOIR0,
    HPPIR0,
    BPR0,
    AP0R0,
    AP1R0 = ICC(12, 9, 0),
    DIR = ICC(12, 11, 1),
    RPR = ICC(12, 11, 3),
    SGI1R = ICC(12, 11, 5),
    ASGI1R,
    SGI0R,
    IAR1 = ICC(12, 12, 0),
    EOIR1,
    HPPIR1,
    BPR1,
    CTLR,
    SRE,
    IGRPEN0,
    IGRPEN1,
};

enum { PRIORITY_SHIFT = 3, IDLE = 0xff };
enum { LEAST_POINT = PRIORITY_SHIFT - 1, GREATEST_POINT = 7 }; /* group 1's least is one more */
enum { CTLR_COMMON_POINT = 1 << 0, CTLR_SPLIT_EOI = 1 << 1 };
enum { CTLR_FIXED = (7 - PRIORITY_SHIFT) << 8 | 1 << 15 }; /* PRIbits and A3V */
enum { SRE_FIXED = 7 }; /* no memory-mapped interface or bypass */
enum { ID_BITS = 16, FIRST_SPECIAL_ID = 1020 };

static uint32_t bit_of(unsigned id)
{
    return 1U << id % PMU_GIC_BANK;
}

struct pmu_gic_bank *pmu_gic_bank(struct pmu_gic *gic, unsigned core, unsigned id)
{
    return id < PMU_GIC_FIRST_SPI ? &gic->state.cores[core].own
                                  : &gic->state.shared[id / PMU_GIC_BANK - 1];
}

uint32_t pmu_gic_pending(const struct pmu_gic_bank *bank)
{
    return bank->latched | (bank->level & ~bank->edge);
}

bool pmu_gic_group(struct pmu_gic *gic, unsigned core, unsigned id)
{
    return pmu_gic_bank(gic, core, id)->group & bit_of(id);
}

static unsigned priority_of(struct pmu_gic *gic, unsigned core, unsigned id)
{
    return pmu_gic_bank(gic, core, id)->priority[id % PMU_GIC_BANK];
}

/* The bits of a priority that decide whether it preempts. */
static unsigned group_bits(const struct pmu_gic_interface *interface, bool group)
{
    bool has_own_point = group && !(interface->control & CTLR_COMMON_POINT);

    return IDLE << (has_own_point ? interface->binary_point[1] : interface->binary_point[0] + 1) &
           IDLE;
}

static unsigned running_priority(const struct pmu_gic_interface *interface)
{
    uint32_t active = interface->active_priorities[0] | interface->active_priorities[1];

    return active ? (unsigned)__builtin_ctz(active) << PRIORITY_SHIFT : IDLE;
}

enum pmu_gic_obstacle pmu_gic_obstacle(struct pmu_gic *gic, unsigned core, unsigned id)
{
    const struct pmu_gic_core *own = &gic->state.cores[core];
    const struct pmu_gic_bank *bank = pmu_gic_bank(gic, core, id);
    bool group = pmu_gic_group(gic, core, id);
    unsigned priority = priority_of(gic, core, id);
    unsigned bits = group_bits(&own->interface, group), running = running_priority(&own->interface);
    const bool applies[] = {
        [PMU_GIC_ASLEEP] = own->asleep,
        [PMU_GIC_DISABLED] = !(bank->enabled & bit_of(id)),
        [PMU_GIC_ROUTED_AWAY] = id >= PMU_GIC_FIRST_SPI && gic->state.routes[id] != core,
        [PMU_GIC_DISTRIBUTOR_OFF] = !pmu_bits(gic->state.groups, group, 1),
        [PMU_GIC_INTERFACE_OFF] = !own->interface.enabled[group],
        [PMU_GIC_PRIORITY_MASKED] = priority >= own->interface.mask,
        [PMU_GIC_ACTIVE] = bank->active & bit_of(id),
        [PMU_GIC_OUTRANKED] = running != IDLE && (priority & bits) >= (running & bits),
        [PMU_GIC_NO_OBSTACLE] = true,
    };
    enum pmu_gic_obstacle first = 0;

    while (!applies[first])
        first++;
    return first;
}

static enum pmu_gic_signal signal_due(struct pmu_gic *gic, unsigned core)
{
    unsigned id = gic->state.cores[core].offered;

    if (id == PMU_GIC_SPURIOUS || pmu_gic_obstacle(gic, core, id) != PMU_GIC_NO_OBSTACLE)
        return PMU_GIC_QUIET;
    return pmu_gic_group(gic, core, id) ? PMU_GIC_IRQ : PMU_GIC_FIQ;
}

static void update_signal(struct pmu_gic *gic, unsigned core)
{
    enum pmu_gic_signal signal = signal_due(gic, core);

    if (signal != gic->state.cores[core].signal) {
        gic->state.cores[core].signal = signal;
        gic->wires.signal(gic->wires.context, core, signal);
    }
}

/* Of equal priorities, the lowest number is offered. */
static void update_core(struct pmu_gic *gic, unsigned core)
{
    unsigned best = PMU_GIC_SPURIOUS, best_priority = IDLE;

    for (unsigned first = 0; first < PMU_GIC_INTERRUPTS; first += PMU_GIC_BANK) {
        const struct pmu_gic_bank *bank = pmu_gic_bank(gic, core, first);

        for (uint32_t left = pmu_gic_pending(bank) & ~bank->active; left; left &= left - 1) {
            unsigned id = first + __builtin_ctz(left);

            if (priority_of(gic, core, id) < best_priority &&
                pmu_gic_obstacle(gic, core, id) >= PMU_GIC_PRIORITY_MASKED) {
                best = id;
                best_priority = priority_of(gic, core, id);
            }
        }
    }
    gic->state.cores[core].offered = best;
    update_signal(gic, core);
}

void pmu_gic_update(struct pmu_gic *gic)
{
    for (unsigned core = 0; core < gic->cores; core++)
        update_core(gic, core);
}

static void update_receiver(struct pmu_gic *gic, unsigned core, unsigned id)
{
    uint64_t receiver = id < PMU_GIC_FIRST_SPI ? core : gic->state.routes[id];

    if (receiver < gic->cores)
        update_core(gic, receiver);
}

void pmu_gic_set(struct pmu_gic *gic, unsigned core, unsigned id, bool asserted)
{
    struct pmu_gic_bank *bank = pmu_gic_bank(gic, core, id);

    if (asserted == !!(bank->level & bit_of(id)))
        return;
    bank->level ^= bit_of(id);
    bank->latched |= bank->level & bank->edge & bit_of(id);
    update_receiver(gic, core, id);
}

void pmu_gic_power(struct pmu_gic *gic, unsigned core, bool on)
{
    gic->state.cores[core].asleep = !on;
    gic->state.cores[core].interface =
        (struct pmu_gic_interface){.binary_point = {LEAST_POINT, LEAST_POINT + 1}};
    update_core(gic, core);
}

void pmu_gic_init(struct pmu_gic *gic, unsigned cores, const struct pmu_gic_wires *wires)
{
    *gic = (struct pmu_gic){*wires, .cores = cores};
    for (unsigned core = 0; core < cores; core++) {
        gic->state.cores[core].own.edge = PMU_MASK(PMU_GIC_SGIS);
        pmu_gic_power(gic, core, false);
    }
}

static unsigned highest_pending(struct pmu_gic *gic, unsigned core, bool group)
{
    unsigned id = gic->state.cores[core].offered;

    return id != PMU_GIC_SPURIOUS && pmu_gic_group(gic, core, id) == group ? id : PMU_GIC_SPURIOUS;
}

static unsigned acknowledge(struct pmu_gic *gic, unsigned core, bool group)
{
    struct pmu_gic_core *own = &gic->state.cores[core];
    unsigned id = highest_pending(gic, core, group);

    if (id == PMU_GIC_SPURIOUS || own->signal == PMU_GIC_QUIET)
        return PMU_GIC_SPURIOUS;

    struct pmu_gic_bank *bank = pmu_gic_bank(gic, core, id);
    unsigned priority = priority_of(gic, core, id) & group_bits(&own->interface, group);

    bank->active |= bit_of(id);
    bank->latched &= ~bit_of(id);
    own->interface.active_priorities[group] |= 1U << (priority >> PRIORITY_SHIFT);
    update_core(gic, core);
    gic->wires.acknowledged(gic->wires.context, core, id);
    return id;
}

static void deactivate(struct pmu_gic *gic, unsigned core, unsigned id)
{
    if (id < PMU_GIC_INTERRUPTS) {
        pmu_gic_bank(gic, core, id)->active &= ~bit_of(id);
        update_receiver(gic, core, id);
    }
}

/* A write for a special number, or for a group that is not the running one, is ignored. */
static void end_interrupt(struct pmu_gic *gic, unsigned core, bool group, unsigned id)
{
    struct pmu_gic_interface *interface = &gic->state.cores[core].interface;
    uint32_t active = interface->active_priorities[0] | interface->active_priorities[1];
    uint32_t highest = active & -active;

    if (id >= FIRST_SPECIAL_ID || !(interface->active_priorities[group] & highest))
        return;
    interface->active_priorities[group] &= ~highest;
    if (!(interface->control & CTLR_SPLIT_EOI))
        deactivate(gic, core, id);
}

/* With one security state, ICC_SGI1R_EL1 sends either group, and the others only group 0. */
static void send(struct pmu_gic *gic, unsigned sender, bool any_group, uint64_t value)
{
    enum { ID = 24, TO_OTHERS = 40 };
    const uint64_t other_cluster = UINT64_C(0x00fff0ff00ff0000); /* Aff3, RS, Aff2 and Aff1 */
    unsigned id = pmu_bits(value, ID, 4);
    uint64_t targets = value & PMU_BIT(TO_OTHERS) ? ~PMU_BIT(sender)
                       : value & other_cluster    ? 0
                                                  : value;

    for (unsigned core = 0; core < gic->cores; core++) {
        if (targets >> core & 1 && (any_group || !pmu_gic_group(gic, core, id))) {
            gic->state.cores[core].own.latched |= bit_of(id);
            update_core(gic, core);
        }
    }
}

bool pmu_gic_read(struct pmu_gic *gic, unsigned core, uint32_t address, uint64_t *value)
{
    const struct pmu_gic_interface *interface = &gic->state.cores[core].interface;

    switch (address) {
    case PMR:
        *value = interface->mask;
        break;
    case IAR0:
    case IAR1:
        *value = acknowledge(gic, core, address == IAR1);
        break;
    case HPPIR0:
    case HPPIR1:
        *value = highest_pending(gic, core, address == HPPIR1);
        break;
    case BPR0:
        *value = interface->binary_point[0];
        break;
    case BPR1:
        *value = interface->control & CTLR_COMMON_POINT
                     ? pmu_min(interface->binary_point[0] + 1, GREATEST_POINT)
                     : interface->binary_point[1];
        break;
    case AP0R0:
    case AP1R0:
        *value = interface->active_priorities[address == AP1R0];
        break;
    case RPR:
        *value = running_priority(interface);
        break;
    case CTLR:
        *value = CTLR_FIXED | interface->control;
        break;
    case SRE:
        *value = SRE_FIXED;
        break;
    case IGRPEN0:
    case IGRPEN1:
        *value = interface->enabled[address == IGRPEN1];
        break;
    default:
        return false;
    }
    return true;
}

bool pmu_gic_write(struct pmu_gic *gic, unsigned core, uint32_t address, uint64_t value)
{
    struct pmu_gic_interface *interface = &gic->state.cores[core].interface;

    switch (address) {
    case PMR:
        interface->mask = value & PMU_GIC_PRIORITY_MASK;
        break;
    case EOIR0:
    case EOIR1:
        end_interrupt(gic, core, address == EOIR1, pmu_bits(value, 0, ID_BITS));
        break;
    case DIR:
        if (interface->control & CTLR_SPLIT_EOI)
            deactivate(gic, core, pmu_bits(value, 0, ID_BITS));
        break;
    case BPR0:
        interface->binary_point[0] = pmu_max(value & GREATEST_POINT, LEAST_POINT);
        break;
    case BPR1:
        if (!(interface->control & CTLR_COMMON_POINT))
            interface->binary_point[1] = pmu_max(value & GREATEST_POINT, LEAST_POINT + 1);
        break;
    case AP0R0:
    case AP1R0:
        interface->active_priorities[address == AP1R0] = value;
        break;
    case SGI0R:
    case SGI1R:
    case ASGI1R:
        send(gic, core, address == SGI1R, value);
        break;
    case CTLR:
        interface->control = value & (CTLR_COMMON_POINT | CTLR_SPLIT_EOI);
        break;
    case SRE:
        break;
    case IGRPEN0:
    case IGRPEN1:
        interface->enabled[address == IGRPEN1] = value & 1;
        update_core(gic, core);
        break;
    default:
        return false;
    }
    update_signal(gic, core);
    return true;
}
