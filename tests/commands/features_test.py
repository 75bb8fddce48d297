"""What CPUID or a capability register offers, works.

Each feature bit has a probe: a few statements of a scenario, with ";" between them. "[...]" is a
block of assembly. A part that sets a bit with no probe fails. The sweeps test the instructions'
results, and other tests each feature of the PMU in depth.
"""

import re
import unittest

from harness import CommandTest

DATA = "0x100000"
LOOP = "[mov $2000, %ecx; 1: loop 1b]"
CHASE = "[mov $0x1000000, %ebx; mov $2000, %ecx; 1: add (%rbx), %rbx; add $4160, %rbx; loop 1b]"
HITS = f"[mov $2000, %ecx; 1: mov {DATA}, %eax; loop 1b]"
# A claim about speculation, or about how a thing is done, that holds as no wrong path is ever run.
HOLDS = None


def cr4(bit):
    return f"[mov %cr4, %rax; bts ${bit}, %rax; mov %rax, %cr4]"


def keeps(register, value):
    return f"wrmsr {register} {value}; expect msr {register} == {value}"


def rises(register):
    return f"let before = msr {register}; {LOOP}; idle 1M; expect msr {register} > before"


def slows(write):
    return f"{write}; count cycles; let start = tsc; {LOOP}; expect tsc - start == 2 * event cycles within 1%"


def guards(bit, access):
    return f"write mem8 {DATA} 0xc3; map 0x3c000000 0x3c000000 1M read write execute; " \
           f"map 0x3a000000 0x3a000000 32M page=2M read write; {cr4(bit)}; expect fault page [{access}]"


def saves(save, restore, header):
    return f"write reg rax 3; write reg rdx 0; [movd %eax, %xmm1; {save} {DATA}; pxor %xmm1, %xmm1; " \
           f"{restore} {DATA}; movd %xmm1, %ebx]; expect reg rbx == 3; expect mem {DATA}+520 >> 63 == {header}"


def instructions(text):
    return {int(bit): f"[{code}]" for bit, code in re.findall(r"^ *(\d+) (.*)", text, re.MULTILINE)}


BARRIER = "wrmsr 0x49 1"
BTS = f"write mem {DATA} 0x200000, 0x200000, 0x300000, 0x400000; wrmsr DS_AREA {DATA}"
PEBS = (f"write mem {DATA}+32 0x200000, 0x200000, 0x300000, 0x400000; wrmsr DS_AREA {DATA}; wrmsr PMC1 -100; "
        f"wrmsr PEBS_ENABLE 2; wrmsr PERFEVTSEL1 event=0xc4 os en; wrmsr GLOBAL_CTRL 2; {LOOP}")
ADAPTIVE_PEBS = "wrmsr 0x3f2 2; " + PEBS.replace("os en", "os en adaptive")
ARCH_LBR = "wrmsr LBR_CTL lbr_en os cond near_rel_call near_ret"
IBS_OP = "wrmsr IBS_OP_CTL max_cnt=16 en"
IBS_FETCH = f"wrmsr IBS_FETCH_CTL max_cnt=1 en; {LOOP}"
AMD_LBR = "wrmsr DBG_EXTN_CFG 0x40; wrmsr DEBUGCTL"

LEAF_1_EDX = instructions(f"""
    0 fld1; fsqrt
    4 rdtsc
    5 mov $0x10, %ecx; rdmsr
    8 cmpxchg8b {DATA}
    15 cmovz %eax, %ebx
    19 clflush {DATA}
    23 paddb %mm0, %mm1
    24 fxsave {DATA}; fxrstor {DATA}
    25 addps %xmm0, %xmm1
    26 addpd %xmm0, %xmm1""") | {
    2: f"{cr4(3)}; expect fault illegal [mov %dr4, %rax]",
    3: f"{cr4(4)}; expect walk {DATA} size == 2M",
    6: "[mov %cr4, %rax]; expect reg rax >> 5 & 1 == 1",
    7: cr4(6),
    9: "wrmsr 0x1b msr 0x1b; write apic TPR 0x20; [mov %cr8, %rax]; expect reg rax == 2",
    11: "; ".join(keeps(address, 0x10) for address in (0x174, 0x175, 0x176)),
    12: "expect msr 0xfe == 0x508; " + "; ".join(keeps(address, 6) for address in (0x20e, 0x250, 0x26f)),
    13: cr4(7),
    14: "expect msr 0x179 == 0; expect msr 0x17a == 0",
    16: keeps(0x277, 0x0606060606060606),
    17: "tables x86-32 pse root=0x1000; write entry 0x1000 0x2083; expect walk 0x123 pa == 4G + 0x123",
    21: f"{PEBS}; expect mem {DATA}+40 > 0x200000",
    27: HOLDS,
}

