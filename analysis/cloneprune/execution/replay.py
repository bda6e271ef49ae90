"""Interprets a function's GIMPLE on an input from the runner, to find whether that input is valid.

Machine code runs on any input. Only the source shows a signed overflow, an index beyond an array's
bounds or a violated assumption, after which the two functions may rightly differ.
"""

import math

from cloneprune.execution import addresses
from cloneprune.execution.callees import PURE_STUB, STUB
from cloneprune.execution.difference import Difference
from cloneprune.execution.job import Job
from cloneprune.execution.linker import get_stub_address
from cloneprune.execution.shapes import CHAIN, RESULT, Value
from cloneprune.interpreter.calls import ExternalCallModel
from cloneprune.interpreter.memory import (
    OBJECT_BITS,
    PAGE_BITS,
    PAGE_SIZE,
    AddressSpace,
    Environment,
    MemoryObject,
    get_object_id,
    unpack_bits,
)
from cloneprune.interpreter.program import GimpleInterpreter
from cloneprune.interpreter.statements import StatementCompiler, get_operation_name
from cloneprune.interpreter.values import (
    Closure,
    RuntimeValue,
    StepLimitExceeded,
    Trap,
    Unsupported,
    is_float,
)
from cloneprune.ir import opcodes
from cloneprune.ir.operands import RESULT_DECL, Decl, Operand, get_parameter_decl
from cloneprune.ir.snapshots import Snapshot, ValueRange
from cloneprune.ir.statements import Statement
from cloneprune.ir.types import FLOAT, INTEGER, OTHER, Type
from cloneprune.validate.classification import satisfies_loop_bounds
from cloneprune.validate.inputs import clamp_to_range
from cloneprune.validate.limits import Limits
from cloneprune.validate.refinement import compute_extents
from cloneprune.validate.regions import ENTRY

_SIGN_OPERATIONS = ("copysign", "signbit", "xorsign")
_STOP_REASON = "the runner stopped here"


class InvalidInput(Exception):
    """The source has undefined behavior on the input, or GCC knows that it cannot arise."""


class Inconclusive(Exception):
    """The message says why a difference need not be the compiler's fault."""


