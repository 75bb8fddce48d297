/* Uses the parts of the CPU that perf does not, and prints a number for each. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/hw_breakpoint.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <x86intrin.h>

#include "tests/guests/linux/guest.h"

enum { THREADS = 4, ADDITIONS = 100000, ALARMS = 5, MSR_TSC = 0x10 };

static atomic_long total;
static volatile long alarms, watched;

static void *add(void *unused)
{
    for (int i = 0; i < ADDITIONS; i++)
        total++;
    return unused;
}

static long threads(void)
{
    pthread_t all[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, add, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
    return total;
}

static void on_alarm(int number)
{
    if (++alarms == ALARMS)
        signal(number, SIG_IGN);
}

static long signals(void)
{
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (alarms < ALARMS)
        continue;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return alarms;
}

/* The 24 instructions after the INT3 take 9 branches. They end with an exit, which has no trap. */
static long steps(int request)
{
    pid_t child = checked(fork(), "fork");
    long traps = -1;
    int status;

    if (!child) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        __asm__ volatile("int3; mov $10, %ecx; 1: dec %ecx; jnz 1b\n"
                         "mov $60, %eax; xor %edi, %edi; syscall");
    }
    for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); traps++)
        checked(ptrace(request, child, NULL, NULL), "ptrace");
    return traps;
}

static __attribute__((noinline)) void increment(void)
{
    long value = watched;

    watched = value + 1;
}

static long breakpoint_hits(unsigned kind, uintptr_t address)
{
    int event = open_event((struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT, .bp_type = kind, .bp_addr = address, .bp_len = sizeof(long)});

    for (int i = 0; i < 100; i++)
        increment();

    long hits = read_event(event);

    close(event);
    return hits;
}

static long msr_is_between_two_tscs(void)
{
    int fd = checked(open("/dev/cpu/0/msr", O_RDONLY), "/dev/cpu/0/msr");
    uint64_t before = __rdtsc(), value;

    checked(pread(fd, &value, sizeof value, MSR_TSC), "read the TSC");
    return before < value && value < __rdtsc();
}

static long seccomp_errno(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 77),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};

    checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "seccomp");
    return syscall(SYS_getppid) < 0 ? errno : 0;
}

int main(void)
{
    printf("threads %ld\n", threads());
    printf("signals %ld\n", signals());
    printf("steps %ld\n", steps(PTRACE_SINGLESTEP));
    printf("blocks %ld\n", steps(PTRACE_SINGLEBLOCK));
    printf("writes %ld\n", breakpoint_hits(HW_BREAKPOINT_W, (uintptr_t)&watched));
    printf("accesses %ld\n", breakpoint_hits(HW_BREAKPOINT_RW, (uintptr_t)&watched));
    printf("calls %ld\n", breakpoint_hits(HW_BREAKPOINT_X, (uintptr_t)increment));
    printf("seccomp %ld\n", seccomp_errno());
    printf("msr %ld\n", msr_is_between_two_tscs());
    return 0;
}
