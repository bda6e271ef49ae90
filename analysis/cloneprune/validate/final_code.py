"""The data flow of a compiled function's final GIMPLE, indexed for static rules."""

from cloneprune import ir
from cloneprune.formats.record import CompiledFunction
from cloneprune.interpreter.statements import get_operation_name
from cloneprune.ir import opcodes
from cloneprune.ir.opcodes import Opcode
from cloneprune.ir.operands import Constant, Decl, Operand
from cloneprune.ir.snapshots import SemanticRules
from cloneprune.ir.statements import Statement
from cloneprune.ir.types import FLOAT, POINTER, Type

# Their operands are the two compared values, the two selected values, and the comparison's code.
_COMPARE_AND_SELECT = (opcodes.VCOND, opcodes.VCONDU, opcodes.VCONDEQ)


def _locate_statements(body: ir.Function) -> dict[Statement, str]:
    """If-conversion leaves statements without a location. They get the first one of their block."""
    locations: dict[Statement, str] = {}
    for block, notes in zip(body.blocks, body.parse_notes(), strict=True):
        default = next(filter("-".__ne__, notes.locations), "-")
        for statement, location in zip(block.statements, notes.locations, strict=True):
            locations[statement] = default if location == "-" else location
    return locations


class FinalCode:
    def __init__(self, function: CompiledFunction, rules: SemanticRules) -> None:
        self.function, self.rules = function, rules
        self.locations = _locate_statements(function.body)
        self.kinds = {statement: get_operation_name(statement) for statement in self.locations}
        self.definitions = {item.result: item for item in self.locations if item.result}
        self.users: dict[Operand, list[Statement]] = {}
        for statement in self.locations:
            for operand in statement.operands:
                self.users.setdefault(operand, []).append(statement)

    def get_type(self, operand: Operand) -> Type:
        if operand in self.definitions:
            return self.definitions[operand].type
        return self.function.body.parameter_types.get(operand, operand.type)

    def get_locations(self, statements: list[Statement]) -> set[str]:
        return {self.locations[statement] for statement in statements}

    def get_comparison(self, statement: Statement) -> str:
        """The comparison of the first two operands, such as "lt"; empty if there is none."""
        opcode: Opcode | None = statement.opcode.condition
        if statement.opcode in _COMPARE_AND_SELECT:
            number = statement.operands[4]
            assert isinstance(number, Constant)
            opcode = self.rules.comparisons[number.get_integer()]
        elif statement.opcode in (opcodes.COND, opcodes.VEC_COND):
            # GCC 12 embeds the comparison in the statement.
            opcode = statement.shape.get_first_opcode()
        return opcode.name if opcode and opcode.is_comparison else ""

    def list_float_comparisons(self) -> list[Statement]:
        return [
            statement
            for statement in self.locations
            if self.get_comparison(statement)
            and self.get_type(statement.operands[0]).element.kind == FLOAT
        ]

    def list_float_operations(self, *kinds: Opcode | str) -> list[Statement]:
        """The statements with a floating-point result whose opcode or kind is in `kinds`."""
        return [
            statement
            for statement, kind in self.kinds.items()
            if statement.type.element.kind == FLOAT and (kind in kinds or statement.opcode in kinds)
        ]

    def list_base_objects(self, operand: Operand) -> list[Operand]:
        """The pointer parameters and global variables that `operand` is computed or loaded from."""
        pending, visited = [operand], {operand}
        while pending:
            if definition := self.definitions.get(pending.pop()):
                pending += set(definition.operands) - visited
                visited.update(definition.operands)
        return sorted(
            name
            for name in visited
            if (isinstance(name, Decl) and name.is_global)
            or (name in self.function.body.parameters and self.get_type(name).kind == POINTER)
        )

    def is_in_cycle(self, statement: Statement) -> bool:
        """Whether the result of `statement` flows back into one of its operands."""
        pending, visited = [statement], set()
        while pending:
            for user in self.users.get(pending.pop().result, []):
                if user not in visited:
                    visited.add(user)
                    pending.append(user)
        return statement in visited
