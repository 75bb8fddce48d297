/*
 * Four threads, made by a raw clone(). Thread n, from 1, runs n * ROUNDS rounds of a loop. The first
 * task waits until the kernel has cleared each one's word in `alive`.
 *
 * From its return from clone() to its exit, a thread runs two instructions a round, of which one is
 * a branch. On SPARC, the delay slot is a third. The rest is numbered below.
 */
#include <asm/unistd.h>

#define FLAGS 0x210f00 /* CLONE_VM, _FS, _FILES, _SIGHAND, _THREAD and _CHILD_CLEARTID */

    .data
    .balign 4
alive:
    .long 1, 1, 1, 1

    .text
    .globl _start
_start:
#if defined __x86_64__
    .irp n, 1, 2, 3, 4
    mov $\n * ROUNDS, %ebx
    mov $FLAGS, %edi
    xor %esi, %esi
    mov $alive + 4 * (\n - 1), %r10d
    mov $__NR_clone, %eax
    syscall
    test %eax, %eax         /* 1 */
    jz thread               /* 2 */
    .endr
    .irp n, 0, 1, 2, 3
    mov $alive + 4 * \n, %edi
    mov $1, %edx
    xor %r10d, %r10d
    mov $__NR_futex, %eax
    syscall
    .endr
    xor %edi, %edi
    mov $__NR_exit_group, %eax
    syscall
thread:
    dec %ebx
    jnz thread
    mov $__NR_exit, %eax    /* 3 */
    syscall                 /* 4 */

#elif defined __aarch64__
    .irp n, 1, 2, 3, 4
    ldr x19, =\n * ROUNDS
    ldr x0, =FLAGS
    mov x1, 0
    ldr x4, =alive + 4 * (\n - 1)
    mov x8, __NR_clone
    svc 0
    cbz x0, thread          /* 1 */
    .endr
    .irp n, 0, 1, 2, 3
    ldr x0, =alive + 4 * \n
    mov x2, 1
    mov x3, 0
    mov x8, __NR_futex
    svc 0
    .endr
    mov x0, 0
    mov x8, __NR_exit_group
    svc 0
thread:
    subs x19, x19, 1
    b.ne thread
    mov x8, __NR_exit       /* 2 */
    svc 0                   /* 3 */

#elif defined __sparc__
    .irp n, 1, 2, 3, 4
    set \n * ROUNDS, %l0
    set FLAGS, %o0
    mov 0, %o1
    set alive + 4 * (\n - 1), %o4
    mov __NR_clone, %g1
    ta 0x6d
    brnz %o1, thread        /* 1: %o1 is set in the child */
     nop                    /* 2 */
    .endr
    .irp n, 0, 1, 2, 3
    set alive + 4 * \n, %o0
    mov 0, %o1
    mov 1, %o2
    mov 0, %o3
    mov __NR_futex, %g1
    ta 0x6d
    .endr
    mov 0, %o0
    mov __NR_exit_group, %g1
    ta 0x6d
thread:
    cmp %l0, 1
    bne %xcc, thread
     dec %l0
    mov __NR_exit, %g1      /* 3 */
    ta 0x6d                 /* 4 */

#elif defined __powerpc__
    .macro load register, value
    lis \register, (\value)@ha
    addi \register, \register, (\value)@l
    .endm
    .irp n, 1, 2, 3, 4
    load 14, \n*ROUNDS
    load 3, FLAGS
    li 4, 0
    load 7, alive+4*(\n-1)
    li 0, __NR_clone
    sc
    cmpwi 3, 0              /* 1 */
    beq thread              /* 2 */
    .endr
    .irp n, 0, 1, 2, 3
    load 3, alive+4*\n
    li 4, 0
    li 5, 1
    li 6, 0
    li 0, __NR_futex
    sc
    .endr
    li 3, 0
    li 0, __NR_exit_group
    sc
thread:
    addic. 14, 14, -1
    bne thread
    li 0, __NR_exit         /* 3 */
    sc                      /* 4 */
#endif
