/*
 * Has a BPF program call bpf_get_branch_snapshot() on entry to a system call, which is reached
 * through three jumps. Prints the user-mode branches, newest first, as offsets from `chain`.
 */
#include <linux/bpf.h>
#include <sys/mman.h>

#include "tests/guests/linux/guest.h"

enum { DEPTH = 16, BYTES = DEPTH * sizeof(struct perf_branch_entry) };

/* 124 is getsid. */
__asm__(".text\n"
        "chain: jmp 1f\n"
        "    .org chain + 16\n"
        "1:  jmp 2f\n"
        "    .org chain + 32\n"
        "2:  jmp 3f\n"
        "    .org chain + 48\n"
        "3:  mov $124, %eax\n"
        "    syscall\n"
        "    ret");
void chain(void);

static int bpf(int command, union bpf_attr *request, const char *what)
{
    return checked(syscall(SYS_bpf, command, request, sizeof *request), what);
}

static int load_program(int map)
{
    const struct bpf_insn program[] = {
        /* The tracepoint's second argument is the number of the system call. */
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 8, 0},
        {BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 5, SYS_getsid},
        {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, map},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, BYTES},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_branch_snapshot},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    static union bpf_attr request;

    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)program;
    request.insn_cnt = sizeof program / sizeof *program;
    request.license = (uintptr_t) "GPL";
    return bpf(BPF_PROG_LOAD, &request, "load the program");
}

int main(void)
{
    static union bpf_attr array = {.map_type = BPF_MAP_TYPE_ARRAY,
                                   .key_size = sizeof(uint32_t),
                                   .value_size = BYTES,
                                   .max_entries = 1,
                                   .map_flags = BPF_F_MMAPABLE};
    static union bpf_attr attachment;
    int map = bpf(BPF_MAP_CREATE, &array, "create the map");
    const struct perf_branch_entry *entries = mmap(NULL, BYTES, PROT_READ, MAP_SHARED, map, 0);

    checked((long)entries, "mmap");
    attachment.raw_tracepoint.name = (uintptr_t) "sys_enter";
    attachment.raw_tracepoint.prog_fd = load_program(map);
    bpf(BPF_RAW_TRACEPOINT_OPEN, &attachment, "attach");
    open_event((struct perf_event_attr){
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = 1000000000,
        .sample_type = PERF_SAMPLE_BRANCH_STACK,
        .branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY,
    });
    chain();
    for (int i = 0; i < DEPTH; i++)
        printf("%ld %ld\n", (long)(entries[i].from - (uintptr_t)chain),
               (long)(entries[i].to - (uintptr_t)chain));
    return 0;
}
