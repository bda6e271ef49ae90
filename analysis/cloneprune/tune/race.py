"""A racing algorithm: times all candidates in rounds, and eliminates those that cannot be best."""

from collections.abc import Callable
from itertools import cycle, islice

from cloneprune.formats.plan import PlanTarget
from cloneprune.tune.benefit import BenefitModel
from cloneprune.tune.candidates import TunedFunction, TunedVersion, TuningBuild
from cloneprune.tune.runner import WorkloadRunner
from cloneprune.tune.session import RunSchedule
from cloneprune.tune.timings import Timings

# Estimating the variance takes two rounds.
MIN_ROUNDS = 2
_MIN_ROUNDS_FOR_CONVERGENCE = 3
# The first round times every candidate. Each later one times at most this many of a function's
# best candidates for each target; the last number repeats.
_CANDIDATE_LIMITS = (6, 4, 3)
# A difference below this fraction of the total run time does not justify more runs.
_NEGLIGIBLE_FRACTION = 0.003
# Two candidates are tied if their times differ by less than this fraction.
_TIE_FRACTION = 0.02


class Race:
    def __init__(self, build: TuningBuild, runner: WorkloadRunner, timings: Timings) -> None:
        self._runner, self._timings, self._model = runner, timings, BenefitModel(build, timings)
        self._targets, self._functions = (
            build.list_runnable_targets(),
            build.list_called_functions(),
        )
        self._attempt_count = self._first_round_index = len(timings.rounds)
        self._update_active_candidates()

    @property
    def round_count(self) -> int:
        """The rounds of this race, which may follow another with the same `timings`."""
        return len(self._timings.rounds) - self._first_round_index

    @property
    def min_run_count(self) -> int:
        """The runs that the first `MIN_ROUNDS` rounds may take."""
        second_round = 1 + _CANDIDATE_LIMITS[0] * len(self._targets)
        return self.runs_per_round + min(self.runs_per_round, second_round)

    @property
    def runs_per_round(self) -> int:
        return 1 + max(map(len, self.active_candidates.values()), default=0)

    def run_round(self, show_status: Callable[[], None]) -> None:
        """Calls `show_status` before each run. Discards the round if a workload's result changes."""
        rotations = {
            function: list(islice(cycle([function.original, *candidates]), self.runs_per_round))
            for function, candidates in self.active_candidates.items()
        }
        self._attempt_count += 1
        runs = []
        for offset in range(self.runs_per_round):
            show_status()
            schedule = RunSchedule(rotations, self._attempt_count << 32, offset)
            if not (run := self._runner.run_schedule(schedule)):
                break
            runs.append(run)
        else:
            self._timings.add_round(runs)
        self._update_active_candidates()

    def _update_active_candidates(self) -> None:
        """An eliminated candidate is reactivated if a better one proves slower or faulty."""
        self.has_converged = self.round_count >= _MIN_ROUNDS_FOR_CONVERGENCE
        self.active_candidates: dict[TunedFunction, list[TunedVersion]] = {}
        for function in self._functions:
            if not function.linked_versions:
                continue
            groups = [self._find_possible_best(function, target) for target in self._targets]
            self.has_converged &= all(len(group) == 1 for group in groups)
            candidates = dict.fromkeys(v for group in groups for v in group if v.estimate)
            if candidates:
                self.active_candidates[function] = list(candidates)

    def _find_possible_best(self, tuned: TunedFunction, target: PlanTarget) -> list[TunedVersion]:
        """Returns the best version for `target`, then any that may exceed it within the margin."""

        def get_benefit(version: TunedVersion) -> float:
            return self._model.get_net_benefit(version, tuned.original)

        usable = [v for v in tuned.candidates if v.is_usable and v.can_run_on(target)]
        ranking = sorted(filter(self._timings.is_timed, usable), key=get_benefit, reverse=True)
        round_index = min(len(self._timings.rounds), len(_CANDIDATE_LIMITS)) - 1
        finalists = [tuned.original, *ranking[: _CANDIDATE_LIMITS[round_index]]]
        best, *others = sorted(finalists, key=get_benefit, reverse=True)
        if len(self._timings.rounds) > MIN_ROUNDS:
            others = [other for other in others if self._may_outperform(other, best)]
        return [best, *others, *[version for version in usable if version not in ranking]]

    def _may_outperform(self, version: TunedVersion, best: TunedVersion) -> bool:
        # The slower version must be the baseline, as a ratio to a tiny time has a huge margin.
        comparison = self._timings.compare_versions(best, version)
        upper_bound = comparison.margin - self._model.get_net_benefit(best, version)
        # The original never ties, because a candidate is selected only if it is significantly faster.
        tie = max(_NEGLIGIBLE_FRACTION, _TIE_FRACTION * comparison.time) if version.estimate else 0
        return upper_bound > (tie if best.estimate else _NEGLIGIBLE_FRACTION)
