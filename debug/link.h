/* The socket to gdb, and the framing of packets. It serves one gdb at a time. */
#ifndef DEBUG_LINK_H
#define DEBUG_LINK_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/un.h>

#include <pmuemu/debugger.h>

enum { PMU_GDB_PACKET_SIZE = 16384 };

struct pmu_gdb_link {
    int listener, peer; /* or -1 */
    bool has_path, acknowledges;
    char address[sizeof((struct sockaddr_un *)0)->sun_path];
    char input[4096];
    size_t input_start, input_end;
};

/* Close the link afterwards, on failure too. */
enum pmu_status pmu_gdb_listen(struct pmu_gdb_link *link, const struct pmu_debugger_config *config,
                               struct pmu_error *error);
void pmu_gdb_close(struct pmu_gdb_link *link);

/* False if no gdb has connected. With `wait`, it gives up only when a signal arrives. */
bool pmu_gdb_accept(struct pmu_gdb_link *link, bool wait);
void pmu_gdb_hang_up(struct pmu_gdb_link *link);

/* Waits for a packet and ends it with a 0. False once the peer has gone or a signal has come. */
bool pmu_gdb_receive(struct pmu_gdb_link *link, char packet[PMU_GDB_PACKET_SIZE]);
void pmu_gdb_send(struct pmu_gdb_link *link, const char *bytes, size_t size);
/* Whether gdb has sent Ctrl-C or has gone. It does not wait. */
bool pmu_gdb_interrupted(struct pmu_gdb_link *link);

void pmu_gdb_put_hex(FILE *out, const void *bytes, size_t size);
/* False unless `text` starts with the digits of that many bytes. */
bool pmu_gdb_get_hex(const char *text, void *bytes, size_t size);

#endif
