/* Spends nearly all its time in leaf(), which only middle() calls, which only outer() calls. */
static volatile unsigned sink;

static __attribute__((noinline)) void leaf(void)
{
    for (volatile int i = 0; i < 100; i++)
        sink += i;
}

static __attribute__((noinline)) void middle(void)
{
    leaf();
    sink++;
}

static __attribute__((noinline)) void outer(void)
{
    middle();
    sink++;
}

int main(void)
{
    for (int i = 0; i < 30000; i++)
        outer();
    return 0;
}
