"""Formats the result table of `cloneprune tune`."""

import math

from cloneprune.formats.plan import PlanTarget
from cloneprune.reporting.names import format_count
from cloneprune.reporting.terminal import Cell, Terminal, make_header
from cloneprune.tune.candidates import TunedVersion, TuningBuild
from cloneprune.tune.selection import ConstantArguments
from cloneprune.tune.timings import TimingComparison
from cloneprune.tune.tuner import TuningResult

# A function without a clone is listed if it takes this fraction of the run time.
_MIN_LISTED_FRACTION = 0.01


def format_tuning_table(
    build: TuningBuild, result: TuningResult, specializations: ConstantArguments, terminal: Terminal
) -> list[str]:
    lines = []
    for target in build.targets:
        lines += [*_format_target(build, result, target, terminal), ""]
    for clone in build.list_called_candidates():
        if clone.fault:
            text = f"Left out the {clone.describe_clone()}: {clone.fault}"
            lines.append(terminal.style_text(text, "red"))
    for clone, arguments in specializations.items():
        values = ", ".join(f"argument {index + 1} = {value}" for index, value in arguments.items())
        text = f"Not timed or counted: the {clone.describe_clone()} is specialized for {values}"
        lines.append(terminal.style_text(text))
    clones = format_count(sum(map(len, result.selection.selected.values())), "clone")
    size = result.selection.added_bytes
    return [*lines, f"{clones}: {size:,} bytes, {size / build.code_bytes:.1%} more code"]


def _format_target(
    build: TuningBuild, result: TuningResult, target: PlanTarget, terminal: Terminal
) -> list[str]:
    if not any(version.target is target for version in build.list_called_candidates()):
        return [
            terminal.style_text(f"{target.name}: it adds nothing to this workload's code", "bold")
        ]
    title, is_timed = target.name, target in build.list_runnable_targets()
    if not is_timed:
        title += ": this machine cannot run it, so its speed-ups are estimates"
    fractions = {
        f: result.timings.get_time_fraction(f.original) for f in build.list_called_functions()
    }
    rows = [make_header("Time", "Recipe", "Speed-up", "Bytes", "Function")]
    for function, fraction in sorted(fractions.items(), key=lambda item: -item[1]):
        version = result.selection.get_version(function, target)
        if version.target is target or (is_timed and fraction >= _MIN_LISTED_FRACTION):
            cells = _format_cells(result, version, target)
            rows.append([(f"{fraction:.1%}", ""), *cells, (function.name, "")])
    lines = terminal.format_table(rows, "><>><") if len(rows) > 1 else ["no clone of its own"]
    if total := result.total_times.get(target):
        times = f"{total.baseline:.3f} s before, {total.time:.3f} s after"
        lines.append(f"Whole workload: {times}, {format_speedup(*compute_speedup(total))}")
    return [terminal.style_text(title, "bold"), *[f"  {line}" for line in lines]]


def _format_cells(result: TuningResult, version: TunedVersion, target: PlanTarget) -> list[Cell]:
    function = version.function
    if not (version.estimate and version.target):
        return [
            (f"none: {result.selection.rejections[function, target]}", "dim"),
            ("", ""),
            ("", ""),
        ]
    speedup = f"about {version.estimate.original_cost / version.estimate.cost:.1f}x"
    if version.is_runnable:
        comparison = result.timings.compare_versions(version, function.original)
        speedup = format_speedup(*compute_speedup(comparison))
    if version.target is not target:
        return [(f"as for {version.target.name}", ""), (speedup, ""), ("", "")]
    size = result.selection.selected[function][version]
    return [(version.recipe_name, "green"), (speedup, ""), (f"{size:,}", "")]


def compute_speedup(comparison: TimingComparison) -> tuple[float, float]:
    """Returns the factor and its margin; both are infinite if no sample hit the faster version."""
    if not comparison.time:
        return math.inf, math.inf
    factor = comparison.baseline / comparison.time
    return factor, factor * comparison.margin / comparison.time


def format_speedup(factor: float, margin: float) -> str:
    if not math.isfinite(factor):
        return "too fast to time"
    return f"{factor:.2f}x" + (f" ± {max(margin, 0.01):.2f}" if math.isfinite(margin) else "")
