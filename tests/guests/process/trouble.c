/* Does one thing that pmuemu must report, or must survive. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noinline)) void scribble(volatile int *address)
{
    *address = 1;
}

/* Calls that change no file and end nothing, with the arguments that most often go unchecked. */
static int misuse_calls(void)
{
    static const long calls[] = {
        SYS_read,
        SYS_readv,
        SYS_pread64,
        SYS_lseek,
        SYS_fstat,
        SYS_stat,
        SYS_statx,
        SYS_getdents64,
        SYS_readlink,
        SYS_getcwd,
        SYS_dup,
        SYS_ioctl,
        SYS_pipe2,
        SYS_mincore,
        SYS_msync,
        SYS_uname,
        SYS_sysinfo,
        SYS_getrusage,
        SYS_getrlimit,
        SYS_getgroups,
        SYS_clock_gettime,
        SYS_getitimer,
        SYS_timer_create,
        SYS_timer_delete,
        SYS_sigaltstack,
        SYS_rt_sigpending,
        SYS_epoll_ctl,
        SYS_getrandom,
        SYS_statfs,
        SYS_mmap,
        SYS_sched_getaffinity,
    };
    static char buffer[1 << 16];
    char *edge = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const long values[] = {0,
                           1,
                           3,
                           4,
                           -1,
                           -100,
                           1000,
                           0x7fffffff,
                           (long)(~0UL >> 1),
                           (long)buffer,
                           (long)edge + 4095,
                           (long)"/proc/self/fd"};
    long arg[6];

    munmap(edge + 4096, 4096);
    for (int i = 0; i < 20000; i++) {
        long call = calls[random() % (sizeof calls / sizeof *calls)];

        for (int j = 0; j < 6; j++)
            arg[j] = values[random() % (sizeof values / sizeof *values)];
        /* Keep to what cannot wreck this program's own memory, or block. */
        if (call == SYS_mmap)
            arg[3] &= ~(MAP_FIXED | MAP_POPULATE);
        if (call == SYS_read || call == SYS_readv || call == SYS_pread64)
            arg[0] = 0;
        if (call == SYS_getrandom)
            arg[1] &= 0xfff;
        syscall(call, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
    }
    return 0;
}

int main(int argc, char **argv)
{
    const char *what = argv[argc - 1];

    if (!strcmp(what, "unsupported"))
        return syscall(SYS_io_setup, 1, NULL) + syscall(SYS_io_setup, 1, NULL) + syscall(9999) + 3;
    if (!strcmp(what, "avx512"))
        __asm__ volatile("vpaddd %zmm0, %zmm1, %zmm2");
    if (!strcmp(what, "crash"))
        scribble((int *)(long)(argc * 8));
    if (!strcmp(what, "abort"))
        abort();
    if (!strcmp(what, "pause"))
        pause();
    while (!strcmp(what, "hog"))
        scribble(malloc(4000));
    if (!strcmp(what, "shrink")) {
        int file = open("shrunk", O_RDWR | O_CREAT, 0600);
        char *area = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

        scribble((int *)area);
    }
    if (!strcmp(what, "host"))
        return symlink("/proc/self/mem", "link") || open("link", O_RDONLY) >= 0;
    return strcmp(what, "misuse") ? 2 : misuse_calls();
}
