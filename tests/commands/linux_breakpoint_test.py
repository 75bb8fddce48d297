"""Hardware breakpoints are exact, though code that keeps off their pages runs at full speed."""

import unittest

from linux_harness import LinuxTest


class Breakpoints(LinuxTest):
    def test_every_form_of_access_hits_once(self):
        program = self.guest("breakpoints", "-static")
        self.assertEqual(self.linux("--", program).stdout, "50 80 10\n")


if __name__ == "__main__":
    unittest.main()
