/* Runs 2 * ROUNDS + 4 instructions, in a function whose name would end a script element. */
    .globl _start
_start:
    mov $ROUNDS, %ecx
    .type "</script><script>document.title='hacked'</script>", @function
"</script><script>document.title='hacked'</script>":
1:  dec %ecx
    jnz 1b
    mov $60, %eax
    xor %edi, %edi
    syscall
