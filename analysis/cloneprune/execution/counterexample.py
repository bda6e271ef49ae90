"""Describes a confirmed difference with the parameters' names, for a bug report to GCC."""

from signal import Signals

from cloneprune.execution import difference as kinds
from cloneprune.execution.addresses import MAX_PAGE_BYTES
from cloneprune.execution.confirmation import EXCEPTIONS, find_stored_element
from cloneprune.execution.difference import Difference
from cloneprune.execution.input_model import InputObject
from cloneprune.execution.job import Job
from cloneprune.execution.replay import Replay
from cloneprune.execution.shapes import get_size
from cloneprune.interpreter.memory import BYTE, PAGE_BITS, get_object_id
from cloneprune.interpreter.values import RuntimeValue
from cloneprune.ir.types import FLOAT, INTEGER, POINTER, Type, parse_type

_MAX_ELEMENTS, _MAX_ROWS = 256, 48
_ROUNDINGS = ("to nearest", "downward", "upward", "toward zero")
_FLOATS = frozendict({2: "f16HF", 4: "f32", 8: "f64"})

type Row = tuple[str, str]


class Counterexample:
    def __init__(self, job: Job, difference: Difference, replay: Replay) -> None:
        self._job, self._difference, self._replay = job, difference, replay
        self.description, outcome_rows = self._describe_outcomes()
        self.rows = self._list_input_rows()[:_MAX_ROWS] + self._list_mode_rows() + outcome_rows

    def _format_bits(self, bits: int, value_type: Type) -> str:
        if value_type.kind == POINTER:
            return self._format_address(bits)
        return str(self._replay.cpu.get_codec(value_type).from_bits(bits))

    def _format_address(self, address: int) -> str:
        for item, origin in zip(self._job.model.objects, self._difference.origins, strict=True):
            # A guard page lies just outside the object.
            margin = 0 if item.is_variable else MAX_PAGE_BYTES
            if -margin <= address - item.address < item.size + margin:
                prefix = "" if item.is_variable else "memory of "
                return f"{prefix}{item.shape.name}, byte {address - origin}"
        return hex(address)

    def _list_input_rows(self) -> list[Row]:
        job, registers, rows = self._job, self._replay.result.registers, []
        used_names = {*statement.operands for statement in job.function.statements}
        for slot, bits in zip(job.model.slots, self._difference.slot_values, strict=True):
            value = slot.value
            if not any(name in registers and name in used_names for name in value.receivers):
                continue
            text = self._format_bits(bits, value.type)
            if value.pointee and value.pointee.callee and bits:
                text = "a function"
            elif value.pointee and bits:
                text += f", at an address of {bits % 64} modulo 64"
            rows.append((value.name, text))
        for item, origin in zip(job.model.objects, self._difference.origins, strict=True):
            if values := self._list_elements(item, origin):
                first, elements = min(values), [values[offset] for offset in sorted(values)]
                text = " ".join(map(str, elements[:_MAX_ELEMENTS])) + " ..." * (
                    len(elements) > _MAX_ELEMENTS
                )
                rows.append((f"{item.element} from {self._format_address(origin + first)}", text))
        return rows

    def _list_elements(self, item: InputObject, origin: int) -> dict[int, RuntimeValue]:
        """The initial elements of `item`, by offset, from the first to the last that is read."""
        replay, offsets = self._replay, list[int]()
        for number, page in replay.result.pages.items():
            address = number << PAGE_BITS
            if memory := replay.space.objects_by_id.get(get_object_id(address)):
                address += (replay.get_native_address(memory) or -(1 << 62)) - memory.address
            ends = (page.read_mask.find(255), page.read_mask.rfind(255))
            offsets += [
                address + end - origin
                for end in ends
                if end >= 0 and 0 <= address + end - item.address < item.size
            ]
        if not offsets or len(item.fields) >= len(item.shape.fields) > 0:
            return {}
        codec = replay.cpu.get_codec(item.element)
        span = range(min(offsets) // codec.size * codec.size, max(offsets) + 1, codec.size)
        data = [
            self._difference.read_memory(origin + offset, codec.size)
            for offset in span[: _MAX_ELEMENTS + 1]
        ]
        return {
            offset: codec.decode(raw) if raw else "-"
            for offset, raw in zip(span, data, strict=False)
        }

    def _list_mode_rows(self) -> list[Row]:
        difference = self._difference
        rows = {
            "denormals": "flushed to zero" * difference.flushes_denormals,
            "rounding": _ROUNDINGS[difference.rounding] * bool(difference.rounding),
            "SVE vectors": f"{8 * difference.vector_bytes} bits" * bool(difference.vector_bytes),
        }
        return [(label, text) for label, text in rows.items() if text]

    def _describe_outcomes(self) -> tuple[str, list[Row]]:
        job, difference, position = self._job, self._difference, self._difference.position
        values, rows = (difference.expected, difference.actual), list[Row]()
        match difference.kind:
            case kinds.SIGNAL:
                description, texts = "it crashes", ["returns", Signals(difference.actual).name]
                rows += [("faults at", self._format_address(position))] * bool(position)
            case kinds.TERMINATION:
                description, texts = "it does not finish", ["returns", "keeps running"]
            case kinds.CALLEE:
                description = f"call {position + 1} differs"
                texts = [job.stubs.stubs[index].name for index in values]
            case kinds.ARGUMENT:
                stub = job.stubs.stubs[difference.calls[position][0]]
                assert stub.callee
                description = f"argument {difference.argument + 1} of {stub.name} differs"
                argument = stub.callee.argument_types[difference.argument]
                texts = [self._format_bits(value, argument) for value in values]
            case kinds.REGISTER:
                names = {
                    offset: name for name, offset in job.subject.architecture.locations.items()
                }
                description = f"it does not preserve the register {names[position]}"
                texts = ["preserves it", "changes it"]
            case kinds.RESULT:
                _, size, has_float_type = job.results[position]
                member = parse_type(_FLOATS[size] if has_float_type else f"i{8 * size}")
                declared = job.function.result_type
                if declared.kind in (INTEGER, POINTER, FLOAT) and get_size(declared) == size:
                    member = declared
                description = "the result differs"
                texts = [self._format_bits(value, member) for value in values]
            case kinds.MEMORY:
                address, element = find_stored_element(self._replay, position)
                # The runner reports an aligned word.
                if not element or address % 8 + get_size(element) > 8:
                    address, element = position, BYTE
                description, rows = (
                    "a stored value differs",
                    [("differs at", self._format_address(address))],
                )
                texts = [self._format_bits(value >> 8 * (address % 8), element) for value in values]
            case _:
                description = "a floating-point exception is new"
                texts = ["none", EXCEPTIONS[position]]
        return description, [*rows, *zip(("original", "clone"), texts, strict=True)]
