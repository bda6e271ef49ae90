"""Reads a counting build's counters, and derives branch weights, usual arguments and callees to inline.

plugin/modes/counting.cc describes the counter map.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from cloneprune.formats.syntax import decode_text, encode_text, escape_field, unescape_field

# plugin/modes/counting.cc has the same limit.
_MAX_COUNTER_COUNT, _COUNTER_BYTES = 1 << 22, 8
# Fewer executions of a branch are no better than GCC's guess.
_MIN_BRANCH_COUNT = 16
# No edge weighs less than 1/256 of the heaviest, as another input may take it, and GCC optimizes
# much rarer code for size.
_MAX_WEIGHT_LEVEL = 16
# A call's overhead matters only for a callee that executes few branches.
_MAX_BRANCHES_PER_CALL = 24
_MAX_CALLEE_STATEMENTS, _MAX_INLINED_STATEMENTS = 250, 1000
# The fraction of the run time that an inlined callee must have in its calls from one caller.
_MIN_INLINED_FRACTION = 0.007
_MAX_INLINING_DEPTH = 3
# An argument's usual value is the one in this fraction of the calls.
_MIN_USUAL_FRACTION = 0.7


@dataclass
class FunctionCounts:
    """The sums over all compiles of one symbol."""

    statement_count: int = 0
    call_count: int = 0
    # By the key of a branch, the count of each edge by its index.
    branches: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    # The executed calls and the call statements, by the symbol of an inlinable callee.
    calls: Counter[str] = field(default_factory=Counter)
    call_sites: Counter[str] = field(default_factory=Counter)
    # By the index of an integer parameter, the calls with each small value.
    arguments: dict[int, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def is_short(self) -> bool:
        branch_count = sum(edges.total() for edges in self.branches.values())
        return (
            self.statement_count <= _MAX_CALLEE_STATEMENTS
            and branch_count <= _MAX_BRANCHES_PER_CALL * self.call_count
        )

    def find_usual_arguments(self) -> dict[int, int]:
        return {
            index: value
            for index, histogram in self.arguments.items()
            for value, count in histogram.most_common(1)
            if count >= _MIN_USUAL_FRACTION * self.call_count
        }

    def encode_weights(self) -> dict[str, str]:
        return {
            key: encode_edge_weights([edges[index] for index in range(len(edges))])
            for key, edges in self.branches.items()
            if edges.total() >= _MIN_BRANCH_COUNT
        }


def encode_edge_weights(counts: list[int]) -> str:
    """The heaviest edge is "a", and each later letter divides the weight by the root of 2."""
    ratios = [(max(counts) + 1) / (count + 1) for count in counts]
    levels = [min(round(2 * math.log2(ratio)), _MAX_WEIGHT_LEVEL) for ratio in ratios]
    return "".join(chr(ord("a") + level) for level in levels)


class CounterFiles:
    def __init__(self, workspace_directory: Path, symbols: Iterable[str]) -> None:
        """The build will count the functions `symbols`, and the callers that could inline them."""
        symbol_list = encode_text("\n".join(map(escape_field, symbols)))
        (workspace_directory / "counted-functions").write_bytes(symbol_list)
        self._map_path = workspace_directory / "counter-map"
        self._counter_path = workspace_directory / "counters"
        self._map_path.write_bytes(b"")

    def reset_counters(self) -> None:
        with self._counter_path.open("wb") as file:
            file.truncate(_MAX_COUNTER_COUNT * _COUNTER_BYTES)

    def read_counts(self) -> dict[str, FunctionCounts]:
        """Returns the counts of each function that was called, by symbol."""
        rows = self._map_path.read_bytes()[:_MAX_COUNTER_COUNT].split(b"\n")[:-1]
        counters = memoryview(self._counter_path.read_bytes()).cast("Q")
        functions: dict[str, FunctionCounts] = defaultdict(FunctionCounts)
        offset = 0
        for row in rows:
            if counters[offset + row.index(b"#")]:
                symbol = unescape_field(decode_text(row.partition(b"\t")[0]))
                _add_row(functions[symbol], row, counters[offset : offset + len(row)].tolist())
            offset += len(row) + 1
        return dict(functions)


def _add_row(function: FunctionCounts, row: bytes, counters: list[int]) -> None:
    """`counters` has a value for each byte of `row`."""
    values = (value for byte, value in zip(row, counters, strict=True) if byte == ord("#"))
    _, statement_count, *items = decode_text(row).split("\t")
    function.statement_count, function.call_sites = int(statement_count), Counter()
    for item in items:
        match item.split(" "):
            case ["entry", _]:
                function.call_count += next(values)
            case ["branch", key, markers]:
                function.branches[key].update({i: next(values) for i in range(len(markers))})
            case ["argument", index, markers]:
                # The counters are for -limit to limit, and then for all other values.
                *counts, _ = [next(values) for _ in markers]
                function.arguments[int(index)].update(dict(enumerate(counts, -(len(counts) // 2))))
            case ["call", callee, _]:
                function.calls[unescape_field(callee)] += next(values)
                function.call_sites[unescape_field(callee)] += 1


def choose_inlined_callees(
    symbol: str, counts: dict[str, FunctionCounts], time_fractions: dict[str, float]
) -> dict[str, float]:
    """Returns the callees to inline into `symbol`, each with its time in those calls."""
    callees: dict[str, float] = {}
    statement_budget = _MAX_INLINED_STATEMENTS
    # Each caller, with the fraction of its calls that come from `symbol`, and its number of copies.
    callers = [(symbol, 1.0, 1)]
    for _ in range(_MAX_INLINING_DEPTH):
        candidates = [
            (callee, fraction * call_count / counts[callee].call_count, copy_count * site_count)
            for caller, fraction, copy_count in callers
            for callee, call_count in counts[caller].calls.items()
            if callee in counts and counts[callee].is_short
            for site_count in [counts[caller].call_sites[callee]]
        ]
        callers = []
        for callee, fraction, copy_count in sorted(
            candidates, key=lambda candidate: -candidate[1] * time_fractions.get(candidate[0], 0)
        ):
            time_fraction = min(fraction, 1) * time_fractions.get(callee, 0)
            size = copy_count * counts[callee].statement_count
            if time_fraction >= _MIN_INLINED_FRACTION and size <= statement_budget:
                statement_budget -= size
                callees[callee] = callees.get(callee, 0) + time_fraction
                callers.append((callee, fraction, copy_count))
    return callees
