# Pointer chasing. Both functions take the number of lines, a power of two, in %rdi.
.equ BUFFER, 0x10000000

# Links the lines into one cycle, in an order that no prefetcher can follow: a full-period
# linear congruential sequence. Returns its first line in %rax.
link:
    lea -1(%rdi), %r8
    xor %eax, %eax
1:  imul $1664525, %rax, %rdx
    add $1013904223, %rdx
    and %r8, %rdx
    shl $6, %rax
    mov %rdx, %rsi
    shl $6, %rsi
    add $BUFFER, %rsi
    mov %rsi, BUFFER(%rax)
    mov %rdx, %rax
    dec %rdi
    jnz 1b
    mov $BUFFER, %eax
    ret

# Follows that many links from %rax.
chase:
    mov (%rax), %rax
    dec %rdi
    jnz chase
    ret
