"""Mutates an input so that a branch may take another edge.

Nearly every condition that guards vector code is almost linear in some input. So the mutator finds
the failing comparison, differentiates it at a run's register values, and cancels its distance.
"""

from cloneprune.interpreter.floats import make_rounder
from cloneprune.interpreter.program import GimpleInterpreter
from cloneprune.interpreter.values import RuntimeValue
from cloneprune.ir import opcodes
from cloneprune.ir.opcodes import Opcode
from cloneprune.ir.operands import FALSE, Operand
from cloneprune.ir.statements import EdgeKind, Statement
from cloneprune.ir.types import POINTER
from cloneprune.validate.distributions import BRANCH_DISTRIBUTIONS, EDGES, Rng
from cloneprune.validate.input_classification import LENGTH, is_loaded_in_inner_loop
from cloneprune.validate.inputs import GeneratedInput, InputKey, InputSpec, get_iteration_name
from cloneprune.validate.limits import Limits

# A pointer that is mutated to below this address becomes null.
_MIN_ADDRESS = 2**32
_DEFAULT_CASE_DISTANCE, _MAX_DISTANCE = 20, 1e6
# For each relation, a difference of its operands that makes it true, and one that makes it false.
_MARGINS = {"lt": (-1, 0), "le": (0, 1), "gt": (1, 0), "ge": (0, -1), "eq": (0, 1), "ne": (1, 0)}
_MARGINS["ltgt"] = _MARGINS["lt"]
# The approximate partial derivatives of an operation in its first operands.
_DERIVATIVES: dict[Opcode, tuple[float, ...]] = {
    **dict.fromkeys((opcodes.PLUS, opcodes.POINTER_PLUS, opcodes.BIT_IOR, opcodes.BIT_XOR), (1, 1)),
    **dict.fromkeys((opcodes.MINUS, opcodes.POINTER_DIFF), (1, -1)),
    **dict.fromkeys((opcodes.CONVERT, opcodes.COPY, opcodes.FLOAT, opcodes.FIX_TRUNC), (1,)),
    **dict.fromkeys((opcodes.BIT_AND, opcodes.TRUNC_MOD, opcodes.ABS), (1,)),
    **dict.fromkeys((opcodes.NEGATE, opcodes.BIT_NOT), (-1,)),
}

# A comparison's operands, and the amount by which the first must grow or the second shrink.
type Distance = tuple[list[Operand], RuntimeValue]


