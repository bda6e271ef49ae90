"""Estimates each version's run time, with a confidence interval, from the completed rounds.

In a round, each version of a function executes every block of its calls equally often, so rounds are
independent measurements of the same quantity.
"""

import math
from collections import defaultdict
from dataclasses import astuple, dataclass
from statistics import fmean, stdev

from cloneprune.tune.candidates import TunedFunction, TunedVersion
from cloneprune.tune.runner import WorkloadRun
from cloneprune.tune.session import VersionUsage

# The 95% critical values of Student's t, by degrees of freedom from 1, and of the normal distribution.
_T_VALUES, _Z_VALUE = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23), 1.96


@dataclass(frozen=True)
class TimingComparison:
    """Two times, and the half-width of the 95% confidence interval of their difference."""

    time: float
    baseline: float
    margin: float

    @property
    def saving(self) -> float:
        return self.baseline - self.time

    @property
    def gain(self) -> float:
        return self.saving / self.baseline if self.baseline else 0

    @property
    def gain_margin(self) -> float:
        return self.margin / self.baseline if self.baseline else math.inf


def compare_paired_times(
    pairs: list[tuple[float, float]], variances: tuple[float, float] = (0, 0)
) -> TimingComparison:
    """The machine's speed may drift between (time, baseline) `pairs`, so only their ratios count.

    `variances` are the sampling variances of the two sums, which set a lower bound on the margin.
    """
    time, baseline = map(fmean, zip(*pairs, strict=True)) if pairs else (0, 0)
    if (degrees := len(pairs) - 1) < 1:
        return TimingComparison(time, baseline, math.inf)
    ratio = time / baseline if baseline else 0
    error = stdev([first - ratio * second for first, second in pairs]) / len(pairs) ** 0.5
    t_value = _T_VALUES[degrees - 1] if degrees <= len(_T_VALUES) else _Z_VALUE + 2.6 / degrees
    sampling_error = (variances[0] + ratio**2 * variances[1]) ** 0.5 / len(pairs)
    return TimingComparison(time, baseline, max(t_value * error, _Z_VALUE * sampling_error))


class _Round:
    """Each version's time if it got all calls of its function, as a fraction of an original run."""

    def __init__(self, runs: list[WorkloadRun]) -> None:
        usages: defaultdict[TunedVersion, VersionUsage] = defaultdict(VersionUsage)
        for run in runs:
            for version, usage in run.profile.usage.items():
                usages[version].add_usage(usage)
        calls: defaultdict[TunedFunction, float] = defaultdict(float)
        for version, usage in usages.items():
            calls[version.function] += usage.calls / len(runs)
        call_counts = [{f: run.profile.count_calls(f) for f in calls} for run in runs]
        self.has_equal_calls = all(counts == call_counts[0] for counts in call_counts)
        scales = {v: calls[v.function] / usage.calls for v, usage in usages.items() if usage.calls}
        # Replace the sampled time by the originals' time to get the duration of a run without clones.
        total = fmean([run.cpu_seconds for run in runs])
        total -= sum(usage.seconds for usage in usages.values()) / len(runs)
        total += sum(usages[v].seconds * scale for v, scale in scales.items() if not v.estimate)
        sample_count = sum(run.profile.sample_count for run in runs)
        sample_seconds = sum(run.profile.sampled_seconds for run in runs) / max(sample_count, 1)
        self.call_rates = {function: count / total for function, count in calls.items()}
        self.times = {v: usages[v].seconds * scale / total for v, scale in scales.items()}
        # One extra sample keeps the variance positive for a version that no sample hit.
        self.variances = {
            version: (usages[version].variance + sample_seconds**2) * scale**2 / total**2
            for version, scale in scales.items()
        }
        # An original's time includes the callees that its candidates inline.
        originals = {v.function.symbol: v for v in scales if not v.estimate}
        for original in filter(lambda version: not version.estimate, scales):
            for inlined in original.function.inlined_calls:
                if callee := originals.get(inlined.symbol):
                    scale = inlined.call_ratio * calls[original.function] / usages[callee].calls
                    self.times[original] += usages[callee].seconds * scale / total
                    self.variances[original] += usages[callee].variance * scale**2 / total**2
                else:
                    self.times[original] += inlined.time_fraction


class Timings:
    """All times are fractions of a run with only the originals."""

    def __init__(self) -> None:
        self.rounds: list[_Round] = []
        # The usual low 32 bits of each function's integer argument registers, by position.
        self.usual_arguments: dict[TunedFunction, dict[int, int]] = {}
        self._cache: dict[tuple[TunedVersion, TunedVersion], TimingComparison] = {}

    def add_round(self, runs: list[WorkloadRun]) -> None:
        self.rounds.append(_Round(runs))
        self.usual_arguments |= runs[0].profile.usual_arguments
        self._cache.clear()

    @property
    def has_constant_work(self) -> bool:
        """Whether the runs of each round made the same number of calls."""
        return all(round_.has_equal_calls for round_ in self.rounds)

    def is_timed(self, version: TunedVersion) -> bool:
        return any(version in round_.times for round_ in self.rounds)

    def get_time_fraction(self, version: TunedVersion) -> float:
        if version.estimate:
            return self.compare_versions(version, version.function.original).time
        return fmean([r.times[version] for r in self.rounds if version in r.times] or [0])

    def get_call_rate(self, function: TunedFunction) -> float:
        """Returns the highest number of calls per second in any round."""
        return max((round_.call_rates.get(function, 0) for round_ in self.rounds), default=0)

    def compare_versions(self, version: TunedVersion, other: TunedVersion) -> TimingComparison:
        """Takes the ratio from the rounds that timed both, and scales it to the time of `other`."""
        if (pair := (version, other)) not in self._cache:
            rounds = [round_ for round_ in self.rounds if round_.times.keys() >= set(pair)]
            times = [(round_.times[version], round_.times[other]) for round_ in rounds]
            first, second = (sum(round_.variances[v] for round_ in rounds) for v in pair)
            comparison = compare_paired_times(times, (first, second))
            if comparison.baseline and (fraction := self.get_time_fraction(other)):
                scale = fraction / comparison.baseline
                comparison = TimingComparison(*[value * scale for value in astuple(comparison)])
            self._cache[pair] = comparison
        return self._cache[pair]
