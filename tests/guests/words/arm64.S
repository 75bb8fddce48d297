/* The controls are NZCV, FPCR, FPSR and TPIDR_EL0. */
#include "state.h"

    .globl enter, resume, slot

    .macro kept_registers move
    adrp x1, kept
    add x1, x1, :lo12:kept
    .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    \move x\n, [x1, 8 * \n]
    .endr
    .irp n, 8, 9, 10, 11, 12, 13, 14, 15
    \move d\n, [x1, 8 * \n]
    .endr
    .endm

    .text
enter:
    kept_registers str
    mov x2, sp
    mrs x3, tpidr_el0
    stp x2, x3, [x1]

    add x1, x0, 8 * CONTROLS
    .irp control, nzcv, fpcr, fpsr, tpidr_el0
    ldr x2, [x1], 8
    msr \control, x2
    .endr
    ldr x2, [x0, 8 * 31]
    mov sp, x2
    clrex
    .irp n, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0
    ldr q\n, [x0, 8 * FLOATS + 16 * \n]
    .if \n < 31
    ldr x\n, [x0, 8 * \n]
    .endif
    .endr
    b slot

resume:
    kept_registers ldr
    ldp x2, x3, [x1]
    mov sp, x2
    msr tpidr_el0, x3
    ret

    .bss
    .balign 8
kept:
    .zero 8 * 32

    .section .slot, "awx"
    .zero 2048
slot:
    .zero 8192 - 2048
