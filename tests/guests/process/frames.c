/*
 * Looks at x86 signal frames, edits them, and causes each kind of exception. Nothing printed
 * depends on how much state the processor has, so a run on real Linux gives the expected output.
 */
#define _GNU_SOURCE
#include <cpuid.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHOW(expression) printf("%s = %#lx\n", #expression, (long)(expression))

/* Intel SDM 1, 13.4, with Linux's use of the bytes from 464. */
struct area {
    uint16_t control, status, tags, opcode;
    uint64_t instruction, operand;
    uint32_t mxcsr, mxcsr_mask;
    uint64_t stack[8][2], xmm[16][2], unused[6];
    uint32_t magic, size_with_last_magic;
    uint64_t state;
    uint32_t size, padding[7];
    uint64_t present, compacted, reserved[6];
    uint64_t ymm_high[16][2];
};

struct registers {
    uint64_t ymm[4];
    uint32_t mxcsr;
    uint16_t control;
};

static const struct registers marked = {{1, 2, 3, 4}, 0x3f80, 0x27f}, usual = {{0}, 0x1f80, 0x37f};
static sigjmp_buf escape;
static const char *edit;

#define LOAD(from) "vmovdqu (%[" from "]), %%ymm9; ldmxcsr 32(%[" from "]); fldcw 36(%[" from "]);"
#define STORE "vmovdqu %%ymm9, (%[out]); stmxcsr 32(%[out]); fnstcw 36(%[out]);"

static void show_registers(const char *when, const struct registers *r)
{
    printf("%s: %lx %lx %lx %lx, mxcsr %x, control %x\n", when, r->ymm[0], r->ymm[1], r->ymm[2],
           r->ymm[3], r->mxcsr, r->control);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

/* Shows what becomes of marked registers across a handler. */
static void interrupt(const char *name, void (*handler)(int, siginfo_t *, void *))
{
    struct registers after;
    long call = SYS_kill;

    handle(SIGUSR1, handler);
    __asm__ volatile(LOAD("marked") "syscall;" STORE LOAD("usual")
                     : "+a"(call)
                     : "D"(getpid()),
                       "S"(SIGUSR1), [marked] "r"(&marked), [usual] "r"(&usual), [out] "r"(&after)
                     : "rcx", "r11", "xmm9", "memory");
    show_registers(name, &after);
}

static uint32_t *last_magic(struct area *area)
{
    return (uint32_t *)((char *)area + area->size);
}

static void look(int number, siginfo_t *info, void *pointer)
{
    ucontext_t *context = pointer;
    struct area *area = (struct area *)context->uc_mcontext.fpregs;
    uintptr_t top = context->uc_mcontext.gregs[REG_RSP] - 128;
    struct registers inside;

    __asm__ volatile(STORE : : [out] "r"(&inside) : "memory");
    show_registers("inside", &inside);
    SHOW(context->uc_flags);
    SHOW(context->uc_mcontext.gregs[REG_OLDMASK]);
    SHOW((char *)area - (char *)context);
    SHOW((char *)info - (char *)context);
    SHOW((uintptr_t)area == ((top - area->size_with_last_magic) & -64));
    SHOW(top - (uintptr_t)context + 8 <= getauxval(AT_MINSIGSTKSZ));
    SHOW(area->magic);
    SHOW(*last_magic(area));
    SHOW(area->size_with_last_magic - area->size);
    SHOW(area->state & area->present & 7);
    SHOW(area->compacted);
    show_registers("saved", &(struct registers){{area->xmm[9][0], area->xmm[9][1],
                                                 area->ymm_high[9][0], area->ymm_high[9][1]},
                                                area->mxcsr,
                                                area->control});
}

static void *moved(struct area *area, size_t offset)
{
    static _Alignas(64) char elsewhere[1 << 16];

    return memcpy(elsewhere + offset, area, area->size_with_last_magic);
}

static const char *const edits[] = {
    "values",  "no x87", "no SSE",     "no AVX",   "AVX unwanted", "first magic",   "last magic",
    "no area", "moved",  "misaligned", "unmapped", "bad MXCSR",    "unknown state", "bad header",
};

static void change(int number, siginfo_t *info, void *pointer)
{
    fpregset_t *place = &((ucontext_t *)pointer)->uc_mcontext.fpregs;
    struct area *area = (struct area *)*place;

    if (!strcmp(edit, "values")) {
        area->xmm[9][0] = 5;
        area->ymm_high[9][1] = 6;
        area->mxcsr = 0x5f80;
        area->control = 0xf7f;
    }
    area->present &=
        ~(!strcmp(edit, "no x87") | !strcmp(edit, "no SSE") << 1 | !strcmp(edit, "no AVX") << 2);
    area->present |= (uint64_t)!strcmp(edit, "unknown state") << 40;
    area->state &= ~(!strcmp(edit, "AVX unwanted") << 2);
    area->magic += !strcmp(edit, "first magic");
    *last_magic(area) += !strcmp(edit, "last magic");
    area->mxcsr |= !strcmp(edit, "bad MXCSR") << 20;
    area->reserved[0] = !strcmp(edit, "bad header");
    if (!strcmp(edit, "no area"))
        *place = NULL;
    if (!strcmp(edit, "moved"))
        *place = moved(area, 0);
    if (!strcmp(edit, "misaligned"))
        *place = moved(area, 16);
    if (!strcmp(edit, "unmapped"))
        *place = (fpregset_t)64;
}

static void refused(int number, siginfo_t *info, void *context)
{
    printf("%s: signal %d, code %d\n", edit, number, info->si_code);
    siglongjmp(escape, 1);
}

static void frames(void)
{
    sigset_t blocked;

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    interrupt("after", look);
    handle(SIGSEGV, refused);
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        edit = edits[i];
        if (!sigsetjmp(escape, 1))
            interrupt(edit, change);
    }
}

