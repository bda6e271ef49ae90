"""Count the validation results of the clones that --auto selects in real programs."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench.markdown import print_table
from bench.options import create_list_type, create_parser, save_json
from bench.speed.builder import Builder
from bench.speed.builds import LEVELS, create_comparisons
from bench.speed.programs import PROGRAMS
from ci.cpu import AUTOMATIC_TARGETS
from ci.toolchains import TOOLCHAINS
from cloneprune.formats.check import DIFFERS, UNCHECKED, Check
from cloneprune.formats.report import list_report_paths, read_reports

_KEPT_FIRST_ATTEMPT, _KEPT_AFTER_RETRY = "kept at once", "kept on another try"
_CLONE_RESULTS = (_KEPT_FIRST_ATTEMPT, _KEPT_AFTER_RETRY, DIFFERS, UNCHECKED)


def _read_clone_results(report_directory: Path) -> Iterator[tuple[str, str, Check]]:
    """Yield (symbol, result, first check) for each clone that is kept or rejected by validation."""
    for path in list_report_paths(str(report_directory)):
        report = read_reports(path)[-1]
        for verdict in report.verdicts:
            for first_check in report.checks.get(verdict.symbol, [])[:1]:
                if verdict.is_in_object:
                    yield (
                        verdict.symbol,
                        _KEPT_FIRST_ATTEMPT if first_check.has_passed else _KEPT_AFTER_RETRY,
                        first_check,
                    )
                elif not first_check.has_passed and verdict.reason.endswith(first_check.reason):
                    yield verdict.symbol, first_check.state, first_check


def _format_cell(counts: Counter[str], column: str) -> str:
    if column in _CLONE_RESULTS:
        return str(counts[column])
    return (
        f"{(counts[_KEPT_FIRST_ATTEMPT] + counts[_KEPT_AFTER_RETRY]) / max(counts.total(), 1):.1%}"
    )


def main(arguments: list[str]) -> int:
    parser = create_parser("checks", __doc__)
    parser.add_argument("--programs", type=create_list_type(PROGRAMS), default=list(PROGRAMS))
    parser.add_argument("--levels", type=create_list_type(LEVELS), default=list(LEVELS))
    options = parser.parse_args(arguments)
    toolchain = TOOLCHAINS[options.toolchain]
    targets = AUTOMATIC_TARGETS[toolchain.arch]
    tables = create_comparisons(toolchain.arch, targets, ["auto"], options.levels, False)
    builds = dict.fromkeys(table.candidate for table in tables if table.candidate)
    counts: dict[str, Counter[str]] = {build.level: Counter() for build in builds}
    failures = []
    for name in options.programs:
        for build in builds:
            with tempfile.TemporaryDirectory() as report_directory:
                Builder(
                    PROGRAMS[name], toolchain, ["--report", report_directory], False
                ).get_build_output(build)
                for symbol, clone_result, check in _read_clone_results(Path(report_directory)):
                    counts[build.level][clone_result] += 1
                    if clone_result != _KEPT_FIRST_ATTEMPT:
                        failures.append(
                            f"- {name} -{build.level}, {symbol}, {clone_result}: {check.reason}"
                        )
    columns = [*_CLONE_RESULTS, "checked and kept"]
    title = f"Checks with {toolchain.name}"
    print_table(title, counts, columns, lambda level, column: _format_cell(counts[level], column))
    print(*failures, sep="\n")
    save_json(options, levels=counts, alarms=failures)
    return 0
