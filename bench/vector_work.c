/* Programs for a compiler to vectorise. Usage: vector_work NAME ROUNDS */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

enum { TEXT_BYTES = 1 << 18 };

static char text[TEXT_BYTES];

/* Numbers, in lines of up to about 400 bytes that each end with a null. */
static void write_text(void)
{
    for (unsigned at = 0, n = 0; at < TEXT_BYTES - 16; n++)
        at += sprintf(text + at, "%u ", n * 7919 % 10007) + (n * n % 83 < 2);
}

static uint64_t multiply_matrices(long rounds)
{
    enum { N = 128 };
    static double a[N][N], b[N][N], c[N][N];

    for (int i = 0; i < N * N; i++) {
        a[i / N][i % N] = 1.0 / (i + 1);
        b[i / N][i % N] = 0.1 * (i % 7);
    }
    while (rounds--)
        for (int i = 0; i < N; i++)
            for (int k = 0; k < N; k++)
                for (int j = 0; j < N; j++)
                    c[i][j] += a[i][k] * b[k][j];
    return (uint64_t)c[1][1];
}

static uint64_t copy_strings(long rounds)
{
    static char copy[TEXT_BYTES];

    while (rounds--) {
        for (size_t at = 0, length; text[at]; at += length + 1) {
            length = strlen(text + at);
            memcpy(copy + at, text + at, length + 1);
        }
    }
    return strlen(copy);
}

static uint64_t hash(long rounds)
{
    uint64_t sum = 0;

    while (rounds--)
        sum = XXH3_64bits_withSeed(text, TEXT_BYTES, sum);
    return sum;
}

static uint64_t compress(long rounds)
{
    int size = 0;

    while (rounds--)
        free(stbi_zlib_compress((unsigned char *)text, TEXT_BYTES, &size, 8));
    return size;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        uint64_t (*run)(long rounds);
    } workloads[] = {
        {"matrix", multiply_matrices},
        {"strings", copy_strings},
        {"hash", hash},
        {"compress", compress},
    };

    write_text();
    for (size_t i = 0; argc == 3 && i < sizeof workloads / sizeof *workloads; i++)
        if (!strcmp(argv[1], workloads[i].name))
            return printf("%lu\n", workloads[i].run(strtol(argv[2], NULL, 10))) < 0;
    fputs("usage: vector_work matrix|strings|hash|compress ROUNDS\n", stderr);
    return 2;
}
