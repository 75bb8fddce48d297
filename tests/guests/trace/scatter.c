/* Updates a table at random, with no library and no string instruction. */
static volatile unsigned table[1 << 15];

void _start(void)
{
    unsigned seed = 1;

    for (int i = 0; i < 20000; i++) {
        seed = seed * 1103515245 + 12345;
        table[seed >> 17] += table[i % 512];
    }
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
