"""An imported trace takes bounded memory, however widely its addresses are scattered."""

import random
import struct
import unittest

from harness import PMUEMU, CommandTest

FORMATS = {
    "dinero": lambda code, data: f"2 {code:x}\n0 {data:x}\n".encode(),
    "lackey": lambda code, data: f"I  {code:x},4\n L {data:x},4\n".encode(),
    "champsim": lambda code, data: struct.pack("<Q8x2Q4Q", code, 0, 0, data, 0, 0, 0),
    "cloudsuite": lambda code, data: struct.pack("<Q16x4Q4Q8x", code, *[0] * 4, data, 0, 0, 0),
}
MISSES = "L1-dcache-load-misses"


def scattered(count):
    draw = random.Random(1).getrandbits
    return [draw(41) << 6 for _ in range(count)]


class Scattered(CommandTest):
    def replay(self, form, records, *options):
        """The peak of memory in KiB, and the count of one event."""
        (self.folder / "trace").write_bytes(b"".join(FORMATS[form](*each) for each in records))
        lines = self.call("time", "-f", "%M", PMUEMU, "replay", "--format", form, "--cpu",
                          "broadwell", "--no-prefetch", "-x,", *options, "trace").stderr.splitlines()
        return int(lines[-1]), int(lines[0].split(",")[0])

    def test_memory_does_not_grow_with_the_addresses(self):
        addresses = scattered(800_000)
        records = list(zip(addresses[::2], addresses[1::2]))
        for form in FORMATS:
            with self.subTest(form):
                less, _ = self.replay(form, records[:200_000], "-e", MISSES)
                more, misses = self.replay(form, records, "-e", MISSES)
                self.assertLess(more, less + 8192)
                self.assertEqual(misses, len(records))

    def test_a_late_line_is_still_found_again(self):
        """All 64 fall in one set of the L1 cache, and they fill eight sets of L2."""
        late = [(0x7000_0000_0000 + (n << 30) + (n % 8 << 12)) for n in range(64)]
        records = [(0x1000, address) for address in scattered(100_000) + late * 10]
        for event, expected in ((MISSES, 100_640), ("mem_load_uops_retired.l2_miss", 100_064)):
            self.assertEqual(self.replay("champsim", records, "-e", event)[1], expected)


if __name__ == "__main__":
    unittest.main()
