/* Makes 400,000 loads in a short burst, and then computes for a long time without any. */
enum { LOADS = 400000, DIVISIONS = 8000000 };

volatile int cell;

int main(void)
{
    unsigned long x = 1;

    for (int i = 0; i < LOADS; i++)
        (void)cell;
    for (int i = 0; i < DIVISIONS; i++)
        x = 1000000007 / x + 3;
    cell = (int)x;
    return 0;
}
