/* Turns client requests into markers. They come from the program itself, so a replay has them too.
 */
#include <pmuemu/region.h>

#include "base/bits.h"
#include "user/process.h"

/* As Valgrind numbers a tool's requests. */
#define TOOL(a, b) ((uint64_t)(a) << 24 | (b) << 16)

static const struct {
    uint64_t code;
    enum pmu_mark mark;
    bool has_name;
} requests[] = {
    {TOOL('C', 'T') + 0, PMU_MARK_DUMP, false}, /* Callgrind's */
    {TOOL('C', 'T') + 1, PMU_MARK_ZERO, false},
    {TOOL('C', 'T') + 2, PMU_MARK_TOGGLE, false},
    {TOOL('C', 'T') + 3, PMU_MARK_DUMP, true},
    {TOOL('C', 'T') + 4, PMU_MARK_START, false},
    {TOOL('C', 'T') + 5, PMU_MARK_STOP, false},
    {TOOL('C', 'G') + 0, PMU_MARK_START, false}, /* Cachegrind's */
    {TOOL('C', 'G') + 1, PMU_MARK_STOP, false},
    {PMUEMU_REQUEST_BEGIN, PMU_MARK_BEGIN, true},
    {PMUEMU_REQUEST_END, PMU_MARK_END, false},
};

void pmu_process_client_request(void *context, uint64_t va)
{
    struct pmu_process *process = context;
    char name[PMU_REGION_NAME_SIZE] = "";
    uint64_t words[2];

    if (pmu_cpu_copy(process->cpu, va, words, sizeof words, false) != sizeof words)
        return;
    for (size_t i = 0; i < PMU_COUNT(requests); i++) {
        if (requests[i].code != words[0])
            continue;
        if (requests[i].has_name)
            pmu_space_read(pmu_process_space(process), words[1], name, sizeof name - 1);
        PMU_PROCESS_NOTIFY(process, marked, requests[i].mark, name);
    }
}
