/* Turns faults into signals, delivers signals, and enters and leaves the program's handlers. */
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "user/os/os.h"

#define BIT PMU_OS_SIGNAL_BIT

enum { RESTORER_FLAG = 0x04000000, MIN_ALTERNATE_STACK = 2048 };

#define AUTODISARM (UINT32_C(1) << 31)

void pmu_os_encode_set(const struct pmu_os *os, uint64_t set, uint8_t bytes[8])
{
    unsigned word = os->abi->word;
    uint64_t guest = 0;

    for (; set; set &= set - 1)
        guest |= BIT(pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, __builtin_ctzll(set) + 1));
    for (unsigned at = 0; at < sizeof guest; at += word)
        pmu_abi_store(os->abi, bytes + at, word, guest >> at * 8);
}

uint64_t pmu_os_decode_set(const struct pmu_os *os, const uint8_t bytes[8])
{
    unsigned word = os->abi->word;
    uint64_t guest = 0, set = 0;

    for (unsigned at = 0; at < sizeof guest; at += word)
        guest |= pmu_abi_load(os->abi, bytes + at, word) << at * 8;
    for (; guest; guest &= guest - 1)
        set |= BIT(pmu_abi_to_host(os->abi, PMU_ABI_SIGNAL, __builtin_ctzll(guest) + 1));
    return set;
}

static bool is_of_child(struct pmu_siginfo signal)
{
    return signal.code > 0 && signal.sender;
}

uint64_t pmu_os_signal_value(const struct pmu_os *os, struct pmu_siginfo signal)
{
    return is_of_child(signal) && signal.code != CLD_EXITED
               ? pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, signal.value)
               : signal.value;
}

void pmu_os_encode_info(const struct pmu_os *os, struct pmu_siginfo signal,
                        uint8_t info[PMU_ABI_SIGINFO_SIZE])
{
    const struct pmu_abi *abi = os->abi;
    uint8_t *detail = info + pmu_align_up(3 * sizeof(int), abi->word);

    memset(info, 0, PMU_ABI_SIGINFO_SIZE);
    pmu_abi_store(abi, info, sizeof(int), pmu_abi_to_guest(abi, PMU_ABI_SIGNAL, signal.signal));
    pmu_abi_store(abi, info + 2 * sizeof(int), sizeof(int), signal.code);
    if (signal.code > 0 && !is_of_child(signal)) {
        pmu_abi_store(abi, detail, abi->word, signal.value);
        return;
    }
    if (signal.code != SI_TIMER) {
        pmu_abi_store(abi, detail, sizeof(int), signal.sender);
        pmu_abi_store(abi, detail + sizeof(int), sizeof(int), os->uid.real);
    }
    pmu_abi_store(abi, detail + 2 * sizeof(int), is_of_child(signal) ? sizeof(int) : abi->word,
                  pmu_os_signal_value(os, signal));
}

static bool on_alternate_stack(struct pmu_os *os)
{
    return !os->task->signals.stack.disarms &&
           pmu_cpu_get(os->cpu, PMU_REG_SP) - os->task->signals.stack.start - 1 <
               os->task->signals.stack.size;
}

void pmu_os_encode_stack(struct pmu_os *os, uint8_t *bytes)
{
    unsigned word = os->abi->word;
    int flags = !os->task->signals.stack.size ? SS_DISABLE
                : on_alternate_stack(os)      ? SS_ONSTACK
                                              : 0;

    memset(bytes, 0, 3 * word);
    pmu_abi_store(os->abi, bytes, word, os->task->signals.stack.start);
    pmu_abi_store(os->abi, bytes + word, sizeof(int),
                  flags | (os->task->signals.stack.disarms ? AUTODISARM : 0));
    pmu_abi_store(os->abi, bytes + 2 * word, word, os->task->signals.stack.size);
}

int pmu_os_set_stack(struct pmu_os *os, const uint8_t *bytes)
{
    unsigned word = os->abi->word;
    uint32_t flags = pmu_abi_load(os->abi, bytes + word, sizeof(int)), mode = flags & ~AUTODISARM;
    uint64_t size = pmu_abi_load(os->abi, bytes + 2 * word, word);

    if (on_alternate_stack(os))
        return -EPERM;
    if (mode > SS_DISABLE)
        return -EINVAL;
    if (mode != SS_DISABLE && size < MIN_ALTERNATE_STACK)
        return -ENOMEM;
    os->task->signals.stack.start = mode == SS_DISABLE ? 0 : pmu_abi_load(os->abi, bytes, word);
    os->task->signals.stack.size = mode == SS_DISABLE ? 0 : size;
    os->task->signals.stack.disarms = flags & AUTODISARM;
    return 0;
}

