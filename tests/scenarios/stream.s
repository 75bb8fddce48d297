# Ten instructions a round, which load the next line of a buffer that is in no cache.
.equ LINES, 100000
    mov $LINES, %ecx
    mov $0x10000000, %ebx
1:  mov (%rbx), %rax
    add $64, %rbx
    .rept 7
    nop
    .endr
    loop 1b
