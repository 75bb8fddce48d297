/* What a debugger or a report attaches to. */
#ifndef PMUEMU_TARGET_H
#define PMUEMU_TARGET_H

/* Set the package, and the one other member that owns it. For an imported trace, set no other. */
struct pmu_target {
    struct pmu_package *package;
    struct pmu_scenario *scenario; /* once it has been started */
    struct pmu_process *process;
    struct pmu_pc *pc;
    struct pmu_linux *guest;
};

#endif
