/* many_tasks forks|threads COUNT: makes that many tasks, which all live until the last is made. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int gate[2];

static void *wait_at_gate(void *unused)
{
    char byte;

    return read(gate[0], &byte, 1) ? unused : NULL;
}

static int make_forks(int count)
{
    for (int i = 0; i < count; i++) {
        if (fork())
            continue;
        close(gate[1]);
        wait_at_gate(NULL);
        _exit(0);
    }
    close(gate[1]);
    while (wait(NULL) > 0)
        count--;
    return count != 0;
}

static int make_threads(int count)
{
    pthread_t *threads = calloc(count, sizeof *threads);
    int failed = !threads;

    for (int i = 0; !failed && i < count; i++)
        failed = pthread_create(&threads[i], NULL, wait_at_gate, NULL);
    close(gate[1]);
    for (int i = 0; !failed && i < count; i++)
        failed = pthread_join(threads[i], NULL);
    free(threads);
    return failed;
}

int main(int argc, char **argv)
{
    if (argc != 3 || pipe(gate))
        return 2;
    return (strcmp(argv[1], "forks") ? make_threads : make_forks)((int)strtol(argv[2], NULL, 10));
}
