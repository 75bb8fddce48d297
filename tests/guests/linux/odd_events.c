/*
 * Asks perf_event_open() for groups of odd but valid events, drawn from a seed, on each CPU. Prints
 * how many events the kernel took. Usage: odd_events ROUNDS SEED
 */
#define _GNU_SOURCE
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "tests/guests/linux/guest.h"

enum { MOST_EVENTS = 9, BUFFER_BYTES = 5 * 4096, SLOTS = 0x400 };

static int one_in(int n)
{
    return random() % n == 0;
}

/* The type for raw events on this CPU. A hybrid part has two. */
static unsigned raw_type(int cpu)
{
    FILE *cpus = fopen("/sys/devices/cpu_atom/cpus", "r");
    FILE *type = fopen("/sys/devices/cpu_atom/type", "r");
    unsigned atom = PERF_TYPE_RAW;
    int first;

    if (cpus && type && fscanf(cpus, "%d", &first) == 1 && cpu >= first)
        checked(fscanf(type, "%u", &atom), "type");
    return atom;
}

static uint64_t draw_code(void)
{
    static const uint16_t special[] = {0x003c, 0x00c0, 0x01c0, 0x00c4, 0x0076, 0x0100, 0x0300,
                                       SLOTS,  0x0500, 0x8000, 0x8300, 0x01cd, 0x02cd, 0xff03};
    uint64_t code = one_in(2)
                        ? special[random() % (sizeof special / sizeof *special)]
                        : random() % 256 | (one_in(2) ? 1 << random() % 8 : random() % 256) << 8;

    /* Edge, invert and a threshold. */
    return code | (one_in(6) ? random() & 0x03840000 : 0);
}

static struct perf_event_attr draw_event(unsigned type)
{
    struct perf_event_attr event = {.size = sizeof event, .type = type, .config = draw_code()};

    event.exclude_user = one_in(4);
    event.exclude_kernel = one_in(2);
    event.exclude_host = one_in(6);
    event.exclude_guest = one_in(4);
    if (one_in(2)) {
        event.sample_period = 2000 + random() % 50000;
        event.sample_type = PERF_SAMPLE_IP | (one_in(4) ? PERF_SAMPLE_DATA_SRC : 0);
        event.precise_ip = one_in(2) ? random() % 4 : 0;
        event.branch_sample_type = one_in(4) ? PERF_SAMPLE_BRANCH_ANY : 0;
        event.sample_type |= event.branch_sample_type ? PERF_SAMPLE_BRANCH_STACK : 0;
    }
    return event;
}

static int run_group(unsigned type)
{
    int fds[MOST_EVENTS], count = 0;

    for (int tries = 1 + random() % MOST_EVENTS; tries; tries--) {
        struct perf_event_attr event = draw_event(type);

        if (!count && one_in(4))
            event = (struct perf_event_attr){type, sizeof event, SLOTS};
        event.disabled = !count;
        fds[count] = syscall(SYS_perf_event_open, &event, 0, -1, count ? fds[0] : -1, 0);
        count += fds[count] >= 0;
    }
    if (!count)
        return 0;

    void *buffer = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fds[0], 0);

    for (int turn = 0; turn < 2; turn++) {
        checked(ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0), "enable");
        for (volatile int i = 0; i < 5000; i++)
            continue;
        read_event(fds[random() % count]);
        checked(ioctl(fds[0], PERF_EVENT_IOC_DISABLE, 0), "disable");
    }
    munmap(buffer, BUFFER_BYTES);
    for (int i = count; i--;)
        close(fds[i]);
    return count;
}

int main(int argc, char **argv)
{
    long taken = 0, cpus = sysconf(_SC_NPROCESSORS_ONLN);

    if (argc != 3)
        errx(EXIT_FAILURE, "give the rounds and the seed");
    srandom(atoi(argv[2]));
    for (int cpu = 0; cpu < cpus; cpu++) {
        unsigned type = raw_type(cpu);
        cpu_set_t set;

        CPU_ZERO(&set);
        CPU_SET(cpu, &set);
        checked(sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
        for (int round = atoi(argv[1]); round; round--)
            taken += run_group(type);
    }
    printf("%ld\n", taken);
    return 0;
}
