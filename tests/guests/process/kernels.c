/* Freestanding loops with no REP and no locked instruction. Choose one with -DKERNEL=name. */
#include <stdint.h>

enum { SIZE = 1 << 15, SIDE = 96 };

static uint32_t data[SIZE];
static double a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];

static uint32_t next(void)
{
    static uint32_t state = 1;

    return (state = state * 1664525 + 1013904223) >> 8;
}

static void quicksort(uint32_t *low, uint32_t *high)
{
    while (low < high) {
        uint32_t pivot = *high, *split = low, held;

        for (uint32_t *at = low; at <= high; at++)
            if (*at <= pivot)
                held = *at, *at = *split, *split++ = held;
        quicksort(low, split - 2);
        low = split;
    }
}

uint32_t sort(void)
{
    for (int i = 0; i < SIZE; i++)
        data[i] = next();
    quicksort(data, data + SIZE - 1);
    return data[SIZE / 2];
}

uint32_t scatter(void)
{
    for (int i = 0; i < 300000; i++)
        data[next() % SIZE] += i;
    return data[0];
}

uint32_t multiply(void)
{
    for (int i = 0; i < SIDE * SIDE; i++)
        a[i / SIDE][i % SIDE] = b[i % SIDE][i / SIDE] = next() % 8;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            for (int k = 0; k < SIDE; k++)
                c[i][j] += a[i][k] * b[k][j];
    return (uint32_t)c[5][7];
}

/* With AVX2, a compiler makes shifts, comparisons, blends and conversions of this. */
uint32_t blend(void)
{
    uint32_t sum = 0;

    for (int round = 0; round < 20; round++)
        for (uint32_t i = 0; i < SIZE; i++) {
            uint32_t mixed = (data[i] + i) * 2654435761U >> i % 8;
            uint32_t scaled = (int)((float)(int)i * 0.75F);

            sum += data[i] = scaled + (mixed & 1 ? mixed >> 3 : mixed);
        }
    return sum;
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
    volatile uint32_t result = KERNEL();

    __asm__ volatile("syscall" : : "a"(60), "D"(result & 0));
    __builtin_unreachable();
}
