/*
 * The calls that send and receive on sockets. Files that a message passes wait in a queue at the
 * far end. The host's message carries one descriptor in their place, so that the host decides which
 * read they come with.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "user/os/socket.h"

enum { MOST_RIGHTS = 253, FROM_HOST = MSG_PEEK | MSG_TRUNC | MSG_OOB | MSG_EOR };

/* The fields of struct msghdr and struct cmsghdr. */
enum { NAME, NAME_SIZE, VECTORS, VECTOR_COUNT, CONTROL, CONTROL_SIZE, FLAGS };
enum { LENGTH, LEVEL, TYPE };

void pmu_os_free_rights(struct pmu_os_rights *rights)
{
    for (unsigned i = 0; rights && i < rights->count; i++)
        pmu_os_file_release(rights->files[i]);
    free(rights);
}

union control {
    struct cmsghdr header;
    uint8_t bytes[CMSG_SPACE(sizeof(int))];
};

static int64_t send_bytes(struct pmu_os *os, struct pmu_os_channel *channel, struct msghdr *message)
{
    struct pmu_os_file *file = channel->file;
    union control control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};

    /* A stream drops what comes with no bytes. */
    if (!message->msg_iov->iov_len && pmu_os_socket_type(file) == SOCK_STREAM) {
        pmu_os_free_rights(channel->rights);
        channel->rights = NULL;
    }
    if (channel->rights) {
        memcpy(CMSG_DATA(&control.header), &os->task->fs->directory->host, sizeof(int));
        message->msg_control = &control;
        message->msg_controllen = sizeof control;
    }

    int64_t result =
        pmu_host_result(sendmsg(file->host, message, channel->message_flags & FROM_HOST));
    message->msg_control = NULL;
    if (result >= 0 && channel->rights && file->next != file) {
        DL_APPEND(file->next->socket->incoming, channel->rights);
        channel->rights = NULL;
    }
    return result;
}

int64_t pmu_os_transfer_message(struct pmu_os *os, struct pmu_os_channel *channel, size_t size)
{
    struct pmu_os_socket *socket = channel->file->socket;
    struct iovec bytes = {os->buffer, size};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};

    if (channel->writing)
        return send_bytes(os, channel, &message);

    /* With no room for the descriptor, the host closes it and says so. */
    int64_t result =
        pmu_host_result(recvmsg(channel->file->host, &message, channel->message_flags & FROM_HOST));
    struct pmu_os_rights *rights = socket->incoming;
    if (result < 0)
        return result;
    channel->flags |= message.msg_flags & ~MSG_CTRUNC;
    if (message.msg_flags & MSG_CTRUNC && rights && !(channel->message_flags & MSG_PEEK)) {
        DL_DELETE(socket->incoming, rights);
        if (channel->takes_rights && !channel->rights)
            channel->rights = rights;
        else
            pmu_os_free_rights(rights);
    }
    return result;
}

static int open_message(struct pmu_os *os, uint64_t descriptor, uint64_t flags, bool writing,
                        struct pmu_os_channel *channel)
{
    int result = pmu_os_open_socket(os, descriptor, writing, channel);

    if (!result && flags & MSG_WAITALL &&
        (flags & MSG_PEEK || pmu_os_socket_type(channel->file) != SOCK_STREAM))
        flags &= ~MSG_WAITALL;
    channel->message_flags = (int)flags;
    channel->nonblocking |= (flags & MSG_DONTWAIT) != 0;
    return result;
}

static int refuse_address(const struct pmu_os_channel *channel)
{
    return channel->file->socket->is_connected ? -EISCONN : -ECONNREFUSED;
}

static int64_t sys_sendto(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel = {0};
    int result = open_message(os, arg[0], arg[3], true, &channel);

    if (result || (arg[4] && arg[5]))
        return result ? result : refuse_address(&channel);
    return pmu_os_transfer_vectors(os, &channel, &(struct pmu_os_vector){arg[1], arg[2]}, 1);
}

static int put_sender(struct pmu_os *os, const struct pmu_os_channel *channel, uint64_t va,
                      uint64_t length_va)
{
    const struct pmu_os_address *address = &channel->file->socket->peer_address;

    if (!va)
        return 0;
    return address->length ? pmu_os_put_address(os, address, va, length_va)
                           : pmu_os_put_int(os, length_va, 0);
}

static int64_t sys_recvfrom(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_os_channel channel = {0};
    int64_t result = open_message(os, arg[0], arg[3], false, &channel);

    if (!result)
        result = pmu_os_transfer_vectors(os, &channel, &(struct pmu_os_vector){arg[1], arg[2]}, 1);
    return result >= 0 && put_sender(os, &channel, arg[4], arg[5]) ? -EFAULT : result;
}

PMU_OS_OLDER_FORM(send, sendto, arg[0], arg[1], arg[2], arg[3])
PMU_OS_OLDER_FORM(recv, recvfrom, arg[0], arg[1], arg[2], arg[3])

static struct pmu_abi_layout message_layout(unsigned word)
{
    struct pmu_abi_layout layout = {.size = (FLAGS + 1) * word};

    for (unsigned i = 0; i <= FLAGS; i++)
        layout.fields[i] =
            (struct pmu_abi_field){i * word, i == NAME_SIZE || i == FLAGS ? sizeof(int) : word};
    return layout;
}

static struct pmu_abi_layout control_layout(unsigned word)
{
    return (struct pmu_abi_layout){word + 8, {{0, word}, {word, 4}, {word + 4, 4}}};
}

