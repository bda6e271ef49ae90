"""Compiles candidates for the hot functions, and selects among them as `cloneprune tune` does."""

import math
import platform
from collections import defaultdict
from dataclasses import dataclass, field

from cloneprune import options
from cloneprune.auto.targets import CloneTarget
from cloneprune.binary.cpu import detect_cpu
from cloneprune.errors import UsageError
from cloneprune.formats.plan import Plan, PlanTarget
from cloneprune.formats.report import Report
from cloneprune.optimize.baseline import Profile
from cloneprune.optimize.builder import Builder
from cloneprune.optimize.counts import CounterFiles, FunctionCounts, choose_inlined_callees
from cloneprune.optimize.refinement import choose_refinements
from cloneprune.optimize.settings import Settings
from cloneprune.optimize.workspace import Workspace
from cloneprune.reporting.files import load_reports
from cloneprune.toolchain.driver import parse_architecture
from cloneprune.toolchain.tuning import SESSION_VARIABLE
from cloneprune.tune.candidates import InlinedCalls, TuningBuild
from cloneprune.tune.hot_functions import FILE_NAME, HotFunction, serialize_hot_functions
from cloneprune.tune.progress import Progress
from cloneprune.tune.recipes import HOT_RECIPES, UNROLLED
from cloneprune.tune.runner import LowCoverageError, NoCallError, WorkloadRunner
from cloneprune.tune.selection import VersionSelection, compute_budget
from cloneprune.tune.session import RunSchedule, Session
from cloneprune.tune.timings import Timings
from cloneprune.tune.tuner import TimeLimit, Tuner, TuningResult

# A function gets candidates if it has this fraction of the time. It needs more for a target that
# this machine cannot run, as only a large estimated gain earns a clone there.
_MIN_HOT_FRACTION, _MIN_UNTIMED_FRACTION = 0.007, 0.04
# A function with this fraction of the time gets this many variants, even beyond its compile time.
_DOMINANT_FRACTION, _DOMINANT_VARIANT_COUNT = 0.15, 4
# All builds together aim at this multiple of the plain build's CPU time, of which the release build
# takes the second number.
_TOTAL_TIME_FACTOR, _RELEASE_TIME_FACTOR = 5, 1.2
# The tuning build's candidates get this fraction of the rest, as each function exceeds its limit
# by one compile. They get at most the second multiple of the plain build, and at least the seconds.
_CANDIDATE_FRACTION, _MAX_CANDIDATE_FACTOR, _MIN_CANDIDATE_SECONDS = 0.7, 1.2, 3
_COUNTING, _TUNING, _REFINED = "counting", "tuning", "refined"
_FIRST_RACE_LIMIT, _SECOND_RACE_LIMIT = TimeLimit(15, 32), TimeLimit(7, 15)
# A workload whose calls grow by this factor with clones, every time, runs for a fixed time.
_MIN_WORK_RATIO, _CONFIRMATION_COUNT = 1.1, 3


@dataclass(frozen=True)
class SearchResult:
    # None if no function is hot.
    build: TuningBuild | None = None
    # None if the candidates cover almost none of the time.
    tuning: TuningResult | None = None
    # The best target that the workload's CPU runs.
    timed_target: PlanTarget | None = None
    # Whether the workload makes more calls when they are faster.
    has_variable_work: bool = False
    plan: Plan = field(default_factory=Plan)

    @property
    def has_timed_clone(self) -> bool:
        selected = self.tuning.selection.selected.values() if self.tuning else ()
        return any(version.is_runnable for versions in selected for version in versions)

    @property
    def has_constant_work(self) -> bool:
        return bool(self.tuning and self.timed_target and self.tuning.timings.has_constant_work)

    def estimate_speedup(self) -> tuple[float, float]:
        """Returns the factor and its margin for a fixed number of calls, from the clones' timings."""
        assert self.tuning and self.timed_target
        selection, timings = self.tuning.selection, self.tuning.timings
        versions = [selection.get_version(f, self.timed_target) for f in selection.selected]
        comparisons = [
            timings.compare_versions(v, v.function.original) for v in versions if v.estimate
        ]
        remainder = max(1 - sum(comparison.saving for comparison in comparisons), 1e-3)
        return 1 / remainder, math.hypot(*[c.margin for c in comparisons]) / remainder**2


def list_runnable_targets(targets: list[CloneTarget], architecture: str) -> list[CloneTarget]:
    """Assumes that an emulator runs every target."""
    if architecture != parse_architecture(platform.machine()):
        return targets
    return list(filter(detect_cpu().supports_target, targets))


