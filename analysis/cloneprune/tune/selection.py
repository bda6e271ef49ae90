"""Selects a candidate for each function and target, within one size budget for all targets."""

from dataclasses import dataclass

from cloneprune.auto import allocate
from cloneprune.auto.rejection import RejectionKind, RejectionReason
from cloneprune.auto.specialization import specialize_recipe
from cloneprune.formats.estimate import CloneEstimate
from cloneprune.formats.plan import CloneEntry, Plan, PlanTarget, Recipe
from cloneprune.merge import merge_plans
from cloneprune.tune.benefit import BenefitModel, get_size
from cloneprune.tune.candidates import TunedFunction, TunedVersion, TuningBuild
from cloneprune.tune.recipes import DEFAULT, SPECIALIZED, combine_recipe_names
from cloneprune.tune.timings import Timings

# On a CPU without the target: the time of one entry test, and the maximum fraction of the run time
# that one function's entry tests may take.
_UNTAKEN_ENTRY_TEST_SECONDS, _MAX_ENTRY_TEST_FRACTION = 0.25e-9, 0.005
# Among hundreds of candidates, savings below this fraction are often significant by chance.
_MIN_SAVING = 0.002
# A gain must exceed this fraction of its two-sided 95% margin, which is a one-sided test at 92%.
_ONE_SIDED_FACTOR = 0.7
# An untimed target's default recipe may replace another recipe that gained this little over it.
_MAX_RECIPE_GAIN = 0.05
_DEFAULT_BUDGET_FRACTION = 0.2
# The default budget always has room for the CPU probe and a few clones, even in a small program.
_MIN_DEFAULT_BYTES = 8192
# The default budget does not apply to a clone that is measured to save this fraction of the total run time.
_LARGE_SAVING = 0.02

# The time that each candidate saves over the fallback version, as a fraction of the total run time.
type Savings = dict[TunedVersion, float]
# For each version, argument values by parameter index.
type ConstantArguments = dict[TunedVersion, dict[int, int]]


@dataclass(frozen=True)
class Budget:
    max_bytes: float
    # Whether the limit also holds for a clone with a large saving.
    is_strict: bool


def compute_budget(fraction: float | None, code_bytes: int) -> Budget:
    """`fraction` is the value of --budget, if the user gave one."""
    if fraction is None:
        return Budget(max(_DEFAULT_BUDGET_FRACTION * code_bytes, _MIN_DEFAULT_BYTES), False)
    return Budget(fraction * code_bytes, True)


