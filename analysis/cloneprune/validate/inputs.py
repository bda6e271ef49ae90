"""A region's input, generated on demand as the source reads it."""

from cloneprune.interpreter.memory import BYTE, PAGE_BITS, AddressSpace, Environment, get_object_id
from cloneprune.interpreter.values import (
    CpuState,
    RuntimeValue,
    has_lanes,
    is_aggregate,
    is_float,
    make_wrapper,
)
from cloneprune.ir.operands import Operand
from cloneprune.ir.snapshots import ValueRange
from cloneprune.ir.types import INTEGER, POINTER, Type
from cloneprune.validate.distributions import BYTES, COMPONENTS, Rng, ValuePools
from cloneprune.validate.input_classification import (
    ARRAY_DISTRIBUTIONS,
    COUNT,
    DATA,
    LENGTH,
    InputRoles,
    list_role_values,
)
from cloneprune.validate.limits import Limits

# The SSA name that receives a value, and the number of values that it has received before.
type InputKey = tuple[Operand, int]


class LoopIteration(Operand):
    """The input that selects the iteration of an enclosing loop in which a region starts."""


_ITERATIONS: dict[int, LoopIteration] = {}


def get_iteration_name(loop: int) -> LoopIteration:
    return _ITERATIONS.get(loop) or _ITERATIONS.setdefault(loop, LoopIteration(f"loop {loop}"))


class InputSpec:
    """The parameters from which an input is generated deterministically."""

    def __init__(self, seed: int, length: int, distribution: str) -> None:
        # `length` is the value of every input that bounds an innermost loop.
        self.seed, self.length, self.distribution = seed, length, distribution
        # Inputs that bound such a loop but stay small.
        self.short_lengths: list[Operand] = []
        self.overrides: dict[InputKey, RuntimeValue] = {}
        self.dictionary: tuple[RuntimeValue, ...] = ()
        # The index, in order of first use, of a float array, and the distribution that it gets.
        self.special_array = -1, distribution
        # Whether each scalar float is -0.0, which a sum of no terms must preserve.
        self.starts_at_minus_zero = False
        # Whether a pointer that ends a loop lies below the pointer that starts it.
        self.is_descending = False
        # The input that was mutated to reach a block, which satisfying a guard should not undo.
        self.protected_key: InputKey | None = None
        # For code that contradicts the guards, and so runs only on an invalid input.
        self.ignores_guards = False
        self.iteration_factor = Limits.ITERATION_FACTOR
        # The name of the mutator that produced this spec, if any.
        self.mutator = ""

    def get_keys(self) -> tuple[str, str]:
        """A key for the generated values, and one that also includes the limits of the attempt."""
        excluded = dict.fromkeys(("protected_key", "ignores_guards", "iteration_factor", "mutator"))
        key = repr(vars(self) | excluded)
        return key, f"{key} {self.iteration_factor} {self.ignores_guards}"

    def copy(self, **changes: object) -> InputSpec:
        spec = InputSpec(self.seed, self.length, self.distribution)
        vars(spec).update(vars(self), overrides=dict(self.overrides), **changes)
        return spec


class InputConstraints:
    def __init__(
        self,
        roles: InputRoles,
        ranges: dict[Operand, ValueRange],
        pools: ValuePools,
        space: AddressSpace,
        cpu: CpuState,
    ) -> None:
        self.roles, self.ranges, self.pools, self.space, self.cpu = roles, ranges, pools, space, cpu

    def get_alignment(self, pointer: Operand) -> int:
        alignment = -self.ranges[pointer].possible_bits if pointer in self.ranges else 1
        return max(alignment, self.roles.alignments.get(pointer, 8))


def clamp_to_range(value: int, value_range: ValueRange, value_type: Type) -> int:
    """Clears the bits of `value` that GCC knows are zero, and moves it to the nearest interval."""
    wrap = make_wrapper(value_type)
    value = wrap(value & value_range.possible_bits)
    candidates = [max(wrap(low), min(wrap(high), value)) for low, high in value_range.intervals]
    return int(min(candidates, key=lambda candidate: abs(candidate - value), default=value))


