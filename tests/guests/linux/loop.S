/*
 * A freestanding program of known length. Each of its 8 laps asks for the next of 4 CPUs, takes
 * 16 page faults and spins 500000 times:
 *
 *     2 + 8 * (7 + 1 + 16 * 4 + 1 + 500000 * 2 + 2) + 3 = 8000605 instructions
 */
#ifndef SPINS
#define SPINS 500000
#endif

    .globl _start
_start:
    mov $8, %ebx
    mov $pages, %ebp
lap:
    mov $203, %eax /* sched_setaffinity */
    xor %edi, %edi
    mov $8, %esi
    mov %ebx, %edx
    and $3, %edx
    lea masks(, %rdx, 8), %rdx
    syscall
    mov $16, %ecx
1:  movb $1, (%rbp)
    add $4096, %rbp
    dec %ecx
    jnz 1b
    mov $SPINS, %ecx
2:  dec %ecx
    jnz 2b
    dec %ebx
    jnz lap
    mov $60, %eax /* exit */
    xor %edi, %edi
    syscall

    .data
masks:
    .quad 1, 2, 4, 8
    .lcomm pages, 8 * 16 * 4096
    .section .note.GNU-stack, ""
