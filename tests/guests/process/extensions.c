/* Tries an instruction of each extension that only some parts have, and names those that run. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf escape;
static _Alignas(64) char area[1024];

static void refused(int number)
{
    siglongjmp(escape, 1);
}

#define TRY(name, instruction)                                                                 \
    if (!sigsetjmp(escape, 1)) {                                                               \
        __asm__ volatile(instruction : : "b"(area), "a"(7), "d"(0) : "rcx", "xmm0", "memory"); \
        puts(name);                                                                            \
    }

int main(void)
{
    signal(SIGILL, refused);
    TRY("avx2", "vpaddd %%ymm0, %%ymm0, %%ymm0")
    TRY("fma", "vfmadd231pd %%ymm0, %%ymm0, %%ymm0")
    TRY("f16c", "vcvtph2ps %%xmm0, %%ymm0")
    TRY("sse4a", "extrq $8, $8, %%xmm0")
    TRY("sha", "sha256msg1 %%xmm0, %%xmm0")
    TRY("vaes", "vaesenc %%ymm0, %%ymm0, %%ymm0")
    TRY("vpclmulqdq", "vpclmulqdq $0, %%ymm0, %%ymm0, %%ymm0")
    TRY("clflushopt", "clflushopt (%%rbx)")
    TRY("clwb", "clwb (%%rbx)")
    TRY("rdpid", "rdpid %%rcx")
    TRY("xsavec", "xsavec (%%rbx)")
}
