/* Prints where in this static, position-independent program glibc's choices of routine lie. */
#include <math.h>
#include <stdio.h>
#include <string.h>

extern char __ehdr_start[];

int main(void)
{
    void *volatile chosen[] = {strlen, memmove, sin, cos};

    for (size_t i = 0; i < sizeof chosen / sizeof *chosen; i++)
        printf("%016lx\n", (char *)chosen[i] - __ehdr_start);
}
