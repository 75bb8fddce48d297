/* A module that counts a loop by itself. A write to its parameter `slip` makes a mistake, and
 * `hasty` another. */
#include <linux/module.h>

enum { INST_RETIRED = 0x08, ROUNDS = 5000 };

static unsigned long counted;
module_param(counted, ulong, 0444);

static bool hasty;
module_param(hasty, bool, 0);

static int enable_absent_counter(const char *value, const struct kernel_param *unused)
{
    write_sysreg(BIT(6), pmcntenset_el0);
    return 0;
}

module_param_call(slip, enable_absent_counter, NULL, NULL, 0200);

/* Counts the write that starts the counter, and the loop: 1 + 2 * ROUNDS. */
static int __init probe_init(void)
{
    unsigned long flags, left = ROUNDS, control = read_sysreg(pmcr_el0);

    local_irq_save(flags);
    write_sysreg(INST_RETIRED, pmevtyper5_el0);
    write_sysreg(0, pmevcntr5_el0);
    write_sysreg(control | 1, pmcr_el0);
    asm volatile("   msr pmcntenset_el0, %[counter]\n"
                 "1: subs %[left], %[left], #1\n"
                 "   b.ne 1b\n"
                 "   msr pmcntenclr_el0, %[counter]"
                 : [left] "+&r"(left)
                 : [counter] "r"(BIT(5))
                 : "cc");
    counted = read_sysreg(pmevcntr5_el0);
    write_sysreg(control, pmcr_el0);
    local_irq_restore(flags);
    if (hasty)
        write_sysreg(BIT(7), pmintenset_el1);
    return 0;
}

module_init(probe_init);
MODULE_DESCRIPTION("Counts a loop with an event counter");
MODULE_LICENSE("GPL");
