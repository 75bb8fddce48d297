/* The x86 operations: instructions that are carried out in C. Each takes effect, then retires. */
#include "cpu/x86/internal.h"

void pmu_x86_skip(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);

    env->rip = (env->rip + code->bytes) & PMU_MASK(code->key.flags & X86_MODE_CODE64 ? 64 : 32);
}

/* Raises #GP unless `allowed`. */
static void require(struct pmu_cpu *cpu, bool allowed)
{
    if (!allowed)
        pmu_x86_fault(cpu, X86_PROTECTION, 0);
}

static void set_edx_eax(struct x86_env *env, uint64_t value)
{
    env->rax = (uint32_t)value;
    env->rdx = value >> 32;
}

static uint64_t filter_by_board(struct pmu_cpu *cpu, uint64_t value)
{
    if (cpu->board.counter_read)
        cpu->board.counter_read(cpu->board.context, &value);
    return value;
}

static void cpuid(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    enum { OSXSAVE = 1 << 27 };
    static const uint8_t results[] = {PMU_X86_RAX, PMU_X86_RBX, PMU_X86_RCX, PMU_X86_RDX};
    struct x86_env *env = x86_env(cpu);
    uint32_t leaf = env->rax, values[4];

    (void)code;
    require(cpu, !x86_cpl(cpu) || !pmu_core_cpuid_faults(cpu->core));
    pmu_core_cpuid(cpu->core, leaf, env->rcx, values);
    if (leaf == 1)
        values[2] = (values[2] & ~OSXSAVE) | (env->cr[4] & X86_CR4_OSXSAVE ? OSXSAVE : 0);
    /* The size of an XSAVE area follows XCR0, and that of a compacted one IA32_XSS too. */
    if (leaf == 0xd && (uint32_t)env->rcx <= 1 && values[1])
        values[1] = pmu_x86_xsave_size(env->xcr0 | (env->rcx & 1 ? x86_extra(cpu)->xss : 0));
    for (size_t i = 0; i < PMU_COUNT(results); i += 2) {
        uint64_t pair = filter_by_board(cpu, (uint64_t)values[i + 1] << 32 | values[i]);

        env->regs[results[i]] = (uint32_t)pair;
        env->regs[results[i + 1]] = pair >> 32;
    }
}

static uint64_t get_edx_eax(const struct x86_env *env)
{
    return env->rdx << 32 | (uint32_t)env->rax;
}

static void read_xcr(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);
    uint32_t number = env->rcx;

    require(cpu, !number || (number == 1 && code->key.extensions & PMU_X86_XSAVEC));
    set_edx_eax(env, number ? env->xcr0 & pmu_x86_state_in_use(cpu) : env->xcr0);
}

static void write_xcr(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);

    (void)code;
    require(cpu, !(uint32_t)env->rcx && pmu_x86_write_xcr0(cpu, get_edx_eax(env)));
}

static void read_processor_id(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    x86_env(cpu)->regs[code->first->operands[0]] = x86_env(cpu)->tsc_aux;
}

static void write_base(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    const struct pmu_decoded *decoded = code->first;
    struct x86_env *env = x86_env(cpu);
    uint64_t base = env->regs[decoded->operands[0]] & PMU_MASK(decoded->size == 8 ? 64 : 32);

    if (!(env->cr[4] & X86_CR4_FSGSBASE))
        pmu_x86_fault(cpu, X86_UNDEFINED, 0);
    require(cpu, pmu_x86_is_canonical(env, base));
    env->segments[decoded->immediate].base = base;
}

static void return_near(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    const struct pmu_decoded *decoded = code->first;
    struct x86_env *env = x86_env(cpu);
    uint64_t va = pmu_cpu_address(cpu, &decoded->address);
    struct pmu_memory_op op = {.size = decoded->size,
                               .mmu_index = code->key.mmu_index,
                               .alignment_bits = decoded->alignment_bits};

    if (!pmu_x86_is_canonical(env, va))
        pmu_x86_fault(cpu, X86_STACK_FAULT, 0);

    uint64_t target = pmu_memory_load(cpu, va, &op);
    require(cpu, pmu_x86_is_canonical(env, target));
    pmu_x86_debug_access(cpu, va, op.size, false);
    pmu_x86_set_register(env, PMU_X86_RSP, decoded->address.bits / 8,
                         env->rsp + op.size + decoded->immediate);
    env->rip = target;
}

static void read_counter(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    enum x86_operation operation = code->first->operation;
    struct x86_env *env = x86_env(cpu);
    struct pmu_core *core = pmu_cpu_core(cpu);
    uint64_t value;

    if (operation == X86_OP_RDPMC) {
        require(cpu, pmu_core_rdpmc(core, env->rcx, env->cr[4] & X86_CR4_PCE, &value));
    } else {
        require(cpu, !x86_cpl(cpu) || !(env->cr[4] & X86_CR4_TSD));
        value = pmu_core_rdtsc(core, operation == X86_OP_RDTSCP);
    }
    set_edx_eax(env, filter_by_board(cpu, value));
    if (operation == X86_OP_RDTSCP)
        env->rcx = env->tsc_aux;
}