class VersionSelection:
    """Lower targets are allocated first, because their clones also run on higher targets' CPUs."""

    def __init__(self, build: TuningBuild, timings: Timings, budget: Budget) -> None:
        self._is_budget_strict = budget.is_strict
        self._build, self._timings, self._model = build, timings, BenefitModel(build, timings)
        self._runnable_targets = build.list_runnable_targets()
        self._uncalled_functions: dict[tuple[str, str], list[TunedFunction]] = {}
        for function in build.functions.values():
            if not function.original.is_runnable:
                self._uncalled_functions.setdefault(function.plan_key, []).append(function)
        # Each selected version, lowest target first, with its size including its counterparts.
        self.selected: dict[TunedFunction, dict[TunedVersion, int]]
        self.selected = {function: {} for function in build.list_called_functions()}
        self.rejections: dict[tuple[TunedFunction, PlanTarget], RejectionReason] = {}
        self._clone_bytes = 0
        for target in build.targets:
            self._allocate_target(target, budget.max_bytes - self._clone_bytes)
        self.added_bytes = self._clone_bytes and self._clone_bytes + allocate.PROBE_BYTES

    def get_version(self, function: TunedFunction, target: PlanTarget) -> TunedVersion:
        """Returns the version that a CPU with exactly the features of `target` runs."""
        versions = [version for version in self.selected[function] if version.can_run_on(target)]
        return versions[-1] if versions else function.original

    def create_plan(self, constant_arguments: ConstantArguments | None = None) -> Plan:
        """Each version in `constant_arguments` gets a specialized entry, selected or not."""
        reports = self._build.reports
        # The entries from --prune stay in the plan.
        entries = {report: list(report.plan.units[report.unit]) for report in reports}
        planned: ConstantArguments = {
            v: {} for versions in self.selected.values() for v in versions
        }
        for selected, arguments in (planned | (constant_arguments or {})).items():
            for version in (selected, *self._find_counterparts(selected)):
                entry = version.get_estimate().entry
                for report in version.function.reports:
                    entries[report].append(_specialize_entry(entry, arguments))
        return merge_plans(reports, entries)

    def _allocate_target(self, target: PlanTarget, budget_bytes: float) -> None:
        """If a function's best candidate exceeds `budget_bytes`, retries with its next best."""
        rankings = [self._rank_candidates(function, target) for function in self.selected]
        is_strict = self._is_budget_strict or target not in self._runnable_targets
        while True:
            best = {ranking[0][1]: ranking for ranking in rankings if ranking}
            rejections = allocate.allocate_budget(
                [[clone] for clone in best], [target], budget_bytes
            )
            rejections = {
                clone: reason
                for clone, reason in rejections.items()
                if is_strict or (clone.measured_fraction or 0) < _LARGE_SAVING
            }
            if not (retries := [best[clone] for clone in rejections if len(best[clone]) > 1]):
                break
            for ranking in retries:
                del ranking[0]
        for (version, estimate), *_ in best.values():
            if estimate in rejections:
                self.rejections[version.function, target] = rejections[estimate]
            else:
                self.selected[version.function][version] = estimate.bytes
                self._clone_bytes += estimate.bytes

    def _rank_candidates(
        self, function: TunedFunction, target: PlanTarget
    ) -> list[tuple[TunedVersion, CloneEstimate]]:
        """Returns candidates with the allocator's estimates, by decreasing net benefit and size."""
        versions = [version for version in function.candidates if version.target is target]
        valid_versions = [version for version in versions if not version.fault]
        is_runnable = target in self._runnable_targets
        get_savings = self._measure_savings if is_runnable else self._estimate_savings
        savings = get_savings(valid_versions, self.get_version(function, target))
        benefits = {clone: savings[clone] - self._model.get_overhead(clone) for clone in savings}
        ranking: list[tuple[TunedVersion, CloneEstimate]] = []
        for version in sorted(benefits, key=lambda version: -benefits[version]):
            size = sum(other.get_estimate().bytes for other in self._find_counterparts(version))
            # With a gain of 1, the allocator ranks the estimate by time saved per byte.
            estimate = CloneEstimate(version.get_estimate().entry, get_size(version) + size, 1, 0)
            estimate.measured_fraction = savings[version]
            if benefits[version] > 0 and (not ranking or estimate.bytes < ranking[-1][1].bytes):
                ranking.append((version, estimate))
        test_fraction = self._timings.get_call_rate(function) * _UNTAKEN_ENTRY_TEST_SECONDS
        if ranking and test_fraction <= _MAX_ENTRY_TEST_FRACTION:
            return ranking
        if ranking:
            kind = RejectionKind.ENTRY_TEST_OVERHEAD
        elif valid_versions:
            kind = RejectionKind.NO_NET_BENEFIT if savings else RejectionKind.INSIGNIFICANT_GAIN
        else:
            kind = RejectionKind.WRONG_RESULT if versions else RejectionKind.NO_CANDIDATE
        self.rejections[function, target] = RejectionReason(kind)
        return []

    def _measure_savings(self, versions: list[TunedVersion], fallback: TunedVersion) -> Savings:
        min_gain = allocate.get_min_gain(None, is_measured=True)
        return {
            version: comparison.saving
            for version in versions
            if (comparison := self._timings.compare_versions(version, fallback)).gain >= min_gain
            if comparison.saving > max(_ONE_SIDED_FACTOR * comparison.margin, _MIN_SAVING)
        }

    def _estimate_savings(self, versions: list[TunedVersion], fallback: TunedVersion) -> Savings:
        """Considers only the recipe of `fallback`, or the default if that was about as fast."""
        function = fallback.function
        if not fallback.estimate and any(version.is_runnable for version in function.candidates):
            return {}
        by_recipe = {version.recipe_name: version for version in versions}
        version = by_recipe.get(fallback.recipe_name)
        if not version and not self._outperforms_default(fallback):
            version = by_recipe.get(DEFAULT)
        if not version:
            return {}
        estimate, fraction = version.get_estimate(), self._timings.get_time_fraction(fallback)
        allocation, gain = allocate.Allocation(self._build.targets), estimate.gain
        if fallback.estimate:
            allocation.add_clone(fallback.estimate)
            gain = 1 - estimate.cost / fallback.estimate.cost
            if not fallback.is_runnable:
                fraction = self._timings.get_time_fraction(function.original)
                fraction *= 1 - fallback.estimate.gain
        has_gain = gain >= allocate.get_min_gain(None, is_measured=False)
        return (
            {version: fraction * gain}
            if has_gain and not allocation.check_gain_over_fallback(estimate)
            else {}
        )

    def _outperforms_default(self, version: TunedVersion) -> bool:
        default = version.function.find_candidate(version.target, DEFAULT)
        baseline = default or version.function.original
        return self._timings.compare_versions(version, baseline).gain > _MAX_RECIPE_GAIN

    def _find_counterparts(self, version: TunedVersion) -> list[TunedVersion]:
        """Returns the closest candidate in each uncalled compile of the same source function.

        Libtool compiles a file twice, and a compile without its own entry would report a stale plan.
        """
        assert version.target
        counterparts, target, name = [], version.target, version.recipe_name
        for function in self._uncalled_functions.get(version.function.plan_key, []):
            matches = [clone for clone in function.candidates if clone.can_run_on(target)]
            matches.sort(key=lambda clone: (clone.target != target, clone.recipe_name != name))
            counterparts += matches[:1]
        return counterparts


def _specialize_entry(entry: CloneEntry, arguments: dict[int, int]) -> CloneEntry:
    """A specialized entry has no fingerprint, so the plan's build validates it as a stale one."""
    if not arguments:
        return entry
    specialize_recipe(recipe := Recipe.from_tokens(entry.recipe.to_tokens()), arguments)
    specialized = CloneEntry(entry.function, entry.target, "", recipe, entry.has_entry_test)
    specialized.recipe_name = combine_recipe_names(entry.recipe_name, SPECIALIZED)
    specialized.cost_percent = entry.cost_percent
    return specialized
