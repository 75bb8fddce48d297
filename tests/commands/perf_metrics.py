"""perf 6.12's metrics for each x86 part, which it lists when PERF_CPUID names that part."""

import dataclasses
import json
import os
import pathlib
import re
import subprocess

PERF = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache") / "pmuemu/perf-6.12/perf"


@dataclasses.dataclass
class Part:
    name: str
    cpuid: str
    modelled: tuple  # the groups in which no metric may rest on an unmodelled event


TOPDOWN = ("TopdownL1", "TopdownL2")
# AMD's are all the groups that there are. perf makes a group of each metric that has none.
RECOMMENDED = ("branch_prediction", "decoder", "l2_cache", "l3_cache", "tlb")
FROM_ZEN4 = (*RECOMMENDED, "PipelineL1", "PipelineL2", "l1_dcache", "memory_controller", "ic_fetch_miss_ratio",
             "op_cache_fetch_miss_ratio", "macro_ops_retired", "sse_avx_stalls")
# The model's memory has no rows to open and close.
UNMODELLED = {"umc_activate_cmd_rate", "umc_precharge_cmd_rate"}
PARTS = (
    Part("zen3", "AuthenticAMD-25-1-1", (*RECOMMENDED, "data_fabric")),
    Part("zen4", "AuthenticAMD-25-11-1", (*FROM_ZEN4, "data_fabric")),
    Part("zen5", "AuthenticAMD-26-2-1", FROM_ZEN4),
    Part("broadwell", "GenuineIntel-6-3D-4", TOPDOWN),
    # perf merges the lists of a hybrid part. Only P-cores have TmaL2, and model 0xbe has only E-cores.
    Part("alderlake", "GenuineIntel-6-97-2", ("TopdownL1", "TmaL2")),
    Part("alderlake-e", "GenuineIntel-6-BE-0", TOPDOWN),
)

# What stays as it is in a formula, and the constants of a machine with one thread in each core.
WORDS = {"if": "if", "else": "else", "min": "min", "max": "max", "d_ratio": "d_ratio", "#smt_on": "0", "#core_wide": "1"}


class Metrics:
    def __init__(self, part):
        listed = subprocess.check_output([PERF, "list", "-j", "metric"], env={"PERF_CPUID": part.cpuid})
        rows = [row for row in json.loads(listed) if "cpu_atom@" not in row["MetricExpr"]]
        self.rows = {row["MetricName"]: row for row in rows}
        self.groups = {}
        for row in rows:
            if row["MetricName"] not in UNMODELLED:
                self.groups.setdefault(row.get("MetricGroup"), set()).add(row["MetricName"])

    def expression(self, name):
        """The formula in Python, with count('EVENT') for each event."""

        def operand(match):
            word = match[0].replace("\\", "").replace("@", "/").lower()
            return f"({self.expression(word)})" if word in self.rows else WORDS.get(word) or f"count({word!r})"

        return re.sub(r"\w+@.*?@\w*|(?<![\w.])[#A-Za-z][\w.:]*", operand, self.rows[name]["MetricExpr"])

    def events(self, *names):
        return sorted({event for name in names for event in re.findall(r"count\('(.*?)'\)", self.expression(name))})

    def value(self, name, count):
        """As perf shows it."""
        scale = float(re.match(r"[\d.]+(e-?\d+)?", self.rows[name].get("ScaleUnit", "1"))[0])
        return scale * eval(self.expression(name), {"count": count, "d_ratio": lambda a, b: a / b})
