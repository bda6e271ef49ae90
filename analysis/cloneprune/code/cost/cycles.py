"""Estimates the cycles that a function's blocks take on the model CPU.

A loop is bound by its most used resource or by its longest loop-carried dependency chain. So an in-
order floating-point reduction gains nothing from vectors, however few instructions it has.
"""

from cloneprune.code.cost.block_runs import BlockProfile, LoopProfile
from cloneprune.code.cost.chains import Times, compute_chain_latency, simulate_block
from cloneprune.code.cost.forwarding import find_forwardings
from cloneprune.code.cost.operations import CYCLES_PER_USE, ISSUE, SHUFFLES, DecodeCache, MachineOp

# A block with less than this fraction of all executed instructions is counted but not decoded.
_NEGLIGIBLE_FRACTION = 2e-4
_ISSUED_PER_INSTRUCTION = 1.5
# Skip the chain analysis of a loop whose own time is below this fraction of its inner loops' time.
_MIN_OUTER_FRACTION = 0.02
# Scheduling is imperfect: these weights add the second most used resource, and the smaller of the
# throughput and latency bounds.
_CONTENTION = 0.25
_CHAIN_CONTENTION = 0.08
# The out-of-order window, in instructions. Chains of shorter sequences overlap.
_REORDER_WINDOW = 200
# Chains of this many cycles fill the scheduler's queues, and do not overlap.
_LONG_CHAIN = 400
_MIN_CYCLES_PER_ITERATION = 1.2
# The overhead of entering a loop or the function.
_CYCLES_PER_ENTRY = 2.0
# The average cost of taking a branch's less likely edge, which is usually predicted correctly.
_CYCLES_PER_UNLIKELY_BRANCH = 1.0
_CYCLES_PER_STALL = 15.0

# A block with its execution probability, or an inner loop with its iterations after the first.
type _Step = tuple[list[MachineOp] | LoopProfile, float]


def estimate_cycles(
    profile: BlockProfile, operations: DecodeCache, splits_shuffles: bool = False
) -> dict[LoopProfile, float]:
    """Return the cycles per call of each loop, including its inner loops, and of the function."""
    estimator = _CycleEstimator(profile, operations, splits_shuffles)
    times: dict[LoopProfile, float] = {}
    for loop in reversed(profile.loops):
        inner = sum([times[child] for child in loop.inner])
        is_executed = loop.entries and loop.iterations
        times[loop] = estimator.estimate_loop(loop, inner) if is_executed else inner
    return times


