"""Compiles operands into closures that compute their values or their addresses."""

from cloneprune import ir
from cloneprune.formats.syntax import encode_text
from cloneprune.interpreter import values
from cloneprune.interpreter.memory import Memory, unpack_bits
from cloneprune.interpreter.values import ADDRESS_MASK, Closure, CpuState, RuntimeValue, Unsupported
from cloneprune.interpreter.vectors import compile_operation
from cloneprune.ir import opcodes, operands
from cloneprune.ir.operands import MISSING, Constant, Decl, Expression, Operand, String
from cloneprune.ir.types import ARRAY, POINTER, VECTOR, Type

_POINTER_REFERENCES = (opcodes.MEM_REF, opcodes.TARGET_MEM_REF)
_FIELD_REFERENCES = (opcodes.COMPONENT_REF, opcodes.BIT_FIELD_REF)
_COMPLEX_PARTS = (opcodes.REALPART, opcodes.IMAGPART)
_COMPONENTS = (*_FIELD_REFERENCES, *_COMPLEX_PARTS, opcodes.ARRAY_REF, opcodes.VIEW_CONVERT)
_SSA_CLASSES = (operands.SsaName, operands.Parameter)


class _UndefinedScalar(int):
    """The value of an uninitialized scalar. Copies preserve its identity, and arithmetic does not."""


UNDEFINED = _UndefinedScalar(0)


def _is_in_memory(operand: Operand) -> bool:
    while isinstance(operand, Expression) and operand.opcode in _COMPONENTS:
        operand = operand.parts[0]
    if isinstance(operand, Expression):
        return operand.opcode in _POINTER_REFERENCES
    return isinstance(operand, (Decl, String))


class OperandCompiler:
    def __init__(self, function: ir.Function, cpu: CpuState, memory: Memory) -> None:
        self._function, self.cpu, self.memory = function, cpu, memory
        # Includes the constants, so that evaluating any leaf is one dictionary lookup.
        self.registers: dict[Operand, RuntimeValue] = {}
        self._constants: dict[Operand, RuntimeValue] = {}
        self.undefined_scalar: int = UNDEFINED

    def reset_registers(self) -> None:
        self.registers.clear()
        self.registers.update(self._constants)

    def get_type(self, operand: Operand) -> Type:
        if isinstance(operand, _SSA_CLASSES):
            return self._function.get_type(operand)
        if isinstance(operand, (Constant, Expression, String, operands.Uninitialized)):
            return operand.type
        if isinstance(operand, Decl) and (storage := self.memory.space.get_object(operand).storage):
            return storage.type
        raise Unsupported(f"the operand {operand}")

    def assign_register(self, operand: Operand) -> bool:
        """Add `operand` to `registers` if it is a constant. Return whether it has a register."""
        if operand in self._constants:
            return True
        if isinstance(operand, Constant):
            value = values.evaluate_constant(operand, self.cpu)
        elif not isinstance(operand, operands.Uninitialized):
            return isinstance(operand, _SSA_CLASSES)
        elif values.has_lanes(operand.type):
            value = values.make_undefined_lanes(operand.type, self.cpu)
        else:
            value = self.undefined_scalar
        self.registers[operand] = self._constants[operand] = value
        return True

    def evaluate_integer(self, operand: Operand) -> int:
        if not isinstance(operand, Constant):
            raise Unsupported("a variable size or offset")
        return int(values.evaluate_constant(operand, self.cpu))

    def compile_value(self, operand: Operand, lhs: Operand = MISSING) -> Closure:
        """`lhs` is the SSA name that the value is assigned to, if any."""
        registers = self.registers
        if self.assign_register(operand):
            return lambda: registers[operand]
        if _is_in_memory(operand):
            return self._compile_load(operand, lhs)
        if not isinstance(operand, Expression):
            raise Unsupported(f"the operand {operand}")
        if operand.opcode is opcodes.ADDR:
            return self._compile_address(operand.parts[0], is_access=False)
        parts = list(map(self.compile_value, operand.parts))
        return make_application(self._compile_operator(operand), parts)

    def _compile_operator(self, expression: Expression) -> Closure:
        opcode, result = expression.opcode, expression.type
        types = list(map(self.get_type, expression.parts))
        if opcode in _COMPLEX_PARTS:
            return lambda pair: pair[opcode is opcodes.IMAGPART]
        if opcode is opcodes.CONSTRUCTOR:
            return self._compile_constructor(result, types)
        if opcode not in (opcodes.VIEW_CONVERT, opcodes.BIT_FIELD_REF):
            return compile_operation(opcode.mnemonic, result, types, self.cpu)
        codec, result_codec = self.cpu.get_codec(types[0]), self.cpu.get_codec(result)
        if opcode is opcodes.VIEW_CONVERT:
            return lambda value: result_codec.from_bits(codec.to_bits(value))
        is_element = types[0].kind == VECTOR and types[0].element is result
        if is_element and not self.evaluate_integer(expression.parts[2]) % codec.lane_bits:
            return lambda lanes, _, offset: lanes[offset // codec.lane_bits]
        return lambda value, width, offset: result_codec.from_bits(
            codec.to_bits(value) >> offset & (1 << width) - 1
        )

    def _compile_constructor(self, result: Type, part_types: list[Type]) -> Closure:
        zero = self.cpu.get_codec(result).from_bits(0)
        if not part_types:
            return lambda: zero
        if result.kind != VECTOR:
            raise Unsupported(f"a constructor of {result}")
        if part_types[0].kind == VECTOR:
            return lambda *vectors: ([x for vector in vectors for x in vector] + zero)[: len(zero)]
        return lambda *lanes: [*lanes, *zero[len(lanes) :]]

    def _compile_load(self, reference: Operand, lhs: Operand) -> Closure:
        of_type, get_address = self.get_type(reference), self._compile_address(reference)
        if bit_field := self._get_bit_field(reference):
            shift, mask, size = bit_field
            read, codec = self.memory.read_bytes, self.cpu.get_codec(of_type)
            return lambda: codec.from_bits((unpack_bits(read(get_address(), size)) & mask) >> shift)
        load = self._make_loader(of_type, lhs)
        return lambda: load(get_address())

    def _make_loader(self, of_type: Type, lhs: Operand) -> Closure:
        is_standalone = of_type.kind == POINTER or self._function.is_outside_innermost_loops(lhs)
        return self.memory.make_loader(of_type, lhs, is_standalone)

    def compile_transfer(self, target: Operand, source: Operand) -> Closure | None:
        """A plain load to a register or store from one, as a single step. Others give None."""
        registers, is_load = self.registers, isinstance(target, _SSA_CLASSES)
        reference, register = (source, target) if is_load else (target, source)
        if not _is_in_memory(reference) or not self.assign_register(register):
            return None
        of_type, get_address = self.get_type(reference), self._compile_address(reference)
        if values.is_aggregate(of_type) or self._get_bit_field(reference):
            return None
        if not is_load:
            store = self.memory.make_storer(of_type)
            return lambda: store(get_address(), registers[source])
        load = self._make_loader(of_type, target)

        def load_register() -> None:
            registers[target] = load(get_address())

        return load_register

    def compile_store(self, reference: Operand, get_value: Closure) -> Closure:
        of_type, get_address = self.get_type(reference), self._compile_address(reference)
        if values.is_aggregate(of_type) and not of_type.count:
            raise Unsupported("a copy of variable size")
        if not (bit_field := self._get_bit_field(reference)):
            store = self.memory.make_storer(of_type)
            return lambda: store(get_address(), get_value())
        (shift, mask, size), codec = bit_field, self.cpu.get_codec(of_type)

        def store_bit_field() -> None:
            bits = unpack_bits(self.memory.read_bytes(get_address(), size)) & ~mask
            bits |= codec.to_bits(get_value()) << shift & mask
            self.memory.write_bytes(get_address(), bits.to_bytes(size, "little"))

        return store_bit_field

    def _get_bit_field(self, field: Operand) -> tuple[int, int, int] | None:
        """Return a bit-field's shift, its shifted mask and the number of bytes that it spans."""
        if not isinstance(field, Expression) or field.opcode not in _FIELD_REFERENCES:
            return None
        offset, width = self._get_bit_range(field)
        if (shift := offset % 8) == 0 and (
            values.is_aggregate(field.type) or width == 8 * self.cpu.get_codec(field.type).size
        ):
            return None
        return shift, (1 << width) - 1 << shift, (shift + width + 7) // 8

    def _get_bit_range(self, field: Expression) -> tuple[int, int]:
        """Return the offset and the width of `field`. A flexible array member has width 0."""
        if field.opcode is opcodes.BIT_FIELD_REF:
            return self.evaluate_integer(field.parts[2]), self.evaluate_integer(field.parts[1])
        if len(numbers := field.header.get_attribute_values("at")) < 2:
            raise Unsupported("a field at a variable offset")
        return numbers[0] * 8 + numbers[1], numbers[2] if numbers[2:] else 0

    def _compile_address(self, reference: Operand, is_access: bool = True) -> Closure:
        if isinstance(reference, (Decl, String, operands.Label, Constant)):
            memory_object = self.memory.space.get_object(reference)
            if isinstance(reference, String):
                memory_object.contents = encode_text(reference.contents)
            elif isinstance(reference, Constant):
                # Fortran passes constants by reference too.
                value = values.evaluate_constant(reference, self.cpu)
                memory_object.contents = self.cpu.get_codec(reference.type).encode(value)
            address = memory_object.address
            return lambda: address
        if not isinstance(reference, Expression) or reference.header.is_reversed:
            raise Unsupported(f"the address of {reference}")
        if reference.opcode in _POINTER_REFERENCES:
            return self._compile_dereference(reference, is_access)
        if reference.opcode not in _COMPONENTS:
            raise Unsupported(reference.opcode.text)
        get_base, offset = self._compile_address(reference.parts[0], is_access), 0
        if reference.opcode is opcodes.ARRAY_REF:
            return self._compile_array_ref(reference, get_base, is_access)
        if reference.opcode is opcodes.IMAGPART:
            offset = self.cpu.get_codec(reference.type).size
        elif reference.opcode in _FIELD_REFERENCES:
            offset = self._get_bit_range(reference)[0] // 8
        return (lambda: get_base() + offset) if offset else get_base

    def _compile_dereference(self, reference: Expression, is_access: bool) -> Closure:
        pointer, offset = reference.parts[0], self.evaluate_integer(reference.parts[1])
        registers, cpu, aggregate_sizes = self.registers, self.cpu, self.memory.aggregate_sizes
        alignment, *_ = reference.header.get_attribute_values("align") or [1]
        alignment_mask = alignment - 1 if is_access else 0
        is_aggregate_access = is_access and values.is_aggregate(reference.type)
        size = cpu.get_count(reference.type) if is_aggregate_access else 0
        is_indexed = reference.opcode is opcodes.TARGET_MEM_REF
        is_direct = not is_indexed and self.assign_register(pointer)
        get_base = self._compile_indexing(reference) if is_indexed else self.compile_value(pointer)

        def compute_address() -> int:
            address: int = (registers[pointer] if is_direct else get_base()) + offset & ADDRESS_MASK
            if address & alignment_mask:
                cpu.is_undefined = True
            if size:
                aggregate_sizes[address] = size
            return address

        return compute_address

    def _compile_indexing(self, reference: Expression) -> Closure:
        pointer, _, index, step, second_index = reference.parts
        terms = [self.compile_value(part) for part in (pointer, second_index) if part]
        if index:
            get_index, scale = self.compile_value(index), self.evaluate_integer(step) if step else 1
            terms.append(lambda: get_index() * scale)
        return lambda: sum([term() for term in terms])

    def _compile_array_ref(
        self, element: Expression, get_base: Closure, is_access: bool
    ) -> Closure:
        array, get_index = self.get_type(element.parts[0]), self.compile_value(element.parts[1])
        cpu, size = self.cpu, self.cpu.get_codec(element.type).size
        if not size or not (bounds := element.header.get_attribute_values("from")):
            raise Unsupported("an array of variable layout")
        lower_bound, length = bounds[0], cpu.get_count(array) // size if array.kind == ARRAY else 0
        # An array of length 1 may be used as a flexible array member.
        is_bounded = is_access and length > 1

        def compute_address() -> int:
            index = get_index() - lower_bound
            if is_bounded and not 0 <= index < length:
                cpu.is_undefined = True
            return int(get_base() + index * size & ADDRESS_MASK)

        return compute_address


def make_application(function: Closure, arguments: list[Closure]) -> Closure:
    return lambda: function(*[get_argument() for get_argument in arguments])