class Replay(Environment):
    """One run of `snapshot`. Uninitialized variables hold the byte `filler` throughout."""

    def __init__(self, job: Job, difference: Difference, snapshot: Snapshot, filler: int) -> None:
        super().__init__()
        self._job, self._difference, self._filler = job, difference, filler
        self.is_generating = False
        # Only a first snapshot has the contents of constant tables.
        tables = job.subject.clone_snapshots[0].parse_variables()
        self.space = AddressSpace(
            snapshot.parse_variables() + [v for v in tables if v.contents or v.has_hidden_contents]
        )
        self._slot_values = {
            slot.value: number
            for slot, number in zip(job.model.slots, difference.slot_values, strict=True)
        }
        # The name and the arguments of each call of a stub with side effects.
        self.calls: list[tuple[str, list[RuntimeValue]]] = []
        # The sizes of the objects from `alloca` and variable-length arrays.
        self._allocated_sizes: dict[MemoryObject, int] = {}
        function = snapshot.parse_function()
        if any(
            s.type.element.kind == FLOAT and not is_float(s.type.element)
            for s in function.statements
        ):
            raise Inconclusive("the interpreter lacks one of its floating-point formats")
        scale = max(difference.vector_bytes // 16, 1)
        self._program = program = GimpleInterpreter(function, self.space, job.rules, scale, set())
        self.cpu = program.cpu
        self.cpu.flushes_to_zero = self.cpu.denormals_are_zero = bool(difference.flushes_denormals)
        program.operands.undefined_scalar = filler
        program.compiler = compiler = _CheckingCompiler(
            program.operands, program.external_calls, set()
        )
        compiler.replay, compiler.ranges = self, snapshot.parse_ranges()
        program.reset_state(self, Limits.REPLAY_STEPS)
        try:
            self._pass_parameters(compiler)
            self.result = program.execute_region(ENTRY, set(), {})
        except StepLimitExceeded:
            raise Inconclusive("the run is too long to interpret") from None
        except Unsupported as operation:
            raise Inconclusive(f"the interpreter does not know {operation}") from None
        except Trap:
            raise InvalidInput from None
        self._check_result()

    def _pass_parameters(self, compiler: _CheckingCompiler) -> None:
        program = self._program
        for parameter in (*program.function.parameters, CHAIN, RESULT):
            value, declared = (
                self._job.shapes.inputs[parameter],
                program.function.get_type(parameter),
            )
            if value not in self._slot_values or not declared.count:
                continue
            codec = self.cpu.get_codec(declared)
            if value.type is declared:
                program.registers[parameter] = codec.from_bits(self._slot_values[value])
                compiler.check_range(parameter)
            elif data := self._difference.read_memory(self._slot_values[value], codec.size):
                program.registers[parameter] = codec.decode(data)

    def _check_result(self) -> None:
        result = self.result
        function = self._program.function
        is_valid = not result.is_undefined and result.trap in ("", _STOP_REASON)
        if not is_valid or not satisfies_loop_bounds(function, [*function.loops.values()], result):
            raise InvalidInput
        for number, (low, high) in compute_extents(result).items():
            memory = self.space.objects_by_id.get(number)
            if memory and not self._is_in_bounds(memory, low, high):
                raise InvalidInput
        if len(self.calls) != len(self._difference.calls):
            raise Inconclusive("its GIMPLE makes other calls than its machine code")
        for number, page in result.pages.items():
            memory = self.space.objects_by_id.get(get_object_id(number << PAGE_BITS))
            is_uninitialized = memory and memory.is_local and not self._get_parameter(memory)
            if is_uninitialized and unpack_bits(page.read_mask) & ~unpack_bits(page.write_mask):
                raise Inconclusive("it reads a local variable that only a callee could write")

    def _is_in_bounds(self, memory: MemoryObject, low: int, high: int) -> bool:
        """`low` and `high` are the first and the last address accessed. True if the size is unknown."""
        declared_size = memory.storage.size if memory.storage else len(memory.contents)
        size = self._allocated_sizes.get(memory, declared_size or None)
        return size is None or memory.address <= low <= high < memory.address + size

    def _get_parameter(self, memory: MemoryObject) -> Value | None:
        for parameter in self._job.function.parameters:
            if memory.name is get_parameter_decl(parameter):
                return self._job.shapes.inputs[parameter]
        return None

    def get_native_address(self, memory: MemoryObject) -> int | None:
        """The address that the variable `memory` has in the runner, if it has a fixed one."""
        if memory.name is RESULT_DECL:
            return self._slot_values.get(self._job.shapes.inputs[RESULT])
        if isinstance(memory.name, Decl) and memory.name.is_global:
            return self._job.image.addresses.get(memory.name.name)
        parameter = self._get_parameter(memory)
        is_copy = parameter and memory.storage and parameter.type is not memory.storage.type
        return self._slot_values[parameter] if parameter and is_copy else None

    def generate_page(self, number: int, of_type: Type, source: Operand) -> bytes:
        """The runner's addresses all lie in the interpreter's object 0."""
        address = number << PAGE_BITS
        if memory := self.space.objects_by_id.get(get_object_id(address)):
            if memory.contents:
                return bytes(PAGE_SIZE)
            if memory.storage and memory.storage.has_hidden_contents:
                return self._read_constant(memory, address - memory.address)
            if (base := self.get_native_address(memory)) is None:
                parameter = self._get_parameter(memory)
                data = (
                    (self._slot_values[parameter] % 2**64).to_bytes(8, "little")
                    if parameter
                    else b""
                )
                return data.ljust(PAGE_SIZE, bytes([self._filler]))
            address += base - memory.address
        if (page := self._difference.read_memory(address, PAGE_SIZE)) is None:
            raise Trap("it accesses memory that the machine code does not")
        return page

    def _read_constant(self, memory: MemoryObject, offset: int) -> bytes:
        assert isinstance(memory.name, Decl)
        info = self._job.subject.clone.symbols.get(memory.name.name)
        if not info or not info.contents:
            raise Inconclusive("it reads a constant table whose contents are generated")
        return info.contents[max(offset, 0) :][:PAGE_SIZE].ljust(PAGE_SIZE, b"\0")

    def compile_call(self, call: Statement, types: list[Type], model: ExternalCallModel) -> Closure:
        """Returns what the runner's stub returned."""
        stubs, name = self._job.stubs, get_operation_name(call)
        index = stubs.index_by_symbol.get(stubs.get_original_symbol(call.callee))
        if call.opcode is opcodes.CALL_INDIRECT:
            return lambda pointer, *arguments: self._call_stub(
                (pointer - get_stub_address(0)) // addresses.STUB_BYTES, call, arguments
            )
        if index and stubs.stubs[index].kind in (STUB, PURE_STUB):
            return lambda *arguments: self._call_stub(index, call, arguments)
        if name.startswith("alloca"):
            return lambda size, *_: self._allocate_local(size)
        if name.startswith(("stack_save", "stack_restore")):
            return lambda *_: self._allocate_local(0)
        if call.type.element.kind != FLOAT or any(t.text == "ptr" for t in types):
            raise Unsupported(name)
        if self._difference.raised_invalid:
            raise Inconclusive(f"a conversion of a result of {name} may be out of range")
        return model.compile_pure_call(name, call.type, types)

    def _allocate_local(self, size: int) -> int:
        memory = self.space.get_object(CHAIN, len(self.space.objects_by_id))
        memory.is_local, self._allocated_sizes[memory] = True, size
        return memory.address

    def _call_stub(self, index: int, call: Statement, arguments: RuntimeValue) -> RuntimeValue:
        if not 0 < index < len(self._job.stubs.stubs):
            raise Trap("it calls an invalid pointer")
        stub, calls = self._job.stubs.stubs[index], self._difference.calls
        if stub.kind == STUB:
            if len(self.calls) == len(calls) or calls[len(self.calls)][0] != index:
                raise Inconclusive("its GIMPLE makes other calls than its machine code")
            result = calls[len(self.calls)][1]
            # The address of a local variable depends on the function.
            self.calls.append((stub.name, [a for a in arguments if not _is_object_address(a)]))
            if self._difference.has_stopped and len(self.calls) == len(calls):
                raise Trap(_STOP_REASON)
        if call.type.kind == OTHER:
            return None
        if not stub.callee or not stub.callee.result or stub.callee.result.type is not call.type:
            raise Unsupported(f"the result of {stub.name}")
        if stub.kind == PURE_STUB:
            if is_float(call.type) and self._difference.raised_invalid:
                raise Inconclusive(f"a conversion of a result of {stub.name} may be out of range")
            result = self._slot_values[stub.callee.result]
        return self.cpu.get_codec(call.type).from_bits(result)

    def summarize_effects(self) -> object:
        """All that a caller could observe, for a comparison with another replay."""
        changes = {
            (memory.name, number - (memory.address >> PAGE_BITS)) if memory else number: page.data
            for number, page in self.result.pages.items()
            for memory in [self.space.objects_by_id.get(get_object_id(number << PAGE_BITS))]
            if page.data != page.initial_data and not (memory and memory.is_local)
        }
        return changes, repr(self.calls), repr(self.result.return_value)


def _is_object_address(value: RuntimeValue) -> bool:
    return isinstance(value, int) and 1 << OBJECT_BITS - 1 <= value < 1 << OBJECT_BITS + 12


class _CheckingCompiler(StatementCompiler):
    """Also tests each value against what GCC knows about it."""

    replay: Replay
    ranges: dict[Operand, ValueRange]

    def compile_statement(self, statement: Statement) -> Closure:
        step, result = super().compile_statement(statement), statement.result
        is_cast = statement.shape.get_first_opcode() is opcodes.VIEW_CONVERT
        reads_sign = is_cast or get_operation_name(statement).startswith(_SIGN_OPERATIONS)
        if result not in self.ranges and not reads_sign:
            return step

        def execute_and_check() -> None:
            step()
            self.check_range(result)
            for value in map(self._operands.registers.get, statement.operands * reads_sign):
                if isinstance(value, float) and self._has_unspecified_sign(value):
                    raise Inconclusive("it reads the sign of a NaN or a zero, which may differ")

        return execute_and_check

    def _has_unspecified_sign(self, value: float) -> bool:
        return math.isnan(value) or not (value or self.replay.cpu.rules.keeps_signed_zeros)

    def check_range(self, name: Operand) -> None:
        if known := self.ranges.get(name):
            value, value_type = self._operands.registers[name], self._operands.get_type(name)
            if value_type.kind == INTEGER:
                is_valid = clamp_to_range(value, known, value_type) == value
            else:
                is_valid = not value & ~known.possible_bits
            if not is_valid:
                raise InvalidInput

    def compile_unknown_operator(
        self, statement: Statement, types: list[Type], error: Unsupported
    ) -> Closure:
        if not statement.opcode.is_call:
            raise error
        return self.replay.compile_call(statement, types, self._calls)
