"""Finds floating-point operations whose result could change if a short loop were unrolled.

Unrolling turns a counter, and what is computed or loaded with it, into constants. GCC then folds
x * 1 (which no longer flushes a denormal), evaluates sin(k) otherwise than libm, and expands x**k
to multiplications. That happens before the clone's first snapshot or after its second, and also in
the original. So a loop with such an operation must stay a scalar loop in both functions.
"""

from cloneprune.formats.machine import NO_LOOP
from cloneprune.interpreter.values import CpuState, evaluate_constant, is_float
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Constant, Operand
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.statements import Effect, Statement
from cloneprune.ir.types import FLOAT, Type

# Twice GCC's default limit for complete unrolling.
_MAX_UNROLLED_ITERATIONS = 32
# For each operand index, the `repr` of each constant that makes GCC drop the operation.
_IDENTITY_OPERANDS = {
    opcodes.MULT: ({"1.0", "-1.0"}, {"1.0", "-1.0"}),
    opcodes.RDIV: (set(), {"1.0", "-1.0"}),
    opcodes.PLUS: ({"-0.0"}, {"-0.0"}),
    opcodes.MINUS: ({"-0.0"}, {"0.0"}),
}
_ANY_VALUE = frozenset(["1.0", "-1.0", "0.0", "-0.0"])
# A subset of `_ANY_VALUE`.
type _Values = frozenset[str]
_ADDRESS_OPCODES = (opcodes.POINTER_PLUS, opcodes.CONVERT, opcodes.COPY, opcodes.PHI)


