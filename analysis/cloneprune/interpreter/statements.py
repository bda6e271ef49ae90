"""Compiles a statement into a closure that executes it."""

from cloneprune.interpreter.accesses import AccessCompiler
from cloneprune.interpreter.calls import ExternalCallModel, compile_builtin, is_vector_routine
from cloneprune.interpreter.operands import OperandCompiler, make_application
from cloneprune.interpreter.values import Closure, Trap, Unsupported
from cloneprune.interpreter.vectors import compile_operation
from cloneprune.ir import opcodes
from cloneprune.ir.operands import MISSING, Opaque, Operand, Parameter, SsaName
from cloneprune.ir.statements import Effect, Statement
from cloneprune.ir.types import OTHER, Type


def get_operation_name(statement: Statement) -> str:
    """Return the callee or the mnemonic, which is equal for the scalar and vector forms."""
    if statement.callee:
        return statement.callee.removeprefix("__builtin_").strip()
    return statement.opcode.mnemonic


class StatementCompiler:
    """`opaque_names` holds the source function's operation names, which may be uninterpreted.

    If source and target use such an operation identically, its semantics do not matter. Any other
    unknown operation was introduced by the optimizer, and raises `Unsupported`.
    """

    def __init__(
        self, operands: OperandCompiler, external_calls: ExternalCallModel, opaque_names: set[str]
    ) -> None:
        self._operands, self._calls, self._opaque_names = operands, external_calls, opaque_names
        self._accesses = AccessCompiler(operands.cpu, operands.memory)
        self._cache: dict[tuple[object, ...], Closure] = {}

    def compile_statement(self, statement: Statement) -> Closure:
        operands, registers, result = self._operands, self._operands.registers, statement.result
        if statement.opcode is opcodes.ASM:
            return self._compile_asm(statement)
        target, arguments = statement.get_target_and_arguments()
        if statement.opcode.is_move or statement.opcode is opcodes.STREAM:
            if step := operands.compile_transfer(target or result, arguments[0]):
                return step
            compute_value = operands.compile_value(arguments[0], result)
        else:
            if statement.opcode is opcodes.CALL_INDIRECT:
                arguments = [argument for argument in arguments if not isinstance(argument, Opaque)]
            function = self._compile_operator(statement, list(map(operands.get_type, arguments)))
            if not target and all(map(operands.assign_register, arguments)):
                return self._compile_register_step(function, result, arguments)
            compute_value = make_application(function, list(map(operands.compile_value, arguments)))
        if target:
            return operands.compile_store(target, compute_value)

        def assign_result() -> None:
            registers[result] = compute_value()

        return assign_result

    def _compile_operator(self, statement: Statement, types: list[Type]) -> Closure:
        key = (statement.opcode, statement.callee, statement.type, *types)
        name = get_operation_name(statement)
        try:
            if key not in self._cache:
                self._cache[key] = self._compile_known_operator(name, statement, types)
            return self._cache[key]
        except Unsupported as error:
            return self.compile_unknown_operator(statement, types, error)

    def compile_unknown_operator(
        self, statement: Statement, types: list[Type], error: Unsupported
    ) -> Closure:
        """Models the operation as uninterpreted, or raises `error`."""
        name = get_operation_name(statement)
        if name not in self._opaque_names and not is_vector_routine(name):
            raise error
        if statement.effect in (Effect.WRITES, Effect.BARRIER):
            return self._calls.compile_event(name, statement.type, types, statement.result)
        return self._calls.compile_pure_call(name, statement.type, types)

    def _compile_known_operator(
        self, name: str, statement: Statement, types: list[Type]
    ) -> Closure:
        cpu, result = self._operands.cpu, statement.type
        if name in ("unreachable", "trap"):
            return _raise_trap
        if name == "bit_insert":
            return self._compile_bit_insert(result, types[1])
        if statement.callee or statement.opcode.is_internal_function:
            function = self._accesses.compile_call(name, result, types)
            if function := function or compile_builtin(name, result, types, cpu):
                return function
        if statement.opcode.is_call or result.kind == OTHER or not types:
            raise Unsupported(statement.callee or statement.opcode.text)
        return compile_operation(name, result, types, cpu)

    def _compile_bit_insert(self, result: Type, field_type: Type) -> Closure:
        codec, field_codec = map(self._operands.cpu.get_codec, (result, field_type))
        is_scalar = field_type.element is field_type and result.element is result
        width = field_type.count if is_scalar else 8 * field_codec.size
        mask = (1 << (codec.lane_bits if field_type is result.element else width)) - 1
        return lambda value, field, offset: codec.from_bits(
            codec.to_bits(value) & ~(mask << offset) | (field_codec.to_bits(field) & mask) << offset
        )

    def _compile_asm(self, statement: Statement) -> Closure:
        """The outputs of `statement` are modelled as integers."""
        registers, outputs = self._operands.registers, statement.results
        leaves = [leaf for leaf in statement.operands if leaf not in outputs]
        inputs = [leaf for leaf in leaves if isinstance(leaf, (SsaName, Parameter))]
        record_event = self._calls.compile_event(f"asm {leaves[0]}", statement.type, [], MISSING)
        return lambda: registers.update(
            dict.fromkeys(outputs, record_event(*[registers[name] for name in inputs]))
        )

    def _compile_register_step(
        self, function: Closure, result: Operand, arguments: list[Operand]
    ) -> Closure:
        """This is the interpreter's hottest code, so it is specialized by the argument count."""
        registers = self._operands.registers
        first, second = [*arguments, MISSING, MISSING][:2]

        def execute_unary() -> None:
            registers[result] = function(registers[first])

        def execute_binary() -> None:
            registers[result] = function(registers[first], registers[second])

        def execute_variadic() -> None:
            registers[result] = function(*[registers[argument] for argument in arguments])

        return {1: execute_unary, 2: execute_binary}.get(len(arguments), execute_variadic)


def _raise_trap() -> None:
    raise Trap("code that cannot be reached is reached")
