/*
 * Intel's architectural LBR, which CPUID describes. Entry 0 is the newest, each entry has a third
 * register with its type and cycles, and software chooses the depth. XSAVES can store it all.
 */
#include "model/x86/intel/intel.h"

enum { LBR_ENABLE = 1 << 0, LBR_OS = 1 << 1, LBR_USR = 1 << 2, CALL_STACK = 1 << 3 }; /* LBR_CTL */
enum { FIRST_CLASS = 16, LEAST_DEPTH = 8, ADDRESS_BITS = 48, LBR_LEAF = 0x1c };

void pmu_intel_describe_arch_lbr(const struct pmu_core *core, struct pmu_lbr_setup *setup)
{
    static const unsigned classes[] = {
        PMU_CONDITIONALS,   PMU_JUMPS,   PMU_INDIRECT_JUMPS, PMU_CALLS,
        PMU_INDIRECT_CALLS, PMU_RETURNS, PMU_FAR_TRANSFERS,
    };
    uint64_t control = core->registers[PMU_STORED_LBR_SELECT];
    struct pmu_branch_filter *filter = &setup->filter;

    setup->enabled = control & LBR_ENABLE;
    *filter = (struct pmu_branch_filter){
        .user = control & LBR_USR, .kernel = control & LBR_OS, .no_calls_to_next = true};
    for (size_t i = 0; i < PMU_COUNT(classes); i++)
        if (control >> (FIRST_CLASS + i) & 1)
            filter->kinds |= classes[i];
    filter->call_stack = control & CALL_STACK && filter->kinds & PMU_RETURNS;
}

void pmu_intel_arch_lbr_cpuid(const struct pmu_intel_part *part, uint32_t leaf, uint32_t subleaf,
                              uint32_t out[4])
{
    enum { PRESENT = 1 << 19, COMPONENT = 15, SUPERVISOR = 1, DEEP_SLEEP_CLEARS = 1 << 30 };
    enum { ALL_FILTERS = 7, ALL_INFO = 7 };
    const uint32_t linear_addresses = 1U << 31;
    /* LBR_CTL, LBR_DEPTH, the last event record, and the entries. */
    uint32_t bytes = (2 + 3 + 3 * part->lbr_depth) * sizeof(uint64_t);

    if (part->lbr_format != PMU_INTEL_ARCH_LBR_FORMAT)
        return;
    if (leaf == 7 && !subleaf) {
        out[PMU_EDX] |= PRESENT;
    } else if (leaf == LBR_LEAF) {
        out[PMU_EAX] = linear_addresses | DEEP_SLEEP_CLEARS;
        for (unsigned depth = LEAST_DEPTH; depth <= part->lbr_depth; depth *= 2)
            out[PMU_EAX] |= 1U << (depth / LEAST_DEPTH - 1);
        out[PMU_EBX] = ALL_FILTERS;
        out[PMU_ECX] = ALL_INFO;
    } else if (leaf == 0xd && subleaf == 1) {
        out[PMU_EBX] += bytes;
        out[PMU_ECX] |= 1 << COMPONENT;
    } else if (leaf == 0xd && subleaf == COMPONENT) {
        out[PMU_EAX] = bytes;
        out[PMU_ECX] = SUPERVISOR;
    }
}

static void debug_exception(struct pmu_core *core)
{
    pmu_x86_debug_exception(core);
    core->registers[PMU_STORED_LBR_SELECT] &= ~(uint64_t)LBR_ENABLE;
}

static const char *refuse_depth(uint64_t value)
{
    return value < LEAST_DEPTH || value > PMU_MAX_BRANCHES || value & (value - 1)
               ? "CPUID leaf 0x1c does not offer that depth"
               : NULL;
}

static uint64_t read_depth(const struct pmu_core *core, unsigned index)
{
    (void)index;
    return core->lbr.stack.depth;
}

/* A debugger's write may have any value. */
static void write_depth(struct pmu_core *core, unsigned index, uint64_t value)
{
    (void)index;
    if (!refuse_depth(value))
        pmu_lbr_clear(core, (unsigned)value);
}

/* The bits above an address become copies of its top bit, whatever is written. */
static void write_from(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->lbr.stack.entries[pmu_lbr_slot(core, index)].from = pmu_sign_extend(value, ADDRESS_BITS);
}

static void write_to(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->lbr.stack.entries[pmu_lbr_slot(core, index)].to = pmu_sign_extend(value, ADDRESS_BITS);
}

static uint64_t read_event(const struct pmu_core *core, unsigned index)
{
    return core->lbr.last[index];
}

