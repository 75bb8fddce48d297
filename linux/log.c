#include "linux/log.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/bits.h"
#include "linux/agent/protocol.h"

/* A syslog priority from here up has a facility, which only a writer in user space gets. */
enum { FIRST_USER_PRIORITY = 8 };

static const struct {
    const char *pattern;
    enum pmu_kernel_log_trouble trouble;
} signs[] = {
    {"------------\\[ cut here ]*", PMU_LOG_WARNED},
    {"WARNING: *", PMU_LOG_WARNED},
    {"BUG: *", PMU_LOG_OOPSED},
    {"watchdog: BUG: *", PMU_LOG_OOPSED},
    {"*: [0-9a-f][0-9a-f][0-9a-f][0-9a-f] \\[#[1-9]*", PMU_LOG_OOPSED},
    {"Unable to handle kernel *", PMU_LOG_OOPSED},
    {"Internal error: *", PMU_LOG_OOPSED},
    {"Kernel panic *", PMU_LOG_PANICKED},
    {"PANIC: *", PMU_LOG_PANICKED},
};

static void classify(struct pmu_kernel_log *log, const char *message)
{
    for (size_t i = 0; i < PMU_COUNT(signs); i++) {
        if (signs[i].trouble > log->trouble && !fnmatch(signs[i].pattern, message, 0))
            log->trouble = signs[i].trouble;
    }
    if (!fnmatch("---\\[ end Kernel panic *", message, 0))
        log->ended = true;
    if (!fnmatch("traps: * trap invalid opcode *", message, 0))
        sscanf(message, "traps: %15[^[]", log->illegal);
    if (!fnmatch("Out of memory*", message, 0)) {
        log->out_of_memory = true;
        sscanf(message, "Out of memory: Killed process %*d (%15[^)]", log->oom_victim);
    }
}

/* "<4>[    1.234567] MESSAGE", with the caller's id in a second bracket on some kernels. */
static void take_line(struct pmu_kernel_log *log)
{
    unsigned priority = FIRST_USER_PRIORITY;
    int prefix = 0;

    sscanf(log->line, "<%3u>%n", &priority, &prefix);

    const char *line = log->line + prefix, *stamp = line[0] == '[' ? strstr(line, "] ") : NULL;
    const char *message = stamp ? stamp + 2 : line;

    if (prefix && priority < FIRST_USER_PRIORITY)
        classify(log, message);
    else if (!fnmatch(PMU_AGENT_LAST_WORDS "*", message, 0))
        log->trouble = PMU_LOG_PANICKED; /* as the kernel will, having lost its first process */
    memcpy(log->last, message, strlen(message) + 1);
    if (log->listener->log)
        log->listener->log(log->listener->context, line, log->trouble != PMU_LOG_QUIET);
}

void pmu_kernel_log_put(struct pmu_kernel_log *log, char byte)
{
    if (log->kept_size < sizeof log->kept)
        log->kept[log->kept_size++] = byte;
    if (byte != '\n' && byte != '\r' && byte)
        log->line[log->length++] = byte;
    if (byte == '\n' || log->length == sizeof log->line - 1) {
        log->line[log->length] = '\0';
        log->length = 0;
        take_line(log);
    }
}
