"""Turns the shapes of a function's memory into the runner's objects, fields and slots."""

from cloneprune import ir
from cloneprune.execution import addresses
from cloneprune.execution.addresses import CannotRun, round_up
from cloneprune.execution.candidates import Candidate, CandidateTable
from cloneprune.execution.linker import Image, get_stub_address
from cloneprune.execution.shapes import Callee, Layout, MemoryShape, ShapeAnalysis, Value, get_size
from cloneprune.formats.syntax import escape_field
from cloneprune.interpreter.memory import BYTE
from cloneprune.interpreter.values import is_float
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Operand, parse_operand
from cloneprune.ir.snapshots import ValueRange
from cloneprune.ir.types import INTEGER, POINTER, Type, parse_type
from cloneprune.validate.input_classification import ARRAY_DISTRIBUTIONS, DATA, InputRoles
from cloneprune.validate.regions import build_function_region

_MIN_ROW_BYTES, _MAX_ROW_BYTES = 1 << 16, 1 << 19
_WORD = parse_type("u64")


class InputObject:
    def __init__(self, shape: MemoryShape, address: int, size: int) -> None:
        self.shape, self.address, self.size = shape, address, size
        self.is_variable = address < addresses.HEAP
        # The object is an array of `element`, with `fields` on top: each a layout and a slot.
        self.element, self.distribution = BYTE, ""
        self.fields: list[tuple[Layout, int]] = []
        self.row_bytes = self.alias_key = 0


class InputSlot:
    def __init__(self, value: Value, candidates: tuple[list[Candidate], list[Candidate]]) -> None:
        self.value, (self.default_candidates, self.other_candidates) = value, candidates
        # The index of the object that it points into, or -1.
        self.pointee = -1


def get_storage_type(value_type: Type) -> Type:
    """A type of at most 8 bytes for which the distributions have values."""
    is_supported = is_float(value_type) or (value_type.kind == INTEGER and value_type.count <= 64)
    return value_type if is_supported else _WORD


