/* The features and names are those of "Standard Target Features" in gdb's manual. */
#include "debug/registers.h"

#include <endian.h>
#include <string.h>

#include "base/bits.h"
#include "cpu/arm64.h"
#include "cpu/ppc.h"
#include "cpu/sparc64.h"
#include "cpu/x86.h"

enum source {
    CPU,      /* `at` is a register of cpu/cpu.h */
    FPU,      /* `at` is an offset in the image of the floating-point registers */
    FPU_HALF, /* 16 bits there */
    FPU_PAIR, /* SPARC's singles: the even one is the upper half of a double */
    PSTATE,   /* arm64's, of which only the flags can be changed */
    /* These cannot be changed. */
    CONTROL,  /* as CPU */
    SELECTOR, /* `at` is a segment register */
    X87_TAGS,
    SPARC_STATE,
    /* Ignores what gdb writes to it, as gdb must before it moves the PC. */
    ORIG_RAX,
};

/* A register, or a run of them whose names end in numbers. */
struct run {
    const char *name, *type;
    uint8_t bytes, source;
    uint16_t at;
    uint8_t count, first, stride; /* `stride` is that of `at` */
    uint8_t skip;                 /* numbers left out after each name */
    const char *suffix;           /* optional: follows the number */
};

/* clang-format off */
#define FEATURE(name_) {.name = (name_)}
#define ONE(name_, type_, bytes_, source_, at_) \
    {.name = (name_), .type = (type_), .bytes = (bytes_), .source = (source_), .at = (at_)}
#define WORD(name, bytes, source, at) ONE(name, "int", bytes, source, at)
#define SYSTEM(name, reg) WORD(name, 8, CONTROL, PMU_ARM64_##reg)
#define XSAVE(member) offsetof(struct pmu_x86_xsave, member)

static const struct run x86_runs[] = {
    FEATURE("org.gnu.gdb.i386.core"),
    WORD("rax", 8, CPU, PMU_X86_RAX), WORD("rbx", 8, CPU, PMU_X86_RBX),
    WORD("rcx", 8, CPU, PMU_X86_RCX), WORD("rdx", 8, CPU, PMU_X86_RDX),
    WORD("rsi", 8, CPU, PMU_X86_RSI), WORD("rdi", 8, CPU, PMU_X86_RDI),
    ONE("rbp", "data_ptr", 8, CPU, PMU_X86_RBP), ONE("rsp", "data_ptr", 8, CPU, PMU_X86_RSP),
    {"r", "int", 8, CPU, PMU_X86_R8, .count = 8, .first = 8, .stride = 1},
    ONE("rip", "code_ptr", 8, CPU, PMU_REG_PC), WORD("eflags", 4, CPU, PMU_REG_FLAGS),
    WORD("cs", 4, SELECTOR, PMU_X86_CS), WORD("ss", 4, SELECTOR, PMU_X86_SS),
    WORD("ds", 4, SELECTOR, PMU_X86_DS), WORD("es", 4, SELECTOR, PMU_X86_ES),
    WORD("fs", 4, SELECTOR, PMU_X86_FS), WORD("gs", 4, SELECTOR, PMU_X86_GS),
    {"st", "i387_ext", 10, FPU, XSAVE(stack), .count = 8, .stride = 16},
    WORD("fctrl", 4, FPU_HALF, XSAVE(control)), WORD("fstat", 4, FPU_HALF, XSAVE(status)),
    WORD("ftag", 4, X87_TAGS, 0),
    /* In 64-bit mode, the segments are the upper halves of the pointers. */
    WORD("fiseg", 4, FPU, XSAVE(instruction) + 4), WORD("fioff", 4, FPU, XSAVE(instruction)),
    WORD("foseg", 4, FPU, XSAVE(operand) + 4), WORD("fooff", 4, FPU, XSAVE(operand)),
    WORD("fop", 4, FPU_HALF, XSAVE(opcode)),
    FEATURE("org.gnu.gdb.i386.sse"),
    {"xmm", "lanes", 16, FPU, XSAVE(xmm), .count = 16, .stride = 16},
    WORD("mxcsr", 4, FPU, XSAVE(mxcsr)),
    FEATURE("org.gnu.gdb.i386.avx"),
    {"ymm", "uint128", 16, FPU, XSAVE(ymm_high), .count = 16, .stride = 16, .suffix = "h"},
    FEATURE("org.gnu.gdb.i386.linux"),
    WORD("orig_rax", 8, ORIG_RAX, 0),
    FEATURE("org.gnu.gdb.i386.segments"),
    WORD("fs_base", 8, CPU, PMU_X86_FS_BASE), WORD("gs_base", 8, CPU, PMU_X86_GS_BASE),
    FEATURE("pmuemu.x86.control"),
    WORD("cr0", 8, CONTROL, PMU_X86_CR0), WORD("cr2", 8, CONTROL, PMU_X86_CR2),
    WORD("cr3", 8, CONTROL, PMU_X86_CR3), WORD("cr4", 8, CONTROL, PMU_X86_CR4),
    WORD("efer", 8, CONTROL, PMU_X86_EFER),
    {0},
};

