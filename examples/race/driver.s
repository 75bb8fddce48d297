# A small sampling driver for Zen 4. Its NMI handler does not claim an NMI that comes while no
# event is active, which a kernel would log as "NMI received for unknown reason".
.equ PERF_CTL0, 0xc0010200
.equ PERF_CTR0, 0xc0010201
.equ GLOBAL_STATUS, 0xc0000300
.equ GLOBAL_STATUS_CLR, 0xc0000302
.equ PERIOD, 100

    .data
active:  .quad 0
samples: .quad 0
unknown: .quad 0

    .text
.macro write_msr register, low, high=0
    mov $\register, %ecx
    mov $\low, %eax
    mov $\high, %edx
    wrmsr
.endm

start_event:
    movq $1, active
    write_msr PERF_CTR0, -PERIOD, 0xffff
    write_msr PERF_CTL0, 0x5300c0          # instructions, with an interrupt
    ret

# The race: the counter may have overflowed just before this, with its NMI still on the way.
stop_event:
    write_msr PERF_CTL0, 0
    movq $0, active
    ret

# The cure, as in Linux: wait until the handler has acknowledged any overflow.
stop_event_and_wait:
    write_msr PERF_CTL0, 0
    mov $GLOBAL_STATUS, %ecx
1:  rdmsr
    test $1, %eax
    jnz 1b
    movq $0, active
    ret

handle_nmi:
    push %rax; push %rcx; push %rdx
    cmpq $0, active
    jne 1f
    incq unknown
    jmp 2f
1:  incq samples
2:  write_msr GLOBAL_STATUS_CLR, 1
    pop %rdx; pop %rcx; pop %rax
    iretq

# Starts and stops the event around loops of every length near its period. RBP is the stop function.
exercise:
    mov $PERIOD + 20, %ebx
1:  call start_event
    mov %ebx, %ecx
2:  loop 2b
    call *%rbp
    mov $200, %ecx                         # time for any NMI to land
3:  loop 3b
    dec %ebx
    cmp $PERIOD - 20, %ebx
    jne 1b
    ret
