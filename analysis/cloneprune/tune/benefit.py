"""The net benefit of a version: the fraction of the run time that it saves, minus its overhead."""

from cloneprune.auto.estimates import get_added_bytes
from cloneprune.tune.candidates import TunedVersion, TuningBuild
from cloneprune.tune.timings import Timings

# Each 1% of code growth must save this many percent of the run time.
_COST_OF_GROWTH = 0.05
# The growth of a smaller program is computed relative to this size.
_MIN_PROGRAM_BYTES = 50_000
_TAKEN_ENTRY_TEST_SECONDS = 0.5e-9


def get_size(candidate: TunedVersion) -> int:
    copies = 1 if candidate.get_estimate().is_merged_by_linker else len(candidate.function.reports)
    return get_added_bytes(candidate.code_bytes, True) * copies


class BenefitModel:
    def __init__(self, build: TuningBuild, timings: Timings) -> None:
        self._timings = timings
        self._cost_per_byte = _COST_OF_GROWTH / max(build.code_bytes, _MIN_PROGRAM_BYTES)

    def get_overhead(self, version: TunedVersion) -> float:
        """Returns the cost of the version's code size and entry test, which no timing includes."""
        test_cost = self._timings.get_call_rate(version.function) * _TAKEN_ENTRY_TEST_SECONDS
        return get_size(version) * self._cost_per_byte + test_cost if version.estimate else 0

    def get_net_benefit(self, version: TunedVersion, replaced: TunedVersion) -> float:
        saving = self._timings.compare_versions(version, replaced).saving
        return saving - self.get_overhead(version) + self.get_overhead(replaced)