class GeneratedInput(Environment):
    def __init__(self, spec: InputSpec, constraints: InputConstraints) -> None:
        super().__init__()
        self.spec, self.constraints, self._rng = spec, constraints, Rng(spec.seed)
        self.values: dict[InputKey, RuntimeValue] = {}
        self.types: dict[Operand, Type] = {}
        self._counts: dict[Operand, int] = {}
        self._array_distributions: dict[tuple[int, Type], str] = {}

    def generate_value(self, name: Operand, value_type: Type) -> RuntimeValue:
        # A live-in SSA name may be defined again within the region.
        self._counts[name] = self._counts.get(name, 0) + 1
        return self._get_value((name, self._counts[name] - 1), value_type)

    def get_initial_value(self, name: Operand, value_type: Type) -> RuntimeValue:
        self._counts[name] = 1
        return self._get_value((name, 0), value_type)

    def _get_value(self, key: InputKey, value_type: Type) -> RuntimeValue:
        if key not in self.values:
            value = self.spec.overrides.get(key, self._draw_value(key, value_type))
            if value_type.kind in (INTEGER, POINTER):
                value = make_wrapper(value_type)(value)
                if value_range := self.constraints.ranges.get(key[0]):
                    value = clamp_to_range(value, value_range, value_type)
            self.values[key], self.types[key[0]] = value, value_type
        return self.values[key]

    def get_iteration(self, loop: int) -> int:
        """The iteration of the enclosing `loop` in which the region starts."""
        if (key := (get_iteration_name(loop), 0)) not in self.values:
            self.values[key] = max(0, self.spec.overrides.get(key, self._rng.draw_int(3)))
            self.types[key[0]] = BYTE
        return int(self.values[key])

    def get_max_length(self) -> int:
        """The largest loop bound in the spec, ignoring overrides from `Limits.MAX_LENGTH` up."""
        overrides, get_role = self.spec.overrides, self.constraints.roles.get_role
        lengths = [value for (name, _), value in overrides.items() if get_role(name) <= COUNT]
        lengths = [length for length in lengths if length < Limits.MAX_LENGTH]
        return int(max([self.spec.length, *lengths]))

    def is_pointer(self, key: InputKey) -> bool:
        return self.types[key[0]].kind == POINTER

    def has_overlap(self) -> bool:
        """Whether an override has moved a pointer into the memory object of another."""
        objects = {
            key: get_object_id(self.values[key]) for key in filter(self.is_pointer, self.values)
        }
        moved = objects.keys() & self.spec.overrides
        return any([*objects.values()].count(objects[key]) > 1 for key in moved)

    def count_float_arrays(self) -> int:
        return sum([is_float(value_type) for _, value_type in self._array_distributions])

    def _draw_value(self, key: InputKey, value_type: Type) -> RuntimeValue:
        cpu, role = self.constraints.cpu, self.constraints.roles.get_role(key[0])
        if is_aggregate(value_type):
            return bytes([self._draw_data(BYTE) for _ in range(cpu.get_count(value_type))])
        if has_lanes(value_type):
            return [self._draw_data(value_type.element) for _ in range(cpu.get_count(value_type))]
        if value_type.kind == POINTER:
            return self._draw_pointer(*key, value_type)
        if is_float(value_type) and self.spec.starts_at_minus_zero:
            return -0.0
        if role == DATA or value_type.kind != INTEGER:
            return self._draw_data(value_type)
        role = COUNT if role == LENGTH and key[0] in self.spec.short_lengths else role
        return self._rng.choose(list_role_values(role, self.spec.length, value_type))

    def _draw_pointer(self, name: Operand, occurrence: int, value_type: Type) -> RuntimeValue:
        constraints, starts = self.constraints, self.constraints.roles.range_starts
        if (start := starts.get(name)) and start not in starts:
            element_size = constraints.roles.element_sizes.get(name)
            size = self.spec.length * (element_size or constraints.get_alignment(start))
            address = self._get_value((start, occurrence), value_type)
            return address - size if self.spec.is_descending else address + size
        offset = self._rng.choose((0, self._rng.draw_int(64))) * constraints.get_alignment(name)
        return constraints.space.get_object(name, occurrence).address + offset

    def _draw_distribution(self) -> str:
        components = COMPONENTS.get(self.spec.distribution)
        return str(self._rng.choose(components)) if components else self.spec.distribution

    def _draw_data(self, value_type: Type) -> RuntimeValue:
        pools, distribution = self.constraints.pools, self._draw_distribution()
        return self._rng.choose(pools.get_values(distribution, value_type, self.spec.dictionary))

    def generate_page(self, number: int, element: Type, name: Operand) -> bytes:
        while element is not element.element:
            element = element.element
        element = BYTE if is_aggregate(element) else element
        if (
            array := (get_object_id(number << PAGE_BITS), element)
        ) not in self._array_distributions:
            self._array_distributions[array] = self._draw_array_distribution(element, name)
        pools, distribution = self.constraints.pools, self._array_distributions[array]
        return pools.draw_page(distribution, element, self.spec.dictionary, self._rng)

    def _draw_array_distribution(self, element: Type, name: Operand) -> str:
        if not name:
            # The first access is a store, and the old contents should differ from the stored ones.
            return BYTES
        if is_float(element):
            index, special = self.spec.special_array
            return special if index == self.count_float_arrays() else self._draw_distribution()
        distribution = ARRAY_DISTRIBUTIONS.get(self.constraints.roles.get_role(name))
        return distribution if distribution and self._rng.draw_int(4) else self._draw_distribution()
