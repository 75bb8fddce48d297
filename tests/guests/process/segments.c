/*
 * Prints what comes of the instructions that depend on descriptor tables, to be compared with a
 * native run. With an argument it also runs 32-bit code on segments of its own, which needs a
 * kernel.
 */
#define _GNU_SOURCE
#include <asm/ldt.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static sigjmp_buf escape;
static char handler_stack[1 << 16];
char data[1 << 12] __attribute__((aligned(1 << 12))), low_stack[1 << 12];
unsigned long start;

static void report(int signal, siginfo_t *info, void *context)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

    printf("signal %d, code %d, vector %lld, error %#llx, at +%lld\n", signal, info->si_code,
           registers[REG_TRAPNO], registers[REG_ERR], registers[REG_RIP] - (greg_t)start);
    siglongjmp(escape, 1);
}

#define TRY(code)                                                                          \
    do {                                                                                   \
        unsigned long rax = 0;                                                             \
                                                                                           \
        printf("%s: ", code);                                                              \
        if (!sigsetjmp(escape, 1)) {                                                       \
            __asm__ volatile(                                                              \
                "mov %%rsp, %%rbx; mov $low_stack + 2048, %%esp; movq $9f, start; 9:" code \
                "; mov %%rbx, %%rsp"                                                       \
                : "+a"(rax)                                                                \
                :                                                                          \
                : "rbx", "rcx", "rdx", "rsi", "rdi", "xmm0", "memory");                    \
            printf("%#lx\n", rax);                                                         \
        }                                                                                  \
    } while (0)

static void try_selectors(void)
{
    TRY("mov %%ss, %%eax; mov %%eax, %%ss");
    TRY("mov %%ss, %%ecx; mov %%ecx, %%ds; mov %%ds, %%eax");
    TRY("mov $0x18, %%eax; mov %%eax, %%ds");
    TRY("mov $0xfff3, %%eax; mov %%eax, %%es");
    TRY("mov %%eax, %%ss");
    TRY("mov %%rsp, %%rcx; push $0x2b; push %%rcx; pushf; push $0x33; push $1f; iretq; ud2; 1:");
    TRY("push $0x33; push $1f; lretq; ud2; 1:");
    TRY("push $0x10; push $1f; lretq; 1:");
    TRY("movl $1f, data; movw $0x33, data + 4; lcalll *data; jmp 2f; 1: mov (%%rsp), %%rax; lretl; "
        "2: shr $32, %%rax");
    TRY("mov $-4096, %%rsp; iretq");
    TRY("mov $0x7b, %%ecx; lsl %%ecx, %%ecx; setz %%al");
    TRY("mov $0x2b, %%ecx; lsl %%ecx, %%eax");
    TRY("mov $0x33, %%ecx; lar %%ecx, %%eax; and $0xf0ff00, %%eax");
    TRY("mov $0x10, %%ecx; lar %%ecx, %%ecx; setz %%al");
    TRY("mov $0x2b, %%ecx; verw %%cx; setz %%al");
    TRY("mov $0x33, %%ecx; verw %%cx; setz %%al");
    TRY("mov $0x33, %%ecx; verr %%cx; setz %%al");
    TRY("int $4");
    TRY("int $0x21");
    TRY("int1");
    TRY("cli");
    TRY("swapgs");
    TRY("stac");
    TRY("mov %%cr0, %%rax");
    TRY("lgdt data");
    TRY("xsetbv");
}

/* Runs the code in 32-bit mode, with one segment register loaded from ECX. */
#define TRY_32(selector, reg, code)                                                        \
    TRY("mov %%ss, %%ecx; mov %%ecx, %%ds; mov %%ecx, %%es; push $0x23; push $7f; lretq; " \
        ".code32; "                                                                        \
        "7: mov $" #selector ", %%ecx; mov %%ecx, %%" #reg "; " code                       \
        "; ljmp $0x33, $8f; .code64; 8:")

static void try_limits(void)
{
    enum { GROWS_DOWN = 1, CODE = 2 };
    struct user_desc segments[] = {
        {0, (unsigned long)data, 0xff, .seg_32bit = 1},
        {1, (unsigned long)data, 0xff, .seg_32bit = 1, .read_exec_only = 1},
        {2, (unsigned long)data, 0xff, .seg_32bit = 1, .contents = GROWS_DOWN},
        {3, (unsigned long)data, 0xff, .seg_32bit = 1, .contents = CODE},
    };

    for (size_t i = 0; i < sizeof segments / sizeof *segments; i++)
        if (syscall(SYS_modify_ldt, 1, &segments[i], sizeof *segments))
            perror("modify_ldt");
    data[0xfc] = 7;
    TRY_32(0x07, ds, "mov 0xfc, %%eax");
    TRY_32(0x07, ds, "nop; mov 0xfd, %%eax");
    TRY_32(0x07, ds, "lea 0x100, %%eax; prefetcht0 0x100");
    TRY_32(0x07, ds, "vmovups 0xe0, %%ymm0; vmovups 0xe1, %%ymm0");
    TRY_32(0x07, gs, "movb $1, %%gs:0xff; movb $1, %%gs:0x100");
    TRY_32(0x00, gs, "mov %%gs:data, %%eax");
    TRY_32(0x00, ds, "mov data, %%eax");
    TRY_32(0x0f, ds, "mov 0, %%eax; incl 0");
    TRY_32(0x17, ds, "mov 0x100, %%eax; mov 0xff, %%al");
    TRY_32(0x1f, ds, "mov 0, %%eax; mov %%eax, 0");
    TRY_32(0x07, es,
           "mov $0xf0, %%edi; mov $16, %%ecx; rep stosb; rep stosb; inc %%ecx; rep stosb");
    TRY_32(0x17, ss, "mov $0x104, %%esp; push %%eax; push %%eax");
}

int main(int argc, char **argv)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP};

    (void)argv;
    setbuf(stdout, NULL);
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i],
                  &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK},
                  NULL);
    try_selectors();
    if (argc > 1)
        try_limits();
}
