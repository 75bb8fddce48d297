"""
arm64's exceptions, system registers, translation and debug, against qemu-system-aarch64. Both run
guests/privilege/cases.c. Each group below says where the Arm ARM overrules QEMU, and why.
"""

import collections
import dataclasses
import unittest

from harness import FULL, ROOT, CommandTest
from words.part import bits

QEMU = "qemu-system-aarch64", "-M", "virt,gic-version=3", "-cpu", "cortex-a76", "-nographic", "-nic", "none"
SSBS, SS, PAN, UAO = 1 << 12, 1 << 21, 1 << 22, 1 << 23
SVC, REGISTER_TRAP, FETCH_ABORT, DATA_ABORT, SP_ALIGNMENT, WATCHPOINT = 0x15, 0x18, 0x20, 0x24, 0x26, 0x34
BR, DC_ZVA, DC_CIVAC, PRFM = 0xd61f0020, 0xd50b7421, 0xd50b7e21, 0xf98003e0
SIZES = {0xa9400820: 16, 0x39400020: 1, 0x79000020: 2, 0xb9400020: 4, 0x3d800020: 16, 0x0d008020: 4}


@dataclasses.dataclass
class Outcome:
    """The exception that ended a case. `elr` is from the case's start."""
    vector: int
    esr: int
    far: int
    elr: int
    spsr: int
    x0: int
    more: int

    def take(self, kind, iss, **fields):
        vars(self).update(esr=kind << 26 | 1 << 25 | iss, **fields)

    def __str__(self):
        return " ".join(f"{name}={value:x}" for name, value in vars(self).items())


def level(pstate):
    return bits(pstate, 2, 1)


def after_return(want, got, _word, pstate, sctlr):
    if pstate & 0xf not in (0, 4, 5):
        # An illegal return restores PAN, which QEMU keeps. It leaves UAO and SSBS unknown.
        want.spsr = want.spsr & ~(PAN | UAO | SSBS) | pstate & PAN | got.spsr & (UAO | SSBS)
        want.more = want.more & ~PAN | (pstate & PAN if sctlr & 1 << 23 else PAN)


def after_moving_sp(want, _got, _move, use, pstate, checks):
    """QEMU never checks SP's alignment."""
    if want.more and use != PRFM and checks & (8 if level(pstate) else 16):
        want.take(SP_ALIGNMENT, 0, elr=4)


def after_walk(want, got, word, pstate, tcr, va, entry):
    if word >> 8 in (0xd50878, 0xd50879) or word == DC_CIVAC:
        want.more = 0  # whether AT sets the access flag is left open, and QEMU's also marks pages dirty
    if word == DC_CIVAC:
        # QEMU's cache operations never fault. The case has asked AT for the fault of a read, and got
        # PAR_EL1, or nothing if a table lies outside RAM.
        if want.x0 & 1 or not want.x0:
            status = bits(want.x0, 1, 6) if want.x0 else 0x14 | got.esr & 3
            want.take(DATA_ABORT + level(pstate), 0x140 | status, far=va, elr=0)
        else:
            want.more = ~entry & 1 << 10
    writable_by_el0 = entry & 0xc0 == 0xc0 and bits(entry, 51, 1) and bits(tcr, 39, 2) == 3
    if word == BR and level(pstate) and writable_by_el0 and want.esr >> 26 == SVC != got.esr >> 26:
        # A page that hardware would make writable for EL0 counts as such, so EL1 cannot run it.
        want.take(FETCH_ABORT + 1, 0xc | got.esr & 3, far=got.far, elr=want.elr - 4, more=0)


def after_debug(want, got, word, pstate, _mdscr, locked, _context, _bcr, _step, wcr, offset):
    if locked:
        # QEMU ignores the OS lock. With it, nothing stops the case, and the return clears SS.
        want.take(SVC, 0xffff, far=0, elr=8, spsr=pstate & ~SS, x0=got.x0)
    elif want.esr >> 27 != WATCHPOINT >> 1:
        pass
    elif word == DC_ZVA:
        want.far = (want.far & -4096) - 8 + offset  # the address as given, which QEMU may raise to the watched one
    elif offset % 8:
        # QEMU watches other bytes than an unaligned access touches, so work out the first.
        watched = [at for at in range(offset - 8, offset - 8 + SIZES.get(word, 8))
                   if at >= 0 and (at < 1 << (wcr >> 24) if wcr >> 24 else at < 8 and bits(wcr, 5 + at, 1))]
        if watched:
            want.far = want.far & -4096 | watched[0]
        elif got.esr >> 27 != WATCHPOINT >> 1 and got.elr:
            vars(want).update(vars(got))


