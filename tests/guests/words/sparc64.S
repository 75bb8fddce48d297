/*
 * The controls are CCR, Y, FSR, GSR, ASI and FPRS. A trial has a window above and one below its own, both
 * with known contents, and its %sp and %fp point at frames.
 */
#include "state.h"

    .globl enter, leave, slot
    .register %g2, #scratch
    .register %g3, #scratch
    .register %g6, #scratch
    .register %g7, #ignore

    .macro load group, first
    .irp n, 7, 6, 5, 4, 3, 2, 1, 0
    ldx [%g1 + 8 * (\first + \n)], %\group\n
    .endr
    .endm

    .macro store group, first, base
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    stx %\group\n, [\base + 8 * (\first + \n)]
    .endr
    .endm

    .text
enter:
    save %sp, -192, %sp
    flushw
    set kept, %g2
    stx %fp, [%g2]
    stx %i7, [%g2 + 8]
    stx %g7, [%g2 + 16]
    mov %i0, %g1

    load l, MEMORY
    load i, MEMORY + 8
    set frame - 2047, %fp
    save
    save
    load l, MEMORY + 16
    load o, MEMORY + 24
    restore

    /* qemu keeps an exception of FsTOq or FdTOq for the next instruction that looks for one. */
    ldx [%g2 + 24], %fsr
    fcmps %f0, %f0

    .irp n, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42, 44, 46, 48, 50, 52, 54, 56, 58, 60, 62
    ldd [%g1 + 8 * FLOATS + 4 * \n], %f\n
    .endr
    ldx [%g1 + 8 * CONTROLS], %g2
    wr %g2, 0, %ccr
    ldx [%g1 + 8 * (CONTROLS + 1)], %g2
    wr %g2, 0, %y
    ldx [%g1 + 8 * (CONTROLS + 2)], %fsr
    ldx [%g1 + 8 * (CONTROLS + 3)], %g2
    wr %g2, 0, %gsr
    ldx [%g1 + 8 * (CONTROLS + 4)], %g2
    wr %g2, 0, %asi
    ldx [%g1 + 8 * (CONTROLS + 5)], %g2
    wr %g2, 0, %fprs
    load o, 8
    load l, 16
    load i, 24
    .irp n, 7, 6, 5, 4, 3, 2, 1
    ldx [%g1 + 8 * \n], %g\n
    .endr
    ba,a slot

leave:
    save
    set after, %l0
    store g, 0, %l0
    mov %l0, %g1
    restore
    store o, 8, %g1
    store l, 16, %g1
    store i, 24, %g1
    rd %fprs, %g2
    stx %g2, [%g1 + 8 * (CONTROLS + 5)]
    wr %g0, 4, %fprs
    .irp n, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42, 44, 46, 48, 50, 52, 54, 56, 58, 60, 62
    std %f\n, [%g1 + 8 * FLOATS + 4 * \n]
    .endr
    rd %ccr, %g2
    stx %g2, [%g1 + 8 * CONTROLS]
    rd %y, %g2
    stx %g2, [%g1 + 8 * (CONTROLS + 1)]
    stx %fsr, [%g1 + 8 * (CONTROLS + 2)]
    rd %gsr, %g2
    stx %g2, [%g1 + 8 * (CONTROLS + 3)]
    rd %asi, %g2
    stx %g2, [%g1 + 8 * (CONTROLS + 4)]

    set frame - 2047, %sp
    mov %sp, %fp
    flushw
    set kept, %g2
    ldx [%g2], %fp
    ldx [%g2 + 8], %i7
    ldx [%g2 + 16], %g7
    ret
    restore

    .bss
    .balign 16
kept:
    .zero 8 * 4
frame:
    .zero 8 * 16

    .section .slot, "awx"
    .zero 2048
slot:
    .zero 12
    ba,a leave
    .zero 8192 - 2048 - 16
