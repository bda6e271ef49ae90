"""Decides whether a fallback covers a variant, callees included (docs/verdicts.md, third rule).

A proof goal states that on a set of CPUs, calling `fallback` is as good as calling `variant`. Its
premises are the comparison of the two bodies and one goal for each pair of callees; a goal about a
dispatcher has one premise for each version that those CPUs can select. All goals are first assumed
true, and each refuted goal refutes its dependents. The result is the greatest fixed point, so a
recursive `f.avx2` is covered by a recursive `f.default`.
"""

from cloneprune.versions.comparison import PairResult, VersionComparer
from cloneprune.versions.dispatch import CpuSet, Dispatcher

# The variant's symbol, the fallback's, the CPUs, and whether both have the same source.
type _Goal = tuple[str, str, CpuSet, bool]


class CoverageSolver:
    def __init__(self, comparer: VersionComparer, dispatchers: list[Dispatcher]) -> None:
        self._comparer, self._policy = comparer, comparer.policy
        self._dispatchers = {resolver.version_set.dispatcher: resolver for resolver in dispatchers}
        self._reasons: dict[_Goal, str] = {}
        self._refuted: set[_Goal] = set()
        self._forwarded: set[_Goal] = set()

    def check_coverage(self, variant: str, fallback: str, cpus: CpuSet) -> tuple[bool, str]:
        """Return whether `fallback` covers `variant` on `cpus`, and the reason."""
        goal = self._make_goal(variant, fallback, cpus, False)
        if goal not in self._reasons:
            self._solve_goals(goal)
        return goal not in self._refuted, self._reasons[goal]

    def compare_bodies(self, variant: str, fallback: str) -> PairResult | None:
        """Compare the two bodies without their callees; None unless both were recorded."""
        left, right = map(self._comparer.record.get_function, (variant, fallback))
        *_, same_source = self._make_goal(variant, fallback, (frozenset(), frozenset()), False)
        if not left or not right:
            return None
        return self._comparer.compare_functions(left, right, same_source)

    def _make_goal(self, variant: str, fallback: str, cpus: CpuSet, from_same_call: bool) -> _Goal:
        left, right = map(self._comparer.version_sets.get, (variant, fallback))
        if any(version_set and version_set.kind == "written" for version_set in (left, right)):
            return variant, fallback, cpus, False
        return variant, fallback, cpus, from_same_call or (left is not None and left is right)

    def _solve_goals(self, root: _Goal) -> None:
        dependents: dict[_Goal, list[_Goal]] = {}
        worklist = [root]
        while worklist:
            goal = worklist.pop()
            if goal in self._reasons:
                continue
            self._reasons[goal], premises = self._expand_goal(goal)
            if premises is None:
                self._refuted.add(goal)
            for premise in premises or ():
                dependents.setdefault(premise, []).append(goal)
                worklist.append(premise)
        failed = [premise for premise in dependents if premise in self._refuted]
        for premise in failed:
            for goal in dependents.get(premise, ()):
                if goal not in self._refuted:
                    self._refuted.add(goal)
                    self._reasons[goal] = self._explain_refutation(goal, premise)
                    failed.append(goal)

    def _expand_goal(self, goal: _Goal) -> tuple[str, list[_Goal] | None]:
        """Return the reason for `goal`, and its premises; None if it is refuted directly."""
        variant, fallback, cpus, same_source = goal
        if self._is_dispatched(goal):
            return "", self._expand_dispatcher(goal)
        record, owner = self._comparer.record, self._comparer.version_sets.get(variant)
        left, right = record.get_function(variant), record.get_function(fallback)
        if left is None or right is None:
            return f"{fallback if left else variant} is not compiled in this file", None
        if left is right:
            return f"is an alias of {fallback}", []
        is_same_set = owner is self._comparer.version_sets.get(fallback)
        if (
            owner
            and is_same_set
            and self._policy.get_override(owner.symbol, owner.source_name) is False
        ):
            return "dropped by name", []
        result = self._comparer.compare_functions(left, right, same_source)
        if result.calls is None:
            return result.reason, None
        if result.is_forwarded:
            self._forwarded.add(goal)
        pairs = dict.fromkeys(pair for pair in result.calls if pair[0] != pair[1])
        return result.reason, [self._make_goal(a, b, cpus, same_source) for a, b in pairs]

    def _expand_dispatcher(self, goal: _Goal) -> list[_Goal]:
        variant, fallback, cpus, same_source = goal
        dispatcher = self._dispatchers.get(variant) or self._dispatchers[fallback]
        premises = []
        for version, subset in dispatcher.get_selections(cpus, dispatcher.by_rank):
            symbol = version.symbol
            pair = (symbol, fallback) if variant in self._dispatchers else (variant, symbol)
            if pair[0] != pair[1]:
                premises.append(self._make_goal(*pair, subset, same_source))
        return premises

    def _explain_refutation(self, goal: _Goal, premise: _Goal) -> str:
        (variant, fallback), (left, right) = goal[:2], premise[:2]
        cause = self._reasons[premise]
        if self._is_dispatched(goal):
            selected = left if variant in self._dispatchers else right
            return cause if self._is_dispatched(premise) else f"the dispatcher can pick {selected}"
        if goal in self._forwarded:
            if left != variant:
                return f"forwards to {left}: {cause}"
            return f"{cause}; {fallback} forwards to {right}"
        reason = f"calls {left} where {fallback} calls {right}"
        if self._is_dispatched(premise):
            return f"{reason}, and {cause}, which is not the same"
        if not all(map(self._comparer.record.get_function, (left, right))):
            return f"{reason}, and {cause}"
        return f"{reason}, and those differ"

    def _is_dispatched(self, goal: _Goal) -> bool:
        return goal[0] in self._dispatchers or goal[1] in self._dispatchers
