#include <cpuid.h>

#include "guest.h"

uint32_t loader_magic, boot_information;
void (*volatile handlers[VECTORS])(struct frame *frame);
bool intel;

extern uint64_t root_table[], gdt[];
extern char stubs[], real_mode[], real_mode_end[];

static uint64_t idt[VECTORS][2];
static struct __attribute__((packed)) {
    uint32_t reserved;
    uint64_t ring_stacks[3], trap_stacks[8], unused;
    uint16_t also_unused, bitmap;
} task_state;
static char ring_stack[STACK_BYTES], user_stack[STACK_BYTES];
static unsigned checks, failures;
static _Atomic unsigned cores_online;

void print(const char *text)
{
    while (*text)
        OUT(0x3f8, *text++);
}

void print_number(uint64_t value)
{
    if (value > 9)
        print_number(value / 10);
    print((char[]){'0' + value % 10, 0});
}

void finish(uint32_t status)
{
    OUT(0xf4, status);
}

void check_range(uint64_t value, uint64_t least, uint64_t most, const char *what)
{
    checks++;
    if (value >= least && value <= most)
        return;
    failures++;
    print(what);
    print(" is ");
    print_number(value);
    print(", not ");
    print_number(least);
    print(" to ");
    print_number(most);
    print("\n");
}

static void *escape[5];
static bool trying;
static struct frame caught;

void trap(struct frame *frame)
{
    if (handlers[frame->vector]) {
        handlers[frame->vector](frame);
        return;
    }
    if (!trying) {
        CHECK(frame->vector, NO_TRAP);
        CHECK(frame->rip, 0);
        finish(failures);
    }
    caught = *frame;
    __builtin_longjmp(escape, 1);
}

__attribute__((noinline)) struct frame try_kernel(void (*code)(void))
{
    caught.vector = NO_TRAP;
    trying = true;
    if (!__builtin_setjmp(escape))
        code();
    trying = false;
    return caught;
}

static uint64_t user_frame[5] = {0, 0, 2, (uint64_t)user_stack + STACK_BYTES - 8, USER_DATA};

static void enter_user(void)
{
    asm volatile("mov %0, %%rsp; iretq" : : "r"(user_frame) : "memory");
}

struct frame try_user(void (*code)(void), uint64_t code_segment)
{
    user_frame[0] = (uint64_t)code;
    user_frame[1] = code_segment;
    return try_kernel(enter_user);
}

static uint64_t msr_address, msr_value;

static void read_it(void)
{
    rdmsr(msr_address);
}

static void write_it(void)
{
    wrmsr(msr_address, msr_value);
}

bool rdmsr_faults(uint32_t address)
{
    msr_address = address;
    return try_kernel(read_it).vector == PROTECTION;
}

bool wrmsr_faults(uint32_t address, uint64_t value)
{
    msr_address = address;
    msr_value = value;
    return try_kernel(write_it).vector == PROTECTION;
}

void map_page(uint64_t va, const void *pa, unsigned flags)
{
    static uint64_t pool[40][512] __attribute__((aligned(PAGE)));
    static unsigned used;
    uint64_t *table = root_table;

    for (int shift = 39; shift > 12; shift -= 9) {
        uint64_t *entry = &table[va >> shift & 511];

        if (!*entry)
            *entry = (uint64_t)pool[used++] | PRESENT | WRITABLE | USER;
        table = (uint64_t *)(*entry & -PAGE);
    }
    table[va >> 12 & 511] = (uint64_t)pa | flags;
    asm volatile("invlpg (%0)" : : "r"(va) : "memory");
}

void set_trap_stack(unsigned vector, unsigned slot, uint64_t top)
{
    uint64_t stub = (uint64_t)stubs + vector * STUB_BYTES;

    task_state.trap_stacks[slot] = top;
    idt[vector][0] = (stub & 0xffff) | KERNEL_CODE << 16 | (0x8e00ul | (top ? slot : 0)) << 32 |
                     stub >> 16 << 48;
}

uint64_t fw_cfg(uint16_t key)
{
    uint64_t value = 0;

    OUT(0x510, key);
    for (int shift = 0; shift < 64; shift += 8)
        value |= (uint64_t)inb(0x511) << shift;
    return value;
}

