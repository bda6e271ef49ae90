"""The functions of a tuning build and their versions, read from its reports."""

import os
from dataclasses import dataclass, field

from cloneprune.auto.specialization import LoopParameter
from cloneprune.formats.estimate import CloneEstimate, CodeSize
from cloneprune.formats.plan import PlanTarget, compute_digest
from cloneprune.formats.report import Report, translate_parse_errors
from cloneprune.formats.syntax import unescape_field
from cloneprune.merge import collect_targets
from cloneprune.reporting.entries import format_name
from cloneprune.tune.build import DROPS_CALLS_SECTION, LOOP_PARAMETERS_SECTION


@dataclass(eq=False)
class TunedVersion:
    """A candidate clone, or the original, whose `estimate` and `target` are None."""

    function: TunedFunction = field(repr=False)
    estimate: CloneEstimate | None = None
    target: PlanTarget | None = None
    # These two fields are set when the workload first calls the function.
    is_runnable: bool = False
    code_bytes: int = 0
    # Describes how the version changed the workload's result; empty if it did not.
    fault: str = ""

    @property
    def recipe_name(self) -> str:
        return self.estimate.entry.recipe_name if self.estimate else "original"

    @property
    def is_usable(self) -> bool:
        return self.is_runnable and not self.fault and self in self.function.linked_versions

    def get_estimate(self) -> CloneEstimate:
        assert self.estimate
        return self.estimate

    def can_run_on(self, target: PlanTarget) -> bool:
        return self.target is None or target.implies(self.target)

    def describe_clone(self) -> str:
        assert self.target
        return f"{self.recipe_name} clone of {self.function.name} for {self.target.name}"


@dataclass(frozen=True)
class InlinedCalls:
    """The calls of one callee that a function's original makes, and its candidates inline."""

    symbol: str
    # The calls of the callee for each call of the function.
    call_ratio: float
    # Their fraction of the run time in the profile, for a round that has not timed the callee.
    time_fraction: float


class TunedFunction:
    """One compiled function. Several files, and so several `reports`, may contain identical code."""

    def __init__(self, key: int, estimates: list[CloneEstimate], targets: list[PlanTarget]) -> None:
        self.key = key
        self.symbol = self.name = estimates[0].entry.function
        self.reports: list[Report] = []
        # Whether a candidate replaces a library call of the original with inline code.
        self.drops_calls = False
        self.inlined_calls: list[InlinedCalls] = []
        self.loop_parameters: list[LoopParameter] = []
        self._targets = {target.name: target for target in targets}
        self.original = TunedVersion(self)
        self.candidates = [TunedVersion(self, e, self._targets[e.entry.target]) for e in estimates]
        # The versions that the current binaries have, in the selector's order.
        self.linked_versions = self.versions

    @property
    def versions(self) -> list[TunedVersion]:
        return [self.original, *self.candidates]

    @property
    def plan_key(self) -> tuple[str, str]:
        """Equal for all compiles of one source function."""
        return self.reports[0].unit, self.symbol

    def find_candidate(self, target: PlanTarget | None, recipe_name: str) -> TunedVersion | None:
        matches = (
            v for v in self.candidates if v.target is target and v.recipe_name == recipe_name
        )
        return next((version for version in matches if not version.fault), None)

    def merge_recompiled(self, recompiled: TunedFunction) -> None:
        """Links the versions of `recompiled`, which is this function in a later tuning build."""
        known = {version.get_estimate().entry.fingerprint: version for version in self.candidates}
        self.key, self.linked_versions = recompiled.key, [self.original]
        self.drops_calls |= recompiled.drops_calls
        for estimate in map(TunedVersion.get_estimate, recompiled.candidates):
            if not (version := known.get(estimate.entry.fingerprint)):
                version = TunedVersion(self, estimate, self._targets[estimate.entry.target])
                self.candidates.append(version)
            self.linked_versions.append(version)


class TuningBuild:
    def __init__(self, directory: str, reports: list[Report]) -> None:
        self.directory, self.reports = directory, reports
        self.targets = collect_targets(reports)[::-1]
        self.functions: dict[int, TunedFunction] = {}
        size = CodeSize()
        for report in reports:
            with translate_parse_errors(report.path):
                size.add_rows(report.get_rows("code-size"))
                self._add_functions(report)
        self.code_bytes = size.get_total()

    def _add_functions(self, report: Report) -> None:
        by_symbol: dict[str, list[CloneEstimate]] = {}
        for estimate in map(CloneEstimate.from_row, report.get_rows("offers")):
            if estimate.entry.recipe_name:
                by_symbol.setdefault(estimate.entry.function, []).append(estimate)
        subjects = {verdict.subject.symbol: verdict.subject for verdict in report.verdicts}
        parameters: dict[str, list[LoopParameter]] = {}
        for row in report.get_rows(LOOP_PARAMETERS_SECTION):
            symbol, *fields = map(unescape_field, row.split("\t"))
            parameters.setdefault(symbol, []).append(LoopParameter(*map(int, fields)))
        for symbol, estimates in by_symbol.items():
            # plugin/transform/selector.cc computes the same key.
            key = int(
                compute_digest(symbol, *[estimate.entry.fingerprint for estimate in estimates]), 16
            )
            function = self.functions.setdefault(key, TunedFunction(key, estimates, self.targets))
            function.name = format_name(subjects[symbol])
            function.drops_calls = symbol in report.get_rows(DROPS_CALLS_SECTION)
            function.loop_parameters = parameters.get(symbol, [])
            function.reports.append(report)

    def merge_recompiled(self, reports: list[Report]) -> None:
        """Adds the candidates of a later build, which compiled some files again as `reports`."""
        later_functions = TuningBuild(self.directory, reports).functions.values()
        units = {report.unit for report in reports}
        for function in self.functions.values():
            if any(report.unit in units for report in function.reports):
                function.linked_versions = []
        for later in later_functions:
            matches = [f for f in self.functions.values() if f.plan_key == later.plan_key]
            if len(matches) > 1:
                names = _get_report_names(later)
                matches = [function for function in matches if names & _get_report_names(function)]
            for function in matches[:1]:
                function.merge_recompiled(later)

    def list_called_functions(self) -> list[TunedFunction]:
        return [function for function in self.functions.values() if function.original.is_runnable]

    def list_called_candidates(self) -> list[TunedVersion]:
        return [
            version for function in self.list_called_functions() for version in function.candidates
        ]

    def list_runnable_targets(self) -> list[PlanTarget]:
        """Returns the targets with a candidate that the workload's CPU can run, lowest first."""
        runnable = {clone.target for clone in self.list_called_candidates() if clone.is_runnable}
        return [target for target in self.targets if target in runnable]


def _get_report_names(function: TunedFunction) -> set[str]:
    """A report's name identifies its compile command and working directory."""
    return {os.path.basename(report.path) for report in function.reports}
