"""The phases of `cloneprune optimize`, and the clean-up that follows any failure.

1. The plain build is profiled, and its binaries are copied aside.
2. A counting build and a tuning build compile only the hot files, and the candidates are timed.
   A second tuning build may add combined recipes.
3. On request, a native build is made and copied aside.
4. The release build applies the plan, and is timed against the copies. It stays in the tree.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cloneprune import options
from cloneprune.auto.targets import CloneTarget, parse_targets
from cloneprune.formats.plan import Plan
from cloneprune.optimize.account import FunctionAccount, account_for_time
from cloneprune.optimize.baseline import Baseline, Profile, read_file_identities
from cloneprune.optimize.builder import BuildCost, Builder, terminate_descendants
from cloneprune.optimize.comparison import (
    NATIVE,
    PER_CALL,
    PLAIN,
    RELEASE,
    BuildComparison,
    Speedup,
)
from cloneprune.optimize.interleaving import BuildSwitch, Snapshot, create_snapshot
from cloneprune.optimize.search import CandidateSearch, SearchResult, list_runnable_targets
from cloneprune.optimize.settings import Settings
from cloneprune.optimize.workspace import Workspace, remove_build_files
from cloneprune.reporting.files import write_atomically
from cloneprune.reporting.plan import serialize_plan
from cloneprune.tune.progress import Progress

_DEFAULT_TARGETS = frozendict({"x86-64": "x86-64-v3,x86-64-v4", "aarch64": "sve2"})
_MAX_COMPARISON_SECONDS = 35


@dataclass(frozen=True)
class OptimizationResult:
    plan_path: str
    targets: list[str]
    clone_count: int
    added_bytes: int
    code_growth: float
    is_fixed_time: bool
    # None if the plan has no clone that this machine runs.
    speedup: Speedup | None
    native_speedup: Speedup | None
    native_flags: list[str]
    functions: list[FunctionAccount]
    builds: list[BuildCost]
    # The wall time outside the builds.
    timing_seconds: float


class Optimizer:
    def __init__(self, settings: Settings, workspace: Workspace, progress: Progress) -> None:
        self._settings, self._workspace, self._progress = settings, workspace, progress
        self._builder = Builder(settings.build_command, workspace, progress)
        self._baseline = Baseline(settings.workloads, progress, settings.first_run_timeout)
        self._profile_options = {options.WORKSPACE: [str(workspace.directory)]}
        # The plain build's outputs, and those of them that the comparison swaps.
        self._output_paths: list[str] = []
        self._swapped_paths: list[str] = []
        self._snapshots: dict[str, Snapshot] = {}
        self._is_concurrent = not settings.alternates

    def run_optimization(self) -> OptimizationResult:
        try:
            return self._run_phases()
        except BaseException as error:
            # After a mere error, a daemon that the build started may be meant to stay.
            if isinstance(error, KeyboardInterrupt):
                terminate_descendants()
            self._workspace.remove_outputs()
            raise

    def _run_phases(self) -> OptimizationResult:
        start_time, settings = time.monotonic(), self._settings
        profile = self._profile_plain_build()
        architecture = profile.architecture
        targets = parse_targets(settings.targets or _DEFAULT_TARGETS[architecture], architecture)
        searcher = CandidateSearch(settings, self._workspace, self._builder, self._progress)
        search = searcher.run_search(profile, targets)
        is_fixed_time = search.has_variable_work or (
            not search.has_constant_work and self._baseline.runs_for_fixed_time()
        )
        native_flags = []
        if settings.compares_native and not is_fixed_time:
            native_flags = _choose_native_flags(targets, architecture)
            self._make_native_build(native_flags)
        with self._replace_plan():
            self._make_release_build(search.plan, search)
            speedups = self._compare_builds(search, profile, is_fixed_time)
            speedup = speedups.get(RELEASE)
            if is_discarded := bool(speedup and speedup.is_slower):
                remove_build_files(self._output_paths)
                self._make_release_build(Plan(), search)
        functions = account_for_time(profile, search, is_discarded, self._workspace)
        selection = search.tuning.selection if search.tuning and not is_discarded else None
        added_bytes = selection.added_bytes if selection else 0
        build_seconds = sum(cost.wall_seconds for cost in self._builder.costs)
        return OptimizationResult(
            plan_path=settings.plan_path,
            targets=[target.name for target in reversed(targets)],
            clone_count=sum(len(function.clones) for function in functions),
            added_bytes=added_bytes,
            code_growth=added_bytes / max(profile.code_bytes, 1),
            is_fixed_time=is_fixed_time,
            speedup=speedup,
            native_speedup=speedups.get(NATIVE),
            native_flags=native_flags,
            functions=functions,
            builds=self._builder.costs,
            timing_seconds=time.monotonic() - start_time - build_seconds,
        )

    def _profile_plain_build(self) -> Profile:
        self._builder.run_command(PLAIN, self._profile_options)
        self._progress.start_phase("profiling the workload")
        self._baseline.warm_up(PLAIN)
        identities = read_file_identities(self._workspace.find_outputs())
        self._baseline.calibrate_workloads(self._settings.compares_output)
        profile = self._baseline.collect_profile(self._workspace)
        self._output_paths = self._workspace.find_outputs()
        self._swapped_paths = [binary.path for binary in profile.binaries]
        final_identities = read_file_identities(self._output_paths)
        if any(
            path not in final_identities
            or identities.get(path) not in (None, final_identities[path])
            for path in self._swapped_paths
        ):
            # Each run links or installs the binaries anew, so its inputs are swapped instead.
            self._swapped_paths = [
                path for path, _ in identities.items() & final_identities.items()
            ]
            self._is_concurrent = False
        self._save_binaries(PLAIN)
        return profile

    def _save_binaries(self, build: str) -> None:
        directory = self._workspace.directory / build
        self._snapshots[build] = create_snapshot(self._swapped_paths, directory)

    def _make_native_build(self, flags: list[str]) -> None:
        self._workspace.remove_outputs()
        self._builder.run_command(NATIVE, self._profile_options, flags)
        for workload in self._settings.workloads:
            # The workload may link its programs. The comparison reports a failure.
            workload.run_command({}, self._settings.first_run_timeout)
        self._save_binaries(NATIVE)

    @contextlib.contextmanager
    def _replace_plan(self) -> Iterator[None]:
        """The release build reads the plan at its final path, which dependency files record."""
        path = Path(self._settings.plan_path)
        old_contents = path.read_bytes() if path.exists() else None
        try:
            yield
        except BaseException:
            remove_build_files(self._output_paths)
            if old_contents is None:
                path.unlink(missing_ok=True)
            else:
                write_atomically(str(path), old_contents)
            raise

    def _make_release_build(self, plan: Plan, search: SearchResult) -> None:
        self._workspace.remove_outputs()
        path = self._settings.plan_path
        write_atomically(path, serialize_plan(plan, search.build.reports if search.build else []))
        self._builder.run_command(RELEASE, {options.PLAN: [os.path.abspath(path)]})

    def _compare_builds(
        self, search: SearchResult, profile: Profile, is_fixed_time: bool
    ) -> dict[str, Speedup]:
        builds = [*self._snapshots, *[RELEASE] * search.has_timed_clone]
        if builds == [PLAIN]:
            return {}
        self._progress.start_phase("comparing the builds")
        self._baseline.warm_up(RELEASE)
        with contextlib.closing(BuildSwitch(RELEASE)) as switch:
            switch.add_builds(self._snapshots)
            comparison = BuildComparison(self._baseline, switch, builds, self._progress)
            comparison.check_output()
            if not is_fixed_time:
                limit = min(self._settings.time_limit or float("inf"), _MAX_COMPARISON_SECONDS)
                return comparison.measure_speedups(self._is_concurrent, profile.is_serial, limit)
        factor, margin = search.estimate_speedup()
        output, seconds = comparison.get_output_state(RELEASE), self._baseline.cpu_seconds
        return {RELEASE: Speedup(factor, margin, seconds, seconds / factor, 0, PER_CALL, output)}


def _choose_native_flags(targets: list[CloneTarget], architecture: str) -> list[str]:
    """Returns the flags for the best of `targets` that this machine runs, or else for its CPU."""
    if not (runnable := list_runnable_targets(targets, architecture)):
        return ["-O3", "-march=native"]
    parts = runnable[0].name.split("+")
    if architecture == "aarch64":
        return ["-O3", "+".join(["-march=armv8-a", *parts])]
    return ["-O3", *[f"-march={p}" if p.startswith("x86-64") else f"-m{p}" for p in parts]]