class CandidateSearch:
    def __init__(
        self, settings: Settings, workspace: Workspace, builder: Builder, progress: Progress
    ) -> None:
        self._settings, self._workspace = settings, workspace
        self._builder, self._progress = builder, progress

    def run_search(self, profile: Profile, targets: list[CloneTarget]) -> SearchResult:
        fractions = _get_symbol_fractions(profile)
        if not (symbols := {key for key, value in fractions.items() if value >= _MIN_HOT_FRACTION}):
            return SearchResult()
        self._workspace.index_symbols(symbols)
        counts = self._count_branches(symbols)
        inlined = {symbol: _list_inlined_calls(symbol, counts, fractions) for symbol in counts}
        for symbol, calls in inlined.items():
            fractions[symbol] += sum(call.time_fraction for call in calls)
        functions = self._choose_hot_functions(fractions, targets, profile.architecture)
        for symbol in functions.keys() & counts.keys():
            functions[symbol].constant_arguments = counts[symbol].find_usual_arguments()
            functions[symbol].inlined_callees = [call.symbol for call in inlined[symbol]]
            for name in (symbol, *functions[symbol].inlined_callees):
                functions[symbol].branch_weights |= counts[name].encode_weights()
        # A function that --keep names may be in any file.
        has_named_functions = options.KEEP in self._settings.filter_options
        self._workspace.remove_outputs(None if has_named_functions else symbols)
        build = TuningBuild(*self._compile_candidates(_TUNING, functions, targets))
        for function in build.functions.values():
            callees = function.candidates[0].get_estimate().entry.recipe.inlined_callees
            calls = inlined.get(function.symbol, [])
            function.inlined_calls = [call for call in calls if call.symbol in callees]
        # The reports cover only the files that were compiled again.
        build.code_bytes = profile.code_bytes
        if not build.functions or not (runner := self._create_runner(build)):
            return SearchResult(build)
        tuner = Tuner(build, runner, self._progress)
        self._run_race(tuner, _FIRST_RACE_LIMIT)
        timings = tuner.timings
        budget = compute_budget(self._settings.budget_fraction, build.code_bytes)
        target = next(reversed(build.list_runnable_targets()), None)
        has_variable_work = False
        if target and not timings.has_constant_work:
            tuning = TuningResult(timings, VersionSelection(build, timings, budget))
            has_variable_work = _has_variable_work(runner, tuning, target)
        if functions := self._choose_refinements(build, timings, functions):
            # A caller that is hot only through its callees is not indexed, but shares their file.
            callees = [*function.inlined_callees for function in functions.values()]
            self._workspace.remove_outputs({*functions, *callees})
            _, reports = self._compile_candidates(_REFINED, functions, targets)
            build.merge_recompiled(reports)
            runner.register_versions(self._settings.first_run_timeout)
            self._run_race(tuner, _SECOND_RACE_LIMIT)
        tuning = TuningResult(timings, VersionSelection(build, timings, budget))
        plan = tuning.selection.create_plan()
        return SearchResult(build, tuning, target, has_variable_work, plan)

    def _count_branches(self, symbols: set[str]) -> dict[str, FunctionCounts]:
        """Instruments the files that define `symbols`. The counts of a failed run are still valid."""
        workspace, files = self._workspace, CounterFiles(self._workspace.directory, symbols)
        workspace.remove_outputs(symbols)
        selected = {options.WORKSPACE: [str(workspace.directory)], options.COUNT: [""]}
        self._builder.run_command(_COUNTING, selected)
        self._progress.start_phase("counting branches and calls")
        files.reset_counters()
        for workload in self._settings.workloads:
            workload.run_command({}, self._settings.first_run_timeout)
        return files.read_counts()

    def _get_remaining_seconds(self) -> float:
        """Returns the CPU time that is left for builds before the release build."""
        costs = [cost.cpu_seconds for cost in self._builder.costs]
        return (_TOTAL_TIME_FACTOR - _RELEASE_TIME_FACTOR) * costs[0] - sum(costs)

    def _choose_hot_functions(
        self, fractions: dict[str, float], targets: list[CloneTarget], architecture: str
    ) -> dict[str, HotFunction]:
        """Divides the compile time among the functions by their time, and among runnable targets."""
        fractions = {key: value for key, value in fractions.items() if value >= _MIN_HOT_FRACTION}
        plain, counting = self._builder.costs
        # The tuning build compiles the same files as the counting build.
        seconds = _CANDIDATE_FRACTION * (self._get_remaining_seconds() - counting.cpu_seconds)
        seconds = min(seconds, _MAX_CANDIDATE_FACTOR * plain.cpu_seconds)
        seconds = max(seconds, _MIN_CANDIDATE_SECONDS)
        runnable = list_runnable_targets(targets, architecture)
        functions: dict[str, HotFunction] = defaultdict(HotFunction)
        for symbol, fraction in fractions.items():
            for target in targets:
                if target in runnable:
                    limit = seconds * fraction / sum(fractions.values()) / len(runnable)
                    functions[symbol].add_target(target.name, limit, list(HOT_RECIPES))
                elif fraction >= _MIN_UNTIMED_FRACTION:
                    functions[symbol].add_target(target.name, 0, [UNROLLED])
            if symbol in functions and fraction >= _DOMINANT_FRACTION:
                functions[symbol].min_variant_count = _DOMINANT_VARIANT_COUNT
        return dict(functions)

    def _choose_refinements(
        self, build: TuningBuild, timings: Timings, functions: dict[str, HotFunction]
    ) -> dict[str, HotFunction]:
        """Returns those of `functions` that get combined recipes, and changes their targets."""
        seconds = self._get_remaining_seconds(), self._builder.costs[0].cpu_seconds
        for function in functions.values():
            function.seconds_by_target = {}
        for refinement, limit in choose_refinements(build, timings, *seconds).items():
            if hot_function := functions.get(refinement.function.symbol):
                hot_function.add_target(refinement.target.name, limit, refinement.recipe_names)
        return {symbol: f for symbol, f in functions.items() if f.seconds_by_target}

    def _compile_candidates(
        self, name: str, functions: dict[str, HotFunction], targets: list[CloneTarget]
    ) -> tuple[str, list[Report]]:
        """Runs the build called `name`. Returns its report directory and its reports."""
        workspace, filters = self._workspace, self._settings.filter_options
        (workspace.directory / FILE_NAME).write_bytes(serialize_hot_functions(functions))
        directory = str(workspace.directory / f"{name}-reports")
        selected = {
            options.AUTOMATIC: [",".join(target.name for target in targets)],
            options.TUNE: [directory],
            options.WORKSPACE: [str(workspace.directory)],
        }
        self._builder.run_command(name, selected | filters)
        self._progress.start_phase("timing the candidates")
        return directory, load_reports(directory)

    def _create_runner(self, build: TuningBuild) -> WorkloadRunner | None:
        """Returns None if the functions with candidates have almost none of the time."""
        settings = self._settings
        session = Session(str(self._workspace.directory / "session"), build)
        runner = WorkloadRunner(build, session, settings.workloads, self._progress.print_note)
        for workload in settings.workloads:
            # As after any build, the first run may compile or install something.
            workload.run_command({}, settings.first_run_timeout)
        try:
            runner.calibrate_workloads(settings.first_run_timeout, settings.compares_output)
        except LowCoverageError:
            return None
        except NoCallError as error:
            raise UsageError(
                "the workload calls none of the tuning build's candidates; it must pass on the "
                f"environment variable {SESSION_VARIABLE}, and the build command must replace "
                "every copy of the program that it runs"
            ) from error
        return runner

    def _run_race(self, tuner: Tuner, default_limit: TimeLimit) -> None:
        seconds = self._settings.time_limit
        tuner.run_race(TimeLimit(seconds) if seconds else default_limit)


