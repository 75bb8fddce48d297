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
#include "machine/pc/pc.h"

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

static struct identity identify(const struct pmu_pc *pc)
{
    struct identity identity = {"pmuemu " PMUEMU_VERSION, "", pc->config.memory, pc->system->cores,
                                pmu_profile_base_hz(pc->profile)};

    snprintf(identity.profile, sizeof identity.profile, "%s", pmu_profile_name(pc->profile));
    return identity;
}

static uint64_t chunk_bytes(const struct pmu_pc *pc)
{
    uint64_t bytes = SMALLEST_CHUNK;

    while (bytes * MAX_CHUNKS < pc->layout.end)
        bytes *= 2;
    return bytes;
}

/* Null where there is no RAM. The last chunk may be short. */
static uint8_t *chunk_at(const struct pmu_pc *pc, unsigned index, bool write, size_t *size)
{
    uint64_t pa = index * chunk_bytes(pc);

    if (pa >= pc->layout.end)
        return NULL;
    *size = pmu_min(chunk_bytes(pc), pc->layout.end - pa);
    return pmu_ram_at(pc->system->ram, pa, *size, write);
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
static bool write_contents(struct pmu_pc *pc, FILE *file, struct header *header)
{
    struct pmu_state state = {.file = file, .failed = fseek(file, HEADER_BYTES, SEEK_SET)};

    for (unsigned i = 0; i < MAX_CHUNKS; i++) {
        size_t size;
        uint8_t *chunk = chunk_at(pc, i, false, &size);

        /* Most of RAM was never touched, and one call is cheaper than a fault for each page. */
        if (chunk)
            madvise(chunk, size, MADV_POPULATE_READ);
        header->saved[i] = chunk && !all_zeroes(chunk, size);
        if (header->saved[i])
            pmu_state_bytes(&state, chunk, size);
    }
    header->state_offset = ftell(file);
    pmu_pc_state(pc, &state);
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

enum pmu_status pmu_pc_save(struct pmu_pc *pc, int fd, struct pmu_error *error)
{
    struct header header = {.identity = identify(pc)};
    FILE *file = open_stream(fd, "w");
    enum pmu_status status = PMU_OK;

    if (!file || !write_contents(pc, file, &header) || !write_header(fd, &header))
        status = pmu_fail(error, PMU_ERR_SYSTEM, "cannot write the snapshot: %s", strerror(errno));
    if (file)
        fclose(file);
    return status;
}

static enum pmu_status read_header(int fd, struct header *header, struct pmu_error *error)
{
    ssize_t size = pread(fd, header, sizeof *header, 0);
    uint64_t sum;

    if (size < 0 || !checksum(fd, &sum))
        return pmu_fail(error, PMU_ERR_SYSTEM, "cannot read the snapshot: %s", strerror(errno));
    if (size != sizeof *header)
        return pmu_fail(error, PMU_ERR_INPUT, "the snapshot is cut short");
    if (header->checksum != sum)
        return pmu_fail(error, PMU_ERR_INPUT, "the snapshot is damaged");
    return PMU_OK;
}

static enum pmu_status map_chunks(struct pmu_pc *pc, int fd, const struct header *header,
                                  struct pmu_error *error)
{
    off_t offset = HEADER_BYTES;

    for (unsigned i = 0; i < MAX_CHUNKS; i++) {
        size_t size;
        uint8_t *chunk = header->saved[i] ? chunk_at(pc, i, true, &size) : NULL;

        if (!chunk)
            continue;
        if (mmap(chunk, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, offset) != chunk)
            return pmu_fail(error, PMU_ERR_SYSTEM, "cannot map the snapshot: %s", strerror(errno));
        offset += size;
    }
    return PMU_OK;
}

static enum pmu_status read_state(struct pmu_pc *pc, int fd, const struct header *header,
                                  struct pmu_error *error)
{
    FILE *file = open_stream(fd, "r");

    if (!file)
        return pmu_fail(error, PMU_ERR_SYSTEM, "cannot read the snapshot: %s", strerror(errno));

    struct pmu_state state = {file, true, fseek(file, header->state_offset, SEEK_SET)};

    pmu_pc_state(pc, &state);
    state.failed |= fgetc(file) != EOF;
    fclose(file);
    if (state.failed)
        return pmu_fail(error, PMU_ERR_INPUT, "the snapshot is of another build or geometry");
    return PMU_OK;
}

enum pmu_status pmu_pc_restore(struct pmu_pc *pc, int fd, struct pmu_error *error)
{
    const struct identity identity = identify(pc);
    struct header header;
    enum pmu_status status = read_header(fd, &header, error);

    if (status)
        return status;
    if (memcmp(&header.identity, &identity, sizeof identity) != 0)
        return pmu_fail(error, PMU_ERR_INPUT,
                        "the snapshot is of another version, CPU, memory size or number of cores");
    status = map_chunks(pc, fd, &header, error);
    return status ? status : read_state(pc, fd, &header, error);
}