# By the place that reads each word of features.
PROBES = {
    "cpuid 1 ecx": instructions(f"""
        0 haddps %xmm0, %xmm1
        1 pclmulqdq $0, %xmm0, %xmm1
        9 pshufb %xmm0, %xmm1
        12 vfmadd132ps %ymm0, %ymm1, %ymm2
        13 cmpxchg16b {DATA}
        19 ptest %xmm0, %xmm1
        20 crc32 %eax, %ebx
        22 movbe {DATA}, %eax
        23 popcnt %eax, %ebx
        25 aesenc %xmm0, %xmm1
        28 vaddps %ymm0, %ymm1, %ymm2
        29 vcvtph2ps %xmm0, %ymm1
        30 rdrand %eax""") | {
        2: f"{BTS}; wrmsr DEBUGCTL tr bts; [jmp 1f; nop; 1: nop]; expect mem {DATA}+8 == 0x200000 + 24",
        4: f"{BTS}; wrmsr DEBUGCTL tr bts bts_off_os; {LOOP}; expect mem {DATA}+8 == 0x200000",
        7: f"wrmsr 0x199 0; count cycles; let start = tsc; {LOOP}; expect tsc - start > 2 * event cycles",
        15: "expect msr 0x345 != 0",
        21: "wrmsr 0x1b msr 0x1b | 0x400; wrmsr 0x808 0x20; expect apic TPR == 0x20",
        24: "write apic LVTT 0x40030; wrmsr 0x6e0 tsc + 5000; [hlt; nop]; expect interrupts == 1",
        26: saves("xsave", "xrstor", 0),
    },
    "cpuid 1 edx": LEAF_1_EDX,
    "cpuid 6 eax": {2: "write apic LVTT 0x30; write apic TMICT 1M; [hlt; nop]; expect interrupts == 1"},
    "cpuid 6 ecx": {0: f"{rises(0xe7)}; {rises(0xe8)}"},
    "cpuid 7 0 ebx": instructions(f"""
        3 andn %eax, %ebx, %ecx
        5 vpaddb %ymm0, %ymm1, %ymm2
        8 pdep %eax, %ebx, %ecx
        9 mov ${DATA}, %edi; mov $99, %ecx; rep movsb
        18 rdseed %eax
        19 adcx %eax, %ebx
        23 clflushopt {DATA}
        24 clwb {DATA}
        29 sha1msg1 %xmm0, %xmm1""") | {
        0: f"{cr4(16)}; [mov $5, %eax; wrfsbase %rax]; expect msr 0xc0000100 == 5",
        1: "wrmsr 0x3b 1G; expect tsc >= 1G",
        7: guards(20, f"mov ${DATA}, %eax; call *%rax"),
        20: guards(21, f"stac; mov {DATA}, %eax; clac; mov {DATA}+8, %eax") +
            f"; expect exception address == {DATA} + 8",
    },
    "cpuid 7 0 ecx": instructions("""
        9 vaesenc %ymm0, %ymm1, %ymm2
        10 vpclmulqdq $0, %ymm0, %ymm1, %ymm2""") | {
        22: "wrmsr 0xc0000103 7; [rdpid %rax]; expect reg rax == 7"},
    "cpuid 7 0 edx": {
        19: f"{ARCH_LBR}; {LOOP}; expect lbr count == 32",
        26: f"{keeps(0x48, 1)}; {BARRIER}",
        27: keeps(0x48, 2),
        29: "expect msr 0x10a != 0",
    },
    "cpuid 0xd 1 eax": {
        0: saves("xsaveopt", "xrstor", 0),
        1: saves("xsavec", "xrstor", 1),
        2: "[mov $1, %ecx; movd %ecx, %xmm0; xgetbv]; expect reg rax & 2 == 2",
        3: saves("xsaves", "xrstors", 1),
    },
    "cpuid 0xd 1 ecx": {15: keeps(0xda0, 0x8000)},
    "cpuid 0x1c eax": {depth // 8 - 1: f"wrmsr LBR_DEPTH {depth}; {ARCH_LBR}; {LOOP}; expect lbr count == {depth}"
                       for depth in (8, 16, 32)} | {30: HOLDS, 31: HOLDS},
    "cpuid 0x1c ebx": {
        0: f"wrmsr LBR_CTL lbr_en usr cond; {LOOP}; expect lbr count == 0",
        1: f"wrmsr LBR_CTL lbr_en os near_ret; {LOOP}; expect lbr count == 0",
        2: "wrmsr LBR_CTL lbr_en os call_stack near_rel_call near_ret; "
           "[call 1f; call 2f; 1: ret; 2: pop %rax]; expect lbr count == 1",
    },
    "cpuid 0x1c ecx": {
        0: f"{ARCH_LBR}; [call 1f; nop; 1: lea 2f, %rax; mov %rax, (%rsp); ret; 2: nop]; "
           "expect msr 0x1200 >> 63 == 1",
        1: f"{ARCH_LBR}; {LOOP}; expect msr 0x1200 >> 60 & 1 == 1",
        2: f"{ARCH_LBR}; [call 1f; nop; 1: nop]; expect msr 0x1200 >> 56 & 15 == 4",
    },
    "cpuid 0x80000001 ecx": instructions(f"""
        0 lahf
        5 lzcnt %eax, %ebx
        6 extrq %xmm0, %xmm1
        8 prefetchw {DATA}""") | {
        1: HOLDS,
        3: "write apic EILVT0 0x400; expect apic EILVT0 == 0x400; expect apic 0x400 >> 16 > 0",
        10: f"{IBS_OP}; {LOOP}; expect msr IBS_OP_CTL.val == 1",
        22: "expect cpuid 0x8000001d 0 eax & 0xff == 0x21",
        23: f"wrmsr 0xc001020a event=0xc0 os en; {rises(0xc001020b)}",
        24: keeps(0xc0010247, 1 << 40),
        28: f"wrmsr 0xc001023a 0x0303c0000040ff04; {CHASE}; expect msr 0xc001023b > 0",
    },
    "cpuid 0x80000001 edx": LEAF_1_EDX | {
        11: "handler syscall; mov $5, %ebx; sysretq; end; mode user; [syscall]; expect reg rbx == 5",
        20: f"map {DATA} {DATA} read write; expect fault page [mov ${DATA}, %eax; jmp *%rax]",
        22: "[pminub %mm0, %mm1]",
        26: "[movabs 0x100000000, %eax]; expect walk 4G size == 1G",
        27: "wrmsr 0xc0000103 7; [rdtscp]; expect reg rcx == 7",
        29: "expect msr 0xc0000080 >> 10 & 1 == 1",
    },
    "cpuid 0x80000007 edx": {
        7: slows("wrmsr 0xc0010062 2"),
        8: slows("clock 50%"),
        10: f"{rises(0xc00000e7)}; {rises(0xc00000e8)}",
        14: rises(0xc001029b),
    },
    "cpuid 0x80000008 ebx": {
        1: f"write msr HWCR.irperf_en 1; {rises(0xc00000e9)}",
        2: f"[here: fld1; fxsave64 {DATA}]; expect mem {DATA}+8 == here",
        12: BARRIER,
        14: keeps(0x48, 1),
        15: keeps(0x48, 2),
        24: keeps(0x48, 4),
        31: "wrmsr DBG_EXTN_CFG brs_en ones=3; wrmsr PERF_CTR0 -10; wrmsr PERF_CTL0 event=0xc4 os int en; "
            f"{LOOP}; expect msr DBG_EXTN_CFG.valid == 1",
    },
    "cpuid 0x8000001b eax": {
        0: HOLDS,
        1: f"{IBS_FETCH}; expect msr IBS_FETCH_CTL.val == 1",
        2: f"{IBS_OP}; {LOOP}; expect msr IBS_OP_RIP >> 16 == 0x3c00",
        3: f"{IBS_OP} cnt_ctl cur_cnt=100; [nop; nop]; expect msr IBS_OP_CTL.cur_cnt == 102",
        4: f"{IBS_OP} cnt_ctl; [nop; nop]; expect msr IBS_OP_CTL.cur_cnt == 2",
        5: f"{IBS_OP} cnt_ctl; {LOOP}; expect msr IBS_BR_TARGET == msr IBS_OP_RIP",
        6: f"wrmsr IBS_OP_CTL max_cnt=0x10001 en; {LOOP}; expect msr IBS_OP_CTL.val == 0",
        7: f"{IBS_OP}; {LOOP}; expect msr IBS_OP_DATA >> 38 & 1 == 0",
        8: f"{IBS_OP} cnt_ctl; [mov $2000, %ecx; 1: cmp %eax, %eax; je 2f; 2: sub $1, %ecx; jnz 1b]; "
           "expect msr IBS_OP_DATA.fused == 1",
        9: f"{IBS_FETCH}; expect msr 0xc001103c < 0x10000",
        11: f"{IBS_OP} l3_miss_only; {LOOP}; expect msr IBS_OP_CTL.val == 0; "
            f"{CHASE}; expect msr IBS_OP_CTL.val == 1",
        12: f"[mov {DATA}, %eax]; {IBS_OP} ldlat_en; {HITS}; expect msr IBS_OP_CTL.val == 0; "
            f"{CHASE}; expect msr IBS_OP_DATA3.miss_lat > 128",
        19: f"{IBS_OP} l3_miss_only; {CHASE}; expect msr IBS_OP_DATA3 >> 4 & 3 == 1",
    },
    "cpuid 0x80000021 eax": {
        2: HOLDS,
        6: "wrmsr 0xc0000100 5; [xor %eax, %eax; mov %eax, %fs]; expect msr 0xc0000100 == 0",
        13: keeps(0xc0000108, 0x2f),
        14: "expect (cpuid 0x80000006 ebx >> 16 & 0xfff) * 32 == 4096",
        17: "write msr HWCR.cpuid_faults 1; mode user; expect fault protection [cpuid]",
        29: HOLDS,
    },
    "cpuid 0x80000021 ecx": {1: HOLDS, 2: HOLDS},
    "cpuid 0x80000022 eax": {
        0: f"wrmsr 0xc0000301 0; wrmsr PERF_CTL0 event=0xc0 os en; {LOOP}; expect msr PERF_CTR0 == 0",
        1: f"{AMD_LBR} 0; {LOOP}; expect lbr count == 16",
        2: f"skid 0; {AMD_LBR} 0x1800; wrmsr PERF_CTR0 -5; wrmsr PERF_CTL0 event=0xc0 os int en; {LOOP}; "
           "expect lbr count < 5; expect msr PERF_CTR0 == 0",
    },
    # Words in which no part sets a bit.
    "cpuid 6 edx": {}, "cpuid 7 1 eax": {}, "cpuid 0xd 1 edx": {}, "cpuid 0x14 0 ebx": {},
    "cpuid 0x80000007 ebx": {}, "cpuid 0x8000000a edx": {}, "cpuid 0x8000001f eax": {},
}

