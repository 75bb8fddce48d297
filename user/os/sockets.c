/* The calls that make, name and connect local sockets, and their options. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "user/os/socket.h"

enum { TYPE_MASK = 0xf, FAMILY_SIZE = 2 };
/* Linux doubles this, to its usual default. So no count depends on the host's setting. */
enum { BUFFER_SIZE = 106496 };

static struct pmu_os_file *new_socket(struct pmu_os *os, int host, int flags)
{
    struct pmu_os_file *file = pmu_os_file_new(os, host, PMU_OS_FILE_INTERNAL, flags | O_RDWR);

    if (!file)
        return NULL;
    file->socket = pmu_os_allocate(os, sizeof *file->socket);
    if (!file->socket) {
        pmu_os_file_release(file);
        return NULL;
    }
    file->type = PMU_OS_SOCKET;
    *file->socket = (struct pmu_os_socket){.file = file, .pid = os->group->pid};
    return file;
}

void pmu_os_free_socket(struct pmu_os_file *file)
{
    struct pmu_os_socket *socket = file->socket, *waiting, *next_waiting;
    struct pmu_os_rights *rights, *next;

    if (socket->is_bound)
        DL_DELETE(file->os->files.bound, socket);
    DL_FOREACH_SAFE (socket->backlog, waiting, next_waiting) {
        /* A socket that closes with a byte unread resets the connection, as this must. */
        send(waiting->file->next->host, "", 1, MSG_NOSIGNAL);
        pmu_os_file_release(waiting->file);
    }
    DL_FOREACH_SAFE (socket->incoming, rights, next)
        pmu_os_free_rights(rights);
    free(socket);
}

bool pmu_os_is_listening(const struct pmu_os_file *file, unsigned *events)
{
    if (!file->socket || !file->socket->is_listening)
        return false;
    *events &= file->socket->backlog ? POLLIN | POLLRDNORM : 0;
    return true;
}

int pmu_os_open_socket(struct pmu_os *os, uint64_t descriptor, bool writing,
                       struct pmu_os_channel *channel)
{
    if (!pmu_os_open_channel(os, descriptor, writing, PMU_OS_AT_POSITION, channel) &&
        channel->file->socket)
        return 0;
    return pmu_os_file(os, (int)descriptor) ? -ENOTSOCK : -EBADF;
}

static int open_flags(const struct pmu_os *os, uint64_t type)
{
    return (int)pmu_abi_to_host(os->abi, PMU_ABI_OPEN_FLAGS, type & ~(uint64_t)TYPE_MASK);
}

static int host_pair(int type, int protocol, int host[2])
{
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol, host))
        return -errno;
    for (int i = 0; i < 2; i++)
        setsockopt(host[i], SOL_SOCKET, SO_SNDBUF, &(int){BUFFER_SIZE}, sizeof(int));
    return 0;
}

static void link_ends(struct pmu_os_file *a, struct pmu_os_file *b)
{
    pmu_os_join_ring(b, a, NULL);
    a->socket->is_connected = b->socket->is_connected = true;
    a->socket->peer_address = b->socket->address;
    b->socket->peer_address = a->socket->address;
    a->socket->peer_pid = b->socket->pid;
    b->socket->peer_pid = a->socket->pid;
}

static int64_t sys_socketpair(struct pmu_os *os, const uint64_t *arg)
{
    int flags = open_flags(os, arg[1]), host[2];
    int result =
        arg[0] == AF_UNIX ? host_pair((int)arg[1] & TYPE_MASK, (int)arg[2], host) : -EOPNOTSUPP;
    struct pmu_os_file *ends[2];

    if (result)
        return result;
    for (int i = 0; i < 2; i++)
        ends[i] = new_socket(os, host[i], flags);
    if (ends[0] && ends[1])
        link_ends(ends[0], ends[1]);
    return pmu_os_install_pair(os, ends, flags, arg[3]);
}

/* Takes over the reference to the file. */
static int install(struct pmu_os *os, struct pmu_os_file *file, int flags)
{
    int descriptor = pmu_os_duplicate(os, file, 0, flags & O_CLOEXEC);

    pmu_os_file_release(file);
    return descriptor;
}

