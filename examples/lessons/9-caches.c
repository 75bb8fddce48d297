/* Adds up a matrix: "./caches rows" goes along each row, and "./caches columns" down each column.
 */
#include <stdio.h>
#include <string.h>

enum { N = 1024 };

int matrix[N][N];

static int by_rows(void)
{
    int sum = 0;

    for (int row = 0; row < N; row++)
        for (int column = 0; column < N; column++)
            sum += matrix[row][column];
    return sum;
}

static int by_columns(void)
{
    int sum = 0;

    for (int column = 0; column < N; column++)
        for (int row = 0; row < N; row++)
            sum += matrix[row][column];
    return sum;
}

int main(int argc, char **argv)
{
    matrix[1][2] = 42;
    printf("sum %d\n", argc > 1 && !strcmp(argv[1], "columns") ? by_columns() : by_rows());
    return 0;
}
