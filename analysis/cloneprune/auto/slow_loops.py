"""Finds vector loops that can be slower than their scalar source, whatever the clone's estimate.

If-conversion computes both sides of a branch in every lane, while the scalar loop pays only for
the side that it takes. Without a profile either extreme is possible, so the worst case for the
vector loop decides: each data-dependent branch takes its cheaper side.

A clone also unrolls short inner loops. That alone may give all of its estimated gain, and GCC then
vectorizes the outer loop with so many shuffles that some CPUs lose the gain again.
"""

from cloneprune import ir
from cloneprune.code.cost import estimate_element_costs
from cloneprune.formats.record import CompiledFunction
from cloneprune.ir import opcodes
from cloneprune.ir.function import GimpleLoop
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.statements import Effect, Statement

# The model CPU's cycles for scalar code whose branches are predicted.
_CYCLES_PER_STATEMENT, _CYCLES_PER_DIVISION, _MIN_CYCLES_PER_ITERATION = 0.3, 4.0, 1.2
# A margin over that scalar estimate, which ignores latencies and so is too low for most loops.
_MAX_SHUFFLE_SLOWDOWN = 1.25
# Shuffles limit a loop if splitting them multiplies its time by this factor.
_MIN_SPLIT_FACTOR = 1.5


def find_slow_unrolled_loops(
    clone: CompiledFunction, snapshots: list[Snapshot], original_snapshots: list[Snapshot]
) -> dict[int, str]:
    """Returns the source location of each outer loop that shuffles slow down, by its number."""
    if not (snapshots and original_snapshots and snapshots[1].has_vectors()):
        return {}
    if len(snapshots[0].parse_loops()) >= len(original_snapshots[0].parse_loops()):
        return {}
    source, original = snapshots[0].parse_function(), original_snapshots[0].parse_function()
    costs = estimate_element_costs(clone, set(source.loops))
    split_costs = estimate_element_costs(clone, set(source.loops), splits_shuffles=True)
    return {
        number: source.get_location(exits[0])
        for number, loop in source.loops.items()
        if number in costs and source.is_innermost(loop)
        if number in original.loops and not original.is_innermost(original.loops[number])
        if split_costs[number] > _MIN_SPLIT_FACTOR * costs[number]
        if split_costs[number] > _MAX_SHUFFLE_SLOWDOWN * _estimate_cheapest_iteration(source, loop)
        if (exits := source.get_exit_branches(loop))
    }


def find_slow_branching_loops(
    clone: CompiledFunction, snapshots: list[Snapshot], original_snapshots: list[Snapshot]
) -> dict[int, str]:
    """Returns the source location of each loop that if-conversion slows down, by its number."""
    # A loop without a branch has only a header and a latch.
    loops = snapshots[0].parse_loops() if snapshots and snapshots[1].has_vectors() else []
    if all(len(loop.direct_blocks) <= 2 for loop in loops):
        return {}
    source = snapshots[0].parse_function()
    branching_loops = {
        number: branches[0]
        for number, loop in source.loops.items()
        if source.is_innermost(loop) and (branches := _list_data_branches(source, loop))
    }
    if not branching_loops:
        return {}
    element_costs = estimate_element_costs(clone, set(source.loops))
    # A masked load from a page that was never touched takes a microcode assist on x86-64.
    is_x86 = clone.target.assembler_architecture.startswith("generic")
    masked_loads = _find_masked_loads(snapshots[1]) if is_x86 else set()
    converted_before = _find_vector_locations(original_snapshots[1])
    slow_loops = {}
    for number in branching_loops.keys() & element_costs.keys():
        loop = source.loops[number]
        locations = set(map(source.get_location, source.get_direct_statements(loop))) - {"-"}
        is_slower = element_costs[number] > _estimate_cheapest_iteration(source, loop)
        if locations & masked_loads or (is_slower and locations.isdisjoint(converted_before)):
            slow_loops[number] = source.get_location(branching_loops[number])
    return dict(sorted(slow_loops.items()))


def _list_data_branches(function: ir.Function, loop: GimpleLoop) -> list[Statement]:
    """Omits exit tests, and loop-invariant branches, which unswitching removes."""
    exits = function.get_exit_branches(loop)
    return [
        branch
        for block in loop.direct_blocks
        if (branch := function.get_branch(block)) and branch not in exits
        if any(function.is_defined_in(operand, loop) for operand in branch.operands)
    ]


def _estimate_cheapest_iteration(function: ir.Function, loop: GimpleLoop) -> float:
    """Returns the cycles of the shortest path through `loop`; invariant branches take the longest."""
    statements, data_branches = (
        function.get_direct_statements(loop),
        _list_data_branches(function, loop),
    )
    accesses = [access for access in statements if access.effect in (Effect.READS, Effect.WRITES)]
    # Addressing modes absorb most address arithmetic.
    addresses = set(function.get_backward_slice([*a.operands[:1] for a in accesses], set(), False))
    remaining_cycles: dict[int, float] = {}
    for block in sorted(loop.direct_blocks, reverse=True):
        successors = [remaining_cycles[s] for s in function.graph[block] if s in remaining_cycles]
        choose = min if function.get_branch(block) in data_branches else max
        remaining_cycles[block] = choose(successors, default=0) + sum(
            _CYCLES_PER_DIVISION if statement.opcode.is_division else _CYCLES_PER_STATEMENT
            for statement in function.blocks[block].statements
            if not statement.is_phi
            if not (statement.is_computed() and statement.result in addresses)
        )
    return max(remaining_cycles[loop.header], _MIN_CYCLES_PER_ITERATION)


def _find_masked_loads(snapshot: Snapshot) -> set[str]:
    """Returns their locations. GCC skips the block of a masked store if the mask is all zeros."""
    function = snapshot.parse_function()
    return {
        function.get_location(statement)
        for loop in function.loops.values()
        for statement in function.blocks[loop.header].statements
        if statement.opcode is opcodes.MASK_LOAD
    }


def _find_vector_locations(snapshot: Snapshot) -> set[str]:
    if not snapshot.has_vectors():
        return set()
    function = snapshot.parse_function()
    return set(map(function.get_location, filter(function.uses_vectors, function.statements)))
