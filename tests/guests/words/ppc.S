/* The controls are CR, XER, FPSCR, LR and CTR. Each integer is the low half of its word. */
#include "state.h"

    .globl enter, resume, slot

    .macro kept_registers move
    lis 4, kept@ha
    addi 4, 4, kept@l
    .irp n, 1, 2, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    \move \n, 4 * \n(4)
    .endr
    .endm

    /* The callers keep nothing in floating-point registers. */
    .text
enter:
    kept_registers stw
    mflr 0
    stw 0, 0(4)
    mfcr 5
    stw 5, 12(4)
    stwcx. 0, 0, 4 /* drops a reservation that the last trial made */

    lfd 0, 8 * (CONTROLS + 2)(3)
    mtfsf 0xff, 0
    lwz 0, 8 * CONTROLS + 4(3)
    mtcr 0
    lwz 0, 8 * (CONTROLS + 1) + 4(3)
    mtxer 0
    lwz 0, 8 * (CONTROLS + 3) + 4(3)
    mtlr 0
    lwz 0, 8 * (CONTROLS + 4) + 4(3)
    mtctr 0
    .irp n, 0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 3
    lfd \n, 8 * (FLOATS + \n)(3)
    lwz \n, 8 * \n + 4(3)
    .endr
    b slot

resume:
    kept_registers lwz
    lfd 0, 16(4)
    mtfsf 0xff, 0
    lwz 0, 0(4)
    mtlr 0
    lwz 5, 12(4)
    mtcr 5
    blr

    .bss
    .balign 8
kept:
    .zero 4 * 32

    .section .slot, "awx"
    .zero 2048
slot:
    .zero 8192 - 2048
