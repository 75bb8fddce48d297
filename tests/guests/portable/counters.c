/* Reads the counters that user mode has, around a known amount of work, and should exit with 11. */
#define TEN_NOPS ".rept 10\n nop\n .endr\n"

int main(void)
{
    unsigned long before, after;

#if defined(__aarch64__)
    __asm__ volatile("mrs %0, pmevcntr0_el0\n" TEN_NOPS "mrs %1, pmevcntr0_el0"
                     : "=r"(before), "=r"(after));
    return (int)(after - before);
#elif defined(__sparc__)
    __asm__ volatile("rd %%asr17, %0\n" TEN_NOPS "rd %%asr17, %1" : "=r"(before), "=r"(after));
    return (int)((after >> 32) - (before >> 32));
#else
    /* The time base ticks every 16th cycle. A loop of one branch takes a cycle a round. */
    __asm__ volatile("mtctr %2\n mftb %0\n 1: bdnz 1b\n mftb %1"
                     : "=&r"(before), "=r"(after)
                     : "r"(11 * 1600)
                     : "ctr");
    return (int)(after - before) / 100;
#endif
}