static int64_t sys_socket(struct pmu_os *os, const uint64_t *arg)
{
    int flags = open_flags(os, arg[1]), type = (int)arg[1] & TYPE_MASK;

    if (arg[0] != AF_UNIX)
        return pmu_os_unsupported(os, "address family", arg[0], EAFNOSUPPORT);

    /* The host's socket is never bound or connected. It only fails as an unconnected one should. */
    struct pmu_os_file *file =
        new_socket(os, socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, (int)arg[2]), flags);
    return file ? install(os, file, flags) : -errno;
}

static int get_address(struct pmu_os *os, const uint64_t *arg, struct pmu_os_address *address,
                       struct pmu_os_path *path)
{
    char name[sizeof address->path + 1] = "";
    uint64_t family;

    address->length = (uint32_t)arg[2] - FAMILY_SIZE;
    if (!address->length || address->length > sizeof address->path)
        return -EINVAL;
    if (pmu_os_get_numbers(os, arg[1], FAMILY_SIZE, &family, 1) ||
        pmu_os_get(os, arg[1] + FAMILY_SIZE, name, address->length))
        return -EFAULT;
    memcpy(address->path, name, sizeof address->path);
    if (family != AF_UNIX || !*name)
        return family == AF_UNIX ? 0 : -EINVAL;
    address->length = pmu_min(strlen(name) + 1, sizeof address->path);
    return pmu_os_resolve(os, AT_FDCWD, name, path);
}

/* Finds the socket that is bound to an address, if any, and the number of the file there. */
static int find_bound(struct pmu_os *os, const struct pmu_os_address *address,
                      const struct pmu_os_path *path, uint64_t *number,
                      struct pmu_os_socket **socket)
{
    struct pmu_os_inode *inode = NULL;
    mode_t type;
    int result = *address->path ? pmu_os_find_inode(os, path, &type, &inode) : 0;

    *number = inode ? inode->number : 0;
    for (*socket = result ? NULL : os->files.bound; *socket; *socket = (*socket)->next)
        if ((*socket)->number == *number &&
            (*number || ((*socket)->address.length == address->length &&
                         !memcmp((*socket)->address.path, address->path, address->length))))
            break;
    return result;
}

static int64_t sys_bind(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel;
    struct pmu_os_address address;
    struct pmu_os_path path;
    struct pmu_os_socket *other;
    int result = pmu_os_open_socket(os, arg[0], false, &channel);

    if (result || (result = get_address(os, arg, &address, &path)))
        return result;

    struct pmu_os_socket *socket = channel.file->socket;
    if (socket->address.length)
        return -EINVAL;
    if (*address.path && (result = pmu_os_make_node(os, &path, S_IFSOCK | ACCESSPERMS, 0)))
        return result == -EEXIST ? -EADDRINUSE : result;
    if ((result = find_bound(os, &address, &path, &socket->number, &other)) || other)
        return result ? result : -EADDRINUSE;
    socket->address = address;
    socket->is_bound = true;
    DL_APPEND(os->files.bound, socket);
    return 0;
}

