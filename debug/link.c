#include "debug/link.h"

#include <ctype.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

enum { CTRL_C = 3, ESCAPE = '}', ESCAPE_FLIPS = 0x20, GONE = -1 };

static bool bind_port(struct pmu_gdb_link *link, int port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;

    link->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* Accepted sockets inherit TCP_NODELAY. Without it each small packet would wait. */
    bool bound = link->listener >= 0 &&
                 !setsockopt(link->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
                 !setsockopt(link->listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) &&
                 !bind(link->listener, (struct sockaddr *)&address, size) &&
                 !getsockname(link->listener, (struct sockaddr *)&address, &size);

    snprintf(link->address, sizeof link->address, "127.0.0.1:%u", ntohs(address.sin_port));
    return bound;
}

/*
 * Removes a socket that a killed run left. Probing with the wrong type does not disturb a live one.
 */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat about;

    if (lstat(address->sun_path, &about) || !S_ISSOCK(about.st_mode) || about.st_uid != geteuid())
        return;

    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

static bool bind_path(struct pmu_gdb_link *link, const char *path)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    const char *folder = getenv("XDG_RUNTIME_DIR");
    size_t length = path ? snprintf(link->address, sizeof link->address, "%s", path)
                         : snprintf(link->address, sizeof link->address, "%s/pmuemu-%d.gdb",
                                    folder && *folder == '/' ? folder : P_tmpdir, getpid());

    /* An empty name would be an abstract one, which anybody can open. */
    if (!length || length >= sizeof link->address) {
        errno = length ? ENAMETOOLONG : ENOENT;
        return false;
    }
    memcpy(address.sun_path, link->address, length);
    remove_if_stale(&address);
    link->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* Linux gives the file the socket's mode, so it is never open to others. */
    link->has_path = link->listener >= 0 && !fchmod(link->listener, S_IRUSR | S_IWUSR) &&
                     !bind(link->listener, (struct sockaddr *)&address, sizeof address);
    return link->has_path;
}

enum pmu_status pmu_gdb_listen(struct pmu_gdb_link *link, const struct pmu_debugger_config *config,
                               struct pmu_error *error)
{
    *link = (struct pmu_gdb_link){.listener = -1, .peer = -1};
    if (config->port > UINT16_MAX)
        return pmu_fail(error, PMU_ERR_INPUT, "ports go up to %d", UINT16_MAX);
    if (!(config->port < 0 ? bind_path(link, config->socket) : bind_port(link, config->port)) ||
        listen(link->listener, 1))
        return pmu_fail(error, PMU_ERR_SYSTEM, "cannot listen for gdb on \"%s\": %s", link->address,
                        strerror(errno));
    return PMU_OK;
}

void pmu_gdb_close(struct pmu_gdb_link *link)
{
    pmu_gdb_hang_up(link);
    if (link->listener >= 0)
        close(link->listener);
    if (link->has_path)
        unlink(link->address);
}

static bool readable(int descriptor)
{
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0) > 0;
}

bool pmu_gdb_accept(struct pmu_gdb_link *link, bool wait)
{
    if (wait || readable(link->listener))
        link->peer = accept4(link->listener, NULL, NULL, SOCK_CLOEXEC);
    link->acknowledges = true;
    return link->peer >= 0;
}

void pmu_gdb_hang_up(struct pmu_gdb_link *link)
{
    if (link->peer >= 0)
        close(link->peer);
    link->peer = -1;
    link->input_start = link->input_end = 0;
}

static int next_byte(struct pmu_gdb_link *link)
{
    if (link->input_start == link->input_end) {
        ssize_t size = recv(link->peer, link->input, sizeof link->input, 0);

        if (size <= 0)
            return GONE;
        link->input_start = 0;
        link->input_end = size;
    }
    return (unsigned char)link->input[link->input_start++];
}

/* A failure shows at the next read. */
static void send_all(const struct pmu_gdb_link *link, const char *bytes, size_t size)
{
    for (ssize_t sent = 0; size && sent >= 0; bytes += sent, size -= sent)
        sent = send(link->peer, bytes, size, MSG_NOSIGNAL);
}

/* The socket is reliable, so checksums are not looked at and nothing is sent twice. */
bool pmu_gdb_receive(struct pmu_gdb_link *link, char packet[PMU_GDB_PACKET_SIZE])
{
    size_t size = 0;
    int byte;

    while ((byte = next_byte(link)) != '$')
        if (byte == GONE)
            return false;
    while ((byte = next_byte(link)) != '#') {
        if (byte == GONE || size == PMU_GDB_PACKET_SIZE - 1)
            return false;
        packet[size++] = (char)byte;
    }
    packet[size] = '\0';
    for (int digit = 0; digit < 2; digit++)
        if (next_byte(link) == GONE)
            return false;
    if (link->acknowledges)
        send_all(link, "+", 1);
    return true;
}

void pmu_gdb_send(struct pmu_gdb_link *link, const char *bytes, size_t size)
{
    char frame[2 * PMU_GDB_PACKET_SIZE + sizeof "$#00"], *end = frame;
    uint8_t sum = 0;

    *end++ = '$';
    for (size_t i = 0; i < size && i < PMU_GDB_PACKET_SIZE; i++) {
        bool special = bytes[i] && strchr("$#}*", bytes[i]);

        if (special)
            sum += *end++ = ESCAPE;
        sum += *end++ = bytes[i] ^ (special ? ESCAPE_FLIPS : 0);
    }
    end += sprintf(end, "#%02x", sum);
    send_all(link, frame, end - frame);
}

bool pmu_gdb_interrupted(struct pmu_gdb_link *link)
{
    while (link->input_start < link->input_end || readable(link->peer)) {
        int byte = next_byte(link);

        if (byte == CTRL_C || byte == GONE)
            return true;
    }
    return false;
}

void pmu_gdb_put_hex(FILE *out, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";

    for (const uint8_t *byte = bytes; size--; byte++) {
        putc_unlocked(digits[*byte >> 4], out);
        putc_unlocked(digits[*byte & 15], out);
    }
}

bool pmu_gdb_get_hex(const char *text, void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++, text += 2) {
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            return false;
        ((uint8_t *)bytes)[i] = strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return true;
}
