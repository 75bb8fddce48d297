/* Two threads count, each in a counter of its own. An argument says how far apart those are. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 1000000, COUNTERS = 64 };

_Alignas(64) atomic_long counters[COUNTERS];

static void *count(void *counter)
{
    for (int i = 0; i < N; i++)
        atomic_fetch_add((atomic_long *)counter, 1);
    return NULL;
}

int main(int argc, char **argv)
{
    atomic_long *other = &counters[argc > 1 ? strtoul(argv[1], NULL, 10) % COUNTERS : 1];
    pthread_t thread;

    if (pthread_create(&thread, NULL, count, other))
        return 1;
    count(&counters[0]);
    pthread_join(thread, NULL);
    printf("counted %ld and %ld\n", (long)counters[0], (long)*other);
    return 0;
}