static const struct run arm64_runs[] = {
    FEATURE("org.gnu.gdb.aarch64.core"),
    {"x", "int", 8, CPU, 0, .count = 31, .stride = 1},
    ONE("sp", "data_ptr", 8, CPU, PMU_REG_SP), ONE("pc", "code_ptr", 8, CPU, PMU_REG_PC),
    WORD("cpsr", 4, PSTATE, PMU_ARM64_PSTATE),
    FEATURE("org.gnu.gdb.aarch64.fpu"),
    {"v", "lanes", 16, FPU, offsetof(struct pmu_arm64_fpu, v), .count = 32, .stride = 16},
    WORD("fpsr", 4, FPU, offsetof(struct pmu_arm64_fpu, fpsr)),
    WORD("fpcr", 4, FPU, offsetof(struct pmu_arm64_fpu, fpcr)),
    /* In capitals, as the kernel's gdb scripts expect. */
    FEATURE("pmuemu.arm64.system"),
    WORD("TPIDR_EL0", 8, CPU, PMU_REG_THREAD_POINTER),
    SYSTEM("SP_EL0", SP_EL0), SYSTEM("SP_EL1", SP_EL1), SYSTEM("TPIDR_EL1", TPIDR_EL1),
    SYSTEM("ELR_EL1", ELR), SYSTEM("SPSR_EL1", SPSR), SYSTEM("ESR_EL1", ESR),
    SYSTEM("FAR_EL1", FAR), SYSTEM("VBAR_EL1", VBAR), SYSTEM("SCTLR_EL1", SCTLR),
    SYSTEM("CPACR_EL1", CPACR), SYSTEM("TCR_EL1", TCR), SYSTEM("MAIR_EL1", MAIR),
    SYSTEM("TTBR0_EL1", TTBR0), SYSTEM("TTBR1_EL1", TTBR1), SYSTEM("CONTEXTIDR_EL1", CONTEXTIDR),
    {0},
};

static const struct run sparc64_runs[] = {
    FEATURE("org.gnu.gdb.sparc.cpu"),
    {"g", "int", 8, CPU, PMU_SPARC_G0, .count = 8, .stride = 1},
    {"o", "int", 8, CPU, PMU_SPARC_O0, .count = 6, .stride = 1},
    WORD("sp", 8, CPU, PMU_SPARC_O0 + 6), WORD("o7", 8, CPU, PMU_SPARC_O0 + 7),
    {"l", "int", 8, CPU, PMU_SPARC_L0, .count = 8, .stride = 1},
    {"i", "int", 8, CPU, PMU_SPARC_I0, .count = 6, .stride = 1},
    WORD("fp", 8, CPU, PMU_SPARC_I0 + 6), WORD("i7", 8, CPU, PMU_SPARC_I0 + 7),
    FEATURE("org.gnu.gdb.sparc.fpu"),
    {"f", "ieee_single", 4, FPU_PAIR, 0, .count = 32, .stride = 4},
    {"f", "ieee_double", 8, FPU, 16 * 8, .count = 16, .first = 32, .stride = 8, .skip = 1},
    FEATURE("org.gnu.gdb.sparc.cp0"),
    ONE("pc", "code_ptr", 8, CPU, PMU_REG_PC), ONE("npc", "code_ptr", 8, CPU, PMU_SPARC_NPC),
    WORD("state", 8, SPARC_STATE, 0), WORD("fsr", 8, FPU, 32 * 8),
    WORD("fprs", 8, CPU, PMU_SPARC_FPRS), WORD("y", 8, CPU, PMU_SPARC_Y),
    {0},
};

