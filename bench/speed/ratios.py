"""Derives ratios to the plain build from raw results, and aggregates them over programs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bench.speed.programs import MEASURED_INPUT, TRAINING_INPUT
from bench.speed.results import ComparisonResult, RunSamples, SearchCost, Timing
from bench.speed.timing import compute_median_ratio

type Average = Callable[[Iterable[float]], float]


@dataclass(frozen=True)
class SearchRatios:
    """The cost and accuracy of the search for a plan."""

    compile_time: float
    timing_wall_seconds: float
    timing_cpu_seconds: float
    reported_speedup: float | None
    # The benchmark's own measurement on the training input.
    training_speedup: float
    # The magnitude of the relative error of `reported_speedup`. An aggregate has the maximum.
    report_error: float | None


@dataclass(frozen=True)
class BaselineRatios:
    """Ratios to the plain build, for one program or averaged over several."""

    # The cost of each native build by target, and the cost and size of the fastest one.
    native_costs: dict[str, float]
    min_native_cost: float | None
    native_size: float | None
    # The candidate's cost on each dispatch path, oldest target first.
    paths: dict[str, float]
    # The maximum of `paths`. An aggregate has the maximum over its programs.
    slowest_path: float
    size: float
    compile_time: float
    is_output_equal: bool
    search: SearchRatios | None

    @property
    def newest_path_cost(self) -> float:
        return [*self.paths.values()][-1]


def compute_ratios(result: ComparisonResult) -> BaselineRatios:
    timing = result.timings[MEASURED_INPUT]
    native_costs = _normalize_costs(timing.natives, timing)
    paths = _normalize_costs(timing.paths, timing)
    fastest_target = min(native_costs, key=native_costs.__getitem__, default=None)
    native_bytes = result.natives[fastest_target].code_bytes if fastest_target else None
    return BaselineRatios(
        native_costs,
        min_native_cost=min(native_costs.values(), default=None),
        native_size=native_bytes and native_bytes / result.plain.code_bytes,
        paths=paths,
        slowest_path=max(paths.values()),
        size=result.candidate.code_bytes / result.plain.code_bytes,
        compile_time=result.candidate.compile_seconds / result.plain.compile_seconds,
        is_output_equal=all(map(_has_equal_output, result.timings.values())),
        search=_compute_search_ratios(result.search, result) if result.search else None,
    )


def aggregate_ratios(rows: Sequence[BaselineRatios], average: Average) -> BaselineRatios:
    searches = [row.search for row in rows if row.search]
    return BaselineRatios(
        _average_by_key([row.native_costs for row in rows], average),
        _average_optional([row.min_native_cost for row in rows], average),
        _average_optional([row.native_size for row in rows], average),
        _average_by_key([row.paths for row in rows], average),
        max(row.slowest_path for row in rows),
        average(row.size for row in rows),
        average(row.compile_time for row in rows),
        all(row.is_output_equal for row in rows),
        _aggregate_searches(searches, average) if searches else None,
    )


def _normalize_costs(runs: dict[str, RunSamples], timing: Timing) -> dict[str, float]:
    return {
        name: compute_median_ratio(samples.costs, timing.plain.costs)
        for name, samples in runs.items()
    }


def _has_equal_output(timing: Timing) -> bool:
    expected = timing.plain.checksums
    return len(expected) == 1 and all(runs.checksums == expected for runs in timing.paths.values())


def _compute_search_ratios(search: SearchCost, result: ComparisonResult) -> SearchRatios:
    timing = result.timings[TRAINING_INPUT]
    (training_cost,) = _normalize_costs(timing.paths, timing).values()
    return SearchRatios(
        search.compile_seconds / result.plain.compile_seconds,
        search.timing_wall_seconds,
        search.timing_cpu_seconds,
        search.reported_speedup,
        1 / training_cost,
        search.reported_speedup and abs(search.reported_speedup * training_cost - 1),
    )


def _aggregate_searches(rows: Sequence[SearchRatios], average: Average) -> SearchRatios:
    return SearchRatios(
        average(row.compile_time for row in rows),
        average(row.timing_wall_seconds for row in rows),
        average(row.timing_cpu_seconds for row in rows),
        _average_optional([row.reported_speedup for row in rows], average),
        average(row.training_speedup for row in rows),
        _average_optional([row.report_error for row in rows], max),
    )


def _average_optional(values: Sequence[float | None], average: Average) -> float | None:
    """Return None if any value is None, as an average over fewer programs would mislead."""
    present_values = [value for value in values if value is not None]
    return average(present_values) if len(present_values) == len(values) else None


def _average_by_key(rows: Sequence[dict[str, float]], average: Average) -> dict[str, float]:
    """Average the keys that all `rows` have. Results from different CPUs differ in their targets."""
    return {
        key: average(row[key] for row in rows) for key in rows[0] if all(key in row for row in rows)
    }
