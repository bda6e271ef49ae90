"""Detects when a shorter target list would dispatch a CPU to a slower variant.

Verdicts assume that a function keeps only its NOPRUNE variants. A list shared by several functions
also keeps some PRUNE variants, and one of those can outrank the variant that a CPU needs. Given
"bmi2", "avx2" and "arch=x86-64-v3", a function with shifts needs only the first and one with a loop
only the second; but without the third, a v3 CPU would run the avx2 shifts, which lack BMI2. The
same applies to the variants that such a variant calls directly.
"""

from cloneprune.formats.record import FunctionVersion
from cloneprune.formats.report import Report, translate_parse_errors
from cloneprune.reporting.entries import Entry
from cloneprune.versions.dispatch import CpuSet, Dispatcher

# The relative cost difference that register allocation and block layout alone can cause.
_LOSS_TOLERANCE = 0.02


class ShadowingAnalysis:
    def __init__(self, report: Report) -> None:
        record = report.read_record()
        self._path = report.path
        self._verdicts = {verdict.symbol: verdict for verdict in report.verdicts}
        self._versions: dict[str, tuple[Dispatcher, FunctionVersion]] = {}
        self._callees: dict[str, list[str]] = {}
        for version_set in record.version_sets:
            dispatcher = Dispatcher(version_set, record)
            for version in version_set.versions:
                self._versions[version.symbol] = (dispatcher, version)
                function = record.get_function(version.symbol)
                self._callees[version.symbol] = function.callees if function else []

    def find_guard_targets(self, entry: Entry, kept: set[str]) -> set[str]:
        """Return the targets not in `kept` whose removal would slow `entry` on some CPU."""
        with translate_parse_errors(self._path):
            dispatcher, _ = self._versions[entry.verdicts[0].symbol]
        remaining = [v for v in dispatcher.by_rank if not v.rank or v.target in kept]
        return {
            dropped.target
            for dropped in dispatcher.by_rank
            if dropped not in remaining
            for version, cpus in dispatcher.get_selections(
                dispatcher.get_selecting_cpus(dropped), remaining
            )
            if self._is_pruned(version)
            and not self._is_adequate(version.symbol, cpus, dropped.target)
        }

    def _is_pruned(self, version: FunctionVersion) -> bool:
        return version.symbol in self._verdicts and self._verdicts[version.symbol].prune

    def _get_loss(self, version: FunctionVersion) -> float:
        """Return the relative cost of a PRUNE `version` over its replacement; 0 for others."""
        return -(self._verdicts[version.symbol].gain or 0) if self._is_pruned(version) else 0

    def _is_adequate(self, symbol: str, cpus: CpuSet, dropped: str) -> bool:
        """Return whether `symbol` and its callees are no worse on `cpus` than with `dropped`."""
        worklist, visited = [symbol], {symbol}
        for current in worklist:
            dispatcher, version = self._versions[current]
            needed = [other for other in dispatcher.by_rank if not self._is_pruned(other)]
            needs = dispatcher.requirements
            if any(
                not needs[v] <= needs[version] for v, _ in dispatcher.get_selections(cpus, needed)
            ):
                return False
            old_losses = [self._get_loss(v) for v in dispatcher.by_rank if v.target == dropped]
            if self._get_loss(version) > max([0, *old_losses]) + _LOSS_TOLERANCE:
                return False
            callees = (self._versions.keys() & self._callees[current]) - visited
            visited |= callees
            worklist += callees
        return True
