/*
 * A snapshot is a header, the chunks of RAM that are not all zeroes, and the state of everything
 * else. The chunks lie on page boundaries, so restoring maps them and copies nothing.
 */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bits.h"
#include "base/error.h"
#include "machine/machine.h"

/* Few enough chunks for the host's limit on mappings, and each a whole page on any host. */
enum { MAX_CHUNKS = 1 << 15, SMALLEST_CHUNK = 1 << 16, HEADER_BYTES = SMALLEST_CHUNK };

struct identity {
    char version[32], profile[32];
    uint64_t memory, cores, base_hz;
};

struct header {
    uint64_t checksum; /* of the rest of the file */
    struct identity identity;
    uint64_t state_offset;
    bool saved[MAX_CHUNKS];
};

static struct identity identify(const struct pmu_machine *machine)
{
    struct identity identity = {"pmuemu " PMUEMU_VERSION, "", machine->layout.end, machine->cores,
                                pmu_profile_base_hz(machine->profile)};

    snprintf(identity.profile, sizeof identity.profile, "%s", pmu_profile_name(machine->profile));
    return identity;
}

/* Everything but RAM. */
static void machine_state(struct pmu_machine *machine, struct pmu_state *state)
{
    for (unsigned i = 0; i < machine->cores; i++)
        pmu_machine_core(machine, i);
    pmu_package_state(machine->package, state);
    for (unsigned i = 0; i < machine->cores; i++)
        pmu_cpu_state(machine->cpus[i], state);
    PMU_STATE(state, machine->scheduler.state);
    if (machine->controller)
        machine->controller_ops->state(machine->controller, state);
    if (machine->board_state)
        machine->board_state(machine, state);
}

static uint64_t chunk_bytes(const struct pmu_machine *machine)
{
    uint64_t bytes = SMALLEST_CHUNK;

    while (bytes * MAX_CHUNKS < machine->layout.end)
        bytes *= 2;
    return bytes;
}

/* Null where there is no RAM. The last chunk may be short. */
static uint8_t *chunk_at(const struct pmu_machine *machine, unsigned index, bool write,
                         size_t *size)
{
    uint64_t pa = index * chunk_bytes(machine);

    if (pa >= machine->layout.end)
        return NULL;
    *size = pmu_min(chunk_bytes(machine), machine->layout.end - pa);
    return pmu_ram_at(machine->ram, pa, *size, write);
}

