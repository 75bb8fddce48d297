/* From the device tree to a suite's verdict. The first word of the command line names the suite. */
#include "guest.h"

struct board board;
struct core cores[MOST_CORES];

static const uint32_t *tree;
static const char *arguments;
static unsigned passed, failed;

static bool starts_with(const char *text, const char *word)
{
    while (*word && *text == *word)
        text++, word++;
    return !*word && (!*text || *text == ' ');
}

bool is_argument(const char *word)
{
    for (const char *at = arguments; *at; at++)
        if ((at == arguments || at[-1] == ' ') && starts_with(at, word))
            return true;
    return false;
}

void print(const char *text)
{
    while (*text)
        WORD(board.uart) = *text++;
}

void print_number(uint64_t value)
{
    if (value >= 10)
        print_number(value / 10);
    WORD(board.uart) = '0' + value % 10;
}

void expect_between(uint64_t found, uint64_t least, uint64_t most, const char *file, int line)
{
    bool holds = found >= least && found <= most;

    __atomic_fetch_add(holds ? &passed : &failed, 1, __ATOMIC_RELAXED);
    if (holds)
        return;
    print(file), print(":"), print_number(line), print(": found "), print_number(found);
    print(", wanted "), print_number(least), print("\n");
}

uint64_t next_random(void)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 32 | (state * state) >> 32 << 32;
}

static uint32_t cell(const uint32_t *cells, unsigned index)
{
    return __builtin_bswap32(cells[index]);
}

/* Property `name` of node number `skip`, among those whose property `key` starts with `value`. */
static const uint32_t *find(const char *key, const char *value, const char *name, unsigned skip)
{
    enum { BEGIN_NODE = 1, PROPERTY = 3, END = 9 };
    const char *names = (const char *)tree + cell(tree, 3);
    const uint32_t *at = tree + cell(tree, 2) / 4, *found = NULL;
    bool matched = false;

    for (uint32_t token; (token = cell(at++, 0)) != END;) {
        if (token == PROPERTY) {
            matched |= starts_with(names + cell(at, 1), key) &&
                       (!value || starts_with((const char *)(at + 2), value));
            found = starts_with(names + cell(at, 1), name) ? at + 2 : found;
            at += 2 + (cell(at, 0) + 3) / 4;
            continue;
        }
        if (matched && !skip--)
            return found;
        matched = false, found = NULL;
        while (token == BEGIN_NODE && *at++ >> 24) /* its name */
            ;
    }
    return NULL;
}

static uintptr_t address_of(const char *compatible, unsigned index)
{
    return cell(find("compatible", compatible, "reg", 0), 4 * index + 1);
}

static unsigned irq_of(const char *compatible, unsigned index)
{
    const uint32_t *cells = find("compatible", compatible, "interrupts", 0) + 3 * index;

    return cell(cells, 1) + (cell(cells, 0) ? 16 : 32);
}

static void read_tree(void)
{
    const uint32_t *initrd = find("bootargs", NULL, "linux,initrd-start", 0);

    arguments = (const char *)find("bootargs", NULL, "bootargs", 0);
    board.initrd = initrd ? (const char *)(uintptr_t)(cell(initrd, 0) ?: cell(initrd, 1)) : "";
    board.uart = address_of("arm,pl011", 0);
    board.rtc = address_of("arm,pl031", 0);
    board.distributor = address_of("arm,gic-v3", 0);
    board.redistributors = address_of("arm,gic-v3", 1);
    board.uart_irq = irq_of("arm,pl011", 0);
    board.rtc_irq = irq_of("arm,pl031", 0);
    board.pmu_irq = irq_of("arm,armv8-pmuv3", 0);
    board.physical_irq = irq_of("arm,armv8-timer", 1);
    board.virtual_irq = irq_of("arm,armv8-timer", 2);
    while (find("device_type", "cpu", "reg", board.cores))
        board.cores++;
}

int64_t psci(uint32_t function, uint64_t a, uint64_t b, uint64_t c)
{
    register uint64_t x0 __asm__("x0") = function, x1 __asm__("x1") = a, x2 __asm__("x2") = b,
                         x3 __asm__("x3") = c;

    __asm__ volatile("hvc 0" : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3) : : "memory");
    return (int32_t)x0;
}

