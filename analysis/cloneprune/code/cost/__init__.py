"""Estimates the cycles of one call of a function, excluding its callees (docs/estimates.md).

The estimate compares versions of one function, so it charges each for the same work in the source,
however GCC has transformed its loops. `trip_counts` says how often each loop runs, `block_runs`
turns that into frequencies of the final blocks, and `cycles` times those on a model CPU.
"""

from cloneprune.code.cost import aarch64, x86
from cloneprune.code.cost.block_runs import BlockProfile
from cloneprune.code.cost.cycles import estimate_cycles
from cloneprune.code.cost.operations import DecodeCache
from cloneprune.code.cost.trip_counts import LONG, SHORT, AssumedCounts, TripCountEstimator
from cloneprune.code.cost.vector_loops import compute_vector_factor
from cloneprune.formats.record import CompiledFunction


def estimate_cost(function: CompiledFunction) -> float:
    """Return the cycles per call, assuming `LONG` trip counts where they are unknown."""
    return estimate_costs(function)[0]


def estimate_short_loop_cost(function: CompiledFunction) -> float:
    """Return the cycles per call, assuming `SHORT` trip counts where they are unknown."""
    return estimate_costs(function, SHORT)[0]


def compute_block_profile(
    function: CompiledFunction, lengths: AssumedCounts = LONG
) -> BlockProfile:
    loops = function.machine.get_loops()
    return BlockProfile(function.machine.parse_blocks(), loops, TripCountEstimator(loops, lengths))


def compute_edge_probabilities(function: CompiledFunction) -> list[list[float]]:
    """Return GCC's edge probabilities per block, with single-exit loops set by trip count."""
    notes = function.body.parse_notes()
    probabilities = [note.probabilities for note in notes]
    exits: dict[int, list[tuple[int, int]]] = {}
    for block, note in enumerate(notes):
        for edge, loop in note.exited_loops.items():
            exits.setdefault(loop, []).append((block, edge))
    estimator = TripCountEstimator(function.machine.get_loops(), LONG)
    for loop, ((block, edge), *others) in exits.items():
        if (
            not others
            and len(probabilities[block]) == 2
            and (count := estimator.estimate_trip_count(loop))
        ):
            exit_rate = 1 / max(count.iterations, 1)
            probabilities[block] = [exit_rate if i == edge else 1 - exit_rate for i in (0, 1)]
    return probabilities


def estimate_call_frequency(caller: CompiledFunction, callee: str) -> float:
    """Return the calls and jumps to `callee` per call of `caller`."""
    profile = compute_block_profile(caller)
    return sum(
        frequency
        for frequency, block in zip(profile.frequencies, profile.blocks, strict=True)
        for instruction in block.instructions
        if instruction.split()[-1].partition("@")[0].removesuffix(".localalias") == callee
    )


def compute_relative_gain(variant_cost: float, other_cost: float) -> float:
    return 1 - variant_cost / other_cost if other_cost else 0.0


def estimate_costs(
    function: CompiledFunction, lengths: AssumedCounts = LONG
) -> tuple[float, float]:
    """Return the cycles of `function`, and of its throughput-bound innermost vector loops."""
    profile = compute_block_profile(function, lengths)
    times = estimate_cycles(profile, _get_operations(function))
    vector_loops = [loop for loop in times if loop.is_vectorized and not loop.inner]
    vector_time = sum([times[loop] for loop in vector_loops if not loop.is_latency_bound])
    return times[profile.function], vector_time


def estimate_element_costs(
    function: CompiledFunction, source_loops: set[int], splits_shuffles: bool = False
) -> dict[int, float]:
    """Return the cycles per scalar iteration of each of `source_loops` that is vectorized.

    A loop with several vector copies gets the least. Masks are taken to be all zeros. With
    `splits_shuffles`, the CPU shuffles a 32-byte vector in two halves.
    """
    loops = function.machine.get_loops()
    counts = TripCountEstimator(loops, LONG)
    profile = BlockProfile(function.machine.parse_blocks(), loops, counts, runs_masked_stores=False)
    costs: dict[int, float] = {}
    for loop, time in estimate_cycles(profile, _get_operations(function), splits_shuffles).items():
        if loop.is_vectorized and loop.iterations and not loop.inner:
            history = loops[number := loop.number]
            factor = (
                compute_vector_factor(history, False) * history.unrolled * history.unrolled_late
            )
            while number not in source_loops and loops[number].origin:
                number = loops[number].origin
            cost = time / loop.iterations / factor
            costs[number] = min(cost, costs.get(number, cost))
    return costs


def _get_operations(function: CompiledFunction) -> DecodeCache:
    assembler = function.target.assembler_architecture
    if not assembler.startswith("generic"):
        return aarch64.OPERATIONS
    return x86.INTEL_OPERATIONS if assembler.endswith("intel") else x86.ATT_OPERATIONS