static int add_rights(struct pmu_os *os, uint64_t va, uint64_t count, struct pmu_os_rights *rights)
{
    for (uint64_t i = 0, descriptor; i < count; i++) {
        if (rights->count == MOST_RIGHTS)
            return -EINVAL;
        if (pmu_os_get_numbers(os, va + i * sizeof(int), sizeof(int), &descriptor, 1))
            return -EFAULT;

        struct pmu_os_file *file = pmu_os_file(os, (int)descriptor);
        if (!file)
            return -EBADF;
        file->references++;
        rights->files[rights->count++] = file;
    }
    return 0;
}

static int get_rights(struct pmu_os *os, uint64_t va, uint64_t size, struct pmu_os_channel *channel)
{
    const struct pmu_abi_layout layout = control_layout(os->abi->word);
    uint64_t header[PMU_ABI_MAX_FIELDS];

    for (uint64_t at = 0; at < size && size - at >= layout.size;
         at += pmu_align_up(header[LENGTH], os->abi->word)) {
        if (pmu_os_get_struct(os, va + at, &layout, header))
            return -EFAULT;
        if (header[LENGTH] < layout.size || header[LENGTH] > size - at)
            return -EINVAL;
        if (header[LEVEL] != pmu_abi_to_guest(os->abi, PMU_ABI_SOCKET_LEVEL, SOL_SOCKET) ||
            header[TYPE] == SCM_CREDENTIALS)
            continue;
        if (header[TYPE] != SCM_RIGHTS)
            return -EINVAL;
        if (!channel->rights && !(channel->rights = pmu_os_allocate(
                                      os, sizeof *channel->rights + MOST_RIGHTS * sizeof(void *))))
            return -ENOMEM;

        int result = add_rights(os, va + at + layout.size,
                                (header[LENGTH] - layout.size) / sizeof(int), channel->rights);
        if (result)
            return result;
    }
    return 0;
}

/* Installs as many of the files as there is room to name. Returns the bytes used. */
static uint64_t put_rights(struct pmu_os *os, uint64_t va, uint64_t size,
                           struct pmu_os_channel *channel)
{
    const struct pmu_abi_layout layout = control_layout(os->abi->word);
    uint64_t length = layout.size;

    for (unsigned i = 0; channel->rights && i < channel->rights->count;
         i++, length += sizeof(int)) {
        int descriptor = length + sizeof(int) > size
                             ? -1
                             : pmu_os_duplicate(os, channel->rights->files[i], 0,
                                                channel->message_flags & MSG_CMSG_CLOEXEC);

        if (descriptor < 0 || pmu_os_put_int(os, va + length, descriptor)) {
            pmu_os_close(os, descriptor);
            channel->flags |= MSG_CTRUNC;
            break;
        }
    }
    if (length == layout.size)
        return 0;
    pmu_os_put_struct(
        os, va, &layout,
        (uint64_t[PMU_ABI_MAX_FIELDS]){
            length, pmu_abi_to_guest(os->abi, PMU_ABI_SOCKET_LEVEL, SOL_SOCKET), SCM_RIGHTS});
    return pmu_min(pmu_align_up(length, os->abi->word), size);
}

static int finish_receiving(struct pmu_os *os, uint64_t va, const uint64_t *field,
                            struct pmu_os_channel *channel)
{
    unsigned word = os->abi->word;
    uint64_t used = put_rights(os, field[CONTROL], field[CONTROL_SIZE], channel);

    return put_sender(os, channel, field[NAME], va + NAME_SIZE * word) |
           pmu_os_put_numbers(os, va + CONTROL_SIZE * word, word, &used, 1) |
           pmu_os_put_int(os, va + FLAGS * word,
                          channel->flags | (channel->message_flags & MSG_CMSG_CLOEXEC));
}

static int64_t transfer_whole_message(struct pmu_os *os, const uint64_t *arg, bool writing)
{
    const struct pmu_abi_layout layout = message_layout(os->abi->word);
    struct pmu_os_vector vectors[PMU_OS_MAX_VECTORS];
    uint64_t field[PMU_ABI_MAX_FIELDS];
    struct pmu_os_channel channel = {0};
    int64_t result = open_message(os, arg[0], arg[2], writing, &channel);

    if (result || (result = pmu_os_get_struct(os, arg[1], &layout, field)) ||
        (result = pmu_os_get_vectors(os, field[VECTORS], field[VECTOR_COUNT], vectors)) < 0)
        return result;
    if (writing && field[NAME] && field[NAME_SIZE])
        return refuse_address(&channel);
    channel.takes_rights = !writing;
    result = writing && !os->task->call.done
                 ? get_rights(os, field[CONTROL], field[CONTROL_SIZE], &channel)
                 : 0;
    if (!result)
        result = pmu_os_transfer_vectors(os, &channel, vectors, field[VECTOR_COUNT]);
    if (result >= 0 && !writing && finish_receiving(os, arg[1], field, &channel))
        result = -EFAULT;
    pmu_os_free_rights(channel.rights);
    return result;
}

PMU_OS_DEFINE(sendmsg, transfer_whole_message(os, arg, true))
PMU_OS_DEFINE(recvmsg, transfer_whole_message(os, arg, false))

const struct pmu_os_call pmu_os_message_calls[] = {
    PMU_OS_CALL(send),
    PMU_OS_CALL(recv),
    PMU_OS_CALL(sendto),
    PMU_OS_CALL(recvfrom),
    PMU_OS_CALL(sendmsg),
    PMU_OS_CALL(recvmsg),
    {0},
};