static void random_number(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    pmu_x86_set_register(cpu->env, code->first->operands[0], code->first->size,
                         filter_by_board(cpu, pmu_random(&cpu->state.random)));
    pmu_seam_x86_set_flags(cpu->env, X86_CF);
}

static void move_msr(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    struct x86_env *env = x86_env(cpu);
    uint32_t address = env->rcx;
    uint64_t value = get_edx_eax(env);

    if (code->first->operation == X86_OP_WRMSR) {
        require(cpu, pmu_x86_write_msr(cpu, address, value));
    } else {
        require(cpu, pmu_x86_read_msr(cpu, address, &value));
        set_edx_eax(env, value);
    }
}

static void move_cr(struct pmu_cpu *cpu, unsigned number, uint64_t *value, bool write)
{
    if (number == 8) {
        require(cpu, !write || *value < 16);
        pmu_cpu_core(cpu);
        if (cpu->board.msr)
            cpu->board.msr(cpu->board.context, pmu_core_index(cpu->core), PMU_MSR_CR8, value,
                           write);
    } else if (number == 1 || number > 4) {
        pmu_x86_fault(cpu, X86_UNDEFINED, 0);
    } else if (write) {
        require(cpu, pmu_x86_write_cr(cpu, number, *value));
    } else {
        *value = x86_env(cpu)->cr[number];
    }
}

static void move_special(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    const struct pmu_decoded *decoded = code->first;
    bool write = decoded->operation == X86_OP_WRITE_CR || decoded->operation == X86_OP_WRITE_DR;
    uint64_t mask = PMU_MASK(code->key.flags & X86_MODE_CODE64 ? 64 : 32);
    uint64_t *reg = &x86_env(cpu)->regs[decoded->operands[0]], value = write ? *reg & mask : 0;

    if (decoded->operation >= X86_OP_READ_DR)
        pmu_x86_move_dr(cpu, decoded->operands[1], &value, write);
    else
        move_cr(cpu, decoded->operands[1], &value, write);
    if (!write)
        *reg = value & mask;
}

static void halt(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    (void)code;
    cpu->state.halted = true;
}

static void invalidate(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    if (code->first->operation == X86_OP_INVLPG)
        pmu_cpu_flush(cpu, PMU_FLUSH_PAGE, pmu_cpu_address(cpu, &code->first->address));
    else
        pmu_cpu_flush(cpu, PMU_FLUSH_CACHES, 0);
}

void pmu_x86_check_port(struct pmu_cpu *cpu, uint16_t port, unsigned size)
{
    enum { TSS_BITMAP = 0x66 };
    struct x86_env *env = x86_env(cpu);
    const struct x86_segment *tss = &env->tr;
    struct pmu_memory_op op = {.size = 2, .mmu_index = X86_MMU_KERNEL};

    if (x86_cpl(cpu) <= pmu_bits(env->rflags, 12, 2) && !(env->rflags & X86_VM))
        return;
    require(cpu, tss->selector && tss->limit > TSS_BITMAP);
    uint64_t offset = pmu_memory_load(cpu, tss->base + TSS_BITMAP, &op) + port / 8;
    require(cpu, offset < tss->limit);
    require(cpu, !pmu_bits(pmu_memory_load(cpu, tss->base + offset, &op), port % 8, size));
}

uint32_t pmu_x86_port(struct pmu_cpu *cpu, uint16_t port, unsigned size, const uint64_t *written)
{
    const struct pmu_board *board = &cpu->board;

    pmu_cpu_core(cpu);
    if (written && board->port_write)
        board->port_write(board->context, pmu_core_index(cpu->core), port, size,
                          *written & PMU_MASK(8 * size));
    return !written && board->port_read
               ? board->port_read(board->context, pmu_core_index(cpu->core), port, size)
               : UINT32_MAX;
}

static void use_port(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    const struct pmu_decoded *decoded = code->first;
    struct x86_env *env = x86_env(cpu);
    uint16_t port = decoded->immediate & X86_PORT_IN_DX ? env->rdx : decoded->immediate;

    pmu_x86_check_port(cpu, port, decoded->size);
    if (decoded->operation == X86_OP_OUT)
        pmu_x86_port(cpu, port, decoded->size, &env->rax);
    else
        pmu_x86_set_register(env, PMU_X86_RAX, decoded->size,
                             pmu_x86_port(cpu, port, decoded->size, NULL));
}

