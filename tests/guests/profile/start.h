/* The entry point of a freestanding x86-64 program, which calls work() and exits. */
#ifndef TESTS_GUESTS_PROFILE_START_H
#define TESTS_GUESTS_PROFILE_START_H

/* A function that stays one, under its own name. */
#define APART __attribute__((noinline, used))

/* Valgrind reads no symbols from a program that has no data. */
__asm__(".data; .byte 0");

__asm__(".text; .globl _start; .type _start, @function\n"
        "_start: call work; mov $60, %eax; xor %edi, %edi; syscall\n"
        ".size _start, . - _start");

#endif