# Intel's capability registers, less the fields that hold numbers.
PLATFORM_INFO, PERF_CAPABILITIES = "msr 0xce & 0xffff00ff", "msr 0x345 & ~0xf3f"
BROADWELL = {
    PLATFORM_INFO: {31: "wrmsr 0x140 1; mode user; expect fault protection [cpuid]"},
    PERF_CAPABILITIES: {
        6: f"{PEBS}; expect mem 0x200008 >> 16 == 0x3c00",
        7: f"write reg rbx 77; {PEBS}; expect mem 0x200018 == 77",
        12: keeps("DEBUGCTL", 0x4000),
        13: keeps(0x4c1, 1 << 40),
    },
}
ALDER_LAKE = BROADWELL | {
    PERF_CAPABILITIES: BROADWELL[PERF_CAPABILITIES] | {
        7: f"write reg rbx 77; {ADAPTIVE_PEBS}; expect mem 0x200048 == 77",
        14: f"{ADAPTIVE_PEBS}; expect mem16 0x200006 == 32 + 144",
        15: f"wrmsr FIXED_CTR_CTRL os3; wrmsr GLOBAL_CTRL fixed_enable=8 metrics; {LOOP}; expect msr 0x329 != 0",
    },
    "msr 0x10a": dict.fromkeys((0, 3, 5, 6, 8, 13, 14, 15, 20, 24, 26, 27, 62), HOLDS),
}
PARTS = {"broadwell": BROADWELL, "alderlake": ALDER_LAKE, "alderlake-e": ALDER_LAKE,
         "zen3": {}, "zen4": {}, "zen5": {}}


def scenario(probe):
    return re.sub(r"\[(.*?)\]", r"asm\n\1\nend", probe).replace("; ", "\n") + "\n"


class Features(CommandTest):
    def read(self, part, places):
        text = "".join(f'print "", {place}\n' for place in places)
        return [int(word, 0) for word in self.pmuemu("run", "--cpu", part, "-", input=text).stdout.split()[:len(places)]]

    def test_every_bit_that_is_set_works(self):
        for part, capabilities in PARTS.items():
            (self.folder / part).mkdir()
            probes = PROBES | capabilities
            for (place, known), word in zip(probes.items(), self.read(part, list(probes))):
                for bit in (bit for bit in range(64) if word >> bit & 1):
                    with self.subTest(part=part, place=place):
                        self.assertIn(bit, list(known), "this bit has no probe")
                    if known.get(bit):
                        name = re.sub(r"\W+", "-", f"{place} bit {bit}")
                        (self.folder / part / f"{name}.pmu").write_text(scenario(known[bit]))
            with self.subTest(part=part):
                self.pmuemu("run", "--cpu", part, part)


if __name__ == "__main__":
    unittest.main()
