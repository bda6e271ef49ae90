"""Selects clones by their estimates: each independently, or the best set within a size budget.

The rules do not depend on how code is split into files, so they serve one compile and a whole build.
A clone is always compared with its fallback version, which its CPUs would run otherwise: the
original, or a selected clone for a lower target.
"""

from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.formats.estimate import CloneEstimate
from cloneprune.formats.plan import PlanTarget

# The defaults of --min-gain, without and with a profile.
_MIN_GAIN, _MIN_MEASURED_GAIN = 0.08, 0.02
# The minimum gain of a higher target's clone over a lower target's.
_MIN_GAIN_OVER_FALLBACK = 0.15
# The minimum gain per byte without a profile. -O3 implies that the user accepts more code growth.
_GAIN_PER_BYTE, _GAIN_PER_BYTE_AT_O3 = 0.06 / 1024, 0.015 / 1024
# The minimum saving per byte with a profile, as a fraction of the program's largest count.
_SAVING_PER_BYTE = 0.02 / 1024
# The size of the CPU probe. A program has one copy, but it is charged to each target's budget.
PROBE_BYTES = 1280


def get_min_gain(user_min_gain: float | None, is_measured: bool) -> float:
    default = _MIN_MEASURED_GAIN if is_measured else _MIN_GAIN
    return default if user_min_gain is None else user_min_gain


def get_min_gain_over_fallback(limits_size: bool) -> float:
    return _MIN_GAIN_OVER_FALLBACK if limits_size else _MIN_GAIN


def compute_required_gain(size: float, limits_size: bool) -> float:
    """Returns the gain that justifies `size` bytes without a profile."""
    return size * (_GAIN_PER_BYTE if limits_size else _GAIN_PER_BYTE_AT_O3)


class Allocation:
    """The selected clones of one file. Each function's lower targets must be decided first."""

    def __init__(self, targets: list[PlanTarget]) -> None:
        self._targets = {target.name: target for target in targets}
        self._selected: dict[str, dict[str, CloneEstimate]] = {}

    def add_clone(self, estimate: CloneEstimate) -> None:
        self._selected.setdefault(estimate.entry.function, {})[estimate.entry.target] = estimate

    def check_gain_over_fallback(
        self, estimate: CloneEstimate, limits_size: bool = True
    ) -> OptionalRejection:
        """Rejects a clone that gains too little over a lower target's clone, whatever its size."""
        min_gain = get_min_gain_over_fallback(limits_size)
        fallback, gain = self._find_fallback(estimate), self._get_gain(estimate)
        if not fallback or gain >= min_gain:
            return None
        target = fallback.entry.target
        if gain <= 0:
            return RejectionReason(RejectionKind.NO_GAIN_OVER_FALLBACK, target, min_gain)
        return RejectionReason(RejectionKind.LOW_GAIN_OVER_FALLBACK, target, gain, min_gain)

    def check_gain_per_byte(
        self, estimate: CloneEstimate, limits_size: bool = True
    ) -> OptionalRejection:
        size, hotness = estimate.bytes, estimate.measured_fraction
        if hotness is None:
            min_gain = compute_required_gain(size, limits_size)
            is_profitable = self._get_gain(estimate) >= min_gain
        else:
            min_gain = size * _SAVING_PER_BYTE / hotness if hotness else 1
            is_profitable = self._get_saving(estimate) * hotness >= size * _SAVING_PER_BYTE
        rejection = RejectionReason(RejectionKind.LOW_GAIN_PER_BYTE, size, min(min_gain, 1))
        return None if is_profitable else rejection

    def get_priority(self, estimate: CloneEstimate, size: int) -> float:
        """With a profile, returns the time saved per byte. Without one the gain dominates, because
        estimated call and iteration counts can be wrong by orders of magnitude.
        """
        if estimate.measured_fraction is not None:
            return self._get_saving(estimate) * estimate.measured_fraction / size
        total_cost = estimate.original_cost * estimate.estimated_calls
        return float(self._get_saving(estimate) ** 2 * (total_cost**0.5 / size) ** 0.5)

    def _find_fallback(self, estimate: CloneEstimate) -> CloneEstimate | None:
        target = self._targets[estimate.entry.target]
        fallbacks = [
            other
            for name, other in self._selected.get(estimate.entry.function, {}).items()
            if other.entry.has_entry_test and target.implies(self._targets[name])
        ]
        return min(fallbacks, key=lambda fallback: fallback.cost, default=None)

    def _get_gain(self, estimate: CloneEstimate) -> float:
        fallback = self._find_fallback(estimate)
        return estimate.compute_optimistic_gain(
            fallback.cost if fallback else estimate.original_cost
        )

    def _get_saving(self, estimate: CloneEstimate) -> float:
        """Returns the saving over the fallback version, as a fraction of the original's cost."""
        fallback = self._find_fallback(estimate)
        return estimate.gain - (fallback.gain if fallback else 0)


def allocate_budget(
    files: list[list[CloneEstimate]], targets: list[PlanTarget], budget_bytes: float
) -> dict[CloneEstimate, RejectionReason]:
    """Selects up to `budget_bytes` of clones per target, and returns the rejections of the rest.

    Lower targets are allocated first, so adding a higher target never removes one of their clones.
    """
    allocations = {Allocation(targets): estimates for estimates in files}
    no_caller = RejectionReason(RejectionKind.NO_CALLER)
    rejections = {estimate: no_caller for estimates in files for estimate in estimates}
    for target in reversed(targets):
        remaining_bytes = budget_bytes - PROBE_BYTES
        for group in sorted(_group_clones(allocations, target.name), key=_CloneGroup.get_sort_key):
            size = sum([estimate.bytes for estimate in group.charged if estimate in rejections])
            rejection = group.allocation.check_gain_over_fallback(group.root)
            if not rejection and size > remaining_bytes:
                rejection = RejectionReason(RejectionKind.OVER_BUDGET, size)
            remaining_bytes -= 0 if rejection else size
            for allocation, estimate in group.members:
                if not rejection:
                    allocation.add_clone(estimate)
                    rejections.pop(estimate, None)
                elif estimate.entry.has_entry_test:
                    rejections[estimate] = rejection
    return rejections


class _CloneGroup:
    """Clones that are selected together: `root`, its callee clones, and their copies in other files.

    The copies cannot be excluded, because a plan entry applies in every file where it matches.
    """

    def __init__(self, allocation: Allocation, root: CloneEstimate) -> None:
        self.allocation, self.root = allocation, root
        self.members: list[tuple[Allocation, CloneEstimate]] = []
        # The members that count against the budget, which excludes copies that the linker merges.
        self.charged: list[CloneEstimate] = []

    def get_sort_key(self) -> tuple[float, str]:
        size = sum([estimate.bytes for estimate in self.charged])
        return -self.allocation.get_priority(self.root, size), self.root.entry.to_line()


def _group_clones(
    allocations: dict[Allocation, list[CloneEstimate]], name: str
) -> list[_CloneGroup]:
    """Groups the clones for the target called `name`."""
    groups: dict[str, _CloneGroup] = {}
    for allocation, clones in allocations.items():
        by_symbol = {clone.entry.function: clone for clone in clones if clone.entry.target == name}
        for clone in by_symbol.values():
            if clone.entry.has_entry_test:
                group = groups.setdefault(clone.entry.to_line(), _CloneGroup(allocation, clone))
                members = [clone, *[by_symbol[callee] for callee in clone.callee_clones]]
                group.members += [(allocation, member) for member in members]
                if clone is group.root or not clone.is_merged_by_linker:
                    group.charged += members
    return list(groups.values())
