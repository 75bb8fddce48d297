/* A freestanding product of two matrices of -DTYPE and -DSIDE, with no other arithmetic. */
TYPE a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];

__attribute__((force_align_arg_pointer)) void _start(void)
{
    for (int i = 0; i < SIDE; i++)
        for (int k = 0; k < SIDE; k++)
            for (int j = 0; j < SIDE; j++)
                c[i][j] += a[i][k] * b[k][j];
    __asm__ volatile("syscall" : : "a"(60), "D"(0) : "memory");
    __builtin_unreachable();
}
