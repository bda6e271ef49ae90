"""Measures how much of its saving a plan keeps after the code, the options or the compiler change.

A plan is made once, with --old-toolchain. For each change, the plain build and the build with that
plan are timed together. --toolchain is the compiler after the change of compiler.
"""

import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.markdown import print_table
from bench.options import create_list_type, create_parser, save_json
from bench.process import CLONEPRUNE, get_plugin_flags, run_cloneprune, run_command
from bench.speed.builds import get_baseline_build
from bench.speed.programs import (
    MEASURED_INPUT,
    PROGRAMS,
    TRAINING_INPUT,
    BenchmarkProgram,
    ProgramLanguage,
)
from bench.speed.timing import TimedCommand, compute_median_ratio, run_on_one_core
from bench.speed.tree import BuildTree, read_compile_seconds
from ci.toolchains import TOOLCHAINS, Toolchain

_TARGET, _CLONE_SUFFIX = "x86-64-v3", ".arch_x86_64_v3"
_HARDENING_FLAGS = (
    *("-fstack-protector-strong", "-fstack-clash-protection", "-fcf-protection"),
    *("-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=3", "-D_GLIBCXX_ASSERTIONS"),
)
# The edit: an assertion that the compiler cannot remove. It is a declaration, as C90 requires.
_ASSERTION = (
    " static volatile char has_failed;"
    " __attribute__((unused)) int assertion = has_failed ? __builtin_abort(), 0 : 0;"
)
# This allows K&R parameter declarations. A macro call that defines a function does not match.
_FUNCTION_HEADER = re.compile(r"[^;{}#]*[a-z][^;{}#]*\)(?:\s*\w[^;{}#()]*;[^\n{}]*\n)*[\s\w]*\{")
_UNCHANGED = "unchanged"
_CHANGES = ("edit", "hardening", "compiler")
# A ratio of savings is dominated by noise where the plan saves less than this.
_MIN_SAVING = 0.02


@dataclass(frozen=True)
class PlanResult:
    """A build with the plan, compared with the plain build of the same code and options."""

    saving: float
    clone_count: int
    lost_entries: list[str]
    compile_ratio: float
    has_equal_output: bool


class _Experiment:
    """Builds one program with one compiler, in a private tree under `directory`."""

    def __init__(self, program: BenchmarkProgram, toolchain: Toolchain, directory: Path) -> None:
        self._program, self._cc = program, toolchain.cc
        self._tree = BuildTree(program, toolchain)
        self._tree.cache_directory = self._directory = directory / toolchain.name
        self._flags = self._tree.get_flags(get_baseline_build(toolchain.arch, "O2"))

    def create_plan(self, planner: str) -> Path:
        directory = self._create_directory("planning")
        plan, reports = directory / "plan", directory / "reports"
        workload = [directory / "workload", TRAINING_INPUT, str(self._program.repeats)]
        if planner == "optimize":
            self._tree.prepare_build(self._flags, (), directory)
            link = shlex.join(self._tree.get_link_command(directory))
            build = f"{self._tree.format_library_command(directory)} && {link}"
            options = ["--build", build, "--auto", _TARGET, "-o", str(plan)]
            self._tree.run_in_tree([CLONEPRUNE, "optimize", *options, "--", *map(str, workload)])
            return plan
        arguments = ["--auto", _TARGET, "--tune" if planner == "tune" else "--report", str(reports)]
        self._build_workload(directory, get_plugin_flags(self._cc, arguments))
        if planner == "tune":
            run_cloneprune("tune", reports, "-o", plan, "--", *map(str, workload))
        else:
            run_cloneprune("plan", reports, "-o", plan)
        return plan

    def measure_plan(
        self, plan: Path, name: str, rounds: int, flags: Sequence[str] = ()
    ) -> PlanResult:
        plain, planned = (self._create_directory(f"{name}-{kind}") for kind in ("plain", "plan"))
        plan_flags = get_plugin_flags(self._cc, ["--plan", plan])
        programs = [
            self._build_workload(plain, flags),
            self._build_workload(planned, [*flags, *plan_flags]),
        ]
        arguments = [MEASURED_INPUT, str(self._program.repeats)]
        commands = [TimedCommand([str(program), *arguments], {}) for program in programs]
        runs = [run_on_one_core(commands) for _ in range(rounds)]
        plain_costs, costs = ([run[index].cpu_seconds for run in runs] for index in (0, 1))
        return PlanResult(
            1 - compute_median_ratio(costs, plain_costs),
            len(_list_cloned_symbols(planned)),
            re.findall(r"ignoring the plan for (.*)", (planned / "make.log").read_text()),
            read_compile_seconds(planned) / read_compile_seconds(plain),
            len({process.stdout for run in runs for process in run}) == 1,
        )

    @contextmanager
    def edit_cloned_functions(self) -> Iterator[int]:
        """Add `_ASSERTION` to the cloned functions, and yield how many could be edited."""
        originals: dict[Path, str] = {}
        edit_count = 0
        for path, line in self._locate_cloned_functions():
            text = path.read_text("latin-1")
            start = sum(map(len, text.split("\n")[: line - 1])) + line - 1
            if match := _FUNCTION_HEADER.match(text, start):
                originals.setdefault(path, text)
                path.write_text(text[: match.end()] + _ASSERTION + text[match.end() :], "latin-1")
                edit_count += 1
        yield edit_count
        for path, text in originals.items():
            path.write_text(text, "latin-1")

    def _locate_cloned_functions(self) -> set[tuple[Path, int]]:
        """Build with debug information, which gives the line of each function's definition."""
        if self._program.language is ProgramLanguage.FORTRAN:
            return set()
        cloned = _list_cloned_symbols(self._directory / f"{_UNCHANGED}-plan")
        program = self._build_workload(self._create_directory("debug"), ["-g1"])
        listing = run_command(["nm", "--line-numbers", program]).stdout
        return {
            # stb's Makefile compiles temporary copies of its headers.
            (path if path.exists() else path.with_suffix(".h"), int(line))
            for symbol, file, line in re.findall(r"(?m) (\S+)\t(.*):(\d+)$", listing)
            if symbol in cloned and (path := Path(file).resolve()).is_relative_to(self._directory)
        }

    def _create_directory(self, name: str) -> Path:
        (self._directory / name).mkdir(parents=True)
        return self._directory / name

    def _build_workload(self, directory: Path, flags: Sequence[str]) -> Path:
        self._tree.make_library([*self._flags, *flags], (), directory)
        return self._tree.link_workload(directory)


