/* Thread n of 3 adds n to each thread-local variable, including that of a library in argv[1]. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__thread volatile int before = 1, own = 100;
char *heap, *mapped;
static void (*add_to_plugged)(int);
static pthread_barrier_t barrier;

__attribute__((noipa)) void all_set(void)
{
}

static void set(int n)
{
    own += n * before;
    if (add_to_plugged)
        add_to_plugged(n);
    errno = n;
    pthread_barrier_wait(&barrier);
}

static void *work(void *n)
{
    set((int)(long)n);
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_t thread;

    heap = strdup("on the heap");
    mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    strcpy(mapped, "in a mapping");
    if (argc > 1)
        add_to_plugged = (void (*)(int))dlsym(dlopen(argv[1], RTLD_NOW), "add_to_plugged");
    pthread_barrier_init(&barrier, NULL, 3);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (long n = 2; n <= 3; n++)
        pthread_create(&thread, &small, work, (void *)n);
    set(1);
    all_set();
#ifdef DEADLOCK
    pthread_join(thread, NULL);
#endif
    return 0;
}
