/*
 * The files that gdb may read: the host's, and the process's own folder in /proc. Once a stub
 * serves any file, gdb asks it for the program and its libraries too.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/bits.h"
#include "debug/packets.h"
#include "user/debug.h"

/* Fails with a negated errno. */
static int open_path(struct pmu_debugger *debugger, const char *path)
{
    int *files = debugger->requests.files;
    int number = 0;

    while (number < PMU_GDB_MAX_FILES && files[number])
        number++;
    if (number == PMU_GDB_MAX_FILES)
        return -EMFILE;

    int host = strncmp(path, "/proc/", strlen("/proc/")) == 0
                   ? pmu_process_open_proc(debugger->target.process, path)
                   : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (host < 0)
        return -errno;
    files[number] = host + 1;
    return number;
}

static int host_descriptor(const struct pmu_debugger *debugger, uint64_t number)
{
    return number < PMU_GDB_MAX_FILES ? debugger->requests.files[number] - 1 : -1;
}

int pmu_gdb_close_file(struct pmu_debugger *debugger, uint64_t number)
{
    int host = host_descriptor(debugger, number);

    if (host < 0)
        return -EBADF;
    close(host);
    debugger->requests.files[number] = 0;
    return 0;
}

/* The protocol's numbers for errors are Linux's up to EROFS. */
static void answer_file(struct pmu_gdb_exchange *exchange, int64_t result)
{
    enum { UNKNOWN = 9999 };

    if (result >= 0)
        fprintf(exchange->reply, "F%" PRIx64, result);
    else
        fprintf(exchange->reply, "F-1,%x", -result <= EROFS ? (unsigned)-result : UNKNOWN);
}

/* "path,flags,mode". Where this is not supported, gdb opens files for itself. */
static void open_file(struct pmu_gdb_exchange *exchange)
{
    char path[PMU_GDB_PACKET_SIZE / 2 + 1] = "";
    size_t digits = strcspn(exchange->rest, ",");

    if (!pmu_gdb_has_live_process(exchange->debugger))
        return;
    pmu_gdb_get_hex(exchange->rest, path, digits / 2);
    exchange->rest += digits + (exchange->rest[digits] == ',');
    answer_file(exchange, pmu_gdb_take_number(exchange) == O_RDONLY
                              ? open_path(exchange->debugger, path)
                              : -EROFS);
}

static void read_file(struct pmu_gdb_exchange *exchange)
{
    uint8_t bytes[PMU_GDB_MOST_BYTES];
    uint64_t number = pmu_gdb_take_number(exchange);
    size_t wanted = pmu_min(pmu_gdb_take_number(exchange), sizeof bytes);
    ssize_t size = pread(host_descriptor(exchange->debugger, number), bytes, wanted,
                         pmu_gdb_take_number(exchange));

    answer_file(exchange, size < 0 ? -errno : size);
    if (size >= 0) {
        fputc(';', exchange->reply);
        fwrite(bytes, 1, size, exchange->reply);
    }
}

static void close_file(struct pmu_gdb_exchange *exchange)
{
    answer_file(exchange, pmu_gdb_close_file(exchange->debugger, pmu_gdb_take_number(exchange)));
}

const struct pmu_gdb_packet pmu_gdb_file_packets[] = {
    {"vFile:open:", open_file, NULL},
    {"vFile:pread:", read_file, NULL},
    {"vFile:close:", close_file, NULL},
    {0},
};
