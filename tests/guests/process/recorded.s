# Takes something of each kind from outside, then loops ROUNDS times. The counts of instructions
# stand at the right: 42 + 2 * ROUNDS in all.
    .globl _start
_start:
    xor %eax, %eax                  # 4: the CPU's identity and its clock
    xor %ecx, %ecx
    cpuid
    rdtsc

    xor %eax, %eax                  # 5: read(0, buffer, 16)
    xor %edi, %edi
    mov $buffer, %esi
    mov $16, %edx
    syscall

    mov $13, %eax                   # 6: rt_sigaction(SIGILL, action, NULL, 8)
    mov $4, %edi
    mov $action, %esi
    xor %edx, %edx
    mov $8, %r10d
    syscall
    ud2                             # 4, in the handler and the restorer

    mov $9, %eax                    # 9: mmap a page, and write to it
    xor %edi, %edi
    mov $4096, %esi
    mov $3, %edx
    mov $0x22, %r10d
    mov $-1, %r8
    xor %r9d, %r9d
    syscall
    movb $1, (%rax)

    mov $35, %eax                   # 4: nanosleep for a second
    mov $second, %edi
    xor %esi, %esi
    syscall

    movabs $ROUNDS, %rcx            # 1 + 2 * ROUNDS
1:  dec %rcx
    jnz 1b

    mov $1, %eax                    # 5: write(1, buffer, 16)
    mov $1, %edi
    mov $buffer, %esi
    mov $16, %edx
    syscall

    mov $60, %eax                   # 4: exit with the first byte read
    movzbl buffer, %edi
    nop
    syscall

handler:
    addq $2, 168(%rdx)              # the saved RIP
    ret
restorer:
    mov $15, %eax
    syscall

    .data
action: .quad handler, 0x04000004, restorer, 0
second: .quad 1, 0
buffer: .fill 16
