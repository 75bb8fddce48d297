# Exits with the number of instructions that counter 0 sees from one RDPMC to the next: 2 + 1 + 40.
    .globl _start
_start:
    xor %ecx, %ecx
    rdpmc
    mov %eax, %ebx
    mov $20, %esi
1:  dec %esi
    jnz 1b
    rdpmc
    sub %ebx, %eax
    mov %eax, %edi
    mov $60, %eax
    syscall
