/*
 * Runs a known number of instructions in each function:
 *
 *     _start     5                    calls wide and narrow
 *     wide       4                    calls spin 3 times
 *     narrow     4                    calls spin once, and then COUNTDOWN
 *     spin       4 * (2 * SPINS + 2)
 *     COUNTDOWN  4 * 50 + 3           calls itself 50 times. Its name would end a script element
 */
#define COUNTDOWN "</script><script>document.title='hacked'</script>"
#define FUNCTION(name) .type name, @function; name:
#define END(name) .size name, . - name

    .globl _start
FUNCTION(_start)
    call wide
    call narrow
    mov $60, %eax
    xor %edi, %edi
    syscall
END(_start)

FUNCTION(wide)
    call spin
    call spin
    call spin
    ret
END(wide)

FUNCTION(narrow)
    call spin
    mov $51, %ecx
    call 2f
    ret
END(narrow)

FUNCTION(spin)
    mov $SPINS, %ecx
1:  dec %ecx
    jnz 1b
    ret
END(spin)

FUNCTION(COUNTDOWN)
2:  dec %ecx
    jz 3f
    call 2b
3:  ret
END(COUNTDOWN)

    /* Valgrind reads the symbols only of a program that has data. */
    .data
    .byte 0