class FoldableOperations:
    """The foldable operations of `snapshot`. `builtins` names the callees that GCC may evaluate.

    The parameters with the indices `constant_parameters` count as counters of the loop `NO_LOOP`.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        builtins: set[str],
        includes_long_loops: bool = False,
        constant_parameters: set[int] | None = None,
    ) -> None:
        # Their source locations, and the numbers of the loops whose unrolling would fold them.
        self.locations: list[str] = []
        self.loops: set[int] = set()
        loops = snapshot.parse_loops()
        if not includes_long_loops:
            loops = [loop for loop in loops if 0 < loop.bound <= _MAX_UNROLLED_ITERATIONS]
        if not loops or not snapshot.has_floats():
            return
        self._function = function = snapshot.parse_function()
        self._builtins = builtins
        self._cpu = CpuState(snapshot.parse_rules(), 1)
        self._variables = {variable.decl: variable for variable in snapshot.parse_variables()}
        self._headers = {loop.header: loop.number for loop in loops}
        # For each SSA name: the loops whose counters it depends on, and if it may become a
        # constant, the values among `_ANY_VALUE` that it may take.
        self._dependences: dict[Operand, set[int]] = {}
        self._values: dict[Operand, _Values] = {}
        self._stored_values: dict[Operand, _Values] = {}
        self._is_specialized = bool(constant_parameters)
        for index, parameter in enumerate(function.parameters):
            if constant_parameters and index in constant_parameters:
                self._dependences[parameter], self._values[parameter] = {NO_LOOP}, _ANY_VALUE
        statements = [statement for block in function.blocks for statement in block.statements]
        # Each pass is in reverse postorder, so a load sees only the stores that precede it.
        while sum(map(self._propagate_values, statements)):
            self._stored_values.clear()
        for statement in filter(self._is_foldable, statements):
            self.locations.append(function.get_location(statement))
            self.loops |= self._get_dependences(statement.operands)
        self.locations.sort()

    def _propagate_values(self, statement: Statement) -> bool:
        """Returns whether the dependences or values of the result have grown."""
        if statement.effect is Effect.WRITES:
            values = self._get_stored_values(statement)
            _merge_values(self._stored_values, self._find_base(statement), values)
            return False
        if not statement.result:
            return False
        loops = self._get_dependences(statement.operands)
        values = self._evaluate_statement(statement) if loops or statement.is_phi else None
        block = statement.block
        if statement.is_phi and block in self._headers and values is not None:
            loops.add(self._headers[block])
        elif statement.is_phi and values and statement.type.kind == FLOAT:
            # A selection of 1 is folded like the outcome of a comparison.
            enclosing_loops = self._function.get_enclosing_loops(block)[:1]
            loops.update(loop.number for loop in enclosing_loops if loop.header in self._headers)
            loops.update([NO_LOOP] * self._is_specialized)
        has_changed = not loops <= self._dependences.get(statement.result, set())
        self._dependences[statement.result] = loops
        if not loops:
            return False
        return _merge_values(self._values, statement.result, values) or has_changed

    def _get_dependences(self, operands: list[Operand]) -> set[int]:
        return {loop for operand in operands for loop in self._dependences.get(operand, ())}

    def _get_values(self, operand: Operand) -> _Values | None:
        """None if `operand` cannot become a constant."""
        if self._function.is_ssa_name(operand):
            return self._values.get(operand)
        if isinstance(operand, Constant) and is_float(operand.type):
            return _ANY_VALUE.intersection([repr(evaluate_constant(operand, self._cpu))])
        return _ANY_VALUE

    def _evaluate_statement(self, statement: Statement) -> _Values | None:
        operands = [self._get_values(operand) for operand in statement.operands]
        constants = [values for values in operands if values is not None]
        if statement.is_phi:
            return frozenset().union(*constants) if constants else None
        if statement.opcode.is_comparison:
            # Once a product's other factor is loop-invariant, GCC folds it for each outcome.
            return _ANY_VALUE
        is_constant = len(constants) == len(operands)
        if statement.effect is Effect.READS and statement.opcode is opcodes.LOAD:
            return self._get_loaded_values(statement, is_constant)
        return _ANY_VALUE if is_constant and statement.is_computed() else None

    def _get_loaded_values(self, load: Statement, has_constant_address: bool) -> _Values | None:
        variable = self._variables.get(load.operands[0])
        if table := variable and variable.contents:
            return self._decode_table(table, load.type) if has_constant_address else None
        if has_constant_address and (not variable or variable.has_hidden_contents):
            # A pointer into some table.
            return _ANY_VALUE
        return self._stored_values.get(self._find_base(load))

    def _find_base(self, access: Statement) -> Operand:
        """The variable or root pointer of `access`. GCC forwards a store only within one base."""
        base, visited = access.operands[0], set()
        while (definition := self._function.definitions.get(base)) and base not in visited:
            visited.add(base)
            if definition.opcode in _ADDRESS_OPCODES:
                base = definition.operands[0]
        return base

    def _decode_table(self, table: bytes, element: Type) -> _Values:
        if not is_float(element):
            return _ANY_VALUE
        codec = self._cpu.get_codec(element)
        offsets = range(0, len(table) - codec.size + 1, codec.size)
        return _ANY_VALUE.intersection([repr(codec.decode(table, offset)) for offset in offsets])

    def _get_stored_values(self, store: Statement) -> _Values | None:
        if store.opcode is not opcodes.STORE:
            return None
        if store.shape.stores_leaf:
            return self._get_values(store.operands[-1])
        # An aggregate is cleared, or copied from memory that may be a table.
        return frozenset(["0.0"]) if store.shape.stores_constructor else _ANY_VALUE

    def _is_foldable(self, statement: Statement) -> bool:
        operands = [self._values.get(operand) for operand in statement.operands]
        if statement.type.element.kind != FLOAT or all(values is None for values in operands):
            return False
        if statement.opcode is opcodes.CALL:
            return statement.callee.removeprefix("__builtin_") in self._builtins
        if not (identities := _IDENTITY_OPERANDS.get(statement.opcode)):
            return False
        # A folded product could no longer be fused.
        is_constant = None not in map(self._get_values, statement.operands)
        return (is_constant and statement.opcode is opcodes.MULT) or any(
            values and not values.isdisjoint(identity)
            for values, identity in zip(operands, identities, strict=False)
        )


def _merge_values(table: dict[Operand, _Values], key: Operand, values: _Values | None) -> bool:
    """Returns whether `table` has changed."""
    if values is None or (key in table and values <= table[key]):
        return False
    table[key] = values | table.get(key, values)
    return True
