/*
 * Bare-metal cases of arm64's exceptions, system registers, translation and self-hosted debug. Each
 * prints a line: "GROUP INPUT... : VECTOR ESR FAR ELR SPSR X0 MORE", in hexadecimal. The code runs
 * in either half of the addresses, so that it can test the other, and therefore stores no pointers.
 */
#include <stdbool.h>
#include <stdint.h>

#define READ(name)                                         \
    ({                                                     \
        uint64_t value_;                                   \
        __asm__ volatile("mrs %0, " #name : "=r"(value_)); \
        value_;                                            \
    })
#define WRITE(name, value) \
    __asm__ volatile("msr " #name ", %0; isb" ::"r"((uint64_t)(value)) : "memory")
#define BIT(n) (UINT64_C(1) << (n))
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define GIB BIT(30)
#define HIGH (-BIT(39))
#define SCTLR UINT64_C(0x30d00801) /* the MMU is on, and EL0 may do nothing optional */
#define TCR UINT64_C(0x2b5193519)  /* in each half, 39 bits in pages of 4K */
#define END UINT32_C(0xd41fffe1)   /* SVC 0xffff */

enum { EL0 = 0x3c0, EL1T = 0x3c4, EL1 = 0x3c5, MASK_D = 0x200, PAN = 1 << 22, UAO = 1 << 23 };
enum { UART = 0x09000000 };

struct caught {
    uint64_t x0, vector;
};

struct caught run_case(uint64_t x0, uint64_t x1, uint64_t pc, uint64_t pstate);
extern char vectors[];

static _Alignas(4096) uint64_t root[512];
static _Alignas(4096) volatile uint32_t slot[1024];
static _Alignas(4096) volatile uint32_t cell[2048];
static _Alignas(65536) volatile uint64_t tables[4][8192];
static uint64_t seed = 1;
static struct caught caught;

static uint64_t random_bits(void)
{
    uint64_t z = seed += 0x9e3779b97f4a7c15;

    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static uint64_t below(uint64_t limit)
{
    return random_bits() % limit;
}

/* `bits`, one time in `odds`. */
static uint64_t rarely(unsigned odds, uint64_t bits)
{
    return below(odds) ? 0 : bits;
}

static uint64_t physical(const volatile void *pointer)
{
    return (uint64_t)pointer & ~HIGH;
}

/* RAM is also mapped 1G higher as code for both levels, and 2G higher as data for both. */
static uint64_t slot_address(void)
{
    return (uint64_t)slot + GIB;
}

static uint64_t cell_address(void)
{
    return (uint64_t)cell + 2 * GIB;
}

static void put(char letter)
{
    *(volatile uint32_t *)(((uint64_t)root & HIGH) + UART) = letter;
}

static void number(uint64_t value)
{
    put(' ');
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        put("0123456789abcdef"[value >> shift & 15]);
}

/* Runs the word, and then what the slot holds after it. */
static void run_words(uint32_t word, uint64_t pstate, uint64_t x0, uint64_t x1)
{
    slot[0] = word;
    __asm__ volatile("dsb ish; ic iallu; dsb ish");
    WRITE(far_el1, 0);
    caught = run_case(x0, x1, slot_address(), pstate);
}

static void run(uint32_t word, uint64_t pstate, uint64_t x0, uint64_t x1)
{
    slot[1] = END;
    run_words(word, pstate, x0, x1);
}

static void report(char group, const uint64_t *inputs, unsigned count, uint64_t more)
{
    const uint64_t results[] = {
        caught.vector,  READ(esr_el1), READ(far_el1), READ(elr_el1) - slot_address(),
        READ(spsr_el1), caught.x0,     more};

    put(group);
    for (unsigned i = 0; i < count; i++)
        number(inputs[i]);
    put(' ');
    put(':');
    for (unsigned i = 0; i < COUNT(results); i++)
        number(results[i]);
    put('\n');
}

#define REPORT(group, more, ...) \
    report(group, (const uint64_t[]){__VA_ARGS__}, COUNT(((const uint64_t[]){__VA_ARGS__})), more)

static void allow_el0(bool allowed)
{
    WRITE(sctlr_el1, SCTLR | (allowed ? 0x405c200 : 0)); /* UCI, nTWE, nTWI, UCT, DZE and UMA */
    WRITE(cntkctl_el1, allowed ? 0x303 : 0);
    WRITE(pmuserenr_el0, allowed ? 0xf : 0);
    WRITE(cpacr_el1, allowed ? 3 << 20 : 0);
    WRITE(mdscr_el1, allowed ? 0 : 1 << 12);
}

/* Prints only what is defined. A register gets back the value that it has. */
static void try_system(uint32_t word, uint64_t pstate, bool allowed)
{
    enum { READS = 1 << 21, REGISTER = 1 << 20 };
    uint64_t x0 = cell_address();

    if (word & REGISTER && !(word & READS)) {
        run(word | READS, EL1, 0, 0);
        x0 = caught.x0;
    }
    run(word, pstate, x0, 0);
    caught.x0 = 0;
    if (READ(esr_el1) >> 26)
        REPORT('S', 0, word, pstate, allowed);
}

static void system_instructions(void)
{
    for (unsigned context = 0; context < 3; context++) {
        allow_el0(context);
        for (uint32_t code = 0; code < 1 << 17; code++) {
            unsigned op0 = code >> 14 & 3, op1 = code >> 11 & 7, crn = code >> 7 & 15;
            uint32_t word = 0xd5000000 | code << 5 | (op0 ? 0 : 31);

            /* With op0 of 0, only PSTATE's fields. Little else has another op1, or reads with SYSL.
             */
            if ((op0 || crn == 4) && (FULL || ((op1 % 3 == 0 && op1 < 6) || !(code & 0x78))) &&
                (FULL || op0 > 1 || !(code >> 16)))
                try_system(word, context == 2 ? EL1 : EL0, context);
        }
    }
}

static void returns(void)
{
    static const uint32_t words[] = {END, 0xd5384200, 0xd5384100,
                                     0x910003e0}; /* SPSel, SP_EL0, SP */

    WRITE(sp_el0, 0x1230);
    for (unsigned i = 0; i < 300; i++) {
        uint64_t pstate = (random_bits() & 0xf0c013c0) | rarely(8, BIT(20)) | rarely(4, BIT(21)) |
                          (below(2) ? below(16) : below(3) * 5 % 6);
        uint64_t sctlr = SCTLR ^ rarely(2, BIT(23)) ^ rarely(2, BIT(44)); /* SPAN and DSSBS */
        uint32_t word = words[below(COUNT(words))];

        WRITE(sctlr_el1, sctlr);
        run(word, pstate, 0, 0);
        REPORT('R', READ(pan) | READ(uao) | READ(daif) | READ(spsel), word, pstate, sctlr);
    }
}

static void traps(void)
{
    static const uint32_t words[] = {
        0x00000000, 0xd4024681, 0xd4224680, 0xd4400000, 0xd4a00001, 0xd6bf03e0, /* UDF to DRPS */
        0x1e602800, 0x4ea01c00, 0x3dc00020, 0xd53b4400, 0x1ee0c400, /* floating point, and a gap */
        0xd61f0020,                                                 /* BR X1 */
    };

    for (unsigned i = 0; i < COUNT(words) * 12; i++) {
        uint64_t pstate = i % 3 == 0 ? EL0 : i % 3 == 1 ? EL1T : EL1, enables = i / 3 % 4;

        WRITE(cpacr_el1, enables << 20);
        run(words[i / 12], pstate, 0, slot_address() + 4 + enables);
        REPORT('T', 0, words[i / 12], pstate, enables);
    }
    allow_el0(false);
    for (unsigned i = 0; i < 4; i++) { /* WFI, HVC, SMC and ERET */
        uint32_t word = i == 0 ? 0xd503207f : i == 3 ? 0xd69f03e0 : 0xd4000001 + i;

        run(word, EL0, 0, 0);
        REPORT('T', 0, word, EL0, 0);
    }
}

/* Each has its address in X1. */
static const uint32_t accesses[] = {
    0xf9400020, 0xf9000020, 0xf8400820, 0xf8000820, /* LDR, STR, LDTR, STTR */
    0xf83f0020, 0xc85f7c20, 0xc89ffc20, 0xa9400820, /* LDADD, LDXR, STLR, LDP */
    0x39400020, 0x79000020, 0xb9400020, 0x29000020, /* LDRB, STRH, LDR W, STP W */
    0x3d800020, 0x0c407420, 0x0d008020,             /* STR Q, LD1 of halves, ST1 of a word */
};

static void alignments(void)
{
    allow_el0(true);
    for (unsigned i = 0; i < COUNT(accesses) * 10; i++) {
        uint64_t strict = i % 2, offset = BIT(i / 2 % 5);

        WRITE(sctlr_el1, SCTLR | strict << 1);
        run(accesses[i / 10], EL0, 0, cell_address() + offset);
        WRITE(sctlr_el1, SCTLR);
        REPORT('A', 0, accesses[i / 10], strict, offset);
    }
}

/* SP is moved by X1 or by the instruction itself, and then used. */
static void stack_alignments(void)
{
    static const uint32_t moves[] = {
        0xd503201f, 0x8b2163ff, 0x910023ff, 0x910043ff, 0xb27d003f, /* NOP, ADD three ways, ORR */
        0xf8408fe2, 0xa8c08be3, 0xa9c10be3, 0x0cdf73e0,             /* loads that write back */
    };
    static const uint32_t uses[] = {0xf94003e2, 0x390007ff, 0xf98003e0}; /* LDR, STRB, PRFM */

    for (unsigned i = 0; i < COUNT(moves) * COUNT(uses) * 8; i++) {
        uint64_t pstate = i & 1 ? EL1T : EL0, checks = i & 6, move = moves[i / 8 % COUNT(moves)];
        uint64_t use = uses[i / 8 / COUNT(moves)];

        WRITE(sctlr_el1, SCTLR | checks << 2);
        WRITE(sp_el0, cell_address());
        slot[1] = use;
        slot[2] = END;
        run_words(move, pstate, 0, move == 0xb27d003f ? cell_address() : 4);
        REPORT('P', READ(sp_el0) % 16, move, use, pstate, checks << 2);
    }
}

/* Makes a chain of entries for `va`, which may end early or badly. Returns the last. */
static volatile uint64_t *make_chain(uint64_t va, unsigned shift, unsigned va_bits)
{
    unsigned stride = shift - 3, first = 3 - (va_bits - 1 - shift) / stride;

    for (unsigned level = first;; level++) {
        unsigned low = shift + stride * (3 - level);
        volatile uint64_t *entry =
            &tables[level - first][(va & (BIT(va_bits) - 1)) >> low & (BIT(stride) - 1)];
        uint64_t damage = rarely(24, 1) | rarely(24, BIT(32 + below(4) + 8 * below(2)));

        /* QEMU takes a block at any level, so those that are too large are not tried. */
        if (level < 3 && (low > 30 || below(3))) {
            *entry =
                (physical(tables[level - first + 1]) | 3 | rarely(3, BIT(59 + below(4)))) ^ damage;
            continue;
        }
        /* AP, nG, DBM, PXN and UXN at random. */
        *entry = ((physical(cell) & -BIT(low)) | (random_bits() & 0x680000000008c0) |
                  (level == 3 ? 0x703 : 0x701)) ^
                 damage ^ rarely(4, BIT(10)) ^ rarely(24, level == 3 ? 2 : 0);
        return entry;
    }
}

static void walk(unsigned half)
{
    static const uint8_t granules[2][3] = {{0, 2, 1}, {2, 1, 3}};
    unsigned granule = below(3), va_bits = 25 + below(24), kind = below(15);
    uint64_t own = (64 - va_bits) | 0x3500 | granules[half][granule] << 14 | rarely(24, 0x80);
    /* TBI, HA, HD and HPD at random, and IPS. */
    uint64_t tcr = (TCR & 0xffffU << 16 * !half) | own << 16 * half |
                   (random_bits() & (BIT(37 + half) | BIT(39) | BIT(40) | BIT(41 + half))) |
                   below(3) << 32;
    uint64_t offset = (random_bits() & -GIB) | (physical(cell) & (GIB - 1));
    uint64_t va = (half ? offset | -BIT(va_bits) : offset & (BIT(va_bits) - 1)) ^
                  rarely(6, random_bits() << 56) ^ rarely(24, BIT(va_bits));
    uint64_t pstate = (kind < 11 && below(2) ? EL0 : EL1) | (random_bits() & (PAN | UAO));
    /* Then DC ZVA, DC CIVAC, BR twice, AT S1E1RP or S1E1WP, and the other four. */
    uint32_t word = kind < 7     ? accesses[kind]
                    : kind == 7  ? 0xd50b7421
                    : kind == 8  ? 0xd50b7e21
                    : kind < 11  ? 0xd61f0020
                    : kind == 11 ? 0xd5087901 | below(2) << 5
                                 : 0xd5087801 | below(4) << 5;
    volatile uint64_t *entry = make_chain(va, 12 + 2 * granule, va_bits);
    uint64_t before = *entry;

    cell[0] = END;
    cell[1] = 0;
    if (half)
        WRITE(ttbr1_el1, physical(tables));
    else
        WRITE(ttbr0_el1, physical(tables));
    WRITE(tcr_el1, tcr);
    WRITE(par_el1, 0);
    __asm__ volatile("dsb ish; tlbi vmalle1; dsb ish; isb");
    if (kind == 8) /* AT S1E0R or S1E1R tells what fault it should take */
        run(pstate & 4 ? 0xd5087801 : 0xd5087841, EL1, 0, va);
    run(word, pstate, 0, va);
    if (kind == 8 || kind >= 11)
        caught.x0 = READ(par_el1);
    REPORT('W', *entry ^ before, word, pstate, tcr, va, before);
}

static void walks(uint64_t half)
{
    WRITE(vbar_el1, vectors);
    for (unsigned i = 0; i < (FULL ? 20000 : 1200); i++)
        walk(half);
    WRITE(tcr_el1, TCR);
    WRITE(ttbr0_el1, physical(root));
    WRITE(ttbr1_el1, physical(root));
    __asm__ volatile("dsb ish; tlbi vmalle1; dsb ish; isb");
}

static void walk_both_halves(void)
{
    allow_el0(true);
    walks(1);
    __asm__ volatile("add sp, sp, %0" ::"r"(HIGH) : "memory");
    ((void (*)(uint64_t))((uint64_t)walks + HIGH))(0);
    __asm__ volatile("sub sp, sp, %0" ::"r"(HIGH) : "memory");
    WRITE(vbar_el1, vectors);
}

static void debug(void)
{
    enum { SS = 1, KDE = 1 << 13, MDE = 1 << 15, LINKED = 1 << 20 | 5 << 16 };
    uint64_t mdscr = (KDE | MDE) ^ rarely(6, KDE) ^ rarely(8, MDE) ^ rarely(4, SS);
    uint64_t pstate =
        (below(2) ? EL0 : EL1) ^ (MASK_D - rarely(6, MASK_D)) ^ (BIT(21) - rarely(4, BIT(21)));
    uint64_t levels = (1 + below(3)) << 1, context = below(2), locked = !below(12);
    uint64_t length = 1 + below(8), bytes = (BIT(length) - 1) << below(9 - length);
    uint64_t wcr = 1 | levels | (1 + below(3)) << 3 | rarely(5, LINKED) |
                   (below(4) ? bytes << 5 : 0xff << 5 | (3 + below(10)) << 24);
    uint64_t bcr = rarely(3, 0x1e1 | levels | rarely(5, LINKED)), step = 4 * below(2);
    uint32_t word = below(12) ? accesses[below(COUNT(accesses))] : 0xd50b7421;
    uint64_t offset = below(24) & (word >> 24 == 0xc8 || word == 0xf83f0020 || below(3) ? -8 : -1);

    WRITE(contextidr_el1, context);
    WRITE(dbgbvr5_el1, 1);
    WRITE(dbgbcr5_el1, 0x3001e7); /* the context ID that others link to */
    WRITE(dbgbvr2_el1, slot_address() + step);
    WRITE(dbgbcr2_el1, bcr);
    WRITE(dbgwvr3_el1, cell_address() + 4096);
    WRITE(dbgwcr3_el1, wcr);
    WRITE(oslar_el1, locked);
    WRITE(mdscr_el1, mdscr);
    for (unsigned i = 1016; i < 1032; i++)
        cell[i] = i;
    run(word, pstate, 0, cell_address() + 4088 + offset);
    WRITE(mdscr_el1, 0);
    REPORT('D', 0, word, pstate, mdscr, locked, context, bcr, step, wcr, offset);
}

int main(void)
{
    enum { BLOCK = 0x701, DEVICE = 1 << 2, FOR_EL0 = 1 << 6, READ_ONLY = 1 << 7 };

    root[0] = BLOCK | DEVICE;
    root[1] = GIB | BLOCK;
    root[2] = GIB | BLOCK | FOR_EL0 | READ_ONLY;
    root[3] = GIB | BLOCK | FOR_EL0;
    WRITE(vbar_el1, vectors);
    WRITE(mair_el1, 0xff);
    WRITE(tcr_el1, TCR);
    WRITE(ttbr0_el1, root);
    WRITE(ttbr1_el1, root);
    WRITE(sctlr_el1, SCTLR);

    returns();
    traps();
    alignments();
    stack_alignments();
    walk_both_halves();
    for (unsigned i = 0; i < (FULL ? 10000 : 800); i++)
        debug();
    system_instructions();
    put('.');
    put('\n');
    return 0;
}