class _CycleEstimator:
    def __init__(
        self, profile: BlockProfile, operations: DecodeCache, splits_shuffles: bool
    ) -> None:
        self._profile, self._splits_shuffles = profile, splits_shuffles
        self._executed = [
            frequency * len(block.instructions)
            for frequency, block in zip(profile.frequencies, profile.blocks, strict=True)
        ]
        min_count = sum(self._executed) * _NEGLIGIBLE_FRACTION
        self._operations = [
            [operations[text] for text in block.instructions] if count > min_count else []
            for count, block in zip(self._executed, profile.blocks, strict=True)
        ]
        self._block_indices = {block: index for index, block in enumerate(profile.order)}
        # Per loop: the increase of each value's ready time in one iteration, in cycles.
        self._delays: dict[LoopProfile, Times] = {}

    def estimate_loop(self, loop: LoopProfile, inner: float) -> float:
        """Return the cycles of `loop` per call, including the `inner` cycles of its inner loops."""
        min_time = _MIN_CYCLES_PER_ITERATION * loop.iterations
        busy = max(self._estimate_throughput_time(loop), min_time)
        stalled, carried = self._estimate_forwarding_times(loop)
        is_significant = busy > inner * _MIN_OUTER_FRACTION
        latency = self._estimate_chain_time(loop, carried) if is_significant else 0.0
        branch_time = self._count_unlikely_branches(loop) * _CYCLES_PER_UNLIKELY_BRANCH
        busy += branch_time + loop.entries * _CYCLES_PER_ENTRY
        busy += inner + stalled
        loop.is_latency_bound = latency > busy
        # The chains of inner loops count in both `busy` and `latency`, so add no contention for
        # them.
        return max(busy, latency) + (0 if loop.inner else min(busy, latency) * _CHAIN_CONTENTION)

    def _estimate_throughput_time(self, loop: LoopProfile) -> float:
        uses = [0.0] * len(CYCLES_PER_USE)
        for block in loop.blocks:
            frequency = self._profile.frequencies[block]
            for operation in self._operations[block]:
                for resource, count in operation.uses.items():
                    uses[resource] += count * frequency
                if self._splits_shuffles:
                    uses[SHUFFLES] += operation.split_shuffle_uses * frequency
            if not self._operations[block]:
                uses[ISSUE] += self._executed[block] * _ISSUED_PER_INSTRUCTION
        times = [count * cost for count, cost in zip(uses, CYCLES_PER_USE, strict=True)]
        largest, second_largest = sorted(times)[:-3:-1]
        return largest + second_largest * _CONTENTION

    def _count_unlikely_branches(self, loop: LoopProfile) -> float:
        profile = self._profile
        return sum(
            profile.frequencies[block] * (1 - max(profile.probabilities[block]))
            for block in loop.blocks
            if profile.is_inner_branch(block) and min(profile.probabilities[block]) >= 0
        )

    def _estimate_forwarding_times(self, loop: LoopProfile) -> tuple[float, float]:
        """Return the forwarding stall cycles, and the memory-carried latency per iteration."""
        # Consider only the blocks that most iterations execute.
        frequencies = self._profile.frequencies
        hot_blocks = [block for block in loop.blocks if frequencies[block] > loop.iterations * 0.6]
        operations = [operation for block in hot_blocks for operation in self._operations[block]]
        stalled = carried = 0.0
        for forwarding in find_forwardings(operations, loop.parent is not None):
            stall = _CYCLES_PER_STALL * forwarding.has_stall
            if forwarding.distance:
                latency = compute_chain_latency(forwarding.load, forwarding.store, operations)
                carried = max(carried, (latency + stall) / forwarding.distance)
            stalled += stall * loop.iterations / (forwarding.distance or 1)
        return stalled, carried

    def _estimate_chain_time(self, loop: LoopProfile, carried: float) -> float:
        """Return the longer of the loop-carried and intra-iteration chains, minus their overlap."""
        nest = [loop]
        for member in nest:
            nest += member.inner
        steps = self._build_schedule(nest)
        written = {
            name
            for step, _ in steps
            if not isinstance(step, LoopProfile)
            for operation in step
            for name in (*operation.writes, operation.induction_register)
        }
        first = self._simulate_iteration({}, steps, written)
        if loop.parent:
            # In the steady state, only a loop-carried chain increases the ready times.
            second = self._simulate_iteration(first, steps, written)
            fourth = self._simulate_iteration(second, steps * 2, written)
            self._delays[loop] = {name: (fourth[name] - time) / 2 for name, time in second.items()}
            carried = max([carried, *self._delays[loop].values()])
        executed = sum([self._executed[block] for member in nest for block in member.blocks])
        windows = executed / _REORDER_WINDOW
        within = _discount_overlap(max(first.values(), default=0), windows / loop.iterations)
        across = _discount_overlap(carried * loop.iterations / loop.entries, windows / loop.entries)
        return max(within * loop.iterations, across * loop.entries)

    def _simulate_iteration(self, start: Times, steps: list[_Step], written: set[str]) -> Times:
        times = dict(start)
        for step, weight in steps:
            if isinstance(step, LoopProfile):
                for name, delay in self._delays.get(step, {}).items():
                    times[name] = times.get(name, 0) + delay * weight
            else:
                simulate_block(times, step, weight, written)
        return times

    def _build_schedule(self, nest: list[LoopProfile]) -> list[_Step]:
        """Return the steps of one iteration of `nest[0]`, in execution order."""
        loop = nest[0]
        schedule: dict[float, _Step] = {}
        for member in nest:
            blocks = [block for block in member.blocks if self._operations[block]]
            for block in blocks:
                weight = min(self._profile.frequencies[block] / loop.iterations, 1)
                schedule[self._block_indices[block]] = (self._operations[block], weight)
            if blocks and member.parent is loop and member.iterations > member.entries:
                extra_iterations = (member.iterations - member.entries) / loop.iterations
                schedule[self._block_indices[blocks[-1]] + 0.5] = (member, extra_iterations)
        return [schedule[index] for index in sorted(schedule)]


def _discount_overlap(chain: float, windows: float) -> float:
    """Return the cycles that `chain` adds when independent instances of it run back to back."""
    return chain * min(max(windows, chain / _LONG_CHAIN), 1)
