"""Reads Callgrind's format, as Valgrind's manual gives it."""

import collections
import re

KINDS = {"ob": "ob", "cob": "ob", "fn": "fn", "cfn": "fn"}


class Profile:
    """Costs are lists with a value for each of `events`. Functions are known by name alone."""

    def __init__(self, path):
        self.events, self.totals = [], []
        self.own, self.lines, self.called = (collections.defaultdict(self.zeros) for _ in range(3))
        self.calls = collections.Counter()
        names, now, line, count = {}, {}, 0, None
        for text in path.read_text().splitlines():
            if text.startswith("events:"):
                self.events = text.split()[1:]
            elif text.startswith("totals:"):
                self.totals = [int(word) for word in text.split()[1:]]
            elif text.startswith("calls="):
                count = int(text[len("calls="):].split()[0])
            elif match := re.fullmatch(r"(\w+)=\((\d+)\)(?: (.*))?", text):
                key, number, name = match.groups()
                now["fl" if key in ("fi", "fe") else key] = names.setdefault((KINDS.get(key), number), name)
            elif re.match(r"[-+*\d]", text):
                position, *values = text.split()
                line = line if position == "*" else int(position) + (line if position[0] in "+-" else 0)
                if count is None:
                    sums = [self.own[now["fn"]], self.lines[now["fn"], now["fl"], line]]
                else:
                    sums = [self.called[now["fn"], now["cfn"]]]
                    self.calls[now["fn"], now["cfn"]] += count
                count = None
                for costs in sums:
                    for i, value in enumerate(values):
                        costs[i] += int(value)

    def zeros(self):
        return [0] * len(self.events)

    def inclusive(self, function):
        """Of the first event, over the calls from other functions."""
        return sum(costs[0] for (caller, callee), costs in self.called.items() if callee == function != caller)

    def calls_of(self, function):
        return sum(count for (_, callee), count in self.calls.items() if callee == function)
