/* Programs that each lean on one part of the emulator. Usage: workloads NAME ROUNDS */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Misses every cache and TLB. */
#ifndef NODES
#define NODES (1U << 22)
#endif

static uint64_t chase(long rounds)
{
    static uint32_t next[NODES];
    uint32_t at = 0;

    for (uint32_t i = 0; i < NODES; i++)
        next[i] = (i * 1664525 + 1013904223) % NODES;
    for (long i = 0; i < rounds * 100000; i++)
        at = next[at];
    return at;
}

static uint64_t multiply_matrices(long rounds)
{
    enum { N = 64 };
    static double a[N][N], b[N][N], c[N][N];

    for (int i = 0; i < N * N; i++) {
        a[i / N][i % N] = 1.0 / (i + 1);
        b[i / N][i % N] = 0.1 * (i % 7);
    }
    while (rounds--)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++)
                for (int k = 0; k < N; k++)
                    c[i][j] += a[i][k] * b[k][j];
    return (uint64_t)c[1][1];
}

static uint64_t copy(long rounds)
{
    enum { SIZE = 1 << 20 };
    static char from[SIZE], to[SIZE];

    while (rounds--)
        for (size_t size = 16; size <= SIZE; size *= 4)
            for (size_t at = 0; at < SIZE; at += size)
                memcpy(to + at, from + SIZE - size - at, size);
    return to[SIZE / 2];
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        uint64_t (*run)(long rounds);
    } workloads[] = {
        {"chase", chase},
        {"float", multiply_matrices},
        {"memcpy", copy},
    };

    for (size_t i = 0; argc == 3 && i < sizeof workloads / sizeof *workloads; i++)
        if (!strcmp(argv[1], workloads[i].name))
            return printf("%lu\n", workloads[i].run(strtol(argv[2], NULL, 10))) < 0;
    fputs("usage: workloads chase|float|memcpy ROUNDS\n", stderr);
    return 2;
}