static void client_request(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    /* ROL RDI by 3, 13, 61 and 51. */
    static const uint8_t preamble[PMU_PREAMBLE_BYTES] = {
        0x48, 0xc1, 0xc7, 3, 0x48, 0xc1, 0xc7, 13, 0x48, 0xc1, 0xc7, 61, 0x48, 0xc1, 0xc7, 51};

    pmu_cpu_client_request(cpu, code, preamble, x86_env(cpu)->rax);
}

static bool condition_holds(uint32_t flags, unsigned condition)
{
    static const uint16_t tested[] = {X86_OF, X86_CF, X86_ZF, X86_CF | X86_ZF,
                                      X86_SF, X86_PF, 0,      X86_ZF};
    bool less = condition >= 12 && !(flags & X86_SF) != !(flags & X86_OF);

    return (less || flags & tested[condition / 2]) != (condition & 1);
}

bool pmu_x86_took_branch(struct pmu_cpu *cpu, const struct pmu_code *code)
{
    const struct pmu_decoded *decoded = code->first;

    if (decoded->operation == X86_OP_BRANCH_TO_NEXT)
        return condition_holds(pmu_seam_x86_flags(cpu->env), decoded->immediate);
    if (decoded->insn.branch == PMU_BRANCH_CONDITIONAL)
        return cpu->ops->key(cpu).pc != code->key.pc + code->bytes;
    return decoded->insn.branch;
}

static void (*const handlers[X86_OPERATIONS])(struct pmu_cpu *, const struct pmu_code *) = {
    [X86_OP_CPUID] = cpuid,
    [X86_OP_XGETBV] = read_xcr,
    [X86_OP_RDPID] = read_processor_id,
    [X86_OP_RDTSC] = read_counter,
    [X86_OP_RDTSCP] = read_counter,
    [X86_OP_RDPMC] = read_counter,
    [X86_OP_RANDOM] = random_number,
    [X86_OP_WRITE_BASE] = write_base,
    [X86_OP_RETURN] = return_near,
    [X86_OP_SYSCALL] = pmu_x86_syscall,
    [X86_OP_SYSENTER] = pmu_x86_sysenter,
    [X86_OP_INT] = pmu_x86_software_interrupt,
    [X86_OP_INTO] = pmu_x86_software_interrupt,
    [X86_OP_INT1] = pmu_x86_software_interrupt,
    [X86_OP_IN] = use_port,
    [X86_OP_OUT] = use_port,
    [X86_OP_CLIENT_REQUEST] = client_request,
    [X86_OP_HLT] = halt,
    [X86_OP_RDMSR] = move_msr,
    [X86_OP_WRMSR] = move_msr,
    [X86_OP_XSETBV] = write_xcr,
    [X86_OP_SYSRET] = pmu_x86_sysret,
    [X86_OP_SYSEXIT] = pmu_x86_sysexit,
    [X86_OP_INVLPG] = invalidate,
    [X86_OP_WBINVD] = invalidate,
    [X86_OP_READ_CR] = move_special,
    [X86_OP_WRITE_CR] = move_special,
    [X86_OP_READ_DR] = move_special,
    [X86_OP_WRITE_DR] = move_special,
};

void pmu_x86_emulate(struct pmu_cpu *cpu, const struct pmu_code *code, uint64_t steps)
{
    const struct pmu_decoded *decoded = code->first;
    enum x86_operation operation = decoded->operation;

    if (operation == X86_OP_INVALID || operation == X86_OP_UNSUPPORTED) {
        pmu_x86_post(cpu, X86_UNDEFINED,
                     operation == X86_OP_INVALID ? PMU_FAULT_ILLEGAL : PMU_FAULT_UNSUPPORTED);
        return;
    }
    if (operation == X86_OP_FORBIDDEN || operation == X86_OP_NO_FPU)
        pmu_x86_fault(cpu, operation == X86_OP_NO_FPU ? X86_NO_FPU : X86_PROTECTION, 0);
    if (operation == X86_OP_OLD_HOST) {
        pmu_cpu_leave(cpu, PMU_EXIT_OLD_HOST);
        return;
    }
    if (operation >= X86_OP_MOVS && operation <= X86_OP_OUTS) {
        pmu_x86_string(cpu, code, steps);
        return;
    }
    require(cpu, operation < X86_OP_HLT || !x86_cpl(cpu));

    uint64_t address = decoded->insn.access_count ? pmu_cpu_address(cpu, &decoded->address) : 0;
    if (handlers[operation])
        handlers[operation](cpu, code);
    if (decoded->insn.branch != PMU_BRANCH_FAR && operation != X86_OP_RETURN &&
        handlers[operation] != pmu_x86_software_interrupt)
        pmu_x86_skip(cpu, code);
    if (operation == X86_OP_BRANCH_TO_NEXT && pmu_x86_took_branch(cpu, code))
        pmu_cpu_retire_taken(cpu, code);
    else
        pmu_cpu_retire(cpu, code, address);
}