static const struct run ppc_runs[] = {
    FEATURE("org.gnu.gdb.power.core"),
    {"r", "int", 4, CPU, 0, .count = 32, .stride = 1},
    ONE("pc", "code_ptr", 4, CPU, PMU_REG_PC), WORD("msr", 4, CONTROL, PMU_PPC_MSR),
    WORD("cr", 4, CPU, PMU_REG_FLAGS), ONE("lr", "code_ptr", 4, CPU, PMU_PPC_LR),
    WORD("ctr", 4, CPU, PMU_PPC_CTR), WORD("xer", 4, CPU, PMU_PPC_XER),
    FEATURE("org.gnu.gdb.power.fpu"),
    {"f", "ieee_double", 8, FPU, 0, .count = 32, .stride = 8}, WORD("fpscr", 4, FPU, 32 * 8),
    {0},
};
/* clang-format on */

static const struct architecture {
    const char *name;
    const struct run *runs;
    bool big_endian;
} architectures[] = {
    [PMU_ARCH_X86_64] = {"i386:x86-64", x86_runs, false},
    [PMU_ARCH_ARM64] = {"aarch64", arm64_runs, false},
    [PMU_ARCH_SPARC64] = {"sparc:v9", sparc64_runs, true},
    [PMU_ARCH_PPC8XX] = {"powerpc:common", ppc_runs, true},
};

static const char lanes_type[] =
    "<vector id='v4f' type='ieee_single' count='4'/><vector id='v2d' type='ieee_double' count='2'/>"
    "<vector id='v16b' type='uint8' count='16'/><vector id='v4w' type='uint32' count='4'/>"
    "<vector id='v2q' type='uint64' count='2'/><union id='lanes'>"
    "<field name='v4_float' type='v4f'/><field name='v2_double' type='v2d'/>"
    "<field name='v16_int8' type='v16b'/><field name='v4_int32' type='v4w'/>"
    "<field name='v2_int64' type='v2q'/><field name='uint128' type='uint128'/></union>";

static unsigned length_of(const struct run *run)
{
    return run->count ? run->count : run->type != NULL;
}

void pmu_gdb_describe(FILE *out, enum pmu_arch arch, bool linux_process)
{
    const struct run *runs = architectures[arch].runs;
    /* gdb knows SPARC's 64-bit registers only as part of some system's ABI. */
    bool has_linux_abi = linux_process || arch == PMU_ARCH_SPARC64;

    fprintf(out, "<?xml version='1.0'?><target><architecture>%s</architecture><osabi>%s</osabi>",
            architectures[arch].name, has_linux_abi ? "GNU/Linux" : "none");
    for (const struct run *run = runs; run->name; run++) {
        if (!run->type)
            fprintf(out, "%s<feature name='%s'>", run == runs ? "" : "</feature>", run->name);
        else if (!strcmp(run->type, "lanes"))
            fputs(lanes_type, out);
        for (unsigned i = 0; i < length_of(run); i++) {
            fprintf(out, "<reg name='%s", run->name);
            if (run->count)
                fprintf(out, "%u%s", run->first + i * (run->skip + 1), run->suffix ?: "");
            fprintf(out, "' bitsize='%d' type='%s'/>", run->bytes * 8, run->type);
        }
    }
    fputs("</feature></target>", out);
}

/* The one register of that number; of no bytes if there is none. */
static struct run find(enum pmu_arch arch, uint64_t number)
{
    const struct run *run = architectures[arch].runs;

    for (; run->name && number >= length_of(run); run++)
        number -= length_of(run);

    struct run found = *run;
    found.at += number * run->stride;
    found.at ^= run->source == FPU_PAIR ? sizeof(uint32_t) : 0;
    return found;
}

union fpu {
    uint8_t bytes[sizeof(struct pmu_x86_xsave)];
    uint64_t words[PMU_SPARC_FPU_WORDS];
    struct pmu_x86_xsave x86;
    struct pmu_arm64_fpu arm64;
};

static void move_fpu(struct pmu_cpu *cpu, enum pmu_arch arch, union fpu *fpu, bool set)
{
    switch (arch) {
    case PMU_ARCH_X86_64:
        set ? pmu_x86_set_xsave(cpu, &fpu->x86) : pmu_x86_get_xsave(cpu, &fpu->x86);
        break;
    case PMU_ARCH_ARM64:
        set ? pmu_arm64_set_fpu(cpu, &fpu->arm64) : pmu_arm64_get_fpu(cpu, &fpu->arm64);
        break;
    case PMU_ARCH_SPARC64:
        set ? pmu_sparc64_set_fpu(cpu, fpu->words) : pmu_sparc64_get_fpu(cpu, fpu->words);
        break;
    case PMU_ARCH_PPC8XX:
        set ? pmu_ppc_set_fpu(cpu, fpu->words) : pmu_ppc_get_fpu(cpu, fpu->words);
        break;
    }
}

