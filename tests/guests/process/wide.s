# Each of 1000 rounds has 2 loads and 1 store of 32 bytes, of which one load splits a line, and a
# gather of 8 elements.
    .globl _start
_start:
    mov $1000, %ecx
    lea data(%rip), %rax
    vpxor %xmm2, %xmm2, %xmm2
1:  vmovdqa 32(%rax), %ymm0
    vpaddd 48(%rax), %ymm0, %ymm0
    vmovdqa %ymm0, 128(%rax)
    vpcmpeqd %ymm1, %ymm1, %ymm1
    vpgatherdd %ymm1, (%rax,%ymm2,4), %ymm3
    dec %ecx
    jnz 1b
    mov $60, %eax
    xor %edi, %edi
    syscall

    .bss
    .balign 64
data:
    .zero 192
