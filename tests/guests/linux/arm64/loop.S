/*
 * A freestanding program of known length. Each of its 8 laps asks for the next of 4 CPUs, takes
 * 16 page faults and spins 500000 times:
 *
 *     3 + 8 * (7 + 1 + 16 * 4 + 1 + 500000 * 2 + 2) + 3 = 8000606 instructions
 *
 * With DIVIDES, each spin also has a chain of that many divisions.
 */
#ifndef SPINS
#define SPINS 500000
#endif
#ifndef DIVIDES
#define DIVIDES 0
#endif

    .globl _start
_start:
    mov x19, #8
    adrp x20, pages
    add x20, x20, :lo12:pages
lap:
    mov x8, #122 /* sched_setaffinity */
    mov x0, #0
    mov x1, #8
    and x2, x19, #3
    adr x3, masks
    add x2, x3, x2, lsl #3
    svc #0
    mov x4, #16
1:  strb w4, [x20]
    add x20, x20, #4096
    subs x4, x4, #1
    b.ne 1b
    ldr x4, =SPINS
2:  .rept DIVIDES
    udiv x5, x20, x5
    .endr
    subs x4, x4, #1
    b.ne 2b
    subs x19, x19, #1
    b.ne lap
    mov x8, #93 /* exit */
    mov x0, #0
    svc #0

    .balign 8
masks:
    .quad 1, 2, 4, 8
    .lcomm pages, 8 * 16 * 4096
    .section .note.GNU-stack, ""
