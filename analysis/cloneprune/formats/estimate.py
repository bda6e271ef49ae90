"""The estimated size and speedup of each legal clone, as reports store them."""

from cloneprune.formats.plan import CloneEntry
from cloneprune.formats.syntax import escape_field, unescape_field


class CloneEstimate:
    """A legal clone. The costs are cycles per call, including the callee clones."""

    def __init__(self, entry: CloneEntry, size: int, original_cost: float, cost: float) -> None:
        self.entry, self.bytes = entry, size
        self.original_cost, self.cost = original_cost, cost
        # The short callees whose clones this clone needs; their estimates have no entry test.
        self.callee_clones: list[str] = []
        # The function's count as a fraction of the profile's largest; None without a profile.
        self.measured_fraction: float | None = None
        # The estimated call count, where a function that only other files call has 1.
        self.estimated_calls = 1.0
        # Whether the linker keeps only one copy of the function (COMDAT).
        self.is_merged_by_linker = False
        # Not stored: the part of `cost` in vectorized loops, and their fraction of the source's
        # work.
        self.vector_cost = self.vectorized_fraction = 0.0

    @property
    def gain(self) -> float:
        return 1 - self.cost / max(self.original_cost, 1)

    def compute_optimistic_gain(self, other_cost: float) -> float:
        """Return the best-case gain over a version whose cost is `other_cost`.

        `cost` sums all paths, so a slow scalar path hides the gain of the vectorized paths. A
        program may take only the latter, so their gain also counts, weighted by
        `vectorized_fraction`.
        """
        saving = other_cost - self.cost
        vector_gain = saving / (saving + self.vector_cost) if saving > 0 < self.vector_cost else 0
        return max(saving / max(other_cost, 1), vector_gain * self.vectorized_fraction)

    def to_row(self) -> str:
        fraction = "" if self.measured_fraction is None else self.measured_fraction
        numbers = (self.bytes, self.original_cost, self.cost, fraction, self.estimated_calls)
        fields = [self.entry.to_line(), *map(str, numbers), "merged" * self.is_merged_by_linker]
        return "\t".join([*fields, *map(escape_field, self.callee_clones)])

    @staticmethod
    def from_row(row: str) -> CloneEstimate:
        line, size, original_cost, cost, fraction, calls, merged, *callees = row.split("\t")
        entry = CloneEntry.from_tokens([unescape_field(token) for token in line.split(" ")[1:]])
        estimate = CloneEstimate(entry, int(size), float(original_cost), float(cost))
        estimate.measured_fraction = float(fraction) if fraction else None
        estimate.estimated_calls = float(calls)
        estimate.is_merged_by_linker = bool(merged)
        estimate.callee_clones = [unescape_field(callee) for callee in callees]
        return estimate


class CodeSize:
    """The code size of the plain build in bytes, to which a budget is relative."""

    def __init__(self) -> None:
        self._unmerged_bytes = 0
        self._merged_by_linker: dict[str, int] = {}

    def add_function(self, symbol: str, size: int, is_merged_by_linker: bool) -> None:
        if is_merged_by_linker:
            self._merged_by_linker[symbol] = size
        else:
            self._unmerged_bytes += size

    def get_total(self) -> int:
        return self._unmerged_bytes + sum(self._merged_by_linker.values())

    def to_rows(self) -> list[str]:
        sizes = {"": self._unmerged_bytes, **self._merged_by_linker}
        return [f"{escape_field(symbol)}\t{size}" for symbol, size in sizes.items()]

    def add_rows(self, rows: list[str]) -> None:
        for row in rows:
            symbol, size = row.split("\t")
            self.add_function(unescape_field(symbol), int(size), bool(symbol))
