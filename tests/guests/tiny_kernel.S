/* Entered as a 64-bit Linux is. It prints its command line and exits with its initrd's last byte. */
    .globl _start
_start:
    mov 0x228(%rsi), %ebx
    mov $0x3f8, %dx
1:  mov (%rbx), %al
    test %al, %al
    jz 2f
    out %al, %dx
    inc %rbx
    jmp 1b
2:  mov 0x218(%rsi), %ebx
    add 0x21c(%rsi), %ebx
    mov -1(%rbx), %al
    out %al, $0xf4

    .asciz "Linux version 0"