class InputModel:
    """`stubs` has the index of each callee's stub, for the pointers that are called."""

    def __init__(
        self,
        function: ir.Function,
        shapes: ShapeAnalysis,
        ranges: dict[Operand, ValueRange],
        image: Image,
        stubs: dict[Callee, int],
    ) -> None:
        self.roles, self._stubs = InputRoles(build_function_region(function, function)), stubs
        self.candidates = CandidateTable(function, self.roles, ranges)
        # The variables come first, so that the objects are in the order of their addresses.
        self.objects: list[InputObject] = []
        self.slots: list[InputSlot] = []
        self._object_indices: dict[MemoryShape, int] = {}
        self._slot_indices: dict[Value, int] = {}
        self._range_starts = _find_range_starts(function, shapes, self.roles)
        for name, known in ranges.items():
            for shape, (offset, _, _) in shapes.get_pointees(name):
                # A pointer's known zero bits, as from __builtin_assume_aligned.
                if not known.intervals and offset % -known.possible_bits == 0:
                    shape.alignment = max(shape.alignment, -known.possible_bits)
        for info in image.variables:
            decl = parse_operand(f"@{escape_field(info.name)}")
            shape = shapes.variables.get(decl) or MemoryShape(info.name)
            # The stack guard's table differs by design.
            shape.is_freed |= info.name.startswith(".Lcloneprune")
            self._add_object(shape, image.addresses[info.name], info.size)

    def _add_object(self, shape: MemoryShape, address: int = 0, size: int = 0) -> int:
        if shape not in self._object_indices:
            if (index := len(self.objects)) == addresses.MAX_OBJECTS:
                raise CannotRun("it uses too many objects")
            self._object_indices[shape] = index
            address = address or addresses.HEAP + index * addresses.HEAP_OBJECT_BYTES
            # An unmapped page separates neighbours.
            size = size or addresses.HEAP_OBJECT_BYTES - addresses.MAX_PAGE_BYTES * 4
            self.objects.append(InputObject(shape, address, size))
        return self._object_indices[shape]

    def add_slot(self, value: Value) -> int:
        if value not in self._slot_indices:
            if len(self.slots) == addresses.MAX_SLOTS:
                raise CannotRun("it has too many inputs")
            self._slot_indices[value] = len(self.slots)
            self.slots.append(slot := InputSlot(value, self.candidates.list_candidates(value)))
            if value.pointee and value.pointee.callee:
                slot.default_candidates = [(get_stub_address(self._stubs[value.pointee.callee]), 0)]
            elif (start := self._range_starts.get(value)) and start.pointee:
                slot.pointee, unit = self._add_object(start.pointee), _get_stride(start.pointee)
                slot.default_candidates = [(0, unit)]
                slot.other_candidates = [(0, -unit), (0, 0), (0, 2 * unit), *slot.other_candidates]
            elif value.pointee:
                slot.pointee = self._add_object(value.pointee)
        return self._slot_indices[value]

    def describe_objects(self) -> None:
        """Adds the fields of every object that the slots so far can reach."""
        # The list grows during the iteration.
        for input_object in self.objects:
            if not input_object.shape.is_zeroed:
                self._describe_object(input_object)

    def _describe_object(self, input_object: InputObject) -> None:
        shape, get_role = input_object.shape, self.candidates.get_role
        # The values that can come from a pool, as they bound no loop and choose no path.
        elements = {
            layout: value
            for layout, value in shape.fields.items()
            if value.type.kind != POINTER
            if get_role(value) == DATA or (layout[1] and get_role(value) in ARRAY_DISTRIBUTIONS)
        }
        weights: dict[tuple[Type, str], int] = {}
        keys = {}
        for layout, value in elements.items():
            keys[layout] = (
                get_storage_type(value.type),
                ARRAY_DISTRIBUTIONS.get(get_role(value), ""),
            )
            weights[keys[layout]] = weights.get(keys[layout], 0) + (layout[2] or 1 << 20)
        main_key = max(weights, key=weights.__getitem__, default=(BYTE, ""))
        input_object.element, input_object.distribution = main_key
        size = get_size(input_object.element)
        # Later fields overwrite earlier ones, so the most specific come last.
        for layout in sorted(shape.fields, key=lambda layout: -(layout[2] or 1 << 62)):
            value, (offset, stride, count) = shape.fields[layout], layout
            is_element = layout in keys and keys[layout][0] is main_key[0] and not offset % size
            # A scalar that is compared with a constant needs its candidates.
            if is_element and (stride or not self.candidates.list_candidates(value)[1]):
                continue
            if len(self.slots) < addresses.MAX_SLOTS or value.type.kind == POINTER:
                layout = offset, stride or get_size(value.type), count
                input_object.fields.append((layout, self.add_slot(value)))
        if shape.has_rows and not input_object.is_variable:
            extent = max(
                [offset + step * count + 8 for offset, step, count in shape.fields], default=1
            )
            input_object.row_bytes = min(round_up(max(extent, 1), _MIN_ROW_BYTES), _MAX_ROW_BYTES)

    def allow_overlap(self, parameter: Value, alias_key: int) -> None:
        """Lets the array overlap others with `alias_key`, if it is accessed with only one type."""
        shape = parameter.pointee
        if shape not in self._object_indices or parameter in self._range_starts:
            return
        assert shape
        types = {*shape.stored_types, *[value.type for value in shape.fields.values()]}
        input_object = self.objects[self._object_indices[shape]]
        is_plain = not (shape.has_aggregates or shape.is_passed_to_call or input_object.fields)
        if is_plain and len(types) == 1 and shape.alignment <= get_size(*types):
            input_object.element, input_object.alias_key = get_storage_type(*types), alias_key


def _get_stride(shape: MemoryShape) -> int:
    strides = [stride for _, stride, count in shape.fields if not count]
    return max(strides or [*map(get_size, shape.stored_types), shape.alignment])


def _find_range_starts(
    function: ir.Function, shapes: ShapeAnalysis, roles: InputRoles
) -> dict[Value, Value]:
    """For each input pointer that marks the end of an array, the pointer to its start."""
    pairs = list(roles.range_starts.items())
    pairs += [
        (statement.operands[0], statement.operands[-1])
        for statement in function.statements
        if statement.opcode is opcodes.POINTER_DIFF
    ]
    starts: dict[Value, Value] = {}
    for end, start in ((shapes.inputs.get(end), shapes.inputs.get(start)) for end, start in pairs):
        if not (end and start and end.pointee and start.pointee) or start in starts:
            continue
        # Two arrays must not overlap if either is written.
        is_written = start.pointee.stored_types or start.pointee.is_passed_to_call
        if not end.pointee.stored_types and not (end.pointee.fields and is_written):
            starts.setdefault(end, start)
    return starts
