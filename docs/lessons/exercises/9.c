/* Multiplies two matrices. Change multiply() so that it misses L1D fewer than 300,000 times. */
#include <stdio.h>

enum { N = 128 };

double a[N][N], b[N][N], product[N][N];

static void multiply(void)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                product[i][j] += a[i][k] * b[k][j];
}

int main(void)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            a[i][j] = i + j;
            b[i][j] = j;
        }
    multiply();
    printf("corner %.0f\n", product[N - 1][N - 1]);
    return 0;
}
