"""The values that the runner tries for each scalar input, from its role and its comparisons."""

from cloneprune import ir
from cloneprune.execution.shapes import Value
from cloneprune.interpreter.values import get_bounds
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Constant, Operand
from cloneprune.ir.snapshots import ValueRange
from cloneprune.ir.types import BOOLEAN, INTEGER, POINTER
from cloneprune.validate.input_classification import CHOICE, DATA, InputRoles, list_role_values

# A constant and a factor for the input's length. These two constants are special.
type Candidate = tuple[int, int]
NULL_POINTER, RANDOM_DATA = (-0x7FFFFFFF, 0), (-0x7FFFFFFE, 0)

_FALLBACKS = (*[(value, 0) for value in (0, 1, 2, 3, 4, 8, 16, -1)], (0, 1), (0, 2), (0, 4))
_MAX_CONSTANTS, _MAX_DEPTH = 48, 5


class CandidateTable:
    def __init__(
        self, function: ir.Function, roles: InputRoles, ranges: dict[Operand, ValueRange]
    ) -> None:
        self._function, self._roles, self._ranges = function, roles, ranges
        # For an SSA name, the values that may change the outcome of a comparison.
        self._constants: dict[Operand, dict[int, None]] = {}
        for block in function.blocks:
            for test in block.statements:
                if test.opcode is opcodes.SWITCH:
                    cases = [case[0] for edge in block.edges for case in edge.get_cases()]
                    self._propagate_constants(test.operands[0], _list_integers(cases), _MAX_DEPTH)
                elif test.opcode.is_if or (test.opcode.is_comparison and test.type is BOOLEAN):
                    is_equality = test.opcode.condition in (opcodes.EQ, opcodes.NE)
                    for constant in _list_integers(test.operands):
                        values = [constant] if is_equality else [constant, constant + 1]
                        self._propagate_constants(test.operands[0], values, _MAX_DEPTH)

    def _propagate_constants(self, name: Operand, values: list[int], depth: int) -> None:
        """Approximately inverts the operations that compute `name`."""
        known = self._constants.setdefault(name, {})
        if len(known) > _MAX_CONSTANTS or known.keys() >= set(values):
            return
        known |= dict.fromkeys(values)
        statement = self._function.definitions.get(name)
        if not statement or not depth or not statement.has_no_side_effects():
            return
        for constant in _list_integers(statement.operands[1:2]):
            match statement.opcode:
                case opcodes.PLUS:
                    width = statement.type.count
                    addend = (constant + (1 << width - 1)) % (1 << width) - (1 << width - 1)
                    values = [value - addend for value in values]
                case opcodes.BIT_AND:
                    values = [*values, constant]
                case opcodes.RSHIFT:
                    values = [value << constant % 64 for value in values]
        for operand in filter(self._function.is_ssa_name, statement.operands):
            self._propagate_constants(operand, values, depth - 1)

    def get_role(self, value: Value) -> int:
        is_integer = value.type.kind == INTEGER
        return min(map(self._roles.get_role, value.receivers), default=DATA) if is_integer else DATA

    def list_candidates(self, value: Value) -> tuple[list[Candidate], list[Candidate]]:
        """Returns the values for a new input, and further values for mutations."""
        constants = [*self._constants.get(name, ()) for name in value.receivers]
        compared = [(number, 0) for number in constants if abs(number) < 2**31 - 2]
        if value.type.kind == POINTER:
            return [(0, 0)], [NULL_POINTER] * (0 in constants)
        if (role := self.get_role(value)) == DATA:
            return [RANDOM_DATA], list(dict.fromkeys(compared))[:_MAX_CONSTANTS] * (
                value.type.kind == INTEGER
            )
        bases, sums = (list_role_values(role, length, value.type) for length in (0, 1))
        defaults = [(base, total - base) for base, total in zip(bases, sums, strict=True)]
        compared = list(dict.fromkeys(compared))[:_MAX_CONSTANTS]
        if role == CHOICE:
            defaults += compared
        # The compared constants are the likeliest to open a new path, so they are listed twice.
        return defaults, [*compared, *compared, *_FALLBACKS, RANDOM_DATA]

    def get_bounds(self, value: Value) -> tuple[int, int, int]:
        """The least and greatest value that GCC assumes, and the bits that may be nonzero."""
        low, high, mask = -(2**63), 2**63 - 1, -1
        if value.type.kind != INTEGER or value.type.count > 64:
            return low, high, mask
        if value.type.count < 64:
            low, high = get_bounds(value.type)
        # A loaded value's range may hold only on the path of that load.
        for name in value.receivers[:1] if len(value.receivers) == 1 else ():
            if (known := self._ranges.get(name)) and known.intervals:
                first, last = known.intervals[0][0], known.intervals[-1][1]
                if low <= first <= last <= high:
                    low, high, mask = first, last, known.possible_bits
        return low, high, mask


def _list_integers(operands: list[Operand]) -> list[int]:
    return [
        operand.get_integer()
        for operand in operands
        if isinstance(operand, Constant) and operand.type.kind in (INTEGER, POINTER)
        if not operand.parts
    ]
