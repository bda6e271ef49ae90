"""The option or edit that would let a hot function gain from a clone."""

import os
import re
from pathlib import Path

from cloneprune.formats.obstacle import ObstacleKind
from cloneprune.formats.verdict import Verdict
from cloneprune.reporting.names import demangle_text

_NO_TRAPPING = "compile with -fno-trapping-math, if the program ignores floating-point exceptions"
_NOT_OPTIMIZED = "compile with -O2 or -O3, and without -fno-tree-vectorize"
# Each value is a format string for the obstacle's `detail`.
_ADVICE_BY_OBSTACLE = frozendict(
    {
        ObstacleKind.FLOATING_POINT_SUM: (
            "if the sum may round differently, add --reassociate-fp and --ignore-output; "
            "or split it into several partial sums"
        ),
        ObstacleKind.FLOATING_POINT_EXTREMUM: (
            "compile with -ffinite-math-only -fno-signed-zeros, and add --relaxed-fp"
        ),
        ObstacleKind.FLOATING_POINT_EXCEPTION: _NO_TRAPPING,
        ObstacleKind.MATH_ERRNO: "compile with -fno-math-errno",
        ObstacleKind.CALL: "move the call of {} out of the loop, or let GCC inline it (-flto)",
        ObstacleKind.INDIRECT_CALL: "choose the callee outside the loop, and call it directly",
        ObstacleKind.MULTIPLE_EXITS: "remove the loop's `break` or `return`",
        ObstacleKind.ALIASING: (
            "if the pointers never overlap, declare them `restrict`, or add `#pragma GCC ivdep`"
        ),
        ObstacleKind.UNKNOWN_TRIP_COUNT: "copy the loop's bound to a local variable before it",
        ObstacleKind.VECTORIZER_DISABLED: _NOT_OPTIMIZED,
        ObstacleKind.DEPENDENCE: "write the results to a separate array",
        ObstacleKind.RECURRENCE: "process several independent streams or channels in one loop",
        ObstacleKind.CONTROL_FLOW: "compute both alternatives, and select one with `?:`",
        ObstacleKind.ACCESS_PATTERN: "store the data so that the loop reads consecutive elements",
        ObstacleKind.UNSUPPORTED_OPERATION: (
            "avoid divisions, table lookups and mixed element sizes in the loop"
        ),
        ObstacleKind.SIDE_EFFECT: "move that statement out of the loop",
        ObstacleKind.ALREADY_VECTOR_CODE: "add a version with wider vectors, as a `target` function",
        ObstacleKind.TOO_FEW_ITERATIONS: "make the longest loop the innermost one",
    }
)
# Reports store a rejection only as text, so these are fragments of it. The first match wins.
_ADVICE_BY_REASON = (
    ("--relaxed-fp", "add --relaxed-fp and --ignore-output, if results may differ between CPUs"),
    ("raise an exception", _NO_TRAPPING),
    ("floating-point exception", _NO_TRAPPING),
    ("it is not optimized", _NOT_OPTIMIZED),
    ("over the budget", "raise --budget"),
    ("entry test would slow", "let GCC inline it into its caller's loop (`inline` or -flto)"),
    ("inline assembly may", "move the assembly to a function of its own"),
    ("GCC cannot copy it", "remove its noclone or noipa attribute"),
    ("dropped by name", "remove --drop"),
)
NO_ADVICE = "no option is known to help, so only a better algorithm or fewer calls would"
# A loop with less of the function's estimated work is not why the function gains nothing.
_MIN_WORK_FRACTION, _MAX_OBSTACLE_COUNT = 0.15, 2
_CONDITIONAL = re.compile(r"\s*#\s*(if|elif|endif)")
_FEATURE_MACRO = re.compile(
    r"\b(?:__(?:AVX\w*|FMA|F16C|BMI2?|LZCNT|POPCNT|SSS?E[34]\w*)__"
    r"|__ARM_FEATURE_(?:SVE\w*|DOTPROD|CRC32|MATMUL_INT8))\b"
)


def suggest_option(reason: str) -> str:
    return next((advice for fragment, advice in _ADVICE_BY_REASON if fragment in reason), "")


def explain_source(verdict: Verdict, directories: list[str]) -> tuple[list[str], list[str]]:
    """Returns the causes and the advice that the function's source gives.

    `directories` are the compilers' working directories, to which source paths are relative.
    """
    obstacles = [o for o in verdict.obstacles if o.work_fraction >= _MIN_WORK_FRACTION]
    obstacles = (obstacles or verdict.obstacles[:1])[:_MAX_OBSTACLE_COUNT]
    causes = [demangle_text(str(obstacle)) for obstacle in obstacles]
    advice = [
        _ADVICE_BY_OBSTACLE.get(obstacle.kind, "").format(demangle_text(obstacle.detail))
        for obstacle in obstacles
    ]
    subject = verdict.subject
    locations = [(subject.file, subject.line), *[(o.file, o.line) for o in verdict.obstacles]]
    for file, line in locations:
        if conditional := _find_feature_conditional(_read_source(file, directories), line):
            macro, macro_line = conditional
            location = f"{os.path.basename(file)}:{macro_line}"
            causes.insert(
                0,
                f"the code at {location} depends on {macro}, which the preprocessor "
                "does not define for a clone",
            )
            advice.insert(
                0,
                "move that code to a function with a `target` attribute, and choose it with "
                "__builtin_cpu_supports",
            )
            break
    return causes, advice


def _read_source(file: str, directories: list[str]) -> list[str]:
    paths = [Path(directory, file) for directory in directories]
    path = next(filter(os.path.isfile, paths), None)
    return path.read_text(errors="replace").split("\n") if path else []


def _find_feature_conditional(lines: list[str], start_line: int) -> tuple[str, int] | None:
    """Returns the macro and line of an `#if` that overlaps the function or loop at `start_line`."""
    end_line = _find_block_end(lines, start_line)
    # For each open conditional: its first line, and the lines that name a feature macro.
    stack: list[tuple[int, list[tuple[str, int]]]] = []
    for number, text in enumerate(lines, 1):
        if not (directive := _CONDITIONAL.match(text)):
            continue
        if directive[1] == "if":
            stack.append((number, []))
        if stack and directive[1] != "endif":
            stack[-1][1].extend((macro, number) for macro in _FEATURE_MACRO.findall(text))
        elif stack:
            first_line, macros = stack.pop()
            if macros and first_line <= end_line and number >= start_line:
                return macros[0]
    return None


def _find_block_end(lines: list[str], start_line: int) -> int:
    """Returns the line that closes the first brace, or that ends a statement before any brace."""
    depth, has_brace = 0, False
    for number, text in enumerate(lines[start_line - 1 :], start_line):
        depth += text.count("{") - text.count("}")
        has_brace |= "{" in text
        if depth <= 0 and (has_brace or text.rstrip().endswith(";")):
            return number
    return start_line