static void write_event(struct pmu_core *core, unsigned index, uint64_t value)
{
    core->lbr.last[index] =
        index == PMU_LAST_EVENT_INFO ? value : pmu_sign_extend(value, ADDRESS_BITS);
}

static const struct pmu_field control_fields[] = {
    PMU_FLAG("lbr_en", 0, "record branches; a #DB clears this"),
    PMU_FLAG("os", 1, "record those that end at CPL 0"),
    PMU_FLAG("usr", 2, "record those that end above CPL 0"),
    PMU_FLAG("call_stack", 3, "a return removes the newest entry"),
    PMU_FLAG("cond", 16, "record conditional branches"),
    PMU_FLAG("near_rel_jmp", 17, "record near relative jumps"),
    PMU_FLAG("near_ind_jmp", 18, "record near indirect jumps"),
    PMU_FLAG("near_rel_call", 19, "record near relative calls, but for those to the next address"),
    PMU_FLAG("near_ind_call", 20, "record near indirect calls"),
    PMU_FLAG("near_ret", 21, "record near returns"),
    PMU_FLAG("other_branch", 22, "record far branches, interrupts and exceptions"),
};

static const struct pmu_field depth_fields[] = {PMU_FIELD("depth", 0, 8, "8, 16 or 32")};

/* The last event record lacks the last two. */
static const struct pmu_field info_fields[] = {
    PMU_FIELD("br_type", 56, 4,
              "0 conditional, 1 indirect jump, 2 jump, 3 indirect call, 4 call, 5 return, 8 other"),
    PMU_FIELD("tsx", 61, 2, "recorded as 0, as no transaction runs"),
    PMU_FLAG("mispredict", 63, "it was mispredicted"),
    PMU_FIELD("cycles", 0, 16, "since the entry before it was recorded; it stops at 65535"),
    PMU_FLAG("cycles_valid", 60, "the LBR has been recording ever since that entry"),
};

#define EVENT(which) \
    .first = (which), .read = read_event, .write = write_event, .live = PMU_ALL_BITS

void pmu_intel_add_arch_lbr(struct pmu_x86_builder *builder, const struct pmu_intel_part *part)
{
    uint8_t depth = part->lbr_depth;
    const struct pmu_row rows[] = {
        {"LBR_CTL", "ARCH_LBR_CTL", 0x14ce, .storage = PMU_STORED_LBR_SELECT,
         .role = PMU_ROLE_LBR_SELECT, PMU_FIELDS(control_fields),
         .doc = "Turns the LBR on, and chooses the branches that it records"},
        {"LBR_DEPTH", "ARCH_LBR_DEPTH", 0x14cf, PMU_FIELDS(depth_fields), .reset = depth,
         .read = read_depth, .write = write_depth, .refuses = refuse_depth,
         .doc = "The entries in use; those past them fault. Any write clears them all"},
        {"LBR_FROM#", "LBR_#_FROM_IP", 0x1500, depth, .role = PMU_ROLE_LBR_FROM,
         .write = write_from,
         .doc = "A taken branch; entry 0 is the newest. All ones if its level is not recorded"},
        {"LBR_TO#", "LBR_#_TO_IP", 0x1600, depth, .role = PMU_ROLE_LBR_TO, .write = write_to,
         .doc = "Where that branch went"},
        {"LBR_INFO#", "LBR_#_INFO", 0x1200, depth, .flags = PMU_ROW_LENIENT,
         .role = PMU_ROLE_LBR_INFO, PMU_FIELDS(info_fields), .doc = "More about that branch"},
        {"LER_FROM_IP", "LASTINTFROMIP", 0x1dd, EVENT(PMU_LAST_EVENT_FROM),
         .doc = "The newest entry when the last interrupt or exception came"},
        {"LER_TO_IP", "LASTINTTOIP", 0x1de, EVENT(PMU_LAST_EVENT_TO),
         .doc = "The target of that branch"},
        {"LER_INFO", NULL, 0x1e0, EVENT(PMU_LAST_EVENT_INFO), .flags = PMU_ROW_LENIENT,
         .fields = info_fields, .field_count = PMU_COUNT(info_fields) - 2,
         .doc = "More about that branch"},
    };

    PMU_ADD_TABLE(builder, rows, PMU_GROUP_BRANCHES, "events/intel/lbr.c, include/asm/msr-index.h");
    builder->profile.lbr = (struct pmu_lbr_format){.depth = depth,
                                                   .from_mask = PMU_ALL_BITS,
                                                   .to_mask = PMU_ALL_BITS,
                                                   .shifts = true,
                                                   .architectural = true};
    builder->profile.debug_exception = debug_exception;
}
