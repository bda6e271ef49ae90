"""Accounts for the workload's time: each hot function's clones, or the reason that it has none."""

import math
import os
from dataclasses import dataclass, field

from cloneprune.auto.rejection import RejectionKind
from cloneprune.formats.verdict import Verdict
from cloneprune.optimize.advice import NO_ADVICE, explain_source, suggest_option
from cloneprune.optimize.baseline import Profile
from cloneprune.optimize.search import SearchResult
from cloneprune.optimize.symbols import CodeLocation
from cloneprune.optimize.workspace import Workspace
from cloneprune.reporting.entries import format_name
from cloneprune.reporting.names import demangle, demangle_text, format_count
from cloneprune.tune.benefit import get_size
from cloneprune.tune.candidates import TunedFunction, TunedVersion
from cloneprune.tune.recipes import DEFAULT
from cloneprune.tune.table import compute_speedup, format_speedup
from cloneprune.tune.tuner import TuningResult

# A function without a clone is listed if it has this fraction of the time.
_MIN_LISTED_FRACTION = 0.015
_DUPLICATE_PREFIX = RejectionKind.DUPLICATE_CODE.value.format("")


@dataclass(frozen=True)
class CloneAccount:
    target: str
    recipe: str
    bytes: int
    speedup: float
    # None if this machine cannot run the clone, so that `speedup` is an estimate.
    margin: float | None


@dataclass
class FunctionAccount:
    name: str
    symbol: str
    binary: str
    time_share: float
    is_in_build: bool
    file: str = ""
    line: int = 0
    clones: list[CloneAccount] = field(default_factory=list)
    # Every candidate that was timed, fastest first.
    candidates: list[CloneAccount] = field(default_factory=list)
    # Why the function has no clone, and the option or edit that would help.
    cause: str | None = None
    advice: str | None = None


def account_for_time(
    profile: Profile, search: SearchResult, is_plan_discarded: bool, workspace: Workspace
) -> list[FunctionAccount]:
    verdicts: dict[str, list[Verdict]] = {}
    for report in search.build.reports if search.build else ():
        for verdict in report.verdicts:
            verdicts.setdefault(verdict.subject.symbol, []).append(verdict)
    tuned: dict[str, list[TunedFunction]] = {}
    for function in search.tuning.selection.selected if search.tuning else ():
        tuned.setdefault(function.symbol, []).append(function)
    directories = list(dict.fromkeys(row.working_directory for row in workspace.read_compiles()))
    callers = (
        _find_inlining_callers(search.tuning) if search.tuning and not is_plan_discarded else {}
    )
    outputs = {binary.path for binary in profile.binaries}
    accounts = []
    for location, fraction in _merge_locations(profile, list(tuned)).items():
        symbol = location.symbol
        account = FunctionAccount(
            demangle(symbol), symbol, location.binary, fraction, location.is_in_build
        )
        if not location.is_in_build:
            _explain_foreign_code(account, location.binary in outputs)
        elif subject := next((verdict.subject for verdict in verdicts.get(symbol, ())), None):
            account.name = format_name(subject)
            account.file, account.line = subject.file, subject.line
            if search.tuning:
                account.candidates = _list_candidates(tuned.get(symbol, []), search.tuning)
            if search.tuning and not is_plan_discarded:
                account.clones = _list_clones(tuned.get(symbol, []), search.tuning)
            if not account.clones and symbol in callers:
                account.cause = f"it is inlined into the clone of {', '.join(callers[symbol])}"
            elif not account.clones and fraction >= _MIN_LISTED_FRACTION:
                measured = _explain_timing(tuned[symbol][0], search) if symbol in tuned else ""
                _explain_function(account, verdicts[symbol], measured, directories)
        else:
            account.cause = "the tuning build did not compile it, or the source multiversions it"
            account.advice = "if it has versions, `cloneprune flags --dump` shows what each gains"
        if account.clones or fraction >= _MIN_LISTED_FRACTION:
            accounts.append(account)
    return accounts


def _find_inlining_callers(tuning: TuningResult) -> dict[str, list[str]]:
    """Maps each callee's symbol to the names of the functions whose selected clones inline it."""
    callers: dict[str, list[str]] = {}
    for function, versions in tuning.selection.selected.items():
        for call in function.inlined_calls if versions else ():
            callers.setdefault(call.symbol, []).append(function.name)
    return callers