/* Blocks of 1 GiB: the devices, RAM, and RAM again for EL0. */
static void turn_mmu_on(void)
{
    enum { BLOCK = 0x401, NORMAL = 0x304, USER = 0x40, RAM = 1 << 30 };
    static const uint64_t table[512]
        __attribute__((aligned(4096))) = {BLOCK, RAM | BLOCK | NORMAL, RAM | BLOCK | NORMAL | USER};

    PUT(mair_el1, 0xff00);
    PUT(tcr_el1, BIT(23) | 0x3500 | (64 - 39));
    PUT(ttbr0_el1, table);
    PUT(sctlr_el1, GET(sctlr_el1) | 0x1005);
}

void take_interrupt(unsigned irq, void (*handler)(void))
{
    CORE->handler = handler;
    WORD(board.distributor) = 0x12; /* affinity routing, and group 1 */
    WORD(redistributor() + WAKER) = 0;
    WORD(frame_of(irq) + IGROUPR + irq / 32 * 4) = ~0U;
    WORD(frame_of(irq) + ISENABLER + irq / 32 * 4) = BIT(irq % 32);
    PUT(icc_pmr_el1, 0xff);
    PUT(icc_igrpen1_el1, 1);
    __asm__ volatile("msr daifclr, 2" ::: "memory");
}

void on_irq(void)
{
    unsigned irq = GET(icc_iar1_el1);

    if (irq == SPURIOUS)
        return;
    CORE->irqs++;
    CORE->last_irq = irq;
    CORE->handler();
    if (!CORE->forgets_eoi)
        PUT(icc_eoir1_el1, irq);
}

void on_fiq(void)
{
    unsigned irq = GET(icc_iar0_el1);

    CORE->fiqs++;
    CORE->handler();
    PUT(icc_eoir0_el1, irq);
}

void on_exception(void)
{
    CORE->exceptions++;
    CORE->last_class = GET(esr_el1) >> 26;
    PUT(elr_el1, GET(elr_el1) + 4);
}

void other_core(void (*function)(void))
{
    turn_mmu_on();
    function();
    psci(NARROW(CPU_OFF), 0, 0, 0);
}

void on_every_core(void (*function)(void))
{
    for (unsigned core = 1; core < board.cores; core++)
        EXPECT(psci(WIDE(CPU_ON), core, (uintptr_t)start_other, (uintptr_t)function), 0);
    function();
    for (unsigned core = 1; core < board.cores; core++)
        while (psci(WIDE(AFFINITY_INFO), core, 0, 0) != 1)
            __asm__ volatile("yield");
}

static void lose_the_vectors(void)
{
    PUT(vbar_el1, BIT(38));
    __asm__ volatile("udf 0");
}

static void halt(void)
{
    __asm__ volatile("wfi");
}

static void spin(void)
{
    for (;;)
        ;
}

static void reset(void)
{
    psci(NARROW(SYSTEM_RESET), 0, 0, 0);
}

static void describe(void)
{
    print(arguments), print("\n"), print(board.initrd), print_number(board.cores),
        print(" cores\n");
}

/* A debugger stops here. */
__attribute__((noinline)) void finish(void)
{
    print_number(passed), print(" checks passed, "), print_number(failed), print(" failed\n");
    psci(NARROW(SYSTEM_OFF), 0, 0, 0);
}

void first_core(const uint32_t *device_tree)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } suites[] = {
        {"pmu", test_pmu},  {"mistake", make_mistake},  {"board", test_board},
        {"gic", sweep_gic}, {"random", poke_at_random}, {"describe", describe},
        {"echo", echo},     {"lost", lose_the_vectors}, {"halt", halt},
        {"spin", spin},     {"reset", reset},           {"delays", test_delays},
    };

    tree = device_tree;
    read_tree();
    turn_mmu_on();
    for (size_t i = 0; i < COUNT(suites); i++)
        if (starts_with(arguments, suites[i].name))
            suites[i].run();
    finish();
}
