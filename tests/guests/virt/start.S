// The entry of every core, the vectors, and the routines that run at EL0.
#define STACK_SHIFT 14
#define USER_ALIAS 0x40000000

    .section .start, "ax"
    .global start, start_other
start:                                  // x0: the device tree
    adr x1, start
    adr x2, relocations
    adr x3, relocations_end
1:  ldr x4, [x2], 24
    ldr x5, [x2, -8]
    add x5, x5, x1
    str x5, [x1, x4]
    cmp x2, x3
    b.lo 1b
    adr x6, first_core
    b 2f
start_other:                            // x0: the function to call
    adr x6, other_core
2:  mrs x1, mpidr_el1
    and x1, x1, 0xff
    add x1, x1, 1
    adr x2, stacks
    add x2, x2, x1, lsl STACK_SHIFT
    mov sp, x2
    adr x1, vectors
    msr vbar_el1, x1
    isb
    br x6

.macro each_pair operation
    .irp n, 0, 2, 4, 6, 8, 10, 12, 14, 16
    .altmacro
    pair \operation, \n, %(\n + 1)
    .noaltmacro
    .endr
    \operation x18, x30, [sp, 144]
.endm
.macro pair operation, first, second
    \operation x\first, x\second, [sp, 8 * \first]
.endm

.macro handler function
    .balign 128
    sub sp, sp, 160
    each_pair stp
    bl \function
    each_pair ldp
    add sp, sp, 160
    eret
.endm

    .text
    .balign 2048
vectors:
    .skip 0x200
    handler on_exception
    handler on_irq
    handler on_fiq
    .org vectors + 0x400                // any exception at EL0 returns from run_user()
    mrs x1, spsr_el1
    msr daif, x1
    mrs x1, esr_el1
    lsr x1, x1, 26
    ret
    handler on_irq

    .global run_user
run_user:
    mov x2, USER_ALIAS
    add x0, x0, x2
    msr elr_el1, x0
    mrs x2, daif
    msr spsr_el1, x2
    mov x0, x1
    eret

.macro user name, instruction:vararg
    .global \name
\name:
    \instruction
    svc 0
.endm

    .global user_loop
user_loop:
    subs x0, x0, 1
    b.ne user_loop
    svc 0
    user user_read_cycles, mrs x0, pmccntr_el0
    user user_write_cycles, msr pmccntr_el0, x0
    user user_read_event, mrs x0, pmevcntr1_el0
    user user_write_event, msr pmevcntr1_el0, x0
    user user_select, msr pmselr_el0, x0
    user user_read_selected, mrs x0, pmxevcntr_el0
    user user_read_type, mrs x0, pmxevtyper_el0
    user user_increment, msr pmswinc_el0, x0
    user user_read_control, mrs x0, pmcr_el0
    user user_read_overflows, mrs x0, pmovsset_el0
    user user_read_events_offered, mrs x0, pmceid0_el0
    user user_read_rights, mrs x0, pmuserenr_el0
    user user_write_rights, msr pmuserenr_el0, x0
    user user_read_interrupts, mrs x0, pmintenset_el1

    .bss
    .balign 16
stacks:
    .skip 8 << STACK_SHIFT
