"""What the PMU adds to a run: counters, sampling, the LBR, a threshold, and the checker."""

from harness import PMUEMU

DRIVER = """cpu broadwell
handler nmi
    push %rax; push %rcx; push %rdx
    mov $0xc1, %ecx; mov $-PERIOD, %eax; xor %edx, %edx; wrmsr
    mov $0x390, %ecx; mov $1, %eax; wrmsr
    mov $0xfee00340, %eax; movl $0x400, (%rax)
    pop %rdx; pop %rcx; pop %rax
    iretq
end
write apic LVTPC 0x400
wrmsr PMC0 -PERIOD
SETUP
mode user
asm
    mov $ROUNDS, %ecx
    mov $0x3000000, %esi
1:  add (%rsi), %rax
    add %rax, %rbx
    mov %rbx, 8(%rsi)
    dec %ecx
    jnz 1b
end
"""
SAMPLING = "wrmsr PERFEVTSEL0 event=0x3c usr int en"
CASES = [
    ("a counter", "wrmsr PERFEVTSEL1 event=0x3c usr en", 100_000),
    ("the LBR", "wrmsr DEBUGCTL lbr", 100_000),
    ("a sample each 100000 cycles", SAMPLING, 100_000),
    ("a sample each 2000 cycles", SAMPLING, 2000),
    ("a threshold", "wrmsr PERFEVTSEL1 event=0xc0 cmask=2 usr en", 100_000),
]


def scenario(bench, name, setup, period):
    rounds = 2_000_000 if bench.quick else 20_000_000
    text = DRIVER.replace("PERIOD", str(period)).replace("ROUNDS", str(rounds))
    (bench.folder / name).write_text(text.replace("SETUP", setup))
    return [PMUEMU, "run", name]


def run(bench):
    idle = scenario(bench, "idle.pmu", "", 1)
    for case, setup, period in CASES:
        bench.compare(case, scenario(bench, "case.pmu", setup, period), idle, "nothing on")
    busy = scenario(bench, "case.pmu", SAMPLING, 2000)
    bench.compare("a sample each 2000 cycles, `--check`", [*busy, "--check"], busy, "no `--check`")
    bench.table("The PMU on a loop")