def system_code(word):
    return tuple(bits(word, *field) for field in ((19, 2), (16, 3), (12, 4), (8, 4), (5, 3)))


def is_another_part(word):
    """What only one of the two has."""
    code = system_code(word)
    return (code == (3, 3, 4, 2, 6) or code[:3] + code[4:] == (0, 3, 4, 1)  # the part has no MSR for SSBS
            or code[:3] == (3, 1, 15)  # or CBAR_EL1
            or code in ((3, 0, 12, 0, 1), (3, 0, 12, 0, 2))  # RVBAR and RMR are the firmware's
            or (code == (3, 3, 14, 0, 0) and not bits(word, 21, 1))  # as is setting CNTFRQ
            or code[:2] == (2, 3)  # QEMU lacks the debug channel, and its trap
            or code in [(2, 0, *rest) for rest in ((0, 0, 2), (0, 3, 2), (0, 6, 2), (1, 4, 4), (7, 8, 6),
                                                   (7, 9, 6), (7, 14, 6))])  # and these debug registers


def after_system(want, _got, word, _pstate, _allowed):
    if want.esr >> 26 == REGISTER_TRAP and system_code(word)[0] == 0:
        want.esr = want.esr & ~(0x3f << 14) | bits(word, 5, 3) << 17 | 3 << 14  # QEMU swaps op1 and op2


CORRECTIONS = {"R": after_return, "P": after_moving_sp, "W": after_walk, "D": after_debug, "S": after_system}


def parse(output):
    """The outcomes by group and inputs, and by place among the cases that have the same."""
    cases, seen = {}, collections.Counter()
    for line in output.splitlines()[:-1]:
        (group, *inputs), results = (part.split() for part in line.split(":"))
        case = group, *(int(value, 16) for value in inputs)
        seen[case] += 1
        if group != "S" or not is_another_part(case[1]):
            cases[case, seen[case]] = Outcome(*(int(value, 16) for value in results))
    return cases


class PrivilegeTest(CommandTest):
    def test_each_case_ends_as_on_qemu(self):
        program = self.compile("privilege/cases.c", ROOT / "tests/guests/privilege/start.S", f"-DFULL={int(FULL)}",
                               "-O1", "-march=armv8.2-a", "-mgeneral-regs-only", "-ffreestanding", "-nostdlib",
                               "-static", "-fno-pie", "-Wl,-Ttext-segment=0x40200000",
                               compiler="aarch64-linux-gnu-gcc")
        outputs = self.call(*QEMU, "-kernel", program).stdout, self.pmuemu("boot", "--cpu", "arm64", program).stdout
        for output in outputs:
            self.assertTrue(output.endswith("\n.\n"), output[-300:])
        wanted, found = map(parse, outputs)
        problems = []
        for key in sorted(wanted.keys() | found.keys()):
            (group, *inputs), want, got = key[0], wanted.get(key), found.get(key)
            if want and got and group in CORRECTIONS:
                CORRECTIONS[group](want, got, *inputs)
            if want != got:
                problems.append(f"{group} {' '.join(f'{value:x}' for value in inputs)}\n"
                                f"    is        {got or 'undefined'}\n    should be {want or 'undefined'}")
        if problems:
            self.fail(f"{len(problems)} of {len(wanted)} differ:\n" + "\n".join(problems[:30]))

        classes = {outcome.esr >> 26 for outcome in found.values()}
        statuses = {outcome.esr & 0x3c for outcome in found.values() if outcome.esr >> 27 == DATA_ABORT >> 1}
        self.assertEqual(classes, {0, 1, 7, 0xe, 0x15, 0x18, 0x20, 0x21, 0x22, 0x24, 0x25, 0x26,
                                   *range(0x30, 0x36), 0x3c})
        self.assertEqual(statuses, {0, 4, 8, 0xc, 0x10, 0x14, 0x20})


if __name__ == "__main__":
    unittest.main()
