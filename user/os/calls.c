/* Finds and makes system calls. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "user/os/os.h"

static const struct pmu_os_call *const common_calls[] = {
    pmu_os_descriptor_calls, pmu_os_exec_calls,    pmu_os_identity_calls, pmu_os_io_calls,
    pmu_os_memory_calls,     pmu_os_path_calls,    pmu_os_poll_calls,     pmu_os_signal_calls,
    pmu_os_status_calls,     pmu_os_time_calls,    pmu_os_advice_calls,   pmu_os_epoll_calls,
    pmu_os_futex_calls,      pmu_os_setting_calls, pmu_os_copy_calls,     pmu_os_attribute_calls,
    pmu_os_clone_calls,      pmu_os_exit_calls,    pmu_os_child_calls,    pmu_os_timer_calls,
    pmu_os_socket_calls,     pmu_os_pipe_calls,    pmu_os_lock_calls,     pmu_os_kill_calls,
    pmu_os_message_calls,
};

void pmu_os_fail_memory(struct pmu_os *os)
{
    pmu_process_fail(os->process, PMU_ERR_MEMORY, "out of memory");
}

void *pmu_os_allocate(struct pmu_os *os, size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        pmu_os_fail_memory(os);
    return memory;
}

void pmu_os_notice(struct pmu_os *os, const char *format, ...)
{
    char message[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char **notice = os->notices; notice < os->notices + PMU_OS_MAX_NOTICES; notice++) {
        if (!*notice) {
            *notice = strdup(message);
            PMU_PROCESS_NOTIFY(os->process, notice, message);
        }
        if (!*notice || strcmp(*notice, message) == 0)
            return;
    }
}

int64_t pmu_os_unsupported(struct pmu_os *os, const char *what, uint64_t value, int error)
{
    pmu_os_notice(os, "unsupported system call %s with %s %#" PRIx64 "; the program gets %s",
                  os->task->call_name, what, value, strerrorname_np(error));
    return -error;
}

static const struct pmu_os_call *find_in(const struct pmu_os_call *calls, const char *name)
{
    for (; calls && calls->name; calls++)
        if (strcmp(calls->name, name) == 0)
            return calls;
    return NULL;
}

static const struct pmu_os_call *find_common(const char *name)
{
    const struct pmu_os_call *call = NULL;

    for (size_t i = 0; !call && i < PMU_COUNT(common_calls); i++)
        call = find_in(common_calls[i], name);
    return call;
}

static int64_t make(struct pmu_os *os, const struct pmu_os_call *call, const uint64_t *arg)
{
    if (call)
        return call->run ? call->run(os, arg) : call->result;
    pmu_os_notice(os, "unsupported system call %s; the program gets ENOSYS", os->task->call_name);
    return -ENOSYS;
}

int64_t pmu_os_invoke(struct pmu_os *os, const char *name, const uint64_t *arg)
{
    return make(os, find_common(name), arg);
}

static int64_t make_numbered(struct pmu_os *os, uint64_t number, const uint64_t *arg)
{
    os->task->call_name = number < os->abi->call_count ? os->abi->call_names[number] : NULL;
    if (!os->task->call_name) {
        pmu_os_notice(os, "unsupported system call %" PRIu64 "; the program gets ENOSYS", number);
        return -ENOSYS;
    }

    struct pmu_os_numbered_call *known = &os->calls[number];
    if (!known->call) {
        const struct pmu_os_call *own =
            find_in(pmu_os_arch_calls(os->abi->arch), os->task->call_name);

        known->call = own ? own : find_common(os->task->call_name);
        known->takes_flags = pmu_os_takes_flags(os->task->call_name);
    }
    os->time_size = os->abi->word;
    os->narrow_timeval = os->abi->narrow_timeval;
    return known->takes_flags && !pmu_os_flags_are_known(os, arg) ? -EINVAL
                                                                  : make(os, known->call, arg);
}

/* Gives the guest a result, or a negated errno. */
static void finish_call(struct pmu_os *os, int64_t result)
{
    if (result < 0)
        os->abi->finish_call(&os->thread, pmu_abi_to_guest(os->abi, PMU_ABI_ERRNO, -result), true);
    else
        os->abi->finish_call(&os->thread, result, false);
}

void pmu_os_system_call(struct pmu_os *os)
{
    uint64_t arg[PMU_ABI_ARGUMENTS];
    uint64_t number = os->abi->read_call(os->cpu, arg);
    int64_t result = make_numbered(os, number, arg);

    if (!os->task)
        return;
    if (result == PMU_OS_BLOCKED) {
        os->task->call.has_blocked = true;
        os->task->state = PMU_OS_WAITING;
        return;
    }
    pmu_os_end_call(os, os->task);
    pmu_os_give_way(os);
    if (result == PMU_OS_RESTART_ALWAYS || (result == PMU_OS_RESTART && pmu_os_restarts(os)))
        os->thread.set_register(&os->thread, PMU_REG_PC,
                                pmu_cpu_get(os->cpu, PMU_REG_PC) - os->abi->call_length);
    else if (result != PMU_OS_NO_RESULT)
        finish_call(os, result == PMU_OS_RESTART ? -EINTR : result);
}
