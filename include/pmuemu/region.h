/*
 * Named regions for a program that runs under `pmuemu stat`, which gives each its own counts. The
 * program needs only this file, and no library. On a real machine they run a few instructions that
 * change nothing, and on architectures other than x86-64 and arm64 none. See docs/profiles.md.
 *
 *     pmuemu_region_begin("parse");
 *     parse(text);
 *     pmuemu_region_end();
 */
#ifndef PMUEMU_REGION_H
#define PMUEMU_REGION_H

/* They are client requests in Valgrind's sense, which its own tools ignore. */
enum { PMUEMU_REQUEST_BEGIN = 0x504d0000, PMUEMU_REQUEST_END };

static __inline__ __attribute__((always_inline)) void pmuemu_request(unsigned long code,
                                                                     const char *name)
{
    unsigned long words[6] = {code, (unsigned long)name, 0, 0, 0, 0};

#if defined(__x86_64__) && defined(__LP64__)
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n\t"
                     "xchgq %%rbx, %%rbx"
                     :
                     : "a"(words)
                     : "rdx", "cc", "memory");
#elif defined(__aarch64__) && defined(__LP64__)
    __asm__ volatile("mov x4, %0\n\t"
                     "ror x12, x12, #3\n\tror x12, x12, #13\n\t"
                     "ror x12, x12, #51\n\tror x12, x12, #61\n\t"
                     "orr x10, x10, x10"
                     :
                     : "r"(words)
                     : "x3", "x4", "memory");
#else
    (void)words;
#endif
}

/* Regions may nest. Each thread has its own. */
static __inline__ __attribute__((always_inline)) void pmuemu_region_begin(const char *name)
{
    /* A recording holds only the pages that the program has touched. */
    const volatile char *next = name;

    while (*next)
        next++;
    pmuemu_request(PMUEMU_REQUEST_BEGIN, name);
}

/* Ends the one that this thread began last. */
static __inline__ __attribute__((always_inline)) void pmuemu_region_end(void)
{
    pmuemu_request(PMUEMU_REQUEST_END, 0);
}

#endif