static void die(struct pmu_os *os, int signal, const char *detail)
{
    struct pmu_error cause;
    char name[64];

    /* Only of the first process is the cause told. Finding the place means reading symbols. */
    if (os->group != os->root) {
        pmu_os_exit_group(os, W_EXITCODE(0, signal), "");
        return;
    }
    if (sigabbrev_np(signal))
        snprintf(name, sizeof name, "SIG%s (%s)", sigabbrev_np(signal), sigdescr_np(signal));
    else
        snprintf(name, sizeof name, "signal %d", signal);

    snprintf(cause.message, sizeof cause.message, "%s was killed by %s at %s%s%s",
             pmu_os_task_name(os->task), name, pmu_process_place(os->process).text,
             *detail ? ": " : "", detail);
    pmu_os_exit_group(os, W_EXITCODE(0, signal), cause.message);
}

void pmu_os_bad_frame(struct pmu_os *os)
{
    die(os, SIGSEGV, "its signal frame is not in usable memory");
}

/* Maps pmu_abi.trampoline, just above mmap_top, when first needed. Returns its address, or 0. */
static uint64_t map_trampoline(struct pmu_os *os)
{
    const uint32_t *code = os->abi->trampoline;
    uint64_t va = os->abi->mmap_top, size = os->space->page_size;
    uint64_t words[2];
    uint32_t flags = pmu_abi_to_guest(os->abi, PMU_ABI_MAP_FLAGS,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE);

    if (!pmu_os_get_numbers(os, va, sizeof *code, words, 2))
        return words[0] == code[0] && words[1] == code[1] ? va : 0;
    if (pmu_os_invoke(os, "mmap", PMU_OS_ARGS(va, size, PROT_READ | PROT_WRITE, flags)) < 0 ||
        pmu_os_put_numbers(os, va, sizeof *code, (uint64_t[]){code[0], code[1]}, 2) ||
        pmu_os_invoke(os, "mprotect", PMU_OS_ARGS(va, size, PROT_READ | PROT_EXEC)))
        return 0;
    return va;
}

static void enter_handler(struct pmu_os *os, struct pmu_siginfo signal,
                          const struct pmu_exit *fault)
{
    struct pmu_os_task_signals *signals = &os->task->signals;
    struct pmu_os_action *action = &os->group->handlers->actions[signal.signal];
    struct pmu_abi_delivery delivery = {
        .signal = (int)pmu_abi_to_guest(os->abi, PMU_ABI_SIGNAL, signal.signal),
        .handler = action->handler,
        .restorer = os->abi->takes_restorer && action->flags & RESTORER_FLAG ? action->restorer : 0,
        .fault = fault,
    };

    if (action->flags & SA_ONSTACK && signals->stack.size && !on_alternate_stack(os))
        delivery.stack = signals->stack.start + signals->stack.size;
    pmu_os_encode_info(os, signal, delivery.info);
    pmu_os_encode_stack(os, delivery.state.alternate);
    if (signals->stack.disarms)
        signals->stack = (struct pmu_os_signal_stack){0};
    pmu_os_encode_set(os, signals->restore_saved ? signals->saved : signals->blocked,
                      delivery.state.mask);
    signals->restore_saved = false;
    pmu_os_block(os, signals->blocked | action->mask |
                         (action->flags & SA_NODEFER ? 0 : BIT(signal.signal)));
    if (action->flags & SA_RESETHAND)
        action->handler = PMU_OS_DEFAULT_ACTION;
    if (!delivery.restorer && os->abi->trampoline[0])
        delivery.restorer = map_trampoline(os);
    if (!os->abi->enter_handler(&os->thread, &delivery))
        pmu_os_bad_frame(os);
}

static bool is_handled(const struct pmu_os *os, int signal)
{
    return os->group->handlers->actions[signal].handler > PMU_OS_IGNORE &&
           !(os->task->signals.blocked & BIT(signal));
}

/* For a signal that can be neither ignored nor put off. */
static void force(struct pmu_os *os, struct pmu_siginfo signal, const struct pmu_exit *fault,
                  const char *detail)
{
    if (is_handled(os, signal.signal))
        enter_handler(os, signal, fault);
    else
        die(os, signal.signal, detail);
}

int64_t pmu_os_leave_handler(struct pmu_os *os, const uint64_t *arg)
{
    struct pmu_abi_signal_state state;
    int result = os->abi->leave_handler(&os->thread, &state);

    (void)arg;
    if (result == -EFAULT) {
        pmu_os_bad_frame(os);
        return PMU_OS_NO_RESULT;
    }
    pmu_os_block(os, pmu_os_decode_set(os, state.mask));
    pmu_os_set_stack(os, state.alternate);
    if (result)
        force(os, PMU_OS_KERNEL_SIGNAL(SIGSEGV), NULL,
              "the floating-point state in its signal frame is invalid");
    return PMU_OS_NO_RESULT;
}

void pmu_os_deliver(struct pmu_os *os)
{
    while (os->task && !pmu_process_ended(os->process) && !os->group->stopped) {
        struct pmu_os_task_signals *signals = &os->task->signals;
        struct pmu_siginfo signal = pmu_os_take(os, pmu_os_due_signals(os));

        if (!signal.signal && !signals->restore_saved) {
            signals->is_target = false;
            return;
        }
        if (!signal.signal) {
            signals->restore_saved = false;
            pmu_os_block(os, signals->saved);
        } else if (is_handled(os, signal.signal)) {
            enter_handler(os, signal, NULL);
        } else if (pmu_os_ignores(os, os->group, signal.signal)) {
            continue;
        } else if (BIT(signal.signal) & PMU_OS_STOPS) {
            pmu_os_stop_group(os, os->group, signal.signal);
        } else {
            die(os, os->group->fatal_signal ? os->group->fatal_signal : signal.signal, "");
        }
    }
}

