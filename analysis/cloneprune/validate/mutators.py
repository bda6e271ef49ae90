"""The table of mutators, which derive new inputs from runs that reached new code.

`python -m soak checker` measures what each one detects that the others do not.
"""

import math
lazy from collections.abc import Callable, Iterator

from cloneprune.interpreter.floats import make_rounder
from cloneprune.interpreter.values import NAN, is_float
from cloneprune.ir import opcodes
from cloneprune.ir.enumeration import Enum
from cloneprune.ir.types import POINTER
from cloneprune.validate import distributions
from cloneprune.validate.distributions import (
    BYTES,
    HIGH,
    LARGE,
    MIXED,
    SPECIAL,
    TINY,
    UNIFORM,
    ZERO,
)
from cloneprune.validate.executor import DifferentialRun
from cloneprune.validate.input_classification import LENGTH
from cloneprune.validate.inputs import InputSpec
from cloneprune.validate.limits import Limits
from cloneprune.validate.pairing import SOURCE, TARGET
from cloneprune.validate.spec_generator import SpecGenerator

type Runs = list[DifferentialRun]
type Specs = Iterator[InputSpec]

_ORDER_COMPARISONS = (opcodes.LT, opcodes.LE, opcodes.GT, opcodes.GE)
_OVERLAP_TEST_OPCODES = (opcodes.MINUS, opcodes.POINTER_DIFF, *_ORDER_COMPARISONS)


class Phase(Enum):
    """When `Search` applies a mutator. BOUNDARIES and RANDOM are only for vector code."""

    SPECIAL_FLOATS, DATA, BOUNDARIES, RANDOM, EXCEPTIONS = range(5)


class Mutator:
    def __init__(
        self,
        name: str,
        phase: Phase,
        is_applicable: Callable[[SpecGenerator], bool] | None,
        generate: Callable[[SpecGenerator, Runs], Specs],
    ) -> None:
        self.name, self.phase = name, phase
        self._is_applicable, self._generate = is_applicable, generate

    def generate_specs(self, generator: SpecGenerator, parents: Runs) -> list[InputSpec]:
        if self._is_applicable and not self._is_applicable(generator):
            return []
        specs = []
        varies_data = self.phase in (Phase.SPECIAL_FLOATS, Phase.DATA)
        branch_floats = generator.get_branch_floats(parents[0]) if varies_data else {}
        for spec in self._generate(generator, parents):
            specs.append(spec.copy(mutator=self.name))
            if branch_floats.keys() - spec.overrides:
                # A special value in these scalars may lead around the vector code.
                specs.append(spec.copy(mutator=self.name))
                specs[-1].overrides = branch_floats | spec.overrides
        return specs


def _vary_distribution(generator: SpecGenerator, parents: Runs) -> Specs:
    return (generator.derive_spec(parents[0], name) for name in generator.distributions)


def _vary_length(generator: SpecGenerator, parents: Runs) -> Specs:
    """A whole number of vectors leaves nothing to an epilogue, and one less skips the loop."""
    run, roles, lanes = parents[0], generator.roles, generator.lane_count
    names = run.input.types.keys()
    if LENGTH in map(roles.get_role, names) or roles.range_starts.keys() & names:
        lengths = 2 * lanes, lanes // 2 + 1, lanes, 1, lanes + 1, lanes // 2, lanes - 1
        for length in dict.fromkeys(lengths):
            spec = generator.derive_spec(run, generator.rng.choose((BYTES, TINY, MIXED)))
            yield spec.copy(length=min(length, 2 * spec.length))


def _overlap_arrays(generator: SpecGenerator, parents: Runs) -> Specs:
    """Moves two arrays to within about one vector of each other, if new code tests for that."""
    run, roles, rng, lanes = parents[0], generator.roles, generator.rng, generator.lane_count
    source, target = generator.region.functions
    keys = {key[0]: key for key in reversed(run.input.values) if key[0] not in roles.range_starts}
    pairs = [
        pointers
        for statement in generator.statements
        if statement.opcode in _OVERLAP_TEST_OPCODES or statement.opcode.is_alias_check
        if statement.result not in source.definitions
        if len(pointers := sorted(roles.list_inputs(target, statement.operands, POINTER))) == 2
        and keys.keys() >= set(pointers)
    ]
    for attempt in range(Limits.OVERLAP_INPUTS if pairs else 0):
        spec = generator.derive_spec(run, BYTES if attempt % 2 else TINY)
        fixed, moved = rng.choose(pairs)[:: 1 if attempt % 2 else -1]
        alignment = max(map(run.input.constraints.get_alignment, (fixed, moved)))
        distance = lanes - rng.draw_int(2) if attempt < 2 else rng.draw_int(lanes + 2)
        start = run.input.values[keys[fixed]] // alignment * alignment
        spec.overrides |= {keys[fixed]: start, keys[moved]: start + distance * alignment}
        yield spec


