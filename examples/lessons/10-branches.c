/* Copies the large bytes of an array: "./branches random", or "./branches sorted". */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { N = 1000000 };

uint8_t values[N], kept[N];

/* It makes both kinds of byte and masks one away, so that its work is the same for either. */
static void fill(int sorted)
{
    uint64_t state = 1, mask = sorted ? 0xff : 0;

    for (int i = 0; i < N; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        values[i] = (i * UINT64_C(256) / N & mask) | (state >> 56 & ~mask);
    }
}

static int keep_large(void)
{
    int count = 0;

    for (int i = 0; i < N; i++)
        if (values[i] >= 128)
            kept[count++] = values[i];
    return count;
}

int main(int argc, char **argv)
{
    fill(argc > 1 && !strcmp(argv[1], "sorted"));
    printf("kept %d\n", keep_large());
    return 0;
}