def _get_symbol_fractions(profile: Profile) -> dict[str, float]:
    fractions: dict[str, float] = defaultdict(float)
    for location, fraction in profile.time_fractions.items():
        if location.is_in_build:
            fractions[location.symbol] += fraction
    return fractions


def _list_inlined_calls(
    symbol: str, counts: dict[str, FunctionCounts], fractions: dict[str, float]
) -> list[InlinedCalls]:
    calls = []
    for callee, fraction in choose_inlined_callees(symbol, counts, fractions).items():
        call_count = counts[callee].call_count * fraction / fractions[callee]
        calls.append(InlinedCalls(callee, call_count / counts[symbol].call_count, fraction))
    return calls


def _has_variable_work(runner: WorkloadRunner, tuning: TuningResult, target: PlanTarget) -> bool:
    """Finds a workload that measures its own CPU time, which stopping it does not reveal."""
    selection = tuning.selection
    schedule = RunSchedule({f: [selection.get_version(f, target)] for f in selection.selected})
    functions = [version.function for version in schedule.list_candidates()]
    fractions = {f: tuning.timings.get_time_fraction(f.original) for f in functions}
    if not sum(fractions.values()):
        return False
    for _ in range(_CONFIRMATION_COUNT):
        if not (before := runner.run_schedule(RunSchedule())):
            return False
        if not (after := runner.run_schedule(schedule)):
            return False
        work = sum(
            fraction * after.profile.count_calls(f) / max(before.profile.count_calls(f), 1)
            for f, fraction in fractions.items()
        )
        if work < _MIN_WORK_RATIO * sum(fractions.values()):
            return False
    return True
