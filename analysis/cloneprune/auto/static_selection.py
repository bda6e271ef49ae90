"""The selection strategy of `--auto`: static estimates decide which clones are kept.

Each clone is kept or dropped at once, by its own estimate. The clone of a function that is too short
for an entry test is deferred until a caller's clone needs it. With `--budget` every clone is deferred,
and the clones that fit are recompiled after the file's last function.
"""

from cloneprune.auto import allocate, hotness, profitability
from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.pipeline import SelectionStrategy
from cloneprune.auto.protocol import PluginConnection
from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.formats.estimate import CloneEstimate
from cloneprune.formats.function_summary import FunctionSummary, VectorizationSummary
from cloneprune.formats.plan import CloneEntry
from cloneprune.formats.reply import Reply
from cloneprune.policy import Policy
lazy from cloneprune.auto.slow_loops import find_slow_branching_loops, find_slow_unrolled_loops
lazy from cloneprune.code.reasons import format_location

# A callee's clone justifies cloning its caller above this many calls per invocation of the caller.
_MIN_CALL_FREQUENCY = 2
_SLOW_LOOP_KINDS = (RejectionKind.SLOW_SHUFFLES, RejectionKind.SLOW_IF_CONVERSION)


class StaticSelection(SelectionStrategy):
    def __init__(self, plugin: PluginConnection, policy: Policy) -> None:
        super().__init__(plugin, policy)
        self._allocation = allocate.Allocation(plugin.targets)
        # The decisions for legal clones, by symbol and target name.
        self._decisions: dict[tuple[str, str], CloneDecision] = {}
        # Why the callee clones alone do not justify the current clone.
        self._callee_rejection: OptionalRejection = None
        # The loops of the current clone that vectorizing may slow down.
        self._slow_loops: dict[int, str] = {}
        # The clones that may gain from unrolling alone.
        self._unrolled_clones: set[CloneDecision] = set()

    def check_summary(self, decision: CloneDecision, is_named: bool) -> OptionalRejection:
        self._decisions[decision.summary.symbol, decision.target.name] = decision
        decision.is_forced = is_named or self.policy.keeps_all
        if decision.is_forced:
            return None
        summary, has_callee_clones = decision.summary, bool(self._find_callee_clones(decision))
        return profitability.check_profitability(
            summary, self._get_hotness(summary), has_callee_clones
        ) or self._check_size(
            summary, *profitability.predict_clone_from_summary(summary, has_callee_clones)
        )

    def prepare_entry(self, decision: CloneDecision, entry: CloneEntry) -> OptionalRejection:
        callees, self._slow_loops = self._find_callee_clones(decision), {}
        if not decision.is_forced and (rejection := self._inherit_failures(decision)):
            return rejection
        is_unconditional = callees or decision.is_forced
        if not is_unconditional and (rejection := self._check_lower_targets(decision)):
            return rejection
        entry.has_entry_test = decision.is_forced or not self.estimator.is_too_short_for_entry_test
        estimates = [callee.estimate for callee in callees if callee.estimate]
        forecast = self.estimator.estimate_clone(entry, None, estimates)
        self._callee_rejection = self._check_gain(decision, forecast) if callees else None
        needs_callees = entry.has_entry_test and not self._callee_rejection
        decision.callees = estimates if needs_callees else []
        if needs_callees and self.policy.budget is None:
            for callee in callees:
                self._compile_deferred_clone(callee)
        return None

    def check_vectors(
        self, decision: CloneDecision, vectors: VectorizationSummary
    ) -> OptionalRejection:
        if decision.is_forced or decision.callees or decision in self._unrolled_clones:
            return None
        if rejection := profitability.check_vectorization(decision.summary, vectors):
            return self._callee_rejection or rejection
        size, gain = profitability.predict_clone_from_vectors(decision.summary, vectors)
        return self._check_size(decision.summary, size, gain)

    def check_estimate(self, decision: CloneDecision) -> tuple[OptionalRejection, bool]:
        estimate = decision.estimate
        assert estimate and decision.vectors
        if self.policy.min_gain is None and decision.summary.measured_calls is None:
            estimate.vectorized_fraction = decision.summary.compute_work_fraction(
                [decision.vectors]
            )
        rejection = self._check_gain(decision, estimate)
        # A budget for the whole build may still select a clone that is rejected for its size.
        if rejection and self.policy.reports and self._has_min_gain(estimate):
            is_slow = any(self._find_slow_loops(decision, kind) for kind in _SLOW_LOOP_KINDS)
            return rejection, not is_slow
        rejection = rejection or self._reject_slow_loops(decision, RejectionKind.SLOW_SHUFFLES)
        return rejection, not rejection

    def restrict_recipe(self, decision: CloneDecision) -> bool:
        """Leaves the slow loops scalar, if unrolling or the clone's other loops may still gain."""
        loops = [loop for loop in self._slow_loops if loop not in decision.recipe.scalar_loops]
        decision.recipe.scalar_loops += loops
        if loops and decision.rejection and decision.rejection.kind is RejectionKind.SLOW_SHUFFLES:
            self._unrolled_clones.add(decision)
            return True
        return 0 < len(loops) < len(decision.summary.loops)

    def select_clone(self, decision: CloneDecision) -> OptionalRejection:
        assert decision.estimate
        # This follows validation, so that reports show the masked code that GCC miscompiles.
        if rejection := self._reject_slow_loops(decision, RejectionKind.SLOW_IF_CONVERSION):
            return rejection
        if not decision.estimate.entry.has_entry_test:
            return _prefix_gain(decision.estimate, RejectionReason(RejectionKind.TOO_SHORT))
        if self.policy.budget is None or decision.is_forced:
            decision.is_kept = True
            self._allocation.add_clone(decision.estimate)
        return None

    def release_function(self, decisions: list[CloneDecision]) -> None:
        deferred_entries = [
            estimate.entry
            for estimate, decision in _index_by_estimate(decisions).items()
            if not decision.is_kept
            if self.policy.budget is not None or not estimate.entry.has_entry_test
        ]
        self.plugin.release_function(deferred_entries)

    def finish_file(self, decisions: list[CloneDecision]) -> None:
        call_counts = hotness.estimate_call_counts(list(self.plugin.summaries.values()))
        for estimate in (allocatable := _index_by_estimate(decisions)):
            estimate.estimated_calls = call_counts[estimate.entry.function]
        if self.policy.budget is None:
            return
        budget_bytes = self.policy.budget * self.plugin.get_code_size().get_total()
        rejections = allocate.allocate_budget(
            [list(allocatable)], self.plugin.targets, budget_bytes
        )
        for estimate, decision in allocatable.items():
            if estimate in rejections:
                decision.rejection = _prefix_gain(estimate, rejections[estimate])
            else:
                self._compile_deferred_clone(decision)

    def complete_reply(self, reply: Reply, decisions: list[CloneDecision]) -> None:
        estimates = [decision.estimate for decision in decisions if decision.is_kept]
        reply.entries += [estimate.entry for estimate in estimates if estimate]

    def _find_callee_clones(self, caller: CloneDecision) -> list[CloneDecision]:
        """Returns the valid clones without an entry test that `caller` would call often."""
        return [
            callee
            for symbol, frequency in caller.summary.callees.items()
            if frequency > _MIN_CALL_FREQUENCY
            if (callee := self._decisions.get((symbol, caller.target.name)))
            if callee.is_allocatable and callee.estimate
            if not callee.estimate.entry.has_entry_test
        ]

    def _find_slow_loops(self, decision: CloneDecision, kind: RejectionKind) -> dict[int, str]:
        """With a profile, the estimate already has the real branch probabilities."""
        assert decision.code
        if decision.is_forced or decision.summary.measured_calls is not None:
            return {}
        original, clone = (self.plugin.get_snapshots(code.symbol) for code in decision.code)
        if kind is RejectionKind.SLOW_SHUFFLES:
            return find_slow_unrolled_loops(decision.code[1], clone, original)
        return find_slow_branching_loops(decision.code[1], clone, original)

    def _reject_slow_loops(self, decision: CloneDecision, kind: RejectionKind) -> OptionalRejection:
        """Also stores the loops, for `restrict_recipe`."""
        self._slow_loops = loops = self._find_slow_loops(decision, kind)
        if not loops:
            return None
        decision.is_allocatable = False
        return RejectionReason(kind, format_location(self.plugin.record, loops[min(loops)]))

    def _inherit_failures(self, decision: CloneDecision) -> OptionalRejection:
        """Wider vectors break the same static rules, and their code is no easier to reach.

        A counterexample is not inherited, as it may come from a bug in one target's code.
        """
        for target in filter(decision.target.adds_only_vector_features, self.targets):
            lower = self._decisions[decision.summary.symbol, target.name]
            failures = [check for check in lower.failed_checks if not check.counterexample]
            if failures and lower.rejection and not decision.checks:
                return RejectionReason(RejectionKind.VALIDATION_FAILED, failures[-1].reason)
            loops = {*check.blamed_loops for check in failures if not check.blames_epilogues}
            decision.recipe.scalar_loops += sorted(loops.difference(decision.recipe.scalar_loops))
        return None

    def _check_lower_targets(self, decision: CloneDecision) -> OptionalRejection:
        """Rejects wider vectors if a lower target's clone predicts a low gain or a large size."""
        for target in filter(decision.target.adds_only_vector_features, self.targets):
            if (lower := self._decisions[decision.summary.symbol, target.name]).vectors:
                gain = lower.estimate.gain if lower.estimate else 0
                if rejection := profitability.check_gain_from_width(
                    lower.summary, lower.vectors, gain, decision.target.name, target.name
                ):
                    return rejection
                gain = profitability.predict_gain_from_width(lower)
                min_gain = allocate.get_min_gain_over_fallback("O3" not in lower.summary.traits)
                if gain < min_gain and not lower.rejection:
                    values = gain, target.name, min_gain
                    return RejectionReason(RejectionKind.LOW_GAIN_FROM_WIDTH, *values)
                size, _ = profitability.predict_clone_from_vectors(lower.summary, lower.vectors)
                size = lower.estimate.bytes if lower.estimate else size
                if rejection := self._check_size(decision.summary, size, gain):
                    return rejection
        return None

    def _check_size(
        self, summary: FunctionSummary, size: int, max_gain: float
    ) -> OptionalRejection:
        """Saves the compile of a clone that is likely to fail `check_gain_per_byte` in the end."""
        if self.policy.budget is not None or summary.measured_calls is not None:
            return None
        is_too_large = allocate.compute_required_gain(size, "O3" not in summary.traits) > max_gain
        return RejectionReason(RejectionKind.TOO_LARGE_FOR_GAIN, size) if is_too_large else None

    def _get_hotness(self, summary: FunctionSummary) -> float | None:
        """Returns the statements executed in training, divided by the profile's largest count."""
        calls, hottest_count = summary.measured_calls, max(self.plugin.record.max_profile_count, 1)
        return None if calls is None else calls * summary.statements_per_call / hottest_count

    def _get_min_gain(self, estimate: CloneEstimate) -> float:
        return allocate.get_min_gain(self.policy.min_gain, estimate.measured_fraction is not None)

    def _has_min_gain(self, estimate: CloneEstimate) -> bool:
        min_gain = self._get_min_gain(estimate)
        return estimate.compute_optimistic_gain(estimate.original_cost) >= min_gain

    def _check_gain(self, decision: CloneDecision, estimate: CloneEstimate) -> OptionalRejection:
        """Also stores the hotness in `estimate`. With `--budget`, `finish_file` checks the size."""
        if (caller_hotness := self._get_hotness(decision.summary)) is not None:
            callees = [self.plugin.summaries[symbol] for symbol in estimate.callee_clones]
            callee_hotness = sum(filter(None, map(self._get_hotness, callees)))
            estimate.measured_fraction = caller_hotness + callee_hotness
        if decision.is_forced:
            return None
        if estimate.gain <= 0:
            return RejectionReason(RejectionKind.NO_GAIN, self._get_min_gain(estimate))
        if not self._has_min_gain(estimate):
            return RejectionReason(
                RejectionKind.LOW_GAIN, estimate.gain, self._get_min_gain(estimate)
            )
        if self.policy.budget is not None or not estimate.entry.has_entry_test:
            return None
        limits_size = "O3" not in decision.summary.traits
        rejection = self._allocation.check_gain_over_fallback(estimate, limits_size)
        rejection = rejection or self._allocation.check_gain_per_byte(estimate, limits_size)
        return rejection and _prefix_gain(estimate, rejection)

    def _compile_deferred_clone(self, decision: CloneDecision) -> None:
        """Recompiles a clone that was validated and dropped, and keeps it."""
        if not decision.is_kept and decision.estimate:
            if self.plugin.start_clone(entry := decision.estimate.entry):
                decision.is_kept = self.plugin.finish_clone(entry, decision.symbol) is not None
            self.plugin.close_clone(decision.is_kept)


def _index_by_estimate(decisions: list[CloneDecision]) -> dict[CloneEstimate, CloneDecision]:
    allocatable = [decision for decision in decisions if decision.is_allocatable]
    return {decision.estimate: decision for decision in allocatable if decision.estimate}


def _prefix_gain(estimate: CloneEstimate, rejection: RejectionReason) -> RejectionReason:
    return RejectionReason(RejectionKind.DESPITE_GAIN, estimate.gain, rejection)