def _list_cloned_symbols(directory: Path) -> list[str]:
    symbols = run_command(["nm", "-j", directory / "library.o"]).stdout.split()
    return [name.removesuffix(_CLONE_SUFFIX) for name in symbols if name.endswith(_CLONE_SUFFIX)]


def _measure_program(
    program: BenchmarkProgram, toolchains: list[Toolchain], planner: str, rounds: int
) -> dict[str, PlanResult]:
    with tempfile.TemporaryDirectory(prefix="cloneprune-bench-") as directory:
        old, new = (
            _Experiment(program, toolchain, Path(directory).resolve()) for toolchain in toolchains
        )
        plan = old.create_plan(planner)
        results = {_UNCHANGED: old.measure_plan(plan, _UNCHANGED, rounds)}
        with old.edit_cloned_functions() as edit_count:
            if edit_count:
                results["edit"] = old.measure_plan(plan, "edit", rounds)
        results["hardening"] = old.measure_plan(plan, "hardening", rounds, _HARDENING_FLAGS)
        results["compiler"] = new.measure_plan(plan, "compiler", rounds)
        return results


def _print_results(results: dict[str, dict[str, PlanResult]]) -> None:
    def format_saving(name: str, change: str) -> str | None:
        programs = [changes for program, changes in results.items() if name in (program, "all")]
        if not (programs := [changes for changes in programs if change in changes]):
            return None
        before, after = (
            sum(changes[key].saving for changes in programs) / len(programs)
            for key in (_UNCHANGED, change)
        )
        has_ratio = change != _UNCHANGED and before >= _MIN_SAVING
        return f"{after:.1%}" + (f" ({after / before:.0%})" if has_ratio else "")

    def format_build(name: str, change: str) -> str | None:
        if not (result := results[name].get(change)):
            return None
        output = "" if result.has_equal_output else ", OUTPUT DIFFERS"
        losses = len(result.lost_entries)
        return f"{result.clone_count}, {losses}, {result.compile_ratio:.1f}x{output}"

    columns = (_UNCHANGED, *_CHANGES)
    title = "Time saved by the plan (and the fraction of its first saving)"
    print_table(title, [*results, "all"], columns, format_saving)
    print_table("Clones, lost entries and compile time", results, columns, format_build)


def main(arguments: list[str]) -> int:
    parser = create_parser("stale", __doc__, rounds=5)
    parser.add_argument("--old-toolchain", choices=TOOLCHAINS, default="x86-14")
    parser.add_argument("--planner", choices=("auto", "tune", "optimize"), default="auto")
    parser.add_argument("--programs", type=create_list_type(PROGRAMS), default=list(PROGRAMS))
    options = parser.parse_args(arguments)
    toolchains = [TOOLCHAINS[options.old_toolchain], TOOLCHAINS[options.toolchain]]
    if toolchains[0] == toolchains[1] or {toolchain.arch for toolchain in toolchains} != {"x86-64"}:
        parser.error("--old-toolchain and --toolchain must be two different x86-64 compilers")
    results = {}
    for name in options.programs:
        results[name] = _measure_program(
            PROGRAMS[name], toolchains, options.planner, options.rounds
        )
        save_json(options, programs=results)
    _print_results(results)
    runs = [result for changes in results.values() for result in changes.values()]
    return 0 if all(result.has_equal_output for result in runs) else 1
