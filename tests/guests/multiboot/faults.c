/* Privileged behaviour that Unicorn, left to itself, gets wrong. */
#include "guest.h"

enum { IPI = 0x30, CR4_TSD = 1 << 2, ZERO_FLAG = 1 << 6, CARRY_FLAG = 1 };

/* Defines a function, or a place in one, from assembler text. */
#define CODE(name, text)    \
    extern void name(void); \
    asm(".text; " #name ": " text)

static uint8_t page[PAGE] __attribute__((aligned(PAGE)));
static volatile unsigned page_faults;

static void make_writable(struct frame *frame)
{
    (void)frame;
    page_faults++;
    map_page(WINDOW, page, PRESENT | WRITABLE);
}

/* The jump makes the faulting instruction start a block, where the kind of flags is unknown. */
static void check_flags_across_a_page_fault(void)
{
    uint64_t flags;

    handlers[PAGE_FAULT] = make_writable;
    map_page(WINDOW, page, PRESENT);
    asm volatile("cmp %k1, %k1; jmp 1f; 1: sete (%1); pushf; pop %0"
                 : "=r"(flags)
                 : "r"(WINDOW)
                 : "memory");
    CHECK(page[0], 1);
    CHECK(flags & (ZERO_FLAG | CARRY_FLAG), ZERO_FLAG);
    map_page(WINDOW, page, PRESENT);
    asm volatile("cmp $1, %k0; jmp 1f; 1: rclb (%1)" : : "r"(0), "r"(WINDOW) : "memory");
    CHECK(page[0], 3);
    CHECK(page_faults, 2);
    handlers[PAGE_FAULT] = NULL;
}

static void check_fetch_from_an_absent_page(void)
{
    page[PAGE - 5] = 0xb8; /* mov $7, %eax */
    page[PAGE - 4] = 7;

    struct frame frame = try_kernel((void (*)(void))(WINDOW + PAGE - 5));

    CHECK(frame.vector, PAGE_FAULT);
    CHECK(frame.rip, WINDOW + PAGE);
    CHECK(READ(cr2), WINDOW + PAGE);
    CHECK(frame.rax, 7);
}

volatile uint64_t watched;
CODE(touch_watched, "mov watched, %eax; movb $5, watched + 3");
CODE(after_the_store, "movb $6, watched + 3; ret");

static void check_debug_registers(void)
{
    enum { WRITES_OF_4_BYTES = 0xd << 20 | 1 << 2, EXECUTION = 1 << 0 };

    WRITE(dr1, &watched);
    WRITE(dr7, WRITES_OF_4_BYTES);

    struct frame frame = try_kernel(touch_watched);

    CHECK(frame.vector, DEBUG);
    CHECK(frame.rip, (uint64_t)after_the_store);
    CHECK(watched, 5 << 24);
    CHECK(READ(dr6) & 0xf, 2);

    WRITE(dr6, 0);
    WRITE(dr0, after_the_store);
    WRITE(dr7, EXECUTION);
    frame = try_kernel(touch_watched);
    WRITE(dr7, 0);
    CHECK(frame.vector, DEBUG);
    CHECK(frame.rip, (uint64_t)after_the_store);
    CHECK(READ(dr6) & 0xf, 1);
}

uint16_t stack_selector;
CODE(step_over_mov_ss, "mov %ss, %eax; pushf; orl $0x100, (%rsp); popf; mov %eax, %ss; nop");
CODE(after_the_step, "ud2");
CODE(load_watched_ss, "mov stack_selector, %ss");
CODE(behind_mov_ss, "nop");
CODE(after_the_shadow, "ud2");

/* Intel SDM 3A, 6.8.3: its traps wait for the next instruction, which has no breakpoint. */
static void check_that_mov_ss_holds_debug_traps(void)
{
    enum { ACCESSES_OF_2_BYTES = 0x7 << 20 | 1 << 2, EXECUTION = 1 << 0 };
    struct frame frame = try_kernel(step_over_mov_ss);

    CHECK(frame.vector, DEBUG);
    CHECK(frame.rip, (uint64_t)after_the_step);

    asm volatile("mov %%ss, %0" : "=m"(stack_selector));
    WRITE(dr6, 0);
    WRITE(dr0, behind_mov_ss);
    WRITE(dr1, &stack_selector);
    WRITE(dr7, ACCESSES_OF_2_BYTES | EXECUTION);
    frame = try_kernel(load_watched_ss);
    WRITE(dr7, 0);
    CHECK(frame.vector, DEBUG);
    CHECK(frame.rip, (uint64_t)after_the_shadow);
    CHECK(READ(dr6) & 0xf, 2);
}

CODE(rewrite_next_instruction, "incb 1f + 1; 1: mov $0, %eax; ud2");

static void check_a_store_into_the_running_block(void)
{
    for (int round = 1; round <= 3; round++)
        CHECK(try_kernel(rewrite_next_instruction).rax, round);
}

static volatile unsigned interrupts;

static void on_ipi(struct frame *frame)
{
    (void)frame;
    interrupts++;
    APIC(APIC_EOI) = 0;
}

static void check_an_interrupt_from_mmio_repeats_nothing(void)
{
    unsigned steps = 0;

    handlers[IPI] = on_ipi;
    asm volatile("sti; nop; inc %0; movl %2, %1; inc %0; jmp 1f; 1: cli"
                 : "+r"(steps), "=m"(APIC(APIC_ICR))
                 : "i"(SELF_IPI | IPI));
    CHECK(steps, 2);
    CHECK(interrupts, 1);
}

static void take_ipi(void)
{
    APIC(APIC_ICR) = SELF_IPI | IPI;
    asm volatile("sti; hlt");
}

static void check_faults_while_delivering(void)
{
    set_trap_stack(IPI, 1, WINDOW + 2 * PAGE);
    CHECK(try_kernel(take_ipi).vector, PAGE_FAULT);
    APIC(APIC_EOI) = 0;
    set_trap_stack(PAGE_FAULT, 1, WINDOW + 2 * PAGE);
    CHECK(try_kernel(take_ipi).vector, DOUBLE_FAULT);
    APIC(APIC_EOI) = 0;
    set_trap_stack(PAGE_FAULT, 1, 0);
    set_trap_stack(IPI, 1, 0);
}

static void check_task_priority(void)
{
    interrupts = 0;
    WRITE(cr8, IPI >> 4);
    CHECK(APIC(APIC_TPR), IPI);
    APIC(APIC_ICR) = SELF_IPI | IPI;
    asm volatile("sti; nop; nop; cli");
    CHECK(interrupts, 0);
    APIC(APIC_TPR) = 0x20;
    CHECK(READ(cr8), 2);
    asm volatile("sti; hlt; cli");
    CHECK(interrupts, 1);
}

/* Each entry point leaves a mark that only 64-bit code at CPL 0 could, and goes back. */
CODE(call_64, "syscall; ud2");
CODE(call_32, ".code32; syscall; ud2; .code64");
CODE(enter_32, ".code32; sysenter; .code64");
CODE(exit_32, "ud2");
CODE(from_call_64, "mov %cr0, %rax; mov $1, %r8d; sysretq");
CODE(from_call_32, "mov %cr0, %rax; mov $2, %r8d; sysretl");
CODE(from_enter_32, "mov %cr0, %rax; mov $3, %r8d; mov $exit_32, %edx; sysexitl");

static void check_system_calls(void)
{
    wrmsr(0xc0000081, (uint64_t)USER_CODE_32 << 48 | (uint64_t)KERNEL_CODE << 32);
    wrmsr(0xc0000082, (uint64_t)from_call_64);
    wrmsr(0xc0000083, (uint64_t)from_call_32);
    wrmsr(0x174, KERNEL_CODE);
    wrmsr(0x176, (uint64_t)from_enter_32);

    struct frame frame = try_user(call_64, USER_CODE);

    CHECK(frame.r8, 1);
    CHECK(frame.rip, (uint64_t)call_64 + 2);
    CHECK(frame.cs, USER_CODE);
    frame = try_user(intel ? enter_32 : call_32, USER_CODE_32);
    CHECK(frame.r8, intel ? 3 : 2);
    CHECK(frame.vector, INVALID);
    CHECK(frame.rip, (uint64_t)(intel ? enter_32 : call_32) + 2);
    CHECK(frame.cs, USER_CODE_32);
}

CODE(use_in, "in $0x80, %al; ud2");
CODE(use_out, "out %al, $0x80; ud2");
CODE(use_int, "int $0x30; ud2");
CODE(use_rdtsc, "rdtsc; ud2");
CODE(use_rdtscp, "rdtscp; ud2");
CODE(use_rdpmc, "rdpmc; ud2");

static void check_what_user_mode_may_not_do(void)
{
    void (*const refused[])(void) = {use_in, use_out, use_int, use_rdtsc, use_rdtscp, use_rdpmc};

    CHECK(try_user(use_rdtscp, USER_CODE).vector, INVALID);
    WRITE(cr4, READ(cr4) | CR4_TSD);
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        struct frame frame = try_user(refused[i], USER_CODE);

        CHECK(frame.vector, PROTECTION);
        CHECK(frame.rip, (uint64_t)refused[i]);
        CHECK(frame.error, refused[i] == use_int ? IPI * 8 + 2 : 0);
    }
}

static void check_what_is_absent(void)
{
    volatile uint32_t *nothing = (uint32_t *)0xe0000000;
    uint64_t before = rdtsc();
    unsigned core;

    CHECK_RANGE(__builtin_ia32_rdtscp(&core) - before, 1, 5000);
    *nothing = 1;
    CHECK(*nothing, UINT32_MAX);
    map_page(WINDOW, (void *)(1ul << 38), PRESENT);
    CHECK(*(volatile uint32_t *)WINDOW, UINT32_MAX);
    CHECK(rdmsr_faults(0x12345), true);
    CHECK(wrmsr_faults(0x12345, 0), true);
}

void faults_suite(void)
{
    check_flags_across_a_page_fault();
    check_fetch_from_an_absent_page();
    check_debug_registers();
    check_that_mov_ss_holds_debug_traps();
    check_a_store_into_the_running_block();
    check_an_interrupt_from_mmio_repeats_nothing();
    check_faults_while_delivering();
    check_task_priority();
    check_system_calls();
    check_what_user_mode_may_not_do();
    check_what_is_absent();
}
