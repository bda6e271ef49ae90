"""Prints the speed benchmark's results: one row per program, then geometric means and medians."""

from collections.abc import Callable, Mapping
from statistics import geometric_mean, median

from bench.markdown import print_table
from bench.speed.programs import GROUPS, PROGRAMS
from bench.speed.ratios import BaselineRatios, aggregate_ratios, compute_ratios
from bench.speed.results import ComparisonFailure, ComparisonResult, StoredResult

# The fraction of the saving that is kept is mostly noise if the saving is below this value.
_MIN_SAVING = 0.02

type _Cells = dict[str, str | None]


def print_comparison(title: str, results: Mapping[str, StoredResult | None]) -> None:
    """Print the tables of one candidate build. `results` has None for an unmeasured program."""
    measured = {name: r for name, r in results.items() if isinstance(r, ComparisonResult)}
    rows = _create_rows({name: compute_ratios(result) for name, result in measured.items()})
    _print_rows(title, rows, _format_speed_cells)
    _print_rows(f"{title}: the search for the plan", rows, _format_search_cells)
    notes = {
        "Failed": [name for name, r in results.items() if isinstance(r, ComparisonFailure)],
        "Not measured": [name for name, result in results.items() if result is None],
        "Revisions": sorted({result.revision for result in measured.values()}),
    }
    for label, names in notes.items():
        if names:
            print(f"{label} ({title}): {', '.join(names)}.\n")


def _create_rows(ratios: dict[str, BaselineRatios]) -> dict[str, BaselineRatios]:
    rows = {name + " *" * PROGRAMS[name].is_held_out: row for name, row in ratios.items()}
    held_out = [row for name, row in ratios.items() if name in GROUPS["held-out"]]
    groups = {"Held-out": held_out}
    if len(held_out) < len(ratios):
        groups["All"] = list(ratios.values())
    for group, members in groups.items():
        if members:
            label = f"{group} {len(members)}"
            rows[f"**{label}, geometric mean**"] = aggregate_ratios(members, geometric_mean)
            rows[f"**{label}, median**"] = aggregate_ratios(members, median)
    return rows


def _print_rows(
    title: str, rows: dict[str, BaselineRatios], format_cells: Callable[[BaselineRatios], _Cells]
) -> None:
    cells = {name: format_cells(row) for name, row in rows.items()}
    columns = dict.fromkeys(column for row in cells.values() for column in row)
    print_table(title, cells, columns, lambda name, column: cells[name].get(column))


def _format_speed_cells(row: BaselineRatios) -> _Cells:
    cells: _Cells = {f"-O3 {target}": f"{cost:.3f}" for target, cost in row.native_costs.items()}
    cells |= {f"On {path}": f"{cost:.3f}" for path, cost in row.paths.items()}
    cells["Saving kept"] = _format_saving_fraction(row.newest_path_cost, row.min_native_cost)
    for target, native_cost in list(row.native_costs.items())[:-1]:
        cells[f"Kept on {target}"] = _format_saving_fraction(row.paths.get(target), native_cost)
    return cells | {
        "Slowest path": f"{row.slowest_path:.3f}",
        "Growth": f"{row.size - 1:.0%}",
        "Native growth": None if row.native_size is None else f"{row.native_size - 1:.0%}",
        "Compile time": f"{row.compile_time:.2f}",
        "Output equal": "yes" if row.is_output_equal else "NO",
    }


def _format_search_cells(row: BaselineRatios) -> _Cells:
    if not (search := row.search):
        return {}
    reported_speedup, report_error = search.reported_speedup, search.report_error
    return {
        "All builds": f"{search.compile_time:.2f}",
        "Timing, wall": f"{search.timing_wall_seconds:.0f} s",
        "Timing, CPU": f"{search.timing_cpu_seconds:.0f} s",
        "Reported": None if reported_speedup is None else f"{reported_speedup:.3f}x",
        "Same input": f"{search.training_speedup:.3f}x",
        "Report error": None if report_error is None else f"{report_error:.1%}",
        "Other input": f"{1 / row.newest_path_cost:.3f}x",
    }


def _format_saving_fraction(candidate_cost: float | None, native_cost: float | None) -> str | None:
    if candidate_cost is None or native_cost is None or 1 - native_cost < _MIN_SAVING:
        return None
    return f"{(1 - candidate_cost) / (1 - native_cost):z.0%}"