static void faulted(int number, siginfo_t *info, void *pointer)
{
    const greg_t *saved = ((ucontext_t *)pointer)->uc_mcontext.gregs;

    /* A handler inherits the checking of alignment, which the C library would not survive. */
    __asm__ volatile("pushf; andl $~0x40000, (%%rsp); popf" : : : "cc");
    printf("signal %d, code %d, vector %lld, at %s\n", number, info->si_code, saved[REG_TRAPNO],
           info->si_addr == (void *)saved[REG_RIP] ? "the instruction"
           : info->si_addr                         ? "another address"
                                                   : "null");
    siglongjmp(escape, 1);
}

#define TRY(...)                           \
    do {                                   \
        if (!sigsetjmp(escape, 1)) {       \
            __asm__ volatile(__VA_ARGS__); \
            puts("no signal");             \
        }                                  \
    } while (0)

static void exceptions(void)
{
    /* Invalid, denormal, division by zero, overflow, underflow and inexact, as the masks go. */
    static const double quotients[][2] = {{0, 0},          {1e-310, 1},     {1, 0},
                                          {1e300, 1e-300}, {1e-300, 1e300}, {1, 3}};
    static double result[2];

    handle(SIGFPE, faulted);
    handle(SIGBUS, faulted);
    handle(SIGSEGV, faulted);
    handle(SIGTRAP, faulted);
    for (volatile int i = 0; i < 6; i++) {
        TRY("ldmxcsr %0; movsd (%1), %%xmm0; divsd 8(%1), %%xmm0"
            :
            : "m"((uint32_t){usual.mxcsr & ~(0x80U << i)}), "r"(quotients[i])
            : "xmm0");
        TRY("fldcw %0; fldl (%1); fdivl 8(%1); fstpl %2; fwait"
            :
            : "m"((uint16_t){usual.control & ~(1U << i)}), "r"(quotients[i]), "m"(result));
    }
    TRY("xor %%ecx, %%ecx; div %%ecx" : : : "rax", "rcx", "rdx");
    TRY("int3");
    TRY("mov (%0), %0" : : "a"(1UL << 60));
    TRY("mov (%%rsp,%0), %0" : : "a"(1UL << 60));
    TRY("pushf; orl $0x40000, (%%rsp); popf; mov 1(%0), %0" : : "a"(result));
}

static void queries(void)
{
    enum { GET_SUPPORTED = 0x1021, GET_PERMITTED, REQUEST, AVX_STATE = 2 };
    uint64_t supported = 0, permitted = 0, enabled = __builtin_ia32_xgetbv(0);
    unsigned a, size, c, d;

    __cpuid_count(0xd, 0, a, size, c, d);
    SHOW(getauxval(AT_MINSIGSTKSZ) > size);
    SHOW(getauxval(AT_HWCAP2) & 2);
    SHOW(syscall(SYS_arch_prctl, GET_SUPPORTED, &supported));
    SHOW(syscall(SYS_arch_prctl, GET_PERMITTED, &permitted));
    SHOW(supported == enabled);
    SHOW(permitted & 7);
    SHOW(syscall(SYS_arch_prctl, REQUEST, AVX_STATE) ? errno : 0);
    SHOW(syscall(SYS_arch_prctl, REQUEST, 64) ? errno : 0);
}

int main(int argc, char **argv)
{
    struct registers first;

    /* Nothing before main uses YMM9, so this is what exec left there. */
    __asm__ volatile(STORE : : [out] "r"(&first) : "memory");
    if (!strcmp(argv[1], "frames"))
        frames();
    if (!strcmp(argv[1], "exceptions"))
        exceptions();
    if (!strcmp(argv[1], "queries"))
        queries();
    if (!strcmp(argv[1], "exec")) {
        __asm__ volatile(LOAD("marked") : : [marked] "r"(&marked));
        execl(argv[0], argv[0], "start", NULL);
    }
    if (!strcmp(argv[1], "start"))
        show_registers("start", &first);
}
