/* A module that reads the PMU's size, or with `crash` set, loads from a null pointer. */
#include <linux/module.h>

static bool crash;
module_param(crash, bool, 0);

static int __init probe_init(void)
{
    if (crash)
        return READ_ONCE(*(int *)8);
    pr_info("probe: %llu event counters\n", read_sysreg(pmcr_el0) >> 11 & 31);
    /* There is no counter 30, which --check reports. */
    write_sysreg(BIT(30), pmcntenset_el0);
    return 0;
}

module_init(probe_init);
MODULE_DESCRIPTION("Reads the size of the PMU");
MODULE_LICENSE("GPL");
