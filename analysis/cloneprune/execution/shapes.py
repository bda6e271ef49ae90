"""Infers from GIMPLE the memory that a function expects: its objects, their fields and pointers.

This is a forward points-to analysis in one pass. Each input pointer gets an object of its own. An
imprecise result only makes inputs less useful, as the runner discards those that the original
cannot run, and each difference is confirmed on a concrete input.
"""

from math import gcd

from cloneprune import ir
from cloneprune.ir import opcodes
from cloneprune.ir.operands import (
    RESULT_DECL,
    Constant,
    Decl,
    Expression,
    Opaque,
    Operand,
    get_parameter_decl,
    parse_operand,
)
from cloneprune.ir.snapshots import VariableInfo
from cloneprune.ir.statements import Effect, Statement
from cloneprune.ir.types import FLOAT, INTEGER, POINTER, UNKNOWN_TYPE, Type

CHAIN, RESULT = map(parse_operand, ("chain", "result"))
_MAX_TARGETS = 4
_DEALLOCATORS = ("free", "realloc", "_ZdlPv", "_ZdaPv")


class MemoryShape:
    """An object that the function accesses. `name` is an expression for messages."""

    def __init__(self, name: str, is_local: bool = False) -> None:
        self.name, self.is_local = name, is_local
        # The values that are loaded from it, by the layout of the load.
        self.fields: dict[Layout, Value] = {}
        self.stored_types: list[Type] = []
        self.stored_pointers: dict[int, list[Address]] = {}
        self.alignment = 1
        # Whether several inputs point to different rows of it.
        self.has_rows = False
        self.is_passed_to_call = self.is_freed = self.is_zeroed = self.has_aggregates = False
        # Not None if the pointer to it is called.
        self.callee: Callee | None = None


class Value:
    """A scalar input, and the SSA names that receive it."""

    def __init__(self, name: str, value_type: Type) -> None:
        self.name, self.type = name, value_type
        self.receivers: list[Operand] = []
        self.pointee = MemoryShape(name) if value_type.kind == POINTER else None


class Callee:
    def __init__(self, name: str, call: Statement, argument_types: list[Type]) -> None:
        self.name, self.result_type, self.argument_types = name, call.type, argument_types
        self.is_pure = call.effect not in (Effect.WRITES, Effect.BARRIER)
        self.result: Value | None = None


# An offset, a stride and a count. A count of 0 is unbounded, and a stride of 0 is for one value.
type Layout = tuple[int, int, int]
type Address = tuple[MemoryShape, Layout]