def _merge_locations(profile: Profile, tuned_symbols: list[str]) -> dict[CodeLocation, float]:
    """Counts a function of the build once, in the binary where it takes the most time."""
    locations: dict[str | CodeLocation, CodeLocation] = {}
    fractions: dict[CodeLocation, float] = {}
    unsampled = {CodeLocation("", symbol, True): 0.0 for symbol in tuned_symbols}
    for location, fraction in (profile.time_fractions | unsampled).items():
        first = locations.setdefault(
            location.symbol if location.is_in_build else location, location
        )
        fractions[first] = fractions.get(first, 0) + fraction
    return dict(sorted(fractions.items(), key=lambda item: -item[1]))


def _explain_foreign_code(account: FunctionAccount, is_in_output: bool) -> None:
    binary = os.path.basename(account.binary)
    if not binary:
        account.name = "(code outside any file)"
        account.cause = "it is generated at run time, or belongs to the kernel or an emulator"
        account.advice = "no compiler option changes it"
        return
    account.name = account.name or f"(code in {binary})"
    if is_in_output:
        account.cause = f"it is linked into {binary}, but this build did not compile it with GCC"
        account.advice = (
            "if it is neither assembly, a call stub nor a prebuilt library, clean the build first"
        )
    else:
        account.cause = f"it is in {binary}, outside the build"
        account.advice = f"use it less, or optimize the build of {binary} too"


def _list_clones(functions: list[TunedFunction], tuning: TuningResult) -> list[CloneAccount]:
    return [
        _describe_version(version, size, tuning)
        for function in functions
        for version, size in tuning.selection.selected[function].items()
    ]


def _list_candidates(functions: list[TunedFunction], tuning: TuningResult) -> list[CloneAccount]:
    versions = filter(tuning.timings.is_timed, [*function.candidates for function in functions])
    accounts = [_describe_version(version, get_size(version), tuning) for version in versions]
    return sorted(accounts, key=lambda account: -account.speedup)


def _describe_version(version: TunedVersion, size: int, tuning: TuningResult) -> CloneAccount:
    estimate, margin = version.get_estimate(), None
    speedup = estimate.original_cost / estimate.cost
    if version.is_runnable:
        comparison = tuning.timings.compare_versions(version, version.function.original)
        speedup, margin = compute_speedup(comparison)
    return CloneAccount(estimate.entry.target, version.recipe_name, size, speedup, margin)


def _explain_timing(function: TunedFunction, search: SearchResult) -> str:
    """Returns why none of the function's candidates is in the plan."""
    assert search.tuning
    timings, selection = search.tuning.timings, search.tuning.selection
    if selection.selected[function]:
        return "its clone gained in the tuning build, but the release build was no faster"
    if faulty := next((version for version in function.candidates if version.fault), None):
        return f"with the {faulty.describe_clone()}, {faulty.fault}"

    def get_pessimistic_saving(version: TunedVersion) -> float:
        comparison = timings.compare_versions(version, function.original)
        return comparison.saving - comparison.margin if math.isfinite(comparison.margin) else -1

    if not (versions := [version for version in function.candidates if version.is_runnable]):
        return "this machine cannot run its candidates, and none is estimated to gain enough"
    best = max(versions, key=get_pessimistic_saving)
    assert best.target
    rejection = selection.rejections[function, best.target]
    speedup = format_speedup(*compute_speedup(timings.compare_versions(best, function.original)))
    measurement = f"{format_count(len(versions), 'candidate')}, at best {speedup}"
    if rejection.kind is RejectionKind.INSIGNIFICANT_GAIN:
        return f"no faster when timed ({measurement})"
    return f"{rejection} ({measurement})"


def _explain_function(
    account: FunctionAccount, verdicts: list[Verdict], measured: str, directories: list[str]
) -> None:
    """`verdicts` begins with that of the lowest target's default recipe."""
    default = next((v for v in verdicts if v.symbol.endswith(f"_{DEFAULT}")), verdicts[0])
    rejection = demangle_text(default.reason.removeprefix("not cloned: ")) * default.prune
    if rejection.startswith(_DUPLICATE_PREFIX):
        rejection = "" if measured else "the target's instructions do not change its code"
    elif rejection and measured:
        rejection = f"its default clone was refused because {rejection}"
    source_causes, source_advice = explain_source(default, directories)
    causes = [rejection, measured]
    causes += [cause for cause in source_causes if cause not in rejection]
    account.cause = "; ".join(filter(None, causes)) or "it has too little of the time to be timed"
    advice = dict.fromkeys([suggest_option(rejection), suggest_option(measured), *source_advice])
    account.advice = "; ".join(filter(None, advice)) or NO_ADVICE
