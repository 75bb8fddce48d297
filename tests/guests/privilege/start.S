/* Starts the cases, and runs each of them: from an ERET to the first exception. */
    .text
    .global _start, run_case, vectors
_start:
    ldr x0, =stack_end
    mov sp, x0
    bl main
    ldr x0, =0x84000008 /* PSCI's SYSTEM_OFF */
    hvc 0

/* Takes x0, x1, the PC and PSTATE. Returns x0 and the vector's offset. A case changes no more. */
run_case:
    msr elr_el1, x2
    msr spsr_el1, x3
    eret

    .balign 2048
vectors:
    .rept 16
0:  mov x1, 0b - vectors
    ret
    .balign 128
    .endr

    .bss
    .balign 16
    .skip 16384
stack_end:
