/* Replays a recording. Input with no magic number is made one block with a good checksum. */
#include <string.h>
#include <zlib.h>

#include <pmuemu/recording.h>

#include "tests/fuzz/fuzz.h"
#include "traces/input/input.h"

enum { MAGIC_SIZE = sizeof PMU_RECORDING_MAGIC - 1, MAX_STEPS = 100000 };

static const char *file_of_entries(const uint8_t *bytes, size_t size)
{
    uint32_t words[] = {1, size};
    size_t start = MAGIC_SIZE + sizeof words;
    uint8_t *file = malloc(start + size + sizeof(uint32_t));

    fuzz_require(file);
    memcpy(file, PMU_RECORDING_MAGIC, sizeof PMU_RECORDING_MAGIC);
    memcpy(file + MAGIC_SIZE, words, sizeof words);
    memcpy(file + start, bytes, size);
    memcpy(file + start + size, &(uint32_t){crc32(0, file, start + size)}, sizeof(uint32_t));

    const char *path = fuzz_file(file, start + size + sizeof(uint32_t));
    free(file);
    return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    bool whole = size >= MAGIC_SIZE && memcmp(bytes, PMU_RECORDING_MAGIC, MAGIC_SIZE) == 0;
    struct pmu_config config = fuzz_config();
    struct pmu_process_stop stop;
    struct pmu_replay *replay;
    struct pmu_trace *trace;
    struct pmu_error error;

    if (pmu_trace_open(whole ? fuzz_file(bytes, size) : file_of_entries(bytes, size),
                       PMU_TRACE_RECORDING, &trace, &error))
        return 0;
    if (!pmu_replay_new(trace, &config, &replay, &error)) {
        pmu_process_run(pmu_replay_process(replay), MAX_STEPS, &stop, &error);
        pmu_replay_free(replay);
    }
    pmu_trace_close(trace);
    return 0;
}