static struct pmu_siginfo signal_for(const struct pmu_exit *exit, enum pmu_touch touch, uint64_t pc)
{
    switch (exit->fault) {
    case PMU_FAULT_PAGE:
        if (touch == PMU_TOUCH_PAST_FILE || touch == PMU_TOUCH_LOST)
            return (struct pmu_siginfo){SIGBUS, BUS_ADRERR, exit->address, 0};
        return (struct pmu_siginfo){SIGSEGV, touch == PMU_TOUCH_DENIED ? SEGV_ACCERR : SEGV_MAPERR,
                                    exit->address, 0};
    case PMU_FAULT_PROTECTION:
        return PMU_OS_KERNEL_SIGNAL(SIGSEGV);
    case PMU_FAULT_ALIGNMENT:
        return (struct pmu_siginfo){SIGBUS, BUS_ADRALN, exit->address, 0};
    case PMU_FAULT_ARITHMETIC:
        return (struct pmu_siginfo){SIGFPE, FPE_INTDIV, pc, 0};
    case PMU_FAULT_TRAP:
        return (struct pmu_siginfo){SIGTRAP, TRAP_BRKPT, pc, 0};
    default:
        return (struct pmu_siginfo){SIGILL, ILL_ILLOPN, pc, 0};
    }
}

static void describe_access(struct pmu_os *os, const struct pmu_exit *exit, enum pmu_touch touch,
                            char *text, size_t size)
{
    enum { NEAR_STACK = 1 << 20 };
    const char *verb = exit->access & PMU_PAGE_WRITE     ? "write to"
                       : exit->access & PMU_PAGE_EXECUTE ? "jump to"
                                                         : "read of";
    const char *why = touch == PMU_TOUCH_DENIED      ? "which its mapping forbids"
                      : touch == PMU_TOUCH_PAST_FILE ? "past the end of the mapped file"
                      : touch == PMU_TOUCH_LOST
                          ? "which its file no longer holds, or has no room for"
                      : os->mm->stack_start - exit->address < NEAR_STACK ? "a stack overflow"
                                                                         : "which is not mapped";

    snprintf(text, size, "%s address 0x%" PRIx64 ", %s", verb, exit->address, why);
}

/* Programs probe for instructions with a handler for SIGILL, so one that has a handler goes on. */
static void report_unsupported(struct pmu_os *os, const char *instruction, bool handled)
{
    if (handled)
        pmu_os_notice(os, "pmuemu cannot run \"%s\"; the program gets SIGILL", instruction);
    else
        pmu_process_fail(os->process, PMU_ERR_UNSUPPORTED,
                         "%s used \"%s\" at %s, which pmuemu cannot run; %s",
                         pmu_os_task_name(os->task), instruction,
                         pmu_process_place(os->process).text, os->abi->missing_instructions);
}

void pmu_os_fault(struct pmu_os *os, const struct pmu_exit *exit, enum pmu_touch touch)
{
    uint64_t pc = pmu_cpu_get(os->cpu, PMU_REG_PC);
    struct pmu_siginfo signal = signal_for(exit, touch, pc);
    const char *unsupported = os->abi->unsupported_trap ? os->abi->unsupported_trap(exit) : NULL;
    char detail[160] = "";

    if (unsupported) {
        pmu_process_fail(
            os->process, PMU_ERR_UNSUPPORTED, "%s used %s at %s, which only pmuemu linux can run",
            pmu_os_task_name(os->task), unsupported, pmu_process_place(os->process).text);
        return;
    }
    if (os->abi->name_fault)
        os->abi->name_fault(os->cpu, exit, &signal);
    if (exit->fault == PMU_FAULT_PAGE)
        describe_access(os, exit, touch, detail, sizeof detail);
    else if (exit->fault != PMU_FAULT_TRAP)
        pmu_cpu_disassemble(os->cpu, pc, detail, sizeof detail);
    if (exit->fault == PMU_FAULT_UNSUPPORTED)
        report_unsupported(os, detail, is_handled(os, signal.signal));
    force(os, signal, exit, detail);
}

struct pmu_os_handlers *pmu_os_copy_handlers(struct pmu_os *os, const struct pmu_os_handlers *old)
{
    struct pmu_os_handlers *handlers = pmu_os_allocate(os, sizeof *handlers);

    if (handlers) {
        *handlers = *old;
        handlers->users = 1;
    }
    return handlers;
}

void pmu_os_reset_handlers(struct pmu_os_handlers *handlers)
{
    for (int signal = 1; signal <= PMU_ABI_SIGNALS; signal++)
        handlers->actions[signal] =
            (struct pmu_os_action){.handler = handlers->actions[signal].handler == PMU_OS_IGNORE};
}
