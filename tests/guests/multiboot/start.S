/* Takes each core to long mode, on an identity map of 4 GiB that user mode may use too. */
#include "layout.h"

    .section .multiboot, "a"
    .long 0x1badb002, 0, -0x1badb002

    .text
    .code32
    .globl start
start:
    mov %eax, loader_magic
    mov %ebx, boot_information
    xor %ecx, %ecx
1:  mov %ecx, %eax
    shl $21, %eax
    or $0x87, %eax
    mov %eax, directories(, %ecx, 8)
    inc %ecx
    cmp $2048, %ecx
    jne 1b
    lgdt gdt_pointer
    ljmp $KERNEL_CODE_32, $protected_mode

protected_mode:
    mov $KERNEL_DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $1, %edi
    lock xadd %edi, cores_started
    imul $STACK_BYTES, %edi, %esp
    add $stacks + STACK_BYTES, %esp
    mov $0xc0000101, %ecx /* GS_BASE, which must outlast the change of mode */
    mov %esp, %eax
    xor %edx, %edx
    wrmsr
    mov $0x20, %eax
    mov %eax, %cr4
    mov $root_table, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx
    mov $0x101, %eax /* long mode and SYSCALL */
    wrmsr
    mov $0x80010011, %eax
    mov %eax, %cr0
    ljmp $KERNEL_CODE, $1f

    .code64
1:  mov %edi, %edi
    mov %esp, %esp
    mov %esp, %esi
    call enter_core

/* Copied to a page of low memory. */
    .code16
    .globl real_mode, real_mode_end
real_mode:
    lgdtl %cs:1f - real_mode
    mov $0x11, %eax
    mov %eax, %cr0
    ljmpl $KERNEL_CODE_32, $protected_mode
gdt_pointer:
1:  .word gdt_end - gdt - 1
    .long gdt
real_mode_end:

/* One for each vector. They build a struct frame. */
    .code64
    .balign STUB_BYTES
    .globl stubs
stubs:
    .set vector, 0
    .rept VECTORS
    .if vector != 8 && (vector < 10 || vector > 14)
    push $0
    .endif
    push $vector
    jmp common
    .balign STUB_BYTES
    .set vector, vector + 1
    .endr
common:
    .irp reg, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %\reg
    .endr
    mov %rsp, %rdi
    cld
    call trap
    .irp reg, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\reg
    .endr
    add $16, %rsp
    iretq

    .data
    .balign 4096
    .globl root_table, gdt
root_table:
    .quad 1f + 7
    .balign 4096
1:  .quad directories + 7, directories + 0x1007, directories + 0x2007, directories + 0x3007
    .balign 4096
gdt:
    .quad 0, 0x00cf9b000000ffff, 0x00af9b000000ffff, 0x00cf93000000ffff
    .quad 0x00cffb000000ffff, 0x00cff3000000ffff, 0x00affb000000ffff, 0, 0
gdt_end:
cores_started:
    .long 0

    .bss
    .balign 4096
directories:
    .skip 4 * 4096
stacks:
    .skip 8 * STACK_BYTES