int pmu_os_socket_type(const struct pmu_os_file *file)
{
    int type = 0;

    getsockopt(file->host, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type;
}

static int64_t sys_listen(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel;
    int result = pmu_os_open_socket(os, arg[0], false, &channel);

    if (result || pmu_os_socket_type(channel.file) == SOCK_DGRAM)
        return result ? result : -EOPNOTSUPP;

    struct pmu_os_socket *socket = channel.file->socket;
    if (!socket->is_bound || socket->is_connected)
        return -EINVAL;
    socket->is_listening = true;
    socket->pid = os->group->pid;
    return 0;
}

/* The backlog has no limit but that on the host's descriptors, so connect() never waits. */
static int join_backlog(struct pmu_os *os, struct pmu_os_file *file, struct pmu_os_socket *listener)
{
    int host[2], result = host_pair(pmu_os_socket_type(file), 0, host);

    if (result)
        return result;

    struct pmu_os_file *far = new_socket(os, host[1], 0);
    if (far)
        dup3(host[0], file->host, O_CLOEXEC);
    close(host[0]);
    if (!far)
        return -ENOMEM;
    far->socket->address = listener->address;
    far->socket->pid = listener->pid;
    file->socket->pid = os->group->pid;
    link_ends(file, far);
    DL_APPEND(listener->backlog, far->socket);
    listener->file->transfers++;
    pmu_os_file_changed(listener->file);
    pmu_os_renew_watches(file);
    return 0;
}

static int64_t sys_connect(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel;
    struct pmu_os_address address;
    struct pmu_os_path path;
    struct pmu_os_socket *listener;
    uint64_t number;
    int result = pmu_os_open_socket(os, arg[0], true, &channel);

    if (result || (result = get_address(os, arg, &address, &path)) ||
        (result = find_bound(os, &address, &path, &number, &listener)))
        return result;
    if (listener && pmu_os_socket_type(listener->file) != pmu_os_socket_type(channel.file))
        return -EPROTOTYPE;
    if (listener && pmu_os_socket_type(listener->file) == SOCK_DGRAM)
        return pmu_os_unsupported(os, "socket type", SOCK_DGRAM, ECONNREFUSED);
    if (!listener || !listener->is_listening)
        return -ECONNREFUSED;
    if (channel.file->socket->is_connected || channel.file->socket->is_listening)
        return channel.file->socket->is_connected ? -EISCONN : -EINVAL;
    return join_backlog(os, channel.file, listener);
}

int pmu_os_put_address(struct pmu_os *os, const struct pmu_os_address *address, uint64_t va,
                       uint64_t length_va)
{
    uint8_t bytes[FAMILY_SIZE + sizeof address->path];
    size_t size = FAMILY_SIZE + address->length;
    uint64_t room;

    if (pmu_os_get_numbers(os, length_va, sizeof(int), &room, 1))
        return -EFAULT;
    if ((int)room < 0)
        return -EINVAL;
    pmu_abi_store(os->abi, bytes, FAMILY_SIZE, AF_UNIX);
    memcpy(bytes + FAMILY_SIZE, address->path, address->length);
    return pmu_os_put(os, va, bytes, pmu_min(room, size)) | pmu_os_put_int(os, length_va, size);
}

static int64_t sys_accept4(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel;
    int flags = open_flags(os, arg[3]), result = pmu_os_open_socket(os, arg[0], false, &channel);

    if (result || !channel.file->socket->is_listening)
        return result ? result : -EINVAL;

    struct pmu_os_socket *listener = channel.file->socket, *socket = listener->backlog;
    if (!pmu_os_has_free_descriptor(os))
        return -EMFILE;
    if (!socket)
        return channel.nonblocking ? -EAGAIN : pmu_os_wait_for_file(os, &channel);
    if (arg[1] && (result = pmu_os_put_address(os, &socket->peer_address, arg[1], arg[2])))
        return result;
    DL_DELETE(listener->backlog, socket);
    socket->file->flags |= flags & O_NONBLOCK;
    return install(os, socket->file, flags);
}

PMU_OS_OLDER_FORM(accept, accept4, arg[0], arg[1], arg[2])

static int64_t get_name(struct pmu_os *os, const uint64_t *arg, bool of_peer)
{
    struct pmu_os_channel channel;
    int result = pmu_os_open_socket(os, arg[0], false, &channel);

    if (result)
        return result;

    const struct pmu_os_socket *socket = channel.file->socket;
    return of_peer && !socket->is_connected
               ? -ENOTCONN
               : pmu_os_put_address(os, of_peer ? &socket->peer_address : &socket->address, arg[1],
                                    arg[2]);
}

PMU_OS_DEFINE(getsockname, get_name(os, arg, false))
PMU_OS_DEFINE(getpeername, get_name(os, arg, true))

static int64_t sys_shutdown(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel;
    int result = pmu_os_open_socket(os, arg[0], false, &channel);

    if (!result && !(result = pmu_host_result(shutdown(channel.file->host, (int)arg[1]))))
        pmu_os_file_changed(channel.file);
    return result;
}

/* Opens the socket, and gives the host's number for the option. */
static int open_option(struct pmu_os *os, const uint64_t *arg, struct pmu_os_channel *channel)
{
    static const int known[] = {SO_TYPE,     SO_ERROR,      SO_SNDBUF,    SO_RCVBUF,
                                SO_PEERCRED, SO_REUSEADDR,  SO_KEEPALIVE, SO_DOMAIN,
                                SO_PROTOCOL, SO_ACCEPTCONN, SO_RCVTIMEO,  SO_SNDTIMEO};
    int result = pmu_os_open_socket(os, arg[0], false, channel);

    if (result || (uint32_t)arg[1] != pmu_abi_to_guest(os->abi, PMU_ABI_SOCKET_LEVEL, SOL_SOCKET))
        return result ? result : -EOPNOTSUPP;
    for (size_t i = 0; i < PMU_COUNT(known); i++)
        if ((uint32_t)arg[2] == pmu_abi_to_guest(os->abi, PMU_ABI_SOCKET_OPTION, known[i]))
            return known[i];
    /* The same timeouts, with 64-bit times on any architecture. */
    for (int option = SO_RCVTIMEO_NEW; option <= SO_SNDTIMEO_NEW; option++) {
        if ((uint32_t)arg[2] == pmu_abi_to_guest(os->abi, PMU_ABI_SOCKET_OPTION, option)) {
            os->time_size = sizeof(uint64_t);
            os->narrow_timeval = false;
            return option == SO_RCVTIMEO_NEW ? SO_RCVTIMEO : SO_SNDTIMEO;
        }
    }
    return (int)pmu_os_unsupported(os, "option", (uint32_t)arg[2], ENOPROTOOPT);
}

/* Null unless the option is a timeout. */
static uint64_t *timeout_of(const struct pmu_os_channel *channel, int option)
{
    return option == SO_RCVTIMEO || option == SO_SNDTIMEO
               ? &channel->file->socket->timeout_ns[option == SO_SNDTIMEO]
               : NULL;
}

static int set_timeout(struct pmu_os *os, const uint64_t *arg, uint64_t *timeout_ns)
{
    uint64_t wanted_ns;

    if ((uint32_t)arg[4] < 2 * os->time_size)
        return -EINVAL;

    int result = pmu_os_get_time(os, arg[3], PMU_NS_PER_US, &wanted_ns);
    if (!result)
        *timeout_ns = wanted_ns;
    return result == -EINVAL ? -EDOM : result;
}

static int64_t sys_getsockopt(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel;
    int option = open_option(os, arg, &channel), value = 0;
    uint64_t room;

    if (option < 0 || pmu_os_get_numbers(os, arg[4], sizeof(int), &room, 1))
        return option < 0 ? option : -EFAULT;

    const uint64_t *timeout_ns = timeout_of(&channel, option);
    if (timeout_ns)
        return room < 2 * os->time_size ? -EINVAL
                                        : pmu_os_put_time(os, arg[3], PMU_NS_PER_US, *timeout_ns) |
                                              pmu_os_put_int(os, arg[4], 2 * os->time_size);

    const struct pmu_os_socket *socket = channel.file->socket;
    if (option == SO_PEERCRED || option == SO_ACCEPTCONN)
        value = option == SO_PEERCRED ? socket->peer_pid : socket->is_listening;
    else
        getsockopt(channel.file->host, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});

    const uint64_t values[] = {option == SO_ERROR ? pmu_abi_to_guest(os->abi, PMU_ABI_ERRNO, value)
                                                  : (uint32_t)value,
                               os->uid.effective, os->gid.effective};
    unsigned count = pmu_min(room / sizeof(int), option == SO_PEERCRED ? PMU_COUNT(values) : 1);
    return pmu_os_put_numbers(os, arg[3], sizeof(int), values, count) |
           pmu_os_put_int(os, arg[4], count * sizeof(int));
}

static int64_t sys_setsockopt(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel;
    int option = open_option(os, arg, &channel);
    uint64_t value;

    if (option < 0 || (int)arg[4] < (int)sizeof(int))
        return option < 0 ? option : -EINVAL;
    if (timeout_of(&channel, option))
        return set_timeout(os, arg, timeout_of(&channel, option));
    if (pmu_os_get_numbers(os, arg[3], sizeof(int), &value, 1))
        return -EFAULT;
    return pmu_host_result(
        setsockopt(channel.file->host, SOL_SOCKET, option, &(int){(int)value}, sizeof(int)));
}

const struct pmu_os_call pmu_os_socket_calls[] = {
    PMU_OS_CALL(socketpair),
    PMU_OS_CALL(socket),
    PMU_OS_CALL(bind),
    PMU_OS_CALL(listen),
    PMU_OS_CALL(connect),
    PMU_OS_CALL(accept),
    PMU_OS_CALL(accept4),
    PMU_OS_CALL(getsockname),
    PMU_OS_CALL(getpeername),
    PMU_OS_CALL(shutdown),
    PMU_OS_CALL(getsockopt),
    PMU_OS_CALL(setsockopt),
    {0},
};