class BranchDistanceMutator:
    def __init__(
        self,
        program: GimpleInterpreter,
        registers: dict[Operand, RuntimeValue],
        live_ins: set[Operand],
    ) -> None:
        """`registers` are those at the end of one run of `program`."""
        self._program, self._function = program, program.function
        self._registers, self._live_ins = registers, live_ins

    def _get_value(self, operand: Operand) -> RuntimeValue:
        value = self._registers.get(operand, 0)
        return value if isinstance(value, (int, float)) and abs(value) <= 2**64 else 0

    def _get_signed(self, operand: Operand) -> RuntimeValue:
        return _to_signed(self._get_value(operand))

    def _list_distances(self, edge_index: int) -> list[Distance]:
        edge = self._function.edges[edge_index]
        branch = self._function.blocks[edge.source].statements[-1]
        if branch.opcode is not opcodes.SWITCH:
            return self._measure_comparison(branch, edge.kind is EdgeKind.THEN)
        value = self._get_value(branch.operands[0])
        distances = [bounds[0] - value for bounds in self._program.evaluate_cases(edge)]
        return [(branch.operands, min(distances, key=abs, default=_DEFAULT_CASE_DISTANCE))]

    def _measure_comparison(self, comparison: Statement, expected: bool) -> list[Distance]:
        if len(comparison.operands) != 2:
            return []
        opcode, (left, right) = comparison.opcode.condition, comparison.operands
        if opcode in (opcodes.NE, opcodes.EQ) and right is FALSE:
            return self._measure_boolean(left, expected == (opcode is opcodes.NE))
        margin = _MARGINS.get(opcode.relation, (0, 0))[not expected]
        return [([left, right], self._get_signed(right) - self._get_signed(left) + margin)]

    def _measure_boolean(self, name: Operand, expected: bool) -> list[Distance]:
        if bool(self._get_value(name)) == expected:
            return []
        operands = [name]
        if name not in self._live_ins and (definition := self._function.definitions.get(name)):
            opcode, parts = definition.opcode, definition.operands
            if opcode in (opcodes.BIT_AND, opcodes.BIT_IOR, opcodes.BIT_NOT):
                expected ^= opcode is opcodes.BIT_NOT
                return [*self._measure_boolean(part, expected) for part in parts]
            if opcode.mnemonic in _MARGINS or opcode is opcodes.NEGATE:
                return self._measure_comparison(definition, expected)
            operands = parts[:2] if opcode.is_internal_function else operands
        return [(operands, 1 if expected else -1)]

    def compute_distance(self, edge: int) -> float:
        distances = [abs(distance) for _, distance in self._list_distances(edge)]
        return float(sum([1 + min(distance, _MAX_DISTANCE) for distance in distances]))

    def mutate_spec(
        self,
        spec: InputSpec,
        test_input: GeneratedInput,
        edge: int,
        rng: Rng,
        protected_key: InputKey | None = None,
    ) -> InputKey | None:
        """Returns the key of the changed scalar, which is `protected_key` only as a last resort."""
        if not (distances := self._list_distances(edge)):
            return None
        (operands, distance), values = rng.choose(distances), test_input.values
        slopes = self._compute_slopes(operands)
        names = self._function.get_backward_slice(operands, self._live_ins)
        keys = [key for key in values if slopes.get(key[0])]
        if not keys or not rng.draw_int(6):
            keys = [key for key in values if key[0] in names or key[0] in slopes]
        keys = [key for key in keys if isinstance(values[key], (int, float))]
        numbers = [key for key in keys if not test_input.is_pointer(key)]
        numbers = [key for key in numbers if key != protected_key] or numbers
        loads = [name for name in names if is_loaded_in_inner_loop(self._function, name)]
        if loads and (not keys or rng.draw_int(2)):
            name = rng.choose(loads)
            spec.distribution = EDGES if rng.draw_int(2) else rng.choose(BRANCH_DISTRIBUTIONS)
            spec.dictionary = (self._get_value(name) + _compute_step(distance, slopes.get(name)),)
        elif keys:
            key: InputKey = rng.choose(numbers if numbers and rng.draw_int(8) else keys)
            _apply_step(spec, test_input, key, _compute_step(distance, slopes.get(key[0])), rng)
            return key
        return None

    def _compute_slopes(self, operands: list[Operand]) -> dict[Operand, float]:
        """The derivative of `operands[0] - operands[1]` in each SSA name of their slice."""
        slopes: dict[Operand, float] = {}
        pending = list(zip(operands, (1.0, -1.0), strict=False))
        for name, slope in pending:
            slopes[name] = slopes.get(name, 0) + slope
            definition = self._function.definitions.get(name)
            if definition and name not in self._live_ins and len(pending) < Limits.MAX_SLOPES:
                # The counter of the branch's own loop has not reached its bound.
                pending += [
                    (operand, slope * derivative)
                    for operand, derivative in self._list_derivatives(definition)
                    if not (definition.is_phi and operand in operands)
                ]
        return slopes

    def _list_derivatives(self, statement: Statement) -> list[tuple[Operand, float]]:
        function, opcode, operands = self._function, statement.opcode, statement.operands
        for loop in function.get_enclosing_loops(statement.block)[:1] if statement.is_phi else []:
            if induction := function.get_inductions(loop).get(statement.result):
                step = sum([sign * self._get_signed(term) for sign, term in induction.terms])
                # After a run through the whole loop, the counter has reached the bound.
                tested = [*branch.operands for branch in function.get_exit_branches(loop)]
                bounds = [(name, 1.0) for name in tested if not function.is_defined_in(name, loop)]
                return [
                    (induction.initial_value, 1),
                    (get_iteration_name(loop.number), step),
                    *bounds,
                ]
            if loop.header == statement.block and statement.type.kind == POINTER:
                preheader = function.edges[function.in_edges[loop.header][0]].source
                return [(statement.get_incoming_value(preheader), 1)]
        if opcode in (opcodes.PHI, opcodes.MIN, opcodes.MAX, opcodes.COND):
            result = self._get_signed(statement.result)
            names = [operand for operand in operands if not operand.is_literal]
            names.sort(key=lambda name: self._get_signed(name) != result)
            return [(name, 1.0) for name in names[:1]]
        values, derivatives = tuple(map(self._get_signed, operands)), _DERIVATIVES.get(opcode, ())
        if opcode is opcodes.MULT:
            derivatives = values[::-1]
        elif opcode in (opcodes.LSHIFT, opcodes.RSHIFT):
            derivatives = (2.0 ** (values[1] % 64 * (1 if opcode is opcodes.LSHIFT else -1)),)
        elif opcode.is_division and values[1]:
            derivatives = (1 / values[1],)
        return list(zip(operands, derivatives, strict=False))


def _to_signed(value: RuntimeValue) -> RuntimeValue:
    """An integer just below 2**32 or 2**64 is usually a negative one, converted to unsigned."""
    for bit_count in (32, 64):
        if isinstance(value, int) and 0 < 2**bit_count - value < 2**24:
            return value - 2**bit_count
    return value


def _compute_step(distance: RuntimeValue, slope: float | None) -> RuntimeValue:
    """`distance / slope`, rounded away from zero for an integer. A missing slope counts as 1."""
    slope = slope or 1
    if isinstance(distance, float):
        return distance / slope
    if abs(slope) == 1:
        return distance * int(slope)
    return int(-(-distance // slope) if distance * slope > 0 else distance // slope)


def _apply_step(
    spec: InputSpec, test_input: GeneratedInput, key: InputKey, step: RuntimeValue, rng: Rng
) -> None:
    value, constraints = _to_signed(test_input.values[key]), test_input.constraints
    if isinstance(value, float):
        spec.overrides[key] = make_rounder(test_input.types[key[0]])(value + step)
    elif test_input.is_pointer(key):
        alignment, address = constraints.get_alignment(key[0]), value + int(step)
        address += -address % alignment if step > 0 else -(address % alignment)
        spec.overrides[key] = 0 if abs(value + step) < _MIN_ADDRESS else address
    else:
        step, small_values = int(step), (rng.draw_int(5) - value, rng.draw_int(70) - value)
        # A step of the opposite sign also increases an unsigned difference.
        steps = step - 1, step + 1, 2 * step, -2 * step, value + 1, *small_values
        mutated = value + (step if step and rng.draw_int(4) else rng.choose(steps))
        is_length = constraints.roles.get_role(key[0]) == LENGTH and key not in spec.overrides
        is_length &= value == spec.length and 0 < mutated < Limits.MAX_LENGTH
        if is_length and rng.draw_int(4):
            spec.length = mutated
        else:
            spec.overrides[key] = mutated
