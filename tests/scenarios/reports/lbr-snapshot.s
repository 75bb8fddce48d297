# Takes 16 branches from `interest`, then `count` more, and then clears the register that runs
# the LBR.
.macro stop count, msr
    mov $17, %ecx
interest:
    loop interest
    .rept \count
    jmp 1f
1:
    .endr
    mov $\msr, %ecx
    xor %eax, %eax
    xor %edx, %edx
    wrmsr
    jmp 1f
1:
.endm
