/*
 * Local sockets. A connection is a socket pair of the host's. Addresses are known only within the
 * run, so no socket of the host's can be reached.
 */
#ifndef USER_OS_SOCKET_H
#define USER_OS_SOCKET_H

#include <sys/un.h>

#include "user/os/os.h"

/* Open files on their way from one task to another. */
struct pmu_os_rights {
    struct pmu_os_rights *prev, *next;
    unsigned count;
    struct pmu_os_file *files[];
};

struct pmu_os_address {
    size_t length; /* of `path`; 0 for none */
    char path[sizeof((struct sockaddr_un *)0)->sun_path];
};

struct pmu_os_socket {
    struct pmu_os_file *file;
    bool is_connected, is_listening;
    struct pmu_os_address address, peer_address;
    int pid, peer_pid;
    uint64_t timeout_ns[2]; /* for receiving, and for sending; 0 for none */

    struct pmu_os_socket *prev, *next; /* among those that are bound, or in a listener's backlog */
    bool is_bound;
    uint64_t number; /* of the file that it is bound to; 0 for an abstract address */
    struct pmu_os_socket *backlog;
    struct pmu_os_rights *incoming;
};

/* Gives -EBADF or -ENOTSOCK unless the descriptor is a socket's. */
int pmu_os_open_socket(struct pmu_os *os, uint64_t descriptor, bool writing,
                       struct pmu_os_channel *channel);
/* Writes an address, and its length to `length_va`, where the program has said what room it has. */
int pmu_os_put_address(struct pmu_os *os, const struct pmu_os_address *address, uint64_t va,
                       uint64_t length_va);
/* SOCK_STREAM or the like. */
int pmu_os_socket_type(const struct pmu_os_file *file);
/* Accepts null. */
void pmu_os_free_rights(struct pmu_os_rights *rights);

#endif
