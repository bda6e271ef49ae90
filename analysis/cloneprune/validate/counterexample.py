"""Describes an input on which a clone differs, fully enough to report the bug to GCC."""

from cloneprune.code.reasons import format_location
from cloneprune.formats.record import Record
from cloneprune.interpreter.memory import PAGE_BITS, PAGE_SIZE, get_object_id
from cloneprune.interpreter.values import RuntimeValue, is_aggregate
from cloneprune.ir.operands import Decl, Operand, Parameter
from cloneprune.validate.inputs import LoopIteration
from cloneprune.validate.pairing import SOURCE
from cloneprune.validate.search import DifferenceFound

_MAX_ELEMENTS, _MAX_ROWS = 256, 24


class Counterexample:
    def __init__(self, record: Record, error: DifferenceFound) -> None:
        self._record, self._run = record, error.run
        self._source, self._target = error.executor.region.functions
        self._space, self._cpu = error.executor.constraints.space, error.executor.constraints.cpu

    def list_rows(self) -> list[tuple[str, str]]:
        difference, test_input, rows = self._run.difference, self._run.input, []
        assert difference
        for key, value in list(test_input.values.items())[:_MAX_ROWS]:
            format_input = self._format_address if test_input.is_pointer(key) else _format_value
            rows.append((self._format_name(key[0]), format_input(value)))
        rows += self._list_array_rows()[:_MAX_ROWS]
        if any(statement.type.is_scalable for statement in self._target.statements):
            rows.append(("SVE vectors", f"{128 * self._cpu.scale} bits"))
        if difference.address is not None:
            rows.append(("differs at", self._format_address(difference.address)))
        rows += zip(("original", "clone"), map(_format_value, difference.values), strict=False)
        return rows

    def _format_name(self, name: Operand) -> str:
        if isinstance(name, Parameter) and (index := name.get_index()) is not None:
            return f"argument {index + 1}"
        if isinstance(name, LoopIteration):
            return "an outer loop's iteration"
        if definition := self._source.definitions.get(name):
            return f"value {name}{format_location(self._record, self._source.get_location(definition))}"
        return name.name if isinstance(name, Decl) and name.is_global else f"variable {name}"

    def _format_address(self, address: int) -> str:
        if not (memory := self._space.objects_by_id.get(get_object_id(address))):
            return hex(address)
        prefix = "" if memory.occurrence is None else "memory of "
        return f"{prefix}{self._format_name(memory.name)}, byte {address - memory.address}"

    def _list_array_rows(self) -> list[tuple[str, str]]:
        """The elements that the source read from each memory object."""
        rows: dict[int, tuple[str, list[RuntimeValue]]] = {}
        for number, page in sorted(self._run.results[SOURCE].pages.items()):
            element, address = page.type.element.element, number << PAGE_BITS
            if is_aggregate(element) or (first := page.read_mask.find(255)) < 0:
                continue
            codec = self._cpu.get_codec(element)
            offsets = range(
                first, min(page.read_mask.rfind(255), PAGE_SIZE - codec.size) + 1, codec.size
            )
            label = f"{element} from {self._format_address(address + first)}"
            values = rows.setdefault(get_object_id(address), (label, []))[1]
            values += [codec.decode(page.initial_data, offset) for offset in offsets]
        return [(label, _format_value(values)) for label, values in rows.values()]


def _format_value(value: RuntimeValue) -> str:
    if isinstance(value, list):
        suffix = " ..." if len(value) > _MAX_ELEMENTS else ""
        return " ".join(map(_format_value, value[:_MAX_ELEMENTS])) + suffix
    return value.hex() if isinstance(value, bytes) else str(value)