def _approach_thresholds(generator: SpecGenerator, _: Runs) -> Specs:
    """Inputs that only just pass, and only just fail, each branch that selects among new loops."""
    source, target = generator.region.functions
    exits = {branch for loop in target.loops.values() for branch in target.get_exit_branches(loop)}
    return (
        generator.approach_edge(TARGET, edge)
        for block in generator.region.blocks[TARGET]
        if (branch := target.get_branch(block)) and branch not in exits
        if (target.definitions.keys() & branch.operands) - source.definitions.keys()
        if any((TARGET, block) in run.blocks for run in generator.corpus)
        for edge in target.out_edges[block]
    )


def _randomize_inputs(generator: SpecGenerator, parents: Runs) -> Specs:
    """Short runs, in which a single lane is likely to decide a maximum or a last value."""
    rng, lanes = generator.rng, generator.lane_count
    names = (*generator.distributions, MIXED, MIXED, UNIFORM)
    for _ in range(Limits.RANDOM_INPUTS):
        spec = generator.derive_spec(rng.choose(parents), rng.choose(names))
        lengths = lanes, 2 * lanes, 1 + rng.draw_int(lanes), 1 + rng.draw_int(3 * lanes)
        yield spec.copy(length=min(rng.choose(lengths), 2 * spec.length))


def _observes_exceptions(generator: SpecGenerator) -> bool:
    return generator.rules.keeps_exceptions


def _shorten_inputs(generator: SpecGenerator, parents: Runs) -> Specs:
    for attempt in range(Limits.SHORT_INPUTS):
        run = generator.rng.choose(parents)
        spec = generator.derive_spec(run, run.input.spec.distribution)
        # A masked loop runs at any length, and an unmasked one needs a whole vector.
        yield spec.copy(length=min(spec.length, (1, 1, 2, generator.lane_count)[attempt % 4]))


def _may_speculate_exceptions(generator: SpecGenerator) -> bool:
    is_if_converted = generator.lane_count > 1 and bool(generator.roles.conditional_loops)
    return is_if_converted and _observes_special_values(generator)


def _observes_special_values(generator: SpecGenerator) -> bool:
    return generator.rules.keeps_exceptions and not generator.rules.assumes_finite


def _guard_special_values(generator: SpecGenerator, parents: Runs) -> Specs:
    """Exceptions are sticky, so one array has special values while the others fail the condition."""
    for name in distributions.EXCEPTION_DISTRIBUTIONS if generator.roles.uses_floats else ():
        yield generator.derive_spec(parents[0], name)
    for array in range(min(parents[0].input.count_float_arrays(), Limits.MAX_SPECIAL_ARRAYS)):
        for name in distributions.CONSTANT_DISTRIBUTIONS:
            spec = generator.derive_spec(parents[0], name)
            length = min(spec.length, 2 * generator.lane_count)
            yield spec.copy(special_array=(array, SPECIAL), length=length)
        if generator.roles.converts_to_integer:
            # A NaN would make the source's range test raise the same exception.
            yield parents[0].input.spec.copy(special_array=(array, LARGE))


def _has_conditional_sum(generator: SpecGenerator) -> bool:
    source, loops = generator.region.functions[SOURCE], generator.roles.conditional_loops
    phis = [phi for loop in loops for phi in source.get_phis(loop.header)]
    return generator.lane_count > 1 and any(is_float(phi.type) for phi in phis)


def _start_at_minus_zero(generator: SpecGenerator, parents: Runs) -> Specs:
    """Vector code may add +0.0 where a condition fails, which changes a sum of -0.0."""
    for name in (BYTES, ZERO, *[UNIFORM] * Limits.UNIFORM_INPUTS):
        yield generator.derive_spec(parents[0], name).copy(starts_at_minus_zero=True)


