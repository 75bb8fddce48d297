/* Runs code on the host: IRET starts it, and the signal of its first exception ends it. */
#include <asm/prctl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/x86/state.h"

/* The registers in the order in which host_enter() pops them. */
struct entry {
    uint64_t regs[16];
    uint64_t rip, cs, flags, rsp, ss;
};

const ucontext_t *host_enter(const struct entry *entry, const struct pmu_x86_xsave *fpu);
void host_catch(int number, siginfo_t *info, void *context);
void host_stray(int number);

/*
 * The handler does not return. It goes straight back to the caller of host_enter(), with the frame
 * that the kernel left on the alternate stack, and with the clean FPU that every handler is given.
 * It is not in C, as it starts with the trial's AC flag.
 */
__asm__(".local caller_stack; .comm caller_stack, 8, 8\n"
        ".pushsection .text\n"
        "host_enter:\n"
        "    .irp reg, rbx, rbp, r12, r13, r14, r15; push %\\reg; .endr\n"
        "    mov %rsp, caller_stack(%rip)\n"
        "    mov $7, %eax; xor %edx, %edx; xrstor64 (%rsi)\n"
        "    mov %rdi, %rsp\n"
        "    .irp reg, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi; pop %\\reg; .endr\n"
        "    .irp reg, r8, r9, r10, r11, r12, r13, r14, r15; pop %\\reg; .endr\n"
        "    iretq\n"
        "host_catch:\n"
        "    pushq $0; popfq\n"
        "    cmpq $0, caller_stack(%rip); je host_stray\n"
        "    mov caller_stack(%rip), %rsp; movq $0, caller_stack(%rip)\n"
        "    .irp reg, r15, r14, r13, r12, rbp, rbx; pop %\\reg; .endr\n"
        "    mov %rdx, %rax; ret\n"
        ".popsection");

static struct {
    uint8_t *code, *data; /* writable views */
    struct code loaded;
    void (*crashed)(void);
    struct sigaction former[NSIG];
} host;

/* A fault of our own happens again on return, and then meets the former handler. */
void host_stray(int number)
{
    host.crashed();
    sigaction(number, &host.former[number], NULL);
}

static const struct sigaction catching = {.sa_sigaction = host_catch,
                                          .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};

static void catch_signals(void)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    static uint8_t stack[1 << 18];

    ck_assert(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    for (size_t i = 0; i < PMU_COUNT(numbers); i++)
        ck_assert(!sigaction(numbers[i], &catching, &host.former[numbers[i]]));
}

static void reserve(uint64_t start, uint64_t end)
{
    ck_assert_ptr_eq(mmap((void *)start, end - start, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
                     (void *)start);
}

static void map(int file, off_t offset, uint64_t address, size_t size, int rights)
{
    ck_assert_ptr_eq(mmap((void *)address, size, rights, MAP_SHARED | MAP_FIXED, file, offset),
                     (void *)address);
}

static void map_data(int file, uint64_t address)
{
    map(file, CODE_SIZE, address, DATA_SIZE, PROT_READ | PROT_WRITE);
    map(file, CODE_SIZE + READ_ONLY_AT, address + READ_ONLY_AT, PAGE, PROT_READ);
}

void host_open(void (*crashed)(void))
{
    int file = memfd_create("sweep", 0);

    ck_assert(file >= 0 && !ftruncate(file, CODE_SIZE + DATA_SIZE));
    host.code = mmap(NULL, CODE_SIZE + DATA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    ck_assert_ptr_ne(host.code, MAP_FAILED);
    host.data = host.code + CODE_SIZE;
    host.loaded.address = CODE;
    host.crashed = crashed;
    memset(host.code, INT3, CODE_SIZE);

    reserve(CODE, LOW_DATA + 2 * MARGIN);
    reserve(HIGH_DATA - 2 * MARGIN, HIGH_DATA + 2 * MARGIN);
    map(file, 0, CODE, CODE_SIZE, PROT_READ | PROT_EXEC);
    map_data(file, LOW_DATA);
    map_data(file, HIGH_DATA);
    close(file);
    catch_signals();
}

static uint64_t segment_base(int request)
{
    uint64_t base = 0;

    syscall(SYS_arch_prctl, request, &base);
    return base;
}

uint64_t host_fs_base(void)
{
    return segment_base(ARCH_GET_FS);
}

static void load(const struct code *code)
{
    memset(host.code + (host.loaded.address - CODE), INT3, host.loaded.size);
    memcpy(host.code + (code->address - CODE), code->bytes, code->size);
    host.loaded = *code;
}

static void read_context(const mcontext_t *context, struct state *end)
{
    static const uint8_t positions[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                        REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                        REG_R12, REG_R13, REG_R14, REG_R15};

    for (size_t i = 0; i < PMU_COUNT(positions); i++)
        end->regs[i] = context->gregs[positions[i]];
    end->rip = context->gregs[REG_RIP];
    end->flags = context->gregs[REG_EFL];
    end->vector = context->gregs[REG_TRAPNO];
    end->address = end->vector == PAGE_FAULT ? context->gregs[REG_CR2] : 0;
    memcpy(&end->fpu, context->fpregs, sizeof end->fpu);
    if (!(end->fpu.present & PMU_X86_STATE_AVX))
        memset(end->fpu.ymm_high, 0, sizeof end->fpu.ymm_high);
}

void host_run(const struct code *code, const struct state *start, struct state *end)
{
    enum { USER_CODE = 0x33, USER_STACK = 0x2b };
    struct entry entry = {.rip = start->rip,
                          .cs = USER_CODE,
                          .flags = start->flags,
                          .rsp = start->regs[PMU_X86_RSP],
                          .ss = USER_STACK};

    memcpy(entry.regs, start->regs, sizeof entry.regs);
    load(code);
    memcpy(host.data, start->memory, DATA_SIZE);
    syscall(SYS_arch_prctl, ARCH_SET_GS, start->gs_base);
    /* The emulator may have put its own handler, in C, before ours. */
    if (start->flags & AC)
        sigaction(SIGFPE, &catching, NULL);
    read_context(&host_enter(&entry, &start->fpu)->uc_mcontext, end);
    end->gs_base = segment_base(ARCH_GET_GS);
    memcpy(end->memory, host.data, DATA_SIZE);
}