unsigned start_cores(void)
{
    enum { INIT_OTHERS = 0xc4500, START_OTHERS = 0xc4600, START_PAGE = 2 };
    volatile char *to = (char *)(uint64_t)(START_PAGE * PAGE);
    unsigned cores = fw_cfg(5);

    for (const char *from = real_mode; from != real_mode_end; from++)
        *to++ = *from;
    APIC(APIC_ICR) = INIT_OTHERS;
    APIC(APIC_ICR) = START_OTHERS | START_PAGE;
    while (cores_online < cores)
        asm volatile("pause");
    return cores;
}

static void set_up_traps(void)
{
    uint64_t base = (uint64_t)&task_state;

    for (unsigned vector = 0; vector < VECTORS; vector++)
        set_trap_stack(vector, 0, 0);
    task_state.ring_stacks[0] = (uint64_t)ring_stack + STACK_BYTES;
    task_state.bitmap = sizeof task_state;
    gdt[TASK_STATE / 8] = (sizeof task_state - 1) | base << 16 | 0x89ul << 40;
    asm volatile("ltr %w0" : : "r"(TASK_STATE) : "memory");
}

static void load_idt(uint16_t limit)
{
    struct __attribute__((packed)) {
        uint16_t limit;
        void *base;
    } pointer = {limit, idt};

    asm volatile("lidt %0" : : "m"(pointer));
}

/* Ways to end, for the tests of the command's exit status. */

static void triple_fault(void)
{
    load_idt(0);
    asm volatile("ud2");
}

static void halt(void)
{
    asm volatile("cli; hlt");
}

static void spin(void)
{
    for (;;)
        asm volatile("");
}

static void power_off(void)
{
    OUT(0x600, (uint8_t)(1 << 5 | 5 << 2));
}

/* Repeats its input up to a full stop, and then exits with the byte that follows. */
static void echo(void)
{
    OUT(0x3fc, (uint8_t)3);
    for (char last = 0, byte;; last = byte) {
        while (!(inb(0x3fd) & 1))
            continue;
        byte = inb(0x3f8);
        if (last == '.')
            finish(byte);
        OUT(0x3f8, byte);
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} suites[] = {
    {"machine", machine_suite},
    {"smp", smp_suite},
    {"pmu", pmu_suite},
    {"lbr", lbr_suite},
    {"faults", faults_suite},
    {"triple", triple_fault},
    {"halt", halt},
    {"spin", spin},
    {"off", power_off},
    {"echo", echo},
    {"hybrid", hybrid_suite},
    {"pebs", pebs_suite},
};

static bool starts_with(const char *text, const char *word)
{
    while (*word && *text == *word)
        text++, word++;
    return !*word;
}

static void run_suite(void)
{
    const struct boot_information *information = (void *)(uint64_t)boot_information;
    const char *name = (char *)(uint64_t)information->command_line;

    while (*name && *name++ != ' ')
        continue;
    for (size_t i = 0; i < sizeof suites / sizeof *suites; i++)
        if (starts_with(name, suites[i].name))
            suites[i].run();
    print_number(checks - failures);
    print(" checks passed\n");
    finish(failures);
}

void enter_core(unsigned index, uint64_t stack_top)
{
    enum { APIC_BASE = 0x1b, APIC_ENABLE = 1 << 11, GS_BASE = 0xc0000101 };
    unsigned leaves, vendor, ignored;

    load_idt(sizeof idt - 1);
    wrmsr(APIC_BASE, rdmsr(APIC_BASE) & ~APIC_ENABLE);
    wrmsr(APIC_BASE, rdmsr(APIC_BASE) | APIC_ENABLE);
    APIC(APIC_SVR) = 0x1ff;
    cores_online++;
    while (index)
        asm volatile("sti; hlt");
    __cpuid(0, leaves, vendor, ignored, ignored);
    intel = vendor == signature_INTEL_ebx;
    set_up_traps();
    CHECK(rdmsr(GS_BASE), stack_top);
    run_suite();
}