static size_t size_in_fpu(const struct run *reg)
{
    return reg->source == FPU_HALF ? sizeof(uint16_t) : reg->bytes;
}

/* Between the host's order, which is little-endian, and the guest's. */
static void copy_ordered(enum pmu_arch arch, void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] =
            ((const uint8_t *)from)[architectures[arch].big_endian ? size - 1 - i : i];
}

/* FXSAVE has one bit for each register, and gdb wants two, both set for an empty one. */
static uint64_t x87_tags(uint8_t in_use)
{
    uint64_t tags = 0;

    for (unsigned i = 0; i < 8; i++)
        tags |= in_use >> i & 1 ? 0 : 3U << 2 * i;
    return tags;
}

size_t pmu_gdb_get_register(struct pmu_cpu *cpu, enum pmu_arch arch, uint64_t number,
                            uint8_t bytes[PMU_GDB_REGISTER_BYTES])
{
    struct run reg = find(arch, number);
    uint64_t value[2] = {0};
    union fpu fpu;

    switch (reg.source) {
    case CPU:
    case CONTROL:
    case PSTATE:
        *value = pmu_cpu_get(cpu, reg.at);
        break;
    case SELECTOR:
        *value = pmu_x86_get_segment(cpu, reg.at).selector;
        break;
    case SPARC_STATE:
        *value = pmu_cpu_get(cpu, PMU_REG_FLAGS) << 32 | pmu_cpu_get(cpu, PMU_SPARC_ASI) << 24;
        break;
    case ORIG_RAX:
        *value = UINT64_MAX;
        break;
    default:
        move_fpu(cpu, arch, &fpu, false);
        if (reg.source == X87_TAGS)
            *value = x87_tags(fpu.x86.in_use);
        else
            memcpy(value, fpu.bytes + reg.at, size_in_fpu(&reg));
    }
    copy_ordered(arch, bytes, value, reg.bytes);
    return reg.bytes;
}

bool pmu_gdb_set_register(struct pmu_cpu *cpu, enum pmu_arch arch, uint64_t number,
                          const uint8_t bytes[PMU_GDB_REGISTER_BYTES])
{
    struct run reg = find(arch, number);
    uint8_t present[PMU_GDB_REGISTER_BYTES];
    uint64_t value[2] = {0};
    union fpu fpu;

    /* After calling a function in the guest, gdb writes every register back. */
    if (!memcmp(bytes, present, pmu_gdb_get_register(cpu, arch, number, present)))
        return true;
    copy_ordered(arch, value, bytes, reg.bytes);
    switch (reg.source) {
    case CPU:
        pmu_cpu_set(cpu, reg.at, *value);
        return true;
    case PSTATE:
        if (pmu_bits(*value ^ pmu_cpu_get(cpu, reg.at), 0, 28))
            return false;
        pmu_cpu_set(cpu, PMU_REG_FLAGS, *value);
        return true;
    case SPARC_STATE:
        pmu_cpu_set(cpu, PMU_REG_FLAGS, pmu_bits(*value, 32, 8));
        pmu_cpu_set(cpu, PMU_SPARC_ASI, pmu_bits(*value, 24, 8));
        return true;
    case FPU:
    case FPU_HALF:
    case FPU_PAIR:
        move_fpu(cpu, arch, &fpu, false);
        memcpy(fpu.bytes + reg.at, value, size_in_fpu(&reg));
        move_fpu(cpu, arch, &fpu, true);
        return true;
    default:
        return reg.source == ORIG_RAX;
    }
}

void pmu_gdb_show_windows(struct pmu_cpu *cpu, uint64_t va, uint8_t *bytes, size_t size)
{
    for (unsigned depth = 0; depth <= pmu_cpu_get(cpu, PMU_SPARC_CANRESTORE); depth++) {
        uint64_t words[PMU_SPARC_WINDOW_WORDS];
        uint64_t home = pmu_sparc64_window(cpu, depth, words) + PMU_SPARC_STACK_BIAS;

        for (size_t i = 0; i < PMU_COUNT(words); i++)
            words[i] = htobe64(words[i]);
        for (size_t i = 0; i < sizeof words; i++)
            if (home + i - va < size)
                bytes[home + i - va] = ((uint8_t *)words)[i];
    }
}
