/* Sorts, hashes, recurses and calls through pointers, with no start-up code. */
#ifndef ROUNDS
#define ROUNDS 1
#endif
#ifndef COUNT
#define COUNT 300
#endif

void _exit(int status);

static unsigned numbers[COUNT];
static unsigned short table[1 << 12];
static unsigned char text[COUNT];

static void sort(unsigned *first, unsigned *last)
{
    unsigned pivot = first[(last - first) / 2], *low = first, *high = last;

    while (low <= high) {
        while (*low < pivot)
            low++;
        while (*high > pivot)
            high--;
        if (low <= high) {
            unsigned moved = *low;

            *low++ = *high;
            *high-- = moved;
        }
    }
    if (first < high)
        sort(first, high);
    if (low < last)
        sort(low, last);
}

__attribute__((noinline)) static unsigned mix(unsigned value)
{
    return table[value % 4096] += value >> 20;
}

__attribute__((noinline)) static unsigned divide(unsigned value)
{
    return value / (text[value % COUNT] + 1U);
}

__attribute__((noinline)) static unsigned descend(unsigned value)
{
    volatile unsigned kept = value;

    return value % 16 ? descend(value - 1) ^ kept : value;
}

static unsigned (*const volatile steps[])(unsigned) = {mix, divide, mix, descend};

void _start(void)
{
    unsigned seed = 1, sum = 0;

    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < COUNT; i++)
            text[i] = numbers[i] = seed = seed * 1103515245 + 12345;
        sort(numbers, numbers + COUNT - 1);
        for (unsigned i = 0; i < COUNT; i++)
            sum = sum * 33 + steps[numbers[i] >> 8 & 3](numbers[i]);
    }
    _exit(ROUNDS > 1 ? !sum : (int)(sum % 100));
}
