/* Valgrind's own macros, around 2,000 instructions. */
#include <valgrind/callgrind.h>

int main(void)
{
    long rounds = 1000;

    CALLGRIND_START_INSTRUMENTATION;
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
    CALLGRIND_STOP_INSTRUMENTATION;
    return RUNNING_ON_VALGRIND;
}
