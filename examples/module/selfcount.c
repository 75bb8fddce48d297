/*
 * A kernel module that programs a core counter itself and counts a loop of known length.
 *
 *     make
 *     pmuemu linux --module selfcount.ko -- cat /sys/module/selfcount/parameters/counted
 */
#include <linux/module.h>

#include <asm/msr.h>
#include <asm/perf_event.h>
#include <asm/processor.h>

/* Both vendors give retired instructions this code. */
#define RETIRED_INSTRUCTIONS 0xc0

/* Not counter 0, which the kernel's NMI watchdog may be using. */
#define COUNTER 3

static unsigned long rounds = 1000;
module_param(rounds, ulong, 0444);
MODULE_PARM_DESC(rounds, "rounds of the two-instruction loop");

static unsigned long counted;
module_param(counted, ulong, 0444);
MODULE_PARM_DESC(counted, "the result: instructions retired");

struct counter {
    u32 control, value, global_control;
};

static const struct counter amd = {
    .control = MSR_F15H_PERF_CTL + 2 * COUNTER,
    .value = MSR_F15H_PERF_CTR + 2 * COUNTER,
    .global_control = MSR_AMD64_PERF_CNTR_GLOBAL_CTL,
};

static const struct counter intel = {
    .control = MSR_ARCH_PERFMON_EVENTSEL0 + COUNTER,
    .value = MSR_ARCH_PERFMON_PERFCTR0 + COUNTER,
    .global_control = MSR_CORE_PERF_GLOBAL_CTRL,
};

/* Counts the WRMSR that starts the counter, the loop, and the XOR before the one that stops it. */
static u64 count_loop(const struct counter *counter, unsigned long left)
{
    u32 select = RETIRED_INSTRUCTIONS | ARCH_PERFMON_EVENTSEL_OS | ARCH_PERFMON_EVENTSEL_ENABLE;
    u64 global, count;

    rdmsrl(counter->global_control, global);
    wrmsrl(counter->global_control, BIT_ULL(COUNTER));
    wrmsrl(counter->value, 0);
    asm volatile("   wrmsr\n"
                 "1: dec %[left]\n"
                 "   jnz 1b\n"
                 "   xor %%eax, %%eax\n"
                 "   wrmsr"
                 : [left] "+r"(left), "+a"(select)
                 : "c"(counter->control), "d"(0)
                 : "cc");
    rdmsrl(counter->value, count);
    wrmsrl(counter->global_control, global);
    return count;
}

static int __init selfcount_init(void)
{
    unsigned long flags;

    if (!rounds)
        return -EINVAL;
    local_irq_save(flags);
    counted = count_loop(boot_cpu_data.x86_vendor == X86_VENDOR_AMD ? &amd : &intel, rounds);
    local_irq_restore(flags);
    pr_info("selfcount: %lu rounds retired %lu instructions\n", rounds, counted);
    return 0;
}

static void __exit selfcount_exit(void)
{
}

module_init(selfcount_init);
module_exit(selfcount_exit);
MODULE_DESCRIPTION("Counts a loop with a core performance counter");
MODULE_LICENSE("GPL");