def _override_scalars(
    generator: SpecGenerator, run: DifferentialRun, distribution: str, value: float, subset: slice
) -> Specs:
    """Yields one input in which a `subset` of the float scalars has `value`, unless it is empty."""
    types = run.input.types
    if keys := [key for key in run.input.values if is_float(types[key[0]])][subset]:
        spec = generator.derive_spec(run, distribution)
        spec.overrides |= {key: make_rounder(types[key[0]])(value) for key in keys}
        yield spec


def _may_hoist_conversion(generator: SpecGenerator) -> bool:
    return generator.rules.keeps_exceptions and generator.roles.converts_to_integer


def _set_large_scalars(generator: SpecGenerator, parents: Runs) -> Specs:
    """GCC may convert a scalar to an integer ahead of its range test."""
    for value in (distributions.BEYOND_INTEGERS, -distributions.BEYOND_INTEGERS):
        yield from _override_scalars(generator, parents[0], TINY, value, slice(None))


def _set_nan_scalars(generator: SpecGenerator, parents: Runs) -> Specs:
    """Unswitching hoists a comparison, which then signals even if the data never lead to it."""
    for key in [*generator.get_branch_floats(parents[0])][: Limits.MAX_SPECIAL_SCALARS]:
        for name in distributions.CONSTANT_DISTRIBUTIONS:
            spec = generator.derive_spec(parents[0], name)
            spec.overrides[key] = NAN
            yield spec


def _has_unmasked_sve_operation(generator: SpecGenerator) -> bool:
    return _observes_special_values(generator) and any(
        statement.opcode.may_raise_in_inactive_lanes and statement.type.is_scalable
        for statement in generator.statements
    )


def _set_infinite_scalars(generator: SpecGenerator, parents: Runs) -> Specs:
    """An unmasked operation multiplies a scalar by the zeros in the lanes beyond a loop's end."""
    for index in range(Limits.MAX_SPECIAL_SCALARS):
        subset = slice(index, index + 1)
        for spec in _override_scalars(generator, parents[0], HIGH, math.inf, subset):
            yield spec.copy(length=min(spec.length, 3))


def _observes_flushing(generator: SpecGenerator) -> bool:
    """-fno-signed-zeros lets GCC add or remove x + 0, and `target_dependence` checks .XORSIGN."""
    has_xorsign = any(statement.opcode is opcodes.XORSIGN for statement in generator.statements)
    return generator.roles.uses_floats and generator.rules.keeps_signed_zeros and not has_xorsign


def _flush_denormals(generator: SpecGenerator, parents: Runs) -> Specs:
    """With denormals flushed to zero, x * 1 and x + 0 differ from x."""
    return (generator.derive_spec(parents[0], name) for name in distributions.FLUSHED_DISTRIBUTIONS)


MUTATORS = (
    Mutator("guarded-nans", Phase.SPECIAL_FLOATS, _may_speculate_exceptions, _guard_special_values),
    Mutator("minus-zero", Phase.SPECIAL_FLOATS, _has_conditional_sum, _start_at_minus_zero),
    Mutator("large-scalars", Phase.SPECIAL_FLOATS, _may_hoist_conversion, _set_large_scalars),
    Mutator("nan-scalars", Phase.SPECIAL_FLOATS, _observes_special_values, _set_nan_scalars),
    Mutator("infinities", Phase.SPECIAL_FLOATS, _has_unmasked_sve_operation, _set_infinite_scalars),
    Mutator("denormals", Phase.SPECIAL_FLOATS, _observes_flushing, _flush_denormals),
    Mutator("distributions", Phase.DATA, None, _vary_distribution),
    Mutator("lengths", Phase.BOUNDARIES, None, _vary_length),
    Mutator("overlaps", Phase.BOUNDARIES, None, _overlap_arrays),
    Mutator("thresholds", Phase.BOUNDARIES, None, _approach_thresholds),
    Mutator("random", Phase.RANDOM, None, _randomize_inputs),
    Mutator("short-runs", Phase.EXCEPTIONS, _observes_exceptions, _shorten_inputs),
)