def get_size(value_type: Type) -> int:
    """The size in bytes of a scalar, or of an array or a record."""
    if value_type.kind in (INTEGER, POINTER, FLOAT):
        return max(1, (1 << (value_type.count - 1).bit_length()) // 8)
    is_aggregate = value_type.text[:1] in "[<"
    return value_type.count * (1 if is_aggregate else get_size(value_type.element))


def _to_signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


def _shift_addresses(addresses: list[Address], offset: int, step: int, count: int) -> list[Address]:
    shifted = []
    for shape, (start, old_step, old_count) in addresses:
        stride = gcd(old_step, step)
        span = old_step * (old_count - 1) + step * (count - 1)
        total = (span // stride + 1 if stride else 1) if old_count and count else 0
        shifted.append((shape, (start + offset, stride, total)))
    return shifted


class ShapeAnalysis:
    def __init__(self, function: ir.Function, variables: list[VariableInfo], names: list[str]):
        """`names` are those of the parameters."""
        self._function, self._types = function, {info.decl: info.type for info in variables}
        self._addresses: dict[Operand, list[Address]] = {}
        # For an integer, a constant and a number that divides its difference from that constant.
        self._linear_forms: dict[Operand, tuple[int, int]] = {}
        self.variables: dict[Operand, MemoryShape] = {}
        # A direct callee's key is its symbol, and an indirect one's is its pointer's object.
        self.callees: dict[str | MemoryShape, Callee] = {}
        # The value that each SSA name receives, if it is an input.
        self.inputs: dict[Operand, Value] = {}
        for parameter, name in zip(function.parameters, names, strict=True):
            self._add_parameter(parameter, name)
        self._add_parameter(CHAIN, "the static chain")
        self._add_parameter(RESULT, "the result")
        self.variables[RESULT_DECL] = self._addresses[RESULT][0][0]
        for block in function.blocks:
            for statement in block.statements:
                self._visit_statement(statement)

    def _add_parameter(self, parameter: Operand, name: str) -> None:
        """A parameter that is not a scalar is represented by a pointer to its bytes."""
        declared, decl = self._function.get_type(parameter), get_parameter_decl(parameter)
        is_scalar = declared.kind in (INTEGER, POINTER, FLOAT) and declared.count <= 64
        value = Value(name, declared if is_scalar else self._function.get_type(CHAIN))
        self._receive_value(parameter, value)
        if not is_scalar:
            assert value.pointee
            self.variables[decl] = value.pointee
            # The function owns this copy.
            value.pointee.is_freed, value.pointee.alignment = True, 16
            self._load_field((value.pointee, (0, 0, 1)), declared, name)
        elif decl in self._types and parameter is not RESULT:
            self.variables[decl] = MemoryShape(name, is_local=True)
            self.variables[decl].fields[0, 0, 1] = value

    def _receive_value(self, name: Operand, value: Value) -> None:
        value.receivers.append(name)
        self.inputs.setdefault(name, value)
        if value.pointee:
            self._addresses.setdefault(name, []).append((value.pointee, (0, 0, 1)))

    def get_type(self, operand: Operand) -> Type:
        if self._function.is_ssa_name(operand):
            return self._function.get_type(operand)
        return self._types.get(operand, operand.type)

    def get_pointees(self, pointer: Operand) -> list[Address]:
        if isinstance(pointer, Expression) and pointer.opcode is opcodes.ADDR:
            return self._resolve_reference(pointer.parts[0])
        return self._addresses.get(pointer, [])

    def _get_linear_form(self, operand: Operand) -> tuple[int, int]:
        if isinstance(operand, Constant) and operand.type.kind in (INTEGER, POINTER):
            return (0, 1) if operand.parts else (_to_signed(operand.get_integer()), 0)
        return self._linear_forms.get(operand, (0, 1))

    def _add_offset(self, addresses: list[Address], offset: Operand, scale: int) -> list[Address]:
        constant, step = self._get_linear_form(offset)
        return _shift_addresses(addresses, constant * scale, step * abs(scale), int(not step))

    def _resolve_reference(self, reference: Operand) -> list[Address]:
        if isinstance(reference, Decl):
            if reference not in self.variables:
                self.variables[reference] = MemoryShape(reference.name, not reference.is_global)
            return [(self.variables[reference], (0, 0, 1))]
        if not isinstance(reference, Expression) or not reference.parts:
            return []
        opcode, base = reference.opcode, reference.parts[0]
        if opcode is opcodes.MEM_REF:
            addresses = self._add_offset(self.get_pointees(base), reference.parts[1], 1)
            alignment, *_ = reference.header.get_attribute_values("align") or [1]
            for shape, (offset, _, _) in addresses:
                if offset % alignment == 0:
                    shape.alignment = max(shape.alignment, alignment)
            return addresses
        addresses = self._resolve_reference(base)
        if opcode is opcodes.COMPONENT_REF:
            for shape, _ in addresses:
                shape.has_aggregates = True
            byte, bit, *_ = [*reference.header.get_attribute_values("at"), 0, 0]
            return _shift_addresses(addresses, byte + bit // 8, 0, 1)
        if opcode is opcodes.IMAGPART:
            return _shift_addresses(addresses, get_size(reference.type), 0, 1)
        if opcode is opcodes.ARRAY_REF and (size := get_size(reference.type)):
            if isinstance(index := reference.parts[1], Constant):
                first, *_ = reference.header.get_attribute_values("from") or [0]
                return self._add_offset(
                    _shift_addresses(addresses, -first * size, 0, 1), index, size
                )
            count = get_size(self.get_type(base)) // size
            return _shift_addresses(addresses, 0, size, count if count > 1 else 0)
        return addresses

    def _load_field(self, address: Address, loaded: Type, name: str = "") -> Value | None:
        """Returns the input at `address`. The lanes of a vector or a complex number are an array."""
        shape, (offset, stride, count) = address
        element, size = loaded.element, get_size(loaded)
        if element.kind not in (INTEGER, POINTER, FLOAT) or not size:
            shape.has_aggregates = True
            return None
        if element is not loaded or size > 8:
            lane_size = min(get_size(element), 8)
            shape, (offset, stride, count) = _shift_addresses(
                [address], 0, lane_size, size // lane_size
            )[0]
            size = lane_size
        if stride % size:
            stride, count = size, count and count * stride // size + 1
        layout = (offset if count else offset % stride), stride, count
        if layout not in shape.fields and not shape.is_local:
            name = name or f"{shape.name}[{f'{stride}i + ' * bool(stride)}{layout[0]}]"
            shape.fields[layout] = Value(name, element)
            if pointee := shape.fields[layout].pointee:
                pointee.has_rows = shape.has_rows or bool(stride)
        return shape.fields.get(layout)

    def _visit_statement(self, statement: Statement) -> None:
        opcode, result = statement.opcode, statement.result
        if opcode is opcodes.LOAD or opcode is opcodes.STORE or opcode is opcodes.STREAM:
            self._visit_access(statement)
        elif opcode.is_call:
            self._visit_call(statement)
        elif statement.type.kind not in (INTEGER, POINTER) or not result or opcode is opcodes.ASM:
            return
        elif statement.is_phi:
            self._visit_phi(statement)
        else:
            self._visit_arithmetic(statement, statement.get_target_and_arguments()[1])

    def _visit_access(self, statement: Statement) -> None:
        target, (source, *_) = statement.get_target_and_arguments()
        result = statement.result
        for address in self._resolve_reference(source) if result else ():
            shape, (offset, _, _) = address
            if value := self._load_field(address, statement.type):
                base = self._function.definitions.get(statement.operands[0])
                if value.pointee and base and base.is_phi and result in base.operands:
                    # The loop follows a linked list.
                    value.pointee, shape.has_rows = shape, True
                self._receive_value(result, value)
            if statement.type.kind == POINTER:
                stored = shape.stored_pointers.get(offset, [])
                self._addresses[result] = (self._addresses.get(result, []) + stored)[:_MAX_TARGETS]
        for shape, (offset, _, _) in self._resolve_reference(target) if target else ():
            shape.stored_types.append(statement.type.element)
            if addresses := self.get_pointees(source):
                shape.stored_pointers[offset] = addresses

    def _visit_call(self, statement: Statement) -> None:
        _, arguments = statement.get_target_and_arguments()
        name = statement.callee
        keys: list[str | MemoryShape] = [name]
        if not name:
            keys = [shape for shape, _ in self.get_pointees(arguments.pop(0))]
        is_foreign = any("ms_abi" in operand.text for operand in statement.operands)
        arguments = [argument for argument in arguments if not isinstance(argument, Opaque)]
        types = [] if is_foreign else list(map(self.get_type, arguments))
        for index, argument in enumerate(arguments):
            for shape, _ in self.get_pointees(argument):
                shape.is_passed_to_call = True
                shape.is_freed |= not index and name.startswith(_DEALLOCATORS)
        if name.removeprefix("__builtin_").startswith(("assume_aligned", "mem")) and arguments:
            self._addresses[statement.result] = self.get_pointees(arguments[0])
            return
        for key in keys:
            if key not in self.callees:
                label = key if isinstance(key, str) else f"(*{key.name})"
                self.callees[key] = Callee(label, statement, types)
            self._merge_call(self.callees[key], statement, types)
            if isinstance(key, MemoryShape):
                key.callee = self.callees[key]

    def _merge_call(self, callee: Callee, call: Statement, types: list[Type]) -> None:
        # The calls of a variadic function share only their first arguments.
        pairs = [*zip(callee.argument_types, types, strict=False), (UNKNOWN_TYPE, call.type)]
        callee.argument_types = types[
            : next(i for i, (a, b) in enumerate(pairs) if a is not b or a is UNKNOWN_TYPE)
        ]
        callee.is_pure &= call.effect not in (Effect.WRITES, Effect.BARRIER)
        if call.type.text != "void" and call.type is not UNKNOWN_TYPE:
            callee.result_type = call.type
        if call.result and call.type.kind in (INTEGER, POINTER, FLOAT) and call.type.count <= 64:
            callee.result = callee.result or Value(f"{callee.name}()", call.type)
            if pointee := callee.result.pointee:
                pointee.has_rows, pointee.is_zeroed = True, callee.name == "calloc"
                pointee.alignment = max(pointee.alignment, 64)
            self._receive_value(call.result, callee.result)

    def _visit_phi(self, phi: Statement) -> None:
        """The operands of back edges have not been visited, so the induction's step stands in."""
        addresses = [address for operand in phi.operands for address in self.get_pointees(operand)]
        step = 0
        if max(phi.incoming_blocks, default=0) >= phi.block:
            loops = self._function.get_enclosing_loops(phi.block)
            induction = loops and self._function.get_inductions(loops[0]).get(phi.result)
            terms = [term for _, term in induction.terms] if induction else []
            step = gcd(*[number for term in terms for number in self._get_linear_form(term)])
            # A pointer that is loaded in each iteration keeps its offset.
            latch = self._function.definitions.get(phi.operands[-1])
            step = step or int(not latch or latch.opcode is not opcodes.LOAD)
            if induction and phi.type.kind == INTEGER:
                constant, factor = self._get_linear_form(induction.initial_value)
                self._linear_forms[phi.result] = constant, gcd(factor, step)
        if addresses:
            addresses = _shift_addresses(addresses, 0, step, int(not step))
            self._addresses[phi.result] = list(dict.fromkeys(addresses))[:_MAX_TARGETS]

    def _visit_arithmetic(self, statement: Statement, operands: list[Operand]) -> None:
        opcode, result = statement.opcode, statement.result
        if not operands:
            return
        (constant, step), (other, other_step) = map(
            self._get_linear_form, (operands[0], operands[-1])
        )
        addresses = self.get_pointees(operands[0])
        if opcode in (opcodes.COPY, opcodes.CONVERT):
            self._linear_forms[result] = constant, step
        elif opcode in (opcodes.POINTER_PLUS, opcodes.PLUS, opcodes.MINUS):
            sign = -1 if opcode is opcodes.MINUS else 1
            self._linear_forms[result] = constant + sign * other, gcd(step, other_step)
            addresses = self._add_offset(addresses, operands[-1], sign)
        elif opcode is opcodes.MULT or opcode is opcodes.NEGATE or opcode is opcodes.LSHIFT:
            if opcode is not opcodes.MULT:
                is_shift = opcode is opcodes.LSHIFT
                other, other_step = (2 ** (other % 64), other_step and 1) if is_shift else (-1, 0)
            factor = gcd(step * other, constant * other_step, step * other_step)
            self._linear_forms[result] = _to_signed(constant * other), factor % 2**31 or 1
            return
        elif opcode is opcodes.BIT_AND:
            self._linear_forms[result] = 0, 1 if other_step else (other & -other) % 2**31 or 1
        elif opcode in (opcodes.COND, opcodes.MIN, opcodes.MAX):
            addresses = [*self.get_pointees(operand) for operand in operands][:_MAX_TARGETS]
        else:
            return
        if addresses and statement.type.count == 64:
            self._addresses[result] = addresses
