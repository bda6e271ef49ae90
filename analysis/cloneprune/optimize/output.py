"""Formats the result of `cloneprune optimize`, as text or as JSON."""

import json
import math
import os
import shlex
import textwrap
from dataclasses import asdict

from cloneprune.optimize.account import CloneAccount, FunctionAccount
from cloneprune.optimize.comparison import ALTERNATING, DIFFERS, EQUAL, PER_CALL, Speedup
from cloneprune.optimize.optimizer import OptimizationResult
from cloneprune.reporting.names import format_count, format_location
from cloneprune.reporting.terminal import Cell, Terminal, make_header, make_row
from cloneprune.tune.table import format_speedup

_INDENT = " " * 9
_FIXED_TIME_NOTE = (
    "The workload runs for a fixed time, as pytest-benchmark does, so faster code only makes it do "
    "more work. The speed-up is therefore computed from the time per call in the tuning build, and "
    "no native build is timed. Give it a fixed amount of work to have the builds themselves timed."
)


def format_json(result: OptimizationResult) -> str:
    native = result.native_speedup
    document = {
        "plan": result.plan_path,
        "targets": result.targets,
        "clone_count": result.clone_count,
        "added_bytes": result.added_bytes,
        "code_growth": result.code_growth,
        "is_faster": bool(result.speedup and result.speedup.is_faster),
        "is_fixed_time": result.is_fixed_time,
        "speedup": result.speedup and asdict(result.speedup),
        "native": native and asdict(native) | {"flags": " ".join(result.native_flags)},
        "functions": list(map(asdict, result.functions)),
        "builds": [{"name": cost.name, "cpu_seconds": cost.cpu_seconds} for cost in result.builds],
        "timing_seconds": result.timing_seconds,
    }
    return json.dumps(_round_numbers(document), indent=2)


def _round_numbers(value: object) -> object:
    """JSON has no infinity, so an unbounded value becomes null."""
    match value:
        case float():
            return round(value, 4) if math.isfinite(value) else None
        case dict():
            return {key: _round_numbers(item) for key, item in value.items()}
        case list():
            return list(map(_round_numbers, value))
    return value


def format_text(result: OptimizationResult, build_command: str, terminal: Terminal) -> list[str]:
    lines = [*_format_functions(result.functions, terminal), ""]
    if result.is_fixed_time:
        lines += [*textwrap.wrap(_FIXED_TIME_NOTE, terminal.width), ""]
    if timing_lines := _format_timings(result, terminal):
        lines += [*timing_lines, ""]
    lines.append(terminal.style_text(_format_conclusion(result), "bold"))
    if result.clone_count:
        command = ["cloneprune", "run", "--plan", result.plan_path, "--"]
        is_simple = shlex.join(build_command.split()) == build_command
        is_simple &= "=" not in build_command.partition(" ")[0]
        command += build_command.split() if is_simple else ["sh", "-c", build_command]
        lines.append(terminal.style_text(f"To repeat the release build: {shlex.join(command)}"))
    return lines


def _format_functions(functions: list[FunctionAccount], terminal: Terminal) -> list[str]:
    rows = [make_header("Time", "Target", "Recipe", "Speed-up", "Bytes", "Function")]
    # The lines that follow each row.
    details: list[list[str]] = [[]]
    for function in functions:
        percentage, name = f"{function.time_share:.1%}", function.name
        if not function.clones:
            location = format_location(os.path.basename(function.file), function.line)
            title = f"{name} ({location})" if location else name
            rows.append([(percentage, ""), ("no clone", "dim"), *make_row("", "", "", title)])
            details.append(_format_explanation(function, terminal))
        for clone in function.clones:
            rows.append([(percentage, ""), *_format_clone(clone), (name, "")])
            details.append([])
            percentage = ""
    table = zip(terminal.format_table(rows, "><<>><"), details, strict=True)
    return [line for row, detail_lines in table for line in (row, *detail_lines)]


def _format_clone(clone: CloneAccount) -> list[Cell]:
    speedup = f"about {clone.speedup:.1f}x"
    if clone.margin is not None:
        speedup = format_speedup(clone.speedup, clone.margin)
    return [(clone.target, ""), (clone.recipe, "green"), (speedup, ""), (f"{clone.bytes:,}", "")]


def _format_explanation(function: FunctionAccount, terminal: Terminal) -> list[str]:
    lines = []
    for label, text, style in (("why", function.cause, "dim"), ("try", function.advice, "cyan")):
        wrapped = textwrap.wrap(
            text or "",
            terminal.width,
            initial_indent=f"{_INDENT}{label}: ",
            subsequent_indent=f"{_INDENT}     ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines += [terminal.style_text(line, style) for line in wrapped]
    return lines


def _format_timings(result: OptimizationResult, terminal: Terminal) -> list[str]:
    named = {"release": result.speedup, " ".join(result.native_flags): result.native_speedup}
    speedups = {name: speedup for name, speedup in named.items() if speedup}
    if not (first := next(iter(speedups.values()), None)):
        return []
    rows = [make_header("Build", "CPU time", "Speed-up", "Output")]
    rows.append(make_row("plain", f"{first.plain_seconds:.3f} s", "", ""))
    for name, speedup in speedups.items():
        factor = format_speedup(speedup.factor, speedup.margin)
        style = {EQUAL: "green", DIFFERS: "yellow"}.get(speedup.output, "")
        rows.append([*make_row(name, f"{speedup.seconds:.3f} s", factor), (speedup.output, style)])
    return [*terminal.format_table(rows, "<>><"), *_describe_method(first)]


def _describe_method(speedup: Speedup) -> list[str]:
    if speedup.method == PER_CALL:
        return []
    method = "in alternation" if speedup.method == ALTERNATING else speedup.method
    return [f"Timed {method} in {speedup.rounds} rounds; ± is the 95% confidence interval."]


def _format_conclusion(result: OptimizationResult) -> str:
    speedup, plan = result.speedup, result.plan_path
    if not result.clone_count:
        outcome = "the clones did not make the workload faster" if speedup else "nothing gains"
        return f"Not worth it: {outcome}, so {plan} has no clones."
    clones = format_count(result.clone_count, "clone")
    cost = f"{plan} has {clones}: {result.added_bytes:,} bytes, {result.code_growth:.1%} more code."
    if not speedup:
        return f"Not timed: this machine runs none of the clones, which rest on estimates. {cost}"
    if speedup.is_faster:
        return f"{speedup.factor:.2f}x as fast as the plain build. {cost}"
    return f"Not worth it: the whole workload gains nothing measurable. {cost}"
