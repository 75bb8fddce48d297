/* Reaches spin() by several ways. Counting in `calls` keeps a call from becoming a jump. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum { TURNS = 3000, PAGES = 8, PAGE_BYTES = 4096 };

static volatile int calls;

APART void spin(int turns)
{
    for (volatile int i = 0; i < turns; i++)
        continue;
}

APART void left(void)
{
    spin(TURNS);
    calls++;
}

APART void right(void)
{
    spin(3 * TURNS);
    calls++;
}

APART void jump(void)
{
    spin(TURNS);
}

APART void nest(int depth)
{
    if (depth > 1)
        nest(depth - 1);
    else
        spin(TURNS);
    calls++;
}

APART void *thread(void *argument)
{
    right();
    return argument;
}

APART void touch(void)
{
    static volatile char pages[PAGES][PAGE_BYTES] __attribute__((aligned(PAGE_BYTES)));

    for (int i = 0; i < PAGES; i++)
        pages[i][0] = 1;
}

APART void doze(void)
{
    usleep(1000);
    calls++;
}

APART _Noreturn void leave(void)
{
    spin(TURNS);
    exit(0);
}

/* Its last instruction is a call. */
APART _Noreturn void finish(void)
{
    leave();
}

int main(void)
{
    pthread_t other;

    if (pthread_create(&other, NULL, thread, NULL))
        return 1;
    left();
    doze();
    right();
    jump();
    nest(3);
    nest(200);
    touch();
    pthread_join(other, NULL);
    finish();
}
