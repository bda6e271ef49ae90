"""Chooses the candidates of a second tuning build, which combine recipes that gained separately."""

from dataclasses import dataclass

from cloneprune.formats.estimate import CodeSize
from cloneprune.formats.plan import PlanTarget
from cloneprune.formats.report import Report
from cloneprune.tune.candidates import TunedFunction, TuningBuild
from cloneprune.tune.recipes import DEFAULT, combine_recipe_names
from cloneprune.tune.timings import Timings

# A recipe joins a combination if it has this gain over the default recipe.
_MIN_RECIPE_GAIN, _MAX_COMBINATION_COUNT = 0.05, 2
# A function is compiled again for this expected saving, as a fraction of the total time.
_MIN_EXPECTED_SAVING = 0.01
# The fraction of the available CPU time that must remain for candidates after the files themselves.
_MIN_CANDIDATE_FRACTION = 0.2


@dataclass(eq=False)
class Refinement:
    function: TunedFunction
    target: PlanTarget
    recipe_names: list[str]
    expected_saving: float


def choose_refinements(
    build: TuningBuild, timings: Timings, available_seconds: float, plain_seconds: float
) -> dict[Refinement, float]:
    """Returns each refinement with the CPU time for its candidates.

    `available_seconds` limits the second build; the plain build took `plain_seconds`.
    """
    refinements = [
        refinement
        for function in build.list_called_functions()
        for target in build.list_runnable_targets()
        if (refinement := _refine_function(function, target, timings))
    ]
    chosen, reports, file_seconds = [], set[Report](), 0.0
    for refinement in sorted(refinements, key=lambda refinement: -refinement.expected_saving):
        extended = reports.union(refinement.function.reports)
        # Compile time is roughly proportional to code size.
        seconds = plain_seconds * min(_count_code_bytes(extended) / max(build.code_bytes, 1), 1)
        if seconds <= (1 - _MIN_CANDIDATE_FRACTION) * available_seconds:
            chosen.append(refinement)
            reports, file_seconds = extended, seconds
    return {refinement: (available_seconds - file_seconds) / len(chosen) for refinement in chosen}


def _count_code_bytes(reports: set[Report]) -> int:
    size = CodeSize()
    for report in reports:
        size.add_rows(report.get_rows("code-size"))
    return size.get_total()


def _refine_function(
    function: TunedFunction, target: PlanTarget, timings: Timings
) -> Refinement | None:
    """The best recipe so far is not compiled again, as all are compared with the original."""
    versions = [v for v in function.candidates if v.target is target and v.is_usable]
    ranking = sorted(filter(timings.is_timed, versions), key=timings.get_time_fraction)
    if not ranking or timings.compare_versions(ranking[0], function.original).gain <= 0:
        return None
    default = function.find_candidate(target, DEFAULT) or function.original
    known = {frozenset(version.recipe_name.split("_")) for version in versions}
    combined_name, gains = ranking[0].recipe_name, dict[str, float]()
    for version in ranking[1:]:
        gain = timings.compare_versions(version, default).gain
        name = combine_recipe_names(combined_name, version.recipe_name)
        is_new = name and name != combined_name and frozenset(name.split("_")) not in known
        if is_new and gain >= _MIN_RECIPE_GAIN and len(gains) < _MAX_COMBINATION_COUNT:
            combined_name, gains[name] = name, gain
    # Two changes often remove the same overhead, so their gains add up only in part.
    saving = max(gains.values(), default=0) / 2 * timings.get_time_fraction(ranking[0])
    if saving < _MIN_EXPECTED_SAVING:
        return None
    return Refinement(function, target, list(gains), saving)
