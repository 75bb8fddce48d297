/* Leaves behind a child that has written a B to a file through a mapping, and still has that. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int ready[2];
    char byte;

    if (argc != 2 || pipe(ready))
        return 1;
    if (fork())
        return close(ready[1]) || read(ready[0], &byte, 1) != 1;

    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);

    *page = 'B';
    return write(ready[1], page, 1) != 1 || pause();
}