static bool all_zeroes(const uint8_t *bytes, size_t size)
{
    return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

/* It reads in pieces, since mapping the file would hold all of it in our memory at once. */
static bool checksum(int fd, uint64_t *sum)
{
    uint8_t piece[SMALLEST_CHUNK];
    XXH3_state_t hash;
    off_t offset = offsetof(struct header, identity);
    ssize_t size;

    XXH3_64bits_reset(&hash);
    for (; (size = pread(fd, piece, sizeof piece, offset)) > 0; offset += size)
        XXH3_64bits_update(&hash, piece, size);
    *sum = XXH3_64bits_digest(&hash);
    return size == 0;
}

/* The helpers that write fail as system calls do, with errno set. */
static bool write_contents(struct pmu_machine *machine, FILE *file, struct header *header)
{
    struct pmu_state state = {.file = file, .failed = fseek(file, HEADER_BYTES, SEEK_SET)};
    void *ram = pmu_ram_at(machine->ram, 0, 0, false);

    /* Most of RAM was never touched. Reading that is cheap with the host's huge page of zeros. */
    if (ram)
        madvise(ram, machine->layout.end, MADV_HUGEPAGE);
    for (unsigned i = 0; i < MAX_CHUNKS; i++) {
        size_t size;
        uint8_t *chunk = chunk_at(machine, i, false, &size);

        if (chunk)
            madvise(chunk, size, MADV_POPULATE_READ);
        header->saved[i] = chunk && !all_zeroes(chunk, size);
        if (header->saved[i])
            pmu_state_bytes(&state, chunk, size);
    }
    if (ram)
        madvise(ram, machine->layout.end, MADV_NOHUGEPAGE);
    header->state_offset = ftell(file);
    machine_state(machine, &state);
    return !state.failed && !fflush(file);
}

static bool write_header(int fd, const struct header *header)
{
    uint64_t sum;

    return pwrite(fd, header, sizeof *header, 0) == sizeof *header && checksum(fd, &sum) &&
           pwrite(fd, &sum, sizeof sum, 0) == sizeof sum;
}

static FILE *open_stream(int fd, const char *mode)
{
    int copy = dup(fd);
    FILE *file = copy < 0 ? NULL : fdopen(copy, mode);

    if (!file && copy >= 0)
        close(copy);
    return file;
}

enum pmu_status pmu_machine_save(struct pmu_machine *machine, int fd, struct pmu_error *error)
{
    struct header header = {.identity = identify(machine)};
    FILE *file = open_stream(fd, "w");
    enum pmu_status status = PMU_OK;

    if (!file || !write_contents(machine, file, &header) || !write_header(fd, &header))
        status = pmu_fail(error, PMU_ERR_SYSTEM, "cannot write the snapshot: %s", strerror(errno));
    if (file)
        fclose(file);
    return status;
}

static enum pmu_status read_header(int fd, bool trusted, struct header *header,
                                   struct pmu_error *error)
{
    ssize_t size = pread(fd, header, sizeof *header, 0);
    uint64_t sum = 0;

    if (size < 0 || (!trusted && !checksum(fd, &sum)))
        return pmu_fail(error, PMU_ERR_SYSTEM, "cannot read the snapshot: %s", strerror(errno));
    if (size != sizeof *header)
        return pmu_fail(error, PMU_ERR_INPUT, "the snapshot is cut short");
    if (!trusted && header->checksum != sum)
        return pmu_fail(error, PMU_ERR_INPUT, "the snapshot is damaged");
    return PMU_OK;
}

static enum pmu_status map_chunks(struct pmu_machine *machine, int fd, const struct header *header,
                                  struct pmu_error *error)
{
    off_t offset = HEADER_BYTES;

    for (unsigned i = 0; i < MAX_CHUNKS; i++) {
        size_t size, more;
        uint8_t *chunk = header->saved[i] ? chunk_at(machine, i, true, &size) : NULL;

        if (!chunk)
            continue;
        for (; i + 1 < MAX_CHUNKS && header->saved[i + 1] && chunk_at(machine, i + 1, true, &more);
             i++)
            size += more;
        if (mmap(chunk, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, offset) != chunk)
            return pmu_fail(error, PMU_ERR_SYSTEM, "cannot map the snapshot: %s", strerror(errno));
        offset += size;
    }
    return PMU_OK;
}

static enum pmu_status read_state(struct pmu_machine *machine, int fd, const struct header *header,
                                  struct pmu_error *error)
{
    FILE *file = open_stream(fd, "r");

    if (!file)
        return pmu_fail(error, PMU_ERR_SYSTEM, "cannot read the snapshot: %s", strerror(errno));

    struct pmu_state state = {file, true, fseek(file, header->state_offset, SEEK_SET)};

    machine_state(machine, &state);
    state.failed |= fgetc(file) != EOF;
    fclose(file);
    if (state.failed)
        return pmu_fail(error, PMU_ERR_INPUT, "the snapshot is of another build or geometry");
    return PMU_OK;
}

enum pmu_status pmu_machine_restore(struct pmu_machine *machine, int fd, bool trusted,
                                    struct pmu_error *error)
{
    const struct identity identity = identify(machine);
    struct header header;
    enum pmu_status status = read_header(fd, trusted, &header, error);

    if (status)
        return status;
    if (memcmp(&header.identity, &identity, sizeof identity) != 0)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the snapshot is of another version, CPU, memory size or number of cores");
    status = map_chunks(machine, fd, &header, error);
    return status ? status : read_state(machine, fd, &header, error);
}
