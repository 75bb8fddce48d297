/* Two threads, each on its own CPU, add to their own word of one line. It prints that line. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 2, ROUNDS = 200000 };

static _Alignas(64) long words[THREADS];
static pthread_barrier_t ready;

static void *add(void *argument)
{
    long *word = argument;
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(word - words, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus))
        abort();
    pthread_barrier_wait(&ready);
    for (int i = 0; i < ROUNDS; i++)
        __atomic_fetch_add(word, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

int main(void)
{
    pthread_t other;

    pthread_barrier_init(&ready, NULL, THREADS);
    pthread_create(&other, NULL, add, &words[1]);
    add(&words[0]);
    pthread_join(other, NULL);
    printf("%p\n", (void *)words);
    return 0;
}
